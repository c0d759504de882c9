#include "store/open.h"

#include <blockstore/map.h>

#include "base/options.h"
#include "core/volume_names.h"
#include "index/snapshot.h"
#include "query/lookup_cache.h"
#include "write/add_volumes.h"
#include "write/lifetime.h"

#define SYSTEM_INDEX "/var/lib/blockstore"

/* Address space only: room for over a hundred million replicas. A build for an emulator sets less. */
#ifndef BS_DEFAULT_MAP_SIZE
#define BS_DEFAULT_MAP_SIZE ((int64_t)(sizeof(void *) > 4 ? 32 : 1) << 30)
#endif

static const char *from_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static bs_status join(char out[BS_PATH_SIZE], const char *directory, const char *name, bs_error *err)
{
    return bs_path_join(out, directory, name) ? BS_OK
                                              : bs_fail(err, BS_LIMIT, "the index's path is too long");
}

static bs_status find_default_index(const bs_conf *conf, char out[BS_PATH_SIZE], bs_error *err)
{
    const char *chosen = from_environment("BLOCKSTORE_INDEX");
    if (chosen != NULL)
        return join(out, chosen, "", err);

    char *configured;
    BS_TRY(bs_conf_get_trimmed(conf, "blockstore.index.dir", "", &configured, err));
    bs_status status = join(out, configured, "", err);
    free(configured);
    if (status != BS_OK || out[0] != '\0')
        return status;

    struct stat info;
    const char *state = from_environment("XDG_STATE_HOME"), *home = from_environment("HOME");
    if (bs_fs_stat(AT_FDCWD, SYSTEM_INDEX, &info, 0) == 0)
        return join(out, SYSTEM_INDEX, "", err);
    if (state != NULL && state[0] == '/')
        return join(out, state, "blockstore", err);
    if (home != NULL)
        return join(out, home, ".local/state/blockstore", err);
    return bs_fail_hint(err, BS_NO_INDEX, "set BLOCKSTORE_INDEX, or name a directory for the index",
                        "there is no home directory to keep the index in");
}

static bs_status keep_out_of_volumes(const char *directory, bs_error *err)
{
    char path[PATH_MAX], root[PATH_MAX];
    BS_TRY(bs_path_absolute(directory, path, err));
    bs_status status = bs_volume_containing(path, root, err);
    if (status == BS_OK)
        return bs_fail_hint(err, BS_INVALID,
                            "name a directory for the index outside the volumes, so that it outlives a disk",
                            "the index %s would lie inside the volume %s", path, root);
    return status == BS_NOT_FOUND ? BS_OK : status;
}

struct settings {
    bs_store_options store;
    bs_index_options index;
    int64_t disk_timeout_ms;
    char default_directory[BS_PATH_SIZE];
};

static bs_status read_settings(const bs_store_options *given, unsigned more_flags, struct settings *out,
                               bs_error *err)
{
    bs_store_options *options = &out->store;
    *options = (bs_store_options)BS_STORE_OPTIONS_INIT;
    BS_TRY(bs_options_copy(options, sizeof *options, given, err));
    unsigned flags = options->flags | more_flags;
    if ((flags & ~(unsigned)(BS_OPEN_CREATE | BS_OPEN_THROWAWAY | BS_OPEN_CHECKED | BS_OPEN_WRITE)) != 0)
        return bs_fail(err, BS_INVALID, "the store's flags %#x include an unknown flag", flags);
    if (options->volume_count > 0 && !(flags & BS_OPEN_WRITE))
        return bs_fail(err, BS_INVALID, "the store's options name volumes, but lack BS_OPEN_WRITE");
    BS_TRY(bs_require_texts(options->volumes, options->volume_count, "volumes", err));
    if (options->threads > BS_MAX_THREADS)
        return bs_fail(err, BS_INVALID, "%u threads are more than the limit of %d", options->threads,
                       BS_MAX_THREADS);

    int64_t map_size;
    BS_TRY(
        bs_conf_get_bytes(options->conf, "blockstore.index.map.size", BS_DEFAULT_MAP_SIZE, &map_size, err));
    if (map_size <= 0)
        return bs_fail(err, BS_INVALID, "blockstore.index.map.size must be above 0");
    BS_TRY(bs_disk_timeout_read(options->conf, &out->disk_timeout_ms, err));

    out->index = (bs_index_options){
        .create = flags & (BS_OPEN_CREATE | BS_OPEN_THROWAWAY),
        .check_pages = flags & BS_OPEN_CHECKED,
        .map_size = (uint64_t)map_size,
        .log = options->log,
    };
    if (flags & BS_OPEN_THROWAWAY)
        return BS_OK;
    if (options->index == NULL)
        BS_TRY(find_default_index(options->conf, out->default_directory, err));
    out->index.directory = options->index != NULL ? options->index : out->default_directory;
    return out->index.create ? keep_out_of_volumes(out->index.directory, err) : BS_OK;
}

static void destroy(bs_store *store)
{
    bs_dataset_free(store->dataset);
    bs_write_tracker_free(&store->tracker);
    bs_lookup_cache_free(store->lookup_cache);
    bs_index_close(store->index);
    bs_store_weak_unref(store);
}

