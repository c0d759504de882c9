/* The store's handle, which every feature works with. store/open.c makes and frees it.
 *
 * Closing and freeing are two steps, because a host may close a store before its writers, cursors and
 * watches. bs_store_close() ends the writers and gives up the volumes. The struct and the index stay until
 * the last reference is dropped: the host has one, and so has each handle. What the store's options pointed
 * to may be gone after the close, so each call on a handle first checks that the store is open.
 *
 * A forked child inherits a copy of all this, with the parent's files and with any mutex that another thread
 * held at the fork. So in a child every write is refused before it takes a lock, and closing only frees. */
#ifndef BS_CORE_STORE_H
#define BS_CORE_STORE_H

#include <blockstore/store.h>

#include "core/write_tracker.h"
#include "index/catalog.h"

#include <sys/types.h>

#define BS_DISK_TIMEOUT_KEY "blockstore.disk.timeout"

struct bs_dataset;

struct bs_store {
    bs_index *index;
    bool is_throwaway; /* The index ends with the store, so no verdict is kept. */

    /* From the options. The pointers may be NULL. */
    const bs_conf *conf;
    bs_factories *factories;
    bs_services *services;
    bs_log log;
    unsigned threads; /* 0 to derive the number from the cores. */
    uint64_t map_size;
    int64_t disk_timeout_ms;

    pid_t pid; /* The process that opened the store. */
    _Atomic bool is_closed;
    pthread_mutex_t close_lock; /* The holder of a weak reference keeps the store open with this. */
    _Atomic int64_t references;
    void (*destroy)(bs_store *store); /* Runs when the last reference is dropped. */

    /* A reader must not keep the index open, so it keeps only this struct. All `references` count as one. */
    _Atomic int64_t weak_references;

    _Atomic int64_t deferred_records; /* How many the write path has yet to commit. */
    /* Set by the write path. */
    bs_status (*commit_deferred)(struct bs_dataset *dataset, bs_error *err);

    bs_write_tracker tracker;
    struct bs_dataset *dataset;           /* The state of write/. */
    struct bs_lookup_cache *lookup_cache; /* The state of query/. */
};

/* A store with the settings of `model`, one reference, and no index, dataset, cache or metrics. */
bs_store bs_store_like(const bs_store *model);

void bs_store_ref(bs_store *store);
void bs_store_unref(bs_store *store);
void bs_store_weak_ref(bs_store *store);
void bs_store_weak_unref(bs_store *store);

/* Brings the index up to date with this store's writers (write/deferred.h). A call that reads or changes the
 * index does this first, outside any transaction. After a failure the index lacks the newest replicas, so the
 * caller must not answer from it. Safe inside on_change. */
bs_status bs_store_commit_deferred(bs_store *store, bs_error *err);

/* Whether this process is a forked child of the one that opened the store. */
bool bs_store_is_inherited(const bs_store *store);
/* BS_INVALID once the store has been closed. */
bs_status bs_store_check_open(const bs_store *store, bs_error *err);
/* Returns BS_INVALID for a NULL or closed store, in a forked child, and inside on_change. Call it before
 * taking any lock of the write path. */
bs_status bs_store_check_caller(const bs_store *store, bs_error *err);
/* For close functions, which return no error. Inside on_change it logs a warning and returns true. */
bool bs_store_refuses_close(const bs_store *store, const char *function);

/* The configured number of threads, or else enough to keep every core busy. */
unsigned bs_store_threads(const bs_store *store);

bs_status bs_disk_timeout_read(const bs_conf *conf, int64_t *out_ms, bs_error *err);

#endif
