#include "core/reconcile.h"

#include "base/clock.h"
#include "index/catalog.h"

#include <string.h>

bs_status bs_reconciler_run(bs_index *index, bs_reconcile_fn *apply, void *payload, bs_error *err)
{
    bs_txn txn;
    BS_TRY(bs_txn_write(index, &txn, err));
    bs_reconciler reconciler = { &txn, bs_clock_wall_ms() };
    bs_status status = bs_catalog_load(&txn);
    if (status == BS_OK) {
        BS_EACH (const bs_totals, totals, &txn.catalog.totals)
            reconciler.any_history |= totals->verified > 0 || totals->bad > 0;
        status = apply(&reconciler, payload);
    }
    free(reconciler.lookup.found.items);
    free(reconciler.members.items);
    return bs_txn_end(&txn, status);
}

bs_status bs_tombstones_clear(bs_reconciler *reconciler, unsigned kinds, int64_t id, const char *pool)
{
    BS_TRY(bs_lookup_find(&reconciler->lookup, reconciler->txn, kinds, id, pool));
    BS_EACH (const bs_replica_location, tombstone, &reconciler->lookup.found)
        BS_TRY(bs_tombstone_delete(reconciler->txn, &tombstone->record));
    return BS_OK;
}

/* Fills all but the history, which is most of a record and would be costly to zero. */
static void fill(bs_record *out, const bs_disk_replica *seen, uint32_t directory, bs_state state,
                 const bs_block_tree *tree)
{
    memset(out, 0, offsetof(bs_record, history));
    out->block = *seen->block;
    out->directory = directory;
    out->state = state;
    out->meta = seen->meta;
    out->identity = seen->identity;
    out->upgrade_ms = bs_block_tree_upgrade_of(tree, seen->identity.modified_ms);
}

bs_record bs_record_observed(const bs_record *old, const bs_disk_replica *seen, const bs_block_tree *tree)
{
    bs_record updated;
    fill(&updated, seen, old->directory, old->state, tree);
    bs_history_observed(old, &updated, seen->meta_identity, tree->upgrade_ms);
    return updated;
}

void bs_choose_history_source(const bs_replica_locations *others, const bs_volume_info *volume,
                              const char *pool, const bs_record *updated, bs_record *source, int *score)
{
    BS_EACH (const bs_replica_location, other, others) {
        bool is_related = other->record.directory != 0 && strcmp(other->pool, pool) == 0 &&
                          bs_volumes_share_node(other->volume, volume);
        int its_score = is_related ? bs_history_score_source(&other->record, updated) : 0;
        if (its_score > *score) {
            *score = its_score;
            *source = other->record;
        }
    }
}

/* A move or a copy shows as a new replica and perhaps an absent one, in either order. The history to inherit
 * may therefore belong to a replica or to a tombstone. */
static bs_status inherit_history(bs_reconciler *reconciler, const bs_directory *directory,
                                 const bs_disk_replica *seen, const bs_block_tree *tree, bs_record *updated)
{
    bs_txn *txn = reconciler->txn;
    unsigned kinds =
        BS_FIND_TOMBSTONES | BS_FIND_HIDDEN_TOMBSTONES | (reconciler->any_history ? BS_FIND_REPLICAS : 0);
    BS_TRY(bs_lookup_find(&reconciler->lookup, txn, kinds, updated->block.id, directory->pool));
    if (reconciler->lookup.found.count == 0)
        return BS_OK;

    bs_record source;
    int score = 0;
    const bs_volume_info *volume = bs_catalog_volume(&txn->catalog, directory->volume);
    bs_choose_history_source(&reconciler->lookup.found, volume, directory->pool, updated, &source, &score);
    if (score > 0)
        bs_history_observed(&source, updated, seen->meta_identity, tree->upgrade_ms);
    BS_EACH (const bs_replica_location, other, &reconciler->lookup.found)
        if (other->record.gone_ms != 0 && bs_volumes_share_node(other->volume, volume))
            BS_TRY(bs_tombstone_delete(txn, &other->record));
    return BS_OK;
}

static bool is_as_recorded(const bs_record *record, const bs_disk_replica *seen)
{
    uint32_t meta_read = record->has_history ? record->history.meta_identity : 0;
    return memcmp(&record->block, seen->block, sizeof *seen->block) == 0 && record->meta == seen->meta &&
           bs_file_identity_equals(record->identity, seen->identity) &&
           (meta_read == 0 || seen->meta_identity == 0 || meta_read == seen->meta_identity);
}

bs_status bs_reconcile_present(bs_reconciler *reconciler, bs_directory *directory, const bs_record *old,
                               const bs_disk_replica *seen, const bs_block_tree *tree, bool may_be_written)
{
    bs_record updated;
    if (old != NULL && is_as_recorded(old, seen)) {
        directory->needs_rescan |= old->length_is_provisional && seen->is_recent;
        if (!old->length_is_provisional || seen->is_recent)
            return BS_OK;
        updated = *old;
        updated.length_is_provisional = false;
        return bs_replica_replace(reconciler->txn, directory, old, &updated);
    }

    /* Only the library's writers set RWR and RUR. These states last as long as the block is unchanged. */
    bool is_same_block = old != NULL && memcmp(&old->block, seen->block, sizeof old->block) == 0;
    fill(&updated, seen, directory->number, is_same_block ? old->state : directory->state, tree);
    /* A truncation renames the meta and then cuts the data, and this listing may have come in between. */
    updated.length_is_provisional =
        directory->state == BS_STATE_FINALIZED && seen->is_recent &&
        ((may_be_written && !is_same_block) ||
         (old != NULL && (old->length_is_provisional || updated.block.genstamp > old->block.genstamp)));
    directory->needs_rescan |= updated.length_is_provisional;
    if (old != NULL)
        bs_history_observed(old, &updated, seen->meta_identity, tree->upgrade_ms);
    else if (directory->state != BS_STATE_TEMPORARY)
        BS_TRY(inherit_history(reconciler, directory, seen, tree, &updated));
    /* An unread copy of verified data moves its directory to the front of the verify queue. */
    if (updated.has_history && updated.history.has_digest && updated.history.verified_ms == 0)
        directory->verified_ms = 0;
    return bs_replica_replace(reconciler->txn, directory, old, &updated);
}

bs_status bs_reconcile_absent(bs_reconciler *reconciler, bs_directory *directory, const bs_record *old)
{
    bs_txn *txn = reconciler->txn;
    BS_TRY(bs_replica_replace(txn, directory, old, NULL));
    if (directory->state != BS_STATE_FINALIZED && !bs_record_is_bad(old))
        return BS_OK;

    bool has_loaded_copy = false, has_moved = false;
    const bs_volume_info *volume = bs_catalog_volume(&txn->catalog, directory->volume);
    BS_TRY(bs_lookup_find(&reconciler->lookup, txn, BS_FIND_REPLICAS, old->block.id, directory->pool));
    BS_EACH (const bs_replica_location, copy, &reconciler->lookup.found) {
        bool is_loaded = bs_location_is_loaded(copy) && bs_volumes_share_node(copy->volume, volume);
        has_loaded_copy |= is_loaded;
        has_moved |=
            is_loaded && old->identity.inode != 0 && copy->record.identity.inode == old->identity.inode;
    }
    bs_record tombstone = *old;
    tombstone.gone_ms = reconciler->now_ms;
    tombstone.is_hidden = has_loaded_copy || directory->state != BS_STATE_FINALIZED;
    bool is_needed = !tombstone.is_hidden || (bs_record_is_bad(old) && !has_moved);
    return is_needed ? bs_tombstone_put(txn, &tombstone) : BS_OK;
}
