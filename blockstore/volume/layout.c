/* Reads a volume's VERSION files and pools into its list of block trees. */
#include "volume/layout.h"

#include "base/clock.h"
#include "base/worker.h"
#include "volume/plain_folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct tree_rule {
    bs_block_tree_kind kind;
    const char *path;
};

static const struct tree_rule hadoop_1_trees[] = {
    { BS_TREE_FINALIZED, "current" }, { BS_TREE_RBW, "blocksBeingWritten" },
    { BS_TREE_TEMPORARY, "tmp" },     { BS_TREE_PREVIOUS, "previous" },
    { BS_TREE_NONE, NULL },
};

/* The trees of a pool, and of a whole volume from Hadoop 0.21 until pools were introduced. */
static const struct tree_rule pool_trees[] = {
    { BS_TREE_FINALIZED, "current/finalized" },
    { BS_TREE_RBW, "current/rbw" },
    { BS_TREE_TEMPORARY, "tmp" },
    { BS_TREE_TRASH, "trash" },
    { BS_TREE_PREVIOUS, "previous" },
    { BS_TREE_LAZYPERSIST, "current/lazypersist" },
    { BS_TREE_NONE, NULL },
};

static const struct tree_rule federated_trees[] = { { BS_TREE_PREVIOUS, "previous" },
                                                    { BS_TREE_NONE, NULL } };
static const struct tree_rule unknown_trees[] = { { BS_TREE_UNKNOWN, "" }, { BS_TREE_NONE, NULL } };
static const struct tree_rule plain_trees[] = { { BS_TREE_FINALIZED, "" }, { BS_TREE_NONE, NULL } };

static const struct tree_rule *rules_for(int32_t layout)
{
    /* Hadoop 1.x took some layout numbers from the range of later releases. */
    if (layout >= -19 || layout == -31 || layout == -32 || layout == -41 || layout == -44)
        return hadoop_1_trees;
    return layout > -35 ? pool_trees : federated_trees;
}

/* Returns 0 if the pool, or the volume when `pool` is "", has no such file. */
static int64_t ctime_ms_of(const bs_layout *volume, const char *pool, const char *name)
{
    char within[BS_NAME_SIZE + 64], path[PATH_MAX];
    struct stat info;
    snprintf(within, sizeof within, "current/%s/%s", pool, name);
    bool exists = bs_path_join(path, volume->path, pool[0] != '\0' ? within : name) &&
                  bs_fs_stat(AT_FDCWD, path, &info, 0) == 0;
    return exists ? bs_clock_ms(info.st_ctim) : 0;
}

/* An upgrade leaves previous/ until it is finalized or rolled back. A rolling upgrade leaves a marker file,
 * which a rollback does not remove. But a rollback needs a start of the DataNode, which rewrites VERSION. */
static void find_upgrade(const bs_layout *volume, bs_block_tree *tree)
{
    tree->upgrade_ms = tree->upgrade_began_ms = ctime_ms_of(volume, tree->pool, "previous");
    if (tree->upgrade_ms == 0 &&
        (tree->upgrade_began_ms = ctime_ms_of(volume, tree->pool, "RollingUpgradeInProgress")) != 0)
        tree->upgrade_ms = ctime_ms_of(volume, tree->pool, BS_VERSION_PATH);
}

static bs_status add_trees(bs_layout *volume, const struct tree_rule *rules, const char *pool,
                           const bs_version_file *version, bs_error *err)
{
    bs_block_tree common = { .layout = version->layout };
    snprintf(common.namespace_id, sizeof common.namespace_id, "%.15s", version->namespace_id);
    snprintf(common.pool, sizeof common.pool, "%s", pool);
    if (rules == pool_trees || rules == hadoop_1_trees)
        find_upgrade(volume, &common);
    for (const struct tree_rule *rule = rules; rule->path != NULL; rule++) {
        bs_block_tree *tree = BS_PUSH(&volume->trees);
        if (tree == NULL)
            return bs_fail_memory(err);
        *tree = common;
        tree->kind = rule->kind;
        if (pool[0] == '\0')
            snprintf(tree->path, sizeof tree->path, "%s", rule->path);
        else
            snprintf(tree->path, sizeof tree->path, "current/%s%s%s", pool, *rule->path ? "/" : "",
                     rule->path);
    }
    return BS_OK;
}

