/* The findings about a node as a whole: its VERSION files, its folders, its owner and its caches. */
#include "block/report_format.h"
#include "kit/clock.h"
#include "kit/volumes.h"

#include <sys/stat.h>
#include <unistd.h>

#define META B_NAME "_1001.meta"
#define PROBLEMS "jq -r '.severity + \" \" + .problem + \" \" + (.path | ltrimstr(env.PWD + \"/\"))' | sort"

/* The volumes u, v and w, with B on v. In a script, $p is v's pool, $d B's directory, and $e the same on w.
 */
static void make_node(const char *script)
{
    make_volume("u");
    make_volume("v");
    make_volume("w");
    put_block("v", B, 1001, 1300);
    run_ok("set -e; p=v/current/" POOL " d=%s e=%s; mkdir -p $p/{tmp,current/rbw} $e v/lost+found; %s",
           finalized_dir("v", B), finalized_dir("w", B), script);
    skip_sleeps(NULL, NULL);
}

static job_result check(const char *data_dirs, const char *volumes, bs_job_options options)
{
    bs_conf *conf;
    bs_store *store;
    ASSERT_OK(bs_conf_new(&conf, &err));
    ASSERT_OK(bs_conf_set(conf, "dfs.datanode.data.dir", data_dirs, &err));
    ASSERT_OK(bs_store_open(&(bs_store_options){ sizeof(bs_store_options), BS_OPEN_CREATE, .conf = conf },
                            &store, &err));
    job_result result = run_job(bs_store_check, store, volumes, options);
    bs_store_close(store);
    bs_conf_free(conf);
    return result;
}

static job_result check_node(void)
{
    return check("u,v,w", "", (bs_job_options){ 0 });
}

static const struct {
    const char *script, *problems, *says;
} cases[] = {
    { "true", "", "" },
    /* The odd one out is blamed, also if it comes first. */
    { "sed -i s/CID-1/CID-2/ u/current/VERSION", "mismatched-volume u", "clusterID CID-1, as on" },
    { "sed -i s/node-1/node-2/ v/current/VERSION", "mismatched-volume v", "error mismatched-volume" },
    { "sed -i s/ID=1/ID=2/ $p/current/VERSION", "mismatched-volume v", "namespaceID 1" },
    { "sed -i s/-57/-56/ $p/current/VERSION", "mismatched-volume v", "layoutVersion -57" },
    { "sed -i s/-57/-56/ w/current/VERSION", "mismatched-volume w", "found -56" },
    { "cp v/current/VERSION w/current", "mismatched-volume w", "storageID of its own" },
    { "rm v/current/VERSION", "mismatched-volume v", "holds blocks, found none" },
    { "sed -i /datanodeUuid/d w/current/VERSION", "", "" },
    /* Upgrades. */
    { "cp -al $p/current $p/previous; sed -i s/-57/-56/ w/current/*/current/VERSION", "", "" },
    { "cp -al $p/current $p/previous.tmp; cp -al $p/current $p/finalized.tmp; cp -al $p/current "
      "$p/removed.tmp",
      "", "" },
    { "mv v/current v/previous.tmp", "", "" },
    { "mkdir v/blocksBeingWritten v/detach; cp $d/* v/blocksBeingWritten; cp $d/* v/detach", "", "" },

    { "mv $d/" B_NAME " $p/current/rbw", "split-pair " B_NAME, "subdir0/" META },
    { "mv $d/" META " $p/current/rbw", "split-pair " B_NAME, "rbw/" META },
    { "mv $d/" B_NAME " $p/tmp", "split-pair " B_NAME, "/tmp/" B_NAME },
    { "mv $d/" META " $e", "split-pair " B_NAME, "/w/current" },
    { "mv $d/" B_NAME " $d/..", "split-pair " B_NAME, "" },
    { "mv $d/" META " $e; touch $e/" B_NAME "_1002.meta",
      "orphan-meta " B_NAME "_1002.meta, split-pair " B_NAME, "" },
    { "mv $d/" META " $p/tmp; mkdir $p/tmp/x; mv $d/" B_NAME " $p/tmp/x", "", "" },
    { "cp -r $p w/current/BP-2; rm $d/" META " w/current/BP-2/*/*/*/*/" B_NAME,
      "missing-meta " B_NAME ", orphan-meta " META, "" },

    { "mv $d/" B_NAME " v/lost+found/#12", "split-pair #12", "the meta of " B_NAME },
    { "mv $d/" B_NAME " v/lost+found/12", "split-pair 12", "repair --apply" },
    { "mv $d/" META " v/lost+found/#12", "split-pair " B_NAME, "has lost its name" },
    /* Only the CRCs in the middle tell these from the real one. */
    { "for n in 1 3; do cp $d/" B_NAME " v/lost+found/#$n; printf x | dd of=v/lost+found/#$n bs=1 seek=600 "
      "conv=notrunc status=none; done; mv $d/" B_NAME " v/lost+found/#2",
      "split-pair #2", "" },
    { "mv $d/" B_NAME
      " v/lost+found/#1; printf x | dd of=v/lost+found/#1 bs=1 seek=600 conv=notrunc status=none",
      "orphan-meta " META, "" },
    { "mv $d/" B_NAME " v/lost+found/#1; truncate -s 1024 v/lost+found/#1", "orphan-meta " META, "" },
    { "mkdir v/lost+found/#9; mv $d/" B_NAME " v/lost+found/#9", "outside lost+found, split-pair " B_NAME,
      "" },
    { "echo notes > v/lost+found/#1", "", "" },

    { "mv $d v/lost+found/#9", "outside lost+found", "warning outside" },
    { "cp -r v/current x; mv x v/current/current", "outside current", "such as " POOL "/current/finalized" },
    { "cp -r $p/current/finalized $p/current/finalized.old", "outside finalized.old", "" },
    { "mkdir -p v/backup/dn; cp -r v/current v/backup/dn", "outside backup", "" },
    { "cp $d/" B_NAME " $p", "outside " B_NAME, "found one here" },
    { "mkdir -p v/yarn/a/b; touch v/yarn/a/b/part-0 v/notes", "", "" },
    { "mkdir -p v/blockstore-quarantine/1; cp -r v/current v/blockstore-quarantine/1; rm $d/" B_NAME,
      "orphan-meta " META, "" },
};

