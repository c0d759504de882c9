/* The public calls of a watch: open, close and step. watch.h explains the step. */
#include "watch/watch.h"

#include "base/clock.h"
#include "base/options.h"
#include "core/disk_call.h"
#include "core/publish.h"
#include "index/watched.h"
#include "scan/scan.h"
#include "watch/volume_poll.h"

#include <inttypes.h>

#define HOUR_MS ((int64_t)3600 * 1000)

enum {
    MIN_PERIOD_MS = 1000,   /* The shortest scan interval and scrub period. */
    GATHER_MS = 100,        /* The delay from an event to its batch. */
    TICK_MS = BS_RECENT_MS, /* The time between polls. An operation on a block ends within one tick. */
    CHECK_POLL_MS = 100,    /* How often to ask whether the background check has ended. */
    VOLUME_CHECK_MS = 5000, /* The least time between checks of the volumes. */
    /* The next full scan comes sooner after a failed check, past the inotify limit, and when some path was
     * unreadable. */
    SCAN_AFTER_FAILURE_MS = 10 * 1000,
    SCAN_PAST_LIMIT_MS = 60 * 1000,
    SCAN_UNREADABLE_MS = 15 * 60 * 1000,
    /* Those last two scans, and checks of the whole index or the volumes, first wait this many times their
     * last duration. */
    PAUSE_FACTOR = 10,
    MAX_INDEX_CHECK_PAUSE_MS = 30 * 1000,

    DIRECTORIES_PER_THREAD = 8, /* A batch gets one more thread for this many directories. */
    PUBLISH_MS = 10 * 1000,
    PUBLISH_CHANGES_MS = 1000, /* After a scan, or a change among the findings. */
};

static bs_status fill_defaults(bs_watch_options *options, const bs_conf *conf, bs_error *err)
{
    if (options->scan_interval_ms == 0)
        BS_TRY(bs_conf_get_duration_ms(conf, "blockstore.watch.scan.interval", 1000, 6 * HOUR_MS,
                                       &options->scan_interval_ms, err));
    if (options->scrub_bytes_per_second == 0)
        BS_TRY(bs_conf_get_bytes(conf, "blockstore.scrub.rate", 20 << 20, &options->scrub_bytes_per_second,
                                 err));
    if (options->scrub_period_ms == 0)
        BS_TRY(bs_conf_get_duration_ms(conf, "blockstore.scrub.period", 1000, 21 * 24 * HOUR_MS,
                                       &options->scrub_period_ms, err));
    return BS_OK;
}

/* Stores absolute paths, because the host may change its working directory. */
static bs_status add_volumes(bs_watch *watch, const char *const *paths, size_t count, bs_error *err)
{
    if (!bs_strings_add_all(&watch->volumes, paths, count))
        return bs_fail_memory(err);
    bs_job job = BS_JOB(.store = watch->store);
    bs_status status = count > 0 ? bs_resolve_volume_paths(&job, &watch->volumes, err) : BS_OK;
    bs_job_finish(&job);
    return status;
}

static bs_status read_options(bs_watch *watch, const bs_watch_options *given, bs_error *err)
{
    bs_watch_options *options = &watch->options;
    BS_TRY(bs_options_copy(options, sizeof *options, given, err));
    if ((options->flags & ~(uint32_t)BS_WATCH_NO_SCRUB) != 0)
        return bs_fail(err, BS_INVALID, "a watch's flags %#x hold one that is unknown", options->flags);
    BS_TRY(fill_defaults(options, watch->store->conf, err));
    if (options->scan_interval_ms < MIN_PERIOD_MS)
        return bs_fail(err, BS_INVALID,
                       "the scan interval (blockstore.watch.scan.interval) must be a second or more");
    if (options->scrub_period_ms < MIN_PERIOD_MS)
        return bs_fail(err, BS_INVALID,
                       "the scrub's period (blockstore.scrub.period) must be a second or more");
    if (options->scrub_bytes_per_second <= 0)
        return bs_fail(err, BS_INVALID, "the scrub's rate (blockstore.scrub.rate) must be above 0");

    BS_TRY(bs_require_texts(options->volumes, options->volume_count, "volumes", err));
    BS_TRY(add_volumes(watch, options->volumes, options->volume_count, err));
    options->volumes = (const char *const *)watch->volumes.items;
    return BS_OK;
}

