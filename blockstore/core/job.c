#include "core/job.h"

#include "base/worker.h"
#include "volume/disk_replica.h"

#include <string.h>
#include <xxhash.h>

void bs_job_finish(bs_job *job)
{
    bs_set_free(&job->reported);
    bs_set_free(&job->departed);
    bs_set_free(&job->incomplete);
    bs_dir_set_clear(&job->unversioned);
    bs_strings_clear(&job->stalled);
    free(job->counts_by_volume.items);
    pthread_mutex_destroy(&job->lock);
}

const bs_conf *bs_job_conf(const bs_job *job)
{
    return job->conf != NULL ? job->conf : job->store->conf;
}

bool bs_job_has_departed(const bs_job *job, uint32_t volume)
{
    return bs_set_has(&job->departed, volume);
}

bool bs_job_is_incomplete_on(bs_job *job, uint32_t volume)
{
    pthread_mutex_lock(&job->lock);
    bool is_incomplete = bs_set_has(&job->incomplete, volume);
    pthread_mutex_unlock(&job->lock);
    return is_incomplete;
}

/* What a thread sets aside while it runs the job's callbacks, which may call the library themselves. */
struct caller {
    const char *guarded_volume;
    bs_wait_policy wait_policy;
};

static struct caller begin_callbacks(bs_job *job)
{
    pthread_mutex_lock(&job->lock);
    return (struct caller){ bs_worker_guard(NULL), bs_set_wait_policy((bs_wait_policy){ 0 }) };
}

static void end_callbacks(bs_job *job, struct caller caller)
{
    bs_worker_guard(caller.guarded_volume);
    bs_set_wait_policy(caller.wait_policy);
    pthread_mutex_unlock(&job->lock);
}

static uint64_t key_of(const bs_finding_data *finding)
{
    char path[PATH_MAX];
    bs_finding_path(finding, path);
    return XXH3_64bits_withSeed(path, strlen(path), finding->problem);
}

bool bs_job_has_finding(bs_job *job, const bs_finding_data *finding)
{
    pthread_mutex_lock(&job->lock);
    bool was_reported = bs_set_has(&job->reported, key_of(finding));
    pthread_mutex_unlock(&job->lock);
    return was_reported;
}

static void count_by_volume(bs_job *job, const bs_finding_data *finding)
{
    BS_EACH (bs_finding_count, known, &job->counts_by_volume)
        if (known->volume == finding->volume && known->problem == finding->problem &&
            known->is_warning == finding->is_warning) {
            known->count++;
            return;
        }
    bs_finding_count *first = BS_PUSH(&job->counts_by_volume);
    if (first != NULL)
        *first = (bs_finding_count){ finding->volume, finding->problem, finding->is_warning, 1 };
}

static void count_and_report(bs_job *job, const bs_finding_data *finding)
{
    bs_finding_text text;
    job->counts[finding->problem]++;
    ++*(finding->is_warning ? &job->summary.warnings : &job->summary.errors);
    job->summary.incomplete += finding->problem == BS_PROBLEM_UNREADABLE || bs_finding_is_failure(finding);
    if (bs_finding_is_failure(finding))
        (void)bs_set_add(&job->incomplete, finding->volume);
    if (finding->verdict == NULL && !bs_finding_is_failure(finding) &&
        finding->problem != BS_PROBLEM_RETIRED && !bs_problem_is_of_request(finding->problem))
        count_by_volume(job, finding);
    if (job->on_finding != NULL)
        job->on_finding(job->options.payload, finding);
    bs_finding_data for_host = *finding;
    for_host.is_from_evacuation = job->is_evacuating;
    if (job->options.on_finding != NULL)
        job->options.on_finding(job->options.payload, bs_finding_format(&for_host, &text));
}

void bs_job_add_finding(bs_job *job, const bs_finding_data *finding)
{
    uint64_t key = key_of(finding);
    struct caller caller = begin_callbacks(job);
    /* Disks that were retired one after another share a path. */
    if (finding->problem == BS_PROBLEM_RETIRED || !bs_set_has(&job->reported, key)) {
        (void)bs_set_add(&job->reported, key); /* Without memory, the finding may be reported twice. */
        count_and_report(job, finding);
    }
    end_callbacks(job, caller);
}

void bs_job_add_failure(bs_job *job, bs_finding_data where, bs_problem problem, const bs_error *cause)
{
    where.problem = problem;
    where.is_warning = false;
    where.cause = cause;
    bs_job_add_finding(job, &where);
}

