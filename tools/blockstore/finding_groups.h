/* Keeps many findings of one kind from flooding a terminal. A kind is a label, such as "error" or "move", and
 * a problem. The terminal gets the first few of each kind as they come, with their advice once, and at the
 * end how many were left out. A file or a pipe gets them all. Threads: one at a time. */
#ifndef FINDING_GROUPS_H
#define FINDING_GROUPS_H

#include "output/output.h"

enum {
    MAX_GROUPS = 128, /* Findings of further kinds are all shown. */
    MAX_WORDINGS = 4,
};

struct finding_groups {
    struct finding_group {
        const char *label, *problem;
        int64_t shown, left_out;
        uint64_t last_advice;            /* Its hash. */
        uint64_t wordings[MAX_WORDINGS]; /* Hashes of the advice so far, less its paths and numbers. */
    } items[MAX_GROUPS];
    size_t count;
    bool is_on_stderr; /* The findings are warnings there, and not results on stdout. */
};

struct finding_kind {
    const char *label; /* May be NULL. This and the next must outlive the groups. */
    const char *problem;
    int64_t most_shown; /* A finding with another wording of the advice is shown all the same. */
};

enum showing {
    SHOW_ALL,
    SHOW_WITHOUT_ADVICE,
    LEAVE_OUT_FIRST, /* It is the first of its kind to be left out. */
    LEAVE_OUT,
};

/* Counts a finding, and tells how to show it. */
enum showing group_finding(struct finding_groups *groups, const struct output *out, struct finding_kind kind,
                           const char *advice);

/* Writes a job's finding, unless it is left out, and returns whether it was written. */
bool write_grouped_finding(struct finding_groups *groups, struct output *out, const bs_finding *finding);

/* Says how many of each kind were left out, if any were, followed by `hint` unless that is NULL. The next
 * findings are then shown again. */
void write_left_out_counts(struct finding_groups *groups, struct output *out, const char *hint);

#endif
