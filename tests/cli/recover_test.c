/* The recover command, on a copy of the sample cluster in "c". */
#include "kit/volumes.h"

#include <sys/xattr.h>
#include <unistd.h>

#define RECOVER "blockstore recover --image c/name --to out "
#define LOG "/logs/app.log"
#define LOG_BLOCK "blk_1073741825" /* The first of three. It has 2048 bytes and three replicas. */
#define TABLE "/warehouse/orders.parquet"
#define MEMBER(digits) "blk_-92233720368547757" #digits /* The first group has 92 to 88, under RS-3-2. */
#define GROUP MEMBER(92)

/* For scenes: `data NAME N` and `meta NAME N` give the files of a block's Nth replica, `all NAME` those of
 * all, `flip FILE OFFSET` damages a byte, and `forge NAME N` puts other bytes, with valid CRCs, in a replica.
 */
static const char functions[] =
    "data() { find c -name $1 | sort | sed -n ${2:-1}p; }; meta() { ls $(data $1 $2)_*.meta; }; "
    "all() { find c -name $1 -o -name $1'_*'; }; "
    "flip() { dd if=$1 bs=1 skip=$2 count=1 status=none | LC_ALL=C tr '\\000-\\377' '\\001-\\377\\000' | "
    "dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }; "
    "forge() { cp $(meta blk_1073741826) $(meta $1 $2); cp $(data blk_1073741826) $(data $1 $2); }; "
    "restamp() { for m in $(all $1 | grep meta); do mv $m ${m%_*}_$2.meta; done; }; ";

static void set_scene(const char *scene)
{
    run_ok("set -e; cp -R %s c; %s %s", source_path("tests/data/cluster"), functions, scene);
}

static void assert_right(const char *path)
{
    run_ok("grep -F '  %s' c/SHA256SUMS | (cd out && sha256sum --check --quiet)", path + 1);
}

TEST(the_sample_comes_back_private_and_with_its_times_and_empty_directories)
{
    set_scene("find c -type f -exec sha256sum {} + > before");
    run_result result = run("umask 0; " RECOVER "--from c --snapshots /");
    ck_assert_str_eq(result.out, "path                                    status  length  missing\n"
                                 "/home/alice/.snapshot/monday/draft.txt  whole      900  -\n"
                                 "/home/alice/.snapshot/monday/notes.txt  whole      700  -\n"
                                 "/home/alice/notes.txt                   whole     1200  -\n"
                                 "/logs/app.log                           whole     5000  -\n"
                                 "/logs/open.log                          open       900  -\n"
                                 "/warehouse/_SUCCESS                     whole        0  -\n"
                                 "/warehouse/orders.parquet               whole     8000  -\n");
    ck_assert_int_eq(result.status, 1);
    run_ok("cd out && sha256sum --check --quiet ../c/SHA256SUMS && test -d warehouse/staging");
    ck_assert_str_eq(run_ok("find out -printf '%%y %%m\\n' | sort | uniq -c | xargs"), "8 d 700 7 f 600\n");
    ck_assert_str_eq(run_ok("date -ur out" LOG " +%%FT%%TZ"),
                     run_ok("blockstore files --image c/name --json " LOG " | jq -r .modified"));
    run_ok("find c -type f -exec sha256sum {} + | cmp - before && test ! -e index");
}

/* As after a power loss: the meta has the CRC of a later flush, whose data never reached the disk. */
TEST(an_open_file_keeps_the_bytes_that_only_the_synced_tail_proves)
{
    set_scene("rm $(meta blk_1073741828 2) $(data blk_1073741828 2)");
    char *meta = run_ok("find c -name 'blk_1073741828_*' -printf %%p");
    uint8_t tail[12] = { [6] = 900 >> 8, [7] = 900 & 255 };
    memcpy(tail + 8, read_file(meta, NULL) + BS_META_HEADER_SIZE + 4, 4);
    ck_assert_int_eq(setxattr(meta, "user.blockstore.synced", tail, sizeof tail, 0), 0);
    rot_byte(meta, BS_META_HEADER_SIZE + 4);
    ASSERT_CONTAINS(run(RECOVER "--from c --json /logs/open.log").out, "\"status\":\"open\",\"length\":900,");
    assert_right("/logs/open.log");
}

