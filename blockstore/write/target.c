#include "write/target.h"

#include "write/deferred.h"
#include "write/writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct search {
    bs_dataset *dataset;
    const char *pool;
    const bs_address *address;
    bs_lookup lookup;
};

bs_status bs_lock_address(bs_store *store, const bs_address *address, bs_block_lock **out, bs_error *err)
{
    if (address == NULL)
        return bs_fail(err, BS_INVALID, "the address is NULL");
    if (address->genstamp < 0)
        return bs_fail(err, BS_INVALID, "a generation stamp cannot be negative");
    return bs_block_lock_acquire(store, address->pool, address->id, out, err);
}

static bool matches_path(const char *wanted, const char *volume, const char *within)
{
    char directory[PATH_MAX];
    return wanted == NULL || strcmp(wanted, volume) == 0 ||
           (bs_path_join(directory, volume, within) && strcmp(wanted, directory) == 0);
}

/* Scores how well a record matches the address; 0 is no match. The best match need not be the best copy. */
static int score_match(const struct search *search, const bs_replica_location *copy)
{
    bool is_owned = bs_dataset_volume(search->dataset, copy->volume->number) != NULL;
    bool would_be_deleted =
        search->dataset->is_dry_run && is_owned && copy->record.state == BS_STATE_TEMPORARY;
    if (copy->volume->status != BS_VOLUME_ONLINE || would_be_deleted ||
        !matches_path(search->address->path, copy->volume->path, copy->directory))
        return 0;
    return 1 + 2 * is_owned + (copy->record.block.genstamp == search->address->genstamp);
}

/* Finds the record that matches the address best, or NULL, and counts the records with that score. */
static bs_status find_closest(bs_txn *txn, struct search *search, unsigned kind,
                              const bs_replica_location **out, int *count)
{
    int best = 1;
    *out = NULL;
    *count = 0;
    BS_TRY(bs_lookup_find(&search->lookup, txn, kind, search->address->id, search->pool));
    BS_EACH (const bs_replica_location, copy, &search->lookup.found) {
        int fit = score_match(search, copy);
        if (fit > best || (fit == best && *out == NULL)) {
            *out = copy;
            *count = 0;
            best = fit;
        }
        *count += fit == best;
    }
    return BS_OK;
}

static bs_status find_dir(const struct search *search, const bs_replica_location *copy, bs_write_dir **out,
                          bs_error *err)
{
    bs_owned_volume *volume = bs_dataset_volume(search->dataset, copy->volume->number);
    const bs_block_tree *tree =
        volume != NULL && volume->ownership == BS_OWNERSHIP_ACTIVE
            ? bs_owned_volume_tree(volume, search->pool, bs_block_tree_kind_of(copy->record.state))
            : NULL;
    if (tree == NULL)
        return bs_fail(err, BS_READ_ONLY, "blk_%" PRId64 " is on %s, which is not open for writing",
                       search->address->id, copy->volume->path);
    return bs_write_dir_get(volume, tree, copy->directory, out, err);
}

static bs_status search_index(bs_txn *txn, struct search *search, bs_write_target *out)
{
    int64_t id = search->address->id;
    bs_stored_attachment attachment;
    bs_status status = bs_attachment_first(txn, id, search->pool, &attachment);
    BS_TRY(status == BS_END ? BS_OK : status);
    out->has_attachments = status == BS_OK;

    const bs_replica_location *copy;
    int count;
    BS_TRY(find_closest(txn, search, BS_FIND_REPLICAS, &copy, &count));
    if (count > 1)
        return bs_fail_hint(txn->err, BS_AMBIGUOUS, "name the directory of one; 'blockstore show' lists them",
                            "blk_%" PRId64 " has %d copies", id, count);
    if (copy != NULL) {
        out->record = copy->record;
        /* A dry run treats a replica in rbw/ as RWR, as crash recovery would. */
        out->state = search->dataset->is_dry_run && copy->record.state != BS_STATE_FINALIZED
                         ? BS_STATE_RWR
                         : copy->record.state;
        return find_dir(search, copy, &out->dir, txn->err);
    }

    BS_TRY(find_closest(txn, search, BS_FIND_TOMBSTONES, &copy, &count));
    if (copy != NULL) {
        out->record = copy->record;
        out->is_missing = true;
        if ((status = find_dir(search, copy, &out->last_dir, txn->err)) != BS_READ_ONLY)
            BS_TRY(status);
    }
    return bs_fail(txn->err, BS_NOT_FOUND, "there is no replica of blk_%" PRId64, id);
}

