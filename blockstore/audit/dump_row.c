/* YAJL parses a dump's first line, and any unusual one. Nearly all others have the same keys as the line
 * before, and neither escapes nor nested values. parse_like_last() takes those about three times as fast. */
#include "audit/dump_row.h"

#include "base/array.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* In the order in which a dump has them. Those up to DIGEST must be there. */
enum field {
    ID,
    NAME,
    GENSTAMP,
    LENGTH,
    POOL,
    GROUP,
    GROUP_INDEX,
    STATE,
    NODE,
    VOLUME,
    PATH,
    VERDICT,
    DIGEST,
    SIGNATURE,
    DENIED,
    GONE,
    HOST,
    DUMP_ROWS,
    FIELDS
};

enum type {
    NULL_VALUE = 1,
    NUMBER = 2,
    TEXT = 4,
    OTHER = 8
};

#define FIELD(name, types)                                                                                   \
    {                                                                                                        \
        { name, sizeof(name) - 1 }, types                                                                    \
    }

static const struct {
    bs_span name;
    unsigned types;
} fields[FIELDS] = {
    [ID] = FIELD("id", NUMBER),
    [NAME] = FIELD("name", TEXT),
    [GENSTAMP] = FIELD("genstamp", NUMBER | NULL_VALUE),
    [LENGTH] = FIELD("length", NUMBER),
    [POOL] = FIELD("pool", TEXT | NULL_VALUE),
    [GROUP] = FIELD("group", NUMBER | NULL_VALUE),
    [GROUP_INDEX] = FIELD("group_index", NUMBER | NULL_VALUE),
    [STATE] = FIELD("state", TEXT),
    [NODE] = FIELD("node", TEXT),
    [VOLUME] = FIELD("volume", TEXT | NULL_VALUE),
    [PATH] = FIELD("path", TEXT | NULL_VALUE),
    [VERDICT] = FIELD("verdict", TEXT | NULL_VALUE),
    [DIGEST] = FIELD("digest", TEXT | NULL_VALUE),
    [SIGNATURE] = FIELD("signature", TEXT | NULL_VALUE),
    [DENIED] = FIELD("denied", TEXT | NULL_VALUE),
    [GONE] = FIELD("gone", NULL_VALUE), /* A tombstone is no replica. */
    [HOST] = FIELD("host", TEXT | NULL_VALUE),
    [DUMP_ROWS] = FIELD("dump_rows", NUMBER | NULL_VALUE),
};

enum {
    MAX_KEYS = 32
};

struct key {
    char text[24]; /* With its quotes. */
    unsigned size;
    enum field field;
};

/* What has been found in a line so far. */
struct progress {
    enum field field; /* Whose value is due; FIELDS for an unknown one. */
    enum field wrong; /* The field that stopped the parser; or FIELDS. */
    int depth, objects;
    unsigned seen;
    bs_span values[FIELDS];
    size_t unescaped_size;
};

struct bs_row_parser {
    yajl_handle yajl;
    const bs_line *line;
    struct progress found;
    size_t key_count; /* Of the last line that YAJL parsed. Above MAX_KEYS if they did not fit. */
    struct key keys[MAX_KEYS];
    char unescaped[BS_LINE_ROOM];
};

static bool is_equal(bs_span left, bs_span right)
{
    return left.start != NULL && right.start != NULL && left.size == right.size &&
           memcmp(left.start, right.start, left.size) == 0;
}

static inline int take_value(bs_row_parser *parser, enum type type, const char *start, size_t size)
{
    enum field field = parser->found.field;
    if (parser->found.depth != 1 || field == FIELDS)
        return parser->found.depth > 0;
    if (!(fields[field].types & type) || (parser->found.seen & 1U << field)) {
        parser->found.wrong = field;
        return false;
    }
    parser->found.seen |= 1U << field;
    parser->found.values[field] = (bs_span){ start, size };
    return true;
}

static int on_null(void *parser)
{
    return take_value(parser, NULL_VALUE, NULL, 0);
}

static int on_boolean(void *parser, int value)
{
    (void)value;
    return take_value(parser, OTHER, NULL, 0);
}

static int on_number(void *parser, const char *text, size_t size)
{
    return take_value(parser, NUMBER, text, size);
}

/* YAJL points into the line, unless the string has an escape. */
static bool is_in_line(const bs_row_parser *parser, const unsigned char *text)
{
    return (uintptr_t)text - (uintptr_t)parser->line->text < parser->line->size;
}

static int on_string(void *payload, const unsigned char *text, size_t size)
{
    bs_row_parser *parser = payload;
    if (!is_in_line(parser, text) && parser->found.field != FIELDS) {
        if (memchr(text, '\0', size) != NULL)
            return take_value(parser, OTHER, NULL, 0);
        text = memcpy(parser->unescaped + parser->found.unescaped_size, text, size);
        parser->found.unescaped_size += size;
    }
    return take_value(parser, TEXT, (const char *)text, size);
}

