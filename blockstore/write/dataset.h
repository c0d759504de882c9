/* The write path. The dataset is the part of a store that owns and writes volumes, as FsDatasetImpl is in
 * a DataNode.
 *
 * STATES. A replica is TEMPORARY in tmp/, RBW in rbw/, and FINALIZED in finalized/. Only the index tells
 * RWR from RBW. A block recovery makes a replica RUR in its block lock, and in the index if it is in rbw/.
 *
 * CRASHES. There is no log. Three rules let crash_recovery.c finish any interrupted call from the files
 * in rbw/ and tmp/. A quick scan then brings the index in line with the files.
 *   1. A replica's bytes change only while it is in rbw/ or tmp/.
 *   2. A pair is moved meta first, so a data file belongs wherever its meta is.
 *   3. Data is written before its CRCs, so a torn end can be trimmed to the last byte with a valid CRC.
 *
 * STEPS. To "commit" is to update the index. To "move" is to rename both files and sync the directories.
 *
 *   create    Create the meta and then the data, in rbw/ or tmp/.
 *             The first flush defers the record (deferred.h). A sync, promote or finalize commits it.
 *
 *   sync      Sync the data, note the partial last chunk in the meta (synced_tail.h), and sync the meta.
 *
 *   finalize  Sync both files, move them to finalized/, and commit.
 *             So the index never has a finalized replica that the disk lacks.
 *             With BS_CREATE_NO_SYNC: only rename the files, and defer the record. See writer_data.c.
 *
 *   append    Check the last chunk, and copy any file that has other hard links.
 *             Commit the record as RBW, so that a full index fails the call early.
 *             Move the pair to rbw/ under the new genstamp, and swap in the copies.
 *             Sync, and write as after a create, but a flush or a sync commits only attachments.
 *
 *   truncate  Begin as an append does. Shorten the meta and then the data, and finalize.
 *             A block recovery ends in the same way.
 *
 *   abort     If the replica was finalized before, restore its old length and genstamp,
 *             and finalize it. Otherwise remove it.
 *
 *   remove    Commit the removal, move the data file to tmp/, and delete the meta.
 *             Sync the directory, and delete the data file.
 *             Many removals share the commit, and one sync for each directory.
 *
 *   to another volume
 *             Copy the pair to tmp/ there, verify it, and leave a marker (move.c).
 *             Move the copy to finalized/, commit, delete the original, and then the marker.
 *
 * SLOW DISKS. No lock that volumes share is held during a call on a volume's file system, and a commit
 * touches only the index. Each volume lists the calls under way on it, so that placement can pass it over.
 *
 * LOCKS, in the order in which they are acquired:
 *   1. A claim on a volume, while it is added or removed.
 *   2. A bs_block_lock's `mutex`, for the whole of each call that changes the block, and then its
 * `reader_mutex`. A batch of removals takes several blocks, in the order of their keys.
 *   3. A bs_write_dir's `lock`, when a write in that directory begins or ends.
 *   4. A volume's `mkdir_lock`.
 *   5. A place in the announcer's queue (index/announcer.h), and then the dataset's `callback_lock`.
 *   6. A write transaction of the index. It has ended by the time that its changes are announced.
 *   7. The dataset's `lock`, which is never held while waiting for a disk.
 *   8. The write tracker's lock, a volume's `calls_lock`, the timer's lock, or a bucket of block locks.
 * Against other processes, each owned volume's in_use.lock is held. */
#ifndef BS_WRITE_DATASET_H
#define BS_WRITE_DATASET_H

#include <blockstore/write.h>

#include "base/thread.h"
#include "core/store.h"
#include "volume/layout.h"
#include "write/reserve.h"
#include "write/timer.h"

#include <sys/queue.h>

typedef struct bs_dataset bs_dataset;

typedef enum bs_ownership {
    BS_OWNERSHIP_RECOVERING,
    BS_OWNERSHIP_ACTIVE,
    BS_OWNERSHIP_ENDED,
} bs_ownership;

/* A call that is under way on a volume. Zero it before its first use. */
typedef struct bs_volume_call {
    struct bs_owned_volume *volume;
    int64_t start_ms;
    TAILQ_ENTRY(bs_volume_call) link;
} bs_volume_call;

/* A pool that can be written. Pools are only added, at the head, so the list is read with no lock. */
typedef struct bs_owned_pool {
    struct bs_owned_pool *next;
    bs_block_tree finalized, rbw, tmp;
} bs_owned_pool;

/* Why a volume has failed. */
enum {
    BS_FAILED_WRITE = 1,
    BS_FAILED_UNREACHABLE = 2, /* It is gone from its path, or hangs. */
};

/* A volume whose in_use.lock we hold, or once held. It stays in the list until the dataset is freed. */
typedef struct bs_owned_volume {
    bs_dataset *dataset;
    uint32_t number;
    bs_layout layout;    /* As it was when the volume was added, so its trees may lack a pool. */
    bs_volume_info info; /* Also as it was then. */
    bs_owned_pool *_Atomic pools;
    bs_storage_type storage_type; /* Never UNKNOWN. */
    bs_reserve reserve;
    bs_volume_fd top;
    int lock_fd;
    pthread_mutex_t mkdir_lock; /* Keeps a new directory from being used before it is durable. */
    _Atomic bs_ownership ownership;
    _Atomic bool is_draining;
    _Atomic bool needs_syncfs;     /* A failure or an unsynced replica may have left unsynced changes. */
    _Atomic bool may_have_markers; /* A crash may have interrupted a move to this volume. */
    _Atomic unsigned failures;     /* BS_FAILED_ flags, changed under the dataset's `callback_lock`. */
    _Atomic int64_t failing_until_ms;
    _Atomic int64_t expected_bytes;          /* The bytes that writers still expect to write. */
    _Atomic int64_t capacity_bytes;          /* Of the file system. */
    _Atomic int64_t space, space_expires_ms; /* The file system's last answer on its free bytes. */
    pthread_mutex_t calls_lock;
    TAILQ_HEAD(, bs_volume_call) calls; /* The oldest is first. */
    struct bs_owned_volume *next;       /* Volumes are only added, at the head, as pools are. */
    /* Under the dataset's lock. */
    void *dirs;         /* A tsearch() tree of bs_write_dir. */
    int64_t references; /* One for the ownership and one for each write. The last closes the descriptors. */
    int64_t credit;     /* For the weighted round robin that places new replicas. */
} bs_owned_volume;

