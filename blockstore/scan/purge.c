/* Removes expired records, or all records of a forgotten volume, from the index. The work is done in small
 * commits, and can be repeated after an interruption. */
#include "base/set.h"
#include "core/reconcile.h"
#include "core/volume_names.h"
#include "core/volume_tracking.h"
#include "index/attachments.h"
#include "index/env_containers.h"
#include "index/iterator.h"
#include "index/watched.h"
#include "scan/scan.h"

/* A step may dirty a page, which LMDB holds in memory. The replicas of one directory share their pages. */
enum {
    STEPS_PER_COMMIT = 2048,
    REPLICAS_PER_STEP = 8
};

/* Does a small piece of work, or returns BS_END when none is left. */
typedef bs_status step_fn(bs_reconciler *reconciler, void *payload);

struct steps {
    step_fn *step;
    void *payload;
    bool is_done;
};

static bs_status run_steps(bs_reconciler *reconciler, void *payload)
{
    struct steps *steps = payload;
    const int64_t *removed = &reconciler->txn->change_counts[BS_CHANGE_REMOVED];
    bs_status status = BS_OK;
    for (int64_t done = 0; status == BS_OK && done + *removed / REPLICAS_PER_STEP < STEPS_PER_COMMIT; done++)
        status = steps->step(reconciler, steps->payload);
    steps->is_done = status == BS_END;
    return steps->is_done ? BS_OK : status;
}

/* Repeats `step` until it returns BS_END, in as many transactions as are needed. */
static bs_status run_in_steps(bs_index *index, step_fn *step, void *payload, bs_error *err)
{
    for (struct steps steps = { step, payload }; !steps.is_done;)
        BS_TRY(bs_reconciler_run(index, run_steps, &steps, err));
    return BS_OK;
}

struct purge {
    uint32_t volume; /* Purge all deleted records of this volume. If 0, `before_ms` decides. */
    int64_t before_ms;

    bs_iterator *tombstones;
    bs_directory directory; /* The last directory visited. */
    bs_set directories_in_use;
};

static bs_status is_due(const struct purge *purge, bs_txn *txn, const bs_replica_location *tombstone,
                        bool *out)
{
    bs_stored_attachment attachment;
    const bs_record *record = &tombstone->record;
    bool is_old = record->gone_ms < purge->before_ms;
    *out = tombstone->volume->number == purge->volume || (is_old && record->is_hidden);
    if (*out || !is_old || tombstone->volume->created_here)
        return BS_OK;
    bs_status status = bs_attachment_first(txn, record->block.id, tombstone->pool, &attachment);
    *out = status == BS_END;
    return status == BS_END ? BS_OK : status;
}

static bs_status drop_tombstone(bs_reconciler *reconciler, void *payload)
{
    struct purge *purge = payload;
    bs_txn *txn = reconciler->txn;
    bs_record seen;
    BS_TRY(bs_iterator_next(purge->tombstones, &seen, txn->err));
    if (purge->volume == 0 && seen.gone_ms >= purge->before_ms)
        return bs_set_add(&purge->directories_in_use, seen.directory) ? BS_OK : bs_fail_memory(txn->err);

    /* The iterator's copy may be older than this transaction. */
    BS_TRY(bs_lookup_find(&reconciler->lookup, txn, BS_FIND_TOMBSTONES | BS_FIND_HIDDEN_TOMBSTONES,
                          seen.block.id, NULL));
    BS_EACH (const bs_replica_location, tombstone, &reconciler->lookup.found) {
        bool due;
        BS_TRY(is_due(purge, txn, tombstone, &due));
        if (due)
            BS_TRY(bs_tombstone_delete(txn, &tombstone->record));
        else if (!bs_set_add(&purge->directories_in_use, tombstone->record.directory))
            return bs_fail_memory(txn->err);
    }
    return BS_OK;
}

