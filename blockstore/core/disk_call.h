/* Simple uses of the scheduler, for work that needs no queue of its own. The work runs guarded, so it must
 * keep the rules of base/worker.h. A stall is a finding of the job, and does not fail these calls. */
#ifndef BS_CORE_DISK_CALL_H
#define BS_CORE_DISK_CALL_H

#include "core/volume_tracking.h"

typedef bs_status bs_indexed_fn(void *payload, size_t index, bs_error *err);

/* Each calls `work` for every volume that has not stalled. One that is slow holds up no other. */
bs_status bs_for_each_volume(bs_job *job, const char *const *paths, size_t count, bs_indexed_fn *work,
                             void *payload, bs_error *err);
bs_status bs_for_each_tracked_volume(bs_job *job, const bs_tracked_volumes *volumes, bs_indexed_fn *work,
                                     void *payload, bs_error *err);

/* Calls `work` for 0 to `count` - 1, in that order, with enough calls under way to fill a disk's queue. Each
 * worker takes `run_length` at a time. BS_END from `work` leaves out the rest. */
bs_status bs_for_each_request(bs_job *job, const bs_tracked_volume *volume, size_t count, size_t run_length,
                              bs_indexed_fn *work, void *payload, bs_error *err);

/* Calls `work` on one worker, for work that goes from volume to volume. If a volume stalls, `work` is called
 * again, and must then start over or go on from a place that it has kept in `payload`. */
bs_status bs_call_guarded(bs_job *job, bs_status (*work)(void *payload, bs_error *err), void *payload,
                          bs_error *err);
/* For such work to call before it reads a volume. It fails if the volume has stalled. Otherwise the guard is
 * on, until bs_worker_guard(NULL). */
bs_status bs_enter_volume(bs_job *job, const char *path, bs_error *err);

/* Whether the volume's path still leads to the same directory. False also if it stalls. */
bool bs_volume_is_mounted(bs_job *job, const bs_layout *layout);

/* Makes each path absolute and resolves its links. One that stalls is only made absolute. */
bs_status bs_resolve_volume_paths(bs_job *job, bs_strings *paths, bs_error *err);

#endif
