/* Learns which directories can hold a selected path, and reads the children of those. The MD5 may be checked
 * meanwhile. Then visits the directories, and reads the inodes. */
#include "base/options.h"
#include "namespace/inode_pass.h"
#include "namespace/paths.h"
#include "namespace/selection.h"
#include "namespace/snapshots.h"
#include "namespace/tables.h"
#include "namespace/tree.h"

#include <string.h>

/* In place of a parent, once the inode's record has been read. */
#define SEEN (BS_NO_DIRECTORY + 1)

enum {
    MAX_SHORT_PATH = 256
};

struct walk {
    const bs_image *image;
    bs_image_entry_fn *visit;
    void *payload;
    bs_selection selection;
    bs_snapshot_span span;
    bool *wanted;      /* For each directory. */
    bs_id_map parents; /* Of the children of those that are wanted. */
    size_t seen_count;
    uint32_t directory;                /* Whose paths are being built, */
    const bs_inode *inode;             /* or this one's. */
    const bs_short_path **short_paths; /* For each directory. */
    bs_arena path_memory, view_memory;
    bs_climber climber;
};

/* A long path is not kept, so that memory does not grow with the depth. */
static bs_status keep_short_path(struct walk *walk, const char *path, bs_error *err)
{
    size_t size = strlen(path);
    if (size > MAX_SHORT_PATH)
        return BS_OK;
    bs_short_path *kept = bs_arena_allocate(&walk->path_memory, sizeof *kept + size);
    if (kept == NULL)
        return bs_fail_memory(err);
    kept->size = size;
    memcpy(kept->text, path, size); /* NOLINT(bugprone-not-null-terminated-result) */
    walk->short_paths[walk->directory] = kept;
    return BS_OK;
}

static bs_status select_directory(void *payload, const char *path, int32_t snapshot, bs_error *err)
{
    struct walk *walk = payload;
    bool is_covered = bs_selection_covers(&walk->selection, path, snapshot != BS_LIVE);
    walk->wanted[walk->directory] |= is_covered || bs_selection_has_child_of(&walk->selection, path);
    walk->short_paths[walk->directory] = NULL;
    bool is_only_path = !walk->selection.has_views && walk->climber.path_count == 1;
    return is_covered && is_only_path ? keep_short_path(walk, path, err) : BS_OK;
}

static bs_status visit_directory(void *payload, const char *path, int32_t snapshot, bs_error *err)
{
    struct walk *walk = payload;
    const bs_image_directory *directory = &walk->image->directories.items[walk->directory];
    if (!bs_selection_covers(&walk->selection, path, snapshot != BS_LIVE))
        return BS_OK;
    bs_image_entry entry = {
        .path = path[0] != '\0' ? path : "/",
        .type = BS_ENTRY_DIRECTORY,
        .inode = directory->inode,
        .is_view = snapshot != BS_LIVE,
    };
    const bs_diff *diff = entry.is_view ? bs_diff_in(walk->image, directory->inode, snapshot) : NULL;
    bool has_changed = diff != NULL && diff->has_attributes;
    BS_TRY(
        bs_set_attributes(walk->image, has_changed ? diff->attributes : directory->attributes, &entry, err));
    return walk->visit(walk->payload, &entry, err);
}

/* `only` has a flag for each directory, or is NULL for all. */
static bs_status climb_from_directories(struct walk *walk, const bool *only, bs_path_fn *visit, bs_error *err)
{
    walk->climber.visit = visit;
    for (walk->directory = 0; walk->directory < walk->image->directories.count; walk->directory++)
        if (only == NULL || only[walk->directory])
            BS_TRY(bs_climb_from_directory(&walk->climber, walk->directory, walk->span, err));
    return BS_OK;
}

static bs_status note_parent(void *payload, uint32_t parent, bs_reference child, bs_error *err)
{
    struct walk *walk = payload;
    if (child.name != NULL)
        return BS_OK;
    uint32_t *known = bs_id_map_find_or_add(&walk->parents, child.inode);
    if (known == NULL)
        return bs_fail_memory(err);
    if (*known == BS_ID_UNSET)
        *known = BS_NO_DIRECTORY;
    return bs_set_parent(walk->image, child.inode, known, parent, err);
}

static bs_status read_parents(struct walk *walk, bs_error *err)
{
    const bs_image *image = walk->image;
    BS_TRY(climb_from_directories(walk, NULL, select_directory, err));
    int64_t count = 0;
    for (size_t i = 0; i < image->directories.count; i++)
        count += walk->wanted[i] ? image->directories.items[i].child_count : 0;
    if (!bs_id_map_reserve(&walk->parents, (size_t)BS_MIN(count, image->inode_count)))
        return bs_fail_memory(err);
    return bs_each_child(image, walk->wanted, &walk->parents, note_parent, walk, err);
}

