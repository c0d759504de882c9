/* A writer's bytes: the data, the CRCs that follow it into the meta, and the syncs of both. */
#include "write/placement.h"
#include "write/synced_tail.h"
#include "write/writer.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum {
    MAX_SLICE = 1 << 20, /* Data is written and summed in slices that fit the CPU's cache. */
    SMALLEST_PAGE = 4096
};

/* A slice completes at most half as many chunks as the buffer has room for. */
static size_t slice_size(bs_meta_header header, size_t left)
{
    return BS_MIN(left, (size_t)BS_MIN(MAX_SLICE, (int64_t)header.chunk_size * (BS_BUFFERED_CRCS / 2)));
}

static uint32_t crc_at(const uint8_t *crcs)
{
    uint32_t crc;
    memcpy(&crc, crcs, sizeof crc);
    return be32toh(crc);
}

static bs_status sync_if_dirty(bs_writer *writer, bool *is_dirty, int fd, const char *path, bs_error *err)
{
    bs_status status = *is_dirty ? bs_fd_sync(fd, path, err) : BS_OK;
    *is_dirty = false;
    writer->fsync_failed |= status != BS_OK;
    return bs_owned_volume_check_io(writer->files.dir->volume, status, err);
}

/* The meta of an unsynced replica starts with a spare byte: see bs_writer_could_pass_for_shorter(). The first
 * CRC overwrites that byte, so only a replica that has stayed empty needs to drop it. */
static bs_status drop_spare_byte(bs_writer *writer, bs_error *err)
{
    const bs_write_files *files = &writer->files;
    if (!writer->skips_syncs || writer->meta_writes > 0)
        return BS_OK;
    writer->meta_writes++;
    int result = bs_fs_truncate(files->pair.meta_fd, BS_META_HEADER_SIZE);
    return bs_owned_volume_check_io(files->dir->volume,
                                    bs_check_errno(result, "truncate", files->meta_path, err), err);
}

bs_status bs_writer_write_crcs(bs_writer *writer, bs_error *err)
{
    const bs_write_files *files = &writer->files;
    const bs_chunker *chunker = &writer->chunker;
    if (!writer->has_unwritten_crcs)
        return drop_spare_byte(writer, err);
    /* The CRC to be replaced is the only one of bytes that were promised durable: see synced_tail.h. */
    if (writer->first_buffered * chunker->header.chunk_size < writer->durable_length &&
        !writer->tail_is_saved)
        BS_TRY(sync_if_dirty(writer, &writer->data_is_dirty, files->pair.data_fd, files->data_path, err));

    size_t count = writer->buffered_count;
    if (chunker->offset % chunker->header.chunk_size != 0)
        writer->buffered[count++] = htobe32(chunker->partial);
    writer->meta_is_dirty = true;
    writer->meta_writes++;
    BS_TRY(bs_owned_volume_check_io(files->dir->volume,
                                    bs_fd_write(files->pair.meta_fd, files->meta_path, writer->buffered,
                                                count * BS_CRC_SIZE, bs_meta_offset(writer->first_buffered),
                                                err),
                                    err));
    writer->first_buffered += (int64_t)writer->buffered_count;
    writer->buffered_count = 0;
    writer->has_unwritten_crcs = false;
    return BS_OK;
}

bs_status bs_writer_sync_files(bs_writer *writer, bool is_last, bs_error *err)
{
    const bs_write_files *files = &writer->files;
    /* The CRCs are written before either sync, so that a journal commits both files in one go. */
    BS_TRY(bs_writer_write_crcs(writer, err));
    bool has_new_tail = writer->data_is_dirty || writer->meta_is_dirty || !writer->tail_is_saved;
    BS_TRY(sync_if_dirty(writer, &writer->data_is_dirty, files->pair.data_fd, files->data_path, err));
    if (is_last) {
        bs_synced_tail_remove(files);
        writer->tail_is_saved = false;
    } else if (has_new_tail) {
        writer->tail_is_saved = bs_synced_tail_save(files, writer->chunker.partial);
        writer->meta_is_dirty |= writer->tail_is_saved;
    }
    BS_TRY(sync_if_dirty(writer, &writer->meta_is_dirty, files->pair.meta_fd, files->meta_path, err));
    writer->durable_length = files->block.length;
    writer->skips_syncs = false;
    return BS_OK;
}

