/* bs_repair_undo(). A DataNode may have run since the repair, and appended to a replica, deleted it or made
 * another at an old path. So a block's steps are reversed only if all of them can be. Taking a copy out of
 * the quarantine does not depend on the copy that was kept, so the two are undone separately. */
#include "repair/journal.h"
#include "repair/quarantine.h"
#include "repair/rows.h"

#include <errno.h>
#include <string.h>

struct undo {
    bs_repair *repair;
    const char *run;
    bs_steps steps;
    bs_strings journals; /* The steps point into these. */
};

typedef struct group {
    bs_step *items;
    size_t count;
} group;

static bool moves_kept_pair(const bs_step *step)
{
    return step->kind >= BS_STEP_DISPLACE && step->kind <= BS_STEP_UNLINK;
}

static bool moves_to_quarantine(const bs_step *step)
{
    return step->kind == BS_STEP_DISPLACE || step->kind >= BS_STEP_QUARANTINE;
}

/* Whether the file that has the step's old name now is one that the undo will move away first. */
static bool will_be_vacated(const group *steps, const bs_step *displaced)
{
    BS_EACH (const bs_step, step, steps)
        if (moves_kept_pair(step) && !step->is_skipped && strcmp(step->to_name, displaced->name) == 0)
            return true;
    return false;
}

/* Gives an inode number of 0 for a path that does not exist. */
static bs_status stat_if_present(const bs_step *step, const char *path, struct stat *out, bs_error *err)
{
    int result = bs_volume_fd_stat(&step->volume->top, path, out);
    if (result == -ENOENT)
        out->st_ino = 0;
    return bs_check_errno(result == -ENOENT ? 0 : result, "look for", path, err);
}

/* Errors: BS_WRONG_STATE unless the names are as they were before the step, after it, or in between. */
static bs_status expect_reversible(const group *steps, const bs_step *step, bs_error *err)
{
    char path[PATH_MAX], to[PATH_MAX];
    struct stat old, new;
    BS_TRY(stat_if_present(step, bs_step_to(step, to), &new, err));
    if (step->kind == BS_STEP_COPY)
        return new.st_ino != 0 ? bs_step_compare_copy(step, err) : BS_OK;
    BS_TRY(stat_if_present(step, bs_step_path(step, path), &old, err));
    if (new.st_ino == 0)
        return old.st_ino != 0 ? BS_OK : bs_fail(err, BS_WRONG_STATE, "%s is gone", to);
    if (!moves_to_quarantine(step) && new.st_size != step->file.size)
        return bs_fail(err, BS_WRONG_STATE, "%s has changed since the repair", to);
    bool is_linked = old.st_ino == new.st_ino && (step->kind == BS_STEP_LINK || step->kind == BS_STEP_UNLINK);
    if (old.st_ino != 0 && !is_linked && !(step->kind == BS_STEP_DISPLACE && will_be_vacated(steps, step)))
        return bs_fail(err, BS_WRONG_STATE, "another file has the name %s", path);
    return BS_OK;
}

/* While a displaced file is not in the quarantine, nothing has moved in, and the names there are not ours. */
static bs_status skip_moves_not_taken(const group *steps, bs_error *err)
{
    char to[PATH_MAX];
    struct stat info = { .st_ino = 1 };
    BS_EACH (const bs_step, step, steps)
        if (step->kind == BS_STEP_DISPLACE && info.st_ino != 0)
            BS_TRY(stat_if_present(step, bs_step_to(step, to), &info, err));
    BS_EACH (bs_step, step, steps)
        step->is_skipped |= info.st_ino == 0 && moves_kept_pair(step) && step->kind != BS_STEP_DISPLACE;
    return BS_OK;
}

static bs_status check_group(const group *steps, bs_error *err)
{
    BS_TRY(skip_moves_not_taken(steps, err));
    BS_EACH (const bs_step, step, steps)
        if (!step->is_skipped)
            BS_TRY(expect_reversible(steps, step, err));

    return BS_OK;
}

static void fail_group(const struct undo *undo, bs_step *step, const bs_error *cause)
{
    bs_steps_fail_group(&undo->steps, step, bs_repair_intern(undo->repair, cause->message),
                        cause->status == BS_WRONG_STATE);
}

/* Checks each group whose steps are of the kinds `first` to `last`. */
static void check_groups(const struct undo *undo, bs_step_kind first, bs_step_kind last)
{
    for (size_t start = 0, end = 0; start < undo->steps.count; start = end) {
        bs_step *step = &undo->steps.items[start];
        bs_error cause;
        while (end < undo->steps.count && undo->steps.items[end].group == step->group)
            end++;
        if (step->kind >= first && step->kind <= last &&
            check_group(&(group){ step, end - start }, &cause) != BS_OK)
            fail_group(undo, step, &cause);
    }
}

static bs_status reverse_steps(const struct undo *undo, bs_step_kind kind, bs_error *err)
{
    if (kind >= BS_STEP_UNLINK)
        check_groups(undo, kind == BS_STEP_UNLINK ? BS_STEP_DISPLACE : kind, kind);
    for (size_t i = undo->steps.count; i-- > 0;) {
        bs_step *step = &undo->steps.items[i];
        bs_error cause;
        if (step->kind != kind || step->failure != NULL || step->is_skipped)
            continue;
        if (bs_step_reverse(step, &cause) != BS_OK)
            fail_group(undo, step, &cause);
        else
            step->is_skipped = !step->is_done;
    }
    return bs_repair_sync(undo->repair, err);
}

