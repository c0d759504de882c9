/* Tells the image's pool from others. Every pool counts its ids and genstamps up from the same numbers, so a
 * block of another pool can have the right name, the right length and sound CRCs.
 *
 * An image holds its namespace id, and the name of its pool only if the NameNode's VERSION lies beside it. A
 * directory of blocks shows both through its pool's VERSION, only the name through a BP-... in its path, as
 * in a quarantine, or neither. */
#ifndef BS_QUERY_POOL_CHOICE_H
#define BS_QUERY_POOL_CHOICE_H

#include <blockstore/image.h>
#include <blockstore/volume.h>

#include "base/array.h"

/* Either is "" if it is not known. */
typedef struct bs_pool_identity {
    char name[BS_NAME_SIZE], namespace_id[BS_NAME_SIZE];
} bs_pool_identity;

typedef BS_ARRAY(bs_pool_identity) bs_pool_identities;

static inline bool bs_pool_is_identified(const bs_pool_identity *pool)
{
    return pool->name[0] != '\0' || pool->namespace_id[0] != '\0';
}

/* Adds the pool unless it is there, and gives its index. */
bs_status bs_pools_add(bs_pool_identities *pools, const bs_pool_identity *pool, size_t *index, bs_error *err);

/* The namespace id that `pool`, or another of `pools` with its name, has from a VERSION; or "". */
const char *bs_pool_namespace(const bs_pool_identities *pools, const bs_pool_identity *pool);

/* The identity of the image's pool. Its name is "" if none of `pools` can be it. Errors: BS_AMBIGUOUS. */
bs_status bs_pools_choose(const bs_pool_identities *pools, const bs_image_info *image, bs_pool_identity *out,
                          bs_error *err);

/* Whether anything that is known of `pool` differs from `own`. */
bool bs_pool_is_foreign(const bs_pool_identity *pool, const bs_pool_identity *own);

#endif
