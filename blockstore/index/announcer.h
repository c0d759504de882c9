/* Runs the host's on_change for the changes of each commit, in the order of the commits.
 *
 * on_change runs after the writer's lock has been released. Otherwise it could deadlock: on_change may wait
 * for a lock of the host, under which another thread does a look-up that has to commit deferred records.
 *
 * So a queue keeps the order. A write transaction with changes joins the queue just before it commits. After
 * the commit, it waits until it is first, runs on_change for each change, and leaves. Any commit that a
 * reader can see is therefore either in the queue or fully announced. */
#ifndef BS_INDEX_ANNOUNCER_H
#define BS_INDEX_ANNOUNCER_H

#include "index/index.h"

#include <pthread.h>
#include <sys/queue.h>

/* A commit's entry in the queue. It lives on the stack of the committing thread. */
typedef struct bs_announcement {
    int64_t txn_id; /* 0 if it has not joined the queue. */
    STAILQ_ENTRY(bs_announcement) link;
} bs_announcement;

typedef struct bs_announcer {
    void (*on_change)(void *payload, const bs_change *change);
    void *payload;
    pthread_mutex_t lock; /* Guards the queue. */
    pthread_cond_t first_has_left;
    STAILQ_HEAD(, bs_announcement) queue;
} bs_announcer;

void bs_announcer_init(bs_announcer *announcer, const bs_index_options *options);

/* A commit's steps, in order. It enqueues under the writer's lock, and does the rest after releasing that
 * lock. A commit that has failed tells the host nothing, but must still wait and dequeue. */
void bs_announcer_enqueue(bs_announcer *announcer, bs_announcement *announcement, int64_t txn_id);
void bs_announcer_wait_until_first(bs_announcer *announcer, const bs_announcement *announcement);
void bs_announcer_tell_host(const bs_announcer *announcer, const bs_change *change);
void bs_announcer_dequeue(bs_announcer *announcer);

/* Waits until on_change has seen all changes that the transaction with that id could read. It waits for no
 * later commit, and so for no sync. */
void bs_index_wait_for_announcements(bs_index *index, int64_t txn_id);

#endif
