/* The calls that reopen an existing replica: append, resume, truncate and block recovery. Each moves the
 * replica to rbw/ under its new genstamp before a byte changes, so crash recovery finds it there. */
#include "write/synced_tail.h"
#include "write/target.h"
#include "write/trash.h"
#include "write/truncation.h"
#include "write/writer.h"

#include <inttypes.h>

/* Crash recovery looks for a meta's data only in the directory where the block belongs. */
static bs_status expect_not_misplaced(const bs_write_target *found, bs_error *err)
{
    bs_write_dir *proper;
    BS_TRY(bs_write_dir_sibling(found->dir, found->dir->tree->kind, found->record.block.id, &proper, err));
    if (proper == found->dir)
        return BS_OK;
    bs_refuse(found, BS_WRONG_STATE, err, "where it does not belong");
    bs_error_hint(err, "move its two files to %s first", proper->path);
    return BS_WRONG_STATE;
}

/* The offset of the first byte that a bad verdict may concern. */
static int64_t damage_offset(const bs_record *record)
{
    const bs_history *history = &record->history;
    int64_t offset = history->read_error.errnum != 0 ? history->read_error.offset : INT64_MAX;
    if (history->changed || history->fault.problem == BS_PROBLEM_BAD_META)
        return 0;
    if (history->fault.problem == BS_PROBLEM_LENGTH_MISMATCH)
        return BS_MIN(offset, record->block.length - 1);
    return history->fault.problem == BS_PROBLEM_CORRUPT ? BS_MIN(offset, history->fault.offset) : offset;
}

/* A new genstamp would make a damaged replica outrank sound ones, unless a truncation removes the damage. */
static bs_status expect_no_known_damage(const bs_write_target *found, bool truncates, int64_t length,
                                        bs_error *err)
{
    bs_verdict verdict = bs_record_verdict(&found->record);
    if (!bs_verdict_is_bad(verdict) || (truncates && damage_offset(&found->record) >= length))
        return BS_OK;
    if (verdict == BS_VERDICT_CHANGED) {
        bs_refuse(found, BS_CORRUPT, err, "and was found changed");
        bs_error_hint(err, "if the new data is right, accept the change first");
    } else {
        bs_refuse(found, BS_CORRUPT, err, "and was found %s at byte %" PRId64, bs_verdict_name(verdict),
                  BS_MAX(damage_offset(&found->record), 0));
        bs_error_hint(err, "if it has been repaired since, run 'blockstore verify' on it first");
    }
    return BS_CORRUPT;
}

/* Hadoop's "file check": the files must match the record, and hold `length` bytes with CRCs. */
static bs_status open_checked(bs_write_files *files, const bs_write_target *found, int64_t length,
                              bs_error *err)
{
    const bs_pair *pair = &files->pair;
    BS_TRY(bs_write_files_open(files, found->dir, found->record.block, err));
    /* A dry run skips crash recovery, which would have trimmed a replica in rbw/ to its valid length. */
    bool is_unrecovered = found->dir->volume->dataset->is_dry_run && found->dir->tree->kind == BS_TREE_RBW;
    if (is_unrecovered)
        BS_TRY(bs_pair_limit_as_recovered(&files->pair, err));
    else if (found->dir->tree->kind == BS_TREE_RBW)
        BS_TRY(bs_write_files_find_valid_length(files, err));
    else if (pair->length != found->record.block.length)
        return bs_refuse(found, BS_CORRUPT, err, "but the size of its data file is %" PRId64, pair->length);
    else if (length == pair->length && !bs_pair_has_surplus_crc(pair) &&
             bs_pair_check_size(pair, err) != BS_OK)
        return bs_refuse(found, BS_CORRUPT, err, "which does not match a meta of size %" PRId64,
                         (int64_t)pair->meta.st_size);
    bs_status too_short = is_unrecovered ? BS_WRONG_LENGTH : BS_CORRUPT;
    return pair->length >= length
               ? BS_OK
               : bs_refuse(found, too_short, err, "but its CRCs cover only %" PRId64, pair->length);
}

