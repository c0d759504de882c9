/* Makes a dataset own volumes. It locks each volume, recovers it from any crash, and scans it into the
 * index. */
#ifndef BS_WRITE_VOLUMES_H
#define BS_WRITE_VOLUMES_H

#include "write/dataset.h"

/* With no paths, adds the tracked and the configured volumes. A volume that fails is logged and skipped, and
 * the call fails if no volume is left. Once other threads may use the store, the caller must have claimed the
 * volume (own.c). */
bs_status bs_dataset_add_volumes(bs_dataset *dataset, const char *const *paths, size_t count, bs_error *err);

#endif
