#include "core/store.h"

#include <sched.h>
#include <unistd.h>

/* Each thread holds a directory's listing or a read buffer, so this bounds memory. */
enum {
    MAX_DEFAULT_THREADS = 24
};

bs_store bs_store_like(const bs_store *model)
{
    return (bs_store){ .conf = model->conf,
                       .factories = model->factories,
                       .log = model->log,
                       .threads = model->threads,
                       .map_size = model->map_size,
                       .disk_timeout_ms = model->disk_timeout_ms,
                       .pid = getpid(),
                       .close_lock = PTHREAD_MUTEX_INITIALIZER,
                       .references = 1,
                       .weak_references = 1,
                       .tracker.lock = PTHREAD_MUTEX_INITIALIZER };
}

void bs_store_ref(bs_store *store)
{
    store->references++;
}

void bs_store_unref(bs_store *store)
{
    if (--store->references == 0)
        store->destroy(store);
}

void bs_store_weak_ref(bs_store *store)
{
    store->weak_references++;
}

void bs_store_weak_unref(bs_store *store)
{
    if (--store->weak_references == 0)
        free(store);
}

bs_status bs_store_commit_deferred(bs_store *store, bs_error *err)
{
    bool is_needed = store->deferred_records > 0 && !store->is_closed && !bs_store_is_inherited(store);
    return is_needed ? store->commit_deferred(store->dataset, err) : BS_OK;
}

bool bs_store_is_inherited(const bs_store *store)
{
    return store->pid != getpid();
}

bs_status bs_store_check_open(const bs_store *store, bs_error *err)
{
    return store->is_closed
               ? bs_fail_hint(err, BS_INVALID, "close a store after its writers and other handles",
                              "the store has been closed")
               : BS_OK;
}

bs_status bs_store_check_caller(const bs_store *store, bs_error *err)
{
    if (store == NULL)
        return bs_fail(err, BS_INVALID, "the store is NULL");
    if (bs_store_is_inherited(store))
        return bs_fail_hint(err, BS_INVALID, "open it again in the child",
                            "the store was opened before a fork");
    BS_TRY(bs_refuse_in_on_change(err));
    return bs_store_check_open(store, err);
}

bool bs_store_refuses_close(const bs_store *store, const char *function)
{
    if (bs_refuse_in_on_change(NULL) == BS_OK)
        return false;
    if (!store->is_closed) /* After the close, the host's log may be gone. */
        bs_log_printf(&store->log, BS_LOG_WARNING,
                      "%s() does nothing inside on_change; call it again after on_change returns", function);
    return true;
}

unsigned bs_store_threads(const bs_store *store)
{
    if (store->threads != 0)
        return store->threads;
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                       : MAX_DEFAULT_THREADS;
    /* One more than the cores, since a thread that commits waits for the disk. */
    return (unsigned)BS_MIN(cores + 1, MAX_DEFAULT_THREADS);
}

bs_status bs_disk_timeout_read(const bs_conf *conf, int64_t *out_ms, bs_error *err)
{
    enum {
        DEFAULT_MS = 30 * 1000,
        MIN_MS = 200
    };
    BS_TRY(bs_conf_get_duration_ms(conf, BS_DISK_TIMEOUT_KEY, 1000, DEFAULT_MS, out_ms, err));
    return *out_ms >= MIN_MS ? BS_OK
                             : bs_fail(err, BS_INVALID, BS_DISK_TIMEOUT_KEY " must be %d ms or more", MIN_MS);
}
