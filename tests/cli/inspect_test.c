/* scan, dump, show, stats and forget, as an operator uses them. */
#include "kit/volumes.h"

#include <unistd.h>

#define GROUP (INT64_MIN + 16)

static void scan_node(void)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    put_block("v", B + 1, 1005, 5000);
    put_block("v", -7, 3, 0);
    put_block("v", GROUP + 3, 1009, 10);
    write_block(rbw_dir("v"), B + 2, 1007, 20);
    write_text(data_path(finalized_dir("v", B), B + 3), "no meta");
    ck_assert_str_eq(run_ok("blockstore scan v"),
                     "6 replicas (6.2 KiB) on 1 volume: 6 added, 0 changed, 0 removed\n");
}

TEST(json_and_csv_give_the_fields_of_the_contract)
{
    scan_node();
    const char *volume = temp_path("v"), *home = temp_path(finalized_dir("v", B));
    run_ok("touch -d @1700000000 %s && blockstore scan", data_path(home, B));
    ck_assert_str_eq(
        run_ok("blockstore dump --json --id %d", B),
        format("{\"id\":1073741825,\"name\":\"" B_NAME "\",\"genstamp\":1001,\"length\":1300,\"pool\":\"" POOL
               "\","
               "\"group\":null,\"group_index\":null,\"state\":\"FINALIZED\",\"node\":\"node-1\","
               "\"volume\":\"%s\","
               "\"path\":\"%s/" B_NAME "\",\"meta\":\"%s/" B_NAME
               "_1001.meta\",\"verified\":null,\"verdict\":null,"
               "\"digest\":null,\"modified\":\"2023-11-14T22:13:20Z\",\"signature\":null,\"denied\":null,"
               "\"host\":\"%s\",\"dump_rows\":null}\n",
               volume, home, home, run_ok("uname -n | tr -d '\\n'")));
    ck_assert_str_eq(run_ok("blockstore dump --format csv --fields id --modified-before 30d"),
                     "id\n1073741825\n");
    ck_assert_str_eq(run_ok("blockstore --format csv dump --fields id,genstamp,group,group_index,state"),
                     "id,genstamp,group,group_index,state\n"
                     "-9223372036854775789,1009,-9223372036854775792,3,FINALIZED\n"
                     "-7,3,,,FINALIZED\n1073741825,1001,,,FINALIZED\n1073741826,1005,,,FINALIZED\n"
                     "1073741827,1007,,,RBW\n1073741828,,,,FINALIZED\n");
}

TEST(a_table_is_aligned_and_has_readable_sizes_on_a_terminal)
{
    scan_node();
    const char *command = "blockstore dump --quiet --id 1073741826.. --fields genstamp,state,length";
    ck_assert_str_eq(run_ok("%s", command), "genstamp  state      length\n"
                                            "    1005  FINALIZED    5000\n"
                                            "    1007  RBW            20\n"
                                            "       -  FINALIZED       7\n");
    ASSERT_CONTAINS(run_ok("script -qec '%s' /dev/null", command), "FINALIZED  4.9 KiB");
}

static const struct {
    const char *options, *lengths;
} filters[] = {
    { "--state rbw", "20 " },
    { "--state RBW,finalized --limit 2", "10 0 " },
    { "--pool BP-other", "" },
    { "--pool " POOL " --id ..-1", "10 0 " },
    { "--id -7", "0 " },
    { "--id " POOL ":" B_NAME "_1001", "1300 " },
    { "--id BP-other:" B_NAME, "" },
    { "--id -9223372036854775792", "10 " },
    { "--genstamp ..1005", "0 1300 5000 " },
    { "--length 1k..", "1300 5000 " },
    { "--length 0", "0 " },
    { "--verdict ok", "1300 " },
    { "--newer-than 1h", "1300 " },
    { "--older-than 1h --length 1k..", "5000 " },
};

