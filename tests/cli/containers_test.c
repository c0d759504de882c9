/* Containers that share an index. Each has its own process ids and mounts, and runs its command as pid 1. */
#include "core/store.h"
#include "index/index.h"
#include "kit/volumes.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTAINER "unshare --map-root-user --mount --pid --fork --mount-proc --kill-child "
#define AWAIT                                                                                                \
    "await() { for _ in $(seq 3000); do if eval \"$1\"; then return; fi; sleep 0.02; done; exit 1; };"

/* Starts a container that outlives the call. Gives the id that its pid 1 has outside, once `is_ready` holds.
 */
static pid_t start_container(const char *command, const char *is_ready)
{
    char *pid = run_ok(AWAIT CONTAINER "%s & await '%s'; cat /proc/$!/task/$!/children", command, is_ready);
    return (pid_t)strtol(pid, NULL, 10);
}

static void end_container(pid_t pid, int signal_number)
{
    ck_assert_int_gt(pid, 1);
    ck_assert_int_eq(kill(pid, signal_number), 0);
    run_ok(AWAIT "await '[ ! -e /proc/%d ]'", (int)pid);
}

/* It has the index open until it is ended. */
static pid_t start_look_ups(const char *name)
{
    run_ok("mkfifo %s.in", name);
    return start_container(format("blockstore show - --json <>%s.in >%s.out 2>%s.err", name, name, name),
                           format("echo blk_7 1<>%s.in; grep -qs \"not found\" %s.err", name, name));
}

TEST(commands_with_the_same_pid_share_an_index)
{
    require(NEED_UNSHARE);
    bs_store_close(store_of_b());
    pid_t first = start_look_ups("first"), second = start_look_ups("second");

    rot_byte(data_path(put_block("v", B + 1, 1001, 10), B + 1), 3);
    run_result verify = run(CONTAINER "blockstore verify");
    ck_assert_int_eq(verify.status, 1);
    ASSERT_CONTAINS(verify.out, "corrupt");
    run_ok(AWAIT "echo blk_%d | tee first.in >second.in; await 'grep -q corrupt first.out && grep -q corrupt "
                 "second.out'",
           B + 1);

    end_container(second, SIGTERM);
    end_container(first, SIGKILL);
}

TEST(a_program_with_the_same_pid_is_told_what_to_change)
{
    require(NEED_UNSHARE);
    bs_store_close(store_of_b());
    pid_t first = start_look_ups("first");
    run_result host = run(CONTAINER "%s v", build_path("examples/scan"));
    end_container(first, SIGKILL);
    ck_assert_int_ne(host.status, 0);
    ASSERT_CONTAINS(host.err, "has the same process id, 1");
}

static long size_after_commits(bs_store *store, int commits)
{
    struct stat info;
    for (int i = 0; i < commits; i++)
        ASSERT_OK(bs_store_put(store, NULL, &(bs_block){ .id = 1, .length = i }, 1, &err));
    ck_assert_int_eq(stat("index/data.mdb", &info), 0);
    return info.st_size;
}

/* An exec leaves the same as a container's restart: a dead reader, and a new program with its id. */
TEST(a_dead_reader_holds_no_pages_once_another_program_has_its_pid)
{
    bs_store *store = store_of_b();
    run_ok("mkfifo in");
    pid_t child = fork();
    if (child == 0) {
        ASSERT_OK(bs_txn_read(open_store("index")->index, &(bs_txn){ 0 }, &err));
        execlp("sh", "sh", "-c", "exec blockstore show - <>in 2>err", NULL);
        _exit(EXIT_FAILURE);
    }
    run_ok(AWAIT "await 'echo blk_7 1<>in; grep -qs \"not found\" err'");
    long settled = size_after_commits(store, 10), later = size_after_commits(store, 30);
    kill(child, SIGKILL);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    ck_assert_int_eq(later, settled);
    bs_store_close(store);
}

TEST(a_writer_outside_the_container_is_not_called_process_0)
{
    require(NEED_UNSHARE);
    bs_store *store = store_of_b();
    bs_txn txn;
    put_block("v", B + 1, 1001, 10);
    ASSERT_OK(bs_txn_write(store->index, &txn, &err));
    end_container(start_container("blockstore scan 2>err", "grep -qs waiting err"), SIGKILL);
    ASSERT_CONTAINS(read_file("err", NULL), "a process outside this container is writing the index");
    ASSERT_OK(bs_txn_end(&txn, BS_OK));
    bs_store_close(store);
}

#define HIDE_V "mount -t tmpfs tmpfs v"
#define V_AT_OTHER "mount --bind v other && " HIDE_V
#define SWAP_V_AND_W "mount --bind v other && mount --bind w v && mount --bind other w"
#define SAME_PATH "mount each volume at the same path in both"

static const struct {
    const char *mounts, *command;
    int status;
    const char *says;
} other_mounts[] = {
    { HIDE_V, "scan", 3, SAME_PATH },
    { HIDE_V, "verify", 3, SAME_PATH },
    { HIDE_V, "forget v", 3, SAME_PATH },
    { HIDE_V, "cat " B_NAME, 3, "/v" },
    { HIDE_V, "dump", 0, B_NAME },
    { V_AT_OTHER, "scan other", 3, SAME_PATH },
    { V_AT_OTHER, "put other blk_7_1001", 3, SAME_PATH },
    { SWAP_V_AND_W, "check", 3, SAME_PATH },
    { SWAP_V_AND_W, "show " B_NAME, 3, "another disk has taken the path" },
    { "mount --bind -o ro v v", "verify", 0, "verified" },
    { "mount --bind index other", "verify --index other", 0, "verified" },
    { "mount --bind -o ro index index", "dump", 3, "from a writable mount" },
};

TEST_EACH(a_container_with_other_mounts_leaves_the_volumes_of_a_running_program_alone, COUNT(other_mounts))
{
    require(NEED_UNSHARE);
    bs_store *store = store_of_b();
    make_volume("w");
    scan(store, "w");
    const char *list_volumes = "blockstore stats --json | jq -c '[.volume, .status, .replicas]'";
    char *before = run_ok("mkdir other; %s", list_volumes);

    run_result result = run(CONTAINER "sh -c '%s && blockstore %s' 2>&1", other_mounts[row].mounts,
                            other_mounts[row].command);
    ASSERT_CONTAINS(result.out, other_mounts[row].says);
    ck_assert_msg(result.status == other_mounts[row].status, "status %d: %s", result.status, result.out);
    ck_assert_str_eq(run_ok("%s", list_volumes), before);
    bs_store_close(store);
}

TEST(a_volume_that_no_other_container_uses_follows_its_mount)
{
    require(NEED_UNSHARE);
    bs_store_close(store_of_b());
    run_ok("mkdir other; " CONTAINER "sh -c '" V_AT_OTHER " && blockstore scan other'");
    ASSERT_CONTAINS(run_ok("blockstore dump --json"), temp_path("other/current"));
    run_ok("blockstore scan v");
    ASSERT_CONTAINS(run_ok("blockstore dump --json"), temp_path("v/current"));
}
