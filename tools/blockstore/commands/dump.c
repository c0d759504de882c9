#include "commands/filter.h"
#include "image_fields.h"
#include "open_index.h"
#include "output/fields.h"

#include <stdlib.h>
#include <string.h>

enum {
    PLACE_SLOTS = 32768,
    ALL_FIELDS = FIELDS + IMAGE_FIELDS /* The image's are numbered after a replica's own. */
};

struct dump {
    struct filter filter;
    size_t fields[ALL_FIELDS], field_count;
    int64_t limit;
    /* JSON and CSV end each row with `host` and `dump_rows`, unless the fields are chosen. `dump_rows` is
     * null, except in the last row of a dump that lists all of its nodes' replicas, where it counts the rows.
     * The audit thus notices a dump that is filtered or cut, and two dumps of the same replicas stay equal.
     */
    bool has_audit_fields, covers_nodes;
    bool fits_screen; /* The fields are those for a terminal, and `path` is relative to the volume. */
    bs_query query;
    struct image_fields image;
    const char *file; /* Of --file. */
};

static const char *name_of(size_t field)
{
    static const char *const of_image[] = { IMAGE_COLUMNS };
    return field < FIELDS ? field_names[field] : of_image[field - FIELDS];
}

static void add_fields(struct dump *dump, size_t first, size_t end)
{
    for (size_t field = first; field < end; field++)
        dump->fields[dump->field_count++] = field;
}

static void add_default_fields(struct dump *dump, const struct output *out, bool has_image)
{
    static const size_t for_screens[] = { FIELD_MODIFIED, FIELD_POOL, FIELD_VOLUME };
    static const size_t for_people[] = { FIELD_ID, FIELD_GENSTAMP, FIELD_LENGTH, FIELD_STATE, FIELD_VERDICT };
    bool is_table = out->format == FORMAT_TABLE;
    dump->has_audit_fields = !is_table;
    dump->fits_screen = is_on_screen(out);
    for (size_t i = 0; is_table && i < COUNT(for_people); i++)
        dump->fields[dump->field_count++] = for_people[i];
    for (size_t i = 0; dump->fits_screen && i < COUNT(for_screens); i++)
        dump->fields[dump->field_count++] = for_screens[i];
    if (!is_table)
        add_fields(dump, 0, FIELD_GONE);
    else if (!has_image)
        dump->fields[dump->field_count++] = FIELD_PATH;
    if (dump->query.source == BS_SOURCE_GONE)
        dump->fields[dump->field_count++] = FIELD_GONE;
    if (!is_table)
        add_fields(dump, FIELD_MODIFIED, FIELDS);
    if (has_image)
        add_fields(dump, FIELDS, ALL_FIELDS);
}

static bs_status choose_fields(struct cli *cli, struct dump *dump)
{
    const char *names[ALL_FIELDS];
    for (size_t field = 0; field < ALL_FIELDS; field++)
        names[field] = name_of(field);
    TRY(option_words(cli, "fields", names, ALL_FIELDS, dump->fields, &dump->field_count));
    bool has_image = bs_call_flag(cli->call, "image");
    for (size_t i = 0; i < dump->field_count; i++)
        if (dump->fields[i] >= FIELDS && !has_image)
            return usage_error(cli, "the field %s needs --image", name_of(dump->fields[i]));
    if (dump->field_count == 0)
        add_default_fields(dump, &cli->out, has_image);
    return BS_OK;
}

static bool has_replicas(const bs_stats *stats, const bs_volume_info *volume)
{
    for (size_t i = 0; i < stats->totals_count; i++)
        if (stats->totals[i].volume == volume->number && stats->totals[i].replicas > 0)
            return true;
    return false;
}

/* Whether `listed` has another volume of the same node, and not this one. */
static bool is_left_out(const bs_stats *listed, const bs_volume_info *volume)
{
    bool has_node = false;
    for (size_t i = 0; i < listed->volume_count; i++) {
        if (listed->volumes[i].number == volume->number)
            return false;
        has_node |= strcmp(listed->volumes[i].node, volume->node) == 0;
    }
    return has_node;
}

