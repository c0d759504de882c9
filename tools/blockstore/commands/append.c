#include "write_common.h"

static bs_status append(struct cli *cli, int64_t genstamp, const struct input *input)
{
    struct target target;
    bs_writer *writer;
    bs_write_plan plan = { .kind = BS_WRITE_APPEND, .new_genstamp = genstamp, .added_bytes = input->size };
    bs_status status = open_target(cli, plan, &target);
    if (status == BS_OK)
        status = bs_store_append(cli->store, &target.address, target.length, genstamp, &writer, &cli->err);
    if (status == BS_WRONG_STATE && cli->err.hint[0] == '\0')
        bs_error_hint(&cli->err, "'blockstore truncate' finalizes it, also at the length that it has");
    TRY(status);
    return write_input(cli, input, writer, (bs_block){ .id = target.address.id, .genstamp = genstamp });
}

static bs_status run(struct cli *cli)
{
    int64_t genstamp = 0;
    struct input input;
    TRY(require_integer(cli, "genstamp", &genstamp));
    TRY(input_open(cli, 1, &input));
    bs_status status = append(cli, genstamp, &input);
    input_close(&input);
    return status;
}

static const bs_option options[] = {
    { "genstamp", "N", "the new generation stamp; no lower than the old" },
    { NULL },
};

const struct command append_command = {
    .tool = {
        .name = "append",
        .summary = "Add to the end of a replica",
        .synopsis = "blk_ID_GENSTAMP --genstamp N [FILE]",
        .description = "Adds FILE, or stdin, to a finalized replica. GENSTAMP must be the replica's present "
                       "generation stamp. A failure leaves the replica as it was. A kill leaves it in the "
                       "state RWR, and 'blockstore truncate' then finalizes it."
                       "\fExit status:"
                       "\n  0  added"
                       "\n  1  the replica is absent, is damaged, or has another stamp"
                       "\n  2  bad usage, or the write was refused"
                       "\n  3  could not finish",
        .examples = "blockstore append blk_1073741825_1001 --genstamp 1002 more.txt",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 2,
        .run = run_command,
    },
    .run = run,
};
