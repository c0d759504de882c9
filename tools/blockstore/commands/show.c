#include "block_list.h"
#include "copies.h"
#include "image_fields.h"
#include "open_index.h"
#include "output/fields.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct show {
    struct cli *cli;
    bs_finder *finder;
    bool wants_crcs;
    struct image_fields image;
    const char *const *names; /* Those that are being looked for. */
};

/* In JSON and CSV, the fields from this one on follow show's own: see enum field. */
static enum field first_late_field(const struct output *out)
{
    return out->format == FORMAT_TABLE ? FIELDS : FIELD_MODIFIED;
}

static void start_rows(const struct show *show)
{
    static const char *const own[] = { "presence", "checksum", "chunk_size", "note", "attachments" },
                             *const of_image[] = { IMAGE_COLUMNS };
    enum field late = first_late_field(&show->cli->out);
    const char *columns[MAX_COLUMNS], **end = mempcpy(columns, field_names, late * sizeof *field_names);
    end = mempcpy(end, own, sizeof own);
    if (show->image.image != NULL)
        end = mempcpy(end, of_image, sizeof of_image);
    if (show->wants_crcs)
        *end++ = "crcs";
    for (enum field field = late; field < FIELDS; field++)
        *end++ = field_names[field];
    show->cli->out.is_vertical = true;
    output_start(&show->cli->out, columns, (size_t)(end - columns));
}

static bs_status write_crcs(struct output *out, const char *meta, bs_error *err)
{
    FILE *file = fopen(meta, "re");
    bool is_readable = file != NULL && fseek(file, BS_META_HEADER_SIZE, SEEK_SET) == 0;
    for (uint32_t crc; is_readable && !output_has_failed(out) && fread(&crc, sizeof crc, 1, file) == 1;) {
        char hex[2 * sizeof crc + 1];
        snprintf(hex, sizeof hex, "%08" PRIx32, be32toh(crc));
        output_list_word(out, hex);
    }
    bs_status status =
        is_readable && !ferror(file) ? BS_OK : bs_error_set(err, BS_IO, errno, "cannot read %s", meta);
    if (file != NULL)
        fclose(file);
    return status;
}

/* False when its class is unknown here, has no text, or cannot read the bytes. */
static bool print_attachment(const bs_store_options *options, const bs_raw_attachment *attachment,
                             bs_output *text)
{
    const bs_writable_type *type = bs_factories_find(options->factories, attachment->class_name);
    bs_writable instance;
    if (type == NULL || type->print == NULL ||
        bs_writable_new(type, bs_factories_get(options->factories, type), options->conf, &instance, NULL) !=
            BS_OK)
        return false;
    bs_input in = { .data = attachment->bytes, .size = attachment->size };
    type->read(instance.value, &in);
    if (in.status == BS_OK)
        type->print(instance.value, text);
    bs_writable_free(&instance);
    return in.status == BS_OK && (text->size == 0 || memchr(text->data, '\0', text->size) == NULL);
}

static bs_status write_attachment(void *payload, const bs_raw_attachment *attachment, bs_error *err)
{
    struct cli *cli = payload;
    bs_output text = { 0 };
    bool is_known = print_attachment(&cli->store_options, attachment, &text);
    if (!is_known)
        text.size = 0;
    for (size_t i = 0; !is_known && i < attachment->size; i++)
        bs_write_format(&text, "%02x", attachment->bytes[i]);
    bs_write_u8(&text, '\0');
    bs_status status = bs_output_check(&text, "an attachment", err);
    if (status == BS_OK)
        output_list_object(&cli->out,
                           (struct member[]){ { "name", attachment->name },
                                              { "class", attachment->class_name },
                                              { is_known ? "value" : "hex", (char *)text.data } },
                           3);
    bs_output_free(&text);
    return status;
}

static void write_attachments(struct cli *cli, const bs_replica *replica)
{
    bs_error err;
    const char *pool = replica->place->pool != NULL ? replica->place->pool : "";
    output_list_start(&cli->out);
    bs_status status =
        bs_store_list_attachments(cli->store, pool, replica->block->id, write_attachment, cli, &err);
    output_list_end(&cli->out);
    if (status != BS_OK && status != BS_NOT_FOUND)
        report_error(cli, status, &err);
}

static void write_copy(const struct show *show, const bs_copy *copy, const bs_image_match *match)
{
    static const char *const presences[] = { "present", "unreachable", "gone", "recorded", "kept" };
    struct output *out = &show->cli->out;
    struct place_text place = { 0 };
    place_text_set(&place, out, copy->replica->place);
    for (enum field field = 0; field < first_late_field(out); field++)
        write_field(out, field, copy->replica, &place);

    char name[BS_BLOCK_NAME_SIZE], meta[2 * BS_PATH_SIZE];
    bs_meta_header header = { 0 };
    bs_error err;
    bs_status status = (copy->presence == BS_PRESENT || copy->presence == BS_KEPT) &&
                               bs_replica_meta_name(copy->replica, name) != NULL
                           ? bs_meta_header_load(file_path(copy->replica, name, meta), &header, &err)
                           : BS_NOT_FOUND;
    if (status == BS_CORRUPT)
        bs_error_prefix(&err, "bad meta");
    output_word(out, presences[copy->presence]);
    output_word(out, status == BS_OK ? bs_checksum_name(header.type) : NULL);
    output_integer_if(out, status == BS_OK, header.chunk_size);
    output_text(out, status == BS_CORRUPT ? err.message : copy->note);
    write_attachments(show->cli, copy->replica);
    for (enum image_field field = 0; show->image.image != NULL && field < IMAGE_FIELDS; field++)
        write_image_field(out, field, match);

    if (show->wants_crcs) {
        output_list_start(out);
        if (status == BS_OK)
            status = write_crcs(out, meta, &err);
        output_list_end(out);
    }
    for (enum field field = first_late_field(out); field < FIELDS; field++)
        write_field(out, field, copy->replica, &place);
    place_text_clear(&place);
    if (status != BS_OK && status != BS_NOT_FOUND && status != BS_CORRUPT)
        report_error(show->cli, status, &err);
}