/* A pool that cannot be read, or whose `current` is set aside for an upgrade, must not look empty. */
static bs_status add_pool(bs_layout *volume, const char *current, const char *name, bs_error *err)
{
    char path[PATH_MAX];
    bs_version_file version = { 0 };
    bs_error fault;
    bs_status status = bs_path_join(path, current, name)
                           ? bs_version_load_current(path, &version, &fault)
                           : bs_fail_errno(&fault, ENAMETOOLONG, "cannot read %.200s", current);
    if (status == BS_OK)
        return add_trees(volume, pool_trees, name, &version, err);
    if (status == BS_NOT_FOUND && strncmp(name, "BP-", 3) != 0)
        return BS_OK;
    if (status == BS_NOT_FOUND)
        bs_error_hint(&fault, "if an upgrade was interrupted, a DataNode's start repairs it; otherwise copy "
                              "the pool's VERSION from another volume of the node");

    bs_error *slot = status != BS_NO_MEMORY ? BS_PUSH(&volume->pool_errors) : NULL;
    if (slot == NULL)
        return bs_fail_memory(err);
    *slot = fault;
    return add_trees(volume, unknown_trees, name, &volume->version, err);
}

static bs_status add_pools(bs_layout *volume, bs_error *err)
{
    char current[PATH_MAX];
    bs_path_join(current, volume->path, "current"); /* The path of VERSION did fit. */
    bs_dir_reader reader = { .fd = bs_fs_open(AT_FDCWD, current, O_RDONLY | O_DIRECTORY, 0) };
    if (reader.fd < 0)
        return bs_fail_errno(err, -reader.fd, "cannot list %s", current);

    bs_status status = BS_OK;
    for (const struct dirent64 *entry; status == BS_OK && (entry = bs_dir_next(&reader)) != NULL;)
        if (entry->d_type == DT_DIR || entry->d_type == DT_LNK)
            status = add_pool(volume, current, entry->d_name, err);
    bs_fs_close(reader.fd);
    return reader.errnum != 0 ? bs_fail_errno(err, reader.errnum, "cannot list %s", current) : status;
}

/* A mount point is often root's, while the DataNode's user owns all that is in it. */
static void find_owner(bs_layout *volume)
{
    static const char *const places[] = { "", "current" };
    for (size_t i = 0; i < BS_COUNT(places) && volume->owner == 0; i++) {
        char path[PATH_MAX];
        struct stat info;
        if (bs_path_join(path, volume->path, places[i]) && bs_fs_stat(AT_FDCWD, path, &info, 0) == 0) {
            volume->owner = info.st_uid;
            volume->group = info.st_gid;
        }
    }
}

static bs_status add_volume_trees(bs_layout *volume, bs_error *err)
{
    const struct tree_rule *rules = rules_for(volume->version.layout);
    BS_TRY(add_trees(volume, rules, "", &volume->version, err));
    return rules == federated_trees ? add_pools(volume, err) : BS_OK;
}

static void free_layout(void *layout)
{
    bs_layout_free(layout);
}

/* The role of `path` in the volume at `top`. */
static bs_status find_role(const char *top, const char *path, bs_directory_role *out, bs_error *err)
{
    bs_layout around = { 0 };
    bs_worker_cleanup cleanup = { free_layout, &around };
    stpcpy(around.path, top);
    bs_worker_push_cleanup(&cleanup);
    bs_status status = bs_version_load_current(top, &around.version, err);
    if (status == BS_OK)
        status = add_volume_trees(&around, err);
    bs_worker_pop_cleanup(&cleanup);
    *out = bs_layout_role_of(&around, bs_path_within(path, top));
    bs_layout_free(&around);
    return status;
}

