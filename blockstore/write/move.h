/* Finishes the moves that a crash interrupted. move.c has the protocol. */
#ifndef BS_WRITE_MOVE_H
#define BS_WRITE_MOVE_H

#include "write/dataset.h"

/* Call after volumes have been added and scanned. A move that cannot be finished is logged, and the next call
 * tries it again. */
void bs_finish_moves(bs_dataset *dataset);

#endif
