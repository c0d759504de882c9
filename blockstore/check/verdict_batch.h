/* Stores verdicts in batches. A verify flushes each second, so that a kill loses little. Threads: any. */
#ifndef BS_CHECK_VERDICT_BATCH_H
#define BS_CHECK_VERDICT_BATCH_H

#include "core/job.h"
#include "index/history.h"

/* The result of reading one replica. With `is_of_directory`, it marks a whole directory as verified. */
typedef struct bs_verdict_update {
    uint32_t directory;
    bool is_of_directory;
    bool is_urgent; /* Commit at once, without waiting for the batch to fill. */
    bool is_denied; /* The files could not be opened for lack of permission, so there is no `result`. */
    bs_block block;
    bs_file_kind meta;
    bs_file_identity identity; /* `block`, `meta` and this are the record's values before the read. */
    bs_read_result result;
} bs_verdict_update;

typedef BS_ARRAY(bs_verdict_update) bs_verdict_updates;

/* One array fills while the other is committed. */
typedef struct bs_verdict_batch {
    const bs_job *job;
    pthread_mutex_t filling, committing;
    bs_verdict_updates pending, committed;
} bs_verdict_batch;

bs_status bs_verdict_batch_add(bs_verdict_batch *batch, const bs_verdict_update *update, bs_error *err);
bs_status bs_verdict_batch_flush(bs_verdict_batch *batch, bs_error *err);
void bs_verdict_batch_free(bs_verdict_batch *batch);

#endif
