#include "check/denials.h"

#include "base/file.h"
#include "core/reconcile.h"
#include "index/history.h"

enum {
    MAX_CHANGES_IN_COMMIT = 4096
};

struct bs_denial_change {
    int64_t id;
    uint32_t directory;
    bs_denial denial;
};

bs_status bs_denials_add(bs_check *check, const bs_finding_data *where, bs_error *err)
{
    char path[PATH_MAX];
    uint64_t key = where->has_block
                       ? bs_fingerprint(bs_path_hash(bs_finding_directory(where, path)), where->block.id)
                       : bs_path_hash(bs_finding_path(where, path));
    pthread_mutex_lock(&check->lock);
    bool is_added = bs_set_add(&check->denied, key);
    pthread_mutex_unlock(&check->lock);
    return is_added ? BS_OK : bs_fail_memory(err);
}

static bool is_denied(const bs_check *check, const bs_replica_location *copy)
{
    char path[PATH_MAX];
    uint64_t directory = bs_path_hash(bs_location_path(copy, path));
    bool is_found = bs_set_has(&check->denied, bs_fingerprint(directory, copy->record.block.id)) ||
                    bs_set_has(&check->denied, directory);
    while (!is_found && bs_path_up(path) && bs_path_within(path, copy->volume->path) != NULL)
        is_found = bs_set_has(&check->denied, bs_path_hash(path));
    return is_found;
}

/* Whether the check would have found the denial, if it still held. */
static bool covers(const bs_check *check, const bs_replica_location *copy)
{
    bs_job *job = check->scan.job;
    bs_finding_data unlisted = { BS_PROBLEM_UNREADABLE, .volume = copy->volume->number, copy->volume->path,
                                 copy->directory };
    return check->scope == NULL && !bs_job_has_finding(job, &unlisted) &&
           !bs_job_is_stalled(job, copy->volume->number, copy->volume->path);
}

bs_status bs_denials_compare(bs_check *check, const bs_replica_location *copy, bs_error *err)
{
    if (!bs_denials_may_change(check, &copy->record))
        return BS_OK;
    bool is_marked = bs_record_denial(&copy->record) == BS_DENIED_DATANODE;
    if (is_denied(check, copy) == is_marked || (is_marked && !covers(check, copy)))
        return BS_OK;
    struct bs_denial_change *change = BS_PUSH(&check->denial_changes);
    if (change == NULL)
        return bs_fail_memory(err);
    *change = (struct bs_denial_change){ copy->record.block.id, copy->record.directory,
                                         is_marked ? BS_DENIED_NOBODY : BS_DENIED_DATANODE };
    return BS_OK;
}

static bs_status store_change(bs_txn *txn, const struct bs_denial_change *change)
{
    bs_directory directory;
    bs_record old;
    BS_TRY(bs_replica_get(txn, change->id, change->directory, &old));
    BS_TRY(bs_directory_require(txn, change->directory, &directory));
    bs_record new = old;
    bs_history_denied(&new, change->denial);
    return bs_replica_replace(txn, &directory, &old, &new);
}

/* Takes the changes from the end of the queue. A replica may have gone since it was queued. */
static bs_status store_some(bs_reconciler *reconciler, void *payload)
{
    bs_check *check = payload;
    for (int room = MAX_CHANGES_IN_COMMIT; room > 0 && check->denial_changes.count > 0; room--) {
        bs_status status =
            store_change(reconciler->txn, &check->denial_changes.items[--check->denial_changes.count]);
        if (status != BS_NOT_FOUND)
            BS_TRY(status);
    }
    return BS_OK;
}

bs_status bs_denials_store(bs_check *check, bs_error *err)
{
    while (check->denial_changes.count > 0)
        BS_TRY(bs_reconciler_run(check->scan.job->store->index, store_some, check, err));
    return BS_OK;
}
