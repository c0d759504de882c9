/* Records with no files. Those of one pool belong to a directory record of volume 0, so they are stored,
 * counted, exported and salvaged as replicas are. A look-up gives them only under BS_FIND_FILELESS, which
 * keeps them from scans, checks and the write path. */
#include "core/store.h"
#include "index/attachments.h"
#include "index/lookup.h"
#include "index/replicas.h"

#include <inttypes.h>
#include <string.h>

static bs_status check_pool(const char *pool, bs_error *err)
{
    return pool == NULL || strlen(pool) < BS_NAME_SIZE
               ? BS_OK
               : bs_fail(err, BS_LIMIT, "the pool '%.40s...' has more than %d bytes", pool, BS_NAME_SIZE - 1);
}

static bs_status find_or_add_directory(bs_txn *txn, const char *pool, bs_directory *out)
{
    bs_status status = bs_directory_find(txn, 0, pool, out);
    if (status != BS_NOT_FOUND)
        return status;
    *out = (bs_directory){ .state = BS_STATE_FINALIZED };
    stpcpy(out->pool, pool);
    stpcpy(out->path, pool);
    return bs_directory_add(txn, out);
}

static bs_status put_all(bs_txn *txn, const char *pool, const bs_block *blocks, size_t count)
{
    bs_directory directory;
    BS_TRY(find_or_add_directory(txn, pool, &directory));
    bs_record old, new = { .directory = directory.number, .state = BS_STATE_FINALIZED };
    for (const bs_block *block = blocks; block < blocks + count; block++) {
        if (block->length < 0)
            return bs_fail(txn->err, BS_INVALID, "blk_%" PRId64 " has the negative length %" PRId64,
                           block->id, block->length);
        bs_status found = bs_replica_get(txn, block->id, directory.number, &old);
        if (found != BS_OK && found != BS_NOT_FOUND)
            return found;
        if (found == BS_OK && old.block.genstamp > block->genstamp)
            return bs_fail_hint(txn->err, BS_STALE_STAMP, "to go back, delete the record first",
                                "blk_%" PRId64 " is stored with the generation stamp %" PRId64
                                ", which is higher than %" PRId64,
                                block->id, old.block.genstamp, block->genstamp);
        new.block = *block;
        BS_TRY(bs_replica_replace(txn, &directory, found == BS_OK ? &old : NULL, &new));
    }
    return bs_directory_put(txn, &directory);
}

bs_status bs_store_put(bs_store *store, const char *pool, const bs_block *blocks, size_t count, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    BS_TRY(check_pool(pool, err));
    if (count == 0)
        return BS_OK;
    BS_REQUIRE(blocks, err);
    BS_TRY(bs_store_commit_deferred(store, err));
    bs_txn txn;
    BS_TRY(bs_txn_write(store->index, &txn, err));
    return bs_txn_end(&txn, put_all(&txn, pool != NULL ? pool : "", blocks, count));
}

/* Sets *out to the record with no files among `found`, or to NULL if nothing was found. */
static bs_status choose_fileless(const bs_replica_locations *found, int64_t id,
                                 const bs_replica_location **out, bs_error *err)
{
    *out = NULL;
    BS_EACH (const bs_replica_location, location, found) {
        if (location->volume != &bs_no_volume)
            continue;
        if (*out != NULL)
            return bs_fail_hint(err, BS_AMBIGUOUS, "name the pool", "blk_%" PRId64 " is in several pools",
                                id);
        *out = location;
    }
    return *out != NULL || found->count == 0
               ? BS_OK
               : bs_fail_hint(err, BS_WRONG_STATE, "remove it with bs_store_remove()",
                              "blk_%" PRId64 " is a replica with files", id);
}

static bs_status delete_one(bs_lookup *lookup, bs_txn *txn, const char *pool, int64_t id)
{
    const bs_replica_location *doomed;
    BS_TRY(bs_lookup_find(lookup, txn, BS_FIND_FILELESS | BS_FIND_REPLICAS, id, pool));
    BS_TRY(choose_fileless(&lookup->found, id, &doomed, txn->err));
    if (doomed == NULL)
        return BS_OK;

    bs_directory directory;
    BS_TRY(bs_directory_require(txn, doomed->record.directory, &directory));
    BS_TRY(bs_replica_replace(txn, &directory, &doomed->record, NULL));
    BS_TRY(bs_directory_put(txn, &directory));
    if (txn->header.summary[BS_TABLE_ATTACHMENTS].count == 0)
        return BS_OK;
    BS_TRY(bs_lookup_find(lookup, txn, BS_FIND_REPLICAS | BS_FIND_TOMBSTONES, id, directory.pool));
    return lookup->found.count == 0 ? bs_attachments_drop(txn, id, directory.pool) : BS_OK;
}

bs_status bs_store_delete(bs_store *store, const char *pool, const int64_t *ids, size_t count, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    BS_TRY(check_pool(pool, err));
    if (count == 0)
        return BS_OK;
    BS_REQUIRE(ids, err);
    BS_TRY(bs_store_commit_deferred(store, err));
    bs_txn txn;
    BS_TRY(bs_txn_write(store->index, &txn, err));
    bs_lookup lookup = { 0 };
    bs_status status = BS_OK;
    for (size_t i = 0; i < count && status == BS_OK; i++)
        status = delete_one(&lookup, &txn, pool, ids[i]);
    free(lookup.found.items);
    return bs_txn_end(&txn, status);
}
