#include "write_common.h"

static bs_status run(struct cli *cli)
{
    int64_t genstamp = 0, length = -1;
    struct target target;
    TRY(require_integer(cli, "genstamp", &genstamp));
    TRY(option_bytes(cli, "length", &length));
    if (length < 0)
        return usage_error(cli, "--length is needed");
    TRY(open_target(cli,
                    (bs_write_plan){ .kind = BS_WRITE_TRUNCATE, .length = length, .new_genstamp = genstamp },
                    &target));
    TRY(bs_store_truncate(cli->store, &target.address, length, genstamp, &cli->err));
    describe_result(cli, &(bs_block){ target.address.id, length, genstamp });
    return BS_OK;
}

static const bs_option options[] = {
    { "genstamp", "N", "the new generation stamp; higher than the old" },
    { "length", "SIZE", "the bytes to keep" },
    { NULL },
};

const struct command truncate_command = {
    .tool = {
        .name = "truncate",
        .summary = "Cut a replica short, and finalize it",
        .synopsis = "blk_ID_GENSTAMP --genstamp N --length SIZE",
        .description = "Cuts a replica to SIZE bytes and finalizes it, also one that a crash left in rbw/. "
                       "GENSTAMP must be the replica's present generation stamp. During a rolling upgrade, "
                       "the old files stay in trash/."
                       "\fExit status:"
                       "\n  0  cut"
                       "\n  1  the replica is absent, is damaged, or has another stamp"
                       "\n  2  bad usage, or the write was refused"
                       "\n  3  could not finish",
        .examples = "blockstore truncate blk_1073741825_1002 --genstamp 1003 --length 4096",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run,
};
