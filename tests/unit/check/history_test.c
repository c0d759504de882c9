/* Verdicts and digests over time. */
#include "kit/clock.h"
#include "kit/faults.h"
#include "kit/volumes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

static bs_store *store;
static char *home, *data;

static job_result verify(bs_job_options options)
{
    job_result result = run_job(bs_store_verify, store, "", options);
    ASSERT_OK(result.status);
    return result;
}

static char *verify_problems(void)
{
    return verify((bs_job_options){ 0 }).problems;
}

static char *check_problems(void)
{
    return run_job(bs_store_check, store, "", (bs_job_options){ 0 }).problems;
}

static char *digest_of_b(void)
{
    const bs_replica *replica = get_replica(store, B);
    return to_hex(replica->digest, replica->has_digest ? sizeof replica->digest : 0);
}

static char *digest_of_file(const char *path)
{
    size_t size;
    const char *bytes = read_file(path, &size);
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return format("%016llx%016llx", (unsigned long long)hash.high64, (unsigned long long)hash.low64);
}

static void start_with_b_verified(void)
{
    make_volume("v");
    home = put_block("v", B, 1001, 1300);
    data = data_path(home, B);
    skip_sleeps(NULL, NULL);
    store = open_store("index");
    scan(store, "v");
    ck_assert_str_eq(verify_problems(), "");
}

static void recompute_meta(bs_checksum_type type)
{
    size_t size;
    const char *bytes = read_file(data, &size);
    write_meta(meta_path(home, B, 1001), bytes, size, (bs_meta_header){ type, 512 });
}

TEST(a_bad_verdict_stands_until_a_read_passes_and_keeps_the_sound_digest)
{
    start_with_b_verified();
    char *sound = digest_of_file(data);
    ck_assert_str_eq(digest_of_b(), sound);

    flip_byte(data, 700);
    ck_assert_str_eq(check_problems(), "");
    job_result found = verify((bs_job_options){ 0 });
    ck_assert_int_eq(found.offset, 512);
    ck_assert_str_eq(digest_of_b(), sound);

    rot_byte(data, 700);
    job_result standing = run_job(bs_store_check, store, "", (bs_job_options){ 0 });
    ck_assert_str_eq(standing.text, found.text);
    ck_assert_int_eq(standing.offset, 512);
    ck_assert_str_eq(verify((bs_job_options){ .older_than_ms = 86400000 }).problems, "corrupt " B_NAME);
    ck_assert_str_eq(verify_problems(), "");
    ck_assert_str_eq(check_problems(), "");
    bs_store_close(store);
}

TEST_EACH(the_digest_catches_what_crcs_cannot, 2)
{
    bs_checksum_type type = row == 0 ? BS_CHECKSUM_NULL : BS_CHECKSUM_CRC32C;
    start_with_b_verified();
    recompute_meta(type);
    ck_assert_str_eq(verify_problems(), "");
    ck_assert_int_eq(get_replica(store, B)->verdict, row == 0 ? BS_VERDICT_UNVERIFIABLE : BS_VERDICT_OK);
    char *sound = digest_of_b();

    flip_byte(data, 700);
    recompute_meta(type);
    ck_assert_str_eq(verify_problems(), "changed " B_NAME);
    ck_assert_str_eq(verify_problems(), "changed " B_NAME);
    ck_assert_str_eq(check_problems(), "changed " B_NAME);
    ck_assert_str_eq(digest_of_b(), sound);

    ck_assert_str_eq(verify((bs_job_options){ .flags = BS_JOB_ACCEPT,
                                              .blocks = (const char *[]){ B_NAME },
                                              .block_count = 1 })
                         .problems,
                     "");
    ck_assert_str_eq(check_problems(), "");
    ck_assert_str_eq(digest_of_b(), digest_of_file(data));
    bs_store_close(store);
}

TEST(accepting_never_clears_a_failed_crc)
{
    start_with_b_verified();
    flip_byte(data, 0);
    bs_job_options accept = { .flags = BS_JOB_ACCEPT,
                              .blocks = (const char *[]){ B_NAME },
                              .block_count = 1 };
    ck_assert_str_eq(verify(accept).problems, "corrupt " B_NAME);
    bs_store_close(store);
}

TEST(a_higher_genstamp_starts_afresh_and_a_lower_one_is_a_change)
{
    start_with_b_verified();
    run_ok("rm %s/*", home);
    write_block(home, B, 1005, 2000);
    ck_assert_str_eq(check_problems(), "");
    ck_assert_int_eq(get_replica(store, B)->verified_ms, 0);
    ck_assert_str_eq(digest_of_b(), "");

    ck_assert_int_eq(rename(meta_path(home, B, 1005), meta_path(home, B, 1004)), 0);
    ASSERT_CONTAINS(run_job(bs_store_check, store, "", (bs_job_options){ 0 }).text,
                    "stamp 1005 or higher, found 1004");
    bs_store_close(store);
}

TEST(a_meta_that_is_away_for_a_scan_does_not_wipe_the_digest)
{
    start_with_b_verified();
    unlink(meta_path(home, B, 1001));
    scan(store, "");
    flip_byte(data, 0);
    recompute_meta(BS_CHECKSUM_CRC32C);
    ck_assert_str_eq(verify_problems(), "changed " B_NAME);
    bs_store_close(store);
}

static const char *const orders[][2] = { { "v", "w" }, { "w", "v" } };

