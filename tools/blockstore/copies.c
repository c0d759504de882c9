#include "copies.h"

#include <inttypes.h>
#include <stdio.h>

size_t report_if_absent(struct cli *cli, const char *name, const bs_copies *copies)
{
    bs_block_ref asked;
    bool has_that_genstamp = bs_block_ref_parse(name, &asked, NULL) != BS_OK || !asked.has_genstamp;
    size_t present = 0, recorded = 0;
    const bs_copy *unreachable = NULL, *gone = NULL, *kept = NULL;
    for (size_t i = 0; i < copies->count; i++) {
        const bs_copy *copy = &copies->items[i];
        present += copy->presence == BS_PRESENT;
        recorded += copy->presence == BS_RECORDED;
        has_that_genstamp = has_that_genstamp || copy->replica->block->genstamp == asked.genstamp;
        unreachable = copy->presence == BS_UNREACHABLE ? copy : unreachable;
        gone = copy->presence == BS_GONE ? copy : gone;
        kept = copy->presence == BS_KEPT ? copy : kept;
    }
    if (present > 0 && !has_that_genstamp)
        warn("%s is here under another generation stamp", name);
    if (present > 0)
        return present;

    bs_error err;
    if (unreachable != NULL) {
        bs_error_set(&err, BS_IO, 0, "%s cannot be reached: %s", name, unreachable->note);
    } else if (copies->blind_spot != NULL) {
        err = *copies->blind_spot;
        err.status = BS_IO;
        bs_error_prefix(&err, "cannot tell whether %s is on this node", name);
    } else if (recorded > 0) {
        bs_error_set(&err, BS_NOT_FOUND, 0, "%s is a record with no files", name);
    } else if (kept != NULL) {
        char file[BS_BLOCK_NAME_SIZE];
        bs_error_set(&err, BS_NOT_FOUND, 0, "%s is no longer served, but %s as %s/%s", name, kept->note,
                     kept->replica->place->path, bs_block_data_name(kept->replica->block->id, file));
    } else if (gone != NULL && gone->replica->gone_ms != 0) {
        bs_error_set(&err, BS_NOT_FOUND, 0, "%s is gone: a scan at %s no longer found it in %s", name,
                     time_text(gone->replica->gone_ms, SHORT_TEXT), gone->replica->place->path);
    } else if (gone != NULL) {
        bs_error_set(&err, BS_NOT_FOUND, 0, "%s is gone from %s since the last scan", name,
                     gone->replica->place->path);
    } else {
        bs_error_set(&err, BS_NOT_FOUND, 0, "%s not found", name);
    }
    report_error(cli, err.status, &err);
    return 0;
}

bs_status refuse_several(struct cli *cli, const bs_copies *copies)
{
    char name[BS_BLOCK_NAME_SIZE], path[2 * BS_PATH_SIZE];
    for (size_t i = 0; i < copies->count; i++) {
        const bs_replica *replica = copies->items[i].replica;
        if (copies->items[i].presence == BS_PRESENT)
            warn("%s has the generation stamp %" PRId64,
                 file_path(replica, bs_block_data_name(replica->block->id, name), path),
                 replica->block->genstamp);
    }
    bs_error_set(&cli->err, BS_AMBIGUOUS, 0, "%s matches several replicas", cli->arguments[0]);
    bs_error_hint(&cli->err, "give one of the paths above");
    return BS_AMBIGUOUS;
}

char *file_path(const bs_replica *replica, const char *file, char out[2 * BS_PATH_SIZE])
{
    snprintf(out, 2 * BS_PATH_SIZE, "%s/%s", replica->place->path, file);
    return out;
}