/* Marks the named or configured volumes, so that they cannot be forgotten. Other tracked volumes can be. */
static bs_status mark_volumes(bs_watch *watch, const bs_conf *conf, bs_error *err)
{
    bs_list configured = { 0 };
    bs_status status = BS_OK;
    if (watch->options.volume_count == 0) {
        bs_strings_clear(&watch->volumes);
        status = bs_conf_get_data_dirs(conf, &configured, err);
    }
    if (status == BS_OK)
        status = add_volumes(watch, (const char *const *)configured.items, configured.count, err);
    bs_list_free(&configured);
    int old_fd = watch->marks_fd;
    BS_TRY(status);
    status = bs_watched_mark(watch->store->index, &watch->volumes, &watch->marks_fd, err);
    bs_fs_close(old_fd);
    return status;
}

/* Fails for a configuration that would make every step fail. */
static bs_status try_configuration(bs_watch *watch, const bs_conf *conf, bs_error *err)
{
    bs_volume_poll poll;
    bs_status status = bs_poll_volumes(watch->store, conf, &watch->options, &poll, err);
    bs_tracked_volumes_free(&poll.volumes);
    return status == BS_OK ? mark_volumes(watch, conf, err) : status;
}

/* Reports at the open any error that would otherwise make every step fail. */
static bs_status prepare(bs_watch *watch, const bs_watch_options *given, bs_error *err)
{
    BS_TRY(read_options(watch, given, err));
    BS_TRY(bs_store_open_sink(watch->store, err));
    return try_configuration(watch, watch->store->conf, err);
}

bs_status bs_watch_open(bs_store *store, const bs_watch_options *options, bs_watch **out, bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    BS_TRY(bs_refuse_in_on_change(err));
    bs_watch *watch = calloc(1, sizeof *watch);
    if (watch == NULL)
        return bs_fail_memory(err);
    watch->store = store;
    bs_store_ref(store);
    watch->marks_fd = watch->inotify.fd = -1;
    watch->findings.store = store;
    watch->findings.options = &watch->options;
    pthread_mutex_init(&watch->findings.lock, NULL);
    bs_status status = prepare(watch, options, err);
    if (status != BS_OK) {
        bs_watch_close(watch);
        return status;
    }
    watch->inotify = bs_inotify_open(&store->log);
    watch->inotify.needs_full_scan = true;
    watch->tick_ms = bs_clock_steady_ms();
    watch->check.findings = &watch->findings;
    *out = watch;
    return BS_OK;
}

void bs_watch_close(bs_watch *watch)
{
    if (watch == NULL)
        return;
    bs_background_thread_stop(&watch->check.thread);
    bs_scrub_set_close(&watch->scrubs);
    bs_background_thread_join(&watch->check.thread, NULL);
    bs_scope_clear(&watch->check.scope);
    bs_dir_set_clear(&watch->check.busy);
    bs_halves_clear(&watch->check.halves);
    bs_conf_free(watch->site_files.conf);
    bs_dir_set_clear(&watch->to_list);
    bs_dir_set_clear(&watch->listed_this_tick);
    bs_dir_set_clear(&watch->listed_last_tick);
    bs_dir_set_clear(&watch->to_check);
    bs_inotify_close(&watch->inotify);
    bs_active_findings_free(&watch->findings);
    bs_fs_close(watch->marks_fd);
    bs_store_unref(watch->store);
    bs_strings_clear(&watch->volumes);
    free(watch);
}

int bs_watch_fd(const bs_watch *watch)
{
    return watch->inotify.fd;
}

