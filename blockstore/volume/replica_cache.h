/* The two caches that let a starting DataNode skip its walk and its `du` of a pool. Both lie in the pool's
 * `current`.
 *
 * - `replicas` is a block report (block/report_format.h). While its mtime is recent, it replaces the walk of
 *   finalized/ and rbw/. A finalized entry is trusted with no look at its files. Of any other entry only the
 *   id and the genstamp count, and the length comes from the files in rbw/. An unlisted replica stays
 *   unknown, and duplicates are not resolved. The DataNode deletes the file once it has looked at it. With
 *   dfs.datanode.replica.cache.root.dir it lies under that root, at the real path of `current`.
 *
 * - `dfsUsed` is "<bytes> <epoch ms>". While that time is recent, it replaces a `du` of the pool.
 *
 * In this file `finalized` is the pool's tree of that kind, and `cache_root` is the setting above, or "". */
#ifndef BS_VOLUME_REPLICA_CACHE_H
#define BS_VOLUME_REPLICA_CACHE_H

#include <blockstore/conf.h>

#include "block/report_format.h"
#include "volume/layout.h"

enum {
    BS_MAX_REPLICA_CACHE_SIZE = 128 << 20 /* About ten million replicas. */
};

typedef struct bs_cache_settings {
    char root[PATH_MAX];
    int64_t expiry_ms; /* Of `replicas`. */
} bs_cache_settings;

/* `conf` may be NULL. */
bs_status bs_cache_settings_read(const bs_conf *conf, bs_cache_settings *out, bs_error *err);

/* Whether a DataNode keeps caches for this tree: it is the finalized/ of a pool. */
bool bs_block_tree_has_caches(const bs_block_tree *tree);

typedef struct bs_replica_cache {
    char path[PATH_MAX];
    struct stat info;
    char *bytes;                /* For the caller to free(). NULL after any error. */
    bs_report_decoder replicas; /* A DataNode ignores those that are TEMPORARY. */
} bs_replica_cache;

/* Loads the `replicas` that a DataNode would trust if it started now. It may run guarded.
 * Errors: BS_NOT_FOUND, with `err` untouched, if the DataNode would walk instead, since the file is absent,
 * has expired, is malformed or lists nothing; BS_LIMIT; BS_IO. `out->path` is set for all three. */
bs_status bs_replica_cache_load(const bs_layout *volume, const bs_block_tree *finalized,
                                const bs_cache_settings *settings, bs_replica_cache *out, bs_error *err);

/* Each replaces a cache atomically, with a file of the volume's owner. Hold the volume's lock. */
bs_status bs_replica_cache_write(const bs_layout *volume, const bs_volume_fd *top,
                                 const bs_block_tree *finalized, const char *cache_root,
                                 const bs_output *report, bs_error *err);
bs_status bs_usage_cache_write(const bs_layout *volume, const bs_volume_fd *top,
                               const bs_block_tree *finalized, int64_t used_bytes, bs_error *err);

/* Durably removes both caches of every pool, inside the volume and under the root. */
bs_status bs_caches_remove(const bs_layout *volume, const bs_volume_fd *top, const char *cache_root,
                           bs_error *err);
/* Fails, with no change, if the removal would meet a link that root does not follow. */
bs_status bs_caches_check_links(const bs_layout *volume, const bs_volume_fd *top, const char *cache_root,
                                bs_error *err);

#endif
