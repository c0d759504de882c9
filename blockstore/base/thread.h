#ifndef BS_BASE_THREAD_H
#define BS_BASE_THREAD_H

#include <assert.h>
#include <pthread.h>
#include <stdint.h>

/* For a function whose caller must hold the mutex. */
#define BS_ASSERT_LOCKED(mutex) assert(pthread_mutex_trylock(mutex) != 0)

/* pthread_create(), for a thread that leaves the host's signals to the host's threads. */
int bs_thread_start(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Makes a condition variable whose timed waits take a deadline from bs_clock_deadline(CLOCK_MONOTONIC). */
void bs_cond_init_monotonic(pthread_cond_t *cond);

/* Gives this thread idle I/O priority, which only some I/O schedulers obey. Returns the priority to go back
 * to. */
int bs_thread_set_idle_io(void);
void bs_thread_restore_io(int priority);

/* What the calling thread has used so far. */
typedef struct bs_thread_usage {
    int64_t wall_us, cpu_us;
    int64_t sectors_read; /* From disks. A read from the cache does not count. */
    int64_t sleeps;
} bs_thread_usage;

bs_thread_usage bs_thread_usage_now(void);

#endif
