/* Resolves a user's name for a volume: any spelling of its path, or its storage id. */
#ifndef BS_CORE_VOLUME_NAMES_H
#define BS_CORE_VOLUME_NAMES_H

#include "base/file.h"
#include "core/job.h"
#include "volume/version_file.h"

typedef struct bs_volume_name {
    const char *text;
    char path[PATH_MAX];
    /* What lies at that path, if `exists`. A path that stalls counts as absent. */
    bool exists;
    int errnum; /* Why it does not exist. */
    struct stat info;
    bs_version_file version;
} bs_volume_name;

bs_status bs_volume_name_parse(bs_store *store, const char *text, bs_volume_name *out, bs_error *err);
/* Whether the name gives that path or that storage id. */
bool bs_volume_name_matches(const bs_volume_name *name, const char *path, const char *storage_id);

/* The volume that has `path` now, and so is not retired; or NULL. */
bs_volume_info *bs_volume_tracked_at(const bs_catalog *catalog, const char *path);

/* Returns a copy of the catalog with only the named volumes, or with all volumes if `count` is 0. */
bs_status bs_store_select(bs_store *store, const char *const *names, size_t count, bs_catalog *out,
                          bs_error *err);

/* Whether a volume's path leads to the given directory, as with a bind mount. Two paths of one directory show
 * one storage id, so a volume with another is not touched. */
bool bs_is_same_directory(bs_store *store, const bs_volume_info *volume, const char *storage_id, dev_t device,
                          ino_t inode);

#endif
