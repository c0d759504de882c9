/* The store: a node's index, and what can be asked of it.
 *
 * Threads: calls on one store may overlap, except with bs_store_close(). Other processes may use the same
 * index at once. A forked child must open a store of its own. The index needs a local file system, and this
 * process must not open its files by other means, as closing them would drop LMDB's locks.
 *
 * Scans, checks, verifies, finders and watches read the disks on threads of their own. One that a hung disk
 * does not answer within blockstore.disk.timeout is left behind, even past bs_store_close(), and exits if the
 * disk answers.
 *
 * Any call may also fail with BS_NO_MEMORY, BS_IO, BS_NO_SPACE or BS_INDEX_DAMAGED, and with BS_INVALID for a
 * NULL that it cannot take. A call that lists or totals replicas fails if the index cannot first record the
 * replicas that this store has just written.
 *
 * A cursor, finder, report, watch or writer that outlives its store gives
 * BS_INVALID, and must still be closed. */
#ifndef BLOCKSTORE_STORE_H
#define BLOCKSTORE_STORE_H

#include <blockstore/image.h>
#include <blockstore/job.h>
#include <blockstore/replica.h>

BS_BEGIN_DECLS

enum {
    BS_OPEN_CREATE = 1,    /* Make the index if there is none. */
    BS_OPEN_THROWAWAY = 2, /* Use a new, nameless index that ends with the store. */
    /* Check every page and record first. Without this, damage is found when a call meets it. */
    BS_OPEN_CHECKED = 4,
    /* Own the options' volumes, as by bs_store_add_volume(). One that is offline or has failed is logged and
     * left out, unless that leaves none. */
    BS_OPEN_WRITE = 8,
};

/* Append only, with no padding; zero keeps the default. What it points to must outlive the store. */
typedef struct bs_store_options {
    uint32_t struct_size;
    uint16_t flags;
    uint16_t threads; /* For scanning and verifying; by default one more than the cores. Each disk gets at
                         least one. */
    /* Its directory. By default $BLOCKSTORE_INDEX, else the key blockstore.index.dir, else
     * /var/lib/blockstore if it exists, else blockstore in the XDG state directory. */
    const char *index;
    const bs_conf *conf;
    bs_factories *factories; /* The store makes its Blocks with the factory set for bs_block_type. */
    bs_log log;
    /* Runs after each change through this store, one call at a time and for each block in order, on a thread
     * that need not be the one that asked. It may look things up in the index, but a call that changes the
     * store, reads a replica through it or takes a report gives BS_INVALID. A replica that changes its state
     * is one BS_CHANGE_UPDATED. */
    void (*on_change)(void *payload, const bs_change *change);
    void *payload;
    bs_services *services; /* Its metrics sink hears of each job, unless the index is a throwaway. */
    /* For BS_OPEN_WRITE, and needed during the open only. With none: those tracked, and
     * dfs.datanode.data.dir. */
    const char *const *volumes;
    size_t volume_count;
    /* Runs when a volume that the store owns fails, with the cause, and when it returns, with NULL. It gets
     * `payload`, and may do what `on_change` may. See bs_store_heartbeat() in own.h. */
    void (*on_volume)(void *payload, const bs_volume_info *volume, const bs_error *failure);
} bs_store_options;

#define BS_STORE_OPTIONS_INIT BS_OPTIONS_INIT(bs_store_options)

/** Opens an index. Without BS_OPEN_WRITE no volume is touched. Release *out with bs_store_close(), which
 * takes NULL. Errors: BS_NO_INDEX; BS_UNSUPPORTED for a newer format; BS_BUSY during a rebuild; BS_INVALID
 * for options that make no sense, or a new index inside a volume; those of bs_store_add_volume(). */
BS_API BS_MUST_CHECK bs_status bs_store_open(const bs_store_options *options, bs_store **out, bs_error *err);
BS_API void bs_store_close(bs_store *store);

