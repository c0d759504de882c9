/* The node has the volumes "a", "b" and "c", with the blocks B, B + 1 and B + 2. */
#include "kit/clock.h"
#include "kit/disks.h"
#include "kit/faults.h"

#include <errno.h>
#include <unistd.h>

#define CURRENT "/current/" POOL "/current"
#define BLOCKS CURRENT "/finalized/subdir0/subdir0"

static char *outcome;

static void on_pool(void *payload, const bs_primed_pool *pool)
{
    (void)payload;
    outcome = format("%s%s: %s\n", outcome, strrchr(pool->volume, '/') + 1,
                     pool->refusal != NULL ? pool->refusal : format("%d", (int)pool->replicas));
}

static bs_status call_prime(bs_store *store, const bs_job_options *options, bs_summary *summary,
                            bs_error *error)
{
    outcome = format("%s", "");
    return bs_store_prime(store, options, on_pool, summary, error);
}

static bs_status prime(bs_store *store, const char *volumes, uint32_t flags)
{
    return run_job(call_prime, store, volumes, (bs_job_options){ .flags = flags }).status;
}

static void make_node(void)
{
    for (int i = 0; i < 3; i++) {
        make_volume(format("%c", 'a' + i));
        put_block(format("%c", 'a' + i), B + i, 1001, 1024);
    }
}

static char *cache_of(const char *volume)
{
    size_t size;
    char *bytes = read_file(format("%s" CURRENT "/replicas", volume), &size);
    return to_hex(bytes, size);
}

/* The volumes that have a cache of that name. */
static char *volumes_with(const char *name)
{
    char *volumes = format("%s", "");
    for (int volume = 'a'; volume <= 'c'; volume++)
        if (access(format("%c" CURRENT "/%s", volume, name), F_OK) == 0)
            volumes = format("%s%c", volumes, volume);
    return volumes;
}

TEST(the_caches_list_finalized_and_open_replicas_and_the_space_used)
{
    make_node();
    write_block(rbw_dir("a"), -7, 5, 100);
    write_block("a/current/" POOL "/tmp", B + 9, 1001, 100);
    run_ok("rm c" BLOCKS "/*");
    bs_store *store = open_store("index");
    ASSERT_OK(prime(store, "a b c", 0));
    ck_assert_str_eq(outcome, "a: 2\nb: 1\nc: 0\n");
    ck_assert_str_eq(cache_of("a"), "0802120e"
                                    "82808080088008e90700"
                                    "0d640502");
    ck_assert_str_eq(volumes_with("replicas"), "ab");
    ck_assert_str_eq(volumes_with("dfsUsed"), "abc");
    run_ok("read -r used ms <b" CURRENT
           "/dfsUsed; ((used >= 1024 && used <= 6 * 4096 && EPOCHSECONDS - ms / 1000 < 60))");
    bs_store_close(store);
}

static const struct {
    const char *damage, *primed, *reason;
} damages[] = {
    { "cp a" BLOCKS "/* b" BLOCKS, "c", "only a walk resolves duplicates" },
    { "mkdir -p a" CURRENT "/rbw && cp a" BLOCKS "/* a" CURRENT "/rbw", "bc",
      "only a walk resolves duplicates" },
    { "touch a" BLOCKS "/" B_NAME ".unlinked", "bc", ".unlinked is a stray" },
    { "touch b" BLOCKS "/" B_NAME ".unlinked", "c", "may be a duplicate of " B_NAME },
    { "touch a" BLOCKS "/" B_NAME "_999.meta", "bc", "several metas" },
    { "touch a" BLOCKS "/blk_{1,10}{,_5.meta}", "bc", "the wrong meta" },
    { "mkfifo a" BLOCKS "/blk_1073741900", "bc", "not a regular file" },
    { "ln -s /tmp a" BLOCKS "/subdir1", "", "symbolic link" },
    { "mkdir -p a" CURRENT "/lazypersist/subdir0 && touch a" CURRENT "/lazypersist/subdir0/blk_5", "",
      "as it starts" },
    { "mkdir -p a/current/" POOL "/trash/rbw && touch a/current/" POOL "/trash/rbw/blk_5", "",
      "in a rollback" },
    { "sed -i s/-57/-55/ a/current/VERSION a" CURRENT "/VERSION", "bc", "layout -55" },
    /* The walk and the cache agree on these. */
    { "mkdir -p a" CURRENT "/lazypersist/subdir0; touch a" BLOCKS "/{notes,blk_1073741900_5.meta}", "abc",
      "a: 1" },
    { "rm a" BLOCKS "/*.meta", "abc", "a: 1" },
    { "mkdir -p a/current/" POOL "/tmp && cp b" BLOCKS "/* a/current/" POOL "/tmp", "abc", "a: 1" },
};

