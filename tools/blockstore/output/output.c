#include "output/output.h"

#include "output/append.h"
#include "output/escape.h"
#include "output/table.h"
#include "output/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FLUSH_SIZE = 1 << 16,
    ROWS_TO_ALIGN = 1000,
    MIN_KEY_WIDTH = 13, /* In a vertical table. */
};

static void drain(struct output *out)
{
    for (size_t done = 0; done < out->pending.size && out->errnum == 0;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(STDOUT_FILENO, out->pending.data + done, out->pending.size - done));
        if (written < 0)
            out->errnum = errno;
        else
            done += (size_t)written;
    }
    out->pending.size = 0;
}

static void drain_if_full(struct output *out)
{
    if (out->pending.size >= FLUSH_SIZE)
        drain(out);
}

/* Gives where the value goes. */
static inline bs_output *start_cell(struct output *out)
{
    if (is_aligned(out))
        return &out->cells;
    if (out->format == FORMAT_TABLE && out->column == 0 && out->rows > 0)
        bs_write_u8(&out->pending, '\n');
    append_piece(&out->pending, out->layout[out->column].key, out->layout[out->column].key_size);
    return is_on_screen(out) ? &out->cells : &out->pending;
}

static void end_row(struct output *out)
{
    out->column = 0;
    out->rows++;
    if (out->format == FORMAT_JSON)
        put(&out->pending, "}\n");
    else if (out->format == FORMAT_CSV)
        put(&out->pending, "\n");
    else if (out->rows % ROWS_TO_ALIGN == 0)
        table_write_rows(out);
    drain_if_full(out);
}

static inline void next_column(struct output *out)
{
    if (++out->column == out->columns)
        end_row(out);
}

/* Out of line, so that end_cell() stays small enough to be inlined. */
__attribute__((noinline)) static void end_table_cell(struct output *out)
{
    if (is_aligned(out)) {
        table_measure_cell(out);
        return;
    }
    if (is_on_screen(out) && out->cells.size > 0)
        terminal_wrap(&out->pending, &out->terminal, (const char *)out->cells.data, out->cells.size,
                      (struct margins){ out->layout[out->column].key_size, out->key_width });
    out->cells.size = 0;
    put(&out->pending, "\n");
}

static inline void end_cell(struct output *out)
{
    if (out->format == FORMAT_TABLE)
        end_table_cell(out);
    next_column(out);
}

void output_start(struct output *out, const char *const *names, size_t columns)
{
    table_write_rows(out);
    out->columns = columns;
    out->rows = 0;
    out->optional_count = 0;
    out->header = 0;
    out->key_width = MIN_KEY_WIDTH;
    for (size_t i = 0; i < columns; i++)
        if (strlen(names[i]) >= out->key_width)
            out->key_width = strlen(names[i]) + 1;
    for (size_t i = 0; i < columns; i++) {
        struct column *column = &out->layout[i];
        *column = (struct column){ 0 };
        if (out->format == FORMAT_JSON)
            snprintf(column->key, sizeof column->key, "%c\"%s\":", i == 0 ? '{' : ',', names[i]);
        else if (out->format == FORMAT_CSV)
            snprintf(column->key, sizeof column->key, "%s", i == 0 ? "" : ",");
        else
            snprintf(column->key, sizeof column->key, out->is_vertical ? "%-*s " : "%-*s",
                     out->is_vertical ? (int)out->key_width - 1 : 0, names[i]);
        column->width = column->key_size = strlen(column->key);
    }
    bool has_header_row = out->format == FORMAT_CSV || (is_aligned(out) && !is_on_screen(out));
    for (size_t i = 0; i < columns && has_header_row; i++)
        output_word(out, names[i]);
}

void output_drop_empty_table(struct output *out)
{
    if (is_on_screen(out) && out->rows == 0 && out->column == 0)
        out->columns = 0;
}

void output_null(struct output *out)
{
    if (out->format == FORMAT_TABLE && out->is_vertical) {
        next_column(out);
        return;
    }
    bs_output *to = start_cell(out);
    if (out->format == FORMAT_JSON)
        put(to, "null");
    else if (out->format == FORMAT_TABLE)
        put(to, "-");
    end_cell(out);
}

static size_t count_digits(uint64_t number)
{
    size_t count = 1;
    for (; number >= 100000000; number /= 100000000)
        count += 8;
    if (number >= 10000)
        return count + 4 + (number >= 100000) + (number >= 1000000) + (number >= 10000000);
    return count + (number >= 10) + (number >= 100) + (number >= 1000);
}

/* A dump has under a microsecond for a row, and printf would take a third of that. */
static void put_integer(bs_output *to, int64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                                "34353637383940414243444546474849505152535455565758596061626364656667"
                                "6869707172737475767778798081828384858687888990919293949596979899";
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    size_t size = count_digits(magnitude) + (value < 0);
    char *first = extend(to, size);
    if (first == NULL)
        return;
    char *digit = first + size;
    *first = '-';
    for (; magnitude >= 10; magnitude /= 100)
        memcpy(digit -= 2, &pairs[magnitude % 100 * 2], 2);
    if (magnitude > 0 || value == 0)
        digit[-1] = (char)('0' + magnitude);
}

void output_integer(struct output *out, int64_t value)
{
    out->layout[out->column].is_number = true;
    put_integer(start_cell(out), value);
    end_cell(out);
}

void output_integer_if(struct output *out, bool is_set, int64_t value)
{
    if (is_set)
        output_integer(out, value);
    else
        output_null(out);
}

