#include "read/reader.h"

#include "volume/dir_signature.h"
#include "write/files.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SMALL_READ = 16384,
    WINDOW_CRCS = 1024,
    WINDOWS = 256 /* Enough for a block of 128 MiB. */
};

/* The CRCs that small reads have needed, so that such a read takes one system call instead of three.
 * bs_reader_read_crcs() fills each window, so data that matches a cached CRC is the data that the replica had
 * when it was opened. */
struct bs_crc_cache {
    struct window {
        int64_t first;
        size_t count;
        uint32_t crcs[WINDOW_CRCS];
    } * windows[WINDOWS];
};

/* Without stored CRCs, the last sector stands in for the last chunk. */
static bs_status sum_last_chunk(const bs_pair *pair, uint32_t *out, bs_error *err)
{
    int64_t chunk_size = pair->header.type != BS_CHECKSUM_NULL ? pair->header.chunk_size : BS_SECTOR_SIZE;
    *out = 0;
    return bs_pair_sum(pair, BS_MAX(pair->length - 1, 0) / chunk_size * chunk_size, pair->length, out, err);
}

static bool read_last_crc(const bs_pair *pair, uint32_t *out)
{
    size_t count = 1;
    *out = 0;
    bool is_stored =
        pair->header.type != BS_CHECKSUM_NULL && pair->length > 0 &&
        bs_pair_read_crcs(pair, (pair->length - 1) / pair->header.chunk_size, out, &count, NULL) == BS_OK;
    *out = be32toh(*out);
    return is_stored && count == 1;
}

/* An append will overwrite the CRC of a partial last chunk, so the reader keeps its own. In a replica that is
 * being written, the meta may be ahead of the reader's length already. */
void bs_reader_keep_last_crc(bs_reader *reader, bool is_finalized)
{
    bs_pair *pair = &reader->pair;
    bool is_partial = pair->length % pair->header.chunk_size != 0,
         has_crcs = pair->header.type != BS_CHECKSUM_NULL;
    reader->has_last_crc = has_crcs && (is_finalized || !is_partial)
                               ? read_last_crc(pair, &reader->last_crc)
                               : sum_last_chunk(pair, &reader->last_crc, NULL) == BS_OK;
    pair->has_tail_crc = has_crcs && is_partial && reader->has_last_crc;
    pair->tail_crc = reader->last_crc;
}

void bs_reader_close(bs_reader *reader)
{
    if (reader == NULL)
        return;
    bs_pair_close(&reader->pair);
    bs_fs_close(reader->meta_copy_fd);
    for (size_t i = 0; reader->crc_cache != NULL && i < WINDOWS; i++)
        free(reader->crc_cache->windows[i]);
    free(reader->crc_cache);
    if (reader->store != NULL)
        bs_store_weak_unref(reader->store);
    free(reader);
}

int64_t bs_reader_length(const bs_reader *reader)
{
    return reader->pair.length;
}

int64_t bs_reader_genstamp(const bs_reader *reader)
{
    return reader->genstamp;
}

bs_meta_header bs_reader_checksum(const bs_reader *reader)
{
    return reader->pair.header;
}

/* Every writer renames or replaces the meta before it changes a replica. */
static bool has_changed(const bs_reader *reader)
{
    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, reader->meta_path, &info, 0);
    return result == -ENOENT || (result == 0 && info.st_ino != reader->pair.meta.st_ino);
}

/* A truncation and then an append put other bytes in the file, with valid CRCs. So after any change to the
 * data file, either the stored CRC of the last chunk or that chunk's data must match the reader's CRC. */
static bool has_original_bytes(bs_reader *reader)
{
    bs_pair *pair = &reader->pair;
    struct stat now;
    uint32_t crc;
    if (bs_fs_stat(pair->data_fd, "", &now, 0) != 0)
        return false;
    if (now.st_size == pair->data.st_size && bs_changed_ns(&now) == bs_changed_ns(&pair->data))
        return true;
    if (!reader->has_last_crc || !((read_last_crc(pair, &crc) && crc == reader->last_crc) ||
                                   (sum_last_chunk(pair, &crc, NULL) == BS_OK && crc == reader->last_crc)))
        return false;
    pair->data = now;
    pair->passed_chunk = -1;
    return true;
}

