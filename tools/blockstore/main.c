#include "job_summary.h"

#include <locale.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const bs_tool *const tools[] = {
    &(const bs_tool){ "Commands that look" },
    &scan_command.tool,
    &dump_command.tool,
    &show_command.tool,
    &stats_command.tool,
    &files_command.tool,
    &cat_command.tool,
    &report_command.tool,
    &map_command.tool,
    &(const bs_tool){ "Commands that check" },
    &check_command.tool,
    &verify_command.tool,
    &watch_command.tool,
    &audit_command.tool,
    &(const bs_tool){ "Commands that fix" },
    &repair_command.tool,
    &evacuate_command.tool,
    &prime_command.tool,
    &forget_command.tool,
    &(const bs_tool){ "Commands that recover" },
    &recover_command.tool,
    &export_command.tool,
    &import_command.tool,
    &(const bs_tool){ "Commands that write" },
    &init_command.tool,
    &put_command.tool,
    &append_command.tool,
    &truncate_command.tool,
    &rm_command.tool,
    NULL,
};

static const bs_option options[] = {
    { "index", "DIR",
      "where the index is; by default $BLOCKSTORE_INDEX, blockstore.index.dir, /var/lib/blockstore "
      "if it exists, or ~/.local/state/blockstore" },
    { "threads", "N", "scan and verify on N threads, but at least one for each disk" },
    { "plugin", "FILE", "load this shared object, besides those in blockstore.plugins; may be repeated" },
    { "format", "FORMAT", "table, json (JSON Lines) or csv; for check and verify also nagios" },
    { "json", NULL, "the same as --format json" },
    { "quiet", NULL, "no progress, summaries or notes" },
    { NULL },
};

static const bs_program program = {
    .name = "blockstore",
    .summary = "Know which HDFS block files a node holds, and whether they are sound.",
    .version = BS_VERSION,
    .tools = tools,
    .options = options,
    .footer = "Exit status:\n  0  fine\n  1  damage was found, or a block is absent\n  2  bad usage\n  3  "
              "could not finish",
    .log = { print_log },
};

/* The index is mapped, so a file that is cut while it is open ends up here. */
static void crashed(int signal_number)
{
    static const char message[] =
        "blockstore: stopped by a fault, as happens when the index is cut or its disk fails while it is "
        "open\n"
        "hint: run 'blockstore check --deep-index', and then 'blockstore scan --rebuild'; "
        "if the index is sound, this is a bug here or in a plugin\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_UNFINISHED);
}

static void set_signals(void)
{
    static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE, SIGABRT };
    for (size_t i = 0; i < COUNT(faults); i++)
        sigaction(faults[i], &(struct sigaction){ .sa_handler = crashed }, NULL);
    signal(SIGPIPE, SIG_DFL); /* `dump | head` ends quietly, whatever the parent has set. */
    signal(SIGXFSZ, SIG_IGN); /* A file size limit then gives an error, and not death. */
}

/* A scan holds a descriptor for each volume, and a verify two for each thread. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int main(int argc, char **argv)
{
    set_signals();
    allow_all_descriptors();
    setlocale(LC_CTYPE, "C.UTF-8");

    struct cli cli = { .exit_status = EXIT_USAGE }; /* For what is written when no command runs. */
    bs_error err;
    int exit_status;
    bs_status status = bs_program_run(&program, argc, argv, NULL, &cli.out.pending, &exit_status, &err);
    if (status != BS_OK)
        print_error(&err);
    if (status != BS_OK && asks_for_nagios(argc, argv))
        exit_status = write_nagios_line(&cli, &err);
    if (output_flush(&cli.out, &err) != BS_OK) {
        print_error(&err);
        exit_status = EXIT_UNFINISHED;
    }
    output_free(&cli.out);
    return exit_status;
}
