#include "recover/replicas.h"

#include "base/worker.h"
#include "block/pair.h"
#include "core/disk_call.h"

#include <string.h>
#include <xxhash.h>

enum {
    READ_AHEAD = 4 << 20,
    MAX_STEP = 1 << 20,
};

/* An open replica. The worker's guard is on from its opening to its closing. */
struct reader {
    bs_replica_set *set;
    const bs_candidate *candidate;
    bs_pair pair;
    int64_t step; /* Small after a bad chunk, so that each of many costs little. */
    char data_path[PATH_MAX], meta_path[PATH_MAX];
};

static void raise_doubt(bs_replica_set *set, bs_doubt doubt)
{
    set->doubt = BS_MAX(set->doubt, doubt);
}

static bs_source_tree *tree_of(const struct reader *reader)
{
    return reader->candidate->data->directory->tree;
}

static void note_failure(const struct reader *reader, const bs_error *cause)
{
    if (cause->status == BS_CORRUPT || cause->status == BS_NOT_FOUND)
        return;
    raise_doubt(reader->set, BS_DOUBT_UNREADABLE);
    bs_sources_note_failure(reader->set->sources, tree_of(reader), cause);
}

static const char *path_of(const bs_found_file *file, char out[PATH_MAX])
{
    char name[BS_BLOCK_NAME_SIZE];
    if (file == NULL)
        return NULL;
    bs_path_join(out, file->directory->path, bs_block_file_name(&file->name, name));
    return out;
}

/* Close the reader even after a failure. */
static bs_status open_reader(struct reader *reader, bs_replica_set *set, const bs_candidate *candidate)
{
    bs_error cause;
    reader->set = set;
    reader->candidate = candidate;
    reader->step = MAX_STEP;
    reader->pair = (bs_pair){ .data_fd = -1, .meta_fd = -1 };
    bs_status status = bs_enter_volume(set->sources->job, tree_of(reader)->path, &cause);
    if (status == BS_OK)
        status = bs_pair_open(path_of(candidate->data, reader->data_path),
                              path_of(candidate->meta, reader->meta_path), &reader->pair, &cause);
    if (status != BS_OK) {
        note_failure(reader, &cause);
        return status;
    }
    reader->pair.length = BS_MIN(reader->pair.length, candidate->length);
    reader->pair.has_tail_crc = candidate->tail.length > 0;
    reader->pair.tail_crc = candidate->tail.crc;
    return BS_OK;
}

static void close_reader(struct reader *reader)
{
    bs_worker_guard(tree_of(reader)->path);
    bs_pair_close(&reader->pair);
    bs_worker_guard(NULL);
}

/* Reads some of the bytes from *at to `end`, and moves *at past them. False if they are not sound. */
static bool read_run(struct reader *reader, int64_t *at, int64_t end, uint8_t *bytes)
{
    bs_error cause;
    size_t got = 0;
    int64_t chunk_size = reader->pair.header.chunk_size, size = BS_MIN(end - *at, reader->step);
    bs_worker_guard(tree_of(reader)->path);
    bs_status status = bs_pair_read(&reader->pair, *at, bytes, (size_t)size, &got, &cause);
    if (status == BS_OK && got > 0) {
        reader->step = BS_MIN(2 * reader->step, MAX_STEP);
        *at += (int64_t)got;
        return true;
    }
    if (status != BS_OK)
        note_failure(reader, &cause);
    reader->step = chunk_size;
    *at = status == BS_OK ? end : BS_MIN(end, (*at / chunk_size + 1) * chunk_size);
    return false;
}

/* Examining the replicas. */

/* Whether the CRCs are those of `length` bytes, so that any more data is no part of the replica. */
static bool crcs_end_at(struct reader *reader, int64_t length)
{
    uint8_t last;
    int64_t size = reader->pair.length, at = length - 1;
    reader->pair.length = length;
    bool ends_there = reader->pair.meta.st_size <= bs_meta_size(reader->pair.header, length) &&
                      read_run(reader, &at, length, &last);
    reader->pair.length = ends_there ? length : size;
    return ends_there;
}

