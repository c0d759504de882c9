#include "index/replicas.h"

#include "base/clock.h"
#include "index/catalog.h"
#include "index/table.h"

static bs_key *member_key(bs_key *key, uint32_t directory, int64_t id)
{
    return bs_key_u64(bs_key_u32(bs_key_start(key), directory), bs_id_bits(id));
}

bs_status bs_replica_get(bs_txn *txn, int64_t id, uint32_t directory, bs_record *out)
{
    bs_key key;
    bs_row row;
    BS_TRY(bs_table_get(txn, BS_TABLE_REPLICAS, bs_record_key(&key, id, directory), &row));
    bs_record_decode(&row.key, &row.value, out);
    return bs_table_decoded(txn, &row.value);
}

static size_t size_class(int64_t length)
{
    size_t rank = length > 0;
    for (int64_t limit = 4096; length > limit && rank < BS_SIZE_CLASSES - 1; limit *= 4)
        rank++;
    return rank;
}

/* Sparse files can claim exabytes each, so the sums of bytes wrap rather than overflow. */
static void add_bytes(int64_t *sum, int64_t length, int sign)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)(sign * length));
}

void bs_totals_count(bs_totals *totals, const bs_record *record, int sign)
{
    totals->replicas += sign;
    add_bytes(&totals->bytes, record->block.length, sign);
    totals->size_classes[size_class(record->block.length)] += sign;
    if (record->has_history && record->history.verified_ms != 0) {
        totals->verified += sign;
        add_bytes(&totals->verified_bytes, record->block.length, sign);
    }
    if (bs_record_is_bad(record))
        totals->bad += sign;
}

static bs_status update_file_totals(bs_txn *txn, const bs_totals *totals, const bs_record *record, int sign)
{
    if (record->identity.inode == 0)
        return BS_OK;
    bs_file_totals *files;
    BS_TRY(bs_catalog_file_totals(txn, totals, &files));
    int64_t length = record->block.length, modified_ms = record->identity.modified_ms;
    files->replicas += sign;
    add_bytes(&files->chunks, length / BS_COUNTED_CHUNK_SIZE + (length % BS_COUNTED_CHUNK_SIZE != 0), sign);
    if (files->replicas == 0)
        files->written_ms = 0;
    else if (sign > 0 &&
             modified_ms > files->written_ms) /* A time in the future would hide all later writes. */
        files->written_ms = BS_MIN(modified_ms, bs_clock_wall_ms());
    return BS_OK;
}

static bs_status update_totals(bs_txn *txn, bs_directory *directory, const bs_record *record, int sign)
{
    bs_totals *totals;
    BS_TRY(bs_catalog_totals(txn, directory->volume, directory->pool, record->state, &totals));
    bs_totals_count(totals, record, sign);
    BS_TRY(update_file_totals(txn, totals, record, sign));

    uint64_t hash = bs_listing_hash(&record->block, record->meta, record->identity);
    directory->listing_hash += sign > 0 ? hash : -hash;
    directory->count += sign;
    return BS_OK;
}

/* Must follow update_totals() for `record`, as txn->recent_totals supplies the volume, pool and state. */
static bs_status add_change(bs_txn *txn, bs_directory *directory, bs_change_kind kind,
                            const bs_record *record)
{
    directory->sequence++;
    txn->change_counts[kind]++;
    if (txn->index->announcer.on_change == NULL || directory->volume == 0)
        return BS_OK;
    bs_pending_change *change = BS_PUSH(&txn->changes);
    if (change == NULL)
        return bs_fail_memory(txn->err);
    *change = (bs_pending_change){ kind, record->block, txn->recent_totals };
    return BS_OK;
}

static bs_status put_record(bs_txn *txn, bs_table table, const bs_record *record)
{
    bs_key key;
    bs_record_encode(record, bs_table_value(txn, table));
    return bs_table_put(txn, table, bs_record_key(&key, record->block.id, record->directory));
}

bs_status bs_replica_replace(bs_txn *txn, bs_directory *directory, const bs_record *old, const bs_record *new)
{
    bs_key key;
    if (old == NULL && new == NULL)
        return BS_OK;
    if (old != NULL)
        BS_TRY(update_totals(txn, directory, old, -1));
    if (new == NULL) {
        BS_TRY(
            bs_table_delete(txn, BS_TABLE_REPLICAS, bs_record_key(&key, old->block.id, directory->number)));
        BS_TRY(bs_table_delete(txn, BS_TABLE_MEMBERS, member_key(&key, directory->number, old->block.id)));
        return add_change(txn, directory, BS_CHANGE_REMOVED, old);
    }

    BS_TRY(update_totals(txn, directory, new, 1));
    BS_TRY(put_record(txn, BS_TABLE_REPLICAS, new));
    if (old == NULL) {
        bs_table_value(txn, BS_TABLE_MEMBERS);
        BS_TRY(bs_table_put(txn, BS_TABLE_MEMBERS, member_key(&key, directory->number, new->block.id)));
        return add_change(txn, directory, BS_CHANGE_ADDED, new);
    }
    bool same_files = old->block.length == new->block.length && old->block.genstamp == new->block.genstamp &&
                      old->meta == new->meta && old->state == new->state;
    return same_files ? BS_OK : add_change(txn, directory, BS_CHANGE_UPDATED, new);
}

bs_status bs_replica_move(bs_txn *txn, bs_directory *from, const bs_record *old, bs_directory *to,
                          const bs_record *new)
{
    size_t announced = txn->changes.count;
    BS_TRY(bs_replica_replace(txn, from, old, NULL));
    txn->changes.count = announced;
    BS_TRY(bs_replica_replace(txn, to, NULL, new));
    if (txn->changes.count > announced)
        txn->changes.items[announced].kind = BS_CHANGE_UPDATED;
    return BS_OK;
}

bs_status bs_directory_members(bs_txn *txn, const bs_directory *directory, bs_ids *out)
{
    out->count = 0;
    if (directory->count == 0)
        return BS_OK;

    bs_key key;
    bs_row row;
    bs_status status =
        bs_table_seek(txn, BS_TABLE_MEMBERS, member_key(&key, directory->number, INT64_MIN), &row);
    for (; status == BS_OK && bs_row_has_prefix(&row, &key, sizeof directory->number);
         status = bs_table_next(txn, BS_TABLE_MEMBERS, &row)) {
        int64_t *id = BS_PUSH(out);
        if (id == NULL)
            return bs_fail_memory(txn->err);
        bs_read_i32(&row.key);
        *id = bs_id_of_bits((uint64_t)bs_read_i64(&row.key));
    }
    if (status != BS_OK && status != BS_END)
        return status;
    return (int64_t)out->count == directory->count ? BS_OK
                                                   : bs_txn_damaged(txn, "a directory has lost members");
}

bs_status bs_member_get(bs_txn *txn, const bs_directory *directory, int64_t id, bs_record *out)
{
    bs_status status = bs_replica_get(txn, id, directory->number, out);
    return status == BS_NOT_FOUND ? bs_txn_damaged(txn, "a replica's record is missing") : status;
}

bs_status bs_tombstone_put(bs_txn *txn, const bs_record *tombstone)
{
    return put_record(txn, BS_TABLE_TOMBSTONES, tombstone);
}

bs_status bs_tombstone_delete(bs_txn *txn, const bs_record *tombstone)
{
    bs_key key;
    return bs_table_delete(txn, BS_TABLE_TOMBSTONES,
                           bs_record_key(&key, tombstone->block.id, tombstone->directory));
}
