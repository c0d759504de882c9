#include "check/unusable.h"

#include "core/reconcile.h"

#include <stdio.h>
#include <string.h>

struct bs_unusable_replica {
    uint32_t volume;
    bs_block block;
    bs_file_identity identity;
    uint32_t meta_identity;
    bs_fault fault;
};

bs_status bs_unusable_add(bs_check *check, const bs_finding_data *finding, const bs_disk_replica *replica,
                          bs_error *err)
{
    if (finding->is_warning ||
        (finding->problem != BS_PROBLEM_BAD_META && finding->problem != BS_PROBLEM_LENGTH_MISMATCH))
        return BS_OK;
    struct bs_unusable_replica found = {
        finding->volume, *replica->block, replica->identity, replica->meta_identity, { finding->problem }
    };
    snprintf(found.fault.detail, sizeof found.fault.detail, "%.*s", BS_FAULT_DETAIL_SIZE - 1,
             finding->cause->message);
    pthread_mutex_lock(&check->lock);
    struct bs_unusable_replica *slot = BS_PUSH(&check->unusable);
    if (slot != NULL)
        *slot = found;
    pthread_mutex_unlock(&check->lock);
    return slot != NULL ? BS_OK : bs_fail_memory(err);
}

static bool describes(const bs_replica_location *location, const struct bs_unusable_replica *replica)
{
    const bs_record *record = &location->record;
    return location->volume->number == replica->volume && record->state == BS_STATE_FINALIZED &&
           memcmp(&record->block, &replica->block, sizeof record->block) == 0 &&
           bs_file_identity_equals(record->identity, replica->identity);
}

static bs_status store_all(bs_reconciler *reconciler, void *payload)
{
    const bs_check *check = payload;
    bs_txn *txn = reconciler->txn;
    BS_EACH (const struct bs_unusable_replica, replica, &check->unusable) {
        BS_TRY(bs_lookup_find(&reconciler->lookup, txn, BS_FIND_REPLICAS, replica->block.id, NULL));
        BS_EACH (const bs_replica_location, location, &reconciler->lookup.found) {
            bs_record new = location->record;
            bs_directory directory;
            if (!describes(location, replica) ||
                !bs_history_unusable(&new, &replica->fault, replica->meta_identity))
                continue;
            BS_TRY(bs_directory_require(txn, new.directory, &directory));
            BS_TRY(bs_replica_replace(txn, &directory, &location->record, &new));
            BS_TRY(bs_directory_put(txn, &directory));
        }
    }
    return BS_OK;
}

bs_status bs_unusable_store(bs_check *check, bs_error *err)
{
    return check->unusable.count > 0 ? bs_reconciler_run(check->scan.job->store->index, store_all, check, err)
                                     : BS_OK;
}
