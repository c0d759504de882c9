#include "watch/background_check.h"

#include "check/check.h"
#include "core/disk_call.h"

/* The places that a check has read or failed to read. They decide whether an unreported finding clears. */
struct coverage {
    bs_background_check *check;
    bs_tracked_volumes volumes;
    bs_set listed;               /* The hashes of the scope's directories. */
    bs_strings unreadable_paths; /* Volumes and directories. */
    bs_set unreadable_ids;
    bs_set busy; /* The hashes of ids, and of the directories of strays. */
    bool is_busy_outside_trees;
    bool lacks_memory;
};

static uint64_t hash_id(int64_t id)
{
    return bs_fingerprint(0, id);
}

static uint64_t hash_directory(const struct coverage *coverage, uint32_t number, const char *directory)
{
    char path[PATH_MAX] = "";
    const bs_tracked_volume *volume = bs_tracked_volumes_find(&coverage->volumes, number);
    if (volume != NULL)
        bs_path_join(path, volume->layout.path, directory);
    return bs_fingerprint_text(0, path);
}

static void on_finding(void *payload, const bs_finding_data *finding)
{
    char path[PATH_MAX];
    struct coverage *coverage = payload;
    if (bs_finding_is_failure(finding))
        coverage->lacks_memory |= !(
            finding->has_block ? bs_set_add(&coverage->unreadable_ids, hash_id(finding->block.id))
                               : bs_strings_add(&coverage->unreadable_paths, bs_finding_path(finding, path)));
    coverage->lacks_memory |= bs_active_findings_raise(coverage->check->findings, finding, NULL) != BS_OK;
}

static void on_busy(void *payload, uint32_t volume, const char *directory, int64_t id)
{
    struct coverage *coverage = payload;
    if (directory == NULL) {
        coverage->is_busy_outside_trees = true;
        return;
    }
    coverage->lacks_memory |=
        !bs_set_add(&coverage->busy, id != 0 ? hash_id(id) : hash_directory(coverage, volume, directory));
    coverage->lacks_memory |= bs_dir_set_add(&coverage->check->busy, volume, directory, NULL) != BS_OK;
}

static bool is_below_unreadable_path(const struct coverage *coverage, const char *path)
{
    for (size_t i = 0; i < coverage->unreadable_paths.count; i++) {
        const char *rest = bs_path_within(path, coverage->unreadable_paths.items[i]);
        if (rest != NULL && rest[0] != '\0')
            return true;
    }
    return false;
}

static bool is_unreachable(const struct coverage *coverage, const bs_active_finding *active)
{
    for (size_t i = 0; i < active->copy_paths.count; i++)
        if (is_below_unreadable_path(coverage, active->copy_paths.items[i]))
            return true;
    return is_below_unreadable_path(coverage, active->finding.path) ||
           (active->finding.has_id && bs_set_has(&coverage->unreadable_ids, hash_id(active->finding.id)));
}

/* Whether the check would have reported the finding, if it still held. */
static bool is_covered(const struct coverage *coverage, const bs_active_finding *active)
{
    const bs_background_check *check = coverage->check;
    bool is_listed = bs_set_has(&coverage->listed, active->directory_hash);
    if (active->is_of_volume_check)
        return (check->is_full || check->scope.has_volumes) && !coverage->is_busy_outside_trees;
    if (check->is_full || active->is_of_half)
        return true;
    if (active->needs_verdict)
        return check->scope.has_all_records || check->scope.has_volumes || is_listed;
    switch (active->finding.problem) {
    case BS_PROBLEM_OFFLINE:
    case BS_PROBLEM_STALLED:
    case BS_PROBLEM_RETIRED:
    case BS_PROBLEM_DUPLICATE:
        return true;
    case BS_PROBLEM_MISSING:
        return check->scope.has_all_records;
    case BS_PROBLEM_UNREADABLE: /* Any other name may be a subdirectory, which only a full scan enters. */
        return is_listed && (active->finding.has_id || active->is_of_directory);
    default:
        return is_listed;
    }
}

static bs_resolution resolve(void *payload, const bs_active_finding *active)
{
    const struct coverage *coverage = payload;
    bs_background_check *check = coverage->check;
    if (!is_covered(coverage, active)) {
        /* The verdict behind a `bad-meta` or `length-mismatch` has gone, but a listing may still confirm the
         * finding. So its directory is checked next, as a busy one is. */
        if (active->is_from_verdict && (check->scope.has_all_records || check->scope.has_volumes) &&
            bs_dir_set_add(&check->busy, active->volume, active->directory, NULL) != BS_OK)
            check->findings->needs_index_check = true;
        return BS_NOT_COVERED;
    }
    if (is_unreachable(coverage, active))
        return BS_UNREACHABLE_NOW;
    bool is_busy = (!active->is_of_directory || active->finding.problem == BS_PROBLEM_WRONG_OWNER) &&
                   bs_set_has(&coverage->busy,
                              active->finding.id != 0 ? hash_id(active->finding.id) : active->directory_hash);
    return is_busy ? BS_NOT_COVERED : BS_RESOLVED;
}

static bs_status run_check(struct coverage *coverage, bs_job *job, bs_error *err)
{
    bs_background_check *check = coverage->check;
    const bs_watch_options *options = check->findings->options;
    BS_TRY(bs_tracked_volumes_open(job, options->volumes, options->volume_count, &coverage->volumes, err));
    if (!check->is_full) {
        check->scope.is_whole = true;
        BS_TRY(bs_active_findings_list_ids(check->findings, &check->scope, err));
        BS_EACH (const bs_dir_ref, directory, &check->scope.directories)
            coverage->lacks_memory |=
                !bs_set_add(&coverage->listed, hash_directory(coverage, directory->volume, directory->path));
    }
    BS_TRY(bs_check_run(job, &coverage->volumes, check->is_full ? NULL : &check->scope, false, err));

    /* The files of a disk that was unmounted meanwhile were not found, but have not gone. */
    BS_EACH (const bs_tracked_volume, volume, &coverage->volumes)
        if (!bs_volume_is_mounted(job, &volume->layout))
            coverage->lacks_memory |= !bs_strings_add(&coverage->unreadable_paths, volume->layout.path);
    return coverage->lacks_memory ? bs_fail_memory(err) : BS_OK;
}

bs_status bs_background_check_run(void *payload, bs_error *err)
{
    bs_background_check *check = payload;
    struct coverage coverage = { .check = check };
    bs_job job =
        BS_JOB(.store = check->findings->store, .is_watching = check->is_watching, .conf = check->conf,
               .halves = &check->halves, .on_finding = on_finding, .on_busy = on_busy,
               .must_stop = &check->thread.must_stop, .options.payload = &coverage);
    bs_status status = run_check(&coverage, &job, err);
    bs_active_findings_resolve(check->findings, status == BS_OK ? resolve : NULL, &coverage);
    if (status == BS_OK && check->is_full)
        bs_active_findings_announce_scan(check->findings, &job.summary);

    bs_job_finish(&job);
    bs_tracked_volumes_free(&coverage.volumes);
    bs_strings_clear(&coverage.unreadable_paths);
    bs_set_free(&coverage.listed);
    bs_set_free(&coverage.unreadable_ids);
    bs_set_free(&coverage.busy);
    return status;
}
