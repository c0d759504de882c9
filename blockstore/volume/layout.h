/* The directory layout of a volume: where its replicas lie, in which pool and state. */
#ifndef BS_VOLUME_LAYOUT_H
#define BS_VOLUME_LAYOUT_H

#include "base/array.h"
#include "volume/version_file.h"
#include "volume/volume_fd.h"

typedef enum bs_block_tree_kind {
    BS_TREE_NONE,    /* No blocks belong here. */
    BS_TREE_UNKNOWN, /* A pool that could not be read. */
    BS_TREE_FINALIZED,
    BS_TREE_RBW,
    BS_TREE_TEMPORARY,
    BS_TREE_TRASH,
    BS_TREE_PREVIOUS,
    BS_TREE_LAZYPERSIST,
} bs_block_tree_kind;

/* A tree of directories whose blocks have one pool and one kind. */
typedef struct bs_block_tree {
    bs_block_tree_kind kind;
    int32_t layout;
    /* Both are 0 unless the pool has an upgrade that can still be rolled back. The second changes whenever a
     * rollback may have happened. */
    int64_t upgrade_began_ms, upgrade_ms;
    char pool[BS_NAME_SIZE];
    char namespace_id[16];        /* From the pool's VERSION, where it is a 32-bit number. */
    char path[BS_NAME_SIZE + 64]; /* The top directory, within the volume. */

    /* Of the top, from bs_layout_stat_trees(); 0 if it does not exist. */
    dev_t device;
    ino_t inode;
} bs_block_tree;

typedef struct bs_layout {
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    /* The user that a DataNode must run as: the owner of the directory or, if that is root, of `current`.
     * Root for a plain folder. */
    uid_t owner;
    gid_t group;
    bs_version_file version; /* Zeroed for a plain folder. */
    BS_ARRAY(bs_block_tree) trees;
    BS_ARRAY(bs_error) pool_errors; /* One error for each BS_TREE_UNKNOWN tree, in order. */
} bs_layout;

/* Reads the layout at an absolute, resolved path. Errors: BS_NOT_FOUND when nothing is there or it holds no
 * blocks, BS_INVALID when the user must mean another path; BS_IO, BS_CORRUPT, BS_UNSUPPORTED. */
bs_status bs_layout_read(const char *path, bs_layout *out, bs_error *err);
/* Treats any directory as a plain folder, so that a loose block file in it can be read. */
bs_status bs_layout_of_plain_folder(const char *path, bs_layout *out, bs_error *err);
void bs_layout_stat_trees(bs_layout *volume);
void bs_layout_free(bs_layout *volume);

/* Opens the volume's directory. Returns a negated errno, which is -ENOENT if it has been replaced. */
int bs_layout_open_root(const bs_layout *volume);
bool bs_layout_is_mounted(const bs_layout *volume);

/* Whether bs_layout_read() failed because of a missing volume or a dead disk, and not of permissions. */
bool bs_volume_is_offline(const bs_error *cause);
/* Reads the layout again, to tell trouble with one file from the loss of its volume. BS_NOT_FOUND means that
 * the volume is offline or another disk has its path. Any other error leaves that unknown. */
bs_status bs_volume_check_present(const char *path, const char *storage_id, bs_error *err);
/* The same, and returns the layout. */
bs_status bs_layout_reread(const char *path, const char *storage_id, bs_layout *out, bs_error *err);
/* Stats the tree's VERSION, and returns 0 or a negated errno. With 0, a missing directory was deleted. */
int bs_layout_stat_version(const bs_layout *volume, int top_fd, const bs_block_tree *tree);

/* A DS-<uuid> names one disk. Older ids are shared by a whole node. */
bool bs_storage_id_is_unique(const char *storage_id);

/* The DataNode's uuid, or else a storage id of the older form. NULL if the node is not known. */
const char *bs_layout_node_id(const bs_layout *volume);
/* False when their DataNode uuids, or their storage ids of the older form, show two different nodes. */
bool bs_volumes_share_node(const bs_volume_info *left, const bs_volume_info *right);

/* For a directory with no current/VERSION: whether an upgrade or a rollback has set `current` aside. */
bool bs_layout_is_in_transition(const bs_layout *volume);

