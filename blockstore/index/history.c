#include "index/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bs_history baseline_of(const bs_block *block)
{
    return (bs_history){ .length = block->length, .genstamp = block->genstamp };
}

static bool has_meta(const bs_record *record)
{
    return record->meta != BS_FILE_OTHER;
}

/* Format 1 stored no inode, so such a record is assumed to describe the file now in its directory. */
static bool is_same_inode(const bs_record *old, const bs_record *new)
{
    return old->identity.inode != 0 ? old->identity.inode == new->identity.inode
                                    : old->directory == new->directory && old->gone_ms == 0;
}

static bool is_same_data(const bs_record *old, const bs_record *new)
{
    bool is_mtime_known = old->identity.inode != 0 || old->identity.modified_ms != 0;
    return is_same_inode(old, new) && old->block.length == new->block.length &&
           (!is_mtime_known || old->identity.modified_ms == new->identity.modified_ms);
}

/* Clears a good verdict, and marks a bad verdict as inherited from other files. */
static void forget_last_read(bs_record *record)
{
    bs_history *history = &record->history;
    history->verified_ms = 0;
    history->meta_identity = 0;
    history->has_parity_signature = false;
    history->is_inherited = bs_record_is_bad(record);
    history->denial = BS_DENIED_NOBODY;
}

void bs_history_rewritten(const bs_record *old, bs_record *new)
{
    new->has_history = bs_record_is_bad(old);
    if (!new->has_history)
        return;
    new->history = old->history;
    new->history.is_rewritten = true;
    forget_last_read(new);
}

void bs_history_restored(const bs_record *original, bs_record *new)
{
    new->upgrade_ms = original->upgrade_ms;
    new->has_history = original->has_history;
    if (!new->has_history)
        return;
    new->history = original->history;
    new->history.meta_identity = 0; /* The abort has rewritten the meta. */
}

/* A rollback restores the files from before an upgrade. The NameNode then reuses the ids and genstamps that
 * it issued during the upgrade, for other data. */
static bool was_rolled_back(const bs_record *old, const bs_record *new, int64_t pending_upgrade_ms)
{
    if (old->upgrade_ms == 0 || old->upgrade_ms == pending_upgrade_ms || is_same_inode(old, new))
        return false;
    return old->identity.modified_ms != new->identity.modified_ms &&
           old->block.genstamp >= new->block.genstamp;
}

/* A rollback starts a new baseline. A fault or read error is inherited, so that the files are read soon. */
static void start_after_rollback(const bs_record *old, bs_record *new)
{
    new->history = baseline_of(&new->block);
    if (old->has_history) {
        new->history.fault = old->history.fault;
        new->history.read_error = old->history.read_error;
    }
    new->has_history = true;
    new->has_history = new->history.is_inherited = bs_record_is_bad(new);
}

void bs_history_observed(const bs_record *old, bs_record *new, uint32_t meta_identity,
                         int64_t pending_upgrade_ms)
{
    if (was_rolled_back(old, new, pending_upgrade_ms)) {
        start_after_rollback(old, new);
        return;
    }
    bs_history *history = &new->history;
    *history = old->has_history ? old->history : baseline_of(&old->block);

    /* While a replica has no meta, the baseline stands in for its genstamp and length. */
    int64_t known_genstamp = BS_MAX(old->block.genstamp, history->genstamp);
    int64_t known_length = has_meta(old) || known_genstamp == 0 ? old->block.length : history->length;
    bool length_differs = new->block.length != known_length;
    bool is_unread_copy = history->has_digest && history->verified_ms == 0;
    bool may_change_length = old->state != BS_STATE_FINALIZED || new->state != BS_STATE_FINALIZED ||
                             (old->length_is_provisional && !is_unread_copy);
    if (new->block.genstamp > known_genstamp || (length_differs && may_change_length)) {
        bs_history_rewritten(old, new);
        /* A file that grew before it had any meta was being copied in. */
        new->has_history &=
            known_genstamp > 0 || history->has_digest || bs_record_verdict(old) != BS_VERDICT_CHANGED;
        return;
    }

    /* The baseline is kept while the meta is missing, for comparison when the meta returns. */
    new->has_history = old->has_history || !has_meta(new);
    new->upgrade_ms = old->upgrade_ms;
    bool is_same_meta =
        old->meta == new->meta && old->block.genstamp == new->block.genstamp &&
        (meta_identity == 0 || history->meta_identity == 0 || meta_identity == history->meta_identity);
    if (!is_same_data(old, new) || !is_same_meta)
        forget_last_read(new);

    /* The length is not final in a copy that may still grow, nor while a rename hides the meta. */
    bool is_length_final = !old->length_is_provisional &&
                           (!new->length_is_provisional || is_same_inode(old, new)) &&
                           (has_meta(new) || !has_meta(old));
    if ((length_differs && is_length_final) || (has_meta(new) && new->block.genstamp < known_genstamp)) {
        new->has_history = history->changed = true;
        history->is_inherited |= history->has_digest && !is_same_inode(old, new);
    }
}

