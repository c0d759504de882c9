/* Matches the disks that a job is to work on with the volumes of the catalog. */
#ifndef BS_CORE_VOLUME_TRACKING_H
#define BS_CORE_VOLUME_TRACKING_H

#include "core/job.h"
#include "volume/layout.h"
#include "volume/lock.h"

/* A volume of the catalog that is online, with its layout as just read from the disk. */
typedef struct bs_tracked_volume {
    bs_layout layout;
    uint32_t number;
    bs_lock_holder holder;
    bs_storage_type storage_type;
    bool is_configured; /* dfs.datanode.data.dir names it. */
} bs_tracked_volume;

typedef BS_ARRAY(bs_tracked_volume) bs_tracked_volumes;

/* Reads the layouts at `paths`, or of all tracked and configured volumes if `count` is 0. Records new, moved,
 * offline and retired volumes in the catalog. Offline, retired and unreadable ones become findings. Errors:
 * BS_INVALID, with nothing changed, for a path that the user cannot have meant as a volume. */
bs_status bs_tracked_volumes_open(bs_job *job, const char *const *paths, size_t count,
                                  bs_tracked_volumes *out, bs_error *err);
void bs_tracked_volumes_free(bs_tracked_volumes *volumes);
bs_tracked_volume *bs_tracked_volumes_find(const bs_tracked_volumes *volumes, uint32_t number);

/* False for volumes of two nodes, and for one that has left the configuration. */
bool bs_tracked_volumes_share_node(const bs_job *job, const bs_tracked_volume *left,
                                   const bs_tracked_volume *right);

/* A finding in a directory of the volume, with no problem yet. */
static inline bs_finding_data bs_finding_in(const bs_tracked_volume *volume, const char *directory)
{
    return (bs_finding_data){ .volume = volume->number,
                              .volume_path = volume->layout.path,
                              .directory = directory,
                              .pool = bs_layout_pool_of(&volume->layout, directory) };
}

/* Finds out who holds the lock of a tracked volume now (volume_reading.c). */
bs_status bs_volume_holder(bs_store *store, const bs_volume_info *volume, bs_lock_holder *out, bs_error *err);

/* Sets the fields of `volume` that come from the layout. Returns whether any of them changed. */
bool bs_volume_describe(const bs_layout *layout, bs_volume_info *volume);

#endif