/* An offline volume serves no replica, so a dump is whole without it. */
static bs_status check_coverage(struct cli *cli, struct dump *dump)
{
    bs_stats all;
    TRY(bs_store_stats(cli->store, NULL, 0, &all, &cli->err));
    dump->covers_nodes = dump->query.source == BS_SOURCE_LIVE && cli->exit_status != EXIT_UNFINISHED &&
                         dump->filter.id.min == INT64_MIN && dump->filter.id.max == INT64_MAX;
    for (size_t i = 0; i < all.volume_count; i++)
        if (all.volumes[i].status == BS_VOLUME_ONLINE && is_left_out(&cli->stats, &all.volumes[i]) &&
            has_replicas(&all, &all.volumes[i]))
            dump->covers_nodes = false;
    bs_stats_free(&all);
    return BS_OK;
}

static void start_rows(struct cli *cli, const struct dump *dump)
{
    const char *names[MAX_COLUMNS];
    size_t count = 0;
    for (; count < dump->field_count; count++)
        names[count] = name_of(dump->fields[count]);
    if (dump->has_audit_fields) {
        names[count++] = "host";
        names[count++] = "dump_rows";
    }
    output_start(&cli->out, names, count);
    if (dump->fits_screen && dump->image.image != NULL)
        output_prefer(&cli->out, "verdict length in_image volume owner genstamp state modified pool");
    else if (dump->fits_screen)
        output_prefer(&cli->out, "verdict length volume state genstamp path modified pool");
}

/* The image is read once for all rows, so their ids are gathered in a pass of their own. */
static bs_status find_files(struct cli *cli, struct dump *dump)
{
    cli->opens_image_async = true;
    TRY(image_fields_open(cli, &dump->image));
    TRY(image_fields_choose_pool(&dump->image, dump->query.volumes, dump->query.volume_count));
    bs_cursor *cursor;
    const bs_replica *replica;
    bs_status status = bs_store_list(cli->store, &dump->query, &cursor, &cli->err);
    while (status == BS_OK && (status = bs_cursor_next(cursor, &replica, &cli->err)) == BS_OK)
        if (filter_passes(&dump->filter, replica))
            status = image_fields_add(&dump->image, replica->block->id);
    bs_cursor_close(cursor);
    TRY(status == BS_END ? BS_OK : status);
    if (dump->file != NULL)
        TRY(image_fields_keep_files(&dump->image, &dump->file, 1));
    return image_fields_find(&dump->image);
}

static void write_fields(struct output *out, const struct dump *dump, const bs_replica *replica,
                         const bs_image_match *match, struct place_text *places)
{
    struct place_text *place = &places[replica->place->number % PLACE_SLOTS];
    if (place->number != replica->place->number)
        place_text_set(place, out, replica->place);
    for (const size_t *field = dump->fields; field < dump->fields + dump->field_count; field++)
        if (*field == FIELD_PATH && dump->fits_screen)
            write_relative_path(out, replica, place);
        else if (*field < FIELDS)
            write_field(out, (enum field) * field, replica, place);
        else
            write_image_field(out, (enum image_field)(*field - FIELDS), match);
}

static bs_status write_rows(struct cli *cli, struct dump *dump, bs_cursor *cursor, struct place_text *places)
{
    struct escaped host = output_escape(&cli->out, host_name());
    start_rows(cli, dump);

    const bs_replica *replica;
    const bs_image_match *match;
    bs_status status;
    int64_t rows = 0;
    bool is_filtered = false;
    while ((status = bs_cursor_next(cursor, &replica, &cli->err)) == BS_OK && rows < dump->limit &&
           !output_has_failed(&cli->out) &&
           (status = image_fields_get(&dump->image, replica->place->pool, replica->block->id,
                                      replica->block->genstamp, &match)) == BS_OK) {
        if (!filter_passes(&dump->filter, replica) || (dump->file != NULL && match == NULL)) {
            is_filtered = true;
            continue;
        }
        if (rows++ > 0 && dump->has_audit_fields)
            output_null(&cli->out); /* The `dump_rows` of the row before, which was not the last. */
        write_fields(&cli->out, dump, replica, match, places);
        if (dump->has_audit_fields)
            output_escaped(&cli->out, &host, NULL);
    }
    if (rows > 0 && dump->has_audit_fields) {
        if (status == BS_END && dump->covers_nodes && !is_filtered)
            output_integer(&cli->out, rows);
        else
            output_null(&cli->out);
    }
    free(host.text);
    return status == BS_END ? BS_OK : status;
}

