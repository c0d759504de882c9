#include "index/writer_lock.h"

#include "base/clock.h"
#include "index/env.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

enum {
    LOCKED_BYTE = 1 << 30, /* LMDB locks the first byte, and the one at each process id. */
    POLL_MS = 1,
    CHECK_MS = 100,
    FIRST_CHECK_MS = 1000,
    WARNING_MS = 2000,
    NS_PER_MS = 1000 * 1000,
};

static _Thread_local bs_wait_policy current_policy;

bs_wait_policy bs_set_wait_policy(bs_wait_policy policy)
{
    bs_wait_policy before = current_policy;
    current_policy = policy;
    return before;
}

static struct flock byte_lock(short type)
{
    return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = LOCKED_BYTE, .l_len = 1 };
}

static void describe_wait(const bs_env *env, bs_status status, bs_error *out)
{
    struct flock lock = byte_lock(F_WRLCK);
    if (fcntl(env->lock_fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) {
        bs_error_set(out, status, 0, "another thread of this process is writing the index in %s",
                     env->directory);
        bs_error_hint(out, "it may be waiting for the index's disk, or for a reader of the output");
        return;
    }
    if (lock.l_pid == 0) { /* The holder has no id in this pid namespace. */
        bs_error_set(out, status, 0, "a process outside this container is writing the index in %s",
                     env->directory);
        bs_error_hint(out, "if it is stopped or its container is paused, continue it, or end it");
        return;
    }
    bs_error_set(out, status, 0, "process %d is writing the index in %s", (int)lock.l_pid, env->directory);
    bs_error_hint(out, "if it is stopped, continue it with 'kill -CONT %d', or end it", (int)lock.l_pid);
}

static bs_status keep_waiting(const bs_index *index, int64_t waited_ms, bs_error *err)
{
    bs_error holder;
    if (waited_ms == WARNING_MS) {
        describe_wait(index->env, BS_BUSY, &holder);
        bs_log_printf(&index->log, BS_LOG_WARNING, "waiting: %s; %s", holder.message, holder.hint);
    }
    bool is_due = waited_ms >= FIRST_CHECK_MS && waited_ms % CHECK_MS == 0 && current_policy.check != NULL;
    bs_status status = is_due ? current_policy.check(current_policy.payload) : BS_OK;
    if (status != BS_OK)
        describe_wait(index->env, status, err);
    return status;
}

static bool lock_threads(bs_env *env)
{
    struct timespec until = bs_clock_deadline(CLOCK_REALTIME, CHECK_MS);
    return pthread_mutex_timedlock(&env->writer, &until) == 0;
}

/* A wait for a POSIX lock ends only for a signal, so this polls. Any other error leaves it all to LMDB. */
static bool lock_processes(const bs_env *env, int64_t pause_ms)
{
    struct flock lock = byte_lock(F_WRLCK);
    if (env->is_throwaway || fcntl(env->lock_fd, F_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES))
        return true;
    nanosleep(&(struct timespec){ .tv_nsec = pause_ms * NS_PER_MS }, NULL);
    return false;
}

bs_status bs_writer_lock(bs_index *index, bs_error *err)
{
    int64_t waited_ms = 0;
    while (!lock_threads(index->env))
        BS_TRY(keep_waiting(index, waited_ms += CHECK_MS, err));

    bs_status status = BS_OK;
    for (int64_t pause_ms = POLL_MS; status == BS_OK && !lock_processes(index->env, pause_ms);) {
        status = keep_waiting(index, waited_ms += pause_ms, err);
        pause_ms = waited_ms < WARNING_MS ? POLL_MS : CHECK_MS / 10;
    }
    if (status != BS_OK)
        bs_writer_unlock_threads(index);
    return status;
}

void bs_writer_unlock_processes(bs_index *index)
{
    struct flock lock = byte_lock(F_UNLCK);
    if (!index->env->is_throwaway)
        fcntl(index->env->lock_fd, F_SETLK, &lock);
}

void bs_writer_unlock_threads(bs_index *index)
{
    pthread_mutex_unlock(&index->env->writer);
}
