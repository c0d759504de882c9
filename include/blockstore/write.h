/* Creating, changing and removing replicas. docs/daemon.md explains the states, and what a crash leaves of
 * each call.
 *
 * A call that returns BS_OK is durable against kill -9 and power loss, except where it says otherwise.
 * Arguments are borrowed for the length of the call. Threads and common errors: as in store.h. Calls on one
 * block run one at a time, and calls on different blocks share their commits to the index.
 *
 * Any call that takes an address may fail with BS_READ_ONLY if the store does not own the volume or pool,
 * BS_AMBIGUOUS if the address matches several pools or copies, and BS_INVALID for a negative genstamp or
 * length. All but bs_store_create() give BS_NOT_FOUND if there is no such replica. Inside `on_change`, every
 * call gives BS_INVALID, and a close logs a warning and does nothing. */
#ifndef BLOCKSTORE_WRITE_H
#define BLOCKSTORE_WRITE_H

#include <blockstore/attachment.h>
#include <blockstore/replica.h>

BS_BEGIN_DECLS

/* Names the replica that a call is about. */
typedef struct bs_address {
    int64_t id, genstamp;
    const char *pool; /* May be NULL if the owned volumes have only one pool. */
    const char *path; /* NULL, a volume, or the directory of one of several copies in a volume. */
} bs_address;

/* Writes one replica. Threads: one at a time for each writer.
 *
 * Once a write, flush, sync or finalize has failed, all four repeat that error, and you can only abort, end
 * or close the writer. They give BS_PREEMPTED once a recovery or a removal has taken the replica.
 *
 * Closing the store ends the writer as bs_writer_close() would. The writer then gives BS_INVALID, and must
 * still be closed. A writer also gives BS_INVALID in a forked child, where closing it only frees memory and
 * descriptors. */
typedef struct bs_writer bs_writer;

enum {
    /* The replica is in no block report and cannot be read, and a crash or a close deletes it. It replaces an
     * RBW or temporary replica that has an older genstamp. */
    BS_CREATE_TEMPORARY = 1,
    BS_CREATE_NO_CRCS = 2, /* The checksum type is NULL, so no read can detect damage. */
    /* As in a DataNode, the finalize syncs nothing, unless the replica has been synced or promoted before.
     * The replica survives kill -9. After a power loss it may be absent or damaged, and a read or a check
     * then reports the damage. The replica must have CRCs. */
    BS_CREATE_NO_SYNC = 4,
};

/* Append only, with no padding; zero keeps the default. */
typedef struct bs_create_options {
    uint32_t struct_size;
    uint32_t flags;
    int64_t expected_length; /* Space to set aside for the replica, which may still grow larger. */
    bs_meta_header checksum; /* A zero type is dfs.checksum.type; a zero size, dfs.bytes-per-checksum. */
    /* A bs_storage_type; a volume with no type counts as DISK. By default any volume may be chosen, but a
     * RAM_DISK only if there is no other kind. */
    uint64_t storage_type;
} bs_create_options;

#define BS_CREATE_OPTIONS_INIT BS_OPTIONS_INIT(bs_create_options)

/** Starts a replica, on a volume chosen by free space unless the address names one. A slow or failing volume
 * is chosen only if no better one has room. The replica enters the index when it is first flushed, synced or
 * finalized. `options` may be NULL. Release *out with bs_writer_close().
 * Errors: BS_EXISTS when an online volume has the id in that pool; BS_NO_SPACE, also when no volume has the
 * storage type; BS_READ_ONLY when the named volume is draining; BS_INVALID. */
BS_API BS_MUST_CHECK bs_status bs_store_create(bs_store *store, const bs_address *address,
                                               const bs_create_options *options, bs_writer **out,
                                               bs_error *err);

/** Reopens a finalized replica of `length` bytes, to write more at its end. The replica becomes RBW, with
 * `new_genstamp`. Release *out with bs_writer_close().
 * Errors, none of which changes anything: BS_STALE_STAMP if the new genstamp is below the old;
 * BS_WRONG_STAMP; BS_WRONG_STATE, also for a replica in the wrong directory; BS_WRONG_LENGTH; BS_CORRUPT if
 * the meta or the last chunk is bad, or the verdict is corrupt, changed or unreadable. */
