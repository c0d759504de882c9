#include "kit/kit.h"

#include <inttypes.h>

static const struct {
    const char *name;
    bs_file_kind kind;
    int64_t id, genstamp;
} file_names[] = {
    { "blk_1073741825", BS_FILE_DATA, 1073741825 },
    { "blk_0", BS_FILE_DATA, 0 },
    { "blk_-9223372036854775808", BS_FILE_DATA, INT64_MIN },
    { "blk_-7_1001.meta", BS_FILE_META, -7, 1001 },
    { "blk_9223372036854775807_9223372036854775807.meta", BS_FILE_META, INT64_MAX, INT64_MAX },
    { "blk_7.meta", BS_FILE_STAMPLESS_META, 7 },
    { "blk_9223372036854775808" },
    { "blk_-9223372036854775809" },
    { "blk_7_9223372036854775808.meta" },
    { "blk_07" },
    { "blk_-0" },
    { "blk_+7" },
    { "blk_7_01.meta" },
    { "blk_7_-1.meta" },
    { "blk_7_.meta" },
    { "blk_7_1001" },
    { "blk_7_1001.meta.tmp" },
    { "blk_7.unlinked" },
    { "blk_7 " },
    { "BLK_7" },
    { "blk_" },
    { "" },
};

TEST_EACH(a_file_name_gives_its_kind_id_and_genstamp, COUNT(file_names))
{
    bs_block block;
    ck_assert_int_eq(bs_block_parse_file_name(file_names[row].name, &block), file_names[row].kind);
    if (file_names[row].kind != BS_FILE_OTHER)
        ck_assert(block.id == file_names[row].id && block.genstamp == file_names[row].genstamp);
}

TEST(names_are_made_as_printf_would_and_parse_back)
{
    uint64_t seed = 2;
    for (int i = 0; i < 1000; i++) {
        bs_block block = { .id = INT64_MIN }, parsed;
        if (i > 0)
            block.id = (int64_t)random_next(&seed) / (INT64_C(1) << i % 63);
        block.genstamp = (int64_t)random_below(&seed, UINT64_C(1) << i % 64);
        char name[BS_BLOCK_NAME_SIZE];
        const char *text = format("blk_%" PRId64 "_%" PRId64, block.id, block.genstamp);
        ck_assert_str_eq(bs_block_data_name(block.id, name), format("blk_%" PRId64, block.id));
        ck_assert_str_eq(bs_block_text(&block, name), text);
        ck_assert_str_eq(bs_block_meta_name(&block, name), format("%s.meta", text));
        ck_assert_int_eq(bs_block_parse_file_name(name, &parsed), BS_FILE_META);
        ck_assert(parsed.id == block.id && parsed.genstamp == block.genstamp);
    }
}

static const char *describe(const bs_block_ref *ref)
{
    return format("%s/%" PRId64 "/%s", ref->pool, ref->id,
                  ref->has_genstamp ? format("%" PRId64, ref->genstamp) : "");
}

#define POOL "BP-1-10.0.0.1-1500000000000"

static const struct {
    const char *text, *parsed;
} refs[] = {
    { "1073741825", "/1073741825/" },
    { "-7", "/-7/" },
    { "blk_-7", "/-7/" },
    { "blk_7_0", "/7/0" },
    { "blk_7_1001.meta", "/7/1001" },
    { POOL ":blk_7_1001", POOL "/7/1001" },
    { "BP-1-fe80:0:0:1-2:blk_7", "BP-1-fe80:0:0:1-2/7/" },
    { "records:blk_7", "records/7/" },
    { "blk_7_1001,", "/7/1001" },
    { "(blk_7_1001.meta).", "/7/1001" },
    { " \"" POOL ":blk_7\":\r", POOL "/7/" },
    { "[1073741825,", "/1073741825/" },
    { "Block ID: 7", "/7/" },
    { "\"blockId\":-7,", "/-7/" },
    { "<BLOCK_ID>7</BLOCK_ID>", "/7/" },
    { "<id>1073741825</id>", "/1073741825/" },
    { "blockid: " POOL ":blk_7_1001", POOL "/7/1001" },
    { "CORRUPT blockpool " POOL " block blk_7", POOL "/7/" },
    { "7_" POOL, POOL "/7/" },
    { "blk_10737..." },
    { "blk_10737 41825" },
    { "blk_10737,41825" },
    { "blk_10737l1825" },
    { "blk_7_1001x" },
    { "blk_7_1001.met" },
    { "blk_7 blk_8" },
    { "bblk_7" },
    { "1,073,741,825" },
    { "1073741825.." },
    { "Block ID: 7.5" },
    { "<id>16386</id>" },
    { POOL ";blk_7" },
    { "Receiving " POOL ":7_1001" },
    { "" },
    { "blk_" },
    { "blk_7_" },
    { "7x" },
    { "1.5" },
    { "9223372036854775808" },
    { POOL ":" },
};

