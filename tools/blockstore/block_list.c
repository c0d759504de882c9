#include "block_list.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define SEPARATORS " \t,;|\"'[](){}"

enum {
    MAX_LINE_SIZE = 16 << 20,
    MAX_BATCH = 128 << 10,
    PAUSE_MS = 50,      /* After this long with no input, the blocks so far are visited. */
    MAX_WAIT_MS = 1000, /* Input that never pauses holds a block back no longer than this. */
};

struct reading {
    struct cli *cli;
    block_visitor *visit;
    void *payload;
    bs_output names; /* Of the blocks that wait to be visited, each with its NUL. */
    size_t name_count;
    int64_t first_name_ms;
    unsigned char input[16384];
    size_t input_position, input_size;
    void *seen; /* A tsearch() tree of struct mention. */
    bs_output line;
    int64_t line_number;
    char delimiter; /* Of a table, once a header has named an id column; or else 0. */
    size_t id_column;
    bool has_bare_ids;              /* Then it is a list, where a line that gives nothing is a surprise. */
    int64_t skipped, first_skipped; /* Lines with digits and no block. */
    /* The NameNode's file browser, and JSON or XML that is indented, spread a block over several lines. */
    bs_block_ref last;   /* The last block of the line before, */
    bool waits_for_pool; /* which is not visited until the next line has been seen. */
    bool is_in_block_element;
};

struct mention {
    int64_t id;
    char pool[];
};

/* A mention with no pool is the same block as one with any. */
static int compare_mentions(const void *left_mention, const void *right_mention)
{
    const struct mention *left = left_mention, *right = right_mention;
    if (left->id != right->id)
        return left->id < right->id ? -1 : 1;
    return left->pool[0] != '\0' && right->pool[0] != '\0' ? strcmp(left->pool, right->pool) : 0;
}

static bs_status visit_batch(struct reading *reading)
{
    size_t count = reading->name_count;
    if (count == 0)
        return BS_OK;
    TRY(bs_output_check(&reading->names, "a list of blocks", &reading->cli->err));
    const char **names = calloc(count, sizeof *names), *next = (const char *)reading->names.data;
    if (names == NULL)
        return out_of_memory(reading->cli);
    for (size_t i = 0; i < count; next += strlen(next) + 1)
        names[i++] = next;
    bs_status status = reading->visit(reading->payload, names, count);
    free((void *)names);
    reading->names.size = reading->name_count = 0;
    return status;
}

static bs_status add_to_batch(struct reading *reading, const bs_block_ref *block)
{
    char name[BS_BLOCK_NAME_SIZE];
    if (block->has_genstamp)
        bs_block_text(&(bs_block){ .id = block->id, .genstamp = block->genstamp }, name);
    else
        bs_block_data_name(block->id, name);
    bs_write_format(&reading->names, "%s%s%s", block->pool, block->pool[0] != '\0' ? ":" : "", name);
    bs_write_u8(&reading->names, '\0');
    if (reading->name_count == 0)
        reading->first_name_ms = now_ms();
    return ++reading->name_count < MAX_BATCH ? BS_OK : visit_batch(reading);
}

static bs_status visit_once(struct reading *reading, const bs_block_ref *block)
{
    size_t pool_size = strlen(block->pool) + 1;
    struct mention *mention = malloc(sizeof *mention + pool_size), **held = NULL;
    if (mention != NULL) {
        mention->id = block->id;
        memcpy(mention->pool, block->pool, pool_size);
        held = tsearch(mention, &reading->seen, compare_mentions);
    }
    if (held != NULL && *held == mention)
        return add_to_batch(reading, block);
    free(mention);
    return held != NULL ? BS_OK : out_of_memory(reading->cli);
}

/* Cuts the next cell off *rest, less its padding and quotes. NULL after the last. */
static char *next_cell(char **rest, char delimiter)
{
    if (*rest == NULL)
        return NULL;
    char *cell = *rest + strspn(*rest, " "), *end = cell;
    for (bool is_quoted = false; *end != '\0' && (is_quoted || *end != delimiter); end++)
        is_quoted ^= *end == '"';
    *rest = *end != '\0' ? end + 1 : NULL;
    cell += strspn(cell, "\"'");
    while (end > cell && strchr(" \"'", end[-1]) != NULL)
        end--;
    *end = '\0';
    return cell;
}

