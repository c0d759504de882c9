#include "write/crash_recovery.h"

#include "write/synced_tail.h"
#include "write/truncation.h"

#include <errno.h>
#include <inttypes.h>

/* The files of one block id in one directory. */
struct block_files {
    bs_block block; /* Has the highest genstamp of the metas, or -1 if there is no meta. */
    bool has_data;
};

typedef BS_ARRAY(struct block_files) block_files_list;

struct crash_recovery {
    bs_write_dir *rbw, *tmp;
    block_files_list in_rbw, in_tmp, in_finalized;
    const bs_volume_fd *top;
    const bs_log *log;
    bool has_changed;
};

static bool has_meta(struct block_files found)
{
    return found.block.genstamp >= 0;
}

static int compare_ids(const void *left, const void *right)
{
    return BS_COMPARE(((const struct block_files *)left)->block.id,
                      ((const struct block_files *)right)->block.id);
}

static void merge_by_id(block_files_list *list)
{
    size_t kept = 0;
    BS_SORT(list, compare_ids);
    BS_EACH (const struct block_files, found, list) {
        if (kept == 0 || list->items[kept - 1].block.id != found->block.id)
            list->items[kept++] = *found;
        struct block_files *last = &list->items[kept - 1];
        last->has_data |= found->has_data;
        last->block.genstamp = BS_MAX(last->block.genstamp, found->block.genstamp);
    }
    list->count = kept;
}

static bs_status list_block_files(const bs_write_dir *dir, block_files_list *out, bs_error *err)
{
    bs_dir_reader reader = { .fd = bs_volume_fd_open_directory(&dir->volume->top, dir->path) };
    out->count = 0;
    if (reader.fd < 0)
        return bs_check_errno(reader.fd == -ENOENT ? 0 : reader.fd, "list", dir->path, err);
    for (const struct dirent64 *entry; reader.errnum == 0 && (entry = bs_dir_next(&reader)) != NULL;) {
        bs_block block;
        bs_file_kind kind = bs_block_parse_file_name(entry->d_name, &block);
        if (entry->d_type != DT_REG || (kind != BS_FILE_DATA && kind != BS_FILE_META))
            continue;
        struct block_files *found = BS_PUSH(out);
        if (found == NULL)
            reader.errnum = ENOMEM;
        else
            *found = (struct block_files){ { block.id, 0, kind == BS_FILE_META ? block.genstamp : -1 },
                                           kind == BS_FILE_DATA };
    }
    bs_fs_close(reader.fd);
    merge_by_id(out);
    return reader.errnum != 0 ? bs_fail_errno(err, reader.errnum, "cannot list %s", dir->path) : BS_OK;
}

static struct block_files files_of(const block_files_list *list, int64_t id)
{
    struct block_files none = { { id, 0, -1 } };
    const struct block_files *match =
        list->count > 0 ? bsearch(&none, list->items, list->count, sizeof none, compare_ids) : NULL;
    return match != NULL ? *match : none;
}

static bs_status list_finalized(struct crash_recovery *recovery, const bs_write_dir *finalized, int64_t id,
                                struct block_files *out, bs_error *err)
{
    BS_TRY(list_block_files(finalized, &recovery->in_finalized, err));
    *out = files_of(&recovery->in_finalized, id);
    return BS_OK;
}

static bs_status move_data(struct crash_recovery *recovery, const bs_write_dir *from, const bs_write_dir *to,
                           int64_t id, bs_error *err)
{
    char old[PATH_MAX], new[PATH_MAX];
    BS_TRY(bs_volume_fd_rename(recovery->top, bs_write_dir_data_path(from, id, old),
                               bs_write_dir_data_path(to, id, new), err));
    recovery->has_changed = true;
    bs_log_printf(recovery->log, BS_LOG_INFO, "moved %s to its meta in %s", old, to->path);
    return BS_OK;
}

/* Deletes the meta first, so that after another crash a duplicate link can still be told by its inode. */
static bs_status drop(struct crash_recovery *recovery, const bs_write_dir *dir, struct block_files found,
                      bs_error *err)
{
    char path[PATH_MAX];
    recovery->has_changed = true;
    if (has_meta(found))
        BS_TRY(bs_volume_fd_unlink(recovery->top, bs_write_dir_meta_path(dir, &found.block, path), err));
    return found.has_data
               ? bs_volume_fd_unlink(recovery->top, bs_write_dir_data_path(dir, found.block.id, path), err)
               : BS_OK;
}

/* Returns BS_NOT_FOUND unless finalized/ has a meta with no data file, of the right size for this data. */
static bs_status move_data_to_finalized_meta(struct crash_recovery *recovery, const bs_write_dir *dir,
                                             const bs_write_dir *finalized, int64_t id, bs_error *err)
{
    struct block_files waiting;
    BS_TRY(list_finalized(recovery, finalized, id, &waiting, err));
    if (waiting.has_data || !has_meta(waiting))
        return BS_NOT_FOUND;
    char data[PATH_MAX], meta[PATH_MAX];
    bs_pair pair;
    bs_status status = bs_pair_open(bs_write_dir_data_path(dir, id, data),
                                    bs_write_dir_meta_path(finalized, &waiting.block, meta), &pair, err);
    if (status == BS_OK)
        status = bs_pair_check_size(&pair, err);
    bs_pair_close(&pair);
    BS_TRY(status == BS_CORRUPT ? BS_NOT_FOUND : status);
    return move_data(recovery, dir, finalized, id, err);
}

