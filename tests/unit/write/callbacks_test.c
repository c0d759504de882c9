/* What a host may do beside its callbacks and inside them, and when they have ended. */
#include "kit/faults.h"
#include "unit/write/owned.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

static bs_store *store;

static int64_t count_replicas(void)
{
    bs_stats stats;
    int64_t count = 0;
    ASSERT_OK(bs_store_stats(store, NULL, 0, &stats, &err));
    for (size_t i = 0; i < stats.totals_count; i++)
        count += stats.totals[i].replicas;
    bs_stats_free(&stats);
    return count;
}

static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_entered;

static void queue_change(void *payload, const bs_change *change)
{
    (void)payload;
    if (change->state != BS_STATE_FINALIZED)
        return;
    sem_post(&has_entered);
    pthread_mutex_lock(&host_lock);
    pthread_mutex_unlock(&host_lock);
}

static void *store_b(void *unused)
{
    store_block(store, B, 1001, 5);
    return unused;
}

TEST(a_look_up_does_not_wait_for_on_change)
{
    pthread_t thread;
    sem_init(&has_entered, 0, 0);
    init_volume("v");
    ASSERT_OK(try_open_writable("v", (bs_store_options){ .on_change = queue_change }, &store));
    bs_writer *writer = start_block(store, 7, 1, 0);
    ASSERT_OK(bs_writer_flush(writer, &err));

    pthread_mutex_lock(&host_lock);
    ck_assert_int_eq(pthread_create(&thread, NULL, store_b, NULL), 0);
    sem_wait(&has_entered);
    ck_assert_int_eq(count_replicas(), 2);
    pthread_mutex_unlock(&host_lock);
    pthread_join(thread, NULL);
    bs_writer_close(writer);
    bs_store_close(store);
}

static bs_status expect_no_attachment(void *payload, const bs_raw_attachment *attachment, bs_error *failure)
{
    (void)payload;
    return bs_error_set(failure, BS_EXISTS, 0, "there is the attachment %s", attachment->name);
}

static void look_up(void *count, const bs_change *change)
{
    ASSERT_OK(bs_store_list_attachments(store, NULL, change->block.id, expect_no_attachment, NULL, &err));
    *(int64_t *)count = count_replicas();
    ASSERT_STATUS(bs_store_remove(store, AT(7, 1), &err), BS_INVALID);
}

TEST(on_change_finds_a_deferred_record_in_the_index)
{
    int64_t count = 0;
    init_volume("v");
    ASSERT_OK(try_open_writable("v", (bs_store_options){ .on_change = look_up, .payload = &count }, &store));
    bs_writer *writer = start_block(store, 7, 1, 0);
    ASSERT_OK(bs_writer_flush(writer, &err));
    ck_assert_int_eq(count, 1);
    bs_writer_close(writer);
    bs_store_close(store);
}

static int fail_data_reads(const fs_call *call, void *payload)
{
    (void)payload;
    return call->op == FS_READ && strstr(call->path, "/blk_") != NULL ? EIO : 0;
}

static void *read_bad_sector(void *reader)
{
    set_thread_fs_hook(fail_data_reads, NULL);
    ck_assert_int_eq(read_whole(reader, B), -1);
    return NULL;
}

static atomic_bool is_released;

static void *close_store(void *unused)
{
    bs_store_close(store);
    ck_assert(is_released);
    return unused;
}

/* The verdict uses the store's factories and its log, which the host may free after the close. */
TEST(a_close_waits_for_the_verdict_of_a_read)
{
    bs_reader *reader;
    pthread_t reading, closing;
    store = writable_store_of_b();
    ASSERT_OK(bs_store_read(store, NULL, B, &reader, &err));
    hang_fs_calls(FS_OPEN, "/VERSION");
    ck_assert_int_eq(pthread_create(&reading, NULL, read_bad_sector, reader), 0);
    wait_for_hung_calls(1);
    ck_assert_int_eq(pthread_create(&closing, NULL, close_store, NULL), 0);
    usleep(100000); /* Only gives a close that does not wait the time to fail. */
    is_released = true;
    release_hung_calls();
    pthread_join(reading, NULL);
    pthread_join(closing, NULL);
    store = open_writable("v");
    ck_assert_int_eq(get_replica(store, B)->verdict, BS_VERDICT_UNREADABLE);
    bs_store_close(store);
}

static atomic_bool is_recording;
static char changes_of_b[8];

static void record_change(void *payload, const bs_change *change)
{
    (void)payload;
    if (is_recording && change->block.id == B)
        changes_of_b[strlen(changes_of_b)] = "+~-"[change->kind];
}

static atomic_bool is_paused;
static sem_t may_announce;

void __real_bs_dataset_announce(void *dataset, const bs_change *change),
    __wrap_bs_dataset_announce(void *dataset, const bs_change *change);

/* Holds a removal back after its commit, as if its thread had been descheduled. */
void __wrap_bs_dataset_announce(void *dataset, const bs_change *change)
{
    if (is_paused && change->kind == BS_CHANGE_REMOVED) {
        sem_post(&has_entered);
        sem_wait(&may_announce);
    }
    __real_bs_dataset_announce(dataset, change);
}

static void *scan_store(void *unused)
{
    run_job(bs_store_scan, store, "", (bs_job_options){ 0 });
    return unused;
}

static void *flush_writer(void *writer)
{
    ck_assert_int_eq(bs_writer_flush(writer, NULL), BS_OK);
    return NULL;
}

TEST(a_new_replica_is_announced_after_the_removal_of_an_earlier_one)
{
    pthread_t scanning, flushing;
    sem_init(&has_entered, 0, 0);
    sem_init(&may_announce, 0, 0);
    init_volume("v");
    ASSERT_OK(try_open_writable("v", (bs_store_options){ .on_change = record_change }, &store));
    store_block(store, B, 1001, 5);
    run_ok("find v -name 'blk_*' -delete");
    is_recording = is_paused = true;
    ck_assert_int_eq(pthread_create(&scanning, NULL, scan_store, NULL), 0);
    sem_wait(&has_entered);

    bs_writer *writer = start_block(store, B, 1001, 0);
    ck_assert_int_eq(pthread_create(&flushing, NULL, flush_writer, writer), 0);
    usleep(100000); /* Only gives a flush that does not wait the time to fail. */
    sem_post(&may_announce);
    pthread_join(scanning, NULL);
    pthread_join(flushing, NULL);
    ck_assert_str_eq(changes_of_b, "-+");
    bs_writer_close(writer);
    bs_store_close(store);
}
