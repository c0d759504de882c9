/* The mapper behind `map count`. */
#include <blockstore/mappers.h>
#include <blockstore/types.h>

#include "base/file.h"
#include "volume/layout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void count_under(bs_map_context *context, const bs_replica *replica, const char *group,
                        const char *value)
{
    char name[BS_COUNTER_NAME_SIZE];
    snprintf(name, sizeof name, "%s.%s.replicas", group, value);
    bs_map_count(context, name, 1);
    snprintf(name, sizeof name, "%s.%s.bytes", group, value);
    bs_map_count(context, name, replica->block->length);
}

/* Reads the meta's header. If there is no valid header, *failure_label names the counter to use instead. */
static bs_status read_header(const bs_replica *replica, bs_meta_header *header, const char **failure_label,
                             bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE], path[PATH_MAX];
    *failure_label = bs_replica_has_files(replica) ? "no-meta" : "no-files";
    if (bs_replica_meta_name(replica, name) == NULL)
        return BS_OK;
    if (!bs_path_join(path, replica->place->path, name))
        return bs_fail_errno(err, ENAMETOOLONG, "cannot open %s in %.200s", name, replica->place->path);
    bs_status status = bs_meta_header_load(path, header, err);
    *failure_label = status == BS_OK ? NULL : status == BS_CORRUPT ? "bad-meta" : "vanished";
    if (status == BS_OK || status == BS_CORRUPT)
        return BS_OK;
    if (err->errnum != ENOENT)
        return status;
    /* The files of a disk that has been unmounted are not found either, but they have not gone. */
    const bs_volume_info *volume = replica->place->volume;
    if ((status = bs_volume_check_present(volume->path, volume->storage_id, err)) != BS_OK)
        bs_error_prefix(err, "cannot open %s", path);
    return status;
}

static bs_status count_replica(void *state, const void *item, bs_map_context *context, bs_error *err)
{
    (void)state;
    const bs_replica *replica = item;
    count_under(context, replica, "pool", replica->place->pool != NULL ? replica->place->pool : "none");
    count_under(context, replica, "state", bs_state_name(replica->state));

    bs_meta_header header = { 0 };
    const char *failure_label;
    bs_error cause;
    bs_status status = read_header(replica, &header, &failure_label, &cause);
    if (status == BS_NO_MEMORY)
        return bs_fail_with(err, &cause);
    if (status != BS_OK) {
        count_under(context, replica, "checksum", "unreadable");
        bs_map_count(context, BS_COUNTER_UNREADABLE, 1);
        return bs_map_emit(context, &(bs_bytes){ cause.message, strlen(cause.message) }, err);
    }
    count_under(context, replica, "checksum",
                failure_label != NULL ? failure_label : bs_checksum_name(header.type));
    if (failure_label == NULL) {
        char size[16];
        snprintf(size, sizeof size, "%d", header.chunk_size);
        count_under(context, replica, "chunk_size", size);
    }
    return BS_OK;
}

const bs_mapper bs_counting_mapper = { .output_type = &bs_text_type, .map = count_replica };
