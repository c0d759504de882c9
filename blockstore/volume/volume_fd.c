#include "volume/volume_fd.h"

#include "base/dir_walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bs_status bs_check_errno(int result, const char *verb, const char *path, bs_error *err)
{
    if (result == -ELOOP) {
        bs_error_set(err, BS_IO, ELOOP, "cannot %s %s, since its path has a symbolic link", verb, path);
        bs_error_hint(err,
                      "replace the link by the real file or directory; root follows none inside a volume");
        return BS_IO;
    }
    if (result == -EEXIST)
        return bs_fail(err, BS_EXISTS, "cannot %s %s, since it exists", verb, path);
    return result < 0 ? bs_fail_errno(err, -result, "cannot %s %s", verb, path) : BS_OK;
}

bs_status bs_volume_fd_open(const char *path, bs_volume_fd *out, bs_error *err)
{
    *out = (bs_volume_fd){ .fd = -1, .path_length = strlen(path), .refuses_links = geteuid() == 0 };
    if (out->path_length > BS_MAX_VOLUME_PATH)
        return bs_fail(err, BS_LIMIT, "a volume's path may have %d bytes, and %.200s... has more",
                       BS_MAX_VOLUME_PATH, path);
    out->fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    BS_TRY(bs_check_errno(out->fd < 0 ? out->fd : bs_fs_stat(out->fd, "", &out->info, 0), "open", path, err));
    out->needs_chown = out->refuses_links && out->info.st_uid != 0;
    return BS_OK;
}

bs_status bs_volume_fd_expect(const bs_volume_fd *top, const char *path, dev_t device, ino_t inode,
                              bs_error *err)
{
    return top->info.st_dev == device && top->info.st_ino == inode
               ? BS_OK
               : bs_fail(err, BS_IO, "%s was replaced while it was being opened", path);
}

bs_parent bs_volume_fd_open_parent(const bs_volume_fd *top, const char *path)
{
    char directory[PATH_MAX];
    const char *within = bs_volume_fd_relative(top, path), *slash = strrchr(within, '/');
    if (!top->refuses_links || slash == NULL)
        return (bs_parent){ top->fd, within };
    snprintf(directory, sizeof directory, "%.*s", (int)(slash - within), within);
    return (bs_parent){ bs_fs_open_without_links(top->fd, directory), slash + 1 };
}

void bs_volume_fd_close_parent(const bs_volume_fd *top, bs_parent parent)
{
    if (parent.fd != top->fd)
        bs_fs_close(parent.fd);
}

bs_status bs_volume_fd_check_links(const bs_volume_fd *top, const char *directory, bs_error *err)
{
    int fd =
        top->refuses_links ? bs_fs_open_without_links(top->fd, bs_volume_fd_relative(top, directory)) : -1;
    bs_fs_close(fd);
    return fd == -ELOOP ? bs_check_errno(fd, "use", directory, err) : BS_OK;
}

int bs_volume_fd_stat(const bs_volume_fd *top, const char *path, struct stat *out)
{
    bs_parent parent = bs_volume_fd_open_parent(top, path);
    int result = parent.fd < 0 ? parent.fd : bs_fs_stat(parent.fd, parent.name, out, AT_SYMLINK_NOFOLLOW);
    bs_volume_fd_close_parent(top, parent);
    return result;
}

bs_status bs_volume_fd_find(const bs_volume_fd *top, const char *path, ino_t *inode, bs_error *err)
{
    struct stat info;
    int result = bs_volume_fd_stat(top, path, &info);
    *inode = result == 0 ? info.st_ino : 0;
    return bs_check_errno(result == -ENOENT ? 0 : result, "look for", path, err);
}

static int open_within(const bs_volume_fd *top, const char *path, int flags, mode_t mode)
{
    bs_parent parent = bs_volume_fd_open_parent(top, path);
    int fd = parent.fd < 0 ? parent.fd : bs_fs_open(parent.fd, parent.name, flags, mode);
    bs_volume_fd_close_parent(top, parent);
    return fd;
}

