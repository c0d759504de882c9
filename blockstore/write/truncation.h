/* A truncation makes a pair end at a given length, and makes the files safe to change in place.
 *
 * A file with other hard links is copied. So is a meta whose last CRC changes, so that one rename switches
 * from the old length to the new. If there is space, the meta is also copied whenever the replica shrinks, so
 * that an open reader keeps its CRCs and cannot mistake later bytes for the old ones. The copies are the step
 * most likely to fail, so they are made first, in tmp/, while the replica is untouched. */
#ifndef BS_WRITE_TRUNCATION_H
#define BS_WRITE_TRUNCATION_H

#include "write/files.h"

typedef struct bs_truncation {
    int64_t length;
    uint32_t tail_crc; /* Of the partial last chunk that is kept, or 0. */
    bool crc_changes;
    bs_write_dir *tmp; /* Has an active write, or is NULL. */
    struct bs_file_copy {
        int fd; /* Negative when there is no copy. */
        char path[PATH_MAX];
    } data, meta;
} bs_truncation;

/* Starts a truncation, and changes no file. The pair's length must be the length that its CRCs cover. Errors:
 * BS_CORRUPT if the last chunk to keep fails its CRC, since bad data must never get a new CRC. */
bs_status bs_truncation_check(bs_truncation *truncation, const bs_write_files *files, int64_t length,
                              bs_error *err);
/* Makes the copies. Call bs_truncation_end() afterwards, even after a failure. */
bs_status bs_truncation_prepare(bs_truncation *truncation, const bs_write_files *files, bs_error *err);
/* Shortens the files, or replaces them by the copies. They must have left finalized/. */
bs_status bs_truncation_apply(bs_truncation *truncation, bs_write_files *files, bs_error *err);
/* Deletes any unused copy, and returns `status`. */
bs_status bs_truncation_end(bs_truncation *truncation, bs_status status);
/* Prepares, applies and ends a truncation of files that are in rbw/ already. */
bs_status bs_truncation_run(bs_truncation *truncation, bs_write_files *files, bs_error *err);

/* Truncates files in rbw/ to the bytes that have valid CRCs, or to `limit` if that is less. */
bs_status bs_write_files_trim(bs_write_files *files, int64_t limit, bs_error *err);

#endif