static bool is_scan_due(const bs_watch *watch, int64_t now_ms)
{
    const bs_inotify *inotify = &watch->inotify;
    if (watch->wants_scan || (watch->check.thread.is_started && watch->check.is_full))
        return false;
    if (watch->check_failed_ms != 0)
        return now_ms - watch->check_failed_ms >= SCAN_AFTER_FAILURE_MS;

    int64_t since_scan_ms = now_ms - watch->scan_ended_ms;
    bool has_paused = since_scan_ms >= watch->scan_pause_ms;
    bool has_unreadable_paths = inotify->has_gaps || watch->findings.unreadable_paths > 0;
    return since_scan_ms >= watch->options.scan_interval_ms ||
           (has_paused && watch->wants_scan_after_pause) ||
           (has_paused && inotify->past_limit > 0 && since_scan_ms >= SCAN_PAST_LIMIT_MS) ||
           (has_paused && has_unreadable_paths && since_scan_ms >= SCAN_UNREADABLE_MS);
}

/* The inotify watches are set before the scan, so that any change that the scan misses raises an event. */
static bs_status prepare_scan(bs_watch *watch, bs_job *job, const bs_volume_poll *poll, bs_error *err)
{
    watch->overflows += watch->inotify.has_overflowed;
    if (watch->inotify.has_overflowed && !watch->wants_scan)
        bs_log_printf(
            &watch->store->log, BS_LOG_WARNING,
            "events came faster than they were read, so everything is scanned again; if that happens "
            "often, raise the sysctl fs.inotify.max_queued_events");
    BS_TRY(bs_inotify_watch_all(&watch->inotify, job, &poll->volumes, err));
    watch->topology_hash = poll->topology_hash;
    watch->wants_scan = true;
    watch->wants_scan_after_pause = job->has_stalls; /* Some directories may have no watch. */
    return BS_OK;
}

static void warn_of_limit(bs_watch *watch)
{
    const bs_inotify *inotify = &watch->inotify;
    if (inotify->past_limit > 0 && inotify->fd >= 0 && !watch->has_warned_of_limit)
        bs_log_printf(&watch->store->log, BS_LOG_WARNING,
                      "no inotify watch is left for %" PRId64 " of %" PRId64
                      " directories, whose changes show only in timed scans; raise the sysctl "
                      "fs.inotify.max_user_watches",
                      inotify->past_limit, inotify->past_limit + (int64_t)inotify->watched.count);
    watch->has_warned_of_limit = inotify->past_limit > 0;
}

/* This scan reports nothing. The background check reports any directory that cannot be read. */
static bs_status list_batch(bs_watch *watch, bs_job *job, const bs_tracked_volumes *volumes, bs_error *err)
{
    bs_dir_set_sort_unique(&watch->to_list);
    if (watch->to_list.count == 0)
        return BS_OK;
    job->max_threads = (unsigned)(watch->to_list.count / DIRECTORIES_PER_THREAD + 1);
    BS_TRY(bs_scan_directories(&(bs_scan){ job, volumes, .shallow = true }, &watch->to_list, err));
    bs_dir_set_clear(&watch->to_list);
    return BS_OK;
}

/* A volume that stops answering, or answers again, changes the topology hash. But a slow disk may do that
 * often, so the full scan for it waits for the pause after the last scan. */
static void handle_unanswered(bs_watch *watch, const bs_volume_poll *poll)
{
    if (poll->unanswered_hash == watch->unanswered_hash)
        return;
    watch->unanswered_hash = poll->unanswered_hash;
    watch->topology_hash = poll->topology_hash;
    watch->wants_volume_check = watch->wants_scan_after_pause = true;
}

static bs_status tick(bs_watch *watch, const bs_volume_poll *poll, bs_error *err)
{
    watch->wants_index_check |= atomic_exchange(&watch->findings.needs_index_check, false) ||
                                poll->verdicts_hash != watch->verdicts_hash;
    watch->verdicts_hash = poll->verdicts_hash;
    /* The finding appears only once the full timeout has passed. */
    watch->wants_volume_check |=
        (poll->unanswered_hash != 0) != (watch->findings.shown[BS_PROBLEM_STALLED][false] > 0);

    BS_TRY(bs_dir_set_merge(&watch->to_check, &watch->listed_last_tick, err));
    bs_dir_set_clear(&watch->listed_last_tick);
    watch->listed_last_tick = watch->listed_this_tick;
    watch->listed_this_tick = (bs_dir_set){ 0 };
    return bs_inotify_list_growing(&watch->inotify, &watch->to_list, err);
}

