/* The record of a replica or a tombstone, and its key. */
#ifndef BS_INDEX_RECORD_H
#define BS_INDEX_RECORD_H

#include "block/identity.h"
#include "index/index.h"

enum {
    BS_FAULT_DETAIL_SIZE = 400
};

/* Damage that a read found in the data or the meta. */
typedef struct bs_fault {
    bs_problem problem; /* BS_PROBLEM_NONE, _BAD_META, _LENGTH_MISMATCH or _CORRUPT. */
    int64_t offset;
    char detail[BS_FAULT_DETAIL_SIZE];
} bs_fault;

/* The first media error that a read met. */
typedef struct bs_read_error {
    int32_t errnum; /* 0 for none. */
    bool is_in_meta;
    int64_t offset; /* The first byte of the data that could not be read or, with `is_in_meta`, checked. */
} bs_read_error;

/* The part of a record that the files cannot tell. Only the functions of history.h change it. */
typedef struct bs_history {
    /* The baseline: the replica as it was last known to be sound. The digest is from a read that passed. */
    int64_t length, genstamp;
    bool has_digest;
    uint8_t digest[BS_DIGEST_SIZE];
    bool is_rewritten; /* An append or a truncation has come since the baseline. */

    /* The last read of the current files. */
    int64_t verified_ms;    /* 0 when there has been none. */
    uint32_t meta_identity; /* bs_file_identity_hash() of the meta that was read; or 0. */
    bool has_crcs;
    bool has_parity_signature; /* Set for a member of a striped group that passed its read. */
    uint8_t parity_signature[BS_PARITY_SIGNATURE_SIZE];

    /* A fault, `changed` or a read error each makes the verdict bad. */
    bs_fault fault;
    bool changed;
    bs_read_error read_error;
    bool is_inherited; /* The bad verdict predates a copy or a write, so these files are due for a read. */

    bs_denial denial;
} bs_history;

typedef struct bs_record {
    bs_block block;
    uint32_t directory;
    bs_state state;
    bs_file_kind meta;
    bs_file_identity identity; /* Of the data file. */
    /* The block tree's `upgrade_ms` if the data was written during an upgrade, and so can be rolled back. */
    int64_t upgrade_ms;
    /* The file was listed while a truncation may have been under way, so a new length is not `changed`. */
    bool length_is_provisional;

    int64_t gone_ms; /* Tombstones only. */
    /* Marks the tombstone of a block that still exists. It only holds a bad verdict for a copy to inherit. */
    bool is_hidden;

    bool has_history;
    bs_history history;
} bs_record;

/* Makes a record with no history and no identity. */
static inline bs_record bs_record_of(bs_block block, bs_state state)
{
    return (bs_record){ .block = block, .state = state, .meta = BS_FILE_META };
}

bs_verdict bs_record_verdict(const bs_record *record);
/* Whether the verdict is `corrupt`, `changed` or `unreadable`. */
bool bs_record_is_bad(const bs_record *record);
bool bs_verdict_is_bad(bs_verdict verdict);

static inline bs_denial bs_record_denial(const bs_record *record)
{
    return record->has_history ? record->history.denial : BS_DENIED_NOBODY;
}

/* Ranks two copies of a block as a DataNode does: above 0 if it would keep `left` over `right`. The higher
 * genstamp wins, and then the greater length. A temporary replica loses to any other. */
int bs_copy_rank(bs_state left_state, const bs_block *left, bs_state right_state, const bs_block *right);

/* One replica's contribution to the listing hash of its directory. */
uint64_t bs_listing_hash(const bs_block *block, bs_file_kind meta, bs_file_identity identity);

void bs_record_encode(const bs_record *record, bs_output *out);
void bs_record_decode(bs_input *key, bs_input *value, bs_record *out);

struct bs_key;

/* A key begins with the ten bits of the id that choose its directory on a DataNode. A directory's records are
 * thus neighbours, however sparse its ids, and writing them touches few pages. */
enum {
    BS_BUCKETS = 1024,
    BS_RECORD_KEY_SIZE = 12
};

static inline unsigned bs_id_bucket(int64_t id)
{
    return (unsigned)(((uint64_t)id >> 16 & 31) << 5 | ((uint64_t)id >> 8 & 31));
}

/* The first eight bytes of a key. Within a bucket they sort as the ids do. */
uint64_t bs_id_to_key(int64_t id);
int64_t bs_id_from_key(uint64_t key);
/* Fills `key` with the whole key, and returns it. */
struct bs_key *bs_record_key(struct bs_key *key, int64_t id, uint32_t directory);

#endif
