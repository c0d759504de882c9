#include "core/finding_text.h"

#include "base/clock.h"
#include "base/file.h"
#include "index/history.h"

#include <inttypes.h>

static const char *const names[BS_PROBLEMS] = {
    [BS_PROBLEM_MISSING_META] = "missing-meta",
    [BS_PROBLEM_ORPHAN_META] = "orphan-meta",
    [BS_PROBLEM_MULTIPLE_META] = "multiple-meta",
    [BS_PROBLEM_BAD_META] = "bad-meta",
    [BS_PROBLEM_LENGTH_MISMATCH] = "length-mismatch",
    [BS_PROBLEM_MISPLACED] = "misplaced",
    [BS_PROBLEM_DUPLICATE] = "duplicate",
    [BS_PROBLEM_NOT_A_FILE] = "not-a-file",
    [BS_PROBLEM_STRAY] = "stray",
    [BS_PROBLEM_CORRUPT] = "corrupt",
    [BS_PROBLEM_CHANGED] = "changed",
    [BS_PROBLEM_MISSING] = "missing",
    [BS_PROBLEM_TORN] = "torn",
    [BS_PROBLEM_UNREADABLE] = "unreadable",
    [BS_PROBLEM_OFFLINE] = "offline",
    [BS_PROBLEM_STALLED] = "stalled",
    [BS_PROBLEM_RETIRED] = "retired",
    [BS_PROBLEM_STALE] = "stale",
    [BS_PROBLEM_MISMATCHED_VOLUME] = "mismatched-volume",
    [BS_PROBLEM_SPLIT_PAIR] = "split-pair",
    [BS_PROBLEM_OUTSIDE] = "outside",
    [BS_PROBLEM_WRONG_OWNER] = "wrong-owner",
    [BS_PROBLEM_STALE_CACHE] = "stale-cache",
    [BS_PROBLEM_IMAGE_MISMATCH] = "image-mismatch",
};

const char *bs_problem_name(bs_problem problem)
{
    return (size_t)problem < BS_PROBLEMS ? names[problem] : NULL;
}

bs_finding_data bs_finding_about(const bs_replica_location *location)
{
    return (bs_finding_data){ .volume = location->volume->number,
                              .volume_path = location->volume->path,
                              .directory = location->directory,
                              .pool = location->pool,
                              .has_block = true,
                              .block = location->record.block,
                              .state = location->record.state,
                              .meta = location->record.meta };
}

char *bs_finding_directory(const bs_finding_data *finding, char out[PATH_MAX])
{
    bs_path_join(out, finding->directory[0] == '/' ? "" : finding->volume_path, finding->directory);
    return out;
}

char *bs_finding_path(const bs_finding_data *finding, char out[PATH_MAX])
{
    char directory[PATH_MAX];
    bs_path_join(out, bs_finding_directory(finding, directory), finding->name != NULL ? finding->name : "");
    return out;
}

char *bs_meta_place_path(const bs_meta_place *meta, char out[PATH_MAX])
{
    return bs_finding_path(
        &(bs_finding_data){ .volume_path = meta->volume_path, meta->directory, meta->name }, out);
}

bool bs_finding_needs_verdict(const bs_finding_data *finding)
{
    return finding->verdict != NULL && finding->problem != BS_PROBLEM_BAD_META &&
           finding->problem != BS_PROBLEM_LENGTH_MISMATCH;
}

bool bs_problem_is_of_request(bs_problem problem)
{
    return problem == BS_PROBLEM_STALE || problem == BS_PROBLEM_IMAGE_MISMATCH;
}

static const char *type_name(unsigned char type)
{
    return type == DT_DIR    ? "a directory"
           : type == DT_LNK  ? "a symbolic link"
           : type == DT_FIFO ? "a FIFO"
           : type == DT_SOCK ? "a socket"
           : type == DT_REG  ? "a file"
                             : "a device";
}

