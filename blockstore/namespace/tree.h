/* The directories, and which one lists which inode. */
#ifndef BS_NAMESPACE_TREE_H
#define BS_NAMESPACE_TREE_H

#include "namespace/image.h"

/* Loads the directories and the references. It checks their names, and that no directory lies within
 * itself. */
bs_status bs_load_tree(bs_image *image, bs_error *err);

/* Refuses a name that HDFS does not allow, such as "..". `inode` is for the message. */
bs_status bs_check_name(const bs_image *image, int64_t inode, ProtobufCBinaryData name, bs_error *err);
/* The same, and copies the name to the image's arena. */
bs_status bs_keep_name(bs_image *image, int64_t inode, ProtobufCBinaryData name, const char **out,
                       bs_error *err);

/* Each is an error if the image lacks it. */
bs_status bs_find_directory(const bs_image *image, int64_t inode, uint32_t *out, bs_error *err);
bs_status bs_find_reference(const bs_image *image, uint32_t number, bs_reference *out, bs_error *err);

/* The child has a name only if that is not its inode's. Those are among the old links too. */
typedef bs_status bs_child_fn(void *payload, uint32_t parent, bs_reference child, bs_error *err);

/* Reads INODE_DIR. `wanted` has a flag for each directory, or is NULL for all. `searched` is the map in which
 * `visit` will look for each child. */
bs_status bs_each_child(const bs_image *image, const bool *wanted, const bs_id_map *searched,
                        bs_child_fn *visit, void *payload, bs_error *err);

/* Sets *parent, which must still be BS_NO_DIRECTORY, of `inode`. */
bs_status bs_set_parent(const bs_image *image, int64_t inode, uint32_t *parent, uint32_t directory,
                        bs_error *err);

#endif
