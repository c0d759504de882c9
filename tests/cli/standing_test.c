/* What one run of the command leaves for the next, and what it says of that. */
#include "kit/volumes.h"

#define METRICS "-D blockstore.metrics.prometheus.file=m.prom"

static char *damage_in_metrics(void)
{
    return run_ok(
        "sed -n 's/^blockstore_findings{problem=.\\([a-z-]*\\).*error.} [1-9]/\\1/p' m.prom | xargs");
}

TEST(standing_damage_is_in_the_metrics_whichever_job_wrote_last)
{
    make_volume("v");
    char *directory = put_block("v", B, 1001, 1300);
    flip_byte(data_path(directory, B), 0);
    write_text(data_path(directory, B + 1), "no meta");
    run("blockstore scan v && blockstore verify " METRICS);
    ck_assert_str_eq(damage_in_metrics(), "missing-meta corrupt\n");
    run_ok("blockstore scan --quick " METRICS);
    ck_assert_str_eq(damage_in_metrics(), "missing-meta corrupt\n");

    run_ok("rm %s/* && blockstore check " METRICS, directory);
    ck_assert_str_eq(damage_in_metrics(), "\n");
}

TEST(verify_says_beforehand_that_it_keeps_no_verdict_of_what_is_not_tracked)
{
    make_volume("v");
    char *data = data_path(put_block("v", B, 1001, 1300), B);
    flip_byte(data, 0);
    const char *const names[] = { "v", data };
    for (int i = 0; i < COUNT(names); i++) {
        char *said = run("blockstore verify %s 2>&1", names[i]).out;
        ck_assert_msg(strncmp(said, "blockstore: no verdict", 22) == 0, "%s", said);
        ASSERT_CONTAINS(said, "blockstore scan");
        ASSERT_CONTAINS(said, "error: corrupt");
    }
}

TEST(the_advice_on_a_striped_member_names_its_group_and_no_replica)
{
    make_volume("v");
    flip_byte(data_path(put_block("v", INT64_MIN + 17, 1001, 10), INT64_MIN + 17), 0);
    ASSERT_CONTAINS(run("blockstore verify v").out,
                    "as many other members as the policy has data blocks pass 'blockstore verify "
                    "blk_-9223372036854775792_1001'. Then stop the DataNode and run 'blockstore repair "
                    "--apply --quarantine blk_-9223372036854775791'.");
}
