/* The outcome of a check or a verify, for scripts and for Nagios. */
#include "kit/volumes.h"

#define DIRECTORY "v/current/" POOL "/current/finalized/subdir0/subdir0/"
#define STRAY "touch -d '1 hour ago' " DIRECTORY "notes; "
#define ROT                                                                                                  \
    "printf x | dd of=" DIRECTORY B_NAME " conv=notrunc status=none; touch -d '1 hour ago' " DIRECTORY "*; "

static void scan_volume(void)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    run_ok("blockstore scan v");
}

static const struct {
    const char *command, *line;
    int status;
} checks[] = {
    { "blockstore verify", "OK - no findings | errors=0;;0 warnings=0;0 replicas=1 bytes=1300B verified=1\n",
      0 },
    { STRAY "blockstore check", "WARNING - 1 stray (warning) | errors=0;;0 warnings=1;0 ", 1 },
    { STRAY ROT "blockstore verify", "CRITICAL - 1 corrupt, 1 stray (warning) | errors=1;", 2 },
    { "mv v w; blockstore check", "CRITICAL - 1 offline | ", 2 },
    { "blockstore verify blk_7", "CRITICAL - not every block could be found | ", 2 },
    { "blockstore check --index 'a|b'", "UNKNOWN - ", 3 },
    { "blockstore verify --rate fast", "UNKNOWN - --rate", 3 },
    { "blockstore check --no-such-option", "UNKNOWN - unknown option", 3 },
};

TEST_EACH(nagios_gets_one_line_and_its_own_exit_status, COUNT(checks))
{
    scan_volume();
    run_result result = run("%s --format nagios", checks[row].command);
    ASSERT_CONTAINS(result.out, format("BLOCKSTORE %s", checks[row].line));
    ck_assert_str_eq(strchr(result.out, '\n'), "\n");
    ck_assert_int_eq(strchr(result.out, '|') == NULL, checks[row].status == 3);
    ck_assert_int_eq(result.status, checks[row].status);
}

TEST(a_summary_is_one_row_that_counts_each_problem)
{
    scan_volume();
    run_result result = run(STRAY ROT "blockstore verify --summary --json");
    ck_assert_str_eq(
        result.out,
        "{\"status\":\"error\",\"volumes\":1,\"replicas\":1,\"bytes\":1300,\"verified\":1,"
        "\"verified_bytes\":1300,\"busy\":0,\"errors\":1,\"warnings\":1,\"incomplete\":0,\"problems\":["
        "{\"problem\":\"corrupt\",\"severity\":\"error\",\"count\":1},"
        "{\"problem\":\"stray\",\"severity\":\"warning\",\"count\":1}],\"failure\":null}\n");
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(run("blockstore check --summary --format csv | cut -d, -f1").out, "status\nerror\n");
}

TEST(a_summary_says_when_the_job_could_not_run)
{
    run_result result = run("blockstore check --summary --json");
    ASSERT_CONTAINS(result.out, "{\"status\":\"unfinished\",");
    ASSERT_CONTAINS(result.out, "\"failure\":\"");
    ck_assert_int_eq(result.status, 3);
}

TEST(an_evacuation_of_a_source_that_cannot_be_read_ends_by_saying_so)
{
    ASSERT_CONTAINS(run("blockstore evacuate absent new | tail -n 1").out, "no replicas copied");
}
