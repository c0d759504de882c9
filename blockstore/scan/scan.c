#include "scan/scan.h"

#include "base/clock.h"
#include "base/worker.h"
#include "core/disk_call.h"
#include "core/public_job.h"
#include "scan/capacity.h"
#include "scan/mapper.h"

#include <errno.h>

enum {
    /* A directory that changes during each of this many listings is left for the next scan. */
    MAX_ROUNDS = 3,
    /* A watch may go for weeks without a full scan, so its scans of single directories renew the capacity. */
    CAPACITY_MAX_AGE_MS = 60 * 1000
};

static bs_status add_update(bs_map_context *context, const void *update, bs_error *err)
{
    return bs_scan_batch_add(&((bs_scan_pass *)context)->batch, update, err);
}

static bs_status flush(bs_map_context *context, bs_error *err)
{
    return bs_scan_batch_flush_if_old(&((bs_scan_pass *)context)->batch, err);
}

static bs_status open_root(void *queues, size_t index, bs_error *err)
{
    (void)err;
    bs_scan_queue *queue = (bs_scan_queue *)queues + index;
    queue->root_fd = bs_layout_open_root(&queue->base.volume->layout);
    bs_worker_forget_descriptor(queue->root_fd);
    if (queue->root_fd >= 0)
        return BS_OK;
    bs_error cause;
    bs_error_system(&cause, -queue->root_fd, "cannot open it");
    bool is_offline = queue->root_fd == -ENOENT || bs_volume_is_offline(&cause);
    queue->is_incomplete = queue->is_lost = true;
    bs_job_add_failure(queue->scan->job, bs_finding_in(queue->base.volume, ""),
                       is_offline ? BS_PROBLEM_OFFLINE : BS_PROBLEM_UNREADABLE, &cause);
    return BS_OK;
}

static bs_status add_queues(bs_scan_pass *pass, bs_error *err)
{
    const bs_tracked_volumes *volumes = pass->scan->volumes;
    const char *paths[BS_MAX_VOLUMES];
    for (size_t i = 0; i < volumes->count; i++) {
        bs_scan_queue *queue = bs_scheduler_add_volume(&pass->scheduler, &volumes->items[i]);
        queue->scan = pass->scan;
        queue->root_fd = -1;
        paths[i] = queue->base.path;
    }
    return bs_for_each_volume(pass->scan->job, paths, volumes->count, open_root, pass->scheduler.queues, err);
}

static bs_status open_pass(bs_scan_pass *pass, const bs_scan *scan, bs_error *err)
{
    const bs_store *store = scan->job->store;
    *pass = (bs_scan_pass){ .scan = scan,
                            .batch = { scan->job, bs_factories_get(store->factories, &bs_block_type),
                                       .filling = PTHREAD_MUTEX_INITIALIZER,
                                       .committing = PTHREAD_MUTEX_INITIALIZER } };
    BS_TRY(bs_scheduler_open(&pass->scheduler, scan->job, scan->volumes->count, sizeof(bs_scan_queue),
                             bs_scan_queue_pop, err));
    pass->scheduler.context.payload = pass;
    pass->scheduler.context.item_size = sizeof(bs_scan_item);
    pass->scheduler.context.emit = add_update;
    pass->scheduler.flush = flush;
    BS_TRY(add_queues(pass, err));

    bs_catalog catalog;
    bs_index_header header;
    BS_TRY(bs_catalog_fetch(store->index, &catalog, &header, err));
    BS_EACH_QUEUE (bs_scan_queue, queue, &pass->scheduler)
        queue->last_known = header.last_directory;
    BS_EACH (const bs_totals, totals, &catalog.totals)
        pass->progress.total +=
            bs_tracked_volumes_find(scan->volumes, totals->volume) != NULL ? totals->replicas : 0;
    bs_catalog_free(&catalog);
    return BS_OK;
}

static void close_pass(bs_scan_pass *pass)
{
    BS_EACH_QUEUE (bs_scan_queue, queue, &pass->scheduler)
        bs_scan_queue_free(queue);
    bs_scheduler_close(&pass->scheduler);
    bs_scan_batch_free(&pass->batch);
}

static bs_status queue_directories(bs_scheduler *scheduler, const bs_dir_set *directories, bs_error *err)
{
    BS_EACH (const bs_dir_ref, directory, directories)
        BS_EACH_QUEUE (bs_scan_queue, queue, scheduler)
            if (queue->base.volume->number == directory->volume)
                BS_TRY(bs_scan_queue_add(queue, directory->path, true, err));
    return BS_OK;
}

static bs_status queue_trees(bs_scheduler *scheduler, bs_scan_queue *queue, bs_error *err)
{
    const bs_layout *layout = &queue->base.volume->layout;
    const bs_error *pool_error = layout->pool_errors.items;
    queue->walks_index = true;
    BS_EACH (const bs_block_tree, tree, &layout->trees) {
        if (tree->kind != BS_TREE_UNKNOWN) {
            BS_TRY(bs_scan_queue_add(queue, tree->path, false, err));
            continue;
        }
        queue->is_incomplete = true;
        bs_job_add_failure(scheduler->job, bs_finding_in(queue->base.volume, tree->path),
                           BS_PROBLEM_UNREADABLE, pool_error++);
    }
    return BS_OK;
}

