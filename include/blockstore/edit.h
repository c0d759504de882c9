/* For a daemon that writes, syncs and deletes block files itself, and tells the index once the files are in
 * place. The store must own the volume. Threads and common errors: as in write.h. */
#ifndef BLOCKSTORE_EDIT_H
#define BLOCKSTORE_EDIT_H

#include <blockstore/write.h>

BS_BEGIN_DECLS

/** Gives the directory where the files of a replica in `state` belong, and creates it durably if it is
 * absent. If the address has no path, the volume is chosen by free space. Errors: BS_NO_SPACE; BS_INVALID for
 * RUR. */
BS_API BS_MUST_CHECK bs_status bs_store_directory(bs_store *store, const bs_address *address, bs_state state,
                                                  char out[BS_PATH_SIZE], bs_error *err);

typedef enum bs_edit_kind {
    BS_EDIT_RECORD,  /* The files are new, have grown, or have moved from another state on their volume. */
    BS_EDIT_RESTAMP, /* The meta of a recorded replica has been renamed from the address's genstamp. */
    BS_EDIT_DROP,    /* The files are gone. Dropping the last replica deletes the attachments. */
} bs_edit_kind;

typedef struct bs_edit {
    bs_edit_kind kind;
    bs_state state;       /* For BS_EDIT_RECORD. */
    bs_address address;   /* BS_EDIT_RECORD needs its path, unless the store owns only one volume. */
    int64_t length;       /* For BS_EDIT_RECORD. */
    int64_t new_genstamp; /* For BS_EDIT_RESTAMP. */
    const bs_attachment *attachments; /* Changes to store together with the record. */
    size_t attachment_count;
} bs_edit;

#define BS_MAX_EDITS 10000

/** Makes all the edits or none, durably. Each edit is first checked against the names and sizes on the disk.
 * A batch may have only one edit for each block. The edits are borrowed for the length of the call.
 * Errors: BS_BUSY for a block that has a bs_writer; BS_NOT_FOUND for a file or a record that is not there;
 * BS_EXISTS for files that should be gone, or for another replica of the block; BS_WRONG_STAMP;
 * BS_STALE_STAMP; BS_WRONG_LENGTH; BS_INVALID; BS_LIMIT. */
BS_API BS_MUST_CHECK bs_status bs_store_edit(bs_store *store, const bs_edit *edits, size_t count,
                                             bs_error *err);

BS_END_DECLS
#endif
