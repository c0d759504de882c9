#include "check/read_replica.h"

#include "base/clock.h"
#include "check/page_cache.h"
#include "check/recheck.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>
/* Picks the widest vector instructions at run time. Elsewhere there are only the plain entry points. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

enum {
    MAX_RANGES = 6,
    MAX_MEDIA_ERRORS = 16, /* In one replica. Each can take a failing disk many seconds. */
};

_Static_assert(BS_SIGNATURE_SIZE == sizeof((bs_history){ 0 }.parity_signature), "a record holds a signature");

struct pass {
    bs_replica_verifier *verifier;
    bs_replica_read *read;
    bs_read_result *result; /* Points to read->result. */
    const bs_record *record;
    bs_storage_type storage_type;
    bool data_is_prefetched, meta_is_prefetched;
    char data_path[PATH_MAX], meta_path[PATH_MAX];
    bs_pair pair;
    bs_chunker chunker;
    int64_t offset;
    int64_t by_sectors_until; /* A piece that ends here has failed, and is read again a sector at a time. */
    int media_errors;
    /* The chunks that fail. Past MAX_RANGES, the last range also spans the sound ones between. */
    int64_t bad_chunks;
    uint32_t first_stored, first_computed;
    size_t range_count;
    bool last_range_has_gaps;
    struct {
        int64_t first, end;
    } ranges[MAX_RANGES];
};

bs_status bs_replica_verifier_init(bs_replica_verifier *verifier, int64_t slice_size, bs_error *err)
{
    verifier->slice_size = BS_MIN(BS_MAX(slice_size / BS_PIECE_SIZE, 1) * BS_PIECE_SIZE, BS_MAX_CACHE_WINDOW);
    verifier->data_window.pages = verifier->meta_window.pages = 0;
    return (verifier->hash = XXH3_createState()) != NULL ? BS_OK : bs_fail_memory(err);
}

void bs_replica_verifier_free(bs_replica_verifier *verifier)
{
    XXH3_freeState(verifier->hash);
}

char *bs_replica_file_path(const bs_stored_replica *replica, const char *volume, bool is_meta,
                           char out[PATH_MAX])
{
    const bs_record *record = &replica->record;
    char directory[PATH_MAX], name[BS_BLOCK_NAME_SIZE];
    bs_block_file file = { record->block.id, record->block.genstamp, is_meta ? record->meta : BS_FILE_DATA };
    bs_path_join(directory, volume, replica->directory);
    bs_path_join(out, directory, bs_block_file_name(&file, name));
    return out;
}

static void add_bad_chunk(struct pass *pass, int64_t chunk, uint32_t stored, uint32_t computed)
{
    int64_t first = chunk * pass->pair.header.chunk_size;
    if (pass->bad_chunks++ == 0) {
        pass->first_stored = be32toh(stored);
        pass->first_computed = be32toh(computed);
    }
    bool follows = pass->range_count > 0 && pass->ranges[pass->range_count - 1].end == first;
    pass->last_range_has_gaps |= !follows && pass->range_count == MAX_RANGES;
    if (!follows && pass->range_count < MAX_RANGES)
        pass->ranges[pass->range_count++].first = first;
    pass->ranges[pass->range_count - 1].end =
        BS_MIN(first + pass->pair.header.chunk_size, pass->result->length);
}

static void describe_bad_chunks(const struct pass *pass)
{
    bs_read_result *result = pass->result;
    char *detail = result->fault.detail, *end = detail + sizeof result->fault.detail;
    result->fault.problem = BS_PROBLEM_CORRUPT;
    result->fault.offset = pass->ranges[0].first;
    detail +=
        snprintf(detail, (size_t)(end - detail),
                 "expected %s %08" PRIx32 " at byte %" PRId64 ", found %08" PRIx32 "; %" PRId64 " bad %s:",
                 bs_checksum_name(pass->pair.header.type), pass->first_stored, result->fault.offset,
                 pass->first_computed, pass->bad_chunks, pass->bad_chunks == 1 ? "chunk" : "chunks");
    for (size_t i = 0; i < pass->range_count && detail < end; i++)
        detail += snprintf(detail, (size_t)(end - detail), "%s %" PRId64 "-%" PRId64,
                           i == 0                                             ? " bytes"
                           : i + 1 == MAX_RANGES && pass->last_range_has_gaps ? ", and more within"
                                                                              : ",",
                           pass->ranges[i].first, pass->ranges[i].end - 1);
}

