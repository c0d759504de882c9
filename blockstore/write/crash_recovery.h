/* Crash recovery, by the three rules in dataset.h. docs/daemon.md lists each case that it handles. */
#ifndef BS_WRITE_CRASH_RECOVERY_H
#define BS_WRITE_CRASH_RECOVERY_H

#include "write/dataset.h"

/* Completes or undoes the writes that a crash interrupted, from listings of rbw/ and tmp/. It is safe to
 * interrupt and to repeat. A replica that cannot be recovered is logged and left as it is. The caller must
 * sync the volume if *has_changed has been set. */
bs_status bs_recover_volume(bs_owned_volume *volume, bool *has_changed, bs_error *err);

/* Predicts whether recovery would move or delete a file of the block outside tmp/. */
bs_status bs_crash_recovery_would_move(bs_owned_volume *volume, const char *pool, int64_t id, bool *out,
                                       bs_error *err);

#endif
