/* The source "old" holds six replicas from B on. The target is "new". */
#include "core/store.h"
#include "crash/disk.h"
#include "kit/clock.h"
#include "kit/disks.h"
#include "kit/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BLOCKS "/current/" POOL "/current/finalized/subdir0/subdir0"
#define DAMAGED "new/" BS_EVACUATION_FOLDER "/damaged/" POOL
#define SUPERSEDED "new/" BS_EVACUATION_FOLDER "/superseded/" POOL

enum {
    REPLICAS = 6,
    LENGTH = 20000
};

static bs_evacuation_summary counts;

static bs_status call_evacuate(bs_store *store, const bs_job_options *options, bs_summary *summary,
                               bs_error *error)
{
    (void)summary;
    return bs_store_evacuate(store, "old", options, &counts, error);
}

static job_result evacuate_in(bs_store *store, const char *targets)
{
    job_result result = run_job(call_evacuate, store, targets, (bs_job_options){ 0 });
    bs_store_close(store);
    return result;
}

static job_result evacuate(const char *targets)
{
    return evacuate_in(open_store(NULL), targets);
}

static void make_source(void)
{
    make_volume("old");
    for (int i = 0; i < REPLICAS; i++)
        put_block("old", B + i, 1001, LENGTH);
    advance_clock(3000);
}

#define ASSERT_COUNTS(expected)                                                                              \
    ck_assert_str_eq(format("%d copied, %d present, %d lost, %d damaged", (int)counts.copied,                \
                            (int)counts.present, (int)counts.lost, (int)counts.damaged),                     \
                     expected)

struct reads {
    int64_t data_bytes;
    int changes;
};

static int watch_source(const fs_call *call, void *payload)
{
    struct reads *reads = payload;
    if (strstr(call->path, "/old") == NULL)
        return 0;
    reads->changes += call->op > FS_READ || (call->op == FS_OPEN && (call->flags & O_ACCMODE) != O_RDONLY);
    if (call->op == FS_READ && strstr(call->path, "blk_") != NULL && strstr(call->path, ".meta") == NULL)
        reads->data_bytes += (int64_t)call->size;
    return 0;
}

TEST_EACH(the_source_is_read_once_and_never_written_and_a_second_run_reads_none_of_it, 2)
{
    struct reads reads = { 0 };
    make_source();
    if (row == 1)
        pretend_disks_are_cold();
    write_meta(meta_path("old" BLOCKS, B, 1001), block_bytes(B, LENGTH), LENGTH,
               (bs_meta_header){ BS_CHECKSUM_CRC32, 100 });
    run_ok("chmod +t old" BLOCKS "/" B_NAME);
    set_fs_hook(watch_source, &reads);
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS("6 copied, 0 present, 0 lost, 0 damaged");
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS("0 copied, 6 present, 0 lost, 0 damaged");
    ck_assert_int_eq(reads.data_bytes, (int64_t)REPLICAS * LENGTH);
    ck_assert_int_eq(reads.changes, 0);
    run_ok("diff -r {old,new}" BLOCKS " && test ! -e new/" BS_EVACUATION_FOLDER);
    ck_assert_str_eq(run_ok("cd new" BLOCKS " && stat -c '%%n %%a %%y' *"),
                     run_ok("cd old" BLOCKS " && stat -c '%%n %%a %%y' *"));
}

TEST(an_open_replica_goes_to_rbw_without_its_torn_end)
{
    make_source();
    write_block(rbw_dir("old"), B + 9, 1001, 700);
    write_block("old/current/" POOL "/tmp", B + 10, 1001, 700);
    run_ok("echo torn >> %s && touch %s", data_path(rbw_dir("old"), B + 9),
           data_path(rbw_dir("old"), B + 11));
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS("8 copied, 0 present, 0 lost, 0 damaged");
    ASSERT_CONTAINS(list_fresh("new"), "1073741834 1001 700 RBW");
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS("0 copied, 8 present, 0 lost, 0 damaged");
    run_ok("test ! -e new/" BS_EVACUATION_FOLDER);
}

TEST(both_halves_of_a_split_pair_are_kept)
{
    make_source();
    run_ok("mkdir -p %s && mv old" BLOCKS "/" B_NAME " %s", rbw_dir("old"), rbw_dir("old"));
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(evacuate("new").status);
        ck_assert_int_eq(counts.replicas, REPLICAS);
        ck_assert_int_eq(counts.lost, 1);
    }
    run_ok("cmp %s " DAMAGED "/" B_NAME, data_path(rbw_dir("old"), B));
    run_ok("cmp {old" BLOCKS "," DAMAGED "}/" B_NAME "_1001.meta");
    ck_assert_int_eq(count_entries("new" BLOCKS), 2 * (REPLICAS - 1));
}

