#include <blockstore/report.h>

#include "block/report_format.h"
#include "core/volume_names.h"
#include "write/writer.h"

#include <stdio.h>
#include <string.h>

struct bs_block_report {
    bs_store *store;
    bs_cursor *cursor; /* Or NULL if the replicas are in `collected`. */
    bs_input collected;
    char pool[BS_NAME_SIZE];
    bool has_next; /* One replica is read ahead, to see whether it is another copy of the same block. */
    bs_reported_replica next;
    bs_status failure; /* A replica may have been skipped, so every later call fails too. */
};

/* An empty report means that every block is lost, so the pool must exist. */
static bs_status expect_pool(const bs_catalog *named, const bs_volume_info *volume, const char *pool,
                             bs_error *err)
{
    BS_EACH (const bs_totals, totals, &named->totals)
        if (totals->volume == volume->number && strcmp(totals->pool, pool) == 0)
            return BS_OK;
    bs_layout layout;
    BS_TRY(bs_layout_read(volume->path, &layout, err));
    bool is_there = bs_layout_tree(&layout, pool, BS_TREE_FINALIZED) != NULL;
    bs_layout_free(&layout);
    return is_there ? BS_OK
                    : bs_fail_hint(err, BS_NOT_FOUND, "'blockstore stats' lists the pools",
                                   "%s has no pool %s", volume->path, pool);
}

static bs_status choose(const bs_catalog *named, const char *name, const char *pool,
                        const bs_volume_info **volume, char out[BS_NAME_SIZE], bs_error *err)
{
    *volume = NULL;
    BS_EACH (const bs_volume_info, candidate, &named->volumes) {
        if (candidate->status == BS_VOLUME_ONLINE && *volume != NULL)
            return bs_fail_hint(err, BS_AMBIGUOUS, "name one",
                                "a report is of one volume, and there are several");
        if (candidate->status == BS_VOLUME_ONLINE)
            *volume = candidate;
    }
    if (*volume == NULL)
        return bs_fail(err, BS_NOT_FOUND, "no volume %s is online", name != NULL ? name : "of the index");

    const char *only = pool;
    BS_EACH (const bs_totals, totals, &named->totals) {
        if (pool != NULL || totals->volume != (*volume)->number)
            continue;
        if (only != NULL && strcmp(only, totals->pool) != 0)
            return bs_fail_hint(err, BS_AMBIGUOUS, "name one",
                                "a report is of one pool, and %s has %s and %s", (*volume)->path, only,
                                totals->pool);
        only = totals->pool;
    }
    snprintf(out, BS_NAME_SIZE, "%s", only != NULL ? only : "");
    return pool != NULL ? expect_pool(named, *volume, pool, err) : BS_OK;
}

static const char *pool_of(const bs_replica *replica)
{
    return replica->place->pool != NULL ? replica->place->pool : "";
}

static bs_status next_reported(bs_cursor *cursor, const bs_replica **out, bs_error *err)
{
    do
        BS_TRY(bs_cursor_next(cursor, out, err));
    while ((*out)->state == BS_STATE_TEMPORARY || !bs_replica_has_files(*out));
    return BS_OK;
}

static void collect(bs_output *out, const bs_replica *replica, int64_t previous_id)
{
    bs_write_vlong(out, (int64_t)((uint64_t)replica->block->id - (uint64_t)previous_id));
    bs_write_vlong(out, replica->block->length);
    bs_write_vlong(out, replica->block->genstamp);
    bs_write_u8(out, (uint8_t)replica->state);
}

static void read_collected(bs_input *in, bs_reported_replica *next)
{
    next->block.id = (int64_t)((uint64_t)next->block.id + (uint64_t)bs_read_vlong(in));
    next->block.length = bs_read_vlong(in);
    next->block.genstamp = bs_read_vlong(in);
    next->state = (bs_state)bs_read_u8(in);
}

static bs_status read_ahead(bs_block_report *report, bs_error *err)
{
    if (report->cursor == NULL) {
        report->has_next = report->collected.position < report->collected.size;
        if (report->has_next)
            read_collected(&report->collected, &report->next);
        return BS_OK;
    }
    const bs_replica *replica;
    bs_status status = BS_OK;
    report->has_next = false;
    while (!report->has_next && (status = next_reported(report->cursor, &replica, err)) == BS_OK) {
        report->has_next = strcmp(pool_of(replica), report->pool) == 0;
        report->next = (bs_reported_replica){ *replica->block, replica->state };
    }
    return status == BS_END ? BS_OK : status;
}

