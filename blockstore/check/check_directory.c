/* The findings that one directory's names and sizes reveal. */
#include "block/synced_tail.h"
#include "check/check.h"
#include "check/halves.h"
#include "check/unusable.h"
#include "index/history.h"

#include <errno.h>
#include <string.h>

/* The check of one block's files, or of one stray. */
struct inspection {
    bs_check *check;
    const bs_listing *listing;
    bs_half_dir *halves;
    bs_error *err;
    bs_finding_data finding; /* The location, the block, and any evidence found so far. */
    uint64_t fingerprint;
    bool is_recent;
    const bs_disk_replica *replica; /* NULL unless the block has a data file. */
};

static bs_finding_data finding_on(const struct inspection *inspection, const char *name)
{
    bs_finding_data finding = inspection->finding;
    finding.name = name;
    return finding;
}

static char *path_of(const struct inspection *inspection, const char *name, char out[PATH_MAX])
{
    bs_finding_data where = finding_on(inspection, name);
    return bs_finding_path(&where, out);
}

static void add_to_fingerprint(struct inspection *inspection, const struct stat *info)
{
    inspection->fingerprint = bs_fingerprint_file(inspection->fingerprint, info);
    inspection->is_recent |= bs_is_recent(info);
}

/* False when the name is gone by now, or cannot be examined. */
static bool stat_name(const struct inspection *inspection, const char *name, struct stat *info)
{
    int result = bs_fs_stat(inspection->listing->fd, name, info, AT_SYMLINK_NOFOLLOW);
    if (result != 0 && result != -ENOENT)
        bs_job_add_unreadable(inspection->listing->job, finding_on(inspection, name), -result);
    return result == 0;
}

static bool examine(struct inspection *inspection, const char *name)
{
    struct stat info;
    if (!stat_name(inspection, name, &info))
        return false;
    if (!S_ISDIR(info.st_mode)) /* A change inside a directory says nothing about its name. */
        add_to_fingerprint(inspection, &info);
    return true;
}

static bs_status report_if_confirmed(struct inspection *inspection, bs_problem problem, const char *name)
{
    char path[PATH_MAX];
    bs_finding_data finding = finding_on(inspection, name);
    finding.problem = problem;
    uint64_t fingerprint = bs_fingerprint_text(bs_fingerprint(inspection->fingerprint, problem),
                                               bs_finding_path(&finding, path));
    bs_pending_finding pending = { finding.volume, finding.directory, finding.block.id, fingerprint,
                                   inspection->is_recent || !inspection->listing->is_stable };
    bool is_confirmed;
    BS_TRY(bs_confirm_or_defer(inspection->check, &pending, &is_confirmed, inspection->err));
    if (!is_confirmed)
        return BS_OK;
    bs_job_add_finding(inspection->listing->job, &finding);
    return bs_unusable_add(inspection->check, &finding, inspection->replica, inspection->err);
}

static bs_status check_stray(struct inspection *inspection, const bs_stray *stray)
{
    inspection->finding.is_warning = strncmp(stray->name, BS_BLOCK_PREFIX, strlen(BS_BLOCK_PREFIX)) != 0;
    inspection->finding.file_type = stray->type;
    return examine(inspection, stray->name) ? report_if_confirmed(inspection, BS_PROBLEM_STRAY, stray->name)
                                            : BS_OK;
}

/* A file that has gone since the listing is no finding. */
static bs_status handle_read_error(struct inspection *inspection, bs_status status, const char *name,
                                   const bs_error *cause)
{
    if (status == BS_NO_MEMORY)
        return bs_fail_with(inspection->err, cause);
    if (status != BS_OK && status != BS_NOT_FOUND)
        bs_job_add_failure(inspection->listing->job, finding_on(inspection, name), BS_PROBLEM_UNREADABLE,
                           cause);
    return BS_OK;
}

/* The greatest length that the index has for the block at that genstamp, in any copy. */
static bs_status find_known_length(const struct inspection *inspection, const bs_block *block, int64_t *out)
{
    bs_txn txn;
    bs_lookup lookup = { 0 };
    BS_TRY(bs_txn_read(inspection->listing->job->store->index, &txn, inspection->err));
    bs_status status = bs_txn_end(&txn, bs_lookup_find(&lookup, &txn, BS_FIND_REPLICAS, block->id, NULL));
    *out = 0;
    for (size_t i = 0; i < lookup.found.count && status == BS_OK; i++)
        *out = BS_MAX(*out, bs_history_greatest_length(&lookup.found.items[i].record, block->genstamp));
    free(lookup.found.items);
    return status;
}

