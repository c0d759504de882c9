#include "repair/plan.h"

#include "check/check.h"

#include <string.h>

/* A stray such as blk_7.bak may be a file that blk_7 lacks, so it is considered with that block. */
static void relate_to_block(bs_repair *repair, bs_repair_finding *stray, const char *directory)
{
    char name[BS_BLOCK_NAME_SIZE] = "";
    bs_block block;
    size_t length = strlen(BS_BLOCK_PREFIX);
    if (stray->volume == NULL || strncmp(stray->name, BS_BLOCK_PREFIX, length) != 0)
        return;
    length += strspn(stray->name + length, "-0123456789");
    memcpy(name, stray->name, BS_MIN(length, sizeof name - 1));
    if (bs_block_parse_file_name(name, &block) != BS_FILE_DATA)
        return;
    bs_block_tree tree = bs_layout_tree_of(&stray->volume->tracked->layout, directory);
    stray->has_id = true;
    stray->id = block.id;
    stray->pool = bs_repair_intern(repair, tree.pool);
}

static void take_finding(void *payload, const bs_finding_data *data)
{
    bs_repair *repair = payload;
    bs_node_plan *plan = repair->plan;
    bs_repair_finding *finding = bs_repair_add_finding(repair, data);
    if (finding == NULL)
        return;
    plan->volumes_disagree |= data->problem == BS_PROBLEM_MISMATCHED_VOLUME && !data->is_warning;
    plan->has_unseen_files |= data->problem == BS_PROBLEM_STRAY && data->file_type == DT_LNK &&
                              strncmp(data->name, "subdir", strlen("subdir")) == 0;
    if (data->problem == BS_PROBLEM_STRAY)
        relate_to_block(repair, finding, data->directory);
    else if (finding->has_id)
        bs_node_plan_add_places(plan, finding, data);
}

static bs_status check(bs_node_plan *plan, bs_error *err)
{
    bs_repair *repair = plan->repair;
    repair->plan = plan;
    repair->job.on_finding = take_finding;
    bs_status status = bs_check_run(&repair->job, &repair->tracked, NULL, false, err);
    repair->job.on_finding = NULL; /* From now on the plan points to the findings. */
    repair->plan = NULL;
    BS_EACH (bs_repair_finding, finding, &repair->findings) {
        plan->has_unseen_files |= finding->is_failure || plan->volumes_disagree;
        if (finding->volume != NULL && finding->reason == NULL &&
            finding->problem != BS_PROBLEM_MISMATCHED_VOLUME)
            finding->reason = finding->volume->refusal;
        /* The caches are removed before any step. */
        finding->is_planned = finding->problem == BS_PROBLEM_STALE_CACHE && finding->reason == NULL;
    }
    return status;
}

/* Frees what only the making of the plan needs. */
static void free_working_data(bs_node_plan *plan)
{
    free(plan->files.items);
    free(plan->blocks.items);
    memset(&plan->files, 0, sizeof plan->files);
    memset(&plan->blocks, 0, sizeof plan->blocks);
    bs_set_free(&plan->leaving);
    bs_set_free(&plan->made);
    bs_set_free(&plan->owned);
}

bs_status bs_node_plan_make(bs_repair *repair, const char *run, bs_node_plan *out, bs_error *err)
{
    *out = (bs_node_plan){ repair, run };
    BS_TRY(check(out, err));
    BS_TRY(bs_node_plan_look_up_places(out, err));
    BS_TRY(bs_repair_check_limits(repair, err));
    BS_TRY(bs_node_plan_list_blocks(out, err));
    BS_TRY(bs_repair_check_limits(repair, err));
    BS_TRY(bs_node_plan_expect_named(out, err));
    BS_TRY(bs_node_plan_choose(out, err));

    BS_TRY(bs_node_plan_add_owner_steps(out, err));
    BS_EACH (const bs_planned_block, block, &out->blocks)
        bs_node_plan_add_block_steps(out, block);
    BS_TRY(bs_node_plan_add_stray_steps(out, err));
    free_working_data(out);
    return bs_repair_check_limits(repair, err);
}

void bs_node_plan_free(bs_node_plan *plan)
{
    free_working_data(plan);
    free(plan->places.items);
    free(plan->steps.items);
}