static bs_status start(bs_block_report *report, const char *name, const char *pool, bs_error *err)
{
    bs_catalog named;
    const bs_volume_info *volume;
    bs_query query = BS_QUERY_INIT;
    BS_TRY(bs_store_select(report->store, &name, name != NULL, &named, err));
    bs_status status = choose(&named, name, pool, &volume, report->pool, err);
    if (status == BS_OK) {
        const char *path = volume->path;
        query.volumes = &path;
        query.volume_count = 1;
        status = bs_store_list(report->store, &query, &report->cursor, err);
    }
    bs_catalog_free(&named);
    return status == BS_OK ? read_ahead(report, err) : status;
}

bs_status bs_store_report(bs_store *store, const char *volume, const char *pool, bs_block_report **out,
                          bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    BS_TRY(bs_refuse_in_on_change(err));
    if ((*out = calloc(1, sizeof **out)) == NULL)
        return bs_fail_memory(err);
    (*out)->store = store;
    bs_status status = start(*out, volume, pool, err);
    if (status != BS_OK) {
        bs_block_report_close(*out);
        *out = NULL;
    }
    return status;
}

void bs_block_report_close(bs_block_report *report)
{
    if (report != NULL)
        bs_cursor_close(report->cursor);
    free(report);
}

/* The index lacks a writer's current length, and the state that a replica had before its recovery. */
static bs_status update_from_writer(bs_block_report *report, bs_block *block, bs_state *state, bs_error *err)
{
    bs_block_lock *block_lock;
    bool is_under_recovery = *state == BS_STATE_RUR;
    *state = is_under_recovery ? BS_STATE_RWR : *state;
    bs_status status =
        bs_block_lock_acquire_for_read(report->store, report->pool, block->id, &block_lock, err);
    if (status != BS_OK)
        return status == BS_READ_ONLY ? BS_OK : status;
    if (is_under_recovery && block_lock->recovery_id != 0)
        *state = block_lock->state_before_recovery;
    if (block_lock->writer != NULL && block_lock->writer->files.block.genstamp == block->genstamp)
        block->length = block_lock->writer->length;
    return bs_block_lock_release_for_read(block_lock, BS_OK);
}

static bs_status next_best_copy(bs_block_report *report, bs_block *block, bs_state *state, bs_error *err)
{
    bs_reported_replica best = report->next;
    do {
        if (bs_copy_rank(report->next.state, &report->next.block, best.state, &best.block) > 0)
            best = report->next;
        BS_TRY(read_ahead(report, err));
    } while (report->has_next && report->next.block.id == best.block.id);
    *block = best.block;
    *state = best.state;
    return *state == BS_STATE_FINALIZED ? BS_OK : update_from_writer(report, block, state, err);
}

bs_status bs_block_report_next(bs_block_report *report, bs_block *block, bs_state *state, bs_error *err)
{
    BS_REQUIRE(report, err);
    BS_REQUIRE(block, err);
    BS_REQUIRE(state, err);
    BS_TRY(bs_store_check_open(report->store, err)); /* The cursor keeps the store's struct alive. */
    if (report->failure != BS_OK)
        return bs_fail_hint(err, report->failure, "take a new report", "the block report has failed earlier");
    if (!report->has_next)
        return BS_END;
    return report->failure = next_best_copy(report, block, state, err);
}

bs_status bs_block_report_encode(bs_block_report *report, bs_output *out, bs_error *err)
{
    BS_REQUIRE(out, err);
    bs_report_encoder encoder = { .out = out, .start = out->size };
    bs_block block;
    bs_state state;
    bs_status status;
    while ((status = bs_block_report_next(report, &block, &state, err)) == BS_OK)
        BS_TRY(report->failure = bs_report_encoder_add(&encoder, &block, state, err));
    return status == BS_END ? bs_report_encoder_finish(&encoder, err) : status;
}

/* One of the reports that bs_store_report_all() collects in its pass over the index. */
struct collected_report {
    const bs_volume_info *volume;
    const char *pool;
    bs_output collected;
    int64_t last_id;
};

struct pass {
    bs_store *store;
    const char *pool; /* NULL for all. */
    bs_catalog named;
    BS_ARRAY(struct collected_report) reports; /* By volume number, and then by pool. */
    bs_cursor *cursor;
};

