/* Which replicas dump lists. */
#ifndef COMMANDS_FILTER_H
#define COMMANDS_FILTER_H

#include "cli.h"

/* Inclusive. */
struct range {
    int64_t min, max;
};

struct filter {
    const char *pool;
    unsigned states, verdicts; /* A bit for each that passes. */
    struct range id, genstamp, length, verified_ms, modified_ms;
    int64_t now_ms;
    bool needs_genstamp;
    bs_block_ref block; /* Holds the pool, when --id gives one. */
};

bs_status filter_read(struct cli *cli, struct filter *out);
/* The id is left to the query. */
bool filter_passes(const struct filter *filter, const bs_replica *replica);

#endif
