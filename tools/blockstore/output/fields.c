#include "output/fields.h"

#include <stdlib.h>
#include <string.h>

const char *const field_names[FIELDS] = {
    "id",   "name", "genstamp", "length",  "pool",   "group", "group_index", "state",     "node",   "volume",
    "path", "meta", "verified", "verdict", "digest", "gone",  "modified",    "signature", "denied",
};

void place_text_clear(struct place_text *text)
{
    free(text->pool.text);
    free(text->node.text);
    free(text->volume.text);
    free(text->path.text);
    free(text->directory.text);
}

void place_text_set(struct place_text *text, struct output *out, const bs_place *place)
{
    place_text_clear(text);
    *text = (struct place_text){
        .number = place->number,
        .pool = output_escape(out, place->pool),
        .node = output_escape(out, place->volume->node[0] != '\0' ? place->volume->node : host_name()),
        .volume = output_escape(out, null_if_empty(place->volume->path)),
        .path = output_escape(out, null_if_empty(place->path)),
    };
    const char *within = place->path + strlen(place->volume->path);
    if (is_on_screen(out))
        text->directory = output_escape(out, null_if_empty(within + (*within == '/')));
}

bool has_genstamp(const bs_replica *replica)
{
    return replica->meta != BS_FILE_OTHER || !bs_replica_has_files(replica);
}

static void write_group(struct output *out, enum field field, int64_t id)
{
    int64_t group = 0;
    int index = 0;
    bool is_striped = bs_block_group(id, &group, &index);
    output_integer_if(out, is_striped, field == FIELD_GROUP ? group : index);
}

_Static_assert(BS_PARITY_SIGNATURE_SIZE == BS_DIGEST_SIZE, "write_hex_if() writes both");

static void write_hex_if(struct output *out, bool is_set, const uint8_t bytes[BS_DIGEST_SIZE],
                         const char *label)
{
    char hex[2 * BS_DIGEST_SIZE + SHORT_TEXT_SIZE], *end = hex;
    if (!is_set) {
        output_null(out);
        return;
    }
    for (size_t i = 0; i < BS_DIGEST_SIZE; i++) {
        *end++ = "0123456789abcdef"[bytes[i] >> 4];
        *end++ = "0123456789abcdef"[bytes[i] & 15];
    }
    stpcpy(end, label);
    output_word(out, hex);
}

/* The digest of a bad replica is not that of its present data, which `show` tells people. */
static const char *digest_label(const struct output *out, bs_verdict verdict)
{
    if (out->format != FORMAT_TABLE || !out->is_vertical)
        return "";
    return verdict == BS_VERDICT_CHANGED                                       ? " (from before the change)"
           : verdict == BS_VERDICT_CORRUPT || verdict == BS_VERDICT_UNREADABLE ? " (from before the damage)"
                                                                               : "";
}

void write_relative_path(struct output *out, const bs_replica *replica, const struct place_text *place)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_block_data_name(replica->block->id, name);
    if (place->directory.text != NULL)
        output_escaped(out, &place->directory, name);
    else
        output_word(out, bs_replica_has_files(replica) ? name : NULL);
}

void write_field(struct output *out, enum field field, const bs_replica *replica,
                 const struct place_text *place)
{
    const bs_block *block = replica->block;
    char name[BS_BLOCK_NAME_SIZE];
    switch (field) {
    case FIELD_ID:
        output_integer(out, block->id);
        break;
    case FIELD_NAME:
        output_word(out, bs_block_data_name(block->id, name));
        break;
    case FIELD_GENSTAMP:
        output_integer_if(out, has_genstamp(replica), block->genstamp);
        break;
    case FIELD_LENGTH:
        output_size(out, block->length);
        break;
    case FIELD_POOL:
        output_escaped(out, &place->pool, NULL);
        break;
    case FIELD_GROUP:
    case FIELD_GROUP_INDEX:
        write_group(out, field, block->id);
        break;
    case FIELD_STATE:
        output_word(out, bs_state_name(replica->state));
        break;
    case FIELD_NODE:
        output_escaped(out, &place->node, NULL);
        break;
    case FIELD_VOLUME:
        output_escaped(out, &place->volume, NULL);
        break;
    case FIELD_PATH:
        output_escaped(out, &place->path, bs_block_data_name(block->id, name));
        break;
    case FIELD_META:
        if (bs_replica_meta_name(replica, name) != NULL)
            output_escaped(out, &place->path, name);
        else
            output_null(out);
        break;
    case FIELD_VERIFIED:
        output_time(out, replica->verified_ms);
        break;
    case FIELD_VERDICT:
        output_word(out, bs_verdict_name(replica->verdict));
        break;
    case FIELD_DIGEST:
        write_hex_if(out, replica->has_digest, replica->digest, digest_label(out, replica->verdict));
        break;
    case FIELD_SIGNATURE:
        write_hex_if(out, replica->has_signature, replica->signature, "");
        break;
    case FIELD_DENIED:
        output_word(out, bs_denial_name(replica->denial));
        break;
    case FIELD_MODIFIED:
        output_time(out, replica->modified_ms);
        break;
    default:
        output_time(out, replica->gone_ms);
    }
}
