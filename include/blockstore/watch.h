/* A watch keeps the index current, scrubs in the background and publishes metrics. The host drives it:
 *
 *     for (int timeout_ms; bs_watch_step(watch, &timeout_ms, &err) == BS_OK;)
 *         poll(&(struct pollfd){ bs_watch_fd(watch), POLLIN }, 1, timeout_ms);
 *
 * Threads: one at a time for each watch. Checks and the scrub run on threads of the watch's own, which take
 * none of the host's signals, and which commit too: the store's on_change is called on each of them. */
#ifndef BLOCKSTORE_WATCH_H
#define BLOCKSTORE_WATCH_H

#include <blockstore/job.h>
#include <blockstore/replica.h>

BS_BEGIN_DECLS

typedef struct bs_watch bs_watch;

/* A watch keeps this many warnings, and this many errors of each problem. It warns when it leaves any out. */
#define BS_WATCH_MAX_FINDINGS 50000

enum {
    BS_WATCH_NO_SCRUB = 1,
};

/* Append only, with no padding; zero keeps the default. */
typedef struct bs_watch_options {
    uint32_t struct_size;
    uint32_t flags;
    /* Paths of the volumes, which become tracked. With none: dfs.datanode.data.dir, and whatever is tracked
     * at the time. The watch reads the site files of the store's configuration again when they change, and
     * leaves that bs_conf as it is. */
    const char *const *volumes;
    size_t volume_count;
    /* Each may be NULL. They are called from the watch's threads, one call at a time, and must not call the
     * watch. */
    void (*on_finding)(void *payload, const bs_finding *finding); /* Once, when it appears. */
    void (*on_cleared)(void *payload, const bs_finding *finding); /* Once, with no advice. */
    void (*on_scanned)(void *payload, const bs_summary *summary); /* After each full scan. */
    void *payload;
    /* Between full scans. By default blockstore.watch.scan.interval, or 6 hours. */
    int64_t scan_interval_ms;
    /* The time in which to read each volume. By default blockstore.scrub.period, or 21 days. */
    int64_t scrub_period_ms;
    /* The highest rate on each volume. By default blockstore.scrub.rate, or 20 MiB. */
    int64_t scrub_bytes_per_second;
} bs_watch_options;

#define BS_WATCH_OPTIONS_INIT BS_OPTIONS_INIT(bs_watch_options)

/** Tracks the volumes; the work begins with the first step. `options` is copied, and may be NULL. A volume
 * that is offline is not an error, since it may come back. Release *out with bs_watch_close(), before you
 * free anything that the store's options point to. Errors: BS_INVALID for bad options or settings, or for a
 * path that lies inside or above a volume; BS_NO_INDEX when there is nothing to watch; those of
 * bs_metrics_get(), if a sink is configured. */
BS_API BS_MUST_CHECK bs_status bs_watch_open(bs_store *store, const bs_watch_options *options, bs_watch **out,
                                             bs_error *err);

/** Stops the watch's threads and waits for them. What has been scanned and verified is kept. Takes NULL. */
BS_API void bs_watch_close(bs_watch *watch);

/** A descriptor that is readable when a step is due. It belongs to the watch and never changes. It is -1,
 * which poll() ignores, if the system has no inotify instance to spare. */
BS_API int bs_watch_fd(const bs_watch *watch);

/** Takes in events and, when a batch is due, lists the directories concerned and commits them. It waits for
 * no event, scan or scrub. Call it again when the descriptor is readable or *timeout_ms has passed; sooner is
 * harmless.
 * Errors: those of bs_store_scan() other than BS_INCOMPLETE, also from the watch's threads. *timeout_ms is
 * set even then, and later steps try the failed work again, so that a host can keep running through a full
 * disk. */
BS_API BS_MUST_CHECK bs_status bs_watch_step(bs_watch *watch, int *timeout_ms, bs_error *err);

BS_END_DECLS
#endif
