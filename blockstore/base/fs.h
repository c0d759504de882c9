/* Every file system call of the library. Each returns a negated errno on failure and retries EINTR.
 * The tests wrap these at link time to inject faults and races, so fs.c holds nothing else.
 * On a worker, any of them may never return: see base/worker.h. */
#ifndef BS_BASE_FS_H
#define BS_BASE_FS_H

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Close-on-exec, and never blocks on a FIFO. A read-only open leaves the access time alone where it may. */
int bs_fs_open(int at, const char *path, int flags, mode_t mode);
/* Takes a failed open's result too. Writers learn of errors from bs_fs_sync(). */
void bs_fs_close(int fd);
/* `flags` as for fstatat(); the path "" means `at` itself. */
int bs_fs_stat(int at, const char *path, struct stat *out, int flags);
/* The same for the name itself, never following a link, with the file's birth time in nanoseconds, or 0 where
 * the file system keeps none. Of `out` it fills the inode number, mode, owner, link count, size and times. */
int bs_fs_stat_birth(int at, const char *path, struct stat *out, int64_t *birth_ns);
/* 1 if the file has a POSIX access ACL, and 0 if it has none. */
int bs_fs_has_acl(const char *path);
int bs_fs_resolve(const char *path, char out[PATH_MAX]);
/* As inotify_add_watch(). */
int bs_fs_watch(int inotify_fd, const char *path, uint32_t events);
/* Fills `buffer` with struct dirent64 entries; 0 at the end. */
ssize_t bs_fs_list(int fd, void *buffer, size_t size);
/* Short only at the end of the file. */
ssize_t bs_fs_read(int fd, void *buffer, size_t size, int64_t offset);
/* As posix_fadvise(). A request to read ahead waits while the disk's queue is full. */
void bs_fs_advise(int fd, int64_t offset, int64_t size, int advice);
/* Where on its disk a file begins, in bytes; 0 if it has no data there. */
int64_t bs_fs_disk_offset(int fd);
/* All or failure. */
int bs_fs_write(int fd, const void *data, size_t size, int64_t offset);
int bs_fs_truncate(int fd, int64_t size);
/* Has the disk begin to write a range, and does not wait. */
void bs_fs_start_writeback(int fd, int64_t offset, int64_t size);
int bs_fs_sync(int fd);
/* The whole file system that `fd` lies on. */
int bs_fs_sync_all(int fd);
/* The bytes that a user other than root may still write there. */
int64_t bs_fs_space(int fd);

typedef struct bs_fs_size {
    int64_t capacity_bytes, free_bytes, free_inodes; /* What is free for a user other than root. */
    int64_t used_bytes;
} bs_fs_size;

/* Of the file system that `fd` lies on. */
int bs_fs_measure(int fd, bs_fs_size *out);
/* A link is not followed; the path "" means `at` itself. */
int bs_fs_chown(int at, const char *path, uid_t user, gid_t group);
/* `fd` may have been opened with O_PATH. */
int bs_fs_chmod(int fd, mode_t mode);
/* An extended attribute. Setting it to NULL removes it. The get returns its size. */
int bs_fs_set_attribute(int fd, const char *name, const void *value, size_t size);
ssize_t bs_fs_get_attribute(int fd, const char *name, void *value, size_t size);
int bs_fs_set_mtime(int at, const char *path, struct timespec mtime);
int bs_fs_rename(int at, const char *from, const char *to);
/* Opens a directory with O_PATH. -ELOOP if any name in `path` is a symbolic link. */
int bs_fs_open_without_links(int at, const char *path);

/* Neither follows a link in the last name. */
int bs_fs_rename_between(int from_at, const char *from, int to_at, const char *to);
int bs_fs_link_between(int from_at, const char *from, int to_at, const char *to);
/* A rename that fails with -EEXIST rather than replace `to`. */
int bs_fs_rename_new(int from_at, const char *from, int to_at, const char *to);

/* `flags` is 0 or AT_REMOVEDIR. */
int bs_fs_unlink(int at, const char *path, int flags);
int bs_fs_mkdir(int at, const char *path, mode_t mode);

#endif
