/* Creates volumes and pools. Each is built under another name and renamed, so a crash never leaves half of
 * one. */
#include "write/create_volume.h"

#include "base/options.h"
#include "base/worker.h"
#include "volume/lock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define DRAFT "current.draft"

struct plan {
    bs_version_file volume;
    BS_ARRAY(bs_version_file) pools;
    struct stat like; /* The volume whose ids are copied; zeroed if there is none. */
};

/* An evacuation creates its targets on a worker, which runs these if it is abandoned: see base/worker.h. */
static void free_plan(void *plan)
{
    free(((struct plan *)plan)->pools.items);
}

static void free_layout(void *layout)
{
    bs_layout_free(layout);
}

static void free_text(void *text)
{
    bs_output_free(text);
}

static bs_status make_storage_id(char out[BS_NAME_SIZE], bs_error *err)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return bs_fail_errno(err, errno, "cannot make up a storage id");
    snprintf(out, BS_NAME_SIZE, "DS-%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
             random[0] >> 32, random[0] >> 16 & 0xffff, random[0] & 0xfff, random[1] >> 50 | 0x8000,
             random[1] & 0xffffffffffff);
    return BS_OK;
}

static bs_status copy_id(const char *what, const char *given, char out[BS_NAME_SIZE], bs_error *err)
{
    if (given == NULL)
        return BS_OK;
    size_t length = 0;
    while (given[length] >= ' ' && given[length] <= '~')
        length++;
    if (length == 0 || length >= BS_NAME_SIZE || given[length] != '\0')
        return bs_fail(err, BS_INVALID, "a %s has 1 to %d printable ASCII characters, unlike '%.300s'", what,
                       BS_NAME_SIZE - 1, given);
    memcpy(out, given, length + 1);
    return BS_OK;
}

static bs_status copy_pools(const bs_layout *like, const char *only, struct plan *plan, bs_error *err)
{
    if (like->pool_errors.count > 0)
        return bs_fail_with(err, &like->pool_errors.items[0]);
    BS_EACH (const bs_block_tree, tree, &like->trees) {
        if (tree->kind != BS_TREE_FINALIZED || tree->pool[0] == '\0' ||
            (only != NULL && strcmp(only, tree->pool) != 0))
            continue;
        char finalized[PATH_MAX], path[PATH_MAX];
        bs_version_file *pool = BS_PUSH(&plan->pools);
        if (pool == NULL)
            return bs_fail_memory(err);
        bs_path_join(finalized, like->path, tree->path);
        bs_path_up(finalized);
        bs_path_join(path, finalized, "VERSION");
        BS_TRY(bs_version_load(path, pool, err));
        memcpy(pool->pool, tree->pool, sizeof pool->pool);
    }
    return plan->pools.count > 0 ? BS_OK
                                 : bs_fail(err, BS_NOT_FOUND, "%s has no block pool %s", like->path,
                                           only != NULL ? only : "to take");
}

static bs_status copy_ids(const bs_volume_options *options, struct plan *plan, bs_error *err)
{
    char path[PATH_MAX];
    bs_layout like;
    BS_TRY(bs_path_absolute(options->like, path, err));
    BS_TRY(bs_layout_read(path, &like, err));
    memcpy(plan->volume.cluster_id, like.version.cluster_id, BS_NAME_SIZE);
    memcpy(plan->volume.node, like.version.node, BS_NAME_SIZE);
    bs_worker_cleanup cleanup = { free_layout, &like };
    bs_worker_push_cleanup(&cleanup);
    bs_status status = copy_pools(&like, options->pool, plan, err);
    bs_worker_pop_cleanup(&cleanup);
    plan->like.st_uid = like.owner;
    plan->like.st_gid = like.group;
    bs_layout_free(&like);
    return status;
}

static bs_status name_pool(const char *given, struct plan *plan, bs_error *err)
{
    bs_version_file *pool = BS_PUSH(&plan->pools);
    if (pool == NULL)
        return bs_fail_memory(err);
    *pool = (bs_version_file){ .pool = BS_DEFAULT_POOL, .namespace_id = "1", .creation_time = "0" };
    BS_TRY(copy_id("pool id", given, pool->pool, err));
    if (strncmp(pool->pool, "BP-", 3) != 0 || strchr(pool->pool, '/') != NULL)
        return bs_fail(err, BS_INVALID, "a pool id begins with BP- and has no slash, unlike '%s'",
                       pool->pool);
    return BS_OK;
}

