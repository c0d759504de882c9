/* Opens a reader: on a replica that the host has, on a writer's files, or on the best copy of a block. */
#include "read/get.h"
#include "read/reader.h"
#include "write/synced_tail.h"
#include "write/writer.h"

#include <inttypes.h>
#include <string.h>

static bs_status open_pair(bs_reader *reader, const char *directory, const bs_block *block,
                           const char *meta_name, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_path_join(reader->data_path, directory, bs_block_data_name(block->id, name));
    bs_path_join(reader->meta_path, directory, meta_name);
    reader->id = block->id;
    reader->genstamp = block->genstamp;
    reader->meta_copy_fd = -1;
    reader->store = NULL;
    reader->crc_cache = NULL;
    reader->at_end.status = BS_OK;
    bs_status status = bs_pair_open(reader->data_path, reader->meta_path, &reader->pair, err);
    if (status == BS_CORRUPT)
        bs_error_prefix(err, "cannot use %s", reader->meta_path);
    return status;
}

static void check_length(bs_reader *reader, const bs_replica *replica)
{
    const bs_pair *pair = &reader->pair;
    bool may_have_surplus = bs_pair_has_surplus_crc(pair) && replica->verdict != BS_VERDICT_CORRUPT;
    if (!may_have_surplus && bs_pair_check_size(pair, &reader->at_end) != BS_OK)
        bs_error_prefix(&reader->at_end, "%s is not whole", reader->data_path);
    else if (pair->length < replica->block->length)
        bs_error_set(&reader->at_end, BS_CORRUPT, 0,
                     "%s is not whole: expected %" PRId64 " bytes, found %" PRId64, reader->data_path,
                     replica->block->length, pair->length);
}

static bs_status open_replica(bs_reader *reader, const bs_replica *replica, const char *meta_name,
                              bs_error *err)
{
    const bs_volume_info *volume = replica->place->volume;
    bs_error cause;
    bs_status status = open_pair(reader, replica->place->path, replica->block, meta_name, err);
    if (status == BS_NOT_FOUND && volume->number != 0 &&
        bs_volume_check_present(volume->path, volume->storage_id, &cause) != BS_OK) {
        bs_error_prefix(&cause, "cannot read %s", reader->data_path);
        cause.status = cause.status == BS_NO_MEMORY ? BS_NO_MEMORY : BS_IO;
        return bs_fail_with(err, &cause);
    }
    BS_TRY(status);

    bs_pair *pair = &reader->pair;
    bool is_finalized = replica->state == BS_STATE_FINALIZED;
    bs_pair_apply_storage_type(pair, volume->storage_type);
    if (is_finalized)
        check_length(reader, replica);
    else
        BS_TRY(bs_pair_limit_as_recovered(pair, err));
    bs_reader_keep_last_crc(reader, is_finalized);
    return BS_OK;
}

static bs_status return_or_close(bs_reader *reader, bs_status status, bs_reader **out)
{
    if (status == BS_OK)
        *out = reader;
    else
        bs_reader_close(reader);
    return status;
}

bs_status bs_reader_open(const bs_replica *replica, bs_reader **out, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(replica, err);
    if (!bs_replica_has_files(replica))
        return bs_fail(err, BS_INVALID, "%s is a record with no files", bs_block_text(replica->block, name));
    if (replica->is_changed)
        return bs_fail_hint(err, BS_CORRUPT,
                            "read another replica; if the new data is right, accept the change",
                            "%s/%s has changed since it was last sound", replica->place->path,
                            bs_block_data_name(replica->block->id, name));
    if (bs_replica_meta_name(replica, name) == NULL)
        return bs_fail_hint(err, BS_CORRUPT, "read another replica, or copy the data file as it is",
                            "%s/%s has no meta file, so its data cannot be checked", replica->place->path,
                            bs_block_data_name(replica->block->id, name));
    bs_reader *reader = malloc(sizeof *reader);
    if (reader == NULL)
        return bs_fail_memory(err);
    return return_or_close(reader, open_replica(reader, replica, name, err), out);
}

static bs_status unreadable(int64_t id, bs_state state, bs_error *err)
{
    return bs_fail(err, BS_WRONG_STATE, "blk_%" PRId64 " is %s, so none of it is visible", id,
                   bs_state_name(state));
}

static bs_status read_from_writer(const bs_writer *writer, bs_reader **out, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    const bs_write_files *files = &writer->files;
    if (writer->state == BS_STATE_TEMPORARY)
        return unreadable(files->block.id, writer->state, err);
    bs_reader *reader = malloc(sizeof *reader);
    if (reader == NULL)
        return bs_fail_memory(err);
    bs_volume_call call = { 0 };
    bs_volume_call_set(&call, files->dir->volume);
    bs_status status =
        open_pair(reader, files->dir->path, &files->block, bs_block_meta_name(&files->block, name), err);
    reader->pair.length = writer->visible_length;
    if (status == BS_OK)
        bs_reader_keep_last_crc(reader, false);
    bs_volume_call_set(&call, NULL);
    reader->pair.has_tail_crc = reader->pair.header.type != BS_CHECKSUM_NULL;
    reader->pair.tail_crc = writer->visible_crc;
    return return_or_close(reader, status, out);
}

