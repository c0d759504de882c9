/* Keeps the blocks that were asked for and their files, and then reads the parents of those files. Paths are
 * built only when they are wanted, since they would take most of the memory. */
#include "erasure/policy.h"
#include "namespace/blocks.h"
#include "namespace/tree.h"

#include <string.h>

struct found_file {
    int64_t inode;
    const char *name, *owner;
    const bs_ec_policy *policy;
    uint32_t parent;
    uint16_t replication;
    bool is_open;
};

struct found_block {
    int64_t genstamp, length;
    bs_snapshot_span span;
    uint32_t file;
    bool is_open, is_deleted;
};

struct bs_image_matches {
    const bs_image *image;
    bs_id_map block_index; /* Of every id that was asked for; BS_ID_UNSET if the image lacks it. */
    BS_ARRAY(struct found_block) blocks;
    BS_ARRAY(struct found_file) files;
    bs_id_map file_index; /* Only while the parents are read. */
    bs_arena names;

    bs_image_match match; /* The last one given. */
    BS_ARRAY(const char *) paths;
    bs_arena path_texts;
    bs_climber climber;
};

static bs_status want(bs_image_matches *matches, const int64_t *ids, size_t count, bs_error *err)
{
    if (!bs_id_map_reserve(&matches->block_index, count))
        return bs_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        int64_t group;
        int index;
        if (bs_id_map_find_or_add(&matches->block_index, ids[i]) == NULL ||
            (bs_block_group(ids[i], &group, &index) &&
             bs_id_map_find_or_add(&matches->block_index, group) == NULL))
            return bs_fail_memory(err);
    }
    return BS_OK;
}

static bs_status keep_file(bs_image_matches *matches, const bs_inode *inode, bs_error *err)
{
    size_t count = matches->files.count;
    if (count > 0 && matches->files.items[count - 1].inode == inode->live.inode)
        return BS_OK;
    struct found_file *file = BS_PUSH(&matches->files);
    const char *name = bs_arena_text(&matches->names, inode->name, strlen(inode->name));
    if (file == NULL || name == NULL)
        return bs_fail_memory(err);
    *file = (struct found_file){
        .inode = inode->live.inode,
        .name = name,
        .owner = inode->live.owner,
        .policy = inode->live.policy,
        .parent = BS_NO_DIRECTORY,
        .replication = (uint16_t)inode->highest_replication,
        .is_open = inode->live.is_open,
    };
    return BS_OK;
}

static bs_status keep_if_wanted(void *payload, const bs_held_block *held, bs_error *err)
{
    bs_image_matches *matches = payload;
    const bs_image_block *block = held->block;
    uint32_t *index = bs_id_map_find(&matches->block_index, block->id);
    if (index == NULL || *index != BS_ID_UNSET)
        return BS_OK;
    BS_TRY(keep_file(matches, held->inode, err));
    struct found_block *found = BS_PUSH(&matches->blocks);
    if (found == NULL)
        return bs_fail_memory(err);
    *found = (struct found_block){
        block->genstamp, block->length,    bs_snapshots_of_block(held), (uint32_t)matches->files.count - 1,
        block->is_open,  block->is_deleted
    };
    *index = (uint32_t)matches->blocks.count - 1;
    return BS_OK;
}

static bs_status note_parent(void *payload, uint32_t parent, bs_reference child, bs_error *err)
{
    bs_image_matches *matches = payload;
    const uint32_t *index = child.name == NULL ? bs_id_map_find(&matches->file_index, child.inode) : NULL;
    if (index == NULL)
        return BS_OK;
    return bs_set_parent(matches->image, child.inode, &matches->files.items[*index].parent, parent, err);
}

static bs_status read_parents(bs_image_matches *matches, bs_error *err)
{
    if (!bs_id_map_reserve(&matches->file_index, matches->files.count))
        return bs_fail_memory(err);
    for (uint32_t i = 0; i < matches->files.count; i++) {
        uint32_t *index = bs_id_map_find_or_add(&matches->file_index, matches->files.items[i].inode);
        if (index == NULL)
            return bs_fail_memory(err);
        *index = i;
    }
    BS_TRY(bs_each_child(matches->image, NULL, &matches->file_index, note_parent, matches, err));
    bs_id_map_free(&matches->file_index);
    return BS_OK;
}

static bs_status search(bs_image_matches *matches, const int64_t *ids, size_t count, bs_error *err)
{
    if (count == 0)
        return BS_OK;
    BS_REQUIRE(ids, err);
    BS_TRY(want(matches, ids, count, err));
    BS_TRY(bs_each_block(matches->image, keep_if_wanted, matches, err));
    return matches->files.count > 0 ? read_parents(matches, err) : BS_OK;
}

