#include "core/scheduler.h"

#include "base/clock.h"
#include "base/worker.h"
#include "map/progress.h"
#include "map/runner.h"

#include <string.h>
#include <time.h>

enum {
    GROWTH_MS = 1,
    TICK_MS = 100,
    FLUSH_MS = 1000,
    GRACE_MS = 1000, /* The timeout once the job is cancelled, or the volume has stalled. */
    ALIGNMENT = 64,
};

/* Lies in a worker's own memory, and is followed there by the mapper's state and item. */
struct thread {
    bs_map_context context;
    struct bs_scheduler_run *run;
    bs_worker *worker;
    void *state, *item;
    bs_thread_usage usage; /* At the last sample. */
    int64_t sampled_ms;

    /* Changed under the lock. */
    bs_volume_queue *queue; /* Of its current item; or NULL. */
    bool is_paused;
    struct thread *next;
};

struct bs_scheduler_run {
    bs_map_runner runner;
    bs_scheduler *scheduler;
    bs_wait_policy wait_policy;
    unsigned max_busy;

    /* Under the scheduler's lock. */
    struct thread *threads;
    unsigned running, busy, idle;
    size_t turn;
    bool is_over;          /* The queues are empty, or a thread has failed. */
    bool supervisor_polls; /* It will look for waiting items without being woken. */
    pthread_cond_t has_work, has_room, needs_supervisor;
};

static bs_volume_queue *queue_at(const bs_scheduler *scheduler, size_t index)
{
    return (void *)(scheduler->queues + index * scheduler->queue_size);
}

static uint32_t number_of(const bs_volume_queue *queue)
{
    return queue->volume != NULL ? queue->volume->number : 0;
}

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

    bs_volume_queue *queue = queue_at(scheduler, scheduler->queue_count++);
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

/* Whether the device can take a worker besides `workers` of its own and `busy` of the job's. */
static bool has_room(const struct bs_scheduler_run *run, const bs_device *device, unsigned workers,
                     unsigned busy)
{
    if (device->is_cold && run->scheduler->fills_disk_queue)
        return workers < BS_QUEUE_DEPTH;
    return workers == 0 || (bs_device_wants_more_workers(device) && busy < run->max_busy);
}

/* The search starts one queue further after each item, so that equally busy queues take turns. */
static bs_volume_queue *choose_queue(const struct bs_scheduler_run *run)
{
    const bs_scheduler *scheduler = run->scheduler;
    bs_volume_queue *best = NULL;
    for (size_t i = 0; i < scheduler->queue_count && (best == NULL || best->workers > 0); i++) {
        bs_volume_queue *queue = queue_at(scheduler, (run->turn + i) % scheduler->queue_count);
        const bs_device *device = queue->device;
        if (queue->may_have_work && !queue->is_stalled && device->paused_workers == 0 &&
            has_room(run, device, device->workers, run->busy) &&
            (best == NULL || queue->workers < best->workers))
            best = queue;
    }
    return best;
}

static void offer_work(struct bs_scheduler_run *run)
{
    if ((run->idle > 0 || !run->supervisor_polls) && choose_queue(run) != NULL)
        pthread_cond_signal(run->idle > 0 ? &run->has_work : &run->needs_supervisor);
}

void bs_scheduler_wake(bs_volume_queue *queue)
{
    BS_ASSERT_LOCKED(&queue->scheduler->lock);
    queue->may_have_work = true;
    if (queue->scheduler->run != NULL)
        offer_work(queue->scheduler->run);
}

static void end_item(struct thread *thread)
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

static void end_run(struct bs_scheduler_run *run)
{
    run->is_over = true;
    pthread_cond_broadcast(&run->has_work);
    pthread_cond_broadcast(&run->has_room);
}

static void restart_sample(struct thread *thread)
{
    thread->sampled_ms = bs_clock_steady_ms();
    thread->usage = bs_thread_usage_now();
}

