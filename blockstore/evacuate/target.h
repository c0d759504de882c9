/* A volume that takes the copies of an evacuation.
 *
 * A copy is written under a temporary name in incoming/, and then submitted. A commit syncs the file system
 * once for all that were submitted, and only then renames them into place, the meta before the data. So a
 * crash leaves no block file with missing bytes. At worst it leaves a meta without its data, which the next
 * run replaces.
 *
 * A target may hang too. So the calls that touch it run on a worker, after bs_target_volume_guard().
 *
 * Threads: any, but one commit at a time. */
#ifndef BS_EVACUATE_TARGET_H
#define BS_EVACUATE_TARGET_H

#include <blockstore/evacuate.h>

#include "evacuate/unlisted.h"
#include "write/reserve.h"

typedef enum bs_copy_place {
    BS_PLACE_LIVE, /* Where a DataNode looks for it. */
    BS_PLACE_DAMAGED,
    BS_PLACE_SUPERSEDED,
} bs_copy_place;

typedef struct bs_incoming_copy {
    uint64_t serial;
    bs_block block;
    bs_file_kind meta;
    bool lacks_data;           /* It is a lone meta. */
    const bs_block_tree *tree; /* The target's, of the replica's pool and state. */
    bs_copy_place place;
    bs_replica_key original;
} bs_incoming_copy;

typedef BS_ARRAY(bs_incoming_copy) bs_incoming_copies;

typedef struct bs_target_volume {
    const bs_tracked_volume *volume;
    const char *cache_root;
    bs_volume_fd top;
    int lock_fd, incoming_fd;
    bs_reserve reserve;
    int64_t reserved_bytes;
    _Atomic int64_t promised_bytes; /* The size of the copies that are being written. */
    _Atomic uint64_t last_serial;
    bs_error failure; /* For bs_target_set_each(). */

    pthread_mutex_t lock; /* Guards `submitted`. */
    bs_incoming_copies submitted;

    /* The commit's. They stay as they are if its worker is abandoned. */
    bs_incoming_copies committing;
    size_t next_to_commit;
    int64_t copied, copied_bytes; /* Committed to BS_PLACE_LIVE. */
} bs_target_volume;

/* Neither of these two needs a worker. The caller sets `reserve`. */
void bs_target_volume_init(bs_target_volume *target, const bs_tracked_volume *volume, const char *cache_root);
void bs_target_volume_close(bs_target_volume *target);

/* Turns the worker's guard to the target, and returns the volume to go back to. */
const char *bs_target_volume_guard(const bs_target_volume *target);

/* Locks the volume, and changes nothing else. */
bs_status bs_target_volume_lock(bs_target_volume *target, bs_error *err);
/* Removes the DataNode's caches, and what an interrupted run has left in incoming/. */
bs_status bs_target_volume_prepare(bs_target_volume *target, bs_error *err);
/* The free bytes that are neither reserved nor promised. It turns the guard on and off itself. */
int64_t bs_target_volume_room(const bs_target_volume *target);
/* Commits, makes the renames durable, and removes incoming/. */
bs_status bs_target_volume_finish(bs_target_volume *target, bs_error *err);

/* One file of a copy that is being written. Start with { .fd = -1 }. */
typedef struct bs_incoming_file {
    int fd;
    char path[PATH_MAX];
} bs_incoming_file;

/* The file belongs to the volume's owner. Of `original` it takes the sticky bit, which pins a replica. */
bs_status bs_incoming_file_create(bs_target_volume *target, uint64_t serial, bool is_meta,
                                  const struct stat *original, bs_incoming_file *out, bs_error *err);
/* Gives it the mtime of `original`, and closes it. */
bs_status bs_incoming_file_finish(const bs_target_volume *target, bs_incoming_file *file,
                                  const struct stat *original, bs_error *err);
/* Deletes a file that is still open, and does nothing to any other. */
void bs_incoming_file_discard(const bs_target_volume *target, bs_incoming_file *file);

bs_status bs_target_volume_submit(bs_target_volume *target, const bs_incoming_copy *copy, bs_error *err);
bs_status bs_target_volume_commit(bs_target_volume *target, bs_error *err);
/* Removes and returns a copy that a stall has left uncommitted, or NULL. No worker may be using the target.
 */
const bs_incoming_copy *bs_target_volume_take_uncommitted(bs_target_volume *target);

/* Moves one of the target's own replicas to superseded/. */
bs_status bs_target_volume_set_aside(const bs_target_volume *target, const bs_replica_location *replica,
                                     bs_error *err);

#endif
