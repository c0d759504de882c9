#include "write/deferred.h"

#include "index/announcer.h"

#include <stdatomic.h>

enum {
    MAX_DEFERRED = 16384,
    DEFERRAL_MS = 50, /* Well below the second after which a check in another process looks again. */
    RETRY_MS = 1000
};

struct bs_deferred_record {
    bs_block_lock *block_lock;
    bs_write_dir *from, *to;
    bs_block block;
    bs_file_identity identity;
    STAILQ_ENTRY(bs_deferred_record) link;
};

/* A create finds the block absent as soon as the removal of an earlier replica has been committed. The host
 * must hear of that removal first, or it would take the new replica to be gone. */
static void announce(const bs_block_lock *block_lock, const bs_change *change)
{
    bs_index_wait_for_announcements(block_lock->dataset->store->index, block_lock->lookup_txn_id);
    bs_dataset_announce(block_lock->dataset, change);
}

bool bs_defer_record(bs_block_lock *block_lock, bs_write_dir *from, bs_write_dir *to, const bs_record *record,
                     bs_change_kind kind)
{
    bs_dataset *dataset = block_lock->dataset;
    if (dataset->last_commit_failed || dataset->store->deferred_records >= MAX_DEFERRED)
        return false;
    struct bs_deferred_record *deferred = malloc(sizeof *deferred);
    if (deferred == NULL)
        return false;
    *deferred = (struct bs_deferred_record){ block_lock, from, to, record->block, record->identity };

    pthread_mutex_lock(&dataset->lock); /* So the timer's commit cannot begin before this is in the queue. */
    bool is_queued = bs_timer_set(&dataset->deferred_timer, DEFERRAL_MS);
    if (is_queued) {
        if (from != NULL)
            bs_write_dir_hold(from);
        bs_write_dir_hold(to);
        bs_block_lock_add_deferred(block_lock, 1);
        dataset->store->deferred_records++;
        STAILQ_INSERT_TAIL(&dataset->deferred, deferred, link);
    }
    pthread_mutex_unlock(&dataset->lock);
    if (!is_queued)
        free(deferred);
    else if (dataset->on_change != NULL)
        announce(block_lock,
                 &(bs_change){ kind, record->state, record->block, &to->volume->info, to->tree->pool });
    return is_queued;
}

/* Records that have failed stay first in the queue. */
static void end_commit(void *payload, bs_status status)
{
    bs_dataset *dataset = payload;
    const struct bs_deferred_record *deferred;
    if (status != BS_OK) {
        pthread_mutex_lock(&dataset->lock);
        STAILQ_CONCAT(&dataset->committing, &dataset->deferred);
        STAILQ_CONCAT(&dataset->deferred, &dataset->committing);
        pthread_mutex_unlock(&dataset->lock);
        return;
    }
    STAILQ_FOREACH(deferred, &dataset->committing, link)
    {
        if (deferred->from != NULL)
            bs_write_dir_release(deferred->from);
        bs_write_dir_release(deferred->to);
        bs_block_lock_add_deferred(deferred->block_lock, -1);
        dataset->store->deferred_records--;
    }
    bs_deferred_free(&dataset->committing);
    dataset->last_commit_failed = false;
}

bs_status bs_deferred_apply(bs_reconciler *reconciler, void *payload)
{
    bs_dataset *dataset = payload;
    pthread_mutex_lock(&dataset->lock);
    STAILQ_CONCAT(&dataset->committing, &dataset->deferred);
    pthread_mutex_unlock(&dataset->lock);
    reconciler->txn->on_end = end_commit;
    reconciler->txn->on_end_payload = dataset;

    const struct bs_deferred_record *deferred;
    size_t announcements = reconciler->txn->changes.count;
    STAILQ_FOREACH(deferred, &dataset->committing, link)
    {
        if (deferred->to->volume->ownership == BS_OWNERSHIP_ENDED) /* Its next holder will find the files. */
            continue;
        bs_record record = bs_record_of(deferred->block, bs_block_tree_state(deferred->to->tree));
        record.identity = deferred->identity;
        BS_TRY(bs_replica_update_apply(reconciler,
                                       &(bs_replica_update){ deferred->from, deferred->to, &record }));
    }
    reconciler->txn->changes.count = announcements;
    return BS_OK;
}

bs_status bs_commit_deferred(bs_dataset *dataset, bs_error *err)
{
    bs_error cause;
    bool is_in_on_change = bs_refuse_in_on_change(NULL) != BS_OK;
    bs_set_in_on_change(false);
    bs_status status = bs_reconciler_run(dataset->store->index, bs_deferred_apply, dataset, &cause);
    bs_set_in_on_change(is_in_on_change);
    if (status == BS_OK)
        return BS_OK;

    bs_error_prefix(&cause, "cannot record the newest replicas");
    if (!atomic_exchange(&dataset->last_commit_failed, true))
        bs_log_printf(&dataset->store->log, BS_LOG_WARNING, "%s", cause.message);
    return bs_fail_with(err, &cause);
}

void bs_commit_deferred_on_timer(void *payload)
{
    bs_dataset *dataset = payload;
    if (bs_store_commit_deferred(dataset->store, NULL) != BS_OK)
        bs_timer_set(&dataset->deferred_timer, RETRY_MS);
}

void bs_deferred_free(bs_deferred_records *records)
{
    for (struct bs_deferred_record *deferred; (deferred = STAILQ_FIRST(records)) != NULL; free(deferred))
        STAILQ_REMOVE_HEAD(records, link);
}
