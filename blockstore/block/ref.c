/* Blocks as people write them, and as Hadoop prints them:
 *
 *   POOL:blk_7_1001                        most logs (ExtendedBlock)
 *   blockpool POOL block blk_7             fsck
 *   POOL blk_7_1001, .../POOL/.../blk_7    a DataNode that deletes a replica
 *   7_POOL                                 short-circuit reads and the cache (ExtendedBlockId)
 *   Block ID: 7  Block Pool ID: POOL       the NameNode's file browser
 *   "blockId":7,"blockPoolId":"POOL"       WebHDFS
 *   <block><id>7</id>, <BLOCK_ID>7<        the XML of oiv and of oev
 *   block 1073741825                       the DirectoryScanner */
#include "base/array.h"
#include "base/error.h"
#include "block/name.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\r\n"
#define OPENERS SPACES "\"'`([{<"
#define CLOSERS SPACES "\"'`)]}>"
#define AFTER_LABEL " \t\"':=>"
#define POOL_PREFIX "BP-"

enum {
    MAX_LOOK_BACK = 512 /* From a block's name to its pool, in a path. */
};

/* Where a text names a block, with its label and its pool. */
struct mention {
    const char *begin, *end;
};

/* Returns what follows `prefix`, in either case, or NULL. */
static const char *skip_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *skip_label(const char *text, const char *const *labels, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = skip_prefix(text, labels[i]);
        if (rest != NULL)
            return rest + strspn(rest, AFTER_LABEL);
    }
    return NULL;
}

static bool is_pool_character(char character)
{
    return isalnum((unsigned char)character) || character == '.' || character == ':' || character == '-';
}

static bool set_pool(bs_block_ref *ref, const char *begin, const char *end)
{
    if ((size_t)(end - begin) >= sizeof ref->pool)
        return false;
    *(char *)mempcpy(ref->pool, begin, (size_t)(end - begin)) = '\0';
    return true;
}

/* A NameNode names its pool BP-<number>-<address>-<time>. Returns what follows that, or NULL. */
static const char *parse_pool(const char *text, bs_block_ref *out)
{
    if (strncmp(text, POOL_PREFIX, strlen(POOL_PREFIX)) != 0)
        return NULL;
    const char *end = text;
    for (size_t i = 0; i <= sizeof out->pool && is_pool_character(text[i]); i++)
        if (isdigit((unsigned char)text[i]))
            end = text + i + 1;
    return end > text && set_pool(out, text, end) ? end : NULL;
}

/* Returns where the pool begins that ends at `end`, or NULL. */
static const char *parse_pool_before(const char *text, const char *end, bs_block_ref *out)
{
    const char *word = end;
    while (word > text && (size_t)(end - word) < sizeof out->pool && is_pool_character(word[-1]))
        word--;
    const char *pool = memmem(word, (size_t)(end - word), POOL_PREFIX, strlen(POOL_PREFIX));
    return pool != NULL && set_pool(out, pool, end) ? pool : NULL;
}

static void parse_pool_in_path(const char *text, const char *name, bs_block_ref *out)
{
    for (const char *at = name - 1; at > text && name - at < MAX_LOOK_BACK && *at != ' '; at--)
        if (at[-1] == '/' && parse_pool(at, out) != NULL)
            return;
}

/* Returns where the mention of the block at `name` begins. */
static const char *parse_pool_of_name(const char *text, const char *name, bs_block_ref *out)
{
    static const char *const separators[] = { ":", " block ", " " };
    if (name > text && name[-1] == '/')
        parse_pool_in_path(text, name, out);
    for (size_t i = 0; i < BS_COUNT(separators); i++) {
        size_t length = strlen(separators[i]);
        if ((size_t)(name - text) >= length && skip_prefix(name - length, separators[i]) != NULL) {
            const char *pool = parse_pool_before(text, name - length, out);
            return pool != NULL ? pool : name;
        }
    }
    return name;
}

