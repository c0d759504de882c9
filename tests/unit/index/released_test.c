/* Every released format must always open with nothing lost, so tests/data/format-N is never regenerated.
 * Format 1 has three volumes, one of them offline, all kinds of verdict, a tombstone and an attachment.
 * Format 2 also has records with no files, parity signatures, storage types and capacities. */
#include "kit/volumes.h"

#include <endian.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNPACK_EXPORT "gunzip < $FIXTURE/export.seq.gz > export.seq"

static const char *const restores[] = {
    UNPACK_EXPORT " && blockstore import export.seq",
#if __BYTE_ORDER == __LITTLE_ENDIAN && __SIZEOF_POINTER__ == 8 /* An LMDB file is of its kind of machine. */
    "mkdir index && gunzip < $FIXTURE/data.mdb.gz > index/data.mdb",
#endif
};

static void assert_whole(void)
{
    /* Later releases may add fields at the end of a line. A record with no files is on the reader's host. */
    run_ok(
        "for question in dump 'dump --offline' 'dump --gone' stats; do blockstore $question --json; done | "
        "paste -d '\\n' - <(sed s/HOSTNAME/$HOSTNAME/ $FIXTURE/answers.jsonl) | "
        "while read -r now && read -r then; do "
        "[[ $then && $now == \"${then%%?}\"[,}]* ]] || { echo \"$now, not $then\"; exit 1; }; done");

    bs_store *store;
    bs_writable owner;
    ASSERT_OK(bs_store_open(&(bs_store_options){ sizeof(bs_store_options), BS_OPEN_CHECKED }, &store, &err));
    ASSERT_OK(bs_store_get_attachment(store, get_replica(store, B)->place->pool, B, "owner", &bs_long_type,
                                      &owner, &err));
    ck_assert_int_eq(*(int64_t *)owner.value, 42);
    bs_writable_free(&owner);
    bs_store_close(store);
}

TEST_EACH(format_1_opens_whole, COUNT(restores))
{
    setenv("FIXTURE", source_path("tests/data/format-1"), 1);
    run_ok("%s", restores[row]);
    char *before = run_ok("cksum index/data.mdb");
    assert_whole();
    ck_assert_str_eq(run_ok("cksum index/data.mdb"), before); /* So a user who may only read is served too. */
    run_ok("blockstore export again.seq && rm -r index && blockstore import again.seq");
    assert_whole();
}

TEST_EACH(format_2_opens_whole, COUNT(restores))
{
    bool is_import = row == 0; /* An export leaves out the capacities, which the next scan measures. */
    setenv("FIXTURE", source_path("tests/data/format-2"), 1);
    run_ok("%s", restores[row]);
    assert_whole();
    ck_assert_str_eq(
        run_ok("blockstore stats --json | jq -r 'select(.storage_type == \"SSD\").quarantine_bytes'"),
        is_import ? "null\n" : "6\n");
}

static bool is_in_a_changing_call(pid_t child)
{
    static const long calls[] = { SYS_write,     SYS_writev,  SYS_pwrite64, SYS_fsync,  SYS_fdatasync,
                                  SYS_fallocate, SYS_mkdirat, SYS_unlinkat, SYS_linkat, SYS_ftruncate };
    char line[256] = "";
    FILE *file = fopen(format("/proc/%d/syscall", child), "re");
    ck_assert_ptr_nonnull(fgets(line, sizeof line, file));
    fclose(file);
    for (int i = 0; i < COUNT(calls); i++)
        if (strtol(line, NULL, 10) == calls[i])
            return true;
    return false;
}

/* LMDB makes its own system calls, so the kit's hook cannot see them. A step is the entry to a call that
 * changes a file, or the return from one. */
static bool is_killed_at(int step, bs_status (*migrate)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0 || migrate() != BS_OK);
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
        if (is_in_a_changing_call(child) && --step == 0)
            kill(child, SIGKILL);
        else
            ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    ck_assert(step == 0 ? WTERMSIG(status) == SIGKILL : status == 0);
    return step == 0;
}

static bs_status import(void)
{
    return bs_store_import(NULL, "export.seq", NULL, NULL);
}

/* Any commit migrates an index. */
static bs_status commit(void)
{
    return bs_store_attach(open_store("index"), NULL, B,
                           &(bs_attachment){ "new", &bs_int_type, &(int32_t){ 1 } }, 1, NULL);
}

TEST_EACH(a_migration_survives_a_kill_at_any_step, COUNT(restores))
{
    require(NEED_NATIVE);
    bool is_import = row == 0;
    int step = 1;
    setenv("FIXTURE", source_path("tests/data/format-1"), 1);
    for (bool was_killed = true; was_killed; step++) {
        run_ok("rm -rf index && %s", is_import ? UNPACK_EXPORT : restores[row]);
        was_killed = is_killed_at(step, is_import ? import : commit);
        if (is_import && access("index/data.mdb", F_OK) != 0)
            ASSERT_OK(import());
        assert_whole();
    }
    ck_assert_int_gt(step, 6);
}
