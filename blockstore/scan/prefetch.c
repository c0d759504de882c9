#include "scan/prefetch.h"

#include "core/disk_call.h"
#include "index/directories.h"
#include "volume/dir_signature.h"
#include "volume/disk_replica.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MAX_JOB_FILES = 384 << 10, /* To stat. They take 12 MiB, and as much again while they are sorted. */
    MAX_VOLUME_FILES = 64 << 10,
    /* The disk reads inodes 4 KiB at a time, which is at least eight of the usual sizes. So one stat fetches
     * a whole group of eight neighbours. */
    INODES_PER_GROUP = 8,
    FILES_PER_DIRECTORY = 8, /* The ratio of the limit on files to that on directories. */
    RUN_LENGTH = 4,          /* XFS reads 32 inodes at a time, which only one worker should wait for. */
};

struct file {
    uint64_t inode;
    int64_t id, genstamp;
    uint32_t directory;
    bs_file_kind kind;
};

struct run {
    bs_prefetch *prefetch;
    size_t first_directory; /* Of those that are being listed. */
    struct file *files;
    /* A hash table of the inode groups that are in `files`. A collision only causes an extra stat. */
    _Atomic uint32_t *seen_groups;
    size_t capacity;     /* Of `files` and of `seen_groups`. */
    atomic_size_t count; /* Of the files. It may pass the capacity. */
};

size_t bs_prefetch_max_files(size_t volume_count)
{
    return BS_MIN(MAX_JOB_FILES / volume_count, MAX_VOLUME_FILES);
}

bs_status bs_prefetch_add(bs_prefetch *prefetch, const char *path, bool recurses, uint64_t recorded_signature,
                          bs_error *err)
{
    if (prefetch->directories.count > prefetch->max_files / FILES_PER_DIRECTORY)
        return BS_END;
    bs_prefetch_dir *directory = BS_PUSH(&prefetch->directories);
    if (directory != NULL)
        *directory = (bs_prefetch_dir){ strdup(path), recurses, recorded_signature };
    return directory != NULL && directory->path != NULL ? BS_OK : bs_fail_memory(err);
}

void bs_prefetch_clear(bs_prefetch *prefetch)
{
    BS_EACH (bs_prefetch_dir, directory, &prefetch->directories) {
        free(directory->path);
        bs_strings_clear(&directory->subdirectories);
    }
    free(prefetch->directories.items);
    memset(&prefetch->directories, 0, sizeof prefetch->directories);
}

static bool is_first_in_group(const struct run *run, uint64_t inode)
{
    uint64_t group = inode / INODES_PER_GROUP;
    uint32_t tag = (uint32_t)(group / run->capacity) + 1;
    return atomic_exchange(&run->seen_groups[group % run->capacity], tag) != tag;
}

static bool read_names(struct run *run, size_t number, int fd)
{
    bs_prefetch_dir *directory = &run->prefetch->directories.items[number];
    bs_dir_reader reader;
    bs_dir_reader_init(&reader, fd);
    for (const struct dirent64 *entry; (entry = bs_dir_next(&reader)) != NULL;) {
        bs_block block;
        bs_file_kind kind = bs_block_parse_file_name(entry->d_name, &block);
        if (kind == BS_FILE_OTHER && entry->d_type == DT_DIR && directory->recurses &&
            !bs_strings_add(&directory->subdirectories, entry->d_name))
            return false;
        if (kind == BS_FILE_OTHER || (kind != BS_FILE_DATA && !run->prefetch->wants_metas) ||
            !is_first_in_group(run, entry->d_ino))
            continue;
        size_t slot = run->count++;
        if (slot >= run->capacity)
            break;
        run->files[slot] = (struct file){ entry->d_ino, block.id, block.genstamp, (uint32_t)number, kind };
    }
    return true;
}

