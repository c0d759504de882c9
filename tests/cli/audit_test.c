/* The audit on the dumps of real DataNodes. tests/interop/audit_test.py has a case for each rule. */
#include "kit/faults.h"
#include "kit/volumes.h"

#include <errno.h>
#include <glob.h>

#define GROUP "blk_-9223372036854775792"
#define SUMMARY "2>&1 >/dev/null | tr -s ' \\n' ' '"

/* Each node has an index of its own, as on a real cluster. */
static void dump_nodes(const char *nodes)
{
    run_ok(
        "mkdir -p dumps; for node in %s; do export BLOCKSTORE_INDEX=$node.index; volumes=$(find $node -name "
        "VERSION | sed -n 's|/current/VERSION$||p' | grep -v BP-); blockstore scan $volumes && "
        "{ blockstore verify; blockstore dump --json > dumps/$node.jsonl; } || exit; done",
        nodes);
}

static void copy_sample(void)
{
    run_ok("cp -Rp %s/* .", source_path("tests/data/cluster"));
}

static void dump_sample(void)
{
    copy_sample();
    dump_nodes("dn?");
}

/* The problem, the name and the files of each finding. */
static char *findings_of(const char *arguments)
{
    run_result result = run("blockstore audit %s | awk 'NR > 1 { print $1, $2, $NF }'", arguments);
    ck_assert_msg(result.status == (result.out_size > 0), "exit status %d: %s", result.status, result.err);
    return result.out;
}

static void assert_refused(const char *arguments, const char *message)
{
    run_result result = run("blockstore audit %s", arguments);
    ck_assert_msg(result.status == 3 && result.out_size == 0, "exit status %d: %s", result.status,
                  result.out);
    ASSERT_CONTAINS(result.err, message);
}

TEST(a_healthy_cluster_has_no_finding_however_its_dumps_arrive)
{
    dump_sample();
    ASSERT_CONTAINS(run_ok("blockstore audit --image name dumps " SUMMARY),
                    "striped groups 2 of unknown policy 0 with parity checked 2 being written 1 findings 0");
    ASSERT_CONTAINS(run_ok("blockstore audit --policy RS-3-2-1k dumps " SUMMARY), "with parity checked 2");
    run_ok("cat dumps/* | sort -r | gzip | blockstore audit --image name/current/fsimage_*[0-9][0-9] -");
    run_ok("blockstore audit --image name dumps/dn[123]* <(cat dumps/dn4*) <(sed 's/$/\\r/' dumps/dn5*)");
}

static const char *const partial_dumps[] = {
    "blockstore dump --json | head -n -1",     "blockstore dump --json | tail -n +2",
    "blockstore dump --json | sed 2d",         "blockstore dump --json --limit 2",
    "blockstore dump --json --id 0..",         "blockstore dump --json --length ..2000",
    "blockstore dump --json --fields id,name", "blockstore dump --format csv",
};

TEST_EACH(a_dump_that_is_not_whole_is_refused, COUNT(partial_dumps))
{
    copy_sample();
    run_ok("blockstore scan dn1 && %s > partial.jsonl", partial_dumps[row]);
    assert_refused("--replication 1 partial.jsonl", "partial.jsonl");
}

TEST(a_dump_of_some_of_a_nodes_volumes_is_refused)
{
    make_volume("a");
    make_volume("b");
    put_block("a", B, 1001, 10);
    put_block("b", B + 1, 1002, 10);
    run_ok("blockstore scan a b && blockstore dump --json a > a.jsonl && blockstore dump --json a b > "
           "all.jsonl");
    assert_refused("a.jsonl", "a.jsonl is cut or filtered");
    ck_assert_str_eq(findings_of("all.jsonl"), "");
}

