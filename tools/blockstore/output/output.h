/* The one writer of results: rows of cells, as a table, JSON Lines or CSV. */
#ifndef OUTPUT_OUTPUT_H
#define OUTPUT_OUTPUT_H

#include "output/terminal.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
};

enum {
    MAX_COLUMNS = 40,
    PIECE_SIZE = 32,
};

struct output {
    enum format format;
    struct terminal terminal; /* Of stdout. */
    bool is_vertical;         /* As a table, a row is a block of "name  value" lines. */
    bool has_odd_text;        /* Some text was not plain ASCII, so widths must be measured. */
    size_t columns, column;
    size_t key_width; /* In a vertical table, where the values start. */
    int64_t rows, items;
    struct column {
        char key[PIECE_SIZE]; /* What comes before the value. */
        size_t key_size, width;
        bool is_number, is_list;
    } layout[MAX_COLUMNS];
    size_t optional[MAX_COLUMNS], optional_count; /* See output_prefer(). */
    uint64_t header; /* The columns of the last header on a terminal, a bit each. */
    bool has_left_out_columns;
    bs_output cells;   /* The text of a table's cells, until there are enough rows to align. */
    bs_output extents; /* A struct extent for each of those cells. */
    size_t cell_start; /* Where the current cell starts in `cells`. */
    bs_output pending; /* For stdout. */
    bs_output scratch;
    int errnum; /* Of the first write that failed. */
};

/* Starts a table. */
void output_start(struct output *out, const char *const *names, size_t columns);
/* Makes these columns optional on a terminal. `names` has them between spaces, the most wanted first, and
 * each is shown if it still fits. If the other columns alone are too wide, a row continues on the next line.
 */
void output_prefer(struct output *out, const char *names);

/* Keeps a table that has no row off a terminal. */
void output_drop_empty_table(struct output *out);

/* Whether the results are a table on a terminal. */
static inline bool is_on_screen(const struct output *out)
{
    return out->format == FORMAT_TABLE && out->terminal.width > 0;
}

/* Each adds a cell, and the last of a row ends it. */
void output_null(struct output *out);
void output_integer(struct output *out, int64_t value);
void output_integer_if(struct output *out, bool is_set, int64_t value); /* Or else null. */
void output_flag(struct output *out, bool value);
void output_size(struct output *out, int64_t bytes);
/* These take 0 or NULL as null. A word is text of our own, which needs no escaping. */
void output_time(struct output *out, int64_t epoch_ms);
void output_word(struct output *out, const char *word);
void output_text(struct output *out, const char *text);

/* Outside text that many rows share is escaped once. */
struct escaped {
    char *text; /* For the caller to free(); NULL stands for null. */
    size_t size;
    bool needs_quotes;
};

struct escaped output_escape(struct output *out, const char *text);
/* `file`, if not NULL, is a word that follows after a slash. */
void output_escaped(struct output *out, const struct escaped *text, const char *file);

struct member {
    const char *name, *text; /* With no text, the value is the number. */
    int64_t number;
    bool is_null;
};

/* A cell that is a list of these texts. */
void output_texts(struct output *out, const char *const *texts, size_t count);

/* A cell that holds a list. An item is a word, a text or an object. */
void output_list_start(struct output *out);
void output_list_word(struct output *out, const char *word);
void output_list_text(struct output *out, const char *text);
void output_list_object(struct output *out, const struct member *members, size_t count);
void output_list_end(struct output *out);

/* A line of text between tables, as terminal_write_line() writes it. */
void output_line(struct output *out, const char *format, ...) BS_PRINTF(2, 3);
void output_bytes(struct output *out, const void *data, size_t size);

static inline bool output_has_failed(const struct output *out)
{
    return out->errnum != 0 || out->pending.status != BS_OK || out->cells.status != BS_OK ||
           out->extents.status != BS_OK || out->scratch.status != BS_OK;
}

/* Writes what is waiting. Errors: those of any write so far. */
bs_status output_flush(struct output *out, bs_error *err);
void output_free(struct output *out);

#endif
