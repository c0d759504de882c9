#include "namespace/tree.h"

#include <string.h>

enum {
    ROOT_INODE = 16385,
    MAX_CHILDREN = (1 << 28) - 1,
};

static bool is_name(ProtobufCBinaryData name, const char *text)
{
    return name.len == strlen(text) && memcmp(name.data, text, name.len) == 0;
}

bs_status bs_check_name(const bs_image *image, int64_t inode, ProtobufCBinaryData name, bs_error *err)
{
    if (name.len == 0)
        return bs_fail_image(err, image, "inode %" PRId64 " has no name", inode);
    if (name.len >= BS_IMAGE_MAX_PATH)
        return bs_fail_too_large(err, image->container.path, "inode %" PRId64 " has a name of %zu bytes",
                                 inode, name.len);
    if (memchr(name.data, '\0', name.len) != NULL)
        return bs_fail_image(err, image, "inode %" PRId64 " has a NUL in its name", inode);
    if (memchr(name.data, '/', name.len) != NULL || is_name(name, ".") || is_name(name, "..") ||
        is_name(name, BS_SNAPSHOT_DIRECTORY))
        return bs_fail_image(err, image, "inode %" PRId64 " has the name '%.*s', which HDFS does not allow",
                             inode, (int)BS_MIN(name.len, 200), (const char *)name.data);
    return BS_OK;
}

