#include "namespace/paths.h"

#include "namespace/snapshots.h"

#include <string.h>

/* Old links can be made to loop, or to branch at every level so that a small image has more routes than can
 * be tried. In a real one, an inode has one path in each snapshot, and few routes lead nowhere. */
enum {
    SPARE_STEPS = 1 << 24,
    STEPS_FOR_EACH = BS_IMAGE_MAX_DEPTH, /* Inode, and path. */
    PATHS_FOR_EACH_SNAPSHOT = 4,
};

/* How far a climb has come. */
struct position {
    char *path; /* What lies below here, at the end of the climber's text. */
    bs_snapshot_span span;
    int32_t snapshot;
    int depth;
};

static bs_status climb(bs_climber *climber, uint32_t index, const struct position *at, bs_error *err);

static inline bs_status prepend(bs_climber *climber, struct position *at, const char *name, bs_error *err)
{
    size_t size = strlen(name);
    if (size >= (size_t)(at->path - climber->text) || ++at->depth > BS_IMAGE_MAX_DEPTH)
        return bs_fail_too_large(err, climber->image->container.path,
                                 "the path of inode %" PRId64 " loops, or has more than %d names or %d bytes",
                                 climber->inode, BS_IMAGE_MAX_DEPTH, BS_IMAGE_MAX_PATH - 1);
    at->path -= size + 1;
    at->path[0] = '/';
    memcpy(at->path + 1, name, size); /* NOLINT(bugprone-not-null-terminated-result) */
    return BS_OK;
}

static bs_status fail_too_many_routes(const bs_climber *climber, bs_error *err)
{
    return bs_fail_image(err, climber->image,
                         "its snapshots loop, or list a directory many times, above inode %" PRId64,
                         climber->inode);
}

static void allow_steps(bs_climber *climber)
{
    climber->steps = BS_MAX(0, climber->steps - STEPS_FOR_EACH);
}

static inline bs_status follow(bs_climber *climber, uint32_t parent, const char *name, int32_t last_snapshot,
                               const struct position *from, bs_error *err)
{
    const bs_image *image = climber->image;
    if (++climber->steps > SPARE_STEPS)
        return fail_too_many_routes(climber, err);
    bs_snapshot_span span = { from->span.after, BS_MIN(from->span.last, last_snapshot) };
    if (span.after < BS_SPAN_LIVE.after && image->directories.items[parent].has_creations) {
        int32_t created_after = bs_created_after(image, parent, name, last_snapshot);
        span.after = BS_MAX(span.after, created_after);
    }
    if (span.after >= span.last)
        return BS_OK;
    struct position at = { from->path, span, from->snapshot, from->depth };
    BS_TRY(prepend(climber, &at, name, err));
    return climb(climber, parent, &at, err);
}

static inline bs_status follow_links(bs_climber *climber, int64_t inode, const char *name, uint32_t parent,
                                     bool has_old_links, const struct position *at, bs_error *err)
{
    if (parent != BS_NO_DIRECTORY)
        BS_TRY(follow(climber, parent, name, BS_LIVE, at, err));
    if (has_old_links)
        BS_EACH_WITH (const bs_old_link, link, &climber->image->old_links, inode, inode)
            BS_TRY(follow(climber, link->parent, link->name != NULL ? link->name : name, link->last_snapshot,
                          at, err));
    return BS_OK;
}

static size_t skip_unwanted_snapshots(const bs_climber *climber, size_t index)
{
    return climber->next_wanted_snapshot != NULL ? climber->next_wanted_snapshot[index] : index;
}

static bs_status enter_snapshots(bs_climber *climber, uint32_t index, const struct position *at,
                                 bs_error *err)
{
    const bs_image *image = climber->image;
    int64_t inode = image->directories.items[index].inode;
    for (size_t i = bs_first_snapshot_after(image, inode, at->span.after);
         (i = skip_unwanted_snapshots(climber, i)) < image->snapshots.count; i++) {
        const bs_snapshot *snapshot = &image->snapshots.items[i];
        if (snapshot->directory != inode || snapshot->id > at->span.last)
            break;
        struct position view = { at->path, BS_SPAN_LIVE, snapshot->id, at->depth };
        climber->steps++;
        BS_TRY(prepend(climber, &view, snapshot->name, err));
        BS_TRY(prepend(climber, &view, BS_SNAPSHOT_DIRECTORY, err));
        BS_TRY(climb(climber, index, &view, err));
    }
    return BS_OK;
}

static bs_status reach_root(bs_climber *climber, const struct position *at, bs_error *err)
{
    if (at->span.last != BS_LIVE)
        return BS_OK;
    if (climber->path_count++ > PATHS_FOR_EACH_SNAPSHOT * climber->image->snapshots.count)
        return fail_too_many_routes(climber, err);
    allow_steps(climber);
    return climber->visit(climber->payload, at->path, at->snapshot, err);
}

static bs_status climb(bs_climber *climber, uint32_t index, const struct position *at, bs_error *err)
{
    const bs_image_directory *directory = &climber->image->directories.items[index];
    bool wants_views = at->span.after < BS_SPAN_LIVE.after;
    const bs_short_path *above = climber->short_paths != NULL ? climber->short_paths[index] : NULL;
    if (above != NULL && !wants_views && at->depth == 1 && above->size < (size_t)(at->path - climber->text)) {
        struct position top = { at->path - above->size, at->span, at->snapshot };
        memcpy(top.path, above->text, above->size);
        return reach_root(climber, &top, err);
    }
    if (index == climber->image->root)
        BS_TRY(reach_root(climber, at, err));
    else
        BS_TRY(follow_links(climber, directory->inode, directory->name, directory->parent,
                            directory->has_old_links, at, err));
    return wants_views && directory->has_snapshots ? enter_snapshots(climber, index, at, err) : BS_OK;
}

static struct position start(bs_climber *climber, int64_t inode, bs_snapshot_span span)
{
    climber->inode = inode;
    climber->path_count = 0;
    allow_steps(climber);
    return (struct position){ climber->text + sizeof climber->text - 1, span, BS_LIVE, 0 };
}

bs_status bs_climb_from_file(bs_climber *climber, int64_t inode, const char *name, uint32_t parent,
                             bs_snapshot_span span, bs_error *err)
{
    struct position at = start(climber, inode, span);
    return follow_links(climber, inode, name, parent, true, &at, err);
}

bs_status bs_climb_from_directory(bs_climber *climber, uint32_t directory, bs_snapshot_span span,
                                  bs_error *err)
{
    struct position at = start(climber, climber->image->directories.items[directory].inode, span);
    return climb(climber, directory, &at, err);
}
