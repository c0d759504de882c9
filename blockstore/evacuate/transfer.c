#include "evacuate/transfer.h"

#include "base/worker.h"

#include <endian.h>
#include <string.h>

enum {
    WRITEBACK_SIZE = 8 << 20
};

/* These two are called while the source is being read, and turn the guard to the target meanwhile. */

static bs_status create(bs_transfer *transfer, bool is_meta, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    const char *guarded_path = bs_target_volume_guard(copier->target);
    bs_status status = bs_incoming_file_create(copier->target, transfer->copy.serial, is_meta,
                                               is_meta ? &transfer->meta : &transfer->data,
                                               is_meta ? &copier->meta : &copier->data, err);
    bs_worker_guard(guarded_path);
    copier->write_has_failed = status != BS_OK;
    copier->written_end = copier->writeback_end = 0;
    return status;
}

static bs_status write_out(bs_copier *copier, const bs_incoming_file *file, int64_t offset, const void *data,
                           size_t size, bs_error *err)
{
    const char *guarded_path = bs_target_volume_guard(copier->target);
    bs_status status = bs_fd_write(file->fd, file->path, data, size, offset, err);
    copier->write_has_failed = status != BS_OK;
    copier->written_end = offset + (int64_t)size;
    if (copier->written_end - copier->writeback_end >= WRITEBACK_SIZE) {
        bs_fs_start_writeback(file->fd, copier->writeback_end, copier->written_end - copier->writeback_end);
        copier->writeback_end = copier->written_end;
    }
    bs_worker_guard(guarded_path);
    return status;
}

static bs_status write_piece(void *payload, int64_t offset, const void *data, size_t size, bs_error *err)
{
    bs_copier *copier = payload;
    return write_out(copier, &copier->data, offset, data, size, err);
}

/* The copy will belong to another user, who must not get a file of others by linking it into the source. */
static bs_status examine(const bs_transfer *transfer, int at, const char *name, const char *path,
                         struct stat *info, bs_file_identity *identity, bs_error *err)
{
    const bs_copier *copier = transfer->copier;
    int result = bs_file_identify(at, name, info, identity);
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", path);
    if (!S_ISREG(info->st_mode))
        return bs_fail(err, BS_NOT_FOUND, "%s is gone", path);
    if (copier->target->top.needs_chown && info->st_uid != copier->evacuation->source->layout.owner &&
        !(info->st_mode & S_IROTH))
        return bs_fail_hint(err, BS_IO, "if it is the block's own file, give it to the owner of the volume",
                            "root will not copy %s, which may be a hard link to another user's file", path);
    return BS_OK;
}

/* Leaves zeros for the pages that cannot be read. */
static bs_status copy_meta_bytes(bs_transfer *transfer, int fd, const char *path, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    int64_t size = transfer->meta.st_size, by_pages_until = 0;
    for (int64_t offset = 0; offset < size;) {
        int64_t step = BS_MIN(size - offset, offset < by_pages_until ? BS_SMALLEST_PAGE : BS_PIECE_SIZE);
        ssize_t got = bs_fs_read(fd, copier->verifier.piece, (size_t)step, offset);
        if (got < 0 && !bs_is_media_error((int)-got))
            return bs_fail_errno(err, (int)-got, "cannot read %s", path);
        if (got >= 0 && got < step)
            return bs_fail(err, BS_NOT_FOUND, "%s shrank while it was read", path);
        if (got < 0 && step > BS_SMALLEST_PAGE) {
            by_pages_until = offset + step;
            continue;
        }
        if (got < 0 && offset == 0) /* Without the header, the CRCs are of no use. */
            return bs_fail_errno(err, (int)-got, "cannot read %s", path);
        if (got < 0) {
            transfer->meta_error = (bs_read_error){ (int32_t)-got, .is_in_meta = true };
            memset(copier->verifier.piece, 0, (size_t)step);
        }
        BS_TRY(write_out(copier, &copier->meta, offset, copier->verifier.piece, (size_t)step, err));
        offset += step;
    }
    return BS_OK;
}

