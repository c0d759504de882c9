/* A worker is a thread that can be abandoned when a disk does not answer it.
 *
 * A thread that waits for a hung disk cannot be interrupted, cancelled or joined. So the thread that started
 * it, its supervisor, has to go on without it and free the data that it was working on. That is safe because
 * a worker is abandoned only inside a guarded call, and never returns from that call:
 *
 * 1. The worker names the volume that it is about to use, with bs_worker_guard(). From then on, each call of
 *    base/fs.h is guarded. The kernel is given only the worker's own copies of paths, and its own buffers.
 *
 * 2. The worker counts the beginning and the end of each guarded call, so the count is odd inside one. A
 *    supervisor that keeps seeing one odd count replaces it, atomically, with a mark.
 *
 * 3. If the call ever ends, the worker finds the mark. It closes the descriptors that it has opened, runs its
 *    cleanups, frees itself and exits. Until then it is stuck, and bs_volume_is_stuck() keeps other threads
 *    away from its volume.
 *
 * A call that changes a volume may still take effect after its worker has been abandoned.
 *
 * Guarded code must hold no lock across a file system call. Memory that only its stack points to needs a
 * bs_worker_cleanup. Turn the guard off around transactions and the host's callbacks. */
#ifndef BS_BASE_WORKER_H
#define BS_BASE_WORKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct bs_worker bs_worker;

/* For the supervisor. */

/* The worker has `memory_size` zeroed bytes of its own, aligned to 64. NULL when memory is out. */
bs_worker *bs_worker_new(size_t memory_size);
void *bs_worker_memory(bs_worker *worker);
/* Calls `run` with that memory on a new thread. Gives 0 or an errno. */
int bs_worker_start(bs_worker *worker, void (*run)(void *memory));
/* Whether the worker is still inside the guarded call that it was in when this was last asked. */
bool bs_worker_is_in_same_call(bs_worker *worker);
/* The device that the worker has given to bs_worker_guard_writes(), or 0. */
dev_t bs_worker_written_device(const bs_worker *worker);
/* Abandons a worker that has been in that call for `waited_ms`, and gives its volume. NULL if the call has
 * ended meanwhile. */
const char *bs_worker_abandon(bs_worker *worker, int64_t waited_ms);
/* Waits for the thread, unless it has been abandoned. */
void bs_worker_free(bs_worker *worker);

/* Whether an abandoned worker has been waiting that long, or longer, for the volume at `path`. */
bool bs_volume_is_stuck(const char *path, int64_t duration_ms);

/* For the code that a worker runs. On any other thread these do nothing. */

bool bs_is_worker(void);
/* NULL turns the guard off. Gives the volume to go back to. */
const char *bs_worker_guard(const char *volume);
/* The same, for calls that may have to wait until the page cache has been written out to `device`. That can
 * take a healthy disk minutes, so core/scheduler.h gives them more time. bs_worker_guard() ends this. */
const char *bs_worker_guard_writes(const char *volume, dev_t device);

/* Lives on the stack, between the push and the pop. `run` is called only if the worker is abandoned, and then
 * with the guard off. */
typedef struct bs_worker_cleanup {
    void (*run)(void *argument);
    void *argument;
    struct bs_worker_cleanup *outer;
} bs_worker_cleanup;

void bs_worker_push_cleanup(bs_worker_cleanup *cleanup);
void bs_worker_pop_cleanup(const bs_worker_cleanup *cleanup);
/* For a descriptor that is about to be closed, or to be stored where others will close it. */
void bs_worker_forget_descriptor(int fd);

/* For base/fs.c. */

/* Gives the path to pass to the kernel. */
const char *bs_worker_begin_call(const char *path);
/* The same for a call's other path. Call it first. */
const char *bs_worker_second_path(const char *path);
/* Gives the buffer to pass to the kernel, and lowers *size if that one is smaller. */
void *bs_worker_buffer(void *buffer, size_t *size);
/* `opened` is a descriptor that the call has opened, or negative. An abandoned worker does not return. */
void bs_worker_end_call(int opened);

#endif
