#include "watch/inotify.h"

#include "core/disk_call.h"
#include "index/directories.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR |
             IN_EXCL_UNLINK,
    MAX_READS = 64, /* Per call, so that a flood of events cannot delay the commit forever. */
};

bs_inotify bs_inotify_open(const bs_log *log)
{
    bs_inotify inotify = { .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
    if (inotify.fd >= 0)
        return inotify;
    bs_error cause;
    bs_error_set(&cause, BS_IO, errno, "cannot use inotify");
    bs_log_printf(
        log, BS_LOG_WARNING,
        "%s; changes show only in timed scans until you raise the sysctl fs.inotify.max_user_instances "
        "(or ulimit -n) and start again",
        cause.message);
    return inotify;
}

void bs_inotify_close(bs_inotify *inotify)
{
    BS_EACH (bs_watched_dir, watched, &inotify->watched)
        free(watched->dir_ref.path);
    free(inotify->watched.items);
    bs_dir_set_clear(&inotify->new_directories);
    bs_fs_close(inotify->fd);
}

static int compare_descriptor(const void *descriptor, const void *watched)
{
    return BS_COMPARE(*(const int *)descriptor, ((const bs_watched_dir *)watched)->descriptor);
}

static bs_watched_dir *find(const bs_inotify *inotify, int descriptor)
{
    size_t count = inotify->watched.count;
    return count > 0 ? bsearch(&descriptor, inotify->watched.items, count, sizeof(bs_watched_dir),
                               compare_descriptor)
                     : NULL;
}

/* Descriptors rise until they wrap around, so a new one nearly always belongs at the end. */
static bs_watched_dir *find_or_add(bs_inotify *inotify, int descriptor)
{
    bs_watched_dir *slot = find(inotify, descriptor);
    if (slot != NULL || (slot = BS_PUSH(&inotify->watched)) == NULL)
        return slot;
    for (; slot > inotify->watched.items && slot[-1].descriptor > descriptor; slot--)
        *slot = slot[-1];
    *slot = (bs_watched_dir){ descriptor };
    return slot;
}

static void drop_obsolete(bs_inotify *inotify)
{
    size_t kept = 0;
    BS_EACH (bs_watched_dir, watched, &inotify->watched) {
        if (watched->is_obsolete) {
            inotify_rm_watch(inotify->fd, watched->descriptor);
            free(watched->dir_ref.path);
        } else {
            inotify->watched.items[kept++] = *watched;
        }
    }
    inotify->watched.count = kept;
}

static void record_failure(bs_inotify *inotify, int errnum)
{
    inotify->has_gaps |= errnum != 0 && errnum != ENOENT && errnum != ENOTDIR;
}

/* `path` is the absolute path of `dir_ref`. */
static bs_status watch(bs_inotify *inotify, const bs_dir_ref *dir_ref, const char *path,
                       const bs_block_tree *tree, bs_error *err)
{
    bool is_top = strcmp(dir_ref->path, tree->path) == 0, grows = tree->kind != BS_TREE_FINALIZED;
    uint32_t events = EVENTS | (is_top ? 0U : IN_DONT_FOLLOW) | (grows ? 0U : IN_MODIFY);
    int descriptor = inotify->fd >= 0 ? bs_fs_watch(inotify->fd, path, events) : -ENOSPC;
    if (descriptor < 0) {
        inotify->past_limit += descriptor == -ENOSPC;
        record_failure(inotify, -descriptor);
        return BS_OK;
    }
    char *copy = strdup(dir_ref->path);
    bs_watched_dir *watched = copy != NULL ? find_or_add(inotify, descriptor) : NULL;
    if (watched == NULL) {
        free(copy);
        return bs_fail_memory(err);
    }
    free(watched->dir_ref.path);
    *watched = (bs_watched_dir){ descriptor, { dir_ref->volume, copy }, is_top, grows, watched->has_changed };
    return BS_OK;
}

static bs_status add_child(bs_dir_set *dir_set, const bs_dir_ref *parent, const char *name, bs_error *err)
{
    char path[PATH_MAX];
    bs_path_join(path, parent->path, name);
    /* The scan of the parent reports a path that is too long. */
    return strlen(path) <= BS_MAX_DIRECTORY_PATH ? bs_dir_set_add(dir_set, parent->volume, path, err) : BS_OK;
}

static bs_status add_children(bs_inotify *inotify, bs_dir_set *dir_set, const bs_dir_ref *parent,
                              const char *path, bs_error *err)
{
    /* A link count of 2 means no subdirectories, which saves reading the names of all the blocks. */
    struct stat info;
    if (bs_fs_stat(AT_FDCWD, path, &info, 0) == 0 && info.st_nlink == 2)
        return BS_OK;
    bs_dir_reader reader = { .fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0) };
    bs_status status = BS_OK;
    for (const struct dirent64 *entry;
         reader.fd >= 0 && status == BS_OK && (entry = bs_dir_next(&reader)) != NULL;)
        if (entry->d_type == DT_DIR)
            status = add_child(dir_set, parent, entry->d_name, err);
    record_failure(inotify, reader.fd < 0 ? -reader.fd : reader.errnum);
    bs_fs_close(reader.fd);
    return status;
}

struct recursion {
    bs_inotify *inotify;
    bs_job *job;
    const bs_tracked_volumes *volumes;
    bs_dir_set *dir_set;
    size_t next;
};

