/* Which target gets the copies. The source "old" holds three replicas, and "first" has more room than
 * "second". */
#include "kit/clock.h"
#include "kit/disks.h"
#include "kit/faults.h"

#include <pthread.h>
#include <unistd.h>

#define BLOCKS "/current/" POOL "/current/finalized/subdir0/subdir0"

enum {
    REPLICAS = 3
};

static bs_evacuation_summary counts;

static bs_status call_evacuate(bs_store *store, const bs_job_options *options, bs_summary *summary,
                               bs_error *error)
{
    (void)summary;
    return bs_store_evacuate(store, "old", options, &counts, error);
}

static job_result evacuate_with(const char *key, const char *value, const char *targets)
{
    bs_conf *conf;
    bs_store *store;
    ASSERT_OK(bs_conf_new(&conf, &err));
    ASSERT_OK(bs_conf_set(conf, key, value, &err));
    ASSERT_OK(bs_store_open(
        &(bs_store_options){ sizeof(bs_store_options), BS_OPEN_CREATE, .index = "index", .conf = conf },
        &store, &err));
    job_result result = run_job(call_evacuate, store, targets, (bs_job_options){ 0 });
    bs_store_close(store);
    bs_conf_free(conf);
    return result;
}

static job_result evacuate_with_timeout(const char *targets)
{
    return evacuate_with("blockstore.disk.timeout", "300ms", targets);
}

static void make_node(void)
{
    make_volume("old");
    make_volume("first");
    make_volume("second");
    for (int i = 0; i < REPLICAS; i++)
        put_block("old", B + i, 1001, 2000);
    set_free_space(temp_path("first"), 200 << 20);
    set_free_space(temp_path("second"), 100 << 20);
    advance_clock(3000);
}

static void assert_all_are_on(const char *target)
{
    ck_assert_int_eq(counts.copied, REPLICAS);
    run_ok("diff -r {old,%s}" BLOCKS, target);
}

TEST(the_reserved_space_stays_free)
{
    make_node();
    ASSERT_STATUS(evacuate_with("dfs.datanode.du.reserved", "200m", "first second").status, BS_NO_SPACE);
    ASSERT_CONTAINS(err.message, "dfs.datanode.du.reserved");
    ck_assert_int_eq(counts.copied, 0);
    ASSERT_OK(evacuate_with(format("dfs.datanode.du.reserved.%s", temp_path("first")), "150m", "first second")
                  .status);
    assert_all_are_on("second");
}

static const struct {
    const char *source, *first, *second;
    bool second_is_full;
    const char *chosen; /* NULL if the evacuation is refused. */
} types[] = {
    { "SSD", "DISK", "SSD", false, "second" },       { "DISK", "ARCHIVE", "DISK", false, "second" },
    { "SSD", "DISK", "SSD", true, "first" },         { "SSD", "RAM_DISK", "DISK", false, "second" },
    { "DISK", "RAM_DISK", "RAM_DISK", false, NULL }, { "RAM_DISK", "DISK", "DISK", false, NULL },
};

TEST_EACH(a_replica_keeps_its_storage_type_while_there_is_room_and_never_goes_to_ram, COUNT(types))
{
    make_node();
    if (types[row].second_is_full)
        set_free_space(temp_path("second"), 0);
    char *directories = format("[%s]%s,[%s]%s,[%s]%s", types[row].source, temp_path("old"), types[row].first,
                               temp_path("first"), types[row].second, temp_path("second"));
    bs_status status = evacuate_with("dfs.datanode.data.dir", directories, "first second").status;
    ASSERT_STATUS(status, types[row].chosen != NULL ? BS_OK : BS_INVALID);
    if (types[row].chosen != NULL)
        assert_all_are_on(types[row].chosen);
    else
        ck_assert_str_eq(run_ok("find first second -name 'blk_*'"), "");
}

TEST(a_new_target_is_created_only_if_its_storage_type_can_take_the_replicas)
{
    make_node();
    char *directories = format("[RAM_DISK]%s,[RAM_DISK]%s", temp_path("old"), temp_path("ram"));
    ASSERT_STATUS(evacuate_with("dfs.datanode.data.dir", directories, "ram disk").status, BS_INVALID);
    run_ok("test ! -e ram && test ! -e disk");
    ASSERT_OK(evacuate_with("dfs.datanode.data.dir", directories, "ram").status);
    assert_all_are_on("ram");
}

