#include "kit/clock.h"
#include "kit/faults.h"
#include "kit/volumes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *line_of_b(int genstamp, int length)
{
    return format("%d %d %d FINALIZED %s\n", B, genstamp, length, temp_path(finalized_dir("v", B)));
}

TEST(a_scan_says_what_was_added_changed_and_removed)
{
    bs_store *store = store_of_b();
    char *home = put_block("v", B + 1, 1002, 10);
    put_block("v", B + 2, 1003, 10);
    write_block(rbw_dir("v"), B + 3, 1004, 10);
    ck_assert_int_eq(scan(store, "").added, 3);

    run_ok("rm %s* && mv %s %s", data_path(home, B + 1), meta_path(home, B + 2, 1003),
           meta_path(home, B + 2, 1009));
    bs_summary summary = scan(store, "");
    ck_assert_str_eq(format("%ld %ld %ld %ld %ld", summary.added, summary.changed, summary.removed,
                            summary.replicas, summary.bytes),
                     "0 1 1 3 1320");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("v"));
    bs_store_close(store);
}

static int forbid_all_but_listing(const fs_call *call, void *payload)
{
    (void)payload;
    if (strstr(call->path, "/v/") == NULL)
        return 0;
    ck_assert(call->op <= FS_READ);
    ck_assert(call->op != FS_OPEN ||
              ((call->flags & O_ACCMODE) == O_RDONLY && strstr(call->path, "blk_") == NULL));
    return 0;
}

TEST(a_scan_opens_no_block_file_and_changes_nothing)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    const char *snapshot = "find v -printf '%p %s %C@ %T@\\n' | sort";
    char *before = run_ok("%s", snapshot);
    bs_store *store = open_store("index");
    set_fs_hook(forbid_all_but_listing, NULL);
    ck_assert_int_eq(scan(store, "v").replicas, 1);
    ck_assert_str_eq(run_ok("%s", snapshot), before);
    bs_store_close(store);
}

TEST(a_file_shortened_in_place_is_seen_and_remembered)
{
    bs_store *store = store_of_b();
    advance_clock(5000);
    scan(store, "");
    ck_assert_int_eq(truncate(data_path(finalized_dir("v", B), B), 1024), 0);
    ck_assert_int_eq(scan(store, "").changed, 1);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), line_of_b(1001, 1024));
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_CHANGED);
    bs_store_close(store);
}

TEST(a_scan_in_the_middle_of_a_truncation_is_no_change)
{
    bs_store *store = store_of_b();
    char *home = finalized_dir("v", B);
    ck_assert_int_eq(rename(meta_path(home, B, 1001), meta_path(home, B, 1002)), 0);
    scan(store, "");
    write_block(home, B, 1002, 700);
    scan(store, "");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), line_of_b(1002, 700));
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_NONE);
    bs_store_close(store);
}

TEST(an_append_between_the_listing_and_the_stat_never_pairs_a_new_length_with_the_old_genstamp)
{
    bs_store *store = store_of_b();
    char *home = finalized_dir("v", B);
    write_block("appended", B, 1002, 2000);
    struct race race = { FS_STAT, 1, B_NAME,
                         format("rm %s && mv appended/* %s", meta_path(home, B, 1001), home) };
    set_fs_hook(run_race, &race);
    scan(store, "");
    ck_assert_int_eq(race.times, 0);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), line_of_b(1002, 2000));
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_NONE);
    bs_store_close(store);
}

TEST(a_file_gone_between_the_listing_and_the_stat_stays_gone)
{
    bs_store *store = store_of_b();
    struct race race = { FS_STAT, 1, B_NAME, format("rm %s/*", finalized_dir("v", B)) };
    set_fs_hook(run_race, &race);
    ck_assert_int_eq(scan(store, "").removed, 1);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), "");
    bs_store_close(store);
}

/* The first scan has seen B's pair when another process records its newer state. */
TEST_EACH(an_older_observation_never_overwrites_a_newer_write, 2)
{
    bs_store *store = store_of_b();
    char *home = finalized_dir("v", B);
    put_block("v", B + 1, 1001, 5); /* Makes the first scan commit the directory. */
    write_block("appended", B, 1002, 2000);
    struct race race = { FS_STAT, 1, "blk_1073741826_1001.meta",
                         format("rm %s/" B_NAME "* && %s %s && blockstore scan", home,
                                row == 0 ? "mv appended/*" : "true", home) };
    set_fs_hook(run_race, &race);
    bs_summary summary = scan(store, "");
    set_fs_hook(NULL, NULL);
    ck_assert_int_eq(race.times, 0);
    ck_assert_int_eq(summary.added + summary.changed + summary.removed, 0);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("v"));
    bs_store_close(store);
}

static int fail_listing_midway(const fs_call *call, void *payload)
{
    int *calls = payload;
    return call->op == FS_LIST && strstr(call->path, "subdir0/subdir0") != NULL && ++*calls == 2 ? EIO : 0;
}

TEST(a_listing_that_fails_midway_keeps_its_records_and_stops_nothing)
{
    bs_store *store = store_of_b();
    put_block("v", B + 256, 1001, 5);
    int calls = 0;
    set_fs_hook(fail_listing_midway, &calls);
    job_result result = run_job(bs_store_scan, store, "", (bs_job_options){ 0 });
    set_fs_hook(NULL, NULL);
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.problems, "unreadable subdir0");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("v"));
    bs_store_close(store);
}

static int fail_stat_of_b(const fs_call *call, void *payload)
{
    (void)payload;
    return call->op == FS_STAT && strcmp(strrchr(call->path, '/') + 1, B_NAME) == 0 ? EIO : 0;
}

