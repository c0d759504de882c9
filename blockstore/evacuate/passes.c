/* Schedules the work of an evacuation: a queue for the source, and one for the commits of each target. */
#include "base/worker.h"
#include "check/verdict_batch.h"
#include "check/verify_queue.h"
#include "evacuate/evacuate.h"
#include "evacuate/unlisted.h"
#include "scan/scan.h"

#include <string.h>

struct queue {
    bs_verify_queue replicas; /* A target's queue uses only the base of this. */
    bs_target_volume *target; /* NULL for the source. */
    bool commit_is_due;
};

struct item {
    bs_target_volume *to_commit; /* If it is set, the rest is not. */
    bool was_postponed;
    bs_replica_key key; /* Of a postponed replica, which is the only one in `work`. */
    bs_verify_item work;
};

struct passes {
    bs_scheduler scheduler;
    bs_evacuation *evacuation;
    struct queue *source;
    bs_verdict_batch verdicts;
    bs_progress progress;
    bs_strings unlisted_directories;

    /* Under the scheduler's lock. */
    bs_replica_keys postponed;
    size_t next_postponed, end_of_pass; /* The second pass takes this range, and may postpone more. */
    bool is_out_of_memory;              /* A replica could not be added to `postponed`. */
};

struct worker {
    const struct item *item; /* The one being copied, or NULL. */
    size_t next;
    bs_copier copier;
};

static bs_replica_key key_of(const bs_stored_replica *replica)
{
    return (bs_replica_key){ replica->record.block.id, replica->record.directory };
}

static bs_replica_key key_in(const struct item *item, size_t index)
{
    return item->was_postponed ? item->key : key_of(&item->work.replicas[index]);
}

static void postpone(struct passes *passes, bs_replica_key key)
{
    pthread_mutex_lock(&passes->scheduler.lock);
    bs_replica_key *slot = BS_PUSH(&passes->postponed);
    if (slot != NULL)
        *slot = key;
    passes->is_out_of_memory |= slot == NULL;
    pthread_mutex_unlock(&passes->scheduler.lock);
}

static void load_unlisted(const struct passes *passes, bs_replica_key key, bs_verify_item *item)
{
    const char *directory = passes->unlisted_directories.items[key.directory];
    bs_block_tree tree = bs_layout_tree_of(&passes->evacuation->source->layout, directory);
    item->replicas[0] = (bs_stored_replica){ { .block = { key.id, .genstamp = key.genstamp },
                                               .state = bs_block_tree_state(&tree),
                                               .meta = key.meta } };
    stpcpy(item->replicas[0].directory, directory);
    item->count = 1;
}

static bs_status load_postponed(bs_txn *txn, bs_replica_key key, bs_verify_item *item)
{
    bs_directory directory;
    bs_stored_replica *replica = &item->replicas[0];
    bs_status status = bs_replica_get(txn, key.id, key.directory, &replica->record);
    if (status == BS_NOT_FOUND) /* Another process has scanned the source. */
        return BS_OK;
    BS_TRY(status == BS_OK ? bs_directory_require(txn, key.directory, &directory) : status);
    stpcpy(replica->directory, directory.path);
    replica->data_is_prefetched = replica->meta_is_prefetched = false;
    item->count = 1;
    return BS_OK;
}

static bs_status pop(bs_volume_queue *base, void *out, bs_error *err)
{
    struct passes *passes = base->scheduler->context.payload;
    struct queue *queue = (struct queue *)base;
    struct item *item = out;
    item->to_commit = queue->target;
    if (queue->target != NULL) {
        bool is_due = queue->commit_is_due && base->workers == 0;
        queue->commit_is_due = false;
        return is_due ? BS_OK : BS_END;
    }
    item->was_postponed = passes->next_postponed < passes->end_of_pass;
    if (!item->was_postponed)
        return bs_verify_queue_pop(base, &item->work, err);

    bs_txn txn;
    item->work.count = 0;
    item->work.locates_batch = false;
    item->key = passes->postponed.items[passes->next_postponed++];
    if (item->key.is_unlisted) {
        load_unlisted(passes, item->key, &item->work);
        return BS_OK;
    }
    BS_TRY(bs_txn_read(passes->evacuation->job->store->index, &txn, err));
    return bs_txn_end(&txn, load_postponed(&txn, item->key, &item->work));
}

static bs_status add_verdict(bs_map_context *context, const void *update, bs_error *err)
{
    return bs_verdict_batch_add(&((struct passes *)context)->verdicts, update, err);
}