/* CRCs that the meta lacks are skipped here, because begin() has already checked the meta's size. */
static bs_status check_piece(struct pass *pass, size_t size, bs_error *err)
{
    bs_replica_verifier *verifier = pass->verifier;
    int64_t chunk_size = pass->pair.header.chunk_size, first = pass->offset / chunk_size;
    bs_chunker chunker = pass->chunker;
    size_t count = bs_chunker_feed(&chunker, verifier->piece, size, verifier->computed);
    if (chunker.offset == pass->result->length && chunker.offset % chunk_size != 0)
        verifier->computed[count++] = htobe32(chunker.partial);
    BS_TRY(bs_pair_read_crcs(&pass->pair, first, verifier->stored, &count, err));
    if (chunker.offset == pass->read->lost_tail.length && count > 0)
        verifier->stored[count - 1] = htobe32(pass->read->lost_tail.crc);
    pass->chunker = chunker;
    if (memcmp(verifier->stored, verifier->computed, count * BS_CRC_SIZE) == 0)
        return BS_OK;
    for (size_t i = 0; i < count; i++)
        if (verifier->stored[i] != verifier->computed[i])
            add_bad_chunk(pass, first + (int64_t)i, verifier->stored[i], verifier->computed[i]);
    return BS_OK;
}

static void finish_digest(const XXH3_state_t *hash, uint8_t out[BS_DIGEST_SIZE])
{
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(hash));
    memcpy(out, &digest, BS_DIGEST_SIZE);
}

static void hash_piece(struct pass *pass, size_t size)
{
    bs_replica_verifier *verifier = pass->verifier;
    int64_t prefix_left = bs_history_prefix_length(pass->record) - pass->offset;
    size_t hashed = 0;
    if (prefix_left >= 0 && prefix_left <= (int64_t)size) {
        XXH3_128bits_update(verifier->hash, verifier->piece, hashed = (size_t)prefix_left);
        finish_digest(verifier->hash, pass->result->prefix_digest);
        pass->result->prefix_length = pass->offset + prefix_left;
    }
    XXH3_128bits_update(verifier->hash, verifier->piece + hashed, size - hashed);
}

static void add_media_error(struct pass *pass, int errnum, bool is_in_meta)
{
    if (pass->media_errors++ == 0)
        pass->result->read_error = (bs_read_error){ errnum, is_in_meta, pass->offset };
}

static int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Continues at the first chunk after the page that failed, because the kernel fails a page as a whole. */
static void skip_bad_page(struct pass *pass, bool is_in_meta)
{
    int64_t chunk_size = pass->result->has_crcs ? pass->pair.header.chunk_size : 1;
    int64_t next = round_up(pass->offset + 1, BS_SMALLEST_PAGE);
    if (is_in_meta) {
        int64_t next_crc = round_up(bs_meta_offset(pass->offset / chunk_size + 1), BS_SMALLEST_PAGE);
        next = round_up(next_crc - BS_META_HEADER_SIZE, BS_CRC_SIZE) / BS_CRC_SIZE * chunk_size;
    }
    int64_t length = pass->result->length;
    bool goes_on = pass->media_errors < MAX_MEDIA_ERRORS || pass->verifier->on_piece != NULL;
    pass->offset = goes_on ? BS_MIN(round_up(next, chunk_size), length) : length;
    pass->chunker = (bs_chunker){ pass->chunker.header, pass->offset };
    pass->by_sectors_until = 0;
}

static bs_status read_piece(struct pass *pass, size_t size, bs_error *err)
{
    bs_replica_verifier *verifier = pass->verifier;
    bs_error cause;
    bs_status status = bs_pair_read_raw(&pass->pair, pass->offset, verifier->piece, size, &cause);
    bool has_data = status == BS_OK;
    if (has_data && verifier->on_piece != NULL)
        BS_TRY(verifier->on_piece(verifier->payload, pass->offset, verifier->piece, size, err));
    if (has_data && pass->result->has_crcs)
        status = check_piece(pass, size, &cause);
    if (status == BS_OK) {
        hash_piece(pass, size);
        if (pass->result->has_signature)
            bs_signer_add(&verifier->signer, pass->offset, verifier->piece, size);
        pass->offset += (int64_t)size;
    } else if (!bs_is_media_error(cause.errnum)) {
        return bs_fail_with(err, &cause);
    } else if (size > BS_SECTOR_SIZE) {
        pass->by_sectors_until = pass->offset + (int64_t)size;
    } else {
        add_media_error(pass, cause.errnum, has_data);
        if (has_data && verifier->on_piece != NULL)
            pass->result->has_crcs = false;
        else
            skip_bad_page(pass, has_data);
    }
    return BS_OK;
}

