/* Moves a replica to another volume.
 *
 * No rename spans two volumes, so for a moment both have the replica. Before that, the move leaves a marker
 * on the target: an empty file in blockstore-moves/, named POOL:blk_ID_GENSTAMP. It says that a verified copy
 * is or will be on this volume, and that any other copy with that genstamp is to be deleted. After a crash,
 * the next store to own both volumes does so. Until then the node has two sound copies, of which a DataNode
 * would delete one. */
#include "write/move.h"

#include "check/read_replica.h"
#include "write/commit.h"
#include "write/delete.h"
#include "write/files.h"
#include "write/placement.h"
#include "write/target.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MARKERS "blockstore-moves"

enum {
    /* Each piece counts as a new call on the volumes, so that a long copy does not look like a hung disk. */
    PIECE_SIZE = 8 << 20
};

struct move {
    bs_map_context context; /* For the read of the copy. */
    bs_block_lock *block_lock;
    bs_write_target found;
    bs_write_dir *tmp, *to;
    bs_volume_call target_call;
    bs_write_files original, copy;
    bs_record record; /* Of the copy. */
    char marker[PATH_MAX];
};

static void note_progress(struct move *move, bool also_on_source)
{
    bs_volume_call_set(&move->target_call, move->to->volume);
    bs_volume_call_set(&move->block_lock->call, also_on_source ? move->found.dir->volume : NULL);
}

static bs_status copy_file(struct move *move, int from, const struct stat *info, int to, const char *path,
                           bs_error *err)
{
    for (int64_t at = 0; at < info->st_size; at += PIECE_SIZE) {
        note_progress(move, true);
        BS_TRY(bs_fd_copy(from, to, path, at, BS_MIN(info->st_size - at, PIECE_SIZE), err));
    }
    note_progress(move, false);
    bs_parent parent = bs_volume_fd_open_parent(&move->to->volume->top, path);
    int result = parent.fd < 0 ? parent.fd : bs_fs_set_mtime(parent.fd, parent.name, info->st_mtim);
    bs_volume_fd_close_parent(&move->to->volume->top, parent);
    return bs_check_errno(result, "set the time of", path, err);
}

/* A failure to create or sync marks the target volume, so that the next move of a drain avoids it. */
static bs_status copy_pair(struct move *move, bs_error *err)
{
    const bs_pair *from = &move->original.pair, *to = &move->copy.pair;
    bs_owned_volume *target = move->to->volume;
    bs_status status = bs_write_files_create(&move->copy, move->tmp, move->original.block, from->header,
                                             BS_META_HEADER_SIZE, err);
    BS_TRY(bs_owned_volume_check_io(target, status, err));
    BS_TRY(copy_file(move, from->data_fd, &from->data, to->data_fd, to->data_path, err));
    BS_TRY(copy_file(move, from->meta_fd, &from->meta, to->meta_fd, to->meta_path, err));
    BS_TRY(bs_owned_volume_check_io(target, bs_fd_sync(to->data_fd, to->data_path, err), err));
    return bs_owned_volume_check_io(target, bs_fd_sync(to->meta_fd, to->meta_path, err), err);
}

static void count_read(bs_map_context *context, const char *counter, int64_t amount)
{
    (void)counter, (void)amount;
    note_progress((struct move *)context, false);
}

static bs_status read_copy(struct move *move, const bs_write_dir *dir, bs_replica_read *out, bs_error *err)
{
    const bs_owned_volume *volume = move->to->volume;
    bs_tracked_volume tracked = { volume->layout, volume->number, BS_HOLDER_THIS_STORE,
                                  volume->storage_type };
    bs_stored_replica stored = { move->record, .data_is_prefetched = true, .meta_is_prefetched = true };
    snprintf(stored.directory, sizeof stored.directory, "%s", dir->within);
    bs_replica_verifier *verifier = aligned_alloc(_Alignof(bs_replica_verifier), sizeof *verifier);
    if (verifier == NULL)
        return bs_fail_memory(err);
    move->context.count = count_read;
    verifier->on_piece = NULL;
    bs_status status = bs_replica_verifier_init(verifier, PIECE_SIZE, err);
    if (status == BS_OK)
        status = bs_replica_verifier_read(verifier, &stored, &tracked, &move->context, out, err);
    bs_replica_verifier_free(verifier);
    free(verifier);
    return status;
}

