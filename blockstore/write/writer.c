/* A writer's calls, and the states that they take its replica through. */
#include "write/writer.h"

#include "write/deferred.h"
#include "write/delete.h"
#include "write/truncation.h"

bs_status bs_writer_new(bs_block_lock *block_lock, bs_writer **out, bs_error *err)
{
    if (block_lock->writer != NULL) /* That writer's volume has been removed. */
        bs_writer_preempt(block_lock->writer);
    if ((*out = calloc(1, sizeof **out)) == NULL)
        return bs_fail_memory(err);
    (*out)->block_lock = block_lock;
    (*out)->files.reader_mutex = &block_lock->reader_mutex;
    (*out)->files.pair.data_fd = (*out)->files.pair.meta_fd = -1;
    return BS_OK;
}

void bs_writer_start(bs_writer *writer, uint32_t tail_crc)
{
    BS_ASSERT_LOCKED(&writer->block_lock->mutex);
    assert(writer->block_lock->writer == NULL);
    const bs_write_files *files = &writer->files;
    int64_t length = files->block.length;
    writer->state = bs_block_tree_state(files->dir->tree);
    writer->length = writer->visible_length = writer->durable_length = length;
    writer->visible_crc = tail_crc;
    writer->chunker = (bs_chunker){ files->pair.header, length, tail_crc };
    writer->first_buffered = length / files->pair.header.chunk_size;
    writer->block_lock->writer = writer;
}

bs_status bs_writer_return_or_free(bs_writer *writer, bs_status status, bs_writer **out)
{
    if (status != BS_OK || writer->block_lock->dataset->is_dry_run) {
        bs_writer_free(writer);
        return status;
    }
    bs_block_lock_add_references(writer->block_lock, 1);
    bs_store_ref(writer->block_lock->dataset->store);
    *out = writer;
    return BS_OK;
}

static bs_status lock_writer(bs_writer *writer, bs_error *err)
{
    if (writer == NULL)
        return bs_fail(err, BS_INVALID, "the writer is NULL");
    BS_TRY(bs_store_check_caller(writer->block_lock->dataset->store, err));
    pthread_mutex_lock(&writer->block_lock->mutex);
    bs_volume_call_set(&writer->block_lock->call, writer->files.dir->volume);
    return BS_OK;
}

/* Unlocks the block. A failed step has left its error in writer->failure, which fails later calls too. */
static bs_status end_call(bs_writer *writer, bs_status status, bs_error *err)
{
    if (status != BS_OK)
        status = bs_fail_with(err, &writer->failure);
    bs_volume_call_set(&writer->block_lock->call, NULL);
    pthread_mutex_unlock(&writer->block_lock->mutex);
    return status;
}

/* Locks the block, unless the writer has failed or ended, or its volume has been removed. */
static bs_status begin_call(bs_writer *writer, bs_error *err)
{
    BS_TRY(lock_writer(writer, err));
    bs_status status = writer->failure.status;
    if (status == BS_OK)
        status = bs_owned_volume_check(writer->files.dir->volume, &writer->failure);
    return status == BS_OK ? BS_OK : end_call(writer, status, err);
}

bs_status bs_writer_write(bs_writer *writer, const void *data, size_t size, bs_error *err)
{
    if (size > 0)
        BS_REQUIRE(data, err);
    BS_TRY(begin_call(writer, err));
    return end_call(writer, bs_writer_add_bytes(writer, data, size, NULL, &writer->failure), err);
}

bs_status bs_writer_write_packet(bs_writer *writer, int64_t offset, const void *data, size_t size,
                                 const void *crcs, bs_error *err)
{
    bs_packet packet = { offset, data, size, crcs };
    if (size > 0)
        BS_REQUIRE(data, err);
    BS_TRY(begin_call(writer, err));
    bs_status refusal = bs_writer_check_packet(writer, &packet, err);
    if (refusal == BS_OK)
        return end_call(writer, bs_writer_add_packet(writer, &packet, &writer->failure), err);
    end_call(writer, BS_OK, NULL);
    return refusal;
}

