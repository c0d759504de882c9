/* The lock that a write transaction takes first.
 *
 * LMDB's own lock cannot be waited for with a time limit, and does not say who holds it. A writer that is
 * stopped inside its commit, by Ctrl-Z for example, would hang all others in silence. So writers queue here
 * instead: on a mutex within the process, and on a POSIX lock on one byte of lock.mdb between processes. They
 * then find LMDB's lock free.
 *
 * That also protects containers. LMDB's lock is a robust mutex, which knows its holder by a thread id. If a
 * thread with the same id in another container were killed while it waited, the kernel would release it. */
#ifndef BS_INDEX_WRITER_LOCK_H
#define BS_INDEX_WRITER_LOCK_H

#include "index/index.h"

/* Lets a thread give up. Once it has waited a second, it asks `check` about ten times a second, and any
 * status but BS_OK fails the transaction with that status. */
typedef struct bs_wait_policy {
    bs_status (*check)(void *payload);
    void *payload;
} bs_wait_policy;

/* Sets the calling thread's policy, and gives the previous one. A zeroed policy waits for ever. */
bs_wait_policy bs_set_wait_policy(bs_wait_policy policy);

/* After two seconds it logs a warning that names the holder. */
bs_status bs_writer_lock(bs_index *index, bs_error *err);
/* Unlock in two steps: other processes may go on while this one notes the outcome. */
void bs_writer_unlock_processes(bs_index *index);
void bs_writer_unlock_threads(bs_index *index);

#endif
