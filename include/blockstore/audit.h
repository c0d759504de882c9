/* The cluster audit: compares the dumps of a cluster's nodes with each other, and with what the NameNode
 * lists. Threads: one at a time for each audit. Callbacks run on the calling thread. */
#ifndef BLOCKSTORE_AUDIT_H
#define BLOCKSTORE_AUDIT_H

#include <blockstore/data.h>
#include <blockstore/image.h>
#include <blockstore/replica.h>

BS_BEGIN_DECLS

#define BS_AUDIT_MAX_LINE (1 << 20) /* Bytes in a line of a dump, or of fsck's output. */

/* Values are never renumbered. */
typedef enum bs_audit_problem {
    BS_AUDIT_NONE,
    /* Faults of a replica. */
    BS_AUDIT_DAMAGED,
    BS_AUDIT_STALE_GENSTAMP,
    BS_AUDIT_LENGTH_MISMATCH,
    BS_AUDIT_DIGEST_MISMATCH,
    BS_AUDIT_PARITY_MISMATCH,
    BS_AUDIT_ACCESS_DENIED, /* Nothing else is known against it, but it has a bs_denial. */
    BS_AUDIT_UNFINISHED,    /* A partial copy in rbw/. It is a fault, and never a finding. */
    /* Problems of a block or a striped group. */
    BS_AUDIT_MISSING,
    BS_AUDIT_MISSING_OR_DELETED,
    BS_AUDIT_LOST,
    BS_AUDIT_UNDER_REPLICATED,
    BS_AUDIT_INCOMPLETE_GROUP,
    BS_AUDIT_WOULD_BE_LOST,
    BS_AUDIT_MIGHT_BE_LOST,
    BS_AUDIT_ORPHAN,
    /* The problem of a whole pool. */
    BS_AUDIT_FOREIGN_POOL,
} bs_audit_problem;

#define BS_AUDIT_MAX_PROBLEMS 32

/** "damaged" and so on; NULL for BS_AUDIT_NONE and for an unknown value. */
BS_API const char *bs_audit_problem_name(bs_audit_problem problem);

/* A replica as its dump has it. Arrays of these are passed, so the layout is fixed. */
typedef struct bs_audit_replica {
    int64_t id, length;
    int64_t genstamp; /* -1 if it has no meta file. */
    const char *node;
    const char *host;          /* Where the dump was written, or else the dump's file name. May be NULL. */
    const char *volume, *path; /* NULL for a record with no files. */
    const char *digest;        /* May be NULL. */
    bs_state state;
    bs_verdict verdict;
    bs_audit_problem fault;
} bs_audit_replica;

/* One problem of one block or group. The library allocates it, and may add fields at the end. */
typedef struct bs_audit_finding {
    bs_audit_problem problem;
    const char *pool;      /* NULL where the layout has none. */
    int64_t copies, bytes; /* The number of replicas, and the sum of their lengths. */
    /* The rest is unset for BS_AUDIT_FOREIGN_POOL. */
    int64_t id;
    int64_t genstamp;         /* The highest; -1 if none is known. */
    const char *const *files; /* In strcmp() order. NULL if the NameNode does not list the block. */
    size_t file_count;
    const char *policy;               /* NULL unless it is a group whose policy is known. */
    int64_t sound;                    /* Nodes with a sound replica, or sound members of a group. */
    int64_t wanted;                   /* -1 if unknown. */
    const bs_audit_replica *replicas; /* By id, node, volume and path. */
    size_t replica_count;
} bs_audit_finding;

/* The library allocates it, and may add fields at the end. */
typedef struct bs_audit_summary {
    int64_t nodes, replicas;
    int64_t replicated_blocks, of_unknown_replication;
    int64_t groups, of_unknown_policy;
    int64_t parity_checked; /* Groups with all their sound members' signatures, and enough of them to test. */
    int64_t being_written;
    int64_t newer_than_dumps; /* Blocks of an image that were written after the dumps, and are not judged. */
    int64_t findings[BS_AUDIT_MAX_PROBLEMS]; /* By problem. */
} bs_audit_summary;

typedef struct bs_audit_options {
    uint32_t struct_size;
    uint32_t threads; /* How many read the inputs; 0 for one on each core. */
    /* Files or pipes that `blockstore dump --json` wrote, plain or gzipped, or directories of them. */
    const char *const *dumps;
    size_t dump_count;

    /* What the NameNode lists: fsck's output for each namespace, or one image, or neither. */
    const char *const *fsck_files;
    size_t fsck_count;
    const bs_image *image; /* It must stay open until the audit is closed. */
    const char *pool; /* The image's pool. NULL takes it from VERSION, or else finds the pool that matches. */

    /* For the blocks to which the NameNode's listing gives no replication factor or policy. */
    int64_t replication; /* 0 for unknown. */
    const char *policy;  /* Such as "RS-6-3-1024k"; NULL for unknown. */

    /* The nodes and disks whose loss is to be judged: each a node or a host, with or without ":VOLUME". */
    const char *const *without;
    size_t without_count;

    /* To share an audit among machines, take the census of each dump, and join those in one file. Then give
     * part `part` of `part_count` that file, and the dumps' lines for which (id >> 4) mod part_count is
     * `part`, in any order. The parts' findings and summaries add up to those of one audit. */
    const char *census_file;
    uint32_t part, part_count;

    bs_log log; /* Gets warnings about inputs that may hide a problem. */
} bs_audit_options;

#define BS_AUDIT_OPTIONS_INIT BS_OPTIONS_INIT(bs_audit_options)

typedef struct bs_audit bs_audit;

/** Reads each input once, and refuses those that could give false findings. It keeps about 100 bytes for each
 * row in nameless files in $TMPDIR, or else /var/tmp, and has two descriptors open for each thread. The
 * options are not used after the call. Release *out with bs_audit_close(), which takes NULL.
 * Errors: BS_INVALID for the options; BS_CORRUPT for an input that is cut, filtered or malformed;
 * BS_NOT_FOUND for an absent file, no replica at all, or a `without` or an image that matches nothing;
 * BS_LIMIT; BS_IO; BS_NO_SPACE; BS_NO_MEMORY. */
BS_API BS_MUST_CHECK bs_status bs_audit_open(const bs_audit_options *options, bs_audit **out, bs_error *err);
BS_API void bs_audit_close(bs_audit *audit);

/* `finding` is lent for the call. Any status but BS_OK ends the run, which returns it. */
typedef bs_status bs_audit_finding_fn(void *payload, const bs_audit_finding *finding, bs_error *err);

/** Gives the findings in id order, and then those of whole pools. *summary is lent until the next call.
 * Errors: BS_IO; BS_NO_MEMORY; those of bs_image_matches_get(). */
BS_API BS_MUST_CHECK bs_status bs_audit_run(bs_audit *audit, bs_audit_finding_fn *on_finding, void *payload,
                                            const bs_audit_summary **summary, bs_error *err);

/** Checks the options and the dumps as bs_audit_open() does, and appends to `out` what the parts of a shared
 * audit must know of those dumps. The bytes are for this release only. Errors: as there. */
BS_API BS_MUST_CHECK bs_status bs_audit_take_census(const bs_audit_options *options, bs_output *out,
                                                    bs_error *err);

BS_END_DECLS
#endif
