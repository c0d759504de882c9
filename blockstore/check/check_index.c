/* The findings that only the index as a whole reveals: duplicates, stored verdicts, and missing blocks. */
#include "base/worker.h"
#include "check/check.h"
#include "check/denials.h"
#include "core/disk_call.h"
#include "core/reconcile.h"
#include "index/iterator.h"

#include <string.h>

struct index_pass {
    bs_check *check;
    bs_index *index;
    bs_error *err;
    bs_catalog catalog;
    bs_lookup lookup;
    bs_ids members;
    bs_iterator *iterator;
    bs_meta_names meta_names;
    bool any_found;
};

static bool is_checked(const struct index_pass *pass, const bs_replica_location *copy)
{
    return bs_tracked_volumes_find(pass->check->scan.volumes, copy->volume->number) != NULL;
}

/* The scan saw the copies at different times, and some not at all. So this function updates `copy` from the
 * disk, and adds its files to the pending finding's fingerprint. */
static bool is_on_disk(struct index_pass *pass, bs_replica_location *copy, bs_pending_finding *pending)
{
    char path[PATH_MAX];
    bs_error cause;
    bs_block block = copy->record.block;
    bs_disk_replica seen = { &block, .meta = copy->record.meta };
    if (bs_enter_volume(pass->check->scan.job, copy->volume->path, NULL) != BS_OK)
        return false;
    bs_status status = bs_disk_replica_read(bs_location_path(copy, path), seen.meta == BS_FILE_STAMPLESS_META,
                                            &pass->meta_names, &seen, &cause);
    bs_worker_guard(NULL);
    if (status != BS_OK && status != BS_NOT_FOUND)
        bs_job_add_failure(
            pass->check->scan.job,
            (bs_finding_data){ .volume = copy->volume->number, copy->volume->path, copy->directory },
            BS_PROBLEM_UNREADABLE, &cause);
    if (status != BS_OK)
        return false;
    copy->record =
        bs_record_observed(&copy->record, &seen, &(bs_block_tree){ .upgrade_ms = copy->record.upgrade_ms });
    pending->fingerprint +=
        bs_fingerprint(bs_listing_hash(&block, seen.meta, seen.identity), seen.changed_ns);
    pending->is_recent |= bs_is_recent_ns(seen.changed_ns);
    return true;
}

static bs_status should_report(struct index_pass *pass, const bs_pending_finding *pending, bool *out)
{
    pass->any_found = true;
    BS_TRY(bs_confirm_or_defer(pass->check, pending, out, pass->err));
    *out &= pass->check->is_recheck;
    return BS_OK;
}

static bs_status check_verdict(struct index_pass *pass, bs_replica_location *copy)
{
    bs_pending_finding pending = { copy->volume->number, copy->directory, copy->record.block.id,
                                   BS_PROBLEM_CHANGED };
    if (!is_checked(pass, copy) || !bs_record_is_bad(&copy->record))
        return BS_OK;
    if (copy->record.history.is_inherited && !pass->check->is_recheck)
        BS_TRY(
            bs_scope_add(&pass->check->inherited, pending.volume, pending.directory, pending.id, pass->err));
    /* A read was confirmed before its verdict was stored. `changed` may come from a single scan, so the files
     * are examined again first. */
    if (bs_record_verdict(&copy->record) == BS_VERDICT_CHANGED && !is_on_disk(pass, copy, &pending))
        return BS_OK;
    bool is_confirmed;
    BS_TRY(should_report(pass, &pending, &is_confirmed));
    if (is_confirmed)
        bs_job_add_verdicts(pass->check->scan.job, bs_finding_about(copy), &copy->record);
    return BS_OK;
}

/* Sorts the best copy first. Paths break ties, so the finding does not depend on the order of the scans. */
static int compare_copies(const void *left, const void *right)
{
    char left_path[PATH_MAX], right_path[PATH_MAX];
    int order = bs_location_rank(right, left);
    return order != 0 ? order
                      : strcmp(bs_location_path(left, left_path), bs_location_path(right, right_path));
}

