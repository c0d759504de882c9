/* How full the volumes are, and with what. */
#include "scan/scan.h"

#include "kit/clock.h"
#include "kit/disks.h"
#include "kit/faults.h"

#include <sys/statvfs.h>

#define OLD_POOL "BP-2-127.0.0.1-2"

static void make_node(void)
{
    make_volume("v");
    make_pool("v", OLD_POOL, -57);
    put_block("v", B, 1001, 1300);
    put_block("v", B + 1, 1001, 1024);
    write_block("v/current/" OLD_POOL "/current/finalized/subdir0/subdir0", B, 1002, 0);
    write_text("v/blockstore-quarantine/run/notes", "12345");
    run_ok("find v/current/" OLD_POOL " -name 'blk_*' -exec touch -d 2020-02-02T02:02:02Z {} +");
    run_ok("blockstore scan -D \"dfs.datanode.data.dir=[SSD]$PWD/v\"");
}

static char *stats(const char *query)
{
    return run_ok("blockstore stats --json | jq -rs '%s'", query);
}

TEST(a_volume_s_first_row_has_its_capacity)
{
    struct statvfs disk;
    make_node();
    ck_assert_int_eq(statvfs("v", &disk), 0);
    ck_assert_str_eq(stats("map(.capacity_bytes) | add"),
                     format("%ju\n", (uintmax_t)disk.f_blocks * disk.f_frsize));
    ck_assert_str_eq(stats("map(.meta_bytes) | add"), run_ok("find v -name '*.meta' -exec cat {} + | wc -c"));
    ck_assert_str_eq(stats("map(.dfs_used_bytes) | add"),
                     run_ok("find v -name 'blk_*' -exec cat {} + | wc -c"));
    ck_assert_str_eq(stats(".[0].cluster_id"), run_ok("sed -n s/clusterID=//p v/current/VERSION"));
    ck_assert_str_eq(stats(".[] | [.storage_type, .quarantine_bytes, .free_bytes > 0] | @csv"),
                     "\"SSD\",5,true\n,0,false\n");
}

TEST(a_pool_that_is_no_longer_written_stands_out)
{
    make_node();
    ck_assert_str_eq(stats(".[1].written"), "2020-02-02T02:02:02Z\n");
    run_ok("blockstore stats | grep -E '^" OLD_POOL " .* [0-9]{4} days ago$'");
    run_ok(
        "blockstore export backup && rm -r index && blockstore import backup && blockstore scan --rebuild");
    ck_assert_str_eq(stats(".[1].written"), "2020-02-02T02:02:02Z\n");
    run_ok("find v/current/" OLD_POOL " -name " B_NAME
           " -exec touch -d 2021-01-01T00:00:00Z {} + && blockstore scan");
    ck_assert_str_eq(stats(".[1].written"), "2021-01-01T00:00:00Z\n");
}

TEST(records_of_format_1_give_no_time_and_still_an_estimate_of_their_metas)
{
    run_ok("gunzip < %s > backup && blockstore import backup",
           source_path("tests/data/format-1/export.seq.gz"));
    ck_assert_str_eq(stats("map(.written) | unique | @json"), "[null]\n");
    ck_assert_str_eq(
        stats("(map(.meta_bytes - 7 * .replicas - .bytes / 128) | add | fabs) <= 4 * (map(.replicas) | add)"),
        "true\n");
}

TEST(the_imbalance_is_between_the_fullest_disk_and_the_emptiest)
{
    require(NEED_UNSHARE);
    make_volume("a");
    make_volume("b");
    char *report =
        run_ok("mkdir 1 2 && unshare -rm bash -ec 'for n in 1 2; do mount -t tmpfs -o size=4m none $n; done; "
               "cp -R a/. 1; cp -R b/. 2; head -c 2M /dev/zero > 2/other; blockstore stats 1 2'");
    ASSERT_CONTAINS(report, format("imbalance: 50 points, between %s (51%% full) and %s (1%%)\n",
                                   temp_path("2"), temp_path("1")));
}

TEST(a_volume_that_is_offline_has_no_capacity)
{
    make_node();
    run("mv v w && mkdir v && blockstore scan");
    ck_assert_str_eq(stats(".[0] | [.status, .capacity_bytes, .measured] | @json"),
                     "[\"offline\",null,null]\n");
}