/* In "10737l1825" and "1.07E9", the digits before the break are the id of another block. */
static bool is_broken_number(const char *rest)
{
    return (isalpha((unsigned char)rest[0]) || rest[0] == '.') && isdigit((unsigned char)rest[1]);
}

/* HDFS counts its ids up from 2^30, and once drew them at random. A smaller number is more likely a count. */
static const char *parse_large_id(const char *text, int64_t *out)
{
    const char *rest = bs_parse_java_long(text, out);
    return rest != NULL && (*out > 1 << 30 || *out < -(1 << 30)) ? rest : NULL;
}

static const char *parse_name(const char *text, bs_block_ref *out)
{
    if (strncmp(text, BS_BLOCK_PREFIX, strlen(BS_BLOCK_PREFIX)) != 0)
        return NULL;
    const char *rest = bs_parse_id_and_genstamp(text + strlen(BS_BLOCK_PREFIX), &out->id, &out->genstamp,
                                                &out->has_genstamp);
    return rest != NULL && (out->has_genstamp || !is_broken_number(rest)) ? rest : NULL;
}

static const char *parse_labelled_id(const char *text, bs_block_ref *out)
{
    static const char *const id_labels[] = { "blockid", "block id", "block_id", "block with id",
                                             "block><id" };
    static const char *const pool_labels[] = { "blockpoolid", "block pool id", "pool" };
    const char *rest = skip_label(text, id_labels, BS_COUNT(id_labels));
    if (rest != NULL)
        rest = bs_parse_java_long(rest, &out->id);
    else if ((rest = skip_prefix(text, "block ")) != NULL)
        rest = parse_large_id(rest, &out->id);
    if (rest == NULL || *rest == '_' || is_broken_number(rest))
        return NULL;
    const char *pool = skip_label(rest + strspn(rest, SPACES ",\""), pool_labels, BS_COUNT(pool_labels));
    const char *end = pool != NULL ? parse_pool(pool, out) : NULL;
    return end != NULL ? end : rest;
}

static const char *parse_id_with_pool(const char *text, bs_block_ref *out)
{
    const char *rest = bs_parse_java_long(text, &out->id);
    return rest != NULL && *rest == '_' ? parse_pool(rest + 1, out) : NULL;
}

static bool find_mention(const char *text, bs_block_ref *out, struct mention *mention)
{
    *out = (bs_block_ref){ 0 };
    for (const char *at = text; *at != '\0'; at++) {
        bool is_b = *at == 'b' || *at == 'B';
        if (!is_b && *at != '-' && !isdigit((unsigned char)*at))
            continue;
        if (is_b && (mention->end = parse_name(at, out)) != NULL) {
            mention->begin = parse_pool_of_name(text, at, out);
            return true;
        }
        out->genstamp = 0;
        out->has_genstamp = false;
        if (at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '_' || (!is_b && at[-1] == '-')))
            continue;
        mention->begin = at;
        if ((mention->end = is_b ? parse_labelled_id(at, out) : parse_id_with_pool(at, out)) != NULL)
            return true;
    }
    return false;
}

const char *bs_block_ref_find(const char *text, bs_block_ref *out)
{
    struct mention mention;
    return find_mention(text, out, &mention) ? mention.end : NULL;
}

/* One mark at most: "blk_107..." has been cut short, and "7.." is a range. */
static bool is_punctuation(const char *text)
{
    text += strspn(text, CLOSERS);
    text += *text != '\0' && strchr(".,;:!?", *text) != NULL;
    return text[strspn(text, CLOSERS)] == '\0';
}

static const char *skip_meta_extension(const char *text)
{
    return strncmp(text, BS_META_EXTENSION, strlen(BS_META_EXTENSION)) == 0 ? text + strlen(BS_META_EXTENSION)
                                                                            : text;
}

/* Whether the text is one block and no more, but for words before it and punctuation around it. Any other
 * digit could be a part of the id or of the pool. */
