#include "index/env_containers.h"

#include "index/env.h"

#include <string.h>
#include <xxhash.h>

#define FIRST_MARK ((off_t)1 << 62) /* The marks of watched.c lie below. */
#define CONTAINER_HASHES ((off_t)1 << 31)

static off_t hash_container(void)
{
    struct stat root = { 0 }, pids = { 0 };
    stat("/", &root);
    stat("/proc/self/ns/pid", &pids);
    uint64_t identity[] = { root.st_dev, root.st_ino, pids.st_ino };
    return (off_t)(XXH3_64bits(identity, sizeof identity) % CONTAINER_HASHES);
}

static off_t first_mark_of(const bs_volume_info *volume)
{
    uint64_t hash = XXH3_64bits_withSeed(volume->path, strlen(volume->path), volume->number);
    return FIRST_MARK + (off_t)(hash % (FIRST_MARK / CONTAINER_HASHES)) * CONTAINER_HASHES;
}

void bs_containers_mark(const bs_index *index, const bs_volume_info *volume)
{
    struct flock lock = { .l_type = F_RDLCK,
                          .l_start = first_mark_of(volume) + hash_container(),
                          .l_len = 1 };
    fcntl(index->env->directory_fd, F_OFD_SETLK, &lock);
}

/* Unlike F_OFD_GETLK, F_GETLK also sees the marks that were made through this descriptor. */
static bool has_mark(const bs_index *index, off_t start, off_t length)
{
    struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = length };
    return fcntl(index->env->directory_fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bs_status bs_containers_check_change(const bs_index *index, const bs_volume_info *volume, bs_error *err)
{
    if (volume == NULL || volume->status != BS_VOLUME_ONLINE ||
        !has_mark(index, first_mark_of(volume), CONTAINER_HASHES) ||
        has_mark(index, first_mark_of(volume) + hash_container(), 1))
        return BS_OK;
    return bs_fail_hint(err, BS_BUSY,
                        "mount each volume at the same path in both, or give each its own index; to record a "
                        "change of disks, run this in that container, or stop it",
                        "another container shares this index, and uses the volume %s at %s",
                        volume->storage_id, volume->path);
}
