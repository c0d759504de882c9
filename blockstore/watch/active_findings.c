#include "watch/active_findings.h"

#include "base/clock.h"
#include "base/thread.h"
#include "check/recheck.h"
#include "core/disk_call.h"

#include <string.h>

static void free_active(bs_active_finding *active)
{
    bs_strings_clear(&active->copy_paths);
    free(active);
}

void bs_active_findings_free(bs_active_findings *findings)
{
    for (size_t i = 0; i < BS_FINDING_BUCKETS; i++)
        for (bs_active_finding *active = findings->buckets[i], *next; active != NULL; active = next) {
            next = active->next;
            free_active(active);
        }
    pthread_mutex_destroy(&findings->lock);
}

static void set_hidden(bs_active_findings *findings, bs_active_finding *active, bool is_hidden)
{
    if (active->is_hidden == is_hidden)
        return;
    active->is_hidden = is_hidden;
    bs_problem problem = active->finding.problem;
    findings->shown[problem][active->finding.is_warning] += is_hidden ? -1 : 1;
    findings->revision++;
    if (problem == BS_PROBLEM_UNREADABLE && !active->finding.has_offset)
        findings->unreadable_paths += is_hidden ? -1 : 1;
    /* The check may have seen a state of the records that began and ended between two polls. */
    if (active->needs_verdict || problem == BS_PROBLEM_MISSING)
        findings->needs_index_check = true;
}

/* Disks that were retired one after another share a path. */
static uint64_t key_of(const bs_finding_data *finding, const char *path)
{
    uint64_t kind = (uint64_t)finding->problem << 2 | (uint64_t)bs_finding_needs_verdict(finding) << 1 |
                    finding->is_warning;
    return bs_fingerprint(bs_fingerprint_text(0, path) + kind,
                          finding->problem == BS_PROBLEM_RETIRED ? finding->volume : 0);
}

static bool is_of_half(const bs_finding_data *data)
{
    return data->problem == BS_PROBLEM_MISSING_META || data->problem == BS_PROBLEM_ORPHAN_META ||
           data->problem == BS_PROBLEM_SPLIT_PAIR ||
           (data->problem == BS_PROBLEM_TORN && data->meta == BS_FILE_OTHER);
}

/* Only what lies in a block tree has a pool. */
static bool is_of_volume_check(const bs_finding_data *data)
{
    return data->problem == BS_PROBLEM_MISMATCHED_VOLUME || data->problem == BS_PROBLEM_OUTSIDE ||
           data->problem == BS_PROBLEM_STALE_CACHE ||
           (data->problem == BS_PROBLEM_WRONG_OWNER && data->pool == NULL);
}

static bool add_copy_paths(bs_strings *paths, const bs_finding_data *data)
{
    char directory[PATH_MAX], path[PATH_MAX];
    for (size_t i = 0; data->copies != NULL && i < data->count; i++) {
        bs_path_join(path, bs_location_path(&data->copies[i], directory), data->name);
        if (!bs_strings_add(paths, path))
            return false;
    }
    return data->meta_place == NULL || bs_strings_add(paths, bs_meta_place_path(data->meta_place, path));
}

/* NULL when memory is out. */
static bs_active_finding *new_active(uint64_t key, const bs_finding_data *data, const bs_finding *finding)
{
    char directory[PATH_MAX];
    bs_active_finding model = { .key = key,
                                .finding = *finding,
                                .directory_hash =
                                    bs_fingerprint_text(0, bs_finding_directory(data, directory)),
                                .is_of_directory = data->name == NULL,
                                .is_of_half = is_of_half(data),
                                .is_of_volume_check = is_of_volume_check(data),
                                .needs_verdict = bs_finding_needs_verdict(data),
                                .volume = data->volume,
                                .directory = data->directory,
                                .is_hidden = true };
    const char **strings[] = { &model.finding.path, &model.finding.detail, &model.finding.name,
                               &model.finding.pool, &model.finding.volume, &model.directory };
    size_t size = 0;
    for (size_t i = 0; i < BS_COUNT(strings); i++)
        size += *strings[i] != NULL ? strlen(*strings[i]) + 1 : 0;
    bs_active_finding *active = malloc(sizeof *active + size);
    if (active == NULL)
        return NULL;
    char *next = active->text;
    for (size_t i = 0; i < BS_COUNT(strings); i++)
        if (*strings[i] != NULL) {
            const char *original = *strings[i];
            *strings[i] = next;
            next = stpcpy(next, original) + 1;
        }
    model.finding.advice = NULL;
    memcpy(active, &model, offsetof(bs_active_finding, text));
    if (add_copy_paths(&active->copy_paths, data))
        return active;
    free_active(active);
    return NULL;
}

