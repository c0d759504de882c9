/* The fields of a replica, for dump and show. */
#ifndef OUTPUT_FIELDS_H
#define OUTPUT_FIELDS_H

#include "cli.h"

enum field {
    FIELD_ID,
    FIELD_NAME,
    FIELD_GENSTAMP,
    FIELD_LENGTH,
    FIELD_POOL,
    FIELD_GROUP,
    FIELD_GROUP_INDEX,
    FIELD_STATE,
    FIELD_NODE,
    FIELD_VOLUME,
    FIELD_PATH,
    FIELD_META,
    FIELD_VERIFIED,
    FIELD_VERDICT,
    FIELD_DIGEST,
    FIELD_GONE, /* Of tombstones. */
    /* The rest are written after all fields of release 0.1.0, so that its CSV columns keep their places. */
    FIELD_MODIFIED,
    FIELD_SIGNATURE,
    FIELD_DENIED,
    FIELDS,
};

extern const char *const field_names[FIELDS];

/* What the replicas of one directory share. */
struct place_text {
    uint32_t number;
    struct escaped pool, node, volume, path;
    struct escaped directory; /* Within the volume. Null for its top. */
};

void place_text_set(struct place_text *text, struct output *out, const bs_place *place);
void place_text_clear(struct place_text *text);

/* A data file with no meta has none. */
bool has_genstamp(const bs_replica *replica);

void write_field(struct output *out, enum field field, const bs_replica *replica,
                 const struct place_text *place);
/* The data file's path within its volume. */
void write_relative_path(struct output *out, const bs_replica *replica, const struct place_text *place);

#endif
