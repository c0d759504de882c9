/* The survey covers the parts of a volume that a scan does not. It looks for `wrong-owner` in the directories
 * above the block trees, for `outside` in the folders beside them, and for lost halves in lost+found. */
#include "base/worker.h"
#include "check/check.h"
#include "check/lost_found.h"
#include "core/disk_call.h"

#include <errno.h>
#include <string.h>

#define LOST_FOUND "lost+found"

/* Other programs may keep millions of files on the disk. So a folder is searched only until its first block
 * file, and only a little way into directories whose names are not Hadoop's or fsck's. */
enum {
    MAX_DIRECTORIES = 5000,
    MAX_FOREIGN_DIRECTORIES = 32, /* On each volume. */
    MAX_FOREIGN_DEPTH = 2,
    MAX_FOREIGN_ENTRIES = 4096,
};

/* It runs guarded, so this holds all its memory. Directories are in the form that a finding has. */
struct survey {
    bs_job *job;
    bs_check *check; /* NULL for bs_report_outside_files(). */
    const bs_tracked_volume *volume;
    const bs_catalog *catalog;
    bs_strings above_trees, folders, queue;
    int foreign_directories;
    bs_lost_found lost_found;
};

static char *absolute(const struct survey *survey, const char *directory, char out[PATH_MAX])
{
    bs_finding_data where = bs_finding_in(survey->volume, directory);
    return bs_finding_directory(&where, out);
}

static bs_status add_child(bs_strings *directories, const char *parent, const char *name, bs_error *err)
{
    char path[PATH_MAX];
    return !bs_path_join(path, parent, name) || bs_strings_add(directories, path) ? BS_OK
                                                                                  : bs_fail_memory(err);
}

static bool is_before_discard(const struct survey *survey)
{
    return survey->check == NULL;
}

static void report_outside(const struct survey *survey, bs_finding_data where)
{
    where.problem = BS_PROBLEM_OUTSIDE;
    where.is_warning = !is_before_discard(survey);
    if (is_before_discard(survey) || survey->check->covers_volumes)
        bs_job_add_finding(survey->job, &where);
}

/* Usually only root can read lost+found, so a lack of permission is no finding. */
static void report_if_unread(const struct survey *survey, const char *directory, const bs_dir_reader *reader)
{
    char path[PATH_MAX];
    int errnum = reader->fd < 0 ? -reader->fd : reader->errnum;
    if (!is_before_discard(survey) || errnum == 0 || errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP)
        return;
    const char *guarded_volume = bs_worker_guard(NULL);
    if (errnum == EACCES)
        bs_log_printf(
            &survey->job->store->log, BS_LOG_WARNING,
            "no permission to search %s for block files; look there as root before you discard the disk",
            absolute(survey, directory, path));
    else
        bs_job_add_unreadable(survey->job, bs_finding_in(survey->volume, directory), errnum);
    bs_worker_guard(guarded_volume);
}

