#include "copies.h"
#include "open_index.h"
#include "output/progress.h"

#include <unistd.h>

struct mapping {
    struct cli *cli;
    const bs_writable_type *type; /* Of the output; NULL for replicas. */
    bs_output text, bytes;
};

static void describe(struct mapping *mapping, const void *output)
{
    const bs_writable_type *type = mapping->type;
    bs_output *text = &mapping->text, *bytes = &mapping->bytes;
    if (type == NULL) {
        const bs_replica *replica = output;
        char name[BS_BLOCK_NAME_SIZE], path[2 * BS_PATH_SIZE];
        bs_write_format(text, "%s", file_path(replica, bs_block_data_name(replica->block->id, name), path));
    } else if (type->print != NULL) {
        type->print(output, text);
    } else {
        bytes->size = 0;
        type->write(output, bytes);
        for (size_t i = 0; i < bytes->size; i++)
            bs_write_format(text, "%02x", bytes->data[i]);
    }
}

static bs_status on_output(void *payload, const void *output, bs_error *err)
{
    struct mapping *mapping = payload;
    struct output *out = &mapping->cli->out;
    mapping->text.size = 0;
    describe(mapping, output);
    bs_write_u8(&mapping->text, '\0');
    TRY(bs_output_check(&mapping->bytes, "the mapper's output", err));
    TRY(bs_output_check(&mapping->text, "the mapper's output", err));

    progress_clear();
    if (out->format == FORMAT_TABLE) {
        output_line(out, "%s", (char *)mapping->text.data);
    } else {
        output_text(out, (char *)mapping->text.data);
        output_null(out);
        output_null(out);
    }
    return BS_OK;
}

static bool on_progress(void *payload, const bs_progress *progress)
{
    const struct cli *cli = ((const struct mapping *)payload)->cli;
    if (!cli->quiet && isatty(STDERR_FILENO))
        progress_show(progress);
    return !output_has_failed(&cli->out);
}

/* Output and counters share their columns, so that CSV has one header. A table leaves the first out. */
static const char *const columns[] = { "output", "counter", "value" };

static void write_counters(struct cli *cli, const bs_counters *counters)
{
    struct output *out = &cli->out;
    if (out->format == FORMAT_TABLE) {
        if (cli->quiet)
            return;
        if (bs_counters_get(counters, BS_COUNTER_OUTPUT) > 0)
            output_line(out, "%s", "");
        output_start(out, columns + 1, COUNT(columns) - 1);
    }
    const char *name;
    for (size_t i = 0; (name = bs_counters_name_at(counters, i)) != NULL; i++) {
        if (out->format != FORMAT_TABLE)
            output_null(out);
        output_text(out, name);
        output_integer(out, bs_counters_get(counters, name));
    }
}

static bs_status map_replicas(struct cli *cli, const bs_mapper *mapper, bs_counters *counters)
{
    struct mapping mapping = { cli, mapper->output_type };
    bs_query query = BS_QUERY_INIT;
    query.volumes = cli->arguments;
    query.volume_count = cli->argument_count;
    bs_map_options options = { .struct_size = sizeof options,
                               .query = &query,
                               .counters = counters,
                               .on_output = on_output,
                               .on_progress = on_progress,
                               .payload = &mapping };
    TRY(bs_counters_add(counters, BS_COUNTER_INPUT, 0, &cli->err)); /* An empty node says so. */
    if (cli->out.format != FORMAT_TABLE)
        output_start(&cli->out, columns, COUNT(columns));
    bs_status status = bs_store_map(cli->store, mapper, &options, &cli->err);
    progress_clear();
    bs_output_free(&mapping.text);
    bs_output_free(&mapping.bytes);
    if (status == BS_OK || status == BS_INCOMPLETE)
        write_counters(cli, counters);
    else if (status != BS_INVALID) /* A mapper's BS_NOT_FOUND, say, is no finding: the run did not finish. */
        raise_exit(cli, EXIT_UNFINISHED);
    return status;
}

static bs_status run(struct cli *cli)
{
    const bs_provider *provider;
    if (bs_services_find(cli->store_options.services, BS_SERVICE_MAPPER, cli->arguments[0], &provider,
                         &cli->err) != BS_OK)
        return BS_INVALID;
    cli->arguments++;
    cli->argument_count--;

    TRY(open_for_query(cli, false));

    bs_counters *counters;
    TRY(bs_counters_new(&counters, &cli->err));
    bs_status status = map_replicas(cli, provider->implementation, counters);
    bs_counters_free(counters);
    return status;
}

const struct command map_command = {
    .tool = {
        .name = "map",
        .summary = "Run a mapper over the replicas",
        .synopsis = "NAME [VOLUME...]",
        .description = "Runs the mapper NAME on each replica, and prints its output and then its counters. "
                       "'count' adds up replicas and bytes by pool, state, checksum type and chunk size. "
                       "'identity' lists the data files. Plugins can add more. With --threads 1, replicas "
                       "come in id order. With VOLUMEs, it scans them first and covers only those. With "
                       "none, it answers from the index."
                       "\fExit status:"
                       "\n  0  done"
                       "\n  2  bad usage"
                       "\n  3  could not finish, or the mapper failed",
        .examples = "blockstore map count\n"
                    "blockstore map large /data/1 --plugin example.so",
        .min_arguments = 1,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