bs_status bs_keep_name(bs_image *image, int64_t inode, ProtobufCBinaryData name, const char **out,
                       bs_error *err)
{
    BS_TRY(bs_check_name(image, inode, name, err));
    *out = bs_arena_text(&image->arena, name.data, name.len);
    return *out != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_find_directory(const bs_image *image, int64_t inode, uint32_t *out, bs_error *err)
{
    const uint32_t *index = bs_id_map_find(&image->directory_index, inode);
    if (index == NULL)
        return bs_fail_image(err, image, "it lacks the directory with inode %" PRId64, inode);
    *out = *index;
    return BS_OK;
}

bs_status bs_find_reference(const bs_image *image, uint32_t number, bs_reference *out, bs_error *err)
{
    if (number >= image->references.count)
        return bs_fail_image(err, image, "it lacks reference %" PRIu32, number);
    *out = image->references.items[number];
    return BS_OK;
}

static bs_status add_directory(bs_image *image, const BsFsimage__Inode *inode, bs_error *err)
{
    uint32_t *index = bs_id_map_find_or_add(&image->directory_index, inode->id);
    bs_image_directory *directory = BS_PUSH(&image->directories);
    if (index == NULL || directory == NULL)
        return bs_fail_memory(err);
    if (*index != BS_ID_UNSET)
        return bs_fail_image(err, image, "it has inode %" PRId64 " twice", inode->id);
    *index = (uint32_t)image->directories.count - 1;
    *directory = (bs_image_directory){
        .inode = inode->id,
        .name = "",
        .attributes = { inode->directory->modified_ms, inode->directory->permission },
        .parent = BS_NO_DIRECTORY,
    };
    image->info.directories++;
    image->info.last_change_ms = BS_MAX(image->info.last_change_ms, directory->attributes.modified_ms);
    return inode->id != ROOT_INODE ? bs_keep_name(image, inode->id, inode->name, &directory->name, err)
                                   : BS_OK;
}

static bs_status add_inode(bs_image *image, const BsFsimage__Inode *inode, bs_error *err)
{
    if (inode->type == BS_INODE_DIRECTORY && inode->directory != NULL)
        return add_directory(image, inode, err);
    if (inode->type != BS_INODE_FILE && inode->type != BS_INODE_SYMLINK)
        return bs_fail_image(err, image, "inode %" PRId64 " is no file, directory or symlink", inode->id);
    image->info.files += inode->type == BS_INODE_FILE;
    return BS_OK;
}

static bs_status read_inode_header(bs_image *image, bs_records *records, bs_error *err)
{
    BsFsimage__InodeHeader *header;
    BS_TRY(BS_REQUIRE_RECORD(records, inode_header, &header, err));
    if ((uint64_t)header->count > BS_IMAGE_MAX_INODES)
        return bs_fail_too_large(err, image->container.path,
                                 "it claims %" PRIu64 " inodes, and the most is %d", (uint64_t)header->count,
                                 BS_IMAGE_MAX_INODES);
    image->inode_count = header->count;
    return BS_OK;
}

static bs_status read_inode(void *payload, bs_records *records, bs_error *err)
{
    bs_image *image = payload;
    if (records->count == 0)
        return read_inode_header(image, records, err);
    /* Hadoop writes fields in the order of their numbers, so a file's record begins with field 1, its type.
     */
    static const uint8_t start_of_file[] = { 1 << 3, BS_INODE_FILE };
    int64_t before = records->count;
    bs_records_skip(records, start_of_file, image->inode_count + 1);
    image->info.files += records->count - before;

    bool is_due = records->count <= image->inode_count;
    BsFsimage__Inode *inode;
    BS_TRY(bs_records_read(records, &bs_fsimage__inode__descriptor, is_due, &inode, err));
    if (!is_due)
        return bs_fail_image(err, image, "it has more than the %" PRId64 " inodes that it claims",
                             image->inode_count);
    return add_inode(image, inode, err);
}

static bs_status read_reference(void *payload, bs_records *records, bs_error *err)
{
    bs_image *image = payload;
    BsFsimage__Reference *listed;
    BS_TRY(BS_NEXT_RECORD(records, reference, &listed, err));
    bs_reference *reference = BS_PUSH(&image->references);
    if (reference == NULL)
        return bs_fail_memory(err);
    reference->inode = listed->inode;
    if (listed->has_destination_snapshot)
        return BS_OK;
    return bs_keep_name(image, listed->inode, listed->old_name, &reference->name, err);
}

struct child_visit {
    const bs_image *image;
    const bool *wanted;
    const bs_id_map *searched;
    bs_child_fn *visit;
    void *payload;
};

static bs_status read_children(void *payload, bs_records *records, bs_error *err)
{
    const struct child_visit *each = payload;
    BsFsimage__Children *children;
    uint32_t parent;
    BS_TRY(BS_NEXT_RECORD(records, children, &children, err));
    BS_TRY(bs_find_directory(each->image, children->parent, &parent, err));
    if (each->wanted != NULL && !each->wanted[parent])
        return BS_OK;
    for (size_t i = 0, ahead = 0; i < children->n_inodes; i++) {
        for (; ahead < BS_MIN(i + BS_PREFETCH_DISTANCE, children->n_inodes); ahead++)
            bs_id_map_prefetch(each->searched, children->inodes[ahead]);
        BS_TRY(each->visit(each->payload, parent, (bs_reference){ .inode = children->inodes[i] }, err));
    }
    for (size_t i = 0; i < children->n_references; i++) {
        bs_reference child;
        BS_TRY(bs_find_reference(each->image, children->references[i], &child, err));
        BS_TRY(each->visit(each->payload, parent, child, err));
    }
    return BS_OK;
}

bs_status bs_each_child(const bs_image *image, const bool *wanted, const bs_id_map *searched,
                        bs_child_fn *visit, void *payload, bs_error *err)
{
    struct child_visit each = { image, wanted, searched, visit, payload };
    return bs_container_read(&image->container, BS_SECTION_INODE_DIR, read_children, &each, err);
}

bs_status bs_set_parent(const bs_image *image, int64_t inode, uint32_t *parent, uint32_t directory,
                        bs_error *err)
{
    if (*parent != BS_NO_DIRECTORY)
        return bs_fail_image(err, image, "inode %" PRId64 " is listed twice, so its directories may loop",
                             inode);
    *parent = directory;
    return BS_OK;
}

static bs_status link_child(void *payload, uint32_t parent, bs_reference child, bs_error *err)
{
    bs_image *image = payload;
    bs_image_directory *directories = image->directories.items;
    if (child.inode == ROOT_INODE)
        return bs_fail_image(err, image, "its directories loop: inode %" PRId64 " lists the root",
                             directories[parent].inode);
    if (directories[parent].child_count == MAX_CHILDREN)
        return bs_fail_too_large(err, image->container.path, "a directory has more than %d children",
                                 MAX_CHILDREN);
    directories[parent].child_count++;
    if (child.name != NULL) {
        bs_old_link *link = BS_PUSH(&image->old_links);
        if (link == NULL)
            return bs_fail_memory(err);
        *link = (bs_old_link){ child.inode, child.name, parent, BS_LIVE };
        return BS_OK;
    }
    const uint32_t *index = bs_id_map_find(&image->directory_index, child.inode);
    return index != NULL ? bs_set_parent(image, child.inode, &directories[*index].parent, parent, err)
                         : BS_OK;
}

/* Climbs from each directory until it meets one that a climb has passed. If that was this climb, it loops. */
static bs_status check_for_loops(const bs_image *image, bs_error *err)
{
    const bs_image_directory *directories = image->directories.items;
    uint32_t *passed_by = calloc(image->directories.count, sizeof *passed_by);
    if (passed_by == NULL)
        return bs_fail_memory(err);
    bs_status status = BS_OK;
    for (uint32_t climb = 1; climb <= image->directories.count && status == BS_OK; climb++) {
        uint32_t at = climb - 1;
        for (; at != BS_NO_DIRECTORY && passed_by[at] == 0; at = directories[at].parent)
            passed_by[at] = climb;
        if (at != BS_NO_DIRECTORY && passed_by[at] == climb)
            status = bs_fail_image(err, image, "its directories loop: inode %" PRId64 " lies within itself",
                                   directories[at].inode);
    }
    free(passed_by);
    return status;
}

bs_status bs_load_tree(bs_image *image, bs_error *err)
{
    BS_TRY(bs_container_read(&image->container, BS_SECTION_INODE, read_inode, image, err));
    BS_TRY(bs_find_directory(image, ROOT_INODE, &image->root, err));
    BS_TRY(bs_container_read(&image->container, BS_SECTION_INODE_REFERENCE, read_reference, image, err));
    BS_TRY(bs_each_child(image, NULL, &image->directory_index, link_child, image, err));
    return check_for_loops(image, err);
}
