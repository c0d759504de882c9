#include "open_index.h"
#include "run_job.h"
#include "stop_signals.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>

enum {
    MOST_CLEARED_SHOWN = 3,
    PAUSE_MS = 2000, /* With no finding, which ends a burst of them. */
    REPEAT_WARNING_MS = 10 * 60 * 1000,
};

/* Changes, findings and warnings come from several threads. */
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_finding_ms; /* Under that lock. 0 once its burst has ended. */

/* One set for all events, as CSV has one header. */
static const char *const columns[] = { "event", "time",     FIRST_FINDING_COLUMNS,
                                       "name",  "genstamp", "length",
                                       "pool",  "state",    "volume" };

static void start_row(struct output *out, const char *event)
{
    output_word(out, event);
    output_time(out, now_ms());
}

static void write_nulls(struct output *out, size_t count)
{
    while (count-- > 0)
        output_null(out);
}

static void end_row(struct output *out)
{
    write_nulls(out, COUNT(columns) - out->column);
}

static void on_change(void *payload, const bs_change *change)
{
    static const char *const events[] = { "added", "updated", "removed" };
    struct output *out = &((struct cli *)payload)->out;
    char name[BS_BLOCK_NAME_SIZE];
    pthread_mutex_lock(&output_lock);
    start_row(out, events[change->kind]);
    write_nulls(out, 2);
    output_integer(out, change->block.id);
    write_nulls(out, 4);
    output_word(out, bs_block_data_name(change->block.id, name));
    output_integer_if(out, change->block.genstamp != 0, change->block.genstamp);
    output_integer(out, change->block.length);
    output_text(out, change->pool);
    output_word(out, bs_state_name(change->state));
    output_text(out, change->volume->path);
    pthread_mutex_unlock(&output_lock);
}

static void write_finding_row(struct output *out, const char *event, const bs_finding *finding)
{
    start_row(out, event);
    write_first_finding_cells(out, finding);
    output_word(out, finding->name);
    output_integer_if(out, finding->genstamp != 0, finding->genstamp);
    output_null(out);
    output_text(out, finding->pool);
    output_null(out);
    output_text(out, finding->volume);
}

static void on_finding(void *payload, const bs_finding *finding)
{
    struct cli *cli = payload;
    pthread_mutex_lock(&output_lock);
    last_finding_ms = now_ms();
    if (cli->out.format == FORMAT_TABLE)
        write_grouped_finding(&cli->groups, &cli->out, finding);
    else
        write_finding_row(&cli->out, "finding", finding);
    pthread_mutex_unlock(&output_lock);
}

static void on_cleared(void *payload, const bs_finding *finding)
{
    struct cli *cli = payload;
    struct finding_kind kind = { "cleared", bs_problem_name(finding->problem), MOST_CLEARED_SHOWN };
    pthread_mutex_lock(&output_lock);
    last_finding_ms = now_ms();
    if (cli->out.format != FORMAT_TABLE)
        write_finding_row(&cli->out, kind.label, finding);
    else if (group_finding(&cli->groups, &cli->out, kind, "") < LEAVE_OUT_FIRST)
        output_line(&cli->out, "%s: %s: %s", kind.label, kind.problem, finding->path);
    pthread_mutex_unlock(&output_lock);
}

/* A watch has no end, so a terminal is told how many findings it did not get whenever they pause. */
static void end_burst(struct cli *cli)
{
    write_left_out_counts(&cli->groups, &cli->out, "'blockstore check | less' lists all findings that stand");
    last_finding_ms = 0;
}

static void on_scanned(void *payload, const bs_summary *summary)
{
    struct cli *cli = payload;
    pthread_mutex_lock(&output_lock);
    if (cli->out.format != FORMAT_TABLE) {
        start_row(&cli->out, "scanned");
        end_row(&cli->out);
    }
    end_burst(cli);
    job_summarize(&(struct job){ .cli = cli, .summary = *summary }, false);
    pthread_mutex_unlock(&output_lock);
}

static void on_log(void *payload, bs_log_level level, const char *message)
{
    pthread_mutex_lock(&output_lock);
    print_log(payload, level, message);
    pthread_mutex_unlock(&output_lock);
}

