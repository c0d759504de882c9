#include "write/truncation.h"

#include <endian.h>
#include <inttypes.h>

/* One pass over the chunk gives both its whole CRC, to verify, and the CRC of the part to keep. */
static bs_status check_last_chunk(bs_truncation *truncation, const bs_pair *pair, bs_error *err)
{
    int64_t chunk_size = pair->header.chunk_size, chunk = (truncation->length - 1) / chunk_size;
    int64_t start = chunk * chunk_size, end = start + BS_MIN(chunk_size, pair->length - start);
    uint32_t kept = 0, stored = 0;
    size_t count = 1;
    BS_TRY(bs_pair_sum(pair, start, truncation->length, &kept, err));
    uint32_t whole = kept;
    BS_TRY(bs_pair_sum(pair, truncation->length, end, &whole, err));
    BS_TRY(bs_pair_read_crcs(pair, chunk, &stored, &count, err));
    if (pair->has_tail_crc && end == pair->length)
        stored = htobe32(pair->tail_crc);
    if (count == 0 || be32toh(stored) != whole)
        return bs_fail_hint(err, BS_CORRUPT, "remove this replica, and copy the block from another",
                            "%s has no valid CRC for the chunk at byte %" PRId64, pair->data_path, start);
    truncation->tail_crc = truncation->length % chunk_size != 0 ? kept : 0;
    truncation->crc_changes = kept != whole;
    return BS_OK;
}

static bs_status copy(const bs_volume_fd *top, int from, const struct stat *info, int64_t size,
                      struct bs_file_copy *to, bs_error *err)
{
    BS_TRY(bs_volume_fd_create(top, to->path, info->st_mode & ACCESSPERMS, &to->fd, err));
    return bs_fd_copy(from, to->fd, to->path, 0, size, err);
}

static bs_status copy_meta(bs_truncation *truncation, const bs_write_files *files, bs_error *err)
{
    const bs_pair *pair = &files->pair;
    int64_t size = bs_meta_size(pair->header, truncation->length);
    uint32_t crc = htobe32(truncation->tail_crc);
    bs_write_dir_meta_path(truncation->tmp, &files->block, truncation->meta.path);
    BS_TRY(copy(&truncation->tmp->volume->top, pair->meta_fd, &pair->meta, size, &truncation->meta, err));
    if (truncation->crc_changes)
        BS_TRY(bs_fd_write(truncation->meta.fd, truncation->meta.path, &crc, sizeof crc, size - BS_CRC_SIZE,
                           err));
    BS_TRY(bs_check_errno(bs_copy_synced_tail(pair->meta_fd, truncation->meta.fd), "set an attribute of",
                          truncation->meta.path, err));
    return bs_fd_sync(truncation->meta.fd, truncation->meta.path, err);
}

static void discard(const bs_write_dir *tmp, struct bs_file_copy *copied)
{
    bs_fs_close(copied->fd);
    if (copied->fd >= 0)
        bs_volume_fd_unlink(&tmp->volume->top, copied->path, NULL);
    copied->fd = -1;
}

bs_status bs_truncation_check(bs_truncation *truncation, const bs_write_files *files, int64_t length,
                              bs_error *err)
{
    assert(length <= files->pair.length);
    *truncation = (bs_truncation){ length, .data.fd = -1, .meta.fd = -1 };
    return length > 0 && files->pair.header.type != BS_CHECKSUM_NULL
               ? check_last_chunk(truncation, &files->pair, err)
               : BS_OK;
}

bs_status bs_truncation_prepare(bs_truncation *truncation, const bs_write_files *files, bs_error *err)
{
    const bs_pair *pair = &files->pair;
    bool copies_meta = truncation->crc_changes || pair->meta.st_nlink > 1,
         copies_data = pair->data.st_nlink > 1;
    bool gets_shorter = truncation->length < pair->length;
    if (!copies_meta && !copies_data && !gets_shorter)
        return BS_OK;

    bs_write_dir *tmp;
    BS_TRY(bs_write_dir_sibling(files->dir, BS_TREE_TEMPORARY, files->block.id, &tmp, err));
    BS_TRY(bs_write_dir_begin(tmp, err));
    truncation->tmp = tmp;
    bs_error cause;
    if ((copies_meta || gets_shorter) && copy_meta(truncation, files, &cause) != BS_OK) {
        if (copies_meta || cause.status != BS_NO_SPACE)
            return bs_fail_with(err, &cause);
        /* This copy only protects open readers, so it must not keep a full disk from being freed. */
        discard(tmp, &truncation->meta);
    }
    if (!copies_data)
        return BS_OK;
    bs_write_dir_data_path(tmp, files->block.id, truncation->data.path);
    BS_TRY(copy(&tmp->volume->top, pair->data_fd, &pair->data, truncation->length, &truncation->data, err));
    return bs_fd_sync(truncation->data.fd, truncation->data.path, err);
}

static bs_status shorten(const bs_write_dir *dir, struct bs_file_copy *copied, const char *path, int *fd,
                         int64_t from, int64_t to, bs_error *err)
{
    if (copied->fd < 0)
        return from != to ? bs_check_errno(bs_fs_truncate(*fd, to), "truncate", path, err) : BS_OK;
    BS_TRY(bs_volume_fd_rename(&dir->volume->top, copied->path, path, err));
    bs_fs_close(*fd);
    *fd = copied->fd;
    copied->fd = -1;
    return bs_volume_fd_sync(&dir->volume->top, dir->path, err);
}

/* The meta is shortened first. Recovery can trim data that runs past the last CRC, but cannot validate a
 * chunk that is shorter than its CRC covers. */
bs_status bs_truncation_apply(bs_truncation *truncation, bs_write_files *files, bs_error *err)
{
    assert(files->dir->tree->kind != BS_TREE_FINALIZED);
    bs_pair *pair = &files->pair;
    BS_TRY(shorten(files->dir, &truncation->meta, files->meta_path, &pair->meta_fd, pair->meta.st_size,
                   bs_meta_size(pair->header, truncation->length), err));
    BS_TRY(shorten(files->dir, &truncation->data, files->data_path, &pair->data_fd, pair->data.st_size,
                   truncation->length, err));
    files->block.length = truncation->length;
    return BS_OK;
}

bs_status bs_truncation_end(bs_truncation *truncation, bs_status status)
{
    if (truncation->tmp == NULL)
        return status;
    discard(truncation->tmp, &truncation->data);
    discard(truncation->tmp, &truncation->meta);
    return bs_write_dir_end(truncation->tmp, status);
}

bs_status bs_truncation_run(bs_truncation *truncation, bs_write_files *files, bs_error *err)
{
    bs_status status = bs_truncation_prepare(truncation, files, err);
    return bs_truncation_end(truncation,
                             status == BS_OK ? bs_truncation_apply(truncation, files, err) : status);
}

bs_status bs_write_files_trim(bs_write_files *files, int64_t limit, bs_error *err)
{
    const bs_pair *pair = &files->pair;
    BS_TRY(bs_write_files_find_valid_length(files, err));
    int64_t length = BS_MIN(pair->length, limit);
    if (length == pair->data.st_size && bs_meta_size(pair->header, length) == pair->meta.st_size) {
        files->block.length = length;
        return BS_OK;
    }
    bs_truncation truncation;
    BS_TRY(bs_truncation_check(&truncation, files, length, err));
    return bs_truncation_run(&truncation, files, err);
}