void output_size(struct output *out, int64_t bytes)
{
    out->layout[out->column].is_number = true;
    if (is_aligned(out) && is_on_screen(out))
        output_word(out, size_text(bytes, SHORT_TEXT));
    else
        output_integer(out, bytes);
}

void output_flag(struct output *out, bool value)
{
    static const char words[2][PIECE_SIZE] = { "false", "true" };
    append_piece(start_cell(out), words[value], value ? strlen("true") : strlen("false"));
    end_cell(out);
}

void output_time(struct output *out, int64_t epoch_ms)
{
    output_word(out, epoch_ms != 0 ? time_text(epoch_ms, SHORT_TEXT) : NULL);
}

void output_word(struct output *out, const char *word)
{
    struct escaped text = { (char *)word, word != NULL ? strlen(word) : 0, out->format == FORMAT_JSON };
    output_escaped(out, &text, NULL);
}

void output_escaped(struct output *out, const struct escaped *text, const char *file)
{
    if (text->text == NULL) {
        output_null(out);
        return;
    }
    bs_output *to = start_cell(out);
    if (file != NULL && text->needs_quotes) {
        append_between(to, "\"", text->text, text->size, "/");
        append_between(to, "", file, strlen(file), "\"");
    } else if (file != NULL) {
        append_between(to, "", text->text, text->size, "/");
        put(to, file);
    } else if (text->needs_quotes) {
        append_between(to, "\"", text->text, text->size, "\"");
    } else {
        append(to, text->text, text->size);
    }
    end_cell(out);
}

void output_text(struct output *out, const char *text)
{
    size_t length = text != NULL ? plain_length(text) : 0;
    if (text == NULL || length > 0) {
        output_escaped(out, &(struct escaped){ (char *)text, length, out->format == FORMAT_JSON }, NULL);
        return;
    }
    struct escaped escaped = output_escape(out, text);
    output_escaped(out, &escaped, NULL);
    free(escaped.text);
}

void output_list_start(struct output *out)
{
    out->items = 0;
    out->layout[out->column].is_list = true;
    if (out->format != FORMAT_TABLE)
        put(start_cell(out), out->format == FORMAT_JSON ? "[" : "\"");
}

/* Gives where the item goes. In a vertical table, `starts_line` puts it beneath the one before. */
static bs_output *start_item(struct output *out, bool starts_line)
{
    bs_output *to = is_aligned(out) || is_on_screen(out) ? &out->cells : &out->pending;
    drain_if_full(out);
    if (out->items++ == 0) {
        if (out->format == FORMAT_TABLE)
            start_cell(out);
    } else if (out->format == FORMAT_TABLE && out->is_vertical && starts_line) {
        put(to, "\n");
        pad(to, out->key_width);
    } else {
        put(to, out->format == FORMAT_JSON ? "," : " ");
    }
    return to;
}

static void put_string(struct output *out, bs_output *to, const char *text)
{
    if (out->format == FORMAT_JSON)
        put(to, "\"");
    escape(out, to, text);
    if (out->format == FORMAT_JSON)
        put(to, "\"");
}

void output_list_word(struct output *out, const char *word)
{
    put_string(out, start_item(out, out->items % 8 == 0 && !is_on_screen(out)), word);
}

void output_list_text(struct output *out, const char *text)
{
    put_string(out, start_item(out, true), text);
}

void output_list_object(struct output *out, const struct member *members, size_t count)
{
    bool is_json = out->format == FORMAT_JSON;
    bs_output *to = start_item(out, true);
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].name;
        if (is_json && i == 0)
            append_between(to, "{\"", name, strlen(name), "\":");
        else if (is_json)
            append_between(to, ",\"", name, strlen(name), "\":");
        else
            append_between(to, i == 0 ? "" : " ", name, strlen(name), "=");
        if (members[i].is_null)
            put(to, is_json ? "null" : "-");
        else if (members[i].text != NULL)
            put_string(out, to, members[i].text);
        else
            put_integer(to, members[i].number);
    }
    if (is_json)
        put(to, "}");
}

void output_list_end(struct output *out)
{
    if (out->format != FORMAT_TABLE)
        put(&out->pending, out->format == FORMAT_JSON ? "]" : "\"");
    if (out->format == FORMAT_TABLE && out->items == 0)
        output_null(out);
    else
        end_cell(out);
}

void output_texts(struct output *out, const char *const *texts, size_t count)
{
    output_list_start(out);
    for (size_t i = 0; i < count; i++)
        output_list_text(out, texts[i]);
    output_list_end(out);
}

void output_line(struct output *out, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out->errnum = ENOMEM;
        return;
    }
    table_write_rows(out);
    terminal_write_line(&out->pending, &out->terminal, line);
    free(line);
    drain_if_full(out);
}

void output_bytes(struct output *out, const void *data, size_t size)
{
    append(&out->pending, data, size);
    drain_if_full(out);
}

bs_status output_flush(struct output *out, bs_error *err)
{
    table_write_rows(out);
    drain(out);
    return output_has_failed(out)
               ? bs_error_set(err, BS_IO, out->errnum != 0 ? out->errnum : ENOMEM, "cannot write the output")
               : BS_OK;
}

void output_free(struct output *out)
{
    bs_output_free(&out->cells);
    bs_output_free(&out->extents);
    bs_output_free(&out->pending);
    bs_output_free(&out->scratch);
}