static bs_status hash_crcs(const bs_pair *pair, uint8_t *scratch, uint64_t *out, bs_error *err)
{
    int64_t chunks = bs_meta_chunks(pair->header, pair->length);
    *out = XXH3_64bits_withSeed(&pair->header, sizeof pair->header, (uint64_t)pair->length);
    for (int64_t chunk = 0; chunk < chunks; chunk += BS_REPLICA_SCRATCH_SIZE / BS_CRC_SIZE) {
        size_t count = (size_t)BS_MIN(chunks - chunk, BS_REPLICA_SCRATCH_SIZE / BS_CRC_SIZE);
        BS_TRY(bs_pair_read_crcs(pair, chunk, (uint32_t *)(void *)scratch, &count, err));
        *out = XXH3_64bits_withSeed(scratch, count * BS_CRC_SIZE, *out);
    }
    return BS_OK;
}

static bs_doubt judge(struct reader *reader, bs_block block, bool is_open)
{
    const bs_found_file *meta = reader->candidate->meta;
    if (meta != NULL && meta->name.genstamp > block.genstamp)
        return BS_DOUBT_NEWER;
    if (meta == NULL || reader->pair.header.type == BS_CHECKSUM_NULL)
        return BS_DOUBT_NO_CRCS;
    bool has_grown = !is_open && reader->pair.length > block.length && !crcs_end_at(reader, block.length);
    return has_grown ? BS_DOUBT_NEWER : BS_DOUBT_NONE;
}

/* Returns false for a replica that is of no use, even for salvage. */
static bool examine(bs_replica_set *set, bs_candidate *candidate, bs_block block, bool is_open,
                    uint8_t *scratch)
{
    struct reader reader;
    bs_pair *pair = &reader.pair;
    bs_error cause = { BS_OK };
    bs_status status = open_reader(&reader, set, candidate);
    if (status == BS_CORRUPT) /* The meta's header is damaged. */
        candidate->meta = NULL;
    if (status == BS_OK && is_open && candidate->meta != NULL)
        status = bs_pair_limit_as_recovered(pair, &cause);
    if (status == BS_OK && pair->has_tail_crc)
        candidate->tail = (bs_synced_tail){ pair->length, pair->tail_crc };

    bool is_usable = status == BS_OK || status == BS_CORRUPT;
    if (is_usable) {
        candidate->doubt = judge(&reader, block, is_open);
        candidate->length = pair->length;
        candidate->identity = pair->data_identity;
        raise_doubt(set, candidate->doubt != BS_DOUBT_NONE ? candidate->doubt : BS_DOUBT_DAMAGED);
        if (candidate->doubt == BS_DOUBT_NONE && set->candidates.count > 1 &&
            hash_crcs(pair, scratch, &candidate->crc_hash, &cause) != BS_OK)
            candidate->crc_hash = (uintptr_t)candidate; /* Like no other. Its readable chunks still serve. */
    }
    if (cause.status != BS_OK)
        note_failure(&reader, &cause);
    close_reader(&reader);
    return is_usable;
}

static bs_status add_candidate(bs_replica_set *set, const bs_found_file *data, const bs_found_file *meta,
                               int64_t genstamp, bs_error *err)
{
    if (meta != NULL && meta->name.genstamp < genstamp) {
        raise_doubt(set, BS_DOUBT_OLDER);
        return BS_OK;
    }
    bs_candidate *candidate = BS_PUSH(&set->candidates);
    if (candidate == NULL)
        return bs_fail_memory(err);
    *candidate = (bs_candidate){ data, meta, .length = INT64_MAX };
    return BS_OK;
}

/* Pairs a data file with each meta in its directory. One that has none there may be half of a split pair, and
 * is tried with any meta of the right genstamp: if the CRCs pass, they prove the same. */
