/* A block lock serializes the calls on one block, and holds the part of its state that is only in memory. */
#ifndef BS_WRITE_BLOCK_LOCK_H
#define BS_WRITE_BLOCK_LOCK_H

#include "write/dataset.h"

/* A replica as its writer last made it visible, which the index may not know yet. */
typedef struct bs_published {
    const bs_write_dir *dir; /* NULL for none. */
    bs_block block;
} bs_published;

typedef struct bs_block_lock {
    int64_t id;
    const char *pool;
    bs_dataset *dataset;
    pthread_mutex_t mutex;
    /* Readers take only this, which is recursive. A writer's write, flush, sync, promote and finalize hold it
     * just to rename the files or to change what is visible, and never during a sync. A move and a removal
     * let it go for their work on the disks. Other calls that change the block hold it throughout. */
    pthread_mutex_t view;
    bs_writer *writer;
    bs_volume_call call; /* Of whoever holds `mutex`, once the volume is known. Unlocking ends it. */
    int64_t lookup_txn_id; /* The transaction in which a call last looked the block up. */
    int64_t recovery_id; /* 0 unless a recovery has begun. */
    bs_state state_before_recovery;
    bool is_reserved;
    pthread_cond_t reservation_ended;
    struct bs_block_lock *next_to_visit; /* For bs_block_lock_each(). */

    /* Changed under the bucket's lock. */
    struct bs_block_lock *next;
    int64_t references; /* Each call, the writer, a recovery and each deferred record hold one. */
    _Atomic int deferred_records;
    bs_published published;
    bool is_being_written; /* Otherwise `published` ends with the last deferred record. */
} bs_block_lock;

/* Locks the block. `pool` may be NULL. Errors: those of bs_store_check_caller() and bs_dataset_pool(). */
bs_status bs_block_lock_acquire(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                bs_error *err);
/* Unlocks the block, drops one reference, and returns `status`. */
bs_status bs_block_lock_release(bs_block_lock *block_lock, bs_status status);

/* The same two for a reader, which locks only the `view`. */
bs_status bs_block_lock_acquire_view(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                     bs_error *err);
bs_status bs_block_lock_release_view(bs_block_lock *block_lock, bs_status status);

/* Unlocks a block that has no writer, but keeps all calls except reads away from it until it is resumed. So
 * one thread can hold thousands of blocks. Resuming locks it again. */
void bs_block_lock_reserve(bs_block_lock *block_lock);
void bs_block_lock_resume(bs_block_lock *block_lock);

/* A writer adds one reference, locks the mutex directly for each call, and drops the reference on close. */
void bs_block_lock_add_references(bs_block_lock *block_lock, int change);
/* Counts a deferred record, and its reference. */
void bs_block_lock_add_deferred(bs_block_lock *block_lock, int change);

/* A `recovery_id` of 0 ends the recovery, if there is one. */
void bs_block_lock_set_recovery(bs_block_lock *block_lock, int64_t recovery_id);

/* What is published lasts until the writer has withdrawn it and the block has no deferred record. */
void bs_block_lock_publish(bs_block_lock *block_lock, bs_published published);
void bs_block_lock_withdraw(bs_block_lock *block_lock);
/* `pool` may be NULL. It waits for no call, so it is safe inside on_change. */
bs_published bs_dataset_published(bs_dataset *dataset, const char *pool, int64_t id);

/* Locks each existing block lock in turn, and calls `visit`. Only one thread may do this at a time. */
void bs_block_lock_each(bs_dataset *dataset, void (*visit)(bs_block_lock *block_lock));

void bs_block_locks_init(bs_dataset *dataset);
void bs_block_locks_free(bs_dataset *dataset);

#endif