static bs_status check_duplicates(struct index_pass *pass, bs_replica_location *copies, size_t count)
{
    bs_pending_finding pending = { .id = copies[0].record.block.id, .fingerprint = BS_PROBLEM_DUPLICATE };
    size_t present = 0;
    for (size_t i = 0; i < count; i++)
        if (is_on_disk(pass, &copies[i], &pending))
            copies[present++] = copies[i];
    qsort(copies, present, sizeof *copies, compare_copies);
    for (size_t i = 0; i < present; i++)
        if (is_checked(pass, &copies[i])) {
            pending.volume = copies[i].volume->number;
            pending.directory = copies[i].directory;
        }
    bool is_confirmed = false;
    if (present > 1 && pending.directory != NULL)
        BS_TRY(should_report(pass, &pending, &is_confirmed));
    if (!is_confirmed)
        return BS_OK;

    char name[BS_BLOCK_NAME_SIZE];
    bs_finding_data finding = bs_finding_about(&copies[present - 1]);
    finding.problem = BS_PROBLEM_DUPLICATE;
    finding.volume = pending.volume; /* Count it against a volume that is being checked. */
    finding.name = bs_block_data_name(pending.id, name);
    finding.copies = copies;
    finding.count = present;
    bs_job_add_finding(pass->check->scan.job, &finding);
    return BS_OK;
}

/* Looks up `id`, and keeps only the records at locations from which a DataNode loads replicas. */
static bs_status find_loaded(struct index_pass *pass, unsigned kind, int64_t id)
{
    bs_replica_locations *found = &pass->lookup.found;
    size_t kept = 0;
    BS_TRY(bs_lookup_fetch(&pass->lookup, pass->index, kind, id, NULL, pass->err));
    BS_EACH (const bs_replica_location, location, found)
        if (bs_location_is_loaded(location))
            found->items[kept++] = *location;
    found->count = kept;
    return BS_OK;
}

static bool share_node(const bs_job *job, const bs_volume_info *left, const bs_volume_info *right)
{
    return left == right || (bs_volumes_share_node(left, right) && !bs_job_has_departed(job, left->number) &&
                             !bs_job_has_departed(job, right->number));
}

static bs_status check_replicas_of(struct index_pass *pass, int64_t id)
{
    BS_TRY(find_loaded(pass, BS_FIND_REPLICAS, id));
    bs_replica_location *copies = pass->lookup.found.items;
    size_t count = pass->lookup.found.count;
    for (size_t i = 0; i < count; i++) {
        if (is_checked(pass, &copies[i]))
            BS_TRY(bs_denials_compare(pass->check, &copies[i], pass->err));
        BS_TRY(check_verdict(pass, &copies[i]));
    }
    /* Copies are duplicates only within one pool and one node, so gather each such group. */
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        for (size_t i = end; i < count; i++)
            if (strcmp(copies[first].pool, copies[i].pool) == 0 &&
                share_node(pass->check->scan.job, copies[first].volume, copies[i].volume)) {
                bs_replica_location duplicate = copies[i];
                copies[i] = copies[end];
                copies[end++] = duplicate;
            }
        if (end - first > 1)
            BS_TRY(check_duplicates(pass, copies + first, end - first));
    }
    return BS_OK;
}

static bs_status check_tombstones_of(struct index_pass *pass, int64_t id)
{
    BS_TRY(find_loaded(pass, BS_FIND_TOMBSTONES, id));
    BS_EACH (const bs_replica_location, lost, &pass->lookup.found) {
        int64_t gone_ms = lost->record.gone_ms;
        bs_pending_finding pending = { lost->volume->number, lost->directory, id,
                                       bs_fingerprint((uint64_t)id, gone_ms),
                                       bs_is_recent_ns(gone_ms * 1000000) };
        bool is_confirmed = false;
        if (lost->volume->created_here && is_checked(pass, lost))
            BS_TRY(should_report(pass, &pending, &is_confirmed));
        if (is_confirmed)
            bs_job_add_missing(pass->check->scan.job, bs_finding_about(lost));
    }
    return BS_OK;
}

