/* A recovery has four steps, and the first three change nothing:
 *
 * 1. destination.h checks where the files are to go.
 * 2. plan.h copies the files that are asked for, and their blocks, from the image.
 * 3. sources.h finds the files of those blocks, and leaves out those of other pools.
 * 4. Workers take batches of files. replicas.h reads a block, assemble.h proves and decodes its bytes, and
 *    save.h writes them.
 *
 * A file's blocks lie on many disks, so a worker belongs to no volume, and guards each read. If a disk hangs,
 * the scheduler abandons the worker, and its batch is done again without that source. */
#include <blockstore/recover.h>

#include "base/options.h"
#include "core/scheduler.h"
#include "recover/save.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_WORKERS = 8,
    MAX_BATCH_BYTES = 32 << 20,
};

struct recovery {
    bs_recover_options options;
    bs_store settings; /* It has no index. */
    bs_job job;
    bs_plan plan;
    bs_sources sources;
    bs_destination destination;
    bs_save_job saving;
    size_t next; /* The first file that no worker has taken; under the scheduler's lock. */

    /* Under the job's lock. */
    size_t reported;
    bool lacks_blocks;
};

struct batch {
    size_t first, end;
};

static void report(struct recovery *recovery, size_t index)
{
    char name[NAME_MAX + 1], saved[PATH_MAX + BS_IMAGE_MAX_PATH + NAME_MAX];
    const bs_planned_file *file = recovery->plan.files.items[index];
    bs_save_result *result = &recovery->saving.results[index];
    const bs_assembly *assembly = &result->assembly;
    if (result->is_saved)
        snprintf(saved, sizeof saved, "%s%.*s%s", recovery->destination.path,
                 (int)(bs_path_name(file->path) - file->path), file->path,
                 bs_saved_name(&recovery->plan, file, assembly->status, name));
    recovery->lacks_blocks |= assembly->missing.count > 0;
    if (recovery->options.on_file != NULL && (!file->is_directory || result->failure != NULL))
        recovery->options.on_file(recovery->options.payload,
                                  &(bs_recovered_file){ .path = file->path,
                                                        .status = assembly->status,
                                                        .is_encrypted = file->is_encrypted,
                                                        .was_there = result->was_there,
                                                        .length = assembly->length,
                                                        .saved = result->is_saved ? saved : NULL,
                                                        .missing = assembly->missing.items,
                                                        .missing_count = assembly->missing.count,
                                                        .failure = result->failure });
}

static void free_result(bs_save_result *result)
{
    free(result->assembly.missing.items);
    free(result->failure);
}

/* Reports in the plan's order, so a result waits for those before it. */
static void finish_batch(struct recovery *recovery, const struct batch *batch)
{
    bs_save_result *results = recovery->saving.results;
    pthread_mutex_lock(&recovery->job.lock);
    for (size_t i = batch->first; i < batch->end; i++)
        results[i].is_final = true;
    while (recovery->reported < recovery->plan.files.count && results[recovery->reported].is_final) {
        report(recovery, recovery->reported);
        free_result(&results[recovery->reported++]);
    }
    pthread_mutex_unlock(&recovery->job.lock);
}

static bs_status pop_batch(bs_volume_queue *queue, void *item, bs_error *err)
{
    (void)err;
    struct recovery *recovery = queue->scheduler->context.payload;
    const bs_save_result *results = recovery->saving.results;
    size_t count = recovery->plan.files.count;
    struct batch *batch = item;
    while (recovery->next < count && results[recovery->next].is_final)
        recovery->next++;
    *batch = (struct batch){ recovery->next, recovery->next };
    for (int64_t bytes = 0; batch->end < count && batch->end - batch->first < BS_MAX_BATCH_FILES &&
                            !results[batch->end].is_final;
         batch->end++) {
        bytes += recovery->plan.files.items[batch->end]->length;
        if (bytes > MAX_BATCH_BYTES && batch->end > batch->first)
            break;
    }
    recovery->next = batch->end;
    return batch->first < batch->end ? BS_OK : BS_END;
}

static bs_status set_up_saver(void *saver, bs_map_context *context, bs_error *err)
{
    (void)err;
    bs_saver_init(saver, &((struct recovery *)context->payload)->saving, context);
    return BS_OK;
}

static bs_status save_batch(void *saver, const void *item, bs_map_context *context, bs_error *err)
{
    const struct batch *batch = item;
    for (size_t i = batch->first; i < batch->end; i++)
        BS_TRY(bs_saver_add(saver, i, err));
    BS_TRY(bs_saver_publish(saver, err));
    finish_batch(context->payload, batch);
    return BS_OK;
}

static bs_status free_saver(void *saver, bs_map_context *context, bs_error *err)
{
    (void)context;
    (void)err;
    bs_saver_free(saver);
    return BS_OK;
}

