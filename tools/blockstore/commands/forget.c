#include "open_index.h"

static bs_status run(struct cli *cli)
{
    TRY(open_index(cli, 0));
    bs_status status =
        bs_store_forget(cli->store, cli->arguments[0], bs_call_flag(cli->call, "force"), &cli->err);
    TRY(status == BS_NOT_FOUND ? BS_INVALID : status);

    bs_stats left;
    TRY(bs_store_stats(cli->store, cli->arguments, 1, &left, &cli->err));
    if (left.volume_count > 0)
        note(cli, "forgot the retired volume at %s; the one that is there now stays tracked",
             cli->arguments[0]);
    else
        note(cli, "forgot %s; its files are untouched", cli->arguments[0]);
    bs_stats_free(&left);
    return BS_OK;
}

static const bs_option options[] = {
    { "force", NULL, "also drop the attachments of blocks that no other volume holds" },
    { NULL },
};

const struct command forget_command = {
    .tool = {
        .name = "forget",
        .summary = "Drop a volume from the index",
        .synopsis = "VOLUME",
        .description = "Drops a volume from the index, and touches no file on it. VOLUME is a path or a "
                       "storage id. If the disk at that path has been replaced, the old disk is dropped."
                       "\fExit status:"
                       "\n  0  dropped"
                       "\n  2  bad usage, no such volume, or attachments would be lost"
                       "\n  3  could not finish",
        .examples = "blockstore forget /data/7",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run,
};
