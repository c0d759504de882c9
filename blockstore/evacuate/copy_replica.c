/* Decides whether one replica is to be copied, and where the copy goes. */
#include "base/worker.h"
#include "check/verdict_batch.h"
#include "core/disk_call.h"
#include "evacuate/transfer.h"

#include <errno.h>
#include <string.h>

bs_status bs_copier_init(bs_copier *copier, bs_evacuation *evacuation, bs_error *err)
{
    copier->evacuation = evacuation;
    copier->lookup.catalog = &evacuation->catalog;
    copier->data.fd = copier->meta.fd = -1;
    copier->verifier.payload = copier;
    return bs_replica_verifier_init(&copier->verifier, INT64_MAX, err);
}

static void take_back_promise(bs_copier *copier)
{
    if (copier->target != NULL)
        copier->target->promised_bytes -= copier->promised_bytes;
    copier->promised_bytes = 0;
}

/* Deletes the files that have not been submitted. */
static void end_copy(bs_copier *copier)
{
    if (copier->target != NULL) {
        bs_target_volume_guard(copier->target);
        bs_incoming_file_discard(copier->target, &copier->data);
        bs_incoming_file_discard(copier->target, &copier->meta);
    }
    bs_worker_guard(NULL);
    take_back_promise(copier);
}

/* An abandoned worker closes its incoming files itself, and the target's finish deletes them. */
void bs_copier_free(bs_copier *copier)
{
    take_back_promise(copier);
    free(copier->lookup.found.items);
    bs_replica_verifier_free(&copier->verifier);
}

static bs_status find_rival(bs_transfer *transfer, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    const bs_evacuation *evacuation = copier->evacuation;
    BS_TRY(bs_lookup_fetch(&copier->lookup, evacuation->job->store->index, BS_FIND_REPLICAS,
                           transfer->replica->record.block.id, transfer->tree.pool, err));
    BS_EACH (const bs_replica_location, other, &copier->lookup.found) {
        bs_target_volume *target = bs_target_set_find(&evacuation->targets, other->volume->number);
        if (target != NULL && bs_location_is_loaded(other) &&
            (transfer->rival == NULL || bs_location_rank(other, transfer->rival) > 0)) {
            transfer->rival = other;
            transfer->rival_target = target;
        }
    }
    return BS_OK;
}

bs_status bs_copier_has_rival(bs_copier *copier, const bs_stored_replica *replica, bool *out, bs_error *err)
{
    const bs_tracked_volume *source = copier->evacuation->source;
    const bs_record *record = &replica->record;
    bs_transfer transfer = { copier, replica,
                             .tree = bs_layout_tree_of(&source->layout, replica->directory) };
    BS_TRY(find_rival(&transfer, err));
    *out = transfer.rival != NULL;
    BS_EACH (const bs_replica_location, other, &copier->lookup.found) {
        int order = bs_copy_rank(other->record.state, &other->record.block, record->state, &record->block);
        *out |= other->volume->number == source->number &&
                (order > 0 || (order == 0 && other->record.directory < record->directory));
    }
    return BS_OK;
}

/* Turns the guard on under the path of the replica's data, unless that file has stalled before. */
static bs_status enter_source(bs_copier *copier, const bs_stored_replica *replica, bs_error *err)
{
    const bs_evacuation *evacuation = copier->evacuation;
    bs_replica_file_path(replica, evacuation->source->layout.path, false, copier->guarded_path);
    return bs_enter_volume(evacuation->job, copier->guarded_path, err);
}

void bs_copier_measure(bs_copier *copier, bs_stored_replica *replica)
{
    struct stat info;
    if (!copier->evacuation->source_is_given_up && enter_source(copier, replica, NULL) == BS_OK &&
        bs_fs_stat(AT_FDCWD, copier->guarded_path, &info, AT_SYMLINK_NOFOLLOW) == 0)
        replica->record.block.length = info.st_size;
    bs_worker_guard(NULL);
}

/* A rival that cannot be read counts as bad. */
static bs_status read_rival(bs_transfer *transfer, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    const bs_tracked_volume *volume = transfer->rival_target->volume;
    bs_stored_replica replica = { transfer->rival->record };
    bs_replica_read read;
    bs_error cause;
    stpcpy(replica.directory, transfer->rival->directory);
    copier->verifier.on_piece = NULL;
    bs_target_volume_guard(transfer->rival_target);
    bs_status status =
        bs_replica_verifier_read(&copier->verifier, &replica, volume, transfer->context, &read, &cause);
    bs_worker_guard(NULL);
    if (status == BS_OK)
        bs_history_read(&replica.record, &read.result, false);
    transfer->rival_is_sound =
        status == BS_OK && replica.record.meta != BS_FILE_OTHER && !bs_record_is_bad(&replica.record);
    return status == BS_CANCELLED || status == BS_NO_MEMORY ? bs_fail_with(err, &cause) : BS_OK;
}