static bs_status make_plan(const bs_volume_options *options, struct plan *plan, bs_error *err)
{
    BS_TRY(make_storage_id(plan->volume.storage_id, err));
    BS_TRY(options->like != NULL ? copy_ids(options, plan, err) : name_pool(options->pool, plan, err));
    BS_TRY(copy_id("cluster id", options->cluster_id, plan->volume.cluster_id, err));
    BS_TRY(copy_id("node id", options->node, plan->volume.node, err));
    BS_EACH (bs_version_file, pool, &plan->pools) {
        if (options->namespace_id != 0)
            snprintf(pool->namespace_id, BS_NAME_SIZE, "%" PRId32, options->namespace_id);
        if (options->creation_ms != 0)
            snprintf(pool->creation_time, BS_NAME_SIZE, "%" PRId64, options->creation_ms);
    }
    return BS_OK;
}

static bs_status write_version(const bs_volume_fd *top, const char *directory, const bs_version_file *version,
                               bs_error *err)
{
    bs_output text = { 0 };
    bs_version_format(version, &text);
    char path[PATH_MAX];
    int fd = -1;
    bs_path_join(path, directory, "VERSION");
    bs_worker_cleanup cleanup = { free_text, &text };
    bs_worker_push_cleanup(&cleanup);
    bs_status status = bs_output_check(&text, path, err);
    if (status == BS_OK && (status = bs_volume_fd_create(top, path, 0666, &fd, err)) == BS_OK &&
        (status = bs_fd_write(fd, path, text.data, text.size, 0, err)) == BS_OK)
        status = bs_fd_sync(fd, path, err);
    bs_fs_close(fd);
    bs_worker_pop_cleanup(&cleanup);
    bs_output_free(&text);
    return status;
}

static bs_status start_draft(const bs_volume_fd *top, const char *path, char draft[PATH_MAX], bs_error *err)
{
    bs_path_join(draft, path, DRAFT);
    BS_TRY(bs_volume_fd_empty(top, draft, err));
    bs_status status = bs_volume_fd_mkdir(top, draft, err);
    return status == BS_EXISTS ? BS_OK : status;
}

static bs_status build_pool(const bs_volume_fd *top, const char *pool_dir, const bs_version_file *pool,
                            bs_error *err)
{
    char current[PATH_MAX];
    bs_path_join(current, pool_dir, "current");
    BS_TRY(bs_volume_fd_make_path(top, current, err));
    BS_TRY(write_version(top, current, pool, err));
    return bs_volume_fd_sync(top, current, err);
}

static bs_status build(const bs_volume_fd *top, const char *path, const struct plan *plan, bs_error *err)
{
    char draft[PATH_MAX], pool_dir[PATH_MAX], current[PATH_MAX];
    BS_TRY(start_draft(top, path, draft, err));
    BS_TRY(write_version(top, draft, &plan->volume, err));
    BS_EACH (const bs_version_file, pool, &plan->pools) { /* Creating the first also syncs VERSION's name. */
        bs_path_join(pool_dir, draft, pool->pool);
        BS_TRY(build_pool(top, pool_dir, pool, err));
    }
    bs_path_join(current, path, "current");
    BS_TRY(bs_volume_fd_rename(top, draft, current, err));
    return bs_volume_fd_sync(top, path, err);
}

