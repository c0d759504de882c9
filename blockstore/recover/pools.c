#include "recover/pools.h"

#include "volume/version_file.h"

#include <stdio.h>
#include <string.h>

static bool is_pool_name(const char *name)
{
    return strncmp(name, "BP-", 3) == 0 && name[3] >= '0' && name[3] <= '9';
}

bs_status bs_pool_identify(const char *directory, bs_pool_identity *pool, bs_error *err)
{
    static const char *const places[] = { BS_VERSION_PATH, "VERSION" };
    const char *name = bs_path_name(directory);
    if (is_pool_name(name)) {
        *pool = (bs_pool_identity){ 0 };
        snprintf(pool->name, sizeof pool->name, "%.255s", name);
    }
    for (size_t i = 0; i < BS_COUNT(places) && strncmp(name, "subdir", 6) != 0; i++) {
        char path[PATH_MAX];
        bs_version_file version;
        bs_status status =
            bs_path_join(path, directory, places[i]) ? bs_version_load(path, &version, NULL) : BS_NOT_FOUND;
        if (status == BS_NO_MEMORY)
            return bs_fail_memory(err);
        /* A NameNode's VERSION says nothing about blocks that have been put beside it. */
        if (status != BS_OK || version.namespace_id[0] == '\0' ||
            (version.storage_type[0] != '\0' && strcmp(version.storage_type, "DATA_NODE") != 0))
            continue;
        stpcpy(pool->namespace_id, version.namespace_id);
        if (version.pool[0] != '\0')
            stpcpy(pool->name, version.pool);
        break;
    }
    return BS_OK;
}

bs_status bs_pool_identify_above(const char *path, bs_pool_identity *out, bs_error *err)
{
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    *out = (bs_pool_identity){ 0 };
    while (bs_path_up(above))
        if (is_pool_name(bs_path_name(above)))
            return bs_pool_identify(above, out, err);
    return BS_OK;
}
