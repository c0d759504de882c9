/* Which index a subcommand works in. Each sets cli->store. */
#ifndef OPEN_INDEX_H
#define OPEN_INDEX_H

#include "cli.h"

/* May go on in a child process (new_pid.h), so open the index before an image that is checked on a thread. */
bs_status open_index(struct cli *cli, unsigned flags);

/* For work on the volumes among `names`: the node's index if they are all tracked or configured, and
 * otherwise a throwaway one, since looking does not track. With no names, the node's. */
bs_status open_for_volumes(struct cli *cli, const char *const *names, size_t count, unsigned flags);

/* The same for commands that must work on a failing node: if its index cannot be opened, this warns and takes
 * a throwaway one. */
bs_status open_any_index(struct cli *cli, const char *const *names, size_t count);

/* For finding blocks: the node's index, or a throwaway one if there is none and loose files are named. */
bs_status open_for_blocks(struct cli *cli, const char *const *names, size_t count);

/* For dump, stats, report and map: scans the volumes among the arguments, or says how old the index is. Sets
 * cli->stats too. BS_END when none of them is a volume, which the scan has then reported. */
bs_status open_for_query(struct cli *cli, bool wants_offline);

/* Follows open_for_query(), and replaces its store by a throwaway one that holds what those volumes keep in
 * trash/, previous/ and quarantines. */
bs_status open_for_kept(struct cli *cli);

#endif