/** Opens a throwaway store that starts with what `store` knows of the named volumes, or with none named of
 * all. It has the same settings, and nothing done in it reaches the other. Release *out with
 * bs_store_close(). */
BS_API BS_MUST_CHECK bs_status bs_store_branch(bs_store *store, const char *const *volumes,
                                               size_t volume_count, bs_store **out, bs_error *err);

/** Replaces an index in any state by a sound one that holds whatever still passed its checksum. Scan
 * afterwards. The old data file stays at the path in `kept`, which is "" if there was none.
 * Errors: BS_BUSY while any store has the index open; BS_UNSUPPORTED for a newer format. */
BS_API BS_MUST_CHECK bs_status bs_store_rebuild(const bs_store_options *options, char kept[BS_PATH_SIZE],
                                                bs_error *err);

/** Identifies what lies at a path, as stat() does, but waits no longer than blockstore.disk.timeout. `conf`
 * may be NULL. Threads: any. Errors: BS_NOT_FOUND; BS_IO, also for a disk that does not answer. */
BS_API BS_MUST_CHECK bs_status bs_path_identify(const bs_conf *conf, const char *path, uint64_t *device,
                                                uint64_t *inode, bs_error *err);

/** Makes the index equal to the disks, from names and sizes. `options` and `summary` may be NULL.
 * Errors: BS_INCOMPLETE when some path was offline, unreadable or stalled, whose records are then kept;
 * BS_INVALID for a path that is near a volume but is none; BS_NO_INDEX when there is nothing to scan;
 * BS_CANCELLED. */
BS_API BS_MUST_CHECK bs_status bs_store_scan(bs_store *store, const bs_job_options *options,
                                             bs_summary *summary, bs_error *err);

/** Scans, and reports what names and sizes reveal and the bad verdicts that still stand. It reads no
 * finalized data, except of replicas that have inherited a bad verdict. Findings on files that changed lately
 * wait for a recheck, a second later. Errors: as bs_store_scan(). Findings are no failure: see the
 * summary. */
BS_API BS_MUST_CHECK bs_status bs_store_check(bs_store *store, const bs_job_options *options,
                                              bs_summary *summary, bs_error *err);

/** Checks, and reads each replica for its CRCs and its digest, oldest directory first. The verdicts are
 * stored as it goes, and kept when it is cancelled. Errors: as bs_store_check(); BS_NOT_FOUND for one of
 * `blocks`. */
BS_API BS_MUST_CHECK bs_status bs_store_verify(bs_store *store, const bs_job_options *options,
                                               bs_summary *summary, bs_error *err);

/** Drops a volume, named by path or storage id, from the index; of several at one path, the retired.
 * Errors: BS_NOT_FOUND; BS_AMBIGUOUS; BS_EXISTS when attachments would be lost and `force` is false;
 * BS_BUSY while a store writes the volume, or a watch names it and would track it again. */
BS_API BS_MUST_CHECK bs_status bs_store_forget(bs_store *store, const char *volume, bool force,
                                               bs_error *err);

/* One snapshot. The totals are ordered by volume, pool and state. Those of records with no files have volume
 * 0. */
typedef struct bs_stats {
    bs_volume_info *volumes;
    size_t volume_count;
    bs_totals *totals;
    size_t totals_count;
} bs_stats;

/** Gives the named volumes, or with none named all, with no walk of the disks or the records. A name that
 * matches nothing adds nothing. Release *out with bs_stats_free(). */
BS_API BS_MUST_CHECK bs_status bs_store_stats(bs_store *store, const char *const *volumes,
                                              size_t volume_count, bs_stats *out, bs_error *err);
BS_API void bs_stats_free(bs_stats *stats);

/** Finds the pool that an fsimage describes, among those of the named volumes, which need not be tracked, or
 * with none named of all. The image also counts for replicas in no pool, and `pool` is "" if there are no
 * others. A pool whose volumes are all offline is told by the image's VERSION, or by being the only one left.
 * Errors: BS_INVALID for an image of another namespace; BS_AMBIGUOUS. */
