#include "open_index.h"
#include "run_job.h"

#include <inttypes.h>

static void write_summary(struct cli *cli, const bs_summary *summary)
{
    static const char *const columns[] = { "volumes", "replicas", "bytes", "added", "changed", "removed" };
    if (cli->out.format == FORMAT_TABLE) {
        if (!cli->quiet)
            output_line(&cli->out,
                        "%" PRId64 " replica%s (%s) on %" PRId64 " volume%s: %" PRId64 " added, %" PRId64
                        " changed, %" PRId64 " removed",
                        summary->replicas, plural(summary->replicas), size_text(summary->bytes, SHORT_TEXT),
                        summary->volumes, plural(summary->volumes), summary->added, summary->changed,
                        summary->removed);
        return;
    }
    int64_t values[] = { summary->volumes, summary->replicas, summary->bytes,
                         summary->added,   summary->changed,  summary->removed };
    output_start(&cli->out, columns, COUNT(columns));
    for (size_t i = 0; i < COUNT(values); i++)
        output_integer(&cli->out, values[i]);
}

static bs_status run(struct cli *cli)
{
    if (bs_call_flag(cli->call, "rebuild")) {
        char kept[BS_PATH_SIZE];
        TRY(bs_store_rebuild(&cli->store_options, kept, &cli->err));
        if (kept[0] != '\0')
            note(cli, "the old index is kept as %s; delete it when all is well", kept);
    }
    TRY(cli->argument_count > 0 ? open_index(cli, BS_OPEN_CREATE) : open_for_volumes(cli, NULL, 0, 0));
    struct job job = job_for(cli, cli->arguments, cli->argument_count);
    TRY(job_run(&job, bs_store_scan));
    if (job.summary.volumes > 0)
        write_summary(cli, &job.summary);
    return BS_OK;
}

static const bs_option options[] = {
    QUICK_OPTION,
    { "rebuild", NULL, "first build a new index from the undamaged records of the old one" },
    { NULL },
};

const struct command scan_command = {
    .tool = {
        .name = "scan",
        .summary = "Update the index from the names and sizes of block files",
        .synopsis = "[VOLUME...]",
        .description = "Updates the index from the names and sizes of block files, and never writes to a "
                       "volume. Each VOLUME becomes tracked, which means that later commands cover it by "
                       "default. With no VOLUME, it takes the tracked volumes and those in "
                       "dfs.datanode.data.dir."
                       "\fExit status:"
                       "\n  0  scanned"
                       "\n  2  bad usage"
                       "\n  3  a volume or a directory could not be read",
        .examples = "blockstore scan /data/1 /data/2\n"
                    "blockstore scan --quick",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
