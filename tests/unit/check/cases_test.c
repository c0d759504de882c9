/* Damage that has been met in the field, with the right finding for each. */
#include "kit/clock.h"
#include "kit/volumes.h"

#define HOME "v/current/" POOL "/current/finalized/subdir0/subdir0"
#define META B_NAME "_1001.meta"
#define POKE(bytes, offset)                                                                                  \
    "printf '" bytes "' | dd of=" META " bs=1 seek=" #offset " conv=notrunc status=none"

static const struct {
    const char *damage; /* Runs in B's directory. */
    const char *by_check, *by_verify, *says;
} cases[] = {
    { "true", "", "", "" },
    { "truncate -s 0 " META, "bad-meta " META, "bad-meta " META, "found 0" },
    { "truncate -s 1 " META, "bad-meta " META, "bad-meta " META, "found 1" },
    { "truncate -s 6 " META, "bad-meta " META, "bad-meta " META, "expected a header of 7 bytes, found 6" },
    { POKE("\\063", 2), "", "bad-meta " META, "found 51" },
    { POKE("\\0\\0\\0\\0", 3), "", "bad-meta " META, "chunk size above 0" },
    { POKE("\\2", 1), "", "bad-meta " META, "version 1, found 2" },
    { POKE("\\200\\0\\0\\0", 3), "", "bad-meta " META, "found -2147483648" },
    { POKE("\\177\\377\\377\\377", 3), "", "corrupt " B_NAME, "bytes 0-1299" },
    { POKE("\\0", 2), "", "length-mismatch " B_NAME, "NULL" },
    { "truncate -s 1024 " B_NAME, "length-mismatch " B_NAME, "length-mismatch " B_NAME,
      "15 bytes for 1024 bytes" },
    { "truncate -s 0 " B_NAME, "length-mismatch " B_NAME, "length-mismatch " B_NAME, "more CRCs" },
    { "truncate -s 15 " META, "length-mismatch " B_NAME, "length-mismatch " B_NAME, "fewer CRCs" },
    { "truncate -s 1299 " B_NAME, "", "corrupt " B_NAME, "bytes 1024-1298" },
    { "truncate -s +4 " META, "", "", "" },
    { "truncate -s +8 " META, "length-mismatch " B_NAME, "length-mismatch " B_NAME, "found 27" },
    { "printf abcd >> " META, "length-mismatch " B_NAME, "length-mismatch " B_NAME, "found 23" },
    { "truncate -s 0 " B_NAME "; truncate -s 7 " META "; truncate -s 11 " META, "", "", "" },
    { POKE("x", 12), "", "corrupt " B_NAME, "at byte 512" },
    { "rm " META, "missing-meta " B_NAME, "missing-meta " B_NAME, "stamp 0" },
    { "rm " B_NAME, "orphan-meta " META, "orphan-meta " META, "found none" },
    { "cp " META " " B_NAME "_999.meta", "multiple-meta " B_NAME, "multiple-meta " B_NAME,
      "highest genstamp is 1001" },
    { "mkdir ../subdir9 && mv " B_NAME "* ../subdir9", "misplaced " B_NAME, "misplaced " B_NAME,
      "subdir0/subdir0, found" },
    { "mv " B_NAME "* ../..", "misplaced " B_NAME, "misplaced " B_NAME, "subdir0/subdir0, found" },
    { "touch " B_NAME ".bak", "stray " B_NAME ".bak", "stray " B_NAME ".bak", "error stray" },
    { "touch notes", "stray notes", "stray notes", "warning stray" },
    { "ln -s /nowhere subdir1", "stray subdir1", "stray subdir1", "unchecked" },
    { "touch blk_ blk_07 blk_9223372036854775808 blk_1_-1.meta blk_1.meta",
      "stray blk_, stray blk_07, stray blk_1.meta, stray blk_1_-1.meta, stray blk_9223372036854775808",
      "stray blk_, stray blk_07, stray blk_1.meta, stray blk_1_-1.meta, stray blk_9223372036854775808", "" },
    { "rm " B_NAME "; mkfifo " B_NAME, "not-a-file " B_NAME, "not-a-file " B_NAME, "a FIFO" },
    { "rm " META "; mkfifo " META, "not-a-file " META, "not-a-file " META, "a FIFO" },
    { "rm " B_NAME "; mkdir " B_NAME, "not-a-file " B_NAME, "not-a-file " B_NAME, "a directory" },
    { "mv " B_NAME " ~; ln -s ~/" B_NAME " .", "not-a-file " B_NAME, "not-a-file " B_NAME,
      "a symbolic link" },
    { "mv " B_NAME "* ~/v/current/" POOL "/tmp; truncate -s 3 ~/v/current/" POOL "/tmp/" META, "", "", "" },
    { "truncate -s 15 " META "; mv " B_NAME "* ../../../rbw", "torn " B_NAME, "torn " B_NAME,
      "valid length of 1024" },
    { "printf more >> " B_NAME "; mv " B_NAME "* ../../../rbw", "torn " B_NAME, "torn " B_NAME,
      "valid length of 1300" },
    { "rm " META "; mv " B_NAME " ../../../rbw", "torn " B_NAME, "torn " B_NAME, "warning torn" },
    { POKE("x", 7) "; mv " B_NAME "* ../../../rbw", "", "corrupt " B_NAME, "at byte 0" },
    { "cp " B_NAME "* ../../../rbw", "duplicate " B_NAME, "duplicate " B_NAME, "cannot be predicted" },
    { "cp " B_NAME "* ~/v/current/" POOL "/tmp", "", "", "" },
};

