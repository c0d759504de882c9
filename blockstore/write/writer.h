/* The writer of one replica. The block lock guards its fields, so that another thread can preempt it.
 * Its `reader_mutex` guards what readers use: the directory, the genstamp, the state and the visible fields.
 */
#ifndef BS_WRITE_WRITER_H
#define BS_WRITE_WRITER_H

#include "write/block_lock.h"
#include "write/commit.h"
#include "write/files.h"

enum {
    BS_BUFFERED_CRCS = 4096
};

struct bs_writer {
    bs_block_lock *block_lock;
    /* The writer keeps a write active in their directory. The block's length counts the bytes written. */
    bs_write_files files;
    _Atomic int64_t length; /* A copy of the block's length, which can be read without the lock. */
    bs_state state;
    bool is_finalized; /* These two are changed by the writer's own thread only. */
    bs_error failure;  /* The error that every later call returns, unless its status is BS_OK. */

    bool truncates;     /* The writer serves a truncation or a block recovery, and never reaches the host. */
    bool was_finalized; /* The replica was finalized when the writer opened it. */
    bs_block origin;    /* The length at which the writer began, and the genstamp from before. */
    bs_record original; /* The record from before the writer opened the replica, for an abort. */
    bool is_rolled_back;
    bool is_recorded;      /* The index has a record of the replica, or will have a deferred one. */
    bool dirent_is_synced; /* The names of both files are durable. */
    bool data_is_dirty, meta_is_dirty;
    bool fsync_failed;  /* A sync has failed, so bytes that can be read back may never reach the disk. */
    bool tail_is_saved; /* See synced_tail.h. */
    /* BS_CREATE_NO_SYNC, until the first sync. The other two are for bs_writer_could_pass_for_shorter(). */
    bool skips_syncs;
    int64_t meta_writes, last_aligned_write;
    int64_t visible_length, durable_length;
    uint32_t visible_crc; /* Of the partial last chunk. */
    int64_t expected_bytes;
    bs_attachment_batch attachment_batch;

    /* The CRCs that are not in the meta yet, starting with the chunk `first_buffered`. */
    bs_chunker chunker;
    int64_t first_buffered;
    size_t buffered_count;
    uint32_t buffered[BS_BUFFERED_CRCS + 1];
    bool has_unwritten_crcs;
};

/* Returns the block's writer, or NULL if it has none or the writer's volume has been removed. */
static inline bs_writer *bs_writer_of(const bs_block_lock *block_lock)
{
    bs_writer *writer = block_lock->writer;
    return writer != NULL && writer->files.dir->volume->ownership != BS_OWNERSHIP_ENDED ? writer : NULL;
}

/* Allocates a writer. The caller opens its files, and then starts it. */
bs_status bs_writer_new(bs_block_lock *block_lock, bs_writer **out, bs_error *err);
/* Starts the writer, which now must end the caller's write on the directory. `tail_crc` is the CRC of the
 * partial last chunk, or 0 if the data ends on a chunk boundary. */
void bs_writer_start(bs_writer *writer, uint32_t tail_crc);
/* Sets *out if `status` is BS_OK and this is no dry run, and otherwise frees the writer. Returns `status`. */
bs_status bs_writer_return_or_free(bs_writer *writer, bs_status status, bs_writer **out);

/* The caller of the following functions holds the block lock. The first finalizes the replica. */
bs_status bs_writer_finish(bs_writer *writer, int64_t genstamp, bs_error *err);
/* Ends the writer as a close does, but keeps and records an RBW replica that was never flushed. */
void bs_writer_preempt(bs_writer *writer);
/* Ends the block's writer, if it has one, as a close does. */
void bs_end_writer_of(bs_block_lock *block_lock);
/* Ends the writer, if it has not ended, and frees it. */
void bs_writer_free(bs_writer *writer);

/* The rest is in writer_data.c, and works on the bytes of the two files. */

/* Adds bytes at the end. `crcs` may be NULL. Otherwise they are stored unchecked, and the replica must end on
 * a chunk boundary. */
bs_status bs_writer_add_bytes(bs_writer *writer, const uint8_t *data, size_t size, const uint8_t *crcs,
                              bs_error *err);

typedef struct bs_packet {
    int64_t offset;
    const uint8_t *data;
    size_t size;
    const uint8_t *crcs;
} bs_packet;

/* Checks a packet's offset and CRCs, and changes nothing. Only a packet that has passed may be added. */
bs_status bs_writer_check_packet(const bs_writer *writer, const bs_packet *packet, bs_error *err);
bs_status bs_writer_add_packet(bs_writer *writer, const bs_packet *packet, bs_error *err);

/* Brings the meta up to date with the data. */
bs_status bs_writer_write_crcs(bs_writer *writer, bs_error *err);
/* The same, and syncs both files. `is_last` says that nothing will be written afterwards. */
bs_status bs_writer_sync_files(bs_writer *writer, bool is_last, bs_error *err);

/* Whether a power loss could leave the unsynced files as a sound replica of a lesser length. */
bool bs_writer_could_pass_for_shorter(const bs_writer *writer);

#endif
