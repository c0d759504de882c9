/* Reads one replica from end to end, for its CRCs, digest and parity signature, in bounded memory. */
#ifndef BS_CHECK_READ_REPLICA_H
#define BS_CHECK_READ_REPLICA_H

#include <blockstore/map.h>

#include "block/synced_tail.h"
#include "check/page_cache.h"
#include "core/volume_tracking.h"
#include "erasure/signature.h"
#include "index/directories.h"
#include "index/history.h"

#define BS_COUNTER_BYTES "bytes"

typedef struct bs_replica_read {
    bs_read_result result;
    uint64_t fingerprint;
    bs_synced_tail lost_tail; /* Has stood in for the CRC of the last chunk; or none. */
    int64_t lost_crc_offset;  /* Where that CRC belongs in the meta. */
    bool is_recent;
    bool has_data; /* The data file exists. Set even if the read fails. */
} bs_replica_read;

/* A replica to read. */
typedef struct bs_stored_replica {
    bs_record record;
    bool data_is_prefetched, meta_is_prefetched; /* As bs_cache_prefetch_file() returned. */
    char directory[BS_MAX_DIRECTORY_PATH + 1];   /* Within its volume. */
} bs_stored_replica;

/* The absolute path of its data or its meta. Returns `out`. */
char *bs_replica_file_path(const bs_stored_replica *replica, const char *volume, bool is_meta,
                           char out[PATH_MAX]);

enum {
    BS_PIECE_SIZE = 256 << 10, /* Fits the CPU's cache from the read to the checksums. */
    BS_MAX_PIECE_CRCS = 4096,
};

/* A thread's buffers. In a worker's own memory, they are filled with no further copy. */
typedef struct bs_replica_verifier {
    /* For a caller that copies the data; or NULL. It gets each piece that could be read, sound or not, and
     * perhaps twice. Media errors then never end a read, and one in the meta ends only the check of CRCs. */
    bs_status (*on_piece)(void *payload, int64_t offset, const void *data, size_t size, bs_error *err);
    void *payload;
    int64_t slice_size;
    struct XXH3_state_s *hash;
    bs_cache_window data_window, meta_window;
    uint32_t computed[BS_MAX_PIECE_CRCS + 2], stored[BS_MAX_PIECE_CRCS + 2];
    _Alignas(64) bs_signer signer;
    _Alignas(64) uint8_t piece[BS_PIECE_SIZE];
} bs_replica_verifier;

/* The verifier reports progress about every `slice_size` bytes, at a moment when it has no file open. */
bs_status bs_replica_verifier_init(bs_replica_verifier *verifier, int64_t slice_size, bs_error *err);
void bs_replica_verifier_free(bs_replica_verifier *verifier);

/* Errors: BS_NOT_FOUND if the files are gone or change during the read; BS_IO; BS_CANCELLED. Damage and media
 * errors are part of the result, and do not fail the call. */
bs_status bs_replica_verifier_read(bs_replica_verifier *verifier, const bs_stored_replica *replica,
                                   const bs_tracked_volume *volume, bs_map_context *context,
                                   bs_replica_read *out, bs_error *err);

#endif