TEST_EACH(dump_filters, COUNT(filters))
{
    scan_node();
    run_ok("blockstore verify " B_NAME);
    ck_assert_str_eq(run_ok("blockstore dump --json %s | jq -j '.length, \" \"'", filters[row].options),
                     filters[row].lengths);
}

static const char *const spellings[] = {
    "1073741825",
    B_NAME,
    B_NAME "_1001",
    B_NAME "_999",
    POOL ":" B_NAME "_1001",
    B_NAME "_1001.meta",
    "v/current/" POOL "/current/finalized/subdir0/subdir0/" B_NAME,
    "$PWD/v/current/" POOL "/current/finalized/subdir0/subdir0/" B_NAME "_1001.meta",
    "- <<< 'WARN Slow write of " POOL ":" B_NAME "_1001, and of " B_NAME ".'",
};

TEST_EACH(show_takes_a_block_as_people_meet_it, COUNT(spellings))
{
    scan_node();
    ck_assert_str_eq(
        run_ok("blockstore show --json %s | jq -c '[.name, .length, .pool, .checksum, .chunk_size]'",
               spellings[row]),
        "[\"" B_NAME "\",1300,\"" POOL "\",\"CRC32C\",512]\n");
}

TEST(show_reads_the_disk_and_not_just_the_index)
{
    scan_node();
    run_ok("rm %s/" B_NAME "*", finalized_dir("v", B));
    write_block(rbw_dir("v"), B, 1010, 2000);
    put_block("v", B + 5000, 1011, 9);
    ck_assert_str_eq(
        run_ok("blockstore show --json %d %d blk_-9223372036854775792 | jq -c '[.genstamp, .length, .state]'",
               B, B + 5000),
        "[1010,2000,\"RBW\"]\n[1011,9,\"FINALIZED\"]\n[1009,10,\"FINALIZED\"]\n");
    ck_assert_str_eq(run_ok("blockstore show --json --crcs %d | jq -r '.crcs | add'", B),
                     format("%s\n", to_hex(read_file(meta_path(rbw_dir("v"), B, 1010), NULL) + 7, 16)));
}

TEST(show_tells_gone_from_unknown_and_from_out_of_reach)
{
    scan_node();
    run_result unknown = run("blockstore show --json 5 -7");
    ck_assert_int_eq(unknown.status, 1);
    ASSERT_CONTAINS(unknown.out, "blk_-7");
    ASSERT_CONTAINS(unknown.err, "5 not found");

    run_result gone =
        run("rm %s/" B_NAME "* && blockstore scan && blockstore show " B_NAME, finalized_dir("v", B));
    ck_assert_int_eq(gone.status, 1);
    ASSERT_CONTAINS(gone.err, "is gone: a scan at");
    ck_assert_str_eq(run_ok("blockstore dump --gone --json | jq -c '[.name, .gone != null]'"),
                     "[\"" B_NAME "\",true]\n");

    run_ok("mv v away");
    ck_assert_int_eq(run("blockstore show -7").status, 3);
    ck_assert_int_eq(run("blockstore show 5").status, 3);
}

TEST(stats_counts_by_state_and_size)
{
    scan_node();
    ck_assert_str_eq(
        run_ok("blockstore stats --json | jq -c '[.state, .replicas, .bytes, .size_0, .size_4k, .size_16k]'"),
        "[\"FINALIZED\",5,6317,1,3,1]\n[\"RBW\",1,20,0,1,0]\n");
    run_result table = run("blockstore verify " B_NAME " && blockstore stats");
    ASSERT_CONTAINS(
        table.out,
        "6 replicas (6.2 KiB) online, 0 known to be bad\n1 of 5 finalized replicas have been read");
    ASSERT_CONTAINS(table.err, "last scanned");
}

TEST(looking_does_not_track_and_leaves_no_trace)
{
    make_volume("other");
    put_block("other", 9, 1, 1);
    const char *command =
        "export TMPDIR=$PWD/tmp; blockstore dump other && blockstore stats other && blockstore verify other";
    ASSERT_CONTAINS(run_ok("mkdir tmp; %s", command), "blk_9");
    ck_assert_str_eq(run_ok("ls -A . tmp"), ".:\nother\ntmp\n\ntmp:\n");

    scan_node();
    char *before = run_ok("cksum index/data.mdb");
    run_ok("%s", command);
    ck_assert_str_eq(run_ok("cksum index/data.mdb"), before);
}