static bs_status handle_poll(bs_watch *watch, bs_job *job, bs_volume_poll *poll, bool is_tick, bs_error *err)
{
    bs_inotify *inotify = &watch->inotify;
    handle_unanswered(watch, poll);
    BS_TRY(bs_inotify_drain_changed(inotify, job, &poll->volumes, &watch->to_list, err));
    watch->wants_scan_after_pause |= job->has_stalls;
    BS_TRY(bs_dir_set_merge(&watch->listed_this_tick, &watch->to_list, err));
    if (inotify->needs_full_scan || poll->topology_hash != watch->topology_hash ||
        is_scan_due(watch, bs_clock_steady_ms()))
        BS_TRY(prepare_scan(watch, job, poll, err));
    warn_of_limit(watch);
    if (is_tick)
        BS_TRY(tick(watch, poll, err));
    BS_TRY(list_batch(watch, job, &poll->volumes, err));
    /* The scrub takes its directories from the index, so it waits for the first scan. */
    return watch->scans > 0 ? bs_scrub_set_supervise(&watch->scrubs, &watch->findings, &poll->volumes, err)
                            : BS_OK;
}

static bs_status run_batch(bs_watch *watch, int64_t now_ms, bs_error *err)
{
    bool is_tick = now_ms >= watch->tick_ms;
    if (is_tick)
        watch->tick_ms = now_ms + TICK_MS;
    bs_volume_poll poll;
    bs_job job =
        BS_JOB(.store = watch->store, .timeout_ms = bs_step_timeout_ms(watch->store), .is_watching = true);
    bs_status status = bs_poll_volumes(watch->store, watch->site_files.conf, &watch->options, &poll, err);
    if (status == BS_OK)
        status = handle_poll(watch, &job, &poll, is_tick, err);
    bs_job_finish(&job);
    bs_tracked_volumes_free(&poll.volumes);
    watch->batch_ms = status == BS_OK ? 0 : watch->tick_ms; /* After a failure, wait for the next tick. */
    return status;
}

/* The background check must not be running, since it uses the configuration that this replaces. */
static void follow_site_files(bs_watch *watch, int64_t now_ms)
{
    bs_conf *conf;
    bs_error cause;
    const bs_log *log = &watch->store->log;
    bs_status status = bs_site_files_poll(&watch->site_files, watch->store, &conf, &cause);
    if (conf != NULL && (status = try_configuration(watch, conf, &cause)) == BS_OK) {
        bs_conf_free(watch->site_files.conf);
        watch->site_files.conf = conf;
        watch->batch_ms = now_ms;
        bs_log_printf(log, BS_LOG_INFO, "dfs.datanode.data.dir has changed, and the watch follows it");
        return;
    }
    bs_conf_free(conf);
    if (status == BS_INVALID || status == BS_LIMIT)
        bs_log_printf(log, BS_LOG_WARNING, "keeping the volumes of the earlier site files: %s",
                      cause.message);
    else if (status != BS_OK) /* That may pass, so the files are read again next time. */
        watch->site_files.signature = 0;
}

static bs_status start_check(bs_watch *watch, int64_t now_ms, bs_error *err)
{
    bs_background_check *check = &watch->check;
    bool checks_index = watch->wants_index_check && now_ms >= watch->index_check_not_before_ms;
    watch->wants_volume_check |= watch->scans > 0 && now_ms >= watch->volume_check_due_ms;
    bool has_work = watch->to_check.count > 0 || checks_index || watch->wants_volume_check;
    /* After a failure, only a full scan can tell what has been missed. */
    if (check->thread.is_started || !(watch->wants_scan || (has_work && watch->check_failed_ms == 0)))
        return BS_OK;
    if (watch->wants_volume_check)
        follow_site_files(watch, now_ms);
    bs_scope_clear(&check->scope);
    check->conf = watch->site_files.conf;
    check->is_watching = watch->scans > 0;
    check->is_full = watch->wants_scan;
    check->scope = (bs_scope){ .directories = watch->to_check,
                               .has_all_records = checks_index,
                               .has_volumes = watch->wants_volume_check };
    watch->to_check = (bs_dir_set){ 0 };
    watch->wants_index_check &= !checks_index && !check->is_full;
    watch->wants_scan = watch->wants_volume_check = false;
    watch->check_began_ms = now_ms;
    return bs_background_thread_start(&check->thread, bs_background_check_run, check, err);
}

