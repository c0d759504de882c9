/* The synced tail keeps the synced bytes of a partial last chunk safe while more are written.
 *
 * A flush replaces that chunk's CRC. If the new CRC reaches the disk and the new data does not, a power loss
 * leaves the synced bytes with no valid CRC. Syncing the data first would prevent that, but a flush must not
 * wait. So each sync also stores the length and that chunk's CRC in an extended attribute of the meta, which
 * the same fsync makes durable. Crash recovery goes back to them if the chunk fails, and whoever reads an
 * unfinished replica before the recovery must do the same. A copy of the meta keeps the attribute, or gets
 * the CRC back. A finalize removes the attribute, and a DataNode knows nothing of it. */
#ifndef BS_BLOCK_SYNCED_TAIL_H
#define BS_BLOCK_SYNCED_TAIL_H

#include "block/pair.h"

typedef struct bs_synced_tail {
    int64_t length; /* Of the data. 0 for no tail. */
    uint32_t crc;   /* Of the last chunk at that length. */
} bs_synced_tail;

/* Gives no tail if the attribute is absent or cannot be read. */
bs_synced_tail bs_synced_tail_read(int meta_fd);
/* Returns 0 or a negated errno. With no tail, it removes the attribute. */
int bs_synced_tail_write(int meta_fd, bs_synced_tail tail);
/* Gives one meta the tail of another, if that has one. Returns 0 or a negated errno. */
int bs_copy_synced_tail(int from_fd, int to_fd);

/* Sets *out to the saved tail if the meta has lost the CRC of those bytes, and otherwise to none. */
bs_status bs_pair_find_lost_tail(const bs_pair *pair, bs_synced_tail *out, bs_error *err);
/* Lowers the length of an unfinished replica to what crash recovery would keep, and changes no file. If that
 * is the saved length, the pair gets the saved CRC as its tail CRC. */
bs_status bs_pair_limit_as_recovered(bs_pair *pair, bs_error *err);

#endif
