/* The values of a subcommand's options. A bad value is BS_INVALID, with its message in cli->err. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include <blockstore/blockstore.h>

struct cli;

/* Each leaves *out alone when the option is absent, and refuses a negative value. */
bs_status option_integer(struct cli *cli, const char *name, int64_t *out);
bs_status option_bytes(struct cli *cli, const char *name, int64_t *out);
bs_status option_duration_ms(struct cli *cli, const char *name, int64_t *out);

/* Reads an option's comma-separated words, each of which must be one of the `count` in `names`, and gives
 * their indexes there, with no repeats. */
bs_status option_words(struct cli *cli, const char *option, const char *const *names, size_t count,
                       size_t *places, size_t *place_count);

struct texts {
    const char **items;
    size_t count;
};

/* All values of an option that may be repeated. Free out->items, also after a failure. */
bs_status option_values(struct cli *cli, const char *name, struct texts *out);

/* clang-format off */
#define QUICK_OPTION { "quick", NULL, "skip directories that have not changed; this misses files edited in place" }
/* clang-format on */

#endif
