#include "index/announcer.h"

#include "index/env.h"

static _Thread_local bool is_in_on_change;

void bs_set_in_on_change(bool is_inside)
{
    is_in_on_change = is_inside;
}

bs_status bs_refuse_in_on_change(bs_error *err)
{
    return is_in_on_change
               ? bs_fail_hint(err, BS_INVALID, "queue the work, and do it after on_change returns",
                              "on_change may only look things up in the index")
               : BS_OK;
}

void bs_announcer_init(bs_announcer *announcer, const bs_index_options *options)
{
    *announcer = (bs_announcer){ options->on_change, options->payload, PTHREAD_MUTEX_INITIALIZER,
                                 PTHREAD_COND_INITIALIZER, STAILQ_HEAD_INITIALIZER(announcer->queue) };
}

void bs_announcer_enqueue(bs_announcer *announcer, bs_announcement *announcement, int64_t txn_id)
{
    announcement->txn_id = txn_id;
    pthread_mutex_lock(&announcer->lock);
    STAILQ_INSERT_TAIL(&announcer->queue, announcement, link);
    pthread_mutex_unlock(&announcer->lock);
}

void bs_announcer_wait_until_first(bs_announcer *announcer, const bs_announcement *announcement)
{
    pthread_mutex_lock(&announcer->lock);
    while (STAILQ_FIRST(&announcer->queue) != announcement)
        pthread_cond_wait(&announcer->first_has_left, &announcer->lock);
    pthread_mutex_unlock(&announcer->lock);
}

void bs_announcer_tell_host(const bs_announcer *announcer, const bs_change *change)
{
    is_in_on_change = true;
    announcer->on_change(announcer->payload, change);
    is_in_on_change = false;
}

void bs_announcer_dequeue(bs_announcer *announcer)
{
    pthread_mutex_lock(&announcer->lock);
    STAILQ_REMOVE_HEAD(&announcer->queue, link);
    pthread_cond_broadcast(&announcer->first_has_left);
    pthread_mutex_unlock(&announcer->lock);
}

void bs_index_wait_for_announcements(bs_index *index, int64_t txn_id)
{
    bs_announcer *announcer = &index->announcer;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&announcer->lock);
    while (!STAILQ_EMPTY(&announcer->queue) && STAILQ_FIRST(&announcer->queue)->txn_id <= txn_id)
        pthread_cond_wait(&announcer->first_has_left, &announcer->lock);
    pthread_mutex_unlock(&announcer->lock);
    pthread_setcancelstate(cancel_state, NULL);
}
