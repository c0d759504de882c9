#include "block/synced_tail.h"

#include "base/array.h"
#include "base/error.h"

#include <endian.h>

#define ATTRIBUTE "user.blockstore.synced"

/* Big-endian. */
struct __attribute__((packed)) stored_tail {
    uint64_t length;
    uint32_t crc;
};

bs_synced_tail bs_synced_tail_read(int meta_fd)
{
    struct stored_tail stored;
    if (bs_fs_get_attribute(meta_fd, ATTRIBUTE, &stored, sizeof stored) != sizeof stored)
        return (bs_synced_tail){ 0 };
    return (bs_synced_tail){ (int64_t)be64toh(stored.length), be32toh(stored.crc) };
}

int bs_synced_tail_write(int meta_fd, bs_synced_tail tail)
{
    struct stored_tail stored = { htobe64((uint64_t)tail.length), htobe32(tail.crc) };
    return tail.length != 0 ? bs_fs_set_attribute(meta_fd, ATTRIBUTE, &stored, sizeof stored)
                            : bs_fs_set_attribute(meta_fd, ATTRIBUTE, NULL, 0);
}

int bs_copy_synced_tail(int from_fd, int to_fd)
{
    bs_synced_tail tail = bs_synced_tail_read(from_fd);
    return tail.length != 0 ? bs_synced_tail_write(to_fd, tail) : 0;
}

/* The attribute may be outdated, so it counts only where it matches the data. */
static bs_status is_only_valid_crc(const bs_pair *pair, bs_synced_tail tail, bool *out, bs_error *err)
{
    int64_t chunk_size = pair->header.chunk_size, start = tail.length - tail.length % chunk_size, valid;
    uint32_t actual = 0;
    bs_pair up_to_chunk = *pair;
    up_to_chunk.length = start + BS_MIN(chunk_size, pair->length - start);
    BS_TRY(bs_pair_valid_length(&up_to_chunk, &valid, err));
    BS_TRY(bs_pair_sum(pair, start, tail.length, &actual, err));
    *out = valid >= start && valid < tail.length && actual == tail.crc;
    return BS_OK;
}

bs_status bs_pair_find_lost_tail(const bs_pair *pair, bs_synced_tail *out, bs_error *err)
{
    *out = (bs_synced_tail){ 0 };
    if (pair->header.type == BS_CHECKSUM_NULL)
        return BS_OK;
    bs_synced_tail tail = bs_synced_tail_read(pair->meta_fd);
    bool is_needed = false;
    if (tail.length > 0 && tail.length <= pair->length &&
        bs_meta_size(pair->header, tail.length) <= pair->meta.st_size)
        BS_TRY(is_only_valid_crc(pair, tail, &is_needed, err));
    if (is_needed)
        *out = tail;
    return BS_OK;
}

bs_status bs_pair_limit_as_recovered(bs_pair *pair, bs_error *err)
{
    bs_synced_tail tail;
    BS_TRY(bs_pair_find_lost_tail(pair, &tail, err));
    pair->has_tail_crc = tail.length > 0;
    if (!pair->has_tail_crc)
        return bs_pair_valid_length(pair, &pair->length, err);
    pair->length = tail.length;
    pair->tail_crc = tail.crc;
    return BS_OK;
}