static const struct {
    const char *damage, *problems, *counts;
} damages[] = {
    { "printf x | dd of=" B_NAME " bs=1 seek=600 conv=notrunc", "corrupt " B_NAME,
      "5 copied, 0 present, 1 lost, 1 damaged" },
    { "truncate -s 5000 " B_NAME, "corrupt " B_NAME, "5 copied, 0 present, 1 lost, 1 damaged" },
    { "truncate -s 1024 " B_NAME, "length-mismatch " B_NAME, "5 copied, 0 present, 1 lost, 1 damaged" },
    { "echo nonsense > " B_NAME "_1001.meta", "bad-meta " B_NAME "_1001.meta",
      "5 copied, 0 present, 1 lost, 1 damaged" },
    { "rm " B_NAME "_1001.meta", "missing-meta " B_NAME, "5 copied, 0 present, 1 lost, 1 damaged" },
    { "rm " B_NAME, "orphan-meta " B_NAME "_1001.meta", "5 copied, 0 present, 0 lost, 0 damaged" },
    { "mv " B_NAME " elsewhere && ln -s elsewhere " B_NAME, "not-a-file " B_NAME,
      "5 copied, 0 present, 0 lost, 0 damaged" },
};

TEST_EACH(a_damaged_replica_is_listed_and_kept_from_the_datanode, COUNT(damages))
{
    make_source();
    run_ok("cd old" BLOCKS " && %s", damages[row].damage);
    ck_assert_str_eq(evacuate("new").problems, damages[row].problems);
    ASSERT_COUNTS(damages[row].counts);
    ck_assert_int_eq(count_entries("new" BLOCKS), 2 * (REPLICAS - 1));
    if (counts.damaged > 0)
        run_ok("cmp old" BLOCKS "/" B_NAME " " DAMAGED "/" B_NAME);
}

static struct bad_range {
    const char *name;
    int64_t from, to;
} bad_ranges[] = { { B_NAME, 4096, 8192 }, { B_NAME, 16384, LENGTH }, { B_NAME "_1001.meta", 0, 512 } };

static int fail_bad_range(const fs_call *call, void *payload)
{
    const struct bad_range *bad = payload;
    bool is_bad = call->op == FS_READ && strcmp(strrchr(call->path, '/') + 1, bad->name) == 0 &&
                  call->offset < bad->to && call->offset + (int64_t)call->size > bad->from;
    return is_bad ? EIO : 0;
}

TEST_EACH(the_data_around_a_bad_sector_is_kept_and_a_later_run_tries_again, COUNT(bad_ranges))
{
    struct bad_range *bad = &bad_ranges[row];
    size_t size;
    make_source();
    set_fs_hook(fail_bad_range, bad);
    job_result result = evacuate("new");
    ck_assert_int_eq(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.problems, "unreadable " B_NAME);
    ASSERT_CONTAINS(result.text, BS_EVACUATION_FOLDER "/damaged");
    ck_assert_ptr_null(strstr(result.text, "'blockstore evacuate'"));
    ASSERT_COUNTS("5 copied, 0 present, 1 lost, 1 damaged");
    uint8_t *expected = block_bytes(B, LENGTH);
    if (strcmp(bad->name, B_NAME) == 0)
        memset(expected + bad->from, 0, (size_t)(bad->to - bad->from));
    ck_assert_mem_eq(read_file(DAMAGED "/" B_NAME, &size), expected, LENGTH);
    ck_assert_uint_eq(size, LENGTH);

    set_fs_hook(NULL, NULL);
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS("1 copied, 5 present, 0 lost, 0 damaged");
}

static const struct {
    int64_t genstamp;
    bool is_corrupt;
    const char *live, *aside, *counts;
} rivals[] = {
    { 1001, true, "1001", "1001", "6 copied, 0 present, 0 lost, 0 damaged" },
    { 1000, false, "1001", "1000", "6 copied, 0 present, 0 lost, 0 damaged" },
    { 1002, false, "1002", NULL, "5 copied, 1 present, 0 lost, 0 damaged" },
    { 1002, true, "1002", "1001", "5 copied, 0 present, 1 lost, 0 damaged" },
};

