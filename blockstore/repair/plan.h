/* A plan turns the findings of a check into steps. It changes no volume.
 *
 * One block may have several findings, such as a duplicate whose sound copy is misplaced. So the plan takes
 * from them only where to look, and decides from the files:
 *
 * 1. places.c notes each directory that a finding names for a block, and lists the block's files there.
 * 2. choose.c reads the files, and chooses the pair to keep and the files to quarantine, or none.
 * 3. block_steps.c makes the steps for that, and path_steps.c those for owners and strays. */
#ifndef BS_REPAIR_PLAN_H
#define BS_REPAIR_PLAN_H

#include "repair/step.h"

#define BS_REASON_STALLED "a disk has not answered"

/* A directory that may hold files of one block. */
typedef struct bs_block_place {
    const char *pool;
    int64_t id;
    bs_repair_volume *volume; /* NULL if it is not among those of the repair. */
    const char *directory;
    const char *obstacle; /* Why its files are not known, or cannot be changed; or NULL. */

    /* From the findings. Each text may be NULL. */
    const char *home; /* The directory in which the data file here belongs. */
    struct {
        const char *data_name, *meta_directory, *meta_name;
    } split;               /* The data file here is half of a split pair. */
    const char *meta_name; /* This meta here is the other half of one. */
    bool is_duplicate, is_changed;
    bool is_named; /* In the options' `quarantine`. */

    /* From the disk. */
    bool is_loaded;     /* A DataNode loads replicas from here. Elsewhere only the halves of a pair count. */
    int missing_levels; /* How many names at the end of `directory` do not exist. */
    dev_t device;
    ino_t inode;
} bs_block_place;

typedef struct bs_planned_file {
    const bs_block_place *place;
    const char *name;
    bool is_data;
    int64_t genstamp; /* Of a data file: that of its meta, or else the highest that it may have. */
    bs_file_state state;
    struct bs_planned_file *meta; /* Of a data file; or NULL. */
    bool was_tried;

    bool leaves;        /* It goes to the quarantine. */
    bs_problem problem; /* Why it goes there. */
} bs_planned_file;

#define BS_SLICE(type)                                                                                       \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
    }

typedef struct bs_planned_block {
    BS_SLICE(bs_repair_finding) findings;
    BS_SLICE(bs_block_place) places;
    BS_SLICE(bs_planned_file) files; /* By place; the data first, and then the metas by rising genstamp. */
    bool is_taken;                   /* A worker has begun to choose. */
    const char *obstacle;            /* Why nothing is done, but to replicas that were named; or NULL. */
    const bs_planned_file *kept;     /* A data file; or NULL. */
} bs_planned_block;

typedef struct bs_node_plan {
    bs_repair *repair;
    const char *run;
    BS_ARRAY(bs_block_place) places;
    BS_ARRAY(bs_planned_file) files; /* These two, and the sets below, are empty once the plan is made. */
    BS_ARRAY(bs_planned_block) blocks;
    bool volumes_disagree, has_unseen_files;

    bs_steps steps;
    uint32_t group;
    bs_step spare;               /* Takes the place of a new step when memory is out. */
    bs_set leaving, made, owned; /* Hashes of the paths that steps vacate, create and chown. */
} bs_node_plan;

/* Checks the volumes and fills `out`, which must be freed even after a failure. Findings that get no step
 * have `is_planned` false. */
bs_status bs_node_plan_make(bs_repair *repair, const char *run, bs_node_plan *out, bs_error *err);
void bs_node_plan_free(bs_node_plan *plan);

/* places.c */
void bs_node_plan_add_places(bs_node_plan *plan, const bs_repair_finding *finding,
                             const bs_finding_data *data);
/* Returns a place with nothing known of it yet; NULL when memory is out. */
bs_block_place *bs_node_plan_add_place(bs_node_plan *plan, const bs_repair_finding *finding,
                                       const char *volume, const char *directory);
/* Fills `files` and `blocks`. It sorts the findings, those of blocks first. */
bs_status bs_node_plan_list_blocks(bs_node_plan *plan, bs_error *err);

/* lookups.c */
bs_status bs_node_plan_look_up_places(bs_node_plan *plan, bs_error *err);
/* After the listing: BS_NOT_FOUND unless every named replica has files. */
bs_status bs_node_plan_expect_named(const bs_node_plan *plan, bs_error *err);

/* choose.c */
bs_status bs_node_plan_choose(bs_node_plan *plan, bs_error *err);

/* block_steps.c */
void bs_node_plan_add_block_steps(bs_node_plan *plan, const bs_planned_block *block);

/* path_steps.c. The first comes before the blocks' steps, and the second after them. */
bs_status bs_node_plan_add_owner_steps(bs_node_plan *plan, bs_error *err);
bs_status bs_node_plan_add_stray_steps(bs_node_plan *plan, bs_error *err);
/* Adds a step to the current group, for the file and the row that `subject` describes. */
bs_step *bs_node_plan_add_step(bs_node_plan *plan, bs_step_kind kind, const bs_step *subject);
void bs_node_plan_add_quarantine(bs_node_plan *plan, bs_step_kind kind, const bs_step *subject);
/* Returns why the file cannot be given to the volume's owner, or NULL once that is planned. */
const char *bs_node_plan_add_chown(bs_node_plan *plan, const bs_step *subject, mode_t needed);

#endif
