/* What happens before and after every subcommand: the common options, plugins, and the exit status. */
#include "cli.h"
#include "job_summary.h"

#include <string.h>
#include <unistd.h>

static bs_status read_common_options(struct cli *cli)
{
    static const char *const formats[] = {
        [FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv"
    };
    bool wants_json = bs_call_flag(cli->call, "json");
    const char *format = bs_call_option(cli->call, "format");
    if (format == NULL)
        format = formats[wants_json ? FORMAT_JSON : FORMAT_TABLE];
    const char *own_format = ((const struct command *)bs_call_tool(cli->call))->own_format;
    cli->wants_own_format = own_format != NULL && strcmp(format, own_format) == 0;
    while (!cli->wants_own_format && strcmp(format, formats[cli->out.format]) != 0)
        if (++cli->out.format == COUNT(formats))
            return usage_error(cli, "--format takes %s%stable, json or csv, not '%s'",
                               own_format != NULL ? own_format : "", own_format != NULL ? ", " : "", format);
    if (wants_json && cli->out.format != FORMAT_JSON)
        return usage_error(cli, "--json and --format %s contradict each other", format);

    int64_t threads = 0;
    TRY(option_integer(cli, "threads", &threads));
    if (bs_call_flag(cli->call, "threads") && (threads < 1 || threads > BS_MAX_THREADS))
        return usage_error(cli, "--threads takes 1 to %d", BS_MAX_THREADS);
    cli->store_options.threads = (uint16_t)threads;
    return BS_OK;
}

static bs_status load_plugins(struct cli *cli)
{
    bs_store_options *options = &cli->store_options;
    const char *path;
    for (size_t i = 0; (path = bs_call_option_at(cli->call, "plugin", i)) != NULL; i++)
        TRY(bs_services_load(options->services, path, &cli->err));
    return bs_services_load_configured(options->services, options->conf, &cli->err);
}

static bs_status set_up_services(struct cli *cli)
{
    bs_store_options *options = &cli->store_options;
    TRY(bs_services_new(&options->log, &options->services, &cli->err));
    TRY(bs_services_add(options->services, bs_builtin_providers, &cli->err));
    bs_status status = load_plugins(cli);
    TRY(status == BS_NOT_FOUND || status == BS_UNSUPPORTED ? BS_INVALID : status); /* Both are bad usage. */
    TRY(bs_factories_new(&options->factories, &cli->err));
    TRY(bs_factories_set(options->factories, &bs_block_type, NULL, &cli->err));
    return bs_factories_add_provided(options->factories, options->services, &cli->err);
}

int run_command(const bs_call *call)
{
    struct cli cli = {
        .call = call,
        .quiet = bs_call_flag(call, "quiet"),
        .out.terminal = terminal_of(STDOUT_FILENO),
        .store_options = { .struct_size = sizeof cli.store_options,
                           .index = bs_call_option(call, "index"),
                           .conf = bs_call_conf(call),
                           .log = { print_log, &cli } },
    };
    cli.arguments = bs_call_arguments(call, &cli.argument_count);

    bs_status status = read_common_options(&cli);
    if (status == BS_OK)
        status = set_up_services(&cli);
    if (status == BS_OK)
        status = ((const struct command *)bs_call_tool(call))->run(&cli);
    bs_stats_free(&cli.stats);
    bs_store_close(cli.store);
    bs_factories_free(cli.store_options.factories);
    bs_services_free(cli.store_options.services);

    /* If the output has failed, that is the only error to report. */
    bs_error output_error;
    const bs_error *failure = status != BS_OK && status != BS_END ? &cli.err : NULL;
    if (failure != NULL)
        output_drop_empty_table(&cli.out);
    if (output_flush(&cli.out, NULL) == BS_OK && failure != NULL)
        report_error(&cli, status, failure);
    if (cli.out.has_left_out_columns)
        note(&cli, "some columns do not fit; a wider terminal or --json shows them");
    int exit_status = write_job_summary(&cli, failure);
    if (output_flush(&cli.out, &output_error) != BS_OK) {
        print_error(&output_error);
        exit_status = EXIT_UNFINISHED;
    }
    output_free(&cli.out);
    return exit_status;
}