static bs_status check_meta(struct inspection *inspection, const bs_block *block, const char *data,
                            const char *meta)
{
    char path[PATH_MAX];
    bs_pair pair;
    bs_error cause;
    bs_status header = bs_pair_open(NULL, path_of(inspection, meta, path), &pair, &cause);
    pair.length = block->length;
    bs_pair_apply_storage_type(&pair, inspection->listing->volume->storage_type);
    bs_status status = header == BS_OK ? bs_pair_check_size(&pair, &cause) : header;
    add_to_fingerprint(inspection, &pair.meta);
    bs_pair_close(&pair);
    if (status != BS_CORRUPT)
        return handle_read_error(inspection, status, meta, &cause);

    int64_t known_length = INT64_MAX;
    if (header == BS_OK && bs_pair_has_surplus_crc(&pair))
        BS_TRY(find_known_length(inspection, block, &known_length));
    struct inspection with_cause = *inspection;
    with_cause.finding.cause = &cause;
    with_cause.finding.is_warning = known_length <= block->length;
    return header == BS_CORRUPT ? report_if_confirmed(&with_cause, BS_PROBLEM_BAD_META, meta)
                                : report_if_confirmed(&with_cause, BS_PROBLEM_LENGTH_MISMATCH, data);
}

/* Checks that CRCs cover all the data of a replica in rbw that nobody is writing. */
static bs_status check_tail(struct inspection *inspection, const char *data, const char *meta)
{
    char data_path[PATH_MAX], meta_path[PATH_MAX];
    bs_pair pair;
    bs_error cause;
    bs_finding_data *finding = &inspection->finding;
    bs_status status = bs_pair_open(path_of(inspection, data, data_path),
                                    path_of(inspection, meta, meta_path), &pair, &cause);
    if (status == BS_OK)
        status = bs_pair_limit_as_recovered(&pair, &cause);
    add_to_fingerprint(inspection, &pair.data);
    bs_pair_close(&pair);
    if (status != BS_OK && status != BS_CORRUPT)
        return handle_read_error(inspection, status, data, &cause);
    finding->block.length = pair.data.st_size;
    finding->valid_length = status == BS_OK ? pair.length : 0;
    finding->is_warning = true;
    return finding->valid_length == finding->block.length
               ? BS_OK
               : report_if_confirmed(inspection, BS_PROBLEM_TORN, data);
}

/* Caches where the previous id belongs. An id's low byte does not affect its directory. */
struct expected_directory {
    bool is_known, is_this_one;
    int64_t high_bits;
    char path[PATH_MAX];
};

static bs_status check_placement(struct inspection *inspection, int64_t id, const char *data,
                                 struct expected_directory *expected)
{
    const bs_listing *listing = inspection->listing;
    if (!expected->is_known || expected->high_bits != id >> 8)
        expected->is_this_one = !bs_id_to_block_dir(&listing->tree, id, expected->path) ||
                                strcmp(expected->path, listing->path) == 0;
    expected->is_known = true;
    expected->high_bits = id >> 8;
    inspection->finding.expected_directory = expected->path;
    return expected->is_this_one ? BS_OK : report_if_confirmed(inspection, BS_PROBLEM_MISPLACED, data);
}

static bs_status check_replica(struct inspection *inspection, const bs_disk_replica *replica, size_t metas,
                               struct expected_directory *expected)
{
    const bs_listing *listing = inspection->listing;
    const bs_block *block = replica->block;
    char data[BS_BLOCK_NAME_SIZE], meta[BS_BLOCK_NAME_SIZE];
    bs_block_data_name(block->id, data);
    bs_block_file_name(&(bs_block_file){ block->id, block->genstamp, replica->meta }, meta);
    inspection->replica = replica;
    inspection->finding.meta = replica->meta;
    inspection->finding.count = metas;
    inspection->fingerprint =
        bs_fingerprint(bs_listing_hash(block, replica->meta, replica->identity), replica->changed_ns);
    inspection->is_recent = bs_is_recent_ns(replica->changed_ns);

    BS_TRY(check_placement(inspection, block->id, data, expected));
    if (metas > 1)
        BS_TRY(report_if_confirmed(inspection, BS_PROBLEM_MULTIPLE_META, data));
    if (listing->tree.kind != BS_TREE_FINALIZED)
        return listing->volume->holder == BS_HOLDER_NONE ? check_tail(inspection, data, meta) : BS_OK;
    /* Opening every meta would make a check 15 times slower. */
    return replica->meta_size == bs_meta_size(BS_DEFAULT_META_HEADER, block->length)
               ? BS_OK
               : check_meta(inspection, block, data, meta);
}