BS_API BS_MUST_CHECK bs_status bs_store_find_image_pool(bs_store *store, const bs_image *image,
                                                        const char *const *volumes, size_t volume_count,
                                                        char pool[BS_NAME_SIZE], bs_error *err);

typedef enum bs_source {
    BS_SOURCE_LIVE,
    BS_SOURCE_OFFLINE, /* What offline and retired volumes held. */
    BS_SOURCE_GONE,    /* Tombstones. */
} bs_source;

enum {
    BS_QUERY_HAS_RANGE = 1, /* Both bounds count as they are. BS_QUERY_INIT sets it. */
};

/* Append only, with no padding. Without BS_QUERY_HAS_RANGE, a bound that is left 0 is open, unless the other
 * bound makes a range with it. */
typedef struct bs_query {
    uint32_t struct_size;
    bs_source source;
    int64_t min_id, max_id;     /* Inclusive. */
    const char *const *volumes; /* Paths or storage ids; with none, all. */
    size_t volume_count;
    uint64_t flags;
} bs_query;

/* clang-format off */
#define BS_QUERY_INIT { sizeof(bs_query), BS_SOURCE_LIVE, INT64_MIN, INT64_MAX, NULL, 0, BS_QUERY_HAS_RANGE }
/* clang-format on */

/* Goes through replicas in id order. It holds no snapshot, so it may be as slow as it likes, and may or may
 * not see what changes meanwhile. Threads: one at a time. */
typedef struct bs_cursor bs_cursor;

/** `query` may be NULL for all live replicas. Release *out with bs_cursor_close(). */
BS_API BS_MUST_CHECK bs_status bs_store_list(bs_store *store, const bs_query *query, bs_cursor **out,
                                             bs_error *err);

/** Lends the next replica until the next call. BS_END after the last; BS_INDEX_DAMAGED in its place if
 * records turn out to be missing. After a failure, every later call fails too. */
BS_API BS_MUST_CHECK bs_status bs_cursor_next(bs_cursor *cursor, const bs_replica **out, bs_error *err);
BS_API void bs_cursor_close(bs_cursor *cursor);

/** Looks a block up in the index; the disks are not read. Of several live copies it gives the one that a
 * DataNode would keep. Of a replica that this store is writing it gives the length at the last flush. `pool`
 * may be NULL. Release *out with bs_replica_free(); it may outlive the store. Its volume's scan time and
 * bytes may be those of an earlier look-up. Errors: BS_NOT_FOUND; BS_AMBIGUOUS when `pool` is NULL and
 * several pools have the id. */
BS_API BS_MUST_CHECK bs_status bs_store_get(bs_store *store, const char *pool, int64_t id, bs_replica **out,
                                            bs_error *err);
BS_API void bs_replica_free(bs_replica *replica);

/* Records with no files, for a host that keeps its data elsewhere. They need no volume, and any store that
 * can write its index takes them. Look-ups, cursors, attachments, mappers, statistics and exports see them as
 * finalized replicas, for which bs_replica_has_files() is false. No scan, check, block report or on_change
 * does. Each call is atomic and durable: one that fails changes nothing. */

/** Stores the blocks in `pool`, or with NULL in no pool. Each replaces a record of its id with the same or a
 * lower genstamp. Errors: BS_STALE_STAMP for a record with a higher one; BS_INVALID for a negative length. */
BS_API BS_MUST_CHECK bs_status bs_store_put(bs_store *store, const char *pool, const bs_block *blocks,
                                            size_t count, bs_error *err);

/** Deletes records and their attachments, and passes over an id that the index lacks. `pool` may be NULL for
 * any. Errors: BS_AMBIGUOUS when `pool` is NULL and several pools have an id; BS_WRONG_STATE for a replica
 * with files. */
BS_API BS_MUST_CHECK bs_status bs_store_delete(bs_store *store, const char *pool, const int64_t *ids,
                                               size_t count, bs_error *err);

BS_END_DECLS
#endif
