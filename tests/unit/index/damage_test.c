/* A damaged index gives the right answer or says so, and can always be rebuilt. */
#include "index/env.h"
#include "index/lmdb_format.h"
#include "kit/volumes.h"

#include <unistd.h>

enum {
    REPLICAS = 400,
    TRIALS = 1000,
    ROWS = 10
};

/* The size of the pages of a new index. */
#define PAGE ((size_t)BS_MIN(sysconf(_SC_PAGESIZE), LMDB_MAX_PAGE))

/* Verified, with a bad verdict and a tombstone, and with stale pages from several commits. */
static void make_index(void)
{
    make_volume("v");
    for (int i = 0; i < REPLICAS; i++)
        put_block("v", B + 7 * i, 1001, 10);
    flip_byte(data_path(finalized_dir("v", B), B + 7), 0);
    run_ok("blockstore scan v && rm %s/blk_%d*", finalized_dir("v", B), B + 14);
    ck_assert_int_eq(run("blockstore verify").status, 1);
}

/* Half of the flips aim at the first bytes of a page, where LMDB keeps its own structure. */
static void write_damaged(const char *sound, size_t size, uint64_t *seed)
{
    uint64_t kind = random_below(seed, 10);
    size_t offset = kind < 5
                        ? random_below(seed, size / PAGE) * PAGE + random_below(seed, kind == 0 ? 160 : 24)
                        : random_below(seed, size);
    write_file("index/data.mdb", sound, kind == 9 ? offset : size);
    if (kind == 9)
        return;
    FILE *file = fopen("index/data.mdb", "r+e");
    fseek(file, (long)offset, SEEK_SET);
    fputc(sound[offset] ^ 1 << random_below(seed, 8), file);
    fclose(file);
}

/* How full the disk is changes from one answer to the next, and is no part of the index. */
static run_result ask(const char *question)
{
    run_result result = run("exec blockstore %s", question);
    char *first = strstr(result.out, "\"percent_full\""), *after = strstr(result.out, "\"quarantine_bytes\"");
    if (first != NULL && after != NULL)
        memmove(first, after, strlen(after) + 1);
    return result;
}

TEST_EACH(a_flip_or_a_cut_gives_the_right_answer_or_exit_3, ROWS)
{
    make_index();
    const char *questions[] = { "dump --json", "stats --json",
                                format("show --json %d %d %d", B + 7, B + 14, B + 2100) };
    run_result answers[COUNT(questions)];
    for (int i = 0; i < COUNT(questions); i++)
        answers[i] = ask(questions[i]);
    size_t size;
    const char *sound = read_file("index/data.mdb", &size);

    uint64_t seed = (uint64_t)row;
    int refusals = 0;
    for (int trial = 0; trial < TRIALS / ROWS; trial++) {
        write_damaged(sound, size, &seed);
        /* The checked open runs in this process, so a crash in it would fail the test. */
        bs_store *store;
        bs_status checked = bs_store_open(
            &(bs_store_options){ sizeof(bs_store_options), BS_OPEN_CHECKED, .index = "index" }, &store, &err);
        bs_store_close(store);
        ck_assert_msg(checked == BS_OK || checked == BS_INDEX_DAMAGED, "trial %d: %s", trial, err.message);

        for (int i = 0; i < COUNT(questions); i++) {
            run_result result = ask(questions[i]);
            bool is_right = result.status == answers[i].status && strcmp(result.out, answers[i].out) == 0;
            bool is_refused = result.status == 3 && strstr(result.err, "scan --rebuild") != NULL;
            ck_assert_msg(is_right || (is_refused && checked != BS_OK), "trial %d, %s: exit %d, %s", trial,
                          questions[i], result.status, result.err);
            refusals += is_refused;
        }
    }
    ck_assert_int_gt(refusals, 0);
}

/* No checksum covers the keys that steer a search. */
TEST_EACH(a_search_that_is_sent_to_the_wrong_leaf_does_not_report_the_block_absent, 2)
{
    make_index();
    size_t size;
    char *file = read_file("index/data.mdb", &size);
    for (char *at = file; at < file + size; at += PAGE) {
        const lmdb_page *page = (void *)at;
        const uint16_t *offsets = (const void *)(page + 1);
        if (page->flags == PAGE_BRANCH) {
            lmdb_node node;
            memcpy(&node, at + offsets[1], sizeof node);
            memset(at + offsets[1] + sizeof node, row == 0 ? 0 : 0xff, node.key_size);
        }
    }
    write_file("index/data.mdb", file, size);

    bs_store *store = open_store("index");
    int refusals = 0;
    for (int i = 3; i < REPLICAS; i++) {
        bs_replica *replica;
        bs_status status = bs_store_get(store, NULL, B + 7 * i, &replica, &err);
        ck_assert_msg(status == BS_OK || status == BS_INDEX_DAMAGED, "%s", err.message);
        refusals += status != BS_OK;
        bs_replica_free(replica);
    }
    ck_assert_int_gt(refusals, 0);
    bs_store_close(store);
}

