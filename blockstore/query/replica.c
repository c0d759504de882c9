#include "query/replica.h"

#include "base/clock.h"
#include "core/reconcile.h"

#include <string.h>

struct replica_with_parts {
    bs_replica replica;
    bs_writable block;
    bs_place place;
    bs_volume_info volume;
    char texts[];
};

bool bs_replica_has_files(const bs_replica *replica)
{
    return replica->place->path[0] != '\0';
}

char *bs_replica_meta_name(const bs_replica *replica, char out[BS_BLOCK_NAME_SIZE])
{
    bs_block_file file = { replica->block->id, replica->block->genstamp, replica->meta };
    return replica->meta != BS_FILE_OTHER ? bs_block_file_name(&file, out) : NULL;
}

bs_status bs_store_new_block(const bs_store *store, bs_writable *out, bs_error *err)
{
    return bs_writable_new(&bs_block_type, bs_factories_get(store->factories, &bs_block_type), store->conf,
                           out, err);
}

void bs_replica_fill(bs_replica *out, const bs_record *record, bs_block *block, const bs_place *place)
{
    *block = record->block;
    *out = (bs_replica){
        .block = block,
        .place = place,
        .state = record->state,
        .meta = record->meta,
        .verdict = bs_record_verdict(record),
        .verified_ms = record->has_history ? record->history.verified_ms : 0,
        .gone_ms = record->gone_ms,
        .is_changed = record->has_history && record->history.changed,
        .modified_ms = record->identity.modified_ms,
        .denial = bs_record_denial(record),
    };
    out->has_digest = out->verified_ms != 0 && record->history.has_digest && !record->history.is_rewritten;
    if (out->has_digest)
        memcpy(out->digest, record->history.digest, sizeof out->digest);
    out->has_signature = record->has_history && record->history.has_parity_signature;
    if (out->has_signature)
        memcpy(out->signature, record->history.parity_signature, sizeof out->signature);
}

/* Skips the unused ends of the strings, which are most of the struct. */
void bs_volume_info_copy(bs_volume_info *to, const bs_volume_info *from)
{
    memcpy(to, from, offsetof(bs_volume_info, storage_id));
    stpcpy(to->storage_id, from->storage_id);
    stpcpy(to->node, from->node);
    stpcpy(to->path, from->path);
}

bs_status bs_replica_new(const bs_store *store, const bs_replica_location *location, bs_replica **out,
                         bs_error *err)
{
    char path[PATH_MAX];
    size_t path_size = strlen(bs_location_path(location, path)) + 1, pool_size = strlen(location->pool) + 1;
    struct replica_with_parts *whole = malloc(sizeof *whole + path_size + pool_size);
    bs_status status = whole != NULL ? bs_store_new_block(store, &whole->block, err) : bs_fail_memory(err);
    *out = NULL;
    if (status != BS_OK) {
        free(whole);
        return status;
    }
    bs_volume_info_copy(&whole->volume, location->volume);
    whole->place = (bs_place){
        .number = location->record.directory,
        .volume = &whole->volume,
        .pool = pool_size > 1 ? memcpy(whole->texts + path_size, location->pool, pool_size) : NULL,
        .path = memcpy(whole->texts, path, path_size),
    };
    bs_replica_fill(&whole->replica, &location->record, whole->block.value, &whole->place);
    *out = &whole->replica;
    return BS_OK;
}

void bs_replica_free(bs_replica *replica)
{
    if (replica != NULL)
        bs_writable_free(&((struct replica_with_parts *)replica)->block);
    free(replica);
}

bool bs_tombstone_is_visible(const bs_record *tombstone, const bs_volume_info *volume)
{
    return !tombstone->is_hidden &&
           (volume->created_here || tombstone->gone_ms >= bs_clock_wall_ms() - BS_TOMBSTONE_MS);
}
