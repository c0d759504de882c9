/* The list of owned volumes, their pools and their health. add_volumes.c and own.c change the list. */
#include "write/dataset.h"

#include "base/clock.h"
#include "volume/lock.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum {
    FAILING_MS = 60000
};

void bs_dataset_announce(void *dataset, const bs_change *change)
{
    bs_dataset *own = dataset;
    pthread_mutex_lock(&own->callback_lock);
    bs_set_in_on_change(true);
    own->on_change(own->payload, change);
    bs_set_in_on_change(false);
    pthread_mutex_unlock(&own->callback_lock);
}

bs_owned_volume *bs_dataset_next_volume(bs_dataset *dataset, const bs_owned_volume *volume)
{
    bs_owned_volume *next = volume != NULL ? volume->next : dataset->volumes;
    while (next != NULL && next->ownership == BS_OWNERSHIP_ENDED)
        next = next->next;
    return next;
}

bs_owned_volume *bs_dataset_volume(bs_dataset *dataset, uint32_t number)
{
    bs_owned_volume *volume = NULL;
    while ((volume = bs_dataset_next_volume(dataset, volume)) != NULL && volume->number != number)
        continue;
    return volume;
}

bool bs_dataset_owns(bs_dataset *dataset, dev_t device, ino_t inode)
{
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        if (volume->layout.device == device && volume->layout.inode == inode)
            return true;
    return false;
}

bs_status bs_dataset_pool(bs_dataset *dataset, const char *pool, const char **out, bs_error *err)
{
    *out = NULL;
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        for (const bs_owned_pool *each = volume->pools; each != NULL; each = each->next) {
            const char *name = each->finalized.pool;
            if (pool != NULL && strcmp(pool, name) != 0)
                continue;
            if (*out != NULL && strcmp(*out, name) != 0)
                return bs_fail_hint(err, BS_AMBIGUOUS, "name the pool, as in POOL:blk_ID_STAMP",
                                    "there are several pools, among them %s and %s", *out, name);
            *out = name;
        }
    if (*out != NULL)
        return BS_OK;
    return pool != NULL
               ? bs_fail(err, BS_READ_ONLY, "no volume that is open for writing has the pool %s", pool)
               : bs_fail(err, BS_READ_ONLY, "no volume with a block pool is open for writing");
}

const bs_block_tree *bs_owned_volume_tree(const bs_owned_volume *volume, const char *pool,
                                          bs_block_tree_kind kind)
{
    for (const bs_owned_pool *each = volume->pools; each != NULL; each = each->next)
        if (strcmp(each->finalized.pool, pool) == 0)
            return kind == BS_TREE_FINALIZED ? &each->finalized
                   : kind == BS_TREE_RBW     ? &each->rbw
                                             : &each->tmp;
    return NULL;
}

bs_status bs_owned_volume_add_pools(bs_owned_volume *volume, const bs_layout *layout, bs_error *err)
{
    BS_EACH (const bs_block_tree, tree, &layout->trees) {
        if (tree->kind != BS_TREE_FINALIZED || bs_owned_volume_tree(volume, tree->pool, tree->kind) != NULL)
            continue;
        bs_owned_pool *pool = malloc(sizeof *pool);
        if (pool == NULL)
            return bs_fail_memory(err);
        *pool = (bs_owned_pool){ volume->pools, *tree, *bs_layout_tree(layout, tree->pool, BS_TREE_RBW),
                                 *bs_layout_tree(layout, tree->pool, BS_TREE_TEMPORARY) };
        volume->pools = pool;
    }
    return BS_OK;
}

bs_status bs_owned_volume_check(const bs_owned_volume *volume, bs_error *err)
{
    return volume->ownership != BS_OWNERSHIP_ENDED
               ? BS_OK
               : bs_fail(err, BS_READ_ONLY, "%s has been removed from the store", volume->layout.path);
}

bs_status bs_owned_volume_ref(bs_owned_volume *volume, bs_error *err)
{
    pthread_mutex_lock(&volume->dataset->lock);
    bs_status status = bs_owned_volume_check(volume, err);
    volume->references += status == BS_OK;
    pthread_mutex_unlock(&volume->dataset->lock);
    return status;
}

void bs_owned_volume_unref(bs_owned_volume *volume)
{
    pthread_mutex_lock(&volume->dataset->lock);
    assert(volume->references > 0);
    bool is_last = --volume->references == 0;
    pthread_mutex_unlock(&volume->dataset->lock);
    if (is_last) {
        bs_lock_release(volume->lock_fd, !volume->needs_syncfs);
        bs_fs_close(volume->top.fd);
    }
}

