/* Records the damage that a reader meets, so that checks, statistics and the metrics show it before the scrub
 * gets there. The verdict names only the chunk at which the read failed. */
#include "base/clock.h"
#include "core/reconcile.h"
#include "query/get.h"
#include "read/reader.h"

#include <inttypes.h>
#include <stdio.h>

struct verdict {
    uint32_t directory;
    bs_block block;
    bs_read_result result;
};

/* The verdict is about the files that were read, so it is dropped if the record describes others. */
static bs_status store_verdict(bs_reconciler *reconciler, void *payload)
{
    const struct verdict *verdict = payload;
    bs_directory directory;
    bs_record old, new;
    BS_TRY(bs_directory_get(reconciler->txn, verdict->directory, &directory));
    BS_TRY(bs_replica_get(reconciler->txn, verdict->block.id, directory.number, &old));
    if (old.state != BS_STATE_FINALIZED || old.block.genstamp != verdict->block.genstamp ||
        old.block.length != verdict->block.length ||
        (old.identity.inode != 0 && old.identity.inode != verdict->result.identity.inode))
        return BS_OK;
    new = old;
    bs_history_read(&new, &verdict->result, false);
    BS_TRY(bs_replica_replace(reconciler->txn, &directory, &old, &new));
    return bs_directory_put(reconciler->txn, &directory);
}

static bs_read_result describe(const bs_pair *pair, int64_t offset, const bs_error *cause)
{
    bs_read_result result = { .started_ms = bs_clock_wall_ms(),
                              .length = pair->length,
                              .identity = pair->data_identity,
                              .meta_identity = bs_file_identity_hash(pair->meta_identity),
                              .has_crcs = pair->header.type != BS_CHECKSUM_NULL,
                              .prefix_length = -1 };
    int64_t chunk = offset / pair->header.chunk_size;
    if (cause->status == BS_CORRUPT) {
        result.fault = (bs_fault){ BS_PROBLEM_CORRUPT, chunk * pair->header.chunk_size };
        snprintf(result.fault.detail, sizeof result.fault.detail,
                 "expected the chunk at byte %" PRId64
                 " to pass its %s, found that it failed when it was served",
                 result.fault.offset, bs_checksum_name(pair->header.type));
    } else {
        bool is_in_meta = result.has_crcs &&
                          bs_pair_read_crcs(pair, chunk, &(uint32_t){ 0 }, &(size_t){ 1 }, NULL) != BS_OK;
        result.read_error = (bs_read_error){ cause->errnum, is_in_meta, offset };
    }
    return result;
}

/* Every read fails on a file system that has shut down, which says nothing about a single replica. */
static void record_on(const bs_reader *reader, const bs_replica *replica, int64_t offset,
                      const bs_error *cause)
{
    const bs_volume_info *volume = replica->place->volume;
    if (bs_verdict_is_bad(replica->verdict) ||
        bs_path_within(reader->data_path, replica->place->path) == NULL ||
        (cause->status != BS_CORRUPT &&
         bs_volume_check_present(volume->path, volume->storage_id, NULL) != BS_OK))
        return;
    struct verdict verdict = { replica->place->number,
                               { reader->id, reader->pair.length, reader->genstamp },
                               describe(&reader->pair, offset, cause) };
    bs_reconciler_run(reader->store->index, store_verdict, &verdict, NULL);
}

void bs_reader_record_verdict(bs_reader *reader, int64_t offset, const bs_error *cause)
{
    bs_store *store = reader->store;
    bs_replica *replica = NULL;
    if (store == NULL || (cause->status != BS_CORRUPT && !bs_is_media_error(cause->errnum)) ||
        bs_store_check_caller(store, NULL) != BS_OK)
        return;
    pthread_mutex_lock(&store->close_lock);
    if (!store->is_closed && bs_store_commit_deferred(store, NULL) == BS_OK &&
        bs_get_recorded(store, reader->pool, reader->id, &replica, &(int64_t){ 0 }, NULL) == BS_OK)
        record_on(reader, replica, offset, cause);
    bs_replica_free(replica);
    pthread_mutex_unlock(&store->close_lock);
}
