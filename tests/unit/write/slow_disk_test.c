/* Calls on the volume "sick" hang until the test releases them. A call that waits for one never returns. */
#include "kit/clock.h"
#include "kit/faults.h"
#include "unit/write/owned.h"

#include <pthread.h>
#include <string.h>

#define ON(volume, an_id) (&(bs_address){ .id = (an_id), .genstamp = 1001, .path = (volume) })

enum {
    LONG_MS = 5000
};

static bs_store *store;
static bs_writer *sick_writer;

struct call {
    bs_status (*run)(void);
    bs_status status;
    pthread_t thread;
};

static void *run_call(void *payload)
{
    struct call *call = payload;
    call->status = call->run();
    return NULL;
}

static void start(struct call *call)
{
    ck_assert_int_eq(pthread_create(&call->thread, NULL, run_call, call), 0);
}

static void start_hung(struct call *call, fs_op op, const char *part)
{
    hang_fs_calls(op, temp_path(part));
    start(call);
    wait_for_hung_calls(1);
}

static void finish(struct call *call)
{
    release_hung_calls();
    ck_assert_int_eq(pthread_join(call->thread, NULL), 0);
    ck_assert_int_eq(call->status, BS_OK);
}

static void open_volumes(const char *volumes)
{
    init_volume("sick");
    init_volume("well");
    store = open_writable(volumes);
}

static void close_volumes(void)
{
    bs_writer_close(sick_writer);
    ASSERT_SOUND(store, "sick well");
    bs_store_close(store);
}

static bs_status put(const bs_address *address)
{
    bs_writer *writer;
    bs_status status = bs_store_create(store, address, NULL, &writer, NULL);
    if (status == BS_OK)
        status = bs_writer_finalize(writer, NULL);
    bs_writer_close(writer);
    return status;
}

/* Leaves B on "sick" with 700 bytes flushed and 1300 written. */
static void start_sick_writer(uint32_t flags)
{
    bs_create_options options = { sizeof options, flags };
    ASSERT_OK(bs_store_create(store, ON("sick", B), &options, &sick_writer, &err));
    write_up_to(sick_writer, B, 700);
    ASSERT_OK(bs_writer_flush(sick_writer, &err));
    write_up_to(sick_writer, B, 1300);
}

static bs_status put_anywhere(void)
{
    return put(AT(B + 1, 1001));
}

static bs_status put_on_sick(void)
{
    return put(ON("sick", B + 1));
}

static bs_status sync_sick(void)
{
    return bs_writer_sync(sick_writer, NULL);
}

static bs_status finalize_sick(void)
{
    return bs_writer_finalize(sick_writer, NULL);
}

static bs_status remove_from_sick(void)
{
    return bs_store_remove(store, AT(B, 1001), NULL);
}

static bs_status read_from_sick(void)
{
    bs_reader *reader;
    bs_status status = bs_store_read(store, NULL, B, &reader, NULL);
    bs_reader_close(reader);
    return status;
}

static bs_status add_sick(void)
{
    return bs_store_add_volume(store, "sick", NULL);
}

static int64_t visible_length(int64_t id)
{
    bs_reader *reader;
    ASSERT_OK(bs_store_read(store, NULL, id, &reader, &err));
    return read_whole(reader, id);
}

static bool is_on(const char *volume, int64_t id)
{
    bs_replica *replica;
    ASSERT_OK(bs_store_get(store, NULL, id, &replica, &err));
    bool is_there = strcmp(replica->place->volume->path, temp_path(volume)) == 0;
    bs_replica_free(replica);
    return is_there;
}

/* Takes blocks through their life cycle, with no volume named. */
static void use_the_well_volume(void)
{
    for (int64_t id = B + 10; id < B + 14; id++) {
        bs_writer *writer;
        store_block(store, id, 1001, 700);
        ck_assert(is_on("well", id));
        ASSERT_OK(bs_store_append(store, AT(id, 1001), 700, 1002, &writer, &err));
        write_up_to(writer, id, 1300);
        ASSERT_OK(bs_writer_finalize(writer, &err));
        bs_writer_close(writer);
        ck_assert_int_eq(visible_length(id), 1300);
        ASSERT_OK(bs_store_remove(store, AT(id, 1002), &err));
    }
}

TEST_EACH(placement_passes_over_a_volume_with_a_hung_call, 6)
{
    static const struct {
        bs_status (*run)(void);
        fs_op op;
    } rows[] = { { put_anywhere, FS_SPACE }, { put_on_sick, FS_OPEN },        { sync_sick, FS_SYNC },
                 { finalize_sick, FS_SYNC }, { remove_from_sick, FS_UNLINK }, { read_from_sick, FS_OPEN } };
    struct call call = { rows[row].run };
    open_volumes("sick well");
    start_sick_writer(0);
    advance_clock(LONG_MS); /* The known free space expires. */
    start_hung(&call, rows[row].op, "sick");
    hang_fs_calls(FS_ANY, temp_path("sick"));
    advance_clock(LONG_MS);
    use_the_well_volume();
    ck_assert_int_eq(hung_calls(), 1);
    finish(&call);

    int on_sick = 0;
    for (int64_t id = B + 20; id < B + 24; id++) {
        store_block(store, id, 1001, 5);
        on_sick += is_on("sick", id);
    }
    ck_assert_int_gt(on_sick, 0);
    close_volumes();
}

TEST(a_slow_volume_is_used_while_no_other_has_room)
{
    struct call call = { sync_sick };
    open_volumes("sick well");
    set_free_space(temp_path("well"), 0);
    start_sick_writer(0);
    start_hung(&call, FS_SYNC, format("sick/current/%s/current/rbw/blk_%lld", POOL, (long long)B));
    advance_clock(LONG_MS);
    store_block(store, B + 1, 1001, 5);
    ck_assert(is_on("sick", B + 1));
    set_free_space(temp_path("well"), 1 << 20);
    use_the_well_volume();
    finish(&call);
    close_volumes();
}

