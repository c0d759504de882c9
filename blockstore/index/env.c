/* Opens an index, with a guard for each way in which LMDB can lose data or crash while it opens. */
#include "index/env.h"

#include "base/file.h"
#include "index/btree.h"
#include "index/lmdb_pages.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_READERS = 1022,                 /* The first opener fixes this for all. */
    LARGEST_WRITE = 64 * LMDB_MAX_PAGE, /* LMDB writes up to 64 pages at once. */
    LOCK_FILE_SIZE = 65536 + 4096,
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static bs_env *registry;
pid_t bs_current_pid;

static void lock_registry(void)
{
    pthread_mutex_lock(&registry_lock);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry_lock);
}

static void enter_child(void)
{
    bs_current_pid = getpid();
    unlock_registry();
}

static void follow_forks(void)
{
    bs_current_pid = getpid();
    pthread_atfork(lock_registry, unlock_registry, enter_child);
}

void bs_index_describe_damage(const char *directory, bs_error *err, const char *what)
{
    bs_error_set(err, BS_INDEX_DAMAGED, 0, "the index in %s is damaged: %s", directory, what);
    bs_error_hint(err, "the block files are not affected; rebuild the index");
}

bs_status bs_env_failure(const bs_env *env, int code, bs_error *err)
{
    switch (code) {
    case ENOSPC:
        return bs_fail_errno(err, code, "the disk of the index in %s is full", env->directory);
    case MDB_MAP_FULL:
    case MDB_MAP_RESIZED:
        return bs_fail_hint(err, BS_NO_SPACE, "reopen it with a larger blockstore.index.map.size",
                            "the index in %s has outgrown its map", env->directory);
    case MDB_TXN_FULL:
        return bs_fail_hint(err, BS_LIMIT, "make the change in several smaller calls",
                            "one change to the index in %s is too large for LMDB", env->directory);
    case MDB_READERS_FULL:
        return bs_fail_hint(err, BS_BUSY, "try again", "the index in %s has more than %d readers at once",
                            env->directory, MAX_READERS);
    case ENOMEM:
        return bs_fail_hint(err, BS_NO_MEMORY, "under ulimit -v, lower blockstore.index.map.size",
                            "out of memory for the index in %s", env->directory);
    case EACCES:
    case EROFS:
        bs_error_system(err, code, "cannot use the index in %s", env->directory);
        bs_error_hint(err,
                      "even readers need to write its " BS_LOCK_FILE ": run as its owner, from a writable "
                      "mount, or choose another directory for the index");
        return BS_IO;
    default:
        return code < 0 ? bs_index_damaged(env->directory, err, mdb_strerror(code))
                        : bs_fail_errno(err, code, "cannot use the index in %s", env->directory);
    }
}

/* LMDB reports a short write as EIO, so this tries to extend the file to learn whether space ran out. */
static int write_errno(const bs_env *env, int code)
{
    struct stat file;
    struct rlimit limit;
    int fd;
    if (code != EIO || mdb_env_get_fd(env->mdb, &fd) != 0 || fstat(fd, &file) != 0)
        return code;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)file.st_size + LARGEST_WRITE > limit.rlim_cur)
        return EFBIG;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, file.st_size, LARGEST_WRITE) == 0)
        return EIO;
    if (errno == ENOSPC || errno == EDQUOT)
        return errno;
    int64_t space = bs_fs_space(fd);
    return space >= 0 && space < LARGEST_WRITE ? ENOSPC : EIO;
}

bs_status bs_txn_check(const bs_txn *txn, int code)
{
    return bs_env_check(txn->index->env, write_errno(txn->index->env, code), txn->err);
}

/* If stderr is closed, LMDB may open a file as descriptor 2, and the host would then log into the index. */
static bs_status occupy_standard_descriptors(bs_error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return bs_fail_errno(err, errno, "cannot open /dev/null");
    return BS_OK;
}

bs_status bs_env_chown_like_directory(const bs_env *env, int fd, bs_error *err)
{
    struct stat directory;
    int result = bs_fs_stat(env->directory_fd, "", &directory, 0);
    if (result == 0 && geteuid() == 0 && fchown(fd, directory.st_uid, directory.st_gid) != 0 &&
        errno != EPERM)
        result = -errno;
    return bs_env_check(env, -result, err);
}

