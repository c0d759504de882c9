/* Chooses, for each block, the one pair to keep. All other files of the block then go to the quarantine. If
 * no choice can be proven safe, none of them is touched.
 *
 * Where there is nothing to choose from, as with a pair that is only misplaced, no data is read. Otherwise
 * the pair to keep must have CRCs, must pass them all now, and must have at least the genstamp and the length
 * of every other copy. */
#include "base/worker.h"
#include "check/read_pair.h"
#include "core/disk_call.h"
#include "repair/plan.h"

enum {
    MAX_FILES = 256, /* Of one block. Each is compared with each. */
};

/* The block's files, except those that the host has named for the quarantine. */
#define BS_EACH_CANDIDATE(file, block)                                                                       \
    BS_EACH (bs_planned_file, file, &(block)->files)                                                         \
        if (!(file)->place->is_named)

/* Whether the first `length` bytes of `data` are just what `meta` has the CRCs of. Errors: BS_CORRUPT if they
 * are not; BS_UNSUPPORTED if it has no CRCs; any other if that could not be told. */
static bs_status check_crcs(bs_repair *repair, const bs_planned_file *data, const bs_planned_file *meta,
                            int64_t length)
{
    char data_path[PATH_MAX], meta_path[PATH_MAX];
    bs_pair pair;
    bs_path_join(data_path, data->place->directory, data->name);
    bs_path_join(meta_path, meta->place->directory, meta->name);
    if (!bs_repair_enter(repair, meta->place->volume))
        return BS_IO;
    bs_status status = bs_pair_open(NULL, meta_path, &pair, NULL);
    bs_pair data_only = { .data_fd = -1 };
    if (status == BS_OK)
        status = bs_repair_enter(repair, data->place->volume)
                     ? bs_pair_open(data_path, NULL, &data_only, NULL)
                     : BS_IO;
    pair.data_path = data_path;
    pair.data_fd = data_only.data_fd;
    pair.length = length;
    if (status == BS_OK &&
        (data_only.data.st_ino != data->state.inode || pair.meta.st_ino != meta->state.inode))
        status = BS_NOT_FOUND;
    if (status == BS_OK)
        status = pair.header.type == BS_CHECKSUM_NULL ? BS_UNSUPPORTED : bs_pair_check_size(&pair, NULL);
    if (status == BS_OK)
        status = bs_read_whole_pair(&repair->job, &pair);
    bs_pair_close(&pair);
    return status;
}

static bool has_finding(const bs_planned_block *block, bs_problem problem)
{
    BS_EACH (const bs_repair_finding, finding, &block->findings)
        if (finding->problem == problem)
            return true;
    return false;
}

static const char *find_obstacle(const bs_node_plan *plan, const bs_planned_block *block)
{
    size_t duplicate_findings = 0, copies = 0, unrelated_copies = 0;
    if (block->files.count > MAX_FILES)
        return "the block has too many files to choose among";
    BS_EACH (const bs_block_place, place, &block->places) {
        if (place->obstacle != NULL)
            return place->obstacle;
        if (plan->volumes_disagree && place->volume != block->places.items->volume)
            return "the volumes are mismatched, so they may not be of one node; fix that first";
    }
    BS_EACH_CANDIDATE (file, block) {
        if (!S_ISREG(file->state.mode))
            return "one of the block's names is not a regular file, and may lead to its data";
        copies += file->is_data && file->place->is_loaded;
        unrelated_copies += file->is_data && file->place->is_loaded && !file->place->is_duplicate;
        for (const bs_planned_file *other = block->files.items; other < file; other++)
            if (other->place != file->place && other->place->device == file->place->device &&
                other->place->inode == file->place->inode)
                return "two of the block's paths lead to one directory";
    }
    BS_EACH (const bs_repair_finding, finding, &block->findings)
        duplicate_findings += finding->problem == BS_PROBLEM_DUPLICATE;
    return copies > 1 && (unrelated_copies > 0 || duplicate_findings > 1)
               ? "the block has another copy, which may not be of this node"
               : NULL;
}

static const bs_planned_file *data_beside(const bs_planned_block *block, const bs_planned_file *meta)
{
    while (meta > block->files.items && meta[-1].place == meta->place)
        meta--;
    return meta->is_data ? meta : NULL;
}

