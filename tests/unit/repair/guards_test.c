/* When a repair or an undo holds back. */
#include "kit/clock.h"
#include "kit/faults.h"
#include "unit/repair/fixture.h"
#include "unit/write/owned.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#define PAIR "$V/$D $V/$M"
#define JOURNAL "$(echo disk/v/blockstore-quarantine/*/journal)"

static bs_repair_summary apply(void)
{
    repair_result result = repair(bs_repair_apply, NULL, DEFAULTS);
    ASSERT_OK(result.status);
    return result.summary;
}

TEST(a_volume_in_use_gets_a_plan_and_no_change)
{
    make_node();
    plant("touch $V/notes");
    apply();
    plant("touch $V/more $C/replicas");
    int fd = open("disk/w/in_use.lock", O_RDWR);
    ck_assert_int_eq(fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }), 0);
    repair_result plan = repair(bs_repair_plan, NULL, DEFAULTS);
    ck_assert_str_eq(plan.rows, "quarantine stray $V/more");
    ck_assert_int_eq(plan.summary.volumes_in_use, 1);
    ASSERT_STATUS(repair(bs_repair_apply, NULL, DEFAULTS).status, BS_BUSY);
    ASSERT_CONTAINS(err.message, "disk/w is in use by a DataNode");
    ASSERT_STATUS(repair(bs_repair_undo, NULL, DEFAULTS).status, BS_BUSY);
    ck_assert_str_eq(live_files(), PAIR " $V/more");
    run_ok("test -e $C/replicas");
}

TEST(a_deep_stray_directory_is_repaired_and_its_run_is_listed)
{
    make_node();
    plant("take $V/a/b/c/d/e/f/g/h/i/j " PAIR "; touch $V/a/b/c/d/e/f/g/h/i/j/notes");
    apply();
    ck_assert_str_eq(live_files(), PAIR);
    ASSERT_OK(repair(bs_repair_list, NULL, DEFAULTS).status);
}

static int expect_lock(const fs_call *call, void *renames)
{
    if (call->op != FS_RENAME || strstr(call->path, "/disk/") == NULL)
        return 0;
    struct flock lock = { .l_type = F_WRLCK };
    int fd = open("disk/w/in_use.lock", O_RDWR);
    ck_assert(fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK);
    close(fd);
    ck_assert_int_ne(access(format("%s/dfsUsed", getenv("C")), F_OK), 0);
    ++*(int *)renames;
    return 0;
}

TEST(the_locks_are_held_and_the_caches_are_gone_before_any_rename)
{
    int renames = 0;
    make_node();
    plant("touch $C/dfsUsed; take $R " PAIR "; echo torn >> $R/$D; echo 1@crashed > disk/v/in_use.lock");
    ck_assert_int_eq(apply().actions, 0);
    plant("test -e $C/dfsUsed; touch $V/notes");
    set_fs_hook(expect_lock, &renames);
    apply();
    plant("touch $C/dfsUsed");
    ASSERT_OK(repair(bs_repair_undo, NULL, DEFAULTS).status);
    ck_assert_int_eq(renames, 3);
    ck_assert_str_eq(run_ok("cat disk/v/in_use.lock; stat -c %%s $R/$D"), "1@crashed\n1305\n");
}

static const struct {
    const char *damage, *meanwhile, *files;
} races[] = {
    { "put $W " PAIR, "rm " PAIR, "$W/$D $W/$M" },
    { "put $W " PAIR, "cp short/$D $V", PAIR " $W/$D $W/$M" },
    { "put $W " PAIR, "mv other/$M $V", PAIR " $W/$D $W/$M" },
    { "put $W " PAIR, "echo more >> $W/$D", PAIR " $W/$D $W/$M" },
    { "take $X " PAIR, "cp other/* $V", PAIR " $X/$D $X/$M" },
    { "mkdir $V/a", "touch $V/a/b", "$V/a/b " PAIR },
};

