/* Images that are near a limit. Those that are past one are in damage_test.c. */
#include "images.h"

/* Any path through the other snapshot would be past the limit. */
TEST(a_path_into_one_snapshot_enters_no_other)
{
    struct builder builder = small_namespace();
    add_snapshot(&builder, LOGS, 0, format("%0*d", BS_IMAGE_MAX_PATH - 1, 0));
    add_snapshot(&builder, LOGS, 1, "monday");
    add_snapshot(&builder, LOGS, 2, "tuesday");
    save_image(&builder, "image");
    bs_image *image = open_image_at("image");

    const char *paths[] = { "/logs/.snapshot/tuesday/app.log", "/logs/.snapshot/monday", "/logs/.snapshot" };
    char *entries;
    ASSERT_OK(list_entries(image, 0, paths, 2, &entries));
    ck_assert_str_eq(run_ok("cut -d' ' -f1 entries | LC_ALL=C sort"),
                     "/logs/.snapshot/monday\n/logs/.snapshot/monday/app.log\n"
                     "/logs/.snapshot/monday/open.log\n/logs/.snapshot/tuesday/app.log\n");
    ASSERT_STATUS(list_entries(image, 0, paths, 3, &entries), BS_LIMIT);
    bs_image_close(image);
}

static bs_status count_blocks(void *count, const bs_image_entry *entry, bs_error *error)
{
    (void)error;
    *(size_t *)count += entry->block_count;
    return BS_OK;
}

TEST(files_of_very_many_blocks_are_walked_between_small_ones)
{
    enum {
        FILES = 3,
        BLOCKS = 1 << 17,
        FILE_FIELD_SIZE = 4 * BLOCKS
    };
    struct builder builder = { 0 };
    add_directory(&builder, ROOT, "");
    for (int i = 1; i <= FILES; i++) {
        /* A file with the inode i, a name of one letter, and a field of blocks that have only the id 1. */
        const uint8_t start[] = { 0x08, 1,    0x10, (uint8_t)i,           0x1a, 1, (uint8_t)('a' + i),
                                  0x22, 0x80, 0x80, FILE_FIELD_SIZE >> 14 };
        bs_output record = { 0 };
        bs_write_bytes(&record, start, sizeof start);
        for (int block = 0; block < BLOCKS; block++)
            bs_write_bytes(&record, "\x32\x02\x08\x01", 4);
        add_record(&builder, INODE, record.data, record.size);
        bs_output_free(&record);
        add_file(&builder, &(struct built_file){ ROOT + i, format("small-%d", i), { { FIRST_BLOCK + i } } });
    }
    add_children(&builder, ROOT, INODES(1, 2, 3, ROOT + 1, ROOT + 2, ROOT + 3));
    save_image(&builder, "image");

    bs_image *image = open_image_at("image");
    size_t count = 0;
    ASSERT_OK(bs_image_walk(image, NULL, count_blocks, &count, &err));
    ck_assert_uint_eq(count, FILES * (BLOCKS + 1));
    bs_image_close(image);
}
