/* Reads one block, or one member of a group, from all of its replicas.
 *
 * A replica is trusted if it has the image's genstamp, has CRCs, and is no longer than the image says. CRCs
 * can have been computed over wrong data, so the replicas are also compared, by a hash of their stored CRCs.
 * Where the hashes differ, the data is compared. Of two replicas that pass their CRCs with different bytes,
 * only one that more copies agree with stays trusted.
 *
 * Each read opens its files anew. So a block may have any number of replicas, and a worker that is abandoned
 * holds only what base/worker.h closes. */
#ifndef BS_RECOVER_REPLICAS_H
#define BS_RECOVER_REPLICAS_H

#include "block/synced_tail.h"
#include "recover/sources.h"

/* Why bytes are not proven. Of several reasons, the last in this list is given. */
typedef enum bs_doubt {
    BS_DOUBT_NONE,
    BS_DOUBT_ABSENT,
    BS_DOUBT_OLDER,
    BS_DOUBT_NO_CRCS,
    BS_DOUBT_DAMAGED,
    BS_DOUBT_NO_LENGTH,
    BS_DOUBT_NEWER,
    BS_DOUBT_CONTRADICTED,
    BS_DOUBT_UNREADABLE,
} bs_doubt;

typedef struct bs_range {
    int64_t start, end;
} bs_range;

typedef BS_ARRAY(bs_range) bs_ranges;

typedef struct bs_candidate {
    const bs_found_file *data, *meta; /* `meta` may be NULL. */
    bs_doubt doubt;                   /* BS_DOUBT_NONE if it is trusted. */
    int64_t length;
    bs_synced_tail tail; /* Of an open block, if its last chunk has no valid CRC in the meta. */
    bs_file_identity identity;
    uint64_t crc_hash;
    int votes;
} bs_candidate;

/* Start with a zeroed one, which can be opened any number of times. */
typedef struct bs_replica_set {
    const bs_sources *sources;
    BS_ARRAY(bs_candidate) candidates;
    bs_doubt doubt;                     /* The reason to give if bytes turn out to be missing. */
    int64_t trusted_length, any_length; /* Of the longest replica; -1 if there is none. */
    bs_ranges spare;
} bs_replica_set;

enum {
    BS_REPLICA_SCRATCH_SIZE = 512 << 10
};

/* Examines the replicas of `block`. If it `is_open`, they may have any length. One that is shorter than
 * `least_length` has no vote. A replica that cannot be read is no failure, here or below. */
bs_status bs_replica_set_open(bs_replica_set *set, const bs_sources *sources, bs_block block, bool is_open,
                              int64_t least_length, uint8_t scratch[BS_REPLICA_SCRATCH_SIZE], bs_error *err);
void bs_replica_set_free(bs_replica_set *set);

/* Reads `range` into `bytes` from the trusted replicas, or else from the others, and lists in `holes` what
 * none of them has with a valid CRC. */
bs_status bs_replica_set_read(bs_replica_set *set, bool is_trusted, bs_range range, uint8_t *bytes,
                              bs_ranges *holes, bs_error *err);

#endif
