/* What a repair does about each kind of damage. Every case is also planned first, and undone afterwards. */
#include "unit/repair/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

#define PAIR "$V/$D $V/$M"
#define FLIP(path) "printf X | dd of=" path " bs=1 seek=600 conv=notrunc status=none; "
#define LEAVES(problem, directory)                                                                           \
    "quarantine " problem " " directory "/$D, quarantine " problem " " directory "/$M"
#define MOVES(problem, directory) "move " problem " " directory "/$D, move " problem " " directory "/$M"

struct repair_case {
    const char *damage, *rows;
    const char *files;  /* What is left; NULL if nothing changes. */
    const char *reason; /* A part of one; or NULL. */
    const char *named;  /* A command that prints the replica to quarantine; or NULL. */
};

static const struct repair_case cases[] = {
    { "true", "" },

    { "take $X " PAIR, MOVES("misplaced", "$X"), PAIR },
    { "take $X " PAIR "; rmdir $V", MOVES("misplaced", "$X"), PAIR },
    { "take $V/old/subdir3 " PAIR, MOVES("misplaced", "$V/old/subdir3") ", quarantine stray $V/old", PAIR },
    { "take $X $V/$D; rm $V/$M", "none missing-meta $X/$D", NULL, "no meta" },

    { "put $W " PAIR, LEAVES("duplicate", "$W"), PAIR, "has just passed its CRCs" },
    { "put $W " PAIR "; " FLIP("$V/$D"), LEAVES("duplicate", "$V"), "$W/$D $W/$M" },
    { "put $W short/*", LEAVES("duplicate", "$W"), PAIR },
    { "put $R " PAIR, LEAVES("duplicate", "$R"), PAIR },
    { "put $W $V/$D", "quarantine duplicate $W/$D", PAIR },
    { "put $X " PAIR "; cp short/* $V", LEAVES("duplicate", "$V") ", " MOVES("misplaced", "$X"), PAIR },
    { "mkdir -p $X; ln " PAIR " $X; ", LEAVES("duplicate", "$X"), PAIR },
    { "put $W " PAIR "; " FLIP("$V/$D") FLIP("$W/$D"), "none duplicate $W/$D", NULL, "passes its CRCs" },
    { "put $W short/*; " FLIP("$V/$D"), "none duplicate $W/$D", NULL, "passes its CRCs" },
    { "put $W short/*; mv $V/$M $V/$OLD", "none duplicate $V/$D", NULL, "both the highest genstamp and" },
    { "put $W other/*", "none duplicate $W/$D", NULL, "their bytes differ" },
    { "printf '\\0\\1\\0\\0\\0\\2\\0' > $V/$M; put $W " PAIR, "none duplicate $W/$D", NULL, "has no CRCs" },

    { "cp $V/$M $V/$OLD", "quarantine multiple-meta $V/$OLD", PAIR },
    { "mv $V/$M $V/$OLD; cp other/$M $V", "none multiple-meta $V/$D", NULL, "fails the CRCs" },
    { "rm $V/$D", "quarantine orphan-meta $V/$M", "" },
    { "put $W $V/$M", "quarantine orphan-meta $W/$M", PAIR },
    { "rm $V/$M", "none missing-meta $V/$D", NULL, "CRCs made now" },
    { "truncate -s 3 $V/$M", "none bad-meta $V/$M", NULL, "another node" },
    { "truncate -s 100 $V/$D", "none length-mismatch $V/$D", NULL, "another node" },
    { "rm $V/$D; mkfifo $V/$D", "none not-a-file $V/$D", NULL, "not a regular file" },
    { "take $R " PAIR "; echo more >> $R/$D", "none torn $R/$D", NULL, "cuts the end off" },

    { "take $R $V/$D", "move split-pair $R/$D", PAIR },
    { "take $T $V/$D", "move split-pair $T/$D", PAIR },
    { "take $R $V/$M", "move split-pair $R/$M", PAIR },
    { "take $R $V/$D; take $X $V/$M; rmdir $V", "move split-pair $R/$D, move split-pair $X/$M", PAIR },
    { "take $W $V/$M", "copy split-pair $W/$M, quarantine split-pair $W/$M", PAIR },
    { "take $W $V/$D", "copy split-pair $V/$M, quarantine split-pair $V/$M", "$W/$D $W/$M" },
    { "mkdir disk/v/lost+found; mv $V/$D disk/v/lost+found/#12", "move split-pair disk/v/lost+found/#12",
      PAIR },
    { "take $R $V/$D; " FLIP("$R/$D"), "none split-pair $R/$D", NULL, "fails the CRCs" },

    { "cp $V/$D $V/$D.bak", "quarantine stray $V/$D.bak", PAIR },
    { "touch $V/$'a\\tb\\nc\\\\x41\\xff'", "quarantine stray $V/a\tb\nc\\x41\xff", PAIR },
    { "ln -s $D $V/link; mkfifo $V/fifo", "quarantine stray $V/fifo, quarantine stray $V/link", PAIR },
    { "mkdir -p $V/a/b; touch $V/a/b/c",
      "quarantine stray $V/a/b/c, quarantine stray $V/a/b, quarantine stray $V/a", PAIR },
    { "take $V/a $V/$D; rm $V/$M", "none stray $V/a, none missing-meta $V/a/$D" },
    { "ln -s $PWD/short $V/subdir7", "none stray $V/subdir7", NULL, "directory of blocks" },
    { "mv $V/$D $V/$D.bak", "none stray $V/$D.bak, none orphan-meta $V/$M", NULL, "may be that file" },
    { "mv $V/$D $V/$D.unlinked; rm $V/$M", "none stray $V/$D.unlinked", NULL, "only copy" },
    { "cp $V/$D $V/$D.unlinked", "quarantine stray $V/$D.unlinked", PAIR },

    { "true", LEAVES("-", "$V"), "", .named = "echo $D" },
    { "truncate -s 100 $V/$D", LEAVES("length-mismatch", "$V"), "", .named = "echo ${D}_1001" },
    { "put $W other/*", LEAVES("duplicate", "$W"), PAIR, .named = "echo $W/$M" },
    { "put $X " PAIR "; cp other/* $V", LEAVES("-", "$V") ", " MOVES("misplaced", "$X"), PAIR,
      .named = "echo $V/$D" },
    { "rm $V/$D; mkdir $V/$D", LEAVES("not-a-file", "$V"), "", .named = "echo $V/$D" },
};

