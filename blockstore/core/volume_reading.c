#include "core/volume_reading.h"

#include "core/disk_call.h"

bs_status bs_volume_read(const char *path, bool is_plain, bs_volume_reading *out, bs_error *err)
{
    bs_layout *layout = &out->tracked.layout;
    bs_status status =
        (is_plain ? bs_layout_of_plain_folder : bs_layout_read)(path, layout, &out->layout_error);
    out->layout_error.status = status;
    if (status == BS_OK) {
        bs_layout_stat_trees(layout);
        out->lock_error.status = bs_lock_query(path, &out->tracked.holder, &out->lock_error);
        out->is_unversioned =
            !is_plain && layout->version.layout == BS_LAYOUT_PLAIN && !bs_layout_is_in_transition(layout);
    }
    return status == BS_NO_MEMORY ? bs_fail_memory(err) : BS_OK;
}

struct request {
    const char *path;
    bs_volume_reading *out;
};

static bs_status read_on_worker(void *payload, size_t index, bs_error *err)
{
    (void)index;
    const struct request *request = payload;
    return bs_volume_read(request->path, false, request->out, err);
}

bs_status bs_volume_read_guarded(bs_store *store, const char *path, bs_volume_reading *out, bs_error *err)
{
    bs_job job = BS_JOB(.store = store);
    *out = (bs_volume_reading){ 0 };
    bs_status status =
        bs_for_each_volume(&job, &path, 1, read_on_worker, &(struct request){ path, out }, err);
    if (status == BS_OK && bs_job_is_stalled(&job, 0, path))
        status = bs_job_fail_stalled(&job, path, err);
    bs_layout_free(&out->tracked.layout);
    bs_job_finish(&job);
    return status;
}

bs_lock_holder bs_volume_refine_holder(bs_store *store, const bs_volume_info *volume, bs_lock_holder of_lock)
{
    if (bs_write_tracker_owns(&store->tracker, volume->number))
        return BS_HOLDER_THIS_STORE;
    return of_lock == BS_HOLDER_STORE && volume->owned ? BS_HOLDER_PEER_STORE : of_lock;
}

bs_status bs_volume_holder(bs_store *store, const bs_volume_info *volume, bs_lock_holder *out, bs_error *err)
{
    bs_volume_reading reading;
    bs_status status = bs_volume_read_guarded(store, volume->path, &reading, err);
    *out = bs_volume_refine_holder(store, volume, reading.tracked.holder);
    return status == BS_OK && reading.lock_error.status != BS_OK ? bs_fail_with(err, &reading.lock_error)
                                                                 : status;
}
