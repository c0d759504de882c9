#include "namespace/records.h"

#include "base/array.h"
#include "namespace/damage.h"

#include <string.h>

enum {
    MAX_SIZE_BYTES = 5,
    /* Two bytes of a record can decode to a hundred. */
    MAX_MESSAGE_MEMORY = 4 * BS_IMAGE_MAX_RECORD,
};

struct allocation {
    bs_arena *arena;
    bs_status status;
};

static void *allocate(void *payload, size_t size)
{
    struct allocation *allocation = payload;
    if (allocation->arena->total + size > MAX_MESSAGE_MEMORY) {
        allocation->status = BS_LIMIT;
        return NULL;
    }
    void *memory = bs_arena_allocate(allocation->arena, size);
    if (memory == NULL)
        allocation->status = BS_NO_MEMORY;
    return memory;
}

static void leave_to_arena(void *payload, void *memory)
{
    (void)payload, (void)memory;
}

static bs_status fail_record(const bs_records *records, bs_status status, bs_error *err)
{
    const bs_stream *stream = &records->stream;
    if (status == BS_NO_MEMORY)
        return bs_fail_memory(err);
    if (status == BS_LIMIT)
        return bs_fail_too_large(
            err, stream->path, "record %jd of section %s takes more than %d MiB, or %d MiB once decoded",
            (intmax_t)records->count, stream->section, BS_IMAGE_MAX_RECORD >> 20, MAX_MESSAGE_MEMORY >> 20);
    return bs_fail_damaged(err, stream->path, "record %jd of section %s is %s", (intmax_t)records->count,
                           stream->section, status == BS_END ? "missing or cut short" : "malformed");
}

static bs_status take_size(bs_records *records, size_t *out, bs_error *err)
{
    bs_window *plain = &records->stream.plain;
    uint64_t size = 0;
    for (int i = 0; i < MAX_SIZE_BYTES; i++) {
        if (bs_window_size(plain) == 0)
            return fail_record(records, BS_END, err);
        uint8_t byte = plain->data[plain->start++];
        size |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *out = (size_t)size;
            return size <= BS_IMAGE_MAX_RECORD ? BS_OK : fail_record(records, BS_LIMIT, err);
        }
    }
    return fail_record(records, BS_CORRUPT, err);
}

bs_status bs_records_read(bs_records *records, const ProtobufCMessageDescriptor *type, bool is_required,
                          void *out, bs_error *err)
{
    bs_window *plain = &records->stream.plain;
    BS_TRY(bs_stream_fill(&records->stream, MAX_SIZE_BYTES, err));
    if (bs_window_size(plain) == 0 && !is_required)
        return BS_END;
    records->count++;
    size_t size = 0;
    BS_TRY(take_size(records, &size, err));
    BS_TRY(bs_stream_fill(&records->stream, size, err));
    if (bs_window_size(plain) < size)
        return fail_record(records, BS_END, err);

    bs_arena_reset(&records->arena);
    struct allocation allocation = { &records->arena, BS_CORRUPT };
    ProtobufCAllocator allocator = { allocate, leave_to_arena, &allocation };
    void *message = protobuf_c_message_unpack(type, &allocator, size, plain->data + plain->start);
    if (message == NULL)
        return fail_record(records, allocation.status, err);
    plain->start += size;
    memcpy(out, &message, sizeof message);
    return BS_OK;
}

void bs_records_skip(bs_records *records, const uint8_t prefix[2], int64_t limit)
{
    bs_window *plain = &records->stream.plain;
    for (; records->count < limit && bs_window_size(plain) >= MAX_SIZE_BYTES; records->count++) {
        size_t start = plain->start, size = 0;
        if (take_size(records, &size, NULL) != BS_OK || size < 2 || size > bs_window_size(plain) ||
            memcmp(plain->data + plain->start, prefix, 2) != 0) {
            plain->start = start;
            return;
        }
        plain->start += size;
    }
}

void bs_records_close(bs_records *records)
{
    bs_stream_close(&records->stream);
    bs_arena_free(&records->arena);
}
