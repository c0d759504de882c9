/* Reads what is left of a damaged replica. */
#include <blockstore/evacuate.h>
#include <blockstore/read.h>

#include "base/array.h"
#include "base/file.h"

enum {
    BUFFER_SIZE = 1 << 20
};

struct salvage {
    bs_reader *reader;
    int64_t chunk_size;
    bs_salvage_fn *on_range;
    void *payload;
    bs_salvaged_range lost; /* It may still grow. */
    char *buffer;
};

static bs_status end_lost_range(struct salvage *salvage, bs_error *err)
{
    bs_salvaged_range lost = salvage->lost;
    salvage->lost.size = 0;
    return lost.size > 0 ? salvage->on_range(salvage->payload, &lost, err) : BS_OK;
}

static bs_status add_lost(struct salvage *salvage, int64_t offset, int64_t size, bs_problem problem,
                          bs_error *err)
{
    if (salvage->lost.size == 0 || salvage->lost.problem != problem) {
        BS_TRY(end_lost_range(salvage, err));
        salvage->lost = (bs_salvaged_range){ offset, .problem = problem };
    }
    salvage->lost.size += size;
    return BS_OK;
}

/* After a bad chunk the reads start small again, since each fetches all its bytes before it checks any. */
static bs_status read_all(struct salvage *salvage, bs_error *err)
{
    int64_t length = bs_reader_length(salvage->reader), step = BUFFER_SIZE;
    size_t got;
    for (int64_t offset = 0; offset < length;) {
        bs_error cause;
        bs_status status =
            bs_reader_read(salvage->reader, offset, salvage->buffer, (size_t)step, &got, &cause);
        int64_t size = (int64_t)got;
        if (status == BS_OK) {
            BS_TRY(end_lost_range(salvage, err));
            BS_TRY(salvage->on_range(salvage->payload, &(bs_salvaged_range){ offset, size, salvage->buffer },
                                     err));
        } else if (status == BS_CORRUPT || bs_is_media_error(cause.errnum)) {
            size = BS_MIN(salvage->chunk_size - offset % salvage->chunk_size, length - offset);
            BS_TRY(add_lost(salvage, offset, size,
                            status == BS_CORRUPT ? BS_PROBLEM_CORRUPT : BS_PROBLEM_UNREADABLE, err));
        } else {
            return bs_fail_with(err, &cause);
        }
        step = BS_MIN((int64_t)got == step ? 2 * step : salvage->chunk_size, BUFFER_SIZE);
        offset += size;
    }
    BS_TRY(end_lost_range(salvage, err));
    /* A read at the end fails if the data has been cut short. */
    return bs_reader_read(salvage->reader, length, salvage->buffer, 1, &got, err);
}

static bs_status read_chunk_size(const bs_replica *replica, int64_t *out, bs_error *err)
{
    char name[BS_BLOCK_NAME_SIZE], path[PATH_MAX];
    bs_meta_header header;
    bs_path_join(path, replica->place->path, bs_replica_meta_name(replica, name));
    BS_TRY(bs_meta_header_load(path, &header, err));
    *out = header.chunk_size;
    return BS_OK;
}

bs_status bs_replica_salvage(const bs_replica *replica, bs_salvage_fn *on_range, void *payload, bs_error *err)
{
    struct salvage salvage = { .on_range = on_range, .payload = payload };
    BS_REQUIRE(on_range, err);
    BS_TRY(bs_reader_open(replica, &salvage.reader, err));
    bs_status status = read_chunk_size(replica, &salvage.chunk_size, err);
    if (status == BS_OK)
        status =
            (salvage.buffer = malloc(BUFFER_SIZE)) != NULL ? read_all(&salvage, err) : bs_fail_memory(err);
    free(salvage.buffer);
    bs_reader_close(salvage.reader);
    return status;
}