TEST(a_volume_that_was_full_gets_replicas_again)
{
    open_volumes("sick well");
    set_free_space(temp_path("well"), 0);
    set_free_space(temp_path("sick"), 1 << 20);
    store_block(store, B, 1001, 5);
    set_free_space(temp_path("well"), (int64_t)1 << 40);
    advance_clock(LONG_MS);
    use_the_well_volume();
    close_volumes();
}

TEST_EACH(a_read_and_a_report_do_not_wait_for_the_blocks_sync, 4)
{
    static const struct {
        bs_status (*run)(void);
        const char *part;
    } rows[] = { { sync_sick, "/rbw/blk_" },
                 { finalize_sick, "/rbw/blk_" },
                 { finalize_sick, "/finalized" },
                 { finalize_sick, "/finalized/subdir0/subdir0" } };
    struct call call = { rows[row].run };
    bs_reader *reader;
    bs_block_report *report;
    bs_block block;
    bs_state state;
    open_volumes("sick");
    start_sick_writer(0);
    start_hung(&call, FS_SYNC, format("sick/current/%s/current%s", POOL, rows[row].part));
    ck_assert_int_eq(visible_length(B), 700);
    ASSERT_OK(bs_store_read(store, NULL, B, &reader, &err));
    ASSERT_OK(bs_store_report(store, NULL, NULL, &report, &err));
    ASSERT_OK(bs_block_report_next(report, &block, &state, &err));
    bs_block_report_close(report);
    ck_assert_int_eq(block.length, 1300);
    ck_assert_int_eq(state, BS_STATE_RBW);
    finish(&call);
    ck_assert_int_eq(read_whole(reader, B), 700);
    ck_assert_int_eq(visible_length(B), 1300);
    close_volumes();
}

static const uint8_t *sick_bytes;
static _Atomic bool is_written;

static bs_status grow_and_finalize_sick(void)
{
    bs_status status = BS_OK;
    for (size_t length = 1300; length < 9000 && status == BS_OK; length += 100) {
        status = bs_writer_write(sick_writer, sick_bytes + length, 100, NULL);
        if (status == BS_OK)
            status = sync_sick();
    }
    if (status == BS_OK)
        status = finalize_sick();
    is_written = true;
    return status;
}

TEST(a_reader_beside_a_writer_gets_a_length_and_crc_that_agree)
{
    struct call call = { grow_and_finalize_sick };
    open_volumes("sick");
    start_sick_writer(0);
    sick_bytes = block_bytes(B, 9000);
    start(&call);
    for (int64_t last = 700, length; !is_written; last = length) {
        length = visible_length(B);
        ck_assert_int_ge(length, last);
    }
    finish(&call);
    ck_assert_int_eq(visible_length(B), 9000);
    close_volumes();
}

TEST(a_temporary_replica_stays_unreadable_while_its_finalize_syncs)
{
    struct call call = { finalize_sick };
    open_volumes("sick");
    start_sick_writer(BS_CREATE_TEMPORARY);
    start_hung(&call, FS_SYNC, format("sick/current/%s/current/finalized/subdir0/subdir0", POOL));
    ck_assert_int_eq(read_from_sick(), BS_WRONG_STATE);
    finish(&call);
    ck_assert_int_eq(visible_length(B), 1300);
    close_volumes();
}

static bs_status add_sick_for_a_write(void)
{
    bs_write_plan plan = { sizeof plan, BS_WRITE_CREATE, *ON("sick", 7) };
    bs_status status = bs_store_add_volume_for(store, "sick", &plan, NULL);
    return status == BS_OK ? put(&plan.address) : status;
}

TEST_EACH(a_hung_add_holds_up_only_an_add_of_the_same_volume, 2)
{
    struct call first = { add_sick }, second = { row == 0 ? add_sick : add_sick_for_a_write };
    open_volumes("well");
    start_hung(&first, FS_LIST, format("sick/current/%s/current/rbw", POOL));
    start(&second);
    ASSERT_OK(bs_store_remove_volume(store, "well", &err));
    ASSERT_OK(bs_store_add_volume(store, "well", &err));
    use_the_well_volume();
    ck_assert_int_eq(hung_calls(), 1);
    finish(&first);
    finish(&second);
    ASSERT_OK(put_on_sick());
    close_volumes();
}

TEST(removing_a_volume_touches_no_other)
{
    open_volumes("well sick");
    hang_fs_calls(FS_ANY, temp_path("sick"));
    ASSERT_OK(bs_store_remove_volume(store, "well", &err));
    release_hung_calls();
    close_volumes();
}

static int count_sick_resolves(const fs_call *call, void *count)
{
    *(int *)count += call->op == FS_RESOLVE && strstr(call->path, "/sick") != NULL;
    return 0;
}

/* The first is in the check of the edit. A second would be in the commit, which all volumes share. */
TEST(an_edit_resolves_its_path_once)
{
    int resolves = 0;
    open_volumes("sick well");
    ASSERT_OK(put_on_sick());
    bs_edit edit = { BS_EDIT_RESTAMP, .address = *ON("sick", B + 1), .new_genstamp = 1001 };
    set_fs_hook(count_sick_resolves, &resolves);
    ASSERT_OK(bs_store_edit(store, &edit, 1, &err));
    set_fs_hook(NULL, NULL);
    ck_assert_int_eq(resolves, 1);
    close_volumes();
}
