/* Builds an inode's paths by climbing from it to the root, along links and old links (image.h).
 *
 * A climb carries the span of snapshots in which all links so far hold, and ends when that is empty. At a
 * directory with snapshots in the span, it also goes on as DIRECTORY/.snapshot/NAME for each of them, and
 * from there along live links only. */
#ifndef BS_NAMESPACE_PATHS_H
#define BS_NAMESPACE_PATHS_H

#include "namespace/image.h"

/* The snapshots with an id above `after`, up to `last`. */
typedef struct bs_snapshot_span {
    int32_t after, last;
} bs_snapshot_span;

#define BS_SPAN_LIVE ((bs_snapshot_span){ BS_LIVE - 1, BS_LIVE })
#define BS_SPAN_ALL ((bs_snapshot_span){ -1, BS_LIVE })

/* `snapshot` is the one that the path leads through, or BS_LIVE. The root's path is "". */
typedef bs_status bs_path_fn(void *payload, const char *path, int32_t snapshot, bs_error *err);

/* A directory's path in the present, with no NUL. */
typedef struct bs_short_path {
    size_t size;
    char text[];
} bs_short_path;

/* Fill in the first three fields, and zero the rest. */
typedef struct bs_climber {
    const bs_image *image;
    bs_path_fn *visit;
    void *payload;
    /* May be set later: one for each directory, or NULL. It spares the directory's files the climb. */
    const bs_short_path **short_paths;
    /* Optional too. For each index into the image's snapshots and for their count, the first index from there
     * on of a snapshot that is to be entered, or the count. */
    const size_t *next_wanted_snapshot;

    int64_t inode;     /* Where the climb began. */
    size_t path_count; /* Of that inode. */
    int64_t steps;     /* Less those allowed for the inodes and paths so far. */
    char text[BS_IMAGE_MAX_PATH];
} bs_climber;

/* Each visits the paths that an inode has in `span`. `parent` may be BS_NO_DIRECTORY. */
bs_status bs_climb_from_file(bs_climber *climber, int64_t inode, const char *name, uint32_t parent,
                             bs_snapshot_span span, bs_error *err);
bs_status bs_climb_from_directory(bs_climber *climber, uint32_t directory, bs_snapshot_span span,
                                  bs_error *err);

#endif