/* Above 0 if a DataNode would keep the rival over a copy of `block`. */
static int rank_rival(const bs_transfer *transfer, const bs_block *block)
{
    const bs_record *rival = &transfer->rival->record;
    return bs_copy_rank(rival->state, &rival->block, transfer->replica->record.state, block);
}

static bs_status choose_target(bs_transfer *transfer, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    const bs_block_tree *tree = &transfer->tree;
    int64_t length = transfer->replica->record.block.length;
    BS_TRY(bs_target_set_choose(&copier->evacuation->targets, tree, length, &copier->target, err));
    copier->promised_bytes = length;
    copier->target->promised_bytes += length;
    transfer->copy.tree = bs_layout_tree(&copier->target->volume->layout, tree->pool, tree->kind);
    transfer->copy.serial = ++copier->target->last_serial;
    return BS_OK;
}

static bs_status count_as(bs_transfer *transfer, int64_t *field)
{
    transfer->outcome = field;
    return BS_OK;
}

static bs_status report_verdict(bs_transfer *transfer, const bs_record *as_read, bs_error *err)
{
    const bs_record *record = &transfer->replica->record;
    bs_job_add_verdicts(transfer->copier->evacuation->job, transfer->where, as_read);
    if (record->directory == 0) /* It is not in the index. */
        return BS_OK;
    return bs_map_emit(transfer->context,
                       &(bs_verdict_update){ record->directory, .block = record->block, .meta = record->meta,
                                             .identity = record->identity, .result = transfer->read.result },
                       err);
}

static void report(const bs_transfer *transfer, bs_problem problem, const bs_error *cause)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_finding_data where = transfer->where;
    where.name = bs_block_data_name(where.block.id, name);
    bs_job_add_failure(transfer->copier->evacuation->job, where, problem, cause);
}

static bs_status keep_damaged(bs_transfer *transfer, bs_error *err)
{
    bs_evacuation_summary *summary = transfer->copier->evacuation->summary;
    if (transfer->replica->record.meta == BS_FILE_OTHER)
        report(transfer, BS_PROBLEM_MISSING_META, NULL);
    count_as(transfer, &summary->lost);
    return transfer->copier->written_end > 0 ? bs_transfer_submit(transfer, BS_PLACE_DAMAGED, err) : BS_OK;
}

/* A sound copy takes the place of a rival that is bad or older, but not of a newer one. */
static bs_status keep_sound(bs_transfer *transfer, bs_error *err)
{
    bs_evacuation *evacuation = transfer->copier->evacuation;
    const bs_replica_location *rival = transfer->rival;
    int order = rival != NULL ? rank_rival(transfer, &transfer->copy.block) : -1;
    bool are_both_empty =
        order == 0 && transfer->copy.block.length == 0 && transfer->copy.meta == BS_FILE_OTHER;
    if ((order >= 0 && transfer->rival_is_sound) || are_both_empty)
        return count_as(transfer, &evacuation->summary->present);
    if (order > 0) {
        bs_error cause;
        char directory[PATH_MAX];
        bs_error_set(&cause, BS_CORRUPT, 0,
                     "%s has a newer copy that is damaged, so this older one is kept in %s/%s",
                     bs_location_path(rival, directory), transfer->copier->target->volume->layout.path,
                     BS_EVACUATION_FOLDER "/superseded");
        report(transfer, BS_PROBLEM_STALE, &cause);
        count_as(transfer, &evacuation->summary->lost);
        return bs_transfer_submit(transfer, BS_PLACE_SUPERSEDED, err);
    }
    if (rival != NULL) {
        bs_target_volume_guard(transfer->rival_target);
        BS_TRY(bs_target_volume_set_aside(transfer->rival_target, rival, err));
    }
    return bs_transfer_submit(transfer, BS_PLACE_LIVE, err);
}

