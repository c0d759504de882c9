/* The commands evacuate, cat --salvage and prime. */
#include "kit/volumes.h"

#include <fcntl.h>
#include <unistd.h>

#define CURRENT "/current/" POOL "/current"
#define BLOCKS CURRENT "/finalized/subdir0/subdir0"

static void make_source(void)
{
    make_volume("old");
    put_block("old", B, 1001, 1300);
    put_block("old", B + 1, 1001, 1300);
}

/* As a DataNode does. */
static void lock_volume(const char *volume)
{
    int fd = open(format("%s/in_use.lock", volume), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    ck_assert_int_eq(fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }), 0);
}

static char *snapshot(void)
{
    return run_ok("find old new -printf '%%p %%s %%C@\\n' | sort");
}

TEST(evacuate_lists_what_is_lost_and_salvage_gives_the_rest)
{
    make_source();
    flip_byte("old" BLOCKS "/" B_NAME, 600);
    run_result result = run("blockstore evacuate old new");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, "error: corrupt: ");
    ASSERT_CONTAINS(result.out, "2 replicas: 1 copied (1.3 KiB), 1 lost\n");
    ASSERT_CONTAINS(result.err, "new/blockstore-evacuation/damaged");

    result = run("blockstore cat --salvage new/blockstore-evacuation/damaged/*/" B_NAME);
    uint8_t *expected = block_bytes(B, 1300);
    memset(expected + 512, 0, 512);
    ck_assert_int_eq(result.status, 1);
    ck_assert_uint_eq(result.out_size, 1300);
    ck_assert_mem_eq(result.out, expected, 1300);
    ASSERT_CONTAINS(result.err, "bytes 512-1023 are corrupt");
    run_ok("blockstore cat --salvage new" BLOCKS "/blk_1073741826 | cmp - old" BLOCKS "/blk_1073741826");
}

static const struct {
    const char *file, *reported;
} outside_files[] = {
    { "lost+found/#77/blk_7", "old/lost+found" },
    { "lost+found/#78", "old/lost+found" },
    { "current/" POOL "/current/finalized.old/subdir0/subdir0/blk_7", "finalized.old" },
    { "blockstore-quarantine/20270102T090611Z" BLOCKS "/blk_7", "old/blockstore-quarantine" },
    { "blk_7", "old/blk_7" },
    { "lost+found/notes", NULL },
};

TEST_EACH(block_files_that_an_evacuation_leaves_behind_are_an_error, COUNT(outside_files))
{
    make_source();
    write_text(format("old/%s", outside_files[row].file), "data");
    run_result result = run("blockstore evacuate --json old new");
    run_ok("diff -r {old,new}" BLOCKS);
    ck_assert_int_eq(result.status, outside_files[row].reported != NULL);
    if (outside_files[row].reported == NULL)
        return;
    ASSERT_CONTAINS(result.out, "\"outside\"");
    ASSERT_CONTAINS(result.out, format("%s\"", outside_files[row].reported));
    ASSERT_CONTAINS(result.out, "before you discard");
}

TEST(an_evacuation_says_that_it_could_not_search_lost_and_found)
{
    require(NEED_ROOT);
    make_source();
    run_ok("cp $(which blockstore) . && chmod 755 . && chown -R 4321:4321 . && mkdir -m 700 old/lost+found");
    run_result result = run("setpriv --reuid 4321 --regid 4321 --clear-groups ./blockstore evacuate old new");
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.err, "old/lost+found for block files");
}

TEST(salvage_says_that_data_has_been_cut_short)
{
    make_source();
    run_result result =
        run("truncate -s 512 old" BLOCKS "/" B_NAME " && blockstore cat --salvage old" BLOCKS "/" B_NAME);
    ck_assert_int_eq(result.status, 1);
    ck_assert_uint_eq(result.out_size, 512);
    ASSERT_CONTAINS(result.err, "is not whole");
}

static const struct {
    const char *first, *arguments, *message;
    int status;
} refusals[] = {
    { "true", "old old", "is the source itself", 2 },
    { "true", "old old/inside", "lies inside the source", 2 },
    { "true", "old", "TARGET", 2 },
    { "mkdir full && touch full/file", "old full", "is not empty", 2 },
    { "sed -i 's/^clusterID=.*/clusterID=other/' new/current/VERSION", "old new", "is of the cluster other",
      2 },
    { "mv new/current/BP-{1,2}-127.0.0.1-1", "old new", "no target has the source's pool", 2 },
    { "true", "absent new", "does not exist", 3 },
};

