#include "open_index.h"
#include "output/progress.h"
#include "run_job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MOST_ROWS_SHOWN = 4 /* Of each action and problem, on a terminal. A pair takes two. */
};

typedef bs_status repair_fn(bs_store *store, const bs_repair_options *options, bs_repair_summary *summary,
                            bs_error *err);

struct repair {
    struct job job; /* First, so that the job's payload is the repair too. */
    repair_fn *call;
    bs_repair_options options;
    bs_repair_summary summary;
    bool leaves_files_at_risk; /* A DataNode would delete some of what is left. */
};

/* A named replica is never left out. Nor is what an undo could not put back, since no plan would list it. */
static void write_lines(const struct repair *repair, const bs_repair_row *row, const char *problem)
{
    struct cli *cli = repair->job.cli;
    const char *action = bs_repair_action_name(row->action);
    enum showing showing = SHOW_ALL;
    if (problem != NULL && !row->is_named &&
        (repair->call != bs_repair_undo || row->action != BS_ACTION_NONE))
        showing = group_finding(&cli->groups, &cli->out,
                                (struct finding_kind){ action, problem, MOST_ROWS_SHOWN }, row->reason);
    if (showing >= LEAVE_OUT_FIRST)
        return;
    output_line(&cli->out, "%s: %s%s%s", action, problem != NULL ? problem : "", problem != NULL ? ": " : "",
                row->path);
    if (row->to != NULL)
        output_line(&cli->out, "    to %s", row->to);
    if (showing == SHOW_ALL)
        output_line(&cli->out, "    %s", row->reason);
}

static void write_cells(struct output *out, const bs_repair_row *row, const char *problem)
{
    char name[BS_BLOCK_NAME_SIZE];
    output_word(out, problem);
    output_integer_if(out, row->has_id, row->id);
    output_word(out, row->has_id ? bs_block_data_name(row->id, name) : NULL);
    output_word(out, bs_repair_action_name(row->action));
    output_text(out, row->path);
    output_text(out, row->to);
    output_text(out, row->reason);
    output_word(out, row->action == BS_ACTION_NONE ? severity_name(row->is_warning) : NULL);
}

static void write_row(void *payload, const bs_repair_row *row)
{
    struct repair *repair = payload;
    struct output *out = &repair->job.cli->out;
    const char *problem = row->problem != BS_PROBLEM_NONE ? bs_problem_name(row->problem) : NULL;
    repair->leaves_files_at_risk |= row->action == BS_ACTION_NONE && (row->problem == BS_PROBLEM_DUPLICATE ||
                                                                      row->problem == BS_PROBLEM_SPLIT_PAIR ||
                                                                      row->problem == BS_PROBLEM_ORPHAN_META);
    progress_clear();
    if (repair->call == bs_repair_list || repair->call == bs_repair_purge)
        warn("%s: %s: %s", problem, row->path, row->reason);
    else if (out->format == FORMAT_TABLE)
        write_lines(repair, row, problem);
    else
        write_cells(out, row, problem);
}

static void write_run(void *payload, const bs_repair_run *run)
{
    struct output *out = &((const struct repair *)payload)->job.cli->out;
    output_word(out, run->id);
    output_time(out, run->started_ms);
    output_word(out, run->is_complete ? "complete" : "partial");
    output_integer(out, run->volumes);
    output_integer(out, run->files);
    output_size(out, run->bytes);
}

/* A job_fn, so that a repair has a job's progress line and its handling of Ctrl-C. */
static bs_status call_as_job(bs_store *store, const bs_job_options *options, bs_summary *summary,
                             bs_error *err)
{
    (void)summary;
    struct repair *repair = options->payload;
    repair->options.on_progress = options->on_progress;
    bs_status status = repair->call(store, &repair->options, &repair->summary, err);
    if (status == BS_INCOMPLETE || repair->summary.incomplete > 0)
        raise_exit(repair->job.cli, EXIT_UNFINISHED);
    return status;
}