TEST_EACH(a_file_that_changes_after_the_plan_stops_its_block, COUNT(races))
{
    make_node();
    plant(races[row].damage);
    set_fs_hook(run_race, &(struct race){ FS_SYNC, 1, "journal.tmp", races[row].meanwhile });
    repair_result result = repair(bs_repair_apply, NULL, DEFAULTS);
    set_fs_hook(NULL, NULL);
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_int_eq(result.summary.actions, 0);
    ck_assert_str_eq(live_files(), races[row].files);
}

static const struct {
    const char *damage, *afterwards, *files, *reason;
} conflicts[] = {
    { "put $W " PAIR, "cp other/$D $W", PAIR " $W/$D", "another file has the name" },
    { "take $X " PAIR, "mv $V/$M $V/$OLD", "$V/$D $V/$OLD", "is gone" },
    { "take $X " PAIR, "echo more >> $V/$D", PAIR, "has changed since the repair" },
    { "put $X " PAIR "; cp short/* $V", "mv $V/$M $V/$OLD", "$V/$D $V/$OLD", "is gone" },
    { "take $W $V/$M", "cp other/$M $V", PAIR " $W/$M", "no longer a copy" },
    { "take $W $V/$M", "rm -r disk/w/blockstore-quarantine", PAIR, "original must be put back" },
};

TEST_EACH(an_undo_replaces_nothing_and_splits_no_pair_that_has_changed, COUNT(conflicts))
{
    make_node();
    plant(conflicts[row].damage);
    apply();
    plant(conflicts[row].afterwards);
    repair_result result = repair(bs_repair_undo, NULL, DEFAULTS);
    ASSERT_OK(result.status);
    ck_assert_int_gt(result.summary.errors, 0);
    ASSERT_CONTAINS(result.reasons, conflicts[row].reason);
    ck_assert_str_eq(live_files(), conflicts[row].files);
    run_ok("ls disk/*/blockstore-quarantine/*/journal");
}

TEST(an_undo_brings_a_duplicate_back_when_the_kept_copy_is_gone)
{
    make_node();
    plant("put $W short/*; take $X " PAIR);
    apply();
    plant("rm " PAIR);
    ck_assert_int_eq(repair(bs_repair_undo, NULL, DEFAULTS).summary.actions, 2);
    ck_assert_str_eq(live_files(), "$W/$D $W/$M");
}

TEST(runs_are_undone_from_the_last_even_if_the_clock_went_back)
{
    make_node();
    advance_clock(3600000);
    plant("echo first > $V/notes");
    bs_repair_summary first = apply();
    advance_clock(-3600000);
    plant("echo second > $V/notes");
    bs_repair_summary second = apply();
    ck_assert_str_lt(first.run, second.run);
    ck_assert_str_eq(repair(bs_repair_undo, NULL, DEFAULTS).summary.run, second.run);
    ck_assert_str_eq(run_ok("cat $V/notes; rm $V/notes"), "second\n");
    ASSERT_OK(repair(bs_repair_undo, NULL, (bs_repair_options){ .run = first.run }).status);
    ck_assert_str_eq(run_ok("cat $V/notes"), "first\n");
    ASSERT_STATUS(repair(bs_repair_undo, NULL, DEFAULTS).status, BS_NOT_FOUND);
}

TEST(a_block_with_files_elsewhere_is_left_alone)
{
    make_node();
    plant("put $W " PAIR);
    bs_store *store = open_store("index");
    scan(store, "disk/v disk/w");
    repair_result result =
        repair(bs_repair_apply, store, (bs_repair_options){ .volumes = (const char *[]){ "disk/w" }, 1 });
    ck_assert_str_eq(result.rows, "none duplicate $W/$D");
    ASSERT_CONTAINS(result.reasons, "disk/v, which is not being repaired");

    plant("rm $V/$D $W/$M");
    scan(store, "");
    result =
        repair(bs_repair_apply, store, (bs_repair_options){ .volumes = (const char *[]){ "disk/v" }, 1 });
    ck_assert_str_eq(result.rows, "none orphan-meta $V/$M");

    plant("mv disk/w unmounted");
    result = repair(bs_repair_apply, store, DEFAULTS);
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.rows, "none orphan-meta $V/$M, none offline disk/w");
    bs_store_close(store);
}

