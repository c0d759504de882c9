#include "open_index.h"
#include "run_job.h"

#include <inttypes.h>

static void write_line(struct cli *cli, const bs_primed_pool *pool)
{
    const char *name = pool->pool != NULL ? pool->pool : "no pool";
    if (pool->refusal != NULL)
        output_line(&cli->out, "%s (%s): not primed: %s", pool->volume, name, pool->refusal);
    else if (!cli->quiet)
        output_line(&cli->out, "%s (%s): primed with %" PRId64 " replica%s", pool->volume, name,
                    pool->replicas, plural(pool->replicas));
}

static void write_row(struct output *out, const bs_primed_pool *pool)
{
    output_text(out, pool->volume);
    output_text(out, pool->pool);
    output_word(out, pool->refusal == NULL ? "primed" : "refused");
    output_integer_if(out, pool->refusal == NULL, pool->replicas);
    output_integer_if(out, pool->refusal == NULL, pool->used_bytes);
    output_text(out, pool->refusal);
}

static void on_pool(void *payload, const bs_primed_pool *pool)
{
    struct cli *cli = ((struct job *)payload)->cli;
    if (pool->refusal != NULL)
        raise_exit(cli, EXIT_FINDING);
    if (cli->out.format == FORMAT_TABLE)
        write_line(cli, pool);
    else
        write_row(&cli->out, pool);
}

static bs_status prime(bs_store *store, const bs_job_options *options, bs_summary *summary, bs_error *err)
{
    return bs_store_prime(store, options, on_pool, summary, err);
}

static bs_status run(struct cli *cli)
{
    static const char *const columns[] = { "volume", "pool", "status", "replicas", "used_bytes", "reason" };
    TRY(open_any_index(cli, cli->arguments, cli->argument_count));
    if (cli->out.format != FORMAT_TABLE)
        output_start(&cli->out, columns, COUNT(columns));
    struct job job = job_for(cli, cli->arguments, cli->argument_count);
    TRY(job_run(&job, prime));
    if (cli->exit_status == EXIT_FINDING)
        note(cli, "the DataNode will list the disks of the pools that are not primed; run 'blockstore check' "
                  "before you start it");
    return BS_OK;
}

static const bs_option options[] = {
    QUICK_OPTION,
    { NULL },
};

const struct command prime_command = {
    .tool = {
        .name = "prime",
        .summary = "Let a DataNode start quickly after a crash",
        .synopsis = "[VOLUME...]",
        .description = "Scans a stopped node and writes the DataNode's `replicas` and `dfsUsed` caches, so "
                       "that the DataNode need not list its disks. Start it within five minutes, and change "
                       "nothing meanwhile. A pool gets no cache if the DataNode's own listing would differ "
                       "from it. With no VOLUME, it takes those in dfs.datanode.data.dir, or else the "
                       "tracked volumes."
                       "\fExit status:"
                       "\n  0  every pool is primed"
                       "\n  1  a pool is not primed"
                       "\n  2  bad usage"
                       "\n  3  could not finish",
        .examples = "blockstore prime\n"
                    "blockstore prime --quick /data/1 /data/2",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
