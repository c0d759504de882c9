#include "core/configured_volumes.h"

#include "core/disk_call.h"
#include "core/volume_names.h"

#include <string.h>

void bs_configured_free(bs_configured_volumes *configured)
{
    bs_strings_clear(&configured->dirs.paths);
    bs_set_free(&configured->path_hashes);
}

bs_status bs_configured_add_alias(bs_configured_volumes *configured, const char *path, bs_error *err)
{
    return bs_set_add(&configured->path_hashes, bs_path_hash(path)) ? BS_OK : bs_fail_memory(err);
}

static bs_status add_aliases(bs_configured_volumes *configured, const bs_strings *paths, bs_error *err)
{
    BS_EACH (char *, path, paths)
        BS_TRY(bs_configured_add_alias(configured, *path, err));
    return BS_OK;
}

bool bs_configured_has(const bs_configured_volumes *configured, const char *path)
{
    return bs_set_has(&configured->path_hashes, bs_path_hash(path));
}

bs_storage_type bs_configured_type(const bs_configured_volumes *configured, const char *path)
{
    bs_storage_type type = BS_STORAGE_UNKNOWN;
    for (size_t i = 0; i < configured->dirs.paths.count; i++)
        if (strcmp(configured->dirs.paths.items[i], path) == 0)
            type = configured->dirs.types[i];
    return type;
}

bool bs_configured_set_type(const bs_configured_volumes *configured, bs_volume_info *volume)
{
    bs_storage_type before = volume->storage_type, type = bs_configured_type(configured, volume->path);
    if (type != BS_STORAGE_UNKNOWN)
        volume->storage_type = (uint8_t)type;
    return volume->storage_type != before;
}

/* Resolves only the paths of the less usual storage types, and only if one of `paths` is not configured as it
 * stands. A stall there is not the job's, so this uses a job of its own. */
bs_status bs_configured_resolve(bs_configured_volumes *configured, const bs_job *job, const bs_strings *paths,
                                bs_error *err)
{
    bs_strings *dirs = &configured->dirs.paths;
    bool all_are_configured = true;
    BS_EACH (char *, path, paths)
        all_are_configured &= dirs->count == 0 || bs_strings_contain(dirs, *path);
    bs_job quiet = BS_JOB(.store = job->store, .timeout_ms = job->timeout_ms);
    bs_status status = BS_OK;
    for (size_t i = 0; i < dirs->count && !all_are_configured && status != BS_NO_MEMORY; i++)
        if (configured->dirs.types[i] != BS_STORAGE_DISK)
            status = bs_resolve_volume_paths(&quiet, &(bs_strings){ &dirs->items[i], 1, 1 }, err);
    bs_job_finish(&quiet);
    return status == BS_NO_MEMORY ? status : add_aliases(configured, dirs, err);
}

/* Whether the volume's path has been taken out of dfs.datanode.data.dir, as in a hot swap. A volume that the
 * user names belongs to the node, unless a configuration once named it. */
static bool has_departed(const bs_configured_volumes *configured, const bs_catalog *catalog,
                         const bs_strings *named, const bs_volume_info *volume)
{
    if (configured->dirs.paths.count == 0 || bs_configured_has(configured, volume->path) ||
        (named != NULL && volume->storage_type == BS_STORAGE_UNKNOWN &&
         bs_strings_contain(named, volume->path)))
        return false;
    /* The configuration must be this node's. With named volumes it must also give real paths: if all were
     * links, resolving them would touch every disk. */
    BS_EACH (const bs_volume_info, other, &catalog->volumes)
        if (bs_volumes_share_node(volume, other) &&
            (named != NULL ? bs_strings_contain(&configured->dirs.paths, other->path)
                           : bs_configured_has(configured, other->path)))
            return true;
    return false;
}

/* Resolves the configured paths that match no volume, since one may be a link to a volume that seems to have
 * departed. */
static bs_status resolve_unmatched(bs_configured_volumes *configured, const bs_job *job,
                                   const bs_catalog *catalog, const bs_strings *named, bs_error *err)
{
    bs_strings unmatched = { 0 };
    bs_status status = BS_OK;
    BS_EACH (char *, path, &configured->dirs.paths)
        if (bs_volume_tracked_at(catalog, *path) == NULL && !bs_strings_contain(named, *path) &&
            !bs_strings_add(&unmatched, *path))
            status = bs_fail_memory(err);
    bs_job quiet = BS_JOB(.store = job->store, .timeout_ms = job->timeout_ms);
    if (status == BS_OK && unmatched.count > 0 && bs_resolve_volume_paths(&quiet, &unmatched, NULL) == BS_OK)
        status = add_aliases(configured, &unmatched, err);
    bs_job_finish(&quiet);
    bs_strings_clear(&unmatched);
    return status;
}

bs_status bs_configured_find_departed(bs_configured_volumes *configured, bs_job *job,
                                      const bs_catalog *catalog, const bs_strings *named, bs_error *err)
{
    bool any_departed = false;
    BS_EACH (const bs_volume_info, volume, &catalog->volumes)
        any_departed |=
            volume->status == BS_VOLUME_ONLINE && has_departed(configured, catalog, named, volume);
    if (any_departed && named != NULL) /* Otherwise the job has resolved every configured path. */
        BS_TRY(resolve_unmatched(configured, job, catalog, named, err));
    bs_set_free(&job->departed);
    BS_EACH (const bs_volume_info, volume, &catalog->volumes)
        if (has_departed(configured, catalog, named, volume) && !bs_set_add(&job->departed, volume->number))
            return bs_fail_memory(err);
    return BS_OK;
}