typedef enum bs_directory_role {
    BS_ROLE_ABOVE_TREES, /* The root, `current`, a pool, or a pool's `current`. */
    BS_ROLE_HADOOP,      /* In another block tree, or in a directory that an upgrade is using. */
    BS_ROLE_KEPT,        /* In trash/ or previous/. */
    BS_ROLE_OURS,        /* In a blockstore-* folder at the root, such as the quarantine. */
    BS_ROLE_OUTSIDE,     /* Anywhere else. No DataNode looks there. */
} bs_directory_role;

/* `directory` is a path within the volume, as in the next two. */
bs_directory_role bs_layout_role_of(const bs_layout *volume, const char *directory);
/* Whether a DataNode gives directories that name, on the way from a volume's root to its blocks. */
bool bs_is_layout_name(const char *name);

/* Returns NULL for a directory that lies in no block tree. */
const char *bs_layout_pool_of(const bs_layout *volume, const char *directory);
/* Returns the block tree of a directory, given by its path within the volume. */
bs_block_tree bs_layout_tree_of(const bs_layout *volume, const char *directory);
/* Writes the directory of the tree where block `id` belongs. False if the layout allows any directory. */
bool bs_id_to_block_dir(const bs_block_tree *tree, int64_t id, char out[PATH_MAX]);
/* The bits of an id that choose its directory in the tree. */
enum {
    BS_32_BY_32_MASK = 0x1f1f00,
    BS_256_BY_256_MASK = 0xffff00
};
uint64_t bs_block_dir_mask(const bs_block_tree *tree);
/* Writes the directory where trash/ or previous/ keeps a finalized block. False for any other tree. */
bool bs_id_to_deleted_block_dir(const bs_block_tree *tree, int64_t id, char out[PATH_MAX]);

/* Whether a name among the blocks is one that the layout puts there. */
bool bs_block_tree_expects(const bs_block_tree *tree, const char *name, bool is_directory);
bool bs_block_tree_has_old_metas(const bs_block_tree *tree);

/* The tree's `upgrade_ms` if a file with that mtime may have been written during the upgrade, or else 0. */
int64_t bs_block_tree_upgrade_of(const bs_block_tree *tree, int64_t modified_ms);

static inline bool bs_block_tree_is_live(const bs_block_tree *tree)
{
    return tree->kind >= BS_TREE_FINALIZED && tree->kind <= BS_TREE_TEMPORARY;
}

static inline bs_state bs_block_tree_state(const bs_block_tree *tree)
{
    return tree->kind == BS_TREE_RBW         ? BS_STATE_RBW
           : tree->kind == BS_TREE_TEMPORARY ? BS_STATE_TEMPORARY
                                             : BS_STATE_FINALIZED;
}

static inline bs_block_tree_kind bs_block_tree_kind_of(bs_state state)
{
    return state == BS_STATE_FINALIZED   ? BS_TREE_FINALIZED
           : state == BS_STATE_TEMPORARY ? BS_TREE_TEMPORARY
                                         : BS_TREE_RBW;
}

/* The rest is for writers. This fails with BS_UNSUPPORTED, or with a pool's error if no pool was readable. */
bs_status bs_volume_check_writable(const bs_layout *volume, bs_error *err);

/* Returns NULL if the volume lacks that pool, or the pool could not be read. */
const bs_block_tree *bs_layout_tree(const bs_layout *volume, const char *pool, bs_block_tree_kind kind);

/* Durably removes the caches that a DataNode would trust over the disk, and makes the directories that it
 * would make as it starts. `cache_root` is dfs.datanode.replica.cache.root.dir, or "". */
bs_status bs_volume_prepare(const bs_layout *volume, const bs_volume_fd *top, const char *cache_root,
                            bs_error *err);
/* Fails, with no change, if bs_volume_prepare() would meet a link that root does not follow. */
bs_status bs_volume_check_links(const bs_layout *volume, const bs_volume_fd *top, const char *cache_root,
                                bs_error *err);

/* Whether a DataNode would move the pool's deleted replicas to trash/: a rolling upgrade is under way, and
 * there is no previous/ to hold the old files. */
bs_status bs_volume_uses_trash(const bs_layout *volume, const bs_volume_fd *top, const char *pool, bool *out,
                               bs_error *err);
/* Writes the directory in trash/ that mirrors `within`, which is a directory in finalized/ or rbw/. */
void bs_volume_trash_path(const bs_layout *volume, const char *pool, const char *within, char out[PATH_MAX]);

#endif
