#include "base/clock.h"
#include "base/options.h"
#include "write/placement.h"
#include "write/remove.h"
#include "write/writer.h"

#include <errno.h>

static bs_status read_options(const bs_dataset *dataset, const bs_create_options *given,
                              bs_create_options *out, bs_error *err)
{
    *out = (bs_create_options)BS_CREATE_OPTIONS_INIT;
    BS_TRY(bs_options_copy(out, sizeof *out, given, err));
    if ((out->flags & ~(uint32_t)(BS_CREATE_TEMPORARY | BS_CREATE_NO_CRCS | BS_CREATE_NO_SYNC)) != 0)
        return bs_fail(err, BS_INVALID, "the replica's flags %#x include an unknown flag", out->flags);
    if (out->flags & BS_CREATE_NO_CRCS && out->checksum.type != BS_CHECKSUM_NULL)
        return bs_fail(err, BS_INVALID,
                       "the replica's options have both a checksum type and BS_CREATE_NO_CRCS");
    if (out->checksum.type == BS_CHECKSUM_NULL && !(out->flags & BS_CREATE_NO_CRCS))
        out->checksum.type = dataset->checksum.type;
    if (out->checksum.chunk_size == 0)
        out->checksum.chunk_size = dataset->checksum.chunk_size;
    if (out->expected_length < 0 || out->checksum.chunk_size < 0 || out->checksum.type > BS_CHECKSUM_CRC32C ||
        out->storage_type > BS_STORAGE_NVDIMM)
        return bs_fail(err, BS_INVALID,
                       "a length or chunk size is negative, or the checksum type or storage type is unknown");
    if (out->flags & BS_CREATE_NO_SYNC && out->checksum.type == BS_CHECKSUM_NULL)
        return bs_fail(
            err, BS_INVALID,
            "a replica that is not synced needs CRCs, or nothing would show what a power loss did to it");
    return BS_OK;
}

/* Refuses or removes an existing replica on any volume, since a node holds only one replica of a block. */
static bs_status remove_replaced(bs_block_lock *block_lock, int64_t genstamp, bool is_temporary,
                                 bs_error *err)
{
    bs_address anywhere = { block_lock->id, genstamp };
    bs_write_target old;
    bs_error cause;
    bs_status status = bs_resolve_address(block_lock, &anywhere, &old, &cause);
    if (status == BS_OK) {
        bool is_replaced = is_temporary && old.record.block.genstamp < genstamp &&
                           (old.state == BS_STATE_TEMPORARY || old.state == BS_STATE_RBW);
        return is_replaced ? bs_remove_target(block_lock, &anywhere, &old, err)
                           : bs_refuse(&old, BS_EXISTS, err, "so it cannot be created");
    }
    if (status == BS_READ_ONLY || status == BS_AMBIGUOUS)
        return bs_fail_hint(err, BS_EXISTS,
                            "if that volume is gone, run 'blockstore scan', which takes it offline",
                            "the block exists: %s", cause.message);
    if (status != BS_NOT_FOUND)
        return bs_fail_with(err, &cause);

    if (block_lock->dataset->is_dry_run)
        return BS_OK;
    bs_block_lock_set_recovery(block_lock, 0); /* Its replica was on a volume that has been removed. */
    if (old.is_missing)
        return bs_remove_leftover_meta(&old, err);
    /* A crash while an earlier replica was removed may have left attachments, which must not be inherited. */
    return old.has_attachments
               ? bs_group_commit(block_lock->dataset, bs_drop_orphaned_attachments,
                                 &(bs_address){ block_lock->id, .pool = block_lock->pool }, err)
               : BS_OK;
}

static bs_status create_files(bs_writer *writer, bs_write_dir *dir, bs_block block, bs_meta_header header,
                              bs_error *err)
{
    const bs_layout *layout = &dir->volume->layout;
    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, layout->path, &info, 0);
    if (result < 0 || info.st_dev != layout->device || info.st_ino != layout->inode)
        return bs_fail_errno(err, result < 0 ? -result : ENOENT, "the volume is no longer at %s",
                             layout->path);
    BS_TRY(bs_write_dir_expect_not_finalized(dir, block.id, err));
    return bs_write_files_create(&writer->files, dir, block, header,
                                 (size_t)BS_META_HEADER_SIZE + writer->skips_syncs, err);
}

static bs_status create_on(bs_owned_volume *volume, bs_writer *writer, bs_block block,
                           const bs_create_options *options, bs_error *err)
{
    bs_write_dir *dir;
    bs_block_tree_kind kind = options->flags & BS_CREATE_TEMPORARY ? BS_TREE_TEMPORARY : BS_TREE_RBW;
    BS_TRY(bs_write_dir_for_block(volume, writer->block_lock->pool, kind, block.id, &dir, err));
    if (volume->dataset->is_dry_run)
        return bs_write_dir_expect_not_finalized(dir, block.id, err);
    bs_volume_call_set(&writer->block_lock->call, volume);
    BS_TRY(bs_write_dir_begin(dir, err));
    writer->skips_syncs = options->flags & BS_CREATE_NO_SYNC;
    bs_status status = create_files(writer, dir, block, options->checksum, err);
    if (status != BS_OK) {
        bs_pair_close(&writer->files.pair);
        return bs_write_dir_end(dir, status);
    }
    writer->meta_is_dirty = true;
    writer->expected_bytes = options->expected_length;
    volume->expected_bytes += writer->expected_bytes;
    bs_writer_start(writer, 0);
    return BS_OK;
}

/* Marks a volume that fails and tries the next, until a volume fails that was marked already. */
static bs_status create_anywhere(bs_writer *writer, const bs_address *address,
                                 const bs_create_options *options, bs_error *err)
{
    const bs_block_lock *block_lock = writer->block_lock;
    bs_placement wanted = { block_lock->pool, address->path, (bs_storage_type)options->storage_type,
                            options->expected_length };
    for (;;) {
        bs_owned_volume *volume;
        bs_error cause;
        BS_TRY(bs_dataset_choose_volume(block_lock->dataset, wanted, &volume, err));
        bool was_failing = volume->failing_until_ms > bs_clock_steady_ms();
        if (create_on(volume, writer, (bs_block){ .id = address->id, .genstamp = address->genstamp }, options,
                      &cause) == BS_OK)
            return BS_OK;
        bool is_avoided =
            bs_owned_volume_mark_failing(volume, &cause) || volume->ownership == BS_OWNERSHIP_ENDED;
        if (!is_avoided || was_failing || address->path != NULL)
            return bs_fail_with(err, &cause);
    }
}

static bs_status create_replica(bs_block_lock *block_lock, const bs_address *address,
                                const bs_create_options *given, bs_writer **out, bs_error *err)
{
    bs_create_options options;
    bs_writer *writer;
    BS_TRY(read_options(block_lock->dataset, given, &options, err));
    BS_TRY(remove_replaced(block_lock, address->genstamp, options.flags & BS_CREATE_TEMPORARY, err));
    BS_TRY(bs_writer_new(block_lock, &writer, err));
    return bs_writer_return_or_free(writer, create_anywhere(writer, address, &options, err), out);
}

bs_status bs_store_create(bs_store *store, const bs_address *address, const bs_create_options *options,
                          bs_writer **out, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(block_lock, create_replica(block_lock, address, options, out, err));
}
