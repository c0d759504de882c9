/* Maps a path within a volume to its block tree, and a block to its directory. */
#include "volume/layout.h"

#include <stdio.h>
#include <string.h>

#define OUR_PREFIX "blockstore-"
#define POOL_PREFIX "current/BP-"

enum {
    LAST_LAYOUT_WITH_OLD_METAS = -13,
    /* The NameNode saves its rollback image some time before the DataNode hears of the upgrade. */
    NOTICE_MS = 10 * 60 * 1000
};

/* The user has named this folder, so its blocks count as live even if it lies in trash/ or previous/. */
static bs_block_tree locate_top(const char *top)
{
    bs_block_tree tree = { .kind = BS_TREE_FINALIZED, .layout = BS_LAYOUT_PLAIN };
    for (const char *name = top; (name = strchr(name, '/')) != NULL;) {
        name++;
        if (strncmp(name, "BP-", 3) == 0) {
            snprintf(tree.pool, sizeof tree.pool, "%.*s", (int)strcspn(name, "/"), name);
            tree.kind = BS_TREE_FINALIZED;
        } else if (tree.pool[0] != '\0' && bs_path_within(name, "rbw") != NULL) {
            tree.kind = BS_TREE_RBW;
        }
    }
    return tree;
}

/* A plain folder may be a copy of any part of a volume, so only its names show the pool and the kind. */
static bs_block_tree locate_by_names(const char *top, const char *directory)
{
    static const struct {
        const char *name;
        bs_block_tree_kind kind;
    } meanings[] = {
        { "rbw", BS_TREE_RBW },
        { "blocksBeingWritten", BS_TREE_RBW },
        { "trash", BS_TREE_TRASH },
        { "previous", BS_TREE_PREVIOUS },
        { "lazypersist", BS_TREE_LAZYPERSIST },
        { "lost+found", BS_TREE_NONE },
    };
    bs_block_tree tree = locate_top(top);
    for (const char *name = directory; *name != '\0' && bs_block_tree_is_live(&tree); name += *name == '/') {
        size_t length = strcspn(name, "/");
        if (strncmp(name, "BP-", 3) == 0)
            snprintf(tree.pool, sizeof tree.pool, "%.*s", (int)length, name);
        if (tree.pool[0] != '\0' && bs_path_within(name, "tmp") != NULL)
            tree.kind = BS_TREE_TEMPORARY;
        for (size_t i = 0; i < BS_COUNT(meanings); i++)
            if (bs_path_within(name, meanings[i].name) != NULL)
                tree.kind = meanings[i].kind;
        name += length;
    }
    return tree;
}

bs_block_tree bs_layout_tree_of(const bs_layout *volume, const char *directory)
{
    if (volume->version.layout == BS_LAYOUT_PLAIN)
        return locate_by_names(volume->path, directory);
    BS_EACH (const bs_block_tree, tree, &volume->trees)
        if (bs_path_within(directory, tree->path) != NULL)
            return *tree;
    return (bs_block_tree){ .kind = BS_TREE_NONE };
}

const char *bs_layout_pool_of(const bs_layout *volume, const char *directory)
{
    BS_EACH (const bs_block_tree, tree, &volume->trees)
        if (bs_path_within(directory, tree->path) != NULL)
            return tree->pool;
    return NULL;
}

static bool begins_with_any(const char *path, const char *const *names)
{
    while (*names != NULL && bs_path_within(path, *names) == NULL)
        names++;
    return *names != NULL;
}

static bool is_above_trees(const bs_layout *volume, const char *directory)
{
    BS_EACH (const bs_block_tree, tree, &volume->trees)
        if (bs_path_within(tree->path, directory) != NULL)
            return true;
    return directory[0] == '\0' || strcmp(directory, "current") == 0;
}

