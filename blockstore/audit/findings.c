/* Reports an audit's findings in their public form. */
#include "audit/audit.h"

#include <string.h>

struct report {
    bs_audit *audit;
    bs_audit_finding_fn *on_finding;
    void *payload;
    /* For the block at hand. */
    BS_ARRAY(bs_audit_replica) replicas;
    BS_ARRAY(const char *) files;
    bs_output paths;
};

const char *bs_audit_problem_name(bs_audit_problem problem)
{
    static const char *const names[] = {
        [BS_AUDIT_DAMAGED] = "damaged",
        [BS_AUDIT_STALE_GENSTAMP] = "stale-genstamp",
        [BS_AUDIT_LENGTH_MISMATCH] = "length-mismatch",
        [BS_AUDIT_DIGEST_MISMATCH] = "digest-mismatch",
        [BS_AUDIT_PARITY_MISMATCH] = "parity-mismatch",
        [BS_AUDIT_ACCESS_DENIED] = "access-denied",
        [BS_AUDIT_UNFINISHED] = "unfinished",
        [BS_AUDIT_MISSING] = "missing",
        [BS_AUDIT_MISSING_OR_DELETED] = "missing-or-deleted",
        [BS_AUDIT_LOST] = "lost",
        [BS_AUDIT_UNDER_REPLICATED] = "under-replicated",
        [BS_AUDIT_INCOMPLETE_GROUP] = "incomplete-group",
        [BS_AUDIT_WOULD_BE_LOST] = "would-be-lost",
        [BS_AUDIT_MIGHT_BE_LOST] = "might-be-lost",
        [BS_AUDIT_ORPHAN] = "orphan",
        [BS_AUDIT_FOREIGN_POOL] = "foreign-pool",
    };
    return (size_t)problem < BS_COUNT(names) ? names[problem] : NULL;
}

static const char *null_if_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

static int compare_texts(const char *left, const char *right)
{
    return strcmp(left != NULL ? left : "", right != NULL ? right : "");
}

static int compare_replicas(const void *left_replica, const void *right_replica)
{
    const bs_audit_replica *left = left_replica, *right = right_replica;
    int order = left->id != right->id ? BS_COMPARE(left->id, right->id) : strcmp(left->node, right->node);
    if (order == 0)
        order = compare_texts(left->volume, right->volume);
    if (order == 0)
        order = compare_texts(left->path, right->path);
    if (order == 0)
        order = BS_COMPARE(left->genstamp, right->genstamp);
    if (order == 0)
        order = BS_COMPARE(left->length, right->length);
    return order != 0 ? order : BS_COMPARE(left->fault, right->fault);
}

static bs_status list_replicas(struct report *report, const bs_audit_block *block, bs_audit_finding *finding,
                               bs_error *err)
{
    report->paths.size = report->replicas.count = 0;
    BS_EACH (const bs_judged_replica, judged, &block->replicas)
        bs_replica_row_write_path(judged->row, &report->paths);
    BS_TRY(bs_output_check(&report->paths, "a finding", err));

    const char *path = (const char *)report->paths.data;
    BS_EACH (const bs_judged_replica, judged, &block->replicas) {
        const bs_replica_row *row = judged->row;
        bs_audit_replica *replica = BS_PUSH(&report->replicas);
        if (replica == NULL)
            return bs_fail_memory(err);
        *replica = (bs_audit_replica){
            .id = bs_replica_row_id(row),
            .length = row->length,
            .genstamp = row->genstamp,
            .node = row->place->node->name,
            .host = null_if_empty(row->place->host),
            .volume = null_if_empty(row->place->volume),
            .path = row->has_path ? path : NULL,
            .digest = null_if_empty(bs_replica_row_digest(row)),
            .state = row->state,
            .verdict = row->verdict,
            .fault = bs_judged_replica_fault(judged),
        };
        path += strlen(path) + 1;
    }
    BS_SORT(&report->replicas, compare_replicas);

    /* A dump that was given twice has brought each of its rows twice. */
    bs_audit_replica *distinct = report->replicas.items;
    bs_census_totals totals = { 0 };
    BS_EACH (const bs_audit_replica, replica, &report->replicas) {
        if (totals.replicas > 0 && compare_replicas(replica, &distinct[totals.replicas - 1]) == 0)
            continue;
        distinct[totals.replicas] = *replica;
        bs_census_totals_add(&totals, &(bs_census_totals){ 1, replica->length });
    }
    finding->replicas = distinct;
    finding->replica_count = (size_t)totals.replicas;
    finding->copies = totals.replicas;
    finding->bytes = totals.bytes;
    return BS_OK;
}

