#include "namespace/selection.h"

#include "base/options.h"
#include "namespace/image.h"

#include <stdio.h>
#include <string.h>

struct bs_selected {
    const char *text; /* Need not end at `size`. */
    size_t size;
    bool takes_views, is_found;
};

typedef __typeof__(((bs_selection *)NULL)->paths) path_list;

static int compare_paths(const void *left, const void *right)
{
    const struct bs_selected *a = left, *b = right;
    return a->size != b->size ? BS_COMPARE(a->size, b->size) : memcmp(a->text, b->text, a->size);
}

static void sort_without_repeats(path_list *list)
{
    size_t kept = 0;
    BS_SORT(list, compare_paths);
    BS_EACH (const struct bs_selected, path, list)
        if (kept == 0 || compare_paths(path, &list->items[kept - 1]) != 0)
            list->items[kept++] = *path;
    list->count = kept;
}

static struct bs_selected *find(const path_list *list, const char *text, size_t size)
{
    struct bs_selected key = { .text = text, .size = size };
    return list->count > 0 ? bsearch(&key, list->items, list->count, sizeof key, compare_paths) : NULL;
}

/* What follows the scheme and the host of a URI, or all of any other text. */
static const char *skip_authority(const char *text)
{
    const char *colon = text + strcspn(text, ":/");
    if (colon == text || strncmp(colon, ":/", 2) != 0)
        return text;
    const char *path = colon[2] == '/' ? strchr(colon + 3, '/') : colon + 1;
    return path != NULL ? path : "/";
}

static bs_status add_snapshot_of(bs_selection *selection, const char *path, bs_error *err)
{
    static const char before_name[] = "/" BS_SNAPSHOT_DIRECTORY "/";
    const char *name = strstr(path, before_name);
    selection->has_views = true;
    selection->has_any_snapshot |= name == NULL;
    if (name == NULL)
        return BS_OK;
    struct bs_selected *snapshot = BS_PUSH(&selection->snapshot_names);
    if (snapshot == NULL)
        return bs_fail_memory(err);
    name += strlen(before_name);
    *snapshot = (struct bs_selected){ name, strcspn(name, "/") };
    return BS_OK;
}

/* Drops empty names and ".", as Hadoop's Path does. */
static bs_status add_path(bs_selection *selection, const char *given, bool takes_views, bs_error *err)
{
    const char *name = skip_authority(given);
    if (name[0] != '/')
        return bs_fail_hint(err, BS_INVALID, "give the whole path, such as /user/alice/data",
                            "'%s' is not an absolute path in HDFS", given);
    char *text = bs_arena_allocate(&selection->arena, strlen(name) + 1);
    struct bs_selected *path = BS_PUSH(&selection->paths), *parent = BS_PUSH(&selection->parents);
    if (text == NULL || path == NULL || parent == NULL)
        return bs_fail_memory(err);
    *path = *parent = (struct bs_selected){ .text = text, .takes_views = takes_views };
    for (size_t size; *(name += strspn(name, "/")) != '\0'; name += size) {
        size = strcspn(name, "/");
        if (size == 1 && name[0] == '.')
            continue;
        path->takes_views |=
            size == strlen(BS_SNAPSHOT_DIRECTORY) && memcmp(name, BS_SNAPSHOT_DIRECTORY, size) == 0;
        parent->size = path->size;
        text[path->size] = '/';
        memcpy(text + path->size + 1, name, size);
        path->size += size + 1;
    }
    text[path->size] = '\0';
    return path->takes_views ? add_snapshot_of(selection, text, err) : BS_OK;
}

bs_status bs_selection_init(bs_selection *selection, const bs_walk_options *options, bs_error *err)
{
    bool takes_views = options->flags & BS_WALK_SNAPSHOTS;
    *selection = (bs_selection){ 0 };
    BS_TRY(bs_require_texts(options->paths, options->path_count, "paths", err));
    if (options->path_count == 0)
        return add_path(selection, "/", takes_views, err);
    for (size_t i = 0; i < options->path_count; i++)
        BS_TRY(add_path(selection, options->paths[i], takes_views, err));
    sort_without_repeats(&selection->paths);
    sort_without_repeats(&selection->parents);
    sort_without_repeats(&selection->snapshot_names);
    return BS_OK;
}

void bs_selection_free(bs_selection *selection)
{
    free(selection->paths.items);
    free(selection->parents.items);
    free(selection->snapshot_names.items);
    bs_arena_free(&selection->arena);
}

bool bs_selection_covers(bs_selection *selection, const char *path, bool is_view)
{
    struct bs_selected *last = &selection->paths.items[selection->paths.count - 1];
    size_t longest = last->size;
    if (longest == 0 && !is_view) /* Only the root is selected. */
        return last->is_found = true;
    bool is_covered = false;
    for (const char *end = path; (size_t)(end - path) <= longest; end = strchrnul(end + 1, '/')) {
        struct bs_selected *selected = find(&selection->paths, path, (size_t)(end - path));
        if (selected != NULL && (selected->takes_views || !is_view))
            is_covered = selected->is_found = true;
        if (*end == '\0')
            break;
    }
    return is_covered;
}

bool bs_selection_has_child_of(const bs_selection *selection, const char *path)
{
    return find(&selection->parents, path, strlen(path)) != NULL;
}

bool bs_selection_may_enter(const bs_selection *selection, const char *snapshot_name)
{
    return selection->has_any_snapshot ||
           find(&selection->snapshot_names, snapshot_name, strlen(snapshot_name)) != NULL;
}

bs_status bs_selection_check_found(const bs_selection *selection, const bs_image_info *image, bs_error *err)
{
    const char *first = NULL;
    size_t count = 0;
    BS_EACH (const struct bs_selected, path, &selection->paths)
        if (!path->is_found && count++ == 0)
            first = path->text;
    if (count == 0)
        return BS_OK;
    char others[64] = "";
    if (count > 1)
        snprintf(others, sizeof others, ", nor %zu more of the paths", count - 1);
    return bs_fail_hint(err, BS_NOT_FOUND, "it may be in an earlier or a later image, or in a snapshot",
                        "the checkpoint at transaction %" PRId64 " has no %.800s%s", image->transaction_id,
                        first, others);
}