static bs_status keep_path(void *payload, const char *path, int32_t snapshot, bs_error *err)
{
    (void)snapshot;
    bs_image_matches *matches = payload;
    const char **kept = BS_PUSH(&matches->paths);
    if (kept == NULL || (*kept = bs_arena_text(&matches->path_texts, path, strlen(path))) == NULL)
        return bs_fail_memory(err);
    return BS_OK;
}

bs_status bs_image_find(const bs_image *image, const int64_t *ids, size_t count, bs_image_matches **out,
                        bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(image, err);
    bs_image_matches *matches = calloc(1, sizeof *matches);
    if (matches == NULL)
        return bs_fail_memory(err);
    matches->image = matches->climber.image = image;
    matches->climber.visit = keep_path;
    matches->climber.payload = matches;
    bs_status status = bs_md5_check_wait(image->md5, search(matches, ids, count, err), err);
    if (status == BS_OK)
        *out = matches;
    else
        bs_image_matches_free(matches);
    return status;
}

void bs_image_matches_free(bs_image_matches *matches)
{
    if (matches == NULL)
        return;
    bs_id_map_free(&matches->block_index);
    bs_id_map_free(&matches->file_index);
    bs_arena_free(&matches->names);
    bs_arena_free(&matches->path_texts);
    free(matches->blocks.items);
    free(matches->files.items);
    free(matches->paths.items);
    free(matches);
}

const char *bs_in_image_name(bs_in_image in_image)
{
    return in_image == BS_IMAGE_LISTED ? "listed" : in_image == BS_IMAGE_UNLISTED ? "unlisted" : "newer";
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bs_status build_paths(bs_image_matches *matches, const struct found_file *file, bs_snapshot_span span,
                             bs_error *err)
{
    bs_climber *climber = &matches->climber;
    matches->paths.count = 0;
    bs_arena_reset(&matches->path_texts);
    if (span.last == BS_LIVE)
        BS_TRY(bs_climb_from_file(climber, file->inode, file->name, file->parent, BS_SPAN_LIVE, err));
    if (matches->paths.count == 0)
        BS_TRY(bs_climb_from_file(climber, file->inode, file->name, file->parent, span, err));
    BS_SORT(&matches->paths, compare_texts);
    return BS_OK;
}

/* `id` is the block's or the group's own. */
static bs_status describe(bs_image_matches *matches, const struct found_block *found, int64_t id, int member,
                          bs_error *err)
{
    const struct found_file *file = &matches->files.items[found->file];
    bs_image_block block = { id,           found->genstamp,   found->length,  found->length,
                             file->policy, file->replication, found->is_open, found->is_deleted };
    BS_TRY(build_paths(matches, file, found->span, err));
    matches->match = (bs_image_match){
        .in_image = BS_IMAGE_LISTED,
        .block = block,
        .replica_length = bs_image_replica_length(&block, member),
        .is_file_open = file->is_open,
        .owner = file->owner,
        .paths = matches->paths.items,
        .path_count = matches->paths.count,
    };
    return BS_OK;
}

/* The group, if the image has it and its policy has such a member. */
static const struct found_block *find_group(const bs_image_matches *matches, int64_t group, int member)
{
    const uint32_t *index = bs_id_map_find(&matches->block_index, group);
    if (index == NULL || *index == BS_ID_UNSET)
        return NULL;
    const struct found_block *found = &matches->blocks.items[*index];
    const bs_ec_policy *policy = matches->files.items[found->file].policy;
    return policy != NULL && member < bs_erasure_members(policy) ? found : NULL;
}

bs_status bs_image_matches_get(bs_image_matches *matches, int64_t id, int64_t genstamp,
                               const bs_image_match **out, bs_error *err)
{
    BS_REQUIRE(matches, err);
    BS_REQUIRE(out, err);
    const uint32_t *index = bs_id_map_find(&matches->block_index, id);
    if (index == NULL)
        return bs_fail(err, BS_INVALID, "block %" PRId64 " was not searched for in the image", id);
    bool is_newer = bs_image_predates(matches->image, id, genstamp);
    matches->match = (bs_image_match){ .in_image = is_newer ? BS_IMAGE_NEWER : BS_IMAGE_UNLISTED };
    *out = &matches->match;
    if (*index != BS_ID_UNSET)
        return describe(matches, &matches->blocks.items[*index], id, 0, err);

    int64_t group;
    int member;
    const struct found_block *found =
        bs_block_group(id, &group, &member) ? find_group(matches, group, member) : NULL;
    return found != NULL ? describe(matches, found, group, member, err) : BS_OK;
}
