/* The work on one replica. copy_replica.c decides where it goes, and transfer.c moves the bytes. */
#ifndef BS_EVACUATE_TRANSFER_H
#define BS_EVACUATE_TRANSFER_H

#include "evacuate/evacuate.h"

typedef struct bs_transfer {
    bs_copier *copier;
    const bs_stored_replica *replica;
    bs_map_context *context;
    bs_block_tree tree; /* On the source. */
    bs_finding_data where;
    bs_incoming_copy copy;

    const bs_replica_location *rival; /* The best copy on a target, or NULL. */
    bs_target_volume *rival_target;
    bool rival_is_sound;
    int64_t *outcome; /* The field of the summary that the replica counts in; or NULL. */

    /* Of the source's files. */
    struct stat data, meta;
    bs_file_identity data_identity, meta_identity;
    bs_read_error meta_error;
    bs_replica_read read;
} bs_transfer;

/* Copies both files to the copier's incoming files, and fills the last group of fields. Call it guarded,
 * under the path of the data. Damage and bad sectors are part of `read`. After a failure, the copier's
 * `write_has_failed` says which side it was on. `err` must not be NULL. */
bs_status bs_transfer_copy_files(bs_transfer *transfer, bs_error *err);
/* The same for the meta alone. */
bs_status bs_transfer_copy_meta(bs_transfer *transfer, bs_error *err);
/* Closes the incoming files, and hands them to the target's next commit. It leaves the guard on the target.
 */
bs_status bs_transfer_submit(bs_transfer *transfer, bs_copy_place place, bs_error *err);

#endif
