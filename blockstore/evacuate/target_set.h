/* The targets of an evacuation, and which of them gets a replica.
 *
 * All calls on a target run guarded under its path. One that stalls takes no further part: it gets no more
 * copies, and those that it has do not count as rivals. */
#ifndef BS_EVACUATE_TARGET_SET_H
#define BS_EVACUATE_TARGET_SET_H

#include "evacuate/target.h"
#include "volume/replica_cache.h"

typedef struct bs_target_set {
    bs_job *job;
    const bs_tracked_volume *source;
    bs_tracked_volumes volumes;
    bs_target_volume *items; /* One for each of `volumes`. */
    size_t count;
    bs_cache_settings cache_settings;
    atomic_bool has_warned_of_type;
} bs_target_set;

/* Checks the volumes that the job's options name, creates those that are new, and locks them. `out` must be
 * zeroed, and closed even after a failure. */
bs_status bs_target_set_open(bs_job *job, const bs_tracked_volume *source, bs_target_set *out, bs_error *err);
void bs_target_set_close(bs_target_set *targets);

/* Calls `work` for each target that has not stalled, all at the same time, and returns the first failure. It
 * does so even if the job has been cancelled, and a stall is only a finding. */
typedef bs_status bs_target_fn(bs_target_volume *target, bs_error *err);
bs_status bs_target_set_each(bs_target_set *targets, bs_target_fn *work, bs_error *err);

/* Threads, for the rest: any. */

bool bs_target_has_stalled(const bs_target_set *targets, const bs_target_volume *target);
size_t bs_target_set_count_stalled(const bs_target_set *targets);
/* NULL if the volume of that number is not a target, or has stalled. */
bs_target_volume *bs_target_set_find(const bs_target_set *targets, uint32_t volume);

/* Chooses among the targets that have the pool, and `bytes` free beyond their reserve. It prefers the
 * source's storage type, and then the most free space. Errors: BS_NO_SPACE; BS_IO if all have stalled. */
bs_status bs_target_set_choose(bs_target_set *targets, const bs_block_tree *tree, int64_t bytes,
                               bs_target_volume **out, bs_error *err);

#endif
