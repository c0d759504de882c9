/* Pairs the halves, and reports the pairs and the halves that are left. halves.h has the steps. */
#include "block/meta.h"
#include "check/halves.h"

#include <string.h>

static const bs_tracked_volume *volume_of(const bs_check *check, const bs_half_ref *ref)
{
    return bs_tracked_volumes_find(check->scan.volumes, ref->directory->place.volume);
}

static bool is_lost(const bs_half_ref *ref)
{
    return ref->directory->kind == BS_TREE_NONE;
}

/* Confirms the finding only if neither half is changing. `second` may be `first`. */
static bs_status report(bs_check *check, const bs_finding_data *finding, const bs_half_ref *first,
                        const bs_half_ref *second, bs_error *err)
{
    bs_pending_finding pending = {
        .id = finding->block.id,
        .fingerprint = bs_fingerprint_text(
            bs_fingerprint(first->half->fingerprint, (int64_t)second->half->fingerprint), finding->directory),
        .is_recent = first->half->is_recent || second->half->is_recent,
    };
    bool is_confirmed = false;
    for (int i = 0; i < 2; i++) { /* The recheck must list both directories. */
        const bs_half_ref *ref = i == 0 ? first : second;
        pending.volume = ref->directory->place.volume;
        pending.directory = is_lost(ref) ? NULL : ref->directory->place.path;
        BS_TRY(bs_confirm_or_defer(check, &pending, &is_confirmed, err));
    }
    if (is_confirmed)
        bs_job_add_finding(check->scan.job, finding);
    return BS_OK;
}

static bs_status report_lone_half(bs_check *check, const bs_half_ref *ref, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE];
    bs_finding_data finding = bs_half_finding(check, ref, name);
    bool is_data = ref->half->file.kind == BS_FILE_DATA;
    if (ref->directory->kind == BS_TREE_FINALIZED)
        finding.problem = is_data ? BS_PROBLEM_MISSING_META : BS_PROBLEM_ORPHAN_META;
    else if (ref->directory->kind == BS_TREE_RBW && finding.block.length > 0 &&
             volume_of(check, ref)->holder == BS_HOLDER_NONE)
        finding.problem = BS_PROBLEM_TORN;
    /* The other half may have been moved here, in which case the listing is out of date. */
    ref->half->is_recent |= ref->half->was_paired;
    finding.is_warning = finding.problem == BS_PROBLEM_TORN;
    return finding.problem != BS_PROBLEM_NONE ? report(check, &finding, ref, ref, err) : BS_OK;
}

static bs_status report_pair(bs_check *check, const bs_half_ref *data, const bs_half_ref *meta, bs_error *err)
{
    char data_name[BS_BLOCK_NAME_SIZE], meta_name[BS_BLOCK_NAME_SIZE], expected[PATH_MAX];
    bs_finding_data finding = bs_half_finding(check, data, data_name);
    bs_finding_data at_meta = bs_half_finding(check, meta, meta_name);
    /* A half in finalized/ shows that the replica was complete. */
    const bs_half_ref *guide =
        bs_half_is_loaded(data) && meta->directory->kind != BS_TREE_FINALIZED ? data : meta;
    const bs_block_tree *tree =
        bs_layout_tree(&volume_of(check, data)->layout, guide->directory->pool, guide->directory->kind);
    bool has_own_place = tree != NULL && bs_id_to_block_dir(tree, finding.block.id, expected);

    finding.problem = BS_PROBLEM_SPLIT_PAIR;
    finding.pool = guide->directory->pool;
    finding.block.genstamp = at_meta.block.genstamp;
    finding.meta = at_meta.meta;
    finding.state = guide->directory->kind == BS_TREE_RBW ? BS_STATE_RBW : BS_STATE_FINALIZED;
    finding.expected_directory = has_own_place                                ? expected
                                 : data->directory->kind == BS_TREE_FINALIZED ? finding.directory
                                                                              : guide->directory->place.path;
    finding.meta_place =
        &(bs_meta_place){ at_meta.volume, at_meta.volume_path, at_meta.directory, at_meta.name };
    return report(check, &finding, data, meta, err);
}

/* 0 if the two cannot be one replica. Otherwise a likelier pair scores higher. */
static int score_pair(const bs_check *check, const bs_half_ref *data, const bs_half_ref *meta)
{
    const bs_tracked_volume *data_volume = volume_of(check, data), *meta_volume = volume_of(check, meta);
    bool shares_pool =
        is_lost(data) || is_lost(meta) || strcmp(data->directory->pool, meta->directory->pool) == 0;
    if (meta->is_paired || !shares_pool || !(bs_half_is_loaded(data) || bs_half_is_loaded(meta)) ||
        !bs_tracked_volumes_share_node(check->scan.job, data_volume, meta_volume))
        return 0;
    bool is_nameless = data->half->lost_name != NULL || meta->half->lost_name != NULL;
    if (is_nameless && data_volume != meta_volume) /* It was matched to a half on its own volume. */
        return 0;
    bool fits = meta->half->size == bs_meta_size(BS_DEFAULT_META_HEADER, data->half->size);
    return 1 + 4 * (fits || is_nameless) + 2 * (bs_half_is_loaded(data) && bs_half_is_loaded(meta)) +
           (data_volume == meta_volume);
}

/* Takes the halves of one id: the data files first, and then the metas by rising genstamp. */
static bs_status pair_best(bs_check *check, bs_half_ref *first, bs_half_ref *end, bool *has_paired,
                           bs_error *err)
{
    bs_half_ref *best_data = NULL, *best_meta = NULL;
    int best_score = 1;
    for (bs_half_ref *data = first; data < end; data++)
        for (bs_half_ref *meta = first; meta < end && data->half->file.kind == BS_FILE_DATA; meta++) {
            int score =
                data->is_paired || meta->half->file.kind == BS_FILE_DATA ? 0 : score_pair(check, data, meta);
            if (score >= best_score) {
                best_score = score;
                best_data = data;
                best_meta = meta;
            }
        }
    *has_paired = best_data != NULL;
    if (best_data == NULL)
        return BS_OK;
    best_data->is_paired = best_meta->is_paired = true;
    best_data->half->was_paired = best_meta->half->was_paired = true;
    return report_pair(check, best_data, best_meta, err);
}

static bs_status report_all(bs_check *check, const bs_half_refs *refs, bs_error *err)
{
    for (size_t first = 0, end = 0; first < refs->count; first = end) {
        while (end < refs->count && refs->items[end].half->file.id == refs->items[first].half->file.id)
            end++;
        for (bool has_paired = true; has_paired;)
            BS_TRY(pair_best(check, refs->items + first, refs->items + end, &has_paired, err));
    }
    BS_EACH (const bs_half_ref, ref, refs)
        if (!ref->is_paired)
            BS_TRY(report_lone_half(check, ref, err));
    return BS_OK;
}

bs_status bs_check_halves(bs_check *check, bs_error *err)
{
    bs_half_refs refs = { 0 };
    bs_status status = bs_halves_list(check, &refs, err);
    if (status == BS_OK)
        status = report_all(check, &refs, err);
    free(refs.items);
    return status;
}