/* Reads the copy in `dir`, which must pass its CRCs and match the length and the digest in move->record. */
static bs_status expect_sound_copy(struct move *move, const bs_write_dir *dir, bs_error *err)
{
    char detail[BS_VERDICT_DETAIL_SIZE], original[PATH_MAX];
    bs_replica_read read;
    BS_TRY(read_copy(move, dir, &read, err));
    bs_history_read(&move->record, &read.result, false);
    if (read.result.length != move->record.block.length)
        return bs_refuse(&move->found, BS_CORRUPT, err, "but its copy has another size");
    bs_verdict verdict = bs_record_verdict(&move->record);
    if (!bs_history_describe(&move->record, verdict, detail))
        return BS_OK;
    return bs_fail_hint(err, verdict == BS_VERDICT_UNREADABLE ? BS_IO : BS_CORRUPT,
                        "verify the block; if it is damaged, copy it from another node",
                        "the copy of %s is %s: %s",
                        bs_write_dir_data_path(move->found.dir, move->record.block.id, original),
                        bs_verdict_name(verdict), detail);
}

/* The copy inherits the original's history, as any copy does. */
static bs_status verify_copy(struct move *move, bs_error *err)
{
    BS_TRY(bs_write_files_record(&move->copy, &move->record, err));
    move->record.state = BS_STATE_FINALIZED;
    bs_history_observed(&move->found.record, &move->record, 0, move->found.dir->tree->upgrade_ms);
    return expect_sound_copy(move, move->tmp, err);
}

static bs_status leave_marker(struct move *move, bs_error *err)
{
    bs_owned_volume *volume = move->to->volume;
    char directory[PATH_MAX], name[BS_NAME_SIZE + BS_BLOCK_NAME_SIZE];
    int fd;
    bs_block_text(&move->record.block, stpcpy(stpcpy(name, move->block_lock->pool), ":"));
    bs_path_join(directory, volume->layout.path, MARKERS);
    bs_path_join(move->marker, directory, name);
    BS_TRY(bs_owned_volume_make_path(volume, directory, err));
    bs_status status = bs_volume_fd_create(&volume->top, move->marker, 0666, &fd, err);
    bs_fs_close(fd);
    BS_TRY(status == BS_EXISTS ? BS_OK : status);
    return bs_volume_fd_sync(&volume->top, directory, err);
}

/* The target volume may have been drained or removed during the copy, and must not get the only replica. */
static bs_status record_copy(bs_reconciler *reconciler, void *payload)
{
    const struct move *move = payload;
    const bs_owned_volume *target = move->to->volume;
    const bs_volume_info *stored = bs_catalog_volume(&reconciler->txn->catalog, target->number);
    if (stored == NULL || stored->status != BS_VOLUME_ONLINE || target->ownership != BS_OWNERSHIP_ACTIVE ||
        target->is_draining)
        return bs_fail(reconciler->txn->err, BS_READ_ONLY, "%s has stopped taking replicas during the move",
                       target->layout.path);
    return bs_replica_update_apply(reconciler, &(bs_replica_update){ move->found.dir, move->to, &move->record,
                                                                     .original = &move->record });
}

static bs_status make_and_record_copy(struct move *move, bs_error *err)
{
    BS_TRY(bs_write_files_open(&move->original, move->found.dir, move->found.record.block, err));
    BS_TRY(copy_pair(move, err));
    BS_TRY(verify_copy(move, err));
    BS_TRY(leave_marker(move, err));
    BS_TRY(bs_write_files_move(&move->copy, move->to, move->record.block.genstamp, BS_SYNC_NEW, err));
    return bs_group_commit(move->block_lock->dataset, record_copy, move, err);
}