/* The record is committed first, so that a full index fails the call before any file has changed. */
static bs_status move_to_rbw(bs_writer *writer, const bs_write_target *found, bs_write_dir *rbw,
                             int64_t genstamp, bs_error *err)
{
    bs_write_files *files = &writer->files;
    bs_record moved =
        bs_record_of((bs_block){ files->block.id, writer->origin.length, genstamp }, BS_STATE_RBW);
    moved.identity = writer->original.identity;
    BS_TRY(bs_replica_update_commit((bs_replica_update){ found->dir, rbw, &moved }, err));
    bs_status status = bs_write_files_move(files, rbw, genstamp, BS_SYNC_BOTH, err);
    if (files->dir != rbw || files->block.genstamp != genstamp)
        bs_replica_update_commit(
            (bs_replica_update){ rbw, found->dir, &writer->original, .original = &writer->original }, NULL);
    return status;
}

/* The files may have been replaced since the last scan, and an abort must not give them the old verdict. */
static bs_status observe_original(bs_writer *writer, const bs_write_target *found, bs_error *err)
{
    const bs_write_files *files = &writer->files;
    struct stat info;
    bs_file_identity meta;
    BS_TRY(bs_write_files_record(files, &writer->original, err));
    BS_TRY(bs_check_errno(bs_file_identify(files->pair.meta_fd, "", &info, &meta), "examine",
                          files->meta_path, err));
    writer->original.state = found->record.state;
    writer->original.directory = found->record.directory;
    bs_history_observed(&found->record, &writer->original, bs_file_identity_hash(meta),
                        found->dir->tree->upgrade_ms);
    return BS_OK;
}

/* Opens and checks the files. The only change is to link them into trash/, for a truncation during a rolling
 * upgrade, after all checks have passed. */
static bs_status open_files(bs_writer *writer, const bs_write_target *found, bs_write_dir *rbw,
                            bs_truncation *truncation, bs_error *err)
{
    bs_write_files *files = &writer->files;
    int64_t length = writer->origin.length;
    /* A second copy on the volume would be in the way, now or when the replica is finalized. */
    BS_TRY(found->dir == rbw ? bs_write_dir_expect_not_finalized(rbw, found->record.block.id, err)
                             : bs_write_dir_expect_absent(rbw, found->record.block.id, err));
    BS_TRY(open_checked(files, found, length, err));
    BS_TRY(bs_truncation_check(truncation, files, length, err));
    BS_TRY(observe_original(writer, found, err));
    if (!writer->truncates || length == files->pair.length)
        return BS_OK;
    BS_TRY(bs_trash_keep(found->dir, &found->record.block, err));
    length = files->pair.length;
    BS_TRY(bs_write_files_stat(files, err)); /* For the new link counts. */
    files->pair.length = length;
    return BS_OK;
}

/* An append runs a truncation too, to the length that the replica has. That checks the CRC of the last chunk,
 * and copies any file that has other hard links. */
static bs_status start_writer(bs_writer *writer, const bs_write_target *found, bs_write_dir *rbw,
                              int64_t genstamp, bs_error *err)
{
    bs_write_files *files = &writer->files;
    bs_truncation truncation;
    BS_TRY(open_files(writer, found, rbw, &truncation, err));
    bool is_changed = files->pair.data.st_size != writer->origin.length ||
                      files->pair.meta.st_size != bs_meta_size(files->pair.header, writer->origin.length);
    bs_status status = bs_truncation_prepare(&truncation, files, err);
    if (status == BS_OK)
        status = move_to_rbw(writer, found, rbw, genstamp, err);
    if (status != BS_OK)
        return bs_truncation_end(&truncation, status);

    /* A copy is synced already. An original needs a sync if it is shortened, or may never have had one. */
    bool is_unsynced = is_changed || found->dir == rbw || rbw->volume->needs_syncfs;
    writer->data_is_dirty = is_unsynced && truncation.data.fd < 0;
    writer->meta_is_dirty = is_unsynced && truncation.meta.fd < 0;
    writer->is_recorded = writer->dirent_is_synced = true;
    status = bs_truncation_apply(&truncation, files, &writer->failure);
    bs_writer_start(writer, truncation.tail_crc);
    if (status == BS_OK && !writer->truncates)
        status = bs_writer_sync_files(writer, false, &writer->failure);
    return bs_truncation_end(&truncation, status == BS_OK ? BS_OK : bs_fail_with(err, &writer->failure));
}

