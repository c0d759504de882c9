#include "messages.h"

#include "cli.h"
#include "output/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void say(const char *prefix, const char *text)
{
    char line[2 * BS_PATH_SIZE + SHORT_TEXT_SIZE];
    struct terminal terminal = terminal_of(STDERR_FILENO);
    bs_output wrapped = { 0 };
    snprintf(line, sizeof line, "%s: %s", prefix, text);
    terminal_write_line(&wrapped, &terminal, line);
    progress_clear();
    if (wrapped.status == BS_OK)
        fwrite(wrapped.data, 1, wrapped.size, stderr);
    else
        fprintf(stderr, "%s: out of memory\n", prefix);
    bs_output_free(&wrapped);
}

BS_PRINTF(1, 0) static void say_formatted(const char *format, va_list arguments)
{
    char text[2 * BS_PATH_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    say("blockstore", text);
}

void note(const struct cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!cli->quiet)
        say_formatted(format, arguments);
    va_end(arguments);
}

void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(format, arguments);
    va_end(arguments);
}

/* The library's hints say what to do, and name no command line. Each row adds how to do that here. */
static const struct {
    const char *phrase, *how;
} command_line_hints[] = {
    { "directory for the index", "--index DIR" },
    { "rebuild the index", "blockstore scan --rebuild" },
    { "accept the change", "blockstore verify --accept BLOCK" },
    { "then force it", "blockstore export FILE; blockstore forget --force VOLUME" },
};

void print_hint(const char *hint)
{
    say("hint", hint);
}

void print_error(const bs_error *err)
{
    char hint[2 * sizeof err->hint];
    char *end = stpcpy(hint, err->hint);
    for (size_t i = 0; i < COUNT(command_line_hints); i++)
        if (strstr(err->hint, command_line_hints[i].phrase) != NULL)
            end += sprintf(end, " (%s)", command_line_hints[i].how);
    say("blockstore", err->message);
    if (end > hint)
        print_hint(hint);
}

void print_log(void *payload, bs_log_level level, const char *message)
{
    const struct cli *cli = payload;
    if (level == BS_LOG_WARNING || cli == NULL || !cli->quiet)
        say("blockstore", message);
}
