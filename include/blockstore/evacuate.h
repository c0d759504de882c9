/* Getting data off a failing disk. docs/evacuating.md has the rules. */
#ifndef BLOCKSTORE_EVACUATE_H
#define BLOCKSTORE_EVACUATE_H

#include <blockstore/job.h>
#include <blockstore/replica.h>

BS_BEGIN_DECLS

/* The folder at the top of a target for what a DataNode must not load: damaged/POOL/ and superseded/POOL/. */
#define BS_EVACUATION_FOLDER "blockstore-evacuation"

typedef struct bs_evacuation_summary {
    int64_t replicas; /* On the source, finalized or in rbw/. */
    int64_t copied, copied_bytes;
    int64_t present; /* A target already had a sound copy, or a newer one. */
    int64_t lost;    /* Each has a finding. */
    int64_t damaged; /* Of the lost, those of which a target keeps what could be read. */
    int64_t busy;    /* Left alone because a DataNode was changing them. */
    int64_t reserved[9];
} bs_evacuation_summary;

/** Copies each replica of `source` that passes its CRCs to one of options->volumes, with its own meta and
 * mtimes. A target is a volume that nobody holds, or an empty or absent directory, which is made a volume
 * like the source. The source is never written, and each replica is read from it once. What cannot be copied
 * is a finding and not a failure, and so are block files outside the pools, such as in lost+found. The copies
 * are durable on return, also after a failure, and after a crash a target holds no partial replica that a
 * DataNode would serve. Call it again to resume.
 *
 * A replica goes to a target of the source's storage type if one has room beyond dfs.datanode.du.reserved,
 * and never between RAM_DISK and another type. A target that hangs is `stalled`, and the others go on.
 *
 * Of `options` it takes the volumes, the callbacks and the payload. `summary` may be NULL. Threads: any.
 * Errors: those of bs_store_scan(); BS_INCOMPLETE if part of the source could not be read or was busy, or a
 * target has stalled; BS_INVALID for a target that cannot take these replicas; BS_BUSY for one in use;
 * BS_NO_SPACE. */
BS_API BS_MUST_CHECK bs_status bs_store_evacuate(bs_store *store, const char *source,
                                                 const bs_job_options *options,
                                                 bs_evacuation_summary *summary, bs_error *err);

/* A range of a replica's data. Lent to a callback. */
typedef struct bs_salvaged_range {
    int64_t offset, size;
    const void *data;   /* Has passed its CRCs. NULL if the range is lost. */
    bs_problem problem; /* Of a lost range: BS_PROBLEM_CORRUPT or BS_PROBLEM_UNREADABLE. */
} bs_salvaged_range;

typedef bs_status bs_salvage_fn(void *payload, const bs_salvaged_range *range, bs_error *err);

/** Reads a replica as bs_reader_read() does, but goes on past bad chunks and sectors. `on_range` gets all of
 * the data in order, with adjacent chunks that are lost for one reason as one range. Threads: any. Errors:
 * those of bs_reader_open() and `on_range`; BS_CORRUPT, after the last range, if the data has been cut short;
 * BS_NOT_FOUND if it changes meanwhile. A lost range is no failure. */
BS_API BS_MUST_CHECK bs_status bs_replica_salvage(const bs_replica *replica, bs_salvage_fn *on_range,
                                                  void *payload, bs_error *err);

BS_END_DECLS
#endif
