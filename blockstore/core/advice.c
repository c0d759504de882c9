/* What a DataNode does about each finding, and the next command to run. docs/findings.md has the rest. Each
 * statement here about a DataNode is tested against a real one in tests/interop. */
#include "core/finding_text.h"

#include <dirent.h>
#include <inttypes.h>

#define REPAIR "Stop the DataNode and run 'blockstore repair --apply', which "
#define ON_LOST_FOUND                                                                                        \
    "If the file system has had an fsck, run the check as root, so that it can search lost+found. "
#define KEEP_UNTIL_HEALTHY                                                                                   \
    "Keep the files until 'hdfs fsck / -openforwrite -includeSnapshots' reports no missing block."
#define NO_START "By default a DataNode does not start with it. "

/* The instructions that follow the text of an advice. */
enum next_step {
    NO_STEP,
    REPLACE_BY_READING,
    REPLACE_BY_READING_OR_QUARANTINE,
    QUARANTINE_BLOCK, /* These two end the text's last sentence. */
    QUARANTINE_PATH,
};

static const struct advice {
    const char *text; /* Used unless write_special_advice() writes something. */
    enum next_step next_step;
} advice[BS_PROBLEMS] = {
    /* clang-format off */
    [BS_PROBLEM_MISSING_META] = {
        "A DataNode reports it with genstamp 0, as stale. " ON_LOST_FOUND "If the meta is not there, get the "
        "genstamp from 'hdfs fsck -files -blocks'. Once another node's copy has passed 'blockstore verify' "
        "with that genstamp in the block's name, ", QUARANTINE_BLOCK },
    [BS_PROBLEM_ORPHAN_META] = {
        "A DataNode deletes it at its next directory scan. " ON_LOST_FOUND REPAIR
        "keeps it in the quarantine." },
    [BS_PROBLEM_MULTIPLE_META] = {
        "A DataNode uses the meta whose name sorts first, which may be the stale one. " REPAIR
        "keeps the highest genstamp if its CRCs pass." },
    [BS_PROBLEM_BAD_META] = {
        "A DataNode cannot read the replica, unless only the header's version is wrong.",
        REPLACE_BY_READING_OR_QUARANTINE },
    [BS_PROBLEM_LENGTH_MISMATCH] = {
        "A DataNode reports the data file's size as the length.", REPLACE_BY_READING_OR_QUARANTINE },
    [BS_PROBLEM_MISPLACED] = {
        "A DataNode counts it as healthy, but cannot serve it until its next directory scan. " REPAIR
        "moves both files to the expected directory." },
    [BS_PROBLEM_NOT_A_FILE] = {
        "If it is a link to the block's real file, put that file in its place. Otherwise ", QUARANTINE_PATH },
    [BS_PROBLEM_STRAY] = {
        "A DataNode ignores a file like this. On a stopped node, 'blockstore repair --apply' moves it to the "
        "quarantine." },
    [BS_PROBLEM_CORRUPT] = {
        "A DataNode serves it until something reads the bad chunk.", REPLACE_BY_READING },
    [BS_PROBLEM_CHANGED] = {
        "A DataNode may not notice. Compare its digest with another node's: 'blockstore dump --fields "
        "name,genstamp,digest' prints them. If the change was meant, run 'blockstore verify --accept' on the "
        "block." },
    [BS_PROBLEM_MISSING] = {
        "A DataNode would report the replica lost. Put the files back, or run 'blockstore rm' on the block "
        "to accept the loss." },
    [BS_PROBLEM_TORN] = {
        "That is usual after a crash: a DataNode, or a store that writes the volume, cuts the end off when "
        "it starts. Leave the files where they are." },
    [BS_PROBLEM_UNREADABLE] = {
        "The disk may be failing: look at the kernel log (dmesg). 'blockstore evacuate' copies the volume to "
        "other disks, and 'blockstore cat --salvage' gives the rest of this replica." },
    [BS_PROBLEM_STALE] = {
        "It is older than the replica that you named, and cannot replace it. Look for the newer one on "
        "another node." },
    [BS_PROBLEM_SPLIT_PAIR] = {
        "A DataNode cannot serve the block while its files are apart, and may delete the meta at its next "
        "directory scan. " REPAIR "reunites them if the CRCs pass." },
    [BS_PROBLEM_OUTSIDE] = {
        "No DataNode looks here. " KEEP_UNTIL_HEALTHY " 'blockstore verify' accepts this path, and "
        "'blockstore recover --from' rebuilds HDFS files from such a folder." },
    [BS_PROBLEM_STALE_CACHE] = {
        "If a DataNode starts before this cache expires, it reports replicas that are gone and misses "
        "others. 'blockstore repair --apply' removes the cache, and 'blockstore prime' writes a correct one." },
    [BS_PROBLEM_IMAGE_MISMATCH] = {
        "It is not the replica that the NameNode knew at that checkpoint. Once another node's copy has "
        "passed 'blockstore verify --image', ", QUARANTINE_BLOCK },
    /* clang-format on */
};

