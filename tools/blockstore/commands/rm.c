#include "write_common.h"

static bs_status run(struct cli *cli)
{
    struct target target;
    TRY(open_target(cli, (bs_write_plan){ .kind = BS_WRITE_REMOVE }, &target));
    TRY(bs_store_remove(cli->store, &target.address, &cli->err));
    note(cli, "removed %s", cli->arguments[0]);
    return BS_OK;
}

const struct command rm_command = {
    .tool = {
        .name = "rm",
        .summary = "Delete a replica",
        .synopsis = "blk_ID_GENSTAMP",
        .description = "Deletes a replica. GENSTAMP must be its present generation stamp. If there are "
                       "several copies, give the pool or the path of one. For a block that is `missing`, it "
                       "clears the finding. A block's attachments are deleted with its last replica. During "
                       "a rolling upgrade, the files go to trash/."
                       "\fExit status:"
                       "\n  0  deleted"
                       "\n  1  the replica is absent, or has another stamp"
                       "\n  2  bad usage, or the write was refused"
                       "\n  3  could not finish",
        .examples = "blockstore rm blk_1073741825_1003",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run,
};