static int unlink_within(const bs_volume_fd *top, const char *path, int flags)
{
    bs_parent parent = bs_volume_fd_open_parent(top, path);
    int result = parent.fd < 0 ? parent.fd : bs_fs_unlink(parent.fd, parent.name, flags);
    bs_volume_fd_close_parent(top, parent);
    return result;
}

int bs_volume_fd_open_directory(const bs_volume_fd *top, const char *path)
{
    return open_within(top, path, O_RDONLY | O_DIRECTORY | (top->refuses_links ? O_NOFOLLOW : 0), 0);
}

/* The link count proves little, since the directory's owner can remove the link once we have opened it. The
 * count is used only in a directory that belongs to root and that others can write. */
static bs_status refuse_foreign_file(int directory_fd, int fd, const char *path, bs_error *err)
{
    struct stat directory, file;
    BS_TRY(
        bs_check_errno(bs_fs_stat(directory_fd, "", &directory, 0), "examine the directory of", path, err));
    BS_TRY(bs_check_errno(bs_fs_stat(fd, "", &file, 0), "examine", path, err));
    bool is_shared = directory.st_mode & S_IWOTH || (directory.st_mode & S_IWGRP && directory.st_gid != 0);
    bool is_foreign = directory.st_uid != 0 ? file.st_uid != directory.st_uid
                                            : is_shared && file.st_uid == 0 && file.st_nlink > 1;
    if (S_ISREG(file.st_mode) && !is_foreign)
        return BS_OK;
    return bs_fail_hint(
        err, BS_IO, "see with 'ls -l' that it has one link, and then give it to the owner of its directory",
        "root will not open %s, which may be a hard link to another user's file", path);
}

bs_status bs_volume_fd_open_file(const bs_volume_fd *top, const char *path, int *out, bs_error *err)
{
    bs_parent parent = bs_volume_fd_open_parent(top, path);
    int fd = parent.fd < 0 ? parent.fd : bs_fs_open(parent.fd, parent.name, O_RDWR | O_NOFOLLOW, 0);
    bs_status status = fd == -ENOENT ? bs_fail(err, BS_NOT_FOUND, "%s is gone", path)
                                     : bs_check_errno(fd, "open", path, err);
    if (status == BS_OK && top->refuses_links)
        status = refuse_foreign_file(parent.fd, fd, path, err);
    bs_volume_fd_close_parent(top, parent);
    if (status != BS_OK)
        bs_fs_close(fd);
    *out = status == BS_OK ? fd : -1;
    return status;
}

bs_status bs_volume_fd_create(const bs_volume_fd *top, const char *path, mode_t mode, int *out, bs_error *err)
{
    int fd = open_within(top, path, O_RDWR | O_CREAT | O_EXCL, mode);
    int result = fd >= 0 && top->needs_chown ? bs_fs_chown(fd, "", top->info.st_uid, top->info.st_gid) : fd;
    if (fd >= 0 && result < 0) {
        bs_fs_close(fd);
        bs_volume_fd_unlink(top, path, NULL);
    }
    *out = result < 0 ? -1 : fd;
    return bs_check_errno(result, "create", path, err);
}

/* Uses a descriptor, since the name may have been replaced by a hard link to any file. */
static int chown_directory(const bs_volume_fd *top, const char *path)
{
    int fd = bs_volume_fd_open_directory(top, path);
    int result = fd < 0 ? fd : bs_fs_chown(fd, "", top->info.st_uid, top->info.st_gid);
    bs_fs_close(fd);
    return result;
}

static int make_directory(const bs_volume_fd *top, const char *path)
{
    bs_parent parent = bs_volume_fd_open_parent(top, path);
    int result = parent.fd < 0 ? parent.fd : bs_fs_mkdir(parent.fd, parent.name, 0777);
    bs_volume_fd_close_parent(top, parent);
    if (result == 0 && top->needs_chown && (result = chown_directory(top, path)) < 0)
        unlink_within(top, path, AT_REMOVEDIR);
    return result;
}