static bs_status list_directory(void *payload, size_t index, bs_error *err)
{
    struct run *run = payload;
    size_t number = run->first_directory + index;
    bs_prefetch_dir *directory = &run->prefetch->directories.items[number];
    struct stat info;
    if (run->count >= run->prefetch->max_files)
        return BS_END;
    int fd = bs_fs_open(run->prefetch->root_fd, directory->path[0] != '\0' ? directory->path : ".",
                        O_RDONLY | O_DIRECTORY, 0);
    bool is_skipped = fd < 0 || (directory->recorded_signature != 0 && bs_fs_stat(fd, "", &info, 0) == 0 &&
                                 bs_dir_signature(&info) == directory->recorded_signature);
    directory->is_done = is_skipped || read_names(run, number, fd);
    bs_fs_close(fd);
    return directory->is_done ? BS_OK : bs_fail_memory(err);
}

static bs_status add_subdirectories(bs_prefetch *prefetch, size_t number, bs_error *err)
{
    bs_prefetch_dir parent = prefetch->directories.items[number];
    bs_strings_sort_numerically(&parent.subdirectories);
    BS_EACH (char *, name, &parent.subdirectories) {
        char path[PATH_MAX];
        bs_path_join(path, parent.path, *name);
        if (strlen(path) <= BS_MAX_DIRECTORY_PATH)
            BS_TRY(bs_prefetch_add(prefetch, path, true, 0, err));
    }
    return BS_OK;
}

/* One level of the tree at a time. */
static bs_status list_directories(struct run *run, bs_error *err)
{
    bs_prefetch *prefetch = run->prefetch;
    while (run->first_directory < prefetch->directories.count && run->count < prefetch->max_files) {
        size_t end = prefetch->directories.count;
        BS_TRY(bs_for_each_request(prefetch->job, prefetch->volume, end - run->first_directory, 1,
                                   list_directory, run, err));
        for (; run->first_directory < end; run->first_directory++) {
            bs_status status = add_subdirectories(prefetch, run->first_directory, err);
            BS_TRY(status == BS_END ? BS_OK : status);
        }
    }
    return BS_OK;
}

static bs_status stat_file(void *payload, size_t index, bs_error *err)
{
    (void)err;
    const struct run *run = payload;
    const struct file *file = &run->files[index];
    char name[BS_BLOCK_NAME_SIZE], path[PATH_MAX];
    struct stat info;
    bs_path_join(path, run->prefetch->directories.items[file->directory].path,
                 bs_block_file_name(&(bs_block_file){ file->id, file->genstamp, file->kind }, name));
    bs_fs_stat(run->prefetch->root_fd, path, &info, AT_SYMLINK_NOFOLLOW);
    return BS_OK;
}

static int compare_inodes(const void *left, const void *right)
{
    return BS_COMPARE(((const struct file *)left)->inode, ((const struct file *)right)->inode);
}

bs_status bs_prefetch_run(bs_prefetch *prefetch, bs_error *err)
{
    /* The directories that are being listed when the limit is reached need some room past it. An odd number
     * spreads the file system's inode ranges, which begin at powers of two, over the slots. */
    struct run run = { prefetch, .capacity = (prefetch->max_files + prefetch->max_files / 4) | 1 };
    /* malloc() would keep this much for each thread that has ever prefetched. */
    size_t size = run.capacity * (sizeof *run.files + sizeof *run.seen_groups);
    if ((run.files = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) ==
        MAP_FAILED)
        return bs_fail_memory(err);
    run.seen_groups = (void *)(run.files + run.capacity);
    bs_status status = list_directories(&run, err);
    size_t count = BS_MIN(run.count, run.capacity);
    if (status == BS_OK && count > 0) {
        qsort(run.files, count, sizeof *run.files, compare_inodes);
        status =
            bs_for_each_request(prefetch->job, prefetch->volume, count, RUN_LENGTH, stat_file, &run, err);
    }
    munmap(run.files, size);
    return status;
}
