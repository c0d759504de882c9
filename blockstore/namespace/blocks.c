#include "namespace/blocks.h"

#include "namespace/inode_pass.h"

struct block_visit {
    const bs_image *image;
    bs_held_block_fn *visit;
    void *payload;
    bs_arena view_memory;
};

/* Whether the block is in the list of `diff`, which is NULL for the present. */
static bool is_listed(const bs_held_block *held, const bs_diff *diff)
{
    const bs_image_entry *live = &held->inode->live;
    if (diff != NULL && diff->blocks != NULL)
        return held->index < diff->block_count && diff->blocks[held->index].id == held->block->id;
    return held->index < live->block_count && live->blocks[held->index].id == held->block->id;
}

bs_snapshot_span bs_snapshots_of_block(const bs_held_block *held)
{
    const bs_inode *inode = held->inode;
    bs_snapshot_span span = { BS_LIVE, -1 };
    for (size_t i = 0; i <= inode->diff_count; i++) {
        const bs_diff *diff = i < inode->diff_count ? &inode->diffs[i] : NULL;
        if (!is_listed(held, diff) || (diff != NULL && diff->length <= held->offset))
            continue;
        span.after = BS_MIN(span.after, i > 0 ? inode->diffs[i - 1].snapshot : -1);
        span.last = diff != NULL ? diff->snapshot : BS_LIVE;
    }
    return span;
}

/* Leaves out the blocks that `newer` lists, if `older` is not the present. */
static bs_status visit_list(const struct block_visit *each, const bs_inode *inode,
                            const bs_image_entry *older, const bs_diff *newer, bs_error *err)
{
    bs_held_block held = { .inode = inode };
    for (; held.index < older->block_count; held.index++) {
        held.block = &older->blocks[held.index];
        if (older == &inode->live || !is_listed(&held, newer))
            BS_TRY(each->visit(each->payload, &held, err));
        held.offset += held.block->used;
    }
    return BS_OK;
}

static bs_status visit_inode(void *payload, const bs_inode *inode, bs_error *err)
{
    struct block_visit *each = payload;
    BS_TRY(visit_list(each, inode, &inode->live, NULL, err));
    for (size_t i = 0; i < inode->diff_count; i++) {
        const bs_diff *newer = i + 1 < inode->diff_count ? &inode->diffs[i + 1] : NULL;
        bs_diff whole = inode->diffs[i];
        if (whole.blocks == NULL || (newer != NULL && newer->blocks == whole.blocks))
            continue;
        bs_image_entry view;
        whole.length = INT64_MAX;
        bs_arena_reset(&each->view_memory);
        BS_TRY(bs_inode_view(each->image, inode, &whole, &each->view_memory, &view, err));
        BS_TRY(visit_list(each, inode, &view, newer, err));
    }
    return BS_OK;
}

bs_status bs_each_block(const bs_image *image, bs_held_block_fn *visit, void *payload, bs_error *err)
{
    struct block_visit each = { image, visit, payload };
    bs_status status = bs_each_inode(image, NULL, visit_inode, &each, err);
    bs_arena_free(&each.view_memory);
    return status;
}

struct public_visit {
    bs_image_block_fn *visit;
    void *payload;
};

static bs_status pass_block_on(void *payload, const bs_held_block *held, bs_error *err)
{
    const struct public_visit *each = payload;
    return each->visit(each->payload, held->block, err);
}

bs_status bs_image_list_blocks(const bs_image *image, bs_image_block_fn *visit, void *payload, bs_error *err)
{
    BS_REQUIRE(image, err);
    BS_REQUIRE(visit, err);
    BS_TRY(bs_md5_check_wait(image->md5, BS_OK, err));
    return bs_each_block(image, pass_block_on, &(struct public_visit){ visit, payload }, err);
}