TEST(a_replica_that_a_check_finds_unusable_does_not_make_a_removal_safe)
{
    dump_sample();
    run_ok("grep -l " B_NAME " dumps/* | grep -o 'dn.' > holders");
    run_ok("for node in $(head -n 2 holders); do truncate -s 11 $(find $node -name '" B_NAME "_*'); "
           "(export BLOCKSTORE_INDEX=$node.index; blockstore check; blockstore dump --json > "
           "dumps/$node.jsonl) & "
           "done; wait");
    char *last = run_ok("sed -n 's/^datanodeUuid=//p' $(tail -n 1 holders)/current/VERSION | tr -d '\\n'");
    ASSERT_CONTAINS(findings_of(format("--image name --without %s dumps", last)),
                    "would-be-lost " B_NAME " /logs/app.log");
}

/* Each makes the replica unreadable for its DataNode. $d is its directory. */
static const char *const denials[] = {
    "chmod 0 $d/" B_NAME,
    "chmod 0 $d/" B_NAME "_1001.meta",
    "chown 0:0 $d; chmod 700 $d",
    "chown 0:0 $d/..; chmod 700 $d/..",
};

static char *audit_after(const char *command, const char *arguments)
{
    run_ok("%s; blockstore dump --json > dump.jsonl", command);
    return findings_of(format("--replication 1 %s dump.jsonl", arguments));
}

TEST_EACH(a_wrong_owner_replica_is_not_sound_until_a_check_finds_it_readable, COUNT(denials))
{
    require(NEED_ROOT);
    make_volume("v");
    char *directory = put_block("v", B, 1001, 10);
    put_block("v", B + 0x10000, 1002, 10);
    run_ok("chown -R 65534 v && blockstore scan v && blockstore verify");
    const char *denied = "access-denied " B_NAME " -\nunder-replicated " B_NAME " -\n";
    ck_assert_str_eq(audit_after(format("d=%s; %s; blockstore verify", directory, denials[row]), ""), denied);
    ck_assert_str_eq(run_ok("jq -r '.verdict, .denied' dump.jsonl | xargs"), "ok datanode ok null\n");
    ck_assert_str_eq(audit_after("blockstore scan; blockstore check", ""), denied);
    ck_assert_str_eq(audit_after("blockstore repair --apply", ""), "");
}

TEST(a_directory_that_the_datanode_can_only_read_leaves_its_replicas_sound)
{
    require(NEED_ROOT);
    make_volume("v");
    run_ok("chown -R 65534 v && blockstore scan v");
    char *directory = put_block("v", B, 1001, 10);
    run_ok("chmod -R go+rX v");
    ck_assert_str_eq(audit_after(format("chown 0:0 %s; blockstore check > found", directory), ""), "");
    ASSERT_CONTAINS(read_file("found", NULL), "wrong-owner");
}

static int deny_opening_b(const fs_call *call, void *payload)
{
    (void)payload;
    return call->op == FS_OPEN && strstr(call->path, B_NAME) != NULL ? EACCES : 0;
}

TEST(a_replica_that_verify_may_not_read_is_not_sound_until_it_is_read)
{
    make_volume("v");
    put_block("v", B, 1001, 10);
    run_ok("blockstore scan v && blockstore verify");
    bs_store *store;
    ASSERT_OK(bs_store_open(&(bs_store_options){ sizeof(bs_store_options), .index = temp_path("index") },
                            &store, &err));
    set_fs_hook(deny_opening_b, NULL);
    ASSERT_STATUS(bs_store_verify(store, NULL, NULL, &err), BS_INCOMPLETE);
    set_fs_hook(NULL, NULL);
    bs_store_close(store);

    char *node = run_ok("blockstore dump --json | jq -j .node");
    ck_assert_str_eq(audit_after("blockstore check", format("--without %s", node)),
                     "access-denied " B_NAME " -\nunder-replicated " B_NAME " -\nwould-be-lost " B_NAME
                     " -\n");
    ck_assert_str_eq(run_ok("jq -r '.verdict, .denied' dump.jsonl | xargs"), "ok verify\n");
    ck_assert_str_eq(audit_after("blockstore verify", ""), "");
}

