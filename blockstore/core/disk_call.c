#include "core/disk_call.h"

#include "base/worker.h"
#include "core/scheduler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct range {
    size_t first, end;
};

struct range_queue {
    bs_volume_queue base;
    struct range left;
};

struct loop {
    bs_scheduler scheduler; /* Of range_queues. */
    bs_indexed_fn *work;
    void *payload;
    size_t run_length;
    atomic_bool has_ended;
};

static bs_status pop_range(bs_volume_queue *queue, void *item, bs_error *err)
{
    (void)err;
    const struct loop *loop = queue->scheduler->context.payload;
    struct range *left = &((struct range_queue *)queue)->left, *out = item;
    *out = (struct range){ left->first, BS_MIN(left->first + loop->run_length, left->end) };
    left->first = out->end;
    return out->first < out->end && !loop->has_ended ? BS_OK : BS_END;
}

static bs_status map_range(void *state, const void *item, bs_map_context *context, bs_error *err)
{
    (void)state;
    struct loop *loop = context->payload;
    const struct range *range = item;
    bs_status status = BS_OK;
    for (size_t i = range->first; i < range->end && status == BS_OK; i++)
        status = loop->work(loop->payload, i, err);
    if (status == BS_END)
        loop->has_ended = true;
    return status == BS_END ? BS_OK : status;
}

static bs_status open_loop(struct loop *loop, bs_job *job, size_t queue_count, bs_error *err)
{
    bs_status status =
        bs_scheduler_open(&loop->scheduler, job, queue_count, sizeof(struct range_queue), pop_range, err);
    loop->scheduler.context.payload = loop;
    loop->scheduler.context.item_size = sizeof(struct range);
    return status;
}

static bs_status run_and_close(struct loop *loop, bs_status status, bs_error *err)
{
    if (status == BS_OK)
        status = bs_scheduler_run(&loop->scheduler, &(bs_mapper){ .map = map_range }, NULL, NULL, err);
    bs_scheduler_close(&loop->scheduler);
    return status;
}

bs_status bs_for_each_volume(bs_job *job, const char *const *paths, size_t count, bs_indexed_fn *work,
                             void *payload, bs_error *err)
{
    struct loop loop = { .work = work, .payload = payload, .run_length = 1 };
    bs_status status = open_loop(&loop, job, count, err);
    for (size_t i = 0; i < count && status == BS_OK; i++) {
        struct range_queue *queue = bs_scheduler_add_path(&loop.scheduler, paths[i], 0);
        queue->left = (struct range){ i, i + 1 };
    }
    return run_and_close(&loop, status, err);
}

bs_status bs_for_each_tracked_volume(bs_job *job, const bs_tracked_volumes *volumes, bs_indexed_fn *work,
                                     void *payload, bs_error *err)
{
    const char *paths[BS_MAX_VOLUMES];
    for (size_t i = 0; i < volumes->count; i++)
        paths[i] = volumes->items[i].layout.path;
    return bs_for_each_volume(job, paths, volumes->count, work, payload, err);
}

bs_status bs_for_each_request(bs_job *job, const bs_tracked_volume *volume, size_t count, size_t run_length,
                              bs_indexed_fn *work, void *payload, bs_error *err)
{
    struct loop loop = { .work = work, .payload = payload, .run_length = run_length };
    bs_status status = open_loop(&loop, job, 1, err);
    if (status == BS_OK) {
        struct range_queue *queue = bs_scheduler_add_volume(&loop.scheduler, volume);
        queue->left.end = count;
        loop.scheduler.fills_disk_queue = true;
        bs_device_set_cold(queue->base.device);
    }
    return run_and_close(&loop, status, err);
}

struct call {
    bs_status (*work)(void *payload, bs_error *err);
    void *payload;
    bool has_returned;
    bs_status status;
};

static bs_status make_call(void *payload, size_t index, bs_error *err)
{
    (void)index;
    struct call *call = payload;
    call->status = call->work(call->payload, err);
    call->has_returned = true;
    return call->status;
}

bs_status bs_call_guarded(bs_job *job, bs_status (*work)(void *payload, bs_error *err), void *payload,
                          bs_error *err)
{
    struct call call = { work, payload };
    while (!call.has_returned)
        BS_TRY(bs_for_each_volume(job, &(const char *){ NULL }, 1, make_call, &call, err));
    return call.status;
}

bs_status bs_enter_volume(bs_job *job, const char *path, bs_error *err)
{
    if (bs_job_is_stalled(job, 0, path))
        return bs_job_fail_stalled(job, path, err);
    bs_worker_guard(path);
    return BS_OK;
}

struct mount_test {
    const bs_layout *layout;
    bool is_mounted;
};

static bs_status test_mount(void *payload, size_t index, bs_error *err)
{
    (void)index;
    (void)err;
    struct mount_test *test = payload;
    test->is_mounted = bs_layout_is_mounted(test->layout);
    return BS_OK;
}

bool bs_volume_is_mounted(bs_job *job, const bs_layout *layout)
{
    struct mount_test test = { layout };
    bs_for_each_volume(job, &(const char *){ layout->path }, 1, test_mount, &test, NULL);
    return test.is_mounted;
}

static bs_status replace_path(char **path, const char *new_path, bs_error *err)
{
    char *copy = strdup(new_path);
    if (copy == NULL)
        return bs_fail_memory(err);
    free(*path);
    *path = copy;
    return BS_OK;
}

/* This touches no disk, so a path that stalls still gets a name that the user knows. */
static bs_status make_absolute(char **path, bs_error *err)
{
    char directory[PATH_MAX] = "", whole[PATH_MAX];
    if (**path == '\0' || (**path != '/' && getcwd(directory, sizeof directory) == NULL) ||
        !bs_path_join(whole, directory, *path))
        return BS_OK; /* Resolving it will say what is wrong. */
    for (size_t end = strlen(whole); end > 1 && whole[end - 1] == '/'; end--)
        whole[end - 1] = '\0';
    return replace_path(path, whole, err);
}

struct resolution {
    const bs_strings *given;
    char **resolved;
};

static bs_status resolve(void *payload, size_t index, bs_error *err)
{
    const struct resolution *paths = payload;
    char path[PATH_MAX];
    BS_TRY(bs_path_absolute(paths->given->items[index], path, err));
    return replace_path(&paths->resolved[index], path, err);
}

bs_status bs_resolve_volume_paths(bs_job *job, bs_strings *paths, bs_error *err)
{
    BS_EACH (char *, path, paths)
        BS_TRY(make_absolute(path, err));
    struct resolution resolution = { paths, calloc(paths->count + 1, sizeof(char *)) };
    if (resolution.resolved == NULL)
        return bs_fail_memory(err);
    bs_status status =
        bs_for_each_volume(job, (const char *const *)paths->items, paths->count, resolve, &resolution, err);
    for (size_t i = 0; i < paths->count; i++)
        if (resolution.resolved[i] != NULL) {
            free(paths->items[i]);
            paths->items[i] = resolution.resolved[i];
        }
    free(resolution.resolved);
    return status;
}