/* Each row runs on fresh damage, which needs a recheck, and on old damage, which does not. */
TEST_EACH(damage_to_a_node_gives_its_finding, 2 * COUNT(cases))
{
    make_node(cases[row / 2].script);
    advance_clock(row % 2 == 1 ? 60000 : 0);
    job_result result = check_node();
    ASSERT_OK(result.status);
    ck_assert_str_eq(result.problems, cases[row / 2].problems);
    ASSERT_CONTAINS(result.text, cases[row / 2].says);
    ck_assert_int_eq(result.summary.busy, 0);
    ck_assert(row % 2 == 0 || slept_ms() == 0);
}

TEST(volumes_of_two_nodes_are_a_warning_and_are_checked_apart)
{
    make_node("sed -i 's/node-1/node-2/; s/CID-1/CID-2/' w/current/VERSION; mv $d/" META " $e");
    job_result result = check("", "u v w", (bs_job_options){ 0 });
    ck_assert_str_eq(result.problems, "mismatched-volume w, missing-meta " B_NAME ", orphan-meta " META);
    ASSERT_CONTAINS(result.text, "warning mismatched-volume");
}

TEST(a_volume_that_is_configured_through_a_link_belongs_to_the_node)
{
    make_node("sed -i s/node-1/node-2/ w/current/VERSION; ln -s w link");
    ASSERT_CONTAINS(check("u,v,link", "", (bs_job_options){ 0 }).text, "error mismatched-volume");
}

TEST(a_tracked_volume_that_has_lost_its_version_is_also_offline)
{
    make_node("true");
    check_node();
    unlink("v/current/VERSION");
    ck_assert_str_eq(check_node().problems, "mismatched-volume v, offline v");
}

TEST(the_namenodes_cluster_id_outweighs_the_majority)
{
    make_node("sed -i s/CID-1/CID-2/ v/current/VERSION");
    run_result result = run("blockstore check --json --cluster-id CID-2 u v w | " PROBLEMS);
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(result.out, "error mismatched-volume u\nerror mismatched-volume w\n");
    run_ok("blockstore check --cluster-id CID-2 v");
    ck_assert_int_eq(run("blockstore check --cluster-id '' v").status, 2);
    ASSERT_STATUS(check("", "v", (bs_job_options){ .cluster_id = "" }).status, BS_INVALID);
}

