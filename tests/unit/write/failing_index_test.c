/* While the index cannot commit, a list of replicas is complete or fails. */
#include "kit/faults.h"
#include "unit/write/owned.h"

#include <sched.h>
#include <stdatomic.h>

static bs_store *store;
static atomic_int warnings;

static void count_warning(void *payload, bs_log_level level, const char *message)
{
    (void)payload;
    warnings += level == BS_LOG_WARNING && strstr(message, "cannot record the newest replicas") != NULL;
}

/* An index that has been moved can still be read, but every commit fails. */
static bs_writer *flush_beside_failing_index(void)
{
    init_volume("v");
    ASSERT_OK(try_open_writable("v", (bs_store_options){ .log = { count_warning } }, &store));
    store_block(store, B, 1001, 1300);
    bs_writer *writer = start_block(store, 7, 1, 0);
    run_ok("mv index away");
    ASSERT_OK(bs_writer_flush(writer, &err));
    return writer;
}

static bs_status count_reported(void *count, const bs_volume_info *volume, const char *pool,
                                bs_block_report *report, bs_error *failure)
{
    (void)volume, (void)pool;
    bs_status status;
    while ((status = bs_block_report_next(report, &(bs_block){ 0 }, &(bs_state){ 0 }, failure)) == BS_OK)
        ++*(int *)count;
    return status == BS_END ? BS_OK : status;
}

static bs_status count_volume(void *count, const bs_storage_report *report, bs_error *failure)
{
    (void)report, (void)failure;
    ++*(int *)count;
    return BS_OK;
}

TEST(a_call_that_would_lack_a_deferred_record_fails)
{
    bs_block_report *report;
    bs_cursor *cursor;
    bs_stats stats;
    int replicas = 0, volumes = 0;
    bs_writer *writer = flush_beside_failing_index();
    ASSERT_STATUS(bs_store_report(store, NULL, NULL, &report, &err), BS_NO_INDEX);
    ASSERT_CONTAINS(err.message, "cannot record the newest replicas");
    ASSERT_STATUS(bs_store_report_all(store, NULL, 0, NULL, count_reported, &replicas, &err), BS_NO_INDEX);
    ASSERT_STATUS(bs_store_list(store, NULL, &cursor, &err), BS_NO_INDEX);
    ASSERT_STATUS(bs_store_stats(store, NULL, 0, &stats, &err), BS_NO_INDEX);
    ASSERT_STATUS(bs_store_export(store, "backup", NULL, &err), BS_NO_INDEX);
    ASSERT_STATUS(bs_store_attach(store, NULL, 7, &(bs_attachment){ "tag" }, 1, &err), BS_NO_INDEX);
    ASSERT_STATUS(bs_store_delete(store, NULL, &(int64_t){ 7 }, 1, &err), BS_NO_INDEX);
    ck_assert_int_eq(warnings, 1);

    ASSERT_STATE(store, 7, "RBW 1 0");
    ASSERT_OK(bs_store_heartbeat(store, count_volume, &volumes, &err));
    ck_assert_int_eq(volumes, 1);

    run_ok("mv away index");
    ASSERT_OK(bs_store_report_all(store, NULL, 0, NULL, count_reported, &replicas, &err));
    ck_assert_int_eq(replicas, 2);
    bs_writer_close(writer);
    bs_store_close(store);
}

TEST(the_timer_tries_again_after_a_failed_commit)
{
    run_commit_timer();
    bs_writer *writer = flush_beside_failing_index();
    while (warnings == 0)
        sched_yield();
    run_ok("mv away index");
    while (strcmp(run_ok("blockstore dump --json | wc -l"), "2\n") != 0)
        continue;
    bs_writer_close(writer);
    bs_store_close(store);
}

/* Each block is in a directory of its own, so each step of a cursor allocates. */
TEST(a_cursor_or_report_that_has_failed_does_not_go_on)
{
    bs_block_report *report;
    bs_cursor *cursor;
    const bs_replica *replica;
    store = writable_store_of_b();
    store_block(store, B + 256, 1001, 5);
    ASSERT_OK(bs_store_report(store, NULL, NULL, &report, &err));
    ASSERT_OK(bs_store_list(store, NULL, &cursor, &err));
    for (int call = 0; call < 2; call++) {
        if (call == 0)
            fail_allocation(1);
        ASSERT_STATUS(bs_block_report_next(report, &(bs_block){ 0 }, &(bs_state){ 0 }, &err), BS_NO_MEMORY);
        if (call == 0)
            fail_allocation(1);
        ASSERT_STATUS(bs_cursor_next(cursor, &replica, &err), BS_NO_MEMORY);
        stop_failing();
    }
    bs_cursor_close(cursor);
    bs_block_report_close(report);
    bs_store_close(store);
}
