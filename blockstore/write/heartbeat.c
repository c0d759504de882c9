/* bs_store_heartbeat(). It probes the owned volumes on workers, so that a hung disk does not hold it up. */
#include <blockstore/own.h>

#include "base/worker.h"
#include "core/disk_call.h"
#include "write/commit.h"
#include "write/placement.h"

#include <errno.h>
#include <string.h>

enum {
    PROBE_TIMEOUT_MS = 1000
};

struct probe {
    bs_owned_volume *volume;
    bool has_answered;
    bs_error failure; /* BS_NOT_FOUND if the volume is gone. Any other error leaves that unknown. */
};

struct heartbeat {
    bs_store *store;
    BS_ARRAY(struct probe) probes;
    BS_ARRAY(const char *) paths; /* One for each probe. */
    bs_catalog catalog;
    BS_ARRAY(bs_pool_usage) pools;
};

static bs_status run_probe(void *heartbeat, size_t index, bs_error *err)
{
    (void)err;
    struct probe *probe = &((struct heartbeat *)heartbeat)->probes.items[index];
    const bs_layout *layout = &probe->volume->layout;
    struct stat info;
    probe->failure.status =
        bs_volume_check_present(layout->path, layout->version.storage_id, &probe->failure);
    if (probe->failure.status == BS_OK && bs_fs_stat(AT_FDCWD, layout->path, &info, 0) == 0 &&
        (info.st_dev != layout->device || info.st_ino != layout->inode))
        probe->failure.status =
            bs_fail_hint(&probe->failure, BS_NOT_FOUND, "remove the volume, and add it again",
                         "%s is no longer the directory that was opened", layout->path);
    probe->has_answered = true;
    return BS_OK;
}

static bs_status run_probes(struct heartbeat *heartbeat, bs_error *err)
{
    bs_store *store = heartbeat->store;
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(store->dataset, volume)) != NULL;) {
        if (volume->ownership != BS_OWNERSHIP_ACTIVE)
            continue;
        struct probe *probe = BS_PUSH(&heartbeat->probes);
        const char **path = BS_PUSH(&heartbeat->paths);
        if (probe == NULL || path == NULL)
            return bs_fail_memory(err);
        probe->volume = volume;
        *path = volume->layout.path;
    }
    bs_job job = BS_JOB(.store = store, .timeout_ms = BS_MIN(store->disk_timeout_ms, PROBE_TIMEOUT_MS));
    bs_status status =
        bs_for_each_volume(&job, heartbeat->paths.items, heartbeat->paths.count, run_probe, heartbeat, err);
    bs_job_finish(&job);
    return status;
}

static bs_status set_offline(bs_reconciler *reconciler, void *volume)
{
    return bs_catalog_set_offline(reconciler->txn, ((const bs_owned_volume *)volume)->number);
}

/* Nobody else can have written to a volume whose lock we hold, so it needs no scan. */
static bs_status set_online(bs_reconciler *reconciler, void *volume)
{
    const bs_volume_info *stored =
        bs_catalog_volume(&reconciler->txn->catalog, ((const bs_owned_volume *)volume)->number);
    if (stored == NULL || !stored->owned || stored->status != BS_VOLUME_OFFLINE)
        return BS_OK;
    bs_volume_info online = *stored;
    online.status = BS_VOLUME_ONLINE;
    return bs_catalog_put_volume(reconciler->txn, &online);
}

static bool is_offline(const struct heartbeat *heartbeat, const bs_owned_volume *volume)
{
    const bs_volume_info *stored = bs_catalog_volume(&heartbeat->catalog, volume->number);
    return stored != NULL && stored->status == BS_VOLUME_OFFLINE;
}

/* Changes the index first, so that on_volume finds it up to date. If that fails, the next heartbeat tries
 * again. */
