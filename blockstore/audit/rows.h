/* The two kinds of row that the audit sorts: a replica from a dump, and a block as the NameNode lists it.
 * The key of both is the id of the block, or of the striped group. Rows never leave the process, so they
 * point into its census. */
#ifndef BS_AUDIT_ROWS_H
#define BS_AUDIT_ROWS_H

#include "audit/census.h"
#include "audit/sorter.h"

enum {
    BS_ROW_REPLICA,
    BS_ROW_LISTING
};

typedef struct bs_replica_row {
    bs_sort_item item;
    const bs_census_place *place;
    int64_t genstamp, length;
    uint8_t shared_path_size; /* The path starts with this many bytes of the place's sample_path. */
    int8_t member;            /* -1 unless it is striped. */
    uint8_t state, verdict;
    bool has_signature : 1, has_path : 1, path_ends_in_name : 1, is_denied : 1;
    char tail[]; /* The signature if there is one; the digest and a NUL; the middle of the path and a NUL. */
} bs_replica_row;

typedef struct bs_listing_row {
    bs_sort_item item;
    bs_census_pool *pool;       /* NULL in the rows of an image, which does not name its pool. */
    const bs_ec_policy *policy; /* NULL if it is replicated. */
    int64_t genstamp, length;   /* The length is -1 if the NameNode has deleted the block. */
    int32_t replication;        /* 0 if unknown. */
    bool is_open;
    char file[]; /* "" in the rows of an image. */
} bs_listing_row;

/* Where a thread puts the rows that it reads. */
typedef struct bs_row_sink {
    bs_census *census;
    bs_run_writer *writer;     /* NULL to drop them. */
    uint32_t part, part_count; /* The second is 0 for an audit that is not shared. */
} bs_row_sink;

/* Whether the block is for this part of the audit. */
bool bs_row_sink_wants(const bs_row_sink *sink, int64_t id);

bs_status bs_row_sink_add_replica(const bs_row_sink *sink, const bs_dump_row *row,
                                  const bs_census_place *place, bs_error *err);
/* Drops a block that is for another part. */
bs_status bs_row_sink_add_listing(const bs_row_sink *sink, const bs_image_block *block, bs_census_pool *pool,
                                  bs_span file, bs_error *err);

static inline int64_t bs_replica_row_id(const bs_replica_row *row)
{
    return row->item.key + BS_MAX(row->member, 0);
}

/* "" for none. */
static inline const char *bs_replica_row_digest(const bs_replica_row *row)
{
    return row->tail + (row->has_signature ? BS_PARITY_SIGNATURE_SIZE : 0);
}

/* Appends the path and a NUL. */
void bs_replica_row_write_path(const bs_replica_row *row, bs_output *out);

#endif
