/* A node of two volumes to damage, repair and compare. */
#ifndef TESTS_REPAIR_FIXTURE_H
#define TESTS_REPAIR_FIXTURE_H

#include "kit/volumes.h"

#define NOBODY 65534

/* Works in memory, on a clock by which no file is recent. Makes the volumes disk/v and disk/w, with B on the
 * first. For commands, it sets these variables:
 *
 *   $V, $W   B's directory on each volume        $D, $M   the names of B's data and meta
 *   $R, $T   rbw/ and tmp/ on disk/v             $X       another directory of finalized/ on disk/v
 *   $C       the pool's current/ on disk/v       $OLD     the name of a meta of B with genstamp 1000
 *
 * The directory "short" holds B with 600 bytes, and "other" with 1,300 different ones. */
void make_node(void);
/* Runs a command line, which may also call `put DIRECTORY FILE...`, a cp, and `take`, a mv. Both make the
 * directory. */
void plant(const char *command);

typedef bs_status repair_call(bs_store *store, const bs_repair_options *options, bs_repair_summary *summary,
                              bs_error *err);

typedef struct repair_result {
    bs_status status;
    bs_repair_summary summary;
    char *rows;    /* As "move misplaced $X/$D, none corrupt $V/$D", with the variables above. */
    char *reasons; /* One on each line. */
} repair_result;

/* On both volumes, unless the options name some. A NULL store stands for a throwaway one. */
repair_result repair(repair_call *call, bs_store *store, bs_repair_options options);
#define DEFAULTS ((bs_repair_options){ 0 })

/* Every name under "disk" with its type, owner, mode and a hash of its bytes. Empty lock files and the
 * DataNode's caches are left out. */
char *snapshot(void);
/* The files outside the quarantines that a volume does not begin with, as "$V/$D $V/$M". */
char *live_files(void);

/* What the pairs of a block in finalized/ and rbw/ can give, judged without the library's readers. */
typedef struct readable {
    int64_t bytes;    /* That lie, in any copy, in a chunk that has a matching CRC beside it. */
    int64_t genstamp; /* The highest of a pair that passes as a whole. */
} readable;

readable readable_of(int64_t id);

#endif
