#include "core/volume_tracking.h"

#include "core/configured_volumes.h"
#include "core/disk_call.h"
#include "core/volume_names.h"
#include "core/volume_reading.h"
#include "index/env_containers.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ATTEMPTS = 20
};

struct absence {
    bs_problem problem;
    const char *path;
    bool was_tracked, has_lost_version;
    bs_error cause;
};

/* Planning reads the disks, so it works on a copy of the catalog, outside any transaction. The result is
 * stored only if nobody has changed the list of volumes in the meantime. */
struct plan {
    bs_job *job;
    bs_catalog catalog;
    int64_t generation;
    bool differs;
    bs_configured_volumes configured;
    bs_strings paths;
    bs_set path_hashes;
    bs_volume_reading *readings; /* One for each path. */
    bs_tracked_volumes volumes;
    BS_ARRAY(struct absence) absences;
};

static bs_status read_planned(void *payload, size_t index, bs_error *err)
{
    const struct plan *plan = payload;
    return bs_volume_read(plan->paths.items[index], plan->job->is_for_loose_files, &plan->readings[index],
                          err);
}

/* The tracked volume at the layout's path, or at another path of the same directory. */
static bs_volume_info *tracked_in_directory(const struct plan *plan, const bs_layout *layout)
{
    bs_volume_info *found = bs_volume_tracked_at(&plan->catalog, layout->path);
    for (size_t i = 0; i < plan->paths.count && found == NULL; i++) {
        const bs_layout *other = &plan->readings[i].tracked.layout;
        if (other->device == layout->device && other->inode == layout->inode)
            found = bs_volume_tracked_at(&plan->catalog, plan->paths.items[i]);
    }
    BS_EACH (bs_volume_info, volume, &plan->catalog.volumes)
        if (found == NULL && volume->status != BS_VOLUME_RETIRED &&
            !bs_set_has(&plan->path_hashes, bs_path_hash(volume->path)) &&
            bs_is_same_directory(plan->job->store, volume, layout->version.storage_id, layout->device,
                                 layout->inode))
            found = volume;
    return found;
}

/* Finds the volume that has this disk's storage id. If its old path still holds it, this disk is a copy. */
static bs_status find_moved(const struct plan *plan, const bs_layout *layout, bs_volume_info **out,
                            bs_error *err)
{
    *out = NULL;
    if (!bs_storage_id_is_unique(layout->version.storage_id))
        return BS_OK;
    BS_EACH (bs_volume_info, volume, &plan->catalog.volumes) {
        if (*out != NULL || strcmp(volume->storage_id, layout->version.storage_id) != 0)
            continue;
        bs_volume_reading old;
        bs_error cause;
        bs_status status = bs_volume_read_guarded(plan->job->store, volume->path, &old, &cause);
        if (status == BS_OK && (status = old.layout_error.status) != BS_OK)
            cause = old.layout_error;
        if (status == BS_NO_MEMORY || status == BS_IO) {
            bs_error_prefix(&cause, "cannot tell whether %s has moved to %s", volume->path, layout->path);
            bs_error_hint(&cause, "make the old path readable, unmount it, or run 'blockstore forget' on it");
            cause.errnum = 0; /* The error is about the old path, not this disk. */
            return bs_fail_with(err, &cause);
        }
        if (status != BS_OK || strcmp(old.tracked.layout.version.storage_id, volume->storage_id) != 0 ||
            strcmp(volume->path, layout->path) == 0)
            *out = volume;
    }
    return BS_OK;
}

static bs_status add_volume(struct plan *plan, bs_volume_info **out, bs_error *err)
{
    if (plan->catalog.volumes.count >= BS_MAX_VOLUMES)
        return bs_fail_hint(err, BS_LIMIT, "run 'blockstore forget' on those that are gone",
                            "an index holds at most %d volumes", BS_MAX_VOLUMES);
    if ((*out = BS_PUSH(&plan->catalog.volumes)) == NULL)
        return bs_fail_memory(err);
    (*out)->number = ++plan->catalog.last_volume;
    return BS_OK;
}

static bool set_text(char *field, size_t size, const char *text)
{
    bool differs = strcmp(field, text) != 0;
    snprintf(field, size, "%s", text);
    return differs;
}

static void set_status(struct plan *plan, bs_volume_info *volume, bs_volume_status status)
{
    plan->differs |= volume->status != status;
    volume->status = status;
}

