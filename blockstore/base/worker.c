#include "base/worker.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/dir_walk.h"
#include "base/thread.h"

#include <limits.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ABANDONED UINT64_MAX

enum {
    MAX_DESCRIPTORS = BS_MAX_WALK_DEPTH + 8, /* A walk keeps each level open. */
    ALIGNMENT = 64,
    BUFFER_SIZE = 32 << 10
};

struct bs_worker {
    _Atomic uint64_t call_count;
    _Atomic int references; /* The supervisor's, and the thread's. */
    size_t memory_size;
    void (*run)(void *memory);

    /* The supervisor's. */
    pthread_t thread;
    bool is_started;
    uint64_t seen_count;

    /* The thread's. */
    const char *volume;
    _Atomic dev_t written_device;
    uint64_t current_call;
    bs_worker_cleanup *cleanup;
    int descriptors[MAX_DESCRIPTORS];
    size_t descriptor_count;
    jmp_buf exit;

    /* Once it is abandoned, under `stuck_lock`. */
    bs_worker *next_stuck;
    int64_t stuck_since_ms;
    char stuck_volume[PATH_MAX];

    char path[PATH_MAX + 1], second_path[PATH_MAX + 1]; /* A longer one is still too long when it is cut. */
    _Alignas(ALIGNMENT) char buffer[BUFFER_SIZE];
    _Alignas(ALIGNMENT) char memory[];
};

static _Thread_local bs_worker *self;

static pthread_mutex_t stuck_lock = PTHREAD_MUTEX_INITIALIZER;
static bs_worker *stuck_workers;
static atomic_bool any_stuck;

static void lock_stuck(void)
{
    pthread_mutex_lock(&stuck_lock);
}

static void unlock_stuck(void)
{
    any_stuck = stuck_workers != NULL;
    pthread_mutex_unlock(&stuck_lock);
}

/* A forked child has none of the threads. */
static void forget_stuck(void)
{
    stuck_workers = NULL;
    unlock_stuck();
}

static void follow_forks(void)
{
    pthread_atfork(lock_stuck, unlock_stuck, forget_stuck);
}

/* A job may have hundreds of workers. Mapped memory costs only the pages in use, and is given back. */
bs_worker *bs_worker_new(size_t memory_size)
{
    bs_worker *worker =
        mmap(NULL, sizeof *worker + memory_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (worker == MAP_FAILED)
        return NULL;
    worker->references = 1;
    worker->memory_size = memory_size;
    return worker;
}

void *bs_worker_memory(bs_worker *worker)
{
    return worker->memory;
}

static void unref(bs_worker *worker)
{
    if (--worker->references == 0)
        munmap(worker, sizeof *worker + worker->memory_size);
}

static void *run_thread(void *worker)
{
    self = worker;
    if (setjmp(self->exit) == 0)
        self->run(self->memory);
    unref(self);
    return NULL;
}

int bs_worker_start(bs_worker *worker, void (*run)(void *memory))
{
    worker->run = run;
    worker->references++;
    int errnum = bs_thread_start(&worker->thread, run_thread, worker);
    worker->is_started = errnum == 0;
    if (errnum != 0)
        worker->references--;
    return errnum;
}

bool bs_worker_is_in_same_call(bs_worker *worker)
{
    uint64_t before = worker->seen_count;
    worker->seen_count = worker->call_count;
    return worker->seen_count == before && before % 2 == 1;
}

dev_t bs_worker_written_device(const bs_worker *worker)
{
    return worker->written_device;
}

const char *bs_worker_abandon(bs_worker *worker, int64_t waited_ms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);

    uint64_t expected = worker->seen_count;
    lock_stuck();
    bool is_abandoned =
        expected % 2 == 1 && atomic_compare_exchange_strong(&worker->call_count, &expected, ABANDONED);
    if (is_abandoned) {
        snprintf(worker->stuck_volume, sizeof worker->stuck_volume, "%s", worker->volume);
        worker->stuck_since_ms = bs_clock_steady_ms() - waited_ms;
        worker->next_stuck = stuck_workers;
        stuck_workers = worker;
    }
    unlock_stuck();
    return is_abandoned ? worker->stuck_volume : NULL;
}

