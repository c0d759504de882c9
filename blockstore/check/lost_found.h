/* Searches lost+found for the other halves of a volume's halves (halves.h).
 *
 * When fsck recovers a whole directory, the files in it keep their names, and the id is enough. A file whose
 * own entry was lost is named after its inode: "#1234" by e2fsck, and "1234" by xfs_repair. Such a file is
 * taken for the other half only if the sizes fit and every CRC passes. Most blocks have the same size, so the
 * CRCs of the first and the last chunk choose which files are read in full. */
#ifndef BS_CHECK_LOST_FOUND_H
#define BS_CHECK_LOST_FOUND_H

#include "check/halves.h"

/* The work for one volume. It runs guarded, so this holds all its memory, for the supervisor to free. */
typedef struct bs_lost_found {
    bs_check *check;
    const bs_tracked_volume *volume;
    const bs_half_refs *wanted; /* Those of all volumes, by id. */

    BS_ARRAY(bs_half_dir) found;
    BS_ARRAY(struct bs_candidate) candidates;
} bs_lost_found;

/* Whether the name is one that e2fsck or xfs_repair gives to a file that has lost its own. */
bool bs_is_inode_number(const char *name);

/* Offers an entry of the open directory, which is a finding's `directory`. The entries of one directory must
 * be consecutive. */
bs_status bs_lost_found_offer(bs_lost_found *search, int directory_fd, const char *directory,
                              const char *name, bs_error *err);
/* Reads the nameless files that were offered. A file that cannot be read matches nothing. */
bs_status bs_lost_found_match(bs_lost_found *search, bs_error *err);
/* Moves what was found into the check's table. That ends the references in `wanted`. */
bs_status bs_lost_found_commit(bs_lost_found *search, bs_error *err);
void bs_lost_found_free(bs_lost_found *search);

#endif