TEST(naming_a_tracked_volume_updates_the_index_and_keeps_to_it)
{
    scan_node();
    make_volume("w");
    run_ok("blockstore scan w");
    put_block("w", 9, 1, 1);
    ck_assert_str_eq(run_ok("blockstore dump --json w | jq .id"), "9\n");
    ck_assert_str_eq(run_ok("blockstore dump --json | wc -l"), "7\n");
}

TEST(a_dead_disk_can_be_listed_and_then_forgotten)
{
    scan_node();
    ck_assert_int_eq(run("rm -r v/* && blockstore scan").status, 3);
    ck_assert_int_eq(run("blockstore dump v").status, 3);
    ck_assert_str_eq(run_ok("blockstore dump --json"), "");
    ck_assert_str_eq(run_ok("blockstore dump --offline --json v | wc -l"), "6\n");
    run_ok("blockstore forget v/");
    ck_assert_int_eq(run("blockstore dump --offline").status, 3);
}

TEST(a_first_scan_that_could_not_finish_is_no_whole_answer)
{
    make_volume("v");
    put_block("v", B, 1001, 1);
    run_ok("mkdir v/current/BP-2");
    ck_assert_int_eq(run("blockstore scan v").status, 3);
    run_result result = run("blockstore dump");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.out, B_NAME);
}

TEST(the_index_is_found_in_the_order_of_the_contract)
{
    make_volume("v");
    run_ok("blockstore scan v --index one -D blockstore.index.dir=no && blockstore scan v -D "
           "blockstore.index.dir=no && "
           "unset BLOCKSTORE_INDEX && blockstore scan v -D blockstore.index.dir=two");
    ck_assert_str_eq(run_ok("stat -c '%%a %%n' */data.mdb one"),
                     "600 index/data.mdb\n600 one/data.mdb\n600 two/data.mdb\n700 one\n");
}

static const struct {
    const char *command;
    int status;
    const char *says;
} failures[] = {
    { "dump", 3, "there is no index" },
    { "stats", 3, "blockstore scan" },
    { "show 7", 3, "there is no index" },
    { "check", 3, "there is no index" },
    { "scan", 3, "there is no index" },
    { "scan typo; blockstore dump", 3, "has no volumes" },
    { "dump typo", 3, "does not exist" },
    { "scan v/current", 2, "give the volume itself" },
    { "scan v --index v/index", 2, "inside the volume" },
    { "scan ''", 2, "not a path" },
    { "scna", 2, "scan" },
    { "dump --state done", 2, "choose from FINALIZED" },
    { "dump --fields id,size", 2, "'size'" },
    { "dump --length 9..1", 2, "ends before it begins" },
    { "dump --length big", 2, "takes N, N..M" },
    { "dump --limit -1", 2, "negative" },
    { "dump --limit few", 2, "a whole number" },
    { "dump --offline --gone", 2, "give one of" },
    { "dump --json --format csv", 2, "contradict" },
    { "report v w --format hadoop", 2, "takes one volume" },
    { "report v typo --pool " POOL, 3, "does not exist" },
    { "scan v -D blockstore.index.map.size=0", 2, "above 0" },
    { "scan v; head -c 17M /dev/zero | tr '\\0' x | blockstore show -", 2, "over 16 MiB" },
    { "dump --format xml", 2, "table, json or csv" },
    { "dump --threads 0", 2, "1 to 256" },
    { "show blk_x", 2, "does not name a block" },
    { "verify --rate fast v", 2, "fast" },
    { "scan v; blockstore forget w", 2, "no volume w" },
    { "scan v; flock index blockstore dump", 3, "is being replaced" },
    { "--version; TMPDIR=absent blockstore dump v", 3, "set TMPDIR" },
    { "dump v > /dev/full", 3, "No space left" },
    { "--help > /dev/full", 3, "No space left" },
};