/* A new file system has lost+found, and an earlier attempt may have left the lock file and the draft. */
static bs_status expect_empty(const char *path, bs_error *err)
{
    bs_dir_reader reader = { .fd = bs_fs_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0) };
    if (reader.fd == -ENOTDIR)
        return bs_fail(err, BS_INVALID, "%s is not a directory", path);
    if (reader.fd < 0)
        return reader.fd == -ENOENT ? BS_OK : bs_fail_errno(err, -reader.fd, "cannot list %s", path);
    bs_status status = BS_OK;
    for (const struct dirent64 *entry; status == BS_OK && (entry = bs_dir_next(&reader)) != NULL;)
        if (strcmp(entry->d_name, "lost+found") != 0 && strcmp(entry->d_name, BS_LOCK_NAME) != 0 &&
            strcmp(entry->d_name, DRAFT) != 0)
            status = bs_fail_hint(err, BS_INVALID, "give an empty or absent directory",
                                  "%s is not empty: it holds %s", path, entry->d_name);
    bs_fs_close(reader.fd);
    return reader.errnum != 0 ? bs_fail_errno(err, reader.errnum, "cannot list %s", path) : status;
}

static bs_status expect_unused(const char *path, bs_error *err)
{
    char around[PATH_MAX];
    bs_status status = bs_volume_containing(path, around, err);
    if (status != BS_OK)
        return status == BS_NOT_FOUND ? expect_empty(path, err) : status;
    if (strcmp(around, path) == 0)
        return bs_fail(err, BS_EXISTS, "%s is a volume already", path);
    return bs_fail(err, BS_INVALID, "%s lies inside the volume %s", path, around);
}

/* New parent directories are open to all, so that the user to whom root gives the volume can reach it. */
static bs_status create_top(const char *path, const struct stat *like, bs_error *err)
{
    struct stat info;
    char parent[PATH_MAX];
    memcpy(parent, path, sizeof parent);
    bs_path_up(parent);
    if (bs_fs_stat(AT_FDCWD, path, &info, 0) == -ENOENT) {
        BS_TRY(bs_dir_create(parent, 0777, err));
        BS_TRY(bs_dir_create(path, 0700, err));
    }
    if (geteuid() != 0 || like->st_uid == 0)
        return BS_OK;
    int fd = bs_fs_open_without_links(AT_FDCWD, path); /* The path was resolved, so any link is a new one. */
    int result = fd < 0 ? fd : bs_fs_stat(fd, "", &info, 0);
    if (result == 0 && info.st_uid == 0) /* Also a fresh mount point, which has been found empty. */
        result = bs_fs_chown(fd, "", like->st_uid, like->st_gid);
    bs_fs_close(fd);
    return result < 0 ? bs_fail_errno(err, -result, "cannot give %s to its user", path) : BS_OK;
}

/* The path was resolved before, so a link in it has been planted since. */
static bs_status expect_no_new_link(const bs_volume_fd *top, const char *path, bs_error *err)
{
    struct stat info;
    int fd = bs_fs_open_without_links(AT_FDCWD, path);
    int result = fd < 0 ? fd : bs_fs_stat(fd, "", &info, 0);
    bs_fs_close(fd);
    return result < 0 ? bs_check_errno(result, "open", path, err)
                      : bs_volume_fd_expect(top, path, info.st_dev, info.st_ino, err);
}

static bs_status create(const char *path, const struct plan *plan, bs_error *err)
{
    BS_TRY(create_top(path, &plan->like, err));
    bs_volume_fd top;
    int lock_fd = -1;
    bool was_abandoned;
    bs_status status = bs_volume_fd_open(path, &top, err);
    if (status == BS_OK)
        status = expect_no_new_link(&top, path, err);
    if (status == BS_OK)
        status = bs_lock_acquire(&top, path, &lock_fd, &was_abandoned, err);
    bs_worker_cleanup cleanup = bs_lock_cleanup(&lock_fd);
    bs_worker_push_cleanup(&cleanup);
    if (status == BS_OK && (status = expect_unused(path, err)) == BS_OK) /* Again, now under the lock. */
        status = build(&top, path, plan, err);
    bs_worker_pop_cleanup(&cleanup);
    bs_lock_release(lock_fd, status == BS_OK);
    bs_fs_close(top.fd);
    return status;
}

