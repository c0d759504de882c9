/* Turns the merged rows into blocks, and applies the rules. With an image, it then corrects the findings for
 * the time between the checkpoint and the dumps. */
#include "audit/audit.h"

#include <string.h>

enum {
    ENOUGH_COMPARISONS = 100000 /* To tell the image's pool from the others. */
};

struct pass {
    bs_audit *audit;
    bs_audit_block_fn *visit;
    void *payload;
    bs_audit_block block;
};

static const bs_census_pool *pool_of(const bs_sort_item *item, const bs_audit *audit)
{
    if (item->kind == BS_ROW_REPLICA)
        return ((const bs_replica_row *)item)->place->pool;
    const bs_census_pool *pool = ((const bs_listing_row *)item)->pool;
    return pool != NULL ? pool : audit->image_pool;
}

static int compare_pools(const void *left, const void *right, void *audit)
{
    return strcmp(pool_of(*(const bs_sort_item *const *)left, audit)->name,
                  pool_of(*(const bs_sort_item *const *)right, audit)->name);
}

static bool add_row(bs_audit_block *block, const bs_sort_item *item)
{
    if (item->kind == BS_ROW_REPLICA) {
        bs_judged_replica *replica = BS_PUSH(&block->replicas);
        return replica != NULL && (replica->row = (const bs_replica_row *)item) != NULL;
    }
    const bs_listing_row **listing = BS_PUSH(&block->listings);
    return listing != NULL && (*listing = (const bs_listing_row *)item) != NULL;
}

/* Whether the NameNode issued the block's genstamp after some dump was taken. Genstamps only rise. */
static bool is_newer_than_dumps(const bs_audit *audit, const bs_audit_block *block)
{
    return block->genstamp > block->pool->totals.newest_genstamp &&
           bs_image_get_info(audit->image)->last_change_ms > audit->census.first_dump_ms;
}

/* Whether the block was written before the dumps, and its file was still there after them. */
static bool existed_during_dumps(const bs_audit *audit, const bs_audit_block *block)
{
    const bs_image_info *image = bs_image_get_info(audit->image);
    int64_t dumps_genstamp = block->pool->totals.newest_genstamp;
    return block->genstamp <= dumps_genstamp && dumps_genstamp <= image->last_genstamp &&
           BS_MIN(image->last_change_ms, image->file_modified_ms) > audit->census.last_dump_ms;
}

static bool is_orphan(const bs_audit *audit, const bs_audit_block *block)
{
    return block->listings.count == 0 && block->genstamp <= bs_image_get_info(audit->image)->last_genstamp &&
           !bs_image_predates(audit->image, block->id, BS_MAX(block->genstamp, 0));
}

static void apply_image(bs_audit *audit, bs_audit_block *block)
{
    if (block->pool != audit->image_pool) {
        /* A foreign pool gets one finding, but an unsafe removal is still reported for each block. */
        block->problems &= BS_PROBLEM_BIT(BS_AUDIT_WOULD_BE_LOST) | BS_PROBLEM_BIT(BS_AUDIT_MIGHT_BE_LOST);
    } else if (is_orphan(audit, block)) {
        block->problems = BS_PROBLEM_BIT(BS_AUDIT_ORPHAN);
    } else if (is_newer_than_dumps(audit, block)) {
        block->problems = 0;
        audit->summary.newer_than_dumps++;
    } else if (block->problems == BS_PROBLEM_BIT(BS_AUDIT_MISSING) && !existed_during_dumps(audit, block)) {
        block->problems = BS_PROBLEM_BIT(BS_AUDIT_MISSING_OR_DELETED);
    }
}

static void count_block(bs_audit_summary *summary, const bs_audit_block *block)
{
    ++*(block->is_striped ? &summary->groups : &summary->replicated_blocks);
    *(block->is_striped ? &summary->of_unknown_policy : &summary->of_unknown_replication) +=
        block->wanted < 0;
    summary->parity_checked += block->is_parity_checked;
    summary->being_written += block->is_open;
}

static bs_status judge_id(void *payload, const bs_sort_item **items, size_t count, bs_error *err)
{
    struct pass *pass = payload;
    bs_audit *audit = pass->audit;
    bs_audit_block *block = &pass->block;
    if (audit->census.pools.list.count > 1)
        qsort_r(items, count, sizeof(const bs_sort_item *), compare_pools, audit);
    for (size_t next = 0; next < count;) {
        block->id = items[next]->key;
        block->pool = pool_of(items[next], audit);
        block->replicas.count = block->listings.count = 0;
        for (; next < count && pool_of(items[next], audit) == block->pool; next++)
            if (!add_row(block, items[next]))
                return bs_fail_memory(err);

        bs_audit_rules_apply(&audit->rules, block);
        if (audit->image != NULL)
            apply_image(audit, block);
        count_block(&audit->summary, block);
        if (block->problems != 0)
            BS_TRY(pass->visit(pass->payload, block, err));
    }
    return BS_OK;
}

bs_status bs_audit_judge_blocks(bs_audit *audit, bs_audit_block_fn *visit, void *payload, bs_error *err)
{
    struct pass pass = { audit, visit, payload };
    audit->summary = (bs_audit_summary){ 0 };
    bs_status status = bs_sorter_merge(&audit->sorter, judge_id, &pass, err);
    free(pass.block.replicas.items);
    free(pass.block.listings.items);
    return status;
}

/* Every namespace issues the same ids and much the same genstamps, so the lengths tell the pools apart. */
static bs_status compare_with_image(void *payload, const bs_sort_item **items, size_t count, bs_error *err)
{
    (void)err;
    int64_t *comparisons = payload;
    const bs_listing_row *listing = NULL;
    for (size_t i = 0; i < count; i++)
        if (items[i]->kind == BS_ROW_LISTING)
            listing = (const bs_listing_row *)items[i];
    for (size_t i = 0; listing != NULL && listing->length >= 0 && i < count; i++) {
        if (items[i]->kind != BS_ROW_REPLICA)
            continue;
        const bs_replica_row *row = (const bs_replica_row *)items[i];
        int64_t length = listing->policy != NULL ? bs_erasure_member_length(listing->policy, listing->length,
                                                                            BS_MAX(row->member, 0))
                                                 : listing->length;
        bool agrees = row->genstamp == listing->genstamp && (row->length == length || listing->is_open);
        row->place->pool->agreements += agrees ? 1 : -1;
        ++*comparisons;
    }
    return *comparisons < ENOUGH_COMPARISONS ? BS_OK : BS_END;
}

bs_status bs_audit_match_pool(bs_audit *audit, bs_error *err)
{
    int64_t comparisons = 0, most = 0;
    BS_TRY(bs_sorter_merge(&audit->sorter, compare_with_image, &comparisons, err));
    BS_EACH (void *, item, &audit->census.pools.list) {
        bs_census_pool *pool = *item;
        if (pool->agreements >= most && pool->agreements > 0)
            audit->image_pool = pool->agreements > most ? pool : NULL;
        most = BS_MAX(most, pool->agreements);
    }
    if (audit->image_pool != NULL)
        return BS_OK;
    return bs_fail_hint(err, BS_NOT_FOUND,
                        "if the image is of this cluster, name its pool, or give the NameNode's directory",
                        "%s of the dumps has its blocks as the image %s lists them",
                        most > 0 ? "more than one pool" : "no pool", bs_image_get_info(audit->image)->path);
}