/* Records the files as they are now. Attachments exist only in the index, so they are never deferred. */
static bs_status record_files(bs_writer *writer, bs_write_dir *from, bool may_defer, bs_error *err)
{
    bs_write_dir *dir = writer->files.dir;
    bs_record record;
    bool is_restored = writer->is_rolled_back && dir->tree->kind == BS_TREE_FINALIZED;
    BS_TRY(bs_write_files_record(&writer->files, &record, err));
    if (!may_defer || writer->attachment_batch.count > 0 ||
        !bs_defer_record(writer->block_lock, from, dir, &record,
                         writer->is_recorded ? BS_CHANGE_UPDATED : BS_CHANGE_ADDED))
        BS_TRY(bs_replica_update_commit((bs_replica_update){ from, dir, &record, &writer->attachment_batch,
                                                             is_restored ? &writer->original : NULL },
                                        err));
    bs_attachment_batch_clear(&writer->attachment_batch);
    writer->is_recorded = true;
    return BS_OK;
}

/* Shows readers the state of the files' directory and, if `all_bytes` is set, all bytes written so far. */
static void make_visible(bs_writer *writer, bool all_bytes)
{
    const bs_write_files *files = &writer->files;
    pthread_mutex_lock(&writer->block_lock->reader_mutex);
    writer->state = bs_block_tree_state(files->dir->tree);
    if (all_bytes) {
        writer->visible_length = files->block.length;
        writer->visible_crc = writer->chunker.partial;
    }
    if (!writer->is_rolled_back)
        bs_block_lock_set_visible(
            writer->block_lock,
            (bs_visible_replica){ files->dir,
                                  { files->block.id, writer->visible_length, files->block.genstamp } });
    pthread_mutex_unlock(&writer->block_lock->reader_mutex);
}

/* The bytes are made visible first, since a host that is told of the record must be able to read them. */
static bs_status flush(bs_writer *writer, bool may_defer, bs_error *err)
{
    BS_TRY(bs_writer_write_crcs(writer, err));
    make_visible(writer, true);
    if (!writer->is_recorded || writer->attachment_batch.count > 0)
        return record_files(writer, NULL, may_defer, err);
    return !may_defer && writer->block_lock->deferred_records > 0
               ? bs_commit_deferred(writer->block_lock->dataset, err)
               : BS_OK;
}

bs_status bs_writer_flush(bs_writer *writer, bs_error *err)
{
    BS_TRY(begin_call(writer, err));
    return end_call(writer, flush(writer, true, &writer->failure), err);
}

static bs_status make_durable(bs_writer *writer, bs_error *err)
{
    const bs_write_dir *dir = writer->files.dir;
    if (writer->state == BS_STATE_TEMPORARY)
        return flush(writer, true, err);
    BS_TRY(bs_writer_sync_files(writer, false, err));
    if (!writer->dirent_is_synced)
        BS_TRY(bs_owned_volume_check_io(writer->files.dir->volume,
                                        bs_volume_fd_sync(&dir->volume->top, dir->path, err), err));
    writer->dirent_is_synced = true;
    return flush(writer, false, err);
}

bs_status bs_writer_sync(bs_writer *writer, bs_error *err)
{
    BS_TRY(begin_call(writer, err));
    return end_call(writer, make_durable(writer, &writer->failure), err);
}

bs_status bs_writer_attach(bs_writer *writer, const bs_attachment *changes, size_t count, bs_error *err)
{
    BS_TRY(lock_writer(writer, err));
    bs_status status = writer->failure.status != BS_OK
                           ? bs_fail_with(err, &writer->failure)
                           : bs_attachment_batch_add(&writer->attachment_batch, changes, count, err);
    end_call(writer, BS_OK, NULL);
    return status;
}

