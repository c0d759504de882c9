#include "cli.h"

#include <stdarg.h>
#include <stdio.h>

void raise_exit(struct cli *cli, enum exit_status status)
{
    if (status > cli->exit_status)
        cli->exit_status = status;
}

void report_error(struct cli *cli, bs_status status, const bs_error *err)
{
    bool is_usage = status == BS_INVALID || status == BS_AMBIGUOUS || status == BS_EXISTS ||
                    status == BS_STALE_STAMP || status == BS_WRONG_STATE || status == BS_WRONG_LENGTH ||
                    status == BS_READ_ONLY;
    bool is_finding = status == BS_NOT_FOUND || status == BS_CORRUPT || status == BS_WRONG_STAMP;
    if (cli->out.terminal.width > 0 && !output_has_failed(&cli->out)) /* Keeps the two streams in order. */
        output_flush(&cli->out, NULL);
    print_error(err);
    raise_exit(cli, is_usage ? EXIT_USAGE : is_finding ? EXIT_FINDING : EXIT_UNFINISHED);
}

bs_status usage_error(struct cli *cli, const char *format, ...)
{
    char text[sizeof cli->err.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bs_error_set(&cli->err, BS_INVALID, 0, "%s", text);
    bs_error_hint(&cli->err, "see 'blockstore %s --help'", bs_call_tool(cli->call)->name);
    return BS_INVALID;
}

bs_status out_of_memory(struct cli *cli)
{
    bs_error_set(&cli->err, BS_NO_MEMORY, 0, "out of memory");
    return BS_NO_MEMORY;
}

void write_closing_line(struct cli *cli, bs_output *line)
{
    if (line->status == BS_OK && !cli->quiet && cli->out.format == FORMAT_TABLE)
        output_line(&cli->out, "%s", (char *)line->data);
    else if (line->status == BS_OK)
        note(cli, "%s", (char *)line->data);
    bs_output_free(line);
}

bs_status open_image(struct cli *cli, bs_image **out)
{
    const char *path = bs_call_option(cli->call, "image");
    *out = NULL;
    if (path == NULL)
        return usage_error(cli, "%s needs --image, with an fsimage or a NameNode's directory",
                           bs_call_tool(cli->call)->name);
    bs_status status = (cli->opens_image_async ? bs_image_open_async : bs_image_open)(path, out, &cli->err);
    TRY(status == BS_NOT_FOUND ? BS_INVALID : status); /* Exit status 1 would say that damage was found. */
    const bs_image_info *info = bs_image_get_info(*out);
    note(cli, "as of transaction %jd, in %s; later changes are not known", (intmax_t)info->transaction_id,
         info->path);
    return BS_OK;
}
