/* The table of a watch's current findings, which tells the host once when each appears and once when it
 * clears. Threads: any. The host's callbacks run under the table's lock. */
#ifndef BS_WATCH_ACTIVE_FINDINGS_H
#define BS_WATCH_ACTIVE_FINDINGS_H

#include <blockstore/watch.h>

#include "core/dir_set.h"
#include "core/finding.h"
#include "core/store.h"

enum {
    BS_FINDING_BUCKETS = 8192
};

typedef struct bs_active_finding {
    struct bs_active_finding *next;
    uint64_t key;
    bs_finding finding;      /* As reported to the host, without the advice. */
    uint64_t directory_hash; /* bs_fingerprint_text() of its absolute directory. */
    bool is_of_directory;    /* The finding is about a directory or a volume, not a file. */
    bool is_of_half;         /* Every check reports it while it holds: see check/halves.h. */
    bool is_of_volume_check; /* Only a check of the volumes reports it. */
    bool needs_verdict;
    bool is_from_verdict; /* A verdict gave the last report. Unless `needs_verdict`, a listing can give it
                             too. */
    uint32_t volume;
    const char *directory; /* Within the volume. */
    bs_strings copy_paths; /* For a duplicate, the data file of each copy. For a split pair, the meta. */

    bool is_reported;           /* The running check has reported the finding. */
    bool is_confirmed_by_check; /* The last check that covered the finding reported it. */
    bool is_hidden;             /* Its location is unreadable now, so it is neither counted nor cleared. */
    /* When the scrub last failed to read the file without getting a verdict. A check does not read the file,
     * so such a finding lasts until the file changes or a later scrub reads it. */
    int64_t scrub_failed_ms; /* 0 for any other finding. */
    uint64_t fingerprint;
    char text[]; /* The finding's strings, and its directory. */
} bs_active_finding;

typedef struct bs_active_findings {
    bs_store *store;
    const bs_watch_options *options;
    pthread_mutex_t lock;
    size_t warnings, errors[BS_PROBLEMS]; /* Each has a limit, so that one kind cannot fill the table. */
    bool has_warned;
    bs_active_finding *buckets[BS_FINDING_BUCKETS];

    /* These are read without the lock. */
    _Atomic int64_t shown[BS_PROBLEMS][2]; /* Those not hidden, by problem and is_warning. */
    _Atomic int64_t unreadable_paths;      /* Shown `unreadable` findings that do not come from a verdict. */
    _Atomic int64_t revision;              /* Grows whenever `shown` changes. */
    atomic_bool needs_index_check;         /* Check the index even if the poll shows no change in verdicts. */
} bs_active_findings;

void bs_active_findings_free(bs_active_findings *findings);

/* What a check concludes about an active finding that it has not reported. */
typedef enum bs_resolution {
    BS_NOT_COVERED,     /* The check did not cover the finding, or its files were busy. */
    BS_UNREACHABLE_NOW, /* Its files could not be read. */
    BS_RESOLVED,
} bs_resolution;

typedef bs_resolution bs_resolve_fn(void *payload, const bs_active_finding *active);

/* One check at a time raises its findings and then resolves the others. After a failure, `resolve` is
 * NULL. */
bs_status bs_active_findings_raise(bs_active_findings *findings, const bs_finding_data *finding,
                                   bs_error *err);
void bs_active_findings_resolve(bs_active_findings *findings, bs_resolve_fn *resolve, void *payload);
void bs_active_findings_announce_scan(bs_active_findings *findings, const bs_summary *summary);
/* Adds the ids of the duplicates, since a change in the directory of any copy may resolve them. For a check
 * of the volumes it adds those with verdicts too. The poll sees only how many replicas are bad, so it misses
 * a new verdict when another clears at that time. But a finding that clears starts a check of the index. */
bs_status bs_active_findings_list_ids(bs_active_findings *findings, bs_scope *scope, bs_error *err);

/* The scrub raises a finding for each file that it cannot read. After each directory, it clears the findings
 * there that it raised before `before_ms`, when that visit began. */
bs_status bs_active_findings_raise_unreadable(bs_active_findings *findings, const bs_finding_data *finding,
                                              bs_error *err);
void bs_active_findings_clear_unreadable(bs_active_findings *findings, const char *directory,
                                         int64_t before_ms);

#endif
