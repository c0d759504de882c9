/* Scans the node, and finds the pools for which a DataNode's walk could differ from the index. */
#include "base/clock.h"
#include "base/dir_walk.h"
#include "core/disk_call.h"
#include "index/iterator.h"
#include "index/replicas.h"
#include "prime/prime.h"
#include "scan/irregular_names.h"
#include "scan/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Linux takes about 30 s to write a file out. This allows for a busy disk. */
    WRITEBACK_MS = 5 * 60 * 1000
};

struct survey {
    bs_prime *prime;
    bs_lookup lookup;
    pthread_mutex_t lock;            /* Guards the refusals, and `uncertain_ids`. */
    BS_ARRAY(int64_t) uncertain_ids; /* Those of which the walk may find a copy that the scan did not. */
};

/* Refuses `pool` on `volume`. Either may be NULL, for all. */
BS_PRINTF(4, 5)
static void refuse(struct survey *survey, const bs_tracked_volume *volume, const char *pool,
                   const char *format, ...)
{
    pthread_mutex_lock(&survey->lock);
    BS_EACH (bs_prime_pool, candidate, &survey->prime->pools) {
        if (candidate->refusal[0] != '\0' || (volume != NULL && candidate->volume != volume) ||
            (pool != NULL && strcmp(candidate->finalized->pool, pool) != 0))
            continue;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(candidate->refusal, sizeof candidate->refusal, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&survey->lock);
}

static bs_status refuse_irregular(void *payload, const bs_listing *listing, const bs_irregular_name *name,
                                  bs_error *err)
{
    char path[PATH_MAX];
    struct survey *survey = payload;
    bs_finding_data where = bs_listing_finding(listing, name->name);
    refuse(survey, name->may_hide_any_block ? NULL : listing->volume, listing->tree.pool, "%s %s",
           bs_finding_path(&where, path), name->description);

    pthread_mutex_lock(&survey->lock);
    int64_t *id = BS_PUSH(&survey->uncertain_ids);
    if (id != NULL)
        *id = name->id;
    pthread_mutex_unlock(&survey->lock);
    return id != NULL ? BS_OK : bs_fail_memory(err);
}

static bs_status inspect(void *survey, const bs_listing *listing, bs_error *err)
{
    return listing->tree.kind != BS_TREE_TEMPORARY /* A DataNode empties it when it starts. */
               ? bs_listing_each_irregular(listing, refuse_irregular, survey, err)
               : BS_OK;
}

/* A DataNode may move these files into finalized/ before it reads the cache. */
static bs_status examine_other_trees(void *payload, size_t index, bs_error *err)
{
    (void)err;
    struct survey *survey = payload;
    const bs_tracked_volume *volume = &survey->prime->tracked.items[index];
    BS_EACH (const bs_block_tree, tree, &volume->layout.trees) {
        char path[PATH_MAX];
        /* A rollback replaces current/, and with it the cache, unless that lies under the root. */
        bool outlives_rollback = tree->kind == BS_TREE_PREVIOUS && survey->prime->settings.root[0] != '\0';
        if (tree->kind != BS_TREE_LAZYPERSIST && tree->kind != BS_TREE_TRASH && !outlives_rollback)
            continue;
        bs_path_join(path, volume->layout.path, tree->path);
        int result = bs_dir_expect_no_files(AT_FDCWD, path);
        if (result == -ENOTEMPTY)
            refuse(survey, NULL, tree->pool, "%s holds files that a DataNode moves to finalized/ %s", path,
                   tree->kind == BS_TREE_LAZYPERSIST ? "as it starts" : "in a rollback");
        else if (result < 0 && result != -ENOENT)
            bs_job_add_unreadable(survey->prime->job, bs_finding_in(volume, tree->path), -result);
    }
    return BS_OK;
}

static const bs_tracked_volume *loaded_volume(const struct survey *survey, const bs_replica_location *copy)
{
    return bs_location_is_loaded(copy)
               ? bs_tracked_volumes_find(&survey->prime->tracked, copy->volume->number)
               : NULL;
}

static bs_status find_copies(struct survey *survey, int64_t id, bs_error *err)
{
    return bs_lookup_fetch(&survey->lookup, survey->prime->job->store->index, BS_FIND_REPLICAS, id, NULL,
                           err);
}

static bs_status refuse_duplicates_of(struct survey *survey, int64_t id, bs_error *err)
{
    char here[PATH_MAX], there[PATH_MAX];
    BS_TRY(find_copies(survey, id, err));
    BS_EACH (const bs_replica_location, copy, &survey->lookup.found)
        BS_EACH (const bs_replica_location, other, &survey->lookup.found)
            if (copy != other && loaded_volume(survey, copy) != NULL &&
                loaded_volume(survey, other) != NULL && strcmp(copy->pool, other->pool) == 0 &&
                bs_volumes_share_node(copy->volume, other->volume))
                refuse(survey, loaded_volume(survey, copy), copy->pool,
                       "blk_%" PRId64 " is in both %s and %s, and only a walk resolves duplicates", id,
                       bs_location_path(copy, here), bs_location_path(other, there));
    return BS_OK;
}

static bs_status refuse_duplicates(struct survey *survey, bs_error *err)
{
    bs_iterator *iterator;
    bs_record record;
    int64_t last_id = 0;
    bs_status status = bs_iterator_open(survey->prime->job->store->index, BS_TABLE_REPLICAS, INT64_MIN,
                                        INT64_MAX, &iterator, err);
    while (status == BS_OK && (status = bs_iterator_next(iterator, &record, err)) == BS_OK) {
        if (record.block.id == last_id)
            status = refuse_duplicates_of(survey, last_id, err);
        last_id = record.block.id;
    }
    bs_iterator_close(iterator);
    return status == BS_END ? BS_OK : status;
}

static bs_status refuse_uncertain(struct survey *survey, bs_error *err)
{
    BS_EACH (const int64_t, id, &survey->uncertain_ids) {
        BS_TRY(find_copies(survey, *id, err));
        BS_EACH (const bs_replica_location, copy, &survey->lookup.found)
            if (loaded_volume(survey, copy) != NULL)
                refuse(survey, loaded_volume(survey, copy), copy->pool,
                       "a stray on another volume may be a duplicate of blk_%" PRId64, *id);
    }
    return BS_OK;
}

static int64_t boot_time_ms(void)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return bs_clock_wall_ms() - bs_clock_ms(uptime);
}

