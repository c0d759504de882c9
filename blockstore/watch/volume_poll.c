#include "watch/volume_poll.h"

#include "check/recheck.h"

#include <xxhash.h>

/* The parent of a block tree is not watched, so only this hash shows that the tree was created or
 * replaced. */
static uint64_t hash_tree(const bs_layout *layout, const bs_block_tree *tree)
{
    char path[PATH_MAX];
    bs_path_join(path, layout->path, tree->path);
    uint64_t hash = bs_fingerprint_text(bs_fingerprint(tree->kind, tree->layout), path);
    return bs_block_tree_is_live(tree)
               ? bs_fingerprint(bs_fingerprint(hash, (int64_t)tree->device), (int64_t)tree->inode)
               : hash;
}

uint64_t bs_topology_hash(const bs_tracked_volume *tracked)
{
    int64_t fields[] = { tracked->number, tracked->holder, (int64_t)tracked->layout.device,
                         (int64_t)tracked->layout.inode, tracked->layout.owner };
    uint64_t topology_hash = XXH3_64bits(fields, sizeof fields);
    BS_EACH (const bs_block_tree, tree, &tracked->layout.trees)
        topology_hash += hash_tree(&tracked->layout, tree);
    return topology_hash | 1;
}

static void add_absence(void *payload, const bs_finding_data *finding)
{
    bs_volume_poll *poll = payload;
    *(finding->problem == BS_PROBLEM_STALLED ? &poll->unanswered_hash : &poll->topology_hash) +=
        bs_fingerprint_text(finding->problem, finding->volume_path);
}

int64_t bs_step_timeout_ms(const bs_store *store)
{
    return BS_MIN(store->disk_timeout_ms, BS_RECENT_MS);
}

static bs_status sum_verdicts(bs_store *store, uint64_t *out, bs_error *err)
{
    bs_catalog catalog;
    bs_index_header header;
    BS_TRY(bs_catalog_fetch(store->index, &catalog, &header, err));
    BS_EACH (const bs_totals, totals, &catalog.totals)
        *out += totals->bad > 0
                    ? bs_fingerprint_text(bs_fingerprint(totals->volume, totals->bad), totals->pool)
                    : 0;
    /* A tombstone is a finding only on a volume that the library created. */
    BS_EACH (const bs_volume_info, volume, &catalog.volumes)
        *out += volume->created_here ? bs_fingerprint(header.summary[BS_TABLE_TOMBSTONES].sum, volume->number)
                                     : 0;
    bs_catalog_free(&catalog);
    return BS_OK;
}

bs_status bs_poll_volumes(bs_store *store, const bs_conf *conf, const bs_watch_options *options,
                          bs_volume_poll *out, bs_error *err)
{
    *out = (bs_volume_poll){ 0 };
    BS_TRY(bs_index_check_in_place(store->index, err));
    bs_job job = BS_JOB(.store = store, .conf = conf, .timeout_ms = bs_step_timeout_ms(store),
                        .on_finding = add_absence, .options.payload = out);
    bs_status status =
        bs_tracked_volumes_open(&job, options->volumes, options->volume_count, &out->volumes, err);
    bs_job_finish(&job);
    BS_TRY(status);

    BS_EACH (const bs_tracked_volume, tracked, &out->volumes)
        out->topology_hash += bs_topology_hash(tracked);
    return sum_verdicts(store, &out->verdicts_hash, err);
}
