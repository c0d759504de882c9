/* Volumes that come, go, move and are misnamed. */
#include "kit/faults.h"
#include "kit/volumes.h"

#include <errno.h>

static bs_store *store_of_two(void)
{
    make_volume("a");
    make_volume("b");
    put_block("a", 1, 1001, 10);
    put_block("b", 2, 1001, 20);
    bs_store *store = open_store("index");
    scan(store, "a b");
    return store;
}

/* As "a online 1, b offline 1". */
static char *volumes_of(bs_store *store)
{
    bs_stats stats;
    char *text = format("%s", "");
    ASSERT_OK(bs_store_stats(store, NULL, 0, &stats, &err));
    for (size_t i = 0; i < stats.volume_count; i++) {
        long replicas = 0;
        for (size_t at = 0; at < stats.totals_count; at++)
            replicas += stats.totals[at].volume == stats.volumes[i].number ? stats.totals[at].replicas : 0;
        text = format("%s%s%s %s %ld", text, i > 0 ? ", " : "", strrchr(stats.volumes[i].path, '/') + 1,
                      bs_volume_status_name(stats.volumes[i].status), replicas);
    }
    bs_stats_free(&stats);
    return text;
}

static job_result rescan(bs_store *store, const char *volumes)
{
    return run_job(bs_store_scan, store, volumes, (bs_job_options){ 0 });
}

TEST(scanning_one_volume_leaves_the_others)
{
    bs_store *store = store_of_two();
    run_ok("rm -r %s", finalized_dir("a", 1));
    scan(store, "b");
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1");
    bs_store_close(store);
}

TEST(one_directory_by_several_paths_is_one_volume)
{
    bs_store *store = store_of_two();
    run_ok("ln -s a link");
    ck_assert_int_eq(scan(store, "a ./a/ link b/../a").volumes, 1);
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1");
    bs_store_close(store);
}

static const char *const stand_ins[] = { "true", "mkdir a", "mkdir -p a/lost+found",
                                         "cp -r away a && rm a/current/VERSION" };

TEST_EACH(an_unmounted_disk_is_offline_and_then_whole_again, COUNT(stand_ins))
{
    bs_store *store = store_of_two();
    char *whole = list_replicas(store, BS_SOURCE_LIVE);
    char *before = run_ok("mv a away && %s; find a 2>&1 || true", stand_ins[row]);
    job_result result = rescan(store, "");
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.problems, "offline a");
    ck_assert_str_eq(volumes_of(store), "a offline 1, b online 1");
    ASSERT_CONTAINS(list_replicas(store, BS_SOURCE_OFFLINE), "1 1001 10 FINALIZED");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("b"));
    ck_assert_str_eq(run_ok("find a 2>&1 || true"), before);

    run_ok("rm -rf a && mv away a");
    ck_assert_int_eq(scan(store, "").added, 0);
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), whole);
    bs_store_close(store);
}

TEST(a_disk_at_a_new_path_keeps_its_records)
{
    bs_store *store = store_of_two();
    run_ok("mv a c");
    ck_assert_int_eq(scan(store, "a c").added, 0);
    ck_assert_str_eq(volumes_of(store), "c online 1, b online 1");
    bs_store_close(store);
}

static int fail_under(const fs_call *call, void *directory)
{
    return strncmp(call->path, directory, strlen(directory)) == 0 ? EIO : 0;
}

TEST(a_disk_is_not_taken_for_moved_while_its_old_path_cannot_be_read)
{
    bs_store *store = store_of_two();
    run_ok("cp -r a c");
    set_fs_hook(fail_under, (void *)temp_path("a/"));
    job_result result = rescan(store, "c");
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ASSERT_CONTAINS(result.text, "cannot tell whether");
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1");
    bs_store_close(store);
}

TEST(two_disks_may_swap_their_paths)
{
    bs_store *store = store_of_two();
    run_ok("mv a c && mv b a && mv c b");
    ck_assert_int_eq(scan(store, "").added, 0);
    ck_assert_str_eq(volumes_of(store), "b online 1, a online 1");
    bs_store_close(store);
}

TEST(a_copy_of_a_disk_is_another_volume)
{
    bs_store *store = store_of_two();
    run_ok("cp -a a c");
    ck_assert_int_eq(scan(store, "c").added, 1);
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1, c online 1");
    bs_store_close(store);
}

TEST(a_replaced_disk_is_retired_until_it_is_forgotten)
{
    bs_store *store = store_of_two();
    make_volume("new");
    run_ok("rm -r a && mv new a");
    job_result result = rescan(store, "");
    ASSERT_OK(result.status);
    ASSERT_CONTAINS(result.text, "warning retired");
    ck_assert_str_eq(volumes_of(store), "a retired 1, b online 1, a online 0");
    ASSERT_CONTAINS(list_replicas(store, BS_SOURCE_OFFLINE), "1 1001 10 FINALIZED");

    ASSERT_OK(bs_store_forget(store, "a", false, &err));
    ck_assert_str_eq(volumes_of(store), "b online 1, a online 0");
    scan(store, "");
    ASSERT_STATUS(bs_store_forget(store, "c", false, &err), BS_NOT_FOUND);
    bs_store_close(store);
}