static const char *reason_for(bs_repair *repair, const bs_step *step)
{
    if (step->kind == BS_STEP_MKDIR || step->kind == BS_STEP_UNLINK)
        return NULL;
    if (step->kind == BS_STEP_CHOWN)
        return bs_repair_format(repair, "it had user %u and mode %04o", step->file.user, step->file.mode);
    return step->kind == BS_STEP_COPY ? "the repair made this copy, and the original has the same bytes"
                                      : "it was there before the repair";
}

/* Renumbers the groups across the volumes, and splits each into the parts that are undone separately. */
static void describe_steps(const struct undo *undo)
{
    bs_step previous = { 0 };
    uint32_t number = 0;
    BS_EACH (bs_step, step, &undo->steps) {
        bs_block block;
        number += step->volume != previous.volume || step->group != previous.group ||
                  (step->kind != previous.kind && !(moves_kept_pair(step) && moves_kept_pair(&previous)));
        previous = *step;
        step->group = number;
        step->reason = reason_for(undo->repair, step);
        const char *name = bs_path_name(moves_kept_pair(step) ? step->to_name : step->name);
        step->has_id = bs_block_parse_file_name(name, &block) != BS_FILE_OTHER;
        step->id = step->has_id ? block.id : 0;
    }
}

static bs_status count_files(const bs_repair_volume *volume, const char *run, int64_t *out, bs_error *err)
{
    char path[PATH_MAX];
    bs_repair_run totals = { 0 };
    int result = bs_run_count(volume->run_fd, ".", &totals);
    *out = totals.files;
    return bs_check_errno(result, "list", bs_run_path(volume, run, "", path), err);
}

/* A run has no journal if it was cut short before its first step, or while it was being deleted. */
static bs_status load_journal(struct undo *undo, bs_repair_volume *volume, bs_error *err)
{
    int64_t files;
    BS_TRY(bs_run_open(volume, undo->run, err));
    if (volume->run_fd < 0)
        return BS_OK;
    char **text = BS_PUSH(&undo->journals);
    if (text == NULL)
        return bs_fail_memory(err);
    bs_status status = bs_journal_load(volume, undo->run, text, &undo->steps, err);
    if (status != BS_NOT_FOUND)
        return status;
    BS_TRY(count_files(volume, undo->run, &files, err));
    return files == 0 ? BS_OK
                      : bs_fail_hint(err, BS_CORRUPT, "if it was being purged, purge it again",
                                     "run %s holds files on %s, but no journal", undo->run, volume->path);
}

static bs_status delete_if_undone(const struct undo *undo, bs_repair_volume *volume, bs_error *err)
{
    char path[PATH_MAX];
    int64_t files;
    BS_EACH (const bs_step, step, &undo->steps)
        if (step->volume == volume && step->failure != NULL)
            return BS_OK;
    BS_TRY(count_files(volume, undo->run, &files, err));
    if (files == 0)
        return bs_run_delete(volume, undo->run, err);
    bs_repair_report(
        undo->repair,
        &(bs_repair_row){ .is_warning = true,
                          .path = bs_run_path(volume, undo->run, "", path),
                          .reason = "it is kept, since it holds files that its journal does not list" },
        false);
    return BS_OK;
}

static bs_status undo_run(struct undo *undo, bs_error *err)
{
    bs_repair *repair = undo->repair;
    BS_EACH (bs_repair_volume, volume, &repair->volumes)
        if (volume->lock_fd >= 0)
            BS_TRY(load_journal(undo, volume, err));
    describe_steps(undo);
    BS_TRY(bs_repair_check_limits(repair, err));

    BS_TRY(bs_repair_remove_caches(repair, err));
    BS_EACH (bs_repair_volume, volume, &repair->volumes) {
        char path[PATH_MAX];
        if ((volume->needs_sync = volume->run_fd >= 0)) /* A repair that was killed has not synced. */
            BS_TRY(bs_volume_fd_unlink(&volume->top, bs_run_path(volume, undo->run, BS_RUN_COMPLETE, path),
                                       err));
    }
    bs_status status = bs_repair_sync(repair, err);
    for (bs_step_kind kind = BS_STEP_KINDS; status == BS_OK && kind > 0; kind--)
        status = reverse_steps(undo, kind - 1, err);
    BS_EACH (bs_step, step, &undo->steps)
        step->is_skipped |= !step->is_done && step->failure == NULL;
    bs_repair_report_steps(repair, &undo->steps, true);
    BS_TRY(status);

    BS_EACH (bs_repair_volume, volume, &repair->volumes)
        if (volume->run_fd >= 0)
            BS_TRY(delete_if_undone(undo, volume, err));
    return BS_OK;
}

static bs_status lock_and_undo(bs_repair *repair, bs_error *err)
{
    struct undo undo = { repair, repair->summary.run };
    bs_status status = bs_run_choose_existing(repair, err);
    bs_repair_report_findings(repair, true);
    BS_TRY(status);
    BS_TRY(bs_repair_lock_volumes(repair, err));
    status = undo_run(&undo, err);
    free(undo.steps.items);
    bs_strings_clear(&undo.journals);
    return status;
}

bs_status bs_repair_undo(bs_store *store, const bs_repair_options *options, bs_repair_summary *summary,
                         bs_error *err)
{
    return bs_repair_call(store, options, lock_and_undo, summary, err);
}
