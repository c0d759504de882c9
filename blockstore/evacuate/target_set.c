#include "evacuate/target_set.h"

#include <blockstore/own.h>

#include "base/worker.h"
#include "core/configured_volumes.h"
#include "core/disk_call.h"

#include <inttypes.h>
#include <string.h>

enum {
    SPARE_BYTES = 1 << 20 /* For the directories and the rounding of sizes. */
};

/* The work on one path that was given as a target. */
struct candidate {
    const bs_layout *source;
    const char *path;
    bool creates;
    bool mixes_ram;   /* Of the source and this path, just one is configured as RAM_DISK. */
    bs_layout layout; /* Kept here, since the worker that reads it may be abandoned. */
};

static bs_status check_target(const bs_layout *source, const bs_layout *target, bs_error *err)
{
    static const char *const hint = "give another volume of the node, or an empty directory";
    if (target->device == source->device && target->inode == source->inode)
        return bs_fail_hint(err, BS_INVALID, hint, "%s is the source itself", target->path);
    if (target->version.layout == BS_LAYOUT_PLAIN)
        return bs_fail_hint(err, BS_INVALID, hint, "%s holds block files, and is not a volume", target->path);
    if (source->version.cluster_id[0] != '\0' &&
        strcmp(source->version.cluster_id, target->version.cluster_id) != 0)
        return bs_fail_hint(err, BS_INVALID, hint, "%s is of the cluster %s, and the source of %s",
                            target->path, target->version.cluster_id, source->version.cluster_id);
    return bs_volume_check_writable(target, err);
}

static bs_status create_like_source(const struct candidate *candidate, bs_error *err)
{
    bs_volume_options options = BS_VOLUME_OPTIONS_INIT;
    options.like = candidate->source->path;
    bs_status status = bs_volume_create(candidate->path, &options, err);
    if (status != BS_OK)
        bs_error_prefix(err, "cannot make a volume like the source");
    return status == BS_NOT_FOUND ? BS_INVALID : status;
}

static bs_status refuse_mixed_ram(bs_error *err)
{
    return bs_fail_hint(err, BS_INVALID,
                        "give a target that dfs.datanode.data.dir lists with the source's storage type",
                        "replicas are not copied between RAM_DISK and other storage types");
}

static bs_status check_or_create(void *payload, size_t index, bs_error *err)
{
    (void)index;
    struct candidate *candidate = payload;
    const char *path = candidate->path;
    bs_lock_holder holder;
    if (bs_path_within(path, candidate->source->path) != NULL)
        return bs_fail_hint(err, BS_INVALID, "give a directory on another disk", "%s %s", path,
                            strcmp(path, candidate->source->path) == 0 ? "is the source itself"
                                                                       : "lies inside the source");
    bs_status status = bs_layout_read(path, &candidate->layout, err);
    if (status == BS_NOT_FOUND && candidate->mixes_ram)
        return refuse_mixed_ram(err);
    if (status == BS_NOT_FOUND)
        return candidate->creates ? create_like_source(candidate, err) : BS_OK;
    BS_TRY(status);
    BS_TRY(check_target(candidate->source, &candidate->layout, err));
    BS_TRY(bs_lock_query(path, &holder, err));
    return holder == BS_HOLDER_NONE ? BS_OK : bs_lock_refusal(path, holder, err);
}

static bool mixes_ram(const bs_target_set *targets, bs_storage_type type)
{
    return (type == BS_STORAGE_RAM_DISK) != (targets->source->storage_type == BS_STORAGE_RAM_DISK);
}

/* One at a time, since a path may be given twice, or lie inside another. */
static bs_status check_paths(const bs_target_set *targets, const bs_configured_volumes *configured,
                             const bs_strings *paths, bool creates, bs_error *err)
{
    BS_EACH (char *const, path, paths) {
        struct candidate candidate = { &targets->source->layout, *path, creates,
                                       mixes_ram(targets, bs_configured_type(configured, *path)) };
        bs_status status =
            bs_for_each_volume(targets->job, &candidate.path, 1, check_or_create, &candidate, err);
        bs_layout_free(&candidate.layout);
        BS_TRY(status);
    }
    return BS_OK;
}