static bs_status begin_item(struct thread *thread, void *item, bs_error *err)
{
    struct bs_scheduler_run *run = thread->run;
    while (!run->is_over) {
        bs_volume_queue *queue = choose_queue(run);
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
            end_run(run);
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
static void pause_if_surplus(struct thread *thread)
{
    struct bs_scheduler_run *run = thread->run;
    bs_device *device = thread->queue->device;
    if (has_room(run, device, device->workers - 1, 0))
        return;
    device->workers--;
    device->paused_workers++;
    thread->is_paused = true;
    while (!run->is_over && !has_room(run, device, device->workers, 0))
        pthread_cond_wait(&run->has_room, &run->scheduler->lock);
    thread->is_paused = false;
    device->paused_workers--;
    device->workers++;
    restart_sample(thread);
}

/* A worker's context. Its guard is on only while it maps an item. */

static bs_status next_item(bs_map_context *context, void *item, bs_error *err)
{
    struct thread *thread = (struct thread *)context;
    bs_scheduler *scheduler = thread->run->scheduler;
    bs_volume_queue *last = thread->queue;
    bs_worker_guard(NULL);
    if (last != NULL && last->path != NULL && bs_job_is_stalled(scheduler->job, number_of(last), last->path))
        last->is_stalled = true;

    pthread_mutex_lock(&scheduler->lock);
    end_item(thread);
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
    if (bs_clock_steady_ms() >
        before_ms + 1) /* A commit reads and waits for the index's disk, not this one. */
        restart_sample((struct thread *)context);
    bs_worker_guard(volume);
    return status;
}

/* Mappers ask this between items and between slices of a file, which makes it the place to take a sample. */
static bool is_cancelled(bs_map_context *context)
{
    struct thread *thread = (struct thread *)context;
    struct bs_scheduler_run *run = thread->run;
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

static void work(void *memory)
{
    struct thread *thread = memory;
    struct bs_scheduler_run *run = thread->run;
    bs_set_wait_policy(run->wait_policy);
    restart_sample(thread);
    bs_map_runner_work(&run->runner, &thread->context, thread->state, thread->item);

    pthread_mutex_lock(&run->scheduler->lock);
    end_item(thread);
    end_run(run);
    if (--run->running == 0)
        pthread_cond_signal(&run->needs_supervisor);
    pthread_mutex_unlock(&run->scheduler->lock);
}

/* The supervisor. It holds the lock, except where it says so. */

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* If the system allows no thread at all, the supervisor does the work itself, unguarded. */
static bool start_thread(struct bs_scheduler_run *run)
{
    size_t state_at = aligned(sizeof(struct thread)),
           item_at = state_at + aligned(run->runner.mapper->state_size);
    bs_worker *worker = bs_worker_new(item_at + run->runner.context.item_size);
    if (worker == NULL) {
        bs_error err;
        bs_map_runner_record(&run->runner, bs_fail_memory(&err), &err);
        end_run(run);
        return false;
    }
    char *memory = bs_worker_memory(worker);
    struct thread *thread = (void *)memory;
    *thread = (struct thread){ bs_map_wrap(&run->runner.context),
                               run,
                               worker,
                               memory + state_at,
                               memory + item_at,
                               .next = run->threads };
    thread->context.next = next_item;
    thread->context.emit = emit;
    thread->context.cancelled = is_cancelled;
    run->running++;
    if (bs_worker_start(worker, work) == 0) {
        run->threads = thread;
        return true;
    }
    if (run->running > 1) {
        run->running--;
    } else {
        pthread_mutex_unlock(&run->scheduler->lock);
        work(thread);
        pthread_mutex_lock(&run->scheduler->lock);
    }
    bs_worker_free(worker);
    return false;
}

static bool needs_threads(const struct bs_scheduler_run *run)
{
    return !run->is_over && run->idle == 0 && choose_queue(run) != NULL;
}

static bool double_threads(struct bs_scheduler_run *run)
{
    unsigned wanted = 0; /* Beyond those that are starting, or between items. */
    for (size_t i = 0; i < run->scheduler->device_count; i++) {
        const bs_device *device = &run->scheduler->devices[i];
        for (unsigned more = 0; has_room(run, device, device->workers + more, run->busy + wanted); more++)
            wanted++;
    }
    unsigned goal = BS_MIN(BS_MIN(BS_MAX(2 * run->running, 1), run->busy + wanted), BS_MAX_THREADS);
    while (run->running < goal)
        if (!start_thread(run))
            return false;
    return goal < BS_MAX_THREADS;
}

static void update_silence(const struct bs_scheduler_run *run, bs_volume_queue *queue, int64_t elapsed_ms)
{
    if (queue->workers > 0 && !queue->has_answered && run->scheduler->job->is_scrubbing &&
        !run->runner.failed && !run->scheduler->job->is_cancelled) {
        int64_t before = queue->request_count;
        queue->request_count = bs_device_count_requests(queue->device);
        queue->has_answered = queue->request_count != before;
    }
    queue->silent_ms = queue->workers > 0 && !queue->has_answered ? queue->silent_ms + elapsed_ms : 0;
    queue->has_answered = false;
}

/* Gives up the lock while it cleans up. */
static bool abandon(struct thread **link, bool is_stall)
{
    struct thread *thread = *link;
    struct bs_scheduler_run *run = thread->run;
    bs_volume_queue *queue = thread->queue;
    const char *path = queue != NULL ? bs_worker_abandon(thread->worker, queue->silent_ms) : NULL;
    if (path == NULL)
        return false;
    *link = thread->next;
    queue->is_stalled = true;
    end_item(thread);
    run->running--;
    pthread_cond_signal(&run->has_work);

    pthread_mutex_unlock(&run->scheduler->lock);
    if (run->runner.mapper->cleanup != NULL)
        run->runner.mapper->cleanup(thread->state, &run->runner.context, NULL);
    if (is_stall)
        bs_job_add_stall(run->scheduler->job, number_of(queue), path);
    bs_worker_free(thread->worker);
    pthread_mutex_lock(&run->scheduler->lock);
    return true;
}

static void abandon_stuck_threads(struct bs_scheduler_run *run, int64_t elapsed_ms, bool is_ending)
{
    bs_scheduler *scheduler = run->scheduler;
    for (struct thread *thread = run->threads; thread != NULL; thread = thread->next)
        if (!bs_worker_is_in_same_call(thread->worker) && thread->queue != NULL && !thread->is_paused)
            thread->queue->has_answered = true;
    for (size_t i = 0; i < scheduler->queue_count; i++)
        update_silence(run, queue_at(scheduler, i), elapsed_ms);

    for (struct thread **link = &run->threads; *link != NULL;) {
        const bs_volume_queue *queue = (*link)->queue;
        int64_t silent_ms = queue != NULL ? queue->silent_ms : 0;
        bool is_stall = silent_ms >= bs_job_timeout_ms(scheduler->job);
        bool is_due = is_stall || (silent_ms >= GRACE_MS && (is_ending || queue->is_stalled));
        if (!is_due || !abandon(link, is_stall))
            link = &(*link)->next;
    }
}

/* Gives up the lock while it calls the job. Returns whether the run is being ended early. */
static bool poll_job(struct bs_scheduler_run *run, bool shows_progress, bool flushes)
{
    bs_scheduler *scheduler = run->scheduler;
    bs_error err;
    pthread_mutex_unlock(&scheduler->lock);
    if (!shows_progress && !bs_is_worker()) /* A worker's own supervisor asks the host. */
        bs_job_poll_cancelled(scheduler->job);
    bool is_ending = bs_map_cancelled(&run->runner.context);
    if (is_ending)
        bs_map_runner_record(&run->runner, bs_fail(&err, BS_CANCELLED, "stopped before the end"), &err);
    else if (flushes && scheduler->flush != NULL)
        bs_map_runner_record(&run->runner, scheduler->flush(&scheduler->context, &err), &err);
    pthread_mutex_lock(&scheduler->lock);
    if (is_ending)
        end_run(run);
    return is_ending;
}

/* The clock that wait_ms() goes by. */
static int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return bs_clock_ms(now);
}

static void wait_ms(struct bs_scheduler_run *run, int64_t duration_ms)
{
    struct timespec deadline = bs_clock_deadline(CLOCK_MONOTONIC, duration_ms);
    pthread_cond_timedwait(&run->needs_supervisor, &run->scheduler->lock, &deadline);
}

static void supervise(struct bs_scheduler_run *run, bool shows_progress)
{
    int64_t ticked_ms = monotonic_ms(), flushed_ms = ticked_ms;
    while (run->running > 0 || needs_threads(run)) {
        bool is_short = needs_threads(run), may_grow = is_short && double_threads(run);
        run->supervisor_polls = is_short;
        if (run->running > 0)
            wait_ms(run, may_grow ? GROWTH_MS : TICK_MS);

        int64_t now_ms = monotonic_ms();
        if (run->running == 0 || now_ms - ticked_ms < TICK_MS)
            continue;
        bool flushes = now_ms - flushed_ms >= FLUSH_MS, is_ending = poll_job(run, shows_progress, flushes);
        /* If the whole process was stopped for a while, the disk has not been silent for that long. */
        abandon_stuck_threads(run, BS_MIN(now_ms - ticked_ms, (int64_t)2 * TICK_MS), is_ending);
        ticked_ms = now_ms;
        flushed_ms = flushes ? now_ms : flushed_ms;
    }
}

static void open_run(struct bs_scheduler_run *run, bs_scheduler *scheduler)
{
    bs_job *job = scheduler->job;
    unsigned threads = bs_store_threads(job->store);
    *run = (struct bs_scheduler_run){ .scheduler = scheduler,
                                      .wait_policy = bs_set_wait_policy((bs_wait_policy){ 0 }),
                                      .max_busy =
                                          job->max_threads != 0 ? BS_MIN(threads, job->max_threads) : threads,
                                      .has_work = PTHREAD_COND_INITIALIZER,
                                      .has_room = PTHREAD_COND_INITIALIZER };
    bs_set_wait_policy(run->wait_policy);
    bs_cond_init_monotonic(&run->needs_supervisor);

    for (size_t i = 0; i < scheduler->queue_count; i++) {
        bs_volume_queue *queue = queue_at(scheduler, i);
        if (queue->path != NULL && bs_job_is_stalled(job, number_of(queue), queue->path))
            queue->is_stalled = true;
    }
}

static void close_run(struct bs_scheduler_run *run)
{
    for (struct thread *thread = run->threads, *next; thread != NULL; thread = next) {
        next = thread->next;
        bs_worker_free(thread->worker);
    }
    pthread_cond_destroy(&run->has_work);
    pthread_cond_destroy(&run->has_room);
    pthread_cond_destroy(&run->needs_supervisor);
}

bs_status bs_scheduler_run(bs_scheduler *scheduler, const bs_mapper *mapper, const char *counter,
                           bs_progress *progress, bs_error *err)
{
    struct bs_scheduler_run run;
    bs_progress_context wrapper;
    const char *guarded_volume = bs_worker_guard(NULL);
    open_run(&run, scheduler);
    bs_map_runner_init(&run.runner, mapper,
                       progress != NULL ? bs_progress_wrap(&wrapper, &scheduler->context, counter, *progress,
                                                           bs_job_show_progress, scheduler->job)
                                        : &scheduler->context);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->run = &run;
    supervise(&run, progress != NULL);
    scheduler->run = NULL;
    pthread_mutex_unlock(&scheduler->lock);

    close_run(&run);
    bs_worker_guard(guarded_volume);
    if (progress != NULL)
        progress->done += wrapper.done;
    return run.runner.failed ? bs_fail_with(err, &run.runner.failure) : BS_OK;
}