/* The rows of a plan come in the order of the steps, which no caller may rely on. */
static char *sorted(const char *rows)
{
    setenv("ROWS", rows, 1);
    return strchr(rows, ',') == NULL ? format("%s", rows) : run_ok("echo \"${ROWS//, /$'\\n'}\" | sort");
}

static void run_case(const struct repair_case *expected)
{
    bs_store *store = open_store("index");
    const char *before = snapshot(), *files = live_files();
    const char *named = expected->named != NULL ? strtok(run_ok("%s", expected->named), "\n") : NULL;
    bs_repair_options options = { .quarantine = &named, .quarantine_count = named != NULL };

    repair_result plan = repair(bs_repair_plan, store, options);
    ASSERT_OK(plan.status);
    ck_assert_str_eq(sorted(plan.rows), sorted(expected->rows));
    ASSERT_CONTAINS(plan.reasons, expected->reason != NULL ? expected->reason : "");
    ck_assert_str_eq(snapshot(), before);

    repair_result applied = repair(bs_repair_apply, store, options);
    ASSERT_OK(applied.status);
    ck_assert_str_eq(applied.rows, plan.rows);
    ck_assert_str_eq(live_files(), expected->files != NULL ? expected->files : files);
    ck_assert_int_eq(applied.summary.run[0] != '\0', expected->files != NULL);
    if (expected->files != NULL) {
        ck_assert_str_eq(run_job(bs_store_verify, store, "", (bs_job_options){ 0 }).problems, "");
        repair_result undone = repair(bs_repair_undo, NULL, DEFAULTS);
        ASSERT_OK(undone.status);
        ck_assert_int_eq(undone.summary.actions, applied.summary.actions);
        ck_assert_int_eq(undone.summary.errors + undone.summary.warnings, 0);
    }
    ck_assert_str_eq(snapshot(), before);
    bs_store_close(store);
}

