/* A `wrong-owner` finding changes no verdict, but the DataNode cannot serve a replica that it may not read.
 * So a check marks the records of such replicas BS_DENIED_DATANODE, and whoever asks the index, as the audit
 * does through a dump, does not take them for sound.
 *
 * 1. check_owner.c adds each block file and directory that the volume's owner may not read.
 * 2. check_index.c compares each record with those, and queues a change where they differ.
 * 3. The check ends by storing the changes.
 *
 * Only a check of whole volumes removes the mark, because no other sees every directory above a replica. */
#ifndef BS_CHECK_DENIALS_H
#define BS_CHECK_DENIALS_H

#include "check/recheck.h"

/* `where` is a block's file, or a directory. Threads: any. */
bs_status bs_denials_add(bs_check *check, const bs_finding_data *where, bs_error *err);

/* False if bs_denials_compare() would find nothing to change, which spares the look-up of the record. */
static inline bool bs_denials_may_change(const bs_check *check, const bs_record *record)
{
    return check->denied.count > 0 || bs_record_denial(record) == BS_DENIED_DATANODE;
}

bs_status bs_denials_compare(bs_check *check, const bs_replica_location *copy, bs_error *err);
bs_status bs_denials_store(bs_check *check, bs_error *err);

#endif
