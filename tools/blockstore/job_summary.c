#include "job_summary.h"

#include "write_finding.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* These are also a plugin's exit statuses. */
enum nagios_state {
    NAGIOS_OK,
    NAGIOS_WARNING,
    NAGIOS_CRITICAL,
    NAGIOS_UNKNOWN,
};

static bool wants_nagios(const struct cli *cli)
{
    return cli->wants_own_format && strcmp(bs_call_option(cli->call, "format"), NAGIOS_FORMAT) == 0;
}

bool wants_summary_only(const struct cli *cli)
{
    return wants_nagios(cli) || bs_call_flag(cli->call, "summary");
}

bool asks_for_nagios(int argc, char *const *argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--format=" NAGIOS_FORMAT) == 0 ||
            (strcmp(argv[i - 1], "--format") == 0 && strcmp(argv[i], NAGIOS_FORMAT) == 0))
            return true;
    return false;
}

void add_to_summary(struct cli *cli, const bs_summary *summary)
{
    bs_summary *sum = &cli->summary;
    if (summary->volumes >= sum->volumes) { /* The volumes of one job may be those of the next. */
        sum->volumes = summary->volumes;
        sum->replicas = summary->replicas;
        sum->bytes = summary->bytes;
    }
    sum->verified += summary->verified;
    sum->verified_bytes += summary->verified_bytes;
    sum->busy += summary->busy;
    sum->errors += summary->errors;
    sum->warnings += summary->warnings;
    sum->incomplete += summary->incomplete;
}

/* Returns `out`. */
static char *count_text(bs_problem problem, bool is_warning, int64_t count, char out[2 * SHORT_TEXT_SIZE])
{
    snprintf(out, 2 * SHORT_TEXT_SIZE, "%" PRId64 " %s%s", count, bs_problem_name(problem),
             is_warning ? " (warning)" : "");
    return out;
}

static void write_problem(struct output *out, bs_problem problem, bool is_warning, int64_t count)
{
    const struct member members[] = { { "problem", bs_problem_name(problem) },
                                      { "severity", severity_name(is_warning) },
                                      { "count", .number = count } };
    char text[2 * SHORT_TEXT_SIZE];
    if (out->format == FORMAT_TABLE)
        output_list_text(out, count_text(problem, is_warning, count, text));
    else
        output_list_object(out, members, COUNT(members));
}

static void write_problems(struct output *out, const struct cli *cli)
{
    output_list_start(out);
    for (int is_warning = 0; is_warning < 2; is_warning++)
        for (size_t problem = 0; problem < MAX_PROBLEMS; problem++)
            if (cli->found[problem][is_warning] > 0)
                write_problem(out, (bs_problem)problem, is_warning, cli->found[problem][is_warning]);
    output_list_end(out);
}

static void write_row(struct cli *cli, const bs_error *failure)
{
    static const char *const columns[] = { "status",   "volumes",        "replicas", "bytes",
                                           "verified", "verified_bytes", "busy",     "errors",
                                           "warnings", "incomplete",     "problems", "failure" };
    const bs_summary *sum = &cli->summary;
    const int64_t counts[] = { sum->volumes,  sum->replicas,       sum->bytes,
                               sum->verified, sum->verified_bytes, sum->busy,
                               sum->errors,   sum->warnings,       sum->incomplete };
    struct output *out = &cli->out;
    out->is_vertical = true;
    output_start(out, columns, COUNT(columns));
    output_word(out, cli->exit_status > EXIT_FINDING    ? "unfinished"
                     : cli->exit_status == EXIT_FINDING ? "error"
                     : sum->warnings > 0                ? "warning"
                                                        : "ok");
    for (size_t i = 0; i < COUNT(counts); i++)
        output_integer(out, counts[i]);
    write_problems(out, cli);
    output_text(out, failure != NULL ? failure->message : NULL);
}

/* Damage that was found stays CRITICAL, whatever else has failed. So is a disk that cannot be read. */
static enum nagios_state nagios_state_of(const struct cli *cli)
{
    if (cli->summary.errors > 0 || cli->exit_status == EXIT_FINDING)
        return NAGIOS_CRITICAL;
    if (cli->exit_status != EXIT_FINE)
        return NAGIOS_UNKNOWN;
    return cli->summary.warnings > 0 ? NAGIOS_WARNING : NAGIOS_OK;
}

static void describe_outcome(const struct cli *cli, const bs_error *failure, bs_output *line)
{
    const char *separator = "";
    for (int is_warning = 0; is_warning < 2; is_warning++)
        for (size_t problem = 0; problem < MAX_PROBLEMS; problem++) {
            int64_t count = cli->found[problem][is_warning];
            if (count == 0)
                continue;
            char text[2 * SHORT_TEXT_SIZE];
            bs_write_format(line, "%s%s", separator,
                            count_text((bs_problem)problem, is_warning, count, text));
            separator = ", ";
        }
    if (failure != NULL) {
        bs_write_format(line, "%s", separator);
        write_printable(line, failure->message, false);
    } else if (*separator == '\0') {
        bs_write_format(line, "%s",
                        cli->exit_status == EXIT_FINE ? "no findings" : "not every block could be found");
    }
    for (size_t i = 0; i < line->size; i++)
        if (line->data[i] == '|') /* It would begin the performance data. */
            line->data[i] = '?';
}

int write_nagios_line(struct cli *cli, const bs_error *failure)
{
    static const char *const states[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };
    const bs_summary *sum = &cli->summary;
    enum nagios_state state = nagios_state_of(cli);
    bs_output *line = &cli->out.pending;
    bs_write_format(line, "BLOCKSTORE %s - ", states[state]);
    describe_outcome(cli, failure, line);
    if (state != NAGIOS_UNKNOWN)
        bs_write_format(line,
                        " | errors=%" PRId64 ";;0 warnings=%" PRId64 ";0 replicas=%" PRId64 " bytes=%" PRId64
                        "B verified=%" PRId64,
                        sum->errors, sum->warnings, sum->replicas, sum->bytes, sum->verified);
    bs_write_u8(line, '\n');
    return (int)state;
}

int write_job_summary(struct cli *cli, const bs_error *failure)
{
    if (wants_nagios(cli))
        return write_nagios_line(cli, failure);
    if (wants_summary_only(cli) && cli->exit_status != EXIT_USAGE)
        write_row(cli, failure);
    return (int)cli->exit_status;
}