/* The outermost, since a folder in a volume may hold a copy of another, VERSION included. "" for none. */
static bs_status find_volume_around(const char *path, char out[PATH_MAX], bs_error *err)
{
    char below[PATH_MAX], top[PATH_MAX];
    bs_status status;
    out[0] = '\0';
    stpcpy(below, path);
    while ((status = bs_volume_containing(below, top, err)) == BS_OK) {
        stpcpy(out, top);
        stpcpy(below, top);
        if (!bs_path_up(below))
            break;
    }
    return status == BS_NOT_FOUND ? BS_OK : status;
}

/* Inside a volume, only a folder from which no DataNode loads replicas is a plain folder. */
static bs_status check_plain_folder(const char *path, bs_error *err)
{
    char top[PATH_MAX];
    bs_directory_role role = BS_ROLE_OUTSIDE;
    BS_TRY(find_volume_around(path, top, err));
    if (top[0] != '\0')
        BS_TRY(find_role(top, path, &role, err));
    if (role == BS_ROLE_OUTSIDE || role == BS_ROLE_KEPT || role == BS_ROLE_OURS)
        return bs_plain_folder_check(path, top[0] != '\0', err);
    bs_error_set(err, BS_INVALID, 0, "%s is not a volume, but lies inside one", path);
    bs_error_hint(err, "give the volume itself: %s", top);
    return BS_INVALID;
}

static bs_status read_layout(bs_layout *volume, bs_error *err)
{
    bs_status status = bs_version_load_current(volume->path, &volume->version, err);
    const char *type = volume->version.storage_type;
    bool is_pool = status == BS_OK && type[0] == '\0' && volume->version.pool[0] != '\0';
    if (status == BS_NOT_FOUND || is_pool) { /* A pool may have been copied out of its volume. */
        BS_TRY(check_plain_folder(volume->path, err));
        volume->version = (bs_version_file){ 0 };
        return add_trees(volume, plain_trees, "", &volume->version, err);
    }
    BS_TRY(status);
    if (strcmp(type, "DATA_NODE") != 0)
        return bs_fail_hint(
            err, BS_INVALID, "give a directory from dfs.datanode.data.dir",
            "%s is %s, not a DataNode volume (its storageType is '%s')", volume->path,
            strcmp(type, "NAME_NODE") == 0 ? "a NameNode's folder" : "another kind of storage", type);
    find_owner(volume);
    return add_volume_trees(volume, err);
}

static bs_status stat_top(const char *path, bs_layout *out, bs_error *err)
{
    *out = (bs_layout){ 0 };
    snprintf(out->path, sizeof out->path, "%s", path);

    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, path, &info, 0);
    if (result == -ENOENT || result == -ENOTDIR)
        return bs_fail_hint(err, BS_NOT_FOUND,
                            strstr(path, "file:") != NULL || strstr(path, "/[") != NULL
                                ? "give the bare path, with no [TYPE] and no file:"
                                : "check the path, and that the disk is mounted",
                            "%s does not exist", path);
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", path);
    if (!S_ISDIR(info.st_mode))
        return bs_fail_hint(err, BS_INVALID, "give a directory from dfs.datanode.data.dir",
                            "%s is not a directory", path);
    out->device = info.st_dev;
    out->inode = info.st_ino;
    return BS_OK;
}

bs_status bs_layout_of_plain_folder(const char *path, bs_layout *out, bs_error *err)
{
    BS_TRY(stat_top(path, out, err));
    return add_trees(out, plain_trees, "", &out->version, err);
}

bs_status bs_layout_read(const char *path, bs_layout *out, bs_error *err)
{
    BS_TRY(stat_top(path, out, err));
    bs_status status = read_layout(out, err);
    if (status != BS_OK)
        bs_layout_free(out);
    return status;
}

void bs_layout_free(bs_layout *volume)
{
    free(volume->trees.items);
    free(volume->pool_errors.items);
    memset(&volume->trees, 0, sizeof volume->trees);
    memset(&volume->pool_errors, 0, sizeof volume->pool_errors);
}

int bs_layout_open_root(const bs_layout *volume)
{
    struct stat info;
    int fd = bs_fs_open(AT_FDCWD, volume->path, O_RDONLY | O_DIRECTORY, 0);
    int result = fd < 0 ? fd : bs_fs_stat(fd, "", &info, 0);
    if (result == 0 && (info.st_dev != volume->device || info.st_ino != volume->inode))
        result = -ENOENT;
    if (result == 0)
        return fd;
    bs_fs_close(fd);
    return result;
}