/* Whichever copy is not needed is deleted. If that fails, the marker stays for the next open. */
static bs_status copy_and_delete(struct move *move, bs_error *err)
{
    bs_error cause;
    bs_block_lock *block_lock = move->block_lock;
    pthread_mutex_unlock(&block_lock->reader_mutex);
    bs_status status = make_and_record_copy(move, &cause);
    if (status != BS_OK)
        status = bs_fail_with(err, &cause);
    /* Wait for any reader that has looked the original up, but not opened it yet. */
    pthread_mutex_lock(&block_lock->reader_mutex);
    pthread_mutex_unlock(&block_lock->reader_mutex);
    note_progress(move, true);
    bs_write_dir *surplus = status == BS_OK                ? move->found.dir
                            : move->copy.pair.data_fd >= 0 ? move->copy.dir
                                                           : NULL;
    bs_pair_close(&move->original.pair);
    bs_pair_close(&move->copy.pair);
    if (surplus != NULL && bs_delete_files(surplus, &move->found.record.block, &cause) != BS_OK) {
        bs_write_dir_forgo_signature(surplus);
        surplus->volume->needs_syncfs = move->to->volume->may_have_markers = true;
        bs_log_printf(&block_lock->dataset->store->log, BS_LOG_WARNING,
                      "cannot delete the spare copy after a move, so the next open will: %s", cause.message);
    } else if (move->marker[0] != '\0') {
        bs_volume_fd_unlink(&move->to->volume->top, move->marker, NULL);
    }
    pthread_mutex_lock(&block_lock->reader_mutex);
    return status;
}

static bs_status run(struct move *move, bs_error *err)
{
    bs_write_dir *dirs[] = { move->found.dir, move->tmp, move->to };
    bs_status status = BS_OK;
    size_t begun = 0;
    note_progress(move, true);
    while (begun < BS_COUNT(dirs) && (status = bs_write_dir_begin(dirs[begun], err)) == BS_OK)
        begun++;
    move->to->volume->expected_bytes += move->found.record.block.length;
    if (status == BS_OK &&
        (status = bs_write_dir_expect_absent(move->to, move->block_lock->id, err)) == BS_OK)
        status = copy_and_delete(move, err);
    move->to->volume->expected_bytes -= move->found.record.block.length;
    while (begun > 0)
        bs_write_dir_end(dirs[--begun], status);
    bs_volume_call_set(&move->target_call, NULL);
    return status;
}

static bs_status move_replica(bs_block_lock *block_lock, const bs_address *address, bs_placement wanted,
                              bs_error *err)
{
    struct move move = { .block_lock = block_lock,
                         .original.pair = { .data_fd = -1, .meta_fd = -1 },
                         .copy = { .pair = { .data_fd = -1, .meta_fd = -1 },
                                   .reader_mutex = &block_lock->reader_mutex } };
    bs_owned_volume *volume;
    BS_TRY(bs_resolve_address(block_lock, address, &move.found, err));
    BS_TRY(bs_expect_genstamp(&move.found, address->genstamp, address->genstamp, err));
    if (move.found.state != BS_STATE_FINALIZED)
        return bs_refuse(&move.found, BS_WRONG_STATE, err, "and only a finalized replica can be moved");
    wanted.pool = block_lock->pool;
    wanted.bytes = move.found.record.block.length;
    wanted.excluded = move.found.dir->volume;
    BS_TRY(bs_dataset_choose_volume(block_lock->dataset, wanted, &volume, err));
    if (volume == wanted.excluded)
        return bs_refuse(&move.found, BS_EXISTS, err, "so it is on that volume already");
    BS_TRY(bs_write_dir_for_block(volume, wanted.pool, BS_TREE_TEMPORARY, address->id, &move.tmp, err));
    BS_TRY(bs_write_dir_sibling(move.tmp, BS_TREE_FINALIZED, address->id, &move.to, err));
    return run(&move, err);
}

bs_status bs_store_move(bs_store *store, const bs_address *address, const char *path, bs_storage_type type,
                        bs_error *err)
{
    bs_block_lock *block_lock;
    BS_TRY(bs_lock_address(store, address, &block_lock, err));
    return bs_block_lock_release(
        block_lock, move_replica(block_lock, address, (bs_placement){ .path = path, .type = type }, err));
}

/* Finds the finalized replica with that genstamp on `volume`. Errors: BS_NOT_FOUND. */
static bs_status find_on(const bs_owned_volume *volume, bs_block_lock *block_lock, int64_t genstamp,
                         bs_write_target *out, bs_error *err)
{
    bs_address address = { block_lock->id, genstamp, .path = volume->layout.path };
    bs_txn txn;
    BS_TRY(bs_txn_read(volume->dataset->store->index, &txn, err));
    BS_TRY(bs_txn_end(&txn, bs_resolve_address_in(&txn, volume->dataset, block_lock->pool, &address, out)));
    return out->state == BS_STATE_FINALIZED && out->record.block.genstamp == genstamp ? BS_OK : BS_NOT_FOUND;
}

