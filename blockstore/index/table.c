#include "index/table.h"

#include "index/btree.h"

#include <assert.h>
#include <xxhash.h>

const char *const bs_table_names[BS_TABLES] = {
    "meta", "replicas", "members", "directories", "paths", "tombstones", "attachments",
};

/* The first byte of each table's values. Directory members have no value, because their directory's listing
 * hash covers them. */
static const uint8_t tags[BS_TABLES] = { 'M', 'R', 0, 'D', 'P', 'T', 'A' };

enum {
    CHECKSUM_SIZE = 8
};

bool bs_row_verify(bs_table table, MDB_val key, MDB_val value, bs_row *out)
{
    if (key.mv_size == 0 || key.mv_size > BS_MAX_KEY_SIZE)
        return false;
    out->key = (bs_input){ .data = key.mv_data, .size = key.mv_size };
    out->value = (bs_input){ 0 };
    out->checksum = XXH3_64bits(key.mv_data, key.mv_size);
    if (tags[table] == 0)
        return value.mv_size == 0;

    const uint8_t *bytes = value.mv_data;
    if (value.mv_size <= CHECKSUM_SIZE || value.mv_size > BS_MAX_VALUE_SIZE || bytes[0] != tags[table])
        return false;
    size_t covered = value.mv_size - CHECKSUM_SIZE;
    uint64_t stored;
    memcpy(&stored, bytes + covered, sizeof stored);
    out->value = (bs_input){ .data = bytes + 1, .size = covered - 1 };
    out->checksum = XXH3_64bits_withSeed(bytes, covered, out->checksum);
    return out->checksum == be64toh(stored);
}

static bs_status verify_row(const bs_txn *txn, bs_table table, MDB_val key, MDB_val value, bs_row *row)
{
    return bs_row_verify(table, key, value, row) ? BS_OK : bs_txn_damaged(txn, "a record fails its checksum");
}

/* Checks the pages near `key`, as bs_btree_check_near() does, and opens the writer's LMDB cursor. */
static bs_status prepare_cursor(bs_txn *txn, bs_table table, const MDB_val *key)
{
    BS_TRY(bs_btree_check_near(txn, table, key));
    return txn->cursors[table] != NULL
               ? BS_OK
               : bs_txn_check(
                     txn, mdb_cursor_open(txn->mdb, txn->index->env->tables[table], &txn->cursors[table]));
}

static MDB_val as_val(const bs_key *key)
{
    return (MDB_val){ key->size, (void *)key->bytes };
}

/* `key` is the key to search for, or the key that a step starts from. */
static bs_status move_cursor(bs_txn *txn, bs_table table, MDB_cursor_op op, MDB_val *key, MDB_val *value)
{
    if (!txn->is_writer)
        return bs_btree_move(txn, table, op, key, value);
    BS_TRY(prepare_cursor(txn, table, op == MDB_LAST ? NULL : op == MDB_FIRST ? &(MDB_val){ 0 } : key));
    int code = mdb_cursor_get(txn->cursors[table], key, value, op);
    return code == MDB_NOTFOUND ? BS_END : bs_txn_check(txn, code);
}

static bs_status move(bs_txn *txn, bs_table table, MDB_cursor_op op, MDB_val key, bs_row *row)
{
    MDB_val value;
    BS_TRY(move_cursor(txn, table, op, &key, &value));
    return verify_row(txn, table, key, value, row);
}

static int compare(const bs_input *left, const void *right, size_t right_size)
{
    return bs_compare_keys(BS_BTREE_TABLE, (MDB_val){ left->size, (void *)left->data },
                           (MDB_val){ right_size, (void *)right });
}

static bs_status out_of_order(const bs_txn *txn)
{
    return bs_txn_damaged(txn, "its keys are out of order");
}

bs_status bs_table_seek(bs_txn *txn, bs_table table, const bs_key *key, bs_row *row)
{
    bs_status found = move(txn, table, key->size > 0 ? MDB_SET_RANGE : MDB_FIRST, as_val(key), row);
    if (found != BS_OK && found != BS_END)
        return found;
    int order = found == BS_OK ? compare(&row->key, key->bytes, key->size) : 1;
    if (order < 0)
        return out_of_order(txn);
    if (order == 0 || key->size == 0)
        return found;

    /* The previous record may be the wanted one with a damaged key, so it must pass its checksum too. */
    bs_row before;
    bs_status status = move(txn, table, found == BS_OK ? MDB_PREV : MDB_LAST, as_val(key), &before);
    if (status != BS_OK && status != BS_END)
        return status;
    if (status == BS_OK && compare(&before.key, key->bytes, key->size) >= 0)
        return out_of_order(txn);
    if (found == BS_END)
        return status == BS_END && txn->header.summary[table].count > 0
                   ? bs_txn_damaged(txn, "a table has lost its records")
                   : BS_END;
    MDB_val back_key = as_val(key), back_value;
    return move_cursor(txn, table, status == BS_OK ? MDB_NEXT : MDB_FIRST, &back_key, &back_value);
}