static bs_status request_commits(bs_map_context *context, bs_error *err)
{
    struct passes *passes = (struct passes *)context;
    pthread_mutex_lock(&passes->scheduler.lock);
    BS_EACH_QUEUE (struct queue, queue, &passes->scheduler) {
        queue->commit_is_due = true;
        if (queue->target != NULL)
            bs_scheduler_wake(&queue->replicas.base);
    }
    pthread_mutex_unlock(&passes->scheduler.lock);
    return bs_verdict_batch_flush(&passes->verdicts, err);
}

/* Takes the replicas that have rivals out of the item, so that the prefetch leaves them alone. */
static bs_status postpone_those_with_rivals(struct passes *passes, bs_copier *copier, bs_verify_item *item,
                                            bs_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < item->count; i++) {
        bool has_rival;
        BS_TRY(bs_copier_has_rival(copier, &item->replicas[i], &has_rival, err));
        if (has_rival)
            postpone(passes, key_of(&item->replicas[i]));
        else if (kept++ != i)
            item->replicas[kept - 1] = item->replicas[i];
    }
    item->count = kept;
    return BS_OK;
}

static bs_status copy_item(struct worker *worker, struct item *item, bs_map_context *context, bs_error *err)
{
    const bs_tracked_volume *source = worker->copier.evacuation->source;
    const char *volume = source->layout.path;
    if (!item->was_postponed && !bs_job_is_stalled(worker->copier.evacuation->job, source->number, volume)) {
        bs_worker_guard(volume);
        bs_verify_item_prefetch(&item->work);
        bs_worker_guard(NULL);
    }
    if (item->was_postponed && item->key.is_lone_meta)
        return bs_copier_copy_lone_meta(&worker->copier, &item->work.replicas[0], item->key, err);
    if (item->was_postponed && item->key.is_unlisted)
        bs_copier_measure(&worker->copier, &item->work.replicas[0]);
    while (worker->next < item->work.count) {
        const bs_stored_replica *replica = &item->work.replicas[worker->next];
        BS_TRY(bs_copier_copy(&worker->copier, replica, key_in(item, worker->next), context, err));
        worker->next++;
        bs_worker_guard(volume);
        bs_stored_replica_drop(replica, volume);
        bs_worker_guard(NULL);
    }
    return BS_OK;
}

static bs_status commit(const bs_target_set *targets, bs_target_volume *target, bs_error *err)
{
    if (bs_target_has_stalled(targets, target))
        return BS_OK;
    bs_target_volume_guard(target);
    bs_status status = bs_target_volume_commit(target, err);
    bs_worker_guard(NULL);
    return status;
}

static bs_status map(void *state, const void *next, bs_map_context *context, bs_error *err)
{
    struct worker *worker = state;
    struct item *item = (struct item *)next; /* It belongs to this thread. */
    if (item->to_commit != NULL)
        return commit(&worker->copier.evacuation->targets, item->to_commit, err);
    if (item->work.locates_batch)
        return bs_verify_queue_locate(item->work.queue, err);
    if (!item->was_postponed)
        BS_TRY(postpone_those_with_rivals(context->payload, &worker->copier, &item->work, err));
    worker->item = item;
    worker->next = 0;
    bs_status status = copy_item(worker, item, context, err);
    worker->item = NULL;
    return status;
}

static bs_status setup(void *state, bs_map_context *context, bs_error *err)
{
    return bs_copier_init(&((struct worker *)state)->copier, ((struct passes *)context->payload)->evacuation,
                          err);
}

/* A worker that still has an item has been abandoned. */
static bs_status cleanup(void *state, bs_map_context *context, bs_error *err)
{
    (void)err;
    struct worker *worker = state;
    const struct item *item = worker->item;
    for (size_t i = worker->next; item != NULL && i < item->work.count; i++)
        postpone(context->payload, key_in(item, i));
    bs_copier_free(&worker->copier);
    return BS_OK;
}

static const bs_mapper mapper = {
    .state_size = sizeof(struct worker), .setup = setup, .map = map, .cleanup = cleanup
};

/* Runs the scheduler until the source's queue is empty, and again after each stall. */
static bs_status run_pass(struct passes *passes, int *stalls_in_a_row, bs_error *err)
{
    bs_evacuation *evacuation = passes->evacuation;
    bs_volume_queue *queue = &passes->source->replicas.base;
    do {
        queue->is_stalled = false;
        queue->may_have_work = true;
        queue->silent_ms = 0;
        size_t stalled_targets = bs_target_set_count_stalled(&evacuation->targets);
        BS_TRY(bs_scheduler_run(&passes->scheduler, &mapper, BS_COUNTER_BYTES, &passes->progress, err));
        if (atomic_exchange(&evacuation->source_has_answered, false))
            *stalls_in_a_row = 0;
        bool is_target_at_fault = bs_target_set_count_stalled(&evacuation->targets) > stalled_targets;
        if (queue->is_stalled && !is_target_at_fault && ++*stalls_in_a_row == BS_MAX_STALLS_IN_A_ROW) {
            evacuation->source_is_given_up = true;
            bs_job_add_stall(evacuation->job, evacuation->source->number, evacuation->source->layout.path);
        }
    } while (queue->is_stalled);
    return BS_OK;
}

