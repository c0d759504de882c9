/* A value is a Writable[]: its kind, its numbers, and then its strings. One function for each kind lists the
 * fields for both directions, so the writer and the reader cannot drift apart. */
#include "export/codec.h"

#include <blockstore/object.h>

#include <string.h>

#define WRITABLE "org.apache.hadoop.io.Writable"
#define VALUE_CLASS "[L" WRITABLE ";"
#define TRAILER "end"

enum {
    MAX_NUMBERS = 32,
    MAX_STRINGS = 4,
    FIRST_STRING = 2
};

static const char *const kind_names[BS_ITEM_KINDS] = { "volume", "directory", "replica", "tombstone",
                                                       "attachment" };

/* An ArrayPrimitiveWritable of longs. */
struct numbers {
    int32_t count;
    int64_t items[MAX_NUMBERS];
};

static const char of_longs[] = { 0, 4, 'l', 'o', 'n', 'g' };

static void write_numbers(const void *value, bs_output *out)
{
    const struct numbers *numbers = value;
    bs_write_bytes(out, of_longs, sizeof of_longs);
    bs_write_i32(out, numbers->count);
    for (int32_t i = 0; i < numbers->count; i++)
        bs_write_i64(out, numbers->items[i]);
}

static void read_numbers(void *value, bs_input *in)
{
    struct numbers *numbers = value;
    const uint8_t *type = bs_read_bytes(in, sizeof of_longs);
    numbers->count = bs_read_i32(in);
    if (type == NULL || memcmp(type, of_longs, sizeof of_longs) != 0 || numbers->count > MAX_NUMBERS)
        bs_input_fail(in, BS_INVALID, "it is no short array of longs");
    for (int32_t i = 0; i < numbers->count && in->status == BS_OK; i++)
        numbers->items[i] = bs_read_i64(in);
}

static const bs_writable_type numbers_type = { "org.apache.hadoop.io.ArrayPrimitiveWritable",
                                               sizeof(struct numbers), write_numbers, read_numbers };

struct string {
    const bs_writable_type *type; /* Text or BytesWritable. */
    bs_bytes bytes;
};

/* The fields of one record, while they are copied to or from an item. */
struct fields {
    bool is_reading, is_format_1, is_wrong;
    bs_block key;
    struct numbers numbers;
    struct string strings[MAX_STRINGS];
    int32_t string_count;
    int32_t numbers_done, strings_done;
};

static int64_t transfer_number(struct fields *fields, int64_t value, int64_t min, int64_t max)
{
    int64_t *slot = &fields->numbers.items[fields->numbers_done++];
    if (!fields->is_reading)
        return *slot = value;
    fields->is_wrong |= *slot < min || *slot > max;
    return fields->is_wrong ? min : *slot;
}

/* Each macro copies the next field from `member` when writing, and to `member` when reading. */
#define RANGED(fields, member, min, max)                                                                     \
    ((member) = (__typeof__(member))transfer_number(fields, (int64_t)(member), min, max))
#define NUMBER(fields, member) RANGED(fields, member, INT64_MIN, INT64_MAX)
#define AMOUNT(fields, member) RANGED(fields, member, 0, INT64_MAX)
#define FLAG(fields, member) RANGED(fields, member, 0, 1)
#define SERIAL(fields, member) RANGED(fields, member, 1, UINT32_MAX)
#define TEXT(fields, member) transfer_text(fields, member, sizeof(member))

static bs_bytes transfer_string(struct fields *fields, const bs_writable_type *type, const void *data,
                                size_t size)
{
    struct string *slot = &fields->strings[fields->strings_done++];
    if (!fields->is_reading)
        *slot = (struct string){ type, { data, size } };
    fields->is_wrong |= slot->type != type;
    return slot->bytes.size > 0 ? slot->bytes : (bs_bytes){ "", 0 };
}

static void transfer_text(struct fields *fields, char *member, size_t capacity)
{
    bs_bytes text = transfer_string(fields, &bs_text_type, member, strlen(member));
    fields->is_wrong |= text.size >= capacity || strlen(text.data) != text.size;
    if (fields->is_reading && !fields->is_wrong)
        memcpy(member, text.data, text.size + 1);
}