TEST(a_disk_that_has_left_the_configuration_is_no_part_of_the_node)
{
    make_node("cp $d/* $e; ln -s w link");
    static const struct {
        const char *data_dirs, *named;
        bool is_duplicate;
    } checks[] = {
        { "u,v", "v w", true }, /* No configuration has named w yet, and the user does. */
        { "u,v,w", "", true },      { "u,v", "", false },     { "u,v", "v", false },
        { "u,v", "v w", false },    { "u,v,link", "", true }, { "u,v,link", "v", true },
        { "elsewhere", "v", true }, { "", "", true },
    };
    for (int i = 0; i < COUNT(checks); i++) {
        const char *problems = check(checks[i].data_dirs, checks[i].named, (bs_job_options){ 0 }).problems;
        ck_assert_msg(strcmp(problems, checks[i].is_duplicate ? "duplicate " B_NAME : "") == 0, "%d: %s", i,
                      problems);
    }
}

TEST(a_finding_names_its_block_genstamp_pool_and_volume)
{
    make_node("mv $d/" B_NAME " v/lost+found/#12; sed -i s/CID-1/CID-2/ w/current/VERSION");
    ck_assert_str_eq(run("blockstore check --json u v w | jq -c '[.name, .genstamp, .pool, .volume]'").out,
                     format("[null,null,null,\"%s\"]\n[\"" B_NAME "\",1001,\"" POOL "\",\"%s\"]\n",
                            temp_path("w"), temp_path("v")));
}

TEST(a_verify_of_one_block_finds_its_other_half_and_nothing_else)
{
    make_node("mv $d/" META " $p/current/rbw; touch v/blk_7");
    ck_assert_str_eq(
        run("blockstore scan --quiet v; blockstore verify --json " B_NAME " | jq -r .problem").out,
        "split-pair\n");
}

static const char *const outside_folders[] = { "v/lost+found", "v/current/current", "v/backup",
                                               "v/blockstore-quarantine" };

TEST_EACH(a_folder_outside_the_pools_can_be_named, COUNT(outside_folders))
{
    const char *folder = outside_folders[row];
    make_node(format("cp -r v copy; rmdir v/lost+found; mv %s %s",
                     row == 2 ? "."
                                "/copy"
                              : "copy/current",
                     folder));
    if (row == 2)
        run_ok("cd v/backup; mkdir dn; mv current dn");
    ck_assert_str_eq(run_ok("blockstore dump %s --json | jq .id", folder), format("%d\n", B));
    ASSERT_CONTAINS(run_ok("blockstore verify %s", folder), "1 verified");
    ASSERT_CONTAINS(run("blockstore verify v/current/" POOL).err, "give the volume itself");
}

TEST(trash_and_previous_can_be_named_and_keep_their_pool_and_state)
{
    make_node("cp -al $p/current $p/previous; mkdir -p $p/trash/rbw; cp $d/* $p/trash/rbw");
    const char *dump = "blockstore dump --quiet --format csv --fields pool,state v/current/" POOL;
    ck_assert_str_eq(run_ok("%s/previous", dump), "pool,state\n" POOL ",FINALIZED\n");
    ck_assert_str_eq(run_ok("%s/previous/finalized/subdir0", dump), "pool,state\n" POOL ",FINALIZED\n");
    ck_assert_str_eq(run_ok("%s/trash", dump), "pool,state\n" POOL ",RBW\n");
    ck_assert_str_eq(run_ok("%s/trash/rbw", dump), "pool,state\n" POOL ",RBW\n");
    ASSERT_CONTAINS(run_ok("blockstore verify v/current/" POOL "/previous"),
                    "1 verified (1.3 KiB): no findings");
}

TEST(the_lost_found_of_the_mount_point_is_searched)
{
    require(NEED_UNSHARE);
    make_node("mkdir disk");
    run_result result = run(
        "unshare -rm bash -c 'mount -t tmpfs none disk && mkdir disk/{dfs,lost+found} && cp -r v disk/dfs && "
        "mv disk/dfs/%s disk/lost+found/#7 && blockstore check --json disk/dfs/v' | " PROBLEMS,
        data_path(finalized_dir("v", B), B));
    ck_assert_str_eq(result.out, "error split-pair disk/lost+found/#7\n");
}