TEST(a_file_that_cannot_be_examined_keeps_its_record_while_its_neighbours_change)
{
    bs_store *store = store_of_b();
    put_block("v", B + 1, 1001, 5);
    set_fs_hook(fail_stat_of_b, NULL);
    job_result result = run_job(bs_store_scan, store, "", (bs_job_options){ 0 });
    set_fs_hook(NULL, NULL);
    ck_assert_str_eq(result.problems, "unreadable " B_NAME);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("v"));
    bs_store_close(store);
}

TEST(a_pool_set_aside_for_an_upgrade_keeps_its_records)
{
    bs_store *store = store_of_b();
    run_ok("cd v/current/" POOL " && mv current previous.tmp");
    ck_assert_str_eq(run_job(bs_store_scan, store, "", (bs_job_options){ 0 }).problems, "unreadable " POOL);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), line_of_b(1001, 1300));

    run_ok("rm -r v/current/" POOL);
    ck_assert_int_eq(scan(store, "").removed, 1);
    bs_store_close(store);
}

TEST(a_volume_that_empties_during_the_scan_keeps_its_records)
{
    bs_store *store = store_of_b();
    struct race race = { FS_OPEN, 1, "finalized", "mv v/current elsewhere" };
    set_fs_hook(run_race, &race);
    ck_assert_str_eq(run_job(bs_store_scan, store, "", (bs_job_options){ 0 }).problems, "offline v");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), line_of_b(1001, 1300));
    bs_store_close(store);
}

static bs_summary quick_scan(bs_store *store)
{
    job_result result = run_job(bs_store_scan, store, "", (bs_job_options){ .flags = BS_JOB_QUICK });
    ASSERT_OK(result.status);
    return result.summary;
}

TEST(a_quick_scan_trusts_only_a_directory_that_was_stable_when_it_was_listed)
{
    advance_clock(-600 * 1000); /* So that the directories stay recent, however slow the machine. */
    bs_store *store = store_of_b();
    int64_t all = quick_scan(store).directories; /* A second change could hide in the same clock tick. */
    ck_assert_int_eq(quick_scan(store).directories, all);
    advance_clock(605 * 1000);
    ck_assert_int_eq(quick_scan(store).directories, all);
    ck_assert_int_eq(quick_scan(store).directories, all - 1);
    bs_store_close(store);
}

TEST(a_quick_scan_sees_a_copy_that_keeps_its_mtimes_and_growth_in_rbw)
{
    bs_store *store = store_of_b();
    char *home = finalized_dir("v", B);
    write_block(rbw_dir("v"), B + 9, 1001, 5);
    advance_clock(5000);
    scan(store, "");
    run_ok("touch -r %s mtime && sleep 0.02", home);
    put_block("v", B + 1, 1001, 5);
    write_block(rbw_dir("v"), B + 9, 1001, 50);
    run_ok("touch -r mtime %s", home);
    bs_summary summary = quick_scan(store);
    ck_assert_int_eq(summary.added, 1);
    ck_assert_int_eq(summary.changed, 1);
    bs_store_close(store);
}

TEST(a_tombstone_stands_for_the_last_copy_only_and_for_seven_days)
{
    bs_store *store = store_of_b();
    make_volume("w");
    put_block("w", B, 1001, 1300);
    scan(store, "w");
    run_ok("rm -r %s", finalized_dir("w", B));
    scan(store, "");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), "");

    run_ok("rm -r %s", finalized_dir("v", B));
    scan(store, "");
    advance_clock((int64_t)7 * 86400000 - 60000);
    scan(store, "");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), line_of_b(1001, 1300));
    advance_clock(120000);
    scan(store, "");
    advance_clock(-120000); /* It is out of the index, and not merely hidden. */
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), "");
    bs_store_close(store);
}

TEST(the_tombstone_of_a_block_that_returns_is_deleted)
{
    bs_store *store = store_of_b();
    run_ok("mv %s aside", finalized_dir("v", B));
    scan(store, "");
    run_ok("mv aside %s", rbw_dir("v"));
    scan(store, "");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), "");
    bs_store_close(store);
}

TEST(a_path_past_the_limit_is_reported_and_the_rest_is_scanned)
{
    bs_store *store = store_of_b();
    write_block(format("%s/%0250d/%0250d", finalized_dir("v", B), 1, 2), 7, 1, 1);
    job_result result = run_job(bs_store_scan, store, "", (bs_job_options){ 0 });
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ASSERT_CONTAINS(result.text, "500 bytes of path");
    ck_assert_int_eq(result.summary.replicas, 1);
    bs_store_close(store);
}

TEST(a_file_system_that_lists_no_types_gives_the_same_result)
{
    bs_store *store = store_of_b();
    char *home = put_block("v", B + 1, 1001, 5);
    write_block(format("%s/deeper", home), 7, 1001, 5);
    run_ok("ln -s " B_NAME " %s/blk_8 && mkfifo %s/blk_9", home, home);
    skip_sleeps(NULL, NULL);
    char *problems = run_job(bs_store_check, store, "", (bs_job_options){ 0 }).problems;
    ASSERT_CONTAINS(problems, "misplaced blk_7");

    hide_file_types();
    ck_assert_str_eq(run_job(bs_store_check, store, "", (bs_job_options){ 0 }).problems, problems);
    ck_assert_str_eq(list_fresh("v"), list_replicas(store, BS_SOURCE_LIVE));

    struct race race = { FS_STAT, 1, "deeper", format("rm -r %s/deeper", home) };
    set_fs_hook(run_race, &race);
    ck_assert_int_eq(scan(store, "").removed, 1);
    bs_store_close(store);
}
