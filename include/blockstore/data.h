/* Hadoop's DataInput and DataOutput over memory: big-endian and bounds-checked.
 *
 * A stream remembers its first failure and ignores all later calls. So a codec can read or write all its
 * fields, and check `status` once at the end. A read that fails gives zero. Threads: one at a time for each
 * stream. */
#ifndef BLOCKSTORE_DATA_H
#define BLOCKSTORE_DATA_H

#include <blockstore/error.h>

BS_BEGIN_DECLS

/* Borrows its bytes: { .data = bytes, .size = count }. */
typedef struct bs_input {
    const uint8_t *data;
    size_t size;
    size_t position;
    bs_status status;
    const char *fault; /* A static text that says what was wrong, once status is not BS_OK. */
} bs_input;

/* Grows as needed: start from { 0 }, set `size` to 0 to reuse it, and end with bs_output_free(). */
typedef struct bs_output {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bs_status status;
    const char *fault;
} bs_output;

/** The next `size` bytes, borrowed from the input; NULL when there are fewer. */
BS_API const uint8_t *bs_read_bytes(bs_input *in, size_t size);
BS_API uint8_t bs_read_u8(bs_input *in);
BS_API int16_t bs_read_i16(bs_input *in);
BS_API int32_t bs_read_i32(bs_input *in);
BS_API int64_t bs_read_i64(bs_input *in);
BS_API int32_t bs_read_vint(bs_input *in);
BS_API int64_t bs_read_vlong(bs_input *in);
/** A Text's bytes, borrowed from the input and not NUL-terminated; NULL on failure. */
BS_API const char *bs_read_text(bs_input *in, size_t *size);
/** Fails the stream, unless it has failed already. `fault` must be static. */
BS_API void bs_input_fail(bs_input *in, bs_status status, const char *fault);
/** The stream's status; a failure is described in `err` as "cannot read <what>: <fault> at byte N". */
BS_API BS_MUST_CHECK bs_status bs_input_check(const bs_input *in, const char *what, bs_error *err);

BS_API void bs_write_bytes(bs_output *out, const void *data, size_t size);
BS_API void bs_write_u8(bs_output *out, uint8_t value);
BS_API void bs_write_i16(bs_output *out, int16_t value);
BS_API void bs_write_i32(bs_output *out, int32_t value);
BS_API void bs_write_i64(bs_output *out, int64_t value);
/** Writes a vint too: the two share one encoding. */
BS_API void bs_write_vlong(bs_output *out, int64_t value);
BS_API void bs_write_text(bs_output *out, const char *text, size_t size);
/** Appends formatted text. A NUL follows it, outside `size`. */
BS_API void bs_write_format(bs_output *out, const char *format, ...) BS_PRINTF(2, 3);
BS_API void bs_output_fail(bs_output *out, bs_status status, const char *fault);
BS_API BS_MUST_CHECK bs_status bs_output_check(const bs_output *out, const char *what, bs_error *err);
BS_API void bs_output_free(bs_output *out);

BS_END_DECLS
#endif
