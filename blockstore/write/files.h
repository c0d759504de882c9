/* A replica's two files, open for writing. A write must be active in each directory that a call changes. */
#ifndef BS_WRITE_FILES_H
#define BS_WRITE_FILES_H

#include "block/synced_tail.h"
#include "index/record.h"
#include "write/dataset.h"

typedef struct bs_write_files {
    bs_write_dir *dir;
    bs_block block; /* The caller keeps the length up to date. */
    bs_pair pair;
    pthread_mutex_t *view; /* The block lock's, which a move holds while it renames. */
    char data_path[PATH_MAX], meta_path[PATH_MAX];
} bs_write_files;

/* Close files->pair after either call, even a failed one. A failed create leaves no file behind, and a good
 * one a meta of `meta_size` bytes: the header, and at most one zero. The open fails with BS_CORRUPT if a file
 * is gone or the meta's header is bad. */
bs_status bs_write_files_create(bs_write_files *files, bs_write_dir *dir, bs_block block,
                                bs_meta_header header, size_t meta_size, bs_error *err);
bs_status bs_write_files_open(bs_write_files *files, bs_write_dir *dir, bs_block block, bs_error *err);

/* Stats both files again, and sets the pair's length to the size of the data. */
bs_status bs_write_files_stat(bs_write_files *files, bs_error *err);

/* Makes a record of the files as they are now, with no history. */
bs_status bs_write_files_record(const bs_write_files *files, bs_record *out, bs_error *err);

/* The directories that a move syncs. The old one is needed if the old names may be durable. */
typedef enum bs_move_syncs {
    BS_SYNC_NEITHER,
    BS_SYNC_NEW,
    BS_SYNC_BOTH,
} bs_move_syncs;

/* Renames the files to another directory or genstamp, and tries to undo that on failure. */
bs_status bs_write_files_move(bs_write_files *files, bs_write_dir *to, int64_t genstamp, bs_move_syncs syncs,
                              bs_error *err);

/* Copies a range to the same place in the file at `path`. */
bs_status bs_fd_copy(int from, int to, const char *path, int64_t offset, int64_t size, bs_error *err);

/* A truncation makes a pair end at a given length, and makes the files safe to change in place.
 *
 * A file with other hard links is copied. So is a meta whose last CRC changes, so that one rename switches
 * from the old length to the new. If there is space, the meta is also copied whenever the replica shrinks, so
 * that an open reader keeps its CRCs and cannot mistake later bytes for the old ones. The copies are the step
 * most likely to fail, so they are made first, in tmp/, while the replica is untouched. */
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
/* The last three in turn, for files that are in rbw/ already. */
bs_status bs_truncation_run(bs_truncation *truncation, bs_write_files *files, bs_error *err);

/* Lowers the pair's length to the bytes that have valid CRCs, after a crash or a failed write. */
bs_status bs_write_files_find_valid_length(bs_write_files *files, bs_error *err);
/* Truncates files in rbw/ to that valid length, or to `limit` if `limit` is less. */
bs_status bs_write_files_trim(bs_write_files *files, int64_t limit, bs_error *err);

/* During a rolling upgrade, keeps the files that a rollback needs in the pool's trash/. Either file may be
 * absent. A temporary replica is not kept, and a dry run only checks the path to trash/.
 *
 * A DataNode renames the two files there. We make hard links instead, and sync them before the replica is
 * deleted or shortened, so a crash never leaves half a pair as the only copy. A file with a second link is
 * never changed in place (see bs_truncation), so the links keep the old bytes.
 *
 * trash/ has room for one version of a block. A rollback returns to the time before the upgrade, so the first
 * version that was put there stays. */
bs_status bs_trash_keep(const bs_write_dir *dir, const bs_block *block, bs_error *err);

#endif
