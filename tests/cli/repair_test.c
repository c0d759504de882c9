#include "unit/repair/fixture.h"

#define VOLUMES " disk/v disk/w"

/* The command has the real clock, so it waits a second for findings on files that a test has just made. */
TEST(repair_plans_applies_lists_and_undoes)
{
    make_node();
    plant("put $W $V/*; echo notes > $V/notes; blockstore scan" VOLUMES);
    const char *before = snapshot();

    run_result plan = run("blockstore repair --json | jq -c --arg here $PWD/ 'del(.reason) | walk(if type == "
                          "\"string\" then ltrimstr($here) else . end)'");
    ck_assert_int_eq(plan.status, 1);
    ASSERT_CONTAINS(plan.out,
                    format("{\"problem\":\"duplicate\",\"id\":1073741825,\"name\":\"" B_NAME
                           "\",\"action\":\"quarantine\","
                           "\"path\":\"%s/" B_NAME "\",\"to\":\"disk/w/blockstore-quarantine/RUN/%s/" B_NAME
                           "\",\"severity\":null}\n",
                           finalized_dir("disk/w", B), finalized_dir("disk/w", B) + strlen("disk/w/")));
    ASSERT_CONTAINS(plan.err, "3 actions planned");
    ASSERT_CONTAINS(plan.err, "again with --apply");
    ck_assert_str_eq(snapshot(), before);

    run_result applied = run("blockstore repair --apply");
    ck_assert_int_eq(applied.status, 0);
    ASSERT_CONTAINS(applied.out, "quarantine: stray: /");
    ck_assert_str_eq(run_ok("blockstore repair 2>&1"), "blockstore: nothing to repair\n");
    ck_assert_str_eq(run_ok("blockstore repair --list --json | jq -c 'del(.run, .started)'"),
                     "{\"status\":\"complete\",\"volumes\":2,\"files\":3,\"bytes\":1325}\n");

    run_ok("echo damaged > index/data.mdb; blockstore repair --undo -D "
           "dfs.datanode.data.dir=$PWD/disk/v,$PWD/disk/w");
    ck_assert_str_eq(snapshot(), before);
    ck_assert_int_eq(run("blockstore repair --undo" VOLUMES).status, 1);
    ck_assert_int_eq(run("blockstore repair --undo unmounted" VOLUMES).status, 3);
}

TEST(repair_leaves_a_damaged_replica_until_it_is_named_and_purges_by_run)
{
    make_node();
    plant("truncate -s 100 $V/$D");
    run_result left = run("blockstore repair --apply" VOLUMES);
    ck_assert_int_eq(left.status, 1);
    ASSERT_CONTAINS(left.out, "none: length-mismatch: /");
    ASSERT_CONTAINS(left.err, "--quarantine BLOCK");

    run_ok("blockstore repair --apply --quarantine $D" VOLUMES);
    ck_assert_str_eq(run_ok("stat -c %%s disk/v/blockstore-quarantine/*/${V#disk/v/}/$D"), "100\n");
    ASSERT_CONTAINS(
        run_ok("blockstore repair --purge --run $(ls disk/v/blockstore-quarantine)" VOLUMES " 2>&1"),
        "2 files deleted");
    ck_assert_str_eq(run_ok("ls disk/v; blockstore repair --list --json" VOLUMES), "current\nin_use.lock\n");
}

TEST(repair_warns_of_what_a_datanode_would_delete_among_the_files_that_it_leaves)
{
    make_node();
    plant("put $W other/*");
    run_result left = run("blockstore repair --apply" VOLUMES);
    ck_assert_int_eq(left.status, 1);
    ASSERT_CONTAINS(left.err, "a DataNode deletes duplicates");
    left = run("blockstore repair --apply --quarantine $W/$D" VOLUMES);
    ck_assert_int_eq(left.status, 0);
    ck_assert_ptr_null(strstr(left.err, "a DataNode deletes"));
}

TEST(data_in_a_lost_and_found_above_the_volume_is_copied_in)
{
    require(NEED_UNSHARE);
    make_node();
    write_text("script", "set -e; mv disk saved; mkdir disk; mount -t tmpfs tmpfs disk; cp -r saved/* disk\n"
                         "mkdir disk/lost+found; mv $V/$D disk/lost+found/#12\n"
                         "blockstore repair --apply --json" VOLUMES " | jq -r .action\n"
                         "cmp $V/$D disk/lost+found/#12\n"
                         "blockstore repair --undo --json" VOLUMES " | jq -r .action\n"
                         "ls $V disk/lost+found | grep '[0-9]$\\|meta'\n");
    ck_assert_str_eq(run_ok("unshare -rm bash -o pipefail script"),
                     "copy\nremove\n#12\n" B_NAME "_1001.meta\n");
}

static const struct {
    const char *options, *message;
} misuses[] = {
    { "--apply --undo", "only one of" },
    { "--purge", "needs --run" },
    { "--apply --run 20270102T090611Z", "--run goes with" },
    { "--undo --quarantine blk_7", "--quarantine goes with" },
    { "--undo --run last", "not the id of a run" },
};

TEST_EACH(repair_refuses_options_that_do_not_go_together, COUNT(misuses))
{
    make_node();
    run_result result = run("blockstore repair %s" VOLUMES, misuses[row].options);
    ck_assert_int_eq(result.status, 2);
    ASSERT_CONTAINS(result.err, misuses[row].message);
}

TEST(a_reader_that_quits_does_not_end_a_repair_or_an_undo_halfway)
{
    make_volume("v");
    run_ok("cd %s && touch notes{1..500}", put_block("v", B, 1001, 10));
    ck_assert_int_eq(run("blockstore repair --apply v | true").status, 3);
    ck_assert_str_eq(run_ok("blockstore repair --list --json v | jq -c '[.status, .files]'"),
                     "[\"complete\",500]\n");
    ck_assert_int_eq(run("blockstore repair --undo v | true").status, 3);
    ck_assert_str_eq(run_ok("blockstore repair --list --json v; find v -name 'notes*' | wc -l"), "500\n");
}
