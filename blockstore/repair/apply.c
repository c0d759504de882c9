/* bs_repair_plan() and bs_repair_apply(). */
#include "check/check.h"
#include "core/public_job.h"
#include "core/reconcile.h"
#include "repair/journal.h"
#include "repair/plan.h"
#include "repair/quarantine.h"
#include "repair/rows.h"

#include <string.h>

static bs_status show_plan(bs_repair *repair, bs_error *err)
{
    bs_node_plan plan;
    bs_status status = bs_node_plan_make(repair, "RUN", &plan, err);
    if (status == BS_OK) {
        bs_repair_report_steps(repair, &plan.steps, false);
        bs_repair_report_findings(repair, false);
    }
    bs_node_plan_free(&plan);
    return status;
}

static bs_status prepare_run(const bs_node_plan *plan, bs_error *err)
{
    const char *made = NULL;
    BS_EACH (const bs_step, step, &plan->steps) {
        bs_repair_volume *volume = step->volume;
        if (step->failure != NULL)
            continue;
        volume->needs_sync = true; /* Whoever wrote a copy that is kept may not have synced it. */
        if (!step->is_check && volume->run_fd < 0)
            BS_TRY(bs_run_create(volume, plan->run, err));
        if ((step->kind == BS_STEP_DISPLACE || step->kind == BS_STEP_QUARANTINE) && !step->is_check &&
            step->to_directory != made)
            BS_TRY(bs_volume_fd_make_path_unsynced(&volume->top, made = step->to_directory, err));
    }
    BS_EACH (bs_repair_volume, volume, &plan->repair->volumes)
        if (volume->run_fd >= 0)
            BS_TRY(bs_journal_save(&plan->steps, volume, plan->run, err));
    return bs_repair_sync(plan->repair, err);
}

static bs_status start_run(const bs_node_plan *plan, bs_error *err)
{
    bs_status status = prepare_run(plan, err);
    if (status == BS_OK)
        return BS_OK;
    bs_error_prefix(err, "nothing was moved");
    BS_EACH (bs_repair_volume, volume, &plan->repair->volumes)
        if (volume->run_fd >= 0)
            bs_run_delete(volume, plan->run, NULL);
    return status;
}

static bs_status scan_changes(bs_repair *repair, bs_error *err)
{
    return bs_scan_volumes(&(bs_scan){ &repair->job, &repair->tracked, .quick = true }, err);
}

static bs_status take_steps(const bs_node_plan *plan, bs_step_kind kind, bs_error *err)
{
    bool has_acted = false;
    BS_EACH (bs_step, step, &plan->steps) {
        bs_error cause;
        if (step->kind != kind || step->failure != NULL)
            continue;
        step->is_done = bs_step_take(step, plan->run, &cause) == BS_OK;
        has_acted |= step->is_done && !step->is_check;
        if (!step->is_done)
            bs_steps_fail_group(&plan->steps, step, bs_repair_intern(plan->repair, cause.message), false);
    }
    BS_TRY(bs_repair_sync(plan->repair, err));
    /* Otherwise the index would take the replica that moves in for a change to the one that has left. */
    return kind == BS_STEP_DISPLACE && has_acted ? scan_changes(plan->repair, err) : BS_OK;
}

static bs_status mark_complete(const bs_node_plan *plan, bs_error *err)
{
    BS_EACH (const bs_step, step, &plan->steps)
        if (!step->is_done)
            return BS_OK;
    BS_EACH (const bs_repair_volume, volume, &plan->repair->volumes) {
        char path[PATH_MAX];
        int fd;
        if (volume->run_fd < 0)
            continue;
        BS_TRY(bs_volume_fd_create(&volume->top, bs_run_path(volume, plan->run, BS_RUN_COMPLETE, path), 0644,
                                   &fd, err));
        bs_fs_close(fd);
        BS_TRY(bs_fd_sync(volume->run_fd, path, err));
    }
    return BS_OK;
}

static bs_status update_tombstones(bs_reconciler *reconciler, void *payload)
{
    const bs_node_plan *plan = payload;
    BS_EACH (const bs_block_place, place, &plan->places) {
        if (!place->is_named)
            continue;
        const bs_tracked_volume *volume = place->volume->tracked;
        BS_TRY(
            bs_lookup_find(&reconciler->lookup, reconciler->txn, BS_FIND_TOMBSTONES, place->id, place->pool));
        BS_EACH (bs_replica_location, gone, &reconciler->lookup.found) {
            if (gone->volume->number == volume->number)
                bs_history_rejected(&gone->record);
            /* On a volume that the library created, a tombstone means `missing` unless it is hidden. */
            gone->record.is_hidden = strcmp(volume->layout.version.creator, BS_CREATOR) == 0;
            BS_TRY(bs_tombstone_put(reconciler->txn, &gone->record));
        }
    }
    return BS_OK;
}

