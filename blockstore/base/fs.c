#include "base/fs.h"

#include "base/worker.h"

#include <dirent.h>
#include <errno.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static int outcome(long result)
{
    return result < 0 ? -errno : (int)result;
}

/* Ends a guarded call. */
static int end_call(long result)
{
    int given = outcome(result);
    bs_worker_end_call(-1);
    return given;
}

int bs_fs_open(int at, const char *path, int flags, mode_t mode)
{
    int fd = -EPERM; /* Which is also what any but the file's owner gets for O_NOATIME. */
    flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    path = bs_worker_begin_call(path);
    if ((flags & O_ACCMODE) == O_RDONLY)
        fd = outcome(TEMP_FAILURE_RETRY(openat(at, path, flags | O_NOATIME, mode)));
    if (fd == -EPERM)
        fd = outcome(TEMP_FAILURE_RETRY(openat(at, path, flags, mode)));
    bs_worker_end_call(fd);
    return fd;
}

void bs_fs_close(int fd)
{
    if (fd < 0)
        return;
    bs_worker_forget_descriptor(fd);
    bs_worker_begin_call("");
    end_call(close(fd));
}

int bs_fs_stat(int at, const char *path, struct stat *out, int flags)
{
    struct stat info;
    int result = end_call(fstatat(at, bs_worker_begin_call(path), &info, flags | AT_EMPTY_PATH));
    if (result == 0)
        *out = info;
    return result;
}

int bs_fs_stat_birth(int at, const char *path, struct stat *out, int64_t *birth_ns)
{
    struct statx info;
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    int result =
        end_call(statx(at, bs_worker_begin_call(path), flags, STATX_BASIC_STATS | STATX_BTIME, &info));
    if (result != 0)
        return result;
    *out = (struct stat){ .st_ino = info.stx_ino,
                          .st_mode = info.stx_mode,
                          .st_uid = info.stx_uid,
                          .st_gid = info.stx_gid,
                          .st_nlink = info.stx_nlink,
                          .st_size = (off_t)info.stx_size,
                          .st_mtim = { info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec },
                          .st_ctim = { info.stx_ctime.tv_sec, info.stx_ctime.tv_nsec } };
    uint64_t birth = (uint64_t)info.stx_btime.tv_sec * 1000000000 + info.stx_btime.tv_nsec;
    *birth_ns = info.stx_mask & STATX_BTIME ? (int64_t)birth : 0;
    return 0;
}

int bs_fs_has_acl(const char *path)
{
    int result = end_call(getxattr(bs_worker_begin_call(path), "system.posix_acl_access", NULL, 0));
    return result == -ENODATA || result == -ENOTSUP ? 0 : result < 0 ? result : 1;
}

int bs_fs_resolve(const char *path, char out[PATH_MAX])
{
    char real[PATH_MAX];
    int result = end_call(realpath(bs_worker_begin_call(path), real) != NULL ? 0 : -1);
    if (result == 0)
        memcpy(out, real, strlen(real) + 1);
    return result;
}

int bs_fs_watch(int inotify_fd, const char *path, uint32_t events)
{
    return end_call(inotify_add_watch(inotify_fd, bs_worker_begin_call(path), events));
}

ssize_t bs_fs_list(int fd, void *buffer, size_t size)
{
    void *target = bs_worker_buffer(buffer, &size);
    bs_worker_begin_call("");
    /* glibc has a wrapper only since 2.30. */
    int got = end_call(TEMP_FAILURE_RETRY(syscall(SYS_getdents64, fd, target, size)));
    if (got > 0 && target != buffer)
        memcpy(buffer, target, (size_t)got);
    return got;
}

/* Linux reads less than 2 GiB at once, so the count fits. */
static int read_some(int fd, void *buffer, size_t size, int64_t offset)
{
    void *target = bs_worker_buffer(buffer, &size);
    bs_worker_begin_call("");
    int got = end_call(TEMP_FAILURE_RETRY(pread(fd, target, size, offset)));
    if (got > 0 && target != buffer)
        memcpy(buffer, target, (size_t)got);
    return got;
}