bool bs_volume_describe(const bs_layout *layout, bs_volume_info *volume)
{
    char host[BS_NAME_SIZE] = "";
    gethostname(host, sizeof host - 1);
    bool created_here = strcmp(layout->version.creator, BS_CREATOR) == 0;
    bool has_node_uuid = layout->version.node[0] != '\0';
    bool differs = volume->layout != layout->version.layout || volume->created_here != created_here ||
                   volume->has_node_uuid != has_node_uuid;
    volume->has_node_uuid = has_node_uuid;
    volume->layout = layout->version.layout;
    volume->created_here = created_here;
    differs |= set_text(volume->storage_id, sizeof volume->storage_id, layout->version.storage_id);
    differs |= set_text(volume->node, sizeof volume->node, has_node_uuid ? layout->version.node : host);
    differs |= set_text(volume->path, sizeof volume->path, layout->path);
    return differs;
}

/* Matches the disk that was read to a volume. Its number stays 0 if the plan already has that volume. */
static bs_status identify(struct plan *plan, bs_volume_reading *reading, bs_error *err)
{
    bs_tracked_volume *tracked = &reading->tracked;
    bs_layout *layout = &tracked->layout;
    bs_volume_info *here = tracked_in_directory(plan, layout), *volume = here;
    if (here != NULL && bs_configured_has(&plan->configured, layout->path))
        BS_TRY(bs_configured_add_alias(&plan->configured, here->path, err));
    if (here != NULL && bs_tracked_volumes_find(&plan->volumes, here->number) != NULL)
        return BS_OK;
    if (here != NULL && here->layout != BS_LAYOUT_PLAIN && layout->version.layout == BS_LAYOUT_PLAIN)
        return bs_fail_hint(err, BS_NOT_FOUND,
                            "restore that file, or copy another volume's and give it a storageID of its own. "
                            "After 'blockstore forget', the directory is read as a plain folder",
                            "%s has lost its current/VERSION", layout->path);
    if (reading->lock_error.status != BS_OK)
        return bs_fail_with(err, &reading->lock_error);

    if (here == NULL || strcmp(here->storage_id, layout->version.storage_id) != 0) {
        BS_TRY(find_moved(plan, layout, &volume, err));
        /* A DataNode replaces an old-form storage id, so such a volume is identified by its path. */
        if (volume == NULL && here != NULL && !bs_storage_id_is_unique(here->storage_id))
            volume = here;
    }
    if (here != volume) {
        BS_TRY(bs_containers_check_change(plan->job->store->index, volume, err));
        BS_TRY(bs_containers_check_change(plan->job->store->index, here, err));
    }
    if (here != NULL)
        snprintf(layout->path, sizeof layout->path, "%s", here->path);
    if (here != NULL && here != volume)
        set_status(plan, here, BS_VOLUME_RETIRED);
    if (volume == NULL)
        BS_TRY(add_volume(plan, &volume, err));
    plan->differs |= bs_volume_describe(layout, volume);
    set_status(plan, volume, BS_VOLUME_ONLINE);
    plan->differs |= bs_configured_set_type(&plan->configured, volume);
    tracked->storage_type = volume->storage_type;
    tracked->number = volume->number;
    tracked->holder = bs_volume_refine_holder(plan->job->store, volume, tracked->holder);
    return BS_OK;
}

static bs_status add_tracked(struct plan *plan, bs_volume_reading *reading, bs_error *err)
{
    if (reading->layout_error.status != BS_OK)
        return bs_fail_with(err, &reading->layout_error);
    BS_TRY(identify(plan, reading, err));
    if (reading->tracked.number == 0)
        return BS_OK;
    bs_tracked_volume *slot = BS_PUSH(&plan->volumes);
    if (slot == NULL)
        return bs_fail_memory(err);
    *slot = reading->tracked;
    reading->tracked.layout = (bs_layout){ .device = slot->layout.device, .inode = slot->layout.inode };
    return BS_OK;
}

static bs_status plan_path(struct plan *plan, const char *path, bs_volume_reading *reading, bs_error *err)
{
    bs_error cause;
    bs_status status = bs_job_is_stalled(plan->job, 0, path) ? BS_OK : add_tracked(plan, reading, &cause);
    if (status == BS_OK)
        return BS_OK;
    const bs_volume_info *tracked = bs_volume_tracked_at(&plan->catalog, path);
    bool is_tracked = tracked != NULL;
    if (status == BS_NO_MEMORY || (status == BS_INVALID && !is_tracked))
        return bs_fail_with(err, &cause);

    struct absence *absence = BS_PUSH(&plan->absences);
    if (absence == NULL)
        return bs_fail_memory(err);
    bool is_offline = bs_volume_is_offline(&cause) &&
                      bs_containers_check_change(plan->job->store->index, tracked, &cause) == BS_OK;
    *absence = (struct absence){ is_offline ? BS_PROBLEM_OFFLINE : BS_PROBLEM_UNREADABLE, path, is_tracked,
                                 reading->is_unversioned, cause };
    if (is_offline && is_tracked && !absence->has_lost_version)
        bs_error_hint(&absence->cause,
                      "%s. 'blockstore dump --offline' lists what it held, and 'blockstore forget' "
                      "drops it for good",
                      cause.hint);
    return BS_OK;
}

