#include "open_index.h"
#include "output/progress.h"
#include "run_job.h"

#include <inttypes.h>

struct evacuation {
    struct job job; /* First, so that the job's payload is the evacuation too. */
    bs_evacuation_summary summary;
};

static bs_status evacuate(bs_store *store, const bs_job_options *options, bs_summary *summary, bs_error *err)
{
    (void)summary;
    struct evacuation *evacuation = options->payload;
    return bs_store_evacuate(store, evacuation->job.cli->arguments[0], options, &evacuation->summary, err);
}

static void summarize(struct cli *cli, const bs_evacuation_summary *summary)
{
    bs_output line = { 0 };
    if (summary->replicas == 0 && cli->exit_status == EXIT_UNFINISHED) {
        bs_write_format(&line,
                        "no replicas copied; the source could not be read, or a target could not be written");
        write_closing_line(cli, &line);
        return;
    }
    bs_write_format(&line, "%" PRId64 " replica%s: %" PRId64 " copied (%s)", summary->replicas,
                    plural(summary->replicas), summary->copied, size_text(summary->copied_bytes, SHORT_TEXT));
    if (summary->present > 0)
        bs_write_format(&line, ", %" PRId64 " already there", summary->present);
    bs_write_format(&line, ", %" PRId64 " lost", summary->lost);
    if (summary->busy > 0)
        bs_write_format(&line, ", %" PRId64 " being written and left alone", summary->busy);
    if (cli->exit_status == EXIT_UNFINISHED)
        bs_write_format(&line, "; not everything could be read or written");
    write_closing_line(cli, &line);
    output_flush(&cli->out, NULL); /* Keeps the two streams in order. */
    if (summary->damaged > 0)
        note(cli,
             "the readable parts of %" PRId64 " damaged replica%s are in %s/" BS_EVACUATION_FOLDER
             "/damaged; see 'blockstore cat --salvage'",
             summary->damaged, plural(summary->damaged),
             cli->argument_count == 2 ? cli->arguments[1] : "TARGET");
}

static bs_status run(struct cli *cli)
{
    TRY(open_any_index(cli, cli->arguments, 1));
    struct evacuation evacuation = { job_for(cli, cli->arguments + 1, cli->argument_count - 1) };
    evacuation.job.findings_are_results = true;
    progress_set_verb("evacuating");
    bs_status status = job_run(&evacuation.job, evacuate);
    if (evacuation.summary.replicas > 0 || status == BS_OK)
        summarize(cli, &evacuation.summary);
    if (evacuation.summary.busy > 0)
        raise_exit(cli, EXIT_UNFINISHED);
    if (status == BS_OK && evacuation.summary.copied + evacuation.summary.present > 0)
        note(cli,
             "take %s out of dfs.datanode.data.dir before the DataNode starts, or it may delete the copies",
             cli->arguments[0]);
    if (status == BS_CANCELLED) {
        bs_error_set(&cli->err, status, 0, "interrupted");
        bs_error_hint(&cli->err, "run the same command again to resume");
    }
    return status;
}

const struct command evacuate_command = {
    .tool = {
        .name = "evacuate",
        .summary = "Copy the replicas of a failing volume to others",
        .synopsis = "SOURCE TARGET...",
        .description = "Copies each replica of SOURCE that passes its CRCs, with its meta, and lists the "
                       "rest. It reads SOURCE once, in disk order, and never writes it. A TARGET is a volume "
                       "of a stopped DataNode, or an empty directory. Run it again to resume. Afterwards "
                       "take SOURCE out of dfs.datanode.data.dir, before the DataNode starts."
                       "\fExit status:"
                       "\n  0  every replica was copied"
                       "\n  1  some are damaged, or block files lie outside the pools"
                       "\n  2  bad usage"
                       "\n  3  some could not be read, or it could not finish",
        .examples = "blockstore evacuate /data/3 /data/9\n"
                    "blockstore evacuate --json /data/3 /data/1 /data/2 > lost.jsonl",
        .min_arguments = 2,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
