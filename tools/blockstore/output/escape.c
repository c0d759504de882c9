#include "output/escape.h"

#include "output/append.h"
#include "output/text.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

/* A spreadsheet would run such a cell. */
static inline bool starts_formula(const char *text)
{
    return text[0] == '=' || text[0] == '+' || text[0] == '-' || text[0] == '@';
}

static void escape_for_json(struct output *out, bs_output *to, const char *text)
{
    out->scratch.size = 0;
    write_printable(&out->scratch, text, true);
    json_t *string = json_stringn(out->scratch.size > 0 ? (char *)out->scratch.data : "", out->scratch.size);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    if (quoted != NULL)
        append(to, quoted + 1, strlen(quoted) - 2);
    else
        bs_output_fail(to, BS_NO_MEMORY, "out of memory");
    free(quoted);
    json_decref(string);
}

static void escape_for_csv(struct output *out, bs_output *to, const char *text)
{
    out->scratch.size = 0;
    write_printable(&out->scratch, text, false);
    if (starts_formula(text))
        bs_write_u8(to, '\'');
    for (size_t i = 0; i < out->scratch.size; i++) {
        if (out->scratch.data[i] == '"')
            bs_write_u8(to, '"');
        bs_write_u8(to, out->scratch.data[i]);
    }
}

size_t plain_length(const char *text)
{
    static bool is_plain[UINT8_MAX + 1]; /* strspn() would fill such a table in every call. */
    if (!is_plain[' '])
        for (int byte = ' '; byte <= '~'; byte++)
            is_plain[byte] = strchr("\",;\\", byte) == NULL;
    size_t length = 0;
    while (is_plain[(uint8_t)text[length]])
        length++;
    return text[length] == '\0' && !starts_formula(text) ? length : 0;
}

void escape(struct output *out, bs_output *to, const char *text)
{
    size_t length = plain_length(text);
    out->has_odd_text |= length == 0;
    if (length > 0)
        append(to, text, length);
    else if (out->format == FORMAT_JSON)
        escape_for_json(out, to, text);
    else if (out->format == FORMAT_CSV)
        escape_for_csv(out, to, text);
    else
        write_printable(to, text, false);
}

struct escaped output_escape(struct output *out, const char *text)
{
    bs_output escaped = { 0 };
    if (text == NULL)
        return (struct escaped){ 0 };
    escape(out, &escaped, text);
    bs_write_u8(&escaped, '\0');
    /* A dump keeps a hundred thousand of these, and the buffer has a kilobyte to spare. */
    char *copy = escaped.status == BS_OK ? strdup((char *)escaped.data) : NULL;
    size_t size = escaped.size - 1;
    bs_output_free(&escaped);
    if (copy == NULL) {
        out->errnum = ENOMEM;
        return (struct escaped){ 0 };
    }
    bool needs_quotes =
        out->format == FORMAT_JSON || (out->format == FORMAT_CSV && strpbrk(text, ",;\"") != NULL);
    return (struct escaped){ copy, size, needs_quotes };
}
