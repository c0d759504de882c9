#include "index/record.h"

#include "index/table.h"
#include "writable/text.h"

#include <xxhash.h>

/* The byte after the Block holds the state in three bits, the kind of meta in two, and these flags. */
enum {
    STATE_MASK = 7,
    META_SHIFT = 3,
    LENGTH_IS_PROVISIONAL = 1 << 5,
    HAS_HISTORY = 1 << 6,
    IS_GONE = 1 << 7
};

/* The first byte of a history. */
enum {
    HAS_CRCS = 1,
    CHANGED = 2,
    HAS_DIGEST = 4,
    HAS_FAULT = 8,
    DENIAL_SHIFT = 4 /* Two bits. */
};

/* The flags that start the fields of format 2. A record with none of those fields omits this byte. */
enum {
    HAS_IDENTITY = 1,
    HAS_UPGRADE = 2,
    IS_HIDDEN = 4,
    HAS_META_IDENTITY = 8,
    HAS_PARITY_SIGNATURE = 16,
    HAS_READ_ERROR = 32,
    IS_REWRITTEN = 64,
    IS_INHERITED = 128
};

const char *bs_verdict_name(bs_verdict verdict)
{
    static const char *const names[] = { NULL, "ok", "corrupt", "changed", "unverifiable", "unreadable" };
    return (size_t)verdict < BS_COUNT(names) ? names[verdict] : NULL;
}

const char *bs_denial_name(bs_denial denial)
{
    static const char *const names[] = { NULL, "datanode", "verify" };
    return (size_t)denial < BS_COUNT(names) ? names[denial] : NULL;
}

bs_verdict bs_record_verdict(const bs_record *record)
{
    const bs_history *history = &record->history;
    if (!record->has_history)
        return BS_VERDICT_NONE;
    if (history->fault.problem != BS_PROBLEM_NONE)
        return BS_VERDICT_CORRUPT;
    if (history->changed)
        return BS_VERDICT_CHANGED;
    if (history->read_error.errnum != 0)
        return BS_VERDICT_UNREADABLE;
    if (history->verified_ms == 0)
        return BS_VERDICT_NONE;
    return history->has_crcs ? BS_VERDICT_OK : BS_VERDICT_UNVERIFIABLE;
}

bool bs_verdict_is_bad(bs_verdict verdict)
{
    return verdict == BS_VERDICT_CORRUPT || verdict == BS_VERDICT_CHANGED || verdict == BS_VERDICT_UNREADABLE;
}

bool bs_record_is_bad(const bs_record *record)
{
    return bs_verdict_is_bad(bs_record_verdict(record));
}

uint64_t bs_listing_hash(const bs_block *block, bs_file_kind meta, bs_file_identity identity)
{
    uint64_t fields[] = { htobe64((uint64_t)block->id), htobe64((uint64_t)block->length),
                          htobe64((uint64_t)block->genstamp), htobe64((uint64_t)meta) };
    uint64_t seed = identity.inode != 0 ? (uint64_t)identity.modified_ms << 32 | identity.inode : 0;
    return XXH3_64bits_withSeed(fields, sizeof fields, seed);
}

static void write_history(const bs_record *record, bs_output *out)
{
    const bs_history *history = &record->history;
    bool has_fault = history->fault.problem != BS_PROBLEM_NONE;
    bs_write_u8(out, (uint8_t)(history->has_crcs * HAS_CRCS | history->changed * CHANGED |
                               history->has_digest * HAS_DIGEST | has_fault * HAS_FAULT |
                               (int)history->denial << DENIAL_SHIFT));
    bs_write_vlong(out, history->length);
    bs_write_vlong(out, history->genstamp);
    bs_write_vlong(out, record->identity.modified_ms);
    bs_write_vlong(out, history->verified_ms);
    if (history->has_digest)
        bs_write_bytes(out, history->digest, sizeof history->digest);
    if (has_fault) {
        bs_write_u8(out, (uint8_t)history->fault.problem);
        bs_write_vlong(out, history->fault.offset);
        bs_write_string(out, history->fault.detail);
    }
}

static void read_array(bs_input *in, uint8_t *out, size_t size)
{
    const uint8_t *bytes = bs_read_bytes(in, size);
    if (bytes != NULL)
        memcpy(out, bytes, size);
}

static void read_history(bs_record *record, bs_input *in)
{
    bs_history *history = &record->history;
    unsigned flags = bs_read_u8(in);
    *history = (bs_history){ .has_crcs = flags & HAS_CRCS,
                             .changed = flags & CHANGED,
                             .has_digest = flags & HAS_DIGEST,
                             .denial = (bs_denial)(flags >> DENIAL_SHIFT & 3) };
    history->length = bs_read_vlong(in);
    history->genstamp = bs_read_vlong(in);
    record->identity.modified_ms = bs_read_vlong(in);
    history->verified_ms = bs_read_vlong(in);
    if (history->has_digest)
        read_array(in, history->digest, sizeof history->digest);
    if (flags & HAS_FAULT) {
        history->fault.problem = (bs_problem)bs_read_u8(in);
        history->fault.offset = bs_read_vlong(in);
        bs_read_string(in, history->fault.detail, sizeof history->fault.detail);
    }
    if (history->fault.problem > BS_PROBLEM_CORRUPT || history->denial > BS_DENIED_VERIFY)
        bs_input_fail(in, BS_INVALID, "a fault is unknown");
}