int bs_history_score_source(const bs_record *other, const bs_record *new)
{
    enum {
        HAS_DIGEST = 1,
        IS_BAD = 2,
        IS_SAME_INODE = 4
    };
    if (is_same_inode(other, new))
        return IS_SAME_INODE;
    if (!other->has_history || (has_meta(new) && new->block.genstamp < other->block.genstamp))
        return 0;
    return bs_record_is_bad(other) * IS_BAD | other->history.has_digest * HAS_DIGEST;
}

int64_t bs_history_prefix_length(const bs_record *record)
{
    const bs_history *history = &record->history;
    return record->has_history && history->is_rewritten && history->has_digest ? history->length : -1;
}

/* Compares a read that has passed its CRCs with the baseline. */
static bool differs_from_baseline(const bs_record *record, const bs_read_result *result)
{
    const bs_history *history = &record->history;
    if (has_meta(record) && record->block.genstamp < history->genstamp)
        return true;
    if (!history->is_rewritten)
        return result->length != history->length ||
               (history->has_digest && memcmp(history->digest, result->digest, BS_DIGEST_SIZE) != 0);
    /* A truncation leaves nothing to compare, so `changed` stands until it is accepted. */
    bool can_compare = history->has_digest && result->prefix_length == history->length;
    return can_compare ? memcmp(history->digest, result->prefix_digest, BS_DIGEST_SIZE) != 0
                       : history->changed;
}

static bs_history *get_or_start_history(bs_record *record)
{
    if (!record->has_history)
        record->history = baseline_of(&record->block);
    record->has_history = true;
    return &record->history;
}

void bs_history_read(bs_record *record, const bs_read_result *result, bool accept)
{
    bs_history *history = get_or_start_history(record);
    if (history->denial == BS_DENIED_VERIFY)
        history->denial = BS_DENIED_NOBODY;
    if (result->identity.inode != 0)
        record->identity = result->identity;
    history->verified_ms = result->started_ms;
    history->meta_identity = result->meta_identity;
    history->has_crcs = result->has_crcs;
    history->has_parity_signature = false;
    history->is_inherited = false;
    history->read_error = result->read_error;

    /* A read that met a media error can add a fault, but cannot clear one. */
    bool is_whole = result->read_error.errnum == 0, has_fault = result->fault.problem != BS_PROBLEM_NONE;
    if (is_whole || has_fault)
        history->fault = result->fault;
    if (!is_whole || has_fault)
        return;

    /* A replica that is not finalized may still shrink or grow, so it keeps only bad verdicts. */
    bool is_finalized = record->state == BS_STATE_FINALIZED;
    history->changed = !accept && (is_finalized ? differs_from_baseline(record, result) : history->changed);
    if (!is_finalized) {
        record->has_history = history->changed || history->is_rewritten;
        history->verified_ms = 0;
    } else if (!history->changed) {
        history->length = result->length;
        history->genstamp = has_meta(record) || accept ? record->block.genstamp : history->genstamp;
        history->is_rewritten = false;
        history->has_digest = true;
        memcpy(history->digest, result->digest, BS_DIGEST_SIZE);
        history->has_parity_signature = result->has_signature;
        memcpy(history->parity_signature, result->signature, sizeof result->signature);
    }
}

