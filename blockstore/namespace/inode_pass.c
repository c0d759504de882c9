/* Reading and decoding take about as long as what a caller does with the inodes, so they have a thread of
 * their own. It fills a ring of batches, and the calling thread empties them in turn. Each waits when it has
 * caught up with the other, until the ring is half full. The last batch carries the reader's status, so a
 * failure is given after all the inodes before it. A caller that stops early tells the reader, which ends
 * with the batch that it is on. */
#include "namespace/inode_pass.h"

#include "base/thread.h"

#include <string.h>

enum {
    BATCHES = 32,
    WAKING_COUNT = BATCHES / 2, /* Of full batches. Waking the other thread for each would cost more. */
    BATCH_INODES = 512,
    BATCH_MEMORY = 1 << 20,         /* Ends a batch early. */
    LARGE_BATCH = 4 * BATCH_MEMORY, /* It has a file of very many blocks. The ring holds only one such. */
};

struct batch {
    bs_inode inodes[BATCH_INODES];
    size_t count;
    bs_arena arena;
};

struct pass {
    const bs_image *image;
    struct batch batches[BATCHES];
    bs_status status; /* The reader's. */
    bs_error err;

    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    size_t filled, emptied; /* Each is written by one thread only. */
    bool has_reader_ended, has_caller_stopped;
};

/* Passes the batch on, and waits until the next one is free or, after a large one, until all are. */
static bs_status finish_batch(struct pass *pass, bool is_last, bool is_large)
{
    pthread_mutex_lock(&pass->mutex);
    pass->filled++;
    pass->has_reader_ended = is_last;
    if (is_last || is_large || pass->filled - pass->emptied == WAKING_COUNT)
        pthread_cond_signal(&pass->has_changed);
    while (!is_last && pass->filled - pass->emptied >= (is_large ? 1 : BATCHES) && !pass->has_caller_stopped)
        pthread_cond_wait(&pass->has_changed, &pass->mutex);
    bool has_stopped = pass->has_caller_stopped;
    pthread_mutex_unlock(&pass->mutex);
    return has_stopped ? BS_CANCELLED : BS_OK;
}

static bs_status read_batch(void *payload, bs_records *records, bs_error *err)
{
    struct pass *pass = payload;
    struct batch *batch = &pass->batches[pass->filled % BATCHES];
    /* The other core has these bytes in its cache. One sweep takes them back faster than a miss for each. */
    memset(batch->inodes, 0, batch->count * sizeof *batch->inodes);
    batch->count = 0;
    bs_arena_reset(&batch->arena);
    if (records->count == 0) {
        BsFsimage__InodeHeader *header;
        BS_TRY(BS_REQUIRE_RECORD(records, inode_header, &header, err));
    }
    for (; batch->count < BATCH_INODES && batch->arena.total < BATCH_MEMORY; batch->count++) {
        BsFsimage__Inode *record;
        BS_TRY(BS_NEXT_RECORD(records, inode, &record, err));
        BS_TRY(bs_inode_decode(pass->image, record, &batch->arena, &batch->inodes[batch->count], err));
    }
    bool is_large = batch->arena.total > LARGE_BATCH;
    BS_TRY(finish_batch(pass, false, is_large));
    if (is_large)
        bs_arena_free(&batch->arena);
    return BS_OK;
}

static void *run_reader(void *argument)
{
    struct pass *pass = argument;
    pass->status = bs_container_read(&pass->image->container, BS_SECTION_INODE, read_batch, pass, &pass->err);
    finish_batch(pass, true, false);
    return NULL;
}

/* Gives `done` back, unless that is NULL, and waits for the next batch. NULL after the last one. */
static const struct batch *next_batch(struct pass *pass, const struct batch *done)
{
    pthread_mutex_lock(&pass->mutex);
    pass->emptied += done != NULL;
    if (pass->filled - pass->emptied == WAKING_COUNT || pass->filled == pass->emptied)
        pthread_cond_signal(&pass->has_changed);
    while (pass->emptied == pass->filled && !pass->has_reader_ended)
        pthread_cond_wait(&pass->has_changed, &pass->mutex);
    const struct batch *batch = pass->emptied < pass->filled ? &pass->batches[pass->emptied % BATCHES] : NULL;
    pthread_mutex_unlock(&pass->mutex);
    return batch;
}

static void stop_reader(struct pass *pass, pthread_t reader)
{
    pthread_mutex_lock(&pass->mutex);
    pass->has_caller_stopped = true;
    pthread_cond_signal(&pass->has_changed);
    pthread_mutex_unlock(&pass->mutex);
    pthread_join(reader, NULL);
}

static bs_status visit_batches(struct pass *pass, const bs_id_map *searched, bs_inode_fn *visit,
                               void *payload, bs_error *err)
{
    for (const struct batch *batch = NULL; (batch = next_batch(pass, batch)) != NULL;) {
        for (size_t i = 0, ahead = 0; i < batch->count; i++) {
            for (; searched != NULL && ahead < BS_MIN(i + BS_PREFETCH_DISTANCE, batch->count); ahead++)
                bs_id_map_prefetch(searched, batch->inodes[ahead].live.inode);
            BS_TRY(visit(payload, &batch->inodes[i], err));
        }
    }
    return pass->status == BS_OK ? BS_OK : bs_fail_with(err, &pass->err);
}

bs_status bs_each_inode(const bs_image *image, const bs_id_map *searched, bs_inode_fn *visit, void *payload,
                        bs_error *err)
{
    struct pass *pass = calloc(1, sizeof *pass);
    if (pass == NULL)
        return bs_fail_memory(err);
    pass->image = image;
    pthread_mutex_init(&pass->mutex, NULL);
    pthread_cond_init(&pass->has_changed, NULL);

    pthread_t reader;
    int errnum = bs_thread_start(&reader, run_reader, pass);
    bs_status status = errnum == 0 ? visit_batches(pass, searched, visit, payload, err)
                                   : bs_fail_errno(err, errnum, "cannot start a thread");
    if (errnum == 0)
        stop_reader(pass, reader);
    for (size_t i = 0; i < BATCHES; i++)
        bs_arena_free(&pass->batches[i].arena);
    pthread_cond_destroy(&pass->has_changed);
    pthread_mutex_destroy(&pass->mutex);
    free(pass);
    return status;
}
