/* An audit has two stages.
 *
 * 1. inputs.c reads every input once, several at a time. It checks each, counts it in the census, and hands
 *    its rows to the sorter, packed to about a fifth of their size. Only as many files are open as there are
 *    threads, and nothing is reported before all inputs have proved whole.
 * 2. blocks.c merges the sorted runs, which brings the rows of each block together, and applies the rules.
 *
 * The merge runs up to three times: to find the pool that an image describes, to learn which blocks have
 * findings, so that the image is searched once for all their files, and to report (findings.c). */
#ifndef BS_AUDIT_AUDIT_H
#define BS_AUDIT_AUDIT_H

#include "audit/rules.h"

struct bs_audit {
    bs_census census;
    bs_sorter sorter;
    bs_audit_rules rules;
    bool is_first_part; /* Or the audit is not shared. Only then are pools and totals reported. */

    const bs_image *image; /* This and the next two are NULL with no image. */
    bs_census_pool *image_pool;
    bs_image_matches *files; /* Of the listed blocks that have findings. */

    bs_audit_summary summary;
};

/* inputs.c. Fills the census, and the sorter unless `only_census`. */
bs_status bs_audit_read_inputs(bs_audit *audit, const bs_audit_options *options, bool only_census,
                               bs_error *err);

/* blocks.c. Sets image_pool to the pool whose replicas agree best with the image. Errors: BS_NOT_FOUND. */
bs_status bs_audit_match_pool(bs_audit *audit, bs_error *err);

typedef bs_status bs_audit_block_fn(void *payload, bs_audit_block *block, bs_error *err);

/* blocks.c. Judges every block, counts it in a new summary, and visits it if it has a problem. */
bs_status bs_audit_judge_blocks(bs_audit *audit, bs_audit_block_fn *visit, void *payload, bs_error *err);

#endif
