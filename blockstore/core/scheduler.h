/* The scheduler runs all of a job's work on its disks: scans, checks, verifies, the scrub and look-ups.
 *
 * Each volume has a queue of items, and the queues of one device share its workers. A free worker pops an
 * item from the queue with the fewest workers, among those whose device has room, and maps it. Every device
 * has room for one worker, so a slow or hung disk holds up no other. core/device.h says when it has room for
 * more.
 *
 * The calling thread supervises (supervisor.c), and touches no volume:
 *
 * - It starts one worker, and doubles their number each millisecond while items wait. So a small job on a
 *   warm cache costs one thread.
 *
 * - Ten times a second it looks at the workers, whose file system calls are guarded (base/worker.h). If all
 *   of a queue's workers have been in the same call for the job's timeout, it abandons them, and the volume
 *   is `stalled`: its queue yields nothing more. One answer restarts that clock, so a slow disk does not
 *   stall. For the scrub, which reads at idle priority, and for a worker that writes, any other request
 *   that the device completes counts as an answer too.
 *
 * - It also asks whether the job has been cancelled, and then abandons a worker after a second. One that
 *   writes still gets the whole timeout, so that what it has written is not lost.
 *
 * A mapper's `cleanup` must be able to free the state of an abandoned worker, on the supervisor's thread. */
#ifndef BS_CORE_SCHEDULER_H
#define BS_CORE_SCHEDULER_H

#include <blockstore/map.h>

#include "core/device.h"
#include "core/volume_tracking.h"

/* Requests that a disk can reorder: the depth of a SATA queue. */
enum {
    BS_QUEUE_DEPTH = 32
};

/* The common part of a queue, and the first member of a job's own struct for it. */
typedef struct bs_volume_queue {
    struct bs_scheduler *scheduler;
    const bs_tracked_volume *volume; /* May be NULL. */
    const char *path;                /* NULL if the mapper turns the guard on itself. */
    bs_device *device;
    atomic_bool is_stalled;

    /* Under the scheduler's lock. */
    bool may_have_work, has_answered;
    unsigned workers;
    int64_t silent_ms;
} bs_volume_queue;

/* Fills `item`, or returns BS_END. It runs under the scheduler's lock. */
typedef bs_status bs_queue_pop_fn(bs_volume_queue *queue, void *item, bs_error *err);

typedef struct bs_scheduler {
    bs_map_context context; /* The job sets its `payload`, `item_size` and `emit`. */
    bs_job *job;
    bs_queue_pop_fn *pop;
    /* The job may set these two. The first is called each second, to commit what has been emitted. The second
     * is for items of a few small reads, which a cold disk serves best BS_QUEUE_DEPTH at a time. */
    bs_status (*flush)(bs_map_context *context, bs_error *err);
    bool fills_disk_queue;

    char *queues;
    bs_device *devices;
    size_t queue_size, queue_count, device_count;

    pthread_mutex_t lock;
    struct bs_run_state *run; /* NULL between runs. */
} bs_scheduler;

/* Makes room for `capacity` zeroed queues of `queue_size` bytes. Close the scheduler even after a failure. */
bs_status bs_scheduler_open(bs_scheduler *scheduler, bs_job *job, size_t capacity, size_t queue_size,
                            bs_queue_pop_fn *pop, bs_error *err);
void bs_scheduler_close(bs_scheduler *scheduler);

/* Each adds a queue. One whose `device` is 0 shares its workers with no other. */
void *bs_scheduler_add_path(bs_scheduler *scheduler, const char *path, dev_t device);
void *bs_scheduler_add_volume(bs_scheduler *scheduler, const bs_tracked_volume *volume);

#define BS_EACH_QUEUE(type, queue, scheduler)                                                                \
    for (__typeof__(type) *(queue) = (void *)(scheduler)->queues;                                            \
         (queue) != NULL && (queue) < (type *)(void *)(scheduler)->queues + (scheduler)->queue_count;        \
         (queue)++)

/* Says that a queue may have items again. Hold the scheduler's lock. */
void bs_scheduler_wake(bs_volume_queue *queue);

/* Runs `mapper` until the queues are empty or stalled. Its counts under `counter` are added to `progress`.
 * Both may be NULL. A mapper may run another scheduler for the same job. */
bs_status bs_scheduler_run(bs_scheduler *scheduler, const bs_mapper *mapper, const char *counter,
                           bs_progress *progress, bs_error *err);

#endif
