#include "check/lost_found.h"

#include "check/read_pair.h"

#include <endian.h>
#include <string.h>

enum {
    MAX_INODE_DIGITS = 20
};

/* What a meta says of its data, as far as the first and the last chunk can tell. */
struct summary {
    bs_meta_header header;
    int64_t chunks; /* 0 for a file that is no meta, or has no CRCs. */
    uint32_t first_crc, last_crc;
};

/* A half of the volume, or a nameless file, which may be of either kind. */
struct bs_candidate {
    struct summary summary;
    const bs_half_ref *ref; /* NULL for a nameless file. */
    size_t directory;       /* These two are a nameless file's. The first is an index into `found`. */
    char name[MAX_INODE_DIGITS + 2];
    bool is_taken;
};

bool bs_is_inode_number(const char *name)
{
    size_t digits = strspn(name + (name[0] == '#'), "0123456789");
    return digits > 0 && digits <= MAX_INODE_DIGITS && name[(name[0] == '#') + digits] == '\0';
}

static int compare_id(const void *id, const void *ref)
{
    return BS_COMPARE(*(const int64_t *)id, ((const bs_half_ref *)ref)->half->file.id);
}

static bs_status enter_directory(bs_lost_found *search, const char *path, bs_error *err)
{
    if (search->found.count > 0 && strcmp(search->found.items[search->found.count - 1].place.path, path) == 0)
        return BS_OK;
    bs_half_dir *directory = BS_PUSH(&search->found);
    if (directory != NULL)
        directory->place = (bs_dir_ref){ search->volume->number, strdup(path) };
    return directory != NULL && directory->place.path != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_lost_found_offer(bs_lost_found *search, int directory_fd, const char *directory,
                              const char *name, bs_error *err)
{
    bs_block block;
    struct stat info;
    bs_file_kind kind = bs_block_parse_file_name(name, &block);
    bool is_wanted = kind == BS_FILE_OTHER ? bs_is_inode_number(name)
                                           : bsearch(&block.id, search->wanted->items, search->wanted->count,
                                                     sizeof(bs_half_ref), compare_id) != NULL;
    if (!is_wanted)
        return BS_OK;
    BS_TRY(enter_directory(search, directory, err));
    if (kind != BS_FILE_OTHER)
        return bs_fs_stat(directory_fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0
                   ? bs_half_dir_add(&search->found.items[search->found.count - 1],
                                     (bs_block_file){ block.id, block.genstamp, kind, DT_REG }, &info, true,
                                     err)
                   : BS_OK;
    struct bs_candidate *candidate = BS_PUSH(&search->candidates);
    if (candidate == NULL)
        return bs_fail_memory(err);
    candidate->directory = search->found.count - 1;
    stpcpy(candidate->name, name);
    return BS_OK;
}

static char *path_of(const bs_lost_found *search, const struct bs_candidate *file, char out[PATH_MAX])
{
    char name[BS_BLOCK_NAME_SIZE];
    if (file->ref != NULL) {
        bs_finding_data where = bs_half_finding(search->check, file->ref, name);
        return bs_finding_path(&where, out);
    }
    bs_finding_data where = bs_finding_in(search->volume, search->found.items[file->directory].place.path);
    where.name = file->name;
    return bs_finding_path(&where, out);
}

static bool may_be(const struct bs_candidate *file, bool is_data)
{
    return file->ref == NULL || (file->ref->half->file.kind == BS_FILE_DATA) == is_data;
}

static struct summary summarize_meta(const char *path)
{
    bs_pair pair;
    struct summary summary = { 0 };
    size_t count = 1;
    if (bs_pair_open(NULL, path, &pair, NULL) == BS_OK && pair.header.type != BS_CHECKSUM_NULL) {
        int64_t chunks = (pair.meta.st_size - BS_META_HEADER_SIZE) / BS_CRC_SIZE;
        if (chunks > 0 && bs_pair_read_crcs(&pair, 0, &summary.first_crc, &count, NULL) == BS_OK &&
            bs_pair_read_crcs(&pair, chunks - 1, &summary.last_crc, &count, NULL) == BS_OK)
            summary = (struct summary){ pair.header, chunks, be32toh(summary.first_crc),
                                        be32toh(summary.last_crc) };
    }
    bs_pair_close(&pair);
    return summary;
}

/* The summary that a meta with this header would have. */
static struct summary summarize_data(const char *path, bs_meta_header header)
{
    bs_pair pair;
    struct summary summary = { header };
    if (bs_pair_open(path, NULL, &pair, NULL) == BS_OK && pair.length > 0) {
        int64_t chunks = bs_meta_chunks(header, pair.length);
        pair.header = header;
        if (bs_pair_sum(&pair, 0, BS_MIN(header.chunk_size, pair.length), &summary.first_crc, NULL) ==
                BS_OK &&
            bs_pair_sum(&pair, (chunks - 1) * header.chunk_size, pair.length, &summary.last_crc, NULL) ==
                BS_OK)
            summary.chunks = chunks;
    }
    bs_pair_close(&pair);
    return summary;
}

/* Also for candidates, which begin with their summary. */
static int compare_summaries(const void *left_summary, const void *right_summary)
{
    const struct summary *left = left_summary, *right = right_summary;
    const int orders[] = { BS_COMPARE(left->header.type, right->header.type),
                           BS_COMPARE(left->header.chunk_size, right->header.chunk_size),
                           BS_COMPARE(left->chunks, right->chunks),
                           BS_COMPARE(left->first_crc, right->first_crc),
                           BS_COMPARE(left->last_crc, right->last_crc) };
    for (size_t i = 0; i < BS_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

/* The first candidate whose summary is not lower. */
static size_t first_with(const bs_lost_found *search, const struct summary *summary)
{
    size_t low = 0, high = search->candidates.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_summaries(&search->candidates.items[middle], summary) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A watch asks again and again, so the table keeps the answer for as long as both files stay the same. */
static bool passes_crcs(const bs_lost_found *search, bs_pair *pair)
{
    bs_check *check = search->check;
    uint64_t fingerprint = bs_fingerprint_file(bs_fingerprint_file(0, &pair->data), &pair->meta);
    pthread_mutex_lock(&check->lock);
    bool has_passed = bs_set_has(&check->halves->matched, fingerprint);
    bool has_failed = bs_set_has(&check->halves->unmatched, fingerprint);
    pthread_mutex_unlock(&check->lock);
    if (has_passed || has_failed)
        return has_passed;

    bs_status status = bs_read_whole_pair(check->scan.job, pair);
    pthread_mutex_lock(&check->lock);
    (void)bs_set_add(status == BS_OK ? &check->halves->matched : &check->halves->unmatched, fingerprint);
    pthread_mutex_unlock(&check->lock);
    return status == BS_OK;
}

/* One of the two is nameless. If they match, that one becomes a half of the other's block. */
static bs_status try_pair(bs_lost_found *search, struct bs_candidate *data, struct bs_candidate *meta,
                          bs_error *err)
{
    char data_path[PATH_MAX], meta_path[PATH_MAX];
    bs_pair pair;
    bool is_match = bs_pair_open(path_of(search, data, data_path), path_of(search, meta, meta_path), &pair,
                                 NULL) == BS_OK &&
                    passes_crcs(search, &pair);
    bs_pair_close(&pair);
    if (!is_match)
        return BS_OK;

    data->is_taken = meta->is_taken = true;
    const struct bs_candidate *nameless = data->ref == NULL ? data : meta,
                              *named = nameless == data ? meta : data;
    bs_half_dir *directory = &search->found.items[nameless->directory];
    bs_block_file file = { named->ref->half->file.id, 0, nameless == data ? BS_FILE_DATA : BS_FILE_META,
                           DT_REG };
    BS_TRY(bs_half_dir_add(directory, file, nameless == data ? &pair.data : &pair.meta, true, err));
    char *name = directory->halves.items[directory->halves.count - 1].lost_name = strdup(nameless->name);
    return name != NULL ? BS_OK : bs_fail_memory(err);
}

/* The candidates are sorted by summary, so the metas with one header are neighbours. */
static bs_status find_meta_of(bs_lost_found *search, struct bs_candidate *data, bs_error *err)
{
    char path[PATH_MAX];
    struct bs_candidate *files = search->candidates.items;
    size_t count = search->candidates.count;
    path_of(search, data, path);
    for (size_t next = first_with(search, &(struct summary){ .chunks = 1 });
         next < count && !data->is_taken;) {
        bs_meta_header header = files[next].summary.header;
        struct summary wanted = summarize_data(path, header);
        for (size_t i = first_with(search, &wanted);
             i < count && !data->is_taken && compare_summaries(&files[i], &wanted) == 0; i++)
            if (!files[i].is_taken && (files[i].ref == NULL) != (data->ref == NULL))
                BS_TRY(try_pair(search, data, &files[i], err));
        next = first_with(search, &(struct summary){ header, INT64_MAX });
    }
    return BS_OK;
}

bs_status bs_lost_found_match(bs_lost_found *search, bs_error *err)
{
    char path[PATH_MAX];
    size_t nameless = search->candidates.count;
    for (size_t i = 0; i < search->wanted->count && nameless > 0; i++) {
        const bs_half_ref *ref = &search->wanted->items[i];
        if (ref->directory->place.volume != search->volume->number || !bs_half_is_loaded(ref))
            continue;
        struct bs_candidate *candidate = BS_PUSH(&search->candidates);
        if (candidate == NULL)
            return bs_fail_memory(err);
        candidate->ref = ref;
    }
    if (search->candidates.count == nameless)
        return BS_OK;

    BS_EACH (struct bs_candidate, file, &search->candidates)
        if (may_be(file, false))
            file->summary = summarize_meta(path_of(search, file, path));
    BS_SORT(&search->candidates, compare_summaries);
    BS_EACH (struct bs_candidate, file, &search->candidates)
        if (may_be(file, true))
            BS_TRY(search->check->scan.job->is_cancelled ? BS_CANCELLED : find_meta_of(search, file, err));
    return BS_OK;
}

bs_status bs_lost_found_commit(bs_lost_found *search, bs_error *err)
{
    BS_EACH (bs_half_dir, directory, &search->found)
        BS_TRY(bs_halves_put(search->check, directory, err));
    return BS_OK;
}

void bs_lost_found_free(bs_lost_found *search)
{
    BS_EACH (bs_half_dir, directory, &search->found)
        bs_half_dir_free(directory);
    free(search->found.items);
    free(search->candidates.items);
}
