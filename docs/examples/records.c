/* Stores, gets, lists and deletes Blocks, with no volume and no files. */
#include <blockstore/blockstore.h>
#include <stdio.h>

int main(void)
{
    bs_store_options options = { sizeof options, BS_OPEN_CREATE, .index = "index" };
    bs_block blocks[] = { { .id = 1, .length = 512, .genstamp = 1001 }, { 2, 4096, 1002 } };
    bs_store *store = NULL;
    bs_replica *found = NULL;
    bs_cursor *cursor = NULL;
    bs_error err;
    bool failed = bs_store_open(&options, &store, &err) || bs_store_put(store, NULL, blocks, 2, &err) ||
                  bs_store_get(store, NULL, 2, &found, &err) || bs_store_list(store, NULL, &cursor, &err);
    bs_status listed = BS_OK;
    for (const bs_replica *each; !failed && (listed = bs_cursor_next(cursor, &each, &err)) == BS_OK;)
        printf("listed blk_%lld\n", (long long)each->block->id);
    failed = listed != BS_END || bs_store_delete(store, NULL, (int64_t[]){ 1, 2 }, 2, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        printf("got %lld bytes\n", (long long)found->block->length);
    bs_replica_free(found);
    bs_cursor_close(cursor);
    bs_store_close(store);
    return failed;
}