static bs_status run_rounds(bs_scan_pass *pass, bs_error *err)
{
    for (int round = 1;; round++) {
        bs_status status =
            bs_scheduler_run(&pass->scheduler, &bs_scan_mapper, BS_COUNTER_REPLICAS, &pass->progress, err);
        if (status == BS_OK || status == BS_CANCELLED) /* The listings made before a Ctrl-C are kept. */
            BS_TRY(bs_scan_batch_flush(&pass->batch, err));
        if (status != BS_OK || pass->batch.again.count == 0 || round == MAX_ROUNDS)
            return status;
        BS_TRY(queue_directories(&pass->scheduler, &pass->batch.again, err));
        bs_dir_set_clear(&pass->batch.again);
    }
}

static bs_status record_outcome(bs_txn *txn, const bs_scan_pass *pass, int64_t started_ms,
                                const bs_capacities *capacities)
{
    BS_TRY(bs_catalog_load(txn));
    BS_TRY(bs_catalog_put_capacities(txn, capacities));
    BS_EACH_QUEUE (const bs_scan_queue, queue, &pass->scheduler) {
        bs_volume_info *volume = bs_catalog_volume(&txn->catalog, queue->base.volume->number);
        bs_non_live_bytes bytes = { queue->trash_bytes, queue->previous_bytes, queue->lazypersist_bytes };
        if (volume != NULL && !queue->is_incomplete && !queue->base.is_stalled &&
            queue->base.volume->holder != BS_HOLDER_PEER_STORE)
            bs_catalog_record_scan(txn, volume, started_ms, pass->scan->quick ? NULL : &bytes);
    }
    return BS_OK;
}

static bs_status walk_volumes(bs_scan_pass *pass, bs_error *err)
{
    bs_index *index = pass->scan->job->store->index;
    int64_t started_ms = bs_clock_wall_ms();
    BS_EACH_QUEUE (bs_scan_queue, queue, &pass->scheduler)
        BS_TRY(queue_trees(&pass->scheduler, queue, err));
    BS_TRY(run_rounds(pass, err));

    bs_capacities capacities;
    bs_txn txn;
    bs_status status = bs_measure_volumes(pass, 0, &capacities, err);
    if (status == BS_OK && (status = bs_txn_write(index, &txn, err)) == BS_OK)
        status = bs_txn_end(&txn, record_outcome(&txn, pass, started_ms, &capacities));
    free(capacities.items);
    BS_TRY(status);
    return pass->scan->quick ? BS_OK : bs_purge_expired(index, started_ms, err);
}

bs_status bs_scan_volumes(const bs_scan *scan, bs_error *err)
{
    bs_scan_pass pass;
    bs_status status = open_pass(&pass, scan, err);
    if (status == BS_OK)
        status = walk_volumes(&pass, err);
    close_pass(&pass);
    return status;
}

static bs_status renew_capacities(const bs_scan_pass *pass, bs_error *err)
{
    bs_capacities capacities;
    bs_txn txn;
    bs_status status = bs_measure_volumes(pass, CAPACITY_MAX_AGE_MS, &capacities, err);
    if (status == BS_OK && capacities.count > 0 &&
        (status = bs_txn_write(pass->scan->job->store->index, &txn, err)) == BS_OK)
        status = bs_txn_end(&txn, bs_catalog_put_capacities(&txn, &capacities));
    free(capacities.items);
    return status;
}

bs_status bs_scan_directories(const bs_scan *scan, const bs_dir_set *directories, bs_error *err)
{
    bs_scan_pass pass;
    bs_status status = open_pass(&pass, scan, err);
    pass.progress.total = 0;
    if (status == BS_OK)
        status = queue_directories(&pass.scheduler, directories, err);
    if (status == BS_OK)
        status = run_rounds(&pass, err);
    if (status == BS_OK)
        status = renew_capacities(&pass, err);
    close_pass(&pass);
    return status;
}

bs_status bs_scan_summarize(const bs_scan *scan, bs_error *err)
{
    bs_catalog catalog;
    bs_summary *summary = &scan->job->summary;
    BS_TRY(bs_catalog_fetch(scan->job->store->index, &catalog, NULL, err));
    summary->volumes = (int64_t)scan->volumes->count;
    summary->replicas = summary->bytes = 0;
    BS_EACH (const bs_totals, totals, &catalog.totals)
        if (bs_tracked_volumes_find(scan->volumes, totals->volume) != NULL) {
            summary->replicas += totals->replicas;
            summary->bytes += totals->bytes;
        }
    bs_catalog_free(&catalog);
    return BS_OK;
}

static bs_status scan_and_summarize(bs_job *job, const bs_tracked_volumes *volumes, bs_error *err)
{
    bs_scan scan = { job, volumes, .quick = job->options.flags & BS_JOB_QUICK };
    BS_TRY(bs_scan_volumes(&scan, err));
    return bs_scan_summarize(&scan, err);
}

bs_status bs_store_scan(bs_store *store, const bs_job_options *options, bs_summary *summary, bs_error *err)
{
    return bs_run_public_job(store, &(bs_job_kind){ "scan", BS_JOB_QUICK, scan_and_summarize }, options,
                             summary, err);
}
