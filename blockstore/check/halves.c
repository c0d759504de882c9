/* The table of halves. split_pairs.c makes the findings from it. */
#include "check/halves.h"

#include <string.h>

bs_status bs_half_dir_add(bs_half_dir *directory, bs_block_file file, const struct stat *info, bool is_stable,
                          bs_error *err)
{
    bs_half *half = BS_PUSH(&directory->halves);
    if (half == NULL)
        return bs_fail_memory(err);
    *half = (bs_half){ file, .size = info->st_size, .is_recent = !is_stable || bs_is_recent(info),
                       .fingerprint = bs_fingerprint_file((uint64_t)file.genstamp, info) };
    return BS_OK;
}

void bs_half_dir_free(bs_half_dir *directory)
{
    BS_EACH (bs_half, half, &directory->halves)
        free(half->lost_name);
    free(directory->halves.items);
    free(directory->place.path);
    directory->place.path = NULL;
    memset(&directory->halves, 0, sizeof directory->halves);
}

bs_status bs_halves_put(bs_check *check, bs_half_dir *directory, bs_error *err)
{
    if (directory->halves.count == 0)
        return BS_OK;
    pthread_mutex_lock(&check->lock);
    bs_half_dir *slot = BS_PUSH(&check->halves->directories);
    if (slot != NULL) {
        *slot = *directory;
        slot->sequence = ++check->halves->last_sequence;
        *directory = (bs_half_dir){ 0 };
    }
    pthread_mutex_unlock(&check->lock);
    return slot != NULL ? BS_OK : bs_fail_memory(err);
}

/* Removes the directories that have been freed. */
static void compact(bs_halves *table)
{
    size_t kept = 0;
    BS_EACH (const bs_half_dir, directory, &table->directories)
        if (directory->place.path != NULL)
            table->directories.items[kept++] = *directory;
    table->directories.count = kept;
}

void bs_halves_drop(bs_halves *table, const bs_dir_set *directories)
{
    BS_EACH (bs_half_dir, directory, &table->directories)
        if (bs_dir_set_has(directories, &directory->place))
            bs_half_dir_free(directory);
    compact(table);
}

void bs_halves_drop_lost(bs_halves *table)
{
    BS_EACH (bs_half_dir, directory, &table->directories)
        if (directory->kind == BS_TREE_NONE)
            bs_half_dir_free(directory);
    compact(table);
}

void bs_halves_clear(bs_halves *table)
{
    BS_EACH (bs_half_dir, directory, &table->directories)
        bs_half_dir_free(directory);
    free(table->directories.items);
    bs_set_free(&table->matched);
    bs_set_free(&table->unmatched);
    *table = (bs_halves){ 0 };
}

static int compare_directories(const void *left_directory, const void *right_directory)
{
    const bs_half_dir *left = left_directory, *right = right_directory;
    int order = bs_compare_dir_refs(&left->place, &right->place);
    return order != 0 ? order : BS_COMPARE(left->sequence, right->sequence);
}

/* A scan lists a directory again if it changes. This keeps the last listing. */
static void drop_repeats(bs_halves *table)
{
    BS_SORT(&table->directories, compare_directories);
    for (size_t i = 1; i < table->directories.count; i++) {
        bs_half_dir *earlier = &table->directories.items[i - 1];
        if (bs_compare_dir_refs(&earlier->place, &table->directories.items[i].place) == 0)
            bs_half_dir_free(earlier);
    }
    compact(table);
}

/* Directories break ties, so that the pairs do not depend on the order of the listings. */
static int compare_refs(const void *left_ref, const void *right_ref)
{
    const bs_half_ref *left = left_ref, *right = right_ref;
    int order = bs_compare_block_files(&left->half->file, &right->half->file);
    return order != 0 ? order : BS_COMPARE(left->directory, right->directory);
}

bs_status bs_halves_list(bs_check *check, bs_half_refs *out, bs_error *err)
{
    drop_repeats(check->halves);
    BS_EACH (const bs_half_dir, directory, &check->halves->directories) {
        if (bs_tracked_volumes_find(check->scan.volumes, directory->place.volume) == NULL)
            continue;
        BS_EACH (bs_half, half, &directory->halves) {
            bs_half_ref *ref = BS_PUSH(out);
            if (ref == NULL)
                return bs_fail_memory(err);
            *ref = (bs_half_ref){ directory, half };
        }
    }
    BS_SORT(out, compare_refs);
    return BS_OK;
}

bool bs_half_is_loaded(const bs_half_ref *ref)
{
    return ref->directory->kind == BS_TREE_FINALIZED || ref->directory->kind == BS_TREE_RBW;
}

bs_finding_data bs_half_finding(const bs_check *check, const bs_half_ref *ref, char name[BS_BLOCK_NAME_SIZE])
{
    const bs_half *half = ref->half;
    const bs_dir_ref *place = &ref->directory->place;
    bs_finding_data finding =
        bs_finding_in(bs_tracked_volumes_find(check->scan.volumes, place->volume), place->path);
    finding.name = half->lost_name != NULL ? half->lost_name : bs_block_file_name(&half->file, name);
    finding.pool = ref->directory->pool;
    finding.has_block = true;
    finding.block = (bs_block){ .id = half->file.id,
                                .length = half->file.kind == BS_FILE_DATA ? half->size : 0,
                                .genstamp = half->file.genstamp };
    finding.state = ref->directory->kind == BS_TREE_RBW ? BS_STATE_RBW : BS_STATE_FINALIZED;
    finding.meta = half->file.kind == BS_FILE_DATA ? BS_FILE_OTHER : half->file.kind;
    return finding;
}
