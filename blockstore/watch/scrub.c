#include "watch/scrub.h"

#include "base/clock.h"
#include "check/check.h"
#include "check/verify_queue.h"
#include "core/disk_call.h"
#include "core/reconcile.h"
#include "watch/volume_poll.h"

#include <inttypes.h>

enum {
    MIN_BYTES_PER_SECOND = 1 << 20, /* A small volume is finished early, and the scrub then sleeps. */
    SLACK = 10,                /* One part in this many of the period is kept for growth and busy disks. */
    RESCHEDULE_MS = 60 * 1000, /* How often new directories and others' verdicts are picked up. */
    RETRY_MS = 60 * 60 * 1000, /* For a directory that could not be listed. */
    BATCH_SECONDS = 10 * 60,   /* A batch takes no more directories once it would take this long to read. */
    RESTART_MS = 60 * 1000,    /* The wait before a scrub that has failed is started again. */
};

bs_scrub_plan bs_scrub_plan_for(int64_t bytes, int64_t period_ms, int64_t max_per_second)
{
    int64_t aim_ms = period_ms - period_ms / SLACK;
    double needed = (double)bytes * 1000 / (double)aim_ms + 1;
    bs_scrub_plan plan = { .needed_per_second = (int64_t)BS_MIN(needed, 1e18) };
    plan.bytes_per_second = BS_MIN(BS_MAX(plan.needed_per_second, MIN_BYTES_PER_SECOND), max_per_second);
    /* All directories may become due at once, and the last one must still be read within the period. */
    double pass_ms = (double)bytes * 1000 / (double)plan.bytes_per_second;
    plan.due_after_ms = pass_ms < (double)aim_ms ? aim_ms - (int64_t)pass_ms : 0;
    return plan;
}

/* A snapshot of a volume's directories, with the rate for their size. */
struct schedule {
    bs_aged_keys directories; /* The oldest last. */
    bs_scrub_plan plan;
    int64_t made_ms, bytes_per_directory;
};

static void warn_if_too_slow(bs_scrub *scrub, int64_t bytes, const bs_scrub_plan *plan)
{
    double pass_ms = (double)bytes * 1000 / (double)plan->bytes_per_second;
    double period_ms = (double)scrub->findings->options->scrub_period_ms;
    if (scrub->has_warned || pass_ms <= period_ms)
        return;
    scrub->has_warned = true;
    bs_log_printf(&scrub->findings->store->log, BS_LOG_WARNING,
                  "at its cap of %" PRId64 " bytes a second, the scrub of %s takes %.1f times its period; "
                  "raise the rate to %" PRId64 "k, or lengthen the period",
                  plan->bytes_per_second, scrub->tracked.layout.path, pass_ms / period_ms,
                  plan->needed_per_second / 1024 + 1);
}

static bs_status make_schedule(bs_scrub *scrub, struct schedule *out, bs_error *err)
{
    const bs_watch_options *options = scrub->findings->options;
    int64_t bytes = 0, oldest_ms = 0;
    out->directories.count = 0;
    out->made_ms = bs_clock_steady_ms();
    BS_TRY(bs_list_directories_by_age(scrub->findings->store->index, &scrub->tracked, NULL, &out->directories,
                                      &bytes, err));
    BS_EACH (const bs_aged_key, directory, &out->directories)
        oldest_ms = directory->verified_ms != 0 ? directory->verified_ms : oldest_ms;
    scrub->oldest_ms = oldest_ms;
    if (options->flags & BS_WATCH_NO_SCRUB) {
        out->directories.count = 0;
        return BS_OK;
    }
    out->bytes_per_directory = bytes / (int64_t)BS_MAX(out->directories.count, 1);
    out->plan = bs_scrub_plan_for(bytes, options->scrub_period_ms, options->scrub_bytes_per_second);
    scrub->bytes_per_second = out->plan.needed_per_second;
    warn_if_too_slow(scrub, bytes, &out->plan);
    return BS_OK;
}

/* Directories that are verified together, so that their small replicas can be read in disk order. */
struct batch {
    bs_scrub *scrub;
    bs_scope scope;
    int64_t replicas;
    bs_strings unreadable; /* Directories that could not be read, with "" for the whole volume. */
    bool has_bad_verdicts, lacks_memory;
};

/* Raises only the files that cannot be read. The background check reports the other problems, from the index
 * or from names and sizes. A block that is missing from a peer store's volume is left to that store. */
static void on_finding(void *payload, const bs_finding_data *finding)
{
    struct batch *batch = payload;
    batch->has_bad_verdicts |= finding->verdict != NULL;
    if (bs_finding_is_failure(finding))
        batch->lacks_memory |=
            finding->has_block
                ? bs_active_findings_raise_unreadable(batch->scrub->findings, finding, NULL) != BS_OK
                : !bs_strings_add(&batch->unreadable, finding->directory);
}