BS_API BS_MUST_CHECK bs_status bs_store_append(bs_store *store, const bs_address *address, int64_t length,
                                               int64_t new_genstamp, bs_writer **out, bs_error *err);

/** Pipeline recovery: takes a replica from its writer, if it has one, and continues it with `new_genstamp`.
 * `length` is the number of bytes that were acknowledged. An RBW replica is cut to that length, and a
 * finalized one must have exactly that length. The stored genstamp may be anywhere from the address's to the
 * new one, so the call can be repeated. Release *out with bs_writer_close().
 * Errors: those of bs_store_append(). BS_WRONG_STATE is for an RWR, RUR or TEMPORARY replica. */
BS_API BS_MUST_CHECK bs_status bs_store_resume(bs_store *store, const bs_address *address, int64_t length,
                                               int64_t new_genstamp, bs_writer **out, bs_error *err);

/** Adds bytes at the end. They are neither visible nor durable yet. Errors: BS_NO_SPACE, BS_IO. */
BS_API BS_MUST_CHECK bs_status bs_writer_write(bs_writer *writer, const void *data, size_t size,
                                               bs_error *err);

/** Adds a packet, whose CRCs are checked once and stored as they are. The packet starts at `offset` in the
 * replica, and any bytes that the replica already has are skipped. `crcs` has four big-endian bytes for each
 * chunk that the packet touches, and each CRC covers the packet's part of its chunk. `crcs` is ignored if the
 * replica has no CRCs.
 * Errors: those of bs_writer_write(); BS_CORRUPT for a CRC that fails; BS_WRONG_LENGTH for an offset past the
 * end. The last two leave the writer usable and unchanged. */
BS_API BS_MUST_CHECK bs_status bs_writer_write_packet(bs_writer *writer, int64_t offset, const void *data,
                                                      size_t size, const void *crcs, bs_error *err);

/** Makes the bytes written so far visible to readers, and safe from kill -9 but not from a power loss. It
 * normally waits for no sync; docs/daemon.md lists the exceptions. Other processes see a new replica's record
 * a moment later. */
BS_API BS_MUST_CHECK bs_status bs_writer_flush(bs_writer *writer, bs_error *err);

/** Makes the bytes written so far visible and durable. A temporary replica is only flushed. */
BS_API BS_MUST_CHECK bs_status bs_writer_sync(bs_writer *writer, bs_error *err);

/** Queues changes to the block's attachments. The next flush, sync or finalize stores them together with the
 * replica's record. Errors: those of bs_store_attach(), which leave the writer usable and unchanged. */
BS_API BS_MUST_CHECK bs_status bs_writer_attach(bs_writer *writer, const bs_attachment *changes, size_t count,
                                                bs_error *err);

/** Makes a temporary replica RBW, and syncs it. Errors: BS_WRONG_STATE. */
BS_API BS_MUST_CHECK bs_status bs_writer_promote(bs_writer *writer, bs_error *err);

/** Makes the replica FINALIZED. Afterwards a second finalize does nothing, and any call that would change the
 * replica gives BS_WRONG_STATE. */
BS_API BS_MUST_CHECK bs_status bs_writer_finalize(bs_writer *writer, bs_error *err);

/** Undoes the writer's work, even if it has been synced. If the replica was finalized when the writer opened
 * it, it gets its old length, genstamp and verdict back. Any other replica is removed.
 * Errors: BS_WRONG_STATE after a finalize; BS_PREEMPTED. */
BS_API BS_MUST_CHECK bs_status bs_writer_abort(bs_writer *writer, bs_error *err);

/** The length of the replica, including the bytes that have not been flushed yet. */
BS_API int64_t bs_writer_length(const bs_writer *writer);

