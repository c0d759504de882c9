#include "repair/step.h"

#include "base/links.h"
#include "repair/quarantine.h"
#include "volume/dir_signature.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    PIECE_SIZE = 64 << 10
};

bs_file_state bs_file_state_of(const struct stat *info)
{
    return (bs_file_state){ .inode = info->st_ino,
                            .size = S_ISDIR(info->st_mode) ? 0 : info->st_size,
                            .modified_ns = (int64_t)((uint64_t)info->st_mtim.tv_sec * 1000000000 +
                                                     (uint64_t)info->st_mtim.tv_nsec),
                            .changed_ns = bs_changed_ns(info),
                            .user = info->st_uid,
                            .group = info->st_gid,
                            .mode = info->st_mode,
                            .has_several_links = !S_ISDIR(info->st_mode) && info->st_nlink > 1 };
}

char *bs_step_path(const bs_step *step, char out[PATH_MAX])
{
    bs_path_join(out, step->directory, step->name);
    return out;
}

char *bs_step_to(const bs_step *step, char out[PATH_MAX])
{
    out[0] = '\0';
    if (step->to_directory != NULL)
        bs_path_join(out, step->to_directory, step->to_name);
    return out;
}

void bs_steps_fail_group(const bs_steps *steps, bs_step *failed, const char *failure, bool is_in_conflict)
{
    bs_step *step = failed;
    while (step > steps->items && step[-1].group == failed->group)
        step--;
    for (; step < steps->items + steps->count && step->group == failed->group; step++)
        if (!step->is_done && !step->is_skipped && step->failure == NULL) {
            step->failure = failure;
            step->is_in_conflict = is_in_conflict;
        }
}

/* One of a step's two names, and what is there now. */
struct end {
    char path[PATH_MAX];
    bs_parent parent;
    int result; /* Of the stat. */
    struct stat info;
};

static void open_end(const bs_volume_fd *top, struct end *end)
{
    end->info = (struct stat){ 0 };
    end->parent = end->path[0] != '\0' ? bs_volume_fd_open_parent(top, end->path) : (bs_parent){ -ENOENT };
    end->result = end->parent.fd < 0
                      ? end->parent.fd
                      : bs_fs_stat(end->parent.fd, end->parent.name, &end->info, AT_SYMLINK_NOFOLLOW);
}

static bs_status expect_unchanged(const bs_step *step, const struct stat *info, const char *path,
                                  bs_error *err)
{
    bs_file_state now = bs_file_state_of(info);
    const bs_file_state *planned = &step->file;
    bool is_same = planned->inode == 0 || (now.inode == planned->inode &&
                                           (S_ISDIR(now.mode) || now.modified_ns == planned->modified_ns));
    /* The same ctime proves that nobody has made or removed a hard link since the plan counted them. */
    if (step->kind == BS_STEP_CHOWN && !S_ISDIR(now.mode))
        is_same &= now.changed_ns == planned->changed_ns;
    return is_same && now.size == planned->size
               ? BS_OK
               : bs_fail(err, BS_WRONG_STATE, "%s has changed since it was examined", path);
}

static bs_status expect_free(const struct end *end, bs_error *err)
{
    if (end->result == 0)
        return bs_fail(err, BS_WRONG_STATE, "another file has the name %s", end->path);
    return bs_check_errno(end->result == -ENOENT && end->parent.fd >= 0 ? 0 : end->result, "use", end->path,
                          err);
}

static bs_status give_name(const struct end *from, const struct end *to, bool keeps_old_name, bs_error *err)
{
    BS_TRY(expect_free(to, err));
    int result = (keeps_old_name ? bs_fs_link_between : bs_fs_rename_between)(
        from->parent.fd, from->parent.name, to->parent.fd, to->parent.name);
    return result < 0 ? bs_fail_errno(err, -result, "cannot move %s to %s", from->path, to->path) : BS_OK;
}

static bs_status drop_second_name(const struct end *dropped, const struct end *kept, bs_error *err)
{
    BS_TRY(bs_check_errno(kept->result, "find", kept->path, err));
    if (kept->info.st_ino != dropped->info.st_ino || kept->info.st_nlink < 2)
        return bs_fail(err, BS_WRONG_STATE, "%s and %s are different files", dropped->path, kept->path);
    return bs_check_errno(bs_fs_unlink(dropped->parent.fd, dropped->parent.name, 0), "move", dropped->path,
                          err);
}

/* Ownership. A step changes the owner and then the mode. An undo changes the mode first. */

static bs_status give_to_owner(const bs_step *step, int fd, const struct stat *info, const char *path,
                               bs_error *err)
{
    const struct stat *top = &step->volume->top.info;
    BS_TRY(expect_unchanged(step, info, path, err));
    if (info->st_uid != top->st_uid)
        BS_TRY(
            bs_check_errno(bs_fs_chown(fd, "", top->st_uid, top->st_gid), "change the owner of", path, err));
    if ((step->added_mode & ~info->st_mode) == 0)
        return BS_OK;
    return bs_check_errno(bs_fs_chmod(fd, (info->st_mode & ALLPERMS) | step->added_mode),
                          "change the mode of", path, err);
}

