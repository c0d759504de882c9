/* The store: opening a node's index, running jobs on it, and looking blocks up.
 *
 * Threads: calls on one store may overlap, except with bs_store_close(). Other processes may use the same
 * index at once. A forked child must open a store of its own. The index needs a local file system. This
 * process must not open the index's files by other means, because closing them would drop LMDB's locks.
 *
 * Scans, checks, verifies, finders and watches read the disks on threads of their own. If a disk does not
 * answer within blockstore.disk.timeout, the waiting thread is left behind, even after bs_store_close(). It
 * exits if the disk ever answers.
 *
 * Common errors: any call may fail with BS_NO_MEMORY, BS_IO, BS_NO_SPACE or BS_INDEX_DAMAGED, and with
 * BS_INVALID for a NULL that it cannot take. A call that lists or totals replicas fails if the index cannot
 * first record the replicas that this store has just written. A cursor, finder, report, watch or writer that
 * outlives its store gives BS_INVALID, and must still be closed. */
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
    /* Own the options' volumes, as bs_store_add_volume() does. A volume that is offline or has failed is
     * logged and skipped. The open fails if no volume is left. */
    BS_OPEN_WRITE = 8,
};

/* Append only, with no padding; zero keeps the default. Everything that it points to must outlive the
 * store. */
typedef struct bs_store_options {
    uint32_t struct_size;
    uint16_t flags;
    uint16_t threads; /* For scanning and verifying; by default one more than the cores. Each disk gets at
                         least one. */
    /* The index's directory. By default $BLOCKSTORE_INDEX, else the key blockstore.index.dir, else
     * /var/lib/blockstore if that exists, else blockstore in the XDG state directory. */
    const char *index;
    const bs_conf *conf;
    bs_factories *factories; /* The store makes its Blocks with the factory set for bs_block_type. */
    bs_log log;
    /* Is called after each change that this store makes, one call at a time, and in order for each block. It
     * may run on another thread than the one that made the change. It may look things up in the index, but
     * gets BS_INVALID if it changes the store, reads a replica through it or takes a block report. When a
     * write changes a replica's state, that is one BS_CHANGE_UPDATED. */
    void (*on_change)(void *payload, const bs_change *change);
    void *payload;
    bs_services *services; /* Its metrics sink gets each job's metrics, unless the index is a throwaway. */
    /* The volumes for BS_OPEN_WRITE, needed only during the open. If there are none, the store owns the
     * tracked volumes and those in dfs.datanode.data.dir. */
    const char *const *volumes;
    size_t volume_count;
    /* Is called with the cause when an owned volume fails, and with NULL when the volume works again. It gets
     * `payload`, and has the same restrictions as `on_change`. See bs_store_heartbeat() in own.h. */
    void (*on_volume)(void *payload, const bs_volume_info *volume, const bs_error *failure);
} bs_store_options;

#define BS_STORE_OPTIONS_INIT BS_OPTIONS_INIT(bs_store_options)

/** Opens an index. Without BS_OPEN_WRITE no volume is touched. Release *out with bs_store_close(), which
 * takes NULL. Errors: BS_NO_INDEX; BS_UNSUPPORTED for a newer format; BS_BUSY during a rebuild, or, with the
 * errnum EAGAIN, while a process in another container has the index open under the caller's process id;
 * BS_INVALID for options that make no sense, or a new index inside a volume; those of
 * bs_store_add_volume(). */
BS_API BS_MUST_CHECK bs_status bs_store_open(const bs_store_options *options, bs_store **out, bs_error *err);
BS_API void bs_store_close(bs_store *store);

/** Opens a throwaway store that starts with a copy of the records of the named volumes, or of all volumes if
 * none is named. It has the same settings as `store`, and its changes do not affect `store`. Release *out
 * with bs_store_close(). */
BS_API BS_MUST_CHECK bs_status bs_store_branch(bs_store *store, const char *const *volumes,
                                               size_t volume_count, bs_store **out, bs_error *err);

/** Replaces an index, however damaged, by a sound one that holds every record that still passes its checksum.
 * Scan afterwards. `kept` gets the path where the old data file is kept, or "" if there was none.
 * Errors: BS_BUSY while any store has the index open; BS_UNSUPPORTED for a newer format. */
BS_API BS_MUST_CHECK bs_status bs_store_rebuild(const bs_store_options *options, char kept[BS_PATH_SIZE],
                                                bs_error *err);

/** Gives the device and inode of a path, as stat() does, but waits no longer than blockstore.disk.timeout.
 * `conf` may be NULL. Threads: any. Errors: BS_NOT_FOUND; BS_IO, also for a disk that does not answer. */
BS_API BS_MUST_CHECK bs_status bs_path_identify(const bs_conf *conf, const char *path, uint64_t *device,
                                                uint64_t *inode, bs_error *err);

/** Makes the index match the disks, from the names and sizes of the files. `options` and `summary` may be
 * NULL.
 * Errors: BS_INCOMPLETE if some path was offline, unreadable or stalled, in which case its records are kept;
 * BS_INVALID for a path that is above or inside a volume instead of being one; BS_NO_INDEX if there is
 * nothing to scan; BS_CANCELLED. */
BS_API BS_MUST_CHECK bs_status bs_store_scan(bs_store *store, const bs_job_options *options,
                                             bs_summary *summary, bs_error *err);

/** Scans, and reports the problems that show in file names and sizes, and the bad verdicts from earlier
 * reads. It reads no finalized data, except for replicas that have inherited a bad verdict. A problem in
 * files that have just changed is reported only if it is still there a second later. Errors: as for
 * bs_store_scan(). A finding is not an error: the summary counts the findings. */
BS_API BS_MUST_CHECK bs_status bs_store_check(bs_store *store, const bs_job_options *options,
                                              bs_summary *summary, bs_error *err);

