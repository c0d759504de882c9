/* Looks up the best copy of a block, in the index and among the replicas that the store is writing. */
#ifndef BS_READ_GET_H
#define BS_READ_GET_H

#include "core/store.h"

/* As bs_store_get(). It also gives the highest genstamp of a copy on a volume that is not online, or -1. */
bs_status bs_get_current(bs_store *store, const char *pool, int64_t id, bs_replica **out,
                         int64_t *offline_genstamp, bs_error *err);

#endif