static bs_status add_path(struct plan *plan, const char *path, bs_error *err)
{
    return bs_strings_contain(&plan->paths, path) || bs_strings_add(&plan->paths, path) ? BS_OK
                                                                                        : bs_fail_memory(err);
}

/* Two paths may resolve to one. */
static bs_status resolve_and_read_paths(struct plan *plan, bs_error *err)
{
    bs_strings given = plan->paths;
    plan->paths = (bs_strings){ 0 };
    bool was_configured[BS_MAX_DATA_DIRS] = { false };
    for (size_t i = 0; i < BS_MIN(given.count, BS_MAX_DATA_DIRS); i++)
        was_configured[i] = bs_strings_contain(&plan->configured.dirs.paths, given.items[i]);
    bs_status status = bs_resolve_volume_paths(plan->job, &given, err);
    for (size_t i = 0; i < BS_MIN(given.count, BS_MAX_DATA_DIRS) && status == BS_OK; i++)
        status = was_configured[i] ? bs_configured_add_alias(&plan->configured, given.items[i], err) : BS_OK;
    for (size_t i = 0; i < given.count && status == BS_OK; i++)
        status = bs_set_add(&plan->path_hashes, bs_path_hash(given.items[i]))
                     ? add_path(plan, given.items[i], err)
                     : bs_fail_memory(err);
    bs_strings_clear(&given);
    BS_TRY(status);
    if ((plan->readings = calloc(plan->paths.count + 1, sizeof *plan->readings)) == NULL)
        return bs_fail_memory(err);
    return bs_for_each_volume(plan->job, (const char *const *)plan->paths.items, plan->paths.count,
                              read_planned, plan, err);
}

static bs_status add_default_paths(struct plan *plan, bs_error *err)
{
    for (size_t i = 0; i < plan->configured.dirs.paths.count; i++)
        BS_TRY(add_path(plan, plan->configured.dirs.paths.items[i], err));

    BS_EACH (const bs_volume_info, volume, &plan->catalog.volumes)
        if (volume->status != BS_VOLUME_RETIRED)
            BS_TRY(add_path(plan, volume->path, err));
    if (plan->paths.count == 0)
        return bs_fail_hint(err, BS_NO_INDEX,
                            "name the volumes, or set HADOOP_CONF_DIR or -conf to the DataNode's site files",
                            "no volume is tracked or configured");
    return BS_OK;
}

static bs_status store_plan(bs_txn *txn, const struct plan *plan)
{
    if (txn->header.generation != plan->generation)
        return bs_fail_hint(txn->err, BS_BUSY, "try again", "others keep changing the list of volumes");
    BS_EACH (const bs_volume_info, planned, &plan->catalog.volumes)
        BS_TRY(bs_catalog_put_volume(txn, planned));
    return BS_OK;
}

static bs_status make_plan(struct plan *plan, const char *const *paths, size_t count, bs_error *err)
{
    const bs_store *store = plan->job->store;
    bs_index_header header;
    BS_TRY(bs_catalog_fetch(store->index, &plan->catalog, &header, err));
    plan->generation = header.generation;
    /* With named volumes, the configuration supplies only storage types, so an error in it is ignored. */
    bs_status status = bs_data_dirs_read(bs_job_conf(plan->job), &plan->configured.dirs, err);
    BS_TRY(count == 0 || status == BS_NO_MEMORY ? status : BS_OK);
    for (size_t i = 0; i < count; i++)
        BS_TRY(add_path(plan, paths[i], err));
    if (count == 0)
        BS_TRY(add_default_paths(plan, err));
    BS_TRY(resolve_and_read_paths(plan, err));
    BS_TRY(bs_configured_resolve(&plan->configured, plan->job, &plan->paths, err));
    for (size_t i = 0; i < plan->paths.count; i++)
        BS_TRY(plan_path(plan, plan->paths.items[i], &plan->readings[i], err));

    /* Only now is it known which of the absent volumes have merely moved. */
    BS_EACH (const struct absence, absence, &plan->absences) {
        bs_volume_info *volume = bs_volume_tracked_at(&plan->catalog, absence->path);
        if (volume != NULL && absence->problem == BS_PROBLEM_OFFLINE)
            set_status(plan, volume, BS_VOLUME_OFFLINE);
    }
    BS_EACH (const bs_tracked_volume, tracked, &plan->volumes)
        bs_containers_mark(store->index, bs_catalog_volume(&plan->catalog, tracked->number));
    if (!plan->differs)
        return BS_OK;
    bs_txn txn;
    BS_TRY(bs_txn_write(store->index, &txn, err));
    return bs_txn_end(&txn, store_plan(&txn, plan));
}