static bool is_damage(bs_status status)
{
    ck_assert_msg(status == BS_OK || status == BS_INDEX_DAMAGED, "%s", err.message);
    return status == BS_INDEX_DAMAGED;
}

/* Opens with no flag, in this process, and looks up every block. Gives the number of refusals. */
static int use_as_a_host(bool writes)
{
    bs_store *store;
    if (is_damage(bs_store_open(NULL, &store, &err)))
        return 1;
    int refusals = 0;
    for (int i = 3; i < REPLICAS; i++) {
        bs_replica *replica;
        bs_status status = bs_store_get(store, NULL, B + 7 * i, &replica, &err);
        if (status != BS_OK) /* Check's assertions are too slow to make for each. */
            refusals += is_damage(status);
        else if (replica->block->id != B + 7 * i || replica->verdict != BS_VERDICT_OK)
            ck_abort_msg("block %d is wrong", i);
        bs_replica_free(replica);
    }
    if (writes) {
        bs_attachment tag = { "tag", &bs_int_type, &(int32_t){ 1 } };
        refusals += is_damage(bs_store_attach(store, NULL, B, &tag, 1, &err));
        refusals += is_damage(bs_store_forget(store, "v", true, &err));
    }
    bs_store_close(store);
    return refusals;
}

TEST_EACH(a_host_that_sets_no_flag_neither_crashes_nor_misses_a_block, 3)
{
    make_index();
    size_t size;
    const char *sound = read_file("index/data.mdb", &size);
    uint64_t seed = 1000 + (uint64_t)row;
    int refusals = 0;
    for (int trial = 0; trial < 150; trial++) {
        write_damaged(sound, size, &seed);
        refusals += use_as_a_host(true);
    }
    ck_assert_int_gt(refusals, 0);
}

TEST(a_leaf_whose_count_is_lowered_hides_no_block)
{
    make_index();
    size_t size;
    char *file = read_file("index/data.mdb", &size);
    int refusals = 0;
    for (char *at = file; at < file + size; at += PAGE) {
        lmdb_page *page = (void *)at;
        if (page->flags != PAGE_LEAF)
            continue;
        page->lower = (uint16_t)(page->lower - 2); /* The size of one offset. */
        write_file("index/data.mdb", file, size);
        refusals += use_as_a_host(false);
        page->lower = (uint16_t)(page->lower + 2);
    }
    ck_assert_int_gt(refusals, 0);
}

static MDB_env *open_lmdb(const char *directory, MDB_txn **txn)
{
    MDB_env *env;
    ck_assert_int_eq(mdb_env_create(&env), 0);
    ck_assert_int_eq(mdb_env_set_maxdbs(env, BS_TABLES), 0);
    ck_assert_int_eq(mdb_env_set_mapsize(env, 1 << 24), 0);
    ck_assert_int_eq(mdb_env_open(env, directory, 0, 0600), 0);
    ck_assert_int_eq(mdb_txn_begin(env, NULL, 0, txn), 0);
    return env;
}

/* LMDB takes the page size of a file that exists from its first page. */
static void make_empty_lmdb(const char *directory, uint32_t page_size)
{
    MDB_txn *txn;
    run_ok("mkdir %s", directory);
    MDB_env *env = open_lmdb(directory, &txn);
    mdb_txn_abort(txn);
    mdb_env_close(env);
    const char *path = format("%s/data.mdb", directory);
    lmdb_meta *meta = (void *)read_file(path, NULL);
    char *pages = kit_keep(calloc(LMDB_META_PAGES, page_size));
    meta->free.page_size = page_size;
    for (size_t number = 0; number < LMDB_META_PAGES; number++) {
        meta->page.number = number;
        memcpy(pages + number * page_size, meta, sizeof *meta);
    }
    write_file(path, pages, (size_t)LMDB_META_PAGES * page_size);
}

static void change_page_size(uint32_t page_size)
{
    MDB_txn *from, *to;
    run_ok("mv index old");
    make_empty_lmdb("index", page_size);
    MDB_env *old = open_lmdb("old", &from), *new = open_lmdb("index", &to);
    for (int i = 0; i < BS_TABLES; i++) {
        MDB_dbi source, copy;
        MDB_cursor *cursor;
        ck_assert_int_eq(mdb_dbi_open(from, bs_table_names[i], 0, &source), 0);
        ck_assert_int_eq(mdb_dbi_open(to, bs_table_names[i], MDB_CREATE, &copy), 0);
        ck_assert_int_eq(mdb_cursor_open(from, source, &cursor), 0);
        for (MDB_val key, value; mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0;)
            ck_assert_int_eq(mdb_put(to, copy, &key, &value, 0), 0);
    }
    mdb_txn_abort(from);
    ck_assert_int_eq(mdb_txn_commit(to), 0);
    mdb_env_close(old);
    mdb_env_close(new);
}