/** Stops writing without a finalize. The replica is flushed and stays RBW, for bs_store_resume() or a block
 * recovery. If it is temporary or was never flushed, it is deleted instead. After a finalize or an abort,
 * this call does nothing.
 * Errors: a failure to save or delete the replica, or the writer's earlier error. The writer ends in any
 * case. */
BS_API BS_MUST_CHECK bs_status bs_writer_end(bs_writer *writer, bs_error *err);

/** Frees a writer; takes NULL. If need be it first ends the writer as bs_writer_end() does, and logs any
 * failure. */
BS_API void bs_writer_close(bs_writer *writer);

/* The replica as it was when its block recovery began. */
typedef struct bs_recovery {
    bs_block block;
    bs_state state;
} bs_recovery;

/** Block recovery, first step: takes the replica from its writer, if it has one, and makes it RUR. Until the
 * second step, or until the store is closed, only a removal or a later recovery can change the replica.
 * Errors: BS_WRONG_STAMP if the stored genstamp is below the address's; BS_STALE_STAMP if `recovery_id` is
 * not above the stored genstamp; BS_BUSY if it is not above the id of a recovery under way; BS_WRONG_STATE
 * for a temporary replica. */
BS_API BS_MUST_CHECK bs_status bs_store_begin_recovery(bs_store *store, const bs_address *address,
                                                       int64_t recovery_id, bs_recovery *out, bs_error *err);

/** Block recovery, second step: cuts the replica to `length`, and finalizes it with `recovery_id` as its
 * genstamp.
 * Errors: BS_WRONG_STATE if no recovery has begun; BS_STALE_STAMP if the recovery has another id;
 * BS_WRONG_LENGTH if the replica is shorter; BS_CORRUPT if the meta or the new last chunk is bad, or if the
 * replica would keep damage that a read has found. */
BS_API BS_MUST_CHECK bs_status bs_store_finish_recovery(bs_store *store, const bs_address *address,
                                                        int64_t recovery_id, int64_t length, bs_error *err);

/** Does both steps of a block recovery at once. The replica must have exactly the address's genstamp. Errors:
 * those of both steps. */
BS_API BS_MUST_CHECK bs_status bs_store_truncate(bs_store *store, const bs_address *address, int64_t length,
                                                 int64_t new_genstamp, bs_error *err);

/** Deletes a replica in any state. If it was the block's last replica, the attachments are deleted too. If
 * the files have already vanished, the call clears the block's tombstone. During a rolling upgrade the files
 * are kept in the pool's trash/, as are the old files of a replica that a truncation or a block recovery
 * shortens.
 * Errors: BS_WRONG_STAMP, which leaves the replica as it is. */
BS_API BS_MUST_CHECK bs_status bs_store_remove(bs_store *store, const bs_address *address, bs_error *err);

/** Deletes many replicas, which share their commits and syncs. Each removal succeeds or fails by itself, and
 * a crash may leave any of them undone. `results` gets a status for each address, and may be NULL. Errors:
 * the first failure of any removal. */
BS_API BS_MUST_CHECK bs_status bs_store_remove_many(bs_store *store, const bs_address *addresses,
                                                    size_t count, bs_status *results, bs_error *err);

/** Moves a finalized replica to the volume at `path`. If `path` is NULL, another volume of the storage type
 * `type` is chosen as for a create. The copy is verified before the original is deleted, and keeps the
 * attachments, the digest and the mtime. Readers do not have to wait, and `on_change` sees one
 * BS_CHANGE_UPDATED. If a crash leaves two copies, the next store to own both volumes deletes the original.
 * Errors, none of which changes the replica: BS_WRONG_STAMP; BS_WRONG_STATE; BS_EXISTS if the target volume
 * has the block; BS_CORRUPT if the copy fails its CRCs or its digest; those of a create, including
 * BS_READ_ONLY if the target volume is drained or removed during the move. */
BS_API BS_MUST_CHECK bs_status bs_store_move(bs_store *store, const bs_address *address, const char *path,
                                             bs_storage_type type, bs_error *err);

BS_END_DECLS
#endif
