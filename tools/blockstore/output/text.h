/* Numbers, times and outside text, as people read them. */
#ifndef OUTPUT_TEXT_H
#define OUTPUT_TEXT_H

#include <blockstore/blockstore.h>

enum {
    SHORT_TEXT_SIZE = 48
};

/* A short text that lives to the end of the statement's block. */
#define SHORT_TEXT ((char[SHORT_TEXT_SIZE]){ 0 })

/* Each returns `out`. */
char *size_text(int64_t bytes, char out[SHORT_TEXT_SIZE]);       /* 1.5 GiB */
char *time_text(int64_t epoch_ms, char out[SHORT_TEXT_SIZE]);    /* RFC 3339, in UTC. */
char *duration_text(int64_t span_ms, char out[SHORT_TEXT_SIZE]); /* 5 minutes */
char *age_text(int64_t epoch_ms, char out[SHORT_TEXT_SIZE]);     /* 5 minutes ago */

const char *plural(int64_t count);
const char *null_if_empty(const char *text);
int64_t now_ms(void);
const char *host_name(void);

/* Appends `text` with \xNN for each byte that is not UTF-8 and, unless they are kept, for controls. */
void write_printable(bs_output *out, const char *text, bool keep_controls);

#endif
