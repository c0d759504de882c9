#include "core/public_job.h"

#include "base/options.h"
#include "core/publish.h"
#include "index/iterator.h"

struct outcome {
    const bs_job *job;
    const char *task;
    bs_status status;
};

static bs_status count_if_online(bs_txn *txn, const bs_catalog *catalog, const bs_record *record,
                                 bs_findings_by_severity *counts)
{
    bs_directory directory;
    bs_status status = bs_directory_get(txn, record->directory, &directory);
    const bs_volume_info *volume = status == BS_OK ? bs_catalog_volume(catalog, directory.volume) : NULL;
    if (volume != NULL && volume->status == BS_VOLUME_ONLINE) {
        counts->of[BS_PROBLEM_CORRUPT][false] += bs_record_verdict(record) == BS_VERDICT_CORRUPT;
        counts->of[BS_PROBLEM_CHANGED][false] += record->history.changed;
        counts->of[BS_PROBLEM_UNREADABLE][false] += bs_record_verdict(record) == BS_VERDICT_UNREADABLE;
    }
    return status == BS_NOT_FOUND ? BS_OK : status;
}

static bs_status count_bad_verdicts(const bs_store *store, const bs_catalog *catalog,
                                    bs_findings_by_severity *counts, bs_error *err)
{
    bs_iterator *iterator;
    bs_record record;
    bs_txn txn;
    bs_status status =
        bs_iterator_open(store->index, BS_TABLE_REPLICAS, INT64_MIN, INT64_MAX, &iterator, err);
    while (status == BS_OK && (status = bs_iterator_next(iterator, &record, err)) == BS_OK)
        if (bs_record_is_bad(&record) && (status = bs_txn_read(store->index, &txn, err)) == BS_OK)
            status = bs_txn_end(&txn, count_if_online(&txn, catalog, &record, counts));
    bs_iterator_close(iterator);
    return status == BS_END ? BS_OK : status;
}

/* The counts come from the index, so they do not depend on which kind of job ran last. */
static void put_current_findings(bs_metrics_batch *batch, const bs_catalog *catalog,
                                 const struct outcome *outcome)
{
    bs_findings_by_severity counts = { 0 };
    bool has_bad_verdicts = false;
    BS_EACH (const bs_totals, totals, &catalog->totals)
        has_bad_verdicts |= totals->bad > 0;
    if (has_bad_verdicts && batch->status == BS_OK)
        batch->status = count_bad_verdicts(outcome->job->store, catalog, &counts, batch->err);
    BS_EACH (const bs_finding_count, found, &catalog->finding_counts) {
        const bs_volume_info *volume = bs_catalog_volume(catalog, found->volume);
        if (volume != NULL && volume->status == BS_VOLUME_ONLINE && found->problem < BS_PROBLEMS)
            counts.of[found->problem][found->is_warning] += found->count;
    }
    BS_EACH (const bs_volume_info, volume, &catalog->volumes) {
        counts.of[BS_PROBLEM_OFFLINE][false] += volume->status == BS_VOLUME_OFFLINE;
        counts.of[BS_PROBLEM_RETIRED][true] += volume->status == BS_VOLUME_RETIRED;
    }
    /* The index knows nothing of a path that could not be read, or of a volume that was never there. */
    for (bs_problem problem = BS_PROBLEM_UNREADABLE; problem <= BS_PROBLEM_OFFLINE; problem++)
        counts.of[problem][false] = BS_MAX(counts.of[problem][false], outcome->job->counts[problem]);
    counts.of[BS_PROBLEM_STALLED][false] = outcome->job->counts[BS_PROBLEM_STALLED];
    bs_put_findings(batch, &counts);
}