bs_status bs_transfer_copy_meta(bs_transfer *transfer, bs_error *err)
{
    char path[PATH_MAX];
    bs_replica_file_path(transfer->replica, transfer->where.volume_path, true, path);
    int fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW, 0);
    if (fd < 0)
        return bs_fail_errno(err, -fd, "cannot open %s", path);
    bs_status status = examine(transfer, fd, "", path, &transfer->meta, &transfer->meta_identity, err);
    if (status == BS_OK && (status = create(transfer, true, err)) == BS_OK)
        status = copy_meta_bytes(transfer, fd, path, err);
    bs_fs_close(fd);
    return status;
}

static bool has_read_the_same_files(const bs_transfer *transfer)
{
    const bs_read_result *result = &transfer->read.result;
    return result->identity.inode == 0 ||
           (bs_file_identity_hash(result->identity) == bs_file_identity_hash(transfer->data_identity) &&
            (transfer->copy.meta == BS_FILE_OTHER ||
             result->meta_identity == bs_file_identity_hash(transfer->meta_identity)));
}

/* The meta comes first, so that the verifier finds it in the page cache. The data is worth keeping also where
 * its meta cannot be read. */
bs_status bs_transfer_copy_files(bs_transfer *transfer, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    bs_stored_replica replica = *transfer->replica;
    const char *path = copier->guarded_path;
    BS_TRY(examine(transfer, AT_FDCWD, path, path, &transfer->data, &transfer->data_identity, err));
    bs_status status = replica.record.meta != BS_FILE_OTHER ? bs_transfer_copy_meta(transfer, err) : BS_OK;
    if (status != BS_OK && (copier->write_has_failed || !bs_is_media_error(err->errnum)))
        return status;
    if (status != BS_OK) {
        transfer->meta_error = (bs_read_error){ err->errnum, .is_in_meta = true };
        replica.record.meta = BS_FILE_OTHER;
    }
    transfer->copy.meta = replica.record.meta;

    BS_TRY(create(transfer, false, err));
    copier->verifier.on_piece = write_piece;
    BS_TRY(bs_replica_verifier_read(&copier->verifier, &replica, copier->evacuation->source,
                                    transfer->context, &transfer->read, err));
    if (transfer->read.result.read_error.errnum == 0)
        transfer->read.result.read_error = transfer->meta_error;
    transfer->copy.block.length = transfer->read.result.length;
    return has_read_the_same_files(transfer) ? BS_OK : bs_fail(err, BS_NOT_FOUND, "%s is changing", path);
}

/* Does to the copy what crash recovery would do. The attribute that held the CRC is not copied, since the
 * target's file system may take none. */
static bs_status restore_lost_crc(const bs_replica_read *read, const bs_incoming_file *meta, bs_error *err)
{
    uint32_t crc = htobe32(read->lost_tail.crc);
    return bs_fd_write(meta->fd, meta->path, &crc, sizeof crc, read->lost_crc_offset, err);
}

bs_status bs_transfer_submit(bs_transfer *transfer, bs_copy_place place, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    bs_incoming_copy *copy = &transfer->copy;
    copy->place = place;
    bs_target_volume_guard(copier->target);
    if (copier->written_end < copy->block.length) /* Its end could not be read. */
        BS_TRY(bs_check_errno(bs_fs_truncate(copier->data.fd, copy->block.length), "extend",
                              copier->data.path, err));
    if (transfer->read.lost_tail.length > 0)
        BS_TRY(restore_lost_crc(&transfer->read, &copier->meta, err));
    if (!copy->lacks_data)
        BS_TRY(bs_incoming_file_finish(copier->target, &copier->data, &transfer->data, err));
    if (copy->meta != BS_FILE_OTHER)
        BS_TRY(bs_incoming_file_finish(copier->target, &copier->meta, &transfer->meta, err));
    return bs_target_volume_submit(copier->target, copy, err);
}