/* The lock file is mapped, so a hole in it would raise SIGBUS on a full disk. Our flock serializes opens,
 * because if one open fails while another waits, LMDB gives the waiting process an older snapshot. */
static bs_status open_lock_file(bs_env *env, bs_error *err)
{
    BS_TRY(bs_env_open_file(env, BS_LOCK_FILE, O_RDWR | O_CREAT, &env->lock_fd, err));
    BS_TRY(bs_env_check(env, TEMP_FAILURE_RETRY(flock(env->lock_fd, LOCK_EX)) != 0 ? errno : 0, err));

    struct stat info;
    BS_TRY(bs_env_check(env, -bs_fs_stat(env->lock_fd, "", &info, 0), err));
    if (info.st_size == 0)
        BS_TRY(bs_env_chown_like_directory(env, env->lock_fd, err));
    return bs_env_check(env, posix_fallocate(env->lock_fd, 0, info.st_size ? info.st_size : LOCK_FILE_SIZE),
                        err);
}

/* Reading the header record checks the format, and also the page in which LMDB then looks up the tables. */
static bs_status check_first_commit(bs_env *env, bool checks_all_pages, bs_error *err)
{
    bs_index index = { .env = env };
    bs_txn txn;
    BS_TRY(bs_txn_read(&index, &txn, err));
    bs_status status = bs_btrees_load_free_pages(&txn);
    if (status == BS_OK && checks_all_pages)
        status = bs_btrees_check_pages(&txn);
    return bs_txn_end(&txn, status);
}

static bs_status open_tables(bs_env *env, bs_error *err)
{
    MDB_txn *txn;
    int code = MDB_SUCCESS;
    BS_TRY(bs_env_check(env, mdb_txn_begin(env->mdb, NULL, MDB_RDONLY, &txn), err));
    for (size_t i = 0; i < BS_TABLES && code == MDB_SUCCESS; i++) {
        unsigned flags = 0;
        if ((code = mdb_dbi_open(txn, bs_table_names[i], 0, &env->tables[i])) == MDB_SUCCESS)
            code = mdb_dbi_flags(txn, env->tables[i], &flags);
        if (flags != 0)
            code = MDB_INCOMPATIBLE;
    }
    return bs_env_check(env, code == MDB_SUCCESS ? mdb_txn_commit(txn) : (mdb_txn_abort(txn), code), err);
}

static bs_status open_environment(bs_env *env, const bs_index_options *options, bs_error *err)
{
    unsigned flags = MDB_NOTLS | (options->directory == NULL ? MDB_NOSYNC : 0);
    if (faccessat(env->directory_fd, BS_DATA_FILE, W_OK, AT_EACCESS) != 0)
        flags |= MDB_RDONLY;
    BS_TRY(bs_env_check(env, mdb_env_create(&env->mdb), err));
    BS_TRY(bs_env_check(env, mdb_env_set_maxdbs(env->mdb, BS_TABLES), err));
    BS_TRY(bs_env_check(env, mdb_env_set_maxreaders(env->mdb, MAX_READERS), err));
    BS_TRY(bs_env_check(env, mdb_env_set_mapsize(env->mdb, options->map_size), err));
    BS_TRY(bs_env_open_lmdb(env, env->directory, flags, err));

    int data_fd, dead_readers;
    BS_TRY(bs_env_check(env, mdb_env_get_fd(env->mdb, &data_fd), err));
    BS_TRY(bs_env_check(env, fcntl(data_fd, F_SETFD, FD_CLOEXEC) != 0 ? errno : 0, err));
    return bs_env_check(env, mdb_reader_check(env->mdb, &dead_readers), err);
}

/* LMDB knows a process by its id, which a process in another container may have too. The first read locks the
 * byte of lock.mdb at that offset, so only one of the two gets past here. */
