#include "image_fields.h"

#include <stdlib.h>
#include <string.h>

bs_status image_fields_open(struct cli *cli, struct image_fields *out)
{
    *out = (struct image_fields){ cli };
    return bs_call_flag(cli->call, "image") ? open_image(cli, &out->image) : BS_OK;
}

void image_fields_close(struct image_fields *fields)
{
    bs_image_matches_free(fields->matches);
    bs_image_close(fields->image);
    free(fields->ids);
}

bs_status image_fields_choose_pool(struct image_fields *fields, const char *const *volumes, size_t count)
{
    struct cli *cli = fields->cli;
    return fields->image != NULL
               ? bs_store_find_image_pool(cli->store, fields->image, volumes, count, fields->pool, &cli->err)
               : BS_OK;
}

bs_status image_fields_add(struct image_fields *fields, int64_t id)
{
    if (fields->id_count > 0 && fields->ids[fields->id_count - 1] == id)
        return BS_OK;
    if (fields->id_count == fields->id_capacity) {
        size_t capacity = 2 * fields->id_capacity + BS_GROUP_SIZE;
        int64_t *larger = reallocarray(fields->ids, capacity, sizeof *larger);
        if (larger == NULL)
            return out_of_memory(fields->cli);
        fields->ids = larger;
        fields->id_capacity = capacity;
    }
    fields->ids[fields->id_count++] = id;
    return BS_OK;
}

struct marking {
    const struct image_fields *fields;
    bool *is_held; /* For each id. */
};

static int compare_ids(const void *left_id, const void *right_id)
{
    int64_t left = *(const int64_t *)left_id, right = *(const int64_t *)right_id;
    return (left > right) - (left < right);
}

static bs_status mark_blocks(void *payload, const bs_image_entry *file, bs_error *err)
{
    (void)err;
    const struct marking *marking = payload;
    const struct image_fields *fields = marking->fields;
    for (size_t i = 0; i < file->block_count && fields->id_count > 0; i++)
        for (int member = 0; member < (file->blocks[i].policy != NULL ? BS_GROUP_SIZE : 1); member++) {
            int64_t id = file->blocks[i].id + member;
            const int64_t *found = bsearch(&id, fields->ids, fields->id_count, sizeof id, compare_ids);
            if (found != NULL)
                marking->is_held[found - fields->ids] = true;
        }
    return BS_OK;
}

bs_status image_fields_keep_files(struct image_fields *fields, const char *const *paths, size_t count)
{
    struct marking marking = { fields, calloc(fields->id_count + 1, sizeof(bool)) };
    if (marking.is_held == NULL)
        return out_of_memory(fields->cli);
    bs_walk_options options = { sizeof options, .paths = paths, .path_count = count };
    bs_status status = bs_image_walk(fields->image, &options, mark_blocks, &marking, &fields->cli->err);
    size_t kept = 0;
    for (size_t i = 0; i < fields->id_count; i++)
        if (marking.is_held[i])
            fields->ids[kept++] = fields->ids[i];
    fields->id_count = kept;
    free(marking.is_held);
    return status;
}

bs_status image_fields_find(struct image_fields *fields)
{
    size_t count = fields->id_count;
    bs_image_matches_free(fields->matches);
    fields->matches = NULL;
    fields->id_count = 0;
    return fields->image != NULL && count > 0
               ? bs_image_find(fields->image, fields->ids, count, &fields->matches, &fields->cli->err)
               : BS_OK;
}

bs_status image_fields_get(struct image_fields *fields, const char *pool, int64_t id, int64_t genstamp,
                           const bs_image_match **out)
{
    bs_status status = BS_INVALID;
    if (fields->matches != NULL && (pool == NULL || strcmp(pool, fields->pool) == 0))
        status = bs_image_matches_get(fields->matches, id, genstamp, out, &fields->cli->err);
    if (status != BS_OK)
        *out = NULL;
    return status == BS_INVALID ? BS_OK : status;
}

void write_image_field(struct output *out, enum image_field field, const bs_image_match *match)
{
    if (match == NULL)
        output_null(out);
    else if (field == IMAGE_FIELD_IN_IMAGE)
        output_word(out, bs_in_image_name(match->in_image));
    else if (field == IMAGE_FIELD_OWNER)
        output_text(out, match->owner);
    else
        output_texts(out, match->paths, match->path_count);
}
