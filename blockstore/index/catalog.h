/* The catalog: all volumes and their totals, in one record. It is changed only through the calls here. */
#ifndef BS_INDEX_CATALOG_H
#define BS_INDEX_CATALOG_H

#include "index/index.h"

/* Fills txn->catalog, unless the transaction has loaded the catalog already. */
bs_status bs_catalog_load(bs_txn *txn);
bs_status bs_catalog_save(bs_txn *txn);
void bs_catalog_decode(bs_input *in, bs_catalog *out);

/* Each gives the caller a catalog to bs_catalog_free(): the transaction's, or that of the latest commit.
 * `header` may be NULL. */
bs_status bs_catalog_detach(bs_txn *txn, bs_catalog *out);
bs_status bs_catalog_fetch(bs_index *index, bs_catalog *out, bs_index_header *header, bs_error *err);
void bs_catalog_free(bs_catalog *catalog);

/* Stands for the volume of records with no files. Its number is 0, its path is "", and no catalog lists it.
 */
extern const bs_volume_info bs_no_volume;

/* NULL for a volume that has been forgotten. */
bs_volume_info *bs_catalog_volume(const bs_catalog *catalog, uint32_t number);

/* Adds a volume, or replaces the one of that number. */
bs_status bs_catalog_put_volume(bs_txn *txn, const bs_volume_info *volume);
/* Does nothing unless the volume is online. The next scan that finds the volume sets it online again. */
bs_status bs_catalog_set_offline(bs_txn *txn, uint32_t number);
bs_status bs_catalog_commit_offline(bs_index *index, uint32_t volume, bs_error *err);
/* Replaces the volume's finding counts with the entries of `counts` for that volume. */
bs_status bs_catalog_set_finding_counts(bs_txn *txn, uint32_t volume, const bs_finding_counts *counts);
/* Gives the totals of a volume, pool and state for editing, and adds them if they are absent. */
bs_status bs_catalog_totals(bs_txn *txn, uint32_t volume, const char *pool, bs_state state, bs_totals **out);
/* The file totals that go with `totals`. The first gives NULL if they are absent, and the second adds them.
 */
bs_file_totals *bs_catalog_find_file_totals(const bs_catalog *catalog, const bs_totals *totals);
bs_status bs_catalog_file_totals(bs_txn *txn, const bs_totals *totals, bs_file_totals **out);

/* NULL for a volume that no scan has measured. */
bs_capacity *bs_catalog_capacity(const bs_catalog *catalog, uint32_t volume);
/* Replaces those of the same volumes. Skips an entry whose measured_ms is 0. */
bs_status bs_catalog_put_capacities(bs_txn *txn, const bs_capacities *capacities);

typedef struct bs_non_live_bytes {
    int64_t trash, previous, lazypersist;
} bs_non_live_bytes;

/* In these three, `volume` must point into txn->catalog. `bytes` is NULL if the scan did not measure them. */
void bs_catalog_record_scan(bs_txn *txn, bs_volume_info *volume, int64_t started_ms,
                            const bs_non_live_bytes *bytes);
void bs_catalog_set_owned(bs_txn *txn, bs_volume_info *volume, bool is_owned);
void bs_catalog_remove_volume(bs_txn *txn, bs_volume_info *volume);

#endif