static const struct {
    const char *damage, *reason;
} unsafe_nodes[] = {
    { "rm -r disk/w; cp -a disk/v disk/w", "mismatched" },
    { "rm -r disk/w/current/BP*; ln -s $PWD/disk/v/current/BP* disk/w/current", "one directory" },
    { "put $W " PAIR "; sed -i s/-57/-55/ disk/*/current/VERSION disk/*/current/*/current/VERSION",
      "layout -55" },
};

TEST_EACH(copies_that_may_not_be_spare_are_left_alone, COUNT(unsafe_nodes))
{
    make_node();
    plant(unsafe_nodes[row].damage);
    const char *before = snapshot();
    repair_result result = repair(bs_repair_apply, NULL, DEFAULTS);
    ASSERT_CONTAINS(result.rows, "none duplicate");
    ASSERT_CONTAINS(result.reasons, unsafe_nodes[row].reason);
    ck_assert_str_eq(snapshot(), before);
}

/* A ctime may be as coarse as a tick of the kernel's clock. */
TEST_EACH(an_evacuated_copy_is_kept_and_the_one_on_the_failing_disk_is_not, 2)
{
    make_node();
    plant(row == 0 ? "mkdir -p $W; ln -s $V source; ln -s $W target"
                   : "take $W " PAIR "; ln -s $W source; ln -s $V target");
    plant("cp -a source/* target; until [[ $(stat -c %z target/$D) > $(stat -c %z source/$D) ]]; do "
          "chmod u+r target/$D; done");
    apply();
    ck_assert_str_eq(live_files(), row == 0 ? "$W/$D $W/$M" : PAIR);
}

TEST(a_copy_that_is_changed_loses_to_the_one_that_was_recorded)
{
    make_node();
    bs_store *store = open_store("index");
    ASSERT_OK(run_job(bs_store_verify, store, "disk/v disk/w", (bs_job_options){ 0 }).status);
    plant("put $W " PAIR "; cp other/* $V");
    ASSERT_CONTAINS(run_job(bs_store_verify, store, "", (bs_job_options){ 0 }).problems, "changed");
    ck_assert_int_eq(repair(bs_repair_apply, store, DEFAULTS).summary.errors, 0);
    ck_assert_str_eq(live_files(), "$W/$D $W/$M");
    bs_store_close(store);
}

static const struct {
    const char *name;
    bs_status status;
} bad_names[] = {
    { B_NAME, BS_AMBIGUOUS },          { B_NAME "_999", BS_WRONG_STAMP },
    { "blk_7", BS_NOT_FOUND },         { "disk/v/current/" POOL "/current/rbw/blk_7", BS_NOT_FOUND },
    { "nonsense", BS_INVALID },        { "disk/v/current/VERSION", BS_INVALID },
    { "short/" B_NAME, BS_NOT_FOUND }, { "disk/v/" B_NAME, BS_INVALID },
};

TEST_EACH(a_name_that_is_not_of_one_replica_stops_the_whole_repair, COUNT(bad_names))
{
    make_node();
    plant("put $W " PAIR);
    const char *before = snapshot();
    bs_repair_options options = { .quarantine = &bad_names[row].name, .quarantine_count = 1 };
    ASSERT_STATUS(repair(bs_repair_apply, NULL, options).status, bad_names[row].status);
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_named_replica_is_not_missing_and_keeps_its_verdict_for_an_undo)
{
    make_node();
    bs_store *store = writable_store_of_b();
    bs_store_close(store);
    store = open_store("index");
    rot_byte(data_path(finalized_dir("v", B), B), 0);
    ck_assert_str_eq(run_job(bs_store_verify, store, "v", (bs_job_options){ 0 }).problems, "corrupt " B_NAME);
    bs_repair_options options = {
        .volumes = (const char *[]){ "v" }, 1, .quarantine = (const char *[]){ B_NAME }, 1
    };
    repair_result result = repair(bs_repair_apply, store, options);
    ck_assert_int_eq(result.summary.actions, 2);
    ck_assert_int_eq(result.summary.errors, 0);
    ASSERT_OK(repair(bs_repair_undo, store, options).status);
    ck_assert_str_eq(run_job(bs_store_check, store, "v", (bs_job_options){ 0 }).problems, "corrupt " B_NAME);
    bs_store_close(store);
}

