#include "cli.h"

enum file_field {
    FILE_PATH,
    FILE_LENGTH,
    FILE_OWNER,
    FILE_GROUP,
    FILE_MODE,
    FILE_MODIFIED,
    FILE_REPLICATION,
    FILE_POLICY,
    FILE_OPEN,
    FILE_ENCRYPTED,
    FILE_BLOCKS,
    FILE_FIELDS,
};

static const char *const names[FILE_FIELDS] = {
    "path",        "length", "owner", "group",     "mode",   "modified",
    "replication", "policy", "open",  "encrypted", "blocks",
};

struct listing {
    struct output *out;
    size_t fields[FILE_FIELDS], field_count;
};

static bs_status choose_fields(struct cli *cli, struct listing *listing)
{
    /* What varies most in width comes last. */
    static const size_t for_people[] = { FILE_MODE,     FILE_OWNER,       FILE_GROUP,  FILE_LENGTH,
                                         FILE_MODIFIED, FILE_REPLICATION, FILE_POLICY, FILE_OPEN,
                                         FILE_PATH,     FILE_BLOCKS };
    TRY(option_words(cli, "fields", names, FILE_FIELDS, listing->fields, &listing->field_count));
    if (listing->field_count > 0)
        return BS_OK;
    bool is_table = cli->out.format == FORMAT_TABLE;
    listing->field_count = is_table ? COUNT(for_people) : FILE_FIELDS;
    for (size_t i = 0; i < listing->field_count; i++)
        listing->fields[i] = is_table ? for_people[i] : i;
    return BS_OK;
}

static void write_mode(struct output *out, uint32_t mode)
{
    char octal[] = "0000";
    for (size_t i = sizeof octal - 1; i-- > 0; mode /= 8)
        octal[i] = (char)('0' + mode % 8);
    output_word(out, octal);
}

/* Outside JSON, a block is a word that `show -` takes. */
static void write_blocks(struct output *out, const bs_image_entry *file)
{
    char name[BS_BLOCK_NAME_SIZE];
    output_list_start(out);
    for (size_t i = 0; i < file->block_count; i++) {
        const bs_image_block *block = &file->blocks[i];
        if (out->format != FORMAT_JSON) {
            output_list_word(
                out, bs_block_text(&(bs_block){ .id = block->id, .genstamp = block->genstamp }, name));
            continue;
        }
        const struct member members[] = {
            { "id", NULL, block->id, false },
            { "name", bs_block_data_name(block->id, name), 0, false },
            { "genstamp", NULL, block->genstamp, false },
            { "length", NULL, block->length, block->is_deleted },
        };
        output_list_object(out, members, COUNT(members));
    }
    output_list_end(out);
}

static void write_file_field(struct output *out, enum file_field field, const bs_image_entry *file)
{
    switch (field) {
    case FILE_PATH:
        output_text(out, file->path);
        break;
    case FILE_LENGTH:
        output_size(out, file->length);
        break;
    case FILE_OWNER:
        output_text(out, file->owner);
        break;
    case FILE_GROUP:
        output_text(out, file->group);
        break;
    case FILE_MODE:
        write_mode(out, file->mode);
        break;
    case FILE_MODIFIED:
        output_time(out, file->modified_ms);
        break;
    case FILE_REPLICATION:
        output_integer_if(out, file->policy == NULL, file->replication);
        break;
    case FILE_POLICY:
        output_text(out, file->policy != NULL ? file->policy->name : NULL);
        break;
    case FILE_OPEN:
        output_flag(out, file->is_open);
        break;
    case FILE_ENCRYPTED:
        output_flag(out, file->is_encrypted);
        break;
    default:
        write_blocks(out, file);
    }
}

static bs_status write_file(void *payload, const bs_image_entry *entry, bs_error *err)
{
    (void)err;
    const struct listing *listing = payload;
    for (size_t i = 0; i < listing->field_count && entry->type == BS_ENTRY_FILE; i++)
        write_file_field(listing->out, (enum file_field)listing->fields[i], entry);
    return output_has_failed(listing->out) ? BS_END : BS_OK;
}

static bs_status run(struct cli *cli)
{
    struct listing listing = { .out = &cli->out };
    TRY(choose_fields(cli, &listing));
    bs_image *image;
    cli->opens_image_async = true;
    TRY(open_image(cli, &image));

    const char *chosen[FILE_FIELDS];
    for (size_t i = 0; i < listing.field_count; i++)
        chosen[i] = names[listing.fields[i]];
    output_start(&cli->out, chosen, listing.field_count);
    if (!bs_call_flag(cli->call, "fields"))
        output_prefer(&cli->out, "owner mode modified group replication policy open blocks");
    bs_walk_options walk = BS_WALK_OPTIONS_INIT;
    walk.flags = bs_call_flag(cli->call, "snapshots") ? BS_WALK_SNAPSHOTS : 0;
    walk.paths = cli->arguments;
    walk.path_count = cli->argument_count;
    bs_status status = bs_image_walk(image, &walk, write_file, &listing, &cli->err);
    bs_image_close(image);
    return status;
}

static const bs_option options[] = {
    { "image", "IMAGE", "an fsimage, or a NameNode's directory" },
    { "snapshots", NULL, "also list the files under each .snapshot/" },
    { "fields", "LIST",
      "these columns: path, length, owner, group, mode, modified, replication, policy, open, encrypted, "
      "blocks" },
    { NULL },
};

const struct command files_command = {
    .tool = {
        .name = "files",
        .summary = "List the HDFS files in an fsimage, with their blocks",
        .synopsis = "--image IMAGE [PATH...]",
        .description = "Lists the HDFS files at and under each PATH, in the image's order and as of its "
                       "checkpoint. It needs no NameNode and no index."
                       "\fExit status:"
                       "\n  0  listed"
                       "\n  1  a PATH is not in the image, or the image is damaged"
                       "\n  2  bad usage"
                       "\n  3  could not finish",
        .examples = "blockstore files --image /data/name /user/alice\n"
                    "blockstore files --image /data/name --snapshots --json > files.jsonl\n"
                    "blockstore files --image /data/name --fields blocks /logs | blockstore show -",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
