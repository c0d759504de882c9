/* Opens an audit: checks the options, reads the inputs, and refuses what could give false findings. */
#include "audit/audit.h"
#include "base/options.h"

static bs_status read_options(const bs_audit_options *given, bs_audit_options *options, bs_error *err)
{
    BS_TRY(bs_options_copy(options, sizeof *options, given, err));
    BS_TRY(bs_require_texts(options->dumps, options->dump_count, "dumps", err));
    BS_TRY(bs_require_texts(options->fsck_files, options->fsck_count, "fsck_files", err));
    BS_TRY(bs_require_texts(options->without, options->without_count, "without", err));
    bool is_part = options->part_count > 0;
    const char *fault =
        options->image != NULL && options->fsck_count > 0
            ? "an audit takes an image or fsck's output, not both"
        : options->pool != NULL && options->image == NULL ? "a pool can be named only for an image"
        : options->replication < 0                        ? "the replication factor cannot be negative"
        : is_part != (options->census_file != NULL)
            ? "a part of an audit needs a census, and nothing else does"
        : is_part && options->part >= options->part_count ? "parts are numbered from 0, below their count"
                                                          : NULL;
    return fault == NULL ? BS_OK : bs_fail(err, BS_INVALID, "%s", fault);
}

static bs_status new_audit(const bs_audit_options *options, bs_audit **out, bs_error *err)
{
    bs_audit *audit = *out = malloc(sizeof *audit);
    if (audit == NULL)
        return bs_fail_memory(err);
    *audit = (bs_audit){ BS_CENSUS_INIT,
                         BS_SORTER_INIT,
                         { options->replication },
                         .is_first_part = options->part_count == 0 || options->part == 0,
                         .image = options->image };
    return options->policy != NULL
               ? bs_census_get_policy(&audit->census, bs_span_of(options->policy), &audit->rules.policy, err)
               : BS_OK;
}

void bs_audit_close(bs_audit *audit)
{
    if (audit == NULL)
        return;
    bs_image_matches_free(audit->files);
    bs_sorter_free(&audit->sorter);
    bs_census_free(&audit->census);
    free(audit);
}

static bs_status choose_image_pool(bs_audit *audit, const bs_audit_options *options, bs_error *err)
{
    const bs_image_info *image = bs_image_get_info(audit->image);
    const char *name = options->pool != NULL ? options->pool : image->pool;
    if (name == NULL) /* Each part would have only its own rows to go by. */
        return options->part_count == 0
                   ? bs_audit_match_pool(audit, err)
                   : bs_fail(err, BS_INVALID, "a shared audit must be told the image's pool");
    if ((audit->image_pool = bs_census_get_pool(&audit->census, bs_span_of(name))) == NULL)
        return bs_fail_memory(err);
    if (audit->image_pool->totals.replicas > 0)
        return BS_OK;
    return bs_fail_hint(err, BS_NOT_FOUND, "give an image of this cluster",
                        "the image %s is of the pool %s, which no dump has", image->path, name);
}

struct preview {
    bs_problem_set problems;
    BS_ARRAY(int64_t) listed_ids;
};

static bs_status note_block(void *payload, bs_audit_block *block, bs_error *err)
{
    struct preview *preview = payload;
    preview->problems |= block->problems;
    if (block->listings.count == 0 || block->listings.items[0]->pool != NULL)
        return BS_OK;
    int64_t *id = BS_PUSH(&preview->listed_ids);
    if (id == NULL)
        return bs_fail_memory(err);
    *id = block->id;
    return BS_OK;
}

/* An empty file is the dump of a node with no replicas, and also what a failed dump leaves. That matters only
 * if replicas are lacking. */