/* Tells the index that the named replicas were taken out on purpose. */
static bs_status accept_named_losses(bs_node_plan *plan, bs_error *err)
{
    if (plan->repair->options.quarantine_count == 0)
        return BS_OK;
    BS_TRY(scan_changes(plan->repair, err));
    return bs_reconciler_run(plan->repair->job.store->index, update_tombstones, plan, err);
}

/* The findings of the check after a repair. They arrive on its workers, but rows are reported on the calling
 * thread. */
struct final_check {
    bs_repair *repair;
    BS_ARRAY(bs_finding) findings;
};

static void keep_finding(void *payload, const bs_finding *finding)
{
    struct final_check *check = payload;
    bs_repair *repair = check->repair;
    if (bs_repair_has_reported(repair, finding->problem, finding->path))
        return;
    bs_finding *kept = BS_PUSH(&check->findings);
    repair->is_out_of_memory |= kept == NULL;
    if (kept != NULL)
        *kept = (bs_finding){ finding->problem,
                              finding->is_warning,
                              finding->has_id,
                              finding->id,
                              .path = bs_repair_intern(repair, finding->path),
                              .detail = bs_repair_intern(repair, finding->detail),
                              .has_offset = finding->has_offset };
}

/* The lock that the layouts now show is our own, and nobody is writing. */
static bs_status check_locked_volumes(bs_job *job, const bs_tracked_volumes *volumes, bs_error *err)
{
    BS_EACH (bs_tracked_volume, volume, volumes)
        volume->holder = BS_HOLDER_NONE;
    return bs_check_run(job, volumes, NULL, false, err);
}

static bs_status check_again(bs_repair *repair, bs_error *err)
{
    struct final_check check = { repair };
    bs_job_options options = { sizeof options, .volumes = repair->options.volumes,
                               .volume_count = repair->options.volume_count, .on_finding = keep_finding,
                               .payload = &check };
    bs_status status = bs_run_public_job(
        repair->job.store, &(bs_job_kind){ "repair", 0, check_locked_volumes }, &options, NULL, err);
    BS_EACH (const bs_finding, finding, &check.findings)
        bs_repair_report_new_finding(repair, finding);
    free(check.findings.items);
    return status == BS_INCOMPLETE ? BS_OK : status;
}

static bs_status take_all_steps(bs_node_plan *plan, bs_error *err)
{
    bs_status status = BS_OK;
    for (bs_step_kind kind = 0; kind < BS_STEP_KINDS && status == BS_OK; kind++)
        status = take_steps(plan, kind, err);
    BS_EACH (bs_step, step, &plan->steps)
        if (!step->is_done && step->failure == NULL)
            step->failure = "the repair stopped before it";
    bs_repair_report_steps(plan->repair, &plan->steps, false);
    BS_TRY(status);
    BS_TRY(mark_complete(plan, err));
    return accept_named_losses(plan, err);
}

static bs_status carry_out(bs_node_plan *plan, bs_error *err)
{
    bs_repair *repair = plan->repair;
    bool has_work = plan->steps.count > 0;
    BS_EACH (const bs_repair_finding, finding, &repair->findings)
        has_work |= finding->is_planned;
    if (bs_job_poll_cancelled(&repair->job))
        return bs_fail(err, BS_CANCELLED, "stopped before any change");
    repair->job.options.on_progress = NULL;

    BS_EACH (bs_step, step, &plan->steps)
        if (step->failure == NULL && !bs_repair_can_change(repair, step->volume))
            bs_steps_fail_group(&plan->steps, step, BS_REASON_STALLED, false);
    if (has_work)
        BS_TRY(bs_repair_remove_caches(repair, err));
    if (plan->steps.count > 0) {
        BS_TRY(start_run(plan, err));
        memcpy(repair->summary.run, plan->run, BS_RUN_ID_SIZE);
        BS_TRY(take_all_steps(plan, err));
    }
    bs_repair_report_findings(repair, false);
    return has_work ? check_again(repair, err) : BS_OK;
}

static bs_status apply(bs_repair *repair, bs_error *err)
{
    char run[BS_RUN_ID_SIZE];
    bs_node_plan plan;
    BS_TRY(bs_repair_lock_volumes(repair, err));
    BS_TRY(bs_run_choose_new(repair, run, err));
    bs_status status = bs_node_plan_make(repair, run, &plan, err);
    if (status == BS_OK)
        status = carry_out(&plan, err);
    bs_node_plan_free(&plan);
    return status;
}

bs_status bs_repair_plan(bs_store *store, const bs_repair_options *options, bs_repair_summary *summary,
                         bs_error *err)
{
    return bs_repair_call(store, options, show_plan, summary, err);
}

bs_status bs_repair_apply(bs_store *store, const bs_repair_options *options, bs_repair_summary *summary,
                          bs_error *err)
{
    return bs_repair_call(store, options, apply, summary, err);
}
