/* A directory of an owned volume. While a write is active in it, the store's scans leave its records alone.
 * When the last write ends, its signature is recorded, so an open after a crash lists only the directories
 * that were in use. The struct lasts as long as the dataset, and any thread may use it. */
#ifndef BS_WRITE_WRITE_DIR_H
#define BS_WRITE_WRITE_DIR_H

#include "write/dataset.h"

typedef struct bs_write_dir {
    const char *within; /* The path within the volume, and the key in the volume's `dirs`. */
    bs_owned_volume *volume;
    const bs_block_tree *tree;
    /* Stands in for its number in the index, in the bs_place of a deferred record. These count down. */
    uint32_t place_number;
    bs_dir_writes *writes;          /* In the store's write tracker. */
    _Atomic uint64_t dir_signature; /* Set when the last write ends; 0 while a write is active. */
    _Atomic bool host_writes_here;  /* The host adds files itself, so no signature may be recorded. */

    pthread_mutex_t lock;
    bool exists;
    bool index_is_current; /* The index matched when the first write began, and no write has failed. */

    /* Under the dataset's lock. A queued directory has its signature stored by the next commit. */
    bool is_queued;
    struct bs_write_dir *next_pending;
    char path[];
} bs_write_dir;

bs_status bs_write_dir_get(bs_owned_volume *volume, const bs_block_tree *tree, const char *within,
                           bs_write_dir **out, bs_error *err);
/* Gets the directory where block `id` belongs, in the pool's block tree of that kind. */
bs_status bs_write_dir_for_block(bs_owned_volume *volume, const char *pool, bs_block_tree_kind kind,
                                 int64_t id, bs_write_dir **out, bs_error *err);
/* The same, for the volume and pool of `dir`. */
bs_status bs_write_dir_sibling(const bs_write_dir *dir, bs_block_tree_kind kind, int64_t id,
                               bs_write_dir **out, bs_error *err);
void bs_write_dir_free(void *dir);

/* Call before the first change to the directory's files or records. Errors: BS_READ_ONLY. */
bs_status bs_write_dir_begin(bs_write_dir *dir, bs_error *err);
/* Creates the directory durably, if it is absent. A write must be active in it. */
bs_status bs_write_dir_create(bs_write_dir *dir, bs_error *err);
/* Call after the last change. Returns `outcome`; a failure means that files and records may disagree. */
bs_status bs_write_dir_end(bs_write_dir *dir, bs_status outcome);
/* For an active write that leaves its names unsynced. The next open lists the directory. */
void bs_write_dir_forgo_signature(bs_write_dir *dir);
/* These two make scans treat an active write as lasting longer. Neither touches the volume, or waits. */
void bs_write_dir_hold(bs_write_dir *dir);
void bs_write_dir_release(bs_write_dir *dir);

/* Each writes the absolute path of a replica's file in `dir`, and returns `out`. */
char *bs_write_dir_data_path(const bs_write_dir *dir, int64_t id, char out[PATH_MAX]);
char *bs_write_dir_meta_path(const bs_write_dir *dir, const bs_block *block, char out[PATH_MAX]);

/* Fails with BS_EXISTS if the directory has a data file of that id. */
bs_status bs_write_dir_expect_absent(const bs_write_dir *dir, int64_t id, bs_error *err);
/* The same for the directory in finalized/ where the block belongs, on the volume of `dir`. */
bs_status bs_write_dir_expect_not_finalized(const bs_write_dir *dir, int64_t id, bs_error *err);

#endif