void bs_job_add_unreadable(bs_job *job, bs_finding_data where, int errnum)
{
    bs_error cause;
    bs_error_system(&cause, errnum, "cannot read it");
    bs_job_add_failure(job, where, BS_PROBLEM_UNREADABLE, &cause);
}

void bs_job_add_verdicts(bs_job *job, bs_finding_data where, const bs_record *record)
{
    if (!record->has_history)
        return;
    const bs_history *history = &record->history;
    const bs_problem problems[] = { history->fault.problem,
                                    history->changed ? BS_PROBLEM_CHANGED : BS_PROBLEM_NONE,
                                    history->read_error.errnum != 0 ? BS_PROBLEM_UNREADABLE
                                                                    : BS_PROBLEM_NONE };
    where.verdict = record;
    for (size_t i = 0; i < BS_COUNT(problems); i++) {
        char name[BS_BLOCK_NAME_SIZE];
        bool is_of_meta = problems[i] == BS_PROBLEM_BAD_META && record->meta != BS_FILE_OTHER;
        where.name = bs_block_file_name(&(bs_block_file){ record->block.id, record->block.genstamp,
                                                          is_of_meta ? record->meta : BS_FILE_DATA },
                                        name);
        where.problem = problems[i];
        if (problems[i] != BS_PROBLEM_NONE)
            bs_job_add_finding(job, &where);
    }
}

void bs_job_add_missing(bs_job *job, bs_finding_data where)
{
    char name[BS_BLOCK_NAME_SIZE];
    where.problem = BS_PROBLEM_MISSING;
    where.name = bs_block_data_name(where.block.id, name);
    bs_job_add_finding(job, &where);
}

int64_t bs_job_timeout_ms(const bs_job *job)
{
    return job->timeout_ms != 0 ? job->timeout_ms : job->store->disk_timeout_ms;
}

bs_status bs_job_fail_stalled(const bs_job *job, const char *path, bs_error *err)
{
    return bs_fail_hint(err, BS_IO,
                        "the disk may be failing: look at the kernel log (dmesg). If it is only slow, "
                        "raise " BS_DISK_TIMEOUT_KEY,
                        "%s has not answered for %g s", path, (double)bs_job_timeout_ms(job) / 1000);
}

void bs_job_add_stall(bs_job *job, uint32_t volume, const char *path)
{
    bs_error cause;
    pthread_mutex_lock(&job->lock);
    if (!bs_strings_contain(&job->stalled, path))
        (void)bs_strings_add(&job->stalled, path); /* Without memory, bs_volume_is_stuck() still knows. */
    job->has_stalls = true;
    pthread_mutex_unlock(&job->lock);
    bs_job_fail_stalled(job, path, &cause);
    bs_job_add_failure(job, (bs_finding_data){ .volume = volume, path, "" }, BS_PROBLEM_STALLED, &cause);
}

bool bs_job_is_stalled(bs_job *job, uint32_t volume, const char *path)
{
    bool is_stalled = false;
    if (job->has_stalls) {
        pthread_mutex_lock(&job->lock);
        is_stalled = bs_strings_contain(&job->stalled, path);
        pthread_mutex_unlock(&job->lock);
    }
    if (is_stalled || !bs_volume_is_stuck(path, bs_job_timeout_ms(job)))
        return is_stalled;
    bs_job_add_stall(job, volume, path);
    return true;
}

void bs_job_add_busy(bs_job *job, uint32_t volume, const char *directory, int64_t id)
{
    struct caller caller = begin_callbacks(job);
    if (job->on_busy != NULL)
        job->on_busy(job->options.payload, volume, directory, id);
    end_callbacks(job, caller);
}

void bs_job_count(bs_job *job, int64_t *field, int64_t amount)
{
    pthread_mutex_lock(&job->lock);
    *field += amount;
    pthread_mutex_unlock(&job->lock);
}

bool bs_job_show_progress(void *payload, const bs_progress *progress)
{
    bs_job *job = payload;
    struct caller caller = begin_callbacks(job);
    if (progress != NULL)
        job->progress = *progress;
    if (job->options.on_progress != NULL ? !job->options.on_progress(job->options.payload, &job->progress)
                                         : job->must_stop != NULL && *job->must_stop)
        job->is_cancelled = true;
    end_callbacks(job, caller);
    return !job->is_cancelled;
}

bool bs_job_poll_cancelled(bs_job *job)
{
    return job->is_cancelled || !bs_job_show_progress(job, NULL);
}

static bs_status check_cancelled(void *job)
{
    return bs_job_poll_cancelled(job) ? BS_CANCELLED : BS_OK;
}

bs_wait_policy bs_job_wait_policy(bs_job *job)
{
    return (bs_wait_policy){ check_cancelled, job };
}
