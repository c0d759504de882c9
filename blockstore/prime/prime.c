#include "prime/prime.h"

#include "base/worker.h"
#include "core/disk_call.h"
#include "core/public_job.h"

#include <string.h>

/* With no configuration, the node is the tracked volumes that may share one with those named. */
static bs_status add_tracked_siblings(bs_store *store, const bs_tracked_volumes *named, bs_strings *paths,
                                      bs_error *err)
{
    bs_catalog catalog;
    bs_status status = BS_OK;
    BS_TRY(bs_catalog_fetch(store->index, &catalog, NULL, err));
    BS_EACH (const bs_volume_info, other, &catalog.volumes) {
        bool is_sibling = false;
        BS_EACH (const bs_tracked_volume, volume, named) {
            const bs_volume_info *info = bs_catalog_volume(&catalog, volume->number);
            is_sibling |= info != NULL && bs_volumes_share_node(info, other);
        }
        if (status == BS_OK && is_sibling && other->status != BS_VOLUME_RETIRED &&
            other->layout != BS_LAYOUT_PLAIN && !bs_strings_add(paths, other->path))
            status = bs_fail_memory(err);
    }
    bs_catalog_free(&catalog);
    return status;
}

/* Opens the volumes of the node. `named` stays empty if all of them are to be primed. */
static bs_status open_node(bs_prime *prime, const bs_list *configured, bs_tracked_volumes *named,
                           bs_strings *paths, bs_error *err)
{
    bs_job *job = prime->job;
    const bs_job_options *options = &job->options;
    if (!bs_strings_add_all(paths, options->volumes, options->volume_count) ||
        !bs_strings_add_all(paths, (const char *const *)configured->items, configured->count))
        return bs_fail_memory(err);
    if (options->volume_count > 0)
        BS_TRY(bs_tracked_volumes_open(job, options->volumes, options->volume_count, named, err));
    if (configured->count == 0)
        BS_TRY(add_tracked_siblings(job->store, named, paths, err));
    return bs_tracked_volumes_open(job, (const char *const *)paths->items, paths->count, &prime->tracked,
                                   err);
}

static bs_status add_volume(bs_prime *prime, const bs_tracked_volume *tracked, bool is_chosen, bs_error *err)
{
    if (tracked->holder != BS_HOLDER_NONE)
        return bs_lock_refusal(tracked->layout.path, tracked->holder, err);
    bs_prime_volume *volume = BS_PUSH(&prime->volumes);
    if (volume == NULL)
        return bs_fail_memory(err);
    /* A plain folder gets no lock file. */
    *volume = (bs_prime_volume){ tracked, is_chosen && tracked->layout.version.layout != BS_LAYOUT_PLAIN,
                                 .top.fd = -1, .lock_fd = -1 };
    BS_EACH (const bs_block_tree, tree, &tracked->layout.trees) {
        if (!is_chosen || (tree->kind != BS_TREE_FINALIZED && tree->kind != BS_TREE_UNKNOWN))
            continue;
        bs_prime_pool *pool = BS_PUSH(&prime->pools);
        if (pool == NULL)
            return bs_fail_memory(err);
        *pool = (bs_prime_pool){ tracked, tree };
    }
    return BS_OK;
}

static bs_status choose_volumes(bs_prime *prime, bs_error *err)
{
    bs_list configured;
    bs_strings paths = { 0 };
    bs_tracked_volumes named = { 0 };
    BS_TRY(bs_conf_get_data_dirs(prime->job->store->conf, &configured, err));
    bs_status status = open_node(prime, &configured, &named, &paths, err);
    for (size_t i = 0; i < prime->tracked.count && status == BS_OK; i++) {
        const bs_tracked_volume *tracked = &prime->tracked.items[i];
        bool is_chosen =
            prime->job->options.volume_count == 0 || bs_tracked_volumes_find(&named, tracked->number) != NULL;
        status = add_volume(prime, tracked, is_chosen, err);
    }
    bs_tracked_volumes_free(&named);
    bs_strings_clear(&paths);
    bs_list_free(&configured);
    return status;
}

/* A volume that cannot be locked, such as one that has turned read-only, is still scanned for duplicates. */
static bs_status lock_volume(void *payload, size_t index, bs_error *err)
{
    bs_prime *prime = payload;
    bs_prime_volume *volume = &prime->volumes.items[index];
    if (!volume->is_chosen)
        return BS_OK;
    bs_status status =
        bs_volume_open_and_hold(&volume->tracked->layout, &volume->top, &volume->lock_fd, &volume->failure);
    volume->failure.status = status;
    return status == BS_BUSY || status == BS_NO_MEMORY ? bs_fail_with(err, &volume->failure) : BS_OK;
}

static void unlock_volume(bs_prime_volume *volume)
{
    const char *guarded_volume = bs_worker_guard(NULL);
    bs_lock_release(volume->lock_fd, false);
    volume->lock_fd = -1;
    bs_worker_guard(guarded_volume);
}

/* Each lock is released at once, so that a write that hangs keeps the DataNode from no other volume. */
static bs_status finish_volume(void *payload, size_t index, bs_error *err)
{
    bs_prime *prime = payload;
    bs_prime_volume *volume = &prime->volumes.items[index];
    bs_status status = volume->is_chosen ? bs_prime_write_caches(prime, volume, err) : BS_OK;
    unlock_volume(volume);
    return status;
}

static void report(const bs_prime *prime, bs_primed_pool_fn *on_pool)
{
    BS_EACH (const bs_prime_pool, pool, &prime->pools) {
        const char *name = pool->finalized->pool;
        const char *refusal = pool->refusal[0] != '\0' ? pool->refusal : "the volume does not answer";
        on_pool(prime->job->options.payload,
                &(bs_primed_pool){ pool->volume->layout.path, name[0] != '\0' ? name : NULL,
                                   pool->is_written ? NULL : refusal, pool->is_written ? pool->replicas : 0,
                                   pool->is_written ? pool->used_bytes : 0 });
    }
}

static bs_status prime_node(bs_prime *prime, bs_error *err)
{
    BS_TRY(bs_cache_settings_read(prime->job->store->conf, &prime->settings, err));
    BS_TRY(choose_volumes(prime, err));
    BS_TRY(bs_for_each_tracked_volume(prime->job, &prime->tracked, lock_volume, prime, err));
    BS_TRY(bs_prime_survey(prime, err));
    return bs_for_each_tracked_volume(prime->job, &prime->tracked, finish_volume, prime, err);
}

static bs_status run(bs_job *job, void *on_pool, bs_error *err)
{
    bs_prime prime = { job };
    bs_status status = prime_node(&prime, err);
    BS_EACH (bs_prime_volume, volume, &prime.volumes) {
        unlock_volume(volume);
        bs_fs_close(volume->top.fd);
        bs_output_free(&volume->report);
    }
    if (status == BS_OK && *(bs_primed_pool_fn **)on_pool != NULL)
        report(&prime, *(bs_primed_pool_fn **)on_pool);
    free(prime.pools.items);
    free(prime.volumes.items);
    bs_tracked_volumes_free(&prime.tracked);
    return status;
}

bs_status bs_store_prime(bs_store *store, const bs_job_options *options, bs_primed_pool_fn *on_pool,
                         bs_summary *summary, bs_error *err)
{
    return bs_run_public_job(store, &(bs_job_kind){ "prime", BS_JOB_QUICK, .run = run, .payload = &on_pool },
                             options, summary, err);
}
