#include "audit/dump_file.h"

#include "base/file.h"
#include "base/set.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <xxhash.h>

/* The totals of this dump's rows in one place. The spans are those of the rows, or else the census's copies.
 */
struct tally {
    bs_span volume, node, pool;
    bs_census_entry entry;
    char host[];
};

struct dump {
    const bs_row_sink *sink;
    bs_row_parser *parser;
    void *tally_tree; /* Spares each row the census and its lock. */
    BS_ARRAY(struct tally *) tallies;
    uint64_t rows_to_count, rows_counted;
    bs_set ended_nodes; /* Those on which a whole dump in this file has its last row. */
};

static int compare_spans(bs_span left, bs_span right)
{
    if (left.size != right.size || left.size == 0)
        return BS_COMPARE(left.size, right.size);
    return memcmp(left.start, right.start, left.size);
}

static int compare_tallies(const void *left_tally, const void *right_tally)
{
    const struct tally *left = left_tally, *right = right_tally;
    int order = compare_spans(left->volume, right->volume);
    if (order == 0)
        order = compare_spans(left->node, right->node);
    return order != 0 ? order : compare_spans(left->pool, right->pool);
}

/* NULL when memory is out. */
static struct tally *get_tally(struct dump *dump, const bs_dump_row *row)
{
    struct tally **found =
        tfind(&(struct tally){ row->volume, row->node, row->pool }, &dump->tally_tree, compare_tallies);
    if (found != NULL)
        return *found;

    bs_census_place *place = bs_census_get_place(dump->sink->census, row);
    struct tally *tally = place != NULL ? malloc(sizeof *tally + row->host.size) : NULL, **listed;
    if (tally == NULL)
        return NULL;
    *tally = (struct tally){ bs_span_of(place->volume),
                             bs_span_of(place->node->name),
                             bs_span_of(place->pool->name),
                             { place, .is_whole = row->has_dump_rows } };
    if (row->host.size > 0)
        tally->entry.host = (bs_span){ memcpy(tally->host, row->host.start, row->host.size), row->host.size };
    if (tsearch(tally, &dump->tally_tree, compare_tallies) == NULL) {
        free(tally);
        return NULL;
    }
    return (listed = BS_PUSH(&dump->tallies)) != NULL ? *listed = tally : NULL;
}

/* Covers what the rules use of a row, apart from the totals' other fields. */
static uint64_t hash_row(const bs_dump_row *row)
{
    const int64_t fields[] = { row->id, row->genstamp, row->state, row->verdict, row->is_denied };
    return XXH3_64bits_withSeed(row->digest.start, row->digest.size, XXH3_64bits(fields, sizeof fields));
}

/* Two dumps of one node in a file would be merged, and the older could hide what the newer has found. */
static bs_status note_last_row(struct dump *dump, const bs_dump_row *row, const bs_line *line, bs_error *err)
{
    uint64_t node = XXH3_64bits(row->node.start, row->node.size);
    if (bs_set_has(&dump->ended_nodes, node))
        return bs_line_refuse(line, "a second dump of the same node ends here",
                              "keep only the newest dump of each node; write it with > and not >>", err);
    return bs_set_add(&dump->ended_nodes, node) ? BS_OK : bs_fail_memory(err);
}

static bs_status on_line(void *payload, bs_line *line, bs_error *err)
{
    struct dump *dump = payload;
    bs_dump_row row;
    bs_status status = bs_row_parse(dump->parser, line, &row, err);
    if (status != BS_OK)
        return status == BS_END ? BS_OK : status;
    if (!bs_row_sink_wants(dump->sink, row.id))
        return bs_line_refuse(line, "it is for another part of the audit", "partition the lines by id", err);
    struct tally *tally = get_tally(dump, &row);
    if (tally == NULL)
        return bs_fail_memory(err);
    bs_census_totals_add(&tally->entry.totals,
                         &(bs_census_totals){ 1, row.length, row.genstamp, hash_row(&row) });
    dump->rows_to_count += row.has_dump_rows;
    dump->rows_counted += (uint64_t)row.dump_rows;
    if (row.dump_rows > 0)
        BS_TRY(note_last_row(dump, &row, line, err));

    /* A temporary replica is a copy in transit, which a DataNode discards when it starts. */
    if (dump->sink->writer == NULL || row.state == BS_STATE_TEMPORARY)
        return BS_OK;
    return bs_row_sink_add_replica(dump->sink, &row, tally->entry.place, err);
}

static bs_status check_whole(const struct dump *dump, const char *path, bs_error *err)
{
    static const char hint[] = BS_DUMP_HINT ", for all of the node's volumes; it must exit with 0";
    if (dump->rows_counted == dump->rows_to_count)
        return BS_OK;
    if (dump->rows_counted == 0)
        return bs_fail_hint(
            err, BS_CORRUPT, hint,
            "%s is cut or filtered: it lacks the last row of a whole dump, which has `dump_rows`", path);
    return bs_fail_hint(err, BS_CORRUPT, hint,
                        "%s is cut, filtered or altered: it has %" PRIu64
                        " rows, and `dump_rows` says %" PRIu64,
                        path, dump->rows_to_count, dump->rows_counted);
}

/* A dump of release 0.1.0 names no host, but its manual has the file named after the host. */
static bs_span host_from_name(const struct dump *dump, const char *path)
{
    static const char *const extensions[] = { ".gz", ".jsonl", ".json" };
    bs_span name = bs_span_of(bs_path_name(path));
    BS_EACH (struct tally *, tally, &dump->tallies)
        if ((*tally)->entry.place->node != dump->tallies.items[0]->entry.place->node)
            return (bs_span){ 0 };
    for (size_t i = 0; i < BS_COUNT(extensions); i++) {
        size_t size = strlen(extensions[i]);
        if (name.size > size && memcmp(name.start + name.size - size, extensions[i], size) == 0)
            name.size -= size;
    }
    return bs_path_within(path, "/dev") == NULL ? name : (bs_span){ 0 };
}

static bs_status add_to_census(const struct dump *dump, const char *path, int64_t modified_ms, bs_error *err)
{
    BS_TRY(check_whole(dump, path, err));
    if (dump->tallies.count == 0)
        return bs_census_add(dump->sink->census, &(bs_census_entry){ .dump = bs_span_of(path) }, err);
    bs_span host = host_from_name(dump, path);
    BS_EACH (struct tally *, tally, &dump->tallies) {
        bs_census_entry entry = (*tally)->entry;
        entry.host = entry.host.size > 0 ? entry.host : host;
        entry.dump = bs_span_of(path);
        entry.dump_ms = modified_ms;
        BS_TRY(bs_census_add(dump->sink->census, &entry, err));
    }
    return BS_OK;
}

bs_status bs_dump_file_read(const char *path, const bs_row_sink *sink, bs_error *err)
{
    struct dump dump = { sink, bs_row_parser_new() };
    int64_t modified_ms = 0;
    bs_status status =
        dump.parser != NULL ? bs_lines_read(path, on_line, &dump, &modified_ms, err) : bs_fail_memory(err);
    if (status == BS_OK && sink->part_count == 0)
        status = add_to_census(&dump, path, modified_ms, err);
    tdestroy(dump.tally_tree, free);
    free(dump.tallies.items);
    bs_set_free(&dump.ended_nodes);
    bs_row_parser_free(dump.parser);
    return status;
}
