#include "write/delete.h"

#include "write/commit.h"
#include "write/trash.h"

#include <errno.h>

struct deletions {
    bs_deletion *items;
    size_t count;
};

static void fail_the_rest(const struct deletions *deletions, bs_status status)
{
    BS_EACH (bs_deletion, deletion, deletions)
        if (deletion->status == BS_OK)
            deletion->status = status;
}

static bs_status unlink_in(const bs_write_dir *dir, int fd, const char *name, bs_error *err)
{
    int result = bs_fs_unlink(fd, name, 0);
    return result == 0 || result == -ENOENT
               ? BS_OK
               : bs_fail_errno(err, -result, "cannot delete %s/%s", dir->path, name);
}

/* Moves the data to tmp/ first. After a crash that leaves the meta, recovery finds the data there. */
static bs_status remove_from_directory(bs_deletion *deletion, int fd, int tmp_fd, bs_error *err)
{
    char data[BS_BLOCK_NAME_SIZE], meta[BS_BLOCK_NAME_SIZE];
    bs_block_data_name(deletion->record.block.id, data);
    bs_block_meta_name(&deletion->record.block, meta);
    /* A full disk can refuse a new name, and must not refuse a deletion. */
    bool is_in_tmp = tmp_fd >= 0 && bs_fs_rename_between(fd, data, tmp_fd, data) == 0;
    if (!is_in_tmp)
        BS_TRY(unlink_in(deletion->dir, fd, data, err));
    bs_status status = unlink_in(deletion->dir, fd, meta, err);
    if (status != BS_OK && is_in_tmp)
        bs_fs_rename_between(tmp_fd, data, fd, data);
    deletion->is_in_tmp = is_in_tmp && status == BS_OK;
    return status;
}

/* Each step counts as a call of its own on the volume, so that a long batch is not taken for a hung disk. */
static void delete_through(const struct deletions *run, int fd, int tmp_fd, bs_error *first)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_write_dir *dir = run->items[0].dir;
    bs_volume_call call = { 0 };
    BS_EACH (bs_deletion, deletion, run) {
        bs_volume_call_set(&call, dir->volume);
        if (deletion->status == BS_OK)
            deletion->status = remove_from_directory(deletion, fd, tmp_fd, bs_unless_failed(first));
    }
    if (dir->tree->kind != BS_TREE_TEMPORARY)
        fail_the_rest(run, bs_fd_sync(fd, dir->path, bs_unless_failed(first)));
    BS_EACH (const bs_deletion, deletion, run) {
        bs_volume_call_set(&call, dir->volume);
        if (deletion->is_in_tmp) /* If this fails, the next open empties tmp/. */
            bs_fs_unlink(tmp_fd, bs_block_data_name(deletion->record.block.id, name), 0);
    }
    bs_volume_call_set(&call, NULL);
}

/* Deletes the files of a run of replicas in one directory. A failure that is returned concerns them all. */
static bs_status delete_run(const struct deletions *run, bs_error *first)
{
    bs_write_dir *dir = run->items[0].dir, *tmp;
    const bs_volume_fd *top = &dir->volume->top;
    assert(dir->writes->active > 0);
    BS_TRY(bs_write_dir_sibling(dir, BS_TREE_TEMPORARY, 0, &tmp, bs_unless_failed(first)));
    BS_TRY(bs_write_dir_begin(tmp, bs_unless_failed(first)));
    int fd = bs_volume_fd_open_directory(top, dir->path);
    int tmp_fd = tmp != dir ? bs_volume_fd_open_directory(top, tmp->path) : -1;
    if (fd >= 0)
        delete_through(run, fd, tmp_fd, first);
    bs_fs_close(fd);
    bs_fs_close(tmp_fd);
    return bs_write_dir_end(
        tmp, bs_check_errno(fd == -ENOENT ? 0 : fd, "open", dir->path, bs_unless_failed(first)));
}

bs_status bs_delete_files(bs_write_dir *dir, const bs_block *block, bs_error *err)
{
    bs_error first = { BS_OK };
    delete_run(&(struct deletions){ &(bs_deletion){ dir, .record.block = *block }, 1 }, &first);
    return first.status == BS_OK ? BS_OK : bs_fail_with(err, &first);
}

static bs_status unrecord(bs_reconciler *reconciler, void *deletions)
{
    BS_EACH (bs_deletion, deletion, (const struct deletions *)deletions) {
        bs_stored_attachment attachment;
        if (deletion->status != BS_OK)
            continue;
        BS_TRY(bs_replica_update_apply(
            reconciler, &(bs_replica_update){ .from = deletion->dir, .record = &deletion->record }));
        bs_status status = bs_attachment_first(reconciler->txn, deletion->record.block.id,
                                               deletion->dir->tree->pool, &attachment);
        deletion->has_attachments = status == BS_OK;
        BS_TRY(status == BS_END ? BS_OK : status);
    }
    return BS_OK;
}

static bs_status drop_attachments(bs_reconciler *reconciler, void *deletions)
{
    BS_EACH (const bs_deletion, deletion, (const struct deletions *)deletions)
        if (deletion->status == BS_OK && deletion->has_attachments)
            BS_TRY(bs_drop_orphaned_attachments(
                reconciler, &(bs_address){ deletion->record.block.id, .pool = deletion->dir->tree->pool }));
    return BS_OK;
}

/* Gives the records back to the replicas whose files could not be deleted. */
static void restore_records(const struct deletions *run)
{
    BS_EACH (const bs_deletion, deletion, run) {
        const bs_record *record = &deletion->record;
        if (deletion->status != BS_OK &&
            bs_write_dir_expect_absent(deletion->dir, record->block.id, NULL) != BS_OK)
            bs_replica_update_commit(
                (bs_replica_update){ .to = deletion->dir, .record = record, .original = record }, NULL);
    }
}

static void delete_unrecorded(const struct deletions *all, bs_error *first)
{
    for (bs_deletion *next = all->items, *end = next + all->count; next < end;) {
        struct deletions run = { next };
        while (next < end && next->status == BS_OK && next->dir == run.items->dir)
            run.count = (size_t)(++next - run.items);
        if (run.count == 0) {
            next++;
            continue;
        }
        fail_the_rest(&run, delete_run(&run, first));
        restore_records(&run);
    }
}

/* The records are deleted first, since a record without files would look like a lost block after a crash. The
 * attachments are hidden with the record but deleted last, since a crash may leave the files in place. */
void bs_delete_replicas(bs_deletion *deletions, size_t count, bs_error *first)
{
    struct deletions all = { deletions, count };
    bs_dataset *dataset = deletions->dir->volume->dataset;
    BS_EACH (bs_deletion, deletion, &all)
        deletion->status = bs_trash_keep(deletion->dir, &deletion->record.block, bs_unless_failed(first));
    fail_the_rest(&all, bs_group_commit(dataset, unrecord, &all, bs_unless_failed(first)));
    delete_unrecorded(&all, first);
    bool any_attachments = false;
    BS_EACH (const bs_deletion, deletion, &all)
        any_attachments |= deletion->has_attachments;
    if (any_attachments) /* If this fails, the next create drops them. */
        bs_group_commit(dataset, drop_attachments, &all, NULL);
}

bs_status bs_delete_replica(bs_write_dir *dir, const bs_record *record, bs_error *err)
{
    bs_error first = { BS_OK };
    bs_delete_replicas(&(bs_deletion){ dir, *record }, 1, &first);
    return first.status == BS_OK ? BS_OK : bs_fail_with(err, &first);
}
