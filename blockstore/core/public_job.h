/* What the public calls that take a bs_job_options share: their options, metrics and result. */
#ifndef BS_CORE_PUBLIC_JOB_H
#define BS_CORE_PUBLIC_JOB_H

#include "core/volume_tracking.h"

typedef struct bs_job_kind {
    const char *name; /* In messages and metrics. */
    uint32_t flags;   /* The BS_JOB_ flags that this kind of job accepts. */
    bs_status (*run_on_volumes)(bs_job *job, const bs_tracked_volumes *volumes, bs_error *err);
    bs_status (*run_on_blocks)(bs_job *job, bs_error *err); /* NULL if the job accepts no block names. */
    /* In place of those two, for a job that opens its volumes itself. */
    bs_status (*run)(bs_job *job, void *payload, bs_error *err);
    void *payload;
} bs_job_kind;

bs_status bs_run_public_job(bs_store *store, const bs_job_kind *kind, const bs_job_options *given,
                            bs_summary *summary, bs_error *err);

#endif