/* A scan has seen the damage already, which must not hide it from a quick one. */
TEST_EACH(where_a_walk_would_differ_no_cache_is_left, 2 * COUNT(damages))
{
    make_node();
    bs_store *store = open_store("index");
    ASSERT_OK(prime(store, "a b c", 0));
    run_ok("%s", damages[row / 2].damage);
    advance_clock(3000);
    scan(store, "");
    ASSERT_OK(prime(store, "", row % 2 ? BS_JOB_QUICK : 0));
    ck_assert_str_eq(volumes_with("replicas"), damages[row / 2].primed);
    ck_assert_str_eq(volumes_with("dfsUsed"), damages[row / 2].primed);
    ASSERT_CONTAINS(outcome, damages[row / 2].reason);
    bs_store_close(store);
}

TEST(a_volume_that_is_not_named_is_searched_for_duplicates_and_not_written)
{
    make_node();
    bs_store *store = open_store("index");
    scan(store, "a b c");
    run_ok("cp a" BLOCKS "/* c" BLOCKS);
    ASSERT_OK(prime(store, "a b", 0));
    ck_assert_str_eq(volumes_with("replicas"), "b");
    ck_assert_int_ne(access("c/in_use.lock", F_OK), 0);
    bs_store_close(store);
}

TEST(a_quick_prime_sees_a_file_that_a_power_cut_has_emptied)
{
    make_node();
    run_ok("touch -d 2001-01-01 a" BLOCKS "/*");
    advance_clock(3000);
    bs_store *store = open_store("index");
    scan(store, "a");
    run_ok("truncate -s 0 a" BLOCKS "/" B_NAME);
    ASSERT_OK(prime(store, "", BS_JOB_QUICK));
    ck_assert_str_eq(cache_of("a"), "08011209"
                                    "828080800800e90700");
    bs_store_close(store);
}

TEST(a_write_that_hangs_costs_only_its_volume)
{
    make_node();
    bs_store *store = open_store_with_timeout("300ms");
    hang_fs_calls(FS_WRITE, temp_path("b" CURRENT));
    ASSERT_STATUS(prime(store, "a b c", 0), BS_INCOMPLETE);
    ck_assert_str_eq(outcome, "a: 1\nb: the volume does not answer\nc: 1\n");
    release_volume("b");
    ck_assert_str_eq(volumes_with("replicas"), "ac");
    bs_store_close(store);
}

static int count_stats(const fs_call *call, void *count)
{
    *(int *)count += call->op == FS_STAT && strstr(call->path, "blk_") != NULL;
    return 0;
}

TEST(a_quick_prime_examines_no_file_of_an_untouched_directory)
{
    int stats = 0;
    make_node();
    advance_clock(3000);
    bs_store *store = open_store("index");
    scan(store, "a b c");
    set_fs_hook(count_stats, &stats);
    ASSERT_OK(prime(store, "", BS_JOB_QUICK));
    ck_assert_int_eq(stats, 0);
    ck_assert_str_eq(cache_of("a"), "0801120a82808080088008e90700");
    bs_store_close(store);
}

static int fail_listing_of_b(const fs_call *call, void *payload)
{
    (void)payload;
    return call->op == FS_LIST && strstr(call->path, "/b" BLOCKS) != NULL ? EIO : 0;
}

TEST(an_unreadable_directory_may_hold_duplicates_and_a_missing_volume_does_not)
{
    make_node();
    bs_store *store = open_store("index");
    ASSERT_OK(prime(store, "a b c", 0));
    set_fs_hook(fail_listing_of_b, NULL);
    ASSERT_STATUS(prime(store, "", 0), BS_INCOMPLETE);
    ck_assert_str_eq(volumes_with("replicas"), "");
    run_ok("rm -r b");
    ASSERT_STATUS(prime(store, "", 0), BS_INCOMPLETE);
    ck_assert_str_eq(volumes_with("replicas"), "ac");
    bs_store_close(store);
}

TEST(a_disk_that_hangs_in_the_write_costs_only_its_own_cache)
{
    make_node();
    bs_store *store = open_store_with_timeout("300ms");
    hang_fs_calls(FS_OPEN, "/b" CURRENT "/replicas.tmp");
    ASSERT_STATUS(prime(store, "a b c", 0), BS_INCOMPLETE);
    ck_assert_str_eq(outcome, "a: 1\nb: the volume does not answer\nc: 1\n");
    run_ok("blockstore --index other prime a b c"); /* No lock is left. */
    bs_store_close(store);
    release_volume("b");
}

TEST(no_failure_leaves_a_wrong_cache)
{
    make_node();
    advance_clock(3000);
    for (long nth = 1;; nth++) {
        bs_store *store = open_store(NULL);
        unlink("a" CURRENT "/replicas");
        fail_fs_call(nth, EIO);
        bs_status status = prime(store, "a", 0);
        bool has_failed = stop_failing();
        bs_store_close(store);
        if (access("a" CURRENT "/replicas", F_OK) == 0 || status == BS_OK)
            ck_assert_str_eq(cache_of("a"), "0801120a82808080088008e90700");
        if (!has_failed)
            break;
    }
}
