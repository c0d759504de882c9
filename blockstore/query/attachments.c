#include "index/attachment_batch.h"
#include "query/lookup_cache.h"

#include <inttypes.h>
#include <string.h>

/* Finds the pool of block `id`. Attachments are visible only while their block has a record. */
static bs_status find_pool(bs_lookup *lookup, bs_txn *txn, const char *pool, int64_t id,
                           char out[BS_NAME_SIZE])
{
    BS_TRY(bs_lookup_find(lookup, txn, BS_FIND_REPLICAS | BS_FIND_FILELESS, id, pool));
    if (lookup->found.count == 0)
        BS_TRY(bs_lookup_find(lookup, txn, BS_FIND_TOMBSTONES, id, pool));
    if (lookup->found.count == 0)
        return bs_fail(txn->err, BS_NOT_FOUND, "the index has no blk_%" PRId64, id);
    stpcpy(out, lookup->found.items[0].pool);
    BS_EACH (const bs_replica_location, location, &lookup->found)
        if (strcmp(out, location->pool) != 0)
            return bs_fail_hint(txn->err, BS_AMBIGUOUS, "name the pool",
                                "blk_%" PRId64 " is in several pools", id);
    return BS_OK;
}

bs_status bs_store_attach(bs_store *store, const char *pool, int64_t id, const bs_attachment *changes,
                          size_t count, bs_error *err)
{
    BS_REQUIRE(store, err);
    if (count > 0)
        BS_REQUIRE(changes, err);
    BS_TRY(bs_store_commit_deferred(store, err));
    bs_attachment_batch batch = { 0 };
    bs_lookup lookup = { 0 };
    char found[BS_NAME_SIZE];
    bs_txn txn;
    bs_status status = bs_attachment_batch_add(&batch, changes, count, err);
    if (status == BS_OK && (status = bs_txn_write(store->index, &txn, err)) == BS_OK) {
        status = find_pool(&lookup, &txn, pool, id, found);
        status =
            bs_txn_end(&txn, status == BS_OK ? bs_attachment_batch_store(&batch, &txn, id, found) : status);
    }
    free(lookup.found.items);
    bs_attachment_batch_clear(&batch);
    return status;
}

typedef bs_status fetch_step(bs_txn *txn, bs_stored_attachment *attachment);

/* A copy of an attachment, which outlives the transaction. */
struct fetched {
    const char *pool; /* As the caller gave it. */
    fetch_step *step;
    bs_stored_attachment stored;
    const uint8_t *bytes; /* In `small`, which saves most attachments an allocation, or else in `large`. */
    uint8_t small[256];
    bs_output large;
};

/* Leaves the buffers as they are, since zeroing them would take a tenth of a get's time. */
static void start_fetch(struct fetched *out, const char *pool, int64_t id, fetch_step *step)
{
    out->pool = pool;
    out->step = step;
    out->stored.id = id;
    out->stored.name[0] = '\0';
    out->large = (bs_output){ 0 };
}

static bs_status fetch(bs_lookup *lookup, bs_txn *txn, void *payload)
{
    struct fetched *out = payload;
    BS_TRY(find_pool(lookup, txn, out->pool, out->stored.id, out->stored.pool));
    bs_status status = out->step(txn, &out->stored);
    if (status == BS_NOT_FOUND)
        return bs_fail(txn->err, BS_NOT_FOUND, "blk_%" PRId64 " has no attachment '%s'", out->stored.id,
                       out->stored.name);
    BS_TRY(status);
    if (out->stored.size <= sizeof out->small) {
        out->bytes = memcpy(out->small, out->stored.bytes, out->stored.size);
        return BS_OK;
    }
    out->large.size = 0;
    bs_write_bytes(&out->large, out->stored.bytes, out->stored.size);
    out->bytes = out->large.data;
    return bs_output_check(&out->large, "an attachment", txn->err);
}

static bs_status decode(const bs_store *store, const struct fetched *fetched, const bs_writable_type *type,
                        bs_writable *out, bs_error *err)
{
    const bs_stored_attachment *stored = &fetched->stored;
    if (type == NULL && store->factories != NULL)
        type = bs_factories_find(store->factories, stored->class_name);
    if (type == NULL || strcmp(type->class_name, stored->class_name) != 0)
        return bs_fail(err, BS_UNSUPPORTED, "the attachment '%s' is a %s, which is not %s", stored->name,
                       stored->class_name, type != NULL ? type->class_name : "registered");

    BS_TRY(bs_writable_new(type, bs_factories_get(store->factories, type), store->conf, out, err));
    bs_input in = { .data = fetched->bytes, .size = stored->size };
    type->read(out->value, &in);
    if (in.status != BS_OK)
        bs_writable_free(out);
    return bs_input_check(&in, "an attachment", err);
}

bs_status bs_store_get_attachment(bs_store *store, const char *pool, int64_t id, const char *name,
                                  const bs_writable_type *type, bs_writable *out, bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = (bs_writable){ 0 };
    BS_REQUIRE(store, err);
    BS_REQUIRE(name, err);
    if (strlen(name) > BS_ATTACHMENT_MAX_NAME)
        return bs_fail(err, BS_NOT_FOUND, "no attachment has a name as long as '%.40s...'", name);
    struct fetched fetched;
    start_fetch(&fetched, pool, id, bs_attachment_get);
    stpcpy(fetched.stored.name, name);
    bs_status status = bs_with_lookup(store, fetch, &fetched, err);
    if (status == BS_OK)
        status = decode(store, &fetched, type, out, err);
    bs_output_free(&fetched.large);
    return status;
}

bs_status bs_store_list_attachments(bs_store *store, const char *pool, int64_t id,
                                    bs_attachment_visitor *visit, void *payload, bs_error *err)
{
    BS_REQUIRE(store, err);
    BS_REQUIRE(visit, err);
    BS_TRY(bs_store_commit_deferred(store, err));
    struct fetched next;
    start_fetch(&next, pool, id, bs_attachment_next_of_block);
    bs_status status;
    while ((status = bs_with_lookup(store, fetch, &next, err)) == BS_OK) {
        bs_raw_attachment raw = { next.stored.name, next.stored.class_name, next.bytes, next.stored.size };
        if ((status = visit(payload, &raw, err)) != BS_OK)
            break;
    }
    bs_output_free(&next.large);
    return status == BS_END ? BS_OK : status;
}
