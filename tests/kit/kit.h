/* What all tests share. Each test runs in its own process, inside a fresh temporary directory. */
#ifndef KIT_KIT_H
#define KIT_KIT_H

#include <blockstore/blockstore.h>

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(fixed) ((int)(sizeof(fixed) / sizeof((fixed)[0])))

/* TEST(name) { ... } defines and registers a test. The _EACH forms run it for `row` in [0, rows), and each
 * row passes or fails alone. */
#define TEST(name) TEST_EACH(name, 1)
#define TEST_EACH(name, rows)                                                                                \
    static void name(int row);                                                                               \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        kit_register(__FILE__, #name, name, rows);                                                           \
    }                                                                                                        \
    static void name(__attribute__((unused)) int row)

void kit_register(const char *file, const char *name, void (*function)(int row), int rows);

/* What a test may need of the machine. */
typedef enum need {
    NEED_ROOT,
    NEED_UNSHARE,         /* Mount and user namespaces, by `unshare -rm`. */
    NEED_NO_SYSTEM_INDEX, /* /var/lib/blockstore must not exist, since it is not the test's to write. */
    NEED_SHARED,          /* The folder ../shared. */
    NEED_PROMPT_SIGNALS,  /* ThreadSanitizer holds a signal back from a thread that is blocked. */
    NEED_NATIVE,          /* qemu-user lacks ptrace and seccomp, and mincore() of an unreadable mapping. */
    NEEDS,
} need;

/* Skips the test if the machine lacks the need, or fails it if $MACHINE_HAS names the need. */
void require(need what);

/* Pass &err to the call: ASSERT_OK(bs_store_open(..., &err)). */
extern _Thread_local bs_error err;
#define ASSERT_OK(call) ASSERT_STATUS(call, BS_OK)
#define ASSERT_STATUS(call, want) kit_assert_status(call, want, #call, __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) kit_assert_contains(text, part, __FILE__, __LINE__)

void kit_assert_status(bs_status got, bs_status want, const char *call, const char *file, int line);
void kit_assert_contains(const char *text, const char *part, const char *file, int line);

/* Every pointer that the kit returns lives until the test ends. */
void *kit_keep(void *allocation);
char *format(const char *pattern, ...) BS_PRINTF(1, 2);

/* Absolute paths. */
const char *temp_path(const char *relative);
const char *source_path(const char *relative);
const char *build_path(const char *relative);
const char *shared_path(const char *relative); /* Skips the test when ../shared is absent. */

/* A write creates the parent directories. A read adds a NUL after the data; `size` may be NULL. */
void write_file(const char *path, const void *data, size_t size);
void write_text(const char *path, const char *text);
char *read_file(const char *path, size_t *size);
/* Counts a directory's entries, except the hidden ones. */
int count_entries(const char *directory);
char *to_hex(const void *data, size_t size);
uint8_t *from_hex(const char *hex, size_t *size);

typedef struct run_result {
    int status; /* The exit status, or 128 + the signal. */
    char *out, *err;
    size_t out_size;
} run_result;

/* Runs a bash command line, with pipefail. The command under test is on its PATH, and $BLOCKSTORE_INDEX
 * names "index" in the test's directory. A crash or a sanitizer's report fails the test. */
run_result run(const char *pattern, ...) BS_PRINTF(1, 2);
/* The same, but the command must exit with 0. Returns its output. */
char *run_ok(const char *pattern, ...) BS_PRINTF(1, 2);

/* A seeded generator, so that a failure comes back on every run. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);

#endif
