/* The calls that add, change or remove one volume of an open store. */
#include "core/volume_names.h"
#include "write/add_volumes.h"
#include "write/commit.h"
#include "write/create_volume.h"

/* A lock on one volume, held by a call that adds, changes or removes it. It lives on the caller's stack. */
struct bs_volume_claim {
    dev_t device;
    ino_t inode;
    LIST_ENTRY(bs_volume_claim) link;
};

static void begin_claim(bs_dataset *dataset, struct bs_volume_claim *claim)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&dataset->lock);
    for (const struct bs_volume_claim *other = LIST_FIRST(&dataset->claims); other != NULL;) {
        bool is_same = other->device == claim->device && other->inode == claim->inode;
        if (is_same)
            pthread_cond_wait(&dataset->claim_ended, &dataset->lock);
        other = is_same ? LIST_FIRST(&dataset->claims) : LIST_NEXT(other, link);
    }
    LIST_INSERT_HEAD(&dataset->claims, claim, link);
    pthread_mutex_unlock(&dataset->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void end_claim(bs_dataset *dataset, struct bs_volume_claim *claim)
{
    pthread_mutex_lock(&dataset->lock);
    LIST_REMOVE(claim, link);
    pthread_cond_broadcast(&dataset->claim_ended);
    pthread_mutex_unlock(&dataset->lock);
}

static bs_status claim_and_add(bs_dataset *dataset, const char *path, bs_error *err)
{
    struct stat info;
    struct bs_volume_claim claim = { 0 };
    if (bs_fs_stat(AT_FDCWD, path, &info, 0) == 0) /* Otherwise the add reports what is wrong. */
        claim = (struct bs_volume_claim){ info.st_dev, info.st_ino };
    begin_claim(dataset, &claim);
    bs_status status = bs_dataset_add_volumes(dataset, &path, 1, err);
    end_claim(dataset, &claim);
    return status;
}

bs_status bs_store_add_volume(bs_store *store, const char *path, bs_error *err)
{
    BS_TRY(bs_store_check_caller(store, err));
    BS_REQUIRE(path, err);
    return claim_and_add(store->dataset, path, err);
}

static bool has_name(const bs_layout *layout, const bs_volume_name *name)
{
    return bs_volume_name_matches(name, layout->path, layout->version.storage_id) ||
           (name->exists && name->info.st_dev == layout->device && name->info.st_ino == layout->inode);
}

/* Finds an owned volume by its path or storage id, and claims it. */
static bs_status claim_named(bs_store *store, const char *volume, struct bs_volume_claim *claim,
                             bs_owned_volume **out, bs_error *err)
{
    bs_volume_name name;
    BS_TRY(bs_store_check_caller(store, err));
    if (volume == NULL)
        return bs_fail(err, BS_INVALID, "the volume is NULL");
    BS_TRY(bs_volume_name_parse(store, volume, &name, err));
    for (*out = NULL; (*out = bs_dataset_next_volume(store->dataset, *out)) != NULL;) {
        if (!has_name(&(*out)->layout, &name))
            continue;
        *claim = (struct bs_volume_claim){ (*out)->layout.device, (*out)->layout.inode };
        begin_claim(store->dataset, claim);
        if ((*out)->ownership == BS_OWNERSHIP_ACTIVE)
            return BS_OK;
        end_claim(store->dataset, claim);
    }
    return bs_fail(err, BS_READ_ONLY, "%s is not open for writing", name.text);
}

static bs_status disown_and_set_offline(bs_reconciler *reconciler, void *payload)
{
    const bs_owned_volume *volume = payload;
    bs_catalog_disown(reconciler->txn, volume);
    return bs_catalog_set_offline(reconciler->txn, volume->number);
}

bs_status bs_store_remove_volume(bs_store *store, const char *volume, bs_error *err)
{
    struct bs_volume_claim claim;
    bs_owned_volume *owned;
    BS_TRY(claim_named(store, volume, &claim, &owned, err));
    bs_status status = bs_group_commit(store->dataset, disown_and_set_offline, owned, err);
    if (status == BS_OK)
        bs_owned_volume_disown(owned);
    end_claim(store->dataset, &claim);
    return status;
}

bs_status bs_store_drain_volume(bs_store *store, const char *volume, bool is_draining, bs_error *err)
{
    struct bs_volume_claim claim;
    bs_owned_volume *owned;
    BS_TRY(claim_named(store, volume, &claim, &owned, err));
    owned->is_draining = is_draining;
    end_claim(store->dataset, &claim);
    return BS_OK;
}

bs_status bs_store_add_pool(bs_store *store, const char *volume, const bs_volume_options *options,
                            bs_error *err)
{
    struct bs_volume_claim claim;
    bs_owned_volume *owned;
    BS_TRY(claim_named(store, volume, &claim, &owned, err));
    bs_status status = bs_create_pools(owned, options, err);
    end_claim(store->dataset, &claim);
    return status;
}
