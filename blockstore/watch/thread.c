#include "watch/thread.h"

#include "base/clock.h"
#include "base/thread.h"
#include "index/writer_lock.h"

static bs_status check_stopped(void *thread)
{
    return ((bs_background_thread *)thread)->must_stop ? BS_CANCELLED : BS_OK;
}

static void *work(void *argument)
{
    bs_background_thread *thread = argument;
    bs_set_wait_policy((bs_wait_policy){ check_stopped, thread });
    thread->status = thread->run(thread->payload, &thread->failure);
    thread->has_ended = true;
    return NULL;
}

static void destroy_locks(bs_background_thread *thread)
{
    pthread_cond_destroy(&thread->stop_requested);
    pthread_mutex_destroy(&thread->lock);
}

bs_status bs_background_thread_start(bs_background_thread *thread, bs_background_thread_fn *run,
                                     void *payload, bs_error *err)
{
    assert(!thread->is_started);
    thread->run = run;
    thread->payload = payload;
    thread->must_stop = false;
    pthread_mutex_init(&thread->lock, NULL);
    bs_cond_init_monotonic(&thread->stop_requested);
    int errnum = bs_thread_start(&thread->thread, work, thread);
    thread->is_started = errnum == 0;
    if (errnum == 0)
        return BS_OK;
    destroy_locks(thread);
    return bs_fail_errno(err, errnum, "cannot start a thread");
}

void bs_background_thread_stop(bs_background_thread *thread)
{
    if (!thread->is_started)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->must_stop = true;
    pthread_cond_signal(&thread->stop_requested);
    pthread_mutex_unlock(&thread->lock);
}

bs_status bs_background_thread_join(bs_background_thread *thread, bs_error *err)
{
    if (!thread->is_started)
        return BS_OK;
    pthread_join(thread->thread, NULL);
    destroy_locks(thread);
    thread->is_started = false;
    thread->has_ended = false;
    return thread->status == BS_OK || thread->status == BS_CANCELLED ? BS_OK
                                                                     : bs_fail_with(err, &thread->failure);
}

void bs_background_thread_sleep_ms(bs_background_thread *thread, int64_t duration_ms)
{
    struct timespec deadline = bs_clock_deadline(CLOCK_MONOTONIC, duration_ms);
    pthread_mutex_lock(&thread->lock);
    while (!thread->must_stop &&
           pthread_cond_timedwait(&thread->stop_requested, &thread->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&thread->lock);
}