static bs_status read_slice(struct pass *pass, bs_error *err)
{
    bs_replica_verifier *verifier = pass->verifier;
    const bs_pair *pair = &pass->pair;
    bool has_crcs = pass->result->has_crcs;
    /* Tiny chunks make the meta the larger file. */
    int64_t chunk_size = has_crcs ? pair->header.chunk_size : BS_PIECE_SIZE;
    int64_t slice_size = BS_MIN(verifier->slice_size, chunk_size * (BS_MAX_CACHE_WINDOW / 2 / BS_CRC_SIZE));
    int64_t end = pass->offset + BS_MIN(pass->result->length - pass->offset, slice_size);

    if (!pass->data_is_prefetched)
        bs_cache_window_open(&verifier->data_window, pair->data_fd, pass->offset, end - pass->offset);
    int64_t crcs_from = bs_meta_offset(pass->offset / chunk_size),
            crcs_to = bs_meta_offset(end / chunk_size + 1);
    /* Reading the header has cached the meta's first page. */
    if (has_crcs && !pass->meta_is_prefetched && BS_MIN(crcs_to, pair->meta.st_size) > BS_SMALLEST_PAGE) {
        bs_cache_window_close(&verifier->meta_window);
        bs_cache_window_open(&verifier->meta_window, pair->meta_fd, crcs_from, crcs_to - crcs_from);
    }
    while (pass->offset < end) {
        int64_t most = pass->offset < pass->by_sectors_until ? BS_SECTOR_SIZE : BS_PIECE_SIZE;
        BS_TRY(read_piece(
            pass, (size_t)BS_MIN(BS_MIN(end - pass->offset, most), chunk_size * BS_MAX_PIECE_CRCS), err));
    }
    return BS_OK;
}

static uint64_t fingerprint_of(const bs_pair *pair)
{
    return bs_fingerprint_file(bs_fingerprint_file(0, &pair->data), &pair->meta);
}

/* BS_CORRUPT when the meta's size does not suit the data's. */
static bs_status check_sizes(const struct pass *pass, bs_error *err)
{
    const bs_pair *pair = &pass->pair;
    bool was_longer = bs_history_greatest_length(pass->record, pass->record->block.genstamp) > pair->length;
    return bs_pair_has_surplus_crc(pair) && !was_longer ? BS_OK : bs_pair_check_size(pair, err);
}

/* An unfinished replica is read as far as crash recovery would keep it. */
static bs_status find_recovered_length(struct pass *pass, bs_error *err)
{
    bs_pair recovered = pass->pair;
    BS_TRY(bs_pair_limit_as_recovered(&recovered, err));
    pass->result->length = recovered.length;
    if (recovered.has_tail_crc) {
        pass->read->lost_tail = (bs_synced_tail){ recovered.length, recovered.tail_crc };
        pass->read->lost_crc_offset = bs_meta_offset((recovered.length - 1) / recovered.header.chunk_size);
    }
    return BS_OK;
}

/* Reads the meta's header, and checks the sizes of both files. */
static bs_status begin(struct pass *pass, bs_error *err)
{
    bs_pair *pair = &pass->pair;
    bs_read_result *result = pass->result;
    bool is_finalized = pass->record->state == BS_STATE_FINALIZED;
    result->length = pair->length;
    result->identity = pair->data_identity;
    result->meta_identity = bs_file_identity_hash(pair->meta_identity);
    pass->read->fingerprint = fingerprint_of(pair);
    pass->read->is_recent = bs_is_recent(&pair->data) || bs_is_recent(&pair->meta);
    if (pair->meta_path == NULL)
        return BS_OK;

    bs_error cause;
    if (!pass->meta_is_prefetched)
        bs_cache_window_open(&pass->verifier->meta_window, pair->meta_fd, 0, BS_META_HEADER_SIZE);
    bs_status header = bs_meta_header_read(pair->meta_fd, pair->meta_path, &pair->header, &cause),
              status = header;
    bs_pair_apply_storage_type(pair, pass->storage_type);
    if (header == BS_OK)
        status = is_finalized ? check_sizes(pass, &cause) : find_recovered_length(pass, &cause);
    if (status != BS_OK && status != BS_CORRUPT)
        return bs_fail_with(err, &cause);
    if (status == BS_CORRUPT && is_finalized) {
        result->fault.problem = header == BS_CORRUPT ? BS_PROBLEM_BAD_META : BS_PROBLEM_LENGTH_MISMATCH;
        snprintf(result->fault.detail, sizeof result->fault.detail, "%.*s", BS_FAULT_DETAIL_SIZE - 1,
                 cause.message);
    }
    result->has_crcs = pair->header.type != BS_CHECKSUM_NULL;
    pass->chunker.header = pair->header;
    return BS_OK;
}

