#include "scan/capacity.h"

#include "base/clock.h"
#include "base/worker.h"
#include "core/disk_call.h"
#include "index/catalog.h"
#include "volume/quarantine.h"

#include <string.h>

struct measuring {
    const bs_scan_queue *queues[BS_MAX_VOLUMES];
    const char *paths[BS_MAX_VOLUMES];
    bs_capacities *capacities;
};

static void free_quarantine(void *quarantine)
{
    bs_quarantine_free(quarantine);
}

static bs_status measure_quarantine(const char *volume, int64_t *bytes, bs_error *err)
{
    bs_quarantine quarantine = { 0 };
    bs_worker_cleanup cleanup = { free_quarantine, &quarantine };
    bs_worker_push_cleanup(&cleanup);
    bs_status status = bs_quarantine_list(volume, &quarantine, err);
    bs_worker_pop_cleanup(&cleanup);
    *bytes = quarantine.bytes;
    bs_quarantine_free(&quarantine);
    return status;
}

static bs_status measure_volume(void *payload, size_t index, bs_error *err)
{
    const struct measuring *measuring = payload;
    const bs_layout *layout = &measuring->queues[index]->base.volume->layout;
    bs_capacity *capacity = &measuring->capacities->items[index];
    if (bs_fs_measure(measuring->queues[index]->root_fd, &capacity->size) != 0)
        return BS_OK;
    BS_TRY(measure_quarantine(layout->path, &capacity->quarantine_bytes, err));
    capacity->device = layout->device;
    stpcpy(capacity->cluster_id, layout->version.cluster_id);
    capacity->measured_ms = bs_clock_wall_ms();
    return BS_OK;
}

/* Figures from the future are due too, since the clock has then been set back. */
static bool is_due(const bs_capacity *known, int64_t max_age_ms)
{
    int64_t now_ms = bs_clock_wall_ms();
    return known == NULL || known->measured_ms <= now_ms - max_age_ms || known->measured_ms > now_ms;
}

static bs_status choose_volumes(struct measuring *measuring, const bs_scan_pass *pass,
                                const bs_catalog *catalog, int64_t max_age_ms, bs_error *err)
{
    BS_EACH_QUEUE (const bs_scan_queue, queue, &pass->scheduler) {
        uint32_t number = queue->base.volume->number;
        if (queue->root_fd < 0 || queue->is_lost || !is_due(bs_catalog_capacity(catalog, number), max_age_ms))
            continue;
        measuring->queues[measuring->capacities->count] = queue;
        measuring->paths[measuring->capacities->count] = queue->base.path;
        bs_capacity *capacity = BS_PUSH(measuring->capacities);
        if (capacity == NULL)
            return bs_fail_memory(err);
        *capacity = (bs_capacity){ .volume = number };
    }
    return BS_OK;
}

bs_status bs_measure_volumes(const bs_scan_pass *pass, int64_t max_age_ms, bs_capacities *out, bs_error *err)
{
    bs_job *job = pass->scan->job;
    struct measuring measuring = { .capacities = out };
    bs_catalog catalog;
    *out = (bs_capacities){ 0 };
    BS_TRY(bs_catalog_fetch(job->store->index, &catalog, NULL, err));
    bs_status status = choose_volumes(&measuring, pass, &catalog, max_age_ms, err);
    bs_catalog_free(&catalog);
    if (status != BS_OK || out->count == 0)
        return status;
    return bs_for_each_volume(job, measuring.paths, out->count, measure_volume, &measuring, err);
}
