#include "write/timer.h"

#include "base/clock.h"
#include "base/thread.h"

/* Returns false once the timer must stop. */
static bool wait_until_due(bs_timer *timer)
{
    pthread_mutex_lock(&timer->lock);
    while (!timer->is_set && !timer->must_stop)
        pthread_cond_wait(&timer->changed, &timer->lock);
    struct timespec due; /* A copy, since the wait releases the lock. */
    do
        due = timer->due;
    while (!timer->must_stop && pthread_cond_timedwait(&timer->changed, &timer->lock, &due) == 0);
    timer->is_set = false;
    bool is_due = !timer->must_stop;
    pthread_mutex_unlock(&timer->lock);
    return is_due;
}

static void *run_timer(void *argument)
{
    bs_timer *timer = argument;
    while (wait_until_due(timer))
        timer->run(timer->payload);
    return NULL;
}

static bool start(bs_timer *timer)
{
    bs_cond_init_monotonic(&timer->changed);
    timer->has_thread = bs_thread_start(&timer->thread, run_timer, timer) == 0;
    if (!timer->has_thread)
        pthread_cond_destroy(&timer->changed);
    return timer->has_thread;
}

bool bs_timer_set(bs_timer *timer, int64_t delay_ms)
{
    pthread_mutex_lock(&timer->lock);
    bool is_running = !timer->must_stop && (timer->has_thread || start(timer));
    if (is_running && (!timer->is_set || delay_ms < timer->delay_ms)) {
        timer->is_set = true;
        timer->delay_ms = delay_ms;
        timer->due = bs_clock_deadline(CLOCK_MONOTONIC, delay_ms);
        pthread_cond_signal(&timer->changed);
    }
    pthread_mutex_unlock(&timer->lock);
    return is_running;
}

void bs_timer_stop(bs_timer *timer)
{
    pthread_mutex_lock(&timer->lock);
    timer->must_stop = true;
    if (timer->has_thread)
        pthread_cond_signal(&timer->changed);
    pthread_mutex_unlock(&timer->lock);
    if (timer->has_thread) {
        pthread_join(timer->thread, NULL);
        pthread_cond_destroy(&timer->changed);
    }
}
