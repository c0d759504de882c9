/* The rules for verdicts. The scan, verify, the watch and the write path change a history only through here.
 *
 * Only a read gives a good verdict, and only a read clears a bad one:
 *
 *   Event                        Good verdict   Bad verdict        Last sound digest
 *   the same files are renamed   stays          stays              stays
 *   a copy appears               none           passes to it       must match
 *   an append or a truncation    none           passes on          if bad: must match the old length's prefix
 *   an append is aborted         as before      as before          as before
 *   a read meets a media error   `unreadable`   stays              stays
 *   a check finds a bad meta     `corrupt`      stays              stays
 *   a read is denied             stays          stays              stays
 *   a read passes                               cleared            must match, or else `changed`
 *
 * A good verdict is about one data file and one meta, each known by its bs_file_identity. A bad verdict is
 * about the block on this node, so any files that may derive from the bad ones inherit it, and are marked
 * `is_inherited` until they have been read.
 *
 * Each call takes a `new` record that has its block, state, meta and identity, and gives it its history. */
#ifndef BS_INDEX_HISTORY_H
#define BS_INDEX_HISTORY_H

#include "index/record.h"

/* A scan has found `new` where the index had `old`, or has found it elsewhere as a move or a copy of `old`.
 * `meta_identity` is 0 if the meta was not examined. `new` comes with the `upgrade_ms` that a fresh replica
 * would get; `pending_upgrade_ms` is the `upgrade_ms` of its block tree.
 * The write path calls this too, before it changes files that may have been replaced since the last scan. */
void bs_history_observed(const bs_record *old, bs_record *new, uint32_t meta_identity,
                         int64_t pending_upgrade_ms);

/* Scores how likely `new` is to be a move or a copy of `other`, a replica elsewhere or a tombstone. `new`
 * inherits the history of the record with the highest score. 0 means that there is nothing to inherit. */
int bs_history_score_source(const bs_record *other, const bs_record *new);

/* The write path has turned `old` into `new`, by any step of an append, a truncation or a recovery. */
void bs_history_rewritten(const bs_record *old, bs_record *new);

/* The write path has undone an append, so `new` has the bytes and the genstamp of `original` again. */
void bs_history_restored(const bs_record *original, bs_record *new);

/* The result of reading a whole replica. */
typedef struct bs_read_result {
    int64_t started_ms;
    int64_t length;
    bs_file_identity identity; /* Not known if the data file could not be opened. */
    uint32_t meta_identity;
    bool has_crcs;
    uint8_t digest[BS_DIGEST_SIZE];
    int64_t prefix_length; /* The number of bytes that `prefix_digest` covers; or -1. */
    uint8_t prefix_digest[BS_DIGEST_SIZE];
    bool has_signature; /* It is a member of a striped group. */
    uint8_t signature[BS_PARITY_SIGNATURE_SIZE];
    bs_fault fault;
    bs_read_error read_error;
} bs_read_result;

/* The length of the prefix for which a read of this replica must compute a second digest; or -1. */
int64_t bs_history_prefix_length(const bs_record *record);

/* Records a read. With `accept`, a read that passes its CRCs becomes the baseline even if the data
 * changed. */
void bs_history_read(bs_record *record, const bs_read_result *result, bool accept);

/* For a replica that the operator has rejected. If its verdict is good, it passes its CRCs and is still
 * wrong, so its history is dropped: a sound replacement would otherwise be `changed`. A bad verdict keeps its
 * baseline. */
void bs_history_rejected(bs_record *record);

/* Records a fault that a check has found in the meta's header or size. Returns false, and changes nothing, if
 * the record has a fault already. */
bool bs_history_unusable(bs_record *record, const bs_fault *fault, uint32_t meta_identity);

/* Records who may not read the replica. BS_DENIED_VERIFY does not replace BS_DENIED_DATANODE. */
void bs_history_denied(bs_record *record, bs_denial denial);

enum {
    BS_VERDICT_DETAIL_SIZE = BS_FAULT_DETAIL_SIZE + 100
};

/* Describes the evidence for a bad verdict. Returns false if the record has none for `verdict`. */
bool bs_history_describe(const bs_record *record, bs_verdict verdict, char out[BS_VERDICT_DETAIL_SIZE]);

/* When the record was last read; 0 for never, and for a time that a wrong clock has put in the future. */
int64_t bs_history_verified_ms(const bs_record *record, int64_t now_ms);

/* The greatest length that the index has known this finalized replica to have at `genstamp`; or 0. */
int64_t bs_history_greatest_length(const bs_record *record, int64_t genstamp);

#endif
