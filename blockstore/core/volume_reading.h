/* Reads a volume's layout and asks who holds its lock, without looking at the catalog. */
#ifndef BS_CORE_VOLUME_READING_H
#define BS_CORE_VOLUME_READING_H

#include "core/volume_tracking.h"

typedef struct bs_volume_reading {
    bs_tracked_volume tracked; /* Only the layout and the holder are set. */
    bool is_unversioned; /* It has blocks and no VERSION, and no DataNode is in the middle of an upgrade. */
    bs_error layout_error, lock_error; /* Their status is BS_OK if there was none. */
} bs_volume_reading;

/* For a worker. `out` starts zeroed, and the caller frees its layout. Errors: BS_NO_MEMORY. */
bs_status bs_volume_read(const char *path, bool is_plain, bs_volume_reading *out, bs_error *err);
/* For a volume that is not the job's own, so a stall is an error and not a finding. The layout comes without
 * its trees, and need not be freed. */
bs_status bs_volume_read_guarded(bs_store *store, const char *path, bs_volume_reading *out, bs_error *err);

/* Tells this store and its peers from other stores, which the lock file alone cannot. */
bs_lock_holder bs_volume_refine_holder(bs_store *store, const bs_volume_info *volume, bs_lock_holder of_lock);

#endif