static bs_status check_offset(const bs_reader *reader, int64_t offset, bs_error *err)
{
    if (offset < 0)
        return bs_fail(err, BS_INVALID, "cannot read %s at a negative offset", reader->data_path);
    return offset < reader->pair.length || reader->at_end.status == BS_OK
               ? BS_OK
               : bs_fail_with(err, &reader->at_end);
}

/* Passes on the outcome of a read, unless the replica has been changed since it was opened. */
static bs_status check_not_outdated(bs_reader *reader, bs_status status, size_t *got, bs_error *err)
{
    bool is_outdated = status == BS_CORRUPT ? has_changed(reader)
                                            : status == BS_OK && *got > 0 && !has_original_bytes(reader);
    if (!is_outdated)
        return status;
    *got = 0;
    return bs_fail_hint(err, BS_NOT_FOUND, "open it again", "%s has been changed since it was opened",
                        reader->data_path);
}

/* Returns the window with that chunk, or NULL if it cannot be had. */
static const struct window *window_of(bs_reader *reader, int64_t chunk)
{
    if (reader->crc_cache == NULL && (reader->crc_cache = calloc(1, sizeof *reader->crc_cache)) == NULL)
        return NULL;
    int64_t first = chunk - chunk % WINDOW_CRCS;
    struct window **slot = &reader->crc_cache->windows[chunk / WINDOW_CRCS % WINDOWS], *window = *slot;
    if (window == NULL || window->first != first) {
        if (window == NULL && (window = *slot = malloc(sizeof *window)) == NULL)
            return NULL;
        int64_t offset = first * reader->pair.header.chunk_size;
        bool is_read =
            bs_reader_read_crcs(reader, offset, window->crcs, WINDOW_CRCS, &window->count, NULL) == BS_OK;
        window->first = is_read ? first : -1;
    }
    return window->first == first && (size_t)(chunk - first) < window->count ? window : NULL;
}

/* Reads a small range as whole chunks. On any problem it returns false, and the general path finds the
 * cause. */
static bool read_small(bs_reader *reader, int64_t offset, void *buffer, size_t size, size_t *got)
{
    const bs_pair *pair = &reader->pair;
    uint8_t chunks[SMALL_READ];
    if (pair->header.type == BS_CHECKSUM_NULL || offset < 0 || offset >= pair->length || size == 0)
        return false;
    int64_t chunk_size = pair->header.chunk_size, chunk = offset / chunk_size, start = chunk * chunk_size;
    size = (size_t)BS_MIN((uint64_t)size, (uint64_t)(pair->length - offset));
    if (size > SMALL_READ)
        return false;
    int64_t whole = BS_MIN(bs_meta_chunks(pair->header, offset - start + (int64_t)size) * chunk_size,
                           pair->length - start);
    if (whole > SMALL_READ || bs_pair_read_raw(pair, start, chunks, (size_t)whole, NULL) != BS_OK)
        return false;
    for (int64_t at = 0; at < whole; at += chunk_size, chunk++) {
        const struct window *window = window_of(reader, chunk);
        uint32_t crc = bs_crc(pair->header.type, 0, chunks + at, (size_t)BS_MIN(chunk_size, whole - at));
        if (window == NULL || be32toh(window->crcs[chunk - window->first]) != crc)
            return false;
    }
    memcpy(buffer, chunks + (offset - start), *got = size);
    return true;
}

bs_status bs_reader_read(bs_reader *reader, int64_t offset, void *buffer, size_t size, size_t *got,
                         bs_error *err)
{
    BS_REQUIRE(got, err);
    *got = 0;
    BS_REQUIRE(reader, err);
    if (size > 0)
        BS_REQUIRE(buffer, err);
    if (read_small(reader, offset, buffer, size, got))
        return BS_OK;
    bs_error cause;
    bs_status status = check_offset(reader, offset, &cause);
    if (status == BS_OK)
        status = bs_pair_read(&reader->pair, offset, buffer, size, got, &cause);
    if (check_not_outdated(reader, status, got, &cause) == BS_OK)
        return BS_OK;
    bs_reader_record_verdict(reader, offset, &cause);
    return bs_fail_with(err, &cause);
}

