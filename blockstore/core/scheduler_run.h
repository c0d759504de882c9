/* The state of one bs_scheduler_run(), which its workers (scheduler.c) and its supervisor (supervisor.c)
 * share. */
#ifndef BS_CORE_SCHEDULER_RUN_H
#define BS_CORE_SCHEDULER_RUN_H

#include "base/worker.h"
#include "core/scheduler.h"
#include "map/runner.h"

/* Lies in a worker's own memory, and is followed there by the mapper's state and item. */
typedef struct bs_run_thread {
    bs_map_context context;
    struct bs_run_state *run;
    bs_worker *worker;
    void *state, *item;
    bs_thread_usage usage; /* At the last sample. */
    int64_t sampled_ms;
    int64_t request_count; /* Of its device, when the supervisor last asked. */

    /* Changed under the lock. */
    bs_volume_queue *queue; /* Of its current item; or NULL. */
    bool is_paused;
    struct bs_run_thread *next;
} bs_run_thread;

typedef struct bs_run_state {
    bs_map_runner runner;
    bs_scheduler *scheduler;
    bs_wait_policy wait_policy;
    unsigned max_busy;

    /* Under the scheduler's lock. */
    bs_run_thread *threads;
    unsigned running, busy, idle;
    size_t turn;
    bool is_over;          /* The queues are empty, or a thread has failed. */
    bool supervisor_polls; /* It will look for waiting items without being woken. */
    pthread_cond_t has_work, has_room, needs_supervisor;
} bs_run_state;

static inline bs_volume_queue *bs_scheduler_queue(const bs_scheduler *scheduler, size_t index)
{
    return (void *)(scheduler->queues + index * scheduler->queue_size);
}

static inline uint32_t bs_queue_volume_number(const bs_volume_queue *queue)
{
    return queue->volume != NULL ? queue->volume->number : 0;
}

/* The context and the body of a worker. `memory` is its bs_run_thread. */
bs_map_context bs_run_thread_context(bs_run_state *run);
void bs_run_thread_work(void *memory);

/* Hold the scheduler's lock for the rest. */

/* Whether the device can take a worker besides `workers` of its own and `busy` of the job's. */
bool bs_has_room_for_worker(const bs_run_state *run, const bs_device *device, unsigned workers,
                            unsigned busy);
/* The queue from which a free worker would take its next item; or NULL. */
bs_volume_queue *bs_choose_queue(const bs_run_state *run);
void bs_end_item(bs_run_thread *thread);
void bs_end_run(bs_run_state *run);

#endif