/* Each row runs twice: on fresh damage, which needs a recheck, and on old damage, which does not. */
TEST_EACH(damage_gives_its_finding_and_no_file_changes, 2 * COUNT(cases))
{
    bool is_old = row % 2 == 1;
    make_volume("v");
    put_block("v", B, 1001, 1300);
    put_block("v", B + 1, 1001, 700);
    run_ok("mkdir %s v/current/" POOL "/tmp && cd " HOME " && { %s; }", rbw_dir("v"), cases[row / 2].damage);
    const char *snapshot = "find v -printf '%p %s %C@\\n' | sort";
    char *before = run_ok("%s", snapshot);
    advance_clock(is_old ? 60000 : 0);
    skip_sleeps(NULL, NULL);

    bs_store *store = open_store("index");
    job_result checked = run_job(bs_store_check, store, "v", (bs_job_options){ 0 });
    ASSERT_OK(checked.status);
    ck_assert_str_eq(checked.problems, cases[row / 2].by_check);
    job_result verified = run_job(bs_store_verify, store, "v", (bs_job_options){ 0 });
    ASSERT_OK(verified.status);
    ck_assert_str_eq(verified.problems, cases[row / 2].by_verify);
    ASSERT_CONTAINS(verified.text, cases[row / 2].says);
    ck_assert_int_eq(verified.summary.busy, 0);
    ck_assert(!is_old || slept_ms() == 0);

    ck_assert_int_eq(get_replica(store, B + 1)->verdict, BS_VERDICT_OK);
    ck_assert_str_eq(run_ok("%s", snapshot), before);
    bs_store_close(store);
}

TEST(a_backup_beside_a_block_does_not_change_its_genstamp)
{
    make_volume("v");
    write_text(format("%s/" B_NAME ".bak", put_block("v", B, 1001, 1300)), "");
    ASSERT_CONTAINS(list_fresh("v"), "1073741825 1001 1300");
}

static const bs_meta_header headers[] = {
    { BS_CHECKSUM_CRC32C, 1 },         { BS_CHECKSUM_CRC32C, 100 },   { BS_CHECKSUM_CRC32, 512 },
    { BS_CHECKSUM_CRC32C, 65536 },     { BS_CHECKSUM_CRC32, 300001 }, { BS_CHECKSUM_CRC32C, 3 << 20 },
    { BS_CHECKSUM_CRC32C, INT32_MAX },
};

/* Longer than the slice that a verification holds open, and read back through a reader too. */
TEST_EACH(any_chunk_size_passes_and_shows_a_flip, COUNT(headers))
{
    enum {
        LENGTH = (9 << 20) + 77,
        FLIP = (8 << 20) + 5
    };
    int64_t chunk_size = headers[row].chunk_size;
    uint8_t *bytes = block_bytes(B, LENGTH), *back = kit_keep(malloc(LENGTH));
    write_file(data_path("loose", B), bytes, LENGTH);
    write_meta(meta_path("loose", B, 1001), bytes, LENGTH, headers[row]);
    advance_clock(60000);
    bs_store *store = open_store("index");
    ck_assert_str_eq(run_job(bs_store_verify, store, "loose", (bs_job_options){ 0 }).problems, "");
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_OK);

    flip_byte(data_path("loose", B), FLIP);
    job_result result = run_job(bs_store_verify, store, "loose", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "corrupt " B_NAME);
    ck_assert_int_eq(result.offset, FLIP - FLIP % chunk_size);

    bs_reader *reader;
    size_t got, offset = 0;
    bs_status status;
    ASSERT_OK(bs_reader_open(get_replica(store, B), &reader, &err));
    while ((status = bs_reader_read(reader, (int64_t)offset, back + offset, 1000003, &got, &err)) == BS_OK &&
           got > 0)
        offset += got;
    ASSERT_STATUS(status, BS_CORRUPT);
    ck_assert_int_eq((int64_t)offset, result.offset);
    ck_assert_int_eq(memcmp(back, bytes, offset), 0);
    bs_reader_close(reader);
    bs_store_close(store);
}

TEST(the_detail_covers_every_bad_range)
{
    write_block("loose", B, 1001, 20000);
    static const long flips[] = { 600, 1100, 3000, 5000, 7000, 9000, 11000, 13000, 19999 };
    for (int i = 0; i < COUNT(flips); i++)
        flip_byte(data_path("loose", B), flips[i]);
    advance_clock(60000);
    bs_store *store = open_store(NULL);
    job_result result = run_job(bs_store_verify, store, "loose", (bs_job_options){ 0 });
    ASSERT_CONTAINS(result.text, "9 bad chunks: bytes 512-1535, 2560-3071, 4608-5119, 6656-7167, 8704-9215, "
                                 "and more within 10752-19999");
    bs_store_close(store);
}

