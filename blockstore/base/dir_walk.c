#include "base/dir_walk.h"

#include <errno.h>

static int walk(int at, const char *name, const char *path, bs_dir_walk_fn *visit, void *payload, int depth)
{
    char inner[PATH_MAX];
    bs_dir_reader reader;
    if (depth > BS_MAX_WALK_DEPTH)
        return -ENAMETOOLONG;
    bs_dir_reader_init(&reader, bs_fs_open(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0));
    int result = reader.fd < 0 ? reader.fd : 0;
    for (const struct dirent64 *found; result == 0 && (found = bs_dir_next(&reader)) != NULL;) {
        bs_dir_walk_entry entry = { reader.fd, found->d_name, inner, found->d_type == DT_DIR };
        if (!bs_path_join(inner, path, entry.name))
            result = -ENAMETOOLONG;
        else if (!entry.is_directory ||
                 (result = walk(reader.fd, entry.name, inner, visit, payload, depth + 1)) == 0)
            result = visit(payload, &entry);
    }
    bs_fs_close(reader.fd);
    return result != 0 ? result : -reader.errnum;
}

int bs_dir_walk(int at, const char *name, const char *path, bs_dir_walk_fn *visit, void *payload)
{
    return walk(at, name, path, visit, payload, 0);
}

static int refuse_file(void *payload, const bs_dir_walk_entry *entry)
{
    (void)payload;
    return entry->is_directory ? 0 : -ENOTEMPTY;
}

int bs_dir_expect_no_files(int at, const char *name)
{
    return bs_dir_walk(at, name, "", refuse_file, NULL);
}

static int delete_entry(void *payload, const bs_dir_walk_entry *entry)
{
    (void)payload;
    return bs_fs_unlink(entry->directory_fd, entry->name, entry->is_directory ? AT_REMOVEDIR : 0);
}

int bs_dir_empty(int at, const char *name)
{
    return bs_dir_walk(at, name, "", delete_entry, NULL);
}
