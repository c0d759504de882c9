/* Parses one line of `blockstore dump --json`, of this release or the last. Unknown fields are skipped. */
#ifndef BS_AUDIT_DUMP_ROW_H
#define BS_AUDIT_DUMP_ROW_H

#include "audit/lines.h"

#define BS_DUMP_HINT "write it again with 'blockstore dump --json', with no filter and no choice of fields"

/* Text with no NUL in it or after it. `start` is NULL for JSON's null. */
typedef struct bs_span {
    const char *start;
    size_t size;
} bs_span;

typedef struct bs_dump_row {
    int64_t id, length;
    int64_t genstamp; /* -1 for null. */
    int member;       /* Its index in a striped group; or -1. */
    bs_state state;
    bs_verdict verdict;
    bool is_denied; /* The DataNode or verify may not read it. */
    bs_span name, pool, node, host, volume, path, digest;
    bool has_signature;
    uint8_t signature[BS_PARITY_SIGNATURE_SIZE];
    bool has_dump_rows; /* The field is there, so the dump must count its rows. */
    int64_t dump_rows;  /* 0 for null. */
} bs_dump_row;

typedef struct bs_row_parser bs_row_parser;

/* NULL when memory is out. */
bs_row_parser *bs_row_parser_new(void);
void bs_row_parser_free(bs_row_parser *parser);

/* The texts in *out last until the line or the parser is used again. After a failure, the parser can only be
 * freed. Errors: BS_CORRUPT; BS_END for a line of white space. */
bs_status bs_row_parse(bs_row_parser *parser, bs_line *line, bs_dump_row *out, bs_error *err);

#endif
