/* Root does not follow the links that a volume's owner has planted. */
#include "kit/faults.h"
#include "unit/write/owned.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define POOL_PATH "v/current/" POOL
#define NAMES                                                                                                \
    "P=" POOL_PATH " H=" POOL_PATH "/current/finalized/subdir0/subdir0 D=" B_NAME " M=" B_NAME               \
    "_1001.meta; "                                                                                           \
    "move_out() { mv $1 secret/moved && ln -s $PWD/secret/moved $1; }; "
#define SECRETS "find secret -printf '%%p %%U %%s %%T@\\n' | sort"

static void set_up_volume(void)
{
    require(NEED_ROOT);
    run_ok("mkdir secret v && seq 9 >secret/file && chown 65534:65534 v && blockstore init v --pool " POOL
           " && seq 400 >in && blockstore put v " B_NAME "_1001 in");
}

/* From now on, this process and its children see a kernel from before openat2(). */
static void disable_openat2(void)
{
    require(NEED_NATIVE);
    enum {
        OPENAT2 = 437 /* On all architectures. Older headers lack it. */
    };
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OPENAT2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ COUNT(filter), filter }), 0);
}

static const struct {
    const char *plant, *command;
} links[] = {
    { "ln -sf $PWD/secret/file v/in_use.lock", "rm ${D}_1001" },
    { "ln -sf $PWD/secret/new v/in_use.lock", "rm ${D}_1001" },
    { "ln -f secret/file v/in_use.lock", "rm ${D}_1001" },
    { "touch $P/current/replicas; move_out v/current", "put v blk_7_1 in" },
    { "touch $P/current/replicas; move_out $P/current", "put v blk_7_1 in" },
    { "touch $P/tmp/precious; move_out $P/tmp", "put v blk_7_1 in" },
    { "move_out $P/current/rbw", "append ${D}_1001 --genstamp 1002 in" },
    { "move_out $P/current/finalized/subdir0", "put v blk_7_1 in" },
    { "touch $P/RollingUpgradeInProgress; mkdir $P/trash; move_out $P/trash", "rm ${D}_1001" },
    { "chown 0 $H/$D; ln $H/$D secret", "append ${D}_1001 --genstamp 1002 in" },
    { "chown 0 $H/$M; ln $H/$M secret", "truncate ${D}_1001 --genstamp 1002 --length 5" },
    { "C=cache$(realpath $P); mkdir -p $C/current; touch $C/current/replicas; move_out $C",
      "rm ${D}_1001 -D dfs.datanode.replica.cache.root.dir=$PWD/cache" },
};

TEST_EACH(a_write_command_refuses_a_planted_link, 2 * COUNT(links))
{
    set_up_volume();
    if (row % 2 == 1)
        disable_openat2();
    char *before = run_ok(NAMES "%s; " SECRETS, links[row / 2].plant);
    run_result result = run(NAMES "blockstore %s", links[row / 2].command);
    ASSERT_CONTAINS(result.err, " link");
    ck_assert_int_eq(result.status, 3);
    ck_assert_str_eq(run_ok(SECRETS), before);
}

TEST(root_writes_without_openat2_and_copies_the_owners_own_hard_links)
{
    set_up_volume();
    disable_openat2();
    run_ok(NAMES
           "mkdir $P/previous && ln $H/* $P/previous && blockstore append ${D}_1001 --genstamp 1002 in && "
           "blockstore cat $D | cmp - <(cat in in) && cmp $P/previous/$D in && blockstore rm ${D}_1002");
}

struct swap {
    int calls_to_go;
    char *before;
};

/* The kit turns a rename into one between two paths, so there is no link to plant just before one. */
static int swap_when_due(const fs_call *call, void *payload)
{
    struct swap *swap = payload;
    if (call->op != FS_RENAME && --swap->calls_to_go == 0)
        swap->before = run_ok("cp -a " POOL_PATH " secret/copy && mv " POOL_PATH " v/away && "
                              "ln -s $PWD/secret/copy " POOL_PATH " && " SECRETS);
    return 0;
}

TEST(a_link_that_is_planted_at_any_step_is_not_followed)
{
    work_in_memory();
    set_up_volume();
    run_ok("touch " POOL_PATH "/RollingUpgradeInProgress && mkdir saved && cp -a v index saved");
    for (int step = 1;; step++) {
        struct swap swap = { step };
        run_ok("rm -rf v index secret/copy && cp -a saved/* .");
        bs_store *store = open_writable("v");
        set_fs_hook(swap_when_due, &swap);
        bool has_worked = bs_store_truncate(store, AT(B, 1001), 700, 1002, &err) == BS_OK &&
                          bs_store_remove(store, AT(B, 1002), &err) == BS_OK;
        set_fs_hook(NULL, NULL);
        bs_store_close(store);
        if (swap.before == NULL) {
            ck_assert(has_worked);
            ck_assert_int_gt(step, 30);
            break;
        }
        ck_assert_msg(strcmp(run_ok(SECRETS), swap.before) == 0, "step %d", step);
    }
}