/* The replica passes its CRCs in row 0, and is named because an audit has found it wrong. In row 1 it has
 * rotted since it was verified, so its digest is still the right one. */
TEST_EACH(the_replacement_of_a_named_replica_is_compared_only_with_a_digest_from_before_damage, 2)
{
    make_node();
    bs_store *store = open_store("index");
    ck_assert_str_eq(run_job(bs_store_verify, store, "disk/v disk/w", (bs_job_options){ 0 }).problems, "");
    if (row == 1) {
        rot_byte(data_path(finalized_dir("disk/v", B), B), 0);
        run_job(bs_store_verify, store, "", (bs_job_options){ 0 });
    }
    bs_repair_options options = { .quarantine = (const char *[]){ B_NAME }, 1 };
    ck_assert_int_eq(repair(bs_repair_apply, store, options).summary.actions, 2);
    plant("put $W other/*");
    ck_assert_str_eq(run_job(bs_store_verify, store, "", (bs_job_options){ 0 }).problems,
                     row == 0 ? "" : "changed " B_NAME);
    bs_store_close(store);
}

static const struct {
    const char *line;
    bs_status status;
} forged_lines[] = {
    { "move\t1\t-\t0\t0\t0\t0644\t../../taken\tnotes", BS_CORRUPT },
    { "move\t1\t-\t0\t0\t0\t0644\tnotes\t/short/" B_NAME, BS_CORRUPT },
    { "move\t1\t-\t0\t0\t0\t0644\tnotes\t\\x2e\\x2e/w/current/VERSION", BS_CORRUPT },
    { "move\t1\t-\t0\t0\t0\t0644\tnotes", BS_CORRUPT },
    { "quarantine\t1\t-\t0\t0\t0\t0644\ttaken\tlink/" B_NAME, BS_INCOMPLETE },
    { "chown\t1\t-\t0\t65534\t0\t0666\thard\t", BS_OK },
    { "chown\t1\t-\t0\t65534\t0\t0666\tlink/" B_NAME "\t", BS_INCOMPLETE },
};

TEST_EACH(root_changes_nothing_outside_the_volume_for_a_forged_journal, COUNT(forged_lines))
{
    require(NEED_ROOT);
    make_node();
    plant(format("chown -R %d disk; ln -s $PWD/short disk/v/link; ln short/$D disk/v/hard", NOBODY));
    char *text = format("blockstore repair journal 1\n%s\n", forged_lines[row].line);
    write_text("disk/v/blockstore-quarantine/20270102T090611Z/journal",
               format("%send %016" PRIx64 "\n", text, XXH3_64bits(text, strlen(text))));
    const char *before = snapshot();
    repair_result result = repair(bs_repair_undo, NULL, DEFAULTS);
    ASSERT_STATUS(result.status, forged_lines[row].status);
    ck_assert_int_eq(result.summary.actions, 0);
    ck_assert_str_eq(snapshot(), before);
}

static const struct {
    const char *damage, *message;
} damaged_runs[] = {
    { "sed -i s/notes/nodes/ " JOURNAL, "fails its checksum" },
    { "sed -i 's/$/\\r/' " JOURNAL, "edited or damaged" },
    { "truncate -s 0 " JOURNAL, "not a whole journal" },
    { "rm " JOURNAL, "no journal" },
};

TEST_EACH(a_run_with_no_sound_journal_is_not_undone_and_can_be_purged, COUNT(damaged_runs))
{
    make_node();
    plant("touch $V/notes");
    bs_repair_summary applied = apply();
    plant(damaged_runs[row].damage);
    const char *before = snapshot();
    ASSERT_STATUS(repair(bs_repair_undo, NULL, DEFAULTS).status, BS_CORRUPT);
    ASSERT_CONTAINS(err.message, damaged_runs[row].message);
    ck_assert_str_eq(snapshot(), before);
    ck_assert_int_eq(repair(bs_repair_purge, NULL, (bs_repair_options){ .run = applied.run }).summary.actions,
                     1);
    ck_assert_int_ne(access("disk/v/blockstore-quarantine", F_OK), 0);
}

