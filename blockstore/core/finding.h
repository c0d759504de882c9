/* A finding as data: the problem, its location, and the evidence. The library uses this form throughout.
 * finding.c and advice.c make the text of the public bs_finding when a finding is reported to the host. */
#ifndef BS_CORE_FINDING_H
#define BS_CORE_FINDING_H

#include "index/lookup.h"

#define BS_PROBLEMS (BS_PROBLEM_IMAGE_MISMATCH + 1)

/* Where the meta of a `split-pair` lies. The fields are as in a finding. */
typedef struct bs_meta_place {
    uint32_t volume;
    const char *volume_path, *directory, *name;
} bs_meta_place;

/* What makes a volume `mismatched-volume`. */
typedef enum bs_mismatch_kind {
    BS_MISMATCH_CLUSTER,
    BS_MISMATCH_NODE,
    BS_MISMATCH_LAYOUT,
    BS_MISMATCH_NAMESPACE,
    BS_MISMATCH_SHARED_STORAGE_ID,
    BS_MISMATCH_NO_VERSION,
} bs_mismatch_kind;

typedef struct bs_mismatch {
    bs_mismatch_kind kind;
    const char *expected, *found; /* Values from VERSION files. */
    const char *other_volume;     /* The path of one that has `expected`. NULL if the host gave that value. */
} bs_mismatch;

/* Why the volume's owner cannot use a file or a directory that is `wrong-owner`. */
typedef struct bs_access_fault {
    uid_t expected_user; /* The volume's owner, and the group of the volume. */
    gid_t expected_group;
    mode_t needed; /* The access that is required, as S_IRUSR, S_IWUSR and S_IXUSR. */
    uid_t user;    /* If this is the expected one, the mode alone is at fault. */
    gid_t group;
    mode_t mode; /* With the file's type. */
} bs_access_fault;

/* How a `stale-cache` differs from the disk. */
typedef struct bs_cache_difference {
    int64_t wrong;      /* Entries for which the disk has no such replica. */
    int64_t unlisted;   /* Replicas for which the cache has no such entry. */
    int64_t expires_ms; /* Since the epoch. */
} bs_cache_difference;

/* Every pointer in this struct is borrowed. */
typedef struct bs_finding_data {
    bs_problem problem;
    bool is_warning;

    uint32_t volume; /* 0 for a path that is not a tracked volume. */
    const char *volume_path;
    /* Within the volume; "" for its root. It is absolute for the two places that can lie elsewhere: the
     * lost+found of the volume's file system, and a cache under dfs.datanode.replica.cache.root.dir. */
    const char *directory;
    const char *name; /* The file's name. NULL for a finding about the directory or the volume. */
    const char *pool; /* NULL or "" for none. */

    bool has_block;
    bs_block block; /* Only the id is set where no data file was examined. */
    bs_state state;
    bs_file_kind meta;

    /* The evidence. Each problem has at most one kind. */
    const bs_record *verdict; /* The record whose bad verdict is reported, or NULL. */
    const bs_error *cause;    /* Any other `bad-meta`, `length-mismatch` or `unreadable`; `offline`. */
    const bs_replica_location *copies; /* `duplicate`: all copies, the best first. */
    size_t count;                      /* The number of copies; for `multiple-meta`, of metas. */
    const char *expected_directory;    /* `misplaced`, `split-pair`: within the finding's volume. */
    const char *expected_storage_id;   /* `retired`. */
    int64_t expected_genstamp;         /* `stale`, `image-mismatch`. */
    int64_t expected_length;           /* `image-mismatch`. */
    int64_t valid_length;              /* `torn`. */
    bool has_lost_version;             /* `offline`: the blocks are still there. */
    unsigned char file_type;           /* `stray` and `not-a-file`: as in a dirent. */
    /* A `split-pair` is at its data file. `block` has that file's length and the meta's genstamp, and `state`
     * is the one that the pair has in `expected_directory`. Only a file that has lost its name, such as
     * lost+found/#1234, has been checked against the CRCs. If that file is the meta, the genstamp is 0. */
    const bs_meta_place *meta_place;
    const bs_mismatch *mismatch;
    const bs_access_fault *ownership;
    const bs_cache_difference *cache_difference;
    const char *example; /* `outside`, of a directory: the path, within it, of one block file. */

    bool is_from_evacuation; /* Set by the job, for the advice. */
} bs_finding_data;

/* A finding about the replica or tombstone at `location`, with no problem and no name yet. */
bs_finding_data bs_finding_about(const bs_replica_location *location);

/* The absolute path of the finding's directory, and of its file if it has one. Each returns `out`. */
char *bs_finding_directory(const bs_finding_data *finding, char out[PATH_MAX]);
char *bs_finding_path(const bs_finding_data *finding, char out[PATH_MAX]);
char *bs_meta_place_path(const bs_meta_place *meta, char out[PATH_MAX]);

/* Whether no listing can reveal the finding, so that only the record's verdict raises and clears it. */
bool bs_finding_needs_verdict(const bs_finding_data *finding);
/* Whether the problem depends on a caller's arguments, such as an image, and is not a lasting state of the
 * node. */
bool bs_problem_is_of_request(bs_problem problem);
/* Whether the finding reports a path that could not be read. The job is then incomplete, with no verdict. */
static inline bool bs_finding_is_failure(const bs_finding_data *finding)
{
    return finding->verdict == NULL &&
           (finding->problem == BS_PROBLEM_UNREADABLE || finding->problem == BS_PROBLEM_OFFLINE ||
            finding->problem == BS_PROBLEM_STALLED);
}

enum {
    BS_MAX_LISTED_COPIES = 8
};

/* A public finding, with the buffers for its strings. The pool and the volume stay borrowed. */
typedef struct bs_finding_text {
    bs_finding finding;
    char name[BS_BLOCK_NAME_SIZE];
    char path[PATH_MAX], detail[BS_MAX_LISTED_COPIES * (PATH_MAX + 128)], advice[3 * PATH_MAX];
} bs_finding_text;

/* Returns &out->finding. */
const bs_finding *bs_finding_format(const bs_finding_data *finding, bs_finding_text *out);

#endif
