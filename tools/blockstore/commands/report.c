#include "open_index.h"

#include <stdlib.h>

static bs_status write_replicas(void *payload, const bs_volume_info *volume, const char *pool,
                                bs_block_report *report, bs_error *err)
{
    struct output *out = payload;
    struct escaped volume_text = output_escape(out, volume->path), pool_text = output_escape(out, pool);
    bs_block block;
    bs_state state;
    bs_status status = BS_OK;
    while (!output_has_failed(out) && (status = bs_block_report_next(report, &block, &state, err)) == BS_OK) {
        char name[BS_BLOCK_NAME_SIZE];
        output_integer(out, block.id);
        output_word(out, bs_block_data_name(block.id, name));
        output_integer(out, block.genstamp);
        output_size(out, block.length);
        output_word(out, bs_state_name(state));
        output_escaped(out, &pool_text, NULL);
        output_escaped(out, &volume_text, NULL);
    }
    free(volume_text.text);
    free(pool_text.text);
    return status == BS_END ? BS_OK : status;
}

static bs_status write_rows(struct cli *cli, const char *pool)
{
    static const char *const columns[] = { "id", "name", "genstamp", "length", "state", "pool", "volume" };
    output_start(&cli->out, columns, COUNT(columns));
    output_prefer(&cli->out, "volume pool name");
    return bs_store_report_all(cli->store, cli->arguments, cli->argument_count, pool, write_replicas,
                               &cli->out, &cli->err);
}

/* A NameNode takes what a report lacks for lost, so an incomplete one is never written. */
static bs_status write_bytes(struct cli *cli, const char *pool)
{
    if (cli->exit_status == EXIT_UNFINISHED)
        return bs_error_set(&cli->err, BS_INCOMPLETE, 0,
                            "no report is written, since it would be incomplete");
    bs_block_report *report;
    bs_status status = bs_store_report(cli->store, cli->argument_count > 0 ? cli->arguments[0] : NULL, pool,
                                       &report, &cli->err);
    if (status == BS_AMBIGUOUS)
        bs_error_hint(&cli->err, "give one VOLUME, and --pool if it has several");
    TRY(status);
    status = bs_block_report_encode(report, &cli->out.pending, &cli->err);
    if (status != BS_OK)
        cli->out.pending.size = 0;
    bs_block_report_close(report);
    return status;
}

static bs_status run(struct cli *cli)
{
    const char *pool = bs_call_option(cli->call, "pool");
    if (cli->wants_own_format && cli->argument_count > 1)
        return usage_error(cli, "--format hadoop takes one volume");
    if (cli->wants_own_format && cli->out.terminal.width > 0)
        return usage_error(cli, "--format hadoop is binary; send it to a file or a pipe");
    TRY(open_for_query(cli, false));
    return cli->wants_own_format ? write_bytes(cli, pool) : write_rows(cli, pool);
}

static const bs_option options[] = {
    { "pool", "ID", "only this block pool" },
    { NULL },
};

const struct command report_command = {
    .tool = {
        .name = "report",
        .summary = "List replicas as a DataNode reports them",
        .synopsis = "[VOLUME...]",
        .description = "Lists the block report of each volume and pool, which leaves out temporary replicas "
                       "and second copies. --format hadoop gives the bytes of a BlockListAsLongs, for one "
                       "pool of one volume. With VOLUMEs, it scans them first and covers only those. With "
                       "none, it answers from the index."
                       "\fExit status:"
                       "\n  0  listed"
                       "\n  2  bad usage"
                       "\n  3  there is no index, or the report is incomplete",
        .examples = "blockstore report /data/1\n"
                    "blockstore report /data/1 --format hadoop > report.bin",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
    .own_format = "hadoop",
};
