/* An evacuation copies the replicas of a failing volume, the source, to targets.
 *
 * The source may fail for good at any moment, and each read makes that more likely. So it is read once, in
 * the order of a verify (check/verify_queue.h), and the pieces that the verifier checks are the ones that are
 * written out.
 *
 * 1. The targets are locked (target_set.h), and they and the source are scanned (evacuate.c).
 * 2. The first pass copies each replica of which no target has a copy. Other workers commit the copies
 *    meanwhile (target.h), so the source never waits for a sync.
 * 3. The second pass takes the replicas that the first has postponed (passes.c). Most have a copy on a
 *    target, from an earlier run or from elsewhere. That copy is read, and the source only if it is bad or
 *    older. So there is no journal: the targets themselves say where to resume. This pass also takes what the
 *    index lacks (unlisted.h), and the replicas whose copies a stalled target had not committed.
 * 4. The source is searched for block files outside the block trees, which are reported and not copied.
 *
 * A failing disk often hangs on one file and still serves the rest. So a worker is guarded under the path of
 * the replica that it reads, and a stall costs only that replica. Its neighbours on the disk are postponed.
 * After several stalls in a row the source is given up, and each replica that is left becomes a finding. */
#ifndef BS_EVACUATE_EVACUATE_H
#define BS_EVACUATE_EVACUATE_H

#include "check/read_replica.h"
#include "evacuate/target_set.h"

typedef struct bs_evacuation {
    bs_job *job;
    const bs_tracked_volume *source;
    bs_target_set targets;
    bs_catalog catalog;
    bs_evacuation_summary *summary; /* Add to it with bs_job_count(). */
    atomic_bool source_has_answered, source_is_given_up;
} bs_evacuation;

/* Steps 2 and 3. After a failure, the caller commits the last copies. */
bs_status bs_evacuation_run_passes(bs_evacuation *evacuation, bs_error *err);

/* The state of one worker (copy_replica.c). It holds all that must be released if the worker is abandoned. */
typedef struct bs_copier {
    bs_evacuation *evacuation;
    bs_lookup lookup;
    bs_target_volume *target;
    int64_t promised_bytes; /* Its share of the target's. */
    bs_incoming_file data, meta;
    int64_t written_end, writeback_end;
    bool write_has_failed;
    char guarded_path[PATH_MAX];
    bs_replica_verifier verifier;
} bs_copier;

bs_status bs_copier_init(bs_copier *copier, bs_evacuation *evacuation, bs_error *err);
void bs_copier_free(bs_copier *copier);

/* Sets the length of a replica that has no record, if its data can be examined. */
void bs_copier_measure(bs_copier *copier, bs_stored_replica *replica);
/* Sets *out if a target has a copy of the block, or the source has a better one. */
bs_status bs_copier_has_rival(bs_copier *copier, const bs_stored_replica *replica, bool *out, bs_error *err);
/* Copies the replica unless a target has one as good, and counts the outcome. Emits a bs_verdict_update for a
 * bad one. Trouble with the source is a finding, and trouble with the target a failure. */
bs_status bs_copier_copy(bs_copier *copier, const bs_stored_replica *replica, bs_replica_key key,
                         bs_map_context *context, bs_error *err);
/* Keeps a meta that has no data beside it with the damaged replicas, since its data may be among them. */
bs_status bs_copier_copy_lone_meta(bs_copier *copier, const bs_stored_replica *replica, bs_replica_key key,
                                   bs_error *err);

#endif
