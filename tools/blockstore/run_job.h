/* Runs a scan, a check or a verify: its findings, its progress line, and Ctrl-C. */
#ifndef RUN_JOB_H
#define RUN_JOB_H

#include "held_findings.h"
#include "write_finding.h"

struct job {
    struct cli *cli;
    bs_job_options options;
    bs_summary summary;
    bool findings_are_results; /* They go to stdout; otherwise to stderr. */
    bool expects_offline;
    const char *left_out_hint;  /* How to see the findings that a terminal did not get. May be NULL. */
    struct held_findings *held; /* With --image, for findings that are results. Otherwise NULL. */
};

typedef bs_status job_fn(bs_store *store, const bs_job_options *options, bs_summary *summary, bs_error *err);

struct job job_for(struct cli *cli, const char *const *volumes, size_t volume_count);

/* Does nothing without --image. */
void job_use_image(struct job *job, struct held_findings *held);

/* Findings raise the exit status, and are no failure. */
bs_status job_run(struct job *job, job_fn *run);

/* The closing line of a check or a verify. */
void job_summarize(const struct job *job, bool has_read_data);

#endif