/* After a power loss, an unsynced file may end where any write ended, or at a page boundary. The sizes of the
 * two files then nearly always disagree, which reveals the loss. The meta starts with a spare byte after its
 * header, so that even a lost first write is revealed.
 *
 * In two cases the sizes can still agree. Both files may end at an earlier write of CRCs. Or the data may
 * lack just its last chunk, which is also what a DataNode's recovery leaves (bs_pair_has_surplus_crc()). Only
 * the length in the index can reveal those losses. */
bool bs_writer_could_pass_for_shorter(const bs_writer *writer)
{
    int64_t length = writer->files.block.length, chunk_size = writer->chunker.header.chunk_size;
    int64_t last_chunk = (length - 1) / chunk_size * chunk_size;
    return writer->meta_writes > 1 ||
           (length > 0 && (last_chunk % SMALLEST_PAGE == 0 || last_chunk == writer->last_aligned_write));
}

static bs_status consume_expected_bytes(bs_writer *writer, int64_t bytes, bs_error *err)
{
    bs_owned_volume *volume = writer->files.dir->volume;
    int64_t expected = BS_MIN(bytes, writer->expected_bytes);
    if (bytes > expected && bs_owned_volume_reserved_bytes(volume) > 0)
        BS_TRY(bs_owned_volume_check_space(volume, bytes - expected, err));
    writer->expected_bytes -= expected;
    volume->expected_bytes -= expected;
    return BS_OK;
}

/* As bs_chunker_feed(), for bytes whose CRCs are known. */
static size_t feed_known(bs_chunker *chunker, size_t size, const uint8_t *known, uint32_t *crcs)
{
    int64_t chunk_size = chunker->header.chunk_size, first = chunker->offset / chunk_size;
    chunker->offset += (int64_t)size;
    size_t count = (size_t)(chunker->offset / chunk_size - first);
    memcpy(crcs, known, count * BS_CRC_SIZE);
    chunker->partial = chunker->offset % chunk_size != 0 ? crc_at(known + count * BS_CRC_SIZE) : 0;
    return count;
}

bs_status bs_writer_add_bytes(bs_writer *writer, const uint8_t *data, size_t size, const uint8_t *crcs,
                              bs_error *err)
{
    bs_write_files *files = &writer->files;
    bs_meta_header header = files->pair.header;
    BS_TRY(consume_expected_bytes(writer, (int64_t)size, err));
    for (size_t slice; size > 0; data += slice, size -= slice) {
        slice = slice_size(header, size);
        if (writer->buffered_count + slice / (size_t)header.chunk_size + 1 > BS_BUFFERED_CRCS)
            BS_TRY(bs_writer_write_crcs(writer, err));
        if (files->block.length % header.chunk_size == 0)
            writer->last_aligned_write = files->block.length;
        writer->data_is_dirty = true;
        BS_TRY(bs_owned_volume_check_io(
            files->dir->volume,
            bs_fd_write(files->pair.data_fd, files->data_path, data, slice, files->block.length, err), err));
        if (header.type != BS_CHECKSUM_NULL) {
            uint32_t *end = writer->buffered + writer->buffered_count;
            size_t count = crcs != NULL ? feed_known(&writer->chunker, slice, crcs, end)
                                        : bs_chunker_feed(&writer->chunker, data, slice, end);
            crcs = crcs != NULL ? crcs + count * BS_CRC_SIZE : NULL;
            writer->buffered_count += count;
            writer->has_unwritten_crcs = true;
        }
        writer->length = files->block.length += (int64_t)slice;
    }
    return BS_OK;
}