/* Gives each data file the highest meta beside it, or else its other half. With neither, it may have the
 * genstamp of any lone meta. */
static void pair_files(const bs_planned_block *block)
{
    BS_EACH_CANDIDATE (data, block) {
        if (!data->is_data)
            continue;
        const bs_block_place *place = data->place;
        bs_planned_file *half = NULL;
        BS_EACH_CANDIDATE (meta, block) {
            if (meta->place == place && !meta->is_data)
                data->meta = meta;
            if (data_beside(block, meta) != NULL)
                continue;
            data->genstamp = BS_MAX(data->genstamp, meta->genstamp);
            if (meta->place->directory == place->split.meta_directory && meta->name == place->split.meta_name)
                half = meta;
        }
        if (data->meta == NULL)
            data->meta = half;
        if (data->meta != NULL)
            data->genstamp = data->meta->genstamp;
    }
}

static bool is_newest_and_longest(const bs_planned_block *block, const bs_planned_file *data)
{
    BS_EACH_CANDIDATE (other, block)
        if (other->is_data && (other->genstamp > data->genstamp || other->state.size > data->state.size))
            return false;
    return true;
}

/* Among copies of one genstamp and length, the highest score is tried first. */
static int score(const bs_planned_file *data)
{
    const bs_block_place *place = data->place;
    const bs_tracked_volume *volume = place->volume->tracked;
    const char *home =
        bs_path_within(place->home != NULL ? place->home : place->directory, volume->layout.path);
    return (volume->storage_type != BS_STORAGE_RAM_DISK) << 3 |
           (bs_layout_tree_of(&volume->layout, home).kind == BS_TREE_FINALIZED) << 2 |
           (data->meta->place == place) << 1 | (place->home == NULL);
}

/* An evacuation, like cp -a or rsync, gives a copy the mtime of its original. Such a copy was made to get off
 * the other disk, so the original must not win merely by coming first. */
static bool is_preferred(const bs_planned_file *data, const bs_planned_file *other)
{
    return score(data) != score(other) ? score(data) > score(other)
                                       : data->state.modified_ns == other->state.modified_ns &&
                                             data->state.changed_ns > other->state.changed_ns;
}

static bs_planned_file *next_candidate(const bs_planned_block *block)
{
    bs_planned_file *best = NULL;
    BS_EACH_CANDIDATE (data, block)
        if (data->meta != NULL && !data->was_tried && is_newest_and_longest(block, data) &&
            (best == NULL || is_preferred(data, best)))
            best = data;
    return best;
}

/* Two copies of one genstamp may each pass their own CRCs, and yet differ. */
static bool is_contradicted(bs_repair *repair, const bs_planned_block *block, const bs_planned_file *kept)
{
    BS_EACH_CANDIDATE (other, block)
        if (other != kept && other->meta != NULL && other->genstamp == kept->genstamp &&
            !other->place->is_changed && check_crcs(repair, kept, other->meta, other->state.size) != BS_OK &&
            check_crcs(repair, other, other->meta, other->state.size) == BS_OK)
            return true;
    return false;
}

/* Sets block->kept, or returns why it cannot. */
static const char *choose_by_reading(bs_repair *repair, bs_planned_block *block, bool has_rivals)
{
    const char *obstacle = has_rivals
                               ? "no copy with a meta has both the highest genstamp and the greatest length"
                               : "the data has no meta, and CRCs made now could not show that it is right";
    for (bs_planned_file *data; (data = next_candidate(block)) != NULL;) {
        data->was_tried = true;
        if (has_rivals && data->place->is_changed) {
            obstacle = "the best copy has changed since it was last known to be sound";
            continue;
        }
        bs_status status = check_crcs(repair, data, data->meta, data->state.size);
        if (status == BS_OK && is_contradicted(repair, block, data))
            return "two copies of one genstamp each pass their CRCs, and their bytes differ";
        if (status == BS_OK) {
            block->kept = data;
            return NULL;
        }
        obstacle = status == BS_UNSUPPORTED
                       ? "the meta with the highest genstamp has no CRCs, so the data cannot be checked"
                   : status != BS_CORRUPT ? "the files that would be kept could not be read"
                   : has_rivals ? "no copy with the highest genstamp and the greatest length passes its CRCs"
                                : "the data fails the CRCs of the meta that would be kept";
    }
    return obstacle;
}