TEST(forgetting_by_storage_id_leaves_a_sound_index)
{
    bs_store *store = store_of_two();
    for (int i = 0; i < 20; i++)
        put_block("a", 1000 * i + 5, 1001, 1);
    scan(store, "");
    run_ok("rm -r %s", finalized_dir("a", 1));
    scan(store, "");
    ASSERT_OK(bs_store_forget(store, get_replica(store, 1005)->place->volume->storage_id, false, &err));
    bs_store_close(store);

    ASSERT_OK(bs_store_open(
        &(bs_store_options){ sizeof(bs_store_options), BS_OPEN_CHECKED, .index = "index" }, &store, &err));
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("b"));
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_GONE), "");
    bs_store_close(store);
}

TEST(volumes_with_an_old_form_id_go_by_path)
{
    bs_store *store = open_store("index");
    for (const char *name = "ab"; *name != '\0'; name++) {
        write_text(format("%c/current/VERSION", *name),
                   "storageID=DS-1-127.0.0.1-50010-1\nstorageType=DATA_NODE\nlayoutVersion=-32\n");
        write_block(format("%c/current/subdir3", *name), *name, 1, 1);
    }
    scan(store, "a b");
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1");

    run_ok("mv a/current a/previous"); /* An upgrade also gives it a new id. */
    make_volume("a");
    put_block("a", 'a', 1, 1);
    scan(store, "");
    ck_assert_str_eq(volumes_of(store), "a online 1, b online 1");
    ck_assert_str_eq(list_replicas(store, BS_SOURCE_LIVE), list_fresh("a b"));
    bs_store_close(store);
}

static const struct {
    const char *path;
    bs_status status;
    const char *says;
} mistakes[] = {
    { "data", BS_INVALID, "data/1 " },
    { "data/1/current", BS_INVALID, "give the volume itself" },
    { "data/1/current/" POOL, BS_INVALID, "give the volume itself" },
    { "data/1/current/" POOL "/current/finalized", BS_INVALID, "give the volume itself" },
    { "data/1/current/VERSION", BS_INVALID, "is not a directory" },
    { "name", BS_INVALID, "a NameNode's folder" },
    { "empty", BS_INCOMPLETE, "no current/VERSION and no block files" },
    { "typo", BS_INCOMPLETE, "does not exist" },
    { "future", BS_INCOMPLETE, "has layout -58" },
    { "garbled", BS_INCOMPLETE, "the space after it counts" },
};

TEST_EACH(a_path_that_is_no_volume_is_explained_and_not_tracked, COUNT(mistakes))
{
    make_volume("data/1");
    make_volume("data/2");
    put_block("data/1", B, 1001, 1);
    write_text("name/current/VERSION", "storageType=NAME_NODE\nlayoutVersion=-66\n");
    write_text("future/current/VERSION", "storageType=DATA_NODE\nlayoutVersion=-58\n");
    write_text("garbled/current/VERSION", "storageType=DATA_NODE\nlayoutVersion=-57 \n");
    write_text("empty/notes", "");
    bs_store *store = open_store("index");
    job_result result = rescan(store, mistakes[row].path);
    ASSERT_STATUS(result.status, mistakes[row].status);
    ASSERT_CONTAINS(format("%s %s %s", result.text, err.message, err.hint), mistakes[row].says);
    ck_assert_str_eq(volumes_of(store), "");
    bs_store_close(store);
}

TEST(a_plain_folder_is_read_by_its_names)
{
    write_block("rescued", 1, 1001, 1);
    write_block("rescued/" POOL "/current/rbw", 2, 1001, 2);
    write_block("rescued/" POOL "/previous", 3, 1001, 3);
    write_text("rescued/old/blk_4", "data");
    write_text("rescued/old/blk_4.meta", "");
    const char *root = temp_path("rescued");
    ck_assert_str_eq(list_fresh("rescued"), format("1 1001 1 FINALIZED %s\n2 1001 2 RBW %s/" POOL
                                                   "/current/rbw\n4 0 4 FINALIZED %s/old\n",
                                                   root, root, root));
}

TEST(a_copy_of_a_pools_folder_has_that_pool_and_its_temporary_replicas)
{
    write_block(POOL "/tmp", 1, 1001, 1);
    bs_store *store = open_store("index");
    scan(store, POOL);
    ck_assert_str_eq(get_replica(store, 1)->place->pool, POOL);
    ck_assert_int_eq(get_replica(store, 1)->state, BS_STATE_TEMPORARY);
    bs_store_close(store);
}

TEST(a_volume_that_has_lost_its_version_gets_advice_for_that_and_not_for_an_empty_mount_point)
{
    bs_store *store = store_of_b();
    run_ok("rm v/current/VERSION");
    job_result result = run_job(bs_store_check, store, "v", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "offline v");
    ASSERT_CONTAINS(result.text, "restore that file");
    ck_assert_ptr_null(strstr(result.text, "bare mount point"));
    ck_assert_ptr_null(strstr(result.text, "for good"));
    bs_store_close(store);
}