static bs_status apply_configuration(struct plan *plan, bool are_named, bs_error *err)
{
    bs_job *job = plan->job;
    BS_TRY(bs_configured_find_departed(&plan->configured, job, &plan->catalog,
                                       are_named ? &plan->paths : NULL, err));
    bs_dir_set_clear(&job->unversioned);
    BS_EACH (bs_tracked_volume, tracked, &plan->volumes)
        tracked->is_configured = bs_configured_has(&plan->configured, tracked->layout.path);
    for (size_t i = 0; i < plan->paths.count; i++) {
        const char *path = plan->paths.items[i];
        const bs_volume_info *volume = bs_volume_tracked_at(&plan->catalog, path);
        if (plan->readings[i].is_unversioned && bs_configured_has(&plan->configured, path))
            BS_TRY(bs_dir_set_add(&job->unversioned, volume != NULL ? volume->number : 0, path, err));
    }
    return BS_OK;
}

static void add_findings(const struct plan *plan)
{
    BS_EACH (const struct absence, absence, &plan->absences) {
        const bs_volume_info *volume = bs_volume_tracked_at(&plan->catalog, absence->path);
        bs_finding_data where = { .volume = volume != NULL ? volume->number : 0,
                                  .volume_path = absence->path,
                                  .directory = "",
                                  .has_lost_version = absence->has_lost_version };
        if (!absence->was_tracked || volume != NULL)
            bs_job_add_failure(plan->job, where, absence->problem, &absence->cause);
    }
    BS_EACH (const bs_volume_info, volume, &plan->catalog.volumes)
        if (volume->status == BS_VOLUME_RETIRED && bs_strings_contain(&plan->paths, volume->path))
            bs_job_add_finding(plan->job, &(bs_finding_data){ BS_PROBLEM_RETIRED, .is_warning = true,
                                                              volume->number, volume->path, "",
                                                              .expected_storage_id = volume->storage_id });
}

bs_status bs_tracked_volumes_open(bs_job *job, const char *const *paths, size_t count,
                                  bs_tracked_volumes *out, bs_error *err)
{
    bs_status status = BS_BUSY;
    *out = (bs_tracked_volumes){ 0 };
    for (int attempt = 0; attempt < ATTEMPTS && status == BS_BUSY; attempt++) {
        struct plan plan = { .job = job };
        if ((status = make_plan(&plan, paths, count, err)) == BS_OK &&
            (status = apply_configuration(&plan, count > 0, err)) == BS_OK) {
            add_findings(&plan);
            *out = plan.volumes;
        } else {
            bs_tracked_volumes_free(&plan.volumes);
        }
        for (size_t i = 0; plan.readings != NULL && i < plan.paths.count; i++)
            bs_layout_free(&plan.readings[i].tracked.layout);
        free(plan.readings);
        bs_set_free(&plan.path_hashes);
        free(plan.absences.items);
        bs_configured_free(&plan.configured);
        bs_strings_clear(&plan.paths);
        bs_catalog_free(&plan.catalog);
    }
    return status;
}

void bs_tracked_volumes_free(bs_tracked_volumes *volumes)
{
    BS_EACH (bs_tracked_volume, tracked, volumes)
        bs_layout_free(&tracked->layout);
    free(volumes->items);
    *volumes = (bs_tracked_volumes){ 0 };
}

bs_tracked_volume *bs_tracked_volumes_find(const bs_tracked_volumes *volumes, uint32_t number)
{
    BS_EACH (bs_tracked_volume, tracked, volumes)
        if (tracked->number == number)
            return tracked;
    return NULL;
}

bool bs_tracked_volumes_share_node(const bs_job *job, const bs_tracked_volume *left,
                                   const bs_tracked_volume *right)
{
    const char *left_id = bs_layout_node_id(&left->layout), *right_id = bs_layout_node_id(&right->layout);
    return left == right ||
           (!bs_job_has_departed(job, left->number) && !bs_job_has_departed(job, right->number) &&
            (left_id == NULL || right_id == NULL || strcmp(left_id, right_id) == 0));
}
