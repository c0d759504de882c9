/* Runs the registered tests: all, or those whose "file:name" holds the first argument. Several runner
 * processes take the cases in turn. */
#include "kit/kit.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_TESTS = 4096,
    MAX_RUNNERS = 8,
    TIMEOUT_SECONDS = 600
};

static struct registered {
    const char *file, *name;
    void (*function)(int row);
    int rows;
} tests[MAX_TESTS];
static int test_count;
static const struct registered *current;

static char source_root[PATH_MAX], build_root[PATH_MAX], run_root[PATH_MAX], test_root[PATH_MAX];

static const struct {
    const char *name, *probe;
} needs[NEEDS] = {
    [NEED_ROOT] = { "root", "[ $(id -u) = 0 ]" },
    [NEED_UNSHARE] = { "unshare", "unshare -rm mount -t tmpfs tmpfs ." },
    [NEED_NO_SYSTEM_INDEX] = { "no-system-index", "[ ! -e /var/lib/blockstore ]" },
    [NEED_SHARED] = { "shared", "[ -d \"$SOURCE/../shared/vectors\" ]" },
    [NEED_PROMPT_SIGNALS] = { "prompt-signals", "! grep -q __tsan_init \"$(command -v blockstore)\"" },
    [NEED_NATIVE] = { "native", "[ -z \"$QEMU_CPU\" ]" },
};

/* Shared by the runners and the tests' processes. */
static struct tally {
    _Atomic int next_case, ran, failed;
    _Atomic int skips[NEEDS]; /* Check has no skips. */
} * tally;

void kit_register(const char *file, const char *name, void (*function)(int row), int rows)
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = (struct registered){ file, name, function, rows };
}

const char *temp_path(const char *relative)
{
    return format("%s/%s", test_root, relative);
}

const char *source_path(const char *relative)
{
    return format("%s/%s", source_root, relative);
}

const char *build_path(const char *relative)
{
    return format("%s/%s", build_root, relative);
}

const char *shared_path(const char *relative)
{
    require(NEED_SHARED);
    return format("%s/../shared/%s", source_root, relative);
}

static void enter_test_directory(void)
{
    char *pattern = format("%s/XXXXXX", run_root);
    ck_assert_ptr_nonnull(realpath(mkdtemp(pattern), test_root));
    ck_assert_int_eq(chmod(test_root, 0755), 0); /* Some tests go on as another user. */
    ck_assert_int_eq(chdir(test_root), 0);
    setenv("PATH", format("%s:%s", build_root, getenv("PATH")), 1);
    setenv("HOME", test_root, 1);
    setenv("BLOCKSTORE_INDEX", temp_path("index"), 1);
    unsetenv("XDG_STATE_HOME");
    unsetenv("HADOOP_CONF_DIR");
}

static void remove_test_directory(void)
{
    run("chmod -R u+rwX '%s'; rm -rf '%s'", test_root, test_root);
}

void require(need what)
{
    if (run("SOURCE='%s'; %s", source_root, needs[what].probe).status == 0)
        return;
    const char *promised = getenv("MACHINE_HAS");
    ck_assert_msg(promised == NULL || strstr(promised, needs[what].name) == NULL,
                  "it would be skipped for lack of '%s', which $MACHINE_HAS names", needs[what].name);
    tally->skips[what]++;
    remove_test_directory();
    _exit(EXIT_SUCCESS);
}

static int print_skips(void)
{
    int total = 0;
    for (need what = 0; what < NEEDS; total += tally->skips[what++])
        if (tally->skips[what] > 0)
            printf("%d skipped for lack of '%s'\n", tally->skips[what], needs[what].name);
    return total;
}

/* What START_TEST defines differs between versions of Check, so every test runs through this one. */
START_TEST(run_current)
{
    current->function(_i);
}
END_TEST

static void run_case(const struct registered *test, int row)
{
    current = test;
    char name[256];
    snprintf(name, sizeof name, "%s, row %d", test->name, row);
    TCase *test_case = tcase_create(name);
    tcase_add_checked_fixture(test_case, enter_test_directory, remove_test_directory);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_loop_test(test_case, run_current, row, row + 1);
    Suite *suite = suite_create(test->file);
    suite_add_tcase(suite, test_case);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);

    TestResult **failures = kit_keep(srunner_failures(runner));
    for (int i = 0; i < srunner_ntests_failed(runner); i++)
        printf("%s:%d: %s: %s\n", tr_lfile(failures[i]), tr_lno(failures[i]), name, tr_msg(failures[i]));
    fflush(stdout);
    tally->ran += srunner_ntests_run(runner);
    tally->failed += srunner_ntests_failed(runner);
    srunner_free(runner);
}

static void run_share(const char *only)
{
    int number = 0, taken = tally->next_case++;
    for (const struct registered *entry = tests; entry < tests + test_count; entry++) {
        if (strstr(format("%s:%s", entry->file, entry->name), only) == NULL)
            continue;
        for (int row = 0; row < entry->rows; row++)
            if (number++ == taken) {
                run_case(entry, row);
                taken = tally->next_case++;
            }
    }
}

/* There is one runner more than there are cores, since many tests wait. False if a runner did not finish. */
static bool run_all(const char *only)
{
    bool all_finished = true;
    for (long i = 0; i <= sysconf(_SC_NPROCESSORS_ONLN) && i < MAX_RUNNERS; i++) {
        pid_t runner = fork();
        if (runner == 0) {
            run_share(only);
            _exit(EXIT_SUCCESS);
        }
        all_finished &= runner > 0;
    }
    for (int status; wait(&status) > 0;)
        all_finished &= status == 0;
    return all_finished;
}

static void find_roots(const char *program)
{
    const char *temp = getenv("TMPDIR");
    snprintf(run_root, sizeof run_root, "%s/blockstore-test-XXXXXX", temp != NULL ? temp : "/tmp");
    if (getcwd(source_root, sizeof source_root) == NULL ||
        realpath(dirname(format("%s", program)), build_root) == NULL || mkdtemp(run_root) == NULL ||
        chmod(run_root, 0755) != 0) {
        perror("cannot set up the tests");
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    find_roots(argv[0]);
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED)
        abort();

    bool all_finished = run_all(argc > 1 ? argv[1] : "");
    int skipped = print_skips();
    printf("%d passed, %d failed, %d skipped%s\n", tally->ran - tally->failed - skipped, tally->failed,
           skipped, all_finished ? "" : "; a runner did not finish");
    if (rmdir(run_root) != 0 && errno == ENOTEMPTY)
        printf("The files of the failed tests are in %s\n", run_root);
    return all_finished && tally->failed == 0 && tally->ran > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
