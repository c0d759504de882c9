#include "write/files.h"

#include <errno.h>
#include <string.h>

enum {
    COPY_SIZE = 1 << 18
};

static void set_paths(bs_write_files *files, bs_write_dir *dir, int64_t genstamp)
{
    files->dir = dir;
    files->block.genstamp = genstamp;
    bs_write_dir_data_path(dir, files->block.id, files->data_path);
    bs_write_dir_meta_path(dir, &files->block, files->meta_path);
}

static void init(bs_write_files *files, bs_write_dir *dir, bs_block block)
{
    files->block = block;
    files->pair =
        (bs_pair){ files->data_path, files->meta_path, .data_fd = -1, .meta_fd = -1, .passed_chunk = -1 };
    set_paths(files, dir, block.genstamp);
}

/* Root opens the way to a file anew for each call. This opens it once, for several calls in one directory. */
static bs_status enter(const bs_write_dir *dir, bs_volume_fd *out, bs_error *err)
{
    *out = dir->volume->top;
    if (!out->refuses_links)
        return BS_OK;
    out->fd = bs_fs_open_without_links(out->fd, dir->within);
    out->path_length = strlen(dir->path);
    return bs_check_errno(out->fd, "use", dir->path, err);
}

static void leave(const bs_volume_fd *entered)
{
    if (entered->refuses_links)
        bs_fs_close(entered->fd);
}

static bs_status create_both(bs_write_files *files, const bs_volume_fd *at, size_t meta_size, bs_error *err)
{
    bs_pair *pair = &files->pair;
    uint8_t bytes[BS_META_HEADER_SIZE + 1] = { 0 };
    bs_meta_header_encode(pair->header, bytes);
    BS_TRY(bs_volume_fd_create(at, files->meta_path, 0666, &pair->meta_fd, err));
    bs_status status = bs_fd_write(pair->meta_fd, files->meta_path, bytes, meta_size, 0, err);
    if (status == BS_OK)
        status = bs_volume_fd_create(at, files->data_path, 0666, &pair->data_fd, err);
    if (status != BS_OK)
        bs_volume_fd_unlink(at, files->meta_path, NULL);
    return status;
}

bs_status bs_write_files_create(bs_write_files *files, bs_write_dir *dir, bs_block block,
                                bs_meta_header header, size_t meta_size, bs_error *err)
{
    assert(dir->writes->active > 0);
    bs_volume_fd at;
    init(files, dir, block);
    files->pair.header = header;
    BS_TRY(enter(dir, &at, err));
    bs_status status = create_both(files, &at, meta_size, err);
    leave(&at);
    return status;
}

static bs_status open_file(const bs_volume_fd *top, const char *path, int *fd, bs_error *err)
{
    bs_status status = bs_volume_fd_open_file(top, path, fd, err);
    return status != BS_NOT_FOUND
               ? status
               : bs_fail_hint(err, BS_CORRUPT, "'blockstore check' says what is left of it", "%s is gone",
                              path);
}

bs_status bs_write_files_open(bs_write_files *files, bs_write_dir *dir, bs_block block, bs_error *err)
{
    bs_pair *pair = &files->pair;
    init(files, dir, block);
    BS_TRY(open_file(&dir->volume->top, files->data_path, &pair->data_fd, err));
    BS_TRY(open_file(&dir->volume->top, files->meta_path, &pair->meta_fd, err));
    BS_TRY(bs_write_files_stat(files, err));
    bs_status status = bs_meta_header_read(pair->meta_fd, files->meta_path, &pair->header, err);
    if (status == BS_CORRUPT)
        bs_error_prefix(err, "cannot use %s", files->meta_path);
    return status;
}

bs_status bs_write_files_stat(bs_write_files *files, bs_error *err)
{
    bs_pair *pair = &files->pair;
    int result = bs_fs_stat(pair->data_fd, "", &pair->data, 0);
    if (result == 0)
        result = bs_fs_stat(pair->meta_fd, "", &pair->meta, 0);
    pair->length = pair->data.st_size;
    return result < 0 ? bs_fail_errno(err, -result, "cannot examine %s", files->data_path) : BS_OK;
}