/* All paths are checked before any is created, so that a refusal changes nothing. */
static bs_status check_and_create(const bs_target_set *targets, const bs_strings *paths, bs_error *err)
{
    bs_configured_volumes configured = { 0 };
    bs_status status = bs_data_dirs_read(bs_job_conf(targets->job), &configured.dirs, err);
    if (status != BS_NO_MEMORY) /* As in any job with named volumes, a bad setting only gives no types. */
        status = bs_configured_resolve(&configured, targets->job, paths, err);
    if (status == BS_OK)
        status = check_paths(targets, &configured, paths, false, err);
    if (status == BS_OK)
        status = check_paths(targets, &configured, paths, true, err);
    bs_configured_free(&configured);
    return status;
}

static bs_status track_paths(bs_target_set *targets, bs_strings *paths, bs_error *err)
{
    bs_job *job = targets->job;
    if (!bs_strings_add_all(paths, job->options.volumes, job->options.volume_count))
        return bs_fail_memory(err);
    BS_TRY(bs_resolve_volume_paths(job, paths, err));
    BS_TRY(check_and_create(targets, paths, err));
    BS_TRY(bs_tracked_volumes_open(job, (const char *const *)paths->items, paths->count, &targets->volumes,
                                   err));
    return targets->volumes.count > 0 ? BS_OK : bs_fail(err, BS_IO, "no target can be read");
}

/* A replica on RAM_DISK is gone after a reboot, and may lack the CRCs that any other volume needs. */
static bs_status separate_ram_disks(bs_target_set *targets, bs_error *err)
{
    size_t kept = 0;
    BS_EACH (bs_tracked_volume, volume, &targets->volumes) {
        if (!mixes_ram(targets, volume->storage_type)) {
            targets->volumes.items[kept++] = *volume;
            continue;
        }
        bs_log_printf(&targets->job->store->log, BS_LOG_WARNING,
                      "%s gets no copies, because %s a RAM_DISK volume", volume->layout.path,
                      volume->storage_type == BS_STORAGE_RAM_DISK ? "it is" : "the source is");
        bs_layout_free(&volume->layout);
    }
    targets->volumes.count = kept;
    return kept > 0 ? BS_OK : refuse_mixed_ram(err);
}

bs_status bs_target_set_open(bs_job *job, const bs_tracked_volume *source, bs_target_set *out, bs_error *err)
{
    bs_strings paths = { 0 };
    out->job = job;
    out->source = source;
    BS_TRY(bs_cache_settings_read(job->store->conf, &out->cache_settings, err));
    bs_status status = track_paths(out, &paths, err);
    bs_strings_clear(&paths);
    BS_TRY(status);
    BS_TRY(separate_ram_disks(out, err));

    if ((out->items = calloc(out->volumes.count + 1, sizeof *out->items)) == NULL)
        return bs_fail_memory(err);
    BS_EACH (const bs_tracked_volume, volume, &out->volumes) {
        const bs_layout *layout = &volume->layout;
        bs_target_volume *target = &out->items[out->count++];
        bs_target_volume_init(target, volume, out->cache_settings.root);
        BS_TRY(bs_reserve_read(job->store->conf, layout->path, volume->storage_type, &target->reserve, err));
        if (layout->owner != source->layout.owner)
            bs_log_printf(&job->store->log, BS_LOG_WARNING,
                          "%s belongs to the user %u, and the source to %u; the DataNode must own the copies",
                          layout->path, layout->owner, source->layout.owner);
    }
    return bs_target_set_each(out, bs_target_volume_lock, err);
}

void bs_target_set_close(bs_target_set *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        bs_target_volume_close(&targets->items[i]);
    free(targets->items);
    bs_tracked_volumes_free(&targets->volumes);
}

bool bs_target_has_stalled(const bs_target_set *targets, const bs_target_volume *target)
{
    return bs_job_is_stalled(targets->job, target->volume->number, target->volume->layout.path);
}

size_t bs_target_set_count_stalled(const bs_target_set *targets)
{
    size_t count = 0;
    BS_EACH (const bs_target_volume, target, targets)
        count += bs_target_has_stalled(targets, target);
    return count;
}