bs_status bs_resolve_address_in(bs_txn *txn, bs_dataset *dataset, const char *pool, const bs_address *address,
                                bs_write_target *out)
{
    struct search search = { dataset, pool, address };
    *out = (bs_write_target){ 0 };
    bs_status status = search_index(txn, &search, out);
    free(search.lookup.found.items);
    return status;
}

static bs_status target_of_writer(const bs_writer *writer, const bs_address *address, bs_write_target *out,
                                  bs_error *err)
{
    bs_write_dir *dir = writer->files.dir;
    *out = (bs_write_target){ dir, bs_record_of(writer->files.block, writer->state), writer->state };
    return matches_path(address->path, dir->volume->layout.path, dir->within)
               ? BS_OK
               : bs_refuse(out, BS_BUSY, err, "and has a writer");
}

bs_status bs_resolve_address(bs_block_lock *block_lock, const bs_address *address, bs_write_target *out,
                             bs_error *err)
{
    BS_ASSERT_LOCKED(&block_lock->mutex);
    char path[PATH_MAX];
    bs_address resolved = *address;
    *out = (bs_write_target){ 0 };
    if (address->path != NULL) {
        BS_TRY(bs_path_absolute(address->path, path, err));
        resolved.path = path;
    }
    if (bs_writer_of(block_lock) != NULL) {
        bs_volume_call_set(&block_lock->call, block_lock->writer->files.dir->volume);
        return target_of_writer(block_lock->writer, &resolved, out, err);
    }
    if (block_lock->deferred_records > 0)
        BS_TRY(bs_commit_deferred(block_lock->dataset, err));
    bs_txn txn;
    BS_TRY(bs_txn_read(block_lock->dataset->store->index, &txn, err));
    block_lock->lookup_txn_id = txn.id;
    BS_TRY(
        bs_txn_end(&txn, bs_resolve_address_in(&txn, block_lock->dataset, block_lock->pool, &resolved, out)));
    bs_volume_call_set(&block_lock->call, out->dir->volume);
    if (block_lock->recovery_id != 0)
        out->state = BS_STATE_RUR;
    return BS_OK;
}

bs_status bs_preempt_writer_of(bs_block_lock *block_lock, const bs_address *address, bs_write_target *out,
                               bs_error *err)
{
    if (block_lock->writer == NULL)
        return BS_OK;
    bs_writer_preempt(block_lock->writer);
    return bs_resolve_address(block_lock, address, out, err);
}

bs_status bs_refuse(const bs_write_target *found, bs_status status, bs_error *err, const char *format, ...)
{
    char name[BS_BLOCK_NAME_SIZE], rest[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    const bs_block *block = &found->record.block;
    return bs_fail(err, status, "%s is %s with %" PRId64 " bytes%s%s, %s", bs_block_text(block, name),
                   found->is_missing ? "missing" : bs_state_name(found->state), block->length,
                   found->dir != NULL ? " in " : "", found->dir != NULL ? found->dir->path : "", rest);
}

bs_status bs_expect_genstamp(const bs_write_target *found, int64_t lowest, int64_t highest, bs_error *err)
{
    int64_t stored = found->record.block.genstamp;
    if (stored >= lowest && stored <= highest)
        return BS_OK;
    return bs_refuse(found, BS_WRONG_STAMP, err, "so its generation stamp is %s %" PRId64,
                     lowest == highest ? "not"
                     : stored < lowest ? "below"
                                       : "above",
                     stored < lowest ? lowest : highest);
}

bs_status bs_expect_length(const bs_write_target *found, int64_t length, bool may_be_longer, bs_error *err)
{
    int64_t stored = found->record.block.length;
    if (length < 0)
        return bs_fail(err, BS_INVALID, "a length cannot be negative");
    if (stored == length || (may_be_longer && stored > length))
        return BS_OK;
    return bs_refuse(found, BS_WRONG_LENGTH, err, "so %s %" PRId64,
                     may_be_longer ? "it cannot be cut to" : "its length is not", length);
}