/* Goes through the volume's replicas that were last written before the boot. Raises *latest_ms to the latest
 * such time, and adds to `out` the directories of those written after `since_ms`. */
static bs_status find_written(bs_txn *txn, uint32_t volume, int64_t since_ms, int64_t *latest_ms,
                              bs_dir_set *out)
{
    int64_t boot_ms = boot_time_ms();
    bs_directory directory = { 0 };
    bs_ids members = { 0 };
    bs_status status = BS_OK;
    while (status == BS_OK && (status = bs_directory_next_in(txn, volume, &directory)) == BS_OK) {
        int64_t written_ms = 0;
        status = bs_directory_members(txn, &directory, &members);
        for (size_t i = 0; i < members.count && status == BS_OK; i++) {
            bs_record record;
            status = bs_member_get(txn, &directory, members.items[i], &record);
            if (status == BS_OK && record.identity.modified_ms < boot_ms)
                written_ms = BS_MAX(written_ms, record.identity.modified_ms);
        }
        *latest_ms = BS_MAX(*latest_ms, written_ms);
        if (status == BS_OK && written_ms > BS_MAX(since_ms, 0))
            status = bs_dir_set_add(out, volume, directory.path, txn->err);
    }
    free(members.items);
    return status == BS_END ? BS_OK : status;
}

/* A DataNode does not sync what it writes. So a power cut can shorten the files of the last minutes without
 * changing their directories, which a quick scan would then skip. */
static bs_status find_last_written(bs_txn *txn, const bs_tracked_volumes *volumes, bs_dir_set *out)
{
    BS_TRY(bs_catalog_load(txn));
    BS_EACH (const bs_tracked_volume, volume, volumes) {
        const bs_volume_info *info = bs_catalog_volume(&txn->catalog, volume->number);
        int64_t running_ms = info != NULL && info->scanned_ms < boot_time_ms() ? info->scanned_ms : 0;
        BS_TRY(find_written(txn, volume->number, INT64_MAX, &running_ms, out));
        if (running_ms > 0)
            BS_TRY(find_written(txn, volume->number, running_ms - WRITEBACK_MS, &running_ms, out));
    }
    return BS_OK;
}

static bs_status scan_node(struct survey *survey, bs_error *err)
{
    bs_job *job = survey->prime->job;
    bs_scan scan = { job, &survey->prime->tracked, .inspect = inspect, .payload = survey,
                     .inspects_names_only = true };
    bs_status status = BS_OK;
    if (job->options.flags & BS_JOB_QUICK) {
        bs_txn txn;
        bs_dir_set last_written = { 0 };
        BS_TRY(bs_txn_read(job->store->index, &txn, err));
        status = bs_txn_end(&txn, find_last_written(&txn, scan.volumes, &last_written));
        if (status == BS_OK && last_written.count > 0)
            status = bs_scan_directories(&scan, &last_written, err);
        bs_dir_set_clear(&last_written);
        scan.quick = true;
    }
    BS_TRY(status);
    BS_TRY(bs_scan_volumes(&scan, err));
    return bs_scan_summarize(&scan, err);
}

static bs_status survey_node(struct survey *survey, bs_error *err)
{
    bs_prime *prime = survey->prime;
    BS_EACH (const bs_tracked_volume, volume, &prime->tracked) {
        bs_error cause;
        if (bs_volume_check_writable(&volume->layout, &cause) != BS_OK)
            refuse(survey, volume, NULL, "%s", cause.message);
    }
    int64_t offline_before = prime->job->counts[BS_PROBLEM_OFFLINE];
    BS_TRY(scan_node(survey, err));
    BS_TRY(bs_for_each_tracked_volume(prime->job, &prime->tracked, examine_other_trees, survey, err));
    /* A volume that was offline from the start is no risk, since a DataNode cannot load it either. */
    if (prime->job->summary.incomplete > offline_before)
        refuse(survey, NULL, NULL, "part of the node could not be read, and may hold duplicates");
    BS_TRY(refuse_duplicates(survey, err));
    return refuse_uncertain(survey, err);
}

bs_status bs_prime_survey(bs_prime *prime, bs_error *err)
{
    bs_catalog catalog;
    BS_TRY(bs_catalog_fetch(prime->job->store->index, &catalog, NULL, err));
    struct survey survey = { prime, .lookup.catalog = &catalog, .lock = PTHREAD_MUTEX_INITIALIZER };
    bs_status status = survey_node(&survey, err);
    free(survey.uncertain_ids.items);
    free(survey.lookup.found.items);
    bs_catalog_free(&catalog);
    return status;
}
