/* The dry run: bs_store_add_volume_for() learns whether a write would be refused before it owns the volume.
 *
 * Owning a volume changes it: it gets a lock file, loses the DataNode's caches, and is recovered. To avoid
 * that for a refused write, the write is first tried through a second store on the same index, whose dataset
 * has `is_dry_run` set. That dataset adds the volume with no lock and no recovery, scans it, and runs the
 * planned call, which returns just before its first change.
 *
 * The dry run treats replicas as crash recovery would leave them: those in tmp/ as gone, and those in rbw/ as
 * RWR. If recovery would move or delete files of this block, the dry run cannot tell, and passes. */
#include <blockstore/own.h>

#include "base/options.h"
#include "write/add_volumes.h"
#include "write/crash_recovery.h"
#include "write/lifetime.h"
#include "write/placement.h"

static bs_status try_call(bs_store *trial, const char *path, const bs_write_plan *plan, bs_error *err)
{
    const bs_address *address = &plan->address;
    const char *pool;
    bs_writer *none;
    bool awaits_recovery;
    BS_TRY(bs_dataset_add_volumes(trial->dataset, &path, 1, err));
    BS_TRY(bs_dataset_pool(trial->dataset, address->pool, &pool, err));
    bs_owned_volume *volume = bs_dataset_next_volume(trial->dataset, NULL);
    BS_TRY(bs_crash_recovery_would_move(volume, pool, address->id, &awaits_recovery, err));
    if (awaits_recovery)
        return BS_OK;

    switch (plan->kind) {
    case BS_WRITE_CREATE:
        return bs_store_create(
            trial, address,
            &(bs_create_options){ sizeof(bs_create_options), .expected_length = plan->added_bytes }, &none,
            err);
    case BS_WRITE_APPEND:
        BS_TRY(bs_store_append(trial, address, plan->length, plan->new_genstamp, &none, err));
        return bs_owned_volume_check_space(volume, plan->added_bytes, err);
    case BS_WRITE_TRUNCATE:
        return bs_store_truncate(trial, address, plan->length, plan->new_genstamp, err);
    case BS_WRITE_REMOVE:
        return bs_store_remove(trial, address, err);
    }
    return bs_fail(err, BS_INVALID, "the kind of write %d is unknown", (int)plan->kind);
}

static bs_status dry_run(const bs_store *store, const char *path, const bs_write_plan *plan, bs_error *err)
{
    bs_store trial = bs_store_like(store);
    trial.index = store->index;
    trial.log = (bs_log){ 0 }; /* Adding the volume for real logs the same warnings. */
    if ((trial.dataset = bs_dataset_new(&trial)) == NULL)
        return bs_fail_memory(err);
    trial.dataset->is_dry_run = true;
    bs_status status = try_call(&trial, path, plan, err);
    bs_dataset_close(trial.dataset);
    bs_dataset_free(trial.dataset);
    bs_write_tracker_free(&trial.tracker);
    return status;
}

bs_status bs_store_add_volume_for(bs_store *store, const char *path, const bs_write_plan *plan, bs_error *err)
{
    struct stat info;
    bs_write_plan whole = { sizeof whole };
    BS_TRY(bs_store_check_caller(store, err));
    BS_REQUIRE(path, err);
    BS_REQUIRE(plan, err);
    BS_TRY(bs_options_copy(&whole, sizeof whole, plan, err));
    /* On a volume that is owned already, a refused call changes nothing anyway. */
    if (bs_fs_stat(AT_FDCWD, path, &info, 0) != 0 ||
        !bs_dataset_owns(store->dataset, info.st_dev, info.st_ino))
        BS_TRY(dry_run(store, path, &whole, err));
    return bs_store_add_volume(store, path, err);
}