/* A signal that comes between the test and the wait must still cut the wait short. */
static void wait_for(int fd, int timeout_ms)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (!is_asked_to_stop())
        ppoll(&(struct pollfd){ fd, POLLIN }, 1,
              &(struct timespec){ timeout_ms / 1000, timeout_ms % 1000 * 1000000L }, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool may_be_temporary(bs_status status)
{
    return status == BS_OK || status == BS_NO_SPACE || status == BS_NO_MEMORY || status == BS_IO ||
           status == BS_BUSY;
}

static bs_status keep_watching(struct cli *cli, bs_watch *watch)
{
    for (int64_t warned_ms = 0; !is_asked_to_stop();) {
        int timeout_ms;
        bs_status status = bs_watch_step(watch, &timeout_ms, &cli->err);
        if (!may_be_temporary(status))
            return status;

        pthread_mutex_lock(&output_lock);
        if (status != BS_OK && now_ms() - warned_ms >= REPEAT_WARNING_MS) {
            print_error(&cli->err);
            warn("the index may be out of date while that lasts; still watching");
            warned_ms = now_ms();
        }
        if (last_finding_ms != 0 && imaxabs(now_ms() - last_finding_ms) >= PAUSE_MS)
            end_burst(cli);
        if (last_finding_ms != 0 && timeout_ms > PAUSE_MS)
            timeout_ms = PAUSE_MS;
        status = output_flush(&cli->out, &cli->err);
        pthread_mutex_unlock(&output_lock);
        TRY(status);
        wait_for(bs_watch_fd(watch), timeout_ms);
    }
    return BS_OK;
}

/* Refuses 0, which the library would take as its default. */
static bs_status read_option(struct cli *cli, const char *name,
                             bs_status (*read)(struct cli *, const char *, int64_t *), int64_t *out)
{
    TRY(read(cli, name, out));
    return *out == 0 && bs_call_flag(cli->call, name) ? usage_error(cli, "--%s must be above 0", name)
                                                      : BS_OK;
}

static bs_status open_watch(struct cli *cli, bs_watch **out)
{
    bs_watch_options settings = {
        .struct_size = sizeof settings,
        .flags = bs_call_flag(cli->call, "no-scrub") ? BS_WATCH_NO_SCRUB : 0,
        .volumes = cli->arguments,
        .volume_count = cli->argument_count,
        .on_finding = on_finding,
        .on_cleared = on_cleared,
        .on_scanned = on_scanned,
        .payload = cli,
    };
    TRY(read_option(cli, "scan-interval", option_duration_ms, &settings.scan_interval_ms));
    TRY(read_option(cli, "scrub-period", option_duration_ms, &settings.scrub_period_ms));
    TRY(read_option(cli, "scrub-rate", option_bytes, &settings.scrub_bytes_per_second));

    cli->store_options.log.write = on_log;
    cli->store_options.on_change = cli->out.format != FORMAT_TABLE ? on_change : NULL;
    cli->store_options.payload = cli;
    TRY(cli->argument_count > 0 ? open_index(cli, BS_OPEN_CREATE) : open_for_volumes(cli, NULL, 0, 0));
    bs_status status = bs_watch_open(cli->store, &settings, out, &cli->err);
    return status == BS_NOT_FOUND ? BS_INVALID : status; /* A sink that is not there is bad usage. */
}

static bs_status run(struct cli *cli)
{
    catch_stop_signals();
    bs_watch *watch;
    TRY(open_watch(cli, &watch));
    if (cli->out.format != FORMAT_TABLE)
        output_start(&cli->out, columns, COUNT(columns));
    bs_status status = keep_watching(cli, watch);
    bs_watch_close(watch);
    end_burst(cli);
    return status;
}

static const bs_option options[] = {
    { "scrub-period", "TIME", "read each volume once in this time; by default 21d" },
    { "scrub-rate", "BYTES", "scrub at most BYTES a second on each volume; by default 20m" },
    { "no-scrub", NULL, "read no data" },
    { "scan-interval", "TIME",
      "scan everything this often, to find the changes that inotify misses; by default 6h" },
    { NULL },
};

const struct command watch_command = {
    .tool = {
        .name = "watch",
        .summary = "Keep the index current, scrub, and publish metrics",
        .synopsis = "[VOLUME...]",
        .description = "Checks the volumes, and then follows their changes until SIGTERM or Ctrl-C. "
                       "Meanwhile it scrubs, which is a slow verify. It lists each finding when it appears "
                       "and when it clears; --json also lists each change to a replica. Each VOLUME becomes "
                       "tracked. With no VOLUME, it takes the tracked volumes and those in "
                       "dfs.datanode.data.dir, and follows changes to that setting."
                       "\fExit status:"
                       "\n  0  stopped by SIGTERM or Ctrl-C, whatever it found"
                       "\n  2  bad usage"
                       "\n  3  could not go on",
        .examples = "blockstore watch /data/1 /data/2\n"
                    "blockstore watch --json --scrub-period 7d --scrub-rate 50m\n"
                    "blockstore watch -D blockstore.metrics.prometheus.file=blockstore.prom",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
