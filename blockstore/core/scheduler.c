/* The queues, and how the workers share out their items. */
#include "core/scheduler_run.h"

#include "base/clock.h"

static bool is_job_cancelled(bs_map_context *context)
{
    return ((bs_scheduler *)context)->job->is_cancelled;
}

bs_status bs_scheduler_open(bs_scheduler *scheduler, bs_job *job, size_t capacity, size_t queue_size,
                            bs_queue_pop_fn *pop, bs_error *err)
{
    *scheduler = (bs_scheduler){ .context = { .conf = job->store->conf, .cancelled = is_job_cancelled },
                                 .job = job,
                                 .pop = pop,
                                 .queues = calloc(capacity + 1, queue_size),
                                 .devices = calloc(capacity + 1, sizeof(bs_device)),
                                 .queue_size = queue_size,
                                 .lock = PTHREAD_MUTEX_INITIALIZER };
    return scheduler->queues != NULL && scheduler->devices != NULL ? BS_OK : bs_fail_memory(err);
}

void bs_scheduler_close(bs_scheduler *scheduler)
{
    free(scheduler->queues);
    free(scheduler->devices);
    pthread_mutex_destroy(&scheduler->lock);
}

void *bs_scheduler_add_path(bs_scheduler *scheduler, const char *path, dev_t device)
{
    size_t index = 0;
    while (index < scheduler->device_count && (device == 0 || scheduler->devices[index].number != device))
        index++;
    scheduler->device_count = BS_MAX(scheduler->device_count, index + 1);
    scheduler->devices[index].number = device;

    bs_volume_queue *queue = bs_scheduler_queue(scheduler, scheduler->queue_count++);
    *queue = (bs_volume_queue){ scheduler, .path = path, .device = &scheduler->devices[index],
                                .may_have_work = true };
    return queue;
}

void *bs_scheduler_add_volume(bs_scheduler *scheduler, const bs_tracked_volume *volume)
{
    bs_volume_queue *queue = bs_scheduler_add_path(scheduler, volume->layout.path, volume->layout.device);
    queue->volume = volume;
    return queue;
}

/* Sharing out the items. All of this runs under the lock. */

bool bs_has_room_for_worker(const bs_run_state *run, const bs_device *device, unsigned workers, unsigned busy)
{
    if (device->is_cold && run->scheduler->fills_disk_queue)
        return workers < BS_QUEUE_DEPTH;
    return workers == 0 || (bs_device_wants_more_workers(device) && busy < run->max_busy);
}

/* The search starts one queue further after each item, so that equally busy queues take turns. */
bs_volume_queue *bs_choose_queue(const bs_run_state *run)
{
    const bs_scheduler *scheduler = run->scheduler;
    bs_volume_queue *best = NULL;
    for (size_t i = 0; i < scheduler->queue_count && (best == NULL || best->workers > 0); i++) {
        bs_volume_queue *queue = bs_scheduler_queue(scheduler, (run->turn + i) % scheduler->queue_count);
        const bs_device *device = queue->device;
        if (queue->may_have_work && !queue->is_stalled && device->paused_workers == 0 &&
            bs_has_room_for_worker(run, device, device->workers, run->busy) &&
            (best == NULL || queue->workers < best->workers))
            best = queue;
    }
    return best;
}

static void offer_work(bs_run_state *run)
{
    if ((run->idle > 0 || !run->supervisor_polls) && bs_choose_queue(run) != NULL)
        pthread_cond_signal(run->idle > 0 ? &run->has_work : &run->needs_supervisor);
}

void bs_scheduler_wake(bs_volume_queue *queue)
{
    BS_ASSERT_LOCKED(&queue->scheduler->lock);
    queue->may_have_work = true;
    if (queue->scheduler->run != NULL)
        offer_work(queue->scheduler->run);
}

void bs_end_item(bs_run_thread *thread)
{
    bs_volume_queue *queue = thread->queue;
    if (queue == NULL)
        return;
    queue->workers--;
    queue->device->workers--;
    queue->has_answered = true;
    thread->run->busy--;
    thread->queue = NULL;
    pthread_cond_broadcast(&thread->run->has_room);
}

void bs_end_run(bs_run_state *run)
{
    run->is_over = true;
    pthread_cond_broadcast(&run->has_work);
    pthread_cond_broadcast(&run->has_room);
}

static void restart_sample(bs_run_thread *thread)
{
    thread->sampled_ms = bs_clock_steady_ms();
    thread->usage = bs_thread_usage_now();
}