int64_t bs_writer_length(const bs_writer *writer)
{
    return writer != NULL ? writer->length : 0;
}

static void end(bs_writer *writer, bs_status outcome, bs_status later_status, const char *why)
{
    BS_ASSERT_LOCKED(&writer->block_lock->mutex);
    assert(writer->block_lock->writer == writer);
    char name[BS_BLOCK_NAME_SIZE];
    bs_write_files *files = &writer->files;
    bs_pair_close(&files->pair);
    files->dir->volume->expected_bytes -= writer->expected_bytes;
    bs_block_lock_stop_writing(writer->block_lock);
    bs_write_dir_end(files->dir, outcome);
    bs_error_set(&writer->failure, later_status, 0, "%s %s", bs_block_text(&files->block, name), why);
    writer->length = files->block.length;
    pthread_mutex_lock(&writer->block_lock->reader_mutex);
    writer->block_lock->writer = NULL;
    pthread_mutex_unlock(&writer->block_lock->reader_mutex);
}

/* The files move first, so the index never has a finalized replica that the disk lacks. */
static bs_status move_and_record(bs_writer *writer, bs_write_dir *to, int64_t genstamp, bs_error *err)
{
    bs_write_files *files = &writer->files;
    bs_write_dir *from = files->dir;
    int64_t old_genstamp = files->block.genstamp;
    bs_move_syncs syncs = writer->skips_syncs        ? BS_SYNC_NEITHER
                          : writer->dirent_is_synced ? BS_SYNC_BOTH
                                                     : BS_SYNC_NEW;
    if (writer->skips_syncs) {
        to->volume->needs_syncfs = true;
        bs_write_dir_forgo_signature(to);
    }
    BS_TRY(bs_owned_volume_check_io(writer->files.dir->volume,
                                    bs_write_files_move(files, to, genstamp, syncs, err), err));
    make_visible(writer, !writer->is_rolled_back); /* The new record's bytes must be readable. */
    bs_status status = record_files(writer, writer->is_recorded ? from : NULL,
                                    writer->skips_syncs && !bs_writer_could_pass_for_shorter(writer), err);
    if (status != BS_OK)
        bs_write_files_move(files, from, old_genstamp, BS_SYNC_BOTH, NULL);
    writer->dirent_is_synced = files->dir->tree->kind != BS_TREE_TEMPORARY;
    return status;
}

/* The write stays active in whichever directory the files end up in, even after a failure. */
static bs_status sync_and_move(bs_writer *writer, bs_block_tree_kind kind, int64_t genstamp, bs_error *err)
{
    bs_write_dir *from = writer->files.dir, *to;
    BS_TRY(bs_write_dir_sibling(from, kind, writer->files.block.id, &to, err));
    bool is_last = kind == BS_TREE_FINALIZED;
    BS_TRY(is_last && writer->skips_syncs ? bs_writer_write_crcs(writer, err)
                                          : bs_writer_sync_files(writer, is_last, err));
    /* Commit the attachments first, so that a crash after the move cannot lose them. */
    if (writer->attachment_batch.count > 0)
        BS_TRY(record_files(writer, NULL, false, err));
    BS_TRY(bs_write_dir_begin(to, err));
    bs_status status = move_and_record(writer, to, genstamp, err);
    make_visible(writer, false);
    return bs_write_dir_end(writer->files.dir == to ? from : to, status);
}

bs_status bs_writer_promote(bs_writer *writer, bs_error *err)
{
    BS_REQUIRE(writer, err);
    BS_TRY(bs_store_check_caller(writer->block_lock->dataset->store, err));
    if (writer->state != BS_STATE_TEMPORARY)
        return bs_fail(err, BS_WRONG_STATE, "the replica is %s, not temporary", bs_state_name(writer->state));
    BS_TRY(begin_call(writer, err));
    bs_status status = sync_and_move(writer, BS_TREE_RBW, writer->files.block.genstamp, &writer->failure);
    return end_call(writer, status == BS_OK ? flush(writer, false, &writer->failure) : status, err);
}

