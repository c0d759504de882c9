#include "copies.h"
#include "open_index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SIZE = 1 << 20
};

static bs_status copy_out(struct cli *cli, bs_reader *reader, void *buffer)
{
    size_t got = 1;
    for (int64_t offset = 0; got > 0 && !output_has_failed(&cli->out); offset += (int64_t)got) {
        TRY(bs_reader_read(reader, offset, buffer, BUFFER_SIZE, &got, &cli->err));
        output_bytes(&cli->out, buffer, got);
    }
    return BS_OK;
}

static bs_status write_replica(struct cli *cli, const bs_replica *replica)
{
    bs_reader *reader;
    TRY(bs_reader_open(replica, &reader, &cli->err));
    if (replica->state != BS_STATE_FINALIZED)
        warn("the replica is not finalized; CRCs cover %" PRId64 " of its %" PRId64 " bytes",
             bs_reader_length(reader), replica->block->length);
    void *buffer = malloc(BUFFER_SIZE);
    bs_status status = buffer != NULL ? copy_out(cli, reader, buffer) : out_of_memory(cli);
    free(buffer);
    bs_reader_close(reader);
    return status;
}

static bs_status write_range(void *payload, const bs_salvaged_range *range, bs_error *err)
{
    (void)err;
    static const char zeros[4096];
    struct cli *cli = payload;
    if (range->data != NULL) {
        output_bytes(&cli->out, range->data, (size_t)range->size);
    } else {
        warn("bytes %" PRId64 "-%" PRId64 " are %s, and are written as zeros", range->offset,
             range->offset + range->size - 1, bs_problem_name(range->problem));
        raise_exit(cli, EXIT_FINDING);
        for (size_t left = (size_t)range->size, size; left > 0; left -= size)
            output_bytes(&cli->out, zeros, size = left < sizeof zeros ? left : sizeof zeros);
    }
    return output_has_failed(&cli->out) ? BS_END : BS_OK;
}

static bs_status salvage_replica(struct cli *cli, const bs_replica *replica)
{
    if (replica->state != BS_STATE_FINALIZED)
        warn("the replica is not finalized, so the output ends with the last chunk that passes");
    bs_status status = bs_replica_salvage(replica, write_range, cli, &cli->err);
    return status == BS_END ? BS_OK : status; /* The runner reports a failed output. */
}

static bs_status run(struct cli *cli)
{
    bs_finder *finder;
    bs_copies copies;
    TRY(open_for_blocks(cli, cli->arguments, 1));
    TRY(bs_finder_open(cli->store, &finder, &cli->err));
    bs_status status = bs_finder_find_text(finder, cli->arguments[0], &copies, &cli->err);
    if (status == BS_OK && report_if_absent(cli, cli->arguments[0], &copies) > 0) {
        const bs_replica *chosen;
        status = bs_copies_choose(&copies, cli->arguments[0], &chosen, &cli->err);
        if (status == BS_OK)
            status = (bs_call_flag(cli->call, "salvage") ? salvage_replica : write_replica)(cli, chosen);
        else if (status == BS_AMBIGUOUS)
            status = refuse_several(cli, &copies);
    }
    bs_finder_close(finder);
    return status;
}

static const bs_option options[] = {
    { "salvage", NULL, "write zeros for bad chunks and sectors, list them on stderr, and exit 1" },
    { NULL },
};

const struct command cat_command = {
    .tool = {
        .name = "cat",
        .summary = "Write a block's data to stdout",
        .synopsis = "BLOCK",
        .description = "Writes a block's data to stdout, each chunk only after its CRC has passed. Of "
                       "several copies in one pool, it takes the one that a DataNode would keep. It refuses "
                       "a replica whose verdict is `changed`, and one whose generation stamp is lower than "
                       "that in BLOCK or that of a copy on an offline disk."
                       "\fExit status:"
                       "\n  0  all of the data was written"
                       "\n  1  the block is absent, damaged or stale"
                       "\n  2  bad usage, or BLOCK matches several copies"
                       "\n  3  could not finish",
        .examples = "blockstore cat blk_1073741825 > part-0\n"
                    "blockstore cat --salvage blk_1073741825 > what-is-left",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run,
};
