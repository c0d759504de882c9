/* The catalog's stored form. A transaction loads the catalog on first use, and saves it at the commit. */
#include "index/catalog.h"

#include "index/table.h"
#include "writable/text.h"

#include <string.h>

static void write_volume(const bs_volume_info *volume, bs_output *out)
{
    bs_write_vlong(out, volume->number);
    bs_write_u8(out, (uint8_t)volume->status);
    bs_write_vlong(out, volume->layout);
    bs_write_u8(out, volume->created_here);
    bs_write_u8(out, volume->owned);
    bs_write_vlong(out, volume->scanned_ms);
    bs_write_vlong(out, volume->trash_bytes);
    bs_write_vlong(out, volume->previous_bytes);
    bs_write_vlong(out, volume->lazypersist_bytes);
    bs_write_string(out, volume->storage_id);
    bs_write_string(out, volume->node);
    bs_write_string(out, volume->path);
}

static void read_volume(bs_volume_info *volume, bs_input *in)
{
    volume->number = (uint32_t)bs_read_vlong(in);
    volume->status = (bs_volume_status)bs_read_u8(in);
    volume->layout = bs_read_vint(in);
    volume->created_here = bs_read_u8(in) != 0;
    volume->owned = bs_read_u8(in) != 0;
    volume->scanned_ms = bs_read_vlong(in);
    volume->trash_bytes = bs_read_vlong(in);
    volume->previous_bytes = bs_read_vlong(in);
    volume->lazypersist_bytes = bs_read_vlong(in);
    bs_read_string(in, volume->storage_id, sizeof volume->storage_id);
    bs_read_string(in, volume->node, sizeof volume->node);
    bs_read_string(in, volume->path, sizeof volume->path);
    if (volume->status > BS_VOLUME_RETIRED)
        bs_input_fail(in, BS_INVALID, "a volume's status is unknown");
}

static void write_totals(const bs_totals *totals, bs_output *out)
{
    bs_write_vlong(out, totals->volume);
    bs_write_string(out, totals->pool);
    bs_write_u8(out, (uint8_t)totals->state);
    bs_write_vlong(out, totals->replicas);
    bs_write_vlong(out, totals->bytes);
    bs_write_vlong(out, totals->verified);
    bs_write_vlong(out, totals->verified_bytes);
    bs_write_vlong(out, totals->bad);
    for (size_t i = 0; i < BS_SIZE_CLASSES; i++)
        bs_write_vlong(out, totals->size_classes[i]);
}

static void read_totals(bs_totals *totals, bs_input *in)
{
    totals->volume = (uint32_t)bs_read_vlong(in);
    bs_read_string(in, totals->pool, sizeof totals->pool);
    totals->state = (bs_state)bs_read_u8(in);
    totals->replicas = bs_read_vlong(in);
    totals->bytes = bs_read_vlong(in);
    totals->verified = bs_read_vlong(in);
    totals->verified_bytes = bs_read_vlong(in);
    totals->bad = bs_read_vlong(in);
    for (size_t i = 0; i < BS_SIZE_CLASSES; i++)
        totals->size_classes[i] = bs_read_vlong(in);
    if (totals->state > BS_STATE_TEMPORARY)
        bs_input_fail(in, BS_INVALID, "a state is unknown");
}

static void write_file_totals(const bs_catalog *catalog, bs_output *out)
{
    static const bs_file_totals none;
    BS_EACH (const bs_totals, totals, &catalog->totals) {
        if (totals->replicas == 0)
            continue;
        const bs_file_totals *files = bs_catalog_find_file_totals(catalog, totals);
        files = files != NULL ? files : &none;
        bs_write_vlong(out, files->replicas);
        bs_write_vlong(out, files->chunks);
        bs_write_vlong(out, files->written_ms);
    }
}

static void read_file_totals(bs_catalog *catalog, bs_input *in)
{
    BS_EACH (const bs_totals, totals, &catalog->totals) {
        bs_file_totals *files = BS_PUSH(&catalog->file_totals);
        if (files == NULL) {
            bs_input_fail(in, BS_NO_MEMORY, "out of memory");
            return;
        }
        *files = (bs_file_totals){ .volume = totals->volume, .state = totals->state };
        memcpy(files->pool, totals->pool, sizeof files->pool);
        files->replicas = bs_read_vlong(in);
        files->chunks = bs_read_vlong(in);
        files->written_ms = bs_read_vlong(in);
    }
}

/* A volume that has not been measured has a time of 0, and nothing after it. */
static void write_capacity(const bs_capacity *capacity, bs_output *out)
{
    bs_write_vlong(out, capacity != NULL ? capacity->measured_ms : 0);
    if (capacity == NULL)
        return;
    bs_write_vlong(out, (int64_t)capacity->device);
    bs_write_vlong(out, capacity->size.capacity_bytes);
    bs_write_vlong(out, capacity->size.used_bytes);
    bs_write_vlong(out, capacity->size.free_bytes);
    bs_write_vlong(out, capacity->size.free_inodes);
    bs_write_vlong(out, capacity->quarantine_bytes);
    bs_write_string(out, capacity->cluster_id);
}

static void read_capacity(bs_catalog *catalog, uint32_t volume, bs_input *in)
{
    int64_t measured_ms = bs_read_vlong(in);
    if (measured_ms == 0)
        return;
    bs_capacity *capacity = BS_PUSH(&catalog->capacities);
    if (capacity == NULL) {
        bs_input_fail(in, BS_NO_MEMORY, "out of memory");
        return;
    }
    *capacity = (bs_capacity){ .volume = volume, .measured_ms = measured_ms };
    capacity->device = (uint64_t)bs_read_vlong(in);
    capacity->size.capacity_bytes = bs_read_vlong(in);
    capacity->size.used_bytes = bs_read_vlong(in);
    capacity->size.free_bytes = bs_read_vlong(in);
    capacity->size.free_inodes = bs_read_vlong(in);
    capacity->quarantine_bytes = bs_read_vlong(in);
    bs_read_string(in, capacity->cluster_id, sizeof capacity->cluster_id);
}

