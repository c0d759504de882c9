/* Hadoop's SequenceFile, version 6 and uncompressed, one record at a time.
 * Keys and values are the bare bytes of Writables. Threads: one at a time for each reader or writer. */
#ifndef BLOCKSTORE_SEQUENCE_H
#define BLOCKSTORE_SEQUENCE_H

#include <blockstore/data.h>

BS_BEGIN_DECLS

#define BS_SEQUENCE_MAX_HEADER (256 << 10)
#define BS_SEQUENCE_MAX_RECORD (64 << 20) /* Bytes of key and value together. */

typedef struct bs_sequence_note {
    const char *name, *value;
} bs_sequence_note;

typedef struct bs_sequence_header {
    const char *key_class, *value_class;
    const bs_sequence_note *metadata; /* In strcmp() order of the names. */
    size_t metadata_count;
} bs_sequence_header;

typedef struct bs_sequence_writer bs_sequence_writer;

/** Starts a temporary file beside `path`, and leaves `path` alone until the commit. The file's permissions
 * are `mode`, less the umask and less any that the file it replaces lacks. Release the writer with
 * bs_sequence_writer_free().
 * Errors: BS_INVALID if `path` exists and is not a regular file, if root would have to follow another user's
 * link, or if the metadata is out of order; BS_LIMIT; BS_IO; BS_NO_MEMORY. */
BS_API BS_MUST_CHECK bs_status bs_sequence_create(const char *path, unsigned mode,
                                                  const bs_sequence_header *header, bs_sequence_writer **out,
                                                  bs_error *err);

/** Errors: the failure of either stream, BS_LIMIT, BS_NO_SPACE, BS_IO, BS_NO_MEMORY. After any of them the
 * file can no longer be committed. */
BS_API BS_MUST_CHECK bs_status bs_sequence_append(bs_sequence_writer *writer, const bs_output *key,
                                                  const bs_output *value, bs_error *err);

/** Makes the file durable and moves it to `path`, replacing what was there. Errors: BS_NO_SPACE, BS_IO;
 * BS_INVALID after a failure or a commit, and in a forked child. */
BS_API BS_MUST_CHECK bs_status bs_sequence_commit(bs_sequence_writer *writer, bs_error *err);

/** Removes the file unless it was committed, or the caller is a forked child. Takes NULL. */
BS_API void bs_sequence_writer_free(bs_sequence_writer *writer);

typedef struct bs_sequence_reader bs_sequence_reader;

typedef struct bs_sequence_record {
    bs_input key, value; /* Borrowed until the next call on the reader. */
    int64_t offset;      /* In the file, after any sync marker. */
} bs_sequence_record;

/** Release the reader with bs_sequence_reader_free(), which takes NULL.
 * Errors: BS_NOT_FOUND; BS_INVALID for what is no SequenceFile; BS_UNSUPPORTED for compression or another
 * version; BS_LIMIT; BS_IO; BS_NO_MEMORY. */
BS_API BS_MUST_CHECK bs_status bs_sequence_open(const char *path, bs_sequence_reader **out, bs_error *err);
BS_API void bs_sequence_reader_free(bs_sequence_reader *reader);

/** Borrowed from the reader. The metadata is in the file's order. */
BS_API const bs_sequence_header *bs_sequence_get_header(const bs_sequence_reader *reader);

/** BS_END after the last record. The format has no trailer, so a file cut between two records ends quietly.
 * Errors: BS_INVALID and BS_LIMIT, with the offset; BS_IO; BS_NO_MEMORY. */
BS_API BS_MUST_CHECK bs_status bs_sequence_next(bs_sequence_reader *reader, bs_sequence_record *out,
                                                bs_error *err);

BS_END_DECLS
#endif
