#include "write/write_dir.h"

#include "index/directories.h"
#include "volume/dir_signature.h"

#include <errno.h>
#include <search.h>
#include <stdatomic.h>
#include <string.h>

/* The first field of a bs_write_dir is its key. */
static int compare_dirs(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bs_write_dir *add(bs_owned_volume *volume, const bs_block_tree *tree, const char *within)
{
    char path[PATH_MAX];
    bs_path_join(path, volume->layout.path, within);
    bs_write_dir *dir = malloc(sizeof *dir + strlen(path) + 1);
    if (dir == NULL)
        return NULL;
    *dir = (bs_write_dir){ .volume = volume, .tree = tree, .lock = PTHREAD_MUTEX_INITIALIZER };
    memcpy(dir->path, path, strlen(path) + 1);
    dir->within = bs_volume_fd_relative(&volume->top, dir->path);
    dir->place_number = --volume->dataset->last_place_number;
    dir->writes = bs_write_tracker_directory(&volume->dataset->store->tracker, volume->number, within);
    if (dir->writes != NULL && tsearch(dir, &volume->dirs, compare_dirs) != NULL)
        return dir;
    free(dir);
    return NULL;
}

bs_status bs_write_dir_get(bs_owned_volume *volume, const bs_block_tree *tree, const char *within,
                           bs_write_dir **out, bs_error *err)
{
    pthread_mutex_lock(&volume->dataset->lock);
    bs_write_dir **found = tfind(&within, &volume->dirs, compare_dirs);
    *out = found != NULL ? *found : add(volume, tree, within);
    pthread_mutex_unlock(&volume->dataset->lock);
    return *out != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_write_dir_for_block(bs_owned_volume *volume, const char *pool, bs_block_tree_kind kind,
                                 int64_t id, bs_write_dir **out, bs_error *err)
{
    char within[PATH_MAX];
    const bs_block_tree *tree = bs_owned_volume_tree(volume, pool, kind);
    if (tree == NULL)
        return bs_fail(err, BS_READ_ONLY, "%s has no pool %s that can be written", volume->layout.path, pool);
    bs_id_to_block_dir(tree, id, within);
    return bs_write_dir_get(volume, tree, within, out, err);
}

bs_status bs_write_dir_sibling(const bs_write_dir *dir, bs_block_tree_kind kind, int64_t id,
                               bs_write_dir **out, bs_error *err)
{
    return bs_write_dir_for_block(dir->volume, dir->tree->pool, kind, id, out, err);
}

void bs_write_dir_free(void *dir)
{
    pthread_mutex_destroy(&((bs_write_dir *)dir)->lock);
    free(dir);
}

static uint64_t recorded_signature(const bs_write_dir *dir)
{
    bs_txn txn;
    bs_directory directory;
    if (bs_txn_read(dir->volume->dataset->store->index, &txn, NULL) != BS_OK)
        return 0;
    bs_status status =
        bs_txn_end(&txn, bs_directory_find(&txn, dir->volume->number, dir->within, &directory));
    return status == BS_OK ? directory.dir_signature : 0;
}

/* Our next signature must not hide a change that another program has made since the last signature. */
static void check_signature(bs_write_dir *dir)
{
    struct stat info;
    uint64_t last_signature = atomic_exchange(&dir->dir_signature, 0);
    dir->exists = bs_volume_fd_stat(&dir->volume->top, dir->path, &info) == 0;
    uint64_t now = dir->exists ? bs_dir_signature(&info) : 0;
    dir->index_is_current = dir->exists && (now == last_signature || now == recorded_signature(dir));
}

bs_status bs_write_dir_begin(bs_write_dir *dir, bs_error *err)
{
    BS_TRY(bs_owned_volume_ref(dir->volume, err));
    pthread_mutex_lock(&dir->lock);
    if (dir->writes->active++ == 0 && dir->tree->kind == BS_TREE_FINALIZED)
        check_signature(dir);
    pthread_mutex_unlock(&dir->lock);
    return BS_OK;
}

static bs_status make(bs_write_dir *dir, bs_error *err)
{
    bs_owned_volume *volume = dir->volume;
    struct stat info;
    bool is_new = bs_volume_fd_stat(&volume->top, dir->path, &info) == -ENOENT;
    int result = bs_layout_stat_version(&volume->layout, volume->top.fd, dir->tree);
    if (result < 0) /* Do not recreate directories on a volume that has been wiped. */
        return bs_fail_errno(err, -result, "cannot find the VERSION of %s in %s", dir->tree->pool,
                             volume->layout.path);
    bs_status status = bs_owned_volume_make_path(volume, dir->path, err);
    dir->exists = status == BS_OK;
    dir->index_is_current = dir->exists && is_new;
    return status;
}

bs_status bs_write_dir_create(bs_write_dir *dir, bs_error *err)
{
    if (dir->tree->kind != BS_TREE_FINALIZED) /* The others were created when the volume was added. */
        return BS_OK;
    pthread_mutex_lock(&dir->lock);
    assert(dir->writes->active > 0);
    bs_status status = dir->exists ? BS_OK : make(dir, err);
    pthread_mutex_unlock(&dir->lock);
    return status;
}

static void queue_signature(bs_write_dir *dir)
{
    struct stat info;
    const bs_volume_fd *top = &dir->volume->top;
    if (dir->index_is_current && !dir->host_writes_here) {
        bs_parent parent = bs_volume_fd_open_parent(top, dir->path);
        if (parent.fd >= 0 && bs_fs_stat(parent.fd, parent.name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            dir->dir_signature = bs_dir_backdate(parent.fd, parent.name, &info);
        bs_volume_fd_close_parent(top, parent);
    }

    bs_dataset *dataset = dir->volume->dataset;
    pthread_mutex_lock(&dataset->lock);
    if (!dir->is_queued) {
        dir->is_queued = true;
        dir->next_pending = dataset->pending_signatures;
        dataset->pending_signatures = dir;
    }
    pthread_mutex_unlock(&dataset->lock);
}

bs_status bs_write_dir_end(bs_write_dir *dir, bs_status outcome)
{
    if (outcome == BS_IO || outcome == BS_NO_SPACE)
        dir->volume->needs_syncfs = true;
    pthread_mutex_lock(&dir->lock);
    assert(dir->writes->active > 0);
    dir->index_is_current &= outcome == BS_OK;
    if (dir->writes->active == 1 && dir->tree->kind == BS_TREE_FINALIZED)
        queue_signature(dir);
    bs_write_dir_release(dir);
    pthread_mutex_unlock(&dir->lock);
    bs_owned_volume_unref(dir->volume);
    return outcome;
}

void bs_write_dir_forgo_signature(bs_write_dir *dir)
{
    pthread_mutex_lock(&dir->lock);
    dir->index_is_current = false;
    pthread_mutex_unlock(&dir->lock);
}

void bs_write_dir_hold(bs_write_dir *dir)
{
    assert(dir->writes->active > 0);
    dir->writes->active++;
}

void bs_write_dir_release(bs_write_dir *dir)
{
    dir->writes->last_write_seq = ++dir->volume->dataset->store->tracker.write_seq;
    dir->writes->active--;
}

char *bs_write_dir_data_path(const bs_write_dir *dir, int64_t id, char out[PATH_MAX])
{
    bs_block_data_name(id, stpcpy(stpcpy(out, dir->path), "/"));
    return out;
}

char *bs_write_dir_meta_path(const bs_write_dir *dir, const bs_block *block, char out[PATH_MAX])
{
    bs_block_meta_name(block, stpcpy(stpcpy(out, dir->path), "/"));
    return out;
}

bs_status bs_write_dir_expect_absent(const bs_write_dir *dir, int64_t id, bs_error *err)
{
    char path[PATH_MAX];
    ino_t inode;
    BS_TRY(bs_volume_fd_find(&dir->volume->top, bs_write_dir_data_path(dir, id, path), &inode, err));
    if (inode != 0)
        return bs_fail_hint(err, BS_EXISTS, "'blockstore check' says what it is", "%s is in the way", path);
    return BS_OK;
}

bs_status bs_write_dir_expect_not_finalized(const bs_write_dir *dir, int64_t id, bs_error *err)
{
    bs_write_dir *finalized;
    BS_TRY(bs_write_dir_sibling(dir, BS_TREE_FINALIZED, id, &finalized, err));
    return bs_write_dir_expect_absent(finalized, id, err);
}
