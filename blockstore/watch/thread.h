/* A background thread that can be asked to stop, and polled with `has_ended` so that a join never blocks. */
#ifndef BS_WATCH_THREAD_H
#define BS_WATCH_THREAD_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

typedef bs_status bs_background_thread_fn(void *payload, bs_error *err);

/* A zeroed struct is an idle thread. */
typedef struct bs_background_thread {
    bool is_started; /* And not yet joined. */
    atomic_bool must_stop, has_ended;
    pthread_t thread;
    pthread_mutex_t lock; /* Held to set `must_stop`, so that a sleep cannot miss the signal. */
    pthread_cond_t stop_requested;
    bs_background_thread_fn *run;
    void *payload;
    bs_status status;
    bs_error failure;
} bs_background_thread;

bs_status bs_background_thread_start(bs_background_thread *thread, bs_background_thread_fn *run,
                                     void *payload, bs_error *err);
void bs_background_thread_stop(bs_background_thread *thread);
/* Waits for the thread, if it was started, and returns its status. BS_CANCELLED counts as success. */
bs_status bs_background_thread_join(bs_background_thread *thread, bs_error *err);

/* Only the thread itself may call this. A request to stop ends the sleep early. */
void bs_background_thread_sleep_ms(bs_background_thread *thread, int64_t duration_ms);

#endif
