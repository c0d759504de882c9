#include "write/add_volumes.h"

#include "block/meta.h"
#include "core/disk_call.h"
#include "scan/scan.h"
#include "write/commit.h"
#include "write/crash_recovery.h"
#include "write/move.h"
#include "write/placement.h"

#include <string.h>

struct adding {
    bs_dataset *dataset;
    bs_job job;
    bs_tracked_volumes added; /* Their layouts are borrowed from the owned volumes. */
    bool has_any;             /* Some volume has been added, or was owned already. */
    bs_error failure;         /* Why the last skipped volume failed. */
};

static bs_status read_configuration(bs_dataset *dataset, bs_error *err)
{
    const bs_conf *conf = dataset->store->conf;
    int64_t chunk_size;
    char *type;
    BS_TRY(
        bs_conf_get_int(conf, "dfs.bytes-per-checksum", BS_DEFAULT_META_HEADER.chunk_size, &chunk_size, err));
    if (chunk_size <= 0 || chunk_size > INT32_MAX)
        return bs_fail(err, BS_INVALID, "dfs.bytes-per-checksum takes 1 to %d", INT32_MAX);
    if (dataset->cache_root == NULL)
        BS_TRY(
            bs_conf_get_trimmed(conf, "dfs.datanode.replica.cache.root.dir", "", &dataset->cache_root, err));
    BS_TRY(bs_conf_get_trimmed(conf, "dfs.checksum.type", "CRC32C", &type, err));
    dataset->checksum = (bs_meta_header){ BS_CHECKSUM_NULL, (int32_t)chunk_size };
    while (dataset->checksum.type < BS_CHECKSUM_CRC32C &&
           strcmp(type, bs_checksum_name(dataset->checksum.type)) != 0)
        dataset->checksum.type++; /* Any other name gives the default, as it does in Hadoop. */
    free(type);
    return BS_OK;
}

static void log_last_failure(const struct adding *adding)
{
    if (adding->failure.status != BS_OK)
        bs_log_printf(&adding->dataset->store->log, BS_LOG_WARNING, "%s", adding->failure.message);
}

/* The latest failure is not logged yet, because the call returns it if no volume can be added. */
static void skip_volume(struct adding *adding, const bs_error *cause)
{
    log_last_failure(adding);
    adding->failure = *cause;
}

static void on_finding(void *payload, const bs_finding_data *finding)
{
    char path[PATH_MAX];
    bs_error cause;
    if (finding->problem == BS_PROBLEM_RETIRED)
        return;
    bs_error_set(&cause, finding->problem == BS_PROBLEM_OFFLINE ? BS_NOT_FOUND : BS_IO, 0, "%s is %s: %s",
                 bs_finding_path(finding, path), bs_problem_name(finding->problem), finding->cause->message);
    bs_error_hint(&cause, "%s",
                  finding->problem == BS_PROBLEM_STALLED || finding->cause->status == BS_BUSY
                      ? finding->cause->hint
                      : "check the path, and that the disk is mounted; 'blockstore init' makes a new volume");
    skip_volume(payload, &cause);
}

struct precheck {
    bs_layout layout;
    bs_lock_holder holder;
};

struct prechecks {
    bs_strings paths;
    struct precheck *results;
};

static bs_status read_layout_and_lock(void *payload, size_t index, bs_error *err)
{
    (void)err;
    const struct prechecks *all = payload;
    struct precheck *result = &all->results[index];
    if (bs_layout_read(all->paths.items[index], &result->layout, NULL) == BS_OK)
        bs_lock_query(all->paths.items[index], &result->holder, NULL);
    return BS_OK;
}

static bs_status refuse_unownable(struct adding *adding, const struct precheck *result, bs_error *err)
{
    const bs_layout *layout = &result->layout;
    if (layout->trees.count == 0 || bs_job_is_stalled(&adding->job, 0, layout->path))
        return BS_OK;
    BS_TRY(bs_volume_check_writable(layout, err));
    return result->holder == BS_HOLDER_NONE || bs_dataset_owns(adding->dataset, layout->device, layout->inode)
               ? BS_OK
               : bs_lock_refusal(layout->path, result->holder, err);
}