static bs_status read_crcs(const bs_reader *reader, int64_t offset, uint8_t *crcs, size_t count, size_t *got,
                           bs_error *err)
{
    const bs_pair *pair = &reader->pair;
    BS_TRY(check_offset(reader, offset, err));
    if (pair->header.type == BS_CHECKSUM_NULL || offset >= pair->length || count == 0)
        return BS_OK;
    int64_t first = offset / pair->header.chunk_size, whole_chunks = pair->length / pair->header.chunk_size;
    size_t stored =
        (size_t)BS_MIN((uint64_t)count, (uint64_t)(bs_meta_chunks(pair->header, pair->length) - first));
    BS_TRY(bs_pair_read_crcs(pair, first, crcs, &stored, err));
    if (stored == 0)
        return bs_fail(err, BS_CORRUPT, "%s has fewer CRCs than the data needs", reader->meta_path);
    if (pair->has_tail_crc && first + (int64_t)stored > whole_chunks)
        memcpy(crcs + (stored - 1) * BS_CRC_SIZE, &(uint32_t){ htobe32(pair->tail_crc) }, BS_CRC_SIZE);
    *got = stored;
    return BS_OK;
}

bs_status bs_reader_read_crcs(bs_reader *reader, int64_t offset, void *crcs, size_t count, size_t *got,
                              bs_error *err)
{
    BS_REQUIRE(got, err);
    *got = 0;
    BS_REQUIRE(reader, err);
    if (count > 0)
        BS_REQUIRE(crcs, err);
    return check_not_outdated(reader, read_crcs(reader, offset, crcs, count, got, err), got, err);
}

static bs_status fill_meta_copy(const bs_reader *reader, int fd, bs_error *err)
{
    const bs_pair *pair = &reader->pair;
    int64_t tail_at = bs_meta_size(pair->header, pair->length) - BS_CRC_SIZE;
    BS_TRY(bs_fd_copy(pair->meta_fd, fd, reader->meta_path, 0, tail_at, err));
    BS_TRY(bs_fd_write(fd, reader->meta_path, &(uint32_t){ htobe32(pair->tail_crc) }, BS_CRC_SIZE, tail_at,
                       err));
    return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0
               ? BS_OK
               : bs_fail_errno(err, errno, "cannot seal a copy of %s", reader->meta_path);
}

/* An append overwrites the CRC of a partial last chunk, so whoever reads the meta itself needs a copy. */
static bs_status copy_meta(bs_reader *reader, bs_error *err)
{
    int fd = memfd_create("meta", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return bs_fail_errno(err, errno, "cannot copy %s", reader->meta_path);
    bs_status status = fill_meta_copy(reader, fd, err);
    if (status == BS_OK)
        reader->meta_copy_fd = fd;
    else
        bs_fs_close(fd);
    return status;
}

bs_status bs_reader_descriptors(bs_reader *reader, int *data_fd, int *meta_fd, bs_error *err)
{
    BS_REQUIRE(reader, err);
    BS_REQUIRE(data_fd, err);
    const bs_pair *pair = &reader->pair;
    bs_status status = check_offset(reader, pair->length, err);
    if (status == BS_OK && meta_fd != NULL && reader->meta_copy_fd < 0 && pair->has_tail_crc &&
        pair->length % pair->header.chunk_size != 0)
        status = copy_meta(reader, err);
    BS_TRY(check_not_outdated(reader, status, &(size_t){ pair->length > 0 }, err));
    *data_fd = pair->data_fd;
    if (meta_fd != NULL)
        *meta_fd = reader->meta_copy_fd >= 0 ? reader->meta_copy_fd : pair->meta_fd;
    return BS_OK;
}
