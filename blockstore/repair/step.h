/* A step changes one name, or one owner. This is how steps make a repair safe against a crash:
 *
 * 1. Before the first step, each volume gets a durable journal of all the steps that will change it. Nothing
 *    records progress: an undo tells from the names on the disk which steps were taken.
 *
 * 2. All steps of one kind are taken, and synced, before any of the next kind. An undo goes through the kinds
 *    backwards. So a crash can leave only one kind half done, and each step is atomic.
 *
 * 3. A DataNode may start after a crash, and it takes data with no meta beside it for stale. So a pair moves
 *    in three steps: the meta gets a second name at the destination, the data is renamed, and the meta loses
 *    its old name. A copy of a block is quarantined only once the kept one is in place, unless it lies where
 *    that one has to go.
 *
 * 4. No step replaces a file, and none unlinks a name unless the same bytes have another durable name.
 *
 * The steps for one block, or for one other path, form a group. When one fails, the rest are left out. */
#ifndef BS_REPAIR_STEP_H
#define BS_REPAIR_STEP_H

#include "repair/context.h"

/* In the order in which they are taken. */
typedef enum bs_step_kind {
    BS_STEP_CHOWN,
    BS_STEP_MKDIR,
    BS_STEP_DISPLACE, /* Quarantines a file from the directory that a pair is to move into. */
    BS_STEP_LINK,
    BS_STEP_COPY, /* Where a link or a rename cannot reach. Only this kind's `path` is outside the volume. */
    BS_STEP_MOVE,
    BS_STEP_UNLINK, /* Of the name that was linked to `to`. */
    BS_STEP_QUARANTINE,
    BS_STEP_QUARANTINE_DIRECTORY, /* One that holds no file. */
    BS_STEP_KINDS,
} bs_step_kind;

/* A file as the plan saw it. */
typedef struct bs_file_state {
    ino_t inode; /* 0 for a copy that is yet to be made. */
    int64_t size, modified_ns, changed_ns;
    uid_t user;
    gid_t group;
    mode_t mode;
    bool has_several_links;
} bs_file_state;

bs_file_state bs_file_state_of(const struct stat *info);

typedef struct bs_step {
    bs_step_kind kind;
    uint32_t group;
    bs_repair_volume *volume;
    const char *directory, *name;
    const char *to_directory, *to_name; /* NULL for none. */
    bs_file_state file;
    mode_t added_mode; /* Of a chown. */

    /* For its row. */
    bs_problem problem;
    int64_t id;
    const char *reason; /* NULL if it has no row. */
    const char *failure;
    bool is_warning, has_id, is_named;

    bool is_check; /* It only makes sure that a file which the group relies on is as it was. */
    bool is_done, is_skipped;
    bool is_in_conflict; /* The failure is that a file has changed, and not an error of the system. */
} bs_step;

typedef BS_ARRAY(bs_step) bs_steps;

/* Each returns `out`. The second writes "" for none. */
char *bs_step_path(const bs_step *step, char out[PATH_MAX]);
char *bs_step_to(const bs_step *step, char out[PATH_MAX]);

/* Checks the file again, and takes the step. Errors: BS_WRONG_STATE if the file has changed. */
bs_status bs_step_take(const bs_step *step, const char *run, bs_error *err);

/* Reverses a step, unless it was not taken or has been reversed already. Sets `is_done` if it acts. */
bs_status bs_step_reverse(bs_step *step, bs_error *err);

/* Whether the copy that a step has made still has the bytes of its original. Errors: BS_WRONG_STATE. */
bs_status bs_step_compare_copy(const bs_step *step, bs_error *err);

/* Marks the steps that are left in the group of `failed`. A group's steps are adjacent. */
void bs_steps_fail_group(const bs_steps *steps, bs_step *failed, const char *failure, bool is_in_conflict);

#endif
