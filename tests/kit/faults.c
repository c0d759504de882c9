#include "kit/faults.h"

#include "base/file.h"
#include "kit/kit.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static fs_hook *_Atomic hook;
static void *hook_payload;
static pthread_mutex_t hook_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local fs_hook *thread_hook;
static _Thread_local void *thread_hook_payload;
static _Thread_local bool in_hook;

static atomic_long calls_to_go, allocations_to_go;
static atomic_bool fault_came;
static int fault_errnum;

void set_fs_hook(fs_hook *new_hook, void *payload)
{
    hook_payload = payload;
    hook = new_hook;
}

void set_thread_fs_hook(fs_hook *new_hook, void *payload)
{
    thread_hook_payload = payload;
    thread_hook = new_hook;
}

int run_race(const fs_call *call, void *payload)
{
    struct race *race = payload;
    if (race->times > 0 && call->op == race->op && strcmp(bs_path_name(call->path), race->name) == 0) {
        race->times--;
        run_ok("%s", race->command);
    }
    return 0;
}

static bool is_due(atomic_long *to_go)
{
    if (*to_go <= 0 || atomic_fetch_sub(to_go, 1) != 1)
        return false;
    fault_came = true;
    return true;
}

void fail_fs_call(long nth, int errnum)
{
    fault_errnum = errnum;
    calls_to_go = nth;
}

void fail_allocation(long nth)
{
    allocations_to_go = nth;
}

void fail_nth(long nth, int errnum)
{
    if (errnum != 0)
        fail_fs_call(nth, errnum);
    else
        fail_allocation(nth);
}

bool stop_failing(void)
{
    calls_to_go = 0;
    allocations_to_go = 0;
    return atomic_exchange(&fault_came, false);
}

static const char *absolute(int at, const char *path, char out[PATH_MAX])
{
    char link[64] = "/proc/self/cwd", base[PATH_MAX] = "";
    if (at != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    if (path[0] != '/' && readlink(link, base, sizeof base - 1) < 0)
        base[0] = '\0';
    bs_path_join(out, base, path);
    return out;
}

static pthread_mutex_t hang_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t hang_changed = PTHREAD_COND_INITIALIZER;
static const char *_Atomic hang_part;
static fs_op hang_op;
static int hung_count, release_count, calls_to_pass;
static _Thread_local int awaited_release; /* For the call that this thread is about to begin; or 0. */

void hang_fs_calls_after(int passed, fs_op op, const char *part)
{
    pthread_mutex_lock(&hang_lock);
    calls_to_pass = passed;
    hang_op = op;
    hang_part = part;
    pthread_mutex_unlock(&hang_lock);
}

void hang_fs_calls(fs_op op, const char *part)
{
    hang_fs_calls_after(0, op, part);
}

int hung_calls(void)
{
    pthread_mutex_lock(&hang_lock);
    int count = hung_count;
    pthread_mutex_unlock(&hang_lock);
    return count;
}

void wait_for_hung_calls(int count)
{
    pthread_mutex_lock(&hang_lock);
    while (hung_count < count)
        pthread_cond_wait(&hang_changed, &hang_lock);
    pthread_mutex_unlock(&hang_lock);
}

void release_waiting_calls(void)
{
    pthread_mutex_lock(&hang_lock);
    hung_count = 0;
    release_count++;
    pthread_cond_broadcast(&hang_changed);
    pthread_mutex_unlock(&hang_lock);
}

void release_hung_calls(void)
{
    hang_fs_calls(FS_ANY, NULL);
    release_waiting_calls();
}

static void wait_for_release(int release)
{
    pthread_mutex_lock(&hang_lock);
    hung_count += release_count < release;
    pthread_cond_broadcast(&hang_changed);
    while (release_count < release)
        pthread_cond_wait(&hang_changed, &hang_lock);
    pthread_mutex_unlock(&hang_lock);
}

/* A call hangs inside the worker's guard, as it would in the kernel. */
static void hang_if_chosen(fs_op op, int at, const char *path)
{
    char whole[PATH_MAX];
    awaited_release = 0;
    if (hang_part == NULL)
        return;
    absolute(at, path, whole);
    pthread_mutex_lock(&hang_lock);
    bool is_chosen = hang_part != NULL && (hang_op == FS_ANY || hang_op == op) &&
                     strstr(whole, hang_part) != NULL && calls_to_pass-- <= 0;
    awaited_release = is_chosen ? release_count + 1 : 0;
    pthread_mutex_unlock(&hang_lock);
}

const char *__real_bs_worker_begin_call(const char *path), *__wrap_bs_worker_begin_call(const char *path);

const char *__wrap_bs_worker_begin_call(const char *path)
{
    path = __real_bs_worker_begin_call(path);
    if (awaited_release != 0)
        wait_for_release(awaited_release);
    awaited_release = 0;
    return path;
}

static int run_shared_hook(const fs_call *call)
{
    pthread_mutex_lock(&hook_lock);
    fs_hook *current = hook;
    int errnum = current != NULL ? current(call, hook_payload) : 0;
    pthread_mutex_unlock(&hook_lock);
    return errnum;
}

/* Returns the negated errno to fail with, or 0. */
static int intercept(int at, const char *path, fs_call call)
{
    if (in_hook)
        return 0;
    hang_if_chosen(call.op, at, path);
    if (is_due(&calls_to_go))
        return -fault_errnum;
    if (hook == NULL && thread_hook == NULL)
        return 0;

    char whole_path[PATH_MAX], whole_target[PATH_MAX];
    call.path = absolute(at, path, whole_path);
    if (call.target != NULL)
        call.target = absolute(at, call.target, whole_target);
    in_hook = true;
    int errnum = thread_hook != NULL ? thread_hook(&call, thread_hook_payload) : run_shared_hook(&call);
    in_hook = false;
    return -errnum;
}

static struct disk {
    const char *path;
    int64_t free_bytes;
} disks[8];

static struct disk *disk_at(const char *path)
{
    struct disk *disk = disks;
    while (disk < disks + 7 && disk->path != NULL && strcmp(disk->path, path) != 0)
        disk++;
    return disk;
}

void set_free_space(const char *path, int64_t bytes)
{
    *disk_at(path) = (struct disk){ path, bytes };
}

int64_t __real_bs_fs_space(int fd), __wrap_bs_fs_space(int fd);

int64_t __wrap_bs_fs_space(int fd)
{
    char path[PATH_MAX];
    hang_if_chosen(FS_SPACE, fd, "");
    int64_t space = __real_bs_fs_space(fd);
    const struct disk *disk = disks[0].path != NULL ? disk_at(absolute(fd, "", path)) : disks;
    return disk->path != NULL ? disk->free_bytes : space;
}

static atomic_bool hides_file_types;

void hide_file_types(void)
{
    hides_file_types = true;
}

ssize_t __real_bs_fs_list(int fd, void *buffer, size_t size),
    __wrap_bs_fs_list(int fd, void *buffer, size_t size);

ssize_t __wrap_bs_fs_list(int fd, void *buffer, size_t size)
{
    int injected = intercept(fd, "", (fs_call){ .op = FS_LIST });
    ssize_t got = injected != 0 ? injected : __real_bs_fs_list(fd, buffer, size);
    for (ssize_t at = 0; hides_file_types && at < got;) {
        struct dirent64 *entry = (void *)((char *)buffer + at);
        entry->d_type = DT_UNKNOWN;
        at += entry->d_reclen;
    }
    return got;
}

#define WRAP_FS(type, name, parameters, arguments, at, path, ...)                                            \
    type __real_bs_fs_##name parameters;                                                                     \
    type __wrap_bs_fs_##name parameters;                                                                     \
    type __wrap_bs_fs_##name parameters                                                                      \
    {                                                                                                        \
        int injected = intercept(at, path, (fs_call){ __VA_ARGS__ });                                        \
        return injected != 0 ? injected : __real_bs_fs_##name arguments;                                     \
    }

#define WRAP_ALLOCATOR(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        if (!is_due(&allocations_to_go))                                                                     \
            return __real_##name arguments;                                                                  \
        errno = ENOMEM;                                                                                      \
        return NULL;                                                                                         \
    }

