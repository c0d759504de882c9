/* `mismatched-volume`: compares what the VERSION files of the volumes say. No disk is read. */
#include "check/check.h"

#include <stdio.h>
#include <string.h>

enum {
    NUMBER_SIZE = 16
};

/* One volume's value of the property that is being compared. */
struct vote {
    const bs_tracked_volume *volume;
    const char *value; /* "" if the volume has none. */
    char number[NUMBER_SIZE];
    size_t weight; /* The volumes that agree with it. */
};

struct comparison {
    bs_job *job;
    const bs_tracked_volumes *volumes;
    struct vote *votes;
};

/* Which volumes must agree with each other. */
typedef bool peers_fn(const bs_tracked_volume *left, const bs_tracked_volume *right);

static bool are_configured(const bs_tracked_volume *left, const bs_tracked_volume *right)
{
    return left->is_configured && right->is_configured;
}

static bool are_of_one_node(const bs_tracked_volume *left, const bs_tracked_volume *right)
{
    const char *node = bs_layout_node_id(&left->layout), *other = bs_layout_node_id(&right->layout);
    return are_configured(left, right) || (node != NULL && other != NULL && strcmp(node, other) == 0);
}

static bool are_any(const bs_tracked_volume *left, const bs_tracked_volume *right)
{
    (void)left, (void)right;
    return true;
}

static void report(bs_job *job, bs_finding_data where, bs_mismatch mismatch)
{
    where.problem = BS_PROBLEM_MISMATCHED_VOLUME;
    where.mismatch = &mismatch;
    bs_job_add_finding(job, &where);
}

/* A DataNode upgrades its volumes one by one, and may be stopped in between. */
static bool may_be_upgrading(const bs_tracked_volume *volume)
{
    BS_EACH (const bs_block_tree, tree, &volume->layout.trees)
        if (tree->upgrade_began_ms != 0 || tree->kind == BS_TREE_UNKNOWN)
            return true;
    return volume->holder == BS_HOLDER_DATANODE;
}

/* `pool` is NULL for the volume's own VERSION. */
static const char *value_of(struct vote *vote, bs_mismatch_kind kind, const char *pool)
{
    const bs_layout *layout = &vote->volume->layout;
    const bs_block_tree *tree = pool != NULL ? bs_layout_tree(layout, pool, BS_TREE_FINALIZED) : NULL;
    if (layout->version.layout == BS_LAYOUT_PLAIN || (pool != NULL && tree == NULL))
        return "";
    if (kind == BS_MISMATCH_LAYOUT) {
        snprintf(vote->number, NUMBER_SIZE, "%d", tree != NULL ? tree->layout : layout->version.layout);
        return vote->number;
    }
    return tree != NULL                  ? tree->namespace_id
           : kind == BS_MISMATCH_CLUSTER ? layout->version.cluster_id
           : kind == BS_MISMATCH_NODE    ? layout->version.node
                                         : layout->version.storage_id;
}

static void collect(const struct comparison *all, bs_mismatch_kind kind, const char *pool)
{
    for (size_t i = 0; i < all->volumes->count; i++) {
        struct vote *vote = &all->votes[i];
        *vote = (struct vote){ &all->volumes->items[i] };
        vote->value = bs_job_has_departed(all->job, vote->volume->number) ? "" : value_of(vote, kind, pool);
    }
}

/* Reports the volumes that differ from most of their peers. In a tie the first volume counts as right. */
static void compare(const struct comparison *all, bs_mismatch_kind kind, const char *pool,
                    peers_fn *are_peers)
{
    struct vote *end = all->votes + all->volumes->count;
    collect(all, kind, pool);
    for (struct vote *vote = all->votes; vote < end; vote++)
        for (const struct vote *other = all->votes; other < end && vote->value[0] != '\0'; other++)
            if (are_peers(vote->volume, other->volume) && strcmp(vote->value, other->value) == 0)
                vote->weight += other->volume->is_configured ? BS_MAX_VOLUMES : 1;

    for (const struct vote *vote = all->votes; vote < end; vote++) {
        const struct vote *best = NULL;
        for (const struct vote *other = all->votes; other < end && vote->value[0] != '\0'; other++)
            if (other->weight > (best != NULL ? best->weight : 0) && are_peers(vote->volume, other->volume))
                best = other;
        if (best == NULL || strcmp(best->value, vote->value) == 0)
            continue;
        bs_finding_data where = bs_finding_in(vote->volume, "");
        where.pool = pool;
        where.is_warning = are_peers == are_any;
        report(all->job, where, (bs_mismatch){ kind, best->value, vote->value, best->volume->layout.path });
    }
}