void bs_worker_free(bs_worker *worker)
{
    if (worker->call_count == ABANDONED)
        pthread_detach(worker->thread);
    else if (worker->is_started)
        pthread_join(worker->thread, NULL);
    unref(worker);
}

bool bs_volume_is_stuck(const char *path, int64_t duration_ms)
{
    if (!any_stuck)
        return false;
    bool is_stuck = false;
    lock_stuck();
    for (const bs_worker *worker = stuck_workers; worker != NULL; worker = worker->next_stuck)
        is_stuck |= strcmp(path, worker->stuck_volume) == 0 &&
                    bs_clock_steady_ms() - worker->stuck_since_ms >= duration_ms;
    unlock_stuck();
    return is_stuck;
}

bool bs_is_worker(void)
{
    return self != NULL;
}

const char *bs_worker_guard_writes(const char *volume, dev_t device)
{
    if (self == NULL)
        return NULL;
    const char *before = self->volume;
    self->volume = volume;
    /* The beginning of the next call publishes it. */
    atomic_store_explicit(&self->written_device, device, memory_order_relaxed);
    return before;
}

const char *bs_worker_guard(const char *volume)
{
    return bs_worker_guard_writes(volume, 0);
}

static bs_worker *guarded_self(void)
{
    return self != NULL && self->volume != NULL ? self : NULL;
}

void bs_worker_push_cleanup(bs_worker_cleanup *cleanup)
{
    if (self == NULL)
        return;
    cleanup->outer = self->cleanup;
    self->cleanup = cleanup;
}

void bs_worker_pop_cleanup(const bs_worker_cleanup *cleanup)
{
    if (self != NULL)
        self->cleanup = cleanup->outer;
}

void bs_worker_forget_descriptor(int fd)
{
    for (size_t i = 0; self != NULL && i < self->descriptor_count; i++)
        if (self->descriptors[i] == fd)
            self->descriptors[i] = self->descriptors[--self->descriptor_count];
}

static const char *copy_path(char out[PATH_MAX + 1], const char *path)
{
    *(char *)mempcpy(out, path, strnlen(path, PATH_MAX)) = '\0';
    return out;
}

const char *bs_worker_second_path(const char *path)
{
    bs_worker *worker = guarded_self();
    return worker != NULL ? copy_path(worker->second_path, path) : path;
}

const char *bs_worker_begin_call(const char *path)
{
    bs_worker *worker = guarded_self();
    if (worker == NULL)
        return path;
    copy_path(worker->path, path);
    atomic_store_explicit(&worker->call_count, ++worker->current_call, memory_order_release);
    return worker->path;
}

void *bs_worker_buffer(void *buffer, size_t *size)
{
    bs_worker *worker = guarded_self();
    if (worker == NULL || (uintptr_t)buffer - (uintptr_t)worker->memory < worker->memory_size)
        return buffer;
    *size = BS_MIN(*size, sizeof worker->buffer);
    return worker->buffer;
}

static _Noreturn void exit_abandoned(bs_worker *worker)
{
    pthread_mutex_lock(&stuck_lock); /* The supervisor reads the volume under this lock. */
    worker->volume = NULL;
    pthread_mutex_unlock(&stuck_lock);

    while (worker->descriptor_count > 0)
        close(worker->descriptors[--worker->descriptor_count]);
    for (const bs_worker_cleanup *cleanup = worker->cleanup; cleanup != NULL; cleanup = cleanup->outer)
        cleanup->run(cleanup->argument);

    lock_stuck();
    bs_worker **link = &stuck_workers;
    while (*link != worker)
        link = &(*link)->next_stuck;
    *link = worker->next_stuck;
    unlock_stuck();
    longjmp(worker->exit, 1);
}

void bs_worker_end_call(int opened)
{
    bs_worker *worker = guarded_self();
    if (worker == NULL)
        return;
    if (opened >= 0) {
        assert(worker->descriptor_count < MAX_DESCRIPTORS);
        worker->descriptors[worker->descriptor_count++] = opened;
    }
    uint64_t expected = worker->current_call++;
    if (!atomic_compare_exchange_strong(&worker->call_count, &expected, worker->current_call))
        exit_abandoned(worker);
}
