/* A replica: one copy of a block, in one directory. */
#ifndef BLOCKSTORE_REPLICA_H
#define BLOCKSTORE_REPLICA_H

#include <blockstore/block.h>
#include <blockstore/volume.h>

BS_BEGIN_DECLS

typedef enum bs_verdict {
    BS_VERDICT_NONE,
    BS_VERDICT_OK,
    BS_VERDICT_CORRUPT,
    BS_VERDICT_CHANGED,
    BS_VERDICT_UNVERIFIABLE, /* It was read, but has no CRCs. */
    BS_VERDICT_UNREADABLE,   /* The disk could not give all of it. */
} bs_verdict;

/** "ok" and so on; NULL for BS_VERDICT_NONE. */
BS_API const char *bs_verdict_name(bs_verdict verdict);

/* Who has been found to lack the permission to read a replica. Its verdict stays what it was. */
typedef enum bs_denial {
    BS_DENIED_NOBODY,
    BS_DENIED_DATANODE, /* The volume's owner, by a `wrong-owner` finding. A check of the volume clears it. */
    BS_DENIED_VERIFY,   /* The user who last tried to verify it. A verify that may read it clears it. */
} bs_denial;

/** "datanode" or "verify"; NULL for BS_DENIED_NOBODY. */
BS_API const char *bs_denial_name(bs_denial denial);

#define BS_DIGEST_SIZE 16
#define BS_PARITY_SIGNATURE_SIZE 16

/* A directory of replicas. */
typedef struct bs_place {
    uint32_t number; /* Unique in its index: a key for what a caller works out once for each directory. */
    const bs_volume_info *volume;
    const char *pool; /* NULL where the layout has none. */
    const char *path; /* Absolute. */
} bs_place;

/* Always allocated by the library, which may add fields at the end. */
typedef struct bs_replica {
    const bs_block *block; /* Made by the store's Block factory. The genstamp is 0 when there is no meta. */
    const bs_place *place;
    bs_state state;
    bs_file_kind meta; /* BS_FILE_OTHER when there is no meta file. */
    bs_verdict verdict;
    int64_t verified_ms; /* Since the epoch; 0 for never. */
    bool has_digest;
    uint8_t digest[BS_DIGEST_SIZE]; /* XXH3-128 of the data when it was last sound, as xxhsum prints it. */
    int64_t gone_ms;                /* Of a tombstone: when a scan found the block gone. Otherwise 0. */
    bool is_changed;                /* It is not what was recorded, also where the verdict is `corrupt`. */
    int64_t modified_ms;            /* The data file's mtime; 0 if it is not known. */
    /* Of a striped member that passed its last read. A group's signatures obey its coding equations. */
    bool has_signature;
    uint8_t signature[BS_PARITY_SIGNATURE_SIZE];
    bs_denial denial;
} bs_replica;

/** False for a record from bs_store_put(). Its place and its volume then have the path "". */
BS_API bool bs_replica_has_files(const bs_replica *replica);

/** The name of its meta file, in `out`; NULL when it has none. */
BS_API char *bs_replica_meta_name(const bs_replica *replica, char out[BS_BLOCK_NAME_SIZE]);

typedef enum bs_change_kind {
    BS_CHANGE_ADDED,
    BS_CHANGE_UPDATED,
    BS_CHANGE_REMOVED,
} bs_change_kind;

/* A committed change to what a block report would say. Lent to a callback. */
typedef struct bs_change {
    bs_change_kind kind;
    bs_state state;
    bs_block block;
    const bs_volume_info *volume;
    const char *pool; /* NULL where the layout has none. */
} bs_change;

BS_END_DECLS
#endif
