/* Full block reports, as a DataNode sends them to its NameNode. Each lists the replicas of one volume and
 * pool. For incremental reports, see `on_change` in store.h. Common errors: as in store.h. Threads: one at a
 * time for each report. */
#ifndef BLOCKSTORE_REPORT_H
#define BLOCKSTORE_REPORT_H

#include <blockstore/store.h>

BS_BEGIN_DECLS

/* A report holds no snapshot. A replica that exists from the start of the report to its end is listed exactly
 * once, as it was at some moment in between. Temporary replicas are left out, and a replica under recovery is
 * listed in its earlier state.
 *
 * A report is complete, or else it fails. It cannot be started while the index is unable to record the
 * store's newest replicas, and after a failure every later call fails too. */
typedef struct bs_block_report bs_block_report;

/** Starts the report of one volume and pool. `volume` is a path or a storage id. `volume` and `pool` may each
 * be NULL if there is only one to choose from. Release *out with bs_block_report_close(), which takes NULL.
 * Errors: BS_NOT_FOUND if no such volume is online, or the volume has no such pool; BS_AMBIGUOUS. */
BS_API BS_MUST_CHECK bs_status bs_store_report(bs_store *store, const char *volume, const char *pool,
                                               bs_block_report **out, bs_error *err);
BS_API void bs_block_report_close(bs_block_report *report);

/** Gives the next replica in id order, or BS_END. */
BS_API BS_MUST_CHECK bs_status bs_block_report_next(bs_block_report *report, bs_block *block, bs_state *state,
                                                    bs_error *err);

/** Appends the rest of the report to `out` as Hadoop's BlockListAsLongs.writeTo() would: about 12 bytes for
 * each replica. Errors: BS_LIMIT for a replica of 256 TiB or more, which that format cannot hold. */
BS_API BS_MUST_CHECK bs_status bs_block_report_encode(bs_block_report *report, bs_output *out, bs_error *err);

/* `report` is lent for the call, and must not be closed. `pool` is NULL where the layout has none. */
typedef bs_status bs_block_report_fn(void *payload, const bs_volume_info *volume, const char *pool,
                                     bs_block_report *report, bs_error *err);

/** Calls `visit` with the reports of the named volumes, or of all volumes if none is named, after one pass
 * over the index. Offline volumes are skipped. A volume gets a report for each pool in which it has replicas
 * and, if the store owns it, for each empty pool too. If `pool` is not NULL, only that pool is reported. If
 * there are several reports, they are held in memory, at about 12 bytes a replica. `visit` may use the store.
 * Errors: the first from `visit`. */
BS_API BS_MUST_CHECK bs_status bs_store_report_all(bs_store *store, const char *const *volumes,
                                                   size_t volume_count, const char *pool,
                                                   bs_block_report_fn *visit, void *payload, bs_error *err);

BS_END_DECLS
#endif