TEST(a_purge_follows_no_link_and_waits_for_no_other_program)
{
    make_node();
    plant("touch $V/notes");
    bs_repair_summary applied = apply();
    plant("ln -s $PWD/short disk/v/blockstore-quarantine/*/");
    bs_repair_options options = { .run = applied.run };
    int fd = open(format("disk/v/blockstore-quarantine/%s", applied.run), O_RDONLY);
    ck_assert_int_eq(flock(fd, LOCK_EX), 0);
    ASSERT_STATUS(repair(bs_repair_purge, NULL, options).status, BS_BUSY);
    close(fd);
    ASSERT_STATUS(repair(bs_repair_purge, NULL, (bs_repair_options){ .run = "../current" }).status,
                  BS_INVALID);
    ASSERT_STATUS(repair(bs_repair_purge, NULL, DEFAULTS).status, BS_INVALID);
    ASSERT_OK(repair(bs_repair_purge, NULL, options).status);
    ck_assert_int_eq(count_entries("short"), 2);
    ck_assert_str_eq(live_files(), PAIR);
}

static int fill_disk(const fs_call *call, void *payload)
{
    (void)payload;
    return call->op == FS_WRITE && strstr(call->path, "disk/w/") != NULL ? ENOSPC : 0;
}

TEST(a_disk_with_no_room_for_the_journal_leaves_all_as_it_was)
{
    make_node();
    plant("put $W " PAIR "; touch $V/notes");
    const char *before = snapshot();
    set_fs_hook(fill_disk, NULL);
    ASSERT_STATUS(repair(bs_repair_apply, NULL, DEFAULTS).status, BS_NO_SPACE);
    ASSERT_CONTAINS(err.message, "nothing was moved");
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_disk_that_hangs_under_a_read_costs_only_its_own_blocks)
{
    bs_conf *conf;
    bs_store *store;
    make_node();
    plant("cp $V/$M $V/$OLD; mkdir -p $W; touch $W/notes");
    ASSERT_OK(bs_conf_new(&conf, &err));
    ASSERT_OK(bs_conf_set(conf, "blockstore.disk.timeout", "300ms", &err));
    ASSERT_OK(bs_store_open(&(bs_store_options){ sizeof(bs_store_options), BS_OPEN_THROWAWAY, .conf = conf },
                            &store, &err));
    hang_fs_calls(FS_READ, "subdir0/" B_NAME);
    repair_result result = repair(bs_repair_apply, store, DEFAULTS);
    release_hung_calls();
    ASSERT_STATUS(result.status, BS_INCOMPLETE);
    ck_assert_str_eq(result.rows, "quarantine stray $W/notes, none multiple-meta $V/$D, none stalled disk/v");
    ck_assert_str_eq(live_files(), "$V/$D $V/$OLD $V/$M");
    bs_store_close(store);
    bs_conf_free(conf);
}

TEST(a_repair_that_runs_out_of_memory_anywhere_can_be_undone)
{
    make_node();
    plant("put $X " PAIR "; cp short/* $V; touch $X/notes");
    const char *before = snapshot();
    const char *const volumes[] = { "disk/v", "disk/w" };
    long nth = 0;
    for (bool has_failed = true; has_failed;) {
        bs_store *store = open_store(NULL);
        fail_allocation(++nth);
        bs_status status = bs_repair_apply(
            store, &(bs_repair_options){ sizeof(bs_repair_options), 0, volumes, 2 }, NULL, &err);
        has_failed = stop_failing();
        if (status == BS_OK)
            ck_assert_str_eq(live_files(), PAIR);
        repair(bs_repair_undo, store, DEFAULTS);
        bs_store_close(store);
        ck_assert_msg(strcmp(snapshot(), before) == 0, "allocation %ld leaves %s", nth, live_files());
    }
    ck_assert_int_gt(nth, 50);
}
