#include "open_index.h"
#include "write_common.h"

/* Temporary until it is whole, so that a kill leaves no half of it. */
static bs_status put(struct cli *cli, const bs_address *address, const struct input *input)
{
    bs_create_options options = { sizeof options, BS_CREATE_TEMPORARY, input->size };
    bs_writer *writer;
    TRY(open_index(cli, BS_OPEN_CREATE));
    bs_write_plan plan = { sizeof plan, BS_WRITE_CREATE, *address, .added_bytes = input->size };
    bs_status status = bs_store_add_volume_for(cli->store, address->path, &plan, &cli->err);
    TRY(status == BS_NOT_FOUND ? BS_IO : status); /* An offline volume is no finding about a block. */
    TRY(bs_store_create(cli->store, address, &options, &writer, &cli->err));
    return write_input(cli, input, writer, (bs_block){ .id = address->id, .genstamp = address->genstamp });
}

static bs_status run(struct cli *cli)
{
    bs_block_ref block;
    struct input input;
    TRY(parse_with_genstamp(cli, cli->arguments[1], &block));
    TRY(input_open(cli, 2, &input));
    bs_address address = { block.id, block.genstamp, block.pool[0] != '\0' ? block.pool : NULL,
                           cli->arguments[0] };
    bs_status status = put(cli, &address, &input);
    input_close(&input);
    return status;
}

const struct command put_command = {
    .tool = {
        .name = "put",
        .summary = "Store a replica",
        .synopsis = "VOLUME [POOL:]blk_ID_GENSTAMP [FILE]",
        .description = "Stores FILE, or stdin, as a finalized replica: durably, and whole or not at all. No "
                       "DataNode may be running on the volume. The checksums follow dfs.checksum.type and "
                       "dfs.bytes-per-checksum. A block file that fails the CRCs in the meta file beside it "
                       "is refused."
                       "\fExit status:"
                       "\n  0  stored"
                       "\n  1  FILE fails its CRCs"
                       "\n  2  bad usage, or the write was refused"
                       "\n  3  could not finish",
        .examples = "blockstore put /data/1 blk_1073741825_1001 part-0",
        .min_arguments = 2,
        .max_arguments = 3,
        .run = run_command,
    },
    .run = run,
};
