/* Attachments: the host's own Writables, kept under a name with a block. They belong to the block's id and
 * pool, so they stay when a replica changes state or moves. They are deleted only when the block is removed,
 * or its volume is forgotten.
 *
 * Threads and common errors: as in store.h. Each call gives BS_NOT_FOUND if the index has neither a replica
 * nor a tombstone of the block. `pool` may be NULL, and the call then gives BS_AMBIGUOUS if several pools
 * have the id. */
#ifndef BLOCKSTORE_ATTACHMENT_H
#define BLOCKSTORE_ATTACHMENT_H

#include <blockstore/writable.h>

BS_BEGIN_DECLS

#define BS_ATTACHMENT_MAX_NAME 200
#define BS_ATTACHMENT_MAX_SIZE (1 << 20)

/* A change to one attachment. All of it is borrowed for the length of the call. */
typedef struct bs_attachment {
    const char *name;
    const bs_writable_type *type; /* NULL removes the attachment, if there is one. */
    const void *value;
} bs_attachment;

/** Makes all the changes or none, durably. The store need not own the block's volume.
 * Errors: BS_INVALID for an empty name; BS_LIMIT past the limits above; those of the type's `write`. */
BS_API BS_MUST_CHECK bs_status bs_store_attach(bs_store *store, const char *pool, int64_t id,
                                               const bs_attachment *changes, size_t count, bs_error *err);

/** Reads an attachment into a value that the store's factories make. Release *out with bs_writable_free(). If
 * `type` is NULL, the stored class name is looked up in those factories.
 * Errors: BS_NOT_FOUND; BS_UNSUPPORTED if the stored class is not that of `type`, or is not registered; those
 * of the type's `read`. */
BS_API BS_MUST_CHECK bs_status bs_store_get_attachment(bs_store *store, const char *pool, int64_t id,
                                                       const char *name, const bs_writable_type *type,
                                                       bs_writable *out, bs_error *err);

/* An attachment as it is stored. Lent to a callback. */
typedef struct bs_raw_attachment {
    const char *name;
    const char *class_name;
    const uint8_t *bytes;
    size_t size;
} bs_raw_attachment;

typedef bs_status bs_attachment_visitor(void *payload, const bs_raw_attachment *attachment, bs_error *err);

/** Visits a block's attachments in name order. `visit` may use the store. Errors: the first from `visit`. */
BS_API BS_MUST_CHECK bs_status bs_store_list_attachments(bs_store *store, const char *pool, int64_t id,
                                                         bs_attachment_visitor *visit, void *payload,
                                                         bs_error *err);

BS_END_DECLS
#endif
