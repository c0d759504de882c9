/* During a rolling upgrade, keeps the files that a rollback needs in the pool's trash/. Either file may be
 * absent. A temporary replica is not kept, and a dry run only checks the path to trash/.
 *
 * A DataNode renames the two files there. We make hard links instead, and sync them before the replica is
 * deleted or shortened, so a crash never leaves half a pair as the only copy. A file with a second link is
 * never changed in place (truncation.h), so the links keep the old bytes.
 *
 * trash/ has room for one version of a block. A rollback returns to the time before the upgrade, so the first
 * version that was put there stays. */
#ifndef BS_WRITE_TRASH_H
#define BS_WRITE_TRASH_H

#include "write/write_dir.h"

bs_status bs_trash_keep(const bs_write_dir *dir, const bs_block *block, bs_error *err);

#endif