static bs_status end_check(bs_watch *watch, int64_t now_ms, bs_error *err)
{
    bs_background_check *check = &watch->check;
    if (!check->thread.has_ended)
        return BS_OK;
    BS_TRY(bs_background_thread_join(&check->thread, err));
    BS_TRY(bs_dir_set_merge(&watch->listed_this_tick, &check->busy, err));
    bs_dir_set_clear(&check->busy);
    int64_t pause_ms = PAUSE_FACTOR * (now_ms - watch->check_began_ms);
    if (!check->is_full && check->scope.has_all_records) /* A dying disk brings new verdicts all the time. */
        watch->index_check_not_before_ms = now_ms + BS_MIN(pause_ms, MAX_INDEX_CHECK_PAUSE_MS);
    if (check->is_full || check->scope.has_volumes)
        watch->volume_check_due_ms =
            now_ms + (check->is_full ? VOLUME_CHECK_MS
                                     : BS_MAX(BS_MIN(pause_ms, MAX_INDEX_CHECK_PAUSE_MS), VOLUME_CHECK_MS));
    if (check->is_full) {
        watch->scan_ended_ms = now_ms;
        watch->scan_pause_ms = pause_ms;
        watch->check_failed_ms = 0;
        watch->scans++;
        watch->batch_ms = now_ms; /* The next batch starts the scrubs. */
    }
    return BS_OK;
}

static bs_status supervise_check(bs_watch *watch, bs_error *err)
{
    int64_t now_ms = bs_clock_steady_ms();
    bs_status status = end_check(watch, now_ms, err);
    if (status == BS_OK)
        status = start_check(watch, now_ms, err);
    if (status != BS_OK)
        watch->check_failed_ms = now_ms;
    return status;
}

static bs_status step(bs_watch *watch, int *timeout_ms, bs_error *err)
{
    int64_t now_ms = bs_clock_steady_ms();
    bs_inotify_read(&watch->inotify);
    if (watch->inotify.has_events && watch->batch_ms == 0)
        watch->batch_ms = now_ms + GATHER_MS;

    bool is_due = now_ms >= watch->tick_ms || (watch->batch_ms != 0 && now_ms >= watch->batch_ms);
    bs_status status = is_due ? run_batch(watch, now_ms, err) : BS_OK;
    if (status == BS_OK)
        status = supervise_check(watch, err);
    watch->failures += status != BS_OK;

    int64_t next_ms = watch->batch_ms != 0 ? BS_MIN(watch->batch_ms, watch->tick_ms) : watch->tick_ms;
    int64_t wait_ms = BS_MAX(next_ms - bs_clock_steady_ms(), 0);
    *timeout_ms = (int)(watch->check.thread.is_started ? BS_MIN(wait_ms, CHECK_POLL_MS) : wait_ms);
    return status;
}

/* A step does not wait for another writer of the index. The next one tries again. */
static bs_status give_up(void *payload)
{
    (void)payload;
    return BS_BUSY;
}

bs_status bs_watch_step(bs_watch *watch, int *timeout_ms, bs_error *err)
{
    BS_REQUIRE(timeout_ms, err);
    *timeout_ms = PUBLISH_CHANGES_MS;
    BS_REQUIRE(watch, err);
    BS_TRY(bs_store_check_open(watch->store, err));
    BS_TRY(bs_refuse_in_on_change(err));
    bs_wait_policy wait_policy = bs_set_wait_policy((bs_wait_policy){ give_up });
    bs_status status = step(watch, timeout_ms, err);
    bs_set_wait_policy(wait_policy);
    int64_t now_ms = bs_clock_steady_ms(), revision = watch->findings.revision + watch->scans;
    int64_t wait_ms = revision != watch->published_revision ? PUBLISH_CHANGES_MS : PUBLISH_MS;
    if (watch->published_ms == 0 || now_ms - watch->published_ms >= wait_ms) {
        bs_watch_publish(watch);
        watch->published_ms = now_ms;
        watch->published_revision = revision;
    }
    return status;
}