static void write_additions(const bs_record *record, bs_output *out)
{
    const bs_history *history = &record->history;
    int flags = (record->identity.inode != 0) * HAS_IDENTITY | (record->upgrade_ms != 0) * HAS_UPGRADE |
                record->is_hidden * IS_HIDDEN;
    if (record->has_history)
        flags |= (history->meta_identity != 0) * HAS_META_IDENTITY |
                 history->has_parity_signature * HAS_PARITY_SIGNATURE |
                 (history->read_error.errnum != 0) * HAS_READ_ERROR | history->is_rewritten * IS_REWRITTEN |
                 history->is_inherited * IS_INHERITED;
    if (flags != 0)
        bs_write_u8(out, (uint8_t)flags);
    if (flags & HAS_IDENTITY)
        bs_write_i32(out, (int32_t)record->identity.inode);
    if ((flags & HAS_IDENTITY) && !record->has_history)
        bs_write_vlong(out, record->identity.modified_ms);
    if (flags & HAS_UPGRADE)
        bs_write_vlong(out, record->upgrade_ms);
    if (flags & HAS_META_IDENTITY)
        bs_write_i32(out, (int32_t)history->meta_identity);
    if (flags & HAS_PARITY_SIGNATURE)
        bs_write_bytes(out, history->parity_signature, sizeof history->parity_signature);
    if (flags & HAS_READ_ERROR) {
        bs_write_vlong(out, history->read_error.errnum);
        bs_write_u8(out, history->read_error.is_in_meta);
        bs_write_vlong(out, history->read_error.offset);
    }
}

static void read_additions(bs_record *record, bs_input *in)
{
    bs_history *history = &record->history;
    unsigned flags = in->position < in->size ? bs_read_u8(in) : 0;
    record->identity.inode = flags & HAS_IDENTITY ? (uint32_t)bs_read_i32(in) : 0;
    if (!record->has_history)
        record->identity.modified_ms = flags & HAS_IDENTITY ? bs_read_vlong(in) : 0;
    record->upgrade_ms = flags & HAS_UPGRADE ? bs_read_vlong(in) : 0;
    record->is_hidden = flags & IS_HIDDEN;
    if (!record->has_history)
        return;
    history->is_rewritten = flags & IS_REWRITTEN;
    history->is_inherited = flags & IS_INHERITED;
    history->meta_identity = flags & HAS_META_IDENTITY ? (uint32_t)bs_read_i32(in) : 0;
    history->has_parity_signature = flags & HAS_PARITY_SIGNATURE;
    if (history->has_parity_signature)
        read_array(in, history->parity_signature, sizeof history->parity_signature);
    if (flags & HAS_READ_ERROR) {
        history->read_error.errnum = bs_read_vint(in);
        history->read_error.is_in_meta = bs_read_u8(in) != 0;
        history->read_error.offset = bs_read_vlong(in);
    }
}

void bs_record_encode(const bs_record *record, bs_output *out)
{
    bs_block_type.write(&record->block, out);
    bs_write_u8(out, (uint8_t)((int)record->state | (int)record->meta << META_SHIFT |
                               record->length_is_provisional * LENGTH_IS_PROVISIONAL |
                               record->has_history * HAS_HISTORY | (record->gone_ms != 0) * IS_GONE));
    if (record->gone_ms != 0)
        bs_write_vlong(out, record->gone_ms);
    if (record->has_history)
        write_history(record, out);
    write_additions(record, out);
}

void bs_record_decode(bs_input *key, bs_input *value, bs_record *out)
{
    int64_t id = bs_id_from_key((uint64_t)bs_read_i64(key));
    out->directory = (uint32_t)bs_read_i32(key);
    bs_block_type.read(&out->block, value);

    unsigned flags = bs_read_u8(value);
    out->state = (bs_state)(flags & STATE_MASK);
    out->meta = (bs_file_kind)(flags >> META_SHIFT & 3);
    out->length_is_provisional = flags & LENGTH_IS_PROVISIONAL;
    out->has_history = flags & HAS_HISTORY;
    out->gone_ms = flags & IS_GONE ? bs_read_vlong(value) : 0;
    if (out->has_history)
        read_history(out, value);
    read_additions(out, value);
    if (key->status != BS_OK || id != out->block.id || out->state > BS_STATE_TEMPORARY ||
        out->meta == BS_FILE_DATA)
        bs_input_fail(value, BS_INVALID, "a replica's key, state or meta is wrong");
}

/* An id's bits, from the top: 43 high, 5 of the bucket, 3 middle, 5 of the bucket, 8 low. */
uint64_t bs_id_to_key(int64_t id)
{
    uint64_t bits = bs_id_bits(id);
    return (uint64_t)bs_id_bucket(id) << 54 | bits >> 21 << 11 | (bits >> 13 & 7) << 8 | (bits & 255);
}

int64_t bs_id_from_key(uint64_t key)
{
    uint64_t high = key << 10 >> 21;
    return bs_id_of_bits(high << 21 | key >> 59 << 16 | (key >> 8 & 7) << 13 | (key >> 54 & 31) << 8 |
                         (key & 255));
}

int bs_copy_rank(bs_state left_state, const bs_block *left, bs_state right_state, const bs_block *right)
{
    int order = BS_COMPARE(left_state != BS_STATE_TEMPORARY, right_state != BS_STATE_TEMPORARY);
    if (order == 0)
        order = BS_COMPARE(left->genstamp, right->genstamp);
    return order != 0 ? order : BS_COMPARE(left->length, right->length);
}

bs_key *bs_record_key(bs_key *key, int64_t id, uint32_t directory)
{
    return bs_key_u32(bs_key_u64(bs_key_start(key), bs_id_to_key(id)), directory);
}
