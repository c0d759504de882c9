/* Deletes replicas, in an order that is safe in a crash. This is the last step of a removal (remove.c), of a
 * move, and of a writer that discards its replica. A write must be active in each directory. */
#ifndef BS_WRITE_DELETE_H
#define BS_WRITE_DELETE_H

#include "index/record.h"
#include "write/block_lock.h"

typedef struct bs_deletion {
    bs_write_dir *dir;
    bs_record record;
    bs_status status; /* BS_OK at first. A failure leaves the replica out of the later steps. */
    bool has_attachments, is_in_tmp;
    /* For the caller. */
    bs_block_lock *block_lock;
    bs_status *result;
} bs_deletion;

/* Deletes the records and the files, and a block's attachments with its last replica. Neighbours in one
 * directory share its sync. The first failure goes to `first`, unless that holds one already. */
void bs_delete_replicas(bs_deletion *deletions, size_t count, bs_error *first);
bs_status bs_delete_replica(bs_write_dir *dir, const bs_record *record, bs_error *err);

/* Deletes only a pair, which need not be complete. Outside tmp/ the deletion is durable. */
bs_status bs_delete_files(bs_write_dir *dir, const bs_block *block, bs_error *err);

/* Returns `first` until it holds a failure, and then NULL. Pass the result as a call's `err`, so that `first`
 * keeps the first failure. Its status must start as BS_OK. */
static inline bs_error *bs_unless_failed(bs_error *first)
{
    return first->status == BS_OK ? first : NULL;
}

#endif