TEST_EACH(a_copy_on_a_target_stays_if_it_is_newer_or_sound_and_none_is_deleted, COUNT(rivals))
{
    make_source();
    make_volume("new");
    put_block("new", B, rivals[row].genstamp, LENGTH);
    if (rivals[row].is_corrupt)
        flip_byte("new" BLOCKS "/" B_NAME, 5);
    ASSERT_OK(evacuate("new").status);
    ASSERT_COUNTS(rivals[row].counts);
    ck_assert_str_eq(run_ok("cd new" BLOCKS " && echo " B_NAME "*"),
                     format(B_NAME " " B_NAME "_%s.meta\n", rivals[row].live));
    if (rivals[row].aside != NULL)
        run_ok("cd " SUPERSEDED " && test -f " B_NAME " -a -f " B_NAME "_%s.meta", rivals[row].aside);
    if (strcmp(rivals[row].live, "1001") == 0)
        run_ok("diff -r {old,new}" BLOCKS);
}

TEST_EACH(of_two_copies_on_the_source_a_sound_one_is_taken, 2)
{
    make_source();
    write_block("old" BLOCKS "/subdir7", B, 1001, LENGTH);
    flip_byte(row == 0 ? "old" BLOCKS "/" B_NAME : "old" BLOCKS "/subdir7/" B_NAME, 5);
    evacuate("new");
    ck_assert_int_eq(counts.copied, REPLICAS);
    ck_assert_mem_eq(read_file("new" BLOCKS "/" B_NAME, NULL), block_bytes(B, LENGTH), LENGTH);
}

static void release_replicas(void)
{
    release_hung_calls();
    for (int i = 0; i < REPLICAS; i++)
        release_volume(data_path("old" BLOCKS, B + i));
}

TEST_EACH(a_file_that_hangs_costs_only_itself, 2)
{
    int descriptors = count_entries("/proc/self/fd");
    make_source();
    hang_fs_calls_after(row * 2, FS_READ, "/old" BLOCKS "/blk_1073741826");
    job_result result = evacuate_in(open_store_with_timeout("300ms"), "new");
    ck_assert_int_eq(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.problems, "stalled blk_1073741826, unreadable blk_1073741826");
    ASSERT_CONTAINS(result.text, "it was not copied");
    ASSERT_COUNTS("5 copied, 0 present, 1 lost, 0 damaged");
    release_replicas();
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
    ASSERT_OK(evacuate("new").status);
    run_ok("diff -r {old,new}" BLOCKS);
}

TEST(an_inode_that_hangs_the_scan_costs_only_its_replica)
{
    make_source();
    put_block("old", B + 256, 1001, 100);
    hang_fs_calls(FS_STAT, "/old" BLOCKS "/blk_1073741826");
    job_result result = evacuate_in(open_store_with_timeout("200ms"), "new");
    ck_assert_str_eq(result.problems, "stalled blk_1073741826, stalled old, unreadable blk_1073741826");
    ASSERT_COUNTS("6 copied, 0 present, 1 lost, 0 damaged");
    ck_assert_int_eq(counts.replicas, 7);
    release_replicas();
    release_volume("old");
}

static int fail_meta_inode(const fs_call *call, void *payload)
{
    (void)payload;
    return strstr(call->path, "/old" BLOCKS "/" B_NAME "_1001.meta") != NULL ? EIO : 0;
}

TEST(data_whose_meta_cannot_be_examined_is_kept)
{
    make_source();
    set_fs_hook(fail_meta_inode, NULL);
    ASSERT_STATUS(evacuate("new").status, BS_INCOMPLETE);
    ASSERT_COUNTS("5 copied, 0 present, 1 lost, 1 damaged");
    run_ok("cmp old" BLOCKS "/" B_NAME " " DAMAGED "/" B_NAME);
}

TEST(a_disk_that_stops_answering_is_given_up_and_the_rest_is_listed)
{
    make_source();
    bs_store *store = open_store_with_timeout("200ms");
    store->threads = 1;                             /* Reads that hang side by side share one timeout. */
    hang_fs_calls_after(4, FS_READ, "/old" BLOCKS); /* One replica takes four. */
    job_result result = evacuate_in(store, "new");
    ASSERT_CONTAINS(result.problems, "stalled old");
    ASSERT_CONTAINS(result.problems, "unreadable blk_1073741830");
    ASSERT_COUNTS("1 copied, 0 present, 5 lost, 0 damaged");
    ck_assert_int_eq(hung_calls(), 4);
    release_replicas();
}