static bs_status match_copy(struct show *show, const bs_replica *replica, const bs_image_match **out)
{
    const bs_place *place = replica->place;
    bool is_untracked = place->volume->number == 0 && bs_replica_has_files(replica);
    if (is_untracked && place->pool != NULL && show->image.pool[0] == '\0')
        TRY(image_fields_choose_pool(&show->image, &(const char *){ place->volume->path }, 1));
    return image_fields_get(&show->image, place->pool, replica->block->id, replica->block->genstamp, out);
}

/* The image can name the file of a block that this node lacks. */
static bs_status name_file_of_absent(struct show *show, const char *name)
{
    bs_block_ref block;
    const bs_image_match *match = NULL;
    if (bs_block_ref_parse(basename(name), &block, NULL) == BS_OK)
        TRY(image_fields_get(&show->image, null_if_empty(block.pool), block.id, block.genstamp, &match));
    if (match != NULL && match->path_count > 0)
        warn("%s is a block of %s, whose owner is %s", name, match->paths[0], match->owner);
    return BS_OK;
}

static bs_status write_copies(void *payload, size_t index, const bs_copies *copies, bs_error *err)
{
    struct show *show = payload;
    bool is_recorded = false;
    bs_status status = BS_OK;
    for (size_t i = 0; i < copies->count; i++) {
        const bs_copy *copy = &copies->items[i];
        const bs_image_match *match;
        if ((status = match_copy(show, copy->replica, &match)) != BS_OK)
            break;
        write_copy(show, copy, match);
        is_recorded |= copy->presence == BS_RECORDED;
    }
    if (status == BS_OK && !is_recorded)
        report_if_absent(show->cli, show->names[index], copies);
    if (status == BS_OK && copies->count == 0)
        status = name_file_of_absent(show, show->names[index]);
    if (status != BS_OK)
        *err = show->cli->err;
    return status;
}

static bs_status find_files(struct image_fields *image, const char *const *names, size_t count)
{
    for (size_t i = 0; image->image != NULL && i < count; i++) {
        bs_block_ref block;
        int64_t group;
        int member;
        if (bs_block_ref_parse(basename(names[i]), &block, NULL) != BS_OK)
            continue;
        bool is_group = bs_block_group(block.id, &group, &member) && member == 0;
        for (int at = 0; at < (is_group ? BS_GROUP_SIZE : 1); at++)
            TRY(image_fields_add(image, block.id + at));
    }
    return image_fields_find(image);
}

static bs_status show_blocks(void *payload, const char *const *names, size_t count)
{
    struct show *show = payload;
    show->names = names;
    TRY(find_files(&show->image, names, count));
    return bs_finder_find_all(show->finder, names, count, write_copies, show, &show->cli->err);
}

static bs_status show_all(struct cli *cli, struct show *show)
{
    cli->opens_image_async = true;
    TRY(image_fields_open(cli, &show->image));
    TRY(image_fields_choose_pool(&show->image, NULL, 0));
    TRY(bs_finder_open(cli->store, &show->finder, &cli->err));
    start_rows(show);
    return visit_named_blocks(cli, cli->arguments, cli->argument_count, show_blocks, show);
}

static bs_status run(struct cli *cli)
{
    bs_block_ref block;
    for (size_t i = 0; i < cli->argument_count; i++)
        if (strcmp(cli->arguments[i], "-") != 0 && strchr(cli->arguments[i], '/') == NULL)
            TRY(bs_block_ref_parse(cli->arguments[i], &block, &cli->err));

    struct show show = { .cli = cli, .wants_crcs = bs_call_flag(cli->call, "crcs") };
    TRY(open_for_blocks(cli, cli->arguments, cli->argument_count));
    bs_status status = show_all(cli, &show);
    bs_finder_close(show.finder);
    image_fields_close(&show.image);
    return status;
}

static const bs_option options[] = {
    { "crcs", NULL, "list the stored CRC of each chunk" },
    IMAGE_OPTION,
    { NULL },
};

const struct command show_command = {
    .tool = {
        .name = "show",
        .summary = "Describe each copy of a block",
        .synopsis = "BLOCK...",
        .description = "Describes each copy of a block, as it is on the disk now. It also finds a block that "
                       "is newer than the last scan. A BLOCK is an id, a name such as blk_1073741825_1001 "
                       "with or without its pool, or the path of a data or meta file. With -, it takes every "
                       "block named in stdin."
                       "\fExit status:"
                       "\n  0  every block is on this node, sound or not"
                       "\n  1  a block is not on this node"
                       "\n  2  bad usage"
                       "\n  3  could not tell",
        .examples = "blockstore show blk_1073741825_1001\n"
                    "grep ERROR datanode.log | blockstore show -",
        .options = options,
        .min_arguments = 1,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
