/* Reading a replica. A reader gives the data with its CRCs checked, or the raw files for a server to send. */
#ifndef BLOCKSTORE_READ_H
#define BLOCKSTORE_READ_H

#include <blockstore/store.h>
#include <blockstore/write.h>

BS_BEGIN_DECLS

/* Threads: one at a time for each reader; any number of readers for a replica. */
typedef struct bs_reader bs_reader;

/** Opens a replica's files. If the replica is not finalized, the reader's length is the part that has valid
 * CRCs. The reader needs neither `replica` nor its store afterwards. Release it with bs_reader_close(), which
 * takes NULL.
 * Errors: BS_NOT_FOUND if the files have gone; BS_CORRUPT if the meta is missing or bad, or the replica is
 * `changed`; BS_INVALID for a record with no files; BS_IO, also if the volume is not mounted. */
BS_API BS_MUST_CHECK bs_status bs_reader_open(const bs_replica *replica, bs_reader **out, bs_error *err);
BS_API void bs_reader_close(bs_reader *reader);

/** Looks a block up and opens it. No write through this store can come between the two steps. If the replica
 * is being written, the reader gets the bytes that have been flushed, without waiting for a sync or a
 * finalize. `pool` is as in a bs_address. Threads: any.
 * Errors: those of bs_store_get() and bs_reader_open(); BS_WRONG_STATE for an RWR or TEMPORARY replica; BS_IO
 * if the newest copy is on an offline volume. If the call finds that a volume has gone, it marks the volume
 * offline. */
BS_API BS_MUST_CHECK bs_status bs_store_read(bs_store *store, const char *pool, int64_t id, bs_reader **out,
                                             bs_error *err);

/** Like bs_store_read(), for a client that names a genstamp. A newer replica is accepted too, since an append
 * may have begun. Errors: those of bs_store_read(); BS_WRONG_STAMP for an older replica; BS_NOT_FOUND if the
 * best copy is not under the address's path. */
BS_API BS_MUST_CHECK bs_status bs_store_read_address(bs_store *store, const bs_address *address,
                                                     bs_reader **out, bs_error *err);

/** These three describe the replica as it was when the reader was opened. An append, a move or a removal does
 * not disturb a reader. */
BS_API int64_t bs_reader_length(const bs_reader *reader);
BS_API int64_t bs_reader_genstamp(const bs_reader *reader);
BS_API bs_meta_header bs_reader_checksum(const bs_reader *reader);

/** Reads up to `size` bytes from `offset`, and checks their CRCs. *got is less than `size` before a bad chunk
 * or sector and at the end of the replica, and is 0 after the end. The bytes are always those that the
 * replica had when the reader was opened. If a read of a finalized replica fails on a bad chunk or sector,
 * and the reader came from a store that is still open, the replica gets the verdict `corrupt` or
 * `unreadable`.
 * Errors: BS_CORRUPT if `offset` is in a bad chunk, or at the end of data that has been cut short; BS_INVALID
 * for a negative offset; BS_NOT_FOUND if a truncation has since cut those bytes off; BS_IO. */
BS_API BS_MUST_CHECK bs_status bs_reader_read(bs_reader *reader, int64_t offset, void *buffer, size_t size,
                                              size_t *got, bs_error *err);

/** Reads the stored CRCs of up to `count` chunks, starting with the chunk that holds `offset`. It reads no
 * data. Each CRC has four big-endian bytes, as in the meta and in a packet. The CRC of a partial last chunk
 * is right for the reader's length, even if bytes have been appended since. *got is 0 after the end, and for
 * a replica with no CRCs.
 * Errors: as for bs_reader_read(), but BS_CORRUPT only if one of the files has been cut short. */
BS_API BS_MUST_CHECK bs_status bs_reader_read_crcs(bs_reader *reader, int64_t offset, void *crcs,
                                                   size_t count, size_t *got, bs_error *err);

/** Gives read-only descriptors of the files, for sendfile() or a short-circuit read. They belong to the
 * reader, and are valid until it is closed. Use them with explicit offsets, and only up to the reader's
 * length. The library does not check bytes that are read through them. An append does not change those bytes
 * or their CRCs, but a truncation may. If the last chunk is partial, *meta_fd is a copy of the meta in
 * memory; pass NULL for `meta_fd` to avoid making it.
 * Errors: BS_CORRUPT if the sizes of the files disagree; those of bs_reader_read_crcs(). */
BS_API BS_MUST_CHECK bs_status bs_reader_descriptors(bs_reader *reader, int *data_fd, int *meta_fd,
                                                     bs_error *err);

BS_END_DECLS
#endif