void bs_history_rejected(bs_record *record)
{
    record->has_history = bs_record_is_bad(record);
}

bool bs_history_unusable(bs_record *record, const bs_fault *fault, uint32_t meta_identity)
{
    if (bs_record_verdict(record) == BS_VERDICT_CORRUPT)
        return false;
    bs_history *history = get_or_start_history(record);
    history->fault = *fault;
    history->meta_identity = meta_identity;
    history->has_parity_signature = false;
    return true;
}

void bs_history_denied(bs_record *record, bs_denial denial)
{
    if (denial != BS_DENIED_VERIFY || bs_record_denial(record) != BS_DENIED_DATANODE)
        get_or_start_history(record)->denial = denial;
}

static int describe_change(const bs_record *record, char *out, size_t size)
{
    const bs_history *history = &record->history;
    const bs_block *block = &record->block;
    if (has_meta(record) && block->genstamp < history->genstamp)
        return snprintf(out, size, "expected genstamp %" PRId64 " or higher, found %" PRId64,
                        history->genstamp, block->genstamp);
    if (history->is_rewritten)
        return snprintf(out, size,
                        "expected the data to be as it was recorded at genstamp %" PRId64
                        ", found that it had changed before an append or a truncation",
                        history->genstamp);
    if (block->length != history->length)
        return snprintf(out, size,
                        "expected %" PRId64 " bytes as recorded, found %" PRId64 " under the same genstamp",
                        history->length, block->length);
    return snprintf(
        out, size,
        "expected the data to be as it was recorded, found that it had changed under the same genstamp");
}

bool bs_history_describe(const bs_record *record, bs_verdict verdict, char out[BS_VERDICT_DETAIL_SIZE])
{
    const bs_history *history = &record->history;
    const bs_read_error *error = &history->read_error;
    char reason[128];
    int size = 0;
    if (!record->has_history)
        return false;
    if (verdict == BS_VERDICT_CORRUPT && history->fault.problem != BS_PROBLEM_NONE)
        size = snprintf(out, BS_VERDICT_DETAIL_SIZE, "%s", history->fault.detail);
    else if (verdict == BS_VERDICT_CHANGED && history->changed)
        size = describe_change(record, out, BS_VERDICT_DETAIL_SIZE);
    else if (verdict == BS_VERDICT_UNREADABLE && error->errnum != 0)
        size = snprintf(out, BS_VERDICT_DETAIL_SIZE, "cannot read %s byte %" PRId64 ": %s",
                        error->is_in_meta ? "the meta for" : "the data at", error->offset,
                        strerror_r(error->errnum, reason, sizeof reason));
    else
        return false;
    if (history->is_inherited && verdict != BS_VERDICT_CHANGED)
        snprintf(out + size, BS_VERDICT_DETAIL_SIZE - (size_t)size,
                 " (found before it was copied or written to)");
    return true;
}

int64_t bs_history_verified_ms(const bs_record *record, int64_t now_ms)
{
    return record->has_history && record->history.verified_ms <= now_ms ? record->history.verified_ms : 0;
}

int64_t bs_history_greatest_length(const bs_record *record, int64_t genstamp)
{
    const bs_history *history = &record->history;
    if (record->state != BS_STATE_FINALIZED)
        return 0;
    bool has_baseline = record->has_history && !history->is_rewritten && history->genstamp == genstamp;
    return BS_MAX(record->block.genstamp == genstamp && !record->length_is_provisional ? record->block.length
                                                                                       : 0,
                  has_baseline ? history->length : 0);
}
