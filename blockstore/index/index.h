/* The index: one LMDB environment, and transactions on it. docs/formats.md describes what it holds. */
#ifndef BS_INDEX_INDEX_H
#define BS_INDEX_INDEX_H

#include <blockstore/job.h>
#include <blockstore/replica.h>

#include "base/array.h"
#include "base/error.h"
#include "base/fs.h"

enum {
    /* Every record of format 1 is valid in format 2, so the first commit migrates an index by writing this
     * number into the header record. */
    BS_INDEX_FORMAT = 2
};

typedef struct bs_index_options {
    const char *directory; /* NULL for a throwaway index, which leaves no trace. */
    bool create;
    bool check_pages; /* The caller will run bs_index_check(), so the open need not check the pages. */
    uint64_t map_size;
    /* Runs after each commit, in commit order, when the next write may have begun. May be NULL. */
    void (*on_change)(void *payload, const bs_change *change);
    void *payload;
    bs_log log;
} bs_index_options;

typedef struct bs_index bs_index;

/* Errors: BS_NO_INDEX, BS_INDEX_DAMAGED, BS_UNSUPPORTED, BS_BUSY during a rebuild, BS_IO. */
bs_status bs_index_open(const bs_index_options *options, bs_index **out, bs_error *err);
void bs_index_close(bs_index *index);

/* Returns BS_NO_INDEX if the index has been deleted, moved or replaced since it was opened. Every commit
 * makes this check. A throwaway index always passes. */
bs_status bs_index_check_in_place(bs_index *index, bs_error *err);

typedef enum bs_table {
    BS_TABLE_META,
    BS_TABLE_REPLICAS,
    BS_TABLE_MEMBERS,
    BS_TABLE_DIRECTORIES,
    BS_TABLE_PATHS,
    BS_TABLE_TOMBSTONES,
    BS_TABLE_ATTACHMENTS,
    BS_TABLES,
} bs_table;

/* A table's number of records and the sum of their checksums, which reveal a lost or stale record. */
typedef struct bs_table_summary {
    int64_t count;
    uint64_t sum;
} bs_table_summary;

/* The record that every transaction reads first, and every commit writes. */
typedef struct bs_index_header {
    uint32_t last_directory;
    int64_t generation; /* Grows when a volume is added, removed or moved, or changes its status. */
    bs_table_summary summary[BS_TABLES];
} bs_index_header;

typedef struct bs_finding_count {
    uint32_t volume;
    bs_problem problem;
    bool is_warning;
    int64_t count;
} bs_finding_count;

typedef BS_ARRAY(bs_finding_count) bs_finding_counts;

enum {
    BS_COUNTED_CHUNK_SIZE = 512 /* Hadoop's default dfs.bytes-per-checksum. */
};

/* What format 2 adds to a bs_totals, whose size is fixed. It covers the records that identify their data
 * file, which those of format 1 do not until a scan has rewritten them. */
typedef struct bs_file_totals {
    uint32_t volume;
    bs_state state;
    int64_t replicas, chunks;
    int64_t written_ms; /* The latest mtime that one of them has had. */
    char pool[BS_NAME_SIZE];
} bs_file_totals;

/* What a volume's disk said when a scan last asked it. */
typedef struct bs_capacity {
    uint32_t volume;
    int64_t measured_ms;
    uint64_t device;
    bs_fs_size size;
    int64_t quarantine_bytes;
    char cluster_id[BS_NAME_SIZE];
} bs_capacity;

typedef BS_ARRAY(bs_capacity) bs_capacities;

typedef struct bs_catalog {
    uint32_t last_volume;
    BS_ARRAY(bs_volume_info) volumes;
    BS_ARRAY(bs_totals) totals;
    BS_ARRAY(bs_file_totals) file_totals;
    bs_capacities capacities;
    bs_finding_counts finding_counts; /* From the last check of each volume, for the metrics. */
} bs_catalog;

typedef struct bs_pending_change {
    bs_change_kind kind;
    bs_block block;
    size_t totals; /* The index in catalog.totals of the entry with its volume, pool and state. */
} bs_pending_change;

/* A transaction begins and ends within one library call, on one thread. Its errors go to `err`. */
typedef struct bs_txn {
    bs_index *index;
    bs_error *err;
    int64_t id;
    bs_index_header header;
    int64_t change_counts[3]; /* By bs_change_kind. */

    struct MDB_txn *mdb;
    struct bs_btrees *btrees;
    struct MDB_cursor *cursors[BS_TABLES]; /* For a writer. */
    bool is_writer, is_dirty, has_catalog, catalog_is_dirty;
    int cancel_state;
    const char *guarded_volume; /* A worker turns its guard off for the transaction. */
    bs_catalog catalog;
    size_t recent_totals;
    bs_output value;
    BS_ARRAY(bs_pending_change) changes;
    /* If set, a write calls it with its outcome, before the next write of this process can begin. */
    void (*on_end)(void *payload, bs_status status);
    void *on_end_payload;
} bs_txn;

/* Returns BS_INVALID inside `on_change`, where a call that waited for the next announcement would deadlock.
 * bs_txn_write() makes this check. The write path must also make it before acquiring any lock. */
bs_status bs_refuse_in_on_change(bs_error *err);
/* Marks the calling thread as inside such a callback. */
void bs_set_in_on_change(bool is_inside);

bs_status bs_txn_read(bs_index *index, bs_txn *txn, bs_error *err);
bs_status bs_txn_write(bs_index *index, bs_txn *txn, bs_error *err);

/* Ends a transaction, and commits a write if `status` is BS_OK. Use: return bs_txn_end(&txn, work(&txn)); */
bs_status bs_txn_finish(bs_txn *txn, bs_status status);

static inline bs_status bs_txn_end(bs_txn *txn, bs_status status)
{
    bs_status finished = bs_txn_finish(txn, status);
    return status != BS_OK ? status : finished;
}

/* A reusable read transaction, for one thread at a time. Start with a zeroed bs_txn. Follow each successful
 * renew with a reset, which releases the snapshot. Discard the transaction at the end. */
bs_status bs_txn_renew(bs_index *index, bs_txn *txn, bs_error *err);
void bs_txn_reset(bs_txn *txn);
void bs_txn_discard(bs_txn *txn);

/* Fills the error for a damaged index, with a hint on how to rebuild it. */
void bs_index_describe_damage(const char *directory, bs_error *err, const char *what);
void bs_txn_describe_damage(const bs_txn *txn, const char *what);

#define bs_index_damaged(directory, err, what)                                                               \
    (bs_index_describe_damage(directory, err, what), (bs_status)BS_INDEX_DAMAGED)
#define bs_txn_damaged(txn, what) (bs_txn_describe_damage(txn, what), (bs_status)BS_INDEX_DAMAGED)

#endif