static int on_key(void *payload, const unsigned char *text, size_t size)
{
    bs_row_parser *parser = payload;
    enum field field = 0;
    while (field < FIELDS && !is_equal(fields[field].name, (bs_span){ (const char *)text, size }))
        field++;
    parser->found.field = field;
    if (parser->found.depth != 1 || parser->key_count++ >= MAX_KEYS)
        return true;
    struct key *key = &parser->keys[parser->key_count - 1];
    if (is_in_line(parser, text) && size + 2 <= sizeof key->text) {
        *key = (struct key){ .size = (unsigned)size + 2, .field = field };
        memcpy(key->text, text - 1, key->size);
    } else {
        parser->key_count = MAX_KEYS + 1;
    }
    return true;
}

static int on_array(void *payload)
{
    bs_row_parser *parser = payload;
    return take_value(parser, OTHER, NULL, 0) && ++parser->found.depth;
}

static int on_object(void *payload)
{
    bs_row_parser *parser = payload;
    return parser->found.depth > 0 ? on_array(parser) : ++parser->found.objects == 1 && ++parser->found.depth;
}

static int on_end(void *payload)
{
    ((bs_row_parser *)payload)->found.depth--;
    return true;
}

bs_row_parser *bs_row_parser_new(void)
{
    static const yajl_callbacks callbacks = { on_null,   on_boolean, NULL,   NULL,     on_number, on_string,
                                              on_object, on_key,     on_end, on_array, on_end };
    bs_row_parser *parser = malloc(sizeof *parser);
    if (parser == NULL)
        return NULL;
    parser->key_count = 0;
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1); /* Text is escaped where it is written. */
    return parser;
}

void bs_row_parser_free(bs_row_parser *parser)
{
    if (parser != NULL)
        yajl_free(parser->yajl);
    free(parser);
}

/* Leaves *out alone for null. */
static bool read_number(bs_span text, bool is_signed, int64_t *out)
{
    const char *next = text.start;
    return next == NULL || (bs_take_number(&next, is_signed, out) && next == text.start + text.size);
}

static bool is_word(bs_span text, const char *word)
{
    return is_equal(text, (bs_span){ word, strlen(word) });
}

static bool read_state(bs_span text, bs_state *out)
{
    for (*out = BS_STATE_FINALIZED; *out <= BS_STATE_TEMPORARY; ++*out)
        if (is_word(text, bs_state_name(*out)))
            return true;
    return false;
}

static bool read_verdict(bs_span text, bs_verdict *out)
{
    *out = text.start != NULL ? BS_VERDICT_OK : BS_VERDICT_NONE;
    while (bs_verdict_name(*out) != NULL && !is_word(text, bs_verdict_name(*out)))
        ++*out;
    return *out == BS_VERDICT_NONE || bs_verdict_name(*out) != NULL;
}

static bool read_signature(bs_span text, uint8_t out[BS_PARITY_SIGNATURE_SIZE])
{
    static const uint8_t digit_plus_one[256] = { ['0'] = 1, 2,  3,          4,  5,  6,  7,  8,
                                                 9,         10, ['a'] = 11, 12, 13, 14, 15, 16 };
    bool is_hex = text.size == 2 * BS_PARITY_SIGNATURE_SIZE;
    for (size_t i = 0; is_hex && i < BS_PARITY_SIGNATURE_SIZE; i++) {
        unsigned high = digit_plus_one[(uint8_t)text.start[2 * i]] - 1U,
                 low = digit_plus_one[(uint8_t)text.start[2 * i + 1]] - 1U;
        is_hex = (high | low) < 16;
        out[i] = (uint8_t)(high << 4 | low);
    }
    return is_hex;
}

/* A reader that rounds 64-bit numbers, such as jq, leaves an id that is not the name's. */
static bool is_name_of(bs_span name, bs_span id)
{
    size_t prefix = strlen(BS_BLOCK_PREFIX);
    return name.size > prefix && memcmp(name.start, BS_BLOCK_PREFIX, prefix) == 0 &&
           is_equal((bs_span){ name.start + prefix, name.size - prefix }, id);
}