void bs_owned_volume_disown(bs_owned_volume *volume)
{
    volume->ownership = BS_OWNERSHIP_ENDED;
    bs_write_tracker_remove_volume(&volume->dataset->store->tracker, volume->number);
    bs_owned_volume_unref(volume);
}

bs_status bs_owned_volume_make_path(bs_owned_volume *volume, const char *path, bs_error *err)
{
    pthread_mutex_lock(&volume->mkdir_lock);
    bs_status status = bs_volume_fd_make_path(&volume->top, path, err);
    pthread_mutex_unlock(&volume->mkdir_lock);
    return status;
}

void bs_volume_call_set(bs_volume_call *call, bs_owned_volume *volume)
{
    if (call->volume != NULL) {
        pthread_mutex_lock(&call->volume->calls_lock);
        TAILQ_REMOVE(&call->volume->calls, call, link);
        pthread_mutex_unlock(&call->volume->calls_lock);
    }
    if ((call->volume = volume) != NULL) {
        pthread_mutex_lock(&volume->calls_lock);
        call->start_ms = bs_clock_steady_ms();
        TAILQ_INSERT_TAIL(&volume->calls, call, link);
        pthread_mutex_unlock(&volume->calls_lock);
    }
}

int64_t bs_owned_volume_busy_ms(bs_owned_volume *volume)
{
    pthread_mutex_lock(&volume->calls_lock);
    const bs_volume_call *oldest = TAILQ_FIRST(&volume->calls);
    int64_t age_ms = oldest != NULL ? bs_clock_steady_ms() - oldest->start_ms : -1;
    pthread_mutex_unlock(&volume->calls_lock);
    return age_ms;
}

bs_status bs_dataset_volume_containing(bs_dataset *dataset, const char *given, bs_owned_volume **out,
                                       bs_error *err)
{
    char path[PATH_MAX];
    BS_TRY(bs_path_absolute(given, path, err));
    for (*out = NULL; (*out = bs_dataset_next_volume(dataset, *out)) != NULL;)
        if ((*out)->ownership == BS_OWNERSHIP_ACTIVE && bs_path_within(path, (*out)->layout.path) != NULL)
            return BS_OK;
    return bs_fail(err, BS_READ_ONLY, "%s is not open for writing", path);
}

void bs_owned_volume_set_failed(bs_owned_volume *volume, unsigned failures, const bs_error *cause)
{
    bs_dataset *dataset = volume->dataset;
    pthread_mutex_lock(&dataset->callback_lock);
    bool had_failed = volume->failures != 0;
    volume->failures = cause != NULL ? volume->failures | failures : volume->failures & ~failures;
    if (had_failed != (volume->failures != 0) && dataset->on_volume != NULL) {
        bs_set_in_on_change(true);
        dataset->on_volume(dataset->payload, &volume->info, cause);
        bs_set_in_on_change(false);
    }
    pthread_mutex_unlock(&dataset->callback_lock);
}

bool bs_owned_volume_mark_failing(bs_owned_volume *volume, const bs_error *cause)
{
    if ((cause->status != BS_IO && cause->status != BS_NO_SPACE) || cause->errnum == 0 ||
        cause->errnum == EMFILE || cause->errnum == ENFILE)
        return false;
    int64_t now_ms = bs_clock_steady_ms();
    if (atomic_exchange(&volume->failing_until_ms, now_ms + FAILING_MS) <= now_ms)
        bs_log_printf(&volume->dataset->store->log, BS_LOG_WARNING, "new replicas avoid %s for a minute: %s",
                      volume->layout.path, cause->message);
    if (cause->status == BS_IO)
        bs_owned_volume_set_failed(volume, BS_FAILED_WRITE, cause);
    return true;
}

bs_status bs_owned_volume_check_io(bs_owned_volume *volume, bs_status status, const bs_error *err)
{
    if (status != BS_OK && err != NULL)
        bs_owned_volume_mark_failing(volume, err);
    return status;
}

void bs_owned_volume_mark_working(bs_owned_volume *volume)
{
    if (volume->failures & BS_FAILED_WRITE && volume->failing_until_ms <= bs_clock_steady_ms())
        bs_owned_volume_set_failed(volume, BS_FAILED_WRITE, NULL);
}