ssize_t bs_fs_read(int fd, void *buffer, size_t size, int64_t offset)
{
    size_t done = 0;
    while (done < size) {
        int got = read_some(fd, (char *)buffer + done, size - done, offset + (int64_t)done);
        if (got < 0)
            return got;
        if (got == 0)
            break;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

void bs_fs_advise(int fd, int64_t offset, int64_t size, int advice)
{
    bs_worker_begin_call("");
    posix_fadvise(fd, offset, size, advice);
    bs_worker_end_call(-1);
}

int64_t bs_fs_disk_offset(int fd)
{
    _Alignas(struct fiemap) char space[sizeof(struct fiemap) + sizeof(struct fiemap_extent)] = { 0 };
    struct fiemap *map = (void *)space;
    map->fm_length = 1;
    map->fm_extent_count = 1;
    bs_worker_begin_call("");
    int result = end_call(ioctl(fd, FS_IOC_FIEMAP, map));
    return result < 0 ? result : (int64_t)(map->fm_extents[0].fe_physical & INT64_MAX);
}

/* Linux writes less than 2 GiB at once, so the count fits. */
static int write_some(int fd, const void *data, size_t size, int64_t offset)
{
    void *source = bs_worker_buffer((void *)data, &size);
    if (source != data)
        memcpy(source, data, size);
    bs_worker_begin_call("");
    return end_call(TEMP_FAILURE_RETRY(pwrite(fd, source, size, offset)));
}

int bs_fs_write(int fd, const void *data, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        int put = write_some(fd, (const char *)data + done, size - done, offset + (int64_t)done);
        if (put < 0)
            return put;
        done += (size_t)put;
    }
    return 0;
}

int bs_fs_truncate(int fd, int64_t size)
{
    bs_worker_begin_call("");
    return end_call(TEMP_FAILURE_RETRY(ftruncate(fd, size)));
}

void bs_fs_start_writeback(int fd, int64_t offset, int64_t size)
{
    bs_worker_begin_call("");
    end_call(sync_file_range(fd, offset, size, SYNC_FILE_RANGE_WRITE));
}

int bs_fs_sync(int fd)
{
    bs_worker_begin_call("");
    return end_call(TEMP_FAILURE_RETRY(fsync(fd)));
}

int bs_fs_sync_all(int fd)
{
    bs_worker_begin_call("");
    return end_call(syncfs(fd));
}

int bs_fs_measure(int fd, bs_fs_size *out)
{
    struct statvfs info;
    bs_worker_begin_call("");
    int result = end_call(TEMP_FAILURE_RETRY(fstatvfs(fd, &info)));
    if (result == 0)
        *out =
            (bs_fs_size){ (int64_t)(info.f_blocks * info.f_frsize), (int64_t)(info.f_bavail * info.f_frsize),
                          (int64_t)info.f_favail, (int64_t)((info.f_blocks - info.f_bfree) * info.f_frsize) };
    return result;
}

int64_t bs_fs_space(int fd)
{
    bs_fs_size size = { 0 };
    int result = bs_fs_measure(fd, &size);
    return result < 0 ? result : size.free_bytes;
}

int bs_fs_chown(int at, const char *path, uid_t user, gid_t group)
{
    return end_call(
        fchownat(at, bs_worker_begin_call(path), user, group, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
}

int bs_fs_chmod(int fd, mode_t mode)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd); /* fchmod() refuses an O_PATH descriptor. */
    return end_call(chmod(bs_worker_begin_call(path), mode));
}

int bs_fs_set_attribute(int fd, const char *name, const void *value, size_t size)
{
    if (value == NULL)
        return end_call(fremovexattr(fd, bs_worker_begin_call(name)));
    void *source = bs_worker_buffer((void *)value, &size);
    if (source != value)
        memcpy(source, value, size);
    return end_call(fsetxattr(fd, bs_worker_begin_call(name), source, size, 0));
}

ssize_t bs_fs_get_attribute(int fd, const char *name, void *value, size_t size)
{
    void *target = bs_worker_buffer(value, &size);
    int got = end_call(fgetxattr(fd, bs_worker_begin_call(name), target, size));
    if (got > 0 && target != value)
        memcpy(value, target, (size_t)got);
    return got;
}

int bs_fs_set_mtime(int at, const char *path, struct timespec mtime)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, mtime };
    return end_call(utimensat(at, bs_worker_begin_call(path), times, AT_SYMLINK_NOFOLLOW));
}

int bs_fs_rename(int at, const char *from, const char *to)
{
    return bs_fs_rename_between(at, from, at, to);
}

int bs_fs_unlink(int at, const char *path, int flags)
{
    return end_call(unlinkat(at, bs_worker_begin_call(path), flags));
}

int bs_fs_mkdir(int at, const char *path, mode_t mode)
{
    return end_call(mkdirat(at, bs_worker_begin_call(path), mode));
}

/* From openat2(2). A build with older kernel headers must still use the call on a kernel that has it. */
enum {
    OPENAT2 = 437, /* On every architecture but Alpha and MIPS. */
    NO_SYMLINKS = 0x04
};

static int open_at_once(int at, const char *path)
{
    struct {
        uint64_t flags, mode, resolve;
    } how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = NO_SYMLINKS };
    return outcome(TEMP_FAILURE_RETRY(syscall(OPENAT2, at, path, &how, sizeof how)));
}

static int open_one_name(int at, const char *name)
{
    struct stat info;
    int fd = (int)TEMP_FAILURE_RETRY(openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd >= 0 || errno != ENOTDIR)
        return fd >= 0 ? fd : -errno;
    return fstatat(at, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode) ? -ELOOP : -ENOTDIR;
}

static int open_name_by_name(int at, const char *path)
{
    char names[PATH_MAX], *rest;
    if (snprintf(names, sizeof names, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open_one_name(at, path[0] == '/' ? "/" : ".");
    for (char *name = strtok_r(names, "/", &rest); name != NULL && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        int parent = fd;
        fd = open_one_name(parent, name);
        close(parent);
    }
    return fd;
}

int bs_fs_open_without_links(int at, const char *path)
{
    /* openat2() came with Linux 5.6. A seccomp filter that does not know it may answer EPERM. */
    path = bs_worker_begin_call(path);
    int fd = open_at_once(at, path);
    if (fd == -ENOSYS || fd == -EPERM)
        fd = open_name_by_name(at, path);
    bs_worker_end_call(fd);
    return fd;
}

int bs_fs_rename_between(int from_at, const char *from, int to_at, const char *to)
{
    to = bs_worker_second_path(to);
    return end_call(renameat(from_at, bs_worker_begin_call(from), to_at, to));
}

int bs_fs_rename_new(int from_at, const char *from, int to_at, const char *to)
{
    to = bs_worker_second_path(to);
    return end_call(renameat2(from_at, bs_worker_begin_call(from), to_at, to, RENAME_NOREPLACE));
}

int bs_fs_link_between(int from_at, const char *from, int to_at, const char *to)
{
    to = bs_worker_second_path(to);
    return end_call(linkat(from_at, bs_worker_begin_call(from), to_at, to, 0));
}
