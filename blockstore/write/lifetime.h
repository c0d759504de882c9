/* Creates, closes and frees a dataset. core/store.h says why closing and freeing are two steps. */
#ifndef BS_WRITE_LIFETIME_H
#define BS_WRITE_LIFETIME_H

#include "write/dataset.h"

/* Returns NULL when out of memory. */
bs_dataset *bs_dataset_new(bs_store *store);

/* Ends the writers, and unlocks the volumes. */
void bs_dataset_close(bs_dataset *dataset);
/* Call once every writer has been closed. `dataset` may be NULL. */
void bs_dataset_free(bs_dataset *dataset);

#endif