/* All of v is nobody's when these start. */
static const struct {
    const char *script, *problems;
} owners[] = {
    { "true", "" },
    { "chown 0:0 $d/*", "" },
    { "chown 0:0 $d/*; chmod 640 $d/*", "wrong-owner " B_NAME ", wrong-owner " META },
    { "chown 0 $d/*; chmod 640 $d/*", "" },
    { "chmod 200 $d/" META, "wrong-owner " META },
    { "chown 0:0 $d", "wrong-owner subdir0" },
    { "chown 0:0 $d; chmod 777 $d", "" },
    { "chown 0:0 $p/tmp $p/current/VERSION", "wrong-owner VERSION, wrong-owner tmp" },
    { "touch v/in_use.lock", "wrong-owner in_use.lock" },
    { "chown 0:0 v", "wrong-owner v" },
    { "chown 0:0 v/current", "wrong-owner current" },
    { "chown -R 0:0 v; chmod 0 $d/*", "" },
    { "chown 0:0 v/lost+found; chmod 700 v/lost+found; mkdir v/blockstore-quarantine", "" },
};

TEST_EACH(what_the_volumes_owner_cannot_use_is_wrong_owner, COUNT(owners))
{
    require(NEED_ROOT);
    make_node(format("umask 022; chmod -R u=rwX,go=rX v; chown -R 65534:65534 v; %s", owners[row].script));
    ck_assert_str_eq(check_node().problems, owners[row].problems);
}

static void write_cache(const char *path, const bs_reported_replica *replicas, size_t count)
{
    bs_output report = { 0 };
    bs_report_encoder encoder = { .out = &report };
    for (size_t i = 0; i < count; i++)
        ASSERT_OK(bs_report_encoder_add(&encoder, &replicas[i].block, replicas[i].state, &err));
    ASSERT_OK(bs_report_encoder_finish(&encoder, &err));
    write_file(path, report.data, report.size);
    bs_output_free(&report);
}

#define CACHE "v/current/" POOL "/current/replicas"

static const bs_reported_replica cached[] = {
    { { .id = B + 1, .length = 0, .genstamp = 1002 }, BS_STATE_RBW },
    { { .id = B, .length = 1300, .genstamp = 1001 }, BS_STATE_FINALIZED },
};

static const struct {
    const char *script, *says;
} caches[] = {
    { "true", NULL },
    { "cp $d/" B_NAME " $p/tmp/blk_7", NULL },
    { "rm $d/*", "1 listed wrongly and 0 not listed" },
    { "mv $d/* $e", "1 listed wrongly and 0 not listed" },
    { "mv $d/* $p/current/rbw", "1 listed wrongly and 1 not listed" },
    { "mv $d/" META " $d/" B_NAME "_1005.meta", "1 listed wrongly and 1 not listed" },
    { "truncate -s 1299 $d/" B_NAME, "1 listed wrongly and 1 not listed" },
    { "cp $d/" B_NAME " $d/blk_1073741830; cp $d/" META " $d/blk_1073741830_1.meta",
      "0 listed wrongly and 1 not" },
    { "rm $d/*; touch -d '6 minutes ago' " CACHE, NULL },
    { "rm $d/*; truncate -s 9 " CACHE, NULL },
};

TEST_EACH(a_cache_that_a_datanode_would_believe_must_agree_with_the_disk, COUNT(caches))
{
    write_block(rbw_dir("v"), B + 1, 1002, 700);
    write_cache(CACHE, cached, COUNT(cached));
    make_node(caches[row].script);
    job_result result = check_node();
    ck_assert_str_eq(result.problems, caches[row].says != NULL ? "stale-cache replicas" : "");
    ASSERT_CONTAINS(result.text, caches[row].says != NULL ? caches[row].says : "");
}

TEST(a_cache_under_the_cache_root_is_checked)
{
    make_node("true");
    write_cache(format("root%s", temp_path(CACHE)), cached, COUNT(cached));
    ck_assert_str_eq(
        run("blockstore check v --json -D dfs.datanode.replica.cache.root.dir=$PWD/root | " PROBLEMS).out,
        format("error stale-cache root%s\n", temp_path(CACHE)));
}