static bs_status watch_remaining(void *payload, bs_error *err)
{
    struct recursion *recursion = payload;
    for (; recursion->next < recursion->dir_set->count; recursion->next++) {
        bs_dir_ref dir_ref = recursion->dir_set->items[recursion->next];
        const bs_tracked_volume *volume = bs_tracked_volumes_find(recursion->volumes, dir_ref.volume);
        bs_block_tree tree = volume != NULL ? bs_layout_tree_of(&volume->layout, dir_ref.path)
                                            : (bs_block_tree){ BS_TREE_NONE };
        char path[PATH_MAX];
        if (volume == NULL || !bs_block_tree_is_live(&tree) ||
            !bs_path_join(path, volume->layout.path, dir_ref.path) ||
            bs_enter_volume(recursion->job, volume->layout.path, NULL) != BS_OK)
            continue;
        BS_TRY(watch(recursion->inotify, &dir_ref, path, &tree, err));
        BS_TRY(add_children(recursion->inotify, recursion->dir_set, &dir_ref, path, err));
    }
    return BS_OK;
}

/* Watches the directories in `dir_set` and all below them, which are added to the set. Each is watched before
 * it is listed, so a new subdirectory shows in the listing, in an event, or in both. */
static bs_status watch_recursively(bs_inotify *inotify, bs_job *job, const bs_tracked_volumes *volumes,
                                   bs_dir_set *dir_set, bs_error *err)
{
    return dir_set->count > 0 ? bs_call_guarded(job, watch_remaining,
                                                &(struct recursion){ inotify, job, volumes, dir_set }, err)
                              : BS_OK;
}

bs_status bs_inotify_watch_all(bs_inotify *inotify, bs_job *job, const bs_tracked_volumes *volumes,
                               bs_error *err)
{
    BS_EACH (bs_watched_dir, watched, &inotify->watched)
        watched->is_obsolete = true;
    inotify->has_overflowed = inotify->has_gaps = false;
    inotify->past_limit = 0;

    bs_dir_set dir_set = { 0 };
    bs_status status = BS_OK;
    BS_EACH (const bs_tracked_volume, volume, volumes)
        for (size_t i = 0; status == BS_OK && i < volume->layout.trees.count; i++)
            status = bs_dir_set_add(&dir_set, volume->number, volume->layout.trees.items[i].path, err);
    if (status == BS_OK)
        status = watch_recursively(inotify, job, volumes, &dir_set, err);
    bs_dir_set_clear(&dir_set);
    drop_obsolete(inotify);
    inotify->needs_full_scan = status != BS_OK;
    return status;
}

static void handle_event(bs_inotify *inotify, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        inotify->has_events = inotify->has_overflowed = inotify->needs_full_scan = true;
        return;
    }
    bs_watched_dir *watched = find(inotify, event->wd);
    if (watched == NULL)
        return;
    inotify->has_events = watched->has_changed = true;
    watched->is_obsolete |= (event->mask & IN_IGNORED) != 0;
    /* A moved directory keeps its inotify watches, and no event is sent for its contents. */
    if ((event->mask & (IN_MOVE_SELF | IN_UNMOUNT)) || (watched->is_top && watched->is_obsolete))
        inotify->needs_full_scan = true;
    /* A chmod may have made a directory readable that could not be watched before. */
    bool has_arrived =
        (event->mask & IN_ISDIR) && (event->mask & (IN_CREATE | IN_MOVED_TO | IN_ATTRIB)) && event->len > 0;
    if (has_arrived && add_child(&inotify->new_directories, &watched->dir_ref, event->name, NULL) != BS_OK)
        inotify->needs_full_scan = true;
}

void bs_inotify_read(bs_inotify *inotify)
{
    _Alignas(struct inotify_event) char buffer[32768];
    ssize_t size;
    for (int reads = 0;
         inotify->fd >= 0 && reads < MAX_READS && (size = read(inotify->fd, buffer, sizeof buffer)) > 0;
         reads++)
        for (const char *next = buffer; next < buffer + size;) {
            const struct inotify_event *event = (const void *)next;
            handle_event(inotify, event);
            next += sizeof *event + event->len;
        }
}

bs_status bs_inotify_drain_changed(bs_inotify *inotify, bs_job *job, const bs_tracked_volumes *volumes,
                                   bs_dir_set *out, bs_error *err)
{
    if (!inotify->has_events)
        return BS_OK;
    BS_EACH (bs_watched_dir, watched, &inotify->watched) {
        if (watched->has_changed)
            BS_TRY(bs_dir_set_add(out, watched->dir_ref.volume, watched->dir_ref.path, err));
        watched->has_changed = false;
    }
    drop_obsolete(inotify);

    bs_dir_set_sort_unique(&inotify->new_directories);
    BS_TRY(watch_recursively(inotify, job, volumes, &inotify->new_directories, err));
    BS_TRY(bs_dir_set_merge(out, &inotify->new_directories, err));
    bs_dir_set_clear(&inotify->new_directories);
    inotify->has_events = false;
    return BS_OK;
}

bs_status bs_inotify_list_growing(const bs_inotify *inotify, bs_dir_set *out, bs_error *err)
{
    BS_EACH (const bs_watched_dir, watched, &inotify->watched)
        if (watched->grows)
            BS_TRY(bs_dir_set_add(out, watched->dir_ref.volume, watched->dir_ref.path, err));
    return BS_OK;
}
