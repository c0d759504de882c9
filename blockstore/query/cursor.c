/* Queries over whole volumes: a cursor over their replicas, and their totals. */
#include "base/options.h"
#include "core/volume_names.h"
#include "index/dir_cache.h"
#include "index/iterator.h"
#include "query/lookup_cache.h"
#include "query/replica.h"

#include <string.h>

struct bs_cursor {
    bs_store *store;
    bs_source source;
    bool has_all_volumes;
    bs_status failure; /* A replica may have been skipped, so every later call fails too. */
    int64_t generation;
    bs_catalog catalog;
    bs_iterator *iterator;
    bs_writable block; /* Filled again for each replica, as Hadoop's readers do. */
    bs_replica replica;
    bs_dir_cache dir_cache; /* An entry has no volume if the query excludes its directory. */
};

struct opening {
    bs_cursor *cursor;
    const bs_query *query;
};

static bs_status copy_volumes(bs_catalog *to, const bs_catalog *from, bs_error *err)
{
    size_t count = from->volumes.count;
    if (count > 0 && (to->volumes.items = malloc(count * sizeof(bs_volume_info))) == NULL)
        return bs_fail_memory(err);
    to->volumes.count = to->volumes.capacity = count;
    for (size_t i = 0; i < count; i++)
        bs_volume_info_copy(&to->volumes.items[i], &from->volumes.items[i]);
    return BS_OK;
}

static bs_status open_iterator(bs_lookup *lookup, bs_txn *txn, void *payload)
{
    const struct opening *opening = payload;
    bs_cursor *cursor = opening->cursor;
    cursor->generation = txn->header.generation;
    if (cursor->has_all_volumes)
        BS_TRY(copy_volumes(&cursor->catalog, lookup->catalog, txn->err));
    return bs_iterator_open_in(txn,
                               cursor->source == BS_SOURCE_GONE ? BS_TABLE_TOMBSTONES : BS_TABLE_REPLICAS,
                               opening->query->min_id, opening->query->max_id, &cursor->iterator);
}

static bs_status start(bs_cursor *cursor, const bs_query *query, bs_error *err)
{
    BS_TRY(bs_store_commit_deferred(cursor->store, err));
    cursor->source = query->source;
    cursor->has_all_volumes = query->volume_count == 0;
    if (!cursor->has_all_volumes)
        BS_TRY(bs_store_select(cursor->store, query->volumes, query->volume_count, &cursor->catalog, err));
    BS_TRY(bs_store_new_block(cursor->store, &cursor->block, err));
    return bs_with_lookup(cursor->store, open_iterator, &(struct opening){ cursor, query }, err);
}

/* An initialiser that names only some fields leaves the bounds 0, which must not make the range empty. */
static void open_unset_bounds(bs_query *query)
{
    bool lacks_min = query->min_id == 0 && query->max_id <= 0,
         lacks_max = query->max_id == 0 && query->min_id >= 0;
    query->min_id = lacks_min ? INT64_MIN : query->min_id;
    query->max_id = lacks_max ? INT64_MAX : query->max_id;
}

bs_status bs_store_list(bs_store *store, const bs_query *given, bs_cursor **out, bs_error *err)
{
    bs_query query = BS_QUERY_INIT;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    BS_TRY(bs_options_copy(&query, sizeof query, given, err));
    if (!(query.flags & BS_QUERY_HAS_RANGE))
        open_unset_bounds(&query);
    if (query.source > BS_SOURCE_GONE)
        return bs_fail(err, BS_INVALID, "the query's source %d is unknown", query.source);

    bs_cursor *cursor = calloc(1, sizeof *cursor);
    if (cursor == NULL)
        return bs_fail_memory(err);
    cursor->store = store;
    bs_store_ref(store);
    bs_status status = start(cursor, &query, err);
    if (status == BS_OK)
        *out = cursor;
    else
        bs_cursor_close(cursor);
    return status;
}

/* NULL if the query excludes the volume. */
static const bs_volume_info *volume_if_wanted(const bs_cursor *cursor, uint32_t number)
{
    const bs_volume_info *volume =
        number == 0 && cursor->has_all_volumes ? &bs_no_volume : bs_catalog_volume(&cursor->catalog, number);
    bool is_wanted =
        volume != NULL && (cursor->source == BS_SOURCE_GONE ||
                           (volume->status == BS_VOLUME_ONLINE) == (cursor->source == BS_SOURCE_LIVE));
    return is_wanted ? volume : NULL;
}

