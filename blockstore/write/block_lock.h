/* A block lock serializes the calls on one block, and holds the part of its state that is only in memory. */
#ifndef BS_WRITE_BLOCK_LOCK_H
#define BS_WRITE_BLOCK_LOCK_H

#include "write/write_dir.h"

/* A replica as of its writer's last flush. The index may not have this state yet. */
typedef struct bs_visible_replica {
    const bs_write_dir *dir; /* NULL for none. */
    bs_block block;
} bs_visible_replica;

typedef struct bs_block_lock {
    int64_t id;
    const char *pool;
    bs_dataset *dataset;
    pthread_mutex_t mutex;
    /* Readers take only this mutex, which is recursive. A write, flush, sync, promote or finalize holds it
     * just to rename the files or to change the visible length, and never during a sync. A move or a removal
     * releases it while it works on the disks. Other calls that change the block hold it throughout. */
    pthread_mutex_t reader_mutex;
    bs_writer *writer;
    bs_volume_call call;   /* The call that holds `mutex`, once its volume is known. */
    int64_t lookup_txn_id; /* The transaction in which a call last looked the block up. */
    int64_t recovery_id;   /* 0 unless a recovery has begun. */
    bs_state state_before_recovery;
    bool is_in_batch;
    pthread_cond_t left_batch;
    struct bs_block_lock *next_to_visit; /* For bs_block_lock_each(). */

    /* Changed under the bucket's lock. */
    struct bs_block_lock *next;
    int64_t references; /* Each call, the writer, a recovery and each deferred record hold one. */
    _Atomic int deferred_records;
    bs_visible_replica visible;
    bool is_being_written; /* If false, `visible` counts only while there is a deferred record. */
} bs_block_lock;

/* Locks the block. `pool` may be NULL. Errors: those of bs_store_check_caller() and bs_dataset_pool(). */
bs_status bs_block_lock_acquire(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                bs_error *err);
/* Unlocks the block, drops one reference, and returns `status`. */
bs_status bs_block_lock_release(bs_block_lock *block_lock, bs_status status);

/* The same two calls for a reader. They lock only `reader_mutex`. */
bs_status bs_block_lock_acquire_for_read(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                         bs_error *err);
bs_status bs_block_lock_release_for_read(bs_block_lock *block_lock, bs_status status);

/* Unlocks a block that has no writer, but makes all calls except reads wait until the block leaves the batch.
 * This lets one thread keep thousands of blocks for a batch of removals. Leaving locks the block again. */
void bs_block_lock_enter_batch(bs_block_lock *block_lock);
void bs_block_lock_leave_batch(bs_block_lock *block_lock);

/* A writer adds one reference, locks the mutex directly for each call, and drops the reference on close. */
void bs_block_lock_add_references(bs_block_lock *block_lock, int change);
/* Counts a deferred record, and its reference. */
void bs_block_lock_add_deferred(bs_block_lock *block_lock, int change);

/* A `recovery_id` of 0 ends the recovery, if there is one. */
void bs_block_lock_set_recovery(bs_block_lock *block_lock, int64_t recovery_id);

/* Look-ups see this state until the writer has stopped and the block has no deferred record left. */
void bs_block_lock_set_visible(bs_block_lock *block_lock, bs_visible_replica visible);
void bs_block_lock_stop_writing(bs_block_lock *block_lock);
/* Gives the state that a writer has made visible, if there is one. `pool` may be NULL. It waits for no other
 * call, so it is safe inside on_change. */
bs_visible_replica bs_dataset_visible_replica(bs_dataset *dataset, const char *pool, int64_t id);

/* Locks each existing block lock in turn, and calls `visit`. Only one thread may do this at a time. */
void bs_block_lock_each(bs_dataset *dataset, void (*visit)(bs_block_lock *block_lock));

void bs_block_locks_init(bs_dataset *dataset);
void bs_block_locks_free(bs_dataset *dataset);

#endif