TEST_EACH(a_repair_does_what_it_planned_and_an_undo_puts_it_back, COUNT(cases))
{
    make_node();
    plant(cases[row].damage);
    run_case(&cases[row]);
}

static const struct repair_case owner_cases[] = {
    { "chown 0:0 " PAIR "; chmod 600 " PAIR, "chown wrong-owner $V/$D, chown wrong-owner $V/$M", PAIR },
    { "chown 7:8 $V; chmod 2755 $V", "chown wrong-owner $V", PAIR },
    { "chown 0:0 disk/v; take $X " PAIR "; chown 65534 $X",
      "chown wrong-owner disk/v, " MOVES("misplaced", "$X"), PAIR },
    { "chmod 044 $V/$D", "chown wrong-owner $V/$D", PAIR },
    { "echo 1@host > disk/v/in_use.lock", "chown wrong-owner disk/v/in_use.lock", PAIR },
    { "chown 0 disk/w/current/VERSION", "chown wrong-owner disk/w/current/VERSION", PAIR },
    { "take $V/old " PAIR "; chown 0 $V/old/$M; chmod 600 $V/old/$M",
      "chown wrong-owner $V/old, chown wrong-owner $V/old/$M, " MOVES("misplaced",
                                                                      "$V/old") ", quarantine stray $V/old",
      PAIR },
    { "mkdir -m 700 disk/v/lost+found; mv $V/$D disk/v/lost+found/#12; chown 0 disk/v/lost+found/#12; chmod "
      "600 disk/v/lost+found/#12",
      "chown wrong-owner disk/v/lost+found/#12, move split-pair disk/v/lost+found/#12", PAIR },
    { "take $W $V/$D; chown -R 65534 disk", "copy split-pair $V/$M, quarantine split-pair $V/$M",
      "$W/$D $W/$M" },
    { "chown 0 $V/$D; chmod 600 $V/$D; ln $V/$D elsewhere", "none wrong-owner $V/$D", NULL, "hard links" },
    { "chown 0 $V/$D; chmod 4700 $V/$D", "none wrong-owner $V/$D", NULL, "setuid" },
};

TEST_EACH(root_restores_owners_and_an_undo_puts_them_back, COUNT(owner_cases))
{
    require(NEED_ROOT);
    make_node();
    plant(format("chown -R %d:%d disk; %s", NOBODY, NOBODY, owner_cases[row].damage));
    run_case(&owner_cases[row]);
}

TEST(all_that_root_makes_belongs_to_the_owner_of_the_volume)
{
    require(NEED_ROOT);
    make_node();
    plant(format("take $W $V/$M; take $X $V/$D; rmdir $V; touch $X/notes; chmod 700 disk/v/current; chown -R "
                 "%d:%d disk",
                 NOBODY, NOBODY));
    umask(077);
    repair_result applied = repair(bs_repair_apply, NULL, DEFAULTS);
    ASSERT_OK(applied.status);
    ck_assert_str_eq(live_files(), PAIR);
    ck_assert_str_eq(run_ok("find disk ! -user %d -o ! -group %d -o ! -perm -600", NOBODY, NOBODY), "");
    ck_assert_str_eq(run_ok("stat -c %%a disk/[vw]/blockstore-quarantine/*"), "700\n755\n");
}

TEST(the_owner_restores_a_mode_and_leaves_an_owner_to_root)
{
    require(NEED_ROOT);
    make_node();
    plant(format("touch $V/notes; chown -R %d . ; chmod 0 $V/$M; chown 0 $V/$D; chmod 600 $V/$D", NOBODY));
    const char *before = snapshot();
    ck_assert_int_eq(seteuid(NOBODY), 0);
    repair_result applied = repair(bs_repair_apply, NULL, DEFAULTS);
    repair_result undone = repair(bs_repair_undo, NULL, DEFAULTS);
    ck_assert_int_eq(seteuid(0), 0);
    ck_assert_str_eq(applied.rows,
                     "chown wrong-owner $V/$M, quarantine stray $V/notes, none wrong-owner $V/$D");
    ASSERT_CONTAINS(applied.reasons, "only root");
    ck_assert_int_eq(undone.summary.actions, 2);
    ck_assert_str_eq(snapshot(), before);
}