/** Checks, and also reads each replica to test its CRCs and its digest. It starts with the directories that
 * were verified longest ago. Verdicts are stored along the way, and are kept if the job is cancelled. Errors:
 * as for bs_store_check(); BS_NOT_FOUND if one of the options' `blocks` is absent. */
BS_API BS_MUST_CHECK bs_status bs_store_verify(bs_store *store, const bs_job_options *options,
                                               bs_summary *summary, bs_error *err);

/** Drops a volume from the index. `volume` is a path or a storage id. If several volumes have that path, the
 * retired one is dropped.
 * Errors: BS_NOT_FOUND; BS_AMBIGUOUS; BS_EXISTS if attachments would be lost and `force` is false; BS_BUSY
 * while a store owns the volume, or a watch names it and would track it again. */
BS_API BS_MUST_CHECK bs_status bs_store_forget(bs_store *store, const char *volume, bool force,
                                               bs_error *err);

/* Volumes and totals from one snapshot of the index. The totals are ordered by volume, pool and state. The
 * totals of records with no files have the volume number 0. */
typedef struct bs_stats {
    bs_volume_info *volumes;
    size_t volume_count;
    bs_totals *totals;
    size_t totals_count;
} bs_stats;

/** Gives the totals of the named volumes, or of all volumes if none is named. It goes through neither the
 * disks nor the records. A name that matches no volume is ignored. Release *out with bs_stats_free(). */
BS_API BS_MUST_CHECK bs_status bs_store_stats(bs_store *store, const char *const *volumes,
                                              size_t volume_count, bs_stats *out, bs_error *err);
BS_API void bs_stats_free(bs_stats *stats);

/** Finds the pool that an fsimage describes. It searches the pools of the named volumes, which need not be
 * tracked, or of all volumes if none is named. The image is also taken to describe replicas that are in no
 * pool, and `pool` is "" if those are the only replicas. If all volumes of a pool are offline, the pool is
 * recognized by the image's VERSION file, or by being the only candidate left.
 * Errors: BS_INVALID for an image of another namespace; BS_AMBIGUOUS. */
BS_API BS_MUST_CHECK bs_status bs_store_find_image_pool(bs_store *store, const bs_image *image,
                                                        const char *const *volumes, size_t volume_count,
                                                        char pool[BS_NAME_SIZE], bs_error *err);

typedef enum bs_source {
    BS_SOURCE_LIVE,
    BS_SOURCE_OFFLINE, /* The replicas of offline and retired volumes. */
    BS_SOURCE_GONE,    /* Tombstones. */
} bs_source;

enum {
    BS_QUERY_HAS_RANGE = 1, /* A bound of 0 means the id 0. BS_QUERY_INIT sets it. */
};

/* Append only, with no padding. Without BS_QUERY_HAS_RANGE, a `min_id` of 0 means no lower bound unless
 * `max_id` is positive, and a `max_id` of 0 means no upper bound unless `min_id` is negative. */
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

/* Goes through replicas in id order. A cursor holds no snapshot, so it can stay open for any length of time,
 * and may or may not see changes that are made meanwhile. Threads: one at a time. */
typedef struct bs_cursor bs_cursor;

/** `query` may be NULL for all live replicas. Release *out with bs_cursor_close(). */
BS_API BS_MUST_CHECK bs_status bs_store_list(bs_store *store, const bs_query *query, bs_cursor **out,
                                             bs_error *err);

/** Gives the next replica, which is valid until the next call. After the last replica it gives BS_END, or
 * BS_INDEX_DAMAGED if records turn out to be missing. After a failure, every later call fails too. */
BS_API BS_MUST_CHECK bs_status bs_cursor_next(bs_cursor *cursor, const bs_replica **out, bs_error *err);
BS_API void bs_cursor_close(bs_cursor *cursor);

/** Looks a block up in the index, without reading the disks. If there are several live copies, it gives the
 * one that a DataNode would keep. If this store is writing the replica, the length is that of the last flush.
 * The scan time and byte counts in the replica's bs_volume_info may be cached from an earlier look-up. `pool`
 * may be NULL. Release *out with bs_replica_free(); it may outlive the store.
 * Errors: BS_NOT_FOUND; BS_AMBIGUOUS if `pool` is NULL and several pools have the id. */
BS_API BS_MUST_CHECK bs_status bs_store_get(bs_store *store, const char *pool, int64_t id, bs_replica **out,
                                            bs_error *err);
BS_API void bs_replica_free(bs_replica *replica);

/* Records with no files, for a host that keeps its data elsewhere. They need no volume, and any store that
 * can write its index takes them. Look-ups, cursors, attachments, mappers, statistics and exports see them as
 * finalized replicas, for which bs_replica_has_files() is false. Scans, checks, block reports and on_change
 * ignore them. Each call is atomic and durable: one that fails changes nothing. */

/** Stores the blocks in `pool`, or in no pool if that is NULL. Each block replaces a record that has its id
 * and the same or a lower genstamp. Errors: BS_STALE_STAMP if the record has a higher genstamp; BS_INVALID
 * for a negative length. */
BS_API BS_MUST_CHECK bs_status bs_store_put(bs_store *store, const char *pool, const bs_block *blocks,
                                            size_t count, bs_error *err);

/** Deletes records and their attachments. An id that is not in the index is ignored. If `pool` is NULL, the
 * records may be in any pool. Errors: BS_AMBIGUOUS if `pool` is NULL and several pools have an id;
 * BS_WRONG_STATE for a replica that has files. */
BS_API BS_MUST_CHECK bs_status bs_store_delete(bs_store *store, const char *pool, const int64_t *ids,
                                               size_t count, bs_error *err);

BS_END_DECLS
#endif