/* On a machine with pages of 64 KiB, LMDB's have 32 KiB. */
TEST_EACH(a_rebuild_finds_the_page_size_without_the_first_sector, 2)
{
    make_index();
    change_page_size(16384U << row);
    ASSERT_CONTAINS(run("blockstore check --deep-index").err, "the index is sound");
    run_ok("dd if=/dev/zero of=index/data.mdb bs=512 count=1 conv=notrunc && blockstore scan --rebuild");
    ck_assert_str_eq(run_ok("blockstore stats --json | jq .verified"), format("%d\n", REPLICAS - 1));
}

/* The other meta page then describes the commit before, and lists the last commit's pages as free. */
TEST_EACH(a_rebuild_keeps_the_last_commit_when_one_meta_page_is_lost, LMDB_META_PAGES)
{
    bs_store *store = store_of_b();
    for (int64_t id = 1; id <= 20; id++)
        ASSERT_OK(bs_store_put(store, NULL, &(bs_block){ .id = id }, 1, &err));
    bs_store_close(store);
    run_ok("dd if=/dev/zero of=index/data.mdb bs=%zu seek=%d count=1 conv=notrunc", PAGE, row);
    ck_assert_str_eq(run_ok("blockstore scan --rebuild --quiet && blockstore dump --json | wc -l"), "21\n");
}

TEST(a_rebuild_works_after_any_damage)
{
    make_index();
    char *whole = list_fresh("v"), kept[BS_PATH_SIZE];
    size_t size;
    const char *sound = read_file("index/data.mdb", &size);
    uint64_t seed = 99;
    for (int trial = 0; trial < 60; trial++) {
        write_damaged(sound, size, &seed);
        bs_store *store;
        bs_store_options options = { sizeof options, BS_OPEN_CHECKED, .index = "index" };
        ASSERT_OK(bs_store_rebuild(&options, kept, &err));
        ASSERT_OK(bs_store_open(&options, &store, &err));
        scan(store, "v");
        ck_assert(strcmp(list_replicas(store, BS_SOURCE_LIVE), whole) == 0);
        bs_store_close(store);
        ck_assert_int_eq(unlink(kept), 0);
    }
}

static const struct {
    const char *damage;
    int verified; /* At least this many verdicts survive. */
} wrecks[] = {
    { "truncate -s 0 data.mdb", 0 },
    { "yes | head -c 100000 > data.mdb; yes | head -c 9000 > lock.mdb; true", 0 },
    { "truncate -s 20000 data.mdb", 0 },
    { "dd if=/dev/zero of=data.mdb bs=4096 count=2 conv=notrunc", REPLICAS - 1 },
    { "LC_ALL=C sed -i 's/replicas/rep1icas/g' data.mdb", REPLICAS - 1 },
};

TEST_EACH(the_command_names_the_rebuild_which_keeps_what_it_can, COUNT(wrecks))
{
    make_index();
    char *wreck = run_ok("cd index && { %s; } && cksum < data.mdb", wrecks[row].damage);
    run_result refused = run("blockstore scan v");
    ck_assert_int_eq(refused.status, 3);
    ASSERT_CONTAINS(refused.err, "scan --rebuild");

    ASSERT_CONTAINS(run_ok("blockstore scan --rebuild v"), "399 replicas");
    ck_assert_str_eq(run_ok("cksum < index/data.mdb.old.1"), wreck);
    ck_assert_int_ge(strtol(run_ok("blockstore stats --json | jq .verified"), NULL, 10),
                     wrecks[row].verified);
    ASSERT_CONTAINS(run("blockstore check --deep-index").err, "the index is sound");
}

TEST(rebuilding_a_sound_index_loses_nothing)
{
    make_index();
    const char *everything = "blockstore dump --json && blockstore dump --gone --json";
    char *before = run_ok("%s", everything);
    ASSERT_CONTAINS(run_ok("blockstore scan --rebuild"), "0 added, 0 changed, 0 removed");
    ck_assert(strcmp(run_ok("%s", everything), before) == 0);
}

TEST(a_rebuild_is_refused_while_the_index_is_open)
{
    bs_store *store = open_store("index");
    run_result result = run("blockstore scan --rebuild");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.err, "is open");
    bs_store_close(store);
}