TEST(a_block_that_no_node_holds_is_missing_only_if_the_image_is_newer_than_the_dumps)
{
    copy_sample();
    run_ok("find dn? -name 'blk_1073741826*' -delete");
    dump_nodes("dn?");
    run_ok("touch -d 2100-01-01 name/current/* dumps/dn1.jsonl");
    ck_assert_str_eq(findings_of("--image name dumps"), "missing-or-deleted blk_1073741826 /logs/app.log\n");
    run_ok("touch -d 2001-01-01 dumps/*");
    ck_assert_str_eq(findings_of("--image name dumps"), "missing blk_1073741826 /logs/app.log\n");
}

TEST(what_was_written_between_the_dumps_and_the_image_is_not_judged)
{
    copy_sample();
    run_ok("find dn? -path '*/rbw/blk_*' -delete");
    dump_nodes("dn?");
    run_ok("touch -d 2001-01-01 dumps/*");
    ASSERT_CONTAINS(run_ok("blockstore audit --image name dumps " SUMMARY),
                    "newer than the dumps 1 findings 0");
}

TEST(blocks_and_pools_that_the_image_lacks_are_told_apart)
{
    copy_sample();
    char *finalized = run_ok("printf dn1/current/BP-*/current/finalized/subdir0/subdir0");
    write_block(finalized, B - 1, 1000, 10);
    write_block(finalized, B + 100, 2000, 10);
    make_pool("dn1", POOL, -57);
    put_block("dn1", B, 1001, 30);
    put_block("dn1", B + 1, 1002, 12);
    dump_nodes("dn?");
    run_ok("cp name/current/fsimage_*[0-9][0-9] alone");
    ck_assert_str_eq(findings_of("--image alone dumps"),
                     "orphan blk_1073741824 -\nforeign-pool " POOL " -\n");
    ASSERT_CONTAINS(run("blockstore audit --json --image name dumps").out,
                    "\"copies\":2,\"sound\":null,\"wanted\":null,\"bytes\":42,");
}

TEST(an_image_of_another_cluster_is_refused)
{
    copy_sample();
    run_ok("cp name/current/fsimage_*[0-9][0-9] alone; blockstore dump --json %s > other.jsonl",
           source_path("tests/data/sample"));
    assert_refused("--image alone other.jsonl", "no pool of the dumps");
    assert_refused("--image name other.jsonl", "which no dump has");
}

enum damage {
    ZERO,
    ALTER,
    SWAP,
    DAMAGES
};

/* Damages the first two cells of a member, and gives it fresh CRCs. False if that has changed nothing. */
static bool damage_member(const char *path, enum damage damage)
{
    size_t size;
    char *before = read_file(path, &size), *data = read_file(path, NULL);
    size_t cell = size < 2048 ? size / 2 : 1024;
    if (damage == ZERO)
        memset(data, 0, size < 1024 ? size : 1024);
    else if (damage == ALTER)
        data[size / 2] ^= 1;
    else
        memcpy(mempcpy(data, before + cell, cell), before, cell);

    glob_t metas;
    bs_meta_header header;
    ck_assert_int_eq(glob(format("%s_*.meta", path), 0, NULL, &metas), 0);
    ASSERT_OK(bs_meta_header_load(metas.gl_pathv[0], &header, &err));
    write_file(path, data, size);
    write_meta(metas.gl_pathv[0], data, size, header);
    globfree(&metas);
    return memcmp(data, before, size) != 0;
}

TEST_EACH(a_wrong_member_with_fresh_crcs_is_named, 5)
{
    copy_sample();
    char *path = run_ok("find dn? -name blk_%lld | xargs printf", -9223372036854775792LL + row);
    ck_assert(damage_member(path, (enum damage)(row % DAMAGES)));
    dump_nodes("dn?");
    ck_assert_str_eq(findings_of("--image name dumps"),
                     "parity-mismatch " GROUP " /warehouse/orders.parquet\n"
                     "incomplete-group " GROUP " /warehouse/orders.parquet\n");
    ck_assert_str_eq(run_ok("{ blockstore audit --json --policy RS-3-2-1k dumps || true; } | head -n 1 | "
                            "grep -Po '\"path\":\"'$PWD'/\\K[^\"]*(?=[^}]*\"fault\":\")' | xargs printf"),
                     path);
}

