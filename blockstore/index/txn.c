#include "base/worker.h"
#include "index/btree.h"
#include "index/catalog.h"
#include "index/table.h"
#include "index/writer_lock.h"

void bs_txn_describe_damage(const bs_txn *txn, const char *what)
{
    bs_index_describe_damage(txn->index->env->directory, txn->err, what);
}

static bs_status read_header(bs_txn *txn)
{
    bs_key key;
    bs_row row;
    bs_status status = bs_table_get(txn, BS_TABLE_META, bs_key_text(bs_key_start(&key), BS_HEADER_KEY), &row);
    BS_TRY(status == BS_NOT_FOUND ? bs_txn_damaged(txn, "it has no head record") : status);

    int32_t format = bs_read_i32(&row.value);
    if (format < 1 || format > BS_INDEX_FORMAT)
        return bs_fail_hint(txn->err, BS_UNSUPPORTED,
                            "use a newer blockstore, or choose another directory for the index",
                            "the index in %s has format %d, and this release knows format %d",
                            txn->index->env->directory, format, BS_INDEX_FORMAT);
    int64_t written_by = bs_read_i64(&row.value);
    txn->header.last_directory = (uint32_t)bs_read_i32(&row.value);
    txn->header.generation = bs_read_i64(&row.value);
    for (size_t i = 0; i < BS_TABLES; i++) {
        txn->header.summary[i].count = bs_read_i64(&row.value);
        txn->header.summary[i].sum = (uint64_t)bs_read_i64(&row.value);
    }
    BS_TRY(bs_table_decoded(txn, &row.value));
    int64_t snapshot = txn->id - txn->is_writer; /* The commit that the transaction sees. */
                                                 /* A compacted copy (mdb_copy -c) counts from 1 again. */
    return written_by == snapshot || snapshot == 1 ? BS_OK
                                                   : bs_txn_damaged(txn, "it has lost its last commit");
}

static bs_status write_header(bs_txn *txn)
{
    bs_key key;
    bs_output *out = bs_table_value(txn, BS_TABLE_META);
    bs_write_i32(out, BS_INDEX_FORMAT);
    bs_write_i64(out, txn->id);
    bs_write_i32(out, (int32_t)txn->header.last_directory);
    bs_write_i64(out, txn->header.generation);
    for (size_t i = 0; i < BS_TABLES; i++) {
        bs_write_i64(out, txn->header.summary[i].count);
        bs_write_i64(out, (int64_t)txn->header.summary[i].sum);
    }
    return bs_table_put(txn, BS_TABLE_META, bs_key_text(bs_key_start(&key), BS_HEADER_KEY));
}

static void announce_changes(const bs_txn *txn)
{
    BS_EACH (const bs_pending_change, pending, &txn->changes) {
        const bs_totals *totals = &txn->catalog.totals.items[pending->totals];
        bs_change change = {
            .kind = pending->kind,
            .state = totals->state,
            .block = pending->block,
            .volume = bs_catalog_volume(&txn->catalog, totals->volume),
            .pool = totals->pool[0] != '\0' ? totals->pool : NULL,
        };
        bs_announcer_tell_host(&txn->index->announcer, &change);
    }
}

static void end_write(const bs_txn *txn, const bs_announcement *announcement, bs_status status)
{
    bs_writer_unlock_processes(txn->index);
    if (txn->on_end != NULL)
        txn->on_end(txn->on_end_payload, status);
    bs_writer_unlock_threads(txn->index);
    if (announcement->txn_id != 0) {
        bs_announcer_wait_until_first(&txn->index->announcer, announcement);
        if (status == BS_OK)
            announce_changes(txn);
        bs_announcer_dequeue(&txn->index->announcer);
    }
    pthread_setcancelstate(txn->cancel_state, NULL);
}

bs_status bs_txn_begin(bs_index *index, bool is_writer, bs_txn *txn, bs_error *err)
{
    bs_env *env = index->env;
    *txn = (bs_txn){ .index = index, .err = err, .is_writer = is_writer };
    if (env->pid != bs_current_pid)
        return bs_fail_hint(err, BS_INVALID, "open it again in the child",
                            "the index in %s was opened before a fork", env->directory);

    int dead_readers;
    if (is_writer) {
        /* A thread that is cancelled inside a write would leave every other writer hanging. */
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &txn->cancel_state);
        bs_status status = bs_writer_lock(index, err);
        if (status != BS_OK) {
            pthread_setcancelstate(txn->cancel_state, NULL);
            return status;
        }
        mdb_reader_check(env->mdb, &dead_readers); /* A killed reader's snapshot makes the file grow. */
    }
    int code = mdb_txn_begin(env->mdb, NULL, is_writer ? 0 : MDB_RDONLY, &txn->mdb);
    if (code == MDB_READERS_FULL && mdb_reader_check(env->mdb, &dead_readers) == MDB_SUCCESS)
        code = mdb_txn_begin(env->mdb, NULL, MDB_RDONLY, &txn->mdb);
    if (code != MDB_SUCCESS) {
        if (is_writer)
            end_write(txn, &(bs_announcement){ 0 }, BS_IO);
        return bs_env_check(env, code, err);
    }
    txn->guarded_volume = bs_worker_guard(NULL);
    bs_status status = bs_btrees_begin(txn);
    return status == BS_OK ? BS_OK : bs_txn_end(txn, status);
}

