/* in_use.lock, by which a DataNode and a writable store keep each other out of a volume. */
#ifndef BS_VOLUME_LOCK_H
#define BS_VOLUME_LOCK_H

#include "base/worker.h"
#include "volume/layout.h"

#define BS_LOCK_NAME "in_use.lock"

/* Who is writing a volume. bs_lock_query() reports the first three, and bs_volume_holder() all five. */
typedef enum bs_lock_holder {
    BS_HOLDER_NONE,
    BS_HOLDER_DATANODE, /* Or any program that takes a process's lock, as Java does. */
    BS_HOLDER_STORE, /* A store, which locks the open file description. Its records are in another index. */
    BS_HOLDER_PEER_STORE, /* Another store that keeps the volume's records in our index, so we must not. */
    BS_HOLDER_THIS_STORE,
} bs_lock_holder;

/* Finds the holder without locking or creating anything, or dropping a POSIX lock of this process. */
bs_status bs_lock_query(const char *volume, bs_lock_holder *out, bs_error *err);

/* Opens the top directory of a volume that is to be locked and changed, and makes sure that it is still that
 * volume's. What root makes through it belongs to the layout's owner, also where the directory itself is
 * root's. Close out->fd afterwards, even after a failure. */
bs_status bs_volume_open_top(const bs_layout *volume, bs_volume_fd *out, bs_error *err);

/* Fails, with no change, if bs_lock_acquire() would refuse the file itself or find it locked. */
bs_status bs_lock_check(const bs_volume_fd *top, const char *volume, bs_error *err);

/* Locks the volume. *was_abandoned says that the last holder did not close cleanly, so its writes may not
 * have reached the disk. Errors: BS_BUSY. *fd is negative after any error. */
bs_status bs_lock_acquire(const bs_volume_fd *top, const char *volume, int *fd, bool *was_abandoned,
                          bs_error *err);
/* The same for a holder that does no crash recovery. It writes nothing into the file, so the mark of a holder
 * that did not close cleanly stays, and root takes a file of any owner. Release with `is_clean` false. */
bs_status bs_lock_hold(const bs_volume_fd *top, const char *volume, int *fd, bs_error *err);
/* bs_volume_open_top() and then bs_lock_hold(), for a worker. If that is abandoned, neither result is set. */
bs_status bs_volume_open_and_hold(const bs_layout *volume, bs_volume_fd *top, int *lock_fd, bs_error *err);
/* Does nothing if `fd` is negative. */
void bs_lock_release(int fd, bool is_clean);
/* For a worker that holds the lock across guarded calls. If it is abandoned, this releases the lock when it
 * wakes. Pop it before bs_lock_release(). On a worker, each `fd` in this file must be on the stack. */
bs_worker_cleanup bs_lock_cleanup(int *fd);

bs_status bs_lock_refusal(const char *path, bs_lock_holder holder, bs_error *err);

#endif
