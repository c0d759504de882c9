/* Long lists of blocks, which are searched for by directory and not one by one. */
#include "kit/clock.h"
#include "kit/faults.h"
#include "kit/volumes.h"

#include <unistd.h>

enum {
    BLOCKS = 40
};

/* Blocks that are indexed, new, gone, moved, in rbw, under a new genstamp, and absent. */
static void make_node(void)
{
    make_volume("v");
    make_volume("w");
    for (int i = 0; i < BLOCKS; i += 2)
        put_block(i % 4 == 0 ? "v" : "w", B + i * 16, 1001, 600);
    run_ok("blockstore scan v w");
    const char *first = finalized_dir("v", B);
    put_block("w", B + 16, 1001, 10);
    write_block(rbw_dir("v"), B + 48, 1001, 10);
    run_ok("rm %s*; mv %s* %s; mv %s %s", data_path(first, B), data_path(first, B + 64),
           finalized_dir("w", B), meta_path(first, B + 128, 1001), meta_path(first, B + 128, 1002));
    run_ok("seq %d 16 %d >ids", B, B + (BLOCKS - 1) * 16);
}

TEST(show_gives_for_a_list_what_it_gives_for_each_block)
{
    make_node();
    run_result list = run("blockstore show --json - <ids");
    run_result each = run("for id in $(cat ids); do blockstore show --json blk_$id; done");
    ck_assert_int_eq(list.status, 1);
    ck_assert_str_eq(list.out, each.out);
    ck_assert_str_eq(list.err, each.err);
    ck_assert_str_eq(run("blockstore show --json - <ids | grep -c present").out, "21\n");
}

TEST(verify_takes_a_list_from_stdin)
{
    make_node();
    rot_byte(data_path(finalized_dir("w", B + 32), B + 32), 5);
    run_result result = run("blockstore verify - <ids");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out,
                    format("corrupt: %s", temp_path(data_path(finalized_dir("w", B + 32), B + 32))));
    ASSERT_CONTAINS(result.out, "21 verified");
    ASSERT_CONTAINS(result.err, format("blk_%d not found", B + 80));
}

TEST(a_pause_in_the_input_does_not_hold_back_the_blocks_so_far)
{
    make_node();
    run_result result =
        run("{ echo blk_7; until [ -s err ]; do sleep 0.02; done; } | blockstore show - 2>err");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(read_file("err", NULL), "blk_7 not found");
}

TEST(a_pause_in_the_input_does_not_hold_back_the_rows_so_far)
{
    bs_store_close(store_of_b());
    run_ok("{ echo " B_NAME "; timeout 60 sh -c 'until [ -s rows ]; do sleep 0.02; done'; } |"
           "blockstore show - --json >rows");
    ASSERT_CONTAINS(read_file("rows", NULL), B_NAME);
}

TEST(input_that_never_pauses_does_not_hold_back_the_blocks_so_far)
{
    bs_store_close(store_of_b());
    run_result result =
        run("{ timeout 60 sh -c 'until [ -s rows ]; do echo " B_NAME "; done'; echo $? >&2; } |"
            "blockstore show - --json >rows");
    ck_assert_str_eq(result.err, "0\n");
}

static int count_listings(const fs_call *call, void *count)
{
    *(int *)count += call->op == FS_LIST;
    return 0;
}

TEST_EACH(loose_files_cost_no_listing_each, 2)
{
    const char *paths[BLOCKS];
    int listings = 0;
    for (int i = 0; i < BLOCKS; i++) {
        write_block("rescued", B + i, 1001, 10);
        paths[i] = data_path("rescued", B + i);
        if (row == 1)
            unlink(meta_path("rescued", B + i, 1001));
    }
    advance_clock(3000);
    bs_store *store = open_store(NULL);
    set_fs_hook(count_listings, &listings);
    job_result result = run_job(bs_store_verify, store, "", (bs_job_options){ .blocks = paths, BLOCKS });
    ck_assert_int_eq(result.summary.verified, BLOCKS);
    ck_assert_int_lt(listings, BLOCKS / 4);
    bs_store_close(store);
}
