#include "scan/mapper.h"

#include "scan/irregular_names.h"

#include <errno.h>
#include <string.h>

/* The work on one directory. */
struct visit {
    bs_scan_pass *pass;
    bs_scan_queue *queue;
    const bs_directory *known;
    int64_t write_seq; /* The write tracker's counter, from before the listing. */
    bs_listing *listing;
    bs_map_context *context;
};

/* `name` is that of a subdirectory, or NULL. */
static void add_unlistable(const struct visit *visit, const char *name, int errnum)
{
    bs_error cause;
    bs_error_system(&cause, errnum, "cannot list it");
    if (errnum == EOVERFLOW || errnum == ENAMETOOLONG)
        bs_error_hint(&cause, "a directory may hold %d names, and lie %d bytes of path below its volume",
                      BS_MAX_DIRECTORY_ENTRIES, BS_MAX_DIRECTORY_PATH);
    visit->queue->is_incomplete = true;
    bs_job_add_failure(visit->listing->job, bs_listing_finding(visit->listing, name), BS_PROBLEM_UNREADABLE,
                       &cause);
}

/* A directory that is not found has been deleted only if its volume and its pool are still there. */
static bs_status handle_absence(const struct visit *visit, bs_error *err)
{
    const bs_listing *listing = visit->listing;
    int result = bs_layout_stat_version(&listing->volume->layout, visit->queue->root_fd, &listing->tree);
    if (result == 0 && visit->known->number != 0 && listing->volume->holder != BS_HOLDER_PEER_STORE)
        return bs_map_emit(visit->context,
                           &(bs_dir_update){ *visit->known, visit->write_seq, .is_gone = true }, err);
    if (result == -ENOENT) {
        bs_error cause;
        bs_error_set(&cause, BS_NOT_FOUND, 0, "a VERSION file vanished during the scan");
        bs_error_hint(&cause, "scan again");
        visit->queue->is_incomplete = visit->queue->is_lost = true;
        bs_job_add_failure(listing->job, bs_finding_in(listing->volume, ""), BS_PROBLEM_OFFLINE, &cause);
    } else if (result != 0) {
        add_unlistable(visit, NULL, -result);
    }
    return BS_OK;
}

/* The names are added in the queue's order, because an idle thread starts on the first one at once. */
static bs_status queue_subdirectories(const struct visit *visit, bs_error *err)
{
    bs_strings *names = &visit->listing->subdirectories;
    bs_strings_sort_numerically(names);
    for (size_t i = 0; i < names->count; i++) {
        char path[PATH_MAX];
        bs_path_join(path, visit->listing->path, names->items[i]);
        if (strlen(path) > BS_MAX_DIRECTORY_PATH)
            add_unlistable(visit, names->items[i], ENAMETOOLONG);
        else
            BS_TRY(bs_scan_queue_add(visit->queue, path, false, err));
    }
    return BS_OK;
}

static bool has_known_pool_and_state(const struct visit *visit)
{
    const bs_block_tree *tree = &visit->listing->tree;
    return visit->known->number != 0 && visit->known->state == bs_block_tree_state(tree) &&
           strcmp(visit->known->pool, tree->pool) == 0;
}

static bs_status emit_if_changed(const struct visit *visit, uint64_t signature, bs_error *err)
{
    bs_listing *listing = visit->listing;
    const bs_directory *known = visit->known;
    bs_lock_holder holder = listing->volume->holder;
    bool is_complete = !listing->has_errors && !listing->is_stale;
    /* A signature lets a quick scan skip the directory. But files grow in place in rbw and tmp, and a
     * subdirectory may not be in the index yet. A quick scan must also see irregular names each time. */
    if (!is_complete || listing->tree.kind != BS_TREE_FINALIZED || listing->subdirectories.count > 0 ||
        bs_listing_is_irregular(listing))
        signature = 0;
    bool is_as_recorded = is_complete && has_known_pool_and_state(visit) && !known->needs_rescan &&
                          known->listing_hash == listing->hash && known->dir_signature == signature &&
                          (listing->metas_hash == 0 || known->metas_hash == listing->metas_hash);
    if (is_as_recorded || holder == BS_HOLDER_PEER_STORE)
        return BS_OK;

    bs_dir_update update = {
        .directory = *known,
        .write_seq = visit->write_seq,
        .tree = listing->tree,
        .may_be_written =
            holder != BS_HOLDER_THIS_STORE && (holder != BS_HOLDER_NONE || listing->job->is_watching),
        .is_stale = listing->is_stale,
        .has_errors = listing->has_errors,
        .replicas = listing->replicas,
    };
    update.directory.state = bs_block_tree_state(&listing->tree);
    update.directory.listing_hash = listing->hash;
    update.directory.metas_hash = listing->metas_hash;
    update.directory.dir_signature = signature;
    update.directory.needs_rescan = !is_complete;
    memcpy(update.directory.pool, listing->tree.pool, sizeof listing->tree.pool);
    listing->replicas.count = 0; /* Their Blocks now belong to the batch. */
    return bs_map_emit(visit->context, &update, err);
}

static uint64_t read_signature(const struct visit *visit)
{
    bs_listing *listing = visit->listing;
    if (bs_dir_signature(&listing->info) == visit->known->dir_signature)
        return visit->known->dir_signature;
    if (visit->pass->scan->backdates && listing->tree.kind == BS_TREE_FINALIZED &&
        bs_is_recent(&listing->info))
        return bs_dir_backdate(listing->fd, ".", &listing->info);
    return bs_dir_signature_if_stable(&listing->info);
}