bs_status bs_table_next(bs_txn *txn, bs_table table, bs_row *row)
{
    bs_input before = row->key;
    BS_TRY(move(txn, table, MDB_NEXT, (MDB_val){ before.size, (void *)before.data }, row));
    return compare(&row->key, before.data, before.size) > 0 ? BS_OK : out_of_order(txn);
}

bs_status bs_table_walk(bs_txn *txn, bs_table table, bs_row_visitor *visit, void *payload)
{
    bs_table_summary unseen = txn->header.summary[table];
    bs_key key;
    bs_row row;
    bs_status status = bs_table_seek(txn, table, bs_key_start(&key), &row);
    for (; status == BS_OK; status = bs_table_next(txn, table, &row)) {
        unseen.count--;
        unseen.sum -= row.checksum;
        if (visit != NULL)
            BS_TRY(visit(txn, row, payload));
    }
    if (status != BS_END)
        return status;
    return unseen.count == 0 && unseen.sum == 0 ? BS_OK : bs_txn_damaged(txn, "records are missing or stale");
}

bs_status bs_table_get(bs_txn *txn, bs_table table, const bs_key *key, bs_row *row)
{
    bs_status status = bs_table_seek(txn, table, key, row);
    if (status == BS_END || (status == BS_OK && compare(&row->key, key->bytes, key->size) != 0))
        return BS_NOT_FOUND;
    return status;
}

bs_output *bs_table_value(bs_txn *txn, bs_table table)
{
    txn->value.size = 0;
    if (tags[table] != 0)
        bs_write_u8(&txn->value, tags[table]);
    return &txn->value;
}

/* The header record holds the summaries, so it is not counted in them. */
static void update_summary(bs_txn *txn, bs_table table, const bs_key *key, int sign, uint64_t checksum)
{
    txn->is_dirty = true;
    if (table == BS_TABLE_META && key->size == strlen(BS_HEADER_KEY) &&
        memcmp(key->bytes, BS_HEADER_KEY, key->size) == 0)
        return;
    txn->header.summary[table].count += sign;
    txn->header.summary[table].sum += sign > 0 ? checksum : -checksum;
}

bs_status bs_table_put(bs_txn *txn, bs_table table, const bs_key *key)
{
    assert(txn->is_writer);
    bs_output *out = &txn->value;
    uint64_t checksum = XXH3_64bits(key->bytes, key->size);
    if (tags[table] != 0) {
        checksum = XXH3_64bits_withSeed(out->data, out->size, checksum);
        bs_write_i64(out, (int64_t)checksum);
    }
    if (out->size > BS_MAX_VALUE_SIZE)
        bs_output_fail(out, BS_LIMIT, "it is larger than 16 MiB");
    BS_TRY(bs_output_check(out, "an index record", txn->err));

    MDB_val stored_key = as_val(key), value = { out->size, out->data }, old_value = value;
    BS_TRY(prepare_cursor(txn, table, &stored_key));
    int code = mdb_cursor_put(txn->cursors[table], &stored_key, &old_value, MDB_NOOVERWRITE);
    if (code == MDB_KEYEXIST) {
        bs_row old;
        BS_TRY(verify_row(txn, table, as_val(key), old_value, &old));
        update_summary(txn, table, key, -1, old.checksum);
        stored_key = as_val(key);
        code = mdb_cursor_put(txn->cursors[table], &stored_key, &value, 0);
    }
    update_summary(txn, table, key, 1, checksum);
    return bs_txn_check(txn, code);
}

bs_status bs_table_delete(bs_txn *txn, bs_table table, const bs_key *key)
{
    assert(txn->is_writer);
    bs_row old;
    BS_TRY(bs_btree_check_for_delete(txn, table));
    bs_status status = move(txn, table, MDB_SET_KEY, as_val(key), &old);
    BS_TRY(status == BS_END ? bs_txn_damaged(txn, "a record is missing") : status);
    update_summary(txn, table, key, -1, old.checksum);
    return bs_txn_check(txn, mdb_cursor_del(txn->cursors[table], 0));
}

bs_status bs_table_decoded(const bs_txn *txn, const bs_input *in)
{
    if (in->status == BS_NO_MEMORY)
        return bs_fail_memory(txn->err);
    return in->status == BS_OK && in->position == in->size ? BS_OK
                                                           : bs_txn_damaged(txn, "a record makes no sense");
}
