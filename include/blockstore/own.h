/* Creating volumes, and owning them. Only the store that owns a volume writes to it, and no DataNode can
 * start on it meanwhile. Threads and common errors: as in store.h. All arguments are borrowed for the length
 * of the call. */
#ifndef BLOCKSTORE_OWN_H
#define BLOCKSTORE_OWN_H

#include <blockstore/write.h>

BS_BEGIN_DECLS

#define BS_DEFAULT_POOL "BP-0-127.0.0.1-0"

/* The ids of a new volume. A DataNode loads the volume only if they are the ids of its NameNode. An id that
 * is left zero is copied from `like`, or else gets a fixed default, so that all volumes with the default ids
 * work together. Append only, with no padding. */
typedef struct bs_volume_options {
    uint32_t struct_size;
    int32_t namespace_id;
    const char *like; /* A volume from which to copy the cluster, node and pools. */
    const char *cluster_id;
    const char *node;    /* The DataNode's uuid. It has no default: a DataNode fills it in. */
    const char *pool;    /* With `like`, the only one of its pools to copy. */
    int64_t creation_ms; /* The pool's cTime. */
} bs_volume_options;

#define BS_VOLUME_OPTIONS_INIT BS_OPTIONS_INIT(bs_volume_options)

/** Creates a volume of layout -57 in an empty or absent directory, atomically and durably. `options` may be
 * NULL. Threads: any.
 * Errors: BS_EXISTS if the directory is a volume already; BS_INVALID if it holds anything else or lies inside
 * a volume, and for an id that a VERSION file cannot hold; BS_NOT_FOUND if `like` is absent; BS_BUSY;
 * BS_IO. */
BS_API BS_MUST_CHECK bs_status bs_volume_create(const char *path, const bs_volume_options *options,
                                                bs_error *err);

/** Makes the store own a volume. The call takes in_use.lock, deletes a DataNode's caches, recovers from any
 * crash, and scans the volume into the index. Replicas that were being written become RWR, and temporary ones
 * are deleted. It is no error if the store owns the volume already.
 * Errors: BS_BUSY while a DataNode or another store holds the lock; BS_NOT_FOUND; BS_INVALID if the path is
 * not a volume; BS_UNSUPPORTED for a layout other than -56 and -57. */
BS_API BS_MUST_CHECK bs_status bs_store_add_volume(bs_store *store, const char *path, bs_error *err);

typedef enum bs_write_kind {
    BS_WRITE_CREATE,
    BS_WRITE_APPEND,
    BS_WRITE_TRUNCATE,
    BS_WRITE_REMOVE,
} bs_write_kind;

/* The arguments of a call from write.h that you plan to make. Append only, with no padding. */
typedef struct bs_write_plan {
    uint32_t struct_size;
    bs_write_kind kind;
    bs_address address;
    int64_t length, new_genstamp; /* For an append or a truncation. */
    int64_t added_bytes;          /* For a create or an append; 0 when it is not known. */
} bs_write_plan;

/** Like bs_store_add_volume(), for a program that needs the volume for a single write. The call first scans
 * the volume and checks the planned write. If the write would be refused, the volume is left exactly as it
 * is. The call does not make the write. Errors: those of bs_store_add_volume() and of the planned call. */
BS_API BS_MUST_CHECK bs_status bs_store_add_volume_for(bs_store *store, const char *path,
                                                       const bs_write_plan *plan, bs_error *err);

/** Gives up a volume, even if its disk has failed. `volume` is a path or a storage id. The volume is offline
 * until it is added or scanned again, and the index keeps its records until bs_store_forget(). Its writers
 * fail from now on with BS_READ_ONLY, and in_use.lock is released once they are closed. Errors: BS_READ_ONLY
 * if the store does not own the volume. */
BS_API BS_MUST_CHECK bs_status bs_store_remove_volume(bs_store *store, const char *volume, bs_error *err);

/** Starts or ends a drain. A draining volume takes no new replicas, but its existing replicas can still be
 * read, appended to, moved away and removed. A drain also ends when the store gives the volume up. Errors:
 * BS_READ_ONLY if the store does not own the volume. */
BS_API BS_MUST_CHECK bs_status bs_store_drain_volume(bs_store *store, const char *volume, bool is_draining,
                                                     bs_error *err);

/** Adds the pools that `options` describe to an owned volume, each atomically and durably. The options mean
 * the same as for bs_volume_create(). It is no error if the volume has one of the pools already.
 * Errors: BS_READ_ONLY; BS_INVALID for another cluster's pool; BS_UNSUPPORTED for layout -56; BS_EXISTS if
 * another file or directory has the pool's name. */
BS_API BS_MUST_CHECK bs_status bs_store_add_pool(bs_store *store, const char *volume,
                                                 const bs_volume_options *options, bs_error *err);

typedef struct bs_pool_usage {
    const char *pool;
    int64_t replicas, bytes; /* Of data. They lack the newest replicas while the index cannot commit. */
} bs_pool_usage;

/* A heartbeat's report on one volume. It is lent to a callback, and the library may add fields at the end. */
typedef struct bs_storage_report {
    const bs_volume_info *volume;
    bs_storage_type storage_type; /* DISK unless dfs.datanode.data.dir gives another. */
    bool has_failed, is_draining;
    int64_t capacity_bytes; /* The size of the file system, less `reserved_bytes`. */
    int64_t reserved_bytes; /* By dfs.datanode.du.reserved, in any of its forms. */
    int64_t expected_bytes; /* The part of their `expected_length` that writers have yet to write. */
    int64_t free_bytes;     /* Free space less the two above; 0 for a failed or draining volume. */
    const bs_pool_usage *pools;
    size_t pool_count;
} bs_storage_report;

typedef bs_status bs_storage_report_fn(void *payload, const bs_storage_report *report, bs_error *err);

/** Checks that each owned volume is still there, and calls `visit` with a report on it. If a disk does not
 * answer within a second, its report has the last known figures. `visit` may use the store.
 *
 * A volume can fail in two ways, and the store's `on_volume` is told when a failure begins and ends. If a
 * write meets an I/O error, the failure lasts until a replica is finalized on the volume a minute or more
 * later. If the volume is gone from its path, or has not answered for blockstore.disk.timeout, the failure
 * lasts until a heartbeat finds the volume again. Errors: the first from `visit`. */
BS_API BS_MUST_CHECK bs_status bs_store_heartbeat(bs_store *store, bs_storage_report_fn *visit, void *payload,
                                                  bs_error *err);

BS_END_DECLS
#endif
