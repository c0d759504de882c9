/* Verifies the data. A mapper takes a bs_verify_item, and emits a bs_verdict_update for each replica that it
 * has read. */
#include "base/clock.h"
#include "base/thread.h"
#include "check/check.h"
#include "check/read_replica.h"
#include "check/verdict_batch.h"
#include "check/verify_queue.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

struct pass {
    bs_scheduler scheduler; /* Of bs_verify_queues. */
    bs_check *check;
    bs_verdict_batch verdicts;
};

static bs_status add_update(bs_map_context *context, const void *update, bs_error *err)
{
    return bs_verdict_batch_add(&((struct pass *)context)->verdicts, update, err);
}

static bs_status flush(bs_map_context *context, bs_error *err)
{
    return bs_verdict_batch_flush(&((struct pass *)context)->verdicts, err);
}

/* The work on one replica. */
struct visit {
    bs_check *check;
    const bs_tracked_volume *volume;
    const bs_record *record;
    bs_finding_data where;
    bs_map_context *context;
    bs_replica_read read;
};

static bs_status confirm(const struct visit *visit, uint64_t fingerprint, bool is_recent, bool *is_confirmed,
                         bs_error *err)
{
    int64_t id = visit->record->block.id;
    bs_pending_finding pending = {
        visit->where.volume, visit->where.directory, id, bs_fingerprint(fingerprint, id),
        is_recent,           .needs_read = true
    };
    return bs_confirm_or_defer(visit->check, &pending, is_confirmed, err);
}

/* The files are gone or are changing. The recheck scans first, so a record that has no files even then
 * belongs to a peer store, which alone may update it, and its block is missing. In every other case the two
 * passes get different fingerprints, so that the block counts as busy. */
static bs_status handle_change(const struct visit *visit, bs_error *err)
{
    bool may_be_missing = !visit->read.has_data && visit->volume->holder == BS_HOLDER_PEER_STORE &&
                          strcmp(visit->volume->layout.version.creator, BS_CREATOR) == 0;
    bool is_confirmed;
    BS_TRY(confirm(visit, may_be_missing ? 0 : bs_fingerprint(1, visit->check->is_recheck), true,
                   &is_confirmed, err));
    if (is_confirmed)
        bs_job_add_missing(visit->check->scan.job, visit->where);
    return BS_OK;
}

static bs_verdict_update update_of(const bs_record *record)
{
    return (bs_verdict_update){ .directory = record->directory,
                                .block = record->block,
                                .meta = record->meta,
                                .identity = record->identity };
}

static bs_status apply_read(const struct visit *visit, bs_error *err)
{
    bs_job *job = visit->check->scan.job;
    const bs_record *record = visit->record;
    const bs_read_result *result = &visit->read.result;
    bool is_finalized = record->state == BS_STATE_FINALIZED;
    bs_record updated = *record;
    bs_history_read(&updated, result, job->options.flags & BS_JOB_ACCEPT);
    bool is_bad = bs_record_is_bad(&updated);
    if (is_bad) {
        if (is_finalized && result->identity.inode != 0)
            updated.block.length = result->length;
        /* The record may be days old, so a different length counts as recent, which forces a new scan. */
        bool is_confirmed, is_recent = visit->read.is_recent || updated.block.length != record->block.length;
        BS_TRY(confirm(visit, visit->read.fingerprint, is_recent, &is_confirmed, err));
        if (!is_confirmed)
            return BS_OK;
        bs_job_add_verdicts(job, visit->where, &updated);
    }

    /* A replica in rbw keeps no good verdict, so it counts as verified only if it was named. */
    if (result->read_error.errnum == 0 && (is_finalized || job->options.block_count > 0)) {
        bs_job_count(job, &job->summary.verified, 1);
        bs_job_count(job, &job->summary.verified_bytes, result->length);
    }
    bs_verdict_update update = update_of(record);
    update.is_urgent = is_bad && job->is_scrubbing;
    update.result = *result;
    return is_finalized || is_bad || record->has_history ? bs_map_emit(visit->context, &update, err) : BS_OK;
}

/* Every read fails on a file system that has shut down, which says nothing about a single replica. */
static bs_status handle_media_error(const struct visit *visit, bs_error *err)
{
    bs_job *job = visit->check->scan.job;
    const bs_layout *layout = &visit->volume->layout;
    bs_error cause;
    if (job->is_for_loose_files ||
        bs_volume_check_present(layout->path, layout->version.storage_id, &cause) != BS_NOT_FOUND)
        return apply_read(visit, err);
    bs_job_add_failure(job, bs_finding_in(visit->volume, ""), BS_PROBLEM_OFFLINE, &cause);
    return bs_catalog_commit_offline(job->store->index, visit->volume->number, err);
}

/* Only the reads have idle priority. A commit at idle priority would block every other writer. */
static int lower_priority(const bs_job *job)
{
    return job->is_scrubbing ? bs_thread_set_idle_io() : 0;
}

static void restore_priority(const bs_job *job, int priority)
{
    if (job->is_scrubbing)
        bs_thread_restore_io(priority);
}

static bs_status verify_replica(bs_replica_verifier *verifier, const bs_stored_replica *replica,
                                struct visit *visit, bs_error *err)
{
    bs_job *job = visit->check->scan.job;
    char name[BS_BLOCK_NAME_SIZE];
    bs_error cause;
    int priority = lower_priority(job);
    bs_status status =
        bs_replica_verifier_read(verifier, replica, visit->volume, visit->context, &visit->read, &cause);
    restore_priority(job, priority);

