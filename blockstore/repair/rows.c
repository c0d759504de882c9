#include "repair/rows.h"

#define NEEDS_ANOTHER_REPLICA                                                                                \
    "only a sound replica from another node can replace it, and this node cannot tell if one exists"

/* Why a repair does nothing about a problem, unless the plan knows better. NULL where it would try. */
static const char *const usual_reasons[BS_PROBLEMS] = {
    [BS_PROBLEM_MISSING_META] =
        "the node has no meta for it, and CRCs made now could not show that the data is right",
    [BS_PROBLEM_BAD_META] = NEEDS_ANOTHER_REPLICA,
    [BS_PROBLEM_LENGTH_MISMATCH] = NEEDS_ANOTHER_REPLICA,
    [BS_PROBLEM_CORRUPT] = NEEDS_ANOTHER_REPLICA,
    [BS_PROBLEM_UNREADABLE] = NEEDS_ANOTHER_REPLICA,
    [BS_PROBLEM_NOT_A_FILE] = "it is not a regular file, and may lead to the block's data",
    [BS_PROBLEM_CHANGED] = "only another node's replica can tell which bytes are right",
    [BS_PROBLEM_MISSING] = "the node no longer has its files",
    [BS_PROBLEM_TORN] = "a DataNode cuts the end off when it starts",
    [BS_PROBLEM_RETIRED] = "the disk has been replaced, so only the index needs to forget it",
    [BS_PROBLEM_MISMATCHED_VOLUME] = "the node cannot tell which volume or which VERSION is the right one",
    [BS_PROBLEM_OUTSIDE] =
        "no DataNode looks there, and the node cannot tell whether HDFS still wants the blocks",
};

static bs_repair_action action_of(bs_step_kind kind, bool is_undo)
{
    switch (kind) {
    case BS_STEP_CHOWN:
        return BS_ACTION_CHOWN;
    case BS_STEP_COPY:
        return is_undo ? BS_ACTION_REMOVE : BS_ACTION_COPY;
    case BS_STEP_DISPLACE:
    case BS_STEP_QUARANTINE:
    case BS_STEP_QUARANTINE_DIRECTORY:
        return is_undo ? BS_ACTION_RESTORE : BS_ACTION_QUARANTINE;
    default:
        return BS_ACTION_MOVE;
    }
}

void bs_repair_report_steps(bs_repair *repair, const bs_steps *steps, bool is_undo)
{
    BS_EACH (const bs_step, step, steps) {
        char path[PATH_MAX], to[PATH_MAX];
        if (step->reason == NULL || step->is_skipped)
            continue;
        bs_repair_row row = {
            action_of(step->kind, is_undo), step->problem, step->is_warning, step->has_id, step->id,
            bs_step_path(step, path),       NULL,          step->reason
        };
        if (step->to_directory != NULL)
            row.to = bs_step_to(step, to);
        if (is_undo && row.to != NULL) {
            row.path = to;
            row.to = step->kind != BS_STEP_COPY ? path : NULL;
        }
        if (step->failure != NULL)
            row = (bs_repair_row){ BS_ACTION_NONE, row.problem, false, row.has_id,
                                   row.id,         row.path,    NULL,  step->failure };
        row.is_named = step->is_named;
        bs_repair_report(repair, &row, step->failure != NULL && !step->is_in_conflict);
    }
}

void bs_repair_report_findings(bs_repair *repair, bool only_failures)
{
    BS_EACH (const bs_repair_finding, finding, &repair->findings) {
        char path[PATH_MAX];
        bs_path_join(path, finding->directory, finding->name);
        bs_repair_row row = { BS_ACTION_NONE,
                              finding->problem,
                              finding->is_warning,
                              finding->has_id,
                              finding->id,
                              path,
                              NULL,
                              finding->reason != NULL ? finding->reason : usual_reasons[finding->problem] };
        if (row.reason == NULL)
            row.reason =
                finding->problem == BS_PROBLEM_SPLIT_PAIR
                    ? "the meta has lost its name, and with it the genstamp that only the NameNode knows"
                    : "the files have changed since the check";
        if (finding->is_planned && finding->problem == BS_PROBLEM_STALE_CACHE) {
            row.action = BS_ACTION_REMOVE;
            row.reason = "without it, a DataNode lists the disk when it starts";
        }
        if (only_failures ? finding->is_failure : !finding->is_planned || row.action != BS_ACTION_NONE)
            bs_repair_report(repair, &row, finding->is_failure);
    }
}

void bs_repair_report_new_finding(bs_repair *repair, const bs_finding *finding)
{
    bool is_failure = finding->problem == BS_PROBLEM_OFFLINE || finding->problem == BS_PROBLEM_STALLED ||
                      (finding->problem == BS_PROBLEM_UNREADABLE && !finding->has_offset);
    const char *reason = is_failure ? finding->detail : usual_reasons[finding->problem];
    bs_repair_row row = { BS_ACTION_NONE,
                          finding->problem,
                          finding->is_warning,
                          finding->has_id,
                          finding->id,
                          finding->path,
                          NULL,
                          reason != NULL ? reason : "it was found after the repair; run the repair again" };
    if (!bs_repair_has_reported(repair, finding->problem, finding->path))
        bs_repair_report(repair, &row, is_failure);
}