/* An undo must work when the index is lost or damaged. It only learns from one which volumes are tracked. */
static bs_status open_for_runs(struct cli *cli)
{
    if (cli->argument_count > 0)
        return open_index(cli, BS_OPEN_THROWAWAY);
    bs_status status = open_index(cli, 0);
    if (status == BS_OK && (status = bs_store_stats(cli->store, NULL, 0, &cli->stats, &cli->err)) == BS_OK)
        return BS_OK;
    if (status != BS_NO_INDEX)
        warn("going on without the index: %s", cli->err.message);
    return open_index(cli, BS_OPEN_THROWAWAY);
}

static void summarize(const struct repair *repair)
{
    struct cli *cli = repair->job.cli;
    const bs_repair_summary *summary = &repair->summary;
    bool is_plan = repair->call == bs_repair_plan, is_undo = repair->call == bs_repair_undo;
    if (summary->errors > 0 || (is_plan && summary->actions > 0))
        raise_exit(cli, EXIT_FINDING);
    if (!output_has_failed(&cli->out)) /* The notes come after the rows. */
        (void)!output_flush(&cli->out, NULL);
    if (!is_undo && summary->actions + summary->errors + summary->warnings == 0) {
        note(cli, "nothing to repair");
        return;
    }
    if (is_undo)
        note(cli, "%" PRId64 " action%s undone", summary->actions, plural(summary->actions));
    else
        note(cli, "%" PRId64 " action%s %s; %" PRId64 " error%s and %" PRId64 " warning%s %s left",
             summary->actions, plural(summary->actions), is_plan ? "planned" : "taken", summary->errors,
             plural(summary->errors), summary->warnings, plural(summary->warnings),
             is_plan ? "would be" : "are");

    if (is_plan && summary->actions > 0)
        note(cli, "nothing was changed; %srun this again with --apply",
             summary->volumes_in_use > 0 ? "stop the DataNode, and " : "");
    if (!is_undo && summary->errors > summary->incomplete)
        note(cli, "'blockstore check' has advice on what is left; --quarantine BLOCK moves a replica out");
    if (!is_undo && repair->leaves_files_at_risk)
        note(cli,
             "a DataNode deletes duplicates and lone metas unread; before it starts, copy the files of those "
             "that are left to a place outside the volumes");
    if (is_undo && summary->errors > 0)
        note(cli, "run %s is kept, with what could not be put back", summary->run);
    else if (is_undo)
        note(cli,
             "run %s is undone, so its findings are back; run 'blockstore check' before the DataNode starts",
             summary->run);
    else if (summary->run[0] != '\0')
        note(cli,
             "this is run %s. To undo it: 'blockstore repair --undo'. Once HDFS is healthy, to delete what "
             "it has quarantined: 'blockstore repair --purge --run %s'",
             summary->run, summary->run);
}

static bs_status choose_call(struct repair *repair)
{
    static const struct {
        const char *option;
        repair_fn *call;
    } modes[] = {
        { "apply", bs_repair_apply },
        { "undo", bs_repair_undo },
        { "list", bs_repair_list },
        { "purge", bs_repair_purge },
    };
    struct cli *cli = repair->job.cli;
    for (size_t i = 0; i < COUNT(modes); i++) {
        if (!bs_call_flag(cli->call, modes[i].option))
            continue;
        if (repair->call != bs_repair_plan)
            return usage_error(cli, "give only one of --apply, --undo, --list and --purge");
        repair->call = modes[i].call;
    }
    if (repair->call == bs_repair_purge && repair->options.run == NULL)
        return usage_error(cli, "--purge deletes for good, so it needs --run ID; --list gives the ids");
    if (repair->options.run != NULL && repair->call != bs_repair_undo && repair->call != bs_repair_purge)
        return usage_error(cli, "--run goes with --undo or --purge");
    if (repair->options.quarantine_count > 0 && repair->call != bs_repair_plan &&
        repair->call != bs_repair_apply)
        return usage_error(cli, "--quarantine goes with a plan or --apply");
    return BS_OK;
}

