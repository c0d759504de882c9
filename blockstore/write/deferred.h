/* Deferred records let a call return before the index has its change, and so without waiting for a sync. That
 * is safe because the files are the truth: after a crash, the next open finds them.
 *
 * A deferred record waits in a queue for the write path's next commit, or for a timer. Meanwhile:
 *
 * - The host has been told through on_change, so the commit does not tell it again.
 * - bs_store_get() and readers use what the writer has visible in the block lock.
 * - Any other call on the block, and any call that reads the index as a whole, first commits the queue.
 * - Scans take its directories to be under a write, and leave their records alone.
 * - Other processes do not see it.
 *
 * If the commit fails, the records stay in the queue, and the timer tries again each second. Until a commit
 * succeeds, no more records are deferred, and each call that needs the queued records fails. */
#ifndef BS_WRITE_DEFERRED_H
#define BS_WRITE_DEFERRED_H

#include "write/block_lock.h"
#include "write/index_update.h"

/* Queues the change that bs_replica_update describes, and announces it as `kind`. A write must be active in
 * both directories, and `from` may be NULL. Returns false if the caller must commit the change itself,
 * because the index is failing or far behind. */
bool bs_defer_record(bs_block_lock *block_lock, bs_write_dir *from, bs_write_dir *to, const bs_record *record,
                     bs_change_kind kind);

/* Adds the dataset's queue to a write transaction. If that fails, the records return to the queue. */
bs_status bs_deferred_apply(bs_reconciler *reconciler, void *payload);
/* Returns once every record that was deferred before the call is in the index. It neither runs on_change nor
 * waits for it, so a look-up may call it inside on_change, or under a lock that on_change takes. */
bs_status bs_commit_deferred(bs_dataset *dataset, bs_error *err);
/* The function of the dataset's timer. Its payload is the dataset. */
void bs_commit_deferred_on_timer(void *payload);

/* Frees a list's memory, which is all that a forked child may do. */
void bs_deferred_free(bs_deferred_records *records);

#endif
