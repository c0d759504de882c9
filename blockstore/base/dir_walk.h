/* Walks a tree of directories without following links. */
#ifndef BS_BASE_DIR_WALK_H
#define BS_BASE_DIR_WALK_H

#include "base/file.h"

enum {
    BS_MAX_WALK_DEPTH = 64 /* Each level takes a descriptor, and 36 KiB of stack. */
};

typedef struct bs_dir_walk_entry {
    int directory_fd;
    const char *name;
    const char *path; /* Begins with the path that the walk was given. */
    bool is_directory;
} bs_dir_walk_entry;

/* Returns 0 to go on, or a negated errno to end the walk with. */
typedef int bs_dir_walk_fn(void *payload, const bs_dir_walk_entry *entry);

/* Visits all that lies beneath the directory `name` in `at`, a directory after its contents. Returns 0 or a
 * negated errno. */
int bs_dir_walk(int at, const char *name, const char *path, bs_dir_walk_fn *visit, void *payload);

/* The same for two common visits. The first gives -ENOTEMPTY if the tree holds anything but directories. The
 * second deletes all but the directory itself. */
int bs_dir_expect_no_files(int at, const char *name);
int bs_dir_empty(int at, const char *name);

#endif
