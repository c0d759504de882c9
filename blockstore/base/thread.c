#include "base/thread.h"

#include "base/array.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* From ioprio_set(2), for which glibc has no header. */
enum {
    WHO_IS_A_THREAD = 1,
    THIS_THREAD = 0,
    IDLE_PRIORITY = 3 << 13
};

int bs_thread_start(pthread_t *out, void *(*run)(void *argument), void *argument)
{
    static const int synchronous[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGPIPE };
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < BS_COUNT(synchronous); i++)
        sigdelset(&blocked, synchronous[i]);

    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int errnum = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}

void bs_cond_init_monotonic(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

int bs_thread_set_idle_io(void)
{
    int before = (int)syscall(SYS_ioprio_get, WHO_IS_A_THREAD, THIS_THREAD);
    syscall(SYS_ioprio_set, WHO_IS_A_THREAD, THIS_THREAD, IDLE_PRIORITY);
    return before;
}

void bs_thread_restore_io(int priority)
{
    /* Older kernels give "no class" with a level, and take it only without. */
    if (syscall(SYS_ioprio_set, WHO_IS_A_THREAD, THIS_THREAD, priority) != 0)
        syscall(SYS_ioprio_set, WHO_IS_A_THREAD, THIS_THREAD, 0);
}

static int64_t now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

bs_thread_usage bs_thread_usage_now(void)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_THREAD, &usage); /* Its CPU times lag by up to a tick of the kernel's clock. */
    return (bs_thread_usage){ now_us(CLOCK_MONOTONIC), now_us(CLOCK_THREAD_CPUTIME_ID), usage.ru_inblock,
                              usage.ru_nvcsw };
}