static bs_status add_candidates(bs_replica_set *set, bs_block block, bs_error *err)
{
    size_t count;
    const bs_found_file *files = bs_sources_find(set->sources, block.id, &count);
    for (size_t data = 0; data < count; data++) {
        const bs_found_file *distant = NULL;
        bool has_meta = false;
        if (files[data].name.kind != BS_FILE_DATA)
            continue;
        for (const bs_found_file *meta = files; meta < files + count; meta++) {
            if (meta->name.kind != BS_FILE_DATA && meta->directory == files[data].directory) {
                BS_TRY(add_candidate(set, &files[data], meta, block.genstamp, err));
                has_meta = true;
            } else if (meta->name.kind != BS_FILE_DATA && meta->name.genstamp == block.genstamp) {
                distant = meta;
            }
        }
        if (!has_meta && distant != NULL)
            BS_TRY(add_candidate(set, &files[data], distant, block.genstamp, err));
        if (!has_meta)
            BS_TRY(add_candidate(set, &files[data], NULL, block.genstamp, err));
    }
    return BS_OK;
}

/* Comparing the replicas. */

static bool contradict(bs_replica_set *set, const bs_candidate *left, const bs_candidate *right,
                       uint8_t *scratch)
{
    enum {
        HALF = BS_REPLICA_SCRATCH_SIZE / 2
    };
    struct reader first, second;
    bool are_open = open_reader(&first, set, left) == BS_OK, differ = false;
    are_open &= open_reader(&second, set, right) == BS_OK;
    for (int64_t at = 0, end = BS_MIN(left->length, right->length); are_open && !differ && at < end;) {
        int64_t start = at, next = at;
        if (!read_run(&first, &at, BS_MIN(end, start + HALF), scratch))
            continue;
        while (next < at && !differ) {
            int64_t from = next;
            differ = read_run(&second, &next, at, scratch + HALF) &&
                     memcmp(scratch + (from - start), scratch + HALF, (size_t)(next - from)) != 0;
        }
    }
    close_reader(&first);
    close_reader(&second);
    return differ;
}

/* Counts the files that have the same CRCs. A hard link, as in previous/, is no second file, and neither is a
 * data file that has borrowed its meta. */
static int count_votes(const bs_replica_set *set, const bs_candidate *candidate)
{
    int votes = 0;
    BS_EACH (const bs_candidate, other, &set->candidates) {
        bool counts = other->doubt == BS_DOUBT_NONE && other->crc_hash == candidate->crc_hash &&
                      (other == candidate || other->meta->directory == other->data->directory);
        for (const bs_candidate *earlier = set->candidates.items; earlier < other && counts; earlier++)
            counts = earlier->crc_hash != other->crc_hash ||
                     earlier->identity.inode != other->identity.inode ||
                     earlier->identity.modified_ms != other->identity.modified_ms;
        votes += counts;
    }
    return votes;
}

static void distrust_outvoted(bs_replica_set *set, int64_t least_length, uint8_t *scratch)
{
    BS_EACH (bs_candidate, candidate, &set->candidates)
        if (candidate->doubt == BS_DOUBT_NONE)
            candidate->votes = candidate->length >= least_length ? count_votes(set, candidate) : 0;
    BS_EACH (bs_candidate, candidate, &set->candidates)
        BS_EACH (const bs_candidate, rival, &set->candidates) {
            if (candidate->doubt != BS_DOUBT_NONE ||
                (rival->doubt != BS_DOUBT_NONE && rival->doubt != BS_DOUBT_CONTRADICTED) ||
                rival->crc_hash == candidate->crc_hash || rival->votes < candidate->votes ||
                !contradict(set, candidate, rival, scratch))
                continue;
            char path[PATH_MAX];
            candidate->doubt = BS_DOUBT_CONTRADICTED;
            raise_doubt(set, BS_DOUBT_CONTRADICTED);
            bs_sources_warn(set->sources, "%s passes its CRCs, but differs from the replica in %s",
                            path_of(candidate->data, path), rival->data->directory->path);
        }
}

