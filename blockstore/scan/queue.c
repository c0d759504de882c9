#include "scan/queue.h"

#include <stdio.h>
#include <string.h>

static bool precedes(bs_queued_dir left, bs_queued_dir right)
{
    return strverscmp(left.path, right.path) < 0;
}

/* Inserts `new` into the heap, whose last slot must be vacant. */
static void sift_in(bs_scan_queue *queue, bs_queued_dir new)
{
    bs_queued_dir *heap = queue->heap.items;
    size_t at = queue->heap.count - 1;
    for (; at > 0 && precedes(new, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = new;
}

static bs_queued_dir pop_first(bs_scan_queue *queue)
{
    bs_queued_dir *heap = queue->heap.items, first = heap[0], last = heap[--queue->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->heap.count; at = child) {
        child += child + 1 < queue->heap.count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

bs_status bs_scan_queue_add(bs_scan_queue *queue, const char *path, bool even_if_known, bs_error *err)
{
    bs_scheduler *scheduler = queue->base.scheduler;
    char *copy = strdup(path);
    pthread_mutex_lock(&scheduler->lock);
    bool has_room = copy != NULL && BS_PUSH(&queue->heap) != NULL;
    if (has_room)
        sift_in(queue, (bs_queued_dir){ copy, even_if_known });
    bs_scheduler_wake(&queue->base);
    pthread_mutex_unlock(&scheduler->lock);
    if (has_room)
        return BS_OK;
    free(copy);
    return bs_fail_memory(err);
}

/* Known directories come from the index and not from listings, so that a vanished one is visited too. So this
 * gives BS_END for one that the walk of the index will yield. */
static bs_status look_up(const bs_scan_queue *queue, bs_txn *txn, bs_queued_dir queued, bs_directory *out)
{
    uint32_t volume = queue->base.volume->number;
    bs_status status = bs_directory_find(txn, volume, queued.path, out);
    if (status == BS_NOT_FOUND) {
        *out = (bs_directory){ .volume = volume };
        snprintf(out->path, sizeof out->path, "%s", queued.path);
        return BS_OK;
    }
    return status != BS_OK || queued.even_if_known || out->number > queue->last_known ? status : BS_END;
}

static bs_status next_from_heap(bs_scan_queue *queue, bs_txn *txn, bs_directory *out)
{
    bs_status status = BS_END;
    while (status == BS_END && queue->heap.count > 0) {
        bs_queued_dir queued = pop_first(queue);
        status = look_up(queue, txn, queued, out);
        free(queued.path);
    }
    return status;
}

static bs_status next_known(const bs_scan_queue *queue, bs_txn *txn, bs_directory *position)
{
    do
        BS_TRY(bs_directory_next_in(txn, queue->base.volume->number, position));
    while (position->number > queue->last_known);
    return BS_OK;
}

static bs_status add_to_prefetch(bs_scan_queue *queue, const bs_directory *directory, bs_error *err)
{
    const bs_scan *scan = queue->scan;
    bs_block_tree tree = bs_layout_tree_of(&queue->base.volume->layout, directory->path);
    if (tree.kind == BS_TREE_NONE || tree.kind == BS_TREE_UNKNOWN ||
        (scan->quick && !bs_block_tree_is_live(&tree)))
        return BS_OK;
    return bs_prefetch_add(&queue->prefetch, directory->path, directory->number == 0 && !scan->shallow,
                           scan->quick ? directory->dir_signature : 0, err);
}

static int compare_queued(const void *left, const void *right)
{
    return strverscmp(((const bs_queued_dir *)left)->path, ((const bs_queued_dir *)right)->path);
}

/* Begins with `first`, and goes on in the heap or the index, whichever it came from. A sorted array is still
 * a heap. */
static bs_status plan_prefetch(bs_scan_queue *queue, bs_txn *txn, const bs_directory *first,
                               bool is_from_heap)
{
    bs_directory next = *first;
    BS_TRY(add_to_prefetch(queue, first, txn->err));
    while (!is_from_heap) {
        BS_TRY(next_known(queue, txn, &next));
        BS_TRY(add_to_prefetch(queue, &next, txn->err));
    }
    BS_SORT(&queue->heap, compare_queued);
    BS_EACH (const bs_queued_dir, queued, &queue->heap) {
        bs_status status = look_up(queue, txn, *queued, &next);
        if (status != BS_END)
            BS_TRY(status == BS_OK ? add_to_prefetch(queue, &next, txn->err) : status);
    }
    return BS_OK;
}

static bs_status pop(bs_scan_queue *queue, bs_txn *txn, bs_scan_item *item)
{
    bs_status status = next_from_heap(queue, txn, &item->known);
    bool is_from_heap = status != BS_END;
    if (status == BS_END && queue->walks_index) {
        status = next_known(queue, txn, &queue->position);
        queue->walks_index = status == BS_OK;
        item->known = queue->position;
    }
    BS_TRY(status);

    item->queue = queue;
    item->needs_prefetch = queue->is_prefetching =
        queue->base.device->is_cold && !bs_set_has(&queue->prefetched, bs_path_hash(item->known.path));
    if (!item->needs_prefetch)
        return BS_OK;
    queue->prefetch =
        (bs_prefetch){ queue->scan->job, queue->base.volume, queue->root_fd,
                       .wants_metas = queue->scan->inspect != NULL && !queue->scan->inspects_names_only,
                       .max_files = bs_prefetch_max_files(queue->base.scheduler->queue_count) };
    status = plan_prefetch(queue, txn, &item->known, is_from_heap);
    return status == BS_END ? BS_OK : status;
}

bs_status bs_scan_queue_pop(bs_volume_queue *base, void *item, bs_error *err)
{
    bs_scan_queue *queue = (bs_scan_queue *)base;
    bs_txn txn;
    if (queue->is_lost || queue->is_prefetching || (queue->heap.count == 0 && !queue->walks_index))
        return BS_END;
    BS_TRY(bs_txn_read(queue->scan->job->store->index, &txn, err));
    return bs_txn_end(&txn, pop(queue, &txn, item));
}

bs_status bs_scan_queue_prefetch(bs_scan_queue *queue, bs_error *err)
{
    bs_status status = bs_prefetch_run(&queue->prefetch, err);
    BS_EACH (const bs_prefetch_dir, directory, &queue->prefetch.directories)
        if (status == BS_OK && directory->is_done &&
            !bs_set_add(&queue->prefetched, bs_path_hash(directory->path)))
            status = bs_fail_memory(err);
    bs_prefetch_clear(&queue->prefetch);

    pthread_mutex_lock(&queue->base.scheduler->lock);
    queue->is_prefetching = false;
    bs_scheduler_wake(&queue->base);
    pthread_mutex_unlock(&queue->base.scheduler->lock);
    return status;
}

void bs_scan_queue_free(bs_scan_queue *queue)
{
    BS_EACH (bs_queued_dir, queued, &queue->heap)
        free(queued->path);
    free(queue->heap.items);
    bs_prefetch_clear(&queue->prefetch);
    bs_set_free(&queue->prefetched);
    bs_fs_close(queue->root_fd);
}
