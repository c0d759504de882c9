#include "audit/rows.h"

#include <string.h>

bool bs_row_sink_wants(const bs_row_sink *sink, int64_t id)
{
    if (sink->part_count == 0)
        return true;
    int64_t remainder = (id >> 4) % sink->part_count; /* The members of a group stay together. */
    return (remainder < 0 ? remainder + sink->part_count : remainder) == sink->part;
}

static char *append_text(char *to, bs_span text)
{
    if (text.start != NULL)
        memcpy(to, text.start, text.size);
    to[text.size] = '\0';
    return to + text.size + 1;
}

static size_t common_prefix(const char *sample, bs_span path)
{
    size_t limit = strnlen(sample, BS_MIN(path.size, UINT8_MAX)), size = 0;
    while (size + 8 <= limit && memcmp(sample + size, path.start + size, 8) == 0)
        size += 8;
    return size;
}

bs_status bs_row_sink_add_replica(const bs_row_sink *sink, const bs_dump_row *row,
                                  const bs_census_place *place, bs_error *err)
{
    bs_span middle = row->path, name = row->name;
    bool ends_in_name = middle.start != NULL && middle.size >= name.size &&
                        memcmp(middle.start + middle.size - name.size, name.start, name.size) == 0;
    middle.size -= ends_in_name ? name.size : 0;
    size_t shared = middle.start == NULL ? 0 : common_prefix(place->sample_path, middle);
    if (shared > 0)
        middle = (bs_span){ middle.start + shared, middle.size - shared };

    size_t signature_size = row->has_signature ? sizeof row->signature : 0;
    size_t size = offsetof(bs_replica_row, tail) + signature_size + row->digest.size + middle.size + 2;
    void *room;
    BS_TRY(
        bs_run_writer_add(sink->writer, row->id - BS_MAX(row->member, 0), BS_ROW_REPLICA, size, &room, err));
    bs_replica_row *out = room;
    *out = (bs_replica_row){ out->item,           place,
                             row->genstamp,       row->length,
                             (uint8_t)shared,     (int8_t)row->member,
                             (uint8_t)row->state, (uint8_t)row->verdict,
                             row->has_signature,  row->path.start != NULL,
                             ends_in_name,        row->is_denied };
    append_text(append_text(mempcpy(out->tail, row->signature, signature_size), row->digest), middle);
    return BS_OK;
}

bs_status bs_row_sink_add_listing(const bs_row_sink *sink, const bs_image_block *block, bs_census_pool *pool,
                                  bs_span file, bs_error *err)
{
    if (!bs_row_sink_wants(sink, block->id))
        return BS_OK;
    void *room;
    size_t size = offsetof(bs_listing_row, file) + file.size + 1;
    BS_TRY(bs_run_writer_add(sink->writer, block->id, BS_ROW_LISTING, size, &room, err));
    bs_listing_row *out = room;
    int64_t length = block->is_deleted ? -1 : block->length;
    *out = (bs_listing_row){ out->item,          pool,          block->policy, block->genstamp, length,
                             block->replication, block->is_open };
    append_text(out->file, file);
    return BS_OK;
}

void bs_replica_row_write_path(const bs_replica_row *row, bs_output *out)
{
    char name[BS_BLOCK_NAME_SIZE];
    const char *digest = bs_replica_row_digest(row);
    bs_write_format(out, "%.*s%s%s", row->shared_path_size, row->place->sample_path,
                    digest + strlen(digest) + 1,
                    row->path_ends_in_name ? bs_block_data_name(bs_replica_row_id(row), name) : "");
    bs_write_u8(out, '\0');
}
