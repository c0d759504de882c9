/* Paths, small files and directories, on top of base/fs.h. */
#ifndef BS_BASE_FILE_H
#define BS_BASE_FILE_H

#include "base/error.h"
#include "base/fs.h"

#include <dirent.h>

/* "directory/name", or either alone when the other is "". False when it does not fit. */
bool bs_path_join(char out[PATH_MAX], const char *directory, const char *name);
/* Returns the part after the last slash. */
const char *bs_path_name(const char *path);
uint64_t bs_path_hash(const char *path);
/* Returns `path` relative to `top`: "" for `top` itself, and NULL for a path outside `top`. */
const char *bs_path_within(const char *path, const char *top);
/* Cuts an absolute path to its parent. False at the root. */
bool bs_path_up(char *path);
/* Resolves the longest prefix of `path` that exists, and appends the rest unchanged. */
bs_status bs_path_absolute(const char *path, char out[PATH_MAX], bs_error *err);

/* The whole of a regular file, with a NUL after it, for the caller to free().
 * BS_NOT_FOUND when it is absent, BS_LIMIT past `max_size` bytes. */
bs_status bs_file_load(const char *path, size_t max_size, char **data, size_t *size, bs_error *err);

/* Where on its disk a file begins, or 0 if that cannot be told. */
int64_t bs_file_disk_offset(const char *path);

/* Like mkdir -p, and durable. */
bs_status bs_dir_create(const char *path, mode_t mode, bs_error *err);
/* Returns a negated errno on failure. */
int bs_dir_sync(int at, const char *path);

/* Reads an open directory. Start with { .fd = fd }, or with bs_dir_reader_init(). */
typedef struct bs_dir_reader {
    int fd;
    int errnum; /* Why the listing ended early, or 0. */
    size_t position, size;
    _Alignas(struct dirent64) char buffer[32768];
} bs_dir_reader;

/* Saves zeroing the buffer. */
void bs_dir_reader_init(bs_dir_reader *reader, int fd);

/* The next entry other than "." and "..", or NULL. Its d_type is never DT_UNKNOWN. */
const struct dirent64 *bs_dir_next(bs_dir_reader *reader);

#endif