static void compare_with_cluster_id(const struct comparison *all, const char *cluster_id)
{
    collect(all, BS_MISMATCH_CLUSTER, NULL);
    for (const struct vote *vote = all->votes; vote < all->votes + all->volumes->count; vote++)
        if (vote->value[0] != '\0' && strcmp(vote->value, cluster_id) != 0)
            report(all->job, bs_finding_in(vote->volume, ""),
                   (bs_mismatch){ BS_MISMATCH_CLUSTER, cluster_id, vote->value });
}

static void find_shared_storage_ids(const struct comparison *all)
{
    collect(all, BS_MISMATCH_SHARED_STORAGE_ID, NULL);
    for (const struct vote *vote = all->votes; vote < all->votes + all->volumes->count; vote++)
        for (const struct vote *other = all->votes; other < vote; other++)
            if (strcmp(vote->value, other->value) == 0 && bs_storage_id_is_unique(vote->value) &&
                are_of_one_node(vote->volume, other->volume))
                report(all->job, bs_finding_in(vote->volume, ""),
                       (bs_mismatch){ BS_MISMATCH_SHARED_STORAGE_ID, other->value, vote->value,
                                      other->volume->layout.path });
}

static bs_status compare_pools(const struct comparison *all, bool compares_layouts, bs_error *err)
{
    bs_set compared = { 0 };
    bool has_memory = true;
    BS_EACH (const bs_tracked_volume, volume, all->volumes)
        BS_EACH (const bs_block_tree, tree, &volume->layout.trees) {
            if (tree->kind != BS_TREE_FINALIZED || bs_set_has(&compared, bs_path_hash(tree->pool)))
                continue;
            has_memory &= bs_set_add(&compared, bs_path_hash(tree->pool));
            compare(all, BS_MISMATCH_NAMESPACE, tree->pool, are_of_one_node);
            if (compares_layouts)
                compare(all, BS_MISMATCH_LAYOUT, tree->pool, are_of_one_node);
        }
    bs_set_free(&compared);
    return has_memory ? BS_OK : bs_fail_memory(err);
}

/* A job keeps a volume's first finding of this kind, so the more serious comparisons come first. */
bs_status bs_check_node(bs_check *check, bs_error *err)
{
    bs_job *job = check->scan.job;
    struct comparison all = { job, check->scan.volumes,
                              calloc(check->scan.volumes->count + 1, sizeof *all.votes) };
    if (all.votes == NULL)
        return bs_fail_memory(err);
    BS_EACH (const bs_dir_ref, volume, &job->unversioned)
        report(job, (bs_finding_data){ .volume = volume->volume, volume->path, "" },
               (bs_mismatch){ BS_MISMATCH_NO_VERSION });
    if (job->options.cluster_id != NULL)
        compare_with_cluster_id(&all, job->options.cluster_id);
    else
        compare(&all, BS_MISMATCH_CLUSTER, NULL, are_of_one_node);
    compare(&all, BS_MISMATCH_NODE, NULL, are_configured);
    find_shared_storage_ids(&all);

    bool compares_layouts = true;
    BS_EACH (const bs_tracked_volume, volume, all.volumes)
        compares_layouts &= !may_be_upgrading(volume);
    bs_status status = compare_pools(&all, compares_layouts, err);
    if (compares_layouts)
        compare(&all, BS_MISMATCH_LAYOUT, NULL, are_of_one_node);
    compare(&all, BS_MISMATCH_NODE, NULL, are_any);
    free(all.votes);
    return status;
}
