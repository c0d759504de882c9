/* What dfs.datanode.data.dir says about the tracked volumes: which belong to the node, and their storage
 * types. A configured path may be a link to a volume. Resolving it touches its disk, which may hang, so a
 * path is resolved only where the answer can matter. */
#ifndef BS_CORE_CONFIGURED_VOLUMES_H
#define BS_CORE_CONFIGURED_VOLUMES_H

#include "conf/data_dirs.h"
#include "core/job.h"

/* Start with a zeroed one, fill `dirs`, and call bs_configured_resolve() before any question. */
typedef struct bs_configured_volumes {
    bs_data_dirs dirs;
    bs_set path_hashes; /* Of the configured paths and their aliases. */
} bs_configured_volumes;

void bs_configured_free(bs_configured_volumes *configured);

/* `paths` are the resolved paths of the job's volumes. */
bs_status bs_configured_resolve(bs_configured_volumes *configured, const bs_job *job, const bs_strings *paths,
                                bs_error *err);
/* Records that `path` leads to the same directory as a configured path. */
bs_status bs_configured_add_alias(bs_configured_volumes *configured, const char *path, bs_error *err);
bool bs_configured_has(const bs_configured_volumes *configured, const char *path);

/* BS_STORAGE_UNKNOWN for a path that is not configured. */
bs_storage_type bs_configured_type(const bs_configured_volumes *configured, const char *path);
/* Gives a configured volume its storage type, and returns whether that is a change. Any other volume keeps
 * its type, since a job may run without the configuration. */
bool bs_configured_set_type(const bs_configured_volumes *configured, bs_volume_info *volume);

/* Sets job->departed. `named` has the paths that the user has named, or is NULL for none. */
bs_status bs_configured_find_departed(bs_configured_volumes *configured, bs_job *job,
                                      const bs_catalog *catalog, const bs_strings *named, bs_error *err);

#endif
