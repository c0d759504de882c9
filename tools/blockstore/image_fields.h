/* --image on dump, show, check and verify: the fields that name each block's files. */
#ifndef IMAGE_FIELDS_H
#define IMAGE_FIELDS_H

#include "cli.h"

/* clang-format off */
#define IMAGE_OPTION { "image", "IMAGE", "name each block's files, by this fsimage or NameNode directory" }
/* clang-format on */
#define IMAGE_COLUMNS "in_image", "owner", "files"

enum image_field {
    IMAGE_FIELD_IN_IMAGE,
    IMAGE_FIELD_OWNER,
    IMAGE_FIELD_FILES,
    IMAGE_FIELDS,
};

/* Reading the image takes seconds, so blocks are looked up together: add their ids, find them, and then get
 * each. */
struct image_fields {
    struct cli *cli;
    bs_image *image;         /* NULL without --image. All calls then do nothing. */
    char pool[BS_NAME_SIZE]; /* The one that the image describes. */
    int64_t *ids;
    size_t id_count, id_capacity;
    bs_image_matches *matches;
};

/* Close *out after a failure too. */
bs_status image_fields_open(struct cli *cli, struct image_fields *out);
void image_fields_close(struct image_fields *fields);

/* Finds the image's pool on these volumes, or with none on all, and refuses an image of another namespace. */
bs_status image_fields_choose_pool(struct image_fields *fields, const char *const *volumes, size_t count);

bs_status image_fields_add(struct image_fields *fields, int64_t id);
/* Keeps only the ids that a file under these paths holds. They must have been added in ascending order. */
bs_status image_fields_keep_files(struct image_fields *fields, const char *const *paths, size_t count);
/* Replaces the matches with those of the ids that were added since the last call. */
bs_status image_fields_find(struct image_fields *fields);
/* *out is NULL for a block of another pool, or one that was not added. `pool` may be NULL. */
bs_status image_fields_get(struct image_fields *fields, const char *pool, int64_t id, int64_t genstamp,
                           const bs_image_match **out);

/* Each is null for a `match` of NULL. */
void write_image_field(struct output *out, enum image_field field, const bs_image_match *match);

#endif