static bs_status list(struct cli *cli, struct dump *dump)
{
    bs_cursor *cursor;
    TRY(bs_store_list(cli->store, &dump->query, &cursor, &cli->err));
    struct place_text *places = calloc(PLACE_SLOTS, sizeof *places);
    bs_status status = places != NULL ? write_rows(cli, dump, cursor, places) : out_of_memory(cli);
    for (size_t i = 0; places != NULL && i < PLACE_SLOTS; i++)
        place_text_clear(&places[i]);
    free(places);
    bs_cursor_close(cursor);
    return status;
}

static bs_status read_options(struct cli *cli, struct dump *dump)
{
    bool offline = bs_call_flag(cli->call, "offline"), gone = bs_call_flag(cli->call, "gone");
    if (offline + gone + bs_call_flag(cli->call, "kept") > 1)
        return usage_error(cli, "give one of --offline, --gone and --kept");
    dump->file = bs_call_option(cli->call, "file");
    if (dump->file != NULL && !bs_call_flag(cli->call, "image"))
        return usage_error(cli, "--file needs --image");
    TRY(filter_read(cli, &dump->filter));
    dump->query =
        (bs_query){ sizeof(bs_query),    offline ? BS_SOURCE_OFFLINE : gone ? BS_SOURCE_GONE : BS_SOURCE_LIVE,
                    dump->filter.id.min, dump->filter.id.max,
                    cli->arguments,      cli->argument_count,
                    BS_QUERY_HAS_RANGE };
    TRY(choose_fields(cli, dump));
    return option_integer(cli, "limit", &dump->limit);
}

static bs_status run(struct cli *cli)
{
    struct dump dump = { .limit = INT64_MAX };
    TRY(read_options(cli, &dump));
    TRY(open_for_query(cli, dump.query.source == BS_SOURCE_OFFLINE));
    if (bs_call_flag(cli->call, "kept")) {
        dump.query.volume_count = 0;
        TRY(open_for_kept(cli));
    } else {
        TRY(check_coverage(cli, &dump));
    }
    bs_status status = bs_call_flag(cli->call, "image") ? find_files(cli, &dump) : BS_OK;
    if (status == BS_OK)
        status = list(cli, &dump);
    image_fields_close(&dump.image);
    return status;
}

static const bs_option options[] = {
    { "pool", "ID", "only this block pool" },
    { "state", "LIST", "only these of FINALIZED, RBW, RWR, RUR and TEMPORARY" },
    { "id", "RANGE", "only this block, or these ids: N..M, N.. or ..M" },
    { "genstamp", "RANGE", "only these generation stamps" },
    { "length", "RANGE", "only these lengths, such as 0 or 64m.." },
    { "verdict", "LIST", "only these of ok, corrupt, changed, unreadable, unverifiable and none" },
    { "older-than", "AGE", "only those not verified within AGE, such as 7d" },
    { "newer-than", "AGE", "only those verified within AGE" },
    { "modified-before", "AGE", "only those whose data was not written within AGE" },
    { "fields", "LIST",
      "these columns: id, name, genstamp, length, pool, group, group_index, state, node, volume, "
      "path, meta, verified, verdict, digest, modified, signature, denied, gone; with --image, in_image, "
      "owner, "
      "files" },
    IMAGE_OPTION,
    { "file", "PATH", "with --image: only the blocks of this HDFS file, or of those under this directory" },
    { "limit", "N", "stop after N replicas" },
    { "offline", NULL, "list what offline and retired volumes held instead" },
    { "gone", NULL, "list the blocks that vanished in the last seven days instead" },
    { "kept", NULL, "list the replicas in trash/, previous/ and quarantines instead" },
    { NULL },
};

const struct command dump_command = {
    .tool = {
        .name = "dump",
        .summary = "List replicas in id order",
        .synopsis = "[VOLUME...]",
        .description = "Lists replicas in id order, one to a row. With VOLUMEs, it scans them first and "
                       "covers only those. With none, it answers from the index."
                       "\fExit status:"
                       "\n  0  listed"
                       "\n  2  bad usage"
                       "\n  3  there is no index, or the list is incomplete",
        .examples = "blockstore dump /data/1\n"
                    "blockstore dump --json > node.jsonl\n"
                    "blockstore dump --state rbw --fields name,length,path\n"
                    "blockstore dump --offline --image /name/current --fields files",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