bs_status bs_volume_create(const char *given_path, const bs_volume_options *given, bs_error *err)
{
    char path[PATH_MAX];
    bs_volume_options options = BS_VOLUME_OPTIONS_INIT;
    BS_REQUIRE(given_path, err);
    BS_TRY(bs_options_copy(&options, sizeof options, given, err));
    BS_TRY(bs_path_absolute(given_path, path, err));
    BS_TRY(expect_unused(path, err));

    struct plan plan = { .volume = { .storage_type = "DATA_NODE",
                                     .cluster_id = "CID-blockstore",
                                     .creation_time = "0",
                                     .creator = BS_CREATOR } };
    bs_worker_cleanup cleanup = { free_plan, &plan };
    bs_worker_push_cleanup(&cleanup);
    bs_status status = make_plan(&options, &plan, err);
    if (status == BS_OK)
        status = create(path, &plan, err);
    bs_worker_pop_cleanup(&cleanup);
    free_plan(&plan);
    return status;
}

/* A pool that has appeared since the volume was opened would need a recovery and a scan. */
static bs_status add_pool(const bs_volume_fd *top, const char *path, const bs_version_file *pool,
                          bs_error *err)
{
    char draft[PATH_MAX], current[PATH_MAX], pool_dir[PATH_MAX];
    ino_t inode;
    bs_path_join(current, path, "current");
    bs_path_join(pool_dir, current, pool->pool);
    BS_TRY(bs_volume_fd_find(top, pool_dir, &inode, err));
    if (inode != 0)
        return bs_fail_hint(err, BS_EXISTS, "remove the volume from the store, and add it again",
                            "%s exists, but was not a pool when the volume was opened", pool_dir);
    BS_TRY(start_draft(top, path, draft, err));
    BS_TRY(build_pool(top, draft, pool, err));
    BS_TRY(bs_volume_fd_rename(top, draft, pool_dir, err));
    BS_TRY(bs_volume_fd_sync(top, current, err));
    return bs_volume_fd_sync(top, path, err);
}

static bs_status open_pool(bs_owned_volume *volume, const char *pool, bs_error *err)
{
    bs_layout layout;
    BS_TRY(bs_layout_reread(volume->layout.path, volume->layout.version.storage_id, &layout, err));
    size_t kept = 0;
    BS_EACH (const bs_block_tree, tree, &layout.trees)
        if (strcmp(tree->pool, pool) == 0 && bs_block_tree_is_live(tree))
            layout.trees.items[kept++] = *tree;
    layout.trees.count = kept;
    bs_status status = kept > 0 ? bs_volume_prepare(&layout, &volume->top, volume->dataset->cache_root, err)
                                : bs_fail(err, BS_IO, "cannot read the new pool %s of %s", pool, layout.path);
    if (status == BS_OK)
        status = bs_owned_volume_add_pools(volume, &layout, err);
    bs_layout_free(&layout);
    return status;
}

static bs_status add_planned_pools(bs_owned_volume *volume, const struct plan *plan, bs_error *err)
{
    const bs_layout *layout = &volume->layout;
    if (plan->volume.cluster_id[0] != '\0' &&
        strcmp(plan->volume.cluster_id, layout->version.cluster_id) != 0)
        return bs_fail(err, BS_INVALID, "%s belongs to the cluster %s, and the pool to %s", layout->path,
                       layout->version.cluster_id, plan->volume.cluster_id);
    BS_EACH (const bs_version_file, pool, &plan->pools) {
        if (bs_owned_volume_tree(volume, pool->pool, BS_TREE_FINALIZED) != NULL)
            continue;
        if (layout->version.layout != BS_LAYOUT_32_BY_32)
            return bs_fail_hint(err, BS_UNSUPPORTED, "let a DataNode upgrade it first",
                                "%s has layout %d, and a new pool has -57", layout->path,
                                layout->version.layout);
        BS_TRY(add_pool(&volume->top, layout->path, pool, err));
        BS_TRY(open_pool(volume, pool->pool, err));
    }
    return BS_OK;
}

bs_status bs_create_pools(bs_owned_volume *volume, const bs_volume_options *given, bs_error *err)
{
    bs_volume_options options = BS_VOLUME_OPTIONS_INIT;
    struct plan plan = { 0 };
    BS_TRY(bs_options_copy(&options, sizeof options, given, err));
    bs_status status = make_plan(&options, &plan, err);
    if (status == BS_OK)
        status = add_planned_pools(volume, &plan, err);
    free_plan(&plan);
    return status;
}