/* An upgrade links each live replica into previous/, where it takes no space until the live one goes. */
static void count_non_live_bytes(const bs_listing *listing, bs_scan_queue *queue)
{
    _Atomic int64_t *sum = listing->tree.kind == BS_TREE_TRASH      ? &queue->trash_bytes
                           : listing->tree.kind == BS_TREE_PREVIOUS ? &queue->previous_bytes
                                                                    : &queue->lazypersist_bytes;
    BS_EACH (const bs_disk_replica, replica, &listing->replicas)
        *sum += replica->is_linked && listing->tree.kind == BS_TREE_PREVIOUS ? 0 : replica->block->length;
}

static bs_status read_directory(const struct visit *visit, bs_error *err)
{
    const bs_scan *scan = visit->pass->scan;
    bs_listing *listing = visit->listing;
    bool is_live = bs_block_tree_is_live(&listing->tree);
    uint64_t signature = read_signature(visit);
    /* A meta that has been replaced since the last scan shows in the directory's signature. */
    bool has_new_names = visit->known->count > 0 && signature != visit->known->dir_signature;
    listing->examine_metas =
        is_live && ((scan->inspect != NULL && !scan->inspects_names_only) || has_new_names);
    BS_TRY(bs_listing_read(listing, err));
    if (!scan->shallow)
        BS_TRY(queue_subdirectories(visit, err));
    if (listing->errnum == ENOENT) /* It was removed while it was open. */
        return handle_absence(visit, err);
    if (listing->errnum != 0) {
        add_unlistable(visit, NULL, listing->errnum);
        return BS_OK;
    }
    if (listing->has_errors)
        visit->queue->is_incomplete = true;
    if (!is_live) {
        count_non_live_bytes(listing, visit->queue);
        return BS_OK;
    }
    bs_job_count(scan->job, &scan->job->summary.directories, 1);
    bs_map_count(visit->context, BS_COUNTER_REPLICAS, (int64_t)listing->replicas.count);
    if (scan->inspect != NULL)
        BS_TRY(scan->inspect(scan->payload, listing, err));
    return emit_if_changed(visit, signature, err);
}

static bool has_recorded_signature(const struct visit *visit)
{
    struct stat info;
    return visit->known->dir_signature != 0 && has_known_pool_and_state(visit) &&
           bs_fs_stat(visit->queue->root_fd, visit->known->path, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           bs_dir_signature(&info) == visit->known->dir_signature;
}

static bs_status handle_refusal(const struct visit *visit, int errnum, bs_error *err)
{
    const bs_scan *scan = visit->pass->scan;
    bs_listing *listing = visit->listing;
    add_unlistable(visit, NULL, errnum);
    return errnum == EACCES && scan->inspect_refused != NULL && bs_block_tree_is_live(&listing->tree) &&
                   bs_fs_stat(visit->queue->root_fd, listing->path, &listing->info, 0) == 0
               ? scan->inspect_refused(scan->payload, listing, err)
               : BS_OK;
}

static bs_status visit_directory(const struct visit *visit, bs_error *err)
{
    bs_listing *listing = visit->listing;
    listing->volume = visit->queue->base.volume;
    listing->path = visit->known->path;
    listing->tree = bs_layout_tree_of(&listing->volume->layout, listing->path);
    if (listing->tree.kind == BS_TREE_UNKNOWN)
        return BS_OK;
    if (listing->tree.kind == BS_TREE_NONE)
        return handle_absence(visit, err);
    if (visit->pass->scan->quick &&
        (!bs_block_tree_is_live(&listing->tree) || has_recorded_signature(visit))) {
        bs_map_count(visit->context, BS_COUNTER_REPLICAS, visit->known->count);
        return BS_OK;
    }

    /* The top of a tree may be a link, as the volume's own path may. */
    int follow = strcmp(listing->path, listing->tree.path) == 0 ? 0 : O_NOFOLLOW;
    listing->fd = bs_fs_open(visit->queue->root_fd, listing->path[0] != '\0' ? listing->path : ".",
                             O_RDONLY | O_DIRECTORY | follow, 0);
    int result = listing->fd < 0 ? listing->fd : bs_fs_stat(listing->fd, "", &listing->info, 0);
    bs_status status = BS_OK;
    if (result == 0)
        status = read_directory(visit, err);
    else if (result == -ENOENT || result == -ENOTDIR)
        status = handle_absence(visit, err);
    else
        status = handle_refusal(visit, -result, err);
    bs_fs_close(listing->fd);
    return status;
}

static bs_status map(void *listing, const void *next, bs_map_context *context, bs_error *err)
{
    const bs_scan_item *item = next;
    bs_scan_pass *pass = context->payload;
    if (item->needs_prefetch) {
        BS_TRY(bs_scan_queue_prefetch(item->queue, err));
        if (bs_job_is_stalled(pass->scan->job, item->known.volume, item->queue->base.path))
            return BS_OK;
    }
    struct visit visit = { pass,    item->queue, &item->known, pass->scan->job->store->tracker.write_seq,
                           listing, context };
    visit.listing->job = pass->scan->job;
    visit.listing->factory = pass->batch.factory;
    return visit_directory(&visit, err);
}

static bs_status cleanup(void *listing, bs_map_context *context, bs_error *err)
{
    (void)context;
    (void)err;
    bs_listing_free(listing);
    return BS_OK;
}

const bs_mapper bs_scan_mapper = { .state_size = sizeof(bs_listing), .map = map, .cleanup = cleanup };