/* With only spaces between its words, a line is a header only if it begins with the name, as dump's does. */
static void find_id_column(struct reading *reading, char *line)
{
    static const char *const names[] = { "id", "block_id", "blockid", "block id" };
    const char *found = strpbrk(line, ",;\t|");
    char delimiter = *(found != NULL ? found : " "), *cell;
    for (size_t column = 0; (found != NULL || column == 0) && (cell = next_cell(&line, delimiter)) != NULL;
         column++)
        for (size_t i = 0; i < COUNT(names); i++)
            if (strcasecmp(cell, names[i]) == 0) {
                reading->delimiter = delimiter;
                reading->id_column = column;
            }
}

static void skip_line(struct reading *reading)
{
    if (reading->skipped++ == 0)
        reading->first_skipped = reading->line_number;
}

static bs_status visit_id(struct reading *reading, char *word)
{
    bs_block_ref block;
    char *point = word != NULL ? strchr(word, '.') : NULL;
    if (point != NULL && strcmp(point, ".0") == 0) /* As a data frame writes a whole number. */
        *point = '\0';
    if (word == NULL || bs_block_ref_parse(word, &block, NULL) != BS_OK) {
        skip_line(reading);
        return BS_OK;
    }
    reading->has_bare_ids = true;
    return visit_once(reading, &block);
}

/* `line` is the one after that of the block, or "". */
static bs_status visit_last(struct reading *reading, const char *line, bool *has_used_line)
{
    if (!reading->waits_for_pool)
        return BS_OK;
    reading->waits_for_pool = false;
    if (strstr(line, "BP-") != NULL && bs_block_ref_find(line, &(bs_block_ref){ 0 }) == NULL) {
        char joined[2 * sizeof reading->last.pool];
        bs_block_ref block;
        snprintf(joined, sizeof joined, "blockId=0 %s", line);
        *has_used_line = bs_block_ref_find(joined, &block) != NULL && block.pool[0] != '\0';
        memcpy(reading->last.pool, block.pool, sizeof block.pool);
    }
    return visit_once(reading, &reading->last);
}

static bs_status visit_waiting(struct reading *reading)
{
    TRY(visit_last(reading, "", &(bool){ false }));
    return visit_batch(reading);
}

static bs_status visit_mentions(struct reading *reading, const char *line)
{
    bs_block_ref block;
    for (const char *rest = line; (rest = bs_block_ref_find(rest, &block)) != NULL;) {
        TRY(visit_last(reading, "", &(bool){ false }));
        reading->last = block;
        reading->waits_for_pool = block.pool[0] == '\0';
        TRY(reading->waits_for_pool ? BS_OK : visit_once(reading, &block));
    }
    return BS_OK;
}

/* A bare number is a block only in a table's id column, or on a line that holds nothing else. */
static bs_status visit_line(struct reading *reading, char *line)
{
    bs_block_ref block;
    char *word = line + strspn(line, " \t");
    if (*word == '\0')
        return BS_OK;
    bool is_pool = false, is_id_element = reading->is_in_block_element && strncmp(word, "<id>", 4) == 0;
    reading->is_in_block_element = strcmp(word, "<block>") == 0;
    TRY(visit_last(reading, word, &is_pool));
    if (is_pool)
        return BS_OK;

    if (strpbrk(line, DIGITS) == NULL) {
        find_id_column(reading, line);
    } else if (is_id_element && bs_block_ref_parse(word, &block, NULL) == BS_OK) {
        return visit_once(reading, &block);
    } else if (bs_block_ref_find(line, &block) != NULL) {
        return visit_mentions(reading, line);
    } else if (reading->delimiter != '\0') {
        for (size_t i = 0; i < reading->id_column; i++)
            next_cell(&line, reading->delimiter);
        return visit_id(reading, next_cell(&line, reading->delimiter));
    } else if (line[strspn(line, "-" DIGITS SEPARATORS)] == '\0') {
        while ((word = strsep(&line, SEPARATORS)) != NULL)
            if (strpbrk(word, DIGITS) != NULL)
                TRY(visit_id(reading, word));
    } else {
        skip_line(reading);
    }
    return BS_OK;
}

