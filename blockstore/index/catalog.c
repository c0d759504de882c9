#include "index/catalog.h"

#include "index/env_containers.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

const bs_volume_info bs_no_volume = { .status = BS_VOLUME_ONLINE };

bs_status bs_catalog_detach(bs_txn *txn, bs_catalog *out)
{
    bs_status status = bs_catalog_load(txn);
    *out = txn->catalog;
    txn->catalog = (bs_catalog){ 0 };
    txn->has_catalog = false;
    return status;
}

bs_status bs_catalog_fetch(bs_index *index, bs_catalog *out, bs_index_header *header, bs_error *err)
{
    bs_txn txn;
    *out = (bs_catalog){ 0 };
    BS_TRY(bs_txn_read(index, &txn, err));

    if (header != NULL)
        *header = txn.header;
    return bs_txn_end(&txn, bs_catalog_detach(&txn, out));
}

bs_status bs_catalog_totals(bs_txn *txn, uint32_t volume, const char *pool, bs_state state, bs_totals **out)
{
    BS_TRY(bs_catalog_load(txn));
    txn->catalog_is_dirty = true;

    /* Consecutive calls usually concern one directory, so the search starts at the previous match. */
    size_t count = txn->catalog.totals.count;
    for (size_t tried = 0, at = txn->recent_totals; tried < count; tried++, at = (at + 1) % count) {
        *out = &txn->catalog.totals.items[at];
        if ((*out)->volume == volume && (*out)->state == state && strcmp((*out)->pool, pool) == 0) {
            txn->recent_totals = at;
            return BS_OK;
        }
    }
    if ((*out = BS_PUSH(&txn->catalog.totals)) == NULL)
        return bs_fail_memory(txn->err);
    **out = (bs_totals){ .volume = volume, .state = state };
    snprintf((*out)->pool, sizeof(*out)->pool, "%s", pool);
    txn->recent_totals = count;
    return BS_OK;
}

bs_status bs_catalog_file_totals(bs_txn *txn, const bs_totals *totals, bs_file_totals **out)
{
    if ((*out = bs_catalog_find_file_totals(&txn->catalog, totals)) != NULL)
        return BS_OK;
    if ((*out = BS_PUSH(&txn->catalog.file_totals)) == NULL)
        return bs_fail_memory(txn->err);
    **out = (bs_file_totals){ .volume = totals->volume, .state = totals->state };
    stpcpy((*out)->pool, totals->pool);
    return BS_OK;
}

bs_status bs_catalog_put_capacities(bs_txn *txn, const bs_capacities *capacities)
{
    BS_TRY(bs_catalog_load(txn));
    BS_EACH (const bs_capacity, capacity, capacities) {
        if (capacity->measured_ms == 0)
            continue;
        bs_capacity *stored = bs_catalog_capacity(&txn->catalog, capacity->volume);
        if (stored == NULL && (stored = BS_PUSH(&txn->catalog.capacities)) == NULL)
            return bs_fail_memory(txn->err);
        *stored = *capacity;
        txn->catalog_is_dirty = true;
    }
    return BS_OK;
}

/* A new generation tells the look-up cache, and any other copy of the volumes, that it is stale. */
static void mark_volumes_changed(bs_txn *txn)
{
    txn->catalog_is_dirty = true;
    txn->header.generation++;
}

bs_status bs_catalog_put_volume(bs_txn *txn, const bs_volume_info *volume)
{
    BS_TRY(bs_catalog_load(txn));
    bs_volume_info *stored = bs_catalog_volume(&txn->catalog, volume->number);
    if (stored == NULL && (stored = BS_PUSH(&txn->catalog.volumes)) == NULL)
        return bs_fail_memory(txn->err);
    *stored = *volume;
    txn->catalog.last_volume = BS_MAX(txn->catalog.last_volume, volume->number);
    mark_volumes_changed(txn);
    return BS_OK;
}

void bs_catalog_remove_volume(bs_txn *txn, bs_volume_info *volume)
{
    assert(volume == bs_catalog_volume(&txn->catalog, volume->number));
    bs_volume_info *end = txn->catalog.volumes.items + --txn->catalog.volumes.count;
    memmove(volume, volume + 1, (size_t)(end - volume) * sizeof *volume);
    mark_volumes_changed(txn);
}

bs_status bs_catalog_set_offline(bs_txn *txn, uint32_t number)
{
    BS_TRY(bs_catalog_load(txn));
    bs_volume_info *volume = bs_catalog_volume(&txn->catalog, number);
    if (volume != NULL && volume->status == BS_VOLUME_ONLINE &&
        bs_containers_check_change(txn->index, volume, NULL) == BS_OK) {
        volume->status = BS_VOLUME_OFFLINE;
        mark_volumes_changed(txn);
    }
    return BS_OK;
}

bs_status bs_catalog_commit_offline(bs_index *index, uint32_t volume, bs_error *err)
{
    bs_txn txn;
    BS_TRY(bs_txn_write(index, &txn, err));
    return bs_txn_end(&txn, bs_catalog_set_offline(&txn, volume));
}

void bs_catalog_set_owned(bs_txn *txn, bs_volume_info *volume, bool is_owned)
{
    volume->owned = is_owned;
    mark_volumes_changed(txn);
}

void bs_catalog_record_scan(bs_txn *txn, bs_volume_info *volume, int64_t started_ms,
                            const bs_non_live_bytes *bytes)
{
    volume->scanned_ms = started_ms;
    if (bytes != NULL) {
        volume->trash_bytes = bytes->trash;
        volume->previous_bytes = bytes->previous;
        volume->lazypersist_bytes = bytes->lazypersist;
    }
    txn->catalog_is_dirty = true;
}

bs_status bs_catalog_set_finding_counts(bs_txn *txn, uint32_t volume, const bs_finding_counts *counts)
{
    BS_TRY(bs_catalog_load(txn));
    BS_EACH (bs_finding_count, stored, &txn->catalog.finding_counts)
        if (stored->volume == volume) {
            stored->count = 0; /* A count of 0 is not saved. */
            txn->catalog_is_dirty = true;
        }
    BS_EACH (const bs_finding_count, found, counts) {
        if (found->volume != volume)
            continue;
        bs_finding_count *stored = BS_PUSH(&txn->catalog.finding_counts);
        if (stored == NULL)
            return bs_fail_memory(txn->err);
        *stored = *found;
        txn->catalog_is_dirty = true;
    }
    return BS_OK;
}