static bs_status drop_directory(bs_reconciler *reconciler, void *payload)
{
    struct purge *purge = payload;
    bs_directory *directory = &purge->directory;
    BS_TRY(bs_directory_next_any(reconciler->txn, directory));
    bool due = directory->gone_ms != 0 && !bs_set_has(&purge->directories_in_use, directory->number) &&
               (directory->volume == purge->volume || directory->gone_ms < purge->before_ms);
    return due ? bs_directory_drop(reconciler->txn, directory) : BS_OK;
}

static bs_status purge_deleted(bs_index *index, struct purge purge, bs_error *err)
{
    bs_txn txn;
    BS_TRY(bs_txn_read(index, &txn, err));
    const bs_table_summary *tables = txn.header.summary;
    bs_status status = bs_txn_end(&txn, BS_OK);
    if (status == BS_OK && tables[BS_TABLE_TOMBSTONES].count > 0 &&
        (status = bs_iterator_open(index, BS_TABLE_TOMBSTONES, INT64_MIN, INT64_MAX, &purge.tombstones,
                                   err)) == BS_OK)
        status = run_in_steps(index, drop_tombstone, &purge, err);
    /* A deleted directory has no entry among the paths. */
    if (status == BS_OK && tables[BS_TABLE_DIRECTORIES].count > tables[BS_TABLE_PATHS].count)
        status = run_in_steps(index, drop_directory, &purge, err);
    bs_iterator_close(purge.tombstones);
    bs_set_free(&purge.directories_in_use);
    return status;
}

bs_status bs_purge_expired(bs_index *index, int64_t now_ms, bs_error *err)
{
    return purge_deleted(index, (struct purge){ .before_ms = now_ms - BS_TOMBSTONE_MS }, err);
}

struct forgetting {
    uint32_t volume;
    bool force;
    int64_t attachment_count;        /* Attachments of blocks that only this volume has. */
    bs_stored_attachment attachment; /* The last attachment and directory visited. */
    bs_directory directory;
};

static bs_status drop_attachment(bs_reconciler *reconciler, void *payload)
{
    struct forgetting *forgetting = payload;
    bs_stored_attachment *attachment = &forgetting->attachment;
    bool here = false, elsewhere = false;
    BS_TRY(bs_attachment_next(reconciler->txn, attachment));
    BS_TRY(bs_lookup_find(&reconciler->lookup, reconciler->txn,
                          BS_FIND_REPLICAS | BS_FIND_FILELESS | BS_FIND_TOMBSTONES, attachment->id,
                          attachment->pool));
    BS_EACH (const bs_replica_location, location, &reconciler->lookup.found)
        *(location->volume->number == forgetting->volume ? &here : &elsewhere) = true;
    if (!here || elsewhere)
        return BS_OK;
    forgetting->attachment_count++;
    return forgetting->force ? bs_attachment_delete(reconciler->txn, attachment) : BS_OK;
}

static bs_status empty_directory(bs_reconciler *reconciler, void *payload)
{
    struct forgetting *forgetting = payload;
    bs_txn *txn = reconciler->txn;
    bs_directory *directory = &forgetting->directory;
    BS_TRY(bs_directory_next_in(txn, forgetting->volume, directory));
    BS_TRY(bs_directory_members(txn, directory, &reconciler->members));
    BS_EACH (const int64_t, id, &reconciler->members) {
        bs_record record;
        BS_TRY(bs_member_get(txn, directory, *id, &record));
        BS_TRY(bs_replica_replace(txn, directory, &record, NULL));
    }
    return bs_directory_mark_deleted(txn, directory, reconciler->now_ms);
}

static bs_status drop_volume(bs_reconciler *reconciler, void *payload)
{
    const struct forgetting *forgetting = payload;
    bs_volume_info *volume = bs_catalog_volume(&reconciler->txn->catalog, forgetting->volume);
    bs_status status = bs_directory_next_in(reconciler->txn, forgetting->volume, &(bs_directory){ 0 });
    if (status == BS_OK || volume == NULL)
        return bs_fail_hint(reconciler->txn->err, BS_BUSY, "stop that, and run this again",
                            "another program is scanning or forgetting that volume");
    if (status == BS_END)
        bs_catalog_remove_volume(reconciler->txn, volume);
    return status == BS_END ? BS_OK : status;
}