TEST(a_hung_disk_does_not_keep_the_others_from_being_measured)
{
    bs_stats counts;
    bs_usage usage;
    bs_summary summary;
    make_volume("hung");
    make_volume("v");
    write_text("hung/blockstore-quarantine/run/notes", "12345");
    const char *volumes[] = { temp_path("hung"), temp_path("v") };
    bs_store *store = open_store_with_timeout("300ms");
    hang_fs_calls(FS_ANY, temp_path("hung/blockstore-quarantine"));
    bs_job_options options = { sizeof options, .volumes = volumes, .volume_count = COUNT(volumes) };
    ck_assert_int_eq(bs_store_scan(store, &options, &summary, NULL), BS_INCOMPLETE);
    ASSERT_OK(bs_store_stats(store, NULL, 0, &counts, &err));
    ASSERT_OK(bs_store_usage(store, &counts, &usage, &err));
    ck_assert_int_eq(usage.volumes[0].measured_ms, 0);
    ck_assert(usage.volumes[1].measured_ms != 0 && usage.volumes[1].capacity_bytes > 0);
    bs_usage_free(&usage);
    bs_stats_free(&counts);
    bs_store_close(store);
    release_volume("hung");
}

TEST(the_capacity_comes_from_the_index_until_a_scan_renews_it)
{
    make_node();
    write_text("v/blockstore-quarantine/run/more", "678");
    ck_assert_str_eq(stats(".[0].quarantine_bytes"), "5\n");
    ck_assert_str_eq(run_ok("blockstore stats --json v | jq -s '.[0].quarantine_bytes'"), "8\n");
    ck_assert_str_eq(stats(".[0].quarantine_bytes"), "8\n");
}

static int64_t quarantine_after_scanning_a_directory(bs_store *store)
{
    bs_job job = BS_JOB(.store = store);
    bs_tracked_volumes volumes;
    bs_dir_set none = { 0 };
    ASSERT_OK(bs_tracked_volumes_open(&job, NULL, 0, &volumes, &err));
    ASSERT_OK(bs_scan_directories(&(bs_scan){ &job, &volumes }, &none, &err));
    bs_tracked_volumes_free(&volumes);
    bs_job_finish(&job);
    return strtoll(stats(".[0].quarantine_bytes"), NULL, 10);
}

TEST(a_scan_of_single_directories_renews_the_capacity_once_a_minute)
{
    make_node();
    bs_store *store = open_store_with_timeout("30s");
    write_text("v/blockstore-quarantine/run/more", "678");
    ck_assert_int_eq(quarantine_after_scanning_a_directory(store), 5);
    advance_clock(61 * 1000);
    ck_assert_int_eq(quarantine_after_scanning_a_directory(store), 8);
    bs_store_close(store);
}

TEST(the_report_says_when_its_figures_are_old)
{
    bs_summary summary;
    make_node();
    ck_assert_ptr_null(strstr(run_ok("blockstore stats"), "'blockstore scan'"));
    bs_store *store = open_store_with_timeout("30s");
    advance_clock(-73 * 3600 * (int64_t)1000);
    ASSERT_OK(bs_store_scan(store, NULL, &summary, &err));
    bs_store_close(store);
    ASSERT_CONTAINS(run_ok("blockstore stats"), "These figures are up to 3 days old");
    run_ok("blockstore export backup && rm -r index && blockstore import backup");
    ASSERT_CONTAINS(run_ok("blockstore stats"), "Not every disk has been measured");
}

TEST(the_report_names_a_volume_that_hung_in_the_latest_scan)
{
    make_volume("hung");
    make_volume("v");
    ck_assert_ptr_null(strstr(run_ok("blockstore scan hung v && blockstore stats"), "warning"));
    bs_store *store = open_store_with_timeout("300ms");
    advance_clock(3600 * 1000);
    hang_fs_calls(FS_LIST, temp_path("hung"));
    ASSERT_STATUS(bs_store_check(store, NULL, NULL, &err), BS_INCOMPLETE);
    bs_store_close(store);
    release_volume("hung");
    ck_assert_str_eq(run_ok("blockstore stats | grep -o 'scan left out [^,]*'"),
                     format("scan left out %s\n", temp_path("hung")));
}
