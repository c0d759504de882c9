/* Each edit is first checked against the index and the disk, so that the write transaction waits for no disk.
 * The transaction only confirms that the record has not changed since that check. */
#include <blockstore/edit.h>

#include "write/placement.h"
#include "write/target.h"
#include "write/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct step {
    const bs_edit *edit;
    const char *pool;
    bs_address lookup;
    char *path;              /* Of `lookup`, resolved before the commit, since that touches the volume. */
    bs_write_dir *from, *to; /* Either may be NULL. */
    bs_block old, new;
    bs_state state;
    bs_disk_replica files; /* The files as they were found in `to`. */
    bs_attachment_batch attachment_batch;
};

struct steps {
    bs_dataset *dataset;
    struct step *items;
    size_t count;
};

static bs_status dir_of_state(bs_owned_volume *volume, const char *pool, bs_state state, int64_t id,
                              bs_write_dir **out, bs_error *err)
{
    if (state == BS_STATE_RUR || state > BS_STATE_TEMPORARY)
        return bs_fail(err, BS_INVALID, "the state must be FINALIZED, RBW, RWR or TEMPORARY");
    BS_TRY(bs_write_dir_for_block(volume, pool, bs_block_tree_kind_of(state), id, out, err));
    (*out)->host_writes_here = true;
    return BS_OK;
}

/* Ignores free space, since a replica that has been written must be able to change state on a full volume. */
static bs_status named_volume(bs_dataset *dataset, const char *path, bs_owned_volume **out, bs_error *err)
{
    if (path != NULL)
        return bs_dataset_volume_containing(dataset, path, out, err);
    *out = bs_dataset_next_volume(dataset, NULL);
    return *out != NULL && bs_dataset_next_volume(dataset, *out) == NULL
               ? BS_OK
               : bs_fail(err, BS_AMBIGUOUS, "the address must say which volume has the files");
}

bs_status bs_store_directory(bs_store *store, const bs_address *address, bs_state state, char out[PATH_MAX],
                             bs_error *err)
{
    const char *pool;
    bs_owned_volume *volume;
    bs_write_dir *dir;
    BS_TRY(bs_store_check_caller(store, err));
    BS_REQUIRE(address, err);
    BS_REQUIRE(out, err);
    bs_dataset *dataset = store->dataset;
    BS_TRY(bs_dataset_pool(dataset, address->pool, &pool, err));
    BS_TRY(address->path != NULL ? named_volume(dataset, address->path, &volume, err)
                                 : bs_dataset_choose_volume(dataset, (bs_placement){ pool }, &volume, err));
    BS_TRY(dir_of_state(volume, pool, state, address->id, &dir, err));
    snprintf(out, PATH_MAX, "%s", dir->path);
    bs_volume_call call = { 0 };
    bs_volume_call_set(&call, volume);
    bs_status status = bs_write_dir_begin(dir, err);
    if (status == BS_OK)
        status = bs_write_dir_end(dir, bs_write_dir_create(dir, err));
    bs_volume_call_set(&call, NULL);
    return status;
}

static bs_status expect_file(const bs_write_dir *dir, const char *path, struct stat *info,
                             bs_file_identity *identity, bs_error *err)
{
    bs_parent parent = bs_volume_fd_open_parent(&dir->volume->top, path);
    int result = parent.fd < 0 ? parent.fd : bs_file_identify(parent.fd, parent.name, info, identity);
    bs_volume_fd_close_parent(&dir->volume->top, parent);
    if (result == -ENOENT || (result == 0 && !S_ISREG(info->st_mode)))
        return bs_fail(err, BS_NOT_FOUND, "there is no file %s", path);
    return bs_check_errno(result, "examine", path, err);
}

