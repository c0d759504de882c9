/* A removal finds the replica, checks its genstamp and preempts its writer, or forgets a block that is
 * missing. delete.c does the deletion itself, for a batch at a time. */
#ifndef BS_WRITE_REMOVE_H
#define BS_WRITE_REMOVE_H

#include "write/target.h"

/* Removes a resolved replica, whatever its genstamp. */
bs_status bs_remove_target(bs_block_lock *block_lock, const bs_address *address, bs_write_target *found,
                           bs_error *err);
/* Removes the meta that a missing block may have left. Errors: BS_EXISTS if the data file is back. */
bs_status bs_remove_leftover_meta(const bs_write_target *missing, bs_error *err);

#endif