/* The marker may be old, so the copy is read again before it becomes the only one. */
static bs_status delete_original(bs_block_lock *block_lock, const bs_write_target *original,
                                 const bs_write_target *copy, bs_error *err)
{
    struct move move = {
        .block_lock = block_lock, .found = *original, .to = copy->dir, .record = copy->record
    };
    bs_status status = expect_sound_copy(&move, copy->dir, err);
    bs_volume_call_set(&move.target_call, NULL);
    BS_TRY(status);
    BS_TRY(bs_write_dir_begin(original->dir, err));
    return bs_write_dir_end(original->dir, bs_delete_replica(original->dir, &original->record, err));
}

/* Returns BS_END if an original may still be on a volume that is not owned. */
static bs_status delete_originals(const bs_owned_volume *target, bs_block_lock *block_lock, int64_t genstamp,
                                  bool owns_all, bs_error *err)
{
    bs_write_target copy, original;
    bs_status status = find_on(target, block_lock, genstamp, &copy, err);
    if (status != BS_OK || bs_record_is_bad(&copy.record) || block_lock->writer != NULL)
        return status == BS_NOT_FOUND ? BS_OK : status;
    for (bs_owned_volume *other = NULL; (other = bs_dataset_next_volume(target->dataset, other)) != NULL;) {
        status = other != target ? find_on(other, block_lock, genstamp, &original, err) : BS_NOT_FOUND;
        if (status == BS_NOT_FOUND ||
            (status == BS_OK && original.record.block.length != copy.record.block.length))
            continue;
        BS_TRY(status);
        return delete_original(block_lock, &original, &copy, err);
    }
    return owns_all ? BS_OK : BS_END;
}

static bs_status finish_move(const bs_owned_volume *volume, int directory_fd, const char *name, bool owns_all,
                             bs_error *err)
{
    bs_block_ref block;
    bs_block_lock *block_lock;
    if (bs_block_ref_parse(name, &block, NULL) != BS_OK)
        return BS_OK;
    BS_TRY(bs_block_lock_acquire(volume->dataset->store, block.pool, block.id, &block_lock, err));
    bs_status status = delete_originals(volume, block_lock, block.genstamp, owns_all, err);
    if (status == BS_OK)
        bs_fs_unlink(directory_fd, name, 0);
    return bs_block_lock_release(block_lock, status);
}

/* Returns whether no marker is left. */
static bool finish_moves_to(const bs_owned_volume *volume, bool owns_all)
{
    char directory[PATH_MAX];
    bs_path_join(directory, volume->layout.path, MARKERS);
    bs_dir_reader reader = { .fd = bs_volume_fd_open_directory(&volume->top, directory) };
    bool is_done = reader.fd >= 0 || reader.fd == -ENOENT;
    for (const struct dirent64 *entry; reader.fd >= 0 && (entry = bs_dir_next(&reader)) != NULL;) {
        bs_error cause;
        bs_status status = finish_move(volume, reader.fd, entry->d_name, owns_all, &cause);
        if (status != BS_OK && status != BS_END)
            bs_log_printf(&volume->dataset->store->log, BS_LOG_WARNING,
                          "cannot finish the move of %s to %s: %s", entry->d_name, volume->layout.path,
                          cause.message);
        is_done &= status == BS_OK;
    }
    bs_fs_close(reader.fd);
    return is_done && reader.errnum == 0;
}

static bool owns_all_volumes(bs_dataset *dataset)
{
    bs_catalog catalog;
    bool owns_all = bs_catalog_fetch(dataset->store->index, &catalog, NULL, NULL) == BS_OK;
    BS_EACH (const bs_volume_info, tracked, &catalog.volumes) {
        /* The index does not show the replicas of a volume that is offline, or still being added. */
        const bs_owned_volume *owned = bs_dataset_volume(dataset, tracked->number);
        owns_all &=
            tracked->status == BS_VOLUME_RETIRED ||
            (tracked->status == BS_VOLUME_ONLINE && owned != NULL && owned->ownership == BS_OWNERSHIP_ACTIVE);
    }
    bs_catalog_free(&catalog);
    return owns_all;
}

void bs_finish_moves(bs_dataset *dataset)
{
    bool owns_all = owns_all_volumes(dataset);
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        if (volume->ownership == BS_OWNERSHIP_ACTIVE && volume->may_have_markers &&
            bs_owned_volume_ref(volume, NULL) == BS_OK) {
            volume->may_have_markers = !finish_moves_to(volume, owns_all);
            bs_owned_volume_unref(volume);
        }
}