static bs_status check_files(struct step *step, bs_error *err)
{
    char path[PATH_MAX];
    struct stat info = { 0 };
    bs_file_identity meta = { 0 }, data = { 0 };
    if (step->from != NULL && step->from != step->to)
        BS_TRY(bs_write_dir_expect_absent(step->from, step->old.id, err));
    if (step->to == NULL)
        return BS_OK;
    BS_TRY(expect_file(step->to, bs_write_dir_meta_path(step->to, &step->new, path), &info, &meta, err));
    BS_TRY(expect_file(step->to, bs_write_dir_data_path(step->to, step->new.id, path), &info, &data, err));
    step->files = (bs_disk_replica){ .identity = data,
                                     .meta_identity = bs_file_identity_hash(meta),
                                     .meta = BS_FILE_META };
    /* A replica that is being written may have grown since the host measured it. */
    bool may_grow = step->state == BS_STATE_RBW || step->state == BS_STATE_TEMPORARY;
    if (step->new.length < 0 ||
        (may_grow ? info.st_size < step->new.length : info.st_size != step->new.length))
        return bs_fail(err, BS_WRONG_LENGTH, "%s has %" PRId64 " bytes, not %" PRId64, path,
                       (int64_t)info.st_size, step->new.length);
    return BS_OK;
}

/* found->dir is NULL if there is no replica. */
static bs_status plan_record(bs_dataset *dataset, struct step *step, const bs_write_target *found,
                             bs_error *err)
{
    const bs_edit *edit = step->edit;
    bs_owned_volume *volume;
    BS_TRY(named_volume(dataset, edit->address.path, &volume, err));
    step->new = (bs_block){ edit->address.id, edit->length, edit->address.genstamp };
    step->state = edit->state;
    if (found->dir != NULL && found->dir->volume != volume)
        return bs_refuse(found, BS_EXISTS, err, "so it cannot be recorded on another volume");
    if (found->dir != NULL && step->old.genstamp > step->new.genstamp)
        return bs_refuse(found, BS_STALE_STAMP, err,
                         "so it cannot be recorded with a lower generation stamp");
    return dir_of_state(volume, step->pool, edit->state, step->new.id, &step->to, err);
}

static bs_status plan_change(struct step *step, const bs_write_target *found, bs_error *err)
{
    const bs_edit *edit = step->edit;
    if (edit->kind == BS_EDIT_RESTAMP) {
        if (edit->new_genstamp < edit->address.genstamp)
            return bs_refuse(found, BS_STALE_STAMP, err, "so it cannot be given a lower generation stamp");
        step->to = found->dir;
        step->new = (bs_block){ step->old.id, step->old.length, edit->new_genstamp };
        step->state = found->state;
    }
    /* A scan may have recorded the new genstamp before the host reports it. */
    if (found->record.meta == BS_FILE_OTHER || (step->to != NULL && step->old.genstamp == edit->new_genstamp))
        return BS_OK;
    return bs_expect_genstamp(found, edit->address.genstamp, edit->address.genstamp, err);
}

static bs_status expect_no_writer(bs_dataset *dataset, const char *pool, int64_t id, bs_error *err)
{
    bs_block_lock *block_lock;
    BS_TRY(bs_block_lock_acquire(dataset->store, pool, id, &block_lock, err));
    return bs_block_lock_release(block_lock,
                                 bs_writer_of(block_lock) == NULL
                                     ? BS_OK
                                     : bs_fail_hint(err, BS_BUSY, "finalize or close the writer first",
                                                    "blk_%" PRId64 " has a writer", id));
}

static bs_status plan(bs_dataset *dataset, struct step *step, bs_error *err)
{
    const bs_edit *edit = step->edit;
    if (edit->kind > BS_EDIT_DROP || edit->address.genstamp < 0)
        return bs_fail(err, BS_INVALID, "the kind is unknown, or the generation stamp is negative");
    BS_TRY(bs_dataset_pool(dataset, edit->address.pool, &step->pool, err));
    BS_TRY(expect_no_writer(dataset, step->pool, edit->address.id, err));
    BS_TRY(bs_attachment_batch_add(&step->attachment_batch, edit->attachments, edit->attachment_count, err));
    if (edit->kind != BS_EDIT_RECORD && edit->address.path != NULL) {
        char path[PATH_MAX];
        BS_TRY(bs_path_absolute(edit->address.path, path, err));
        if ((step->path = strdup(path)) == NULL)
            return bs_fail_memory(err);
    }
    step->lookup = edit->address;
    step->lookup.path = step->path;

    bs_txn txn;
    bs_write_target found;
    BS_TRY(bs_txn_read(dataset->store->index, &txn, err));
    bs_status status =
        bs_txn_end(&txn, bs_resolve_address_in(&txn, dataset, step->pool, &step->lookup, &found));
    bool may_lack = edit->kind == BS_EDIT_RECORD || (edit->kind == BS_EDIT_DROP && found.is_missing);
    BS_TRY(status == BS_NOT_FOUND && may_lack ? BS_OK : status);
    step->from = found.dir;
    step->old = found.record.block;
    BS_TRY(edit->kind == BS_EDIT_RECORD ? plan_record(dataset, step, &found, err)
                                        : plan_change(step, &found, err));

    const bs_write_dir *dir = step->to != NULL ? step->to : step->from;
    if (dir == NULL)
        return BS_OK;
    BS_TRY(bs_owned_volume_ref(dir->volume, err));
    status = check_files(step, err);
    bs_owned_volume_unref(dir->volume);
    return status;
}

