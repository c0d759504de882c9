#include "write/placement.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
    SPACE_LASTS_MS = 1000,
    SLOW_MS = 1000,
    HUNG_MS = 30000
};

/* From best to worst. With two grades of delay, a hung disk is still avoided when all the others are busy. */
enum health {
    PROMPT,
    SLOW,
    HUNG,
    FAILING
};

static enum health health_of(bs_owned_volume *volume)
{
    int64_t age_ms = bs_owned_volume_busy_ms(volume);
    if (volume->failures & BS_FAILED_UNREACHABLE || volume->failing_until_ms > bs_clock_steady_ms())
        return FAILING;
    return age_ms < SLOW_MS ? PROMPT : age_ms < HUNG_MS ? SLOW : HUNG;
}

static bool is_eligible(const bs_owned_volume *volume, const bs_placement *wanted)
{
    bool has_type = wanted->type != BS_STORAGE_UNKNOWN ? volume->storage_type == wanted->type
                                                       : volume->storage_type != BS_STORAGE_RAM_DISK;
    return has_type && volume->ownership == BS_OWNERSHIP_ACTIVE && !volume->is_draining &&
           volume != wanted->excluded && bs_owned_volume_tree(volume, wanted->pool, BS_TREE_RBW) != NULL;
}

static bool is_candidate(bs_owned_volume *volume, const bs_placement *wanted, enum health worst)
{
    return is_eligible(volume, wanted) && health_of(volume) <= worst;
}

int64_t bs_owned_volume_reserved_bytes(const bs_owned_volume *volume)
{
    return bs_reserve_bytes(&volume->reserve, volume->capacity_bytes);
}

int64_t bs_owned_volume_free_bytes(const bs_owned_volume *volume)
{
    int64_t unexpected = BS_MAX(volume->space - volume->expected_bytes, 0);
    return BS_MAX(unexpected - bs_owned_volume_reserved_bytes(volume), 0);
}

/* Returns false if the volume has been removed. */
static bool ask_file_system(bs_owned_volume *volume, bool also_for_capacity)
{
    bs_volume_call call = { 0 };
    bs_fs_size size;
    if (bs_owned_volume_ref(volume, NULL) != BS_OK)
        return false;
    bs_volume_call_set(&call, volume);
    volume->space_expires_ms = bs_clock_steady_ms() + SPACE_LASTS_MS;
    volume->space = bs_fs_space(volume->top.fd);
    if (also_for_capacity && bs_fs_measure(volume->top.fd, &size) == 0)
        volume->capacity_bytes = size.capacity_bytes;
    bs_volume_call_set(&call, NULL);
    bs_owned_volume_unref(volume);
    return true;
}

void bs_owned_volume_measure(bs_owned_volume *volume)
{
    ask_file_system(volume, true);
}

static bool has_room_now(bs_owned_volume *volume, int64_t bytes)
{
    return ask_file_system(volume, false) && bs_owned_volume_free_bytes(volume) >= bytes;
}

#define NO_SPACE_HINT "free some space, or lower dfs.datanode.du.reserved"

bs_status bs_owned_volume_check_space(bs_owned_volume *volume, int64_t bytes, bs_error *err)
{
    if (has_room_now(volume, bytes))
        return BS_OK;
    BS_TRY(bs_owned_volume_check(volume, err));
    return bs_fail_hint(err, BS_NO_SPACE, NO_SPACE_HINT,
                        "there is no room for %" PRId64 " more bytes on %s, with %" PRId64 " held in reserve",
                        bytes, volume->layout.path, bs_owned_volume_reserved_bytes(volume));
}

/* Smooth weighted round robin: each volume's credit grows by its free space, and the volume with the most
 * credit is chosen and loses the sum. It goes by the last known free space, and touches no disk. */
static bs_owned_volume *next_by_weight(bs_dataset *dataset, const bs_placement *wanted, enum health worst)
{
    pthread_mutex_lock(&dataset->lock);
    bs_owned_volume *best = NULL;
    int64_t total = 0;
    for (bs_owned_volume *volume = dataset->volumes; volume != NULL; volume = volume->next) {
        int64_t available = bs_owned_volume_free_bytes(volume), weight = (available >> 20) + 1;
        if (available < wanted->bytes || !is_candidate(volume, wanted, worst))
            continue;
        volume->credit += weight;
        total += weight;
        if (best == NULL || volume->credit > best->credit)
            best = volume;
    }
    if (best != NULL)
        best->credit -= total;
    pthread_mutex_unlock(&dataset->lock);
    return best;
}

