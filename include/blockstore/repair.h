/* Repairing a stopped node, and undoing a repair.
 *
 * A repair does only what the node alone can prove safe, and deletes nothing but the DataNode's caches. What
 * it takes out goes to blockstore-quarantine/<run>/ at the top of the same volume, beside a journal. A kill
 * or a power cut at any moment of a repair or an undo loses no file, and either call may follow it.
 *
 * Threads: as for bs_store_check(). `options` and `summary` may be NULL.
 * Errors of every call: BS_INCOMPLETE when it ran to its end, but a path could not be read or an action
 * failed, which a row then says; BS_INVALID; BS_NO_INDEX when there is no volume; BS_CANCELLED. */
#ifndef BLOCKSTORE_REPAIR_H
#define BLOCKSTORE_REPAIR_H

#include <blockstore/job.h>

BS_BEGIN_DECLS

#define BS_REPAIR_MAX_FINDINGS 4000000
/* Holds the id of a run, such as "20270102T090611Z". Ids sort in the order of the runs. */
#define BS_RUN_ID_SIZE 32

/* Values are never renumbered. */
typedef enum bs_repair_action {
    BS_ACTION_NONE,
    BS_ACTION_MOVE,
    BS_ACTION_COPY, /* Of half a pair that lies outside the volume of the other half. */
    BS_ACTION_QUARANTINE,
    BS_ACTION_CHOWN,   /* Sets the owner, the mode or both. */
    BS_ACTION_REMOVE,  /* Of a DataNode's cache; and, in an undo, of a copy that the repair made. */
    BS_ACTION_RESTORE, /* An undo takes a file out of the quarantine. */
} bs_repair_action;

/** "none", "move" and so on. */
BS_API const char *bs_repair_action_name(bs_repair_action action);

/* What is done to one file, or why nothing is done about one finding. Lent to a callback. The library may add
 * fields at the end. */
typedef struct bs_repair_row {
    bs_repair_action action;
    bs_problem problem; /* BS_PROBLEM_NONE for a named replica with no known fault. */
    bool is_warning;
    bool has_id;
    int64_t id;
    const char *path;
    const char *to; /* NULL unless the file gets another path. */
    const char *reason;
    bool is_named; /* The file is of a replica in the options' `quarantine`. */
} bs_repair_row;

/* A run that has not been undone or purged. Lent to a callback. The library may add fields at the end. */
typedef struct bs_repair_run {
    const char *id;
    int64_t started_ms; /* Since the epoch. */
    bool is_complete;   /* Otherwise an action failed, or a repair, undo or purge was interrupted. */
    int64_t volumes;
    int64_t files, bytes; /* In the quarantine. */
} bs_repair_run;

/* Append only, with no padding; zero keeps the default. */
typedef struct bs_repair_options {
    uint32_t struct_size;
    uint32_t flags;             /* None yet. */
    const char *const *volumes; /* As in bs_job_options. */
    size_t volume_count;
    /* Each may be NULL. The first two are called on the calling thread, and the last as in bs_job_options. */
    void (*on_row)(void *payload, const bs_repair_row *row);
    void (*on_run)(void *payload, const bs_repair_run *run);
    bool (*on_progress)(void *payload, const bs_progress *progress);
    void *payload;
    /* For a plan or a repair: replicas to move out even if they are the node's last copy. Each is a block as
     * bs_block_ref_parse() takes it, or the path of its data or meta file. */
    const char *const *quarantine;
    size_t quarantine_count;
    const char *run; /* For an undo or a purge. */
} bs_repair_options;

#define BS_REPAIR_OPTIONS_INIT BS_OPTIONS_INIT(bs_repair_options)

typedef struct bs_repair_summary {
    char run[BS_RUN_ID_SIZE]; /* That was made, undone or purged; or "". */
    int64_t actions;          /* Rows that have an action. Of a purge, the files deleted. */
    int64_t errors, warnings; /* Rows that have none. */
    int64_t incomplete;       /* Of the errors, paths that could not be read and actions that failed. */
    int64_t volumes_in_use;   /* Held by a DataNode or a store, so that only a plan is possible. */
    int64_t reserved[7];
} bs_repair_summary;

/** Checks the volumes, reads the replicas that a decision depends on, and gives the rows of what
 * bs_repair_apply() would do. It changes no volume. It takes about 1 KiB for each finding.
 * Errors: also BS_LIMIT. For one of `quarantine`: BS_NOT_FOUND; BS_WRONG_STAMP; BS_AMBIGUOUS if the node has
 * several copies; BS_UNSUPPORTED on a volume that cannot be written. */
BS_API BS_MUST_CHECK bs_status bs_repair_plan(bs_store *store, const bs_repair_options *options,
                                              bs_repair_summary *summary, bs_error *err);

/** Locks the volumes, makes a plan, carries it out durably, and checks again. The rows say what was done and
 * what is left. The caller must be root or the volumes' owner, and a cancellation counts only before the
 * first change. Errors: as bs_repair_plan(); BS_BUSY, with nothing changed, if a volume is in use. */
BS_API BS_MUST_CHECK bs_status bs_repair_apply(bs_store *store, const bs_repair_options *options,
                                               bs_repair_summary *summary, bs_error *err);

/** Locks the volumes, and puts back what options->run did on them, or else the last run. It needs nothing
 * from the index, so a throwaway store will do. It replaces no file: what has changed since the run gets a
 * row with no action, and the run is then kept. Errors: also BS_BUSY; BS_NOT_FOUND; BS_CORRUPT for a damaged
 * journal. */
BS_API BS_MUST_CHECK bs_status bs_repair_undo(bs_store *store, const bs_repair_options *options,
                                              bs_repair_summary *summary, bs_error *err);

/** Calls options->on_run for each run, the oldest first. */
BS_API BS_MUST_CHECK bs_status bs_repair_list(bs_store *store, const bs_repair_options *options,
                                              bs_repair_summary *summary, bs_error *err);

/** Deletes for good what options->run holds, with its journal. A DataNode may be running.
 * Errors: also BS_NOT_FOUND; BS_BUSY while that run is being made or undone. */
BS_API BS_MUST_CHECK bs_status bs_repair_purge(bs_store *store, const bs_repair_options *options,
                                               bs_repair_summary *summary, bs_error *err);

BS_END_DECLS
#endif