/* Returns a descriptor or a negated errno. A directory of another volume or disk counts as absent. */
static int open_outside(const struct survey *survey, const char *directory)
{
    char path[PATH_MAX];
    struct stat info;
    absolute(survey, directory, path);
    BS_EACH (const bs_volume_info, volume, &survey->catalog->volumes)
        if (volume->layout != BS_LAYOUT_PLAIN && strcmp(volume->path, path) == 0)
            return -ENOENT;
    int result = bs_fs_stat(AT_FDCWD, path, &info, AT_SYMLINK_NOFOLLOW);
    if (result == 0 && info.st_dev != survey->volume->layout.device)
        return -ENOENT;
    return result < 0 ? result : bs_fs_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

static bool is_foreign(const char *directory)
{
    const char *name = bs_path_name(directory);
    return !bs_is_layout_name(name) && strcmp(name, LOST_FOUND) != 0 && name[0] != '#' &&
           name[strspn(name, "0123456789")] != '\0';
}

static size_t depth_below(const char *directory, const char *top)
{
    size_t depth = 0;
    for (const char *next = directory + strlen(top); *next != '\0'; next++)
        depth += *next == '/';
    return depth;
}

/* The search of one folder. */
struct search {
    const char *top;
    bool wants_halves;   /* It goes on past the first block file. */
    bool takes_nameless; /* A file that is named after its inode counts as a block file. */
    char example[PATH_MAX];
};

static bool is_done(const struct search *search)
{
    return search->example[0] != '\0' && !search->wants_halves;
}

static bs_status search_directory(struct survey *survey, struct search *search, const char *directory,
                                  bs_error *err)
{
    bool is_limited = is_foreign(directory) && !search->wants_halves;
    if (is_limited && (depth_below(directory, search->top) > MAX_FOREIGN_DEPTH ||
                       survey->foreign_directories++ >= MAX_FOREIGN_DIRECTORIES))
        return BS_OK;
    bs_dir_reader reader;
    bs_dir_reader_init(&reader, open_outside(survey, directory));
    bs_status status = BS_OK;
    const struct dirent64 *entry;
    for (size_t left = is_limited ? MAX_FOREIGN_ENTRIES : SIZE_MAX;
         reader.fd >= 0 && left > 0 && status == BS_OK && !is_done(search) &&
         (entry = bs_dir_next(&reader)) != NULL;
         left--) {
        bs_block block;
        if (entry->d_type == DT_DIR && survey->queue.count < MAX_DIRECTORIES)
            status = add_child(&survey->queue, directory, entry->d_name, err);
        if (entry->d_type != DT_REG)
            continue;
        if (search->example[0] == '\0' && (bs_block_parse_file_name(entry->d_name, &block) != BS_FILE_OTHER ||
                                           (search->takes_nameless && bs_is_inode_number(entry->d_name))))
            bs_path_join(search->example, bs_path_within(directory, search->top), entry->d_name);
        if (search->wants_halves)
            status = bs_lost_found_offer(&survey->lost_found, reader.fd, directory, entry->d_name, err);
    }
    bs_fs_close(reader.fd);
    report_if_unread(survey, directory, &reader);
    return status;
}

static bs_status search_folder(struct survey *survey, const char *top, bs_error *err)
{
    bool is_lost_found = strcmp(bs_path_name(top), LOST_FOUND) == 0;
    struct search search = { top, .wants_halves = is_lost_found && survey->lost_found.wanted->count > 0,
                             .takes_nameless = is_lost_found && is_before_discard(survey) };
    bs_strings_clear(&survey->queue);
    BS_TRY(add_child(&survey->queue, top, "", err));
    for (size_t i = 0; i < survey->queue.count && !is_done(&search); i++)
        BS_TRY(search_directory(survey, &search, survey->queue.items[i], err));
    bs_finding_data where = bs_finding_in(survey->volume, top);
    where.example = search.example;
    if (search.example[0] != '\0')
        report_outside(survey, where);
    return BS_OK;
}

/* `name` is NULL for the directory itself. */
static bs_status check_owner_of(const struct survey *survey, const char *directory, const char *name,
                                mode_t needed, bs_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    bs_finding_data where = bs_finding_in(survey->volume, directory);
    where.name = name;
    return !is_before_discard(survey) && survey->check->covers_volumes && survey->volume->layout.owner != 0 &&
                   bs_fs_stat(AT_FDCWD, bs_finding_path(&where, path), &info, 0) == 0
               ? bs_check_owner(survey->check, survey->volume, where, &info, needed, err)
               : BS_OK;
}

static bs_status survey_entry(struct survey *survey, const char *directory, const struct dirent64 *entry,
                              bs_error *err)
{
    char path[PATH_MAX];
    bs_finding_data where = bs_finding_in(survey->volume, directory);
    /* A DataNode opens these two for writing when it starts. */
    if (strcmp(entry->d_name, "VERSION") == 0 || strcmp(entry->d_name, BS_LOCK_NAME) == 0)
        return check_owner_of(survey, directory, entry->d_name, S_IRUSR | S_IWUSR, err);
    if (entry->d_type == DT_REG) {
        where.name = entry->d_name;
        where.has_block = bs_block_parse_file_name(entry->d_name, &where.block) != BS_FILE_OTHER;
        if (where.has_block)
            report_outside(survey, where);
        return BS_OK;
    }
    bs_path_join(path, directory, entry->d_name);
    bs_directory_role role = bs_layout_role_of(&survey->volume->layout, path);
    if (role == BS_ROLE_ABOVE_TREES)
        return add_child(&survey->above_trees, path, "", err);
    bool is_searched = role == BS_ROLE_OUTSIDE || (role == BS_ROLE_OURS && is_before_discard(survey));
    return is_searched && entry->d_type == DT_DIR ? add_child(&survey->folders, path, "", err) : BS_OK;
}

static bs_status survey_above_trees(struct survey *survey, const char *directory, bs_error *err)
{
    char path[PATH_MAX];
    BS_TRY(check_owner_of(survey, directory, NULL, S_IRWXU, err));
    bs_dir_reader reader;
    bs_dir_reader_init(&reader,
                       bs_fs_open(AT_FDCWD, absolute(survey, directory, path), O_RDONLY | O_DIRECTORY, 0));
    bs_status status = BS_OK;
    for (const struct dirent64 *entry;
         reader.fd >= 0 && status == BS_OK && (entry = bs_dir_next(&reader)) != NULL;)
        status = survey_entry(survey, directory, entry, err);
    bs_fs_close(reader.fd);
    report_if_unread(survey, directory, &reader);
    return status;
}

/* A volume is often a directory some levels below its mount point, and lost+found lies at that point. */
static bs_status add_lost_found_above(struct survey *survey, bs_error *err)
{
    const bs_layout *layout = &survey->volume->layout;
    char path[PATH_MAX], mount_point[PATH_MAX] = "";
    struct stat info;
    stpcpy(path, layout->path);
    while (bs_path_up(path) && bs_fs_stat(AT_FDCWD, path, &info, 0) == 0 && info.st_dev == layout->device)
        stpcpy(mount_point, path);
    return mount_point[0] != '\0' ? add_child(&survey->folders, mount_point, LOST_FOUND, err) : BS_OK;
}

static bs_status survey_volume(void *surveys, size_t index, bs_error *err)
{
    struct survey *survey = (struct survey *)surveys + index;
    if (survey->volume->layout.version.layout ==
        BS_LAYOUT_PLAIN) /* A scan covers all of it but lost+found. */
        return is_before_discard(survey) ? search_folder(survey, LOST_FOUND, err) : BS_OK;
    BS_TRY(add_child(&survey->above_trees, "", "", err));
    for (size_t i = 0; i < survey->above_trees.count; i++)
        BS_TRY(survey_above_trees(survey, survey->above_trees.items[i], err));
    bs_strings_sort_numerically(&survey->folders);
    BS_TRY(add_lost_found_above(survey, err));
    BS_EACH (char *, folder, &survey->folders)
        BS_TRY(search_folder(survey, *folder, err));
    return bs_lost_found_match(&survey->lost_found, err);
}

static bs_status run_surveys(bs_job *job, const bs_tracked_volumes *volumes, bs_check *check,
                             const bs_half_refs *wanted, bs_error *err)
{
    bs_catalog catalog;
    BS_TRY(bs_catalog_fetch(job->store->index, &catalog, NULL, err));
    struct survey *surveys = calloc(volumes->count + 1, sizeof *surveys);
    if (surveys == NULL) {
        bs_catalog_free(&catalog);
        return bs_fail_memory(err);
    }
    for (size_t i = 0; i < volumes->count; i++) {
        const bs_tracked_volume *volume = &volumes->items[i];
        surveys[i] = (struct survey){ job, check, volume, &catalog, .lost_found = { check, volume, wanted } };
    }
    bs_status status = bs_for_each_tracked_volume(job, volumes, survey_volume, surveys, err);
    for (struct survey *survey = surveys; survey < surveys + volumes->count; survey++) {
        if (status == BS_OK)
            status = bs_lost_found_commit(&survey->lost_found, err);
        bs_lost_found_free(&survey->lost_found);
        bs_strings_clear(&survey->above_trees);
        bs_strings_clear(&survey->folders);
        bs_strings_clear(&survey->queue);
    }
    free(surveys);
    bs_catalog_free(&catalog);
    return status;
}

bs_status bs_check_survey(bs_check *check, bs_error *err)
{
    bs_half_refs wanted = { 0 };
    bs_halves_drop_lost(check->halves);
    bs_status status = bs_halves_list(check, &wanted, err);
    if (status == BS_OK)
        status = run_surveys(check->scan.job, check->scan.volumes, check, &wanted, err);
    free(wanted.items);
    return status;
}

bs_status bs_report_outside_files(bs_job *job, const bs_tracked_volumes *volumes, bs_error *err)
{
    return run_surveys(job, volumes, NULL, &(bs_half_refs){ 0 }, err);
}