/* The volume's owner can forge a journal. So this acts only on that user's own files, and grants no access.
 */
static bs_status give_back(bs_step *step, int fd, const struct stat *info, const char *path, bs_error *err)
{
    const bs_file_state *old = &step->file;
    mode_t added = info->st_mode & S_IRWXU & ~old->mode;
    if (info->st_uid == old->user && added == 0)
        return BS_OK;
    if (info->st_uid != step->volume->top.info.st_uid || S_ISLNK(info->st_mode))
        return bs_fail(err, BS_WRONG_STATE, "%s has changed since the repair", path);
    if (added != 0)
        BS_TRY(bs_check_errno(bs_fs_chmod(fd, info->st_mode & ALLPERMS & ~added), "change the mode of", path,
                              err));
    if (info->st_uid != old->user)
        BS_TRY(bs_check_errno(bs_fs_chown(fd, "", old->user, old->group), "change the owner of", path, err));
    step->is_done = true;
    return BS_OK;
}

/* Returns a descriptor that is good for bs_fs_chown() and bs_fs_chmod(), or a negated errno. */
static int open_for_owner(const struct end *end, struct stat *info)
{
    int fd = bs_fs_open(end->parent.fd, end->parent.name, O_PATH | O_NOFOLLOW, 0);
    int result = fd < 0 ? fd : bs_fs_stat(fd, "", info, 0);
    if (result < 0)
        bs_fs_close(fd);
    return result < 0 ? result : fd;
}

/* Copies. */

static bs_status open_to_read(const char *path, int *fd, struct stat *info, bs_error *err)
{
    int parent = bs_links_open_parent(path, O_PATH);
    *fd = parent < 0 ? parent : bs_fs_open(parent, bs_path_name(path), O_RDONLY | O_NOFOLLOW, 0);
    bs_fs_close(parent);
    return bs_check_errno(*fd < 0 ? *fd : bs_fs_stat(*fd, "", info, 0), "open", path, err);
}

static bs_status write_copy(const bs_step *step, int from, const char *path, const char *copy, bs_error *err)
{
    char piece[PIECE_SIZE];
    int fd;
    BS_TRY(bs_volume_fd_create(&step->volume->top, copy, 0600, &fd, err));
    bs_status status =
        bs_check_errno(bs_fs_chmod(fd, (step->file.mode & DEFFILEMODE) | 0600), "create", copy, err);
    ssize_t got = PIECE_SIZE;
    for (int64_t offset = 0; status == BS_OK && got == PIECE_SIZE; offset += PIECE_SIZE) {
        got = bs_fs_read(from, piece, PIECE_SIZE, offset);
        status = got < 0 ? bs_check_errno((int)got, "read", path, err)
                         : bs_fd_write(fd, copy, piece, (size_t)got, offset, err);
    }
    if (status == BS_OK)
        status = bs_fd_sync(fd, copy, err);
    bs_fs_close(fd);
    return status;
}

static bs_status copy_in(const bs_step *step, const char *run, const struct end *to, bs_error *err)
{
    char path[PATH_MAX], copy[PATH_MAX];
    struct stat info = { 0 };
    int fd;
    BS_TRY(expect_free(to, err));
    bs_run_path(step->volume, run, BS_RUN_COPY, copy);
    bs_status status = open_to_read(bs_step_path(step, path), &fd, &info, err);
    if (status == BS_OK && (status = expect_unchanged(step, &info, path, err)) == BS_OK &&
        (status = write_copy(step, fd, path, copy, err)) == BS_OK)
        status = bs_volume_fd_rename(&step->volume->top, copy, to->path, err);
    if (status != BS_OK)
        bs_volume_fd_unlink(&step->volume->top, copy, NULL);
    bs_fs_close(fd);
    return status;
}

static bool have_same_bytes(int left, int right)
{
    char left_piece[PIECE_SIZE], right_piece[PIECE_SIZE];
    ssize_t got = PIECE_SIZE;
    for (int64_t offset = 0; got == PIECE_SIZE; offset += PIECE_SIZE)
        if ((got = bs_fs_read(left, left_piece, PIECE_SIZE, offset)) < 0 ||
            bs_fs_read(right, right_piece, PIECE_SIZE, offset) != got ||
            memcmp(left_piece, right_piece, (size_t)got) != 0)
            return false;
    return true;
}

bs_status bs_step_compare_copy(const bs_step *step, bs_error *err)
{
    char path[PATH_MAX], to[PATH_MAX];
    struct stat original = { 0 }, copy = { 0 };
    int original_fd, copy_fd = -1;
    bs_error cause;
    bs_status status = open_to_read(bs_step_path(step, path), &original_fd, &original, &cause);
    if (status != BS_OK)
        status = bs_fail(err, BS_WRONG_STATE, "its original must be put back first: %s", cause.message);
    else if ((status = open_to_read(bs_step_to(step, to), &copy_fd, &copy, err)) == BS_OK &&
             ((original.st_dev == copy.st_dev && original.st_ino == copy.st_ino) ||
              !have_same_bytes(original_fd, copy_fd)))
        status = bs_fail(err, BS_WRONG_STATE, "%s is no longer a copy of %s", to, path);
    bs_fs_close(original_fd);
    bs_fs_close(copy_fd);
    return status;
}