/* clang-format off */
WRAP_FS(int, open, (int at, const char *path, int flags, mode_t mode), (at, path, flags, mode),
        at, path, .op = FS_OPEN, .flags = flags)
WRAP_FS(int, stat, (int at, const char *path, struct stat *out, int flags), (at, path, out, flags),
        at, path, .op = FS_STAT)
WRAP_FS(int, stat_birth, (int at, const char *path, struct stat *out, int64_t *birth_ns), (at, path, out, birth_ns),
        at, path, .op = FS_STAT)
WRAP_FS(int, resolve, (const char *path, char *out), (path, out), AT_FDCWD, path, .op = FS_RESOLVE)
WRAP_FS(int, watch, (int fd, const char *path, uint32_t events), (fd, path, events), AT_FDCWD, path, .op = FS_WATCH)
WRAP_FS(ssize_t, read, (int fd, void *buffer, size_t size, int64_t offset), (fd, buffer, size, offset),
        fd, "", .op = FS_READ, .offset = offset, .size = size)
WRAP_FS(int, write, (int fd, const void *data, size_t size, int64_t offset), (fd, data, size, offset),
        fd, "", .op = FS_WRITE, .offset = offset, .size = size)
WRAP_FS(int, truncate, (int fd, int64_t size), (fd, size), fd, "", .op = FS_TRUNCATE, .offset = size)
WRAP_FS(int, sync, (int fd), (fd), fd, "", .op = FS_SYNC)
WRAP_FS(int, sync_all, (int fd), (fd), fd, "", .op = FS_SYNC_ALL)
WRAP_FS(int, rename, (int at, const char *from, const char *to), (at, from, to),
        at, from, .op = FS_RENAME, .target = to)
WRAP_FS(int, rename_new, (int from_at, const char *from, int to_at, const char *to), (from_at, from, to_at, to),
        from_at, from, .op = FS_RENAME, .target = to)
WRAP_FS(int, unlink, (int at, const char *path, int flags), (at, path, flags), at, path, .op = FS_UNLINK)
WRAP_FS(int, mkdir, (int at, const char *path, mode_t mode), (at, path, mode), at, path, .op = FS_MKDIR)
WRAP_FS(int, link_between, (int from_at, const char *from, int to_at, const char *to), (from_at, from, to_at, to),
        to_at, to, .op = FS_LINK)
WRAP_FS(int, chown, (int at, const char *path, uid_t user, gid_t group), (at, path, user, group), at, path, .op = FS_CHOWN)
WRAP_FS(int, chmod, (int fd, mode_t mode), (fd, mode), fd, "", .op = FS_CHMOD)

WRAP_ALLOCATOR(void *, malloc, (size_t size), (size))
WRAP_ALLOCATOR(void *, calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(void *, realloc, (void *old, size_t size), (old, size))
WRAP_ALLOCATOR(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP_ALLOCATOR(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ALLOCATOR(char *, strdup, (const char *text), (text))
WRAP_ALLOCATOR(char *, strndup, (const char *text, size_t size), (text, size))
/* clang-format on */