static bs_status claim_pid(const bs_env *env, bs_error *err)
{
    MDB_txn *txn;
    int code = mdb_txn_begin(env->mdb, NULL, MDB_RDONLY, &txn);
    if (code == MDB_SUCCESS)
        mdb_txn_abort(txn);
    if (code != EAGAIN)
        return bs_env_check(env, code, err);
    bs_error_set(err, BS_BUSY, 0,
                 "a process in another container has the index in %s open, and has the same process id, %d",
                 env->directory, (int)env->pid);
    bs_error_hint(err, "let the containers share their process ids (--pid=container:NAME in Docker, "
                       "shareProcessNamespace in Kubernetes), or give each its own index");
    if (err != NULL)
        err->errnum = EAGAIN;
    return BS_BUSY;
}

/* Each line of mdb_reader_list() begins with a reader's process id. A negative result ends the list. */
static int stop_at_own_pid(const char *line, void *env)
{
    return strtol(line, NULL, 10) == ((const bs_env *)env)->pid ? -1 : 0;
}

/* A container that is killed and restarted gets its old process id. LMDB then takes the dead process's
 * readers for live ones, and never again reuses a page. Only a close clears the readers that have our id. */
static bs_status clear_readers_with_own_pid(bs_env *env, const bs_index_options *options, bs_error *err)
{
    if (mdb_reader_list(env->mdb, stop_at_own_pid, env) >= 0)
        return BS_OK;
    mdb_env_close(env->mdb);
    env->mdb = NULL;
    BS_TRY(open_environment(env, options, err));
    return claim_pid(env, err);
}

static bs_status open_lmdb(bs_env *env, const bs_index_options *options, bs_error *err)
{
    BS_TRY(bs_env_open_file(env, BS_DATA_FILE, O_RDONLY, &env->data_fd, err));
    bool is_short;
    size_t page_size;
    BS_TRY(bs_pages_check_meta(env, &page_size, &is_short, err));
    BS_TRY(bs_btrees_open(env, page_size, err));
    BS_TRY(open_environment(env, options, err));
    BS_TRY(claim_pid(env, err));
    BS_TRY(clear_readers_with_own_pid(env, options, err));
    /* A short file is sound if only free pages are missing, which takes a full check to tell. */
    BS_TRY(check_first_commit(env, is_short && !options->check_pages, err));
    return open_tables(env, err);
}

bs_status bs_env_absent(const bs_env *env, bs_error *err)
{
    return bs_fail_hint(
        err, BS_NO_INDEX,
        "run 'blockstore scan' first, with HADOOP_CONF_DIR set or with the volumes as arguments",
        "there is no index in %s", env->directory);
}

static bs_status has_data_file(const bs_env *env, bool *out, bs_error *err)
{
    struct stat info;
    int result = bs_fs_stat(env->directory_fd, BS_DATA_FILE, &info, AT_SYMLINK_NOFOLLOW);
    *out = result == 0;
    return result == -ENOENT ? BS_OK : bs_env_check(env, -result, err);
}

static bs_status start(bs_env *env, const bs_index_options *options, bs_error *err)
{
    if (flock(env->directory_fd, LOCK_SH | LOCK_NB) != 0)
        return errno != EWOULDBLOCK ? bs_env_check(env, errno, err)
                                    : bs_fail_hint(err, BS_BUSY, "try again when that has ended",
                                                   "the index in %s is being replaced", env->directory);
    bool exists;
    BS_TRY(has_data_file(env, &exists, err));
    if (!exists && !options->create)
        return bs_env_absent(env, err);

    BS_TRY(open_lock_file(env, err));
    BS_TRY(has_data_file(env, &exists, err));
    if (!exists)
        BS_TRY(bs_env_create(env, options->directory != NULL, err));
    BS_TRY(open_lmdb(env, options, err));
    flock(env->lock_fd, LOCK_UN);
    return BS_OK;
}

static void destroy(bs_env *env)
{
    if (env->mdb != NULL)
        mdb_env_close(env->mdb);
    bs_btrees_close(env);
    bs_fs_close(env->data_fd);
    bs_fs_close(env->lock_fd);
    bs_fs_close(env->directory_fd);
    pthread_mutex_destroy(&env->writer);
    free(env);
}