TEST(the_emptiest_target_gets_the_copies_and_a_full_one_is_an_error)
{
    make_source();
    make_volume("new");
    make_volume("other");
    set_free_space(temp_path("new"), LENGTH);
    ASSERT_STATUS(evacuate("new").status, BS_NO_SPACE);
    set_free_space(temp_path("other"), 1 << 30);
    ASSERT_OK(evacuate("new other").status);
    run_ok("diff -r {old,other}" BLOCKS);
}

/* No replica on the target may be partial, and a second run must complete the job. */
static void assert_resumes(const char *from, const char *to)
{
    bs_store *store = open_store(NULL);
    if (access(format("%s/current", to), F_OK) == 0) {
        char *problems = run_job(bs_store_verify, store, to, (bs_job_options){ 0 }).problems;
        ck_assert_msg(problems[0] == '\0' || strcmp(problems, "orphan-meta " B_NAME "_1001.meta") == 0, "%s",
                      problems);
    }
    ASSERT_OK(evacuate_in(store, to).status);
    ck_assert_mem_eq(read_file(format("%s" BLOCKS "/" B_NAME, to), NULL), block_bytes(B, 1300), 1300);
    ck_assert_int_eq(count_entries(format("%s" BLOCKS, to)), count_entries(format("%s" BLOCKS, from)));
}

static struct {
    int count;
    const struct image *items[256];
} images;

static void take_images(void)
{
    for (unsigned keeps = 0; keeps < IMAGE_KINDS; keeps++) {
        const struct image *image = disk_image(keeps);
        bool is_new = true;
        for (int i = 0; i < images.count; i++)
            is_new &= images.items[i]->hash != image->hash;
        if (is_new && images.count < COUNT(images.items))
            images.items[images.count++] = image;
    }
}

static int cut_power(const fs_call *call, void *payload)
{
    (void)payload;
    if (call->op <= FS_READ || strstr(call->path, "/disk") == NULL)
        return 0;
    take_images();
    if (call->op == FS_SYNC)
        disk_sync(call->path);
    if (call->op == FS_SYNC_ALL)
        disk_sync_all();
    return 0;
}

TEST(a_power_cut_at_any_step_leaves_no_partial_replica_and_a_second_run_finishes)
{
    make_volume("old");
    put_block("old", B, 1001, 1300);
    make_volume("disk");
    skip_sleeps(NULL, NULL);
    disk_start();
    set_fs_hook(cut_power, NULL);
    ASSERT_OK(evacuate("disk").status);
    set_fs_hook(NULL, NULL);
    ASSERT_CONTAINS(image_blocks(disk_image(0)), B_NAME "_1001.meta");
    ck_assert(images.count > 8 && images.count < COUNT(images.items));
    for (int i = 0; i < images.count; i++) {
        ck_assert_int_eq(rename("disk", format("used-%d", i)), 0);
        image_restore(images.items[i]);
        assert_resumes("old", "disk");
    }
}

TEST(no_failure_passes_for_success_or_stops_a_second_run)
{
    make_volume("old");
    put_block("old", B, 1001, 1300);
    advance_clock(3000);
    skip_sleeps(NULL, NULL);
    for (long nth = 1;; nth++) {
        char *target = format("new-%ld", nth);
        make_volume(target);
        bs_store *store = open_store(NULL);
        fail_fs_call(nth, EIO);
        bs_status status = evacuate_in(store, target).status;
        bool has_failed = stop_failing();
        if (status == BS_OK)
            ck_assert_int_eq(count_entries(format("%s" BLOCKS, target)), 2);
        if (!has_failed)
            break;
        assert_resumes("old", target);
    }
}

static bs_status describe_range(void *payload, const bs_salvaged_range *range, bs_error *error)
{
    (void)error;
    char **text = payload;
    if (range->data != NULL)
        ck_assert_mem_eq(range->data, block_bytes(B, LENGTH) + range->offset, (size_t)range->size);
    else
        *text = format("%s%s %d+%d;", *text, bs_problem_name(range->problem), (int)range->offset,
                       (int)range->size);
    return BS_OK;
}

TEST(a_salvage_tells_bad_chunks_from_bad_sectors)
{
    char *lost = format("%s", "");
    make_source();
    flip_byte("old" BLOCKS "/" B_NAME, 8200);
    flip_byte("old" BLOCKS "/" B_NAME, LENGTH - 1);
    bs_store *store = open_store(NULL);
    scan(store, "old");
    set_fs_hook(fail_bad_range, &bad_ranges[0]);
    ASSERT_OK(bs_replica_salvage(get_replica(store, B), describe_range, &lost, &err));
    ck_assert_str_eq(lost, "unreadable 4096+4096;corrupt 8192+512;corrupt 19968+32;");
    bs_store_close(store);
}