static void transfer_volume(struct fields *fields, bs_volume_info *volume)
{
    SERIAL(fields, volume->number);
    RANGED(fields, volume->status, BS_VOLUME_ONLINE, BS_VOLUME_RETIRED);
    RANGED(fields, volume->layout, INT32_MIN, INT32_MAX);
    FLAG(fields, volume->created_here);
    FLAG(fields, volume->owned);
    AMOUNT(fields, volume->scanned_ms);
    NUMBER(fields, volume->trash_bytes);
    NUMBER(fields, volume->previous_bytes);
    NUMBER(fields, volume->lazypersist_bytes);
    TEXT(fields, volume->storage_id);
    TEXT(fields, volume->node);
    TEXT(fields, volume->path);
    fields->is_wrong |= volume->path[0] != '/';
    if (fields->is_format_1)
        return;
    FLAG(fields, volume->has_node_uuid);
    RANGED(fields, volume->storage_type, BS_STORAGE_UNKNOWN, BS_STORAGE_NVDIMM);
}

static void transfer_directory(struct fields *fields, bs_directory *directory)
{
    SERIAL(fields, directory->number);
    RANGED(fields, directory->volume, 0, UINT32_MAX);
    RANGED(fields, directory->state, BS_STATE_FINALIZED, BS_STATE_TEMPORARY);
    AMOUNT(fields, directory->verified_ms);
    AMOUNT(fields, directory->gone_ms);
    TEXT(fields, directory->pool);
    TEXT(fields, directory->path);
}

/* Transfers a byte array that is either complete or absent. */
static void transfer_optional(struct fields *fields, uint8_t *member, size_t size, bool *is_there)
{
    bs_bytes bytes = transfer_string(fields, &bs_bytes_type, member, *is_there ? size : 0);
    *is_there = bytes.size == size;
    fields->is_wrong |= bytes.size > 0 && !*is_there;
    if (fields->is_reading && *is_there)
        memcpy(member, bytes.data, size);
}

static void transfer_history(struct fields *fields, bs_record *record)
{
    bs_history *history = &record->history;
    AMOUNT(fields, history->length);
    NUMBER(fields, history->genstamp);
    NUMBER(fields, record->identity.modified_ms);
    AMOUNT(fields, history->verified_ms);
    FLAG(fields, history->has_crcs);
    FLAG(fields, history->changed);
    RANGED(fields, history->fault.problem, BS_PROBLEM_NONE, BS_PROBLEM_CORRUPT);
    NUMBER(fields, history->fault.offset);
    transfer_optional(fields, history->digest, sizeof history->digest, &history->has_digest);
    TEXT(fields, history->fault.detail);
}

static void transfer_record_additions(struct fields *fields, bs_record *record)
{
    bs_history *history = &record->history;
    NUMBER(fields, record->identity.modified_ms);
    RANGED(fields, record->identity.inode, 0, UINT32_MAX);
    NUMBER(fields, record->upgrade_ms);
    FLAG(fields, record->is_hidden);
    fields->is_wrong |= record->is_hidden && record->gone_ms == 0;
    if (!record->has_history)
        return;
    RANGED(fields, history->meta_identity, 0, UINT32_MAX);
    FLAG(fields, history->is_rewritten);
    FLAG(fields, history->is_inherited);
    RANGED(fields, history->read_error.errnum, 0, INT32_MAX);
    FLAG(fields, history->read_error.is_in_meta);
    AMOUNT(fields, history->read_error.offset);
    RANGED(fields, history->denial, BS_DENIED_NOBODY, BS_DENIED_VERIFY);
    transfer_optional(fields, history->parity_signature, sizeof history->parity_signature,
                      &history->has_parity_signature);
}

static void transfer_record(struct fields *fields, bs_record *record, bool is_tombstone)
{
    record->block = fields->key = fields->is_reading ? fields->key : record->block;
    SERIAL(fields, record->directory);
    RANGED(fields, record->state, BS_STATE_FINALIZED, BS_STATE_TEMPORARY);
    RANGED(fields, record->meta, BS_FILE_OTHER, BS_FILE_STAMPLESS_META);
    FLAG(fields, record->length_is_provisional);
    AMOUNT(fields, record->gone_ms);
    FLAG(fields, record->has_history);
    if (record->has_history)
        transfer_history(fields, record);
    if (!fields->is_format_1)
        transfer_record_additions(fields, record);
    fields->is_wrong |=
        record->block.length < 0 || record->meta == BS_FILE_DATA || (record->gone_ms != 0) != is_tombstone;
}