/* Nearly every id has one sound replica, which needs no look-up. */
static bs_status check_table(struct index_pass *pass, bs_table table)
{
    bs_record record;
    int64_t last_id = 0;
    bool has_last = false, is_done = false; /* `is_done`: `last_id` has been checked. */
    bs_status status = bs_iterator_open(pass->index, table, INT64_MIN, INT64_MAX, &pass->iterator, pass->err);
    while (status == BS_OK && (status = bs_iterator_next(pass->iterator, &record, pass->err)) == BS_OK) {
        bool is_repeat = has_last && record.block.id == last_id;
        has_last = true;
        last_id = record.block.id;
        if (is_repeat && is_done)
            continue;
        is_done = is_repeat || table == BS_TABLE_TOMBSTONES || bs_record_is_bad(&record) ||
                  bs_denials_may_change(pass->check, &record);
        if (is_done)
            status = (table == BS_TABLE_TOMBSTONES ? check_tombstones_of : check_replicas_of)(pass, last_id);
    }
    bs_iterator_close(pass->iterator);
    pass->iterator = NULL;
    return status == BS_END ? BS_OK : status;
}

static bs_status list_members(bs_txn *txn, const bs_dir_ref *named, bs_ids *out)
{
    bs_directory directory;
    bs_status status = bs_directory_find(txn, named->volume, named->path, &directory);
    out->count = 0;
    return status == BS_OK          ? bs_directory_members(txn, &directory, out)
           : status == BS_NOT_FOUND ? BS_OK
                                    : status;
}

static bs_status check_members(struct index_pass *pass, const bs_dir_ref *directory)
{
    bs_txn txn;
    BS_TRY(bs_txn_read(pass->index, &txn, pass->err));
    BS_TRY(bs_txn_end(&txn, list_members(&txn, directory, &pass->members)));
    BS_EACH (const int64_t, id, &pass->members)
        BS_TRY(check_replicas_of(pass, *id));
    return BS_OK;
}

/* Starts over if a volume stalls. */
static bs_status check_scope(void *payload, bs_error *err)
{
    struct index_pass *pass = payload;
    const bs_scope *scope = pass->check->scope;
    pass->err = err;
    pass->check->denial_changes.count = 0;
    bs_iterator_close(pass->iterator);
    if (scope != NULL && !scope->has_all_records) {
        BS_EACH (const bs_dir_ref, directory, &scope->directories)
            if (scope->is_whole)
                BS_TRY(check_members(pass, directory));
        BS_EACH (const int64_t, id, &scope->ids)
            BS_TRY(check_replicas_of(pass, *id));
        return BS_OK;
    }
    bool any_created_here = false;
    BS_EACH (const bs_volume_info, volume, &pass->catalog.volumes)
        any_created_here |= volume->created_here;
    BS_TRY(check_table(pass, BS_TABLE_REPLICAS));
    return any_created_here ? check_table(pass, BS_TABLE_TOMBSTONES) : BS_OK;
}

bs_status bs_check_index(bs_check *check, bool *any_found, bs_error *err)
{
    struct index_pass pass = { check, check->scan.job->store->index, err, .lookup.catalog = &pass.catalog };
    bs_status status = bs_catalog_fetch(pass.index, &pass.catalog, NULL, err);
    /* A user who names two loose copies wants both verified, so they are not duplicates. */
    if (status == BS_OK && !check->scan.job->is_for_loose_files)
        status = bs_call_guarded(check->scan.job, check_scope, &pass, err);
    *any_found = pass.any_found;
    bs_catalog_free(&pass.catalog);
    free(pass.lookup.found.items);
    free(pass.members.items);
    free(pass.meta_names.files.items);
    bs_iterator_close(pass.iterator);
    return status;
}
