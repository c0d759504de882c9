/* Tells the pool of a directory, in a tree of any layout, from the names and VERSION files above it. */
#ifndef BS_RECOVER_POOLS_H
#define BS_RECOVER_POOLS_H

#include "query/pool_choice.h"

/* Turns the identity of a directory's parent into that of the directory. */
bs_status bs_pool_identify(const char *directory, bs_pool_identity *pool, bs_error *err);
/* The identity that an absolute path has from the directories above it. */
bs_status bs_pool_identify_above(const char *path, bs_pool_identity *out, bs_error *err);

#endif