bs_status bs_volume_fd_mkdir(const bs_volume_fd *top, const char *path, bs_error *err)
{
    return bs_check_errno(make_directory(top, path), "create", path, err);
}

static bs_status make_path(const bs_volume_fd *top, const char *path, bool syncs, bs_error *err)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    bs_path_up(parent);

    int result = make_directory(top, path);
    if (result == -ENOENT && strlen(parent) > top->path_length) {
        BS_TRY(make_path(top, parent, syncs, err));
        result = make_directory(top, path);
    }
    if (result == -EEXIST)
        return BS_OK;
    BS_TRY(bs_check_errno(result, "create", path, err));
    bs_status status = syncs ? bs_volume_fd_sync(top, parent, err) : BS_OK;
    if (status != BS_OK) /* Otherwise the next call would assume that it is durable. */
        unlink_within(top, path, AT_REMOVEDIR);
    return status;
}

bs_status bs_volume_fd_make_path(const bs_volume_fd *top, const char *path, bs_error *err)
{
    return make_path(top, path, true, err);
}

bs_status bs_volume_fd_make_path_unsynced(const bs_volume_fd *top, const char *path, bs_error *err)
{
    return make_path(top, path, false, err);
}

static bs_status give_new_name(const bs_volume_fd *top, const char *from, const char *to,
                               int (*call)(int, const char *, int, const char *), const char *verb,
                               bs_error *err)
{
    bs_parent old = bs_volume_fd_open_parent(top, from), new = bs_volume_fd_open_parent(top, to);
    int result = old.fd < 0 ? old.fd : new.fd < 0 ? new.fd : call(old.fd, old.name, new.fd, new.name);
    bs_volume_fd_close_parent(top, old);
    bs_volume_fd_close_parent(top, new);
    if (result == -ELOOP)
        return bs_check_errno(result, "use", old.fd < 0 ? from : to, err);
    return result < 0 ? bs_fail_errno(err, -result, "cannot %s %s to %s", verb, from, to) : BS_OK;
}

bs_status bs_volume_fd_rename(const bs_volume_fd *top, const char *from, const char *to, bs_error *err)
{
    return give_new_name(top, from, to, bs_fs_rename_between, "rename", err);
}

bs_status bs_volume_fd_link(const bs_volume_fd *top, const char *from, const char *to, bs_error *err)
{
    return give_new_name(top, from, to, bs_fs_link_between, "link", err);
}

bs_status bs_volume_fd_unlink(const bs_volume_fd *top, const char *path, bs_error *err)
{
    int result = unlink_within(top, path, 0);
    return bs_check_errno(result == -ENOENT ? 0 : result, "delete", path, err);
}

int bs_volume_fd_rmdir(const bs_volume_fd *top, const char *directory)
{
    return unlink_within(top, directory, AT_REMOVEDIR);
}

bs_status bs_volume_fd_empty(const bs_volume_fd *top, const char *directory, bs_error *err)
{
    bs_parent parent = bs_volume_fd_open_parent(top, directory);
    int result = parent.fd < 0 ? parent.fd : bs_dir_empty(parent.fd, parent.name);
    bs_volume_fd_close_parent(top, parent);
    return bs_check_errno(result == -ENOENT ? 0 : result, "empty", directory, err);
}

bs_status bs_volume_fd_sync(const bs_volume_fd *top, const char *directory, bs_error *err)
{
    int fd = bs_volume_fd_open_directory(top, directory);
    int result = fd < 0 ? fd : bs_fs_sync(fd);
    bs_fs_close(fd);
    return bs_check_errno(result, "sync", directory, err);
}

bs_status bs_fd_write(int fd, const char *path, const void *data, size_t size, int64_t offset, bs_error *err)
{
    return bs_check_errno(bs_fs_write(fd, data, size, offset), "write", path, err);
}

bs_status bs_fd_sync(int fd, const char *path, bs_error *err)
{
    return bs_check_errno(bs_fs_sync(fd), "sync", path, err);
}