static const struct {
    const char *path, *scene, *status, *reason;
} scenes[] = {
    { LOG, "for i in 1 2 3; do flip $(data " LOG_BLOCK " $i) $((i * 512)); done", "whole" },
    { LOG, "for i in 1 2 3; do flip $(meta " LOG_BLOCK " $i) $((i * 4 + 7)); done", "whole" },
    { LOG, "flip $(meta " LOG_BLOCK " 1) 1; truncate -s 700 $(data " LOG_BLOCK " 2)", "whole" },
    { LOG, "for i in 1 2 3; do echo junk >> $(data " LOG_BLOCK " $i); done", "whole" },
    { LOG, "for i in 1 2 3; do flip $(data " LOG_BLOCK " $i) 600; done", "partial", "damaged" },
    { LOG, "rm $(all " LOG_BLOCK ")", "partial", "no replica" },
    { LOG, "rm $(all 'blk_107374182[567]')", "lost", "no replica" },
    { LOG, "rm $(all " LOG_BLOCK " | grep meta)", "partial", "no CRCs" },
    { LOG, "for i in 1 2 3; do printf '\\0\\1\\0\\0\\0\\2\\0' > $(meta " LOG_BLOCK " $i); done", "partial",
      "no CRCs" },

    /* Genstamps and lengths that are not the image's. */
    { LOG, "restamp " LOG_BLOCK " 1000", "partial", "older" },
    { LOG, "restamp " LOG_BLOCK " 2000", "changed", "changed" },
    { LOG,
      "for i in 1 2; do forge " LOG_BLOCK " $i; m=$(meta " LOG_BLOCK " $i); mv $m ${m%_*}_${i}000.meta; done",
      "whole" },
    { LOG, "for i in 1 2 3; do forge blk_1073741827 $i; done", "changed", "changed" },
    { TABLE, "forge " GROUP "; restamp " GROUP " 1000; rm $(all " MEMBER(91) ")", "whole" },

    /* Wrong bytes with valid CRCs. */
    { LOG, "forge " LOG_BLOCK " 1", "whole" },
    { LOG, "forge " LOG_BLOCK " 1; rm $(data " LOG_BLOCK " 3)", "partial", "contradict" },
    { LOG,
      "forge " LOG_BLOCK " 1; rm $(data " LOG_BLOCK " 3); mkdir c/previous; ln $(data " LOG_BLOCK
      " 1)* c/previous",
      "partial", "contradict" },
    { TABLE, "forge " MEMBER(91), "whole" },
    { TABLE, "forge " MEMBER(89), "whole" },
    { TABLE, "forge " MEMBER(91) "; rm $(all " MEMBER(88) ")", "partial", "contradict" },
    { TABLE, "forge " MEMBER(89) "; rm $(all " GROUP ")", "partial", "contradict" },
    { TABLE, "forge " GROUP "; forge " MEMBER(90), "partial", "contradict" },
    { TABLE, "forge " GROUP "; flip $(data " MEMBER(89) ") 0; flip $(data " MEMBER(88) ") 0", "partial",
      "contradict" },

    { TABLE, "rm -r c/dn4 c/dn5", "whole" },
    { TABLE, "rm -r c/dn[345]", "partial", "no replica" },

    /* Where replicas may lie. */
    { LOG, "for p in c/dn*/current/BP*; do mkdir $p/trash; mv $p/current/finalized $p/trash; done", "whole" },
    { LOG, "for p in c/dn*/current/BP*; do mv $p/current $p/previous; done", "whole" },
    { TABLE,
      "for v in c/dn*; do q=$v/blockstore-quarantine/20270102T090611Z/$(cd $v; echo current/BP*)/current; "
      "mkdir -p $q; mv $v/current/BP*/current/finalized $q; done",
      "whole" },
    { TABLE, "mkdir c/loose; find c/dn* -name 'blk_*' -exec mv -t c/loose {} \\;; rm -r c/dn*", "whole" },
    { LOG,
      "mkdir c/a c/b; mv $(meta " LOG_BLOCK ") c/a; mv $(data " LOG_BLOCK
      ") c/b; rm c/dn*/*/*/*/*/*/*/" LOG_BLOCK "*",
      "whole" },
    { LOG,
      "mkdir away; for v in c/dn*; do mv $v/current/BP* away/${v#c/}; ln -s $PWD/away/${v#c/} "
      "$v/current/$(sed -n s/^blockpoolID=//p c/name/current/VERSION); done; ln -s . c/loop",
      "whole" },

    /* An open file is as long as its CRCs go, and no shorter than the image says. */
    { "/logs/open.log", "for i in 1 2; do echo unsummed >> $(data blk_1073741828 $i); done", "open" },
    { "/logs/open.log", "truncate -s 512 $(data blk_1073741828 1)", "open" },
    { "/logs/open.log", "for i in 1 2; do truncate -s 512 $(data blk_1073741828 $i); done", "partial",
      "cut short" },
    { "/logs/open.log", "restamp blk_1073741828 2000", "changed", "changed" },
    { "/home/alice/.snapshot/monday/notes.txt", ":", "whole" },
};