static void advise_on_duplicate(const bs_finding_data *finding, struct text out)
{
    char directory[PATH_MAX];
    const bs_record *best = &finding->copies[0].record, *second = &finding->copies[1].record;
    append(out, "At its start or its next directory scan, a DataNode deletes all but one copy without "
                "reading them. ");
    if (bs_copy_rank(best->state, &best->block, second->state, &second->block) == 0)
        append(out, "Which it keeps cannot be predicted. ");
    else
        append(out, "It would keep the copy in %s. ", bs_location_path(&finding->copies[0], directory));
    if (bs_record_is_bad(best))
        append(out, "The newest copy is bad, and an older or shorter one cannot replace it. Save them all "
                    "outside the volumes.");
    else
        append(out, REPAIR "keeps the newest if it is sound.");
}

static const char *advice_on_mismatch(const bs_finding_data *finding)
{
    static const char *const texts[] = {
        [BS_MISMATCH_CLUSTER] =
            "A DataNode refuses a volume whose cluster id is not the NameNode's. If the NameNode was "
            "formatted by mistake, restore its metadata. Otherwise take the other cluster's volume out of "
            "dfs.datanode.data.dir. Do not edit VERSION.",
        [BS_MISMATCH_NODE] =
            NO_START "Take it out of dfs.datanode.data.dir. 'blockstore evacuate' copies its "
                     "replicas to this node's own volumes.",
        [BS_MISMATCH_LAYOUT] = "One of the two missed an upgrade or a rollback. A DataNode upgrades an older "
                               "volume when it starts. Run 'blockstore verify' afterwards.",
        [BS_MISMATCH_NAMESPACE] =
            "A DataNode logs an error for the pool, but starts and serves it. Compare the "
            "pool's current/VERSION with the NameNode's, and restore the one that differs.",
        [BS_MISMATCH_SHARED_STORAGE_ID] =
            "One is a copy of the other, and a DataNode does not start with both. Take "
            "one out of dfs.datanode.data.dir. 'blockstore evacuate' copies its replicas to the other "
            "volumes.",
        [BS_MISMATCH_NO_VERSION] =
            NO_START "Restore that file, or copy another volume's and give it a storageID of its own.",
    };
    return finding->is_warning ? "The volumes belong to different nodes, and are checked separately. One "
                                 "DataNode would not serve both."
                               : texts[finding->mismatch->kind];
}

static void advise_on_stray(const bs_finding_data *finding, struct text out)
{
    if (!finding->is_warning) /* The name begins with blk_. */
        append(out, "A DataNode may take it for a block's meta when it next starts, and give that block "
                    "genstamp 0. " REPAIR "moves it to the quarantine.");
    else if (finding->file_type == DT_DIR)
        append(out, "A DataNode loads any blocks in it, and each of them is `misplaced`. " REPAIR
                    "moves them to where they belong.");
    else if (finding->file_type == DT_LNK)
        append(out, "A DataNode follows a link to a directory, and blockstore does not, so any blocks behind "
                    "it are unchecked. Stop the DataNode, and put the real directory in its place.");
}

static void advise_on_failure(const bs_finding_data *finding, struct text out)
{
    if (finding->problem == BS_PROBLEM_OFFLINE && !finding->has_lost_version)
        append(
            out,
            "A DataNode formats a data directory that is empty, so do not start one on a bare mount point. ");
    append(out, "Any records of it are kept%s%s.", finding->cause->hint[0] != '\0' ? "; " : "",
           finding->cause->hint);
    if (finding->problem != BS_PROBLEM_OFFLINE && bs_is_media_error(finding->cause->errnum) &&
        !finding->is_from_evacuation)
        append(out, " 'blockstore evacuate' copies what can still be read from a failing disk.");
}

