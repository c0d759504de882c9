#include "evacuate/target.h"

#include "base/worker.h"
#include "volume/disk_replica.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static char *folder_path(const bs_target_volume *target, const char *name, const char *pool,
                         char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%.*s/" BS_EVACUATION_FOLDER "/%s%s%s", BS_MAX_VOLUME_PATH,
             target->volume->layout.path, name, pool[0] != '\0' ? "/" : "", pool);
    return out;
}

static char *incoming_path(const bs_target_volume *target, uint64_t serial, bool is_meta, char out[PATH_MAX])
{
    char name[32];
    snprintf(name, sizeof name, "%" PRIu64 "%s", serial, is_meta ? BS_META_EXTENSION : "");
    return folder_path(target, "incoming", name, out);
}

static char *block_file_path(const char *directory, const bs_block *block, bs_file_kind kind,
                             char out[PATH_MAX])
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_path_join(out, directory,
                 bs_block_file_name(&(bs_block_file){ block->id, block->genstamp, kind }, name));
    return out;
}

void bs_target_volume_init(bs_target_volume *target, const bs_tracked_volume *volume, const char *cache_root)
{
    *target = (bs_target_volume){ volume,        cache_root,        .top.fd = -1,
                                  .lock_fd = -1, .incoming_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
}

const char *bs_target_volume_guard(const bs_target_volume *target)
{
    return bs_worker_guard_writes(target->volume->layout.path, target->volume->layout.device);
}

bs_status bs_target_volume_lock(bs_target_volume *target, bs_error *err)
{
    const bs_layout *layout = &target->volume->layout;
    bs_fs_size size = { 0 };
    BS_TRY(bs_volume_open_and_hold(layout, &target->top, &target->lock_fd, err));
    BS_TRY(bs_check_errno(bs_fs_measure(target->top.fd, &size), "measure", layout->path, err));
    target->reserved_bytes = bs_reserve_bytes(&target->reserve, size.capacity_bytes);
    return BS_OK;
}

bs_status bs_target_volume_prepare(bs_target_volume *target, bs_error *err)
{
    char incoming[PATH_MAX];
    folder_path(target, "incoming", "", incoming);
    BS_TRY(bs_volume_prepare(&target->volume->layout, &target->top, target->cache_root, err));
    BS_TRY(bs_volume_fd_make_path(&target->top, incoming, err));
    BS_TRY(bs_volume_fd_empty(&target->top, incoming, err));
    target->incoming_fd = bs_volume_fd_open_directory(&target->top, incoming);
    bs_worker_forget_descriptor(target->incoming_fd);
    return bs_check_errno(target->incoming_fd, "open", incoming, err);
}

int64_t bs_target_volume_room(const bs_target_volume *target)
{
    const char *guarded = bs_target_volume_guard(target);
    int64_t space = bs_fs_space(target->top.fd);
    bs_worker_guard(guarded);
    return space > target->reserved_bytes ? space - target->reserved_bytes - target->promised_bytes : 0;
}

bs_status bs_incoming_file_create(bs_target_volume *target, uint64_t serial, bool is_meta,
                                  const struct stat *original, bs_incoming_file *out, bs_error *err)
{
    return bs_volume_fd_create(&target->top, incoming_path(target, serial, is_meta, out->path),
                               0666 | (original->st_mode & S_ISVTX), &out->fd, err);
}

bs_status bs_incoming_file_finish(const bs_target_volume *target, bs_incoming_file *file,
                                  const struct stat *original, bs_error *err)
{
    bs_fs_close(file->fd);
    file->fd = -1;
    return bs_check_errno(bs_fs_set_mtime(target->incoming_fd, bs_path_name(file->path), original->st_mtim),
                          "set the time of", file->path, err);
}

void bs_incoming_file_discard(const bs_target_volume *target, bs_incoming_file *file)
{
    if (file->fd < 0)
        return;
    bs_fs_close(file->fd);
    file->fd = -1;
    bs_fs_unlink(target->incoming_fd, bs_path_name(file->path), 0); /* Or else the finish deletes it. */
}

bs_status bs_target_volume_submit(bs_target_volume *target, const bs_incoming_copy *copy, bs_error *err)
{
    pthread_mutex_lock(&target->lock);
    bs_incoming_copy *slot = BS_PUSH(&target->submitted);
    if (slot != NULL)
        *slot = *copy;
    pthread_mutex_unlock(&target->lock);
    return slot != NULL ? BS_OK : bs_fail_memory(err);
}

static char *directory_of(const bs_target_volume *target, const bs_incoming_copy *copy, char out[PATH_MAX])
{
    char within[PATH_MAX];
    if (copy->place != BS_PLACE_LIVE)
        return folder_path(target, copy->place == BS_PLACE_DAMAGED ? "damaged" : "superseded",
                           copy->tree->pool, out);
    bs_id_to_block_dir(copy->tree, copy->block.id, within);
    bs_path_join(out, target->volume->layout.path, within);
    return out;
}

/* A data file is never replaced. A later run may get less of a damaged replica than the first did. */
static bs_status move_into_place(bs_target_volume *target, bs_incoming_copy *copy, char made[PATH_MAX],
                                 bs_error *err)
{
    char directory[PATH_MAX], from[PATH_MAX], data[PATH_MAX], meta[PATH_MAX];
    ino_t occupant;
    if (strcmp(directory_of(target, copy, directory), made) != 0)
        BS_TRY(bs_volume_fd_make_path_unsynced(&target->top, directory, err));
    bs_path_join(made, directory, "");
    block_file_path(directory, &copy->block, BS_FILE_DATA, data);
    block_file_path(directory, &copy->block, BS_FILE_META, meta);
    BS_TRY(bs_volume_fd_find(&target->top, copy->lacks_data ? meta : data, &occupant, err));
    if (occupant != 0 && copy->place == BS_PLACE_LIVE)
        return bs_fail_hint(err, BS_IO, "run 'blockstore check' on the target", "%s is in the way of a copy",
                            data);
    if (occupant != 0)
        return BS_OK;

    if (copy->meta != BS_FILE_OTHER)
        BS_TRY(bs_volume_fd_rename(&target->top, incoming_path(target, copy->serial, true, from), meta, err));
    if (copy->lacks_data)
        return BS_OK;
    BS_TRY(bs_volume_fd_rename(&target->top, incoming_path(target, copy->serial, false, from), data, err));
    target->copied += copy->place == BS_PLACE_LIVE;
    target->copied_bytes += copy->place == BS_PLACE_LIVE ? copy->block.length : 0;
    return BS_OK;
}

static bs_status sync_volume(const bs_target_volume *target, bs_error *err)
{
    return bs_check_errno(bs_fs_sync_all(target->top.fd), "sync", target->volume->layout.path, err);
}

/* Brings the copies of one directory together. */
static int compare_directories(const void *left_copy, const void *right_copy)
{
    const bs_incoming_copy *left = left_copy, *right = right_copy;
    uint64_t mask = bs_block_dir_mask(left->tree);
    return left->tree != right->tree
               ? BS_COMPARE(left->tree, right->tree)
               : BS_COMPARE((uint64_t)left->block.id & mask, (uint64_t)right->block.id & mask);
}

bs_status bs_target_volume_commit(bs_target_volume *target, bs_error *err)
{
    bs_incoming_copies *batch = &target->committing;
    pthread_mutex_lock(&target->lock);
    *batch = target->submitted;
    target->submitted = (bs_incoming_copies){ 0 };
    pthread_mutex_unlock(&target->lock);

    char made[PATH_MAX] = "";
    bs_status synced = batch->count > 0 ? sync_volume(target, err) : BS_OK, status = synced;
    BS_SORT(batch, compare_directories);
    /* The source may not give these again, so one failure does not hold back the rest. */
    for (; target->next_to_commit < batch->count && synced == BS_OK; target->next_to_commit++) {
        bs_status moved = move_into_place(target, &batch->items[target->next_to_commit], made,
                                          status == BS_OK ? err : NULL);
        status = status == BS_OK ? moved : status;
    }
    free(batch->items);
    *batch = (bs_incoming_copies){ 0 };
    target->next_to_commit = 0;
    return status;
}

const bs_incoming_copy *bs_target_volume_take_uncommitted(bs_target_volume *target)
{
    if (target->next_to_commit < target->committing.count)
        return &target->committing.items[target->next_to_commit++];
    return target->submitted.count > 0 ? &target->submitted.items[--target->submitted.count] : NULL;
}

/* The meta goes first, so that a crash leaves data that the next run sets aside, and no second meta. */
bs_status bs_target_volume_set_aside(const bs_target_volume *target, const bs_replica_location *replica,
                                     bs_error *err)
{
    char here[PATH_MAX], aside[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
    const bs_record *record = &replica->record;
    bs_location_path(replica, here);
    BS_TRY(
        bs_volume_fd_make_path(&target->top, folder_path(target, "superseded", replica->pool, aside), err));
    if (record->meta != BS_FILE_OTHER)
        BS_TRY(bs_volume_fd_rename(&target->top, block_file_path(here, &record->block, record->meta, from),
                                   block_file_path(aside, &record->block, record->meta, to), err));
    return bs_volume_fd_rename(&target->top, block_file_path(here, &record->block, BS_FILE_DATA, from),
                               block_file_path(aside, &record->block, BS_FILE_DATA, to), err);
}

bs_status bs_target_volume_finish(bs_target_volume *target, bs_error *err)
{
    char path[PATH_MAX];
    bs_status status = bs_target_volume_commit(target, err);
    if (status == BS_OK)
        status = bs_volume_fd_empty(&target->top, folder_path(target, "incoming", "", path), err);
    if (status == BS_OK) { /* The folder around incoming/ stays if it holds anything else. */
        bs_volume_fd_rmdir(&target->top, path);
        bs_path_up(path);
        bs_volume_fd_rmdir(&target->top, path);
    }
    bs_status synced = sync_volume(target, status == BS_OK ? err : NULL);
    return status == BS_OK ? synced : status;
}

void bs_target_volume_close(bs_target_volume *target)
{
    bs_lock_release(target->lock_fd, false);
    bs_fs_close(target->incoming_fd);
    bs_fs_close(target->top.fd);
    free(target->submitted.items);
    free(target->committing.items);
    pthread_mutex_destroy(&target->lock);
}