static bs_problem problem_of_unkept(const bs_planned_block *block, const bs_planned_file *file)
{
    const bs_planned_file *data = data_beside(block, file);
    if (data != NULL)
        return data == block->kept ? BS_PROBLEM_MULTIPLE_META : BS_PROBLEM_DUPLICATE;
    return file->name == file->place->meta_name ? BS_PROBLEM_SPLIT_PAIR : BS_PROBLEM_ORPHAN_META;
}

static const char *choose(const bs_node_plan *plan, bs_planned_block *block)
{
    const char *obstacle = find_obstacle(plan, block);
    const bs_planned_file *only_data = NULL;
    size_t data_files = 0, metas = 0;
    if (obstacle != NULL)
        return obstacle;
    pair_files(block);
    BS_EACH_CANDIDATE (file, block) {
        ++*(file->is_data ? &data_files : &metas);
        only_data = file->is_data ? file : only_data;
    }

    if (data_files + metas == 0)
        return NULL;
    if ((data_files == 0 || metas == 0) && has_finding(block, BS_PROBLEM_STRAY))
        return "the block lacks a file, and a stray with a similar name may be that file";
    if (data_files == 0 && plan->has_unseen_files)
        return "its data may lie in a part of the node that could not be read";
    if (data_files == 0 && has_finding(block, BS_PROBLEM_SPLIT_PAIR))
        return "its data file has been found, but is not to be moved";
    if (data_files == 1 && metas == 1 && only_data->meta != NULL &&
        only_data->meta->place == only_data->place)
        block->kept = only_data;
    else if (data_files > 0 && (obstacle = choose_by_reading(plan->repair, block, data_files > 1)) != NULL)
        return obstacle;

    BS_EACH_CANDIDATE (file, block) {
        bool is_kept = block->kept != NULL && (file == block->kept || file == block->kept->meta);
        file->leaves = !is_kept && file->place->is_loaded;
        file->problem = problem_of_unkept(block, file);
    }
    return NULL;
}

/* Each volume has a worker, which takes the blocks whose first file lies there. */
static bs_status choose_on_volume(void *payload, size_t index, bs_error *err)
{
    (void)err;
    const bs_node_plan *plan = payload;
    bs_repair *repair = plan->repair;
    BS_EACH (bs_planned_block, block, &plan->blocks) {
        const bs_repair_volume *volume =
            block->files.count > 0 ? block->files.items->place->volume : repair->volumes.items;
        if (volume != &repair->volumes.items[index] || block->is_taken || repair->job.is_cancelled)
            continue;
        block->is_taken = true;
        block->obstacle = BS_REASON_STALLED; /* Stays if the worker is abandoned. */
        block->obstacle = choose(plan, block);
        bs_job_count(&repair->job, &repair->job.progress.done, 1);
    }
    bs_worker_guard(NULL);
    return BS_OK;
}

static bool all_are_taken(const bs_node_plan *plan)
{
    BS_EACH (const bs_planned_block, block, &plan->blocks)
        if (!block->is_taken)
            return false;
    return true;
}

bs_status bs_node_plan_choose(bs_node_plan *plan, bs_error *err)
{
    bs_repair *repair = plan->repair;
    /* A worker reads several volumes, and names each to the guard itself. */
    const char **no_paths = calloc(repair->volumes.count + 1, sizeof *no_paths);
    bs_status status = no_paths != NULL ? BS_OK : bs_fail_memory(err);
    repair->job.progress = (bs_progress){ .total = (int64_t)plan->blocks.count };
    while (status == BS_OK && !all_are_taken(plan) && !repair->job.is_cancelled)
        status =
            bs_for_each_volume(&repair->job, no_paths, repair->volumes.count, choose_on_volume, plan, err);
    free(no_paths);
    BS_EACH (bs_planned_file, file, &plan->files)
        file->leaves |= file->place->is_named;
    return status == BS_OK && repair->job.is_cancelled ? bs_fail(err, BS_CANCELLED, "stopped before the end")
                                                       : status;
}