static bs_status visit_file(void *payload, const char *path, int32_t snapshot, bs_error *err)
{
    struct walk *walk = payload;
    const bs_inode *inode = walk->inode;
    if (!bs_selection_covers(&walk->selection, path, snapshot != BS_LIVE))
        return BS_OK;
    bs_image_entry entry = inode->live;
    const bs_diff *diff = inode->diff_count > 0 ? bs_diff_in(walk->image, entry.inode, snapshot) : NULL;
    if (diff != NULL) {
        bs_arena_reset(&walk->view_memory);
        BS_TRY(bs_inode_view(walk->image, inode, diff, &walk->view_memory, &entry, err));
    }
    entry.path = path;
    entry.is_view = snapshot != BS_LIVE;
    return walk->visit(walk->payload, &entry, err);
}

static bs_status visit_inode(void *payload, const bs_inode *inode, bs_error *err)
{
    struct walk *walk = payload;
    uint32_t *known = bs_id_map_find(&walk->parents, inode->live.inode);
    uint32_t parent = known != NULL ? *known : BS_NO_DIRECTORY;
    if (parent == SEEN)
        return bs_fail_image(err, walk->image, "it has inode %" PRId64 " twice", inode->live.inode);
    if (known != NULL) {
        *known = SEEN;
        walk->seen_count++;
    }
    if (inode->live.type == BS_ENTRY_DIRECTORY)
        return BS_OK;
    walk->inode = inode;
    return bs_climb_from_file(&walk->climber, inode->live.inode, inode->name, parent, walk->span, err);
}

/* A path into one snapshot then costs no climb through each of the others. */
static bs_status choose_snapshots(struct walk *walk, bs_error *err)
{
    size_t count = walk->image->snapshots.count;
    size_t *next = bs_arena_allocate(&walk->path_memory, (count + 1) * sizeof *next);
    if (next == NULL)
        return bs_fail_memory(err);
    next[count] = count;
    for (size_t i = count; i-- > 0;)
        next[i] =
            bs_selection_may_enter(&walk->selection, walk->image->snapshots.items[i].name) ? i : next[i + 1];
    walk->climber.next_wanted_snapshot = next;
    return BS_OK;
}

static bs_status run(struct walk *walk, const bs_walk_options *options, bs_error *err)
{
    const bs_image *image = walk->image;
    BS_TRY(bs_selection_init(&walk->selection, options, err));
    walk->span = walk->selection.has_views ? BS_SPAN_ALL : BS_SPAN_LIVE;
    BS_TRY(choose_snapshots(walk, err));
    walk->wanted = calloc(image->directories.count, sizeof *walk->wanted);
    walk->short_paths = calloc(image->directories.count, sizeof(const bs_short_path *));
    if (walk->wanted == NULL || walk->short_paths == NULL)
        return bs_fail_memory(err);
    BS_TRY(bs_md5_check_wait(image->md5, read_parents(walk, err), err));
    walk->climber.short_paths = walk->short_paths;
    BS_TRY(climb_from_directories(walk, walk->wanted, visit_directory, err));
    walk->climber.visit = visit_file;
    BS_TRY(bs_each_inode(image, &walk->parents, visit_inode, walk, err));
    if (walk->seen_count < walk->parents.count)
        return bs_fail_image(err, image, "it lacks %zu of the inodes that its directories list",
                             walk->parents.count - walk->seen_count);
    return bs_selection_check_found(&walk->selection, &image->info, err);
}

bs_status bs_image_walk(const bs_image *image, const bs_walk_options *options, bs_image_entry_fn *visit,
                        void *payload, bs_error *err)
{
    BS_REQUIRE(image, err);
    BS_REQUIRE(visit, err);
    bs_walk_options own = BS_WALK_OPTIONS_INIT;
    BS_TRY(bs_options_copy(&own, sizeof own, options, err));
    if (own.flags & ~(uint32_t)BS_WALK_SNAPSHOTS)
        return bs_fail(err, BS_INVALID, "the flags of a walk have an unknown bit");
    struct walk *walk = calloc(1, sizeof *walk);
    if (walk == NULL)
        return bs_fail_memory(err);
    walk->image = walk->climber.image = image;
    walk->visit = visit;
    walk->payload = payload;
    walk->climber.payload = walk;

    bs_status status = run(walk, &own, err);
    bs_selection_free(&walk->selection);
    bs_id_map_free(&walk->parents);
    bs_arena_free(&walk->view_memory);
    bs_arena_free(&walk->path_memory);
    free(walk->short_paths);
    free(walk->wanted);
    free(walk);
    return status;
}