static bs_status forget(bs_index *index, uint32_t volume, bool force, bs_error *err)
{
    struct forgetting forgetting = { volume, force, .attachment.id = INT64_MIN };
    BS_TRY(run_in_steps(index, drop_attachment, &forgetting, err));
    if (forgetting.attachment_count > 0 && !force)
        return bs_fail_hint(err, BS_EXISTS, "save them in an export, and then force it",
                            "%lld %s of blocks that no other volume holds would be lost",
                            (long long)forgetting.attachment_count,
                            forgetting.attachment_count == 1 ? "attachment" : "attachments");
    /* Scans that are under way store nothing for a volume that is not online. */
    BS_TRY(bs_catalog_commit_offline(index, volume, err));
    BS_TRY(run_in_steps(index, empty_directory, &forgetting, err));
    BS_TRY(purge_deleted(index, (struct purge){ .volume = volume }, err));
    return bs_reconciler_run(index, drop_volume, &forgetting, err);
}

static bs_status choose_one(const bs_catalog *named, const char *name, uint32_t *out, bs_error *err)
{
    size_t retired = 0;
    BS_EACH (const bs_volume_info, volume, &named->volumes) {
        if (volume->status == BS_VOLUME_RETIRED || retired == 0)
            *out = volume->number;
        retired += volume->status == BS_VOLUME_RETIRED;
    }
    if (named->volumes.count == 0)
        return bs_fail_hint(err, BS_NOT_FOUND, "'blockstore stats' lists the volumes and their storage ids",
                            "the index has no volume %s", name);
    if (named->volumes.count > 1 && retired != 1)
        return bs_fail_hint(err, BS_AMBIGUOUS,
                            "name one by its path or its storage id, as 'blockstore stats' lists them",
                            "%s names %zu volumes", name, named->volumes.count);
    return BS_OK;
}

static bs_status refuse_if_in_use(bs_store *store, const bs_volume_info *volume, bs_error *err)
{
    bs_lock_holder holder = BS_HOLDER_NONE;
    if (volume->status == BS_VOLUME_RETIRED)
        return BS_OK;
    BS_TRY(bs_containers_check_change(store->index, volume, err));
    /* The disk may be dead, so its lock is queried only if a store may own the volume. */
    if (volume->owned || bs_write_tracker_owns(&store->tracker, volume->number))
        bs_volume_holder(store, volume, &holder, NULL);
    if (holder == BS_HOLDER_THIS_STORE || holder == BS_HOLDER_PEER_STORE)
        return bs_fail_hint(err, BS_BUSY, "have that program give the volume up, or stop it, and try again",
                            "%s is being written by a program that keeps its records in this index",
                            volume->path);
    bool is_watched;
    BS_TRY(bs_watched_test(store->index, volume->path, &is_watched, err));
    return is_watched
               ? bs_fail_hint(err, BS_BUSY,
                              "take it out of the watch's arguments or dfs.datanode.data.dir, restart the "
                              "watch, and try again",
                              "a running watch names %s, and would track it again", volume->path)
               : BS_OK;
}

bs_status bs_store_forget(bs_store *store, const char *volume, bool force, bs_error *err)
{
    bs_catalog named;
    uint32_t number = 0;
    BS_REQUIRE(store, err);
    BS_TRY(bs_store_select(store, &volume, 1, &named, err));
    bs_status status = choose_one(&named, volume, &number, err);
    if (status == BS_OK)
        status = refuse_if_in_use(store, bs_catalog_volume(&named, number), err);
    bs_catalog_free(&named);
    return status == BS_OK ? forget(store->index, number, force, err) : status;
}
