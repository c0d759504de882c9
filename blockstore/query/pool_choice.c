#include "query/pool_choice.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bs_status bs_pools_add(bs_pool_identities *pools, const bs_pool_identity *pool, size_t *index, bs_error *err)
{
    for (*index = 0; *index < pools->count; ++*index)
        if (strcmp(pools->items[*index].name, pool->name) == 0 &&
            strcmp(pools->items[*index].namespace_id, pool->namespace_id) == 0)
            return BS_OK;
    bs_pool_identity *added = BS_PUSH(pools);
    if (added == NULL)
        return bs_fail_memory(err);
    *added = *pool;
    return BS_OK;
}

const char *bs_pool_namespace(const bs_pool_identities *pools, const bs_pool_identity *pool)
{
    BS_EACH (const bs_pool_identity, other, pools)
        if (pool->namespace_id[0] == '\0' && strcmp(other->name, pool->name) == 0)
            pool = other;
    return pool->namespace_id;
}

static bs_status choose_among(const bs_pool_identities *pools, const char *namespace_id,
                              bs_pool_identity *out, bs_error *err)
{
    BS_EACH (const bs_pool_identity, pool, pools) {
        if (pool->name[0] == '\0' || strcmp(bs_pool_namespace(pools, pool), namespace_id) != 0)
            continue;
        if (out->name[0] != '\0' && strcmp(out->name, pool->name) != 0)
            return bs_fail_hint(err, BS_AMBIGUOUS,
                                "put the NameNode's VERSION beside the image, or give only the directories "
                                "of the right pool",
                                "cannot tell whether the image describes the pool %s or %s", out->name,
                                pool->name);
        stpcpy(out->name, pool->name);
    }
    return BS_OK;
}

bs_status bs_pools_choose(const bs_pool_identities *pools, const bs_image_info *image, bs_pool_identity *out,
                          bs_error *err)
{
    snprintf(out->namespace_id, sizeof out->namespace_id, "%" PRId64, image->namespace_id);
    snprintf(out->name, sizeof out->name, "%s", image->pool != NULL ? image->pool : "");
    if (out->name[0] == '\0')
        BS_TRY(choose_among(pools, out->namespace_id, out, err));
    return out->name[0] == '\0' ? choose_among(pools, "", out, err) : BS_OK;
}

bool bs_pool_is_foreign(const bs_pool_identity *pool, const bs_pool_identity *own)
{
    return (pool->name[0] != '\0' && strcmp(pool->name, own->name) != 0) ||
           (pool->namespace_id[0] != '\0' && strcmp(pool->namespace_id, own->namespace_id) != 0);
}
