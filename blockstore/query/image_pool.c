/* Which of a node's pools an fsimage describes. */
#include "base/options.h"
#include "core/disk_call.h"
#include "core/volume_names.h"
#include "query/pool_choice.h"

#include <string.h>

struct search {
    bs_strings paths;
    bs_layout *layouts; /* One for each path. */
    bs_pool_identities pools;
};

/* A volume that cannot be read has no trees. */
static bs_status read_layout(void *payload, size_t index, bs_error *err)
{
    const struct search *search = payload;
    bs_status status = bs_layout_read(search->paths.items[index], &search->layouts[index], NULL);
    return status == BS_NO_MEMORY ? bs_fail_memory(err) : BS_OK;
}

static bs_status read_volumes(struct search *search, bs_job *job, const bs_catalog *catalog,
                              const char *const *names, size_t count, bs_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!bs_strings_add(&search->paths, names[i]))
            return bs_fail_memory(err);
    BS_TRY(bs_resolve_volume_paths(job, &search->paths, err));
    BS_EACH (const bs_volume_info, volume, &catalog->volumes)
        if (volume->status == BS_VOLUME_ONLINE && !bs_strings_contain(&search->paths, volume->path) &&
            !bs_strings_add(&search->paths, volume->path))
            return bs_fail_memory(err);
    if ((search->layouts = calloc(search->paths.count + 1, sizeof *search->layouts)) == NULL)
        return bs_fail_memory(err);
    return bs_for_each_volume(job, (const char *const *)search->paths.items, search->paths.count, read_layout,
                              search, err);
}

static bs_status add_pool(bs_pool_identities *pools, const char *name, const char *namespace_id,
                          bs_error *err)
{
    bs_pool_identity pool;
    stpcpy(pool.name, name);
    stpcpy(pool.namespace_id, namespace_id);
    return bs_pools_add(pools, &pool, &(size_t){ 0 }, err);
}

/* The catalog adds the pools of the volumes that could not be read. */
static bs_status list_pools(struct search *search, const bs_catalog *catalog, bs_error *err)
{
    for (size_t i = 0; i < search->paths.count; i++)
        BS_EACH (const bs_block_tree, tree, &search->layouts[i].trees)
            if (tree->kind == BS_TREE_FINALIZED && tree->namespace_id[0] != '\0')
                BS_TRY(add_pool(&search->pools, tree->pool, tree->namespace_id, err));
    BS_EACH (const bs_totals, totals, &catalog->totals)
        BS_TRY(add_pool(&search->pools, totals->pool, "", err));
    return BS_OK;
}

static bs_status choose(const bs_pool_identities *pools, const bs_image_info *image, char out[BS_NAME_SIZE],
                        bs_error *err)
{
    bs_pool_identity own;
    const char *foreign = NULL;
    bool has_own = false;
    BS_TRY(bs_pools_choose(pools, image, &own, err));
    out[0] = '\0';
    BS_EACH (const bs_pool_identity, listed, pools) {
        bs_pool_identity pool = *listed;
        stpcpy(pool.namespace_id, bs_pool_namespace(pools, listed));
        if (bs_pool_is_foreign(&pool, &own)) {
            foreign = listed->name;
            continue;
        }
        has_own = true;
        if (pool.name[0] != '\0')
            stpcpy(out, pool.name);
    }
    if (has_own || foreign == NULL)
        return BS_OK;
    return bs_fail_hint(err, BS_INVALID, "use an image from the NameNode of that pool",
                        "%s is of the namespace %s, and the volumes hold another%s%s", image->path,
                        own.namespace_id, foreign[0] != '\0' ? ", in the pool " : "", foreign);
}

bs_status bs_store_find_image_pool(bs_store *store, const bs_image *image, const char *const *volumes,
                                   size_t volume_count, char pool[BS_NAME_SIZE], bs_error *err)
{
    BS_REQUIRE(store, err);
    BS_REQUIRE(image, err);
    BS_REQUIRE(pool, err);
    bs_catalog catalog;
    BS_TRY(bs_store_select(store, volumes, volume_count, &catalog, err));
    bs_job job = BS_JOB(.store = store);
    struct search search = { 0 };
    bs_status status = read_volumes(&search, &job, &catalog, volumes, volume_count, err);
    if (status == BS_OK)
        status = list_pools(&search, &catalog, err);
    if (status == BS_OK)
        status = choose(&search.pools, bs_image_get_info(image), pool, err);

    for (size_t i = 0; search.layouts != NULL && i < search.paths.count; i++)
        bs_layout_free(&search.layouts[i]);
    free(search.layouts);
    free(search.pools.items);
    bs_strings_clear(&search.paths);
    bs_job_finish(&job);
    bs_catalog_free(&catalog);
    return status;
}