static void put_job(bs_metrics_batch *batch, const bs_catalog *catalog, const void *payload)
{
    const struct outcome *outcome = payload;
    const bs_summary *summary = &outcome->job->summary;
    put_current_findings(batch, catalog, outcome);
    const struct {
        const char *name, *help;
        int64_t value;
    } counts[] = {
        { "blockstore_job_complete", "1 if the last job got through everything, or else 0.",
          outcome->status == BS_OK && summary->incomplete == 0 },
        { "blockstore_job_directories", "Directories that the last job listed.", summary->directories },
        { "blockstore_job_added", "Replicas that the last job added.", summary->added },
        { "blockstore_job_changed", "Replicas that the last job found changed.", summary->changed },
        { "blockstore_job_removed", "Replicas that the last job found gone.", summary->removed },
        { "blockstore_job_verified", "Replicas that the last job verified.", summary->verified },
        { "blockstore_job_verified_bytes", "Bytes that the last job verified.", summary->verified_bytes },
        { "blockstore_job_busy", "Replicas that the last job left alone as busy.", summary->busy },
        { "blockstore_job_errors", "Error-level findings of the last job.", summary->errors },
        { "blockstore_job_warnings", "Warnings of the last job.", summary->warnings },
    };
    for (size_t i = 0; i < BS_COUNT(counts); i++)
        bs_put_gauge(batch, counts[i].name, counts[i].help, (double)counts[i].value,
                     &(bs_label){ "task", outcome->task }, 1);
}

static bs_status read_options(const bs_job_kind *kind, const bs_job_options *given, bs_job_options *out,
                              bs_error *err)
{
    *out = (bs_job_options)BS_JOB_OPTIONS_INIT;
    BS_TRY(bs_options_copy(out, sizeof *out, given, err));
    BS_TRY(bs_require_texts(out->volumes, out->volume_count, "volumes", err));
    BS_TRY(bs_require_texts(out->blocks, out->block_count, "blocks", err));
    if ((out->flags & ~kind->flags) != 0)
        return bs_fail(err, BS_INVALID, "a %s does not take the flags %#x", kind->name,
                       out->flags & ~kind->flags);
    if (out->block_count > 0 && (kind->run_on_blocks == NULL || out->volume_count > 0))
        return bs_fail(err, BS_INVALID, "only a verify takes blocks, and then no volumes");
    if ((out->flags & BS_JOB_ACCEPT) && out->block_count == 0)
        return bs_fail(err, BS_INVALID, "the blocks to accept must be named");
    if (out->cluster_id != NULL && (out->cluster_id[0] == '\0' || out->block_count > 0))
        return bs_fail(err, BS_INVALID,
                       "a cluster id must not be empty, and is for a check or a verify of volumes");
    return out->bytes_per_second < 0 || out->older_than_ms < 0
               ? bs_fail(err, BS_INVALID, "a rate or an age is negative")
               : BS_OK;
}

static bs_status run_on_volumes(bs_job *job, const bs_job_kind *kind, bs_error *err)
{
    bs_tracked_volumes volumes;
    BS_TRY(bs_tracked_volumes_open(job, job->options.volumes, job->options.volume_count, &volumes, err));
    bs_status status = kind->run_on_volumes(job, &volumes, err);
    bs_tracked_volumes_free(&volumes);
    return status;
}

bs_status bs_run_public_job(bs_store *store, const bs_job_kind *kind, const bs_job_options *given,
                            bs_summary *summary, bs_error *err)
{
    bs_job job = BS_JOB(.store = store);
    BS_REQUIRE(store, err);
    BS_TRY(bs_refuse_in_on_change(err));
    BS_TRY(read_options(kind, given, &job.options, err));
    bs_wait_policy wait_policy = bs_set_wait_policy(bs_job_wait_policy(&job));
    bs_status status = bs_store_commit_deferred(store, err);
    if (status == BS_OK)
        status = kind->run != NULL             ? kind->run(&job, kind->payload, err)
                 : job.options.block_count > 0 ? kind->run_on_blocks(&job, err)
                                               : run_on_volumes(&job, kind, err);
    bs_set_wait_policy(wait_policy);
    bs_store_publish(store, put_job, &(struct outcome){ &job, kind->name, status }, &(bool){ false });
    bs_job_finish(&job);

    if (summary != NULL)
        *summary = job.summary;
    if (status != BS_OK || job.summary.incomplete == 0)
        return status;
    return bs_fail(err, BS_INCOMPLETE, "the result is incomplete: %lld %s could not be read",
                   (long long)job.summary.incomplete, job.summary.incomplete == 1 ? "path" : "paths");
}