/* Writes the fields that format 2 adds at the end of the record. */
static void write_additions(const bs_catalog *catalog, bs_output *out)
{
    BS_EACH (const bs_volume_info, volume, &catalog->volumes) {
        bs_write_u8(out, volume->has_node_uuid);
        bs_write_u8(out, volume->storage_type);
        write_capacity(bs_catalog_capacity(catalog, volume->number), out);
    }
    write_file_totals(catalog, out);
    BS_EACH (const bs_finding_count, findings, &catalog->finding_counts) {
        if (findings->count == 0 || bs_catalog_volume(catalog, findings->volume) == NULL)
            continue;
        bs_write_vlong(out, findings->volume);
        bs_write_u8(out, (uint8_t)findings->problem);
        bs_write_u8(out, findings->is_warning);
        bs_write_vlong(out, findings->count);
    }
}

static void read_additions(bs_catalog *catalog, bs_input *in)
{
    BS_EACH (bs_volume_info, volume, &catalog->volumes) {
        volume->has_node_uuid = bs_read_u8(in) != 0;
        volume->storage_type = bs_read_u8(in);
        read_capacity(catalog, volume->number, in);
    }
    read_file_totals(catalog, in);
    while (in->position < in->size && in->status == BS_OK) {
        bs_finding_count *findings = BS_PUSH(&catalog->finding_counts);
        if (findings == NULL) {
            bs_input_fail(in, BS_NO_MEMORY, "out of memory");
            return;
        }
        findings->volume = (uint32_t)bs_read_vlong(in);
        findings->problem = (bs_problem)bs_read_u8(in);
        findings->is_warning = bs_read_u8(in) != 0;
        findings->count = bs_read_vlong(in);
    }
}

void bs_catalog_decode(bs_input *in, bs_catalog *out)
{
    out->last_volume = (uint32_t)bs_read_vlong(in);
    for (int32_t left = bs_read_vint(in); left > 0 && in->status == BS_OK; left--) {
        bs_volume_info *volume = BS_PUSH(&out->volumes);
        if (volume == NULL)
            bs_input_fail(in, BS_NO_MEMORY, "out of memory");
        else
            read_volume(volume, in);
    }
    for (int32_t left = bs_read_vint(in); left > 0 && in->status == BS_OK; left--) {
        bs_totals *totals = BS_PUSH(&out->totals);
        if (totals == NULL)
            bs_input_fail(in, BS_NO_MEMORY, "out of memory");
        else
            read_totals(totals, in);
    }
    if (in->position < in->size)
        read_additions(out, in);
}

bs_status bs_catalog_load(bs_txn *txn)
{
    if (txn->has_catalog)
        return BS_OK;
    bs_key key;
    bs_row row;
    bs_status status =
        bs_table_seek(txn, BS_TABLE_META, bs_key_text(bs_key_start(&key), BS_CATALOG_KEY), &row);
    if (status == BS_END || (status == BS_OK && row.checksum != txn->header.summary[BS_TABLE_META].sum))
        return bs_txn_damaged(txn, "its list of volumes is missing or stale");
    BS_TRY(status);
    bs_catalog_decode(&row.value, &txn->catalog);
    status = bs_table_decoded(txn, &row.value);
    if (status != BS_OK)
        bs_catalog_free(&txn->catalog);
    txn->has_catalog = status == BS_OK;
    return status;
}

bs_status bs_catalog_save(bs_txn *txn)
{
    const bs_catalog *catalog = &txn->catalog;
    bs_output *out = bs_table_value(txn, BS_TABLE_META);
    bs_write_vlong(out, catalog->last_volume);
    bs_write_vlong(out, (int64_t)catalog->volumes.count);
    BS_EACH (const bs_volume_info, volume, &catalog->volumes)
        write_volume(volume, out);

    int64_t in_use = 0;
    BS_EACH (const bs_totals, totals, &catalog->totals)
        in_use += totals->replicas != 0;
    bs_write_vlong(out, in_use);
    BS_EACH (const bs_totals, totals, &catalog->totals)
        if (totals->replicas != 0)
            write_totals(totals, out);
    write_additions(catalog, out);

    bs_key key;
    return bs_table_put(txn, BS_TABLE_META, bs_key_text(bs_key_start(&key), BS_CATALOG_KEY));
}

void bs_catalog_free(bs_catalog *catalog)
{
    free(catalog->volumes.items);
    free(catalog->totals.items);
    free(catalog->file_totals.items);
    free(catalog->capacities.items);
    free(catalog->finding_counts.items);
    *catalog = (bs_catalog){ 0 };
}

bs_volume_info *bs_catalog_volume(const bs_catalog *catalog, uint32_t number)
{
    BS_EACH (bs_volume_info, volume, &catalog->volumes)
        if (volume->number == number)
            return volume;
    return NULL;
}

bs_file_totals *bs_catalog_find_file_totals(const bs_catalog *catalog, const bs_totals *totals)
{
    BS_EACH (bs_file_totals, files, &catalog->file_totals)
        if (files->volume == totals->volume && files->state == totals->state &&
            strcmp(files->pool, totals->pool) == 0)
            return files;
    return NULL;
}

bs_capacity *bs_catalog_capacity(const bs_catalog *catalog, uint32_t volume)
{
    BS_EACH (bs_capacity, capacity, &catalog->capacities)
        if (capacity->volume == volume)
            return capacity;
    return NULL;
}
