/* `stale-cache`: compares each `replicas` cache that a DataNode would trust with the index, which a scan has
 * just updated. Sums of hashes tell whether the two differ, and only then is each entry looked up. */
#include "base/clock.h"
#include "check/check.h"
#include "core/disk_call.h"
#include "index/directories.h"
#include "index/iterator.h"
#include "volume/replica_cache.h"

#include <string.h>

struct cache {
    const bs_tracked_volume *volume;
    const bs_block_tree *tree;
    bs_replica_cache file;
    bool is_loaded;
    int64_t records; /* These two are of the pool's replicas on the volume, in the index. */
    uint64_t records_hash;
};

struct pass {
    bs_check *check;
    bs_index *index;
    bs_cache_settings settings;
    BS_ARRAY(struct cache) caches;
    BS_ARRAY(struct cache *) by_directory; /* By a directory's number: the cache that covers it, or NULL. */
    bs_catalog catalog;
    bs_lookup lookup;
};

/* A DataNode takes the length of an unfinished replica from its files. */
static uint64_t hash_replica(const bs_block *block, bs_state state)
{
    return bs_fingerprint(bs_fingerprint((uint64_t)block->id, block->genstamp),
                          state == BS_STATE_FINALIZED ? block->length : -1);
}

/* A later cache is from a DataNode that has run since the scan began, and may be ahead of the index. A watch
 * lists only what has changed, a moment afterwards. */
static bool predates_records(const bs_check *check, const struct stat *cache)
{
    return check->scope != NULL ? !bs_is_recent(cache) : bs_clock_ms(cache->st_ctim) <= check->began_ms;
}

static bs_status load_caches_of(void *payload, size_t index, bs_error *err)
{
    struct pass *pass = payload;
    const bs_tracked_volume *volume = &pass->check->scan.volumes->items[index];
    BS_EACH (struct cache, cache, &pass->caches) {
        bs_error cause;
        bs_status status =
            cache->volume == volume
                ? bs_replica_cache_load(&volume->layout, cache->tree, &pass->settings, &cache->file, &cause)
                : BS_NOT_FOUND;
        if (status == BS_OK)
            cache->is_loaded = predates_records(pass->check, &cache->file.info);
        else if (status == BS_NO_MEMORY)
            return bs_fail_memory(err);
        else if (status != BS_NOT_FOUND)
            bs_job_add_failure(
                pass->check->scan.job,
                (bs_finding_data){ .volume = volume->number, volume->layout.path, cache->file.path },
                BS_PROBLEM_UNREADABLE, &cause);
    }
    return BS_OK;
}

/* Whoever holds a volume has removed its caches, or is about to, or is writing new ones. */
static bs_status load_caches(struct pass *pass, bs_error *err)
{
    const bs_tracked_volumes *volumes = pass->check->scan.volumes;
    bs_job *job = pass->check->scan.job;
    BS_EACH (const bs_tracked_volume, volume, volumes) {
        BS_EACH (const bs_block_tree, tree, &volume->layout.trees) {
            if (volume->holder != BS_HOLDER_NONE || !bs_block_tree_has_caches(tree) ||
                bs_job_is_incomplete_on(job, volume->number))
                continue;
            struct cache *cache = BS_PUSH(&pass->caches);
            if (cache == NULL)
                return bs_fail_memory(err);
            cache->volume = volume;
            cache->tree = tree;
        }
    }
    if (pass->caches.count == 0)
        return BS_OK;
    BS_TRY(bs_cache_settings_read(bs_job_conf(job), &pass->settings, err));
    return bs_for_each_tracked_volume(job, volumes, load_caches_of, pass, err);
}

static bool covers(const struct cache *cache, uint32_t volume, const char *pool, bs_state state)
{
    return cache->is_loaded && cache->volume->number == volume && state != BS_STATE_TEMPORARY &&
           strcmp(cache->tree->pool, pool) == 0;
}

static bs_status map_directories(struct pass *pass, bs_txn *txn)
{
    bs_directory directory = { 0 };
    bs_status status;
    while ((status = bs_directory_next_any(txn, &directory)) == BS_OK) {
        while (pass->by_directory.count <= directory.number)
            if (BS_PUSH(&pass->by_directory) == NULL)
                return bs_fail_memory(txn->err);
        BS_EACH (struct cache, cache, &pass->caches)
            if (covers(cache, directory.volume, directory.pool, directory.state))
                pass->by_directory.items[directory.number] = cache;
    }
    return status == BS_END ? BS_OK : status;
}

