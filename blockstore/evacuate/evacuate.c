#include "evacuate/evacuate.h"

#include "check/check.h"
#include "core/public_job.h"
#include "scan/irregular_names.h"
#include "scan/scan.h"

#include <inttypes.h>

struct request {
    const char *source;
    bs_evacuation_summary summary;
    bs_tracked_volumes sources; /* One, or none if it cannot be read. */
    bs_evacuation evacuation;
};

static bs_status report_irregular(void *payload, const bs_listing *listing, const bs_irregular_name *name,
                                  bs_error *err)
{
    (void)payload;
    (void)err;
    bs_finding_data finding = bs_listing_finding(listing, name->name);
    finding.problem = name->problem;
    finding.file_type = name->type;
    if (name->problem == BS_PROBLEM_STRAY || name->problem == BS_PROBLEM_NOT_A_FILE)
        bs_job_add_finding(listing->job, &finding);
    return BS_OK;
}

/* Reports the names that may be, or have been, part of a replica, and that will not be copied. */
static bs_status report_left_behind(void *payload, const bs_listing *listing, bs_error *err)
{
    if (listing->tree.kind == BS_TREE_TEMPORARY || listing->volume->holder != BS_HOLDER_NONE)
        return BS_OK;
    BS_EACH (const bs_block_file, file, &listing->files) {
        char name[BS_BLOCK_NAME_SIZE];
        if (file->kind == BS_FILE_DATA || (file > listing->files.items && file[-1].id == file->id))
            continue;
        bs_finding_data finding = bs_listing_finding(listing, bs_block_file_name(file, name));
        finding.problem = BS_PROBLEM_ORPHAN_META;
        finding.has_block = true;
        finding.block = (bs_block){ file->id, .genstamp = file->genstamp };
        bs_job_add_finding(listing->job, &finding);
    }
    return bs_listing_each_irregular(listing, report_irregular, payload, err);
}

static bs_status expect_pool(const bs_evacuation *evacuation, const char *pool, bs_error *err)
{
    BS_EACH (const bs_tracked_volume, volume, &evacuation->targets.volumes)
        if (bs_layout_tree(&volume->layout, pool, BS_TREE_FINALIZED) != NULL)
            return BS_OK;
    return pool[0] != '\0'
               ? bs_fail_hint(err, BS_INVALID, "add an empty directory as a target",
                              "no target has the source's pool %s", pool)
               : bs_fail_hint(err, BS_INVALID, "copy the files as they are",
                              "%s has replicas that are in no block pool", evacuation->source->layout.path);
}

/* Counts the source's replicas, and warns of those that will not be copied. */
static bs_status count_source(bs_evacuation *evacuation, bs_error *err)
{
    const bs_tracked_volume *source = evacuation->source;
    const bs_log *log = &evacuation->job->store->log;
    BS_TRY(bs_catalog_fetch(evacuation->job->store->index, &evacuation->catalog, NULL, err));
    BS_EACH (const bs_totals, totals, &evacuation->catalog.totals) {
        if (totals->volume != source->number || totals->state == BS_STATE_TEMPORARY || totals->replicas == 0)
            continue;
        BS_TRY(expect_pool(evacuation, totals->pool, err));
        evacuation->summary->replicas += totals->replicas;
        if (totals->state != BS_STATE_FINALIZED && source->holder != BS_HOLDER_NONE)
            evacuation->summary->busy += totals->replicas; /* The verify queue leaves them out. */
    }
    const bs_volume_info *info = bs_catalog_volume(&evacuation->catalog, source->number);
    int64_t other_bytes =
        info != NULL ? info->trash_bytes + info->previous_bytes + info->lazypersist_bytes : 0;
    if (other_bytes > 0)
        bs_log_printf(log, BS_LOG_WARNING,
                      "%s has %" PRId64 " bytes in trash/, previous/ or lazypersist/, which are not copied",
                      source->layout.path, other_bytes);
    if (source->holder != BS_HOLDER_NONE)
        bs_log_printf(log, BS_LOG_WARNING,
                      "%s is in use; stop the DataNode and evacuate it again, to copy the latest changes",
                      source->layout.path);
    return BS_OK;
}

/* The copies made before a failure are committed too. */
static bs_status copy_and_commit(bs_evacuation *evacuation, bs_error *err)
{
    bs_target_set *targets = &evacuation->targets;
    BS_TRY(bs_target_set_each(targets, bs_target_volume_prepare, err));
    bs_status status = bs_evacuation_run_passes(evacuation, err);
    bs_status finished = bs_target_set_each(targets, bs_target_volume_finish, status == BS_OK ? err : NULL);
    BS_EACH (const bs_target_volume, target, targets) {
        evacuation->summary->copied += target->copied;
        evacuation->summary->copied_bytes += target->copied_bytes;
        if (bs_target_has_stalled(targets, target))
            bs_log_printf(&evacuation->job->store->log, BS_LOG_WARNING,
                          "do not rely on the copies on %s, which has stalled; keep the source, and evacuate "
                          "it again without that target",
                          target->volume->layout.path);
    }
    return status != BS_OK ? status : finished;
}

static bs_status evacuate(struct request *request, bs_error *err)
{
    bs_evacuation *evacuation = &request->evacuation;
    bs_job *job = evacuation->job;
    if (job->options.volume_count == 0)
        return bs_fail(err, BS_INVALID, "an evacuation needs a target");
    BS_TRY(bs_tracked_volumes_open(job, &request->source, 1, &request->sources, err));
    if (request->sources.count == 0)
        return BS_OK; /* A finding says why. */
    evacuation->source = request->sources.items;
    BS_TRY(bs_target_set_open(job, evacuation->source, &evacuation->targets, err));

    bs_scan of_targets = { job, &evacuation->targets.volumes };
    BS_TRY(bs_scan_volumes(&(bs_scan){ job, &request->sources, .inspect = report_left_behind }, err));
    BS_TRY(bs_scan_volumes(&of_targets, err));
    BS_TRY(count_source(evacuation, err));
    BS_TRY(copy_and_commit(evacuation, err));
    BS_TRY(bs_report_outside_files(job, &request->sources, err));
    of_targets.quick = true;
    return job->store->is_throwaway ? BS_OK : bs_scan_volumes(&of_targets, err);
}

static bs_status run(bs_job *job, void *payload, bs_error *err)
{
    struct request *request = payload;
    bs_evacuation *evacuation = &request->evacuation;
    job->is_evacuating = true;
    evacuation->job = job;
    evacuation->summary = &request->summary;
    bs_status status = evacuate(request, err);
    bs_target_set_close(&evacuation->targets);
    bs_catalog_free(&evacuation->catalog);
    bs_tracked_volumes_free(&request->sources);
    return status;
}

bs_status bs_store_evacuate(bs_store *store, const char *source, const bs_job_options *options,
                            bs_evacuation_summary *summary, bs_error *err)
{
    BS_REQUIRE(source, err);
    struct request request = { source };
    bs_status status = bs_run_public_job(store, &(bs_job_kind){ "evacuate", .run = run, .payload = &request },
                                         options, NULL, err);
    if (summary != NULL)
        *summary = request.summary;
    return status == BS_OK && request.summary.busy > 0
               ? bs_fail_hint(err, BS_INCOMPLETE, "stop the DataNode, and evacuate again",
                              "%" PRId64 " of the replicas were being written", request.summary.busy)
               : status;
}
