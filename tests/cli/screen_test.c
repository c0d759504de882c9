/* What a terminal shows. */
#include "kit/volumes.h"

#include <locale.h>
#include <wchar.h>

/* Gives stdout and stderr together, as a terminal of that width gets them. The command can read what the
 * terminal has got so far from the file `shown`. */
static char *screen(int width, const char *environment, const char *command)
{
    write_text("typed", command);
    return run("env -u COLUMNS -u NO_COLOR TERM=xterm %s script -qfec 'stty cols %d -onlcr; bash typed' "
               "shown < /dev/null",
               environment, width)
        .out;
}

static int columns_of(const char *text)
{
    wchar_t wide[4096];
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    ck_assert_uint_lt(mbstowcs(wide, text, COUNT(wide)), COUNT(wide));
    return wcswidth(wide, COUNT(wide));
}

/* A line may pass the edge only with a full path, which is then its last word. */
static void assert_fits(char *text, int width, const char *command)
{
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        if (strstr(line, "\r\033[K") != NULL) /* The progress line was here. */
            line = strrchr(line, '\r') + strlen("\r\033[K");
        char *last = strrchr(line, ' ');
        bool ends_in_path = last != NULL && last[1] == '/' && last - line < width;
        ck_assert_msg(columns_of(line) >= 0 && (columns_of(line) <= width || ends_in_path),
                      "%s, at %d columns: %s", command, width, line);
    }
}

static void make_damaged_node(void)
{
    run_ok("cp -R %s/. . && rm -r dn1 dn2 dn5 && mkdir dumps && cp -R %s 磁盘磁盘磁盘",
           source_path("tests/data/cluster"), source_path("tests/data/sample"));
    run_ok("blockstore scan dn3 dn4 磁盘* && blockstore verify blk_1073741825");
    rot_byte(run_ok("find dn3 -name blk_1073741825 -printf %%p"), 5);
    run_ok("cd dn4/current/BP-*/current/finalized && mv subdir0/subdir0/blk_1073741826* . && touch notes && "
           "touch -d '1 hour ago' * . subdir0/*");
}

static const struct {
    const char *command, *shown;
} commands[] = {
    { "verify", "error: corrupt:" },
    { "check --image name dn3", "file: /logs/app.log" },
    { "check --summary", "\nproblems       1 misplaced\n" },
    { "files --image name /nope", "later changes are not known\nblockstore: the checkpoint" },
    { "dump --json dn3 | head -c 300 | blockstore audit -", "line 1" },
    { "scan", "0 added" },
    { "dump", "corrupt" },
    { "dump --fields id,name,pool,node,digest,verified,modified,path", "blk_1073741826" },
    { "dump --image name dn3", "/logs/app.log" },
    { "show --crcs --image name blk_1073741825 blk_7", "(from before the damage)" },
    { "stats", "last_written" },
    { "files --image name", "/logs/app.log" },
    { "files --image name --fields path,blocks,policy,modified", "blk_1073741825_1001" },
    { "report", "FINALIZED" },
    { "map count", "replicas" },
    { "dump --json dn3 > dumps/3; blockstore audit --image name dumps", "problem" },
    { "recover --image name --to out --from dn3 /", "whole" },
    { "repair", "misplaced" },
    { "prime dn4", "primed" },
    { "evacuate dn3 spare", "copied" },
    { "export backup.seq", "replicas" },
    { "rm blk_1073741825", "generation" },
    { "--help | sed -n 's/^  \\([a-z]*\\)  .*/\\1/p' | xargs -n 1 blockstore help", "Usage: blockstore rm" },
    { "--help", "Commands that recover:" },
};

TEST_EACH(nothing_but_a_full_path_runs_over_the_edge, 2)
{
    int width = row == 0 ? 80 : 160;
    make_damaged_node();
    run_ok("mkdir spare");
    for (int i = 0; i < COUNT(commands); i++) {
        char *text = screen(width, "NO_COLOR=1", format("blockstore %s", commands[i].command));
        ASSERT_CONTAINS(text, commands[i].shown);
        assert_fits(text, width, commands[i].command);
    }
}

TEST(a_dump_takes_the_columns_that_fit_and_a_path_within_the_volume)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    run_ok("blockstore scan v");
    char *narrow = screen(80, "NO_COLOR=1", "blockstore dump");
    ck_assert_ptr_null(strstr(narrow, "path"));
    ASSERT_CONTAINS(narrow, "some columns do not fit");
    char *wide = screen(80, "COLUMNS=300", "blockstore dump");
    ASSERT_CONTAINS(wide, "  current/" POOL "/current/finalized/subdir0/subdir0/" B_NAME "\n");
    ck_assert_ptr_null(strstr(wide, "do not fit"));
    ASSERT_CONTAINS(screen(80, "", "blockstore dump | cat"), temp_path(data_path(finalized_dir("v", B), B)));
}

static int count(const char *text, const char *part)
{
    int found = 0;
    for (; (text = strstr(text, part)) != NULL; text++)
        found++;
    return found;
}

