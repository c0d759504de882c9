/* Saves and restores the synced tail of a replica that is being written. block/synced_tail.h explains it. */
#ifndef BS_WRITE_SYNCED_TAIL_H
#define BS_WRITE_SYNCED_TAIL_H

#include "write/files.h"

/* Call it when the data is durable, and sync the meta afterwards. Returns false if there is no partial chunk,
 * or the file system takes no attribute. */
bool bs_synced_tail_save(const bs_write_files *files, uint32_t crc);
void bs_synced_tail_remove(const bs_write_files *files);

/* Cuts files in rbw/ back to the saved length, if the meta has lost the CRC of those bytes. */
bs_status bs_synced_tail_restore(bs_write_files *files, bs_error *err);

#endif