/* Finds the data of a lone meta in rbw/, and moves it there. If there is no data, deletes the meta. */
static bs_status fetch_data(struct crash_recovery *recovery, const bs_write_dir *finalized,
                            struct block_files *found, bs_error *err)
{
    int64_t id = found->block.id;
    struct block_files in_finalized, in_tmp = files_of(&recovery->in_tmp, id);
    BS_TRY(list_finalized(recovery, finalized, id, &in_finalized, err));
    const bs_write_dir *from = in_finalized.has_data && !has_meta(in_finalized) ? finalized
                               : in_tmp.has_data && !has_meta(in_tmp)           ? recovery->tmp
                                                                                : NULL;
    BS_TRY(from != NULL ? move_data(recovery, from, recovery->rbw, id, err)
                        : drop(recovery, recovery->rbw, *found, err));
    found->has_data = from != NULL;
    return BS_OK;
}

/* A power loss during a move can leave one data file in both rbw/ and finalized/. The name with the higher
 * genstamp is kept. Equal genstamps come from a finalize, or from an append that keeps its genstamp. The
 * finalized name is right for both: a finalize syncs the files before it moves them, and an append changes no
 * byte until its move is durable. Returns BS_END if the finalized name is kept. */
static bs_status drop_duplicate_link(struct crash_recovery *recovery, const bs_write_dir *finalized,
                                     struct block_files found, bs_error *err)
{
    char path[PATH_MAX];
    struct stat here, there;
    int64_t id = found.block.id;
    int result = bs_volume_fd_stat(recovery->top, bs_write_dir_data_path(finalized, id, path), &there);
    if (result == 0)
        result = bs_volume_fd_stat(recovery->top, bs_write_dir_data_path(recovery->rbw, id, path), &here);
    if (result != 0 || here.st_ino != there.st_ino)
        return result == 0 || result == -ENOENT ? BS_OK
                                                : bs_fail_errno(err, -result, "cannot examine %s", path);

    struct block_files other;
    BS_TRY(list_finalized(recovery, finalized, id, &other, err));
    if (found.block.genstamp > other.block.genstamp)
        return drop(recovery, finalized, other, err);
    BS_TRY(drop(recovery, recovery->rbw, found, err));
    return BS_END;
}

static bs_status trim(struct crash_recovery *recovery, struct block_files found, bs_error *err)
{
    bs_write_files files;
    bs_status status = bs_write_files_open(&files, recovery->rbw, found.block, err);
    int64_t data_size = files.pair.data.st_size, meta_size = files.pair.meta.st_size;
    if (status == BS_OK && (status = bs_synced_tail_restore(&files, err)) == BS_OK &&
        (status = bs_write_files_trim(&files, INT64_MAX, err)) == BS_OK) {
        int64_t length = files.block.length;
        recovery->has_changed |= length != data_size || bs_meta_size(files.pair.header, length) != meta_size;
        if (length != data_size)
            bs_log_printf(recovery->log, BS_LOG_INFO,
                          "cut %s from %" PRId64 " to the %" PRId64 " bytes that have CRCs", files.data_path,
                          data_size, length);
    }
    bs_pair_close(&files.pair);
    return status;
}

/* An empty data file with no usable meta comes from an interrupted create, and is safe to delete. */
static bs_status drop_if_empty(struct crash_recovery *recovery, struct block_files found, bs_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (bs_volume_fd_stat(recovery->top, bs_write_dir_data_path(recovery->rbw, found.block.id, path),
                          &info) == 0 &&
        info.st_size == 0)
        return drop(recovery, recovery->rbw, found, err);
    return bs_fail(err, BS_CORRUPT, "%s has no meta with a valid header", path);
}

static bs_status recover_rbw(struct crash_recovery *recovery, const bs_write_dir *finalized,
                             struct block_files found, bs_error *err)
{
    BS_TRY(drop_duplicate_link(recovery, finalized, found, err));
    bs_status status = has_meta(found) ? trim(recovery, found, err)
                                       : move_data_to_finalized_meta(recovery, recovery->rbw, finalized,
                                                                     found.block.id, err);
    return status == BS_CORRUPT || status == BS_NOT_FOUND ? drop_if_empty(recovery, found, err) : status;
}

static bs_status list_pool(struct crash_recovery *recovery, bs_owned_volume *volume, const char *pool,
                           bs_error *err)
{
    BS_TRY(bs_write_dir_for_block(volume, pool, BS_TREE_RBW, 0, &recovery->rbw, err));
    BS_TRY(bs_write_dir_for_block(volume, pool, BS_TREE_TEMPORARY, 0, &recovery->tmp, err));
    BS_TRY(list_block_files(recovery->rbw, &recovery->in_rbw, err));
    return list_block_files(recovery->tmp, &recovery->in_tmp, err);
}