TEST(a_duplicate_reads_the_same_in_either_order_and_warns_of_the_bad_winner)
{
    make_volume("a");
    make_volume("b");
    put_block("a", B, 1001, 1300);
    flip_byte(data_path(put_block("b", B, 1002, 1300), B), 0);
    skip_sleeps(NULL, NULL);
    bs_store *first = open_store("first"), *second = open_store("second");
    job_result result = run_job(bs_store_verify, first, "a b", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "corrupt " B_NAME ", duplicate " B_NAME);
    ASSERT_CONTAINS(
        result.text,
        format(
            "would keep the copy in %s. The newest copy is bad, and an older or shorter one cannot replace",
            temp_path(finalized_dir("b", B))));
    ASSERT_CONTAINS(result.text, "(genstamp 1001, 1300 bytes, sound)");
    ck_assert_str_eq(run_job(bs_store_verify, second, "b a", (bs_job_options){ 0 }).text, result.text);

    /* The index still has the other copy, but the disk does not. */
    run_ok("rm %s/*", finalized_dir("b", B));
    ck_assert_str_eq(run_job(bs_store_check, first, "a", (bs_job_options){ 0 }).problems, "");
    bs_store_close(first);
    bs_store_close(second);
}

TEST(one_id_in_two_pools_is_no_duplicate)
{
    make_volume("v");
    make_pool("v", "BP-2", -56);
    put_block("v", B + 0x4000, 1001, 10);
    write_block("v/current/BP-2/current/finalized/subdir0/subdir64", B + 0x4000, 1001, 20);
    advance_clock(60000);
    bs_store *store = open_store("index");
    job_result result = run_job(bs_store_verify, store, "v", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "");
    ck_assert_int_eq(result.summary.verified, 2);

    bs_replica *replica;
    ASSERT_STATUS(bs_store_get(store, NULL, B + 0x4000, &replica, &err), BS_AMBIGUOUS);
    ASSERT_OK(bs_store_get(store, "BP-2", B + 0x4000, &replica, &err));
    ck_assert_int_eq(replica->block->length, 20);
    bs_replica_free(replica);
    bs_store_close(store);
}

TEST(upgrade_copies_and_trash_are_counted_apart)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    write_block("v/current/" POOL "/trash/finalized/subdir0/subdir0", B + 1, 1001, 70);
    write_block("v/current/" POOL "/current/lazypersist/subdir0/subdir0", B + 2, 1001, 5);
    run_ok("cd v/current/" POOL " && mkdir previous && cp -al current/finalized previous");
    write_block("v/current/" POOL "/previous/finalized/subdir0/subdir0", B + 3, 1001, 900);
    advance_clock(60000);
    bs_store *store = open_store("index");
    job_result result = run_job(bs_store_verify, store, "v", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "");
    ck_assert_int_eq(result.summary.replicas, 1);

    bs_stats stats;
    ASSERT_OK(bs_store_stats(store, NULL, 0, &stats, &err));
    ck_assert_int_eq(stats.volumes[0].previous_bytes, 900); /* And not B, which it shares. */
    ck_assert_int_eq(stats.volumes[0].trash_bytes, 70);
    ck_assert_int_eq(stats.volumes[0].lazypersist_bytes, 5);
    bs_stats_free(&stats);
    bs_store_close(store);
}

TEST_EACH(a_vanished_block_is_missing_only_from_a_volume_that_the_library_made, 2)
{
    make_volume("v");
    run_ok("echo %s >> v/current/VERSION", row == 0 ? "creator=blockstore" : "");
    char *home = put_block("v", B, 1001, 1300);
    skip_sleeps(NULL, NULL);
    bs_store *store = open_store("index");
    scan(store, "v");
    run_ok("mv %s aside", home);
    for (int month = 0; month < 2; month++, advance_clock((int64_t)30 * 86400000))
        ck_assert_str_eq(run_job(bs_store_check, store, "", (bs_job_options){ 0 }).problems,
                         row == 0 ? "missing " B_NAME : "");
    run_ok("mv aside %s", home);
    ck_assert_str_eq(run_job(bs_store_check, store, "", (bs_job_options){ 0 }).problems, "");
    bs_store_close(store);
}

TEST_EACH(the_advice_on_a_meta_that_hdfs_may_not_notice_ends_in_a_quarantine, 2)
{
    make_volume("v");
    const char *meta = meta_path(put_block("v", B, 1001, 1300), B, 1001);
    run_ok(row == 0 ? "truncate -s 11 %s" : "printf x | dd of=%s conv=notrunc", meta);
    advance_clock(60000);
    bs_store *store = open_store(NULL);
    ASSERT_CONTAINS(run_job(bs_store_verify, store, "v", (bs_job_options){ 0 }).text,
                    "passes 'blockstore verify " B_NAME
                    "_1001'. Then stop the DataNode and run 'blockstore repair --apply --quarantine " B_NAME
                    "'.");
    bs_store_close(store);
}