/* Both directions. */

static bs_status take(const bs_step *step, const char *run, const struct end *from, const struct end *to,
                      bs_error *err)
{
    if (step->kind == BS_STEP_MKDIR)
        return bs_volume_fd_mkdir(&step->volume->top, from->path, err);
    if (step->kind == BS_STEP_COPY)
        return copy_in(step, run, to, err);
    BS_TRY(bs_check_errno(from->result, "find", from->path, err));
    BS_TRY(expect_unchanged(step, &from->info, from->path, err));
    if (step->is_check)
        return BS_OK;
    if (step->kind == BS_STEP_UNLINK)
        return drop_second_name(from, to, err);
    if (step->kind == BS_STEP_QUARANTINE_DIRECTORY)
        BS_TRY(bs_check_errno(bs_dir_expect_no_files(from->parent.fd, from->parent.name), "move", from->path,
                              err));
    if (step->kind != BS_STEP_CHOWN)
        return give_name(from, to, step->kind == BS_STEP_LINK, err);

    struct stat info;
    int fd = open_for_owner(from, &info);
    bs_status status = fd < 0 ? bs_check_errno(fd, "open", from->path, err)
                              : give_to_owner(step, fd, &info, from->path, err);
    bs_fs_close(fd);
    return status;
}

static bs_status reverse_chown(bs_step *step, const struct end *file, bs_error *err)
{
    struct stat info;
    if (file->result == -ENOENT)
        return bs_fail(err, BS_WRONG_STATE, "%s is gone", file->path);
    int fd = file->result < 0 ? file->result : open_for_owner(file, &info);
    bs_status status =
        fd < 0 ? bs_check_errno(fd, "open", file->path, err) : give_back(step, fd, &info, file->path, err);
    bs_fs_close(fd);
    return status;
}

/* The directory that a file came from may have been removed since. */
static bs_status make_parent(bs_repair_volume *volume, struct end *end, bs_error *err)
{
    char parent[PATH_MAX];
    if (end->parent.fd >= 0 && end->parent.fd != volume->top.fd)
        return BS_OK;
    bs_path_join(parent, end->path, "");
    bs_path_up(parent);
    if (strlen(parent) > volume->top.path_length)
        BS_TRY(bs_volume_fd_make_path_unsynced(&volume->top, parent, err));
    if (end->parent.fd < 0)
        open_end(&volume->top, end);
    return BS_OK;
}

static bs_status reverse(bs_step *step, struct end *from, const struct end *to, bs_error *err)
{
    if (step->kind == BS_STEP_CHOWN)
        return reverse_chown(step, from, err);
    if (step->kind == BS_STEP_MKDIR) {
        int result =
            from->result < 0 ? from->result : bs_fs_unlink(from->parent.fd, from->parent.name, AT_REMOVEDIR);
        step->is_done = result == 0;
        return bs_check_errno(result == -ENOENT || result == -ENOTEMPTY ? 0 : result, "remove", from->path,
                              err);
    }
    if (to->result == -ENOENT || (step->kind == BS_STEP_UNLINK && from->result == 0))
        return BS_OK;
    BS_TRY(bs_check_errno(to->result, "find", to->path, err));
    if (step->kind == BS_STEP_COPY) {
        BS_TRY(bs_step_compare_copy(step, err));
        BS_TRY(bs_check_errno(bs_fs_unlink(to->parent.fd, to->parent.name, 0), "remove", to->path, err));
    } else if (step->kind == BS_STEP_LINK) {
        BS_TRY(drop_second_name(to, from, err));
    } else {
        BS_TRY(make_parent(step->volume, from, err));
        BS_TRY(give_name(to, from, step->kind == BS_STEP_UNLINK, err));
    }
    step->is_done = true;
    return BS_OK;
}

static void open_ends(const bs_step *step, struct end *from, struct end *to)
{
    from->path[0] = '\0';
    if (step->kind != BS_STEP_COPY)
        bs_step_path(step, from->path);
    bs_step_to(step, to->path);
    open_end(&step->volume->top, from);
    open_end(&step->volume->top, to);
}

static bs_status close_ends(const bs_step *step, const struct end *from, const struct end *to,
                            bs_status status)
{
    bs_volume_fd_close_parent(&step->volume->top, from->parent);
    bs_volume_fd_close_parent(&step->volume->top, to->parent);
    step->volume->needs_sync |= !step->is_check;
    return status;
}

bs_status bs_step_take(const bs_step *step, const char *run, bs_error *err)
{
    struct end from, to;
    open_ends(step, &from, &to);
    return close_ends(step, &from, &to, take(step, run, &from, &to, err));
}

bs_status bs_step_reverse(bs_step *step, bs_error *err)
{
    struct end from, to;
    open_ends(step, &from, &to);
    return close_ends(step, &from, &to, reverse(step, &from, &to, err));
}
