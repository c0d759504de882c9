/* Hadoop's standard Writables, from org.apache.hadoop.io. Threads: one at a time for each value. */
#ifndef BLOCKSTORE_TYPES_H
#define BLOCKSTORE_TYPES_H

#include <blockstore/writable.h>

BS_BEGIN_DECLS

/* A value that was read owns `data`, which has a NUL after `size` bytes. A value that is only written may
 * borrow its data. */
typedef struct bs_bytes {
    const char *data;
    size_t size;
} bs_bytes;

BS_API void bs_bytes_free(bs_bytes *bytes);

/* Beside each type stands the C type of its value. */
BS_API extern const bs_writable_type bs_null_type;    /* none */
BS_API extern const bs_writable_type bs_boolean_type; /* bool */
BS_API extern const bs_writable_type bs_byte_type;    /* int8_t */
BS_API extern const bs_writable_type bs_short_type;   /* int16_t */
BS_API extern const bs_writable_type bs_int_type;     /* int32_t */
BS_API extern const bs_writable_type bs_long_type;    /* int64_t */
BS_API extern const bs_writable_type bs_vint_type;    /* int32_t */
BS_API extern const bs_writable_type bs_vlong_type;   /* int64_t */
BS_API extern const bs_writable_type bs_float_type;   /* float */
BS_API extern const bs_writable_type bs_double_type;  /* double */
BS_API extern const bs_writable_type bs_bytes_type;   /* bs_bytes */
BS_API extern const bs_writable_type bs_text_type;    /* bs_bytes, not validated */
BS_API extern const bs_writable_type bs_utf8_type;    /* bs_bytes of standard UTF-8; 65,535 bytes encoded */

BS_END_DECLS
#endif