/* Finds the best online replica. Fails if an offline volume is known to have a newer one. */
static bs_status look_up(bs_store *store, const char *pool, int64_t id, bs_replica **out, bs_error *err)
{
    int64_t offline_genstamp;
    bs_status status = bs_get_current(store, pool, id, out, &offline_genstamp, err);
    bool is_outdated = status == BS_OK
                           ? offline_genstamp > (*out)->block->genstamp && (*out)->meta != BS_FILE_OTHER
                           : status == BS_NOT_FOUND && offline_genstamp >= 0;
    return is_outdated ? bs_fail_hint(err, BS_IO, "mount that volume and scan it, or forget it",
                                      "blk_%" PRId64 "_%" PRId64 " is on a volume that is offline", id,
                                      offline_genstamp)
                       : status;
}

/* Records a lost volume now, if the index is writable, so that others need not wait for a scan. */
static void check_volume(bs_store *store, const bs_volume_info *volume)
{
    bs_error cause;
    if (bs_volume_check_present(volume->path, volume->storage_id, &cause) != BS_NOT_FOUND)
        return;
    bs_catalog_commit_offline(store->index, volume->number, NULL);
    bs_owned_volume *owned = bs_dataset_volume(store->dataset, volume->number);
    if (owned != NULL && owned->ownership == BS_OWNERSHIP_ACTIVE)
        bs_owned_volume_set_failed(owned, BS_FAILED_UNREACHABLE, &cause);
}

static void allow_verdicts(bs_reader *reader, bs_store *store, const bs_replica *replica)
{
    if (replica->state != BS_STATE_FINALIZED || reader->at_end.status != BS_OK)
        return;
    stpcpy(reader->pool, replica->place->pool != NULL ? replica->place->pool : "");
    reader->store = store;
    bs_store_weak_ref(store);
}

/* `block_lock` is NULL if the store owns no volume with the pool. */
static bs_status read_recorded(bs_store *store, const char *pool, int64_t id, const bs_block_lock *block_lock,
                               bs_reader **out, bs_error *err)
{
    bs_replica *replica;
    bs_status status = look_up(store, pool, id, &replica, err);
    if (status == BS_OK) {
        bs_state state = block_lock != NULL && block_lock->recovery_id != 0
                             ? block_lock->state_before_recovery
                             : replica->state;
        const bs_volume_info *volume = replica->place->volume;
        bs_volume_call call = { 0 };
        bs_volume_call_set(&call,
                           block_lock != NULL ? bs_dataset_volume(store->dataset, volume->number) : NULL);
        status = state == BS_STATE_FINALIZED || state == BS_STATE_RBW ? bs_reader_open(replica, out, err)
                                                                      : unreadable(id, state, err);
        bs_volume_call_set(&call, NULL);
        if (status == BS_OK)
            allow_verdicts(*out, store, replica);
        else if (status == BS_IO)
            check_volume(store, volume);
    }
    bs_replica_free(replica);
    return status;
}

bs_status bs_store_read(bs_store *store, const char *pool, int64_t id, bs_reader **out, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    bs_status status = bs_block_lock_acquire_for_read(store, pool, id, &block_lock, err);
    if (status == BS_READ_ONLY) {
        /* The store that owns the volumes may move the replica between our look-up and our open. */
        status = read_recorded(store, pool, id, NULL, out, err);
        return status != BS_NOT_FOUND ? status : read_recorded(store, pool, id, NULL, out, err);
    }
    BS_TRY(status);
    const bs_writer *writer = bs_writer_of(block_lock);
    return bs_block_lock_release_for_read(
        block_lock, writer != NULL ? read_from_writer(writer, out, err)
                                   : read_recorded(store, block_lock->pool, id, block_lock, out, err));
}

static bs_status expect_address(const bs_reader *reader, const bs_address *address, bs_error *err)
{
    char path[PATH_MAX];
    if (address->path != NULL) {
        BS_TRY(bs_path_absolute(address->path, path, err));
        if (bs_path_within(reader->data_path, path) == NULL)
            return bs_fail(err, BS_NOT_FOUND, "the copy to read is %s, which is not in %s", reader->data_path,
                           path);
    }
    return reader->genstamp >= address->genstamp
               ? BS_OK
               : bs_fail(err, BS_WRONG_STAMP,
                         "%s has the generation stamp %" PRId64 ", which is below %" PRId64,
                         reader->data_path, reader->genstamp, address->genstamp);
}

bs_status bs_store_read_address(bs_store *store, const bs_address *address, bs_reader **out, bs_error *err)
{
    bs_reader *reader;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(address, err);
    bs_status status = bs_store_read(store, address->pool, address->id, &reader, err);
    return reader != NULL ? return_or_close(reader, expect_address(reader, address, err), out) : status;
}
