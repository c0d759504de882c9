#include "check/check.h"

#include "base/clock.h"
#include "check/denials.h"
#include "check/halves.h"
#include "check/unusable.h"

#include <string.h>

enum {
    WAIT_MS = 1000
};

/* A check of named blocks has listed only the directories of their data files. */
static bs_status list_places_of_halves(bs_check *check, bs_error *err)
{
    bs_dir_set places = { 0 };
    bs_half_refs refs = { 0 };
    bs_status status = bs_halves_list(check, &refs, err);
    BS_EACH (const bs_half_ref, ref, &refs)
        BS_EACH (const bs_tracked_volume, volume, check->scan.volumes)
            BS_EACH (const bs_block_tree, tree, &volume->layout.trees) {
                char directory[PATH_MAX];
                if (status == BS_OK && bs_block_tree_is_live(tree) &&
                    volume->layout.version.layout != BS_LAYOUT_PLAIN &&
                    strcmp(tree->pool, ref->directory->pool) == 0 &&
                    bs_id_to_block_dir(tree, ref->half->file.id, directory))
                    status = bs_dir_set_add(&places, volume->number, directory, err);
            }
    bs_dir_set_sort_unique(&places);
    if (status == BS_OK && places.count > 0)
        status = bs_scan_directories(&check->scan, &places, err);
    free(refs.items);
    bs_dir_set_clear(&places);
    return status;
}

/* The findings that need all the listings first. A scrub leaves them to its watch. */
static bs_status check_across_directories(bs_check *check, bs_error *err)
{
    if (check->scan.job->is_scrubbing)
        return BS_OK;
    if (check->scope != NULL && !check->scope->is_whole && !check->is_recheck)
        BS_TRY(list_places_of_halves(check, err));
    if (check->covers_volumes || check->has_new_halves)
        BS_TRY(bs_check_survey(check, err));
    return bs_check_halves(check, err);
}

static bs_status list(bs_check *check, const bs_dir_set *directories, bs_error *err)
{
    if (directories == NULL) {
        bs_halves_clear(check->halves);
        BS_TRY(bs_scan_volumes(&check->scan, err));
    } else if (directories->count > 0) {
        bs_halves_drop(check->halves, directories);
        BS_TRY(bs_scan_directories(&check->scan, directories, err));
    }
    return check_across_directories(check, err);
}

static bs_status recheck(bs_check *check, bs_error *err)
{
    bs_clock_sleep_ms(check->last_deferred_ms + WAIT_MS - bs_clock_steady_ms());
    bs_dir_set_sort_unique(&check->to_list_again);
    bs_scope_sort(&check->to_read_again);
    BS_TRY(list(check, &check->to_list_again, err));
    if (check->to_read_again.ids.count > 0)
        BS_TRY(bs_check_data(check, &check->to_read_again, err));
    /* The scan above may have seen an append or a copy through which a replica inherits a verdict. */
    return bs_check_data(check, &(bs_scope){ check->to_list_again, .is_whole = true, .only_inherited = true },
                         err);
}

static bs_status run(bs_check *check, bool reads_data, bs_error *err)
{
    char pool[BS_NAME_SIZE];
    bool has_image = check->scan.job->options.image != NULL && check->scan.volumes->count > 0;
    if (has_image)
        BS_TRY(bs_check_image_pool(check, pool, err));
    if (check->covers_volumes)
        BS_TRY(bs_check_node(check, err));
    BS_TRY(list(check, check->scope != NULL ? &check->scope->directories : NULL, err));
    if (check->covers_volumes)
        BS_TRY(bs_check_caches(check, err));
    if (has_image)
        BS_TRY(bs_check_image(check, err));
    if (reads_data)
        BS_TRY(bs_check_data(check, check->scope, err));
    bool any_in_records;
    BS_TRY(bs_check_index(check, &any_in_records, err));

    bs_scope_sort(&check->inherited);
    if (!reads_data && check->inherited.ids.count > 0)
        BS_TRY(bs_check_data(check, &check->inherited, err));

    check->is_recheck = true;
    bool any_deferred = check->deferred.count > 0;
    if (any_deferred)
        BS_TRY(recheck(check, err));
    return any_deferred || any_in_records ? bs_check_index(check, &any_in_records, err) : BS_OK;
}

/* The counts outlast the job, so that the metrics of a later scan still show the findings. */
static bs_status store_finding_counts(const bs_scan *scan, bs_error *err)
{
    bs_txn txn;
    BS_TRY(bs_txn_write(scan->job->store->index, &txn, err));
    bs_status status = BS_OK;
    for (size_t i = 0; status == BS_OK && i < scan->volumes->count; i++)
        status =
            bs_catalog_set_finding_counts(&txn, scan->volumes->items[i].number, &scan->job->counts_by_volume);
    return bs_txn_end(&txn, status);
}

bs_status bs_check_run(bs_job *job, const bs_tracked_volumes *volumes, const bs_scope *scope, bool reads_data,
                       bs_error *err)
{
    bs_halves halves = { 0 };
    bs_check check = {
        .scan = { job, volumes, .shallow = scope != NULL, .inspect = bs_check_directory,
                  .inspect_refused = bs_check_directory_owner, .payload = &check },
        .scope = scope,
        .covers_volumes = scope == NULL || scope->has_volumes,
        .began_ms = bs_clock_wall_ms(),
        .halves = job->halves != NULL ? job->halves : &halves,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    bs_status status = run(&check, reads_data, err);
    if (status == BS_OK)
        status = bs_unusable_store(&check, err);
    if (status == BS_OK)
        status = bs_denials_store(&check, err);
    if (status == BS_OK && scope == NULL && (status = store_finding_counts(&check.scan, err)) == BS_OK)
        status = bs_scan_summarize(&check.scan, err);
    free(check.unusable.items);
    free(check.denial_changes.items);
    bs_set_free(&check.denied);
    bs_scope_clear(&check.inherited);
    bs_scope_clear(&check.to_read_again);
    bs_dir_set_clear(&check.to_list_again);
    bs_set_free(&check.deferred);
    bs_set_free(&check.busy);
    bs_set_free(&check.members);
    bs_set_free(&check.non_members);
    bs_halves_clear(&halves);
    pthread_mutex_destroy(&check.lock);
    return status;
}