static bs_status open_parts(bs_store *store, const struct settings *settings, bs_error *err)
{
    if ((store->dataset = bs_dataset_new(store)) == NULL ||
        (store->lookup_cache = bs_lookup_cache_new()) == NULL)
        return bs_fail_memory(err);
    store->dataset->on_change = settings->store.on_change;
    store->dataset->on_volume = settings->store.on_volume;
    store->dataset->payload = settings->store.payload;
    bs_index_options index = settings->index;
    index.on_change = settings->store.on_change != NULL ? bs_dataset_announce : NULL;
    index.payload = store->dataset;
    BS_TRY(bs_index_open(&index, &store->index, err));
    if (settings->index.check_pages)
        BS_TRY(bs_index_check(store->index, err));
    if (!(settings->store.flags & BS_OPEN_WRITE))
        return BS_OK;
    BS_TRY(bs_store_check_caller(store, err));
    return bs_dataset_add_volumes(store->dataset, settings->store.volumes, settings->store.volume_count, err);
}

static void close_and_unref(bs_store *store)
{
    store->is_closed = true;
    if (!bs_store_is_inherited(store)) { /* Wait for a reader that is recording a verdict. */
        pthread_mutex_lock(&store->close_lock);
        pthread_mutex_unlock(&store->close_lock);
    }
    if (store->dataset != NULL)
        bs_dataset_close(store->dataset);
    bs_store_unref(store);
}

bs_status bs_store_open(const bs_store_options *options, bs_store **out, bs_error *err)
{
    struct settings settings;
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_TRY(read_settings(options, 0, &settings, err));
    bs_store *store = malloc(sizeof *store);
    if (store == NULL)
        return bs_fail_memory(err);
    const bs_store_options *given = &settings.store;
    *store = bs_store_like(&(bs_store){ .conf = given->conf,
                                        .factories = given->factories,
                                        .log = given->log,
                                        .threads = given->threads,
                                        .map_size = settings.index.map_size,
                                        .disk_timeout_ms = settings.disk_timeout_ms });
    store->is_throwaway = settings.index.directory == NULL;
    store->services = store->is_throwaway ? NULL : given->services;
    store->destroy = destroy;

    bs_status status = open_parts(store, &settings, err);
    if (status == BS_OK)
        *out = store;
    else
        close_and_unref(store);
    return status;
}

void bs_store_close(bs_store *store)
{
    if (store != NULL && !bs_store_refuses_close(store, __func__))
        close_and_unref(store);
}

bs_status bs_store_replace(const bs_store_options *options, bs_index_filler *fill, void *payload,
                           char kept[PATH_MAX], bs_error *err)
{
    struct settings settings;
    BS_TRY(read_settings(options, BS_OPEN_CREATE, &settings, err));
    if (settings.index.directory == NULL)
        return bs_fail(err, BS_INVALID, "a throwaway index cannot be replaced");
    return bs_index_replace(&settings.index, fill, payload, kept, err);
}

bs_status bs_store_rebuild(const bs_store_options *options, char kept[BS_PATH_SIZE], bs_error *err)
{
    BS_REQUIRE(kept, err);
    return bs_store_replace(options, bs_index_salvage, NULL, kept, err);
}

/* A branch is a throwaway store that starts with another store's records of some volumes. */
struct copying {
    bs_catalog named;
    bs_loader loader;
};

/* Only volumes need filtering, because the loader refuses items on a volume that it has not been given. */
static bs_status copy_item(void *payload, bs_item *item, bs_error *err)
{
    (void)err;
    struct copying *copying = payload;
    if (item->kind == BS_ITEM_VOLUME && bs_catalog_volume(&copying->named, item->volume.number) == NULL)
        return BS_OK;
    if (item->kind == BS_ITEM_VOLUME) /* The store that owns the volume does not update this index. */
        item->volume.owned = false;
    bs_status status = bs_loader_add(&copying->loader, item);
    return status == BS_NOT_FOUND ? BS_OK : status;
}

bs_status bs_store_branch(bs_store *store, const char *const *volumes, size_t volume_count, bs_store **out,
                          bs_error *err)
{
    BS_REQUIRE(out, err);
    *out = NULL;
    BS_REQUIRE(store, err);
    struct copying copying = { .loader.err = err };
    bs_store_options options = { sizeof options,
                                 BS_OPEN_THROWAWAY,
                                 (uint16_t)store->threads,
                                 .conf = store->conf,
                                 .factories = store->factories,
                                 .log = store->log };
    BS_TRY(bs_store_open(&options, out, err));
    copying.loader.index = (*out)->index;
    bs_status status = bs_store_select(store, volumes, volume_count, &copying.named, err);
    if (status == BS_OK && (volume_count == 0 || copying.named.volumes.count > 0))
        status = bs_loader_finish(&copying.loader, bs_snapshot_walk(store->index, copy_item, &copying, err));
    bs_catalog_free(&copying.named);
    if (status != BS_OK) {
        bs_store_close(*out);
        *out = NULL;
    }
    return status;
}
