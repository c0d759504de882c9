#include "write/lifetime.h"

#include "write/deferred.h"
#include "write/writer.h"

#include <search.h>

bs_dataset *bs_dataset_new(bs_store *store)
{
    bs_dataset *dataset = malloc(sizeof *dataset);
    if (dataset == NULL)
        return NULL;
    *dataset = (bs_dataset){ store,
                             .callback_lock = PTHREAD_MUTEX_INITIALIZER,
                             .deferred_timer = BS_TIMER(bs_commit_deferred_on_timer, dataset),
                             .committing = STAILQ_HEAD_INITIALIZER(dataset->committing),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .claim_ended = PTHREAD_COND_INITIALIZER,
                             .deferred = STAILQ_HEAD_INITIALIZER(dataset->deferred),
                             .last_request = &dataset->requests };
    bs_block_locks_init(dataset);
    store->commit_deferred = bs_commit_deferred;
    return dataset;
}

static bs_status disown_all(bs_reconciler *reconciler, void *dataset)
{
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        bs_catalog_disown(reconciler->txn, volume);
    return BS_OK;
}

void bs_dataset_close(bs_dataset *dataset)
{
    if (bs_store_is_inherited(dataset->store)) { /* The fork has closed in_use.lock already: see lock.c. */
        for (const bs_owned_volume *volume = dataset->volumes; volume != NULL; volume = volume->next)
            if (volume->references > 0)
                bs_fs_close(volume->top.fd);
        return;
    }
    bs_timer_stop(&dataset->deferred_timer);
    bs_block_lock_each(dataset, bs_end_writer_of);
    /* A failure here has the effect of a crash: the next open lists a few more directories. */
    if (bs_dataset_next_volume(dataset, NULL) != NULL && !dataset->is_dry_run)
        while (bs_group_commit(dataset, disown_all, dataset, NULL) == BS_OK &&
               dataset->pending_signatures != NULL)
            continue;
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        bs_owned_volume_disown(volume);
}

void bs_dataset_free(bs_dataset *dataset)
{
    /* This fails only in a child that was forked while another thread was changing the trees. */
    if (dataset == NULL || pthread_mutex_trylock(&dataset->lock) != 0)
        return;
    pthread_mutex_unlock(&dataset->lock);
    free(dataset->cache_root);
    bs_deferred_free(&dataset->deferred);
    bs_block_locks_free(dataset);
    for (bs_owned_volume *volume; (volume = dataset->volumes) != NULL; free(volume)) {
        dataset->volumes = volume->next;
        for (bs_owned_pool *pool; (pool = volume->pools) != NULL; free(pool))
            volume->pools = pool->next;
        tdestroy(volume->dirs, bs_write_dir_free);
        bs_layout_free(&volume->layout);
        pthread_mutex_destroy(&volume->mkdir_lock);
        pthread_mutex_destroy(&volume->calls_lock);
    }
    if (!bs_store_is_inherited(dataset->store)) /* A child would wait for the parent's threads. */
        pthread_cond_destroy(&dataset->claim_ended);
    pthread_mutex_destroy(&dataset->callback_lock);
    pthread_mutex_destroy(&dataset->lock);
    free(dataset);
}
