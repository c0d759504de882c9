/* The paths that a walk keeps to. As in paths.h, the root's path is "". */
#ifndef BS_NAMESPACE_SELECTION_H
#define BS_NAMESPACE_SELECTION_H

#include "base/array.h"
#include "namespace/arena.h"

#include <blockstore/image.h>

typedef struct bs_selection {
    BS_ARRAY(struct bs_selected) paths, parents, snapshot_names; /* Sorted, with no repeats. */
    bool has_views;                                              /* Some view may be selected. */
    bool has_any_snapshot; /* Some of those views may be in a snapshot that no path names. */
    bs_arena arena;
} bs_selection;

/* Free the selection even after a failure. */
bs_status bs_selection_init(bs_selection *selection, const bs_walk_options *options, bs_error *err);
void bs_selection_free(bs_selection *selection);

/* Whether `path` is selected, or lies beneath one that is. Those then count as found. */
bool bs_selection_covers(bs_selection *selection, const char *path, bool is_view);
bool bs_selection_has_child_of(const bs_selection *selection, const char *path);
/* Whether a view in a snapshot of this name may be selected. */
bool bs_selection_may_enter(const bs_selection *selection, const char *snapshot_name);

/* BS_NOT_FOUND unless every path has been found. */
bs_status bs_selection_check_found(const bs_selection *selection, const bs_image_info *image, bs_error *err);

#endif