TEST_EACH(a_file_has_its_own_name_only_with_the_right_bytes, COUNT(scenes))
{
    const char *path = scenes[row].path, *reason = scenes[row].reason;
    set_scene(scenes[row].scene);
    run_result result = run(RECOVER "--from c --json %s", path);
    ASSERT_CONTAINS(result.out, format("\"status\":\"%s\"", scenes[row].status));
    ck_assert_int_eq(result.status, strcmp(scenes[row].status, "whole") != 0);
    ck_assert_str_eq(run_ok("find out -type f"), reason == NULL ? format("out%s\n", path) : "");
    if (reason == NULL) {
        assert_right(path);
        return;
    }
    ASSERT_CONTAINS(strstr(result.out, "\"reason\""), reason);
    ck_assert_int_eq(run(RECOVER "--from c --salvage %s", path).status, 1);
    ck_assert_str_eq(run_ok("find out -type f"), format("out%s.%s\n", path, scenes[row].status));
}

TEST(salvage_writes_zeros_for_what_is_missing_and_says_where)
{
    set_scene("blockstore recover --image c/name --from c --to right " LOG "; "
              "for i in 1 2 3; do flip $(data blk_1073741826 $i) 600; done; rm $(all blk_1073741827)");
    run_result result = run(RECOVER "--from c --salvage --json " LOG);
    ASSERT_CONTAINS(result.out, "\"length\":5000,\"missing\":[\"blk_1073741826\",\"blk_1073741827\"]");
    ASSERT_CONTAINS(result.err, "app.log.partial: bytes 2560-3071 are not proven: blk_1073741826");
    size_t size;
    char *want = read_file("right" LOG, NULL), *got = read_file("out" LOG ".partial", &size);
    memset(want + 2560, 0, 512);
    memset(want + 4096, 0, 904);
    ck_assert_uint_eq(size, 5000);
    ck_assert_mem_eq(got, want, 5000);
    ASSERT_CONTAINS(run(RECOVER "--from c --salvage --json " LOG).out, "\"was_there\":true");

    run_ok(RECOVER "--from %s --salvage " LOG, source_path("tests/data/cluster"));
    assert_right(LOG);
}

/* "other" is a cluster whose first block has the same name, and other bytes. It has more replicas there. */
#define OTHER                                                                                                \
    "cp -R c kept; for i in 1 2 3; do forge " LOG_BLOCK " $i; done; mv c other; mv kept c; rm -r c/dn[34]; " \
    "for p in other/dn*/current/BP*; do printf "                                                             \
    "'namespaceID=7\\nblockpoolID=BP-7-x-7\\nlayoutVersion=-57\\n' > "                                       \
    "$p/current/VERSION; mv $p ${p%/*}/BP-7-x-7; done; "

static const struct {
    const char *scene, *options;
    int status;
    const char *said;
} pools[] = {
    { OTHER, "--from other --from c", 0, "the pool BP-7-x-7 (namespace 7) is not the image's" },
    { OTHER "rm c/name/current/VERSION; mv other/dn3/current/BP* c/dn5/current", "--from c/dn5", 0,
      "BP-7-x-7" },
    { OTHER "rm c/name/current/VERSION other/*/*/*/*/VERSION", "--from other --from c", 0, "BP-7-x-7" },
    { OTHER "mv other/dn3/*/*/*/finalized other/dn3/lost+found", "--from other/dn3 --from c", 0,
      "may be of another pool" },
    { OTHER, "--from other", 2, "and the blocks are of the pool BP-7-x-7 (namespace 7)" },
    { OTHER "rm c/name/current/VERSION", "--from other/dn3/current/BP*/current/finalized", 2,
      "(namespace 7)" },
    { OTHER "rm other/*/*/*/*/VERSION", "--from other", 2, "(namespace unknown)" },
    { OTHER "find c other -name VERSION -delete", "--from c --from other", 2,
      "cannot tell whether the image describes" },
};

