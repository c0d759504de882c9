#include "check/verdict_batch.h"

#include "base/clock.h"
#include "core/reconcile.h"

#include <string.h>

enum {
    MAX_PENDING = 4096
};

/* A verdict applies to the files that were read, so it is dropped if the record now describes other files. */
static bs_status store_verdict(const bs_verdict_batch *batch, bs_reconciler *reconciler,
                               bs_directory *directory, const bs_verdict_update *update)
{
    bs_txn *txn = reconciler->txn;
    if (update->is_of_directory) {
        directory->verified_ms = bs_clock_wall_ms();
        return bs_directory_put(txn, directory);
    }
    bs_record old, new;
    BS_TRY(bs_replica_get(txn, update->block.id, directory->number, &old));
    if (memcmp(&old.block, &update->block, sizeof old.block) != 0 || old.meta != update->meta ||
        !(bs_file_identity_equals(old.identity, update->identity) ||
          bs_file_identity_equals(old.identity, update->result.identity)))
        return BS_OK;
    new = old;
    if (update->is_denied) {
        bs_history_denied(&new, BS_DENIED_VERIFY);
        return bs_replica_replace(txn, directory, &old, &new);
    }
    bs_history_read(&new, &update->result, batch->job->options.flags & BS_JOB_ACCEPT);
    BS_TRY(bs_replica_replace(txn, directory, &old, &new));
    /* Otherwise the next copy of the replica would inherit the verdict that has just been cleared. */
    if (bs_record_is_bad(&old) && !bs_record_is_bad(&new))
        BS_TRY(bs_tombstones_clear(reconciler, BS_FIND_HIDDEN_TOMBSTONES, new.block.id, directory->pool));
    /* The identity is the only part of the directory's listing hash that a read can change. */
    return bs_file_identity_equals(old.identity, new.identity) ? BS_OK : bs_directory_put(txn, directory);
}

static bs_status store_all(bs_reconciler *reconciler, void *payload)
{
    const bs_verdict_batch *batch = payload;
    bs_directory directory = { 0 };
    BS_EACH (const bs_verdict_update, update, &batch->committed) {
        bs_status status = directory.number == update->directory
                               ? BS_OK
                               : bs_directory_get(reconciler->txn, update->directory, &directory);
        if (status == BS_OK)
            status = store_verdict(batch, reconciler, &directory, update);
        if (status != BS_NOT_FOUND)
            BS_TRY(status);
    }
    return BS_OK;
}

/* Releases `filling` once the previous commit has ended. */
static bs_status commit_pending(bs_verdict_batch *batch, bs_error *err)
{
    pthread_mutex_lock(&batch->committing);
    bs_verdict_updates spare = batch->committed;
    batch->committed = batch->pending;
    batch->pending = (bs_verdict_updates){ spare.items, 0, spare.capacity };
    pthread_mutex_unlock(&batch->filling);
    bs_status status = batch->committed.count > 0
                           ? bs_reconciler_run(batch->job->store->index, store_all, batch, err)
                           : BS_OK;
    pthread_mutex_unlock(&batch->committing);
    return status;
}

bs_status bs_verdict_batch_add(bs_verdict_batch *batch, const bs_verdict_update *update, bs_error *err)
{
    pthread_mutex_lock(&batch->filling);
    bs_verdict_update *slot = BS_PUSH(&batch->pending);
    if (slot != NULL)
        *slot = *update;
    if (slot != NULL && (update->is_urgent || batch->pending.count >= MAX_PENDING))
        return commit_pending(batch, err);
    pthread_mutex_unlock(&batch->filling);
    return slot != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_verdict_batch_flush(bs_verdict_batch *batch, bs_error *err)
{
    pthread_mutex_lock(&batch->filling);
    return commit_pending(batch, err);
}

void bs_verdict_batch_free(bs_verdict_batch *batch)
{
    free(batch->pending.items);
    free(batch->committed.items);
    pthread_mutex_destroy(&batch->filling);
    pthread_mutex_destroy(&batch->committing);
}
