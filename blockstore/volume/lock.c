/* Two rules of Linux make it necessary to keep lists of descriptors here.
 *
 * A store's lock belongs to the open file description, which a forked child shares. A child that outlived its
 * parent would keep the volume locked, so each child closes these descriptors as it starts.
 *
 * A process loses its POSIX locks on a file when it closes any descriptor of that file. So when a query finds
 * that this very process holds the lock, its descriptor stays open and serves the next query. It is closed by
 * the first query that finds the lock gone. */
#include "volume/lock.h"

#include "base/array.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

typedef BS_ARRAY(int) descriptor_list;

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER; /* Held across a fork. */
static descriptor_list store_descriptors, kept_query_descriptors;
static _Atomic unsigned fork_count;

static void before_fork(void)
{
    pthread_mutex_lock(&lists_lock);
    fork_count++;
}

static void unlock_lists(void)
{
    pthread_mutex_unlock(&lists_lock);
}

static void close_all(descriptor_list *list)
{
    while (list->count > 0)
        close(list->items[--list->count]);
}

static void after_fork_in_child(void)
{
    close_all(&store_descriptors);
    close_all(&kept_query_descriptors);
    unlock_lists();
}

static void follow_forks(void)
{
    pthread_atfork(before_fork, unlock_lists, after_fork_in_child);
}

static void lock_lists(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    pthread_mutex_lock(&lists_lock);
}

static bool add_descriptor(descriptor_list *list, int fd)
{
    lock_lists();
    int *slot = BS_PUSH(list);
    if (slot != NULL)
        *slot = fd;
    unlock_lists();
    return slot != NULL;
}

/* Returns 0 or a negated errno. */
static int test_lock(int fd, struct flock *out)
{
    *out = (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET };
    return fcntl(fd, F_OFD_GETLK, out) == 0 ? 0 : -errno;
}

static bool is_locked_by_this_process(int fd)
{
    struct flock lock;
    return test_lock(fd, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid == getpid();
}

/* Closes a descriptor of the lock file, unless that would drop a lock. It leaks if memory is out. */
static void close_unless_locked(int fd)
{
    if (fd >= 0 && is_locked_by_this_process(fd))
        add_descriptor(&kept_query_descriptors, fd);
    else
        bs_fs_close(fd);
}

/* Whether a kept descriptor shows that this process has locked the file. Closes those no longer needed. */
static bool is_kept_open(const char *path)
{
    lock_lists();
    descriptor_list kept = kept_query_descriptors;
    kept_query_descriptors = (descriptor_list){ 0 };
    unlock_lists();

    struct stat wanted, info;
    bool exists = kept.count > 0 && bs_fs_stat(AT_FDCWD, path, &wanted, 0) == 0, is_found = false;
    BS_EACH (const int, fd, &kept) {
        is_found |= exists && bs_fs_stat(*fd, "", &info, 0) == 0 && info.st_dev == wanted.st_dev &&
                    info.st_ino == wanted.st_ino && is_locked_by_this_process(*fd);
        close_unless_locked(*fd);
    }
    free(kept.items);
    return is_found;
}

bs_status bs_lock_query(const char *volume, bs_lock_holder *out, bs_error *err)
{
    char path[PATH_MAX];
    *out = BS_HOLDER_NONE;
    if (!bs_path_join(path, volume, BS_LOCK_NAME))
        return bs_check_errno(-ENAMETOOLONG, "test the lock of", volume, err);
    if (is_kept_open(path)) {
        *out = BS_HOLDER_DATANODE;
        return BS_OK;
    }
    int fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | (geteuid() == 0 ? O_NOFOLLOW : 0), 0);
    if (fd < 0)
        return bs_check_errno(fd == -ENOENT ? 0 : fd, "test the lock", path, err);

    bs_worker_forget_descriptor(fd); /* It may have to stay open. */
    struct flock lock;
    int result = test_lock(fd, &lock);
    close_unless_locked(fd);
    if (result == 0 && lock.l_type != F_UNLCK)
        *out = lock.l_pid == -1 ? BS_HOLDER_STORE : BS_HOLDER_DATANODE;
    return bs_check_errno(result, "test the lock", path, err);
}