TEST(findings_of_one_kind_take_a_screen_with_the_advice_once)
{
    make_volume("v");
    for (int i = 0; i < 200; i++)
        rot_byte(data_path(put_block("v", B + i, 1001, 10), B + i), 5);
    run_ok("blockstore scan v");
    char *text = screen(80, "NO_COLOR=1", "blockstore verify --quiet");
    ck_assert_int_le(count(text, "\n"), 20);
    ck_assert_int_eq(count(text, "A DataNode serves"), 1);
    ASSERT_CONTAINS(text, "error: corrupt: 197 more, 200 in all\n");
    ck_assert_int_eq(count(screen(80, "", "blockstore check | cat"), "A DataNode serves"), 200);
    ck_assert_int_eq(count(screen(80, "", "blockstore check --json"), "\"problem\":\"corrupt\""), 200);
}

static void add_strays(const char *directory)
{
    run_ok("cd %s && touch blk_notes{1..200}", directory);
}

TEST(a_plan_takes_a_screen_and_a_pipe_gets_every_row)
{
    make_volume("v");
    add_strays(put_block("v", B, 1001, 10));
    char *text = screen(80, "NO_COLOR=1",
                        "blockstore repair v --quarantine " B_NAME "; blockstore repair v | cat > piped");
    ck_assert_int_eq(count(text, "quarantine: stray: /") + count(text, "quarantine: stray:\n"), 4);
    ASSERT_CONTAINS(text, "quarantine: stray: 196 more, 200 in all\nhint: to read the whole plan");
    ASSERT_CONTAINS(text, "/" B_NAME "_1001.meta\n");
    char *reason = run_ok("sed -n '3s/^ *\\(.\\{20\\}\\).*/\\1/p' piped | tr -d '\\n'");
    ck_assert_int_eq(count(text, reason), 1);
    ck_assert_int_eq(count(read_file("piped", NULL), reason), 200);
}

TEST(a_plan_shows_every_named_replica)
{
    const char *command = "blockstore repair v";
    make_volume("v");
    for (int i = 0; i < 5; i++) {
        rot_byte(data_path(put_block("v", B + i, 1001, 10), B + i), 5);
        command = format("%s --quarantine blk_%lld", command, (long long)B + i);
    }
    run("blockstore scan v && blockstore verify");
    ck_assert_int_eq(count(screen(160, "NO_COLOR=1", command), "quarantine: corrupt:"), 10);
}

TEST(a_watch_counts_the_findings_of_a_burst_and_then_shows_the_next)
{
    make_volume("v");
    char *directory = put_block("v", B, 1001, 10);
    add_strays(directory);
    char *text = screen(
        160, "NO_COLOR=1",
        format(
            "await() { until grep -q \"$1\" shown; do sleep 0.05; done; }; blockstore watch --no-scrub v & "
            "await '1 volume'; mv %s/blk_notes* .; touch %s/blk_late; await blk_late; await 'cleared.*in "
            "all'; kill $!; wait",
            directory, directory));
    ASSERT_CONTAINS(text, "error: stray: 197 more, 200 in all\n");
    ASSERT_CONTAINS(text, "cleared: stray: 197 more, 200 in all\n");
    ck_assert_int_le(count(text, "\n"), 30);
}

TEST(colour_is_for_a_terminal_that_wants_it)
{
    make_volume("v");
    rot_byte(data_path(put_block("v", B, 1001, 10), B), 5);
    run_ok("blockstore scan v");
    ASSERT_CONTAINS(screen(80, "", "blockstore verify"), "\033[1;31merror:\033[m corrupt");
    ASSERT_CONTAINS(screen(160, "", "blockstore dump"), "\033[1;31mcorrupt\033[m");
    ck_assert_ptr_null(strchr(screen(160, "NO_COLOR=1", "blockstore dump"), '\033'));
    ck_assert_ptr_null(strchr(screen(160, "TERM=dumb", "blockstore dump"), '\033'));
    ck_assert_ptr_null(strchr(screen(160, "", "blockstore dump --json"), '\033'));
    ck_assert_ptr_null(strchr(run_ok("TERM=xterm blockstore dump"), '\033'));
}

TEST(a_name_cannot_turn_the_text_around)
{
    make_volume("v");
    write_text(format("%s/a\xe2\x80%cz", put_block("v", B, 1001, 10), 0xae), "");
    ASSERT_CONTAINS(screen(80, "", "blockstore check v"), "/a\\xe2\\x80\\xaez");
}

TEST(each_command_gives_its_own_exit_statuses)
{
    ck_assert_str_eq(
        run_ok("for command in $(blockstore --help | sed -n 's/^  \\([a-z]\\+\\)  .*/\\1/p'); do "
               "blockstore $command --help | grep -A 1 '^Exit status:' | grep '^  0  ' | grep -qv '0  fine' "
               "|| echo $command; "
               "done"),
        "");
}
