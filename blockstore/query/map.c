/* Runs a mapper over the index, with a context that feeds it from a cursor. */
#include <blockstore/mappers.h>

#include "base/options.h"
#include "map/progress.h"
#include "query/replica.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Holds the Block and the place of one thread's replica, because the cursor reuses its own. */
struct thread_buffer {
    struct thread_buffer *next;
    pthread_t thread;
    bs_writable block;
    bs_place place;
    char pool[BS_NAME_SIZE], path[BS_PATH_SIZE];
};

struct mapping {
    bs_map_context context;
    bs_progress_context progress; /* Wraps `context`. */
    bs_store *store;
    bs_map_options options;
    pthread_mutex_t input_lock; /* Guards the next two. */
    bs_cursor *cursor;
    struct thread_buffer *buffers;
    pthread_mutex_t callback_lock;
    _Atomic int64_t unreadable;
    atomic_bool cannot_count;
    bs_error count_failure; /* Written by the thread that set `cannot_count`. */
};

static bs_status find_buffer(struct mapping *mapping, struct thread_buffer **out, bs_error *err)
{
    for (*out = mapping->buffers; *out != NULL; *out = (*out)->next)
        if (pthread_equal((*out)->thread, pthread_self()))
            return BS_OK;
    struct thread_buffer *buffer = calloc(1, sizeof *buffer);
    if (buffer == NULL)
        return bs_fail_memory(err);
    buffer->thread = pthread_self();
    buffer->next = mapping->buffers;
    *out = mapping->buffers = buffer;
    return bs_store_new_block(mapping->store, &buffer->block, err);
}

static void copy_place(struct thread_buffer *buffer, const bs_place *place)
{
    snprintf(buffer->path, sizeof buffer->path, "%s", place->path);
    snprintf(buffer->pool, sizeof buffer->pool, "%s", place->pool != NULL ? place->pool : "");
    buffer->place =
        (bs_place){ place->number, place->volume, place->pool != NULL ? buffer->pool : NULL, buffer->path };
}

static bs_status copy_next_replica(struct mapping *mapping, bs_replica *out, bs_error *err)
{
    const bs_replica *lent;
    struct thread_buffer *buffer;
    BS_TRY(bs_cursor_next(mapping->cursor, &lent, err));
    BS_TRY(find_buffer(mapping, &buffer, err));
    if (buffer->place.number != lent->place->number)
        copy_place(buffer, lent->place);
    *(bs_block *)buffer->block.value = *lent->block;
    *out = *lent;
    out->block = buffer->block.value;
    out->place = &buffer->place;
    return BS_OK;
}

static bs_status next_replica(bs_map_context *context, void *replica, bs_error *err)
{
    struct mapping *mapping = (struct mapping *)context;
    pthread_mutex_lock(&mapping->input_lock);
    bs_status status = copy_next_replica(mapping, replica, err);
    pthread_mutex_unlock(&mapping->input_lock);
    if (status == BS_OK)
        bs_map_count(&mapping->progress.context, BS_COUNTER_INPUT, 1);
    return status;
}

static bs_status emit(bs_map_context *context, const void *output, bs_error *err)
{
    struct mapping *mapping = (struct mapping *)context;
    bs_map_count(context, BS_COUNTER_OUTPUT, 1);
    if (mapping->options.on_output == NULL)
        return BS_OK;
    pthread_mutex_lock(&mapping->callback_lock);
    bs_status status = mapping->options.on_output(mapping->options.payload, output, err);
    pthread_mutex_unlock(&mapping->callback_lock);
    return status;
}

static bool show_progress(void *payload, const bs_progress *progress)
{
    struct mapping *mapping = payload;
    if (mapping->options.on_progress == NULL)
        return true;
    pthread_mutex_lock(&mapping->callback_lock);
    bool go_on = mapping->options.on_progress(mapping->options.payload, progress);
    pthread_mutex_unlock(&mapping->callback_lock);
    return go_on;
}

/* bs_map_count() cannot return an error, so a count that cannot be stored cancels the run. */
static void count(bs_map_context *context, const char *counter, int64_t amount)
{
    struct mapping *mapping = (struct mapping *)context;
    bs_counters *counters = mapping->options.counters;
    bs_error err;
    if (strcmp(counter, BS_COUNTER_UNREADABLE) == 0)
        mapping->unreadable += amount;
    if (counters != NULL && bs_counters_add(counters, counter, amount, &err) != BS_OK &&
        !atomic_exchange(&mapping->cannot_count, true))
        mapping->count_failure = err;
}

static bool is_cancelled(bs_map_context *context)
{
    return ((struct mapping *)context)->cannot_count;
}

static bs_status run(struct mapping *mapping, const bs_mapper *mapper, bs_error *err)
{
    const bs_map_options *options = &mapping->options;
    const bs_store *store = mapping->store;
    mapping->context = (bs_map_context){
        .conf = store->conf,
        .payload = options->payload,
        .item_size = sizeof(bs_replica),
        .next = next_replica,
        .emit = emit,
        .count = count,
        .cancelled = is_cancelled,
    };
    bs_map_context *context = bs_progress_wrap(&mapping->progress, &mapping->context, BS_COUNTER_INPUT,
                                               (bs_progress){ 0 }, show_progress, mapping);
    bs_status status =
        bs_map_run(mapper, context, options->threads != 0 ? options->threads : bs_store_threads(store), err);
    if (mapping->cannot_count && (status == BS_OK || status == BS_CANCELLED))
        return bs_fail_with(err, &mapping->count_failure);
    int64_t unreadable = mapping->unreadable;
    if (status == BS_OK && unreadable > 0)
        return bs_fail(err, BS_INCOMPLETE, "the result is incomplete: %" PRId64 " %s could not be read",
                       unreadable, unreadable == 1 ? "replica" : "replicas");
    return status;
}

bs_status bs_store_map(bs_store *store, const bs_mapper *mapper, const bs_map_options *options, bs_error *err)
{
    BS_REQUIRE(store, err);
    struct mapping mapping = {
        .store = store,
        .input_lock = PTHREAD_MUTEX_INITIALIZER,
        .callback_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    BS_TRY(bs_options_copy(&mapping.options, sizeof mapping.options, options, err));
    BS_TRY(bs_store_list(store, mapping.options.query, &mapping.cursor, err));
    bs_status status = run(&mapping, mapper != NULL ? mapper : &(bs_mapper){ 0 }, err);

    for (struct thread_buffer *buffer = mapping.buffers, *next; buffer != NULL; buffer = next) {
        next = buffer->next;
        bs_writable_free(&buffer->block);
        free(buffer);
    }
    bs_cursor_close(mapping.cursor);
    pthread_mutex_destroy(&mapping.input_lock);
    pthread_mutex_destroy(&mapping.callback_lock);
    return status;
}
