#include "write/remove.h"

#include "write/commit.h"
#include "write/delete.h"
#include "write/trash.h"

#include <string.h>

enum {
    MAX_BATCH = 2048
};

bs_status bs_remove_leftover_meta(const bs_write_target *missing, bs_error *err)
{
    bs_write_dir *dir = missing->last_dir;
    if (dir == NULL)
        return BS_OK;
    BS_TRY(bs_write_dir_begin(dir, err));
    bs_status status = bs_write_dir_expect_absent(dir, missing->record.block.id, err);
    if (status == BS_OK) /* A killed DataNode may have moved only the data to trash/. */
        status = bs_trash_keep(dir, &missing->record.block, err);
    return bs_write_dir_end(dir,
                            status == BS_OK ? bs_delete_files(dir, &missing->record.block, err) : status);
}

bs_status bs_remove_target(bs_block_lock *block_lock, const bs_address *address, bs_write_target *found,
                           bs_error *err)
{
    bs_status status = bs_preempt_writer_of(block_lock, address, found, err);
    if (status != BS_OK) /* Preempting the writer deletes a temporary replica. */
        return status == BS_NOT_FOUND ? BS_OK : status;
    BS_TRY(bs_write_dir_begin(found->dir, err));
    BS_TRY(bs_write_dir_end(found->dir, bs_delete_replica(found->dir, &found->record, err)));
    bs_block_lock_set_recovery(block_lock, 0);
    return BS_OK;
}

/* Does everything but the deletion. If found->dir is set afterwards, the replica must still be deleted, and a
 * write has been begun in that directory. */
static bs_status prepare(bs_block_lock *block_lock, const bs_address *address, bs_write_target *found,
                         bs_error *err)
{
    bs_status status = bs_resolve_address(block_lock, address, found, err);
    BS_TRY(found->is_missing ? BS_OK : status);
    if (found->record.meta != BS_FILE_OTHER) /* A replica with no meta has no genstamp to compare. */
        BS_TRY(bs_expect_genstamp(found, address->genstamp, address->genstamp, err));
    if (block_lock->dataset->is_dry_run) {
        status = found->is_missing ? BS_OK : bs_trash_keep(found->dir, &found->record.block, err);
        found->dir = NULL;
        return status;
    }
    if (found->is_missing) {
        BS_TRY(bs_remove_leftover_meta(found, err));
        return bs_group_commit(block_lock->dataset, bs_forget_block,
                               &(bs_address){ block_lock->id, .pool = block_lock->pool }, err);
    }
    status = bs_preempt_writer_of(block_lock, address, found, err);
    if (status != BS_OK) /* Preempting the writer deletes a temporary replica. */
        return status == BS_NOT_FOUND ? BS_OK : status;
    return bs_write_dir_begin(found->dir, err);
}

struct request {
    const bs_address *address;
    const char *pool; /* Resolved, or "" if that fails. */
    bs_status *result;
};

struct batch {
    bs_store *store;
    bs_deletion *items; /* Their block locks are in the batch. */
    size_t count;
    bs_error first;
};

static bs_status add_to_batch(struct batch *batch, const struct request *request)
{
    bs_block_lock *block_lock;
    bs_write_target found;
    bs_error cause;
    BS_TRY(bs_lock_address(batch->store, request->address, &block_lock, bs_unless_failed(&batch->first)));
    bs_status status = prepare(block_lock, request->address, &found, &cause);
    if (status != BS_OK)
        return bs_block_lock_release(block_lock, bs_fail_with(bs_unless_failed(&batch->first), &cause));
    if (found.dir == NULL)
        return bs_block_lock_release(block_lock, BS_OK);
    batch->items[batch->count++] =
        (bs_deletion){ found.dir, found.record, .block_lock = block_lock, .result = request->result };
    bs_block_lock_enter_batch(block_lock);
    return BS_OK;
}

static int compare_directories(const void *left, const void *right)
{
    return BS_COMPARE((uintptr_t)((const bs_deletion *)left)->dir,
                      (uintptr_t)((const bs_deletion *)right)->dir);
}

static void run_batch(struct batch *batch)
{
    if (batch->count == 0)
        return;
    BS_SORT(batch, compare_directories);
    bs_delete_replicas(batch->items, batch->count, &batch->first);
    BS_EACH (const bs_deletion, deletion, batch) {
        bs_write_dir_end(deletion->dir, deletion->status);
        bs_block_lock_leave_batch(deletion->block_lock);
        if (deletion->status == BS_OK)
            bs_block_lock_set_recovery(deletion->block_lock, 0);
        bs_block_lock_release(deletion->block_lock, BS_OK);
        if (deletion->result != NULL)
            *deletion->result = deletion->status;
    }
    batch->count = 0;
}

/* In the order of the index's keys, which keeps a directory's blocks together. All threads take blocks in
 * this order, so no two wait for each other. */
static int compare_blocks(const struct request *left, const struct request *right)
{
    int order = BS_COMPARE(bs_id_to_key(left->address->id), bs_id_to_key(right->address->id));
    return order != 0 ? order : strcmp(left->pool, right->pool);
}

/* Requests for one block keep the caller's order. */
static int compare_requests(const void *left_request, const void *right_request)
{
    const struct request *left = left_request, *right = right_request;
    int order = compare_blocks(left, right);
    return order != 0 ? order : BS_COMPARE(left->address, right->address);
}

static void remove_all(struct batch *batch, struct request *requests, size_t count)
{
    qsort(requests, count, sizeof *requests, compare_requests);
    for (const struct request *request = requests; request < requests + count; request++) {
        if (batch->count == MAX_BATCH || (request > requests && compare_blocks(request - 1, request) == 0))
            run_batch(batch);
        bs_status status = add_to_batch(batch, request);
        if (request->result != NULL)
            *request->result = status;
    }
    run_batch(batch);
}

bs_status bs_store_remove_many(bs_store *store, const bs_address *addresses, size_t count, bs_status *results,
                               bs_error *err)
{
    if (count > 0)
        BS_REQUIRE(addresses, err);
    struct batch batch = { store, calloc(BS_MIN(count, MAX_BATCH) + 1, sizeof *batch.items) };
    struct request *requests = calloc(count + 1, sizeof *requests);
    bs_status status =
        batch.items != NULL && requests != NULL ? bs_store_check_caller(store, err) : bs_fail_memory(err);
    for (size_t i = 0; i < count && results != NULL; i++)
        results[i] = status;
    if (status == BS_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i] = (struct request){ &addresses[i], .result = results != NULL ? &results[i] : NULL };
            if (bs_dataset_pool(store->dataset, addresses[i].pool, &requests[i].pool, NULL) != BS_OK)
                requests[i].pool = "";
        }
        remove_all(&batch, requests, count);
        status = batch.first.status == BS_OK ? BS_OK : bs_fail_with(err, &batch.first);
    }
    free(batch.items);
    free(requests);
    return status;
}

bs_status bs_store_remove(bs_store *store, const bs_address *address, bs_error *err)
{
    BS_REQUIRE(address, err);
    return bs_store_remove_many(store, address, 1, NULL, err);
}
