/* Chooses the volume for a new replica, and accounts for free space. */
#ifndef BS_WRITE_PLACEMENT_H
#define BS_WRITE_PLACEMENT_H

#include "write/dataset.h"

typedef struct bs_placement {
    const char *pool;
    const char *path;     /* Names the volume; or NULL. */
    bs_storage_type type; /* UNKNOWN for any but RAM_DISK, unless all are. */
    int64_t bytes;
    const bs_owned_volume *excluded; /* May be NULL. */
} bs_placement;

/* Without a path, chooses among the pool's volumes in proportion to their free space. A slow or failing
 * volume is chosen only if no better one has room, and a draining one never. Errors: BS_NO_SPACE;
 * BS_READ_ONLY; BS_INVALID for a type that is unknown, or not the named volume's. */
bs_status bs_dataset_choose_volume(bs_dataset *dataset, bs_placement wanted, bs_owned_volume **out,
                                   bs_error *err);

/* BS_NO_SPACE unless `bytes` fit beside all reserved space. BS_READ_ONLY once the ownership has ended. */
bs_status bs_owned_volume_check_space(bs_owned_volume *volume, int64_t bytes, bs_error *err);

/* Asks the file system for its size and its free space, and may hang. */
void bs_owned_volume_measure(bs_owned_volume *volume);
/* These two use the file system's last answers, and never wait. */
int64_t bs_owned_volume_reserved_bytes(const bs_owned_volume *volume);
int64_t bs_owned_volume_free_bytes(const bs_owned_volume *volume);

#endif