/* A `changed` replica passes its CRCs, and a DataNode would serve it. So it is reported, and copied. */
static bs_status keep(bs_transfer *transfer, bs_error *err)
{
    bs_evacuation *evacuation = transfer->copier->evacuation;
    const bs_read_result *result = &transfer->read.result;
    bs_record as_read = transfer->replica->record;
    /* A DataNode creates the data file before the meta. */
    bool lacks_meta =
        as_read.meta == BS_FILE_OTHER && (as_read.state == BS_STATE_FINALIZED || result->length > 0);
    bool is_damaged =
        result->fault.problem != BS_PROBLEM_NONE || result->read_error.errnum != 0 || lacks_meta;
    if (is_damaged && transfer->read.is_recent && evacuation->source->holder != BS_HOLDER_NONE)
        return count_as(transfer, &evacuation->summary->busy);
    bs_history_read(&as_read, result, false);
    if (bs_record_is_bad(&as_read))
        BS_TRY(report_verdict(transfer, &as_read, err));
    return is_damaged ? keep_damaged(transfer, err) : keep_sound(transfer, err);
}

static bs_status copy_from_source(bs_transfer *transfer, bs_error *err)
{
    bs_copier *copier = transfer->copier;
    bs_evacuation *evacuation = copier->evacuation;
    bs_error cause;
    bs_status status = evacuation->source_is_given_up
                           ? bs_job_fail_stalled(evacuation->job, evacuation->source->layout.path, &cause)
                           : enter_source(copier, transfer->replica, &cause);
    bs_worker_guard(NULL);
    copier->write_has_failed = false;
    if (status == BS_OK) {
        BS_TRY(choose_target(transfer, err));
        bs_worker_guard(copier->guarded_path);
        status =
            (transfer->copy.lacks_data ? bs_transfer_copy_meta : bs_transfer_copy_files)(transfer, &cause);
        bs_worker_guard(NULL);
        evacuation->source_has_answered = true;
    }
    if (status == BS_OK)
        return transfer->copy.lacks_data ? bs_transfer_submit(transfer, BS_PLACE_DAMAGED, err)
                                         : keep(transfer, err);
    if (copier->write_has_failed || status == BS_CANCELLED || status == BS_NO_MEMORY)
        return bs_fail_with(err, &cause);
    if (transfer->copy.lacks_data) /* A lone meta is not a replica, and the scan has reported it. */
        return BS_OK;
    bool has_changed = status == BS_NOT_FOUND || cause.errnum == ENOENT;
    if (has_changed && evacuation->source->holder != BS_HOLDER_NONE)
        return count_as(transfer, &evacuation->summary->busy);
    bs_error_prefix(&cause, "it was not copied");
    report(transfer, BS_PROBLEM_UNREADABLE, &cause);
    return count_as(transfer, &evacuation->summary->lost);
}

bs_status bs_copier_copy(bs_copier *copier, const bs_stored_replica *replica, bs_replica_key key,
                         bs_map_context *context, bs_error *err)
{
    const bs_tracked_volume *source = copier->evacuation->source;
    const bs_block *block = &replica->record.block;
    bs_transfer transfer = { copier,
                             replica,
                             context,
                             bs_layout_tree_of(&source->layout, replica->directory),
                             bs_finding_in(source, replica->directory),
                             .copy = { .block = *block, .original = key } };
    transfer.where.has_block = true;
    transfer.where.block = *block;
    transfer.where.state = replica->record.state;
    BS_TRY(find_rival(&transfer, err));
    if (transfer.rival != NULL && transfer.rival->record.block.genstamp >= block->genstamp)
        BS_TRY(read_rival(&transfer, err));
    bs_evacuation_summary *summary = copier->evacuation->summary;
    bs_status status = transfer.rival != NULL && transfer.rival_is_sound && rank_rival(&transfer, block) >= 0
                           ? count_as(&transfer, &summary->present)
                           : copy_from_source(&transfer, err);
    end_copy(copier);

    /* Counted last, since the replica of an abandoned worker is tried again. */
    if (transfer.outcome != NULL)
        bs_job_count(copier->evacuation->job, transfer.outcome, 1);
    if (status == BS_OK && transfer.copy.place == BS_PLACE_DAMAGED)
        bs_job_count(copier->evacuation->job, &summary->damaged, 1);
    return status;
}

bs_status bs_copier_copy_lone_meta(bs_copier *copier, const bs_stored_replica *replica, bs_replica_key key,
                                   bs_error *err)
{
    const bs_tracked_volume *source = copier->evacuation->source;
    bs_transfer transfer = {
        copier, replica, .tree = bs_layout_tree_of(&source->layout, replica->directory),
        .where = bs_finding_in(source, replica->directory),
        .copy = { .block = replica->record.block, BS_FILE_META, .lacks_data = true, .original = key }
    };
    bs_status status = copy_from_source(&transfer, err);
    end_copy(copier);
    return status == BS_NO_SPACE ? BS_OK : status; /* Perhaps no target has its pool. The replicas go on. */
}