static bs_status run_call(struct repair *repair)
{
    static const char *const row_columns[] = { "problem", "id", "name",   "action",
                                               "path",    "to", "reason", "severity" };
    static const char *const run_columns[] = { "run", "started", "status", "volumes", "files", "bytes" };
    struct cli *cli = repair->job.cli;
    TRY(choose_call(repair));
    bool is_list = repair->call == bs_repair_list, is_purge = repair->call == bs_repair_purge;
    TRY(repair->call == bs_repair_plan || repair->call == bs_repair_apply
            ? open_for_volumes(cli, cli->arguments, cli->argument_count, 0)
            : open_for_runs(cli));
    if (is_list)
        output_start(&cli->out, run_columns, COUNT(run_columns));
    else if (!is_purge && cli->out.format != FORMAT_TABLE)
        output_start(&cli->out, row_columns, COUNT(row_columns));

    /* A pager that is quit early must not end a run halfway. */
    if (repair->call == bs_repair_apply || repair->call == bs_repair_undo)
        signal(SIGPIPE, SIG_IGN);
    repair->job.findings_are_results = true;
    repair->job.left_out_hint = repair->call == bs_repair_plan ? "to read the whole plan, add '| less'"
                                : repair->call == bs_repair_apply
                                    ? "the run's journal in each blockstore-quarantine/ has every step, and "
                                      "'blockstore repair | less' lists all that is left"
                                    : NULL;
    bs_status status = job_run(&repair->job, call_as_job);
    if (status != BS_OK && repair->call == bs_repair_apply && repair->summary.run[0] != '\0')
        warn("run %s has begun; --apply does what is left, and --undo puts it back", repair->summary.run);
    TRY(status);
    if (is_purge)
        note(cli, "purged run %s: %" PRId64 " file%s deleted", repair->summary.run, repair->summary.actions,
             plural(repair->summary.actions));
    else if (!is_list)
        summarize(repair);
    return BS_OK;
}

static bs_status run(struct cli *cli)
{
    struct texts named;
    bs_status status = option_values(cli, "quarantine", &named);
    struct repair repair = { job_for(cli, NULL, 0), bs_repair_plan,
                             .options = { .struct_size = sizeof repair.options,
                                          .volumes = cli->arguments,
                                          .volume_count = cli->argument_count,
                                          .on_row = write_row,
                                          .on_run = write_run,
                                          .payload = &repair,
                                          .quarantine = named.items,
                                          .quarantine_count = named.count,
                                          .run = bs_call_option(cli->call, "run") } };
    if (status == BS_OK)
        status = run_call(&repair);
    free(named.items);
    return status;
}

static const bs_option options[] = {
    { "apply", NULL, "carry the plan out; the DataNode must be stopped" },
    { "quarantine", "BLOCK", "also move this replica out, even if it is the node's last copy" },
    { "undo", NULL, "put back what the last run did" },
    { "list", NULL, "list the runs that can be undone" },
    { "purge", NULL, "delete for good what a run holds" },
    { "run", "ID", "the run to undo or purge" },
    { NULL },
};

const struct command repair_command = {
    .tool = {
        .name = "repair",
        .summary = "Fix misplaced, duplicate and stray files, with undo",
        .synopsis = "[VOLUME...]",
        .description = "Prints a plan, and changes nothing unless it gets --apply. A repair reunites a data "
                       "file with its meta, moves misplaced pairs, and restores owners. It moves stray "
                       "files, spare metas and proven duplicates to blockstore-quarantine/ in their volume. "
                       "It deletes nothing but the DataNode's caches, and is safe against a kill or a power "
                       "cut."
                       "\fExit status:"
                       "\n  0  no error is left, and a plan has nothing to do"
                       "\n  1  errors are left, or the plan has something to do"
                       "\n  2  bad usage"
                       "\n  3  could not finish",
        .examples = "blockstore repair\n"
                    "blockstore repair --apply --quarantine blk_1073741825\n"
                    "blockstore repair --undo\n"
                    "blockstore repair --purge --run 20270102T090611Z",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