struct place_request {
    bs_cursor *cursor;
    uint32_t number;
    const bs_place **out;
};

/* The record was copied earlier, so its directory may have been dropped since, by a forget or an expiry. */
static bs_status load_place(bs_lookup *lookup, bs_txn *txn, void *payload)
{
    (void)lookup;
    const struct place_request *request = payload;
    bs_cursor *cursor = request->cursor;
    bool may_be_dropped = txn->header.generation != cursor->generation || cursor->source == BS_SOURCE_GONE;
    bs_directory directory;
    bs_status status =
        (may_be_dropped ? bs_directory_get : bs_directory_require)(txn, request->number, &directory);
    if (status == BS_NOT_FOUND)
        directory = (bs_directory){ .number = request->number };
    else
        BS_TRY(status);
    return bs_dir_cache_put(&cursor->dir_cache, &directory,
                            status == BS_OK ? volume_if_wanted(cursor, directory.volume) : NULL, request->out,
                            txn->err);
}

static bs_status next_wanted(bs_cursor *cursor, const bs_replica **out, bs_error *err)
{
    for (;;) {
        bs_record record;
        BS_TRY(bs_iterator_next(cursor->iterator, &record, err));
        const bs_place *place = bs_dir_cache_get(&cursor->dir_cache, record.directory);
        if (place == NULL)
            BS_TRY(bs_with_lookup(cursor->store, load_place,
                                  &(struct place_request){ cursor, record.directory, &place }, err));
        if (place->volume != NULL &&
            (record.gone_ms == 0 || bs_tombstone_is_visible(&record, place->volume))) {
            bs_replica_fill(&cursor->replica, &record, cursor->block.value, place);
            *out = &cursor->replica;
            return BS_OK;
        }
    }
}

bs_status bs_cursor_next(bs_cursor *cursor, const bs_replica **out, bs_error *err)
{
    BS_REQUIRE(cursor, err);
    BS_REQUIRE(out, err);
    BS_TRY(bs_store_check_open(cursor->store, err));
    if (cursor->failure != BS_OK)
        return bs_fail_hint(err, cursor->failure, "open a new cursor", "the cursor has failed earlier");
    bs_status status = next_wanted(cursor, out, err);
    cursor->failure = status == BS_END ? BS_OK : status;
    return status;
}

void bs_cursor_close(bs_cursor *cursor)
{
    if (cursor == NULL)
        return;
    bs_dir_cache_clear(&cursor->dir_cache);
    bs_iterator_close(cursor->iterator);
    bs_writable_free(&cursor->block);
    bs_catalog_free(&cursor->catalog);
    bs_store_unref(cursor->store);
    free(cursor);
}

static int compare_totals(const void *left_totals, const void *right_totals)
{
    const bs_totals *left = left_totals, *right = right_totals;
    int order = left->volume != right->volume ? BS_COMPARE(left->volume, right->volume)
                                              : strcmp(left->pool, right->pool);
    return order != 0 ? order : BS_COMPARE(left->state, right->state);
}

bs_status bs_store_stats(bs_store *store, const char *const *volumes, size_t volume_count, bs_stats *out,
                         bs_error *err)
{
    bs_catalog catalog;
    BS_REQUIRE(out, err);
    *out = (bs_stats){ 0 };
    BS_REQUIRE(store, err);
    BS_TRY(bs_store_select(store, volumes, volume_count, &catalog, err));
    BS_SORT(&catalog.totals, compare_totals);
    *out = (bs_stats){ catalog.volumes.items, catalog.volumes.count, catalog.totals.items,
                       catalog.totals.count };
    catalog.volumes.items = NULL;
    catalog.totals.items = NULL;
    bs_catalog_free(&catalog);
    return BS_OK;
}

void bs_stats_free(bs_stats *stats)
{
    if (stats == NULL)
        return;
    free(stats->volumes);
    free(stats->totals);
    *stats = (bs_stats){ 0 };
}
