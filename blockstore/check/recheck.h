/* The recheck keeps a check from raising false alarms on a live node. Threads: any.
 *
 * A DataNode's appends, truncations and deletions take several system calls, and in between the files
 * look damaged: a meta has no data, or a length does not match its CRCs. So each apparent problem is
 * first a pending finding, with a fingerprint of its files, and goes through bs_confirm_or_defer():
 *
 * 1. The first pass confirms a pending finding whose files and directory are not recent. It defers
 *    any other, and remembers the fingerprint and the directory.
 *
 * 2. check.c waits until one second after the last deferral. It then lists those directories again,
 *    and rereads the replicas whose findings came from the data. This second pass is the recheck.
 *
 * 3. The recheck confirms a pending finding whose fingerprint was deferred, because its files have not
 *    changed since, or whose files are no longer recent. Any other block is counted as busy, and gets
 *    no finding and no verdict in this job. A problem that has gone by then is never reported. */
#ifndef BS_CHECK_RECHECK_H
#define BS_CHECK_RECHECK_H

#include "core/dir_set.h"
#include "scan/scan.h"

/* One run of a check or a verify. */
typedef struct bs_check {
    bs_scan scan;
    const bs_scope *scope; /* NULL for all of the volumes. */
    bool covers_volumes;   /* It reports on whole volumes, and on places outside their block trees. */
    int64_t began_ms;
    bool is_recheck;

    pthread_mutex_t lock; /* Guards the rest. */
    bs_set deferred;      /* Fingerprints from the first pass. */
    bs_set busy;          /* Blocks and strays that have been counted as busy. */
    int64_t last_deferred_ms;
    bs_dir_set to_list_again;
    bs_scope to_read_again;
    bs_scope inherited; /* Replicas that inherited a bad verdict. Even a check reads their data. */
    struct bs_halves *halves;
    atomic_bool has_new_halves;                    /* A listing has shown one in finalized/. */
    bs_set members, non_members;                   /* Pairs of a volume's owner and a group. */
    BS_ARRAY(struct bs_unusable_replica) unusable; /* See unusable.h. */
    bs_set denied;                                 /* This and the next: see denials.h. */
    BS_ARRAY(struct bs_denial_change) denial_changes;
} bs_check;

typedef struct bs_pending_finding {
    uint32_t volume;
    const char *directory; /* NULL for a place outside the block trees, which the survey visits again. */
    int64_t id;            /* The block's id, or 0. */
    uint64_t fingerprint;  /* Differs once the files concerned have changed. */
    bool is_recent;
    bool needs_read; /* The finding came from the data, so the recheck must read the replica again. */
} bs_pending_finding;

/* Each returns the fingerprint `so_far`, extended by its second argument. */
uint64_t bs_fingerprint(uint64_t so_far, int64_t value);
uint64_t bs_fingerprint_text(uint64_t so_far, const char *text);
uint64_t bs_fingerprint_file(uint64_t so_far, const struct stat *info);

bs_status bs_confirm_or_defer(bs_check *check, const bs_pending_finding *pending, bool *is_confirmed,
                              bs_error *err);

#endif