    if (status == BS_OK)
        return visit->read.result.read_error.errnum != 0 ? handle_media_error(visit, err)
                                                         : apply_read(visit, err);
    if (status == BS_NOT_FOUND)
        return handle_change(visit, err);
    if (status == BS_CANCELLED || status == BS_NO_MEMORY)
        return bs_fail_with(err, &cause);

    if (cause.errnum == EACCES || cause.errnum == EPERM) {
        bs_verdict_update update = update_of(visit->record);
        update.is_denied = true;
        BS_TRY(bs_map_emit(visit->context, &update, err));
    }

    /* If the whole directory is unreadable, that one finding is enough. */
    bs_finding_data where = visit->where;
    where.problem = BS_PROBLEM_UNREADABLE;
    if (bs_job_has_finding(job, &where))
        return BS_OK;
    where.name = bs_block_data_name(where.block.id, name);
    bs_job_add_failure(job, where, BS_PROBLEM_UNREADABLE, &cause);
    return BS_OK;
}

static bs_status verify_replicas(bs_replica_verifier *verifier, bs_verify_item *item, bs_map_context *context,
                                 bs_error *err)
{
    const bs_tracked_volume *volume = item->queue->base.volume;
    bs_throttle_context throttle;
    struct visit visit = { ((struct pass *)context->payload)->check, volume,
                           .context = bs_throttle_wrap(&throttle, context, BS_COUNTER_BYTES,
                                                       &item->queue->rate_limit) };
    bs_status status = BS_OK;
    bs_verify_item_prefetch(item);
    for (const bs_stored_replica *replica = item->replicas; replica < item->replicas + item->count;
         replica++) {
        visit.record = &replica->record;
        visit.where = bs_finding_in(volume, replica->directory);
        bs_block_tree tree = bs_layout_tree_of(&volume->layout, replica->directory);
        visit.where.pool = tree.pool;
        visit.where.has_block = true;
        visit.where.block = replica->record.block;
        if (status == BS_OK)
            status = verify_replica(verifier, replica, &visit, err);
        bs_stored_replica_drop(replica, volume->layout.path);
    }
    return status;
}

static bs_status setup(void *state, bs_map_context *context, bs_error *err)
{
    int64_t rate = ((struct pass *)context->payload)->scheduler.job->options.bytes_per_second;
    return bs_replica_verifier_init(state, rate > 0 ? rate / 4 : INT64_MAX, err);
}

static bs_status map(void *verifier, const void *next, bs_map_context *context, bs_error *err)
{
    bs_verify_item *item = (bs_verify_item *)next; /* It belongs to this thread. */
    bs_map_count(context, BS_COUNTER_BYTES, item->skipped_bytes);
    if (item->locates_batch)
        return bs_verify_queue_locate(item->queue, err);
    BS_TRY(verify_replicas(verifier, item, context, err));
    for (size_t i = 0; i < item->finished_count; i++)
        BS_TRY(bs_map_emit(context, &(bs_verdict_update){ item->finished[i], .is_of_directory = true }, err));
    return BS_OK;
}

static bs_status cleanup(void *state, bs_map_context *context, bs_error *err)
{
    (void)context;
    (void)err;
    bs_replica_verifier_free(state);
    return BS_OK;
}

static const bs_mapper mapper = {
    .state_size = sizeof(bs_replica_verifier), .setup = setup, .map = map, .cleanup = cleanup
};

static bs_status run(struct pass *pass, const bs_scope *scope, bs_error *err)
{
    bs_job *job = pass->check->scan.job;
    bs_progress progress = { .in_bytes = true };
    int64_t age_ms = job->options.older_than_ms;
    BS_TRY(bs_scheduler_open(&pass->scheduler, job, pass->check->scan.volumes->count, sizeof(bs_verify_queue),
                             bs_verify_queue_pop, err));
    pass->scheduler.context.payload = pass;
    pass->scheduler.context.item_size = sizeof(bs_verify_item);
    pass->scheduler.context.emit = add_update;
    pass->scheduler.flush = flush;
    BS_EACH (const bs_tracked_volume, volume, pass->check->scan.volumes) {
        bs_verify_queue *queue = bs_scheduler_add_volume(&pass->scheduler, volume);
        queue->scope = scope;
        queue->verified_before_ms = age_ms > 0 ? BS_MAX(bs_clock_wall_ms() - age_ms, 1) : INT64_MAX;
        queue->rate_limit.per_second = job->options.bytes_per_second;
        BS_TRY(bs_list_directories_by_age(job->store->index, queue->base.volume, scope, &queue->directories,
                                          &progress.total, err));
    }
    bs_status status = bs_scheduler_run(&pass->scheduler, &mapper, BS_COUNTER_BYTES, &progress, err);
    if (status == BS_OK || status == BS_CANCELLED)
        BS_TRY(bs_verdict_batch_flush(&pass->verdicts, err));
    return status;
}

bs_status bs_check_data(bs_check *check, const bs_scope *scope, bs_error *err)
{
    struct pass pass = { .check = check,
                         .verdicts = { check->scan.job, .filling = PTHREAD_MUTEX_INITIALIZER,
                                       .committing = PTHREAD_MUTEX_INITIALIZER } };
    bs_status status = run(&pass, scope, err);
    BS_EACH_QUEUE (bs_verify_queue, queue, &pass.scheduler)
        bs_verify_queue_free(queue);
    bs_scheduler_close(&pass.scheduler);
    bs_verdict_batch_free(&pass.verdicts);
    return status;
}