bs_status bs_txn_read(bs_index *index, bs_txn *txn, bs_error *err)
{
    BS_TRY(bs_txn_begin(index, false, txn, err));
    bs_status status = read_header(txn);
    return status == BS_OK ? BS_OK : bs_txn_end(txn, status);
}

bs_status bs_txn_write(bs_index *index, bs_txn *txn, bs_error *err)
{
    BS_TRY(bs_refuse_in_on_change(err));
    BS_TRY(bs_txn_begin(index, true, txn, err));
    /* An LMDB tool that fails while opening the index can set back the commit id in the lock file. */
    MDB_envinfo info;
    mdb_env_info(index->env->mdb, &info);
    bs_status status = (int64_t)info.me_last_txnid + 1 == txn->id
                           ? bs_btree_check_for_write(txn)
                           : bs_fail_hint(err, BS_BUSY, "close every program that has it open, and try again",
                                          "the lock file in %s is out of step", index->env->directory);
    if (status == BS_OK)
        status = read_header(txn);
    return status == BS_OK ? BS_OK : bs_txn_end(txn, status);
}

/* LMDB may leave free pages at the end unwritten, and a short file costs the next open a full check. */
static void extend_file(const bs_env *env)
{
    MDB_envinfo info;
    MDB_stat stats;
    struct stat file;
    int fd;
    if (mdb_env_info(env->mdb, &info) != 0 || mdb_env_stat(env->mdb, &stats) != 0 ||
        mdb_env_get_fd(env->mdb, &fd) != 0 || fstat(fd, &file) != 0)
        return;
    off_t last_page = (off_t)(info.me_last_pgno * stats.ms_psize);
    if (file.st_size <= last_page) /* Unlike ftruncate, this cannot cut what another writer has added. */
        fallocate(fd, 0, last_page, stats.ms_psize);
}

bs_status bs_txn_finish(bs_txn *txn, bs_status status)
{
    if (status == BS_OK && txn->catalog_is_dirty)
        status = bs_catalog_save(txn);
    if (status == BS_OK && txn->is_dirty)
        status = write_header(txn);
    if (status == BS_OK && txn->is_dirty)
        status = bs_index_check_in_place(txn->index, txn->err);
    for (size_t i = 0; i < BS_TABLES; i++)
        if (txn->cursors[i] != NULL)
            mdb_cursor_close(txn->cursors[i]);

    bs_announcement announcement = { 0 };
    if (status == BS_OK && txn->changes.count > 0)
        bs_announcer_enqueue(&txn->index->announcer, &announcement, txn->id);
    if (status != BS_OK || !txn->is_dirty)
        mdb_txn_abort(txn->mdb);
    else if ((status = bs_txn_check(txn, mdb_txn_commit(txn->mdb))) == BS_OK)
        extend_file(txn->index->env);
    if (txn->is_writer)
        end_write(txn, &announcement, status);
    bs_worker_guard(txn->guarded_volume);
    bs_catalog_free(&txn->catalog);
    bs_output_free(&txn->value);
    free(txn->changes.items);
    free(txn->btrees);
    return status;
}

bs_status bs_txn_renew(bs_index *index, bs_txn *txn, bs_error *err)
{
    if (txn->mdb != NULL && index->env->pid == bs_current_pid && mdb_txn_renew(txn->mdb) == MDB_SUCCESS) {
        int64_t last_id = txn->id;
        txn->err = err;
        if (bs_btrees_begin(txn) == BS_OK && (txn->id == last_id || read_header(txn) == BS_OK))
            return BS_OK;
    }
    /* A new transaction reports the error, if there is one. */
    bs_txn_discard(txn);
    bs_status status = bs_txn_read(index, txn, err);
    if (status != BS_OK)
        txn->mdb = NULL;
    return status;
}

void bs_txn_reset(bs_txn *txn)
{
    mdb_txn_reset(txn->mdb);
    bs_catalog_free(&txn->catalog);
    txn->has_catalog = false;
}

void bs_txn_discard(bs_txn *txn)
{
    /* In a forked child, the reader's slot is still the parent's. */
    if (txn->mdb != NULL && txn->index->env->pid == bs_current_pid)
        bs_txn_finish(txn, BS_OK);
    txn->mdb = NULL;
}
