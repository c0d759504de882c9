/* Priming writes a DataNode's start-up caches (volume/replica_cache.h) from the index.
 *
 * A DataNode does not check a cache against the disk, so a pool gets one only if the walk would load the same
 * replicas:
 *
 * 1. The volumes to prime are locked, so nothing changes them until their caches are in place.
 * 2. All volumes of the node are scanned, and a pool is refused wherever the walk would do more than list
 *    what the scan saw (survey.c). Only the walk resolves duplicates, and only if it meets both copies. So if
 *    some files of a pool cannot be seen, that pool is refused on every volume.
 * 3. Each volume's old caches are removed and the new ones written (write_caches.c). That comes last, since a
 *    cache expires after five minutes. A kill before it leaves the caches as they were, and a kill during it
 *    leaves each cache whole or absent. */
#ifndef BS_PRIME_PRIME_H
#define BS_PRIME_PRIME_H

#include <blockstore/prime.h>

#include "core/volume_tracking.h"
#include "volume/replica_cache.h"

/* One pool on one volume. */
typedef struct bs_prime_pool {
    const bs_tracked_volume *volume;
    const bs_block_tree *finalized;
    char refusal[sizeof(bs_error){ 0 }.message]; /* The first reason, or "". */
    bool is_written;
    int64_t replicas, used_bytes;
} bs_prime_pool;

typedef struct bs_prime_volume {
    const bs_tracked_volume *tracked;
    bool is_chosen; /* It is to be primed, and not only scanned. */
    bs_volume_fd top;
    int lock_fd;
    bs_error failure; /* Of the lock, or of a write. */
    bs_output report; /* Kept here, since the worker that writes it may be abandoned. */
} bs_prime_volume;

typedef struct bs_prime {
    bs_job *job;
    bs_cache_settings settings;
    bs_tracked_volumes tracked;
    BS_ARRAY(bs_prime_volume) volumes; /* One for each of `tracked`. */
    BS_ARRAY(bs_prime_pool) pools;
} bs_prime;

/* Step 2. Sets the pools' refusals. */
bs_status bs_prime_survey(bs_prime *prime, bs_error *err);
/* Step 3, for one volume, on its worker. A failure of the disk becomes a finding and a refusal. */
bs_status bs_prime_write_caches(bs_prime *prime, bs_prime_volume *volume, bs_error *err);

#endif