TEST_EACH(history_follows_a_move_whichever_end_is_seen_first, COUNT(orders))
{
    start_with_b_verified();
    flip_byte(data, 0);
    verify_problems();
    const bs_replica *before = get_replica(store, B);
    make_volume("w");
    run_ok("mkdir -p %s && mv %s/* %s", finalized_dir("w", B), home, finalized_dir("w", B));
    scan(store, orders[row][0]);
    scan(store, orders[row][1]);

    const bs_replica *after = get_replica(store, B);
    ck_assert_str_eq(after->place->volume->path, temp_path("w"));
    ck_assert_int_eq(after->verdict, BS_VERDICT_CORRUPT);
    ck_assert_int_eq(after->verified_ms, before->verified_ms);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), "");
    bs_store_close(store);
}

TEST(a_replica_that_hdfs_has_replaced_inherits_the_bad_verdict_until_a_check_has_read_it)
{
    start_with_b_verified();
    flip_byte(data, 0);
    run_ok("touch -d yesterday %s", data);
    verify_problems();
    run_ok("rm %s/*", home);
    scan(store, "");
    put_block("v", B, 1001, 1300);
    scan(store, "");
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_CORRUPT);
    ck_assert_str_eq(check_problems(), "");
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_OK);
    bs_store_close(store);
}

static int reads_of_data;
static char read_order[64];

static int note_read(const fs_call *call, void *payload)
{
    (void)payload;
    bs_block block;
    if (call->op == FS_READ && bs_block_parse_file_name(strrchr(call->path, '/') + 1, &block) == BS_FILE_DATA)
        read_order[reads_of_data++] = (char)('0' + (block.id - B) / 256);
    return 0;
}

static bool stop_after_two(void *payload, const bs_progress *progress)
{
    (void)payload;
    advance_clock(1000); /* So that it is asked again at once. */
    return !progress->in_bytes || reads_of_data < 2;
}

TEST(an_interrupted_run_keeps_its_verdicts_and_the_next_begins_with_the_oldest)
{
    make_volume("v");
    for (int i = 0; i < 5; i++)
        put_block("v", B + 256 * i, 1001, 10);
    bs_store_options one_thread = { sizeof one_thread, BS_OPEN_CREATE, 1, "index" };
    ASSERT_OK(bs_store_open(&one_thread, &store, &err));
    set_fs_hook(note_read, NULL);
    ASSERT_STATUS(
        run_job(bs_store_verify, store, "v", (bs_job_options){ .on_progress = stop_after_two }).status,
        BS_CANCELLED);
    ck_assert_int_eq(get_replica(store, B + 256)->verdict, BS_VERDICT_OK);
    ck_assert_int_eq(get_replica(store, B + 512)->verdict, BS_VERDICT_NONE);

    advance_clock(3600000);
    ck_assert_int_eq(verify((bs_job_options){ .older_than_ms = 7200000 }).summary.verified, 3);
    advance_clock(1000);
    verify_problems();
    ck_assert_str_eq(read_order, "01"
                                 "234"
                                 "01234");
    bs_store_close(store);
}

static void expect_no_file_open(void *payload)
{
    (void)payload;
    ck_assert_str_eq(run_ok("find /proc/%d/fd -lname '%s*'", getpid(), temp_path("v")), "");
}

TEST(the_rate_is_waited_out_with_no_file_open)
{
    make_volume("v");
    put_block("v", B, 1001, 2 << 20);
    bs_store_options one_thread = { sizeof one_thread, BS_OPEN_CREATE, 1, "index" };
    ASSERT_OK(bs_store_open(&one_thread, &store, &err));
    scan(store, "v");
    skip_sleeps(NULL, NULL);
    verify((bs_job_options){ .bytes_per_second = 2048 });
    ck_assert_int_le(slept_ms(), 1024000);
    ck_assert_int_gt(slept_ms(), 1000000); /* The work's own time counts too. */

    skip_sleeps(expect_no_file_open, NULL);
    verify((bs_job_options){ .bytes_per_second = 1 << 20 });
    bs_store_close(store);
}

/* A digit for each MiB: 1 where all of it is cached, 0 where none is. */
static char *cache_map(const char *path, size_t size)
{
    size_t per_digit = ((size_t)1 << 20) / (size_t)getpagesize(), pages = size / (size_t)getpagesize();
    unsigned char *resident = kit_keep(calloc(pages, 1));
    char *digits = kit_keep(calloc(pages + 1, 1));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *map = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
    ck_assert_int_eq(mincore(map, size, resident), 0);
    for (size_t i = 0; i < pages; i++) {
        char digit = resident[i] & 1 ? '1' : '0', *slot = &digits[i / per_digit];
        *slot = (char)(*slot == '\0' || *slot == digit ? digit : '?');
    }
    munmap(map, size);
    close(fd);
    return digits;
}

static void cache_only(const char *path, off_t offset, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(fsync(fd), 0);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    ck_assert_int_eq(pread(fd, kit_keep(malloc(size + 1)), size, offset), (ssize_t)size);
    close(fd);
}

TEST(verifying_leaves_the_page_cache_as_it_was)
{
    require(NEED_NATIVE);
    enum {
        SIZE = 12 << 20,
        META_SIZE = SIZE / 128
    };
    start_with_b_verified();
    put_block("v", B + 1, 1001, SIZE);
    char *big = data_path(home, B + 1), *meta = meta_path(home, B + 1, 1001);
    cache_only(big, 7 << 20, 2 << 20);
    cache_only(meta, 0, 0);
    struct statfs where;
    ck_assert_int_eq(statfs(".", &where), 0);
    bool is_all_cache = where.f_type == TMPFS_MAGIC;

    ck_assert_int_eq(verify((bs_job_options){ 0 }).summary.verified, 2);
    ck_assert_str_eq(cache_map(big, SIZE), is_all_cache ? "111111111111" : "000000011000");
    ck_assert_str_eq(cache_map(meta, META_SIZE), is_all_cache ? "1" : "0");
    bs_store_close(store);
}
