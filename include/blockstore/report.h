/* Full block reports: what one volume holds of one pool, as a DataNode tells its NameNode. For incremental
 * reports see `on_change` in store.h. Common errors: as there. Threads: one at a time for each report. */
#ifndef BLOCKSTORE_REPORT_H
#define BLOCKSTORE_REPORT_H

#include <blockstore/store.h>

BS_BEGIN_DECLS

/* Temporary replicas are left out, and one under recovery is given in the state that it had. A report holds
 * no snapshot. It has each replica that exists throughout exactly once, and each as it was at some moment.
 * A report is complete, or else it fails: at the start if the index cannot record the store's newest replicas,
 * and after any failure on every later call. */
typedef struct bs_block_report bs_block_report;

/** `volume` is a path or a storage id. Either that or `pool` may be NULL where there is only one to choose.
 * Release *out with bs_block_report_close(), which takes NULL.
 * Errors: BS_NOT_FOUND when no such volume is online, or it has no such pool; BS_AMBIGUOUS. */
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

/** Takes the reports of the named volumes that are online, or with none named of all, in one pass over the
 * index. There is one for each pool that a volume holds replicas of or is owned with, unless `pool` names
 * just one. Several are held in memory meanwhile, at about 12 bytes a replica. `visit` may use the store.
 * Errors: the first from `visit`. */
BS_API BS_MUST_CHECK bs_status bs_store_report_all(bs_store *store, const char *const *volumes,
                                                   size_t volume_count, const char *pool,
                                                   bs_block_report_fn *visit, void *payload, bs_error *err);

BS_END_DECLS
#endif
