/* A replica's two files, open for writing. A write must be active in each directory that a call changes. */
#ifndef BS_WRITE_FILES_H
#define BS_WRITE_FILES_H

#include "block/synced_tail.h"
#include "index/record.h"
#include "write/write_dir.h"

typedef struct bs_write_files {
    bs_write_dir *dir;
    bs_block block; /* The caller keeps the length up to date. */
    bs_pair pair;
    pthread_mutex_t *reader_mutex; /* The block lock's, which a move holds while it renames. */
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

/* Lowers the pair's length to the bytes that have valid CRCs, after a crash or a failed write. */
bs_status bs_write_files_find_valid_length(bs_write_files *files, bs_error *err);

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

#endif