static bs_status begin_item(bs_run_thread *thread, void *item, bs_error *err)
{
    bs_run_state *run = thread->run;
    while (!run->is_over) {
        bs_volume_queue *queue = bs_choose_queue(run);
        bs_status status = queue != NULL ? run->scheduler->pop(queue, item, err) : BS_END;
        if (status == BS_OK) {
            thread->queue = queue;
            queue->workers++;
            queue->device->workers++;
            run->busy++;
            run->turn++;
            offer_work(run);
        }
        if (status != BS_END)
            return status;

        if (queue != NULL) {
            queue->may_have_work = false;
        } else if (run->busy == 0) {
            bs_end_run(run);
        } else { /* A busy worker may yet add an item, or make room for one. */
            run->idle++;
            pthread_cond_wait(&run->has_work, &run->scheduler->lock);
            run->idle--;
            restart_sample(thread);
        }
    }
    return BS_END;
}

/* A device that turns out to be cold may have several workers, each in the middle of a large file. */
static void pause_if_surplus(bs_run_thread *thread)
{
    bs_run_state *run = thread->run;
    bs_device *device = thread->queue->device;
    if (bs_has_room_for_worker(run, device, device->workers - 1, 0))
        return;
    device->workers--;
    device->paused_workers++;
    thread->is_paused = true;
    while (!run->is_over && !bs_has_room_for_worker(run, device, device->workers, 0))
        pthread_cond_wait(&run->has_room, &run->scheduler->lock);
    thread->is_paused = false;
    device->paused_workers--;
    device->workers++;
    restart_sample(thread);
}

/* A worker's context. Its guard is on only while it maps an item. */

static bs_status next_item(bs_map_context *context, void *item, bs_error *err)
{
    bs_run_thread *thread = (bs_run_thread *)context;
    bs_scheduler *scheduler = thread->run->scheduler;
    bs_volume_queue *last = thread->queue;
    bs_worker_guard(NULL);
    if (last != NULL && last->path != NULL &&
        bs_job_is_stalled(scheduler->job, bs_queue_volume_number(last), last->path))
        last->is_stalled = true;

    pthread_mutex_lock(&scheduler->lock);
    bs_end_item(thread);
    bs_status status = begin_item(thread, item, err);
    pthread_mutex_unlock(&scheduler->lock);
    if (status == BS_OK)
        bs_worker_guard(thread->queue->path);
    return status;
}

static bs_status emit(bs_map_context *context, const void *output, bs_error *err)
{
    const char *volume = bs_worker_guard(NULL);
    int64_t before_ms = bs_clock_steady_ms();
    bs_status status = bs_map_emit(context->inner, output, err);
    /* The time that a commit takes says nothing about this disk, so it is left out of the sample. */
    if (bs_clock_steady_ms() > before_ms + 1)
        restart_sample((bs_run_thread *)context);
    bs_worker_guard(volume);
    return status;
}

/* Mappers ask this between items and between slices of a file, which makes it the place to take a sample. */
static bool is_cancelled(bs_map_context *context)
{
    bs_run_thread *thread = (bs_run_thread *)context;
    bs_run_state *run = thread->run;
    if (thread->queue != NULL && bs_clock_steady_ms() != thread->sampled_ms) {
        bs_thread_usage before = thread->usage;
        restart_sample(thread);
        pthread_mutex_lock(&run->scheduler->lock);
        bs_device_add_sample(thread->queue->device, before, thread->usage);
        pthread_cond_broadcast(&run->has_room);
        offer_work(run);
        pause_if_surplus(thread);
        pthread_mutex_unlock(&run->scheduler->lock);
    }
    return bs_map_cancelled(context->inner);
}

bs_map_context bs_run_thread_context(bs_run_state *run)
{
    bs_map_context context = bs_map_wrap(&run->runner.context);
    context.next = next_item;
    context.emit = emit;
    context.cancelled = is_cancelled;
    return context;
}

void bs_run_thread_work(void *memory)
{
    bs_run_thread *thread = memory;
    bs_run_state *run = thread->run;
    bs_set_wait_policy(run->wait_policy);
    restart_sample(thread);
    bs_map_runner_work(&run->runner, &thread->context, thread->state, thread->item);

    pthread_mutex_lock(&run->scheduler->lock);
    bs_end_item(thread);
    bs_end_run(run);
    if (--run->running == 0)
        pthread_cond_signal(&run->needs_supervisor);
    pthread_mutex_unlock(&run->scheduler->lock);
}