/* Starts `writer` on the first `length` bytes of the replica. The writer may have started even after a
 * failure, which block_lock->writer shows. A writer that has started ends the write on rbw/ itself. */
static bs_status reopen(bs_writer *writer, const bs_write_target *found, int64_t length, int64_t genstamp,
                        bs_error *err)
{
    BS_ASSERT_LOCKED(&writer->block_lock->mutex);
    bs_write_dir *rbw;
    BS_TRY(expect_not_misplaced(found, err));
    BS_TRY(expect_no_known_damage(found, writer->truncates, length, err));
    BS_TRY(bs_write_dir_sibling(found->dir, BS_TREE_RBW, found->record.block.id, &rbw, err));
    writer->was_finalized = found->dir != rbw;
    writer->origin = (bs_block){ found->record.block.id, length, found->record.block.genstamp };
    if (writer->block_lock->dataset->is_dry_run)
        return open_files(writer, found, rbw, &(bs_truncation){ 0 }, err);

    BS_TRY(bs_write_dir_begin(found->dir, err));
    bs_status status = bs_write_dir_begin(rbw, err);
    if (status == BS_OK) {
        status = start_writer(writer, found, rbw, genstamp, err);
        if (writer->block_lock->writer != writer)
            bs_write_dir_end(rbw, status);
    }
    return bs_write_dir_end(found->dir, status);
}

/* An append needs a finalized replica of exactly that genstamp and length. A resumed pipeline also accepts an
 * RBW replica that is longer, and a genstamp between the old and the new. */
static bs_status open_writer(bs_block_lock *block_lock, const bs_address *address, bool resumes,
                             int64_t length, int64_t genstamp, bs_writer **out, bs_error *err)
{
    bs_write_target found;
    bs_writer *writer;
    if (genstamp < address->genstamp)
        return bs_fail(err, BS_STALE_STAMP, "the new generation stamp %" PRId64 " is below the old, %" PRId64,
                       genstamp, address->genstamp);
    BS_TRY(bs_resolve_address(block_lock, address, &found, err));
    if (resumes && found.state != BS_STATE_FINALIZED && found.state != BS_STATE_RBW)
        return bs_refuse(&found, BS_WRONG_STATE, err, "so a pipeline cannot resume it");
    BS_TRY(bs_expect_genstamp(&found, address->genstamp, resumes ? genstamp : address->genstamp, err));
    if (!resumes && found.state != BS_STATE_FINALIZED)
        return bs_refuse(&found, BS_WRONG_STATE, err, "and only a finalized replica can be appended to");
    BS_TRY(bs_expect_length(&found, length, found.state == BS_STATE_RBW, err));
    if (resumes)
        BS_TRY(bs_preempt_writer_of(block_lock, address, &found, err));
    BS_TRY(bs_writer_new(block_lock, &writer, err));
    return bs_writer_return_or_free(writer, reopen(writer, &found, length, genstamp, err), out);
}

static bs_status lock_and_open_writer(bs_store *store, const bs_address *address, bool resumes,
                                      int64_t length, int64_t genstamp, bs_writer **out, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(block_lock,
                                 open_writer(block_lock, address, resumes, length, genstamp, out, err));
}

bs_status bs_store_append(bs_store *store, const bs_address *address, int64_t length, int64_t new_genstamp,
                          bs_writer **out, bs_error *err)
{
    return lock_and_open_writer(store, address, false, length, new_genstamp, out, err);
}

bs_status bs_store_resume(bs_store *store, const bs_address *address, int64_t length, int64_t new_genstamp,
                          bs_writer **out, bs_error *err)
{
    return lock_and_open_writer(store, address, true, length, new_genstamp, out, err);
}

static bs_status expect_recoverable(const bs_block_lock *block_lock, const bs_write_target *found,
                                    int64_t recovery_id, bs_error *err)
{
    if (found->record.block.genstamp >= recovery_id)
        return bs_refuse(found, BS_STALE_STAMP, err,
                         "so its new generation stamp must be higher than %" PRId64, recovery_id);
    if (block_lock->recovery_id >= recovery_id)
        return bs_refuse(found, BS_BUSY, err, "in a recovery that has the id %" PRId64,
                         block_lock->recovery_id);
    return found->state != BS_STATE_TEMPORARY
               ? BS_OK
               : bs_refuse(found, BS_WRONG_STATE, err, "so it cannot be recovered");
}