bool bs_layout_is_mounted(const bs_layout *volume)
{
    int fd = bs_layout_open_root(volume);
    bs_fs_close(fd);
    return fd >= 0;
}

bs_status bs_layout_reread(const char *path, const char *storage_id, bs_layout *out, bs_error *err)
{
    bs_error cause;
    bs_status status = bs_layout_read(path, out, &cause);
    if (status == BS_OK && strcmp(out->version.storage_id, storage_id) == 0)
        return BS_OK;
    if (status == BS_OK && out->version.layout == BS_LAYOUT_PLAIN)
        bs_error_set(&cause, BS_NOT_FOUND, 0, "%s has lost its " BS_VERSION_PATH, path);
    else if (status == BS_OK)
        bs_error_set(&cause, BS_NOT_FOUND, 0, "another disk has taken the path %s", path);
    else if (bs_volume_is_offline(&cause))
        cause.status = BS_NOT_FOUND;
    bs_layout_free(out);
    return bs_fail_with(err, &cause);
}

bs_status bs_volume_check_present(const char *path, const char *storage_id, bs_error *err)
{
    bs_layout layout;
    bs_worker_cleanup cleanup = { free_layout, &layout };
    bs_worker_push_cleanup(&cleanup);
    bs_status status = bs_layout_reread(path, storage_id, &layout, err);
    bs_worker_pop_cleanup(&cleanup);
    bs_layout_free(&layout);
    return status;
}

void bs_layout_stat_trees(bs_layout *volume)
{
    BS_EACH (bs_block_tree, tree, &volume->trees) {
        char path[PATH_MAX];
        struct stat info = { 0 };
        if (bs_path_join(path, volume->path, tree->path))
            bs_fs_stat(AT_FDCWD, path, &info, 0);
        tree->device = info.st_dev;
        tree->inode = info.st_ino;
    }
}

bool bs_layout_is_in_transition(const bs_layout *volume)
{
    return ctime_ms_of(volume, "", "previous.tmp") != 0 || ctime_ms_of(volume, "", "removed.tmp") != 0;
}

bool bs_volume_is_offline(const bs_error *cause)
{
    return cause->status == BS_NOT_FOUND || cause->status == BS_INVALID || bs_is_media_error(cause->errnum);
}

int bs_layout_stat_version(const bs_layout *volume, int top_fd, const bs_block_tree *tree)
{
    struct stat info;
    char path[PATH_MAX] = BS_VERSION_PATH;
    if (volume->version.layout == BS_LAYOUT_PLAIN)
        return 0;
    if (tree->pool[0] != '\0')
        snprintf(path, sizeof path, "current/%s/" BS_VERSION_PATH, tree->pool);
    return bs_fs_stat(top_fd, path, &info, 0);
}

bool bs_storage_id_is_unique(const char *storage_id)
{
    static const char shape[] = "DS-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (strlen(storage_id) != sizeof shape - 1)
        return false;
    for (size_t i = 0; i < sizeof shape - 1; i++)
        if (shape[i] == 'x' ? strchr("0123456789abcdefABCDEF", storage_id[i]) == NULL
                            : storage_id[i] != shape[i])
            return false;
    return true;
}

/* Before uuids, all volumes of a node shared one storage id. */
static const char *node_id(const char *uuid, const char *storage_id)
{
    if (uuid[0] != '\0')
        return uuid;
    return storage_id[0] != '\0' && !bs_storage_id_is_unique(storage_id) ? storage_id : NULL;
}

const char *bs_layout_node_id(const bs_layout *volume)
{
    return node_id(volume->version.node, volume->version.storage_id);
}

static const char *node_id_of(const bs_volume_info *volume)
{
    return node_id(volume->has_node_uuid ? volume->node : "", volume->storage_id);
}

bool bs_volumes_share_node(const bs_volume_info *left, const bs_volume_info *right)
{
    const char *left_id = node_id_of(left), *right_id = node_id_of(right);
    return left_id == NULL || right_id == NULL || strcmp(left_id, right_id) == 0;
}