enum {
    BS_LOCK_BUCKETS = 256
};

typedef STAILQ_HEAD(bs_deferred_records, bs_deferred_record) bs_deferred_records;

struct bs_dataset {
    bs_store *store;
    bool is_dry_run; /* See dry_run.c. */

    /* From the store's options. */
    void (*on_change)(void *payload, const bs_change *change);
    void (*on_volume)(void *payload, const bs_volume_info *volume, const bs_error *failure);
    void *payload;
    pthread_mutex_t callback_lock; /* Held during either callback. */

    /* Set with the first volume. */
    bs_meta_header checksum;
    char *cache_root; /* dfs.datanode.replica.cache.root.dir, or "". */

    bs_owned_volume *_Atomic volumes;
    bs_timer deferred_timer;
    _Atomic bool last_commit_failed;
    bs_deferred_records committing; /* Belongs to the write transaction that is under way. */

    pthread_mutex_t lock; /* Guards the fields below, and additions to `volumes`. */
    LIST_HEAD(, bs_volume_claim) claims;
    pthread_cond_t claim_ended;
    uint32_t last_place_number;
    struct bs_write_dir *pending_signatures;
    bs_deferred_records deferred;
    struct bs_commit_request *requests, **last_request;
    bool is_committing;

    /* A hash table of the block locks that are in use, by id. */
    struct bs_lock_bucket {
        pthread_mutex_t lock;
        struct bs_block_lock *_Atomic first;
    } buckets[BS_LOCK_BUCKETS];
};

/* Runs the host's on_change. It is the index's callback too, with the dataset as its payload. */
void bs_dataset_announce(void *dataset, const bs_change *change);

/* Returns the owned volume with that number, or NULL. */
bs_owned_volume *bs_dataset_volume(bs_dataset *dataset, uint32_t number);
/* Iterates over the owned volumes. Start with NULL; NULL is returned at the end. */
bs_owned_volume *bs_dataset_next_volume(bs_dataset *dataset, const bs_owned_volume *volume);
/* Whether the directory with that device and inode is an owned volume. */
bool bs_dataset_owns(bs_dataset *dataset, dev_t device, ino_t inode);
/* Finds `pool` on the owned volumes, or their only pool if it is NULL. The dataset owns *out. */
bs_status bs_dataset_pool(bs_dataset *dataset, const char *pool, const char **out, bs_error *err);

/* Both fail with BS_READ_ONLY once the ownership has ended. A reference keeps the descriptors open. */
bs_status bs_owned_volume_check(const bs_owned_volume *volume, bs_error *err);
bs_status bs_owned_volume_ref(bs_owned_volume *volume, bs_error *err);
void bs_owned_volume_unref(bs_owned_volume *volume);
void bs_owned_volume_disown(bs_owned_volume *volume);

/* Returns NULL if the volume lacks the pool. `kind` is that of a live tree. */
const bs_block_tree *bs_owned_volume_tree(const bs_owned_volume *volume, const char *pool,
                                          bs_block_tree_kind kind);
/* Adds the pools of `layout` that the volume lacks. The caller has claimed the volume. */
bs_status bs_owned_volume_add_pools(bs_owned_volume *volume, const bs_layout *layout, bs_error *err);

/* Creates a directory and its parents durably, under `mkdir_lock`. */
bs_status bs_owned_volume_make_path(bs_owned_volume *volume, const char *path, bs_error *err);

/* Finds the owned volume that is or contains the given path. Errors: BS_READ_ONLY. */
bs_status bs_dataset_volume_containing(bs_dataset *dataset, const char *given, bs_owned_volume **out,
                                       bs_error *err);

/* Ends the call, if it is under way, and begins it on `volume`, unless that is NULL. */
void bs_volume_call_set(bs_volume_call *call, bs_owned_volume *volume);
/* How long the oldest call has been under way, or -1 if there is none. */
int64_t bs_owned_volume_busy_ms(bs_owned_volume *volume);

/* Sets BS_FAILED_ flags, or clears them if `cause` is NULL. Calls on_volume if the volume had no flag and now
 * has one, or the reverse. */
void bs_owned_volume_set_failed(bs_owned_volume *volume, unsigned failures, const bs_error *cause);
/* Returns whether `cause` is a failing or full disk. If so, new replicas avoid the volume for a minute. */
bool bs_owned_volume_mark_failing(bs_owned_volume *volume, const bs_error *cause);
/* Marks the volume as failing unless `status` is BS_OK. Returns `status`. */
bs_status bs_owned_volume_check_io(bs_owned_volume *volume, bs_status status, const bs_error *err);
/* Call when a replica has been finalized on the volume. That ends a write failure that is a minute old. */
void bs_owned_volume_mark_working(bs_owned_volume *volume);

#endif