/* Data files are moved before tmp/ is emptied. Replicas are trimmed after, since a trim may use tmp/. */
static bs_status recover_pool(struct crash_recovery *recovery, bs_owned_volume *volume, const char *pool,
                              bs_error *err)
{
    bs_write_dir *finalized;
    BS_TRY(list_pool(recovery, volume, pool, err));
    BS_EACH (struct block_files, found, &recovery->in_rbw) {
        BS_TRY(bs_write_dir_sibling(recovery->rbw, BS_TREE_FINALIZED, found->block.id, &finalized, err));
        if (!found->has_data)
            BS_TRY(fetch_data(recovery, finalized, found, err));
    }
    BS_EACH (const struct block_files, found, &recovery->in_tmp) {
        if (!found->has_data || has_meta(*found))
            continue;
        BS_TRY(bs_write_dir_sibling(recovery->rbw, BS_TREE_FINALIZED, found->block.id, &finalized, err));
        bs_status status =
            move_data_to_finalized_meta(recovery, recovery->tmp, finalized, found->block.id, err);
        BS_TRY(status == BS_NOT_FOUND ? BS_OK : status);
    }
    BS_TRY(bs_volume_fd_empty(recovery->top, recovery->tmp->path, err));

    BS_EACH (const struct block_files, found, &recovery->in_rbw) {
        bs_error cause;
        BS_TRY(bs_write_dir_sibling(recovery->rbw, BS_TREE_FINALIZED, found->block.id, &finalized, err));
        bs_status status = found->has_data ? recover_rbw(recovery, finalized, *found, &cause) : BS_OK;
        if (status == BS_NO_MEMORY)
            return bs_fail_with(err, &cause);
        if (status != BS_OK && status != BS_END)
            bs_log_printf(recovery->log, BS_LOG_WARNING, "blk_%" PRId64 " is left as it is: %s",
                          found->block.id, cause.message);
    }
    return BS_OK;
}

static bs_status predict(struct crash_recovery *recovery, bs_owned_volume *volume, const char *pool,
                         int64_t id, bool *out, bs_error *err)
{
    bs_write_dir *finalized;
    BS_TRY(list_pool(recovery, volume, pool, err));
    BS_TRY(bs_write_dir_sibling(recovery->rbw, BS_TREE_FINALIZED, id, &finalized, err));
    struct block_files in_rbw = files_of(&recovery->in_rbw, id), in_tmp = files_of(&recovery->in_tmp, id),
                       in_finalized;
    bool has_lone_data = (in_rbw.has_data && !has_meta(in_rbw)) || (in_tmp.has_data && !has_meta(in_tmp));
    *out = has_meta(in_rbw) && !in_rbw.has_data; /* For fetch_data(). */
    if (has_lone_data) {                         /* For move_data_to_finalized_meta(). */
        BS_TRY(list_finalized(recovery, finalized, id, &in_finalized, err));
        *out |= has_meta(in_finalized) && !in_finalized.has_data;
    }

    char data[PATH_MAX], meta[PATH_MAX];
    struct stat here, there;
    if (!in_rbw.has_data ||
        bs_volume_fd_stat(recovery->top, bs_write_dir_data_path(recovery->rbw, id, data), &here) != 0)
        return BS_OK;
    if (here.st_size == 0) { /* For drop_if_empty(). */
        bs_pair pair;
        *out |= bs_pair_open(data, bs_write_dir_meta_path(recovery->rbw, &in_rbw.block, meta), &pair, NULL) !=
                BS_OK;
        bs_pair_close(&pair);
    }
    /* For drop_duplicate_link(). */
    *out |= bs_volume_fd_stat(recovery->top, bs_write_dir_data_path(finalized, id, data), &there) == 0 &&
            here.st_ino == there.st_ino;
    return BS_OK;
}

static void free_lists(struct crash_recovery *recovery)
{
    free(recovery->in_rbw.items);
    free(recovery->in_tmp.items);
    free(recovery->in_finalized.items);
}

bs_status bs_crash_recovery_would_move(bs_owned_volume *volume, const char *pool, int64_t id, bool *out,
                                       bs_error *err)
{
    struct crash_recovery recovery = { .top = &volume->top };
    bs_status status = predict(&recovery, volume, pool, id, out, err);
    free_lists(&recovery);
    return status;
}

bs_status bs_recover_volume(bs_owned_volume *volume, bool *has_changed, bs_error *err)
{
    struct crash_recovery recovery = { .top = &volume->top, .log = &volume->dataset->store->log };
    bs_status status = BS_OK;
    BS_EACH (const bs_block_tree, tree, &volume->layout.trees)
        if (tree->kind == BS_TREE_RBW && status == BS_OK)
            status = recover_pool(&recovery, volume, tree->pool, err);
    free_lists(&recovery);
    *has_changed |= recovery.has_changed;
    return status;
}