static bs_status check_empty_dumps(const bs_audit *audit, bs_problem_set problems, bs_error *err)
{
    bs_problem_set lacks = BS_PROBLEM_BIT(BS_AUDIT_MISSING) | BS_PROBLEM_BIT(BS_AUDIT_MISSING_OR_DELETED) |
                           BS_PROBLEM_BIT(BS_AUDIT_LOST) | BS_PROBLEM_BIT(BS_AUDIT_UNDER_REPLICATED) |
                           BS_PROBLEM_BIT(BS_AUDIT_INCOMPLETE_GROUP) |
                           BS_PROBLEM_BIT(BS_AUDIT_WOULD_BE_LOST) | BS_PROBLEM_BIT(BS_AUDIT_MIGHT_BE_LOST);
    if (audit->census.empty_dump == NULL || (problems & lacks) == 0)
        return BS_OK;
    return bs_fail_hint(
        err, BS_CORRUPT, "write it again, or leave it out if its node really holds no replica",
        "%s is empty, and some blocks lack replicas that its node may hold", audit->census.empty_dump);
}

static bs_status preview_findings(bs_audit *audit, bs_error *err)
{
    struct preview preview = { 0 };
    bs_status status = bs_audit_judge_blocks(audit, note_block, &preview, err);
    if (status == BS_OK)
        status = check_empty_dumps(audit, preview.problems, err);
    if (status == BS_OK && preview.listed_ids.count > 0)
        status = bs_image_find(audit->image, preview.listed_ids.items, preview.listed_ids.count,
                               &audit->files, err);
    free(preview.listed_ids.items);
    return status;
}

static void warn_of_dumps(bs_audit *audit, const bs_log *log)
{
    uint64_t mark = ++audit->rules.last_mark;
    size_t nodes = 0;
    BS_EACH (void *, item, &audit->census.places.list) {
        const bs_census_place *place = *item;
        if (place->whole_dump == NULL)
            nodes += bs_census_node_mark(place->node, mark);
    }
    if (nodes > 0)
        bs_log_printf(
            log, BS_LOG_INFO,
            "the dumps of %zu %s have no `dump_rows`, so the audit cannot tell whether they are complete",
            nodes, nodes == 1 ? "node" : "nodes");
    if (audit->census.empty_dump != NULL)
        bs_log_printf(log, BS_LOG_WARNING, "%s is empty", audit->census.empty_dump);
}

static bs_status prepare(bs_audit *audit, const bs_audit_options *options, bs_error *err)
{
    if (options->census_file != NULL)
        BS_TRY(bs_census_read(&audit->census, options->census_file, err));
    BS_TRY(bs_audit_read_inputs(audit, options, false, err));
    if (audit->census.places.list.count == 0)
        return bs_fail_hint(err, BS_NOT_FOUND, "write them with 'blockstore dump --json'",
                            "the dumps hold no replica");
    for (size_t i = 0; i < options->without_count; i++)
        BS_TRY(bs_census_mark_removed(&audit->census, options->without[i], err));
    if (audit->image != NULL)
        BS_TRY(choose_image_pool(audit, options, err));
    if (audit->image != NULL || audit->census.empty_dump != NULL)
        BS_TRY(preview_findings(audit, err));
    warn_of_dumps(audit, &options->log);
    return BS_OK;
}

bs_status bs_audit_open(const bs_audit_options *given, bs_audit **out, bs_error *err)
{
    bs_audit_options options = BS_AUDIT_OPTIONS_INIT;
    bs_audit *audit;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_TRY(read_options(given, &options, err));
    bs_status status = new_audit(&options, &audit, err);
    if (status == BS_OK)
        status = prepare(audit, &options, err);
    if (status == BS_OK)
        *out = audit;
    else
        bs_audit_close(audit);
    return status;
}

bs_status bs_audit_take_census(const bs_audit_options *given, bs_output *out, bs_error *err)
{
    bs_audit_options options = BS_AUDIT_OPTIONS_INIT;
    bs_audit *audit;
    BS_REQUIRE(out, err);
    BS_TRY(read_options(given, &options, err));
    options.part_count = 0;
    bs_status status = new_audit(&options, &audit, err);
    if (status == BS_OK)
        status = bs_audit_read_inputs(audit, &options, true, err);
    if (status == BS_OK) {
        bs_census_write(&audit->census, out);
        status = bs_output_check(out, "the census", err);
    }
    bs_audit_close(audit);
    return status;
}
