/* What the calls of <blockstore/repair.h> share: their volumes, locks, findings and rows. */
#ifndef BS_REPAIR_CONTEXT_H
#define BS_REPAIR_CONTEXT_H

#include <blockstore/repair.h>

#include "core/volume_tracking.h"

typedef struct bs_repair_volume {
    bs_tracked_volume *tracked;
    const char *path;
    const char *refusal; /* Why a repair may not change it; or NULL. */

    bs_volume_fd top; /* This and the next two are open only where it is to be changed. */
    int lock_fd, run_fd;
    bool needs_sync;
} bs_repair_volume;

/* Every text in the structs of this folder is static, or comes from bs_repair_intern(). Directories are
 * absolute. */
typedef struct bs_repair_finding {
    bs_problem problem;
    bool is_warning, is_failure, has_id, is_directory;
    bool is_planned; /* A step deals with it. */
    int64_t id;
    const char *pool;
    bs_repair_volume *volume;     /* NULL if it is not among those of the repair. */
    const char *directory, *name; /* The name is "" for the directory itself. */
    const char *reason;           /* Why no step deals with it; or NULL for the usual one of its problem. */
    mode_t needed;                /* As in bs_access_fault. */
} bs_repair_finding;

typedef struct bs_repair {
    bs_job job; /* Its payload is the repair. */
    bs_repair_options options;
    bs_repair_summary summary;
    bs_tracked_volumes tracked;
    BS_ARRAY(bs_repair_volume) volumes;
    BS_ARRAY(bs_repair_finding) findings;
    struct bs_node_plan *plan; /* While one is being made. */
    bs_set reported;           /* The problem and path of each row with no action. */
    void *texts;               /* A tsearch() tree. */
    /* Set in place of returning an error. Call bs_repair_check_limits() before acting on a plan. */
    bool is_out_of_memory, has_too_many_findings;
} bs_repair;

typedef bs_status bs_repair_fn(bs_repair *repair, bs_error *err);

/* Reads the options and the volumes' layouts, runs `run`, and releases everything. */
bs_status bs_repair_call(bs_store *store, const bs_repair_options *options, bs_repair_fn *run,
                         bs_repair_summary *summary, bs_error *err);

/* Returns a copy that lasts as long as the repair, and is the same pointer for equal texts. */
const char *bs_repair_intern(bs_repair *repair, const char *text);
const char *bs_repair_format(bs_repair *repair, const char *format, ...) BS_PRINTF(2, 3);
bs_status bs_repair_check_limits(const bs_repair *repair, bs_error *err);

/* Each returns NULL if there is none. */
bs_repair_volume *bs_repair_volume_at(const bs_repair *repair, const char *path);
bs_repair_finding *bs_repair_add_finding(bs_repair *repair, const bs_finding_data *data);

/* Calls `work` for 0 to `count` - 1 on a worker, going on with the next if one is abandoned on a hung disk.
 * `work` calls bs_repair_enter() before it reads a volume, which is false if that volume has stalled. */
typedef bs_status bs_repair_work_fn(void *payload, size_t index, bs_error *err);
bs_status bs_repair_for_each(bs_repair *repair, size_t count, bs_repair_work_fn *work, void *payload,
                             bs_error *err);
bool bs_repair_enter(bs_repair *repair, const bs_repair_volume *volume);

/* False for a volume that has a refusal, or has stalled. */
bool bs_repair_can_change(bs_repair *repair, const bs_repair_volume *volume);
/* Opens `top`. Fails unless the caller is root or the volume's owner. */
bs_status bs_repair_open_volume(bs_repair_volume *volume, bs_error *err);
/* Opens and locks each volume that can be changed. */
bs_status bs_repair_lock_volumes(bs_repair *repair, bs_error *err);
bs_status bs_repair_remove_caches(bs_repair *repair, bs_error *err);
/* Makes all changes to the volumes that have `needs_sync` durable. */
bs_status bs_repair_sync(bs_repair *repair, bs_error *err);

/* Counts a row, and gives it to the host. */
void bs_repair_report(bs_repair *repair, const bs_repair_row *row, bool is_failure);
bool bs_repair_has_reported(const bs_repair *repair, bs_problem problem, const char *path);

#endif