static bs_status read_batch(struct batch *batch, int64_t bytes_per_second, bs_error *err)
{
    bs_scrub *scrub = batch->scrub;
    bs_job_options options = {
        .payload = batch,
        .bytes_per_second = bytes_per_second,
        /* After a restart, this skips the replicas of the batch that were already verified. */
        .older_than_ms = scrub->findings->options->scrub_period_ms / SLACK,
    };
    bs_job job =
        BS_JOB(.store = scrub->findings->store, .options = options, .max_threads = 1, .is_scrubbing = true,
               .must_stop = &scrub->thread.must_stop, .on_finding = on_finding);
    bs_status status =
        bs_check_run(&job, &(bs_tracked_volumes){ &scrub->tracked, 1, 1 }, &batch->scope, true, err);
    if (status == BS_OK && !bs_volume_is_mounted(&job, &scrub->tracked.layout))
        batch->lacks_memory |= !bs_strings_add(&batch->unreadable, "");
    bs_job_finish(&job);
    if (batch->has_bad_verdicts) /* The poll misses them if as many others have cleared meanwhile. */
        scrub->findings->needs_index_check = true;
    return status == BS_OK && batch->lacks_memory ? bs_fail_memory(err) : status;
}

static bool was_read(const struct batch *batch, const bs_dir_ref *directory)
{
    return !bs_strings_contain(&batch->unreadable, "") &&
           !bs_strings_contain(&batch->unreadable, directory->path);
}

/* A directory counts as verified even if some replicas were unreadable. They are retried in the next pass. */
static bs_status mark_verified(bs_reconciler *reconciler, void *payload)
{
    const struct batch *batch = payload;
    BS_EACH (const bs_dir_ref, named, &batch->scope.directories) {
        bs_directory directory;
        bs_status status = was_read(batch, named)
                               ? bs_directory_find(reconciler->txn, named->volume, named->path, &directory)
                               : BS_NOT_FOUND;
        directory.verified_ms = reconciler->now_ms;
        if (status != BS_NOT_FOUND)
            BS_TRY(status == BS_OK ? bs_directory_put(reconciler->txn, &directory) : status);
    }
    return BS_OK;
}

static bs_status scrub_batch(struct batch *batch, int64_t bytes_per_second, bs_error *err)
{
    bs_scrub *scrub = batch->scrub;
    int64_t started_ms = bs_clock_steady_ms();
    BS_TRY(read_batch(batch, bytes_per_second, err));
    BS_EACH (const bs_dir_ref, directory, &batch->scope.directories) {
        char path[PATH_MAX];
        bs_path_join(path, scrub->tracked.layout.path, directory->path);
        if (was_read(batch, directory))
            bs_active_findings_clear_unreadable(scrub->findings, path, started_ms);
    }
    return bs_reconciler_run(scrub->findings->store->index, mark_verified, batch, err);
}

/* A time in the future is from a clock that has been set back since. */
static bool is_due(const bs_aged_key *due, const bs_scrub_plan *plan)
{
    int64_t age_ms = bs_clock_wall_ms() - due->verified_ms;
    return due->verified_ms == 0 || age_ms >= plan->due_after_ms || age_ms < 0;
}

/* Takes due directories off the end of `order`. A directory's record has no size, so this assumes that all
 * have the same. */
static bs_status fill_batch(struct batch *batch, bs_txn *txn, bs_aged_keys *order,
                            const struct schedule *schedule)
{
    int64_t max_bytes =
        BS_MIN(schedule->plan.bytes_per_second, BS_MAX_BATCH_BYTES / BATCH_SECONDS) * BATCH_SECONDS;

    bs_dir_set *directories = &batch->scope.directories;
    while (order->count > 0 && batch->replicas < BS_MAX_BATCH_REPLICAS &&
           (int64_t)directories->count * schedule->bytes_per_directory < max_bytes) {
        const bs_aged_key *next = &order->items[--order->count];
        bs_directory directory;
        bs_status status = is_due(next, &schedule->plan)
                               ? bs_directory_get(txn, (uint32_t)next->key, &directory)
                               : BS_NOT_FOUND;
        if (status == BS_NOT_FOUND || (status == BS_OK && directory.gone_ms != 0))
            continue;
        BS_TRY(status == BS_OK ? bs_dir_set_add(directories, directory.volume, directory.path, txn->err)
                               : status);
        batch->replicas += directory.count;
    }
    return BS_OK;
}

static bs_status scrub_next_batch(bs_scrub *scrub, bs_aged_keys *order, const struct schedule *schedule,
                                  bool *has_read, bool *was_unreadable, bs_error *err)
{
    struct batch batch = { scrub, .scope.is_whole = true };
    bs_txn txn;
    BS_TRY(bs_txn_read(scrub->findings->store->index, &txn, err));
    bs_status status = bs_txn_end(&txn, fill_batch(&batch, &txn, order, schedule));
    if (status == BS_OK && batch.scope.directories.count > 0) {
        status = scrub_batch(&batch, schedule->plan.bytes_per_second, err);
        *has_read = true;
        *was_unreadable |= batch.unreadable.count > 0;
    }
    bs_scope_clear(&batch.scope);
    bs_strings_clear(&batch.unreadable);
    return status;
}