bs_target_volume *bs_target_set_find(const bs_target_set *targets, uint32_t volume)
{
    BS_EACH (bs_target_volume, target, targets)
        if (target->volume->number == volume)
            return bs_target_has_stalled(targets, target) ? NULL : target;
    return NULL;
}

struct loop {
    const bs_target_set *targets;
    bs_target_fn *work;
};

/* The failure stays with the target, since returning it would end the work on the others. */
static bs_status work_on_target(void *payload, size_t index, bs_error *err)
{
    (void)err;
    const struct loop *loop = payload;
    bs_target_volume *target = &loop->targets->items[index];
    if (bs_target_has_stalled(loop->targets, target))
        return BS_OK;
    bs_error cause;
    bs_target_volume_guard(target);
    bs_status status = loop->work(target, &cause);
    if (status != BS_OK) {
        target->failure = cause;
        target->failure.status = status;
    }
    return BS_OK;
}

bs_status bs_target_set_each(bs_target_set *targets, bs_target_fn *work, bs_error *err)
{
    bs_job uncancelled = BS_JOB(.store = targets->job->store);
    bs_status status = bs_for_each_tracked_volume(&uncancelled, &targets->volumes, work_on_target,
                                                  &(struct loop){ targets, work }, err);
    BS_EACH (bs_target_volume, target, targets) {
        const bs_tracked_volume *volume = target->volume;
        if (bs_job_is_stalled(&uncancelled, volume->number, volume->layout.path))
            bs_job_add_stall(targets->job, volume->number, volume->layout.path);
        if (status == BS_OK && target->failure.status != BS_OK)
            status = bs_fail_with(err, &target->failure);
        target->failure.status = BS_OK;
    }
    bs_job_finish(&uncancelled);
    return status;
}

/* A directory that no configuration has named yet is most likely the source's replacement. */
static bool has_source_type(const bs_target_set *targets, const bs_target_volume *target)
{
    bs_storage_type type = target->volume->storage_type, wanted = targets->source->storage_type;
    return type == BS_STORAGE_UNKNOWN || type == (wanted != BS_STORAGE_UNKNOWN ? wanted : BS_STORAGE_DISK);
}

static bs_status fail_without_target(const bs_target_set *targets, int64_t bytes, bs_error *err)
{
    static const char *const hint = "run it again with one more target; what has been copied is kept";
    bool has_reserve = false;
    BS_EACH (const bs_target_volume, target, targets)
        has_reserve |= target->reserved_bytes > 0;
    if (bs_target_set_count_stalled(targets) == targets->count)
        return bs_fail_hint(err, BS_IO, hint, "no target answers");
    return bs_fail_hint(err, BS_NO_SPACE, hint, "no target has room for a replica of %" PRId64 " bytes%s",
                        bytes, has_reserve ? ", beyond what dfs.datanode.du.reserved keeps free" : "");
}

bs_status bs_target_set_choose(bs_target_set *targets, const bs_block_tree *tree, int64_t bytes,
                               bs_target_volume **out, bs_error *err)
{
    bs_target_volume *best = NULL;
    int64_t best_room = 0;
    BS_EACH (bs_target_volume, target, targets) {
        if (bs_target_has_stalled(targets, target) ||
            bs_layout_tree(&target->volume->layout, tree->pool, tree->kind) == NULL)
            continue;
        int64_t room = bs_target_volume_room(target);
        int order = best != NULL ? has_source_type(targets, target) - has_source_type(targets, best) : 1;
        if (room > bytes + bytes / 64 + SPARE_BYTES && (order > 0 || (order == 0 && room > best_room))) {
            best = target;
            best_room = room;
        }
    }
    if (best == NULL)
        return fail_without_target(targets, bytes, err);
    if (!has_source_type(targets, best) && !atomic_exchange(&targets->has_warned_of_type, true))
        bs_log_printf(&targets->job->store->log, BS_LOG_WARNING,
                      "no target of the source's storage type has room, so copies go to %s; 'hdfs mover' can "
                      "later move them to the type that their policy asks for",
                      best->volume->layout.path);
    *out = best;
    return BS_OK;
}
