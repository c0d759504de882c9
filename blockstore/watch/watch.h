/* A watch keeps the index and the findings up to date. It has three kinds of thread.
 *
 * The host's thread runs bs_watch_step() (watch.c), which lists and commits changed directories, but reads no
 * block data:
 *
 * 1. It reads inotify's events, which name the directories that have changed (inotify.h).
 *
 * 2. It runs a batch 100 ms after an event, and at every tick of two seconds. A batch polls the
 *    volumes (volume_poll.h), and scans the changed directories into the index. It looks for no
 *    findings, because a change may be half done.
 *
 * 3. At each tick, it moves directories from `listed_last_tick` to `to_check`, and from
 *    `listed_this_tick` to `listed_last_tick`. So a check follows an event by two to four seconds.
 *
 * 4. It starts the background check when there is work and none is running, and supervises the scrubs.
 *
 * The background check (background_check.h) checks `to_check`, and also the whole index if verdicts
 * have changed. It is a full scan at the start, at the scan interval, and whenever events may have
 * been lost. Its findings go into the table of active findings (active_findings.h), which reports each
 * new one to the host. An active finding clears when a check covers its location without reporting it,
 * provided that its files were readable and not busy. Busy directories go back to step 3.
 *
 * No event tells of a change outside the block trees, in the site files (site_files.h), or in a verdict
 * that leaves the number of bad replicas as it was. So every few seconds there is a check of the volumes,
 * which lists no directory of blocks, and looks at those.
 *
 * A scrub for each volume (scrub.h) verifies some directories at a time, and stores the verdicts in the
 * index. The poll notices the change, and the background check then raises or clears the findings.
 *
 * A step waits at most two seconds for a disk to answer, and then skips that volume until the call
 * returns. The disk may only be slow, so the step reports nothing. It starts a background check, which
 * waits for the full timeout and then reports `stalled`. When the disk answers again, another check
 * clears the finding, and a full scan brings the volume's records up to date. */
#ifndef BS_WATCH_WATCH_H
#define BS_WATCH_WATCH_H

#include "watch/background_check.h"
#include "watch/inotify.h"
#include "watch/scrub.h"
#include "watch/site_files.h"

/* All times are from the steady clock. */
struct bs_watch {
    bs_store *store;
    bs_watch_options options; /* With the defaults filled in. */
    bs_strings volumes;       /* The absolute paths of the named or configured volumes. */
    int marks_fd;             /* Marks those volumes as watched: see index/watched.h. */

    bs_site_files site_files;
    bs_inotify inotify;
    bs_background_check check;
    bs_scrub_set scrubs;
    bs_active_findings findings;
    uint64_t topology_hash, verdicts_hash, unanswered_hash; /* From the last poll. */

    bs_dir_set to_list, listed_this_tick, listed_last_tick, to_check;
    bool wants_scan, wants_scan_after_pause, wants_index_check, wants_volume_check, has_warned_of_limit;

    int64_t batch_ms; /* When the next batch is due, or 0. */
    int64_t tick_ms;  /* When the next tick is due. */
    int64_t check_began_ms, check_failed_ms, index_check_not_before_ms;
    int64_t volume_check_due_ms;
    int64_t scan_ended_ms, scan_pause_ms;

    int64_t scans, overflows, failures; /* Totals since the open. */
    int64_t published_ms, published_revision;
    bool cannot_publish;
};

/* Publishes the metrics of the watch (metrics.c). */
void bs_watch_publish(bs_watch *watch);

#endif
