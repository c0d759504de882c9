/* Reads one dump into the census and the sorter.
 *
 * Every line of a dump is a replica, so the evidence that it is whole lies in a field. `dump_rows` is null,
 * except in the last row of a dump that lists all of its nodes' replicas, where it is the number of rows. A
 * file is refused unless its counts add up to its rows that have the field. Whole dumps may thus be joined
 * and reordered, and one that is cut or filtered is noticed, as are two of one node. Dumps of release 0.1.0
 * lack the field. */
#ifndef BS_AUDIT_DUMP_FILE_H
#define BS_AUDIT_DUMP_FILE_H

#include "audit/rows.h"

/* The lines for one part of a shared audit add nothing to the census, and need not be whole. */
bs_status bs_dump_file_read(const char *path, const bs_row_sink *sink, bs_error *err);

#endif
