#include "read/get.h"

#include "query/get.h"
#include "query/replica.h"
#include "write/block_lock.h"

#include <inttypes.h>
#include <string.h>

static bool is_ahead_of(const bs_visible_replica *visible, const bs_replica *recorded)
{
    bs_state state = bs_block_tree_state(visible->dir->tree);
    int order = bs_copy_rank(state, &visible->block, recorded->state, recorded->block);
    return order != 0 ? order > 0 : state == BS_STATE_FINALIZED && recorded->state != BS_STATE_FINALIZED;
}

/* Replaces *replica, which may be NULL. If it is in the same directory, it keeps its verdict. */
static bs_status replace(const bs_store *store, const bs_visible_replica *visible, bs_replica **replica,
                         bs_error *err)
{
    const bs_write_dir *dir = visible->dir;
    if (*replica != NULL && strcmp((*replica)->place->path, dir->path) == 0) {
        *(bs_block *)(*replica)->block = visible->block;
        return BS_OK;
    }
    bs_replica_location location = { bs_record_of(visible->block, bs_block_tree_state(dir->tree)),
                                     &dir->volume->info };
    location.record.directory = dir->place_number;
    stpcpy(location.pool, dir->tree->pool);
    stpcpy(location.directory, dir->within);
    bs_replica_free(*replica);
    return bs_replica_new(store, &location, replica, err);
}

bs_status bs_get_current(bs_store *store, const char *pool, int64_t id, bs_replica **out,
                         int64_t *offline_genstamp, bs_error *err)
{
    /* In this order, a deferred record that is committed meanwhile is seen by one of the two. */
    bs_visible_replica visible = bs_dataset_visible_replica(store->dataset, pool, id);
    bs_status status = bs_get_recorded(store, pool, id, out, offline_genstamp, err);
    if (visible.dir == NULL || visible.dir->volume->ownership == BS_OWNERSHIP_ENDED ||
        (status != BS_OK && status != BS_NOT_FOUND))
        return status;
    const char *recorded_pool = *out != NULL ? (*out)->place->pool : NULL;
    if (*out != NULL && (recorded_pool == NULL || strcmp(recorded_pool, visible.dir->tree->pool) != 0)) {
        bs_replica_free(*out);
        *out = NULL;
        return bs_fail_hint(err, BS_AMBIGUOUS, "name the pool", "blk_%" PRId64 " is in several pools", id);
    }
    return *out == NULL || is_ahead_of(&visible, *out) ? replace(store, &visible, out, err) : BS_OK;
}

bs_status bs_store_get(bs_store *store, const char *pool, int64_t id, bs_replica **out, bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    return bs_get_current(store, pool, id, out, &(int64_t){ 0 }, err);
}
