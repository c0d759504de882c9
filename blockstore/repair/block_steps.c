/* Turns the choice for a block into one group of steps. */
#include "repair/plan.h"

#include <string.h>

static bs_step subject_of(const bs_planned_file *file, bs_problem problem, const char *reason)
{
    return (bs_step){ .volume = file->place->volume,
                      .directory = file->place->directory,
                      .name = file->name,
                      .file = file->state,
                      .problem = problem,
                      .has_id = true,
                      .is_named = file->place->is_named,
                      .id = file->place->id,
                      .reason = reason };
}

static const char *home_of(const bs_planned_file *data)
{
    return data->place->home != NULL ? data->place->home : data->place->directory;
}

static bool lies_in(const bs_planned_file *file, const bs_repair_volume *volume)
{
    return file->place->volume == volume && bs_path_within(file->place->directory, volume->path) != NULL;
}

/* Many blocks may need one directory, so each directory is a group of its own. */
static void add_mkdirs(bs_node_plan *plan, bs_repair_volume *volume, const char *directory, int levels)
{
    char parent[PATH_MAX];
    if (levels == 0 || bs_set_has(&plan->made, bs_path_hash(directory)))
        return;

    bs_path_join(parent, directory, "");
    bs_path_up(parent);
    add_mkdirs(plan, volume, parent, levels - 1);
    plan->group++;
    bs_node_plan_add_step(
        plan, BS_STEP_MKDIR,
        &(bs_step){ .volume = volume, .directory = bs_repair_intern(plan->repair, directory), .name = "" });
}

/* Returns `file` as it will be in the kept pair's directory. */
static bs_step add_move(bs_node_plan *plan, const bs_planned_file *kept, const bs_planned_file *file)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_repair_volume *volume = kept->place->volume;
    bs_step moved =
        kept->meta->place != kept->place
            ? subject_of(file, BS_PROBLEM_SPLIT_PAIR,
                         "the data passes the meta's CRCs, and both belong there")
            : subject_of(file, BS_PROBLEM_MISPLACED, "a block with this id belongs in that directory");
    moved.to_directory = home_of(kept);
    moved.to_name =
        file == kept ? bs_repair_intern(plan->repair, bs_block_data_name(moved.id, name)) : file->name;
    bs_step placed = { .volume = volume, moved.to_directory, moved.to_name, .file = file->state };
    if (moved.directory == moved.to_directory)
        return placed;

    bs_step old = subject_of(file, moved.problem, "a copy of it now lies beside the data");
    if (!lies_in(file, volume)) {
        moved.volume = volume;
        bs_node_plan_add_step(plan, BS_STEP_COPY, &moved);
        placed.file.inode = 0;
        if (lies_in(file, old.volume))
            bs_node_plan_add_quarantine(plan, BS_STEP_QUARANTINE, &old);
        return placed;
    }
    if (!file->place->is_loaded) /* The check has not looked at its owner. */
        bs_node_plan_add_chown(plan, &old, S_IRUSR);
    if (file != kept)
        bs_node_plan_add_step(plan, BS_STEP_LINK, &moved)->reason = NULL;
    bs_node_plan_add_step(plan, file == kept ? BS_STEP_MOVE : BS_STEP_UNLINK, &moved);
    return placed;
}

static void add_check(bs_node_plan *plan, bs_step_kind kind, bs_step subject)
{
    subject.is_check = true;
    bs_node_plan_add_step(plan, kind, &subject);
}

static const char *reason_to_leave(bs_node_plan *plan, const bs_planned_block *block,
                                   const bs_planned_file *file)
{
    const bs_planned_file *kept = block->kept;
    if (kept == NULL)
        return "the node has no data file for it";
    if (file->problem == BS_PROBLEM_MULTIPLE_META)
        return "the meta with the highest genstamp supersedes it, and the data passes that meta's CRCs";
    return bs_repair_format(plan->repair, "the copy in %s has just passed its CRCs%s", kept->place->directory,
                            file->is_data || file->problem == BS_PROBLEM_DUPLICATE
                                ? ", and has at least this genstamp and length"
                                : " with another meta");
}

/* The row of a named replica shows what is wrong with it, if anything is known to be. */
static bs_problem problem_at(const bs_planned_block *block, const bs_block_place *place)
{
    BS_EACH (const bs_repair_finding, finding, &block->findings)
        if (finding->directory == place->directory && finding->problem != BS_PROBLEM_NONE &&
            finding->problem != BS_PROBLEM_STRAY && finding->problem != BS_PROBLEM_WRONG_OWNER)
            return finding->problem;
    return BS_PROBLEM_NONE;
}

