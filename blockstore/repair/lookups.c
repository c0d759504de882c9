/* Adds the places that come from the index and not from a finding: the data of an orphaned meta, and the
 * replicas that the host names for the quarantine. Each of the latter gets a finding with BS_PROBLEM_NONE. */
#include "block/name.h"
#include "repair/plan.h"

#include <inttypes.h>
#include <string.h>

static bs_status add_replica(bs_node_plan *plan, const bs_repair_volume *volume, const char *directory,
                             int64_t id, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_block_tree tree = bs_layout_tree_of(&volume->tracked->layout, directory);
    if (volume->refusal != NULL)
        return bs_fail(err, BS_UNSUPPORTED, "%s", volume->refusal);
    if (tree.kind != BS_TREE_FINALIZED && tree.kind != BS_TREE_RBW)
        return bs_fail(err, BS_INVALID, "a DataNode loads no replica from %s/%s", volume->path, directory);
    const bs_repair_finding *finding =
        bs_repair_add_finding(plan->repair, &(bs_finding_data){ .volume_path = volume->path,
                                                                .directory = directory,
                                                                .name = bs_block_data_name(id, name),
                                                                .pool = tree.pool,
                                                                .has_block = true,
                                                                .block.id = id });
    bs_block_place *place =
        finding != NULL ? bs_node_plan_add_place(plan, finding, volume->path, directory) : NULL;
    if (place != NULL)
        place->is_named = true;
    return BS_OK;
}

/* Only the directory is resolved, since the file itself may be a link. */
static bs_status add_by_path(bs_node_plan *plan, const char *text, bs_error *err)
{
    char path[PATH_MAX], given[PATH_MAX], directory[PATH_MAX];
    bs_block block;
    bs_block_path_clean(text, path);
    if (bs_block_parse_file_name(bs_path_name(path), &block) == BS_FILE_OTHER ||
        !bs_path_join(given, path, ""))
        return bs_fail(err, BS_INVALID, "%s is not the path of a block's data or meta file", text);
    bs_path_up(given);
    BS_TRY(bs_path_absolute(given, directory, err));
    BS_EACH (const bs_repair_volume, volume, &plan->repair->volumes)
        if (bs_path_within(directory, volume->path) != NULL)
            return add_replica(plan, volume, bs_path_within(directory, volume->path), block.id, err);
    return bs_fail(err, BS_NOT_FOUND, "%s is not in a volume that is being repaired", path);
}

static bs_status add_by_name(bs_node_plan *plan, const char *name, bs_lookup *lookup, bs_error *err)
{
    char first[PATH_MAX], second[PATH_MAX];
    const bs_replica_location *chosen = NULL, *other = NULL;
    bs_block_ref named;
    BS_TRY(bs_block_ref_parse(name, &named, err));
    BS_TRY(bs_lookup_fetch(lookup, plan->repair->job.store->index, BS_FIND_REPLICAS, named.id,
                           named.pool[0] != '\0' ? named.pool : NULL, err));
    BS_EACH (const bs_replica_location, copy, &lookup->found) {
        if (!bs_location_is_loaded(copy) || bs_repair_volume_at(plan->repair, copy->volume->path) == NULL)
            continue;
        if (named.has_genstamp && copy->record.block.genstamp != named.genstamp)
            other = copy;
        else if (chosen == NULL)
            chosen = copy;
        else
            return bs_fail_hint(err, BS_AMBIGUOUS, "give the path of the one to move out",
                                "%s has copies in %s and in %s", name, bs_location_path(chosen, first),
                                bs_location_path(copy, second));
    }
    if (chosen != NULL)
        return add_replica(plan, bs_repair_volume_at(plan->repair, chosen->volume->path), chosen->directory,
                           named.id, err);
    if (other != NULL)
        return bs_fail(err, BS_WRONG_STAMP, "%s is here with genstamp %" PRId64, name,
                       other->record.block.genstamp);
    return bs_fail_hint(err, BS_NOT_FOUND, "for a lone meta, or what is not a regular file, give its path",
                        "%s not found", name);
}

/* A check pairs only the files of its own volumes, so the data of an orphan may lie on another. */
static bs_status add_data_elsewhere(bs_node_plan *plan, const bs_repair_finding *orphan, bs_lookup *lookup,
                                    bs_error *err)
{
    BS_TRY(bs_lookup_fetch(lookup, plan->repair->job.store->index, BS_FIND_REPLICAS, orphan->id, orphan->pool,
                           err));
    BS_EACH (const bs_replica_location, copy, &lookup->found)
        if (copy->record.meta == BS_FILE_OTHER &&
            bs_repair_volume_at(plan->repair, copy->volume->path) == NULL)
            bs_node_plan_add_place(plan, orphan, copy->volume->path, copy->directory);
    return BS_OK;
}

bs_status bs_node_plan_look_up_places(bs_node_plan *plan, bs_error *err)
{
    const bs_repair_options *options = &plan->repair->options;
    bs_catalog catalog = { 0 };
    bs_lookup lookup = { .catalog = &catalog };
    bs_status status = bs_catalog_fetch(plan->repair->job.store->index, &catalog, NULL, err);
    BS_EACH (const bs_repair_finding, finding, &plan->repair->findings)
        if (status == BS_OK && finding->problem == BS_PROBLEM_ORPHAN_META)
            status = add_data_elsewhere(plan, finding, &lookup, err);
    for (size_t i = 0; i < options->quarantine_count && status == BS_OK; i++) {
        const char *name = options->quarantine[i];
        status =
            strchr(name, '/') != NULL ? add_by_path(plan, name, err) : add_by_name(plan, name, &lookup, err);
    }
    free(lookup.found.items);
    bs_catalog_free(&catalog);
    return status;
}

bs_status bs_node_plan_expect_named(const bs_node_plan *plan, bs_error *err)
{
    BS_EACH (const bs_planned_block, block, &plan->blocks)
        BS_EACH (const bs_block_place, place, &block->places) {
            bool has_files = false;
            if (!place->is_named)
                continue;
            if (place->obstacle != NULL)
                return bs_fail(err, BS_IO, "cannot look in %s: %s", place->directory, place->obstacle);
            BS_EACH (const bs_planned_file, file, &block->files)
                has_files |= file->place == place;
            if (!has_files)
                return bs_fail(err, BS_NOT_FOUND, "%s holds no file of " BS_BLOCK_PREFIX "%" PRId64,
                               place->directory, place->id);
        }
    return BS_OK;
}