TEST_EACH(blocks_of_another_pool_are_never_used, COUNT(pools))
{
    set_scene(pools[row].scene);
    run_result result = run(RECOVER "%s " LOG, pools[row].options);
    ASSERT_CONTAINS(result.err, pools[row].said);
    ck_assert_int_eq(result.status, pools[row].status);
    if (result.status == 0)
        assert_right(LOG);
    else
        ck_assert_int_ne(access("out", F_OK), 0);
}

TEST(a_second_run_skips_what_is_right_and_writes_the_rest)
{
    set_scene(RECOVER "--from c " LOG "; stat -c '%i %z' out" LOG " > before");
    ck_assert_str_eq(run_ok(RECOVER "--from c --json " LOG " " TABLE " | jq .was_there"), "true\nfalse\n");
    run_ok("stat -c '%%i %%z' out" LOG " | cmp - before");
}

static const char *const obstacles[] = {
    RECOVER "--from c " LOG "; cp -p out" LOG " copy; flip out" LOG " 4999; touch -r copy out" LOG,
    RECOVER "--from c " LOG "; echo more >> out" LOG,
    "mkdir -p out/logs; : > out" LOG,
    "mkdir -p out" LOG,
    "mkdir -p out/logs; mkfifo out" LOG,
    "mkdir -p out/logs; ln -s ../../elsewhere/file out" LOG,
    "mkdir out; ln -s ../elsewhere out/logs",
    "mkdir out; echo mine > out/logs",
};

TEST_EACH(nothing_is_overwritten_and_no_link_is_followed, COUNT(obstacles))
{
    const char *list = "find out/logs elsewhere -printf '%p %y %i %s %C@\\n'";
    set_scene(format("mkdir elsewhere; %s; %s > before", obstacles[row], list));
    run_result result = run(RECOVER "--from c --json " LOG " " TABLE);
    ck_assert_int_eq(result.status, 2);
    ASSERT_CONTAINS(result.out, "\"" LOG "\",\"status\":\"failed\"");
    ASSERT_CONTAINS(result.err, "or write to another directory");
    run_ok("%s | cmp - before", list);
    assert_right(TABLE);
}

static const struct {
    const char *arguments;
    int status;
    const char *said;
} refusals[] = {
    { "--image c/name --from c /", 2, "needs --to" },
    { "--from c --to out /", 2, "needs --image" },
    { "--image c/name --to out /", 2, "say where the blocks are with --from" },
    { "--image c/name --from c --to out /logs /absent", 1, "has no /absent" },
    { "--image c/name --from c --to out logs", 2, "logs" },
    { "--image c/name --from typo --to out /", 3, "typo: No such file" },
    { "--image c/name --from c --to c/dn1/out /", 2, "lies inside the volume" },
    { "--image c/name --from c --to c/SHA256SUMS /", 2, "is not a directory" },
};

TEST_EACH(a_refused_recovery_writes_nothing, COUNT(refusals))
{
    set_scene(":");
    run_result result = run("blockstore recover %s", refusals[row].arguments);
    ASSERT_CONTAINS(result.err, refusals[row].said);
    ck_assert_int_eq(result.status, refusals[row].status);
    ck_assert_str_eq(result.out, "");
    ck_assert_str_eq(run_ok("find . -name out"), "");
}

TEST(with_no_from_the_tracked_volumes_serve_and_one_that_is_offline_leaves_the_result_open)
{
    set_scene("blockstore scan c/dn[2-5]; rm -r c/dn5");
    run_ok(RECOVER LOG);
    assert_right(LOG);
    run_result result = run(RECOVER TABLE);
    ck_assert_int_eq(result.status, 0);
    run_ok("rm -r out c/dn4");
    result = run(RECOVER TABLE);
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.err, "the missing blocks may lie in what could not be read");
}

TEST(one_run_at_a_time_has_the_destination_and_clears_what_a_killed_one_left)
{
    set_scene("mkdir -p out/.blockstore-incomplete; echo half > out/.blockstore-incomplete/0");
    run_result result = run("flock out " RECOVER "--from c " LOG);
    ASSERT_CONTAINS(result.err, "another recovery is writing to");
    run_ok("test -e out/.blockstore-incomplete/0 && " RECOVER "--from c " LOG);
    ck_assert_str_eq(run_ok("ls -A out"), "logs\n");
    assert_right(LOG);
}
