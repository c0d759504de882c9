/* The space that writes leave free on a volume: dfs.datanode.du.reserved, read as a DataNode reads it. */
#ifndef BS_WRITE_RESERVE_H
#define BS_WRITE_RESERVE_H

#include <blockstore/conf.h>
#include <blockstore/volume.h>

/* The greater of the two amounts counts, or with `takes_lesser` the lesser. An amount that the calculator
 * does not use is 0. */
typedef struct bs_reserve {
    int64_t bytes, percent;
    bool takes_lesser;
} bs_reserve;

/* `path` is the volume's resolved path. Errors: BS_INVALID, naming the key. */
bs_status bs_reserve_read(const bs_conf *conf, const char *path, bs_storage_type type, bs_reserve *out,
                          bs_error *err);
int64_t bs_reserve_bytes(const bs_reserve *reserve, int64_t capacity_bytes);

#endif