/* Gives the environment of the index at `path`, and opens it unless this process has it open already. */
static bs_status acquire(const char *path, const bs_index_options *options, bs_env **out, bs_error *err)
{
    bs_env *fresh = malloc(sizeof *fresh);
    if (fresh == NULL)
        return bs_fail_memory(err);
    *fresh = (bs_env){ .pid = bs_current_pid,
                       .directory_fd = -1,
                       .lock_fd = -1,
                       .data_fd = -1,
                       .is_throwaway = options->directory == NULL,
                       .writer = PTHREAD_MUTEX_INITIALIZER };
    bs_status status = bs_env_open_directory(fresh, path, options->create, err);
    if (status == BS_OK)
        status = bs_env_check(fresh, -bs_fs_stat(fresh->directory_fd, "", &fresh->directory_info, 0), err);
    lock_registry();
    bs_env *env = registry;
    while (env != NULL &&
           !(env->pid == fresh->pid && env->directory_info.st_dev == fresh->directory_info.st_dev &&
             env->directory_info.st_ino == fresh->directory_info.st_ino))
        env = env->next;
    if (status == BS_OK && env == NULL && (status = start(fresh, options, err)) == BS_OK) {
        fresh->next = registry;
        registry = env = fresh;
    } else {
        destroy(fresh);
    }
    if (status == BS_OK) {
        env->users++;
        *out = env;
    }
    unlock_registry();
    return status;
}

/* A throwaway index is unlinked while it is open, so that not even a kill leaves its files behind. */
static void unlink_files(const char *directory)
{
    int at = open(directory, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (at >= 0) {
        unlinkat(at, BS_DATA_FILE, 0);
        unlinkat(at, BS_LOCK_FILE, 0);
    }
    bs_fs_close(at);
    rmdir(directory);
}

bs_status bs_index_open(const bs_index_options *options, bs_index **out, bs_error *err)
{
    char directory[PATH_MAX];
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    BS_TRY(occupy_standard_descriptors(err));
    if (options->directory == NULL)
        BS_TRY(bs_env_make_temporary(directory, err));

    const char *path = options->directory != NULL ? options->directory : directory;
    bs_index *index = malloc(sizeof *index);
    if (index != NULL) {
        *index = (bs_index){ .log = options->log };
        bs_announcer_init(&index->announcer, options);
    }
    bs_status status = index != NULL ? acquire(path, options, &index->env, err) : bs_fail_memory(err);
    if (options->directory == NULL)
        unlink_files(directory);
    if (status != BS_OK)
        free(index);
    *out = status == BS_OK ? index : NULL;
    return status;
}

static bs_status check_file_in_place(const bs_env *env, const char *name, int fd, bs_error *err)
{
    char path[PATH_MAX];
    struct stat opened, named;
    BS_TRY(bs_env_check(env, bs_path_join(path, env->directory, name) ? 0 : ENAMETOOLONG, err));
    BS_TRY(bs_env_check(env, fstat(fd, &opened) != 0 ? errno : 0, err));
    /* A host that has dropped its privileges may be unable to stat the path, so other errors prove
     * nothing. */
    bool is_gone = stat(path, &named) == 0 ? named.st_dev != opened.st_dev || named.st_ino != opened.st_ino
                                           : errno == ENOENT || errno == ENOTDIR || opened.st_nlink == 0;
    return is_gone ? bs_fail_hint(err, BS_NO_INDEX, "start this program again, or open the index again",
                                  "the index in %s was deleted or replaced while it was open", env->directory)
                   : BS_OK;
}

bs_status bs_index_check_in_place(bs_index *index, bs_error *err)
{
    const bs_env *env = index->env;
    if (env->is_throwaway)
        return BS_OK;
    BS_TRY(check_file_in_place(env, BS_DATA_FILE, env->data_fd, err));
    /* With a new lock file, another process would write at the same time as this one. */
    return check_file_in_place(env, BS_LOCK_FILE, env->lock_fd, err);
}

void bs_index_close(bs_index *index)
{
    if (index == NULL)
        return;
    bs_env *env = index->env;
    free(index);
    /* In a forked child, closing these files would drop the locks of an index that the child has opened. */
    if (env->pid != bs_current_pid)
        return;

    lock_registry();
    if (--env->users == 0) {
        bs_env **link = &registry;
        while (*link != env)
            link = &(*link)->next;
        *link = env->next;
        destroy(env);
    }
    unlock_registry();
}
