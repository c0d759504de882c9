#include <blockstore/usage.h>

#include "core/volume_names.h"
#include "index/catalog.h"

#include <string.h>

static void describe_volume(const bs_catalog *catalog, const bs_volume_info *volume, bs_volume_usage *out)
{
    const bs_capacity *capacity = bs_catalog_capacity(catalog, volume->number);
    if (capacity == NULL || volume->status != BS_VOLUME_ONLINE)
        return;
    *out = (bs_volume_usage){ .measured_ms = capacity->measured_ms,
                              .device = capacity->device,
                              .capacity_bytes = capacity->size.capacity_bytes,
                              .used_bytes = capacity->size.used_bytes,
                              .free_bytes = capacity->size.free_bytes,
                              .free_inodes = capacity->size.free_inodes,
                              .quarantine_bytes = capacity->quarantine_bytes };
    stpcpy(out->cluster_id, capacity->cluster_id);
}

/* Where the chunks are not all counted, each replica is taken to end in the middle of one. */
static bs_replica_usage describe_replicas(const bs_catalog *catalog, const bs_totals *totals)
{
    const bs_file_totals *files = bs_catalog_find_file_totals(catalog, totals);
    if (totals->volume == 0)
        return (bs_replica_usage){ 0 };
    bool has_all = files != NULL && files->replicas == totals->replicas;
    int64_t chunks = has_all ? files->chunks
                             : totals->bytes / BS_COUNTED_CHUNK_SIZE +
                                   (totals->replicas - totals->size_classes[0] + 1) / 2;
    return (bs_replica_usage){
        .meta_bytes =
            (int64_t)((uint64_t)totals->replicas * BS_META_HEADER_SIZE + (uint64_t)chunks * sizeof(uint32_t)),
        .written_ms = has_all ? files->written_ms : 0,
    };
}

bs_status bs_store_usage(bs_store *store, const bs_stats *stats, bs_usage *out, bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = (bs_usage){ 0 };
    BS_REQUIRE(store, err);
    BS_REQUIRE(stats, err);
    bs_catalog catalog;
    BS_TRY(bs_store_select(store, NULL, 0, &catalog, err));
    *out = (bs_usage){ calloc(stats->volume_count + 1, sizeof *out->volumes),
                       calloc(stats->totals_count + 1, sizeof *out->totals) };
    bs_status status = out->volumes != NULL && out->totals != NULL ? BS_OK : bs_fail_memory(err);
    for (size_t i = 0; status == BS_OK && i < stats->volume_count; i++)
        describe_volume(&catalog, &stats->volumes[i], &out->volumes[i]);
    for (size_t i = 0; status == BS_OK && i < stats->totals_count; i++)
        out->totals[i] = describe_replicas(&catalog, &stats->totals[i]);
    bs_catalog_free(&catalog);
    if (status != BS_OK)
        bs_usage_free(out);
    return status;
}

void bs_usage_free(bs_usage *usage)
{
    if (usage == NULL)
        return;
    free(usage->volumes);
    free(usage->totals);
    *usage = (bs_usage){ 0 };
}