TEST_EACH(a_failure_has_its_exit_status_and_says_what_to_do, COUNT(failures))
{
    make_volume("v");
    run_result result = run("blockstore %s", failures[row].command);
    ck_assert_int_eq(result.status, failures[row].status);
    ASSERT_CONTAINS(result.err, failures[row].says);
}

TEST(a_closed_pipe_ends_it_quietly)
{
    for (int i = 0; i < 2000; i++)
        write_text(data_path("plain", i), "");
    run_result result = run("trap '' PIPE; blockstore dump --json plain | head -c 7");
    ck_assert_str_eq(result.out, "{\"id\":0");
    ck_assert_str_eq(result.err, "");
}

TEST(a_name_stays_text_in_every_format)
{
    const char *folder = "x\033[2J\n\xff\xc2\x9b\"é,";
    make_volume(folder);
    put_block(folder, B, 1001, 1);
    run_ok("sed -i 's/node-1/=cmd()/' x*/current/VERSION");
    const char *root = temp_path("");
    ck_assert_str_eq(run_ok("blockstore dump x* --json --fields volume"),
                     format("{\"volume\":\"%sx\\u001B[2J\\n\\\\xff\\u009B\\\"\\u00E9,\"}\n", root));
    ck_assert_str_eq(run_ok("blockstore dump x* --format csv --fields node,volume"),
                     format("node,volume\n'=cmd(),\"%sx\\x1b[2J\\x0a\\xff\\xc2\\x9b\"\"é,\"\n", root));
    run_result table = run("rm x*/current/*/current/finalized/*/*/*.meta; blockstore check x* x*/absent; "
                           "blockstore stats x* x*/absent");
    ASSERT_CONTAINS(table.out, "x\\x1b[2J\\x0a\\xff\\xc2\\x9b\"é,");
    ck_assert_ptr_null(strchr(format("%s%s", table.out, table.err), '\033'));
}

TEST(with_no_home_directory_reading_works_and_tracking_says_what_to_do)
{
    make_volume("v");
    const char *bare = "unset HOME BLOCKSTORE_INDEX; blockstore";
    run_ok("%s check v", bare);
    require(NEED_NO_SYSTEM_INDEX);
    ASSERT_CONTAINS(run("%s scan v", bare).err, "--index DIR");
    run_ok("unset BLOCKSTORE_INDEX; blockstore scan v && XDG_STATE_HOME=$PWD/state blockstore scan v && "
           "ls .local/state/blockstore/data.mdb state/blockstore/data.mdb");
}

TEST(a_scan_gives_its_summary_as_json_too)
{
    scan_node();
    run_ok("rm %s/*", rbw_dir("v"));
    ck_assert_str_eq(
        run_ok("blockstore scan --json"),
        "{\"volumes\":1,\"replicas\":5,\"bytes\":6317,\"added\":0,\"changed\":0,\"removed\":1}\n");
}

/* A scan holds a descriptor for each volume, and 1,024 is the usual soft limit on those. */
TEST(the_most_volumes_that_an_index_holds_need_no_ulimit)
{
    run_ok("mkdir {1..1025} && touch {1..1025}/blk_7");
    ASSERT_CONTAINS(run_ok("ulimit -Sn 1024; blockstore scan {1..1024}"), "1024 replicas");
    run_result result = run("blockstore scan 1025");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.err, "at most 1024 volumes");
}

static const char *const readings[] = {
    "dump",   "dump --gone", "dump --offline",         "stats",       "stats --json", "check --deep-index",
    "verify", "report",      "report --format hadoop", "export file",
};

TEST_EACH(a_volume_with_no_replicas_is_no_special_case, COUNT(readings))
{
    make_volume("v");
    ASSERT_CONTAINS(run_ok("blockstore scan v"), "0 replicas");
    run_ok("blockstore %s", readings[row]);
}
