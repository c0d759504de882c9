/* Finds the replicas that the scan of a failing volume has missed, and the metas with no data beside them.
 *
 * One inode that hangs stalls the whole scan, and one that cannot be read keeps its replica out of the index.
 * This reads names only, and guards each directory under its own path, so a stall costs only that one. */
#ifndef BS_EVACUATE_UNLISTED_H
#define BS_EVACUATE_UNLISTED_H

#include "core/volume_tracking.h"

enum {
    BS_MAX_STALLS_IN_A_ROW = 4 /* The source is then given up. */
};

/* A replica of the source, in little space. */
typedef struct bs_replica_key {
    int64_t id;
    uint32_t directory; /* Its number in the index or, for an unlisted replica, its place in `directories`. */
    bool is_unlisted, is_lone_meta; /* A lone meta is unlisted too. */

    /* Only of an unlisted replica. */
    uint8_t meta; /* A bs_file_kind. */
    int64_t genstamp;
} bs_replica_key;

typedef BS_ARRAY(bs_replica_key) bs_replica_keys;

/* Adds to `out` what finalized/ and rbw/ hold and the index lacks, and to `directories` the paths
 * within the volume that it has searched. What cannot be listed is a finding. */
bs_status bs_find_unlisted(bs_job *job, const bs_tracked_volume *volume, bs_strings *directories,
                           bs_replica_keys *out, bs_error *err);

#endif