/* Refuses a path early, so that a volume that cannot be owned does not become tracked. */
static bs_status precheck(struct adding *adding, const char *const *paths, size_t count, bs_error *err)
{
    struct prechecks all = { .results = calloc(count + 1, sizeof *all.results) };
    if (all.results == NULL)
        return bs_fail_memory(err);
    bs_status status = bs_strings_add_all(&all.paths, paths, count) ? BS_OK : bs_fail_memory(err);
    if (status == BS_OK)
        status = bs_resolve_volume_paths(&adding->job, &all.paths, err);
    if (status == BS_OK)
        status = bs_for_each_volume(&adding->job, (const char *const *)all.paths.items, count,
                                    read_layout_and_lock, &all, err);
    for (size_t i = 0; i < count; i++) {
        if (status == BS_OK)
            status = refuse_unownable(adding, &all.results[i], err);
        bs_layout_free(&all.results[i].layout);
    }
    bs_strings_clear(&all.paths);
    free(all.results);
    return status;
}

static bs_status open_and_lock(bs_owned_volume *volume, bool *was_abandoned, bs_error *err)
{
    const bs_layout *layout = &volume->layout;
    BS_TRY(bs_volume_open_top(layout, &volume->top, err));
    BS_TRY(bs_volume_check_links(layout, &volume->top, volume->dataset->cache_root, err));
    return volume->dataset->is_dry_run
               ? bs_lock_check(&volume->top, layout->path, err)
               : bs_lock_acquire(&volume->top, layout->path, &volume->lock_fd, was_abandoned, err);
}

/* Moves the tracked volume's layout into a new owned volume, which joins the list even after a failure. */
static bs_status lock_and_register(bs_dataset *dataset, bs_tracked_volume *tracked, bs_owned_volume **out,
                                   bs_error *err)
{
    bs_storage_type type = BS_MAX(tracked->storage_type, BS_STORAGE_DISK);
    bs_reserve reserve;
    *out = NULL;
    BS_TRY(bs_reserve_read(dataset->store->conf, tracked->layout.path, type, &reserve, err));
    bs_owned_volume *volume = *out = malloc(sizeof *volume);
    if (volume == NULL)
        return bs_fail_memory(err);
    *volume = (bs_owned_volume){ dataset,
                                 tracked->number,
                                 tracked->layout,
                                 .storage_type = type,
                                 .reserve = reserve,
                                 .lock_fd = -1,
                                 .may_have_markers = true,
                                 .mkdir_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .calls_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .calls = TAILQ_HEAD_INITIALIZER(volume->calls),
                                 .references = 1 };
    tracked->layout = (bs_layout){ 0 };
    bool was_abandoned = false;
    bs_status status = open_and_lock(volume, &was_abandoned, err);
    volume->needs_syncfs = was_abandoned;
    if (status == BS_OK && (status = bs_owned_volume_add_pools(volume, &volume->layout, err)) == BS_OK)
        bs_owned_volume_measure(volume);
    if (status == BS_OK && !dataset->is_dry_run &&
        !bs_write_tracker_add_volume(&dataset->store->tracker, volume->number))
        status = bs_fail_memory(err);

    pthread_mutex_lock(&dataset->lock);
    volume->next = dataset->volumes;
    dataset->volumes = volume;
    pthread_mutex_unlock(&dataset->lock);
    return status;
}

/* A killed process leaves its writes in the page cache. They must be synced before they are indexed. */
static bs_status recover(bs_owned_volume *volume, bs_error *err)
{
    bool needs_sync = volume->needs_syncfs;
    volume->needs_syncfs = true;
    BS_TRY(bs_volume_prepare(&volume->layout, &volume->top, volume->dataset->cache_root, err));
    BS_TRY(bs_recover_volume(volume, &needs_sync, err));
    int result = needs_sync ? bs_fs_sync_all(volume->top.fd) : 0;
    volume->needs_syncfs = result < 0;
    return result < 0 ? bs_fail_errno(err, -result, "cannot sync %s", volume->layout.path) : BS_OK;
}

static bs_status add_one(struct adding *adding, bs_tracked_volume *tracked, bs_error *err)
{
    if (bs_dataset_volume(adding->dataset, tracked->number) != NULL)
        return BS_OK;
    BS_TRY(bs_volume_check_writable(&tracked->layout, err));
    bs_owned_volume *volume;
    bs_tracked_volume *slot = NULL;
    bs_status status = lock_and_register(adding->dataset, tracked, &volume, err);
    bool is_dry_run = adding->dataset->is_dry_run;
    if (status == BS_OK && !is_dry_run)
        status = recover(volume, err);
    if (status == BS_OK && (slot = BS_PUSH(&adding->added)) == NULL)
        status = bs_fail_memory(err);
    if (slot != NULL)
        *slot = (bs_tracked_volume){ volume->layout, volume->number,
                                     is_dry_run ? BS_HOLDER_NONE : BS_HOLDER_THIS_STORE };
    else if (volume != NULL)
        bs_owned_volume_disown(volume);
    return status;
}

