#include "job_summary.h"
#include "open_index.h"
#include "run_job.h"

static bs_status check(struct cli *cli, struct held_findings *held)
{
    bool is_deep = bs_call_flag(cli->call, "deep-index");
    const char *cluster_id = bs_call_option(cli->call, "cluster-id");
    if (cluster_id != NULL && cluster_id[0] == '\0')
        return usage_error(cli,
                           "--cluster-id is empty; give the clusterID in the NameNode's current/VERSION");
    TRY(open_for_volumes(cli, cli->arguments, cli->argument_count, is_deep ? BS_OPEN_CHECKED : 0));
    if (is_deep && !(cli->store_options.flags & BS_OPEN_THROWAWAY))
        note(cli, "the index is sound");

    struct job job = job_for(cli, cli->arguments, cli->argument_count);
    job.findings_are_results = true;
    job.options.cluster_id = cluster_id;
    job_use_image(&job, held);
    TRY(job_run(&job, bs_store_check));
    job_summarize(&job, false);
    return BS_OK;
}

static bs_status run(struct cli *cli)
{
    struct held_findings held;
    bs_status status = held_findings_open(cli, &held);
    if (status == BS_OK)
        status = check(cli, &held);
    held_findings_close(&held);
    return status;
}

static const bs_option options[] = {
    { "cluster-id", "ID", "the NameNode's clusterID, which every volume must have" },
    IMAGE_OPTION,
    SUMMARY_OPTION,
    { "deep-index", NULL, "first check every page and record of the index itself" },
    { NULL },
};

const struct command check_command = {
    .tool = {
        .name = "check",
        .summary = "Check file names and sizes, without reading block data",
        .synopsis = "[VOLUME...]",
        .description = "Lists missing, misplaced and duplicate files, whatever would keep a DataNode from "
                       "starting, and the damage that an earlier verify found. It reads data only from files "
                       "in lost+found, and from files that have replaced a damaged replica. It repairs "
                       "nothing, and is safe beside a running DataNode. With no VOLUME, it takes the tracked "
                       "volumes and those in dfs.datanode.data.dir."
                       "\fExit status:"
                       "\n  0  no errors, though there may be warnings"
                       "\n  1  errors"
                       "\n  2  bad usage"
                       "\n  3  not everything could be read"
                       "\nWith --format nagios: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN",
        .examples = "blockstore check\n"
                    "blockstore check --json /data/1 /data/2 > findings.jsonl",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
    .own_format = NAGIOS_FORMAT,
};