static bs_status apply(bs_reconciler *reconciler, bs_dataset *dataset, const struct step *step)
{
    bs_address block = { step->lookup.id, .pool = step->pool };
    bs_write_target now;
    bs_status status = bs_resolve_address_in(reconciler->txn, dataset, step->pool, &step->lookup, &now);
    BS_TRY(status == BS_NOT_FOUND ? BS_OK : status);
    /* A scan may have recorded the same change already. */
    bool is_as_planned = now.dir == NULL ||
                         (now.dir == step->from && now.record.block.genstamp == step->old.genstamp) ||
                         (now.dir == step->to && now.record.block.genstamp == step->new.genstamp);
    if (!is_as_planned)
        return bs_refuse(&now, BS_BUSY, reconciler->txn->err,
                         "after another call changed it during this edit");
    if (now.dir == NULL && step->from == NULL && step->to != NULL)
        BS_TRY(bs_drop_orphaned_attachments(reconciler, &block));

    bs_record record = bs_record_of(step->to != NULL ? step->new : step->old, step->state);
    bs_disk_replica files = step->files;
    files.block = &record.block;
    record.identity = files.identity;
    BS_TRY(bs_replica_update_apply(reconciler,
                                   &(bs_replica_update){ step->from, step->to, &record,
                                                         &step->attachment_batch, .host_files = &files }));
    return step->to != NULL ? BS_OK : bs_forget_block(reconciler, &block);
}

static bs_status apply_all(bs_reconciler *reconciler, void *payload)
{
    const struct steps *steps = payload;
    BS_EACH (const struct step, step, steps)
        BS_TRY(apply(reconciler, steps->dataset, step));
    return BS_OK;
}

/* Sorts in the order of the index's keys. */
static int compare_steps(const void *left_step, const void *right_step)
{
    const struct step *left = left_step, *right = right_step;
    uint64_t left_key = bs_id_to_key(left->lookup.id), right_key = bs_id_to_key(right->lookup.id);
    return left_key != right_key ? BS_COMPARE(left_key, right_key) : strcmp(left->pool, right->pool);
}

static bs_status edit_all(struct steps *steps, const bs_edit *edits, bs_error *err)
{
    for (size_t i = 0; i < steps->count; i++) {
        steps->items[i].edit = &edits[i];
        bs_status status = plan(steps->dataset, &steps->items[i], err);
        if (status != BS_OK) {
            bs_error_prefix(err, "edit %zu", i);
            return status;
        }
    }
    BS_SORT(steps, compare_steps);
    for (size_t i = 1; i < steps->count; i++)
        if (compare_steps(&steps->items[i - 1], &steps->items[i]) == 0)
            return bs_fail(err, BS_INVALID, "the batch has two edits of blk_%" PRId64,
                           steps->items[i].lookup.id);
    return bs_group_commit(steps->dataset, apply_all, steps, err);
}

bs_status bs_store_edit(bs_store *store, const bs_edit *edits, size_t count, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    if (count > 0)
        BS_REQUIRE(edits, err);
    if (count > BS_MAX_EDITS)
        return bs_fail(err, BS_LIMIT, "%zu edits are more than the limit of %d", count, BS_MAX_EDITS);
    BS_TRY(bs_store_commit_deferred(store, err));
    struct steps steps = { store->dataset, calloc(count + 1, sizeof(struct step)), count };
    if (steps.items == NULL)
        return bs_fail_memory(err);
    bs_status status = edit_all(&steps, edits, err);
    for (size_t i = 0; i < count; i++) {
        bs_attachment_batch_clear(&steps.items[i].attachment_batch);
        free(steps.items[i].path);
    }
    free(steps.items);
    return status;
}