/* Writes nothing unless the advice depends on the evidence. */
static void write_special_advice(const bs_finding_data *finding, struct text out)
{
    bs_problem problem = finding->problem;
    if (bs_finding_is_failure(finding))
        advise_on_failure(finding, out);
    else if (problem == BS_PROBLEM_DUPLICATE)
        advise_on_duplicate(finding, out);
    else if (problem == BS_PROBLEM_MISMATCHED_VOLUME)
        append(out, "%s", advice_on_mismatch(finding));
    else if (problem == BS_PROBLEM_STRAY)
        advise_on_stray(finding, out);
    else if (problem == BS_PROBLEM_UNREADABLE && finding->is_from_evacuation)
        append(out, "Whatever could be read of it is in the target's blockstore-evacuation/damaged, for "
                    "'blockstore cat --salvage'. Another run tries it again.");
    else if (problem == BS_PROBLEM_OUTSIDE && finding->is_from_evacuation)
        append(out, "'blockstore evacuate' does not copy these files, and they may hold a block's last copy. "
                    "Copy them to another disk before you discard this one. " KEEP_UNTIL_HEALTHY);
    else if (problem == BS_PROBLEM_WRONG_OWNER)
        append(out,
               "A DataNode %s. Stop it and run 'blockstore repair --apply' as root, which restores the "
               "owner and the mode.",
               finding->has_block ? "cannot serve the block"
                                  : "may refuse to start, or fail its writes here");
    else if (problem == BS_PROBLEM_RETIRED)
        append(out,
               "A DataNode serves the new disk. 'blockstore dump --offline' lists what the old one held, and "
               "'blockstore forget %s' drops it.",
               finding->expected_storage_id);
    else if (problem == BS_PROBLEM_LENGTH_MISMATCH && finding->is_warning)
        append(out, "A DataNode's crash recovery leaves one CRC too many, and it serves such a block. If "
                    "'hdfs fsck -files -blocks' gives this length, nothing needs to be done.");
    else if (problem == BS_PROBLEM_TORN && finding->meta == BS_FILE_OTHER)
        append(out, "It has no meta, as after a crash while the replica was being made. " ON_LOST_FOUND
                    "Otherwise leave it where it is.");
    else if (problem == BS_PROBLEM_SPLIT_PAIR && finding->meta == BS_FILE_META &&
             finding->block.genstamp == 0)
        append(out,
               "The data passes this meta's CRCs, but the meta has lost its name, which held the genstamp. "
               "Get the genstamp from 'hdfs fsck -files -blocks', stop the DataNode, and move the meta "
               "beside the data as blk_%" PRId64 "_GENSTAMP.meta. Then run 'blockstore repair --apply'.",
               finding->block.id);
}

static void advise_quarantine(const char *argument, struct text out)
{
    append(out, "stop the DataNode and run 'blockstore repair --apply --quarantine %s'.", argument);
}

/* A read is the quickest way, and loses nothing: a client on the DataNode's machine tries that replica first
 * and reports it, and the NameNode deletes it only once it has enough sound ones. But a read does not get
 * every bad meta reported. */
static void advise_on_replacing(const bs_block *block, bool may_go_unnoticed, struct text out)
{
    char name[BS_BLOCK_NAME_SIZE], with_genstamp[BS_BLOCK_NAME_SIZE];
    bs_block group = *block;
    bs_block_data_name(block->id, name);
    if (bs_block_group(block->id, &group.id, &(int){ 0 })) {
        append(out,
               " It is a member of a striped group, and has no other replica. Check that as many other "
               "members as the policy has data blocks pass 'blockstore verify %s'. Then ",
               bs_block_text(&group, with_genstamp));
        advise_quarantine(name, out);
        return;
    }
    append(out,
           " To have HDFS replace it now, get its file from 'hdfs fsck -blockId %s', and run 'hdfs dfs -cat "
           "FILE > /dev/null' on this node.",
           name);
    if (may_go_unnoticed) {
        append(out,
               " HDFS may not notice this damage. If the finding is still there after a minute, check that "
               "another node's copy passes 'blockstore verify %s'. Then ",
               bs_block_text(block, with_genstamp));
        advise_quarantine(name, out);
    }
    append(out, " If it is the last copy, 'blockstore cat --salvage' gives its sound chunks.");
}

void bs_write_advice(const bs_finding_data *finding, const char *path, struct text out)
{
    char name[BS_BLOCK_NAME_SIZE];
    write_special_advice(finding, out);
    if (out.start[0] != '\0')
        return;
    enum next_step step = advice[finding->problem].next_step;
    append(out, "%s", advice[finding->problem].text);
    if (step == QUARANTINE_BLOCK)
        advise_quarantine(bs_block_data_name(finding->block.id, name), out);
    else if (step == QUARANTINE_PATH)
        advise_quarantine(path, out);
    else if (step != NO_STEP)
        advise_on_replacing(&finding->block, step == REPLACE_BY_READING_OR_QUARANTINE, out);
}
