/* The index has one path for each volume, but containers that share it may mount a volume at different paths,
 * or not at all. One that lacks a volume must not record it as offline, moved or replaced under another that
 * is using it.
 *
 * So a process marks each volume that it has found at its path, with a read lock on one byte of the index's
 * directory. The byte's offset is a hash of the volume and a hash of the container. A container is a root
 * directory and a pid namespace, so a systemd service with private mounts is in the same one as a shell. The
 * marks last until the index is closed. */
#ifndef BS_INDEX_ENV_CONTAINERS_H
#define BS_INDEX_ENV_CONTAINERS_H

#include "index/index.h"

void bs_containers_mark(const bs_index *index, const bs_volume_info *volume);

/* Fails with BS_BUSY if the volume is online, and marked by another container and not by this one. `volume`
 * may be NULL. */
bs_status bs_containers_check_change(const bs_index *index, const bs_volume_info *volume, bs_error *err);

#endif
