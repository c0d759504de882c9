/* Volumes that a store owns: it alone writes to them, and a DataNode cannot start on them meanwhile.
 * Threads and common errors: as in store.h. All arguments are borrowed for the length of the call. */
#ifndef BLOCKSTORE_OWN_H
#define BLOCKSTORE_OWN_H

#include <blockstore/write.h>

BS_BEGIN_DECLS

#define BS_DEFAULT_POOL "BP-0-127.0.0.1-0"

/* Whom a new volume serves. A DataNode loads it only if the ids are those of its NameNode.
 * Append only, with no padding; what is left zero is taken from `like`, or else is the same for every volume,
 * so that volumes made with the defaults work together. */
typedef struct bs_volume_options {
    uint32_t struct_size;
    int32_t namespace_id;
    const char *like; /* A volume whose cluster, node and pools are taken. */
    const char *cluster_id;
    const char *node;    /* The DataNode's uuid. Never made up: a DataNode fills it in. */
    const char *pool;    /* With `like`, the one of its pools to take. */
    int64_t creation_ms; /* The pool's cTime. */
} bs_volume_options;

#define BS_VOLUME_OPTIONS_INIT BS_OPTIONS_INIT(bs_volume_options)

/** Makes a volume of layout -57 in an empty or absent directory, whole or not at all, and durably.
 * `options` may be NULL. Threads: any.
 * Errors: BS_EXISTS when it is a volume already; BS_INVALID when it holds anything else or lies inside a
 * volume, and for an id that a VERSION file cannot hold; BS_NOT_FOUND for `like`; BS_BUSY; BS_IO. */
BS_API BS_MUST_CHECK bs_status bs_volume_create(const char *path, const bs_volume_options *options,
                                                bs_error *err);

/** Takes a volume's in_use.lock, removes a DataNode's caches, finishes what a crash cut short, and brings the
 * index up to date. What was being written becomes RWR, and what was temporary is deleted. The volume becomes
 * tracked. It is no error if the store owns it already.
 * Errors: BS_BUSY while a DataNode or another store holds it; BS_NOT_FOUND; BS_INVALID for a path that is no
 * volume; BS_UNSUPPORTED for a layout other than -56 and -57. */
BS_API BS_MUST_CHECK bs_status bs_store_add_volume(bs_store *store, const char *path, bs_error *err);

typedef enum bs_write_kind {
    BS_WRITE_CREATE,
    BS_WRITE_APPEND,
    BS_WRITE_TRUNCATE,
    BS_WRITE_REMOVE,
} bs_write_kind;

/* The arguments of a call of write.h that is yet to be made. Append only, with no padding. */
typedef struct bs_write_plan {
    uint32_t struct_size;
    bs_write_kind kind;
    bs_address address;
    int64_t length, new_genstamp; /* For an append or a truncation. */
    int64_t added_bytes;          /* For a create or an append; 0 when it is not known. */
} bs_write_plan;

/** As bs_store_add_volume(), for a program that wants the volume for one write. It first scans the volume and
 * checks the write, and if that would be refused, it leaves the volume exactly as it is. It does not make the
 * write. Errors: those of bs_store_add_volume() and of the planned call. */
BS_API BS_MUST_CHECK bs_status bs_store_add_volume_for(bs_store *store, const char *path,
                                                       const bs_write_plan *plan, bs_error *err);

/** Gives up a volume, named by path or storage id, also one whose disk has failed. It is offline until it is
 * added or scanned again, and keeps its records until bs_store_forget(). Its writers fail from now on with
 * BS_READ_ONLY, and the lock goes once they are closed. Errors: BS_READ_ONLY when it is not owned. */
BS_API BS_MUST_CHECK bs_status bs_store_remove_volume(bs_store *store, const char *volume, bs_error *err);

/** Closes a volume to new replicas, or opens it to them again. Its own can still be read, appended to, moved
 * away and removed. This lasts as long as the store owns it. Errors: BS_READ_ONLY when it is not owned. */
BS_API BS_MUST_CHECK bs_status bs_store_drain_volume(bs_store *store, const char *volume, bool is_draining,
                                                     bs_error *err);

/** Gives an owned volume the pools that `options` describe, as bs_volume_create() would: each whole or not at
 * all, and durably. It is no error if the volume has one already.
 * Errors: BS_READ_ONLY; BS_INVALID for another cluster's pool; BS_UNSUPPORTED for layout -56; BS_EXISTS if
 * something else has the pool's name. */
BS_API BS_MUST_CHECK bs_status bs_store_add_pool(bs_store *store, const char *volume,
                                                 const bs_volume_options *options, bs_error *err);

typedef struct bs_pool_usage {
    const char *pool;
    int64_t replicas, bytes; /* Of data. They lack the newest replicas while the index cannot commit. */
} bs_pool_usage;

/* What a heartbeat says of one volume. Lent to a callback; the library may add fields at the end. */
typedef struct bs_storage_report {
    const bs_volume_info *volume;
    bs_storage_type storage_type; /* DISK unless dfs.datanode.data.dir gives another. */
    bool has_failed, is_draining;
    int64_t capacity_bytes; /* The size of the file system, less `reserved_bytes`. */
    int64_t reserved_bytes; /* By dfs.datanode.du.reserved, in any of its forms. */
    int64_t expected_bytes; /* What writers have yet to write of their `expected_length`. */
    int64_t free_bytes;     /* What is left for new replicas after both; 0 if it has failed or is draining. */
    const bs_pool_usage *pools;
    size_t pool_count;
} bs_storage_report;

typedef bs_status bs_storage_report_fn(void *payload, const bs_storage_report *report, bs_error *err);

/** Checks that each owned volume is still there, and reports on it. It waits a second at most for a disk, and
 * then gives the last figures that it had. `visit` may use the store.
 *
 * A volume has failed when a write to it meets an I/O error, until a replica is finalized there a minute or
 * more later; and when it is gone from its path or has not answered for blockstore.disk.timeout, until a
 * heartbeat finds it again. The store's `on_volume` hears of each change. Errors: the first from `visit`. */
BS_API BS_MUST_CHECK bs_status bs_store_heartbeat(bs_store *store, bs_storage_report_fn *visit, void *payload,
                                                  bs_error *err);

BS_END_DECLS
#endif
