/* The LMDB environment behind an index. For this folder only. */
#ifndef BS_INDEX_ENV_H
#define BS_INDEX_ENV_H

#include "base/fs.h"
#include "index/announcer.h"

#include <lmdb.h>
#include <pthread.h>

#define BS_DATA_FILE "data.mdb"
#define BS_LOCK_FILE "lock.mdb"

/* A process has one environment for each index directory, because a second open would drop LMDB's locks. */
typedef struct bs_env {
    struct bs_env *next;
    size_t users;
    struct stat directory_info; /* Its device and inode identify the index within the process. */
    pid_t pid;
    int directory_fd;  /* Holds a shared flock, which excludes a rebuild. */
    int lock_fd;       /* Stays open, since closing it would drop LMDB's locks. */
    int data_fd;       /* For our own reads. LMDB has another. */
    bool is_throwaway; /* The files are not expected to stay in `directory`. */
    MDB_env *mdb;
    struct bs_shared_btrees *btrees;
    MDB_dbi tables[BS_TABLES];
    pthread_mutex_t writer; /* LMDB 0.9.25 to 0.9.33 touch a write transaction after they unlock. */
    char directory[PATH_MAX];
} bs_env;

struct bs_index {
    bs_env *env;
    bs_announcer announcer;
    bs_log log;
};

/* Caches getpid(), to save a system call. Set at the first open, and after each fork. */
extern pid_t bs_current_pid;

extern const char *const bs_table_names[BS_TABLES];

bs_status bs_env_failure(const bs_env *env, int code, bs_error *err);

/* Converts a return code of LMDB, or an errno, to a status. */
static inline bs_status bs_env_check(const bs_env *env, int code, bs_error *err)
{
    return code == MDB_SUCCESS ? BS_OK : bs_not_ok(bs_env_failure(env, code, err));
}

/* Like bs_env_check(), for an LMDB call that may write. It tells a full disk from a failing one. */
bs_status bs_txn_check(const bs_txn *txn, int code);

/* Fails with BS_NO_INDEX, and a hint on how to create an index. */
bs_status bs_env_absent(const bs_env *env, bs_error *err);

/* Sets env->directory and env->directory_fd. */
bs_status bs_env_open_directory(bs_env *env, const char *path, bool create, bs_error *err);
/* Opens a regular file in env->directory, or returns BS_NO_INDEX. Close *fd after a failure too. */
bs_status bs_env_open_file(const bs_env *env, const char *name, int flags, int *fd, bs_error *err);
/* Calls mdb_env_open(). As root, LMDB is led to the files that `env` has open, whatever `path` names now. */
bs_status bs_env_open_lmdb(const bs_env *env, const char *path, unsigned flags, bs_error *err);
/* Makes a private directory in TMPDIR. */
bs_status bs_env_make_temporary(char out[PATH_MAX], bs_error *err);

/* Gives a new file the directory's owner, so that root does not lock the daemon's user out. */
bs_status bs_env_chown_like_directory(const bs_env *env, int fd, bs_error *err);

/* Creates an empty index atomically, so a data file that is empty or has no header is always damaged. */
bs_status bs_env_create(const bs_env *env, bool durable, bs_error *err);

/* Begins a transaction without reading the header record, which a new index does not have yet. */
bs_status bs_txn_begin(bs_index *index, bool is_writer, bs_txn *txn, bs_error *err);

#endif