static bs_status begin_recovery(bs_block_lock *block_lock, const bs_address *address, int64_t recovery_id,
                                bs_recovery *out, bs_error *err)
{
    bs_write_target found;
    BS_TRY(bs_resolve_address(block_lock, address, &found, err));
    BS_TRY(bs_expect_genstamp(&found, address->genstamp, INT64_MAX, err));
    BS_TRY(expect_recoverable(block_lock, &found, recovery_id, err));
    BS_TRY(bs_preempt_writer_of(block_lock, address, &found, err));
    if (block_lock->recovery_id == 0)
        block_lock->state_before_recovery = found.state != BS_STATE_RUR ? found.state : BS_STATE_RWR;
    /* RUR is recorded only in rbw/, where the next open resets the state to RWR anyway. */
    if (found.dir->tree->kind == BS_TREE_RBW) {
        found.record.state = BS_STATE_RUR;
        BS_TRY(
            bs_replica_update_commit((bs_replica_update){ .to = found.dir, .record = &found.record }, err));
    }
    bs_block_lock_set_recovery(block_lock, recovery_id);
    *out = (bs_recovery){ found.record.block, block_lock->state_before_recovery };
    return BS_OK;
}

static bs_status truncate_and_finalize(bs_block_lock *block_lock, const bs_write_target *found,
                                       int64_t length, int64_t genstamp, bs_error *err)
{
    bs_writer *writer;
    BS_TRY(bs_writer_new(block_lock, &writer, err));
    writer->truncates = true;
    bs_status status = reopen(writer, found, length, genstamp, err);
    bool has_started = block_lock->writer == writer;
    if (has_started) /* The replica has its new genstamp, so this recovery is over. */
        bs_block_lock_set_recovery(block_lock, 0);
    if (status == BS_OK && has_started && bs_writer_finish(writer, genstamp, &writer->failure) != BS_OK)
        status = bs_fail_with(err, &writer->failure);
    bs_writer_free(writer);
    return status;
}

static bs_status finish_recovery(bs_block_lock *block_lock, const bs_address *address, int64_t recovery_id,
                                 int64_t length, bs_error *err)
{
    bs_write_target found;
    BS_TRY(bs_resolve_address(block_lock, address, &found, err));
    if (block_lock->recovery_id == 0)
        return bs_refuse(&found, BS_WRONG_STATE, err, "and no recovery of it has begun");
    if (block_lock->recovery_id != recovery_id)
        return bs_refuse(&found, BS_STALE_STAMP, err, "in a recovery that has the id %" PRId64,
                         block_lock->recovery_id);
    BS_TRY(bs_expect_length(&found, length, true, err));
    return truncate_and_finalize(block_lock, &found, length, recovery_id, err);
}

static bs_status truncate_replica(bs_block_lock *block_lock, const bs_address *address, int64_t length,
                                  int64_t genstamp, bs_error *err)
{
    bs_write_target found;
    BS_TRY(bs_resolve_address(block_lock, address, &found, err));
    BS_TRY(bs_expect_genstamp(&found, address->genstamp, address->genstamp, err));
    BS_TRY(expect_recoverable(block_lock, &found, genstamp, err));
    BS_TRY(bs_expect_length(&found, length, true, err));
    BS_TRY(bs_preempt_writer_of(block_lock, address, &found, err));
    return truncate_and_finalize(block_lock, &found, length, genstamp, err);
}

bs_status bs_store_begin_recovery(bs_store *store, const bs_address *address, int64_t recovery_id,
                                  bs_recovery *out, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_REQUIRE(out, err);
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(block_lock, begin_recovery(block_lock, address, recovery_id, out, err));
}

bs_status bs_store_finish_recovery(bs_store *store, const bs_address *address, int64_t recovery_id,
                                   int64_t length, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(block_lock, finish_recovery(block_lock, address, recovery_id, length, err));
}

bs_status bs_store_truncate(bs_store *store, const bs_address *address, int64_t length, int64_t new_genstamp,
                            bs_error *err)
{
    bs_block_lock *block_lock;
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(block_lock,
                                 truncate_replica(block_lock, address, length, new_genstamp, err));
}