/* A log that is being followed may pause for hours, or never, and its blocks so far must not wait. */
static bs_status read_byte(struct reading *reading, int *out)
{
    if (reading->input_position == reading->input_size) {
        if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, PAUSE_MS) == 0) {
            TRY(visit_waiting(reading));
            output_flush(&reading->cli->out, NULL);
        } else if (reading->name_count > 0 && now_ms() - reading->first_name_ms >= MAX_WAIT_MS) {
            TRY(visit_batch(reading));
            output_flush(&reading->cli->out, NULL);
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, reading->input, sizeof reading->input));
        if (got < 0)
            return bs_error_set(&reading->cli->err, BS_IO, errno, "cannot read stdin");
        reading->input_position = 0;
        reading->input_size = (size_t)got;
    }
    *out = reading->input_size > 0 ? reading->input[reading->input_position++] : EOF;
    return BS_OK;
}

/* Block names are ASCII. Without its other bytes and NULs, text reads the same in UTF-8 and UTF-16. */
static bs_status read_lines(struct reading *reading)
{
    bs_output *line = &reading->line;
    for (int byte = 0, last = 0, size = 0; byte != EOF && !output_has_failed(&reading->cli->out);) {
        last = byte != '\0' ? byte : last;
        TRY(read_byte(reading, &byte));
        if (++size > MAX_LINE_SIZE)
            return usage_error(reading->cli, "stdin has a line of over 16 MiB, so it is not a log or a list");
        if (byte == '\0' || (byte == '\n' && last == '\r'))
            continue;
        if (byte != '\n' && byte != '\r' && byte != EOF) {
            bs_write_u8(line, byte < 0x80 ? (uint8_t)byte : ' ');
            continue;
        }
        bs_write_u8(line, '\0');
        reading->line_number++;
        TRY(bs_output_check(line, "a line", &reading->cli->err));
        TRY(visit_line(reading, (char *)line->data));
        line->size = 0;
        size = 0;
    }
    return visit_waiting(reading);
}

static bs_status account_for_lines(const struct reading *reading)
{
    bs_error *err = &reading->cli->err;
    if (reading->seen == NULL)
        bs_error_set(err, BS_INVALID, 0, "stdin names no block");
    else if (reading->has_bare_ids && reading->skipped > 0)
        bs_error_set(err, BS_INVALID, 0,
                     "line %" PRId64 " of stdin has digits but no block id, and was skipped (%" PRId64
                     " in all)",
                     reading->first_skipped, reading->skipped);
    else
        return BS_OK;
    bs_error_hint(err, "write names such as blk_1073741825, or whole numbers alone on their lines or in a "
                       "column headed 'id'");
    if (reading->seen == NULL)
        return BS_INVALID;
    print_error(err);
    return BS_OK;
}

static bs_status read_block_list(struct cli *cli, block_visitor *visit, void *payload)
{
    struct reading reading = { cli, visit, payload };
    bs_status status = read_lines(&reading);
    if (status == BS_OK && !output_has_failed(&cli->out))
        status = account_for_lines(&reading);
    tdestroy(reading.seen, free);
    bs_output_free(&reading.line);
    bs_output_free(&reading.names);
    return status;
}

bs_status visit_named_blocks(struct cli *cli, const char *const *names, size_t count, block_visitor *visit,
                             void *payload)
{
    size_t first = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], "-") == 0) {
            TRY(i > first ? visit(payload, names + first, i - first) : BS_OK);
            TRY(read_block_list(cli, visit, payload));
            first = i + 1;
        }
    return count > first ? visit(payload, names + first, count - first) : BS_OK;
}
