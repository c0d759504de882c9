#include "write/index_update.h"

#include <string.h>

/* The new sequence number rejects a listing that another process made while the files were changing. */
static bs_status store_directory(bs_txn *txn, bs_directory *directory, uint64_t signature)
{
    directory->dir_signature = signature;
    directory->sequence++;
    return bs_directory_put(txn, directory);
}

bs_status bs_write_dir_store_signature(bs_txn *txn, const bs_write_dir *dir)
{
    bs_directory directory;
    bs_status status = bs_directory_find(txn, dir->volume->number, dir->within, &directory);
    if (status != BS_OK)
        return status == BS_NOT_FOUND ? BS_OK : status;
    return store_directory(txn, &directory, directory.needs_rescan ? 0 : dir->dir_signature);
}

/* A directory's record, and the record of one block id in that directory, if `is_filled`. */
struct slot {
    bs_directory directory;
    bs_record record;
    bool is_filled;
};

static bs_status read_slot(bs_txn *txn, const bs_write_dir *dir, int64_t id, struct slot *out)
{
    bs_status status = bs_directory_find(txn, dir->volume->number, dir->within, &out->directory);
    if (status == BS_OK)
        status = bs_replica_get(txn, id, out->directory.number, &out->record);
    else
        out->directory.number = 0;
    out->is_filled = status == BS_OK;
    return status == BS_NOT_FOUND ? BS_OK : status;
}

static bs_status add_directory(bs_txn *txn, const bs_write_dir *dir, bs_directory *out)
{
    *out = (bs_directory){ .volume = dir->volume->number, .state = bs_block_tree_state(dir->tree) };
    memcpy(out->pool, dir->tree->pool, sizeof out->pool);
    memcpy(out->path, dir->within, strlen(dir->within) + 1);
    return bs_directory_add(txn, out);
}

static void restore_history(const bs_record *original, const bs_block_tree *tree, bs_record *new)
{
    bs_history_restored(original, new);
    if (new->identity.inode == original->identity.inode)
        return;
    /* The data had another hard link, so the append made a copy, and that has not been read. */
    bs_record before_copy = *new;
    before_copy.identity = original->identity;
    bs_history_observed(&before_copy, new, 0, tree->upgrade_ms);
}

static void set_history(const bs_replica_update *update, const bs_record *old, bs_record *new)
{
    const bs_block_tree *tree = update->to->tree;
    new->has_history = false;
    new->upgrade_ms = bs_block_tree_upgrade_of(tree, new->identity.modified_ms);
    /* Undoing a write must not undo a bad verdict that a read has given meanwhile. */
    if (update->original != NULL &&
        (old == NULL || !bs_record_is_bad(old) || bs_record_is_bad(update->original)))
        restore_history(update->original, tree, new);
    else if (old != NULL && update->host_files != NULL &&
             memcmp(&old->block, &new->block, sizeof new->block) == 0)
        bs_history_observed(old, new, update->host_files->meta_identity, tree->upgrade_ms);
    else if (old != NULL)
        bs_history_rewritten(old, new);
}

static bs_status record_arrival(bs_reconciler *reconciler, const bs_replica_update *update, struct slot *from)
{
    bs_txn *txn = reconciler->txn;
    const bs_owned_volume *volume = update->to->volume;
    const bs_block_tree *tree = update->to->tree;
    if (bs_catalog_volume(&txn->catalog, volume->number) == NULL)
        return bs_fail(txn->err, BS_READ_ONLY, "the index has forgotten %s", volume->layout.path);

    struct slot to;
    bs_record new = *update->record;
    BS_TRY(read_slot(txn, update->to, new.block.id, &to));
    if (to.directory.number == 0)
        BS_TRY(add_directory(txn, update->to, &to.directory));
    new.directory = to.directory.number;
    /* A host's new files are recorded as a scan would, since they may be a copy of a known replica. A replica
     * that a writer has created is no copy, so it inherits no verdict. */
    bool is_new = !from->is_filled && !to.is_filled;
    if (is_new && update->host_files != NULL) {
        BS_TRY(bs_reconcile_present(reconciler, &to.directory, NULL, update->host_files, tree, false));
        BS_TRY(bs_replica_get(txn, new.block.id, to.directory.number, &to.record));
        to.is_filled = true;
    } else if (is_new) {
        BS_TRY(bs_tombstones_clear(reconciler, BS_FIND_HIDDEN_TOMBSTONES, new.block.id, tree->pool));
    }
    bool follows_from = from->is_filled && !(to.is_filled && bs_record_is_bad(&to.record));
    set_history(update, follows_from ? &from->record : to.is_filled ? &to.record : NULL, &new);
    if (from->is_filled && !to.is_filled) {
        BS_TRY(bs_replica_move(txn, &from->directory, &from->record, &to.directory, &new));
        from->is_filled = false;
    } else {
        BS_TRY(bs_replica_replace(txn, &to.directory, to.is_filled ? &to.record : NULL, &new));
    }
    BS_TRY(store_directory(txn, &to.directory, 0));
    if (new.state != BS_STATE_TEMPORARY)
        BS_TRY(bs_tombstones_clear(reconciler, BS_FIND_TOMBSTONES, new.block.id, tree->pool));
    return update->attachment_batch != NULL
               ? bs_attachment_batch_store(update->attachment_batch, txn, new.block.id, tree->pool)
               : BS_OK;
}

/* The files may return after a crash, from trash/, or as a copy, so a hidden tombstone keeps the verdict. */
static bs_status keep_bad_verdict(bs_reconciler *reconciler, const bs_record *removed)
{
    bs_record tombstone = *removed;
    tombstone.gone_ms = reconciler->now_ms;
    tombstone.is_hidden = true;
    return bs_record_is_bad(removed) ? bs_tombstone_put(reconciler->txn, &tombstone) : BS_OK;
}

bs_status bs_replica_update_apply(bs_reconciler *reconciler, void *payload)
{
    const bs_replica_update *update = payload;
    struct slot from = { .is_filled = false };
    if (update->from != NULL && update->from != update->to)
        BS_TRY(read_slot(reconciler->txn, update->from, update->record->block.id, &from));
    bool leaves = from.is_filled;
    if (update->to != NULL)
        BS_TRY(record_arrival(reconciler, update, &from));
    else if (from.is_filled)
        BS_TRY(keep_bad_verdict(reconciler, &from.record));
    if (from.is_filled)
        BS_TRY(bs_replica_replace(reconciler->txn, &from.directory, &from.record, NULL));
    return leaves ? store_directory(reconciler->txn, &from.directory, 0) : BS_OK;
}

bs_status bs_drop_orphaned_attachments(bs_reconciler *reconciler, void *address)
{
    const bs_address *block = address;
    BS_TRY(bs_lookup_find(&reconciler->lookup, reconciler->txn,
                          BS_FIND_REPLICAS | BS_FIND_FILELESS | BS_FIND_TOMBSTONES, block->id, block->pool));
    return reconciler->lookup.found.count == 0 ? bs_attachments_drop(reconciler->txn, block->id, block->pool)
                                               : BS_OK;
}

bs_status bs_forget_block(bs_reconciler *reconciler, void *address)
{
    const bs_address *block = address;
    BS_TRY(bs_tombstones_clear(reconciler, BS_FIND_TOMBSTONES, block->id, block->pool));
    return bs_drop_orphaned_attachments(reconciler, address);
}

void bs_catalog_disown(bs_txn *txn, const bs_owned_volume *owned)
{
    bs_volume_info *volume = bs_catalog_volume(&txn->catalog, owned->number);
    if (volume != NULL)
        bs_catalog_set_owned(txn, volume, false);
}