/* Returns the first field that is absent or wrong, or FIELDS. */
static enum field read_row(const bs_row_parser *parser, bs_dump_row *row)
{
    const bs_span *values = parser->found.values;
    enum field absent = (enum field)__builtin_ctz(~parser->found.seen);
    if (absent <= DIGEST)
        return absent;
    *row = (bs_dump_row){ .genstamp = -1,
                          .name = values[NAME],
                          .pool = values[POOL],
                          .node = values[NODE],
                          .host = values[HOST],
                          .volume = values[VOLUME],
                          .path = values[PATH],
                          .digest = values[DIGEST],
                          .is_denied = values[DENIED].start != NULL,
                          .has_signature = values[SIGNATURE].start != NULL,
                          .has_dump_rows = parser->found.seen & 1U << DUMP_ROWS };
    int64_t group = 0, member = -1;
    if (!read_number(values[ID], true, &row->id) || !is_name_of(row->name, values[ID]))
        return ID;
    if (!read_number(values[GENSTAMP], false, &row->genstamp))
        return GENSTAMP;
    if (!read_number(values[LENGTH], false, &row->length))
        return LENGTH;
    if (!read_number(values[GROUP_INDEX], false, &member) || (member >= 0) != (values[GROUP].start != NULL))
        return GROUP_INDEX;
    if (!read_number(values[GROUP], true, &group) ||
        (member >= 0 && (member != (row->id & (BS_GROUP_SIZE - 1)) || group != row->id - member)))
        return GROUP;
    row->member = (int)member;
    return !read_state(values[STATE], &row->state)                                    ? STATE
           : !read_verdict(values[VERDICT], &row->verdict)                            ? VERDICT
           : row->has_signature && !read_signature(values[SIGNATURE], row->signature) ? SIGNATURE
           : !read_number(values[DUMP_ROWS], false, &row->dump_rows)                  ? DUMP_ROWS
                                                                                      : FIELDS;
}

/* Takes a string, a whole number or null. Returns what follows it, or NULL for anything else. */
static const char *take_plain_value(bs_row_parser *parser, const char *start)
{
    const char *end = start + (*start == '-');
    if (*start == '"') {
        end = strchr(++start, '"');
        return end != NULL && take_value(parser, TEXT, start, (size_t)(end - start)) ? end + 1 : NULL;
    }
    if (*start == 'n')
        return start[1] == 'u' && start[2] == 'l' && start[3] == 'l' && on_null(parser) ? start + 4 : NULL;
    if (*end < '0' || *end > '9')
        return NULL;
    for (bool is_zero = *end++ == '0'; !is_zero && *end >= '0' && *end <= '9';)
        end++;
    return on_number(parser, start, (size_t)(end - start)) ? end : NULL;
}

/* Other writers of JSON put a space after a comma or a colon. */
static bool take_mark(const char **next, char mark)
{
    if (**next != mark)
        return false;
    *next += (*next)[1] == ' ' ? 2 : 1;
    return true;
}

/* Compares the start and the end, which overlap. A memcmp() of a size that is not constant would be a call.
 */
static bool is_key(const char *text, const struct key *key)
{
    size_t size = key->size;
    if (size >= 8 && size <= 16)
        return memcmp(text, key->text, 8) == 0 && memcmp(text + size - 8, key->text + size - 8, 8) == 0;
    if (size >= 4 && size <= 8)
        return memcmp(text, key->text, 4) == 0 && memcmp(text + size - 4, key->text + size - 4, 4) == 0;
    return memcmp(text, key->text, size) == 0;
}

static bool parse_like_last(bs_row_parser *parser)
{
    const char *next = parser->line->text, *end = next + parser->line->size;
    if (parser->key_count == 0 || parser->key_count > MAX_KEYS ||
        memchr(next, '\\', parser->line->size) != NULL)
        return false;
    parser->found = (struct progress){ .wrong = FIELDS, .depth = 1 };
    for (const struct key *key = parser->keys; key < parser->keys + parser->key_count; key++) {
        parser->found.field = key->field;
        if (!take_mark(&next, key == parser->keys ? '{' : ',') || end - next < key->size ||
            !is_key(next, key))
            return false;
        next += key->size;
        if (!take_mark(&next, ':') || (next = take_plain_value(parser, next)) == NULL)
            return false;
    }
    return next + 1 == end && *next == '}';
}

static bs_status parse_with_yajl(bs_row_parser *parser, bs_line *line, bs_error *err)
{
    parser->found = (struct progress){ .wrong = FIELDS };
    parser->key_count = 0;
    line->text[line->size] = '\n'; /* So that no token runs on into the next line. */
    yajl_status status = yajl_parse(parser->yajl, (const unsigned char *)line->text, line->size + 1);
    line->text[line->size] = '\0';
    if (parser->found.wrong == FIELDS && (status != yajl_status_ok || parser->found.depth != 0))
        return bs_line_refuse(line, "it is cut, or is not one JSON object", BS_DUMP_HINT, err);
    return parser->found.objects > 0 ? BS_OK : BS_END;
}

bs_status bs_row_parse(bs_row_parser *parser, bs_line *line, bs_dump_row *out, bs_error *err)
{
    parser->line = line;
    if (!parse_like_last(parser))
        BS_TRY(parse_with_yajl(parser, line, err));
    if (parser->found.wrong == FIELDS && (parser->found.wrong = read_row(parser, out)) == FIELDS)
        return BS_OK;
    char reason[80];
    snprintf(reason, sizeof reason, "the field `%s` is absent or has a wrong value",
             fields[parser->found.wrong].name.start);
    return bs_line_refuse(line, reason, BS_DUMP_HINT, err);
}