static bs_status add_each(struct adding *adding, bs_tracked_volumes *volumes, bs_error *err)
{
    BS_EACH (bs_tracked_volume, tracked, volumes) {
        bs_error cause;
        bs_status status = add_one(adding, tracked, &cause);
        adding->has_any |= status == BS_OK;
        if (status == BS_BUSY || status == BS_NO_MEMORY || status == BS_INVALID)
            return bs_fail_with(err, &cause);
        if (status != BS_OK)
            skip_volume(adding, &cause);
    }
    return adding->has_any ? BS_OK : bs_fail_with(err, &adding->failure);
}

static bs_status mark_rwr(bs_txn *txn, const bs_tracked_volume *tracked, const bs_block_tree *rbw,
                          bs_ids *ids)
{
    bs_directory directory;
    bs_status status = bs_directory_find(txn, tracked->number, rbw->path, &directory);
    if (status != BS_OK || directory.count == 0)
        return status == BS_NOT_FOUND ? BS_OK : status;
    BS_TRY(bs_directory_members(txn, &directory, ids));
    BS_EACH (const int64_t, id, ids) {
        bs_record old, new;
        BS_TRY(bs_member_get(txn, &directory, *id, &old));
        new = old;
        new.state = BS_STATE_RWR;
        BS_TRY(bs_replica_replace(txn, &directory, &old, &new));
    }
    return bs_directory_put(txn, &directory);
}

static bs_status mark_owned_and_rwr(bs_reconciler *reconciler, void *payload)
{
    const struct adding *adding = payload;
    bs_txn *txn = reconciler->txn;
    BS_EACH (const bs_tracked_volume, tracked, &adding->added) {
        bs_volume_info *volume = bs_catalog_volume(&txn->catalog, tracked->number);
        if (volume == NULL)
            return bs_fail(txn->err, BS_BUSY, "%s was forgotten while it was being opened",
                           tracked->layout.path);
        bs_catalog_set_owned(txn, volume, true);
        bs_dataset_volume(adding->dataset, tracked->number)->info = *volume;
        BS_EACH (const bs_block_tree, tree, &tracked->layout.trees)
            if (tree->kind == BS_TREE_RBW)
                BS_TRY(mark_rwr(txn, tracked, tree, &reconciler->members));
    }
    return BS_OK;
}

static bs_status add_all(struct adding *adding, const char *const *paths, size_t count, bs_error *err)
{
    bs_dataset *dataset = adding->dataset;
    pthread_mutex_lock(&dataset->lock);
    bs_status status = dataset->volumes == NULL ? read_configuration(dataset, err) : BS_OK;
    pthread_mutex_unlock(&dataset->lock);
    BS_TRY(status);
    BS_TRY(precheck(adding, paths, count, err));
    bs_tracked_volumes volumes;
    BS_TRY(bs_tracked_volumes_open(&adding->job, paths, count, &volumes, err));
    status = add_each(adding, &volumes, err);
    bs_tracked_volumes_free(&volumes);
    if (status != BS_OK || adding->added.count == 0)
        return status;
    BS_TRY(bs_scan_volumes(
        &(bs_scan){ &adding->job, &adding->added, .quick = true, .backdates = !dataset->is_dry_run }, err));
    return dataset->is_dry_run ? BS_OK : bs_group_commit(dataset, mark_owned_and_rwr, adding, err);
}

/* If the volume had failed when it was last removed, on_volume is now told that it works again. */
static void activate(bs_owned_volume *volume)
{
    const bs_owned_volume *earlier = volume->next;
    while (earlier != NULL && !(earlier->number == volume->number && earlier->info.number != 0))
        earlier = earlier->next;
    volume->failures = earlier != NULL ? earlier->failures : 0;
    volume->ownership = BS_OWNERSHIP_ACTIVE;
    bs_owned_volume_set_failed(volume, BS_FAILED_WRITE | BS_FAILED_UNREACHABLE, NULL);
}

bs_status bs_dataset_add_volumes(bs_dataset *dataset, const char *const *paths, size_t count, bs_error *err)
{
    struct adding adding = { dataset, BS_JOB(.store = dataset->store, .on_finding = on_finding,
                                             .options.payload = &adding) };

    bs_status status = add_all(&adding, paths, count, err);
    BS_EACH (const bs_tracked_volume, tracked, &adding.added) {
        bs_owned_volume *volume = bs_dataset_volume(dataset, tracked->number);
        if (status == BS_OK)
            activate(volume);
        else
            bs_owned_volume_disown(volume);
    }

    if (status == BS_OK)
        log_last_failure(&adding);
    if (status == BS_OK && !dataset->is_dry_run)
        bs_finish_moves(dataset);
    bs_job_finish(&adding.job);
    free(adding.added.items);
    return status;
}
