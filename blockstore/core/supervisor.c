/* The thread that calls bs_scheduler_run() starts the workers, and abandons those that hang. It holds the
 * scheduler's lock, except where a function says otherwise. */
#include "base/clock.h"
#include "core/scheduler_run.h"
#include "map/progress.h"

enum {
    GROWTH_MS = 1,
    TICK_MS = 100,
    FLUSH_MS = 1000,
    GRACE_MS = 1000, /* The timeout once the job is cancelled, or the volume has stalled. */
    ALIGNMENT = 64,
};

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* If the system allows no thread at all, the supervisor does the work itself, unguarded. */
static bool start_thread(bs_run_state *run)
{
    size_t state_at = aligned(sizeof(bs_run_thread)),
           item_at = state_at + aligned(run->runner.mapper->state_size);
    bs_worker *worker = bs_worker_new(item_at + run->runner.context.item_size);
    if (worker == NULL) {
        bs_error err;
        bs_map_runner_record(&run->runner, bs_fail_memory(&err), &err);
        bs_end_run(run);
        return false;
    }
    char *memory = bs_worker_memory(worker);
    bs_run_thread *thread = (void *)memory;
    *thread = (bs_run_thread){ bs_run_thread_context(run), run, worker, memory + state_at, memory + item_at,
                               .next = run->threads };
    run->running++;
    if (bs_worker_start(worker, bs_run_thread_work) == 0) {
        run->threads = thread;
        return true;
    }
    if (run->running > 1) {
        run->running--;
    } else {
        pthread_mutex_unlock(&run->scheduler->lock);
        bs_run_thread_work(thread);
        pthread_mutex_lock(&run->scheduler->lock);
    }
    bs_worker_free(worker);
    return false;
}

static bool needs_threads(const bs_run_state *run)
{
    return !run->is_over && run->idle == 0 && bs_choose_queue(run) != NULL;
}

static bool double_threads(bs_run_state *run)
{
    unsigned wanted = 0; /* Beyond those that are starting, or between items. */
    for (size_t i = 0; i < run->scheduler->device_count; i++) {
        const bs_device *device = &run->scheduler->devices[i];
        for (unsigned more = 0;
             bs_has_room_for_worker(run, device, device->workers + more, run->busy + wanted); more++)
            wanted++;
    }
    unsigned goal = BS_MIN(BS_MIN(BS_MAX(2 * run->running, 1), run->busy + wanted), BS_MAX_THREADS);
    while (run->running < goal)
        if (!start_thread(run))
            return false;
    return goal < BS_MAX_THREADS;
}

static bool is_writing(const bs_run_thread *thread)
{
    return bs_worker_written_device(thread->worker) != 0;
}

/* A write, or a read at idle priority, may be waiting its turn at a device that serves other requests. */
static bool has_answered(bs_run_thread *thread, bool is_ending)
{
    if (!bs_worker_is_in_same_call(thread->worker))
        return !thread->is_paused;
    bs_device device = { bs_worker_written_device(thread->worker) };
    if (device.number == 0) {
        if (!thread->run->scheduler->job->is_scrubbing || is_ending)
            return false;
        device.number = thread->queue->device->number;
    }
    int64_t before = thread->request_count;
    thread->request_count = bs_device_count_requests(&device);
    return thread->request_count != before;
}

static void update_silence(bs_volume_queue *queue, int64_t elapsed_ms)
{
    queue->silent_ms = queue->workers > 0 && !queue->has_answered ? queue->silent_ms + elapsed_ms : 0;
    queue->has_answered = false;
}

/* Gives up the lock while it cleans up. */
static bool abandon(bs_run_thread **link, bool is_stall)
{
    bs_run_thread *thread = *link;
    bs_run_state *run = thread->run;
    bs_volume_queue *queue = thread->queue;
    const char *path = queue != NULL ? bs_worker_abandon(thread->worker, queue->silent_ms) : NULL;
    if (path == NULL)
        return false;
    *link = thread->next;
    queue->is_stalled = true;
    bs_end_item(thread);
    run->running--;
    pthread_cond_signal(&run->has_work);

    pthread_mutex_unlock(&run->scheduler->lock);
    if (run->runner.mapper->cleanup != NULL)
        run->runner.mapper->cleanup(thread->state, &run->runner.context, NULL);
    if (is_stall) /* A worker writes to another volume than its queue's. */
        bs_job_add_stall(run->scheduler->job, is_writing(thread) ? 0 : bs_queue_volume_number(queue), path);
    bs_worker_free(thread->worker);
    pthread_mutex_lock(&run->scheduler->lock);
    return true;
}

static void abandon_stuck_threads(bs_run_state *run, int64_t elapsed_ms, bool is_ending)
{
    bs_scheduler *scheduler = run->scheduler;
    for (bs_run_thread *thread = run->threads; thread != NULL; thread = thread->next)
        if (thread->queue != NULL && has_answered(thread, is_ending))
            thread->queue->has_answered = true;
    for (size_t i = 0; i < scheduler->queue_count; i++)
        update_silence(bs_scheduler_queue(scheduler, i), elapsed_ms);

    for (bs_run_thread **link = &run->threads; *link != NULL;) {
        const bs_volume_queue *queue = (*link)->queue;
        int64_t silent_ms = queue != NULL ? queue->silent_ms : 0;
        bool is_stall = silent_ms >= bs_job_timeout_ms(scheduler->job);
        bool is_due =
            is_stall || (silent_ms >= GRACE_MS && (is_ending || queue->is_stalled) && !is_writing(*link));
        if (!is_due || !abandon(link, is_stall))
            link = &(*link)->next;
    }
}

/* Gives up the lock while it calls the job. Returns whether the run is being ended early. */
static bool poll_job(bs_run_state *run, bool shows_progress, bool flushes)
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
        bs_end_run(run);
    return is_ending;
}

/* The clock of wait_ms(). Tests can move bs_clock_steady_ms() on, which must not make a disk seem silent. */
static int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return bs_clock_ms(now);
}

static void wait_ms(bs_run_state *run, int64_t duration_ms)
{
    struct timespec deadline = bs_clock_deadline(CLOCK_MONOTONIC, duration_ms);
    pthread_cond_timedwait(&run->needs_supervisor, &run->scheduler->lock, &deadline);
}

static void supervise(bs_run_state *run, bool shows_progress)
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

static void open_run(bs_run_state *run, bs_scheduler *scheduler)
{
    bs_job *job = scheduler->job;
    unsigned threads = bs_store_threads(job->store);
    *run = (bs_run_state){ .scheduler = scheduler,
                           .wait_policy = bs_set_wait_policy((bs_wait_policy){ 0 }),
                           .max_busy = job->max_threads != 0 ? BS_MIN(threads, job->max_threads) : threads,
                           .has_work = PTHREAD_COND_INITIALIZER,
                           .has_room = PTHREAD_COND_INITIALIZER };
    bs_set_wait_policy(run->wait_policy);
    bs_cond_init_monotonic(&run->needs_supervisor);

    for (size_t i = 0; i < scheduler->queue_count; i++) {
        bs_volume_queue *queue = bs_scheduler_queue(scheduler, i);
        if (queue->path != NULL && bs_job_is_stalled(job, bs_queue_volume_number(queue), queue->path))
            queue->is_stalled = true;
    }
}

static void close_run(bs_run_state *run)
{
    for (bs_run_thread *thread = run->threads, *next; thread != NULL; thread = next) {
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
    bs_run_state run;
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