/* From the check of the target, by way of its preparation and the copying, to the commit. */
static const fs_op hanging_calls[] = { FS_STAT, FS_MKDIR, FS_SPACE, FS_WRITE, FS_SYNC_ALL, FS_RENAME };

TEST_EACH(a_target_that_hangs_costs_only_itself, COUNT(hanging_calls))
{
    make_node();
    int descriptors = count_entries("/proc/self/fd");
    hang_fs_calls(hanging_calls[row], temp_path("first"));
    job_result result = evacuate_with_timeout("first second");
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.problems, "stalled first");
    assert_all_are_on("second");
    ck_assert_int_eq(counts.lost, 0);
    release_volume("first");
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
}

static const struct {
    int passed;
    fs_op op;
    const char *path;
} calls_under_the_lock[] = {
    { 0, FS_TRUNCATE, "new/in_use.lock" }, /* As it is taken. */
    { 0, FS_SYNC, "new/current.draft" },
    { 1, FS_TRUNCATE, "new/in_use.lock" }, /* As it is released. */
};

TEST_EACH(a_target_that_hung_while_it_was_created_is_unlocked_once_it_answers, COUNT(calls_under_the_lock))
{
    make_node();
    int descriptors = count_entries("/proc/self/fd");
    hang_fs_calls_after(calls_under_the_lock[row].passed, calls_under_the_lock[row].op,
                        temp_path(calls_under_the_lock[row].path));
    ck_assert_str_eq(evacuate_with_timeout("new second").problems, "stalled new");
    release_volume("new");
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
    ASSERT_OK(evacuate_with_timeout("new").status);
    assert_all_are_on("new");
}

TEST(a_damaged_replica_on_a_target_that_hangs_is_kept_on_another_and_counted_once)
{
    make_node();
    rot_byte("old" BLOCKS "/" B_NAME, 5);
    hang_fs_calls(FS_SYNC_ALL, temp_path("first"));
    ck_assert_str_eq(evacuate_with_timeout("first second").problems, "corrupt " B_NAME ", stalled first");
    ck_assert(counts.copied == REPLICAS - 1 && counts.lost == 1 && counts.damaged == 1);
    run_ok("cmp old" BLOCKS "/" B_NAME " second/" BS_EVACUATION_FOLDER "/damaged/" POOL "/" B_NAME);
    release_volume("first");
}

TEST(a_copy_that_hangs_on_its_target_is_made_again_on_another)
{
    make_node();
    ASSERT_OK(evacuate_with_timeout("first").status);
    hang_fs_calls(FS_READ, temp_path("first" BLOCKS));
    ck_assert_str_eq(evacuate_with_timeout("first second").problems, "stalled first");
    assert_all_are_on("second");
    release_volume("first");
}

TEST(the_only_target_hangs_and_a_second_run_finishes)
{
    make_node();
    hang_fs_calls(FS_WRITE, temp_path("first"));
    job_result result = evacuate_with_timeout("first");
    ASSERT_STATUS(result.status, BS_IO);
    ASSERT_CONTAINS(err.message, "no target answers");
    ck_assert_str_eq(result.problems, "stalled first");
    release_volume("first");
    ASSERT_OK(evacuate_with_timeout("first").status);
    assert_all_are_on("first");
}

static void *release_after_the_timeout(void *unused)
{
    wait_for_hung_calls(1);
    usleep(900 * 1000);
    release_hung_calls();
    return unused;
}

TEST(a_long_sync_is_no_stall_while_the_disk_completes_requests)
{
    pthread_t thread;
    make_node();
    pretend_disks_are_busy(true);
    hang_fs_calls(FS_SYNC_ALL, temp_path("first"));
    ck_assert_int_eq(pthread_create(&thread, NULL, release_after_the_timeout, NULL), 0);
    ASSERT_OK(evacuate_with_timeout("first").status);
    pthread_join(thread, NULL);
    assert_all_are_on("first");
}