bs_status bs_writer_finish(bs_writer *writer, int64_t genstamp, bs_error *err)
{
    BS_ASSERT_LOCKED(&writer->block_lock->mutex);
    BS_TRY(sync_and_move(writer, BS_TREE_FINALIZED, genstamp, err));
    bs_owned_volume_mark_working(writer->files.dir->volume);
    writer->is_finalized = true;
    end(writer, BS_OK, BS_WRONG_STATE, "has been finalized");
    return BS_OK;
}

bs_status bs_writer_finalize(bs_writer *writer, bs_error *err)
{
    BS_REQUIRE(writer, err);
    if (writer->is_finalized)
        return BS_OK;
    BS_TRY(begin_call(writer, err));
    return end_call(writer, bs_writer_finish(writer, writer->files.block.genstamp, &writer->failure), err);
}

static bs_status discard(bs_writer *writer, bs_error *err)
{
    bs_write_files *files = &writer->files;
    bs_block_lock_stop_writing(writer->block_lock);
    if (!writer->is_recorded)
        return bs_delete_files(files->dir, &files->block, err);
    if (writer->block_lock->deferred_records > 0) /* Or else look-ups would still find it. */
        BS_TRY(bs_commit_deferred(writer->block_lock->dataset, err));
    bs_record record = bs_record_of(files->block, writer->state);
    return bs_delete_replica(files->dir, &record, err);
}

static bs_status roll_back(bs_writer *writer, bs_error *err)
{
    bs_write_files *files = &writer->files;
    int64_t chunk_size = files->pair.header.chunk_size, length = writer->origin.length;
    int64_t chunk_end = bs_meta_chunks(files->pair.header, length) * chunk_size;
    bs_attachment_batch_clear(&writer->attachment_batch);
    writer->has_unwritten_crcs = false;
    writer->data_is_dirty = writer->meta_is_dirty = true;
    /* Trim to a chunk boundary first, which needs no space and frees some, since the disk may be full. */
    BS_TRY(bs_write_files_trim(files, chunk_end, err));
    BS_TRY(bs_write_files_trim(files, length, err));
    if (files->block.length != length)
        return bs_fail(err, BS_CORRUPT, "%s has lost bytes that it had before", files->data_path);
    writer->is_rolled_back = true;
    bs_block_lock_stop_writing(writer->block_lock);
    return bs_writer_finish(writer, writer->origin.genstamp, err);
}

static bs_status abort_writer(bs_writer *writer, bs_error *err)
{
    if (writer->block_lock->writer != writer)
        return bs_fail_with(err, &writer->failure);
    BS_TRY(bs_owned_volume_check(writer->files.dir->volume, err));
    if (writer->was_finalized) {
        bs_status status = roll_back(writer, err);
        writer->is_finalized = false; /* The host's new bytes were not finalized. */
        return status;
    }
    bs_status status = discard(writer, err);
    if (status == BS_OK ||
        bs_write_dir_expect_absent(writer->files.dir, writer->files.block.id, NULL) == BS_OK)
        end(writer, status, BS_WRONG_STATE, "has been aborted");
    return status;
}

bs_status bs_writer_abort(bs_writer *writer, bs_error *err)
{
    bs_error cause;
    BS_TRY(lock_writer(writer, err));
    pthread_mutex_lock(&writer->block_lock->reader_mutex);
    bs_status status = abort_writer(writer, &cause);
    pthread_mutex_unlock(&writer->block_lock->reader_mutex);
    if (status != BS_OK)
        writer->failure = cause;
    return end_call(writer, status, err);
}

/* Makes the data and the CRCs agree, and records the resulting length. */
static bs_status flush_and_record(bs_writer *writer, bs_error *err)
{
    bs_attachment_batch_clear(&writer->attachment_batch);
    if (writer->failure.status != BS_OK || bs_writer_write_crcs(writer, err) != BS_OK)
        BS_TRY(bs_write_files_trim(&writer->files, writer->fsync_failed ? writer->durable_length : INT64_MAX,
                                   err));
    return record_files(writer, NULL, false, err);
}

