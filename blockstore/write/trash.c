#include "write/trash.h"

#include <errno.h>

/* One of a replica's files, and its counterpart in trash/. */
struct file {
    char live_path[PATH_MAX], kept_path[PATH_MAX];
    ino_t live_inode, kept_inode; /* 0 when there is no such file. */
};

static bs_status examine(const bs_write_dir *dir, const char *name, struct file *out, bs_error *err)
{
    char trash[PATH_MAX];
    bs_volume_trash_path(&dir->volume->layout, dir->tree->pool, dir->within, trash);
    if (!bs_path_join(out->live_path, dir->path, name) || !bs_path_join(out->kept_path, trash, name))
        return bs_check_errno(-ENAMETOOLONG, "use", dir->path, err);
    BS_TRY(bs_volume_fd_find(&dir->volume->top, out->live_path, &out->live_inode, err));
    return bs_volume_fd_find(&dir->volume->top, out->kept_path, &out->kept_inode, err);
}

static bs_status link_file(const bs_volume_fd *top, const struct file *file, bs_error *err)
{
    if (file->live_inode == 0 || file->live_inode == file->kept_inode)
        return BS_OK;
    BS_TRY(bs_volume_fd_unlink(top, file->kept_path, err));
    return bs_volume_fd_link(top, file->live_path, file->kept_path, err);
}

static bs_status keep(const bs_write_dir *dir, const bs_block *block, bs_error *err)
{
    bs_owned_volume *volume = dir->volume;
    char name[BS_BLOCK_NAME_SIZE], trash[PATH_MAX];
    struct file data, meta;
    BS_TRY(examine(dir, bs_block_meta_name(block, name), &meta, err));
    BS_TRY(examine(dir, bs_block_data_name(block->id, name), &data, err));
    bool has_earlier_version = data.live_inode != 0 && data.kept_inode != 0 &&
                               data.kept_inode != data.live_inode && meta.kept_inode == 0;
    /* A replica in rbw/ may be an append to a version that trash/ has under finalized/. */
    if (!has_earlier_version && dir->tree->kind == BS_TREE_RBW) {
        bs_write_dir *finalized;
        struct file finalized_data;
        BS_TRY(bs_write_dir_sibling(dir, BS_TREE_FINALIZED, block->id, &finalized, err));
        BS_TRY(examine(finalized, name, &finalized_data, err));
        has_earlier_version = finalized_data.kept_inode != 0;
    }
    if (has_earlier_version || (data.live_inode == 0 && meta.live_inode == 0) || volume->dataset->is_dry_run)
        return BS_OK;

    bs_volume_trash_path(&volume->layout, dir->tree->pool, dir->within, trash);
    BS_TRY(bs_owned_volume_make_path(volume, trash, err));
    BS_TRY(link_file(&volume->top, &meta, err));
    BS_TRY(link_file(&volume->top, &data, err));
    return bs_volume_fd_sync(&volume->top, trash, err);
}

bs_status bs_trash_keep(const bs_write_dir *dir, const bs_block *block, bs_error *err)
{
    bool uses_trash = false;
    if (dir->tree->kind != BS_TREE_TEMPORARY)
        BS_TRY(
            bs_volume_uses_trash(&dir->volume->layout, &dir->volume->top, dir->tree->pool, &uses_trash, err));
    return uses_trash ? keep(dir, block, err) : BS_OK;
}