static bs_status confirm_unchanged(struct pass *pass, bs_error *err)
{
    bs_pair *pair = &pass->pair;
    int result = bs_fs_stat(pair->data_fd, "", &pair->data, 0);
    if (result == 0 && pair->meta_path != NULL)
        result = bs_fs_stat(pair->meta_fd, "", &pair->meta, 0);
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", pair->data_path);
    return fingerprint_of(pair) == pass->read->fingerprint
               ? BS_OK
               : bs_fail(err, BS_NOT_FOUND, "%s is changing", pair->data_path);
}

/* The files are reopened for each slice, so that a disk can be unmounted while the throttle sleeps. */
static bs_status open_and_read_slice(struct pass *pass, bool has_meta, bs_error *err)
{
    bs_status status =
        bs_pair_open_files(pass->data_path, has_meta ? pass->meta_path : NULL, &pass->pair, err);
    pass->read->has_data = pass->pair.data_identity.inode != 0;
    if (status == BS_OK && pass->result->identity.inode == 0)
        status = begin(pass, err);
    if (pass->result->has_crcs)
        pass->pair.header = pass->chunker.header;
    if (status == BS_OK)
        status = read_slice(pass, err);
    if (status == BS_OK)
        status = confirm_unchanged(pass, err);
    bs_cache_window_close(&pass->verifier->data_window);
    bs_cache_window_close(&pass->verifier->meta_window);
    bs_pair_close(&pass->pair);
    return status;
}

bs_status bs_replica_verifier_read(bs_replica_verifier *verifier, const bs_stored_replica *replica,
                                   const bs_tracked_volume *volume, bs_map_context *context,
                                   bs_replica_read *out, bs_error *err)
{
    const bs_record *record = &replica->record;
    struct pass pass = { verifier,
                         out,
                         &out->result,
                         record,
                         volume->storage_type,
                         replica->data_is_prefetched,
                         replica->meta_is_prefetched };
    *out = (bs_replica_read){ .result = { .started_ms = bs_clock_wall_ms(), .prefix_length = -1 } };
    bs_replica_file_path(replica, volume->layout.path, false, pass.data_path);
    bs_replica_file_path(replica, volume->layout.path, true, pass.meta_path);
    XXH3_128bits_reset(verifier->hash);
    hash_piece(&pass, 0); /* The prefix may be empty. */
    out->result.has_signature = bs_block_group(record->block.id, &(int64_t){ 0 }, &(int){ 0 });
    if (out->result.has_signature)
        verifier->signer = (bs_signer){ 0 };

    bs_status status;
    bs_error cause;
    do {
        int64_t before = pass.offset;
        if (bs_map_cancelled(context))
            return bs_fail(err, BS_CANCELLED, "stopped before the end");
        status = open_and_read_slice(&pass, record->meta != BS_FILE_OTHER, &cause);
        bs_map_count(context, BS_COUNTER_BYTES, pass.offset - before);
    } while (status == BS_OK && pass.offset < out->result.length);
    if (status != BS_OK && !bs_is_media_error(cause.errnum))
        return bs_fail_with(err, &cause);
    if (status != BS_OK) /* An inode, or the meta's header, cannot be read. */
        add_media_error(&pass, cause.errnum, out->has_data && record->meta != BS_FILE_OTHER);

    finish_digest(verifier->hash, out->result.digest);
    if (out->result.has_signature)
        bs_signer_finish(&verifier->signer, out->result.signature);
    if (pass.bad_chunks > 0)
        describe_bad_chunks(&pass);
    return BS_OK;
}