/* Looks at each file of a block that is incomplete, or whose access is in doubt. */
static bs_status check_files(const struct inspection *inspection, const bs_block_file *files, size_t count,
                             bool are_halves)
{
    const bs_listing *listing = inspection->listing;
    for (const bs_block_file *file = files; file < files + count; file++) {
        char name[BS_BLOCK_NAME_SIZE];
        struct stat info;
        if (!stat_name(inspection, bs_block_file_name(file, name), &info))
            continue;
        if (listing->tree.kind != BS_TREE_TEMPORARY)
            BS_TRY(bs_check_owner(inspection->check, listing->volume, finding_on(inspection, name), &info,
                                  S_IRUSR, inspection->err));
        /* If the other half was just removed, only the directory is recent. */
        if (are_halves)
            BS_TRY(bs_half_dir_add(inspection->halves, *file, &info, listing->is_stable, inspection->err));
    }
    return BS_OK;
}

/* `replica` is NULL when the id has no data file. */
static bs_status check_block(struct inspection *inspection, const bs_block_file *files, size_t count,
                             const bs_disk_replica *replica, struct expected_directory *expected)
{
    char name[BS_BLOCK_NAME_SIZE];
    /* A DataNode empties tmp/ when it starts, so a file there matters only as the half of a pair. */
    bool all_are_regular = true, is_temporary = inspection->listing->tree.kind == BS_TREE_TEMPORARY;
    inspection->finding.has_block = true;
    inspection->finding.block = replica != NULL ? *replica->block : (bs_block){ .id = files->id };
    for (const bs_block_file *file = files; file < files + count; file++) {
        all_are_regular &= file->type == DT_REG;
        inspection->finding.file_type = file->type;
        if (file->type != DT_REG && !is_temporary && examine(inspection, bs_block_file_name(file, name)))
            BS_TRY(report_if_confirmed(inspection, BS_PROBLEM_NOT_A_FILE, name));
    }
    if (!all_are_regular || (replica != NULL && replica->is_unknown))
        return BS_OK;
    if (replica == NULL || replica->meta == BS_FILE_OTHER)
        return check_files(inspection, files, count, true);
    if (is_temporary)
        return BS_OK;
    if (replica->has_odd_access && inspection->listing->volume->layout.owner != 0)
        BS_TRY(check_files(inspection, files, count, false));
    return check_replica(inspection, replica, count - 1, expected);
}

static bs_status check_strays(const struct inspection *blank)
{
    BS_EACH (const bs_stray, stray, &blank->listing->strays) {
        struct inspection inspection = *blank;
        BS_TRY(check_stray(&inspection, stray));
    }
    return BS_OK;
}

static bs_status check_blocks(const struct inspection *blank)
{
    const bs_listing *listing = blank->listing;
    struct expected_directory expected = { 0 };
    const bs_block_file *files = listing->files.items;
    for (size_t first = 0, end = 0, next = 0; first < listing->files.count; first = end) {
        int64_t id = files[first].id;
        while (end < listing->files.count && files[end].id == id)
            end++;
        bool has_data = next < listing->replicas.count && listing->replicas.items[next].block->id == id;
        const bs_disk_replica *replica = has_data ? &listing->replicas.items[next++] : NULL;
        struct inspection inspection = *blank;
        if (bs_scope_has(blank->check->scope, id))
            BS_TRY(check_block(&inspection, files + first, end - first, replica, &expected));
    }
    return BS_OK;
}

static bs_status keep_halves(bs_check *check, const bs_listing *listing, bs_half_dir *halves, bs_error *err)
{
    halves->kind = listing->tree.kind;
    stpcpy(halves->pool, listing->tree.pool);
    if (halves->kind == BS_TREE_FINALIZED)
        check->has_new_halves = true;
    halves->place = (bs_dir_ref){ listing->volume->number, strdup(listing->path) };
    return halves->place.path != NULL ? bs_halves_put(check, halves, err) : bs_fail_memory(err);
}

static bool covers_directories(const bs_check *check)
{
    return check->scope == NULL || check->scope->is_whole;
}

bs_status bs_check_directory_owner(void *payload, const bs_listing *listing, bs_error *err)
{
    bs_check *check = payload;
    return covers_directories(check)
               ? bs_check_owner(check, listing->volume, bs_listing_finding(listing, NULL), &listing->info,
                                S_IRWXU, err)
               : BS_OK;
}

bs_status bs_check_directory(void *payload, const bs_listing *listing, bs_error *err)
{
    bs_check *check = payload;
    bs_half_dir halves = { 0 };
    const struct inspection blank = { check, listing, &halves, err, bs_listing_finding(listing, NULL) };
    BS_TRY(bs_check_directory_owner(check, listing, err));
    if (covers_directories(check) && listing->tree.kind != BS_TREE_TEMPORARY)
        BS_TRY(check_strays(&blank));
    bs_status status = check_blocks(&blank);
    if (status == BS_OK && halves.halves.count > 0)
        status = keep_halves(check, listing, &halves, err);
    bs_half_dir_free(&halves);
    return status;
}
