/* What the subcommands share. */
#ifndef CLI_H
#define CLI_H

#include "finding_groups.h"
#include "messages.h"
#include "options.h"
#include "output/output.h"
#include "output/text.h"

#define COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        bs_status tried_ = (call);                                                                           \
        if (tried_ != BS_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

enum {
    MAX_PROBLEMS = 64 /* Above the highest bs_problem. */
};

/* Where several hold, the highest wins. */
enum exit_status {
    EXIT_FINE,
    EXIT_FINDING,
    EXIT_USAGE,
    EXIT_UNFINISHED,
};

/* One run of a subcommand. The runner closes the store and flushes the output. */
struct cli {
    const bs_call *call;
    const char *const *arguments;
    size_t argument_count;
    bool quiet, wants_own_format;
    bool opens_image_async; /* For a command that reads the image next, which reports a wrong MD5 too. */
    struct output out;
    bs_store_options store_options; /* With the services and record types that plugins have brought. */
    bs_store *store;
    bs_stats stats;                 /* Of the volumes that a query is about. */
    bs_summary summary;             /* Of all its jobs. */
    int64_t found[MAX_PROBLEMS][2]; /* Their findings, by problem and is_warning. */
    struct finding_groups groups;
    enum exit_status exit_status;
    bs_error err; /* The runner prints this when the subcommand fails. */
};

struct command {
    bs_tool tool;                      /* Its `run` is run_command. */
    bs_status (*run)(struct cli *cli); /* BS_END for a failure that it has already reported. */
    const char *own_format;            /* Another value that --format takes here, or NULL. */
};

int run_command(const bs_call *call);

extern const struct command scan_command;
extern const struct command dump_command;
extern const struct command show_command;
extern const struct command stats_command;
extern const struct command files_command;
extern const struct command check_command;
extern const struct command verify_command;
extern const struct command watch_command;
extern const struct command audit_command;
extern const struct command cat_command;
extern const struct command repair_command;
extern const struct command forget_command;
extern const struct command evacuate_command;
extern const struct command prime_command;
extern const struct command export_command;
extern const struct command import_command;
extern const struct command recover_command;
extern const struct command map_command;
extern const struct command report_command;
extern const struct command init_command;
extern const struct command put_command;
extern const struct command append_command;
extern const struct command truncate_command;
extern const struct command rm_command;

void raise_exit(struct cli *cli, enum exit_status status);

/* Prints a failure that does not end the command, and raises the exit status for it. */
void report_error(struct cli *cli, bs_status status, const bs_error *err);

bs_status usage_error(struct cli *cli, const char *format, ...) BS_PRINTF(2, 3);
bs_status out_of_memory(struct cli *cli);

/* Ends a table with this line of totals, or with JSON and CSV makes it a note. Frees `line`. */
void write_closing_line(struct cli *cli, bs_output *line);

/* Opens the image of --image, which must be given, and says which checkpoint it is. */
bs_status open_image(struct cli *cli, bs_image **out);

#endif