static const uint8_t *crcs_from(const bs_packet *packet, int64_t offset, int64_t chunk_size)
{
    return packet->crcs + (offset / chunk_size - packet->offset / chunk_size) * BS_CRC_SIZE;
}

/* Returns the offset of the first chunk that fails its CRC, or -1. */
static int64_t find_bad_chunk(const bs_packet *packet, bs_meta_header header)
{
    uint32_t computed[BS_BUFFERED_CRCS / 2 + 2];
    bs_chunker chunker = { header, packet->offset };
    for (size_t done = 0, slice; done < packet->size; done += slice) {
        int64_t first = chunker.offset / header.chunk_size;
        const uint8_t *given = crcs_from(packet, chunker.offset, header.chunk_size);
        slice = slice_size(header, packet->size - done);
        size_t count = bs_chunker_feed(&chunker, packet->data + done, slice, computed);
        if (done + slice == packet->size && chunker.offset % header.chunk_size != 0)
            computed[count++] = htobe32(chunker.partial);
        for (size_t i = 0; i < count; i++)
            if (memcmp(&computed[i], given + i * BS_CRC_SIZE, BS_CRC_SIZE) != 0)
                return (first + (int64_t)i) * header.chunk_size;
    }
    return -1;
}

/* After a flush in the middle of a chunk, a sender repeats the start of that chunk. */
static bool repeats_other_bytes(const bs_writer *writer, const bs_packet *packet)
{
    bs_meta_header header = writer->chunker.header;
    int64_t length = writer->files.block.length, start = length - length % header.chunk_size;
    return packet->offset <= start && packet->offset + (int64_t)packet->size >= length &&
           bs_crc(header.type, 0, packet->data + (start - packet->offset), (size_t)(length - start)) !=
               writer->chunker.partial;
}

bs_status bs_writer_check_packet(const bs_writer *writer, const bs_packet *packet, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    const bs_block *block = &writer->files.block;
    bs_meta_header header = writer->chunker.header;
    if (packet->offset < 0 || packet->offset > block->length)
        return bs_fail(err, packet->offset < 0 ? BS_INVALID : BS_WRONG_LENGTH,
                       "%s has %" PRId64 " bytes, so no packet can begin at byte %" PRId64,
                       bs_block_text(block, name), block->length, packet->offset);
    if (header.type == BS_CHECKSUM_NULL || packet->size == 0)
        return BS_OK;
    if (packet->crcs == NULL)
        return bs_fail(err, BS_INVALID, "a packet for %s has no CRCs", bs_block_text(block, name));
    int64_t bad = find_bad_chunk(packet, header);
    if (bad >= 0)
        return bs_fail(err, BS_CORRUPT, "a packet for %s fails its %s in the chunk at byte %" PRId64,
                       bs_block_text(block, name), bs_checksum_name(header.type), bad);
    if (repeats_other_bytes(writer, packet))
        return bs_fail(err, BS_CORRUPT, "a packet for %s differs from what it has before byte %" PRId64,
                       bs_block_text(block, name), block->length);
    return BS_OK;
}

/* The rest of a partial chunk is summed here, since the packet's CRC need not cover that chunk's start. */
bs_status bs_writer_add_packet(bs_writer *writer, const bs_packet *packet, bs_error *err)
{
    bs_meta_header header = writer->chunker.header;
    int64_t length = writer->files.block.length, end = packet->offset + (int64_t)packet->size;
    if (end <= length)
        return BS_OK;
    int64_t aligned = BS_MIN(bs_meta_chunks(header, length) * header.chunk_size, end);
    const uint8_t *data = packet->data + (length - packet->offset);
    if (header.type == BS_CHECKSUM_NULL)
        return bs_writer_add_bytes(writer, data, (size_t)(end - length), NULL, err);
    BS_TRY(bs_writer_add_bytes(writer, data, (size_t)(aligned - length), NULL, err));
    return bs_writer_add_bytes(writer, data + (aligned - length), (size_t)(end - aligned),
                               crcs_from(packet, aligned, header.chunk_size), err);
}