/* A pass keeps its initial order, or a stream of new directories would starve the old ones. The rate follows
 * the latest schedule. */
static bs_status make_pass(bs_scrub *scrub, bs_aged_keys *order, struct schedule *schedule,
                           bool *was_unreadable, bs_error *err)
{
    bool has_read = false;
    while (order->count > 0 && !scrub->thread.must_stop) {
        BS_TRY(scrub_next_batch(scrub, order, schedule, &has_read, was_unreadable, err));
        if (bs_clock_steady_ms() - schedule->made_ms >= RESCHEDULE_MS)
            BS_TRY(make_schedule(scrub, schedule, err));
    }
    return has_read ? make_schedule(scrub, schedule, err) : BS_OK;
}

static bs_status keep_scrubbing(bs_scrub *scrub, struct schedule *schedule, bs_error *err)
{
    while (!scrub->thread.must_stop) {
        BS_TRY(make_schedule(scrub, schedule, err));
        bs_aged_keys order = schedule->directories;
        schedule->directories = (bs_aged_keys){ 0 };
        bool was_unreadable = false;
        bs_status status = make_pass(scrub, &order, schedule, &was_unreadable, err);
        free(order.items);
        BS_TRY(status);

        int64_t slack_ms = scrub->findings->options->scrub_period_ms / SLACK;
        bs_background_thread_sleep_ms(&scrub->thread,
                                      BS_MIN(slack_ms / 2, was_unreadable ? RETRY_MS : RESCHEDULE_MS));
    }
    return BS_OK;
}

static bs_status run(void *payload, bs_error *err)
{
    bs_scrub *scrub = payload;
    struct schedule schedule = { 0 };
    bs_status status = keep_scrubbing(scrub, &schedule, err);
    if (status != BS_OK)
        bs_error_prefix(err, "cannot scrub %s", scrub->tracked.layout.path);
    free(schedule.directories.items);
    bs_layout_free(&scrub->tracked.layout);
    return status;
}

bs_scrub *bs_scrub_set_find(const bs_scrub_set *scrubs, uint32_t volume)
{
    for (size_t i = 0; i < scrubs->count; i++)
        if (scrubs->items[i]->volume == volume)
            return scrubs->items[i];
    return NULL;
}

static bs_status add_scrub(bs_scrub_set *scrubs, bs_active_findings *findings, uint32_t volume, bs_error *err)
{
    bs_scrub *scrub = malloc(sizeof *scrub), **slot = scrub != NULL ? BS_PUSH(scrubs) : NULL;
    if (slot == NULL) {
        free(scrub);
        return bs_fail_memory(err);
    }
    *scrub = (bs_scrub){ .volume = volume, .findings = findings };
    *slot = scrub;
    return BS_OK;
}

/* `tracked` is NULL when the volume is offline or cannot be read. */
static bs_status supervise(bs_scrub *scrub, bs_tracked_volume *tracked, bs_error *err)
{
    int64_t now_ms = bs_clock_steady_ms();
    uint64_t topology_hash = tracked != NULL ? bs_topology_hash(tracked) : 0;
    if (topology_hash != scrub->topology_hash)
        bs_background_thread_stop(&scrub->thread);
    bs_status status = scrub->thread.has_ended ? bs_background_thread_join(&scrub->thread, err) : BS_OK;
    if (status != BS_OK)
        scrub->not_before_ms = now_ms + RESTART_MS;
    if (scrub->thread.is_started || tracked == NULL || now_ms < scrub->not_before_ms)
        return status;
    scrub->topology_hash = topology_hash;
    scrub->tracked = *tracked;
    BS_TRY(bs_background_thread_start(&scrub->thread, run, scrub, err));
    tracked->layout = (bs_layout){ 0 }; /* The thread frees it. */
    return BS_OK;
}

bs_status bs_scrub_set_supervise(bs_scrub_set *scrubs, bs_active_findings *findings,
                                 bs_tracked_volumes *volumes, bs_error *err)
{
    BS_EACH (const bs_tracked_volume, tracked, volumes)
        if (bs_scrub_set_find(scrubs, tracked->number) == NULL)
            BS_TRY(add_scrub(scrubs, findings, tracked->number, err));
    for (size_t i = 0; i < scrubs->count; i++)
        BS_TRY(supervise(scrubs->items[i], bs_tracked_volumes_find(volumes, scrubs->items[i]->volume), err));
    return BS_OK;
}

void bs_scrub_set_close(bs_scrub_set *scrubs)
{
    for (size_t i = 0; i < scrubs->count; i++)
        bs_background_thread_stop(&scrubs->items[i]->thread);
    for (size_t i = 0; i < scrubs->count; i++) {
        bs_background_thread_join(&scrubs->items[i]->thread, NULL);
        free(scrubs->items[i]);
    }
    free(scrubs->items);
}
