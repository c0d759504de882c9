/* A job is one run of a scan, a check, a verify or another call that works on the disks. It carries the
 * settings to the job's threads, and their findings, counts and progress back. Threads: any. */
#ifndef BS_CORE_JOB_H
#define BS_CORE_JOB_H

#include "base/set.h"
#include "core/dir_set.h"
#include "core/finding.h"
#include "core/store.h"
#include "index/writer_lock.h"

typedef struct bs_job {
    bs_store *store;
    bs_job_options options;  /* The host's options, if the host started the job. */
    unsigned max_threads;    /* 0 for no limit but the store's. */
    int64_t timeout_ms;      /* For a disk to answer in; 0 for the store's. */
    bool is_for_loose_files; /* Any directory counts as a plain folder. */
    bool is_scrubbing;       /* Data is read at idle I/O priority, and a bad verdict is stored at once. */
    bool is_watching;        /* The watch sees blocks while they are being copied in, so any file may grow. */
    bool is_evacuating;      /* The advice must not be to evacuate. */
    const atomic_bool *must_stop; /* Cancels a job that has no on_progress. May be NULL. */
    const bs_conf *conf;          /* In place of the store's, for the DataNode's directories. May be NULL. */
    struct bs_halves *halves;     /* What earlier checks of the same volumes have left there. May be NULL. */

    /* Set by bs_tracked_volumes_open(), and only read afterwards. */
    bs_set departed;        /* Tracked volumes that the node's configuration no longer names. */
    bs_dir_set unversioned; /* Configured directories with blocks and no VERSION, by absolute path. */

    /* The library's own callbacks, which may be NULL. They receive options.payload, one call at a time.
     * on_busy reports a block (or, with `id` 0, a directory) that was changing and could not be checked.
     * `directory` is NULL for a place outside the block trees. */
    void (*on_finding)(void *payload, const bs_finding_data *finding);
    void (*on_busy)(void *payload, uint32_t volume, const char *directory, int64_t id);

    atomic_bool is_cancelled, has_stalls;

    pthread_mutex_t lock; /* Guards the rest. */
    bs_progress progress; /* As last shown. */
    bs_strings stalled;   /* Paths of volumes. The job does not try them again. */
    bs_set incomplete;    /* Volumes on which something could not be read. */
    bs_summary summary;
    bs_set reported;                    /* Keeps a recheck or a stored verdict from repeating a finding. */
    int64_t counts[BS_PROBLEMS];        /* All findings, by problem. */
    bs_finding_counts counts_by_volume; /* Findings that cannot be derived from the index's records. */
} bs_job;

/* Takes designated initialisers, and requires .store. End the job with bs_job_finish(). */
#define BS_JOB(...) ((bs_job){ .lock = PTHREAD_MUTEX_INITIALIZER, __VA_ARGS__ })
void bs_job_finish(bs_job *job);

const bs_conf *bs_job_conf(const bs_job *job);
/* These two take a volume's number. A volume that has departed is no part of the node. */
bool bs_job_has_departed(const bs_job *job, uint32_t volume);
bool bs_job_is_incomplete_on(bs_job *job, uint32_t volume);

/* Ignores the finding if the job already has one with the same problem and path. */
void bs_job_add_finding(bs_job *job, const bs_finding_data *finding);
bool bs_job_has_finding(bs_job *job, const bs_finding_data *finding);

/* The next four functions add a finding at `where`, which gives the location and the block, if any. */
/* `problem` is `unreadable` or `offline`. */
void bs_job_add_failure(bs_job *job, bs_finding_data where, bs_problem problem, const bs_error *cause);
void bs_job_add_unreadable(bs_job *job, bs_finding_data where, int errnum);
/* One finding for each bad verdict that the record has. */
void bs_job_add_verdicts(bs_job *job, bs_finding_data where, const bs_record *record);
void bs_job_add_missing(bs_job *job, bs_finding_data where);

/* A volume stalls when a call on it gets no answer within the timeout. `volume` is its number, or 0. */
void bs_job_add_stall(bs_job *job, uint32_t volume, const char *path);
/* Whether the volume has stalled in this job, or a thread of another is stuck there. That too is reported. */
bool bs_job_is_stalled(bs_job *job, uint32_t volume, const char *path);
/* BS_IO, with the cause and the remedy. */
bs_status bs_job_fail_stalled(const bs_job *job, const char *path, bs_error *err);
int64_t bs_job_timeout_ms(const bs_job *job);

void bs_job_add_busy(bs_job *job, uint32_t volume, const char *directory, int64_t id);
/* Adds to a field of the summary. */
void bs_job_count(bs_job *job, int64_t *field, int64_t amount);
/* A bs_progress_fn, whose payload is the job. */
bool bs_job_show_progress(void *job, const bs_progress *progress);

/* Shows the last progress again, for a job that is waiting, and so learns whether it has been cancelled. */
bool bs_job_poll_cancelled(bs_job *job);
/* Ends a wait for the index's lock when the job is cancelled. */
bs_wait_policy bs_job_wait_policy(bs_job *job);

#endif