static size_t *count_of(bs_active_findings *findings, const bs_finding *finding)
{
    return finding->is_warning ? &findings->warnings : &findings->errors[finding->problem];
}

static bool has_room(bs_active_findings *findings, const bs_finding *finding)
{
    if (*count_of(findings, finding) < BS_WATCH_MAX_FINDINGS)
        return true;
    if (!findings->has_warned)
        bs_log_printf(&findings->store->log, BS_LOG_WARNING,
                      "there are more than %d findings of one kind, and the rest are neither logged "
                      "nor counted; 'blockstore check' lists them all",
                      BS_WATCH_MAX_FINDINGS);
    findings->has_warned = true;
    return false;
}

/* Tells the host if the finding is new. *out is NULL when the table has no room for it. */
static bs_status add_or_unhide(bs_active_findings *findings, const bs_finding_data *data,
                               bs_active_finding **out, bs_error *err)
{
    BS_ASSERT_LOCKED(&findings->lock);
    bs_finding_text text;
    const bs_finding *finding = bs_finding_format(data, &text);
    uint64_t key = key_of(data, finding->path);
    bs_active_finding **link = &findings->buckets[key % BS_FINDING_BUCKETS];
    while (*link != NULL && (*link)->key != key)
        link = &(*link)->next;
    bool is_new = *link == NULL && has_room(findings, finding);
    if (is_new && (*link = new_active(key, data, finding)) == NULL)
        return bs_fail_memory(err);
    *count_of(findings, finding) += is_new;
    if ((*out = *link) != NULL)
        set_hidden(findings, *out, false);
    if (is_new && findings->options->on_finding != NULL)
        findings->options->on_finding(findings->options->payload, finding);
    return BS_OK;
}

struct fingerprinting {
    const char *path;
    uint64_t fingerprint;
};

static bs_status take_fingerprint(void *payload, size_t index, bs_error *err)
{
    (void)index;
    (void)err;
    struct fingerprinting *file = payload;
    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, file->path, &info, AT_SYMLINK_NOFOLLOW);
    file->fingerprint = result == 0 ? bs_fingerprint_file(0, &info) : (uint64_t)-result;
    return BS_OK;
}

/* Gives `if_stalled` for a file that does not answer. */
static uint64_t fingerprint_of(bs_store *store, const char *path, uint64_t if_stalled)
{
    bs_job job = BS_JOB(.store = store);
    struct fingerprinting file = { path, if_stalled };
    bs_for_each_volume(&job, &path, 1, take_fingerprint, &file, NULL);
    bs_job_finish(&job);
    return file.fingerprint;
}

bs_status bs_active_findings_raise(bs_active_findings *findings, const bs_finding_data *finding,
                                   bs_error *err)
{
    bs_active_finding *active = NULL;
    pthread_mutex_lock(&findings->lock);
    bs_status status = add_or_unhide(findings, finding, &active, err);
    if (active != NULL) {
        active->is_reported = active->is_confirmed_by_check = true;
        if (finding->verdict != NULL && !active->is_from_verdict) /* As in set_hidden(). */
            findings->needs_index_check = true;
        active->is_from_verdict = finding->verdict != NULL;
    }
    pthread_mutex_unlock(&findings->lock);
    return status;
}

