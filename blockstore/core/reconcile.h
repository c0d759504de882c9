/* Updates a block's records to match its files. It decides which history a replica inherits, when a length is
 * provisional, and when to write a tombstone. The scan and the write path both use it. */
#ifndef BS_CORE_RECONCILE_H
#define BS_CORE_RECONCILE_H

#include "index/history.h"
#include "index/lookup.h"
#include "index/replicas.h"
#include "volume/disk_replica.h"
#include "volume/layout.h"

#define BS_TOMBSTONE_MS ((int64_t)7 * 24 * 3600 * 1000)

/* A write transaction with its catalog loaded. */
typedef struct bs_reconciler {
    bs_txn *txn;
    int64_t now_ms;
    bool any_history; /* If false, no replica has a history to inherit, which saves a look-up. */
    bs_lookup lookup; /* This and `members` are scratch space, which any call here may overwrite. */
    bs_ids members;
} bs_reconciler;

typedef bs_status bs_reconcile_fn(bs_reconciler *reconciler, void *payload);

/* Runs `apply` in a write transaction, and commits if it returns BS_OK. */
bs_status bs_reconciler_run(bs_index *index, bs_reconcile_fn *apply, void *payload, bs_error *err);

/* Records that the files of `seen` are in `directory`. `old` is the previous record there, or NULL.
 * `may_be_written` means that another program may be changing the files. Store the directory afterwards. */
bs_status bs_reconcile_present(bs_reconciler *reconciler, bs_directory *directory, const bs_record *old,
                               const bs_disk_replica *seen, const bs_block_tree *tree, bool may_be_written);
/* Records that the files of `old` are no longer in `directory`. Store the directory afterwards. */
bs_status bs_reconcile_absent(bs_reconciler *reconciler, bs_directory *directory, const bs_record *old);

/* Deletes a block's tombstones. `kinds` holds BS_FIND_ flags. */
bs_status bs_tombstones_clear(bs_reconciler *reconciler, unsigned kinds, int64_t id, const char *pool);

/* Returns `old`, updated to match the files in `seen`. Nothing is stored. */
bs_record bs_record_observed(const bs_record *old, const bs_disk_replica *seen, const bs_block_tree *tree);
/* Finds the record among `others`, on the node of `volume`, that `updated` was most likely moved or copied
 * from. If that record scores above *score, it is copied to *source, and *score is updated. */
void bs_choose_history_source(const bs_replica_locations *others, const bs_volume_info *volume,
                              const char *pool, const bs_record *updated, bs_record *source, int *score);

#endif
