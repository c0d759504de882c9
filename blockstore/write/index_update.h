/* The write path's changes to the index, within a transaction. commit.h runs them. */
#ifndef BS_WRITE_INDEX_UPDATE_H
#define BS_WRITE_INDEX_UPDATE_H

#include "core/reconcile.h"
#include "index/attachment_batch.h"
#include "write/write_dir.h"

/* A replica has left the directory `from`, and is now in `to` as `record`, whose directory need not be set.
 * Either directory may be NULL, and they may be the same. */
typedef struct bs_replica_update {
    const bs_write_dir *from, *to;
    const bs_record *record;
    const bs_attachment_batch *attachment_batch; /* May be NULL. */
    /* The history follows from the record that the index has at the commit, by the rules of history.h. The
     * change counts as a write to the replica, unless one of these two is set. */
    const bs_record *original;         /* The change was undone, and this is the record from before it. */
    const bs_disk_replica *host_files; /* The host made the files, so they may be old or a copy. */
} bs_replica_update;

bs_reconcile_fn bs_replica_update_apply; /* Its payload is a bs_replica_update. */

bs_status bs_write_dir_store_signature(bs_txn *txn, const bs_write_dir *dir);

/* Notes in the catalog that no store owns the volume any longer. */
void bs_catalog_disown(bs_txn *txn, const bs_owned_volume *owned);

/* The payload of both is a bs_address with an id and a pool. bs_drop_orphaned_attachments() drops the block's
 * attachments, unless the block still has a replica or a tombstone. bs_forget_block() clears the tombstones
 * first. */
bs_reconcile_fn bs_drop_orphaned_attachments, bs_forget_block;

#endif
