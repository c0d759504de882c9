#include "core/volume_names.h"

#include "base/options.h"
#include "core/disk_call.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bs_status examine(void *payload, size_t index, bs_error *err)
{
    (void)index;
    bs_volume_name *name = payload;
    if ((name->errnum = -bs_fs_stat(AT_FDCWD, name->path, &name->info, 0)) != 0)
        return BS_OK;
    bs_status status = bs_version_load_current(name->path, &name->version, NULL);
    if (status != BS_OK)
        name->version = (bs_version_file){ 0 };
    name->exists = true;
    return status == BS_NO_MEMORY ? bs_fail_memory(err) : BS_OK;
}

bool bs_is_same_directory(bs_store *store, const bs_volume_info *volume, const char *storage_id, dev_t device,
                          ino_t inode)
{
    if (strcmp(volume->storage_id, storage_id) != 0)
        return false;
    bs_job job = BS_JOB(.store = store);
    bs_layout layout = { .device = device, .inode = inode };
    snprintf(layout.path, sizeof layout.path, "%s", volume->path);
    bool is_same = bs_volume_is_mounted(&job, &layout);
    bs_job_finish(&job);
    return is_same;
}

bs_status bs_volume_name_parse(bs_store *store, const char *text, bs_volume_name *out, bs_error *err)
{
    bs_job job = BS_JOB(.store = store);
    bs_strings path = { 0 };
    *out = (bs_volume_name){ text, .errnum = ETIMEDOUT };
    bs_status status =
        bs_strings_add(&path, text) ? bs_resolve_volume_paths(&job, &path, err) : bs_fail_memory(err);
    if (status == BS_OK) {
        snprintf(out->path, sizeof out->path, "%s", path.items[0]);
        status = bs_for_each_volume(&job, &(const char *){ out->path }, 1, examine, out, err);
    }
    bs_strings_clear(&path);
    bs_job_finish(&job);
    return status;
}

bs_status bs_path_identify(const bs_conf *conf, const char *path, uint64_t *device, uint64_t *inode,
                           bs_error *err)
{
    BS_REQUIRE(path, err);
    BS_REQUIRE(device, err);
    BS_REQUIRE(inode, err);
    bs_store store = bs_store_like(&(bs_store){ .conf = conf });
    bs_volume_name name;
    BS_TRY(bs_disk_timeout_read(conf, &store.disk_timeout_ms, err));
    BS_TRY(bs_volume_name_parse(&store, path, &name, err));
    *device = name.info.st_dev;
    *inode = name.info.st_ino;
    return name.exists ? BS_OK
           : name.errnum == ENOENT
               ? bs_fail(err, BS_NOT_FOUND, "%s does not exist", path)
               : bs_fail_errno(err, name.errnum != 0 ? name.errnum : ETIMEDOUT, "cannot read %s", path);
}

bool bs_volume_name_matches(const bs_volume_name *name, const char *path, const char *storage_id)
{
    return strcmp(name->path, path) == 0 || strcmp(name->text, storage_id) == 0;
}

bs_volume_info *bs_volume_tracked_at(const bs_catalog *catalog, const char *path)
{
    BS_EACH (bs_volume_info, volume, &catalog->volumes)
        if (volume->status != BS_VOLUME_RETIRED && strcmp(volume->path, path) == 0)
            return volume;
    return NULL;
}

static bs_status mark_named(bs_store *store, const char *text, const bs_volume_info *volumes, size_t count,
                            bool *is_named, bs_error *err)
{
    bs_volume_name name;
    bool has_match = false;
    BS_TRY(bs_volume_name_parse(store, text, &name, err));
    for (size_t i = 0; i < count; i++)
        if (bs_volume_name_matches(&name, volumes[i].path, volumes[i].storage_id))
            is_named[i] = has_match = true;
    for (size_t i = 0; i < count && name.exists && !has_match; i++)
        if (bs_is_same_directory(store, &volumes[i], name.version.storage_id, name.info.st_dev,
                                 name.info.st_ino))
            for (size_t at = 0; at < count; at++) /* The disks that were retired at that path too. */
                is_named[at] |= strcmp(volumes[at].path, volumes[i].path) == 0;
    return BS_OK;
}

static bs_status keep_named(bs_store *store, bs_catalog *catalog, const char *const *names, size_t count,
                            bs_error *err)
{
    bool is_named[BS_MAX_VOLUMES] = { false };
    size_t known = BS_MIN(catalog->volumes.count, BS_MAX_VOLUMES), kept = 0;
    for (size_t i = 0; i < count; i++)
        BS_TRY(mark_named(store, names[i], catalog->volumes.items, known, is_named, err));
    for (size_t at = 0; at < known; at++)
        if (is_named[at])
            catalog->volumes.items[kept++] = catalog->volumes.items[at];
    catalog->volumes.count = kept;

    kept = 0;
    BS_EACH (const bs_totals, totals, &catalog->totals)
        if (bs_catalog_volume(catalog, totals->volume) != NULL)
            catalog->totals.items[kept++] = *totals;
    catalog->totals.count = kept;
    return BS_OK;
}

bs_status bs_store_select(bs_store *store, const char *const *names, size_t count, bs_catalog *out,
                          bs_error *err)
{
    *out = (bs_catalog){ 0 };
    BS_TRY(bs_require_texts(names, count, "volumes", err));
    BS_TRY(bs_store_commit_deferred(store, err));
    BS_TRY(bs_catalog_fetch(store->index, out, NULL, err));
    bs_status status = count > 0 ? keep_named(store, out, names, count, err) : BS_OK;
    if (status != BS_OK)
        bs_catalog_free(out);
    return status;
}
