#include "write/block_lock.h"

#include <string.h>

static struct bs_lock_bucket *bucket_of(bs_dataset *dataset, int64_t id)
{
    return &dataset->buckets[((uint64_t)id * 0x9e3779b97f4a7c15 >> 32) % BS_LOCK_BUCKETS];
}

static pthread_mutex_t *lock_bucket_of(const bs_block_lock *block_lock)
{
    pthread_mutex_t *lock = &bucket_of(block_lock->dataset, block_lock->id)->lock;
    pthread_mutex_lock(lock);
    return lock;
}

static bs_block_lock *find(const struct bs_lock_bucket *bucket, const char *pool, int64_t id)
{
    bs_block_lock *found = bucket->first;
    while (found != NULL && (found->id != id || strcmp(found->pool, pool) != 0))
        found = found->next;
    return found;
}

static bs_status reference(bs_store *store, const char *pool, int64_t id, bs_block_lock **out, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    bs_dataset *dataset = store->dataset;
    BS_TRY(bs_dataset_pool(dataset, pool, &pool, err));
    struct bs_lock_bucket *bucket = bucket_of(dataset, id);
    pthread_mutex_lock(&bucket->lock);
    if ((*out = find(bucket, pool, id)) == NULL && (*out = malloc(sizeof **out)) != NULL) {
        **out = (bs_block_lock){ id,
                                 pool,
                                 dataset,
                                 .mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .reader_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                 .left_batch = PTHREAD_COND_INITIALIZER,
                                 .next = bucket->first };
        bucket->first = *out;
    }
    if (*out != NULL)
        (*out)->references++;
    pthread_mutex_unlock(&bucket->lock);
    return *out != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_block_lock_acquire(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                bs_error *err)
{
    int cancel_state;
    BS_TRY(reference(store, pool, id, out, err));
    pthread_mutex_lock(&(*out)->mutex);
    while ((*out)->is_in_batch) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        pthread_cond_wait(&(*out)->left_batch, &(*out)->mutex);
        pthread_setcancelstate(cancel_state, NULL);
    }
    pthread_mutex_lock(&(*out)->reader_mutex);
    return BS_OK;
}

bs_status bs_block_lock_acquire_for_read(bs_store *store, const char *pool, int64_t id, bs_block_lock **out,
                                         bs_error *err)
{
    BS_TRY(reference(store, pool, id, out, err));
    pthread_mutex_lock(&(*out)->reader_mutex);
    return BS_OK;
}

void bs_block_lock_enter_batch(bs_block_lock *block_lock)
{
    block_lock->is_in_batch = true;
    bs_volume_call_set(&block_lock->call, NULL);
    pthread_mutex_unlock(&block_lock->reader_mutex);
    pthread_mutex_unlock(&block_lock->mutex);
}

void bs_block_lock_leave_batch(bs_block_lock *block_lock)
{
    pthread_mutex_lock(&block_lock->mutex);
    pthread_mutex_lock(&block_lock->reader_mutex);
    block_lock->is_in_batch = false;
    pthread_cond_broadcast(&block_lock->left_batch);
}

/* The condition variable is not destroyed, since in a forked child that would wait for the parent's threads.
 */
static void free_block_lock(bs_block_lock *block_lock)
{
    pthread_mutex_destroy(&block_lock->mutex);
    pthread_mutex_destroy(&block_lock->reader_mutex);
    free(block_lock);
}

void bs_block_lock_add_references(bs_block_lock *block_lock, int change)
{
    struct bs_lock_bucket *bucket = bucket_of(block_lock->dataset, block_lock->id);
    pthread_mutex_lock(&bucket->lock);
    bool is_unused = (block_lock->references += change) == 0;
    if (is_unused && bucket->first == block_lock) {
        bucket->first = block_lock->next;
    } else if (is_unused) {
        bs_block_lock *previous = bucket->first;
        while (previous->next != block_lock)
            previous = previous->next;
        previous->next = block_lock->next;
    }
    pthread_mutex_unlock(&bucket->lock);
    if (is_unused)
        free_block_lock(block_lock);
}

