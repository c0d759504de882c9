/* Calls a function after a delay, on a thread that starts when the timer is first set. */
#ifndef BS_WRITE_TIMER_H
#define BS_WRITE_TIMER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct bs_timer {
    void (*run)(void *payload);
    void *payload;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread, is_set, must_stop;
    int64_t delay_ms; /* These two describe the pending call, if `is_set`. */
    struct timespec due;
} bs_timer;

#define BS_TIMER(function, its_payload)                                                                      \
    ((bs_timer){ function, its_payload, .lock = PTHREAD_MUTEX_INITIALIZER })

/* At most one call is pending, and only a shorter delay replaces it. Returns false if the thread cannot be
 * started. Threads: any, including the timer's own. */
bool bs_timer_set(bs_timer *timer, int64_t delay_ms);
/* Drops the pending call, and waits for one that is under way. Not for a forked child. */
void bs_timer_stop(bs_timer *timer);

#endif