static void transfer_attachment(struct fields *fields, bs_stored_attachment *attachment)
{
    attachment->id = fields->key.id = fields->is_reading ? fields->key.id : attachment->id;
    AMOUNT(fields, attachment->written_ms);
    TEXT(fields, attachment->pool);
    TEXT(fields, attachment->name);
    TEXT(fields, attachment->class_name);
    bs_bytes bytes = transfer_string(fields, &bs_bytes_type, attachment->bytes, attachment->size);
    attachment->bytes = (const uint8_t *)bytes.data;
    attachment->size = bytes.size;
    fields->is_wrong |= attachment->name[0] == '\0';
}

static void transfer_item(struct fields *fields, bs_item *item, bs_export_summary *summary)
{
    switch (item->kind) {
    case BS_ITEM_VOLUME:
        transfer_volume(fields, &item->volume);
        fields->is_wrong |= ++summary->volumes > BS_MAX_VOLUMES;
        break;
    case BS_ITEM_DIRECTORY:
        transfer_directory(fields, &item->directory);
        summary->directories++;
        break;
    case BS_ITEM_ATTACHMENT:
        transfer_attachment(fields, &item->attachment);
        summary->attachments++;
        break;
    default:
        transfer_record(fields, &item->record, item->kind == BS_ITEM_TOMBSTONE);
        ++*(item->kind == BS_ITEM_TOMBSTONE ? &summary->tombstones : &summary->replicas);
    }
}

bs_status bs_export_codec_open(bs_export_codec *codec, bs_error *err)
{
    *codec = (bs_export_codec){ .hash = XXH3_createState() };
    if (codec->hash == NULL)
        return bs_fail_memory(err);
    XXH3_64bits_reset(codec->hash);
    BS_TRY(bs_factories_new(&codec->factories, err));
    return bs_factories_set(codec->factories, &numbers_type, NULL, err);
}

void bs_export_codec_close(bs_export_codec *codec)
{
    XXH3_freeState(codec->hash);
    bs_factories_free(codec->factories);
    bs_output_free(&codec->key);
    bs_output_free(&codec->value);
}

const char *bs_export_codec_format(const bs_sequence_header *header)
{
    if (strcmp(header->key_class, bs_block_type.class_name) != 0 ||
        strcmp(header->value_class, BS_OBJECT_CLASS) != 0)
        return NULL;
    for (size_t i = 0; i < header->metadata_count; i++)
        if (strcmp(header->metadata[i].name, BS_EXPORT_FORMAT_KEY) == 0)
            return header->metadata[i].value;
    return NULL;
}

static bs_object element(const bs_writable_type *type, void *value)
{
    return (bs_object){ BS_OBJECT_WRITABLE, WRITABLE, .as.writable = { type, value } };
}

static void encode(bs_export_codec *codec, const char *kind, struct fields *fields)
{
    bs_bytes name = { kind, strlen(kind) };
    bs_object elements[FIRST_STRING + MAX_STRINGS] = { element(&bs_text_type, &name),
                                                       element(&numbers_type, &fields->numbers) };
    size_t count = FIRST_STRING;
    for (struct string *string = fields->strings; string < fields->strings + fields->strings_done; string++)
        elements[count++] = element(string->type, &string->bytes);
    fields->numbers.count = fields->numbers_done;

    codec->key.size = codec->value.size = 0;
    bs_block_type.write(&fields->key, &codec->key);
    bs_object_write(&(bs_object){ BS_OBJECT_ARRAY, VALUE_CLASS, .as.array = { elements, count } },
                    &codec->value);
}

void bs_export_codec_encode(bs_export_codec *codec, bs_item *item)
{
    struct fields fields = { 0 };
    transfer_item(&fields, item, &codec->summary);
    encode(codec, kind_names[item->kind], &fields);
    XXH3_64bits_update(codec->hash, codec->key.data, codec->key.size);
    XXH3_64bits_update(codec->hash, codec->value.data, codec->value.size);
}