bs_directory_role bs_layout_role_of(const bs_layout *volume, const char *directory)
{
    /* At the root or in a pool. The last three are left at the root by an upgrade from Hadoop 1. */
    static const char *const of_upgrades[] = {
        "previous.tmp", "removed.tmp", "finalized.tmp", "blocksBeingWritten", "detach", "tmp", NULL,
    };
    bs_block_tree_kind kind = bs_layout_tree_of(volume, directory).kind;
    if (kind != BS_TREE_NONE)
        return kind == BS_TREE_TRASH || kind == BS_TREE_PREVIOUS ? BS_ROLE_KEPT : BS_ROLE_HADOOP;
    if (is_above_trees(volume, directory))
        return BS_ROLE_ABOVE_TREES;
    if (strncmp(directory, OUR_PREFIX, strlen(OUR_PREFIX)) == 0)
        return BS_ROLE_OURS;
    if (strncmp(directory, POOL_PREFIX, strlen(POOL_PREFIX)) == 0) {
        const char *rest = strchr(directory + strlen(POOL_PREFIX), '/');
        if (rest == NULL) /* The pool has been added since the layout was read. */
            return BS_ROLE_HADOOP;
        directory = rest + 1;
    }
    return begins_with_any(directory, of_upgrades) ? BS_ROLE_HADOOP : BS_ROLE_OUTSIDE;
}

bool bs_is_layout_name(const char *name)
{
    static const char *const names[] = { "current", "finalized", "rbw", "previous", "trash", NULL };
    return begins_with_any(name, names) || strncmp(name, "BP-", 3) == 0 || strncmp(name, "subdir", 6) == 0;
}

uint64_t bs_block_dir_mask(const bs_block_tree *tree)
{
    if (tree->kind == BS_TREE_RBW || tree->kind == BS_TREE_TEMPORARY || tree->layout > BS_LAYOUT_256_BY_256)
        return 0;
    return tree->layout == BS_LAYOUT_256_BY_256 ? BS_256_BY_256_MASK : BS_32_BY_32_MASK;
}

bool bs_id_to_block_dir(const bs_block_tree *tree, int64_t id, char out[PATH_MAX])
{
    if (tree->kind != BS_TREE_FINALIZED && tree->layout != BS_LAYOUT_PLAIN) {
        snprintf(out, PATH_MAX, "%s", tree->path);
        return true;
    }
    if (tree->layout > BS_LAYOUT_256_BY_256)
        return false;
    uint64_t bits = (uint64_t)id & bs_block_dir_mask(tree);
    snprintf(out, PATH_MAX, "%s/subdir%d/subdir%d", tree->path, (int)(bits >> 16), (int)(bits >> 8 & 255));
    return true;
}

bool bs_id_to_deleted_block_dir(const bs_block_tree *tree, int64_t id, char out[PATH_MAX])
{
    bs_block_tree finalized = { BS_TREE_FINALIZED, tree->layout };
    return (tree->kind == BS_TREE_TRASH || tree->kind == BS_TREE_PREVIOUS) &&
           snprintf(finalized.path, sizeof finalized.path, "%s/finalized", tree->path) <
               (int)sizeof finalized.path &&
           bs_id_to_block_dir(&finalized, id, out);
}

bool bs_block_tree_expects(const bs_block_tree *tree, const char *name, bool is_directory)
{
    static const char *const bookkeeping[] = {
        "VERSION", "dfsUsed", "in_use.lock", "scanner.cursor", "replicas",
    };
    bool is_plain = tree->layout == BS_LAYOUT_PLAIN;
    if (is_directory)
        return is_plain || (strncmp(name, "subdir", 6) == 0 && name[6] != '\0' &&
                            name[6 + strspn(name + 6, "0123456789")] == '\0');
    /* The block scanner's log, which Hadoop 0.21 keeps in finalized/. */
    if (strcmp(name, "dncp_block_verification.log.curr") == 0 ||
        strcmp(name, "dncp_block_verification.log.prev") == 0)
        return true;
    if (!is_plain && strcmp(tree->path, "current") != 0)
        return false;
    for (size_t i = 0; i < BS_COUNT(bookkeeping); i++)
        if (strcmp(name, bookkeeping[i]) == 0)
            return true;
    return false;
}

bool bs_block_tree_has_old_metas(const bs_block_tree *tree)
{
    return tree->layout >= LAST_LAYOUT_WITH_OLD_METAS;
}

int64_t bs_block_tree_upgrade_of(const bs_block_tree *tree, int64_t modified_ms)
{
    return modified_ms >= tree->upgrade_began_ms - NOTICE_MS ? tree->upgrade_ms : 0;
}

const char *bs_state_name(bs_state state)
{
    static const char *const names[] = { "FINALIZED", "RBW", "RWR", "RUR", "TEMPORARY" };
    return (size_t)state < BS_COUNT(names) ? names[state] : NULL;
}

const char *bs_volume_status_name(bs_volume_status status)
{
    static const char *const names[] = { "online", "offline", "retired" };
    return (size_t)status < BS_COUNT(names) ? names[status] : NULL;
}