static bool parse_phrase(const char *text, bs_block_ref *out)
{
    static const char *const end_tags[] = { "</id>", "</block_id>" };
    struct mention mention;
    if (!find_mention(text, out, &mention)) {
        const char *start = text + strspn(text, OPENERS), *in_element = skip_prefix(start, "id>");
        mention =
            (struct mention){ start, parse_large_id(in_element != NULL ? in_element : start, &out->id) };
    }
    if (mention.end == NULL || strcspn(text, "0123456789") < (size_t)(mention.begin - text) ||
        (mention.begin > text && strchr(OPENERS "=", mention.begin[-1]) == NULL))
        return false;
    const char *after_tag = skip_label(mention.end, end_tags, BS_COUNT(end_tags));
    return is_punctuation(after_tag != NULL ? after_tag : skip_meta_extension(mention.end));
}

/* [POOL:][blk_]ID[_GENSTAMP][.meta], where the pool need not be a NameNode's. */
static bool parse_plain(const char *text, const char *colon, bs_block_ref *out)
{
    *out = (bs_block_ref){ 0 };
    const char *rest = colon != NULL ? colon + 1 : text;
    if (strncmp(rest, BS_BLOCK_PREFIX, strlen(BS_BLOCK_PREFIX)) == 0)
        rest += strlen(BS_BLOCK_PREFIX);
    rest = bs_parse_id_and_genstamp(rest, &out->id, &out->genstamp, &out->has_genstamp);
    return rest != NULL && *skip_meta_extension(rest) == '\0' &&
           (colon == NULL || set_pool(out, text, colon));
}

bs_status bs_block_ref_parse(const char *text, bs_block_ref *out, bs_error *err)
{
    const char *colon = strrchr(text, ':');
    bool is_plain = parse_plain(text, colon, out);
    if (is_plain && strpbrk(out->pool, OPENERS "=") == NULL &&
        (colon == NULL || strstr(colon, BS_BLOCK_PREFIX) != NULL))
        return BS_OK;
    /* What stands before the colon may be a label, as in "blockId:7". */
    bs_block_ref phrase;
    bool has_words_before_pool =
        is_plain && strpbrk(out->pool, OPENERS "=") != NULL && strstr(out->pool, POOL_PREFIX) != NULL;
    if (parse_phrase(text, &phrase))
        *out = phrase;
    else if (!is_plain || has_words_before_pool)
        return bs_fail_hint(err, BS_INVALID,
                            "write a block as 1073741825, blk_1073741825, blk_1073741825_1001 or "
                            "POOL:blk_1073741825_1001; ids are signed 64-bit numbers",
                            "'%.300s' does not name a block", text);
    return BS_OK;
}

/* Java writes a space in a URI as %20. */
static void decode_uri(const char *text, char *out)
{
    for (; *text != '\0'; text++) {
        bool is_escape = *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        long byte = is_escape ? strtol((char[]){ text[1], text[2], '\0' }, NULL, 16) : 0;
        *out++ = (char)(byte != 0 ? byte : *text);
        text += byte != 0 ? 2 : 0;
    }
    *out = '\0';
}

void bs_block_path_clean(const char *text, char out[PATH_MAX])
{
    const char *start = text + strspn(text, OPENERS);
    if (strlen(text) >= PATH_MAX)
        out[0] = '\0';
    else if (skip_prefix(start, "file:/") != NULL)
        decode_uri(start + strlen(skip_prefix(start, "file:///") != NULL ? "file://" : "file:"), out);
    else
        stpcpy(out, *start == '/' ? start : text);

    const char *slash = strrchr(out, '/');
    const char *end = slash != NULL ? parse_name(slash + 1, &(bs_block_ref){ 0 }) : NULL;
    if (end != NULL && is_punctuation(end = skip_meta_extension(end)))
        out[end - out] = '\0';
}