bs_status bs_active_findings_raise_unreadable(bs_active_findings *findings, const bs_finding_data *finding,
                                              bs_error *err)
{
    bs_active_finding *active = NULL;
    char path[PATH_MAX];
    uint64_t fingerprint = fingerprint_of(findings->store, bs_finding_path(finding, path), 0);
    pthread_mutex_lock(&findings->lock);
    bs_status status = add_or_unhide(findings, finding, &active, err);
    if (active != NULL) {
        active->scrub_failed_ms = bs_clock_steady_ms();
        active->fingerprint = fingerprint;
    }
    pthread_mutex_unlock(&findings->lock);
    return status;
}

/* Removes each finding that neither a check nor the scrub confirms any more, and tells the host. */
static void remove_cleared(bs_active_findings *findings)
{
    BS_ASSERT_LOCKED(&findings->lock);
    for (size_t i = 0; i < BS_FINDING_BUCKETS; i++)
        for (bs_active_finding **link = &findings->buckets[i], *active; (active = *link) != NULL;) {
            if (active->is_confirmed_by_check || active->scrub_failed_ms != 0) {
                link = &active->next;
                continue;
            }
            *link = active->next;
            --*count_of(findings, &active->finding);
            set_hidden(findings, active, true);
            if (findings->options->on_cleared != NULL)
                findings->options->on_cleared(findings->options->payload, &active->finding);
            free_active(active);
        }
}

static void apply_resolution(bs_active_findings *findings, bs_active_finding *active,
                             bs_resolution resolution)
{
    if (resolution != BS_NOT_COVERED)
        set_hidden(findings, active, resolution == BS_UNREACHABLE_NOW);
    if (resolution != BS_RESOLVED)
        return;
    active->is_confirmed_by_check = false;
    if (active->scrub_failed_ms != 0 &&
        fingerprint_of(findings->store, active->finding.path, active->fingerprint) != active->fingerprint)
        active->scrub_failed_ms = 0;
}

void bs_active_findings_resolve(bs_active_findings *findings, bs_resolve_fn *resolve, void *payload)
{
    pthread_mutex_lock(&findings->lock);
    for (size_t i = 0; i < BS_FINDING_BUCKETS; i++)
        for (bs_active_finding *active = findings->buckets[i]; active != NULL; active = active->next) {
            if (!active->is_reported && resolve != NULL)
                apply_resolution(findings, active, resolve(payload, active));
            active->is_reported = false;
        }
    remove_cleared(findings);
    pthread_mutex_unlock(&findings->lock);
}

void bs_active_findings_clear_unreadable(bs_active_findings *findings, const char *directory,
                                         int64_t before_ms)
{
    uint64_t directory_hash = bs_fingerprint_text(0, directory);
    pthread_mutex_lock(&findings->lock);
    for (size_t i = 0; i < BS_FINDING_BUCKETS; i++)
        for (bs_active_finding *active = findings->buckets[i]; active != NULL; active = active->next)
            if (active->scrub_failed_ms < before_ms && active->directory_hash == directory_hash)
                active->scrub_failed_ms = 0;
    remove_cleared(findings);
    pthread_mutex_unlock(&findings->lock);
}

bs_status bs_active_findings_list_ids(bs_active_findings *findings, bs_scope *scope, bs_error *err)
{
    bs_status status = BS_OK;
    pthread_mutex_lock(&findings->lock);
    for (size_t i = 0; i < BS_FINDING_BUCKETS; i++)
        for (bs_active_finding *active = findings->buckets[i]; active != NULL; active = active->next)
            if (status == BS_OK && (active->finding.problem == BS_PROBLEM_DUPLICATE ||
                                    (scope->has_volumes && active->is_from_verdict)))
                status = bs_scope_add(scope, 0, NULL, active->finding.id, err);
    pthread_mutex_unlock(&findings->lock);
    return status;
}

void bs_active_findings_announce_scan(bs_active_findings *findings, const bs_summary *summary)
{
    pthread_mutex_lock(&findings->lock);
    if (findings->options->on_scanned != NULL)
        findings->options->on_scanned(findings->options->payload, summary);
    pthread_mutex_unlock(&findings->lock);
}