TEST_EACH(a_block_is_read_as_people_write_it, COUNT(refs))
{
    bs_block_ref ref;
    ASSERT_STATUS(bs_block_ref_parse(refs[row].text, &ref, &err),
                  refs[row].parsed != NULL ? BS_OK : BS_INVALID);
    if (refs[row].parsed != NULL)
        ck_assert_str_eq(describe(&ref), refs[row].parsed);
    else
        ASSERT_CONTAINS(err.message, format("'%s'", refs[row].text));
}

TEST(a_pool_name_that_does_not_fit_is_refused)
{
    bs_block_ref ref;
    ASSERT_OK(bs_block_ref_parse(format("%0255d:7", 0), &ref, &err));
    ASSERT_STATUS(bs_block_ref_parse(format("%0256d:7", 0), &ref, &err), BS_INVALID);
}

static const struct {
    const char *line, *found;
} log_lines[] = {
    { "INFO DataNode: Receiving " POOL ":blk_7_1001 src: /10.0.0.2:50010", POOL "/7/1001 " },
    { "0. " POOL ":blk_-9223372036854775792_1002 len=5 Live_repl=3\r", POOL "/-9223372036854775792/1002 " },
    { "blockid: " POOL ":blk_7_1001, duration(ns): 5", POOL "/7/1001 " },
    { "ask to delete [blk_1_5, blk_-2_6]", "/1/5 /-2/6 " },
    { "/data/current/finalized/blk_7_1001.meta", "/7/1001 " },
    { "CORRUPT block:blk_7.", "/7/ " },
    { "blk_ blk_x blk_99999999999999999999 blk_8", "/8/ " },
    { "/a: CORRUPT blockpool " POOL " block blk_7", POOL "/7/ " },
    { "Deleted " POOL " blk_7_1001 URI file:/d/current/" POOL "/current/finalized/blk_7",
      POOL "/7/1001 " POOL "/7/ " },
    { "Removed block 1073741825 from memory with missing block file", "/1073741825/ " },
    { "Block information -- Block 0, avg. block size 1342177280 B", "" },
    { "Block with id 7, pool " POOL " does not need to be uncached", POOL "/7/ " },
    { "ShortCircuitReplica{key=7_" POOL ", x} failed to load -8_" POOL ".", POOL "/7/ " POOL "/-8/ " },
    { "{\"block\":{\"blockId\":7,\"blockPoolId\":\"" POOL "\",\"generationStamp\":1001}", POOL "/7/ " },
    { "<inode><id>16386</id><blocks><block><id>7</id><genstamp>1001</genstamp></block>", "/7/ " },
    { "<lastAllocatedBlockId>1073741830</lastAllocatedBlockId><BLOCK_ID>7</BLOCK_ID>", "/7/ " },
    { "blk_10737l1825, blockId=1.07E9, blk_7_1001src", "/7/1001 " },
    { "no blocks here: 1073741825", "" },
};

TEST_EACH(every_block_in_a_log_line_is_found, COUNT(log_lines))
{
    bs_block_ref ref;
    const char *found = "";
    for (const char *rest = log_lines[row].line; (rest = bs_block_ref_find(rest, &ref)) != NULL;)
        found = format("%s%s ", found, describe(&ref));
    ck_assert_str_eq(found, log_lines[row].found);
}