bs_status bs_replica_set_open(bs_replica_set *set, const bs_sources *sources, bs_block block, bool is_open,
                              int64_t least_length, uint8_t scratch[BS_REPLICA_SCRATCH_SIZE], bs_error *err)
{
    set->sources = sources;
    set->candidates.count = 0;
    set->doubt = BS_DOUBT_ABSENT;
    set->trusted_length = set->any_length = -1;
    if (block.length == 0 && !is_open)
        return BS_OK;
    BS_TRY(add_candidates(set, block, err));

    size_t kept = 0;
    BS_EACH (bs_candidate, candidate, &set->candidates)
        if (examine(set, candidate, block, is_open, scratch))
            set->candidates.items[kept++] = *candidate;
    set->candidates.count = kept;
    distrust_outvoted(set, least_length, scratch);
    BS_EACH (const bs_candidate, candidate, &set->candidates) {
        set->any_length = BS_MAX(set->any_length, candidate->length);
        if (candidate->doubt == BS_DOUBT_NONE)
            set->trusted_length = BS_MAX(set->trusted_length, candidate->length);
    }
    return BS_OK;
}

void bs_replica_set_free(bs_replica_set *set)
{
    free(set->candidates.items);
    free(set->spare.items);
}

/* Reading. */

static bs_status add_hole(bs_ranges *holes, bs_range hole, bs_error *err)
{
    if (holes->count > 0 && holes->items[holes->count - 1].end == hole.start) {
        holes->items[holes->count - 1].end = hole.end;
        return BS_OK;
    }
    bs_range *added = BS_PUSH(holes);
    if (added == NULL)
        return bs_fail_memory(err);
    *added = hole;
    return BS_OK;
}

/* `bytes` begins at `offset`. Leaves the holes that remain in the set's spare list. */
static bs_status fill_holes(struct reader *reader, int64_t offset, uint8_t *bytes, const bs_ranges *holes,
                            bs_error *err)
{
    reader->set->spare.count = 0;
    BS_EACH (const bs_range, hole, holes)
        for (int64_t at = hole->start, start = at; at < hole->end; start = at)
            if (!read_run(reader, &at, hole->end, bytes + (start - offset)))
                BS_TRY(add_hole(&reader->set->spare, (bs_range){ start, at }, err));
    return BS_OK;
}

static bs_status read_from(bs_replica_set *set, const bs_candidate *candidate, bs_range range, uint8_t *bytes,
                           bs_ranges *holes, bs_error *err)
{
    struct reader reader;
    bs_status status = BS_OK;
    if (open_reader(&reader, set, candidate) == BS_OK) {
        /* The members of a group are read in turns, so this keeps all of their disks busy. */
        if (range.start % READ_AHEAD == 0 && candidate->length > range.end)
            bs_fs_advise(reader.pair.data_fd, range.start, (int64_t)2 * READ_AHEAD, POSIX_FADV_WILLNEED);
        status = fill_holes(&reader, range.start, bytes, holes, err);
        bs_ranges filled = *holes;
        *holes = set->spare;
        set->spare = filled;
    }
    close_reader(&reader);
    return status;
}

bs_status bs_replica_set_read(bs_replica_set *set, bool is_trusted, bs_range range, uint8_t *bytes,
                              bs_ranges *holes, bs_error *err)
{
    holes->count = 0;
    if (range.start < range.end)
        BS_TRY(add_hole(holes, range, err));
    BS_EACH (bs_candidate, candidate, &set->candidates) {
        if (holes->count == 0)
            break;
        if ((candidate->doubt == BS_DOUBT_NONE) != is_trusted || candidate->length <= holes->items[0].start)
            continue;
        BS_TRY(read_from(set, candidate, range, bytes, holes, err));
        if (holes->count == 0) { /* The next read begins here, and spares a disk that is failing. */
            bs_candidate first = set->candidates.items[0];
            set->candidates.items[0] = *candidate;
            *candidate = first;
        }
    }
    return BS_OK;
}