static void list_copies(const bs_finding_data *finding, struct text out)
{
    append(out, "expected one copy, found %zu:", finding->count);
    for (size_t i = 0; i < BS_MIN(finding->count, BS_MAX_LISTED_COPIES); i++) {
        char directory[PATH_MAX];
        const bs_block *block = &finding->copies[i].record.block;
        bs_verdict verdict = bs_record_verdict(&finding->copies[i].record);
        append(out, "%s %s/" BS_BLOCK_PREFIX "%" PRId64 " (genstamp %" PRId64 ", %" PRId64 " bytes, %s)",
               i > 0 ? ";" : "", bs_location_path(&finding->copies[i], directory), block->id, block->genstamp,
               block->length,
               verdict == BS_VERDICT_NONE ? "not verified"
               : verdict == BS_VERDICT_OK ? "sound"
                                          : bs_verdict_name(verdict));
    }
}

static void describe_mismatch(const bs_mismatch *mismatch, struct text out)
{
    static const char *const keys[] = { [BS_MISMATCH_CLUSTER] = "clusterID",
                                        [BS_MISMATCH_NODE] = "datanodeUuid",
                                        [BS_MISMATCH_LAYOUT] = "layoutVersion",
                                        [BS_MISMATCH_NAMESPACE] = "namespaceID" };
    if (mismatch->kind == BS_MISMATCH_NO_VERSION)
        append(out, "expected current/VERSION in a configured volume that holds blocks, found none");
    else if (mismatch->kind == BS_MISMATCH_SHARED_STORAGE_ID)
        append(out, "expected a storageID of its own, found %s, as on %s", mismatch->found,
               mismatch->other_volume);
    else
        append(out, "expected the %s %s, as on %s, found %s", keys[mismatch->kind], mismatch->expected,
               mismatch->other_volume != NULL ? mismatch->other_volume : "the NameNode", mismatch->found);
}

static void describe_split_pair(const bs_finding_data *finding, struct text out)
{
    char path[PATH_MAX];
    append(out, "expected the meta of " BS_BLOCK_PREFIX "%" PRId64 " beside this data, found it at %s",
           finding->block.id, bs_meta_place_path(finding->meta_place, path));
}

static void describe_access_fault(const bs_access_fault *fault, struct text out)
{
    append(out, "expected that the volume's owner (uid %u) can %s it, found uid %u, gid %u and mode %04o",
           fault->expected_user,
           S_ISDIR(fault->mode)      ? "list and write"
           : fault->needed & S_IWUSR ? "read and write"
                                     : "read",
           fault->user, fault->group, fault->mode & 07777);
}

static void describe_cache_difference(const bs_cache_difference *difference, struct text out)
{
    append(out,
           "expected the replicas on the disk, found %" PRId64 " listed wrongly and %" PRId64
           " not listed; it expires in %" PRId64 " s",
           difference->wrong, difference->unlisted,
           BS_MAX(difference->expires_ms - bs_clock_wall_ms(), 0) / 1000);
}