void bs_export_codec_encode_trailer(bs_export_codec *codec)
{
    const bs_export_summary *done = &codec->summary;
    int64_t count = done->volumes + done->directories + done->replicas + done->tombstones + done->attachments;
    encode(codec, TRAILER,
           &(struct fields){ .numbers.items = { count, (int64_t)XXH3_64bits_digest(codec->hash) },
                             .numbers_done = 2 });
}

static bool is_same(const bs_input *read, const bs_output *expected)
{
    return read->size == expected->size && memcmp(read->data, expected->data, read->size) == 0;
}

static bs_status check_trailer(bs_export_codec *codec, const bs_sequence_record *record, bs_error *err)
{
    bs_export_codec_encode_trailer(codec);
    if (codec->key.status != BS_OK || codec->value.status != BS_OK)
        return bs_fail_memory(err);
    return is_same(&record->key, &codec->key) && is_same(&record->value, &codec->value) ? BS_END : BS_CORRUPT;
}

static const void *value_of(const bs_object *element, const bs_writable_type *type)
{
    return element->kind == BS_OBJECT_WRITABLE && element->as.writable.type == type
               ? element->as.writable.value
               : NULL;
}

/* Gives the kind's name, or NULL for a value of another shape. `fields` borrows from `value`. */
static const char *split_value(const bs_object *value, struct fields *fields)
{
    if (value->kind != BS_OBJECT_ARRAY || value->as.array.count < FIRST_STRING ||
        value->as.array.count > FIRST_STRING + MAX_STRINGS)
        return NULL;
    const bs_object *elements = value->as.array.items;
    const bs_bytes *kind = value_of(&elements[0], &bs_text_type);
    const struct numbers *numbers = value_of(&elements[1], &numbers_type);
    if (kind == NULL || numbers == NULL)
        return NULL;
    fields->numbers = *numbers;
    for (size_t i = FIRST_STRING; i < value->as.array.count; i++) {
        const bs_writable_type *type = value_of(&elements[i], &bs_text_type) ? &bs_text_type : &bs_bytes_type;
        const bs_bytes *bytes = value_of(&elements[i], type);
        if (bytes == NULL)
            return NULL;
        fields->strings[fields->string_count++] = (struct string){ type, *bytes };
    }
    return kind->data;
}

static bs_status decode_value(bs_export_codec *codec, const bs_sequence_record *record,
                              const bs_object *value, bs_item *item, bs_error *err)
{
    struct fields fields = { .is_reading = true, .is_format_1 = codec->is_format_1 };
    const char *kind = split_value(value, &fields);
    if (kind == NULL)
        return BS_CORRUPT;
    if (strcmp(kind, TRAILER) == 0)
        return check_trailer(codec, record, err);
    while (strcmp(kind, kind_names[item->kind]) != 0)
        if (++item->kind == BS_ITEM_KINDS)
            return BS_CORRUPT;

    bs_input key = record->key;
    bs_block_type.read(&fields.key, &key);
    transfer_item(&fields, item, &codec->summary);
    XXH3_64bits_update(codec->hash, record->key.data, record->key.size);
    XXH3_64bits_update(codec->hash, record->value.data, record->value.size);
    return !fields.is_wrong && key.status == BS_OK && key.position == key.size &&
                   fields.numbers_done == fields.numbers.count && fields.strings_done == fields.string_count
               ? BS_OK
               : BS_CORRUPT;
}

bs_status bs_export_codec_decode(bs_export_codec *codec, const bs_sequence_record *record,
                                 bs_item_visitor *visit, void *payload, bs_error *err)
{
    bs_input in = record->value;
    bs_object value;
    bs_status status = bs_object_read(&in, codec->factories, NULL, &value, NULL);
    if (status != BS_OK)
        return status == BS_NO_MEMORY ? bs_fail_memory(err) : BS_CORRUPT;
    bs_item item;
    memset(&item, 0, sizeof item); /* An initializer would zero only the union's first member. */
    status = in.position == in.size ? decode_value(codec, record, &value, &item, err) : BS_CORRUPT;
    if (status == BS_OK)
        status = visit(payload, &item, err);
    bs_object_free(&value);
    return status;
}
