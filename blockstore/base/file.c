#include "base/file.h"
#include "base/array.h"
#include "base/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Every look-up builds a path, and snprintf() would cost a tenth of its time. */
bool bs_path_join(char out[PATH_MAX], const char *directory, const char *name)
{
    size_t directory_length = strlen(directory), length = BS_MIN(directory_length, PATH_MAX - 1);
    size_t slashes = length > 0 && directory[length - 1] != '/' && name[0] != '\0',
           name_length = strlen(name);
    char *end = mempcpy(out, directory, length);
    if (slashes > 0 && length < PATH_MAX - 1)
        *end++ = '/';
    *(char *)mempcpy(end, name, BS_MIN(name_length, (size_t)(out + PATH_MAX - 1 - end))) = '\0';
    return directory_length + slashes + name_length < PATH_MAX;
}

uint64_t bs_path_hash(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

const char *bs_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

const char *bs_path_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    if (strncmp(path, top, length) != 0)
        return NULL;
    const char *rest = path + length;
    return *rest == '/' ? rest + 1 : *rest == '\0' || strcmp(top, "/") == 0 ? rest : NULL;
}

bool bs_path_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash == NULL || strcmp(path, "/") == 0)
        return false;
    slash[slash == path ? 1 : 0] = '\0';
    return true;
}

bs_status bs_path_absolute(const char *path, char out[PATH_MAX], bs_error *err)
{
    char prefix[PATH_MAX], real[PATH_MAX];
    if (path[0] == '\0')
        return bs_fail(err, BS_INVALID, "an empty string is not a path");
    if (!bs_path_join(prefix, path[0] == '/' ? "" : ".", path))
        return bs_fail_errno(err, ENAMETOOLONG, "cannot resolve %.200s", path);

    char whole[PATH_MAX];
    for (size_t end = strlen(prefix); end > 1 && prefix[end - 1] == '/'; end--)
        prefix[end - 1] = '\0';
    memcpy(whole, prefix, strlen(prefix) + 1);

    int result;
    while ((result = bs_fs_resolve(prefix, real)) < 0)
        if (result == -ENOMEM || !bs_path_up(prefix))
            return bs_fail_errno(err, -result, "cannot resolve %s", path);
    const char *rest = whole + strlen(prefix);
    if (!bs_path_join(out, real, rest + strspn(rest, "/")))
        return bs_fail_errno(err, ENAMETOOLONG, "cannot resolve %.200s", path);
    return BS_OK;
}

static bs_status load_open(int fd, const char *path, size_t max_size, char **data, size_t *size,
                           bs_error *err)
{
    struct stat info;
    int result = bs_fs_stat(fd, "", &info, 0);
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", path);
    if (!S_ISREG(info.st_mode))
        return bs_fail(err, BS_INVALID, "%s is not a regular file", path);
    if ((uint64_t)info.st_size > max_size)
        return bs_fail_hint(err, BS_LIMIT,
                            "it is damaged or another kind of file: restore it, or move it away",
                            "%s is larger than the limit of %zu bytes", path, max_size);

    char *bytes = malloc((size_t)info.st_size + 1);
    if (bytes == NULL)
        return bs_fail_memory(err);
    bs_worker_cleanup cleanup = { free, bytes };
    bs_worker_push_cleanup(&cleanup);
    ssize_t got = bs_fs_read(fd, bytes, (size_t)info.st_size, 0);
    bs_worker_pop_cleanup(&cleanup);
    if (got < 0) {
        free(bytes);
        return bs_fail_errno(err, (int)-got, "cannot read %s", path);
    }
    bytes[got] = '\0';
    *data = bytes;
    *size = (size_t)got;
    return BS_OK;
}

bs_status bs_file_load(const char *path, size_t max_size, char **data, size_t *size, bs_error *err)
{
    int fd = bs_fs_open(AT_FDCWD, path, O_RDONLY, 0);
    if (fd == -ENOENT || fd == -ENOTDIR) {
        bs_error_set(err, BS_NOT_FOUND, -fd, "cannot read %s", path);
        return BS_NOT_FOUND;
    }
    if (fd < 0)
        return bs_fail_errno(err, -fd, "cannot read %s", path);
    bs_status status = load_open(fd, path, max_size, data, size, err);
    bs_fs_close(fd);
    return status;
}

int64_t bs_file_disk_offset(const char *path)
{
    int fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW, 0);
    int64_t offset = fd >= 0 ? bs_fs_disk_offset(fd) : 0;
    bs_fs_close(fd);
    return BS_MAX(offset, 0);
}

int bs_dir_sync(int at, const char *path)
{
    int fd = bs_fs_open(at, path, O_RDONLY | O_DIRECTORY, 0);
    int result = fd < 0 ? fd : bs_fs_sync(fd);
    bs_fs_close(fd);
    return result;
}

bs_status bs_dir_create(const char *path, mode_t mode, bs_error *err)
{
    char parent[PATH_MAX];
    BS_TRY(bs_path_absolute(path, parent, err));
    bool has_parent = bs_path_up(parent);

    int result = bs_fs_mkdir(AT_FDCWD, path, mode);
    if (result == -ENOENT && has_parent) {
        BS_TRY(bs_dir_create(parent, mode, err));
        result = bs_fs_mkdir(AT_FDCWD, path, mode);
    }
    if (result == -EEXIST)
        return BS_OK;
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot create %s", path);
    result = bs_dir_sync(AT_FDCWD, parent);
    return result < 0 ? bs_fail_errno(err, -result, "cannot sync %s", parent) : BS_OK;
}

void bs_dir_reader_init(bs_dir_reader *reader, int fd)
{
    reader->fd = fd;
    reader->errnum = 0;
    reader->position = reader->size = 0;
}

const struct dirent64 *bs_dir_next(bs_dir_reader *reader)
{
    for (;;) {
        if (reader->position == reader->size) {
            ssize_t got = bs_fs_list(reader->fd, reader->buffer, sizeof reader->buffer);
            if (got <= 0) {
                reader->errnum = (int)-got;
                return NULL;
            }
            reader->position = 0;
            reader->size = (size_t)got;
        }
        struct dirent64 *entry = (void *)(reader->buffer + reader->position);
        reader->position += entry->d_reclen;
        if (entry->d_name[0] == '.' && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
            continue;
        if (entry->d_type != DT_UNKNOWN)
            return entry;

        /* XFS without ftype, common on older nodes, leaves the type out. */
        struct stat info;
        int result = bs_fs_stat(reader->fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW);
        if (result == -ENOENT)
            continue;
        /* An entry that cannot be examined counts as a directory, so the caller's open reports the error. */
        entry->d_type = result < 0 ? DT_DIR : (unsigned char)IFTODT(info.st_mode);
        return entry;
    }
}