TEST_EACH(an_evacuation_that_is_refused_changes_nothing, COUNT(refusals))
{
    make_source();
    make_volume("new");
    run_ok("touch new/in_use.lock && %s", refusals[row].first);
    char *before = snapshot();
    run_result result = run("blockstore evacuate %s 2>&1", refusals[row].arguments);
    ck_assert_int_eq(result.status, refusals[row].status);
    ASSERT_CONTAINS(result.out, refusals[row].message);
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_running_datanode_keeps_its_targets_its_caches_and_its_open_replicas)
{
    make_source();
    make_volume("new");
    write_block(rbw_dir("old"), B + 2, 1001, 100);
    lock_volume("old");
    lock_volume("new");
    char *before = snapshot();
    for (int i = 0; i < 2; i++) {
        run_result result = run("blockstore %s old new", i == 0 ? "evacuate" : "prime");
        ck_assert_int_eq(result.status, 3);
        ASSERT_CONTAINS(result.err, "is in use by a DataNode");
    }
    run_result result = run("blockstore evacuate old spare");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.out, "2 copied (2.5 KiB), 0 lost, 1 being written");
    ck_assert_str_eq(snapshot(), before);
}

TEST(an_evacuation_removes_the_caches_of_its_target_and_updates_the_index)
{
    make_source();
    make_volume("new");
    put_block("new", B + 2, 1001, 100);
    run_ok("blockstore scan old new && blockstore prime && test -f new" CURRENT "/replicas");
    ck_assert_str_eq(run_ok("blockstore evacuate --json old new"), "");
    run_ok("test ! -e new" CURRENT "/replicas && blockstore forget old");
    ck_assert_str_eq(run_ok("blockstore dump --json | wc -l"), "3\n");
}

TEST(what_root_writes_belongs_to_the_datanodes_user)
{
    require(NEED_ROOT);
    make_source();
    run_ok("chown -R 4321:4321 old && mkdir mount-point");
    run_ok("blockstore evacuate old mount-point && blockstore evacuate old absent");
    run_ok("blockstore prime -D dfs.datanode.replica.cache.root.dir=$PWD/root/caches absent");
    run_ok("test -f root/caches$PWD/absent" CURRENT "/replicas -a ! -e absent" CURRENT "/replicas");
    ck_assert_str_eq(run_ok("find mount-point absent root ! -uid 4321 -o ! -gid 4321"), "");
}

TEST(a_mount_point_of_roots_does_not_make_the_new_files_roots)
{
    require(NEED_ROOT);
    make_source();
    make_volume("new");
    run_ok("chown -R 4321:4321 {old,new}/current && blockstore evacuate old new && blockstore prime old");
    run_ok("blockstore evacuate old absent");
    ck_assert_str_eq(run_ok("find old new absent -mindepth 1 ! -uid 4321"), "");
}

TEST(root_does_not_copy_a_private_file_that_is_linked_into_the_source)
{
    require(NEED_ROOT);
    make_source();
    run_ok("chown -R 4321:4321 old && (umask 077; echo secret > private) && ln private old" BLOCKS
           "/blk_1073741830");
    run_result result = run("blockstore evacuate old new");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.out, "hard link to another user's file");
    ck_assert_int_eq(run("grep -r secret new").status, 1);
}

TEST(prime_takes_the_configured_volumes_and_says_why_one_has_no_cache)
{
    make_source();
    run_ok("blockstore scan old && blockstore evacuate old new");
    run_result result = run("blockstore prime --json");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out,
                    "\"status\":\"refused\",\"replicas\":null,\"used_bytes\":null,\"reason\":\"" B_NAME
                    " is in both");
    ck_assert_str_eq(run_ok("blockstore prime --quick -D dfs.datanode.data.dir=$PWD/new"),
                     format("%s (" POOL "): primed with 2 replicas\n", temp_path("new")));
}

TEST(a_damaged_index_stops_neither_command)
{
    make_source();
    run_ok("blockstore scan old && head -c 16384 /dev/zero | tr '\\0' x > index/data.mdb");
    run_result result = run("blockstore evacuate old new && blockstore prime new");
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.out, "primed with 2 replicas");
    ASSERT_CONTAINS(result.err, "going on without the index");
}

TEST(a_cache_that_would_outlive_a_rollback_is_not_written)
{
    make_source();
    write_block("old/current/" POOL "/previous/finalized/subdir0/subdir0", B, 1000, 100);
    run_ok("blockstore prime old");
    run_result result = run("blockstore prime -D dfs.datanode.replica.cache.root.dir=$PWD/root old");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, "in a rollback");
}