static int compare_listings(const void *left, const void *right)
{
    return strcmp((*(const bs_listing_row *const *)left)->file,
                  (*(const bs_listing_row *const *)right)->file);
}

static bs_status list_files(struct report *report, bs_audit_block *block, bs_audit_finding *finding,
                            bs_error *err)
{
    static const char *const none[1];
    if (block->listings.count == 0)
        return BS_OK;
    if (report->audit->image != NULL) {
        const bs_image_match *match;
        BS_TRY(bs_image_matches_get(report->audit->files, block->id, block->genstamp, &match, err));
        finding->files = match->path_count > 0 ? match->paths : none;
        finding->file_count = match->path_count;
        return BS_OK;
    }
    report->files.count = 0;
    BS_SORT(&block->listings, compare_listings);
    BS_EACH (const bs_listing_row *, listing, &block->listings) {
        if (listing > block->listings.items && compare_listings(listing - 1, listing) == 0)
            continue;
        const char **file = BS_PUSH(&report->files);
        if (file == NULL)
            return bs_fail_memory(err);
        *file = (*listing)->file;
    }
    finding->files = report->files.items;
    finding->file_count = report->files.count;
    return BS_OK;
}

static bs_status give(const struct report *report, const bs_audit_finding *finding, bs_error *err)
{
    report->audit->summary.findings[finding->problem]++;
    return report->on_finding(report->payload, finding, err);
}

static bs_status report_block(void *payload, bs_audit_block *block, bs_error *err)
{
    struct report *report = payload;
    bs_audit_finding finding = {
        .pool = null_if_empty(block->pool->name),
        .id = block->id,
        .genstamp = block->genstamp,
        .policy = block->policy != NULL ? block->policy->name : NULL,
        .sound = block->sound,
        .wanted = block->wanted,
    };
    BS_TRY(list_replicas(report, block, &finding, err));
    BS_TRY(list_files(report, block, &finding, err));
    for (bs_problem_set rest = block->problems; rest != 0; rest &= rest - 1) {
        finding.problem = (bs_audit_problem)__builtin_ctz(rest);
        BS_TRY(give(report, &finding, err));
    }
    return BS_OK;
}

static int compare_pools(const void *left, const void *right)
{
    return strcmp((*(bs_census_pool *const *)left)->name, (*(bs_census_pool *const *)right)->name);
}

static bs_status report_cluster(const struct report *report, bs_error *err)
{
    bs_audit *audit = report->audit;
    bs_census_totals totals = { 0 };
    BS_SORT(&audit->census.pools.list, compare_pools);
    BS_EACH (void *, item, &audit->census.pools.list) {
        const bs_census_pool *pool = *item;
        bs_audit_finding finding = { BS_AUDIT_FOREIGN_POOL, null_if_empty(pool->name), pool->totals.replicas,
                                     pool->totals.bytes };
        bs_census_totals_add(&totals, &pool->totals);
        if (audit->image != NULL && pool != audit->image_pool)
            BS_TRY(give(report, &finding, err));
    }
    audit->summary.nodes = (int64_t)audit->census.nodes.list.count;
    audit->summary.replicas = totals.replicas;
    return BS_OK;
}

bs_status bs_audit_run(bs_audit *audit, bs_audit_finding_fn *on_finding, void *payload,
                       const bs_audit_summary **summary, bs_error *err)
{
    BS_REQUIRE(audit, err);
    BS_REQUIRE(on_finding, err);
    BS_REQUIRE(summary, err);
    *summary = &audit->summary;
    struct report report = { audit, on_finding, payload };
    bs_status status = bs_audit_judge_blocks(audit, report_block, &report, err);
    if (status == BS_OK && audit->is_first_part)
        status = report_cluster(&report, err);
    free(report.replicas.items);
    free(report.files.items);
    bs_output_free(&report.paths);
    return status;
}