bs_status bs_block_lock_release(bs_block_lock *block_lock, bs_status status)
{
    bs_volume_call_set(&block_lock->call, NULL);
    pthread_mutex_unlock(&block_lock->mutex);
    return bs_block_lock_release_for_read(block_lock, status);
}

bs_status bs_block_lock_release_for_read(bs_block_lock *block_lock, bs_status status)
{
    pthread_mutex_unlock(&block_lock->reader_mutex);
    bs_block_lock_add_references(block_lock, -1);
    return status;
}

void bs_block_lock_add_deferred(bs_block_lock *block_lock, int change)
{
    pthread_mutex_t *lock = lock_bucket_of(block_lock);
    block_lock->deferred_records += change;
    pthread_mutex_unlock(lock);
    bs_block_lock_add_references(block_lock, change);
}

void bs_block_lock_set_recovery(bs_block_lock *block_lock, int64_t recovery_id)
{
    BS_ASSERT_LOCKED(&block_lock->mutex);
    int change = (recovery_id != 0) - (block_lock->recovery_id != 0);
    block_lock->recovery_id = recovery_id;
    bs_block_lock_add_references(block_lock, change);
}

void bs_block_lock_set_visible(bs_block_lock *block_lock, bs_visible_replica visible)
{
    pthread_mutex_t *lock = lock_bucket_of(block_lock);
    block_lock->visible = visible;
    block_lock->is_being_written = true;
    pthread_mutex_unlock(lock);
}

void bs_block_lock_stop_writing(bs_block_lock *block_lock)
{
    pthread_mutex_t *lock = lock_bucket_of(block_lock);
    block_lock->is_being_written = false;
    pthread_mutex_unlock(lock);
}

bs_visible_replica bs_dataset_visible_replica(bs_dataset *dataset, const char *pool, int64_t id)
{
    bs_visible_replica visible = { NULL };
    struct bs_lock_bucket *bucket = bucket_of(dataset, id);
    if (bucket->first == NULL || bs_store_is_inherited(dataset->store))
        return visible;
    pthread_mutex_lock(&bucket->lock);
    for (const bs_block_lock *each = bucket->first; each != NULL; each = each->next)
        if (each->id == id && (each->is_being_written || each->deferred_records > 0) &&
            (pool == NULL || strcmp(each->pool, pool) == 0))
            visible = each->visible;
    pthread_mutex_unlock(&bucket->lock);
    return visible;
}

void bs_block_lock_each(bs_dataset *dataset, void (*visit)(bs_block_lock *block_lock))
{
    bs_block_lock *first = NULL;
    for (struct bs_lock_bucket *bucket = dataset->buckets; bucket < dataset->buckets + BS_LOCK_BUCKETS;
         bucket++) {
        pthread_mutex_lock(&bucket->lock);
        for (bs_block_lock *each = bucket->first; each != NULL; each = each->next) {
            each->references++;
            each->next_to_visit = first;
            first = each;
        }
        pthread_mutex_unlock(&bucket->lock);
    }
    for (bs_block_lock *block_lock; (block_lock = first) != NULL; bs_block_lock_release(block_lock, BS_OK)) {
        first = block_lock->next_to_visit;
        pthread_mutex_lock(&block_lock->mutex);
        pthread_mutex_lock(&block_lock->reader_mutex);
        visit(block_lock);
    }
}

void bs_block_locks_init(bs_dataset *dataset)
{
    for (size_t i = 0; i < BS_LOCK_BUCKETS; i++)
        dataset->buckets[i] = (struct bs_lock_bucket){ PTHREAD_MUTEX_INITIALIZER };
}

void bs_block_locks_free(bs_dataset *dataset)
{
    for (struct bs_lock_bucket *bucket = dataset->buckets; bucket < dataset->buckets + BS_LOCK_BUCKETS;
         bucket++) {
        /* This fails only in a child that was forked while another thread was changing the bucket. */
        if (pthread_mutex_trylock(&bucket->lock) != 0)
            continue;
        for (bs_block_lock *block_lock; (block_lock = bucket->first) != NULL; free_block_lock(block_lock))
            bucket->first = block_lock->next;
        pthread_mutex_unlock(&bucket->lock);
        pthread_mutex_destroy(&bucket->lock);
    }
}