static int compare_reports(const void *left_report, const void *right_report)
{
    const struct collected_report *left = left_report, *right = right_report;
    return left->volume->number != right->volume->number
               ? BS_COMPARE(left->volume->number, right->volume->number)
               : strcmp(left->pool, right->pool);
}

static bs_status add_report(struct pass *pass, const bs_volume_info *volume, const char *pool, bs_error *err)
{
    struct collected_report added = { volume, pool };
    if (volume == NULL || volume->status != BS_VOLUME_ONLINE ||
        (pass->pool != NULL && strcmp(pool, pass->pool) != 0))
        return BS_OK;
    BS_EACH (const struct collected_report, other, &pass->reports)
        if (compare_reports(other, &added) == 0)
            return BS_OK;
    struct collected_report *slot = BS_PUSH(&pass->reports);
    if (slot == NULL)
        return bs_fail_memory(err);
    *slot = added;
    return BS_OK;
}

static bs_status list_reports(struct pass *pass, bs_error *err)
{
    bs_dataset *dataset = pass->store->dataset;
    BS_EACH (const bs_totals, totals, &pass->named.totals)
        BS_TRY(add_report(pass, bs_catalog_volume(&pass->named, totals->volume), totals->pool, err));
    for (bs_owned_volume *owned = NULL; (owned = bs_dataset_next_volume(dataset, owned)) != NULL;)
        for (const bs_owned_pool *pool = owned->pools; pool != NULL; pool = pool->next)
            BS_TRY(
                add_report(pass, bs_catalog_volume(&pass->named, owned->number), pool->finalized.pool, err));
    BS_SORT(&pass->reports, compare_reports);
    return BS_OK;
}

static bs_status collect_all(struct pass *pass, bs_error *err)
{
    const bs_replica *replica;
    bs_status status;
    while ((status = next_reported(pass->cursor, &replica, err)) == BS_OK) {
        struct collected_report key = { replica->place->volume, pool_of(replica) },
                                *found = bsearch(&key, pass->reports.items, pass->reports.count, sizeof key,
                                                 compare_reports);
        if (found != NULL) {
            collect(&found->collected, replica, found->last_id);
            found->last_id = replica->block->id;
        }
    }
    BS_TRY(status == BS_END ? BS_OK : status);
    BS_EACH (const struct collected_report, each, &pass->reports)
        BS_TRY(bs_output_check(&each->collected, "a block report", err));
    return BS_OK;
}

static bs_status run_pass(struct pass *pass, const bs_query *query, bs_block_report_fn *visit, void *payload,
                          bs_error *err)
{
    BS_TRY(bs_store_select(pass->store, query->volumes, query->volume_count, &pass->named, err));
    BS_TRY(list_reports(pass, err));
    BS_TRY(bs_store_list(pass->store, query, &pass->cursor, err));
    bool is_streamed = pass->reports.count <= 1 && pass->named.volumes.count <= 1;
    if (!is_streamed && pass->reports.count > 0)
        BS_TRY(collect_all(pass, err));
    BS_EACH (const struct collected_report, each, &pass->reports) {
        bs_block_report report = { pass->store,
                                   is_streamed ? pass->cursor : NULL,
                                   { .data = each->collected.data, .size = each->collected.size } };
        stpcpy(report.pool, each->pool);
        BS_TRY(read_ahead(&report, err));
        BS_TRY(visit(payload, each->volume, each->pool[0] != '\0' ? each->pool : NULL, &report, err));
    }
    return BS_OK;
}

bs_status bs_store_report_all(bs_store *store, const char *const *volumes, size_t volume_count,
                              const char *pool, bs_block_report_fn *visit, void *payload, bs_error *err)
{
    BS_REQUIRE(store, err);
    BS_REQUIRE(visit, err);
    BS_TRY(bs_refuse_in_on_change(err));
    struct pass pass = { store, pool };
    bs_query query = BS_QUERY_INIT;
    query.volumes = volumes;
    query.volume_count = volume_count;
    bs_status status = run_pass(&pass, &query, visit, payload, err);
    BS_EACH (struct collected_report, each, &pass.reports)
        bs_output_free(&each->collected);
    free(pass.reports.items);
    bs_cursor_close(pass.cursor);
    bs_catalog_free(&pass.named);
    return status;
}