static void write_detail(const bs_finding_data *finding, struct text out)
{
    const bs_block *block = &finding->block;
    bs_problem problem = finding->problem;
    if (finding->verdict != NULL)
        bs_history_describe(finding->verdict,
                            problem == BS_PROBLEM_CHANGED      ? BS_VERDICT_CHANGED
                            : problem == BS_PROBLEM_UNREADABLE ? BS_VERDICT_UNREADABLE
                                                               : BS_VERDICT_CORRUPT,
                            out.start);
    else if (finding->cause != NULL)
        append(out, "%s", finding->cause->message);
    else if (problem == BS_PROBLEM_MISMATCHED_VOLUME)
        describe_mismatch(finding->mismatch, out);
    else if (problem == BS_PROBLEM_SPLIT_PAIR)
        describe_split_pair(finding, out);
    else if (problem == BS_PROBLEM_WRONG_OWNER)
        describe_access_fault(finding->ownership, out);
    else if (problem == BS_PROBLEM_STALE_CACHE)
        describe_cache_difference(finding->cache_difference, out);
    else if (problem == BS_PROBLEM_IMAGE_MISMATCH)
        append(out,
               "expected genstamp %" PRId64 " and %" PRId64 " bytes, as in the image, found genstamp %" PRId64
               " and %" PRId64 " bytes",
               finding->expected_genstamp, finding->expected_length, block->genstamp, block->length);
    else if (problem == BS_PROBLEM_OUTSIDE)
        append(out, "expected block files only in a pool's directories, found %s%s",
               finding->example != NULL ? "some here, such as " : "one here",
               finding->example != NULL ? finding->example : "");
    else if (problem == BS_PROBLEM_MISSING_META)
        append(out, "expected %s_<genstamp>.meta beside it, found none", finding->name);
    else if (problem == BS_PROBLEM_ORPHAN_META)
        append(out, "expected " BS_BLOCK_PREFIX "%" PRId64 " beside it, found none", block->id);
    else if (problem == BS_PROBLEM_MULTIPLE_META)
        append(out, "expected one meta file, found %zu; the highest genstamp is %" PRId64, finding->count,
               block->genstamp);
    else if (problem == BS_PROBLEM_MISPLACED)
        append(out, "expected it in %s/%s, found it here", finding->volume_path, finding->expected_directory);
    else if (problem == BS_PROBLEM_DUPLICATE)
        list_copies(finding, out);
    else if (problem == BS_PROBLEM_NOT_A_FILE)
        append(out, "expected a regular file, found %s", type_name(finding->file_type));
    else if (problem == BS_PROBLEM_STRAY)
        append(out, "expected blk_<id>, blk_<id>_<genstamp>.meta or subdir<n>, found %s of another name",
               type_name(finding->file_type));
    else if (problem == BS_PROBLEM_MISSING)
        append(out,
               "expected %" PRId64 " bytes with genstamp %" PRId64
               ", which were never removed, found no file",
               block->length, block->genstamp);
    else if (problem == BS_PROBLEM_TORN)
        append(out, "expected CRCs for all %" PRId64 " bytes, found a valid length of %" PRId64,
               block->length, finding->valid_length);
    else if (problem == BS_PROBLEM_RETIRED)
        append(out, "expected the disk %s, found another", finding->expected_storage_id);
    else if (problem == BS_PROBLEM_STALE)
        append(out, "expected genstamp %" PRId64 " or higher, found %" PRId64 "%s",
               finding->expected_genstamp, block->genstamp,
               finding->state == BS_STATE_TEMPORARY ? " on a temporary replica" : "");
}

const bs_finding *bs_finding_format(const bs_finding_data *finding, bs_finding_text *out)
{
    out->finding =
        (bs_finding){ finding->problem,
                      finding->is_warning,
                      finding->has_block,
                      finding->block.id,
                      .path = bs_finding_path(finding, out->path),
                      .detail = out->detail,
                      .advice = out->advice,
                      .name = finding->has_block ? bs_block_data_name(finding->block.id, out->name) : NULL,
                      .genstamp = finding->has_block ? finding->block.genstamp : 0,
                      .pool = finding->pool != NULL && finding->pool[0] != '\0' ? finding->pool : NULL,
                      .volume = finding->volume_path };
    if (finding->verdict != NULL &&
        (finding->problem == BS_PROBLEM_CORRUPT || finding->problem == BS_PROBLEM_UNREADABLE)) {
        const bs_history *history = &finding->verdict->history;
        out->finding.has_offset = true;
        out->finding.offset =
            finding->problem == BS_PROBLEM_CORRUPT ? history->fault.offset : history->read_error.offset;
    }
    out->detail[0] = out->advice[0] = '\0';
    write_detail(finding, (struct text){ out->detail, sizeof out->detail });
    bs_write_advice(finding, out->path, (struct text){ out->advice, sizeof out->advice });
    return &out->finding;
}
