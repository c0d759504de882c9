/* A cheap, frequent poll for the changes that raise no event: a disk that is mounted or replaced, a new pool,
 * a new holder of a lock, or a verdict that another thread or process has stored. */
#ifndef BS_WATCH_VOLUME_POLL_H
#define BS_WATCH_VOLUME_POLL_H

#include <blockstore/watch.h>

#include "core/volume_tracking.h"

typedef struct bs_volume_poll {
    bs_tracked_volumes volumes;
    uint64_t topology_hash; /* Changes when the volumes have changed in a way that needs a full scan. */
    uint64_t verdicts_hash; /* Changes when a bad verdict or a `missing` block appears or clears. */
    uint64_t
        unanswered_hash; /* Of the volumes that have not answered, which are not among `volumes`; or 0. */
} bs_volume_poll;

/* How long a step waits for a disk. */
int64_t bs_step_timeout_ms(const bs_store *store);

/* `conf` is as in a bs_job. Free out->volumes even after a failure. Errors: those of
 * bs_tracked_volumes_open(). */
bs_status bs_poll_volumes(bs_store *store, const bs_conf *conf, const bs_watch_options *options,
                          bs_volume_poll *out, bs_error *err);

/* A hash of one volume's disk, owner, lock holder and block trees. Never 0. */
uint64_t bs_topology_hash(const bs_tracked_volume *tracked);

#endif