static void update_health(const struct heartbeat *heartbeat, struct probe *probe)
{
    bs_owned_volume *volume = probe->volume;
    int64_t timeout_ms = heartbeat->store->disk_timeout_ms, busy_ms = bs_owned_volume_busy_ms(volume);
    if (busy_ms >= timeout_ms || bs_volume_is_stuck(volume->layout.path, timeout_ms)) {
        bs_error_set(&probe->failure, BS_IO, ETIMEDOUT, "%s has not answered within " BS_DISK_TIMEOUT_KEY,
                     volume->layout.path);
        bs_owned_volume_set_failed(volume, BS_FAILED_UNREACHABLE, &probe->failure);
    } else if (probe->has_answered && probe->failure.status == BS_NOT_FOUND) {
        if (!is_offline(heartbeat, volume))
            bs_group_commit(volume->dataset, set_offline, volume, NULL);
        bs_owned_volume_set_failed(volume, BS_FAILED_UNREACHABLE, &probe->failure);
    } else if (probe->has_answered && probe->failure.status == BS_OK && busy_ms < PROBE_TIMEOUT_MS) {
        bs_owned_volume_measure(volume);
        if (is_offline(heartbeat, volume) &&
            bs_group_commit(volume->dataset, set_online, volume, NULL) != BS_OK)
            return;
        if (volume->failures & BS_FAILED_UNREACHABLE) { /* That also explains any write that has failed. */
            volume->failing_until_ms = 0;
            bs_owned_volume_set_failed(volume, BS_FAILED_UNREACHABLE | BS_FAILED_WRITE, NULL);
        }
    }
}

static int compare_pools(const void *left, const void *right)
{
    return strcmp(((const bs_pool_usage *)left)->pool, ((const bs_pool_usage *)right)->pool);
}

static bs_status sum_pools(struct heartbeat *heartbeat, const bs_owned_volume *volume, bs_error *err)
{
    heartbeat->pools.count = 0;
    for (const bs_owned_pool *pool = volume->pools; pool != NULL; pool = pool->next) {
        bs_pool_usage *usage = BS_PUSH(&heartbeat->pools);
        if (usage == NULL)
            return bs_fail_memory(err);
        usage->pool = pool->finalized.pool;
        BS_EACH (const bs_totals, totals, &heartbeat->catalog.totals)
            if (totals->volume == volume->number && strcmp(totals->pool, usage->pool) == 0) {
                usage->replicas += totals->replicas;
                usage->bytes += totals->bytes;
            }
    }
    BS_SORT(&heartbeat->pools, compare_pools);
    return BS_OK;
}

static bs_storage_report report_on(const struct heartbeat *heartbeat, const bs_owned_volume *volume)
{
    const bs_volume_info *stored = bs_catalog_volume(&heartbeat->catalog, volume->number);
    bs_storage_report report = { .volume = stored != NULL ? stored : &volume->info,
                                 .storage_type = volume->storage_type,
                                 .has_failed = volume->failures != 0,
                                 .is_draining = volume->is_draining,
                                 .reserved_bytes = bs_owned_volume_reserved_bytes(volume),
                                 .expected_bytes = volume->expected_bytes,
                                 .pools = heartbeat->pools.items,
                                 .pool_count = heartbeat->pools.count };
    report.capacity_bytes = BS_MAX(volume->capacity_bytes - report.reserved_bytes, 0);
    report.free_bytes = report.has_failed || report.is_draining ? 0 : bs_owned_volume_free_bytes(volume);
    return report;
}

static int compare_probes(const void *left, const void *right)
{
    return BS_COMPARE(((const struct probe *)left)->volume->number,
                      ((const struct probe *)right)->volume->number);
}

static bs_status probe_and_report(struct heartbeat *heartbeat, bs_storage_report_fn *visit, void *payload,
                                  bs_error *err)
{
    bs_index *index = heartbeat->store->index;
    BS_TRY(run_probes(heartbeat, err));
    BS_SORT(&heartbeat->probes, compare_probes);
    BS_TRY(bs_catalog_fetch(index, &heartbeat->catalog, NULL, err));
    BS_EACH (struct probe, probe, &heartbeat->probes)
        update_health(heartbeat, probe);

    bs_catalog_free(&heartbeat->catalog);
    /* A heartbeat must go out even if the index is full. The pools' totals then lag, as own.h says. */
    bs_store_commit_deferred(heartbeat->store, NULL);
    BS_TRY(bs_catalog_fetch(index, &heartbeat->catalog, NULL, err));
    BS_EACH (const struct probe, probe, &heartbeat->probes) {
        BS_TRY(sum_pools(heartbeat, probe->volume, err));
        bs_storage_report report = report_on(heartbeat, probe->volume);
        BS_TRY(visit(payload, &report, err));
    }
    return BS_OK;
}

bs_status bs_store_heartbeat(bs_store *store, bs_storage_report_fn *visit, void *payload, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    BS_REQUIRE(visit, err);
    struct heartbeat heartbeat = { store };
    bs_status status = probe_and_report(&heartbeat, visit, payload, err);
    free(heartbeat.probes.items);
    free(heartbeat.paths.items);
    free(heartbeat.pools.items);
    bs_catalog_free(&heartbeat.catalog);
    return status;
}
