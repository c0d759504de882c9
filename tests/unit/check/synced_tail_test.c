/* A power cut has left an unfinished replica whose last CRC is for 900 bytes, of which 700 were synced. */
#include "block/synced_tail.h"
#include "kit/clock.h"
#include "kit/volumes.h"

#include <unistd.h>

enum {
    SYNCED = 700,
    FLUSHED = 900
};

/* What follows the synced bytes, up to `size`, is a hole. */
static void make_replica(int size)
{
    make_volume("old");
    write_block(rbw_dir("old"), B, 1001, FLUSHED);
    const char *data = data_path(rbw_dir("old"), B);
    run_ok("truncate -s %d %s && truncate -s %d %s", SYNCED, data, size, data);
    int fd = open(meta_path(rbw_dir("old"), B, 1001), O_RDWR | O_CLOEXEC);
    uint32_t crc = bs_crc(BS_CHECKSUM_CRC32C, 0, block_bytes(B, SYNCED) + 512, SYNCED - 512);
    ck_assert_int_eq(bs_synced_tail_write(fd, (bs_synced_tail){ SYNCED, crc }), 0);
    close(fd);
    advance_clock(3000);
}

TEST_EACH(the_synced_bytes_are_not_torn, 2)
{
    make_replica(row == 0 ? SYNCED : FLUSHED);
    bs_store *store = open_store(NULL);
    job_result result = run_job(bs_store_verify, store, "old", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, row == 0 ? "" : "torn " B_NAME);
    if (row == 1)
        ASSERT_CONTAINS(result.text, "found a valid length of 700");
    bs_store_close(store);
}

TEST_EACH(an_evacuation_keeps_the_synced_bytes_without_an_attribute_on_the_target, 2)
{
    make_replica(row == 0 ? SYNCED : FLUSHED);
    run_ok("blockstore evacuate old new");
    int fd = open(meta_path(rbw_dir("new"), B, 1001), O_RDWR | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    bs_synced_tail_write(fd, (bs_synced_tail){ 0 });
    close(fd);
    run_result copy = run("blockstore cat %s", data_path(rbw_dir("new"), B));
    ck_assert_int_eq(copy.status, 0);
    ck_assert_uint_eq(copy.out_size, SYNCED);
    ck_assert_mem_eq(copy.out, block_bytes(B, SYNCED), SYNCED);
}
