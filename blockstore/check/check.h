/* A check is a scan that also looks for findings. A verify is a check that also reads the data. recheck.h
 * explains how findings are confirmed. */
#ifndef BS_CHECK_CHECK_H
#define BS_CHECK_CHECK_H

#include "check/recheck.h"

/* Runs a check, or with `reads_data` a verify, on `scope`, or on the whole volumes if `scope` is NULL. The
 * job's on_finding receives each finding as data, one call at a time and on any thread. */
bs_status bs_check_run(bs_job *job, const bs_tracked_volumes *volumes, const bs_scope *scope, bool reads_data,
                       bs_error *err);

/* The sources of findings, in the order in which a check asks them. */

/* Names and sizes (check_directory.c). These two are the hooks of the check's scan, whose payload is the
 * check. Files that lack their other half are reported later: see halves.h. */
bs_status bs_check_directory(void *payload, const bs_listing *listing, bs_error *err);
bs_status bs_check_directory_owner(void *payload, const bs_listing *listing, bs_error *err);

/* The VERSION files (check_node.c), the rest of each volume (survey.c), and the DataNode's caches
 * (check_caches.c). */
bs_status bs_check_node(bs_check *check, bs_error *err);
bs_status bs_check_survey(bs_check *check, bs_error *err);
bs_status bs_check_caches(bs_check *check, bs_error *err);

/* The survey's search for `outside` alone, for volumes that are about to be discarded. Each finding is then
 * an error. The search also covers our own folders, such as the quarantine, takes the nameless files in
 * lost+found for block files, and tells of each folder that it cannot read. */
bs_status bs_report_outside_files(bs_job *job, const bs_tracked_volumes *volumes, bs_error *err);

/* The job's fsimage (check_image.c). The first finds its pool, and refuses an image of another namespace. */
bs_status bs_check_image_pool(const bs_check *check, char pool[BS_NAME_SIZE], bs_error *err);
bs_status bs_check_image(bs_check *check, bs_error *err);

/* The data and its CRCs (verify.c). Stores the verdicts. `scope` is as above. */
bs_status bs_check_data(bs_check *check, const bs_scope *scope, bs_error *err);

/* The index as a whole (check_index.c). The first pass reports nothing, because reads may yet change
 * verdicts. It only sets *any_found if the recheck will have something to report. */
bs_status bs_check_index(bs_check *check, bool *any_found, bs_error *err);

/* Reports `wrong-owner` at `where`, unless the volume's owner has the `needed` access to it, which is given
 * as an owner's mode bits (check_owner.c). */
bs_status bs_check_owner(bs_check *check, const bs_tracked_volume *volume, bs_finding_data where,
                         const struct stat *info, mode_t needed, bs_error *err);

#endif
