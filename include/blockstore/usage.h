/* How full the volumes are, and with what. */
#ifndef BLOCKSTORE_USAGE_H
#define BLOCKSTORE_USAGE_H

#include <blockstore/store.h>

BS_BEGIN_DECLS

/* What a volume's disk said when it was last scanned or checked. A watch renews it as the volume changes, at
 * most once a minute. */
typedef struct bs_volume_usage {
    /* Since the epoch. All fields are 0 if the volume is not online, or no scan has measured it. */
    int64_t measured_ms;
    uint64_t device; /* Volumes on one file system have the same. */
    /* Of the file system, as df gives them. What it keeps for root is neither used nor free. */
    int64_t capacity_bytes, used_bytes, free_bytes, free_inodes;
    int64_t quarantine_bytes;
    int64_t reserved[8];
    char cluster_id[BS_NAME_SIZE]; /* "" for a plain folder. */
} bs_volume_usage;

/* What the index knows of the replicas of a bs_totals. */
typedef struct bs_replica_usage {
    /* An estimate, as the index holds no meta's size. It is exact if each replica has a meta, with Hadoop's
     * default of a 4-byte CRC for 512 bytes. */
    int64_t meta_bytes;
    /* The latest mtime that a data file among them has had, since the epoch. 0 for records with no files, and
     * in an index of format 1 until its next scan. */
    int64_t written_ms;
    int64_t reserved[4];
} bs_replica_usage;

/* The two arrays go with those of a bs_stats, entry for entry. */
typedef struct bs_usage {
    bs_volume_usage *volumes;
    bs_replica_usage *totals;
} bs_usage;

/** Gives what the index knows of the space on the volumes of `stats`, which bs_store_stats() gave. It touches
 * no volume and walks no records. Release *out with bs_usage_free(). Threads: as in store.h. */
BS_API BS_MUST_CHECK bs_status bs_store_usage(bs_store *store, const bs_stats *stats, bs_usage *out,
                                              bs_error *err);
BS_API void bs_usage_free(bs_usage *usage);

BS_END_DECLS
#endif