bs_status bs_write_files_record(const bs_write_files *files, bs_record *out, bs_error *err)
{
    struct stat info;
    *out = bs_record_of(files->block, bs_block_tree_state(files->dir->tree));
    return bs_check_errno(bs_file_identify(files->pair.data_fd, "", &info, &out->identity), "examine",
                          files->data_path, err);
}

static bs_status rename_file(const bs_volume_fd *from_at, const char *from, const bs_volume_fd *to_at,
                             const char *to, bs_error *err)
{
    int result = bs_fs_rename_between(from_at->fd, bs_volume_fd_relative(from_at, from), to_at->fd,
                                      bs_volume_fd_relative(to_at, to));
    return result < 0 ? bs_fail_errno(err, -result, "cannot rename %s to %s", from, to) : BS_OK;
}

static bs_status rename_pair(bs_write_files *files, bs_write_dir *to, int64_t genstamp, bs_error *err)
{
    char data[PATH_MAX], meta[PATH_MAX];
    bs_volume_fd old, new;
    bs_write_dir_data_path(to, files->block.id, data);
    bs_write_dir_meta_path(to, &(bs_block){ .id = files->block.id, .genstamp = genstamp }, meta);
    BS_TRY(enter(files->dir, &old, err));
    bs_status status = enter(to, &new, err);
    pthread_mutex_lock(files->reader_mutex);
    if (status == BS_OK)
        status = rename_file(&old, files->meta_path, &new, meta, err);
    if (status == BS_OK && to != files->dir &&
        (status = rename_file(&old, files->data_path, &new, data, err)) != BS_OK)
        rename_file(&new, meta, &old, files->meta_path, NULL);
    if (status == BS_OK)
        set_paths(files, to, genstamp);
    pthread_mutex_unlock(files->reader_mutex);
    leave(&old);
    leave(&new);
    return status;
}

bs_status bs_write_files_move(bs_write_files *files, bs_write_dir *to, int64_t genstamp, bs_move_syncs syncs,
                              bs_error *err)
{
    assert(files->dir->writes->active > 0 && to->writes->active > 0);
    const bs_volume_fd *top = &to->volume->top;
    bs_write_dir *from = files->dir;
    int64_t old_genstamp = files->block.genstamp;
    if (to != from) {
        BS_TRY(bs_write_dir_create(to, err));
        BS_TRY(bs_write_dir_expect_absent(to, files->block.id, err));
    }
    BS_TRY(rename_pair(files, to, genstamp, err));
    bs_status status = syncs != BS_SYNC_NEITHER ? bs_volume_fd_sync(top, to->path, err) : BS_OK;
    if (status == BS_OK && to != from && syncs == BS_SYNC_BOTH)
        status = bs_volume_fd_sync(top, from->path, err);
    if (status != BS_OK)
        rename_pair(files, from, old_genstamp, NULL);
    return status;
}

bs_status bs_fd_copy(int from, int to, const char *path, int64_t offset, int64_t size, bs_error *err)
{
    char *buffer = malloc((size_t)BS_MIN(size, COPY_SIZE) + 1);
    bs_status status = buffer != NULL ? BS_OK : bs_fail_memory(err);
    for (int64_t at = offset, end = offset + size; at < end && status == BS_OK; at += COPY_SIZE) {
        size_t wanted = (size_t)BS_MIN(end - at, COPY_SIZE);
        ssize_t got = bs_fs_read(from, buffer, wanted, at);
        status = got == (ssize_t)wanted ? bs_fd_write(to, path, buffer, wanted, at, err)
                                        : bs_fail_errno(err, got < 0 ? (int)-got : ENODATA,
                                                        "cannot read what %s is a copy of", path);
    }
    free(buffer);
    return status;
}

bs_status bs_write_files_find_valid_length(bs_write_files *files, bs_error *err)
{
    BS_TRY(bs_write_files_stat(files, err));
    return bs_pair_valid_length(&files->pair, &files->pair.length, err);
}
