#include "run_job.h"

#include "job_summary.h"
#include "output/progress.h"
#include "stop_signals.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

static void on_finding(void *payload, const bs_finding *finding)
{
    struct job *job = payload;
    if (finding->problem == BS_PROBLEM_OFFLINE && job->expects_offline)
        return;
    if (finding->problem == BS_PROBLEM_OFFLINE || finding->problem == BS_PROBLEM_UNREADABLE ||
        finding->problem == BS_PROBLEM_STALLED)
        raise_exit(job->cli, EXIT_UNFINISHED);
    else if (!finding->is_warning)
        raise_exit(job->cli, EXIT_FINDING);

    job->cli->found[finding->problem][finding->is_warning]++;
    if (wants_summary_only(job->cli))
        return;
    if (job->held != NULL) {
        held_findings_add(job->held, finding);
        return;
    }
    progress_clear();
    write_grouped_finding(&job->cli->groups, &job->cli->out, finding);
    if (job->findings_are_results)
        output_flush(&job->cli->out, NULL); /* The next finding may be days away. */
}

static bool on_progress(void *payload, const bs_progress *progress)
{
    const struct job *job = payload;
    if (job->held != NULL)
        held_findings_write_if_due(job->held);
    if (!job->cli->quiet && isatty(STDERR_FILENO))
        progress_show(progress);
    return !is_asked_to_stop() && !output_has_failed(&job->cli->out);
}

struct job job_for(struct cli *cli, const char *const *volumes, size_t volume_count)
{
    return (struct job){
        .cli = cli,
        .left_out_hint = "to see them all, add '| less' or --json",
        .options = { .struct_size = sizeof(bs_job_options),
                     .flags = bs_call_flag(cli->call, "quick") ? BS_JOB_QUICK : 0,
                     .volumes = volumes,
                     .volume_count = volume_count,
                     .on_finding = on_finding,
                     .on_progress = on_progress },
    };
}

void job_use_image(struct job *job, struct held_findings *held)
{
    job->options.image = held->fields.image;
    job->held = held->fields.image != NULL ? held : NULL;
}

/* glibc raises its threshold whenever a large allocation is freed, and each thread's arena then keeps such
 * memory. With a dozen cold disks that adds a third to a scan. A threshold that has been set stays. */
static void return_large_allocations(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

bs_status job_run(struct job *job, job_fn *run)
{
    static const char *const columns[] = { FINDING_COLUMNS, IMAGE_COLUMNS };
    struct cli *cli = job->cli;
    if (job->findings_are_results && cli->out.format != FORMAT_TABLE && cli->out.columns == 0 &&
        !wants_summary_only(cli))
        output_start(&cli->out, columns, COUNT(columns) - (job->held != NULL ? 0 : IMAGE_FIELDS));

    cli->groups.is_on_stderr = !job->findings_are_results;
    catch_stop_signals();
    return_large_allocations();
    job->options.payload = job;
    bs_status status = run(cli->store, &job->options, &job->summary, &cli->err);
    if (job->held != NULL)
        held_findings_write(job->held);
    release_stop_signals();
    progress_clear();
    write_left_out_counts(&cli->groups, &cli->out, job->left_out_hint);
    add_to_summary(cli, &job->summary);

    if (status == BS_CANCELLED || is_asked_to_stop())
        return bs_error_set(&cli->err, BS_CANCELLED, 0, "interrupted%s",
                            cli->store_options.flags & BS_OPEN_THROWAWAY ? ""
                                                                         : "; the index keeps what was done");
    return status == BS_INCOMPLETE ? BS_OK : status;
}

void job_summarize(const struct job *job, bool has_read_data)
{
    const bs_summary *summary = &job->summary;
    bs_output line = { 0 };
    if (wants_summary_only(job->cli))
        return;
    if (job->options.block_count == 0)
        bs_write_format(&line, "%" PRId64 " replica%s (%s) on %" PRId64 " volume%s%s", summary->replicas,
                        plural(summary->replicas), size_text(summary->bytes, SHORT_TEXT), summary->volumes,
                        plural(summary->volumes), has_read_data ? ", " : "");
    if (has_read_data)
        bs_write_format(&line, "%" PRId64 " verified (%s)", summary->verified,
                        size_text(summary->verified_bytes, SHORT_TEXT));
    if (summary->errors + summary->warnings == 0)
        bs_write_format(&line, ": no findings");
    else
        bs_write_format(&line, ": %" PRId64 " error%s, %" PRId64 " warning%s", summary->errors,
                        plural(summary->errors), summary->warnings, plural(summary->warnings));
    if (summary->busy > 0)
        bs_write_format(&line, "; %" PRId64 " skipped, as they were being written", summary->busy);
    if (summary->incomplete > 0)
        bs_write_format(&line, "; not everything could be read");
    write_closing_line(job->cli, &line);
}