static bs_status leave_or_discard(bs_writer *writer, bool keeps_unrecorded, bs_error *err)
{
    BS_TRY(
        bs_owned_volume_check(writer->files.dir->volume, err)); /* The volume's next owner will recover it. */
    bool keeps = writer->state != BS_STATE_TEMPORARY && (writer->is_recorded || keeps_unrecorded);
    bs_status status = keeps ? flush_and_record(writer, err) : BS_OK;
    return !keeps || !writer->is_recorded ? discard(writer, err) : status;
}

static void detach(bs_writer *writer, bool keeps_unrecorded, bs_status later_status, const char *why)
{
    bs_error err;
    bs_status status = leave_or_discard(writer, keeps_unrecorded, &err);
    if (status != BS_OK && status != BS_READ_ONLY)
        bs_log_printf(&writer->block_lock->dataset->store->log, BS_LOG_WARNING,
                      "%s is left for the next open to recover: %s", writer->files.data_path, err.message);
    end(writer, status, later_status, why);
}

void bs_writer_preempt(bs_writer *writer)
{
    detach(writer, true, BS_PREEMPTED, "has been taken from this writer by a recovery or a removal");
}

void bs_end_writer_of(bs_block_lock *block_lock)
{
    if (block_lock->writer != NULL)
        detach(block_lock->writer, false, BS_INVALID, "has been closed");
}

/* Sets writer->failure to the error for the host, or to BS_WRONG_STATE if there is none. */
static void end_for_host(bs_writer *writer)
{
    bs_error earlier = writer->failure, own;
    pthread_mutex_lock(&writer->block_lock->reader_mutex);
    bs_status status = leave_or_discard(writer, false, &own);
    end(writer, status, BS_WRONG_STATE, "has been given up by this writer");
    pthread_mutex_unlock(&writer->block_lock->reader_mutex);
    if (earlier.status != BS_OK || status != BS_OK)
        writer->failure = earlier.status != BS_OK ? earlier : own;
}

bs_status bs_writer_end(bs_writer *writer, bs_error *err)
{
    BS_TRY(lock_writer(writer, err));
    if (writer->block_lock->writer == writer)
        end_for_host(writer);
    return end_call(writer, writer->failure.status == BS_WRONG_STATE ? BS_OK : writer->failure.status, err);
}

static void free_memory_and_descriptors(bs_writer *writer)
{
    bs_pair_close(&writer->files.pair);
    bs_attachment_batch_clear(&writer->attachment_batch);
    free(writer);
}

void bs_writer_free(bs_writer *writer)
{
    if (writer->block_lock->writer == writer)
        bs_end_writer_of(writer->block_lock);
    free_memory_and_descriptors(writer);
}

void bs_writer_close(bs_writer *writer)
{
    if (writer == NULL || bs_store_refuses_close(writer->block_lock->dataset->store, __func__))
        return;
    bs_block_lock *block_lock = writer->block_lock;
    bs_store *store = block_lock->dataset->store;
    if (!bs_store_is_inherited(store)) {
        pthread_mutex_lock(&block_lock->mutex);
        pthread_mutex_lock(&block_lock->reader_mutex);
        bs_volume_call_set(&block_lock->call, writer->files.dir->volume);
        bs_writer_free(writer);
        bs_block_lock_release(block_lock, BS_OK); /* This also drops the writer's reference. */
    } else if (pthread_mutex_trylock(&block_lock->mutex) == 0) {
        /* Otherwise a call was changing the writer at the fork, and its fields cannot be trusted. */
        free_memory_and_descriptors(writer);
        pthread_mutex_unlock(&block_lock->mutex);
    }
    bs_store_unref(store);
}
