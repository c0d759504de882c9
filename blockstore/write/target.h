/* Finds the replica that an address names, and checks a call's preconditions. The caller locks the block. */
#ifndef BS_WRITE_TARGET_H
#define BS_WRITE_TARGET_H

#include "index/record.h"
#include "write/block_lock.h"

typedef struct bs_write_target {
    bs_write_dir *dir; /* No write has been begun in it. */
    bs_record record;
    bs_state state;         /* The record's state, or RUR if only the block lock shows a recovery. */
    bool is_missing;        /* The block has only a tombstone, which is in `record`. */
    bs_write_dir *last_dir; /* The tombstone's directory, if its volume is owned. */
    bool has_attachments;
} bs_write_target;

/* Validates the address, and locks its block. */
bs_status bs_lock_address(bs_store *store, const bs_address *address, bs_block_lock **out, bs_error *err);

/* Among several copies on online volumes, prefers an owned one, and then one with the address's genstamp.
 * Errors: BS_NOT_FOUND, with the last three fields set; BS_READ_ONLY if it is not owned; BS_AMBIGUOUS. */
bs_status bs_resolve_address(bs_block_lock *block_lock, const bs_address *address, bs_write_target *out,
                             bs_error *err);
/* The same, but from the index alone, in the caller's transaction. It needs no block lock and touches no
 * volume, so the address's path must have been through bs_path_absolute(). */
bs_status bs_resolve_address_in(bs_txn *txn, bs_dataset *dataset, const char *pool, const bs_address *address,
                                bs_write_target *out);

/* If the block has a writer, preempts the writer and resolves the address again. */
bs_status bs_preempt_writer_of(bs_block_lock *block_lock, const bs_address *address, bs_write_target *out,
                               bs_error *err);

/* Fails with BS_WRONG_STAMP unless the replica's genstamp is in that range. */
bs_status bs_expect_genstamp(const bs_write_target *found, int64_t lowest, int64_t highest, bs_error *err);
/* Fails with a message that describes the replica, and then goes on with `format`. */
bs_status bs_refuse(const bs_write_target *found, bs_status status, bs_error *err, const char *format, ...)
    BS_PRINTF(4, 5);
/* BS_WRONG_LENGTH unless the replica has that length. */
bs_status bs_expect_length(const bs_write_target *found, int64_t length, bool may_be_longer, bs_error *err);

#endif