bs_status bs_lock_refusal(const char *path, bs_lock_holder holder, bs_error *err)
{
    return bs_fail_hint(err, BS_BUSY, "stop that program first; the volume's " BS_LOCK_NAME " names it",
                        "%s is in use by %s", path,
                        holder == BS_HOLDER_DATANODE ? "a DataNode" : "another program that writes it");
}

static bs_status lock_open_file(const bs_volume_fd *top, const char *volume, const char *path, int fd,
                                bool *was_abandoned, bs_error *err)
{
    struct stat locked = { 0 }, named = { 0 };
    int result = fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 ? 0 : -errno;
    if (result == -EAGAIN || result == -EACCES) {
        bs_lock_holder holder;
        bs_lock_query(volume, &holder, NULL);
        return bs_lock_refusal(volume, holder, err);
    }
    if (result == 0 && (result = bs_fs_stat(fd, "", &locked, 0)) == 0)
        result = bs_volume_fd_stat(top, path, &named);
    /* A DataNode deletes the file as it exits. */
    if (result == -ENOENT || (result == 0 && named.st_ino != locked.st_ino))
        return bs_lock_refusal(volume, BS_HOLDER_DATANODE, err);
    if (result != 0)
        return bs_fail_errno(err, -result, "cannot lock %s", path);
    if (was_abandoned == NULL)
        return BS_OK;

    char host[HOST_NAME_MAX + 1] = "", name[sizeof host + 16];
    gethostname(host, sizeof host - 1);
    int length = snprintf(name, sizeof name, "%d@%s", (int)getpid(), host);
    *was_abandoned = locked.st_size > 0;
    /* A nonzero size marks the volume as in use, and needs no space. The name may be lost on a full disk. */
    BS_TRY(bs_check_errno(bs_fs_truncate(fd, length), "truncate", path, err));
    bs_fs_write(fd, name, (size_t)length, 0);
    return BS_OK;
}

/* Before it writes to the file, root must be sure that the file has no other name. */
static bs_status open_existing(const bs_volume_fd *top, const char *path, bool will_write, int *fd,
                               bs_error *err)
{
    struct stat info;
    *fd = -1;
    if (!will_write) {
        *fd = bs_fs_open(top->fd, BS_LOCK_NAME, O_RDWR | O_NOFOLLOW, 0);
        return *fd == -ENOENT ? BS_NOT_FOUND : bs_check_errno(*fd, "open", path, err);
    }
    if (top->refuses_links && bs_volume_fd_stat(top, path, &info) == 0 && S_ISREG(info.st_mode) &&
        info.st_nlink > 1)
        return bs_fail_hint(err, BS_IO, "delete it; it is made again when it is needed",
                            "root will not write %s, which is a hard link", path);
    return bs_volume_fd_open_file(top, path, fd, err);
}

bs_status bs_volume_open_top(const bs_layout *volume, bs_volume_fd *out, bs_error *err)
{
    BS_TRY(bs_volume_fd_open(volume->path, out, err));
    BS_TRY(bs_volume_fd_expect(out, volume->path, volume->device, volume->inode, err));
    out->info.st_uid = volume->owner;
    out->info.st_gid = volume->group;
    out->needs_chown = out->refuses_links && volume->owner != 0;
    return BS_OK;
}

static bs_status expect_unlocked(const char *volume, bs_error *err)
{
    bs_lock_holder holder;
    BS_TRY(bs_lock_query(volume, &holder, err));
    return holder == BS_HOLDER_NONE ? BS_OK : bs_lock_refusal(volume, holder, err);
}

