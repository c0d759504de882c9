/* An open image: all of the namespace but its files.
 *
 * The INODE section gives each inode's name, attributes and blocks, in no useful order, and INODE_DIR gives
 * each directory's children. bs_image_open() keeps the directories, each with its parent. A call that wants
 * files reads INODE again, reads INODE_DIR for the parents of just those files, and builds their paths
 * upwards (paths.h). Most inodes are files, so most of the image is never held in memory.
 *
 * Snapshots have ids that grow with time, and the present counts as the snapshot BS_LIVE. An inode that has
 * changed since a snapshot has a diff, which describes it in that snapshot and in all earlier ones back to
 * its previous diff. A directory's diff lists the names created and the inodes deleted since. So an inode has
 * a link to the directory that lists it now, and an old link to each that has deleted it or renamed it away.
 * A link holds up to the snapshot of the diff that deleted it, and from just after the last earlier diff that
 * created its name. */
#ifndef BS_NAMESPACE_IMAGE_H
#define BS_NAMESPACE_IMAGE_H

#include "base/array.h"
#include "namespace/container.h"
#include "namespace/damage.h"
#include "namespace/id_map.h"
#include "namespace/name_directory.h"

#include <blockstore/block.h>

#include <inttypes.h>

#define BS_LIVE INT32_MAX
#define BS_NO_DIRECTORY ((uint32_t)INT32_MAX) /* In place of an index into bs_image.directories. */
#define BS_SNAPSHOT_DIRECTORY ".snapshot"

enum {
    BS_INODE_FILE = 1,
    BS_INODE_DIRECTORY = 2,
    BS_INODE_SYMLINK = 3,
};

typedef struct bs_attributes {
    int64_t modified_ms;
    uint64_t permission; /* The serial numbers of the user and the group, in 24 bits each, and the mode. */
} bs_attributes;

typedef struct bs_image_directory {
    int64_t inode;
    const char *name;
    bs_attributes attributes;
    uint32_t parent;
    uint32_t child_count : 28;
    bool has_old_links : 1, has_creations : 1, has_snapshots : 1;
} bs_image_directory;

typedef struct bs_reference {
    int64_t inode;
    const char *name; /* NULL for the inode's own. */
} bs_reference;

typedef struct bs_old_link {
    int64_t inode;
    const char *name; /* NULL for the inode's own. */
    uint32_t parent;
    int32_t last_snapshot;
} bs_old_link;

/* The name was created in `parent` after the snapshot. */
typedef struct bs_creation {
    uint32_t parent;
    int32_t snapshot;
    const char *name;
} bs_creation;

typedef struct bs_snapshot {
    int64_t directory; /* Its inode. */
    int32_t id;
    const char *name;
    bs_attributes attributes;
} bs_snapshot;

/* What a diff lacks, it has taken from the next newer one that has it. */
typedef struct bs_diff {
    int64_t inode;
    int32_t snapshot;
    bool has_attributes; /* Otherwise they are the inode's. */
    uint16_t replication;
    bs_attributes attributes;
    int64_t length;
    const bs_block *blocks; /* NULL for the inode's. */
    size_t block_count;
} bs_diff;

struct bs_image {
    bs_image_info info;
    bs_container container;
    bs_md5_check *md5; /* Each public call waits for it before it gives anything. */
    char *pool;
    int64_t legacy_genstamp_limit;
    bs_arena arena; /* Holds the texts, the policies and the diffs' blocks. */

    bs_id_map string_index;
    BS_ARRAY(const char *) strings;
    uint32_t string_kind_bits;
    const bs_ec_policy *policies[UINT8_MAX + 1];

    int64_t inode_count;
    bs_id_map directory_index;
    BS_ARRAY(bs_image_directory) directories;
    uint32_t root;

    BS_ARRAY(bs_reference) references;
    BS_ARRAY(bs_old_link) old_links; /* By inode. */
    BS_ARRAY(bs_creation) creations; /* By parent, name and snapshot. */
    BS_ARRAY(bs_snapshot) snapshots; /* By directory and id. */
    BS_ARRAY(bs_diff) diffs;         /* By inode and snapshot. */
};

#define bs_fail_image(err, image, ...) bs_fail_damaged(err, (image)->container.path, __VA_ARGS__)

/* Visits the items of a sorted array whose first field, an int64_t, is `key`. */
#define BS_EACH_WITH(type, item, array, field, key)                                                          \
    for (__typeof__(type) *(item) =                                                                          \
             (array)->count > 0                                                                              \
                 ? (array)->items + bs_first_with_id((array)->items, (array)->count, sizeof(type), key)      \
                 : NULL;                                                                                     \
         (item) != NULL && (item) < (array)->items + (array)->count && (item)->field == (key); (item)++)

#endif
