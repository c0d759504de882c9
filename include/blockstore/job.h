/* What scanning, checking and verifying have in common: options, findings, progress and the summary. */
#ifndef BLOCKSTORE_JOB_H
#define BLOCKSTORE_JOB_H

#include <blockstore/error.h>

BS_BEGIN_DECLS

/* docs/findings.md explains each. */
typedef enum bs_problem {
    BS_PROBLEM_NONE,
    BS_PROBLEM_MISSING_META,
    BS_PROBLEM_ORPHAN_META,
    BS_PROBLEM_MULTIPLE_META,
    BS_PROBLEM_BAD_META,
    BS_PROBLEM_LENGTH_MISMATCH,
    BS_PROBLEM_MISPLACED,
    BS_PROBLEM_DUPLICATE,
    BS_PROBLEM_NOT_A_FILE,
    BS_PROBLEM_STRAY,
    BS_PROBLEM_CORRUPT,
    BS_PROBLEM_CHANGED,
    BS_PROBLEM_MISSING,
    BS_PROBLEM_TORN,
    BS_PROBLEM_UNREADABLE,
    BS_PROBLEM_OFFLINE,
    BS_PROBLEM_RETIRED,
    BS_PROBLEM_STALE,
    BS_PROBLEM_STALLED,
    BS_PROBLEM_MISMATCHED_VOLUME,
    BS_PROBLEM_SPLIT_PAIR,
    BS_PROBLEM_OUTSIDE,
    BS_PROBLEM_WRONG_OWNER,
    BS_PROBLEM_STALE_CACHE,
    BS_PROBLEM_IMAGE_MISMATCH,
} bs_problem;

/** "missing-meta" and so on. */
BS_API const char *bs_problem_name(bs_problem problem);

/* Lent to a callback; its strings end with the call. */
typedef struct bs_finding {
    bs_problem problem;
    bool is_warning; /* Otherwise an error. */
    bool has_id;
    int64_t id;
    int64_t offset; /* If `has_offset`: the first byte of the first bad chunk, or that could not be read. */
    const char *path;
    const char *detail; /* What was expected, and what was found. */
    const char *advice; /* What a DataNode would do about it, and what the operator can. */
    bool has_offset;    /* For `corrupt`, and for an `unreadable` that is a verdict. */
    /* Each is NULL, or 0, where it does not apply or is not known. */
    const char *name; /* The block's, such as "blk_1073741825". */
    int64_t genstamp;
    const char *pool;
    const char *volume; /* Its path. */
} bs_finding;

struct bs_image; /* See image.h. */

typedef struct bs_progress {
    bool in_bytes; /* Verifying counts bytes; scanning counts replicas. */
    int64_t done;
    int64_t total; /* An estimate, or 0 when there is none. */
} bs_progress;

enum {
    BS_JOB_QUICK = 1,  /* Scan: skip directories whose names have not changed. That misses edits in place. */
    BS_JOB_ACCEPT = 2, /* Verify: clear `changed` from the named blocks, if they pass their CRCs. */
};

/* Append only, with no padding; zero keeps the default. */
typedef struct bs_job_options {
    uint32_t struct_size;
    uint32_t flags;
    /* Paths of the volumes, which become tracked. With none: those tracked, and dfs.datanode.data.dir. */
    const char *const *volumes;
    size_t volume_count;
    /* Both may be NULL. They are called from any thread of the job, one call at a time. */
    void (*on_finding)(void *payload, const bs_finding *finding);
    bool (*on_progress)(void *payload, const bs_progress *progress); /* About 10 a second; false cancels. */
    void *payload;
    /* For verifying. */
    const char *const *blocks; /* In place of volumes: what bs_finder_find_text() takes. Tracks nothing. */
    size_t block_count;
    int64_t bytes_per_second; /* On each volume. */
    int64_t older_than_ms;    /* Skip replicas that were verified more recently. */
    /* For checking and verifying volumes: the NameNode's cluster id, which each must have. May be NULL. */
    const char *cluster_id;
    /* For checking and verifying: an fsimage that the replicas must not contradict. May be NULL. One of
     * another namespace gives BS_INVALID. Memory then grows with the replicas. */
    const struct bs_image *image;
} bs_job_options;

#define BS_JOB_OPTIONS_INIT BS_OPTIONS_INIT(bs_job_options)

typedef struct bs_summary {
    int64_t volumes, replicas, bytes; /* What the index holds of the job's volumes that are online. */
    int64_t directories;              /* Listed. */
    int64_t added, changed, removed;
    int64_t verified, verified_bytes;
    int64_t busy; /* Left alone because they were changing. */
    int64_t errors, warnings;
    int64_t incomplete; /* Of the errors, those that are `unreadable`, `offline` or `stalled`. */
    int64_t reserved[7];
} bs_summary;

BS_END_DECLS
#endif