static bool is_in_the_way(const bs_planned_block *block, const bs_planned_file *file)
{
    return block->kept != NULL && file->place->directory == block->kept->place->home;
}

static void add_quarantines(bs_node_plan *plan, const bs_planned_block *block, bs_step_kind kind)
{
    BS_EACH (const bs_planned_file, file, &block->files) {
        if (!file->leaves || is_in_the_way(block, file) != (kind == BS_STEP_DISPLACE))
            continue;
        bs_step subject =
            file->place->is_named
                ? subject_of(file, problem_at(block, file->place), "it was named for the quarantine")
                : subject_of(file, file->problem, reason_to_leave(plan, block, file));
        bs_node_plan_add_quarantine(plan, kind, &subject);
    }
}

static void add_steps(bs_node_plan *plan, const bs_planned_block *block)
{
    const bs_planned_file *kept = block->kept;
    bool any_leaves = false;
    BS_EACH (const bs_planned_file, file, &block->files)
        any_leaves |= file->leaves;
    BS_EACH (const bs_block_place, place, &block->places)
        if (kept != NULL && place->directory == kept->place->home)
            add_mkdirs(plan, place->volume, place->directory, place->missing_levels);
    plan->group++;

    if (kept != NULL && kept->place->home != NULL) {
        const bs_planned_file *const pair[] = { kept, kept->meta };
        for (size_t i = 0; i < BS_COUNT(pair); i++)
            if (lies_in(pair[i], pair[i]->place->volume))
                add_check(plan, BS_STEP_DISPLACE, subject_of(pair[i], BS_PROBLEM_NONE, NULL));
        add_quarantines(plan, block, BS_STEP_DISPLACE);
    }
    if (kept != NULL) {
        bs_step data = add_move(plan, kept, kept), meta = add_move(plan, kept, kept->meta);
        if (any_leaves) {
            add_check(plan, BS_STEP_QUARANTINE, data);
            add_check(plan, BS_STEP_QUARANTINE, meta);
        }
    }
    add_quarantines(plan, block, BS_STEP_QUARANTINE);
}

/* Whether a choice of the pair to keep puts an end to the problem. */
static bool is_about_names(const bs_repair_finding *finding)
{
    bs_problem problem = finding->problem;
    return problem == BS_PROBLEM_MISPLACED || problem == BS_PROBLEM_DUPLICATE ||
           problem == BS_PROBLEM_SPLIT_PAIR || problem == BS_PROBLEM_ORPHAN_META ||
           problem == BS_PROBLEM_MULTIPLE_META;
}

static bool is_settled(const bs_planned_block *block, const bs_repair_finding *finding)
{
    const bs_planned_file *subject = NULL;
    size_t copies_left = 0;
    BS_EACH (const bs_planned_file, file, &block->files) {
        copies_left += file->is_data && file->place->is_loaded && !file->leaves;
        if (file->place->directory == finding->directory && file->name == finding->name)
            subject = file;
    }
    BS_EACH (const bs_block_place, place, &block->places)
        copies_left += place->obstacle != NULL && place->is_duplicate;
    if (finding->problem == BS_PROBLEM_DUPLICATE)
        return copies_left <= 1;
    return finding->problem == BS_PROBLEM_NONE ||
           (subject != NULL && (subject->leaves || (block->obstacle == NULL && is_about_names(finding))));
}

void bs_node_plan_add_block_steps(bs_node_plan *plan, const bs_planned_block *block)
{
    bool has_data = false, has_meta = false, is_handled = block->obstacle == NULL;
    add_steps(plan, block);
    BS_EACH (const bs_planned_file, file, &block->files) {
        *(file->is_data ? &has_data : &has_meta) |= !file->leaves;
        is_handled |= file->leaves;
    }
    BS_EACH (bs_repair_finding, finding, &block->findings) {
        if (finding->problem == BS_PROBLEM_WRONG_OWNER)
            continue;
        finding->is_planned = is_handled && is_settled(block, finding);
        bool may_be_a_half = finding->problem == BS_PROBLEM_STRAY && has_data != has_meta;
        if (finding->reason == NULL && (is_about_names(finding) || may_be_a_half))
            finding->reason = block->obstacle;
    }
}