bs_status bs_lock_check(const bs_volume_fd *top, const char *volume, bs_error *err)
{
    char path[PATH_MAX];
    int fd;
    bs_path_join(path, volume, BS_LOCK_NAME);
    BS_TRY(expect_unlocked(volume, err));
    bs_status status = open_existing(top, path, true, &fd, err);
    close_unless_locked(fd);
    return status == BS_NOT_FOUND ? BS_OK : status;
}

/* The descriptor leaves the list first, so that no child closes a number that has been reused. */
static void close_store_descriptor(int fd)
{
    descriptor_list *list = &store_descriptors;
    lock_lists();
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == fd)
            list->items[i] = list->items[--list->count];
    if (list->count == 0) {
        free(list->items);
        *list = (descriptor_list){ 0 };
    }
    unlock_lists();
    close_unless_locked(fd);
}

/* Opens the file so that no child shares the open file description. A child that is forked before the
 * descriptor is in the list would share it, so in that case the file is opened again. */
static bs_status open_unshared(const bs_volume_fd *top, const char *path, bool will_write, int *fd,
                               bs_error *err)
{
    for (;;) {
        unsigned forks_before = fork_count;
        bs_status status = bs_volume_fd_create(top, path, 0666, fd, err);
        if (status == BS_EXISTS && (status = open_existing(top, path, will_write, fd, err)) == BS_NOT_FOUND)
            continue; /* A DataNode deletes the file as it exits. */
        BS_TRY(status);
        bs_worker_forget_descriptor(*fd); /* If the worker closed it, it would stay in the list. */
        if (!add_descriptor(&store_descriptors, *fd))
            return bs_fail_memory(err);
        if (fork_count == forks_before)
            return BS_OK;
        close_store_descriptor(*fd);
    }
}

static void release_unclean(void *fd)
{
    bs_lock_release(*(const int *)fd, false);
}

bs_worker_cleanup bs_lock_cleanup(int *fd)
{
    return (bs_worker_cleanup){ release_unclean, fd };
}

bs_status bs_lock_acquire(const bs_volume_fd *top, const char *volume, int *fd, bool *was_abandoned,
                          bs_error *err)
{
    char path[PATH_MAX];
    *fd = -1;
    bs_path_join(path, volume, BS_LOCK_NAME);
    BS_TRY(expect_unlocked(volume, err));
    bs_status status = open_unshared(top, path, was_abandoned != NULL, fd, err);
    if (status == BS_OK) {
        bs_worker_cleanup cleanup = bs_lock_cleanup(fd);
        bs_worker_push_cleanup(&cleanup);
        status = lock_open_file(top, volume, path, *fd, was_abandoned, err);
        bs_worker_pop_cleanup(&cleanup);
    }
    if (status != BS_OK && *fd >= 0) {
        close_store_descriptor(*fd);
        *fd = -1;
    }
    return status;
}

bs_status bs_lock_hold(const bs_volume_fd *top, const char *volume, int *fd, bs_error *err)
{
    return bs_lock_acquire(top, volume, fd, NULL, err);
}

bs_status bs_volume_open_and_hold(const bs_layout *volume, bs_volume_fd *top, int *lock_fd, bs_error *err)
{
    bs_volume_fd opened;
    int fd = -1;
    bs_status status = bs_volume_open_top(volume, &opened, err);
    if (status == BS_OK)
        status = bs_lock_hold(&opened, volume->path, &fd, err);
    bs_worker_forget_descriptor(opened.fd);
    *top = opened;
    *lock_fd = fd;
    return status;
}

/* The file is not deleted, since two later processes could then lock two different files. A child that has
 * not yet run its fork handlers shares the open file description, so closing alone might not unlock. */
void bs_lock_release(int fd, bool is_clean)
{
    if (fd < 0)
        return;
    if (is_clean) {
        bs_worker_cleanup cleanup = bs_lock_cleanup(&fd);
        bs_worker_push_cleanup(&cleanup);
        bs_fs_truncate(fd, 0);
        bs_worker_pop_cleanup(&cleanup);
    }
    fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
    close_store_descriptor(fd);
}