/* The replica will be counted again, with its new outcome. */
static void postpone_uncommitted(struct passes *passes, const bs_incoming_copy *copy)
{
    bs_evacuation_summary *summary = passes->evacuation->summary;
    summary->lost -= !copy->lacks_data && copy->place != BS_PLACE_LIVE;
    summary->damaged -= !copy->lacks_data && copy->place == BS_PLACE_DAMAGED;
    postpone(passes, copy->original);
}

/* Commits the copies of the last pass. Those on a target that has stalled go to another in the next pass. */
static bs_status end_pass(struct passes *passes, bs_error *err)
{
    bs_target_set *targets = &passes->evacuation->targets;
    BS_TRY(bs_target_set_each(targets, bs_target_volume_commit, err));
    BS_EACH (bs_target_volume, target, targets)
        for (const bs_incoming_copy *copy; (copy = bs_target_volume_take_uncommitted(target)) != NULL;)
            postpone_uncommitted(passes, copy);
    return passes->is_out_of_memory ? bs_fail_memory(err) : BS_OK;
}

static bs_status add_queues(struct passes *passes, bs_error *err)
{
    const bs_evacuation *evacuation = passes->evacuation;
    bs_scheduler *scheduler = &passes->scheduler;
    BS_TRY(bs_scheduler_open(scheduler, evacuation->job, 1 + evacuation->targets.count, sizeof(struct queue),
                             pop, err));
    scheduler->context.payload = passes;
    scheduler->context.item_size = sizeof(struct item);
    scheduler->context.emit = add_verdict;
    scheduler->flush = request_commits;
    passes->source = bs_scheduler_add_volume(scheduler, evacuation->source);
    bs_verify_queue *replicas = &passes->source->replicas;
    replicas->base.path = NULL; /* The workers turn the guard on themselves. */
    replicas->verified_before_ms = INT64_MAX;
    BS_EACH (bs_target_volume, target, &evacuation->targets)
        ((struct queue *)bs_scheduler_add_path(scheduler, NULL, 0))->target = target;
    return bs_list_directories_by_age(evacuation->job->store->index, evacuation->source, NULL,
                                      &replicas->directories, &passes->progress.total, err);
}

static bs_status postpone_unlisted(struct passes *passes, bs_error *err)
{
    bs_evacuation *evacuation = passes->evacuation;
    size_t count_before = passes->postponed.count;
    BS_TRY(bs_find_unlisted(evacuation->job, evacuation->source, &passes->unlisted_directories,
                            &passes->postponed, err));
    for (size_t i = count_before; i < passes->postponed.count; i++)
        evacuation->summary->replicas += !passes->postponed.items[i].is_lone_meta;
    return BS_OK;
}

static bs_status run(struct passes *passes, bs_error *err)
{
    int stalls_in_a_row = 0;
    bs_job *job = passes->evacuation->job;
    bool index_lacks_files = job->summary.incomplete > 0 || job->counts[BS_PROBLEM_ORPHAN_META] > 0;
    BS_TRY(add_queues(passes, err));
    BS_TRY(run_pass(passes, &stalls_in_a_row, err));
    if (index_lacks_files && !passes->evacuation->source_is_given_up)
        BS_TRY(postpone_unlisted(passes, err));
    BS_TRY(end_pass(passes, err));
    while (passes->end_of_pass < passes->postponed.count) {
        passes->end_of_pass = passes->postponed.count;
        /* The pass looks for rivals in the index, so that must have the copies made so far. */
        BS_TRY(bs_scan_volumes(&(bs_scan){ job, &passes->evacuation->targets.volumes, .quick = true }, err));
        BS_TRY(run_pass(passes, &stalls_in_a_row, err));
        BS_TRY(end_pass(passes, err));
    }
    return bs_verdict_batch_flush(&passes->verdicts, err);
}

bs_status bs_evacuation_run_passes(bs_evacuation *evacuation, bs_error *err)
{
    struct passes passes = { .evacuation = evacuation,
                             .verdicts = { evacuation->job, .filling = PTHREAD_MUTEX_INITIALIZER,
                                           .committing = PTHREAD_MUTEX_INITIALIZER },
                             .progress.in_bytes = true };
    bs_status status = run(&passes, err);
    if (passes.source != NULL)
        bs_verify_queue_free(&passes.source->replicas);
    bs_scheduler_close(&passes.scheduler);
    bs_verdict_batch_free(&passes.verdicts);
    free(passes.postponed.items);
    bs_strings_clear(&passes.unlisted_directories);
    return status;
}
