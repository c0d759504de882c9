/* Hadoop's ObjectWritable: a value that carries its class name. Threads: one at a time for each object. */
#ifndef BLOCKSTORE_OBJECT_H
#define BLOCKSTORE_OBJECT_H

#include <blockstore/types.h>

BS_BEGIN_DECLS

/* What the header of a SequenceFile calls such values. */
#define BS_OBJECT_CLASS "org.apache.hadoop.io.ObjectWritable"

#define BS_OBJECT_MAX_DEPTH 64           /* Arrays within arrays. */
#define BS_OBJECT_MAX_ELEMENTS (1 << 24) /* Of all the BS_OBJECT_ARRAYs in one object. */

/* Beside each kind stands the member of `as` that holds its value. Values are never renumbered. */
typedef enum bs_object_kind {
    BS_OBJECT_NULL,
    BS_OBJECT_BOOLEAN,    /* boolean */
    BS_OBJECT_BYTE,       /* i8 */
    BS_OBJECT_CHAR,       /* utf16 */
    BS_OBJECT_SHORT,      /* i16 */
    BS_OBJECT_INT,        /* i32 */
    BS_OBJECT_LONG,       /* i64 */
    BS_OBJECT_FLOAT,      /* f32 */
    BS_OBJECT_DOUBLE,     /* f64 */
    BS_OBJECT_STRING,     /* text */
    BS_OBJECT_ENUM,       /* text: the constant's name */
    BS_OBJECT_PRIMITIVES, /* primitives: an array such as "[I" */
    BS_OBJECT_ARRAY,      /* array: any other, such as "[[I" or "[Ljava.lang.String;" */
    BS_OBJECT_WRITABLE,   /* writable */
} bs_object_kind;

/* An object that was read owns everything that it points to. An object that you build for writing may borrow
 * everything, and must not be freed. */
typedef struct bs_object {
    bs_object_kind kind;
    /* The declared Java class; reading always sets it. Writing needs it for null, enums and arrays, ignores
     * it for primitives and strings, and takes NULL as a Writable's own class. */
    const char *class_name;
    union {
        bool boolean;
        int8_t i8;
        uint16_t utf16;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        float f32;
        double f64;
        bs_bytes text;
        struct {
            const void *items; /* A C array: of int32_t for "[I", and so on. */
            size_t count;
            bool is_compact; /* In the packed form, which does not repeat the class name for each item. */
        } primitives;
        struct {
            const struct bs_object *items;
            size_t count;
        } array;
        bs_writable writable;
    } as;
} bs_object;

/** Fails the stream with BS_INVALID for a class name that does not suit the kind or a string that is not
 * UTF-8, and with BS_LIMIT for what bs_object_read() would refuse. */
BS_API void bs_object_write(const bs_object *object, bs_output *out);

/** Reads one object, to be released with bs_object_free(). Writables are made through `factories` and get
 * `conf`; NULL means the standard types and no settings. A class name is only looked up: it never loads code.
 * Errors: BS_NOT_FOUND names an unknown class; BS_INVALID; BS_LIMIT; BS_NO_MEMORY; what `configure` returns.
 * The stream has then failed too, and *out is empty. */
BS_API BS_MUST_CHECK bs_status bs_object_read(bs_input *in, bs_factories *factories, const bs_conf *conf,
                                              bs_object *out, bs_error *err);

/** Appends text for people, such as [1, null, SSD]. Strings go in as they are, and no NUL need follow. */
BS_API void bs_object_print(const bs_object *object, bs_output *out);

BS_API void bs_object_free(bs_object *object);

BS_END_DECLS
#endif