static void unpack_shared_cluster(void)
{
    run_ok("tar xf %s", shared_path("clusters/hadoop-3.5.0/cluster.tar.gz"));
}

TEST(a_real_cluster_lacks_only_what_was_deleted_after_its_checkpoint)
{
    unpack_shared_cluster();
    dump_nodes("dn?");
    const char *tables = shared_path("clusters/hadoop-3.5.0");
    char *deleted =
        run_ok("comm -23 <(cut -f 3 %s/blocks.tsv | sort -u) <(cut -f 3 %s/blocks-final.tsv | sort -u) | "
               "sed 's/^/missing-or-deleted blk_/'",
               tables, tables);
    ck_assert_uint_gt(strlen(deleted), 0);
    for (int is_directory = 0; is_directory < 2; is_directory++) {
        write_text("found", findings_of(is_directory ? "--image images/plain dumps"
                                                     : "--image images/gzip/fsimage_*[0-9][0-9] dumps"));
        ck_assert_str_eq(run_ok("cut -d ' ' -f 1,2 found | sort"), deleted);
    }
    ck_assert_str_eq(findings_of(format("--fsck %s/fsck-final.txt dumps", tables)), "");
}

/* Each row damages one member of every group, under all three codecs. */
TEST_EACH(every_wrong_member_of_a_real_cluster_is_caught, DAMAGES)
{
    unpack_shared_cluster();
    run_ok("mkdir sound && mv dn? sound");
    int caught = 0;
    for (int member = 0; member < 9; member++) {
        run_ok("rm -rf dn? && cp -Rp sound/* .");
        char *paths = run_ok("find dn? -path '*/finalized/*' -name 'blk_-*[0-9]'"), *rest;
        FILE *damaged = fopen("damaged", "we");
        for (char *path = strtok_r(paths, "\n", &rest); path != NULL; path = strtok_r(NULL, "\n", &rest)) {
            long long id = strtoll(strrchr(path, '_') + 1, NULL, 10);
            if ((id & 15) == member && damage_member(path, (enum damage)row))
                caught += fprintf(damaged, "%lld %lld\n", id - member, id) > 0;
        }
        fclose(damaged);
        run_ok("rm -rf index; blockstore scan dn?/data? && blockstore verify && blockstore dump --json > "
               "all.jsonl");
        /* With one parity member, the group is reported and no member is named. */
        run_ok(
            "{ blockstore audit --json --fsck %s all.jsonl || true; } | sed -n '/^{\"problem\":\"parity/ { "
            "s/^[^[]*\"id\":\\([-0-9]*\\).*{\"id\":\\([-0-9]*\\)[^}]*\"fault\":\".*/\\1 \\2/p; t; "
            "s/^[^[]*\"id\":\\([-0-9]*\\).*\"policy\":\"XOR.*/\\1/p }' | "
            "while read -r group id; do echo $group ${id:-$((group + %d))}; done | sort | diff - <(sort "
            "damaged) >&2",
            shared_path("clusters/hadoop-3.5.0/fsck-final.txt"), member);
    }
    ck_assert_int_gt(caught, 140);
}

TEST(a_dump_that_was_appended_to_an_older_one_is_refused)
{
    dump_sample();
    run_ok("BLOCKSTORE_INDEX=dn3.index blockstore dump --json >> dumps/dn3.jsonl");
    assert_refused("dumps", "dn3.jsonl, line 10: a second dump of the same node ends here");
}

TEST(lines_that_end_in_a_carriage_return_alone_are_named_as_the_cause)
{
    copy_sample();
    dump_nodes("dn3");
    assert_refused("<(tr '\\n' '\\r' < dumps/dn3.jsonl)", "ends its lines with a carriage return alone");
}
