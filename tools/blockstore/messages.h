/* Lines on stderr. On a terminal they are wrapped. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include <blockstore/blockstore.h>

struct cli;

/* --quiet silences a note, and never a warning or an error. */
void note(const struct cli *cli, const char *format, ...) BS_PRINTF(2, 3);
void warn(const char *format, ...) BS_PRINTF(1, 2);
void print_hint(const char *hint);
void print_error(const bs_error *err);
/* For a bs_log, whose payload is the cli or NULL. */
void print_log(void *payload, bs_log_level level, const char *message);

#endif