/* Each worker has a queue of its own, so that one which hangs is noticed while the others go on. */
static bs_status run_workers(struct recovery *recovery, bs_progress *progress, bs_error *err)
{
    static const bs_mapper mapper = {
        .state_size = sizeof(bs_saver), .setup = set_up_saver, .map = save_batch, .cleanup = free_saver
    };
    bs_scheduler scheduler;
    size_t workers = BS_MIN(bs_store_threads(&recovery->settings), MAX_WORKERS);
    bs_status status =
        bs_scheduler_open(&scheduler, &recovery->job, workers, sizeof(bs_volume_queue), pop_batch, err);
    scheduler.context.payload = recovery;
    scheduler.context.item_size = sizeof(struct batch);
    recovery->next = recovery->reported;
    for (size_t i = 0; i < workers && status == BS_OK; i++)
        bs_scheduler_add_path(&scheduler, NULL, 0);
    if (status == BS_OK)
        status = bs_scheduler_run(&scheduler, &mapper, BS_SAVED_BYTES_COUNTER, progress, err);
    bs_scheduler_close(&scheduler);
    return status;
}

/* A directory that cannot be made fails again when its turn comes. */
static int enter_directories(struct recovery *recovery, bool syncs)
{
    bs_destination_cursor cursor = { &recovery->destination, .fd = -1, .syncs_path = syncs };
    BS_EACH (bs_planned_file *, file, &recovery->plan.files) {
        if ((*file)->is_directory)
            bs_destination_enter(&cursor, (*file)->path, strlen((*file)->path));
        else
            bs_destination_enter_parent(&cursor, (*file)->path);
    }
    return bs_destination_leave(&cursor);
}

/* All are made before any is synced, so that they share a commit of the file system's journal. */
static bs_status create_directories(struct recovery *recovery, bs_error *err)
{
    enter_directories(recovery, false);
    int result = enter_directories(recovery, true);
    return result < 0
               ? bs_fail_errno(err, -result, "cannot sync a directory in %s", recovery->destination.path)
               : BS_OK;
}

static bs_status save_files(struct recovery *recovery, bs_error *err)
{
    size_t count = recovery->plan.files.count;
    bs_save_result *results = calloc(count + 1, sizeof *results);
    if (results == NULL)
        return bs_fail_memory(err);
    recovery->saving = (bs_save_job){ &recovery->plan, &recovery->sources, &recovery->destination, results,
                                      recovery->options.flags & BS_RECOVER_SALVAGE };
    bs_progress progress = { .in_bytes = true, .total = recovery->plan.bytes };
    bs_status status = create_directories(recovery, err);
    while (status == BS_OK && recovery->reported < count)
        status = run_workers(recovery, &progress, err);
    for (size_t i = recovery->reported; i < count; i++) {
        if (results[i].is_final)
            report(recovery, i);
        free_result(&results[i]);
    }
    free(results);
    return status;
}

static bs_status recover(struct recovery *recovery, const bs_image *image, bs_error *err)
{
    const bs_recover_options *options = &recovery->options;
    bs_sources *sources = &recovery->sources;
    BS_TRY(bs_destination_resolve(&recovery->destination, options->destination, err));
    BS_TRY(bs_disk_timeout_read(options->conf, &recovery->settings.disk_timeout_ms, err));
    BS_TRY(bs_plan_make(&recovery->plan, image, options, err));
    BS_TRY(
        bs_sources_search(sources, options->sources, options->source_count, bs_image_get_info(image), err));
    if (sources->files.count == 0 && bs_sources_count_failed(sources) == sources->paths.count)
        return bs_fail(err, BS_IO, "none of the directories to take blocks from could be read");
    BS_TRY(bs_destination_open(&recovery->destination, err));
    BS_TRY(save_files(recovery, err));
    return recovery->lacks_blocks && bs_sources_count_failed(sources) > 0
               ? bs_fail(err, BS_INCOMPLETE, "the missing blocks may lie in what could not be read")
               : BS_OK;
}

static bs_status read_options(const bs_recover_options *given, bs_recover_options *out, bs_error *err)
{
    *out = (bs_recover_options)BS_RECOVER_OPTIONS_INIT;
    BS_TRY(bs_options_copy(out, sizeof *out, given, err));
    BS_TRY(bs_require_texts(out->paths, out->path_count, "paths", err));
    BS_TRY(bs_require_texts(out->sources, out->source_count, "sources", err));
    if ((out->flags & ~(BS_RECOVER_SNAPSHOTS | BS_RECOVER_SALVAGE)) != 0)
        return bs_fail(err, BS_INVALID, "a recovery does not take the flags %#x", out->flags);
    return out->destination == NULL || out->source_count == 0
               ? bs_fail(err, BS_INVALID, "a recovery needs a destination and at least one source")
               : BS_OK;
}

bs_status bs_recover_files(const bs_image *image, const bs_recover_options *options, bs_error *err)
{
    bs_recover_options own;
    BS_REQUIRE(image, err);
    BS_TRY(read_options(options, &own, err));
    struct recovery recovery = {
        .options = own,
        .settings = bs_store_like(&(bs_store){ .conf = own.conf, .log = own.log, .threads = own.threads }),
        .job = BS_JOB(.store = &recovery.settings,
                      .options = { .on_progress = own.on_progress, .payload = own.payload }),
        .sources = { &recovery.job, &recovery.plan },
    };
    bs_status status = recover(&recovery, image, err);
    bs_destination_close(&recovery.destination);
    bs_sources_free(&recovery.sources);
    bs_plan_free(&recovery.plan);
    bs_job_finish(&recovery.job);
    return status;
}
