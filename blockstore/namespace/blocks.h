/* The blocks in use: those of the inodes, and those that a truncation has left only in a diff. */
#ifndef BS_NAMESPACE_BLOCKS_H
#define BS_NAMESPACE_BLOCKS_H

#include "namespace/inodes.h"
#include "namespace/paths.h"

/* A block keeps its place in its file for as long as the file holds it. */
typedef struct bs_held_block {
    const bs_image_block *block;
    const bs_inode *inode;
    size_t index;
    int64_t offset;
} bs_held_block;

/* `held` is lent for the call. A file's blocks come together. */
typedef bs_status bs_held_block_fn(void *payload, const bs_held_block *held, bs_error *err);

bs_status bs_each_block(const bs_image *image, bs_held_block_fn *visit, void *payload, bs_error *err);

/* The snapshots in which the file has bytes in the block, whether or not the file has a path in them. */
bs_snapshot_span bs_snapshots_of_block(const bs_held_block *held);

#endif