/* Chooses a volume, and confirms with its file system that it has room.
 *
 * Beforehand, it renews the free space of the other candidates. It asks a volume only if the last answer is
 * old and the volume is idle, so that at most one caller is caught by a disk that hangs. With `asks_all`, it
 * asks every candidate that is not hung. */
static bs_owned_volume *choose(bs_dataset *dataset, const bs_placement *wanted, enum health worst,
                               bool asks_all)
{
    bs_owned_volume *volume = NULL;
    while ((volume = bs_dataset_next_volume(dataset, volume)) != NULL) {
        int64_t now_ms = bs_clock_steady_ms(), expires_ms = volume->space_expires_ms;
        if (is_candidate(volume, wanted, worst) &&
            (asks_all
                 ? bs_owned_volume_busy_ms(volume) < HUNG_MS
                 : expires_ms <= now_ms && bs_owned_volume_busy_ms(volume) < 0 &&
                       atomic_compare_exchange_strong(&volume->space_expires_ms, &expires_ms, INT64_MAX)))
            has_room_now(volume, wanted->bytes);
    }
    while ((volume = next_by_weight(dataset, wanted, worst)) != NULL && !has_room_now(volume, wanted->bytes))
        continue;
    return volume;
}

static bs_status check_named(bs_owned_volume *volume, const bs_placement *wanted, bs_error *err)
{
    if (volume->is_draining)
        return bs_fail(err, BS_READ_ONLY, "%s is draining, and takes no new replica", volume->layout.path);
    if (wanted->type != BS_STORAGE_UNKNOWN && wanted->type != volume->storage_type)
        return bs_fail(err, BS_INVALID, "%s has another storage type than the one that was asked for",
                       volume->layout.path);
    return bs_owned_volume_check_space(volume, wanted->bytes, err);
}

static bool has_only_ram_disks(bs_dataset *dataset)
{
    bs_owned_volume *volume = NULL;
    while ((volume = bs_dataset_next_volume(dataset, volume)) != NULL &&
           volume->storage_type == BS_STORAGE_RAM_DISK)
        continue;
    return volume == NULL;
}

static bs_status no_volume(bs_dataset *dataset, const bs_placement *wanted, bs_error *err)
{
    for (bs_owned_volume *volume = NULL; (volume = bs_dataset_next_volume(dataset, volume)) != NULL;)
        if (is_eligible(volume, wanted))
            return bs_fail_hint(err, BS_NO_SPACE, NO_SPACE_HINT,
                                "there is no room for %" PRId64 " more bytes on any volume", wanted->bytes);
    return bs_fail_hint(err, BS_NO_SPACE, "add a volume, end a drain, or ask for another storage type",
                        "no %svolume of that pool and storage type takes new replicas",
                        wanted->excluded != NULL ? "other " : "");
}

bs_status bs_dataset_choose_volume(bs_dataset *dataset, bs_placement wanted, bs_owned_volume **out,
                                   bs_error *err)
{
    wanted.bytes = BS_MAX(wanted.bytes, 1);
    if (wanted.type > BS_STORAGE_NVDIMM)
        return bs_fail(err, BS_INVALID, "the storage type %u is unknown", wanted.type);
    if (wanted.path != NULL) {
        BS_TRY(bs_dataset_volume_containing(dataset, wanted.path, out, err));
        return check_named(*out, &wanted, err);
    }
    if (wanted.type == BS_STORAGE_UNKNOWN && has_only_ram_disks(dataset))
        wanted.type = BS_STORAGE_RAM_DISK;
    for (enum health worst = PROMPT; worst <= FAILING; worst++)
        if ((*out = choose(dataset, &wanted, worst, false)) != NULL ||
            (*out = choose(dataset, &wanted, worst, true)) != NULL)
            return BS_OK;
    return no_volume(dataset, &wanted, err);
}