static bs_status sum_records(struct pass *pass, bs_error *err)
{
    bs_txn txn;
    bs_iterator *iterator;
    bs_record record;
    BS_TRY(bs_txn_read(pass->index, &txn, err));
    BS_TRY(bs_txn_end(&txn, map_directories(pass, &txn)));
    bs_status status = bs_iterator_open(pass->index, BS_TABLE_REPLICAS, INT64_MIN, INT64_MAX, &iterator, err);
    while (status == BS_OK && (status = bs_iterator_next(iterator, &record, err)) == BS_OK) {
        struct cache *cache =
            record.directory < pass->by_directory.count ? pass->by_directory.items[record.directory] : NULL;
        if (cache != NULL) {
            cache->records++;
            cache->records_hash += hash_replica(&record.block, record.state);
        }
    }
    bs_iterator_close(iterator);
    return status == BS_END ? BS_OK : status;
}

static bool next_entry(bs_report_decoder *entries, bs_reported_replica *out)
{
    while (bs_report_decoder_next(entries, out))
        if (out->state != BS_STATE_TEMPORARY)
            return true;
    return false;
}

static bs_status count_differences(struct pass *pass, const struct cache *cache, bs_cache_difference *out,
                                   bs_error *err)
{
    bs_report_decoder entries = cache->file.replicas;
    int64_t right = 0;
    for (bs_reported_replica entry; next_entry(&entries, &entry);) {
        bool is_right = false;
        BS_TRY(bs_lookup_fetch(&pass->lookup, pass->index, BS_FIND_REPLICAS, entry.block.id, NULL, err));
        BS_EACH (const bs_replica_location, copy, &pass->lookup.found)
            is_right |= covers(cache, copy->volume->number, copy->pool, copy->record.state) &&
                        hash_replica(&copy->record.block, copy->record.state) ==
                            hash_replica(&entry.block, entry.state);
        right += is_right;
        out->wrong += !is_right;
    }
    out->unlisted = BS_MAX(cache->records - right, 0);
    return BS_OK;
}

static bs_status compare(struct pass *pass, struct cache *cache, bs_error *err)
{
    bs_report_decoder entries = cache->file.replicas;
    uint64_t hash = 0;
    for (bs_reported_replica entry; next_entry(&entries, &entry);)
        hash += hash_replica(&entry.block, entry.state);
    if (hash == cache->records_hash)
        return BS_OK;

    bs_cache_difference difference = { .expires_ms =
                                           bs_clock_ms(cache->file.info.st_mtim) + pass->settings.expiry_ms };
    BS_TRY(count_differences(pass, cache, &difference, err));
    char directory[PATH_MAX];
    stpcpy(directory, cache->file.path);
    bs_path_up(directory);
    const char *within = bs_path_within(directory, cache->volume->layout.path);
    bs_finding_data finding = bs_finding_in(cache->volume, within != NULL ? within : directory);
    finding.problem = BS_PROBLEM_STALE_CACHE;
    finding.name = bs_path_name(cache->file.path);
    finding.pool = cache->tree->pool;
    finding.cache_difference = &difference;
    if (difference.wrong + difference.unlisted > 0)
        bs_job_add_finding(pass->check->scan.job, &finding);
    return BS_OK;
}

static bs_status run(struct pass *pass, bs_error *err)
{
    BS_TRY(load_caches(pass, err));
    bool any_loaded = false;
    BS_EACH (const struct cache, cache, &pass->caches)
        any_loaded |= cache->is_loaded;
    if (!any_loaded)
        return BS_OK;
    BS_TRY(bs_catalog_fetch(pass->index, &pass->catalog, NULL, err));
    BS_TRY(sum_records(pass, err));
    BS_EACH (struct cache, cache, &pass->caches)
        if (cache->is_loaded)
            BS_TRY(compare(pass, cache, err));
    return BS_OK;
}

bs_status bs_check_caches(bs_check *check, bs_error *err)
{
    struct pass pass = { check, check->scan.job->store->index, .lookup.catalog = &pass.catalog };
    bs_status status = run(&pass, err);
    BS_EACH (struct cache, cache, &pass.caches)
        free(cache->file.bytes);
    free(pass.caches.items);
    free(pass.by_directory.items);
    free(pass.lookup.found.items);
    bs_catalog_free(&pass.catalog);
    return status;
}
