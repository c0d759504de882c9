/* The census holds the cluster's nodes, pools and volumes with their totals, and the policies by name. Each
 * is allocated once and never moves, so that rows can point to it.
 * Threads: any, through the calls below. The fields may be used once all inputs have been read. */
#ifndef BS_AUDIT_CENSUS_H
#define BS_AUDIT_CENSUS_H

#include <blockstore/image.h>

#include "audit/dump_row.h"
#include "base/array.h"

#include <pthread.h>

typedef struct bs_census_totals {
    int64_t replicas, bytes, newest_genstamp;
    uint64_t hash; /* The sum of a hash of each row, so that two dumps differ if a verdict does. */
} bs_census_totals;

void bs_census_totals_add(bs_census_totals *sum, const bs_census_totals *more);

typedef struct bs_census_pool {
    const char *name; /* "" where the layout has none. */
    bs_census_totals totals;
    int64_t agreements; /* Replicas that are as the image lists them, less those that are not. */
} bs_census_pool;

typedef struct bs_census_node {
    const char *name;
    uint64_t mark;
} bs_census_node;

/* Counts each node once: a count takes a new `mark`, and this is true the first time for each node. */
static inline bool bs_census_node_mark(bs_census_node *node, uint64_t mark)
{
    bool is_new = node->mark != mark;
    node->mark = mark;
    return is_new;
}

/* One pool on one volume of one node. */
typedef struct bs_census_place {
    const char *key;
    bs_census_node *node;
    bs_census_pool *pool;
    const char *volume; /* "" for records with no files. */
    const char *host;   /* "" if unknown. */
    /* The path of some replica here. A row holds only the part of its own path that differs. */
    const char *sample_path;
    const char *whole_dump; /* The name of a whole dump that has this place; or NULL. */
    bs_census_totals totals;
    bool is_removed; /* The options' `without` names it. */
} bs_census_place;

typedef BS_ARRAY(void *) bs_census_list;

typedef struct bs_census_table {
    void *tree; /* For tsearch(). */
    bs_census_list list;
} bs_census_table;

typedef struct bs_census {
    pthread_mutex_t lock;
    bs_census_table pools, nodes, places, policies, texts;
    const char *empty_dump; /* The name of a dump with no rows; or NULL. */
    /* The first and the last mtime of a dump. No dump was taken after its mtime. */
    int64_t first_dump_ms, last_dump_ms;
} bs_census;

#define BS_CENSUS_INIT                                                                                       \
    {                                                                                                        \
        .lock = PTHREAD_MUTEX_INITIALIZER, .first_dump_ms = INT64_MAX                                        \
    }

void bs_census_free(bs_census *census);

/* Each finds or makes one, and returns NULL when memory is out. */
bs_census_pool *bs_census_get_pool(bs_census *census, bs_span name);
bs_census_place *bs_census_get_place(bs_census *census, const bs_dump_row *row);

/* The policy with a name such as RS-6-3-1024k. Errors: BS_INVALID; BS_NO_MEMORY. */
bs_status bs_census_get_policy(bs_census *census, bs_span name, const bs_ec_policy **out, bs_error *err);

/* What one dump has in one place. */
typedef struct bs_census_entry {
    bs_census_place *place; /* NULL for an empty dump. */
    bs_span host, dump;
    bool is_whole;
    int64_t dump_ms;
    bs_census_totals totals;
} bs_census_entry;

/* Errors: BS_CORRUPT if two whole dumps have the place, and differ; BS_NO_MEMORY. */
bs_status bs_census_add(bs_census *census, const bs_census_entry *entry, bs_error *err);

/* The outputs for several censuses may be joined in one file, and are then read as one. */
void bs_census_write(const bs_census *census, bs_output *out);
bs_status bs_census_read(bs_census *census, const char *path, bs_error *err);

/* Sets is_removed on the places of a node or a host, or of one of its volumes. Errors: BS_NOT_FOUND. */
bs_status bs_census_mark_removed(bs_census *census, const char *name, bs_error *err);

bs_span bs_span_of(const char *text);

#endif
