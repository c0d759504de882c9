#include "open_index.h"
#include "output/progress.h"
#include "run_job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TABLE_COLUMNS = 4,
    MOST_NOTES_SHOWN = 3, /* With one reason, on a terminal. */
};

struct recovery {
    struct job job; /* First, since the callbacks get its address. */
    bs_image *image;
    bs_recover_options options;
    int64_t counts[BS_FILE_STATUSES], saved_bytes, already_there, encrypted;
    bool is_incomplete;
};

/* Not before the first row, so that a refusal prints nothing. */
static void start_rows(struct output *out)
{
    static const char *const columns[] = { "path",   "status", "length",    "missing",
                                           "reason", "saved",  "was_there", "encrypted" };
    if (out->columns == 0)
        output_start(out, columns, out->format == FORMAT_TABLE ? TABLE_COLUMNS : COUNT(columns));
}

static void write_row(struct output *out, const bs_recovered_file *file)
{
    char name[BS_BLOCK_NAME_SIZE];
    start_rows(out);
    output_text(out, file->path);
    output_word(out, bs_file_status_name(file->status));
    output_size(out, file->length);
    output_list_start(out);
    for (size_t i = 0; i < file->missing_count; i++)
        output_list_word(out, bs_block_data_name(file->missing[i].id, name));
    output_list_end(out);
    if (out->format == FORMAT_TABLE)
        return;
    output_text(out, file->failure != NULL     ? file->failure->message
                     : file->missing_count > 0 ? file->missing[0].reason
                                               : NULL);
    output_text(out, file->saved);
    output_flag(out, file->was_there);
    output_flag(out, file->is_encrypted);
}

/* For a salvaged file, lists every range that is not proven. For any other, the first missing block. */
static void explain_missing(struct cli *cli, const bs_recovered_file *file)
{
    char name[BS_BLOCK_NAME_SIZE];
    bool is_salvaged = file->saved != NULL && file->status != BS_FILE_LOST;
    for (size_t i = 0; i < file->missing_count && is_salvaged; i++) {
        const bs_missing_block *block = &file->missing[i];
        char range[2 * SHORT_TEXT_SIZE] = "its length is";
        if (block->end > block->start)
            snprintf(range, sizeof range, "bytes %" PRId64 "-%" PRId64 " are", block->start, block->end - 1);
        warn("%s: %s not proven: %s: %s", file->saved, range, bs_block_data_name(block->id, name),
             block->reason);
    }
    if (file->missing_count == 0 || is_salvaged || cli->out.format != FORMAT_TABLE || cli->quiet)
        return;
    struct finding_kind kind = { NULL, file->missing[0].reason, MOST_NOTES_SHOWN };
    if (group_finding(&cli->groups, &cli->out, kind, "") < LEAVE_OUT_FIRST)
        note(cli, "%s: %s: %s", file->path, bs_block_data_name(file->missing[0].id, name),
             file->missing[0].reason);
}

static void on_file(void *payload, const bs_recovered_file *file)
{
    struct recovery *recovery = payload;
    struct cli *cli = recovery->job.cli;
    recovery->counts[file->status]++;
    recovery->already_there += file->was_there;
    recovery->encrypted += file->is_encrypted && file->saved != NULL;
    if (file->saved != NULL && !file->was_there && file->status != BS_FILE_LOST)
        recovery->saved_bytes += file->length;
    progress_clear();
    write_row(&cli->out, file);
    explain_missing(cli, file);
    if (file->is_encrypted && file->saved != NULL)
        warn("%s is encrypted, and comes back as ciphertext", file->path);
    if (file->failure != NULL)
        report_error(cli, file->failure->status, file->failure);
    if (file->status != BS_FILE_WHOLE)
        raise_exit(cli, EXIT_FINDING);
}

static void summarize(const struct recovery *recovery)
{
    const struct cli *cli = recovery->job.cli;
    const int64_t *counts = recovery->counts;
    bs_output line = { 0 };
    for (bs_file_status status = 0; status < BS_FILE_STATUSES; status++)
        if (counts[status] > 0 || status == BS_FILE_WHOLE)
            bs_write_format(&line, "%s%" PRId64 " %s", line.size > 0 ? ", " : "", counts[status],
                            bs_file_status_name(status));
    bs_write_format(&line, "; wrote %s", size_text(recovery->saved_bytes, SHORT_TEXT));
    if (recovery->already_there > 0)
        bs_write_format(&line, "; %" PRId64 " already there", recovery->already_there);
    if (line.status == BS_OK)
        note(cli, "%s", (char *)line.data);
    bs_output_free(&line);
    if (recovery->encrypted > 0)
        note(cli, "to decrypt a file you need its wrapped key, which is in the image: keep the image");
    if (counts[BS_FILE_CHANGED] + counts[BS_FILE_PARTIAL] > 0 &&
        !(recovery->options.flags & BS_RECOVER_SALVAGE))
        note(cli, "add other nodes' blocks with --from, or write what there is with --salvage");
    else if (counts[BS_FILE_LOST] > 0)
        note(cli, "add other nodes' blocks with --from");
}

static bs_status recover(bs_store *store, const bs_job_options *job, bs_summary *summary, bs_error *err)
{
    (void)store;
    (void)summary;
    struct recovery *recovery = job->payload;
    recovery->options.on_progress = job->on_progress;
    recovery->options.payload = recovery;
    bs_status status = bs_recover_files(recovery->image, &recovery->options, err);
    recovery->is_incomplete = status == BS_INCOMPLETE;
    return status;
}

static bs_status run_with_sources(struct cli *cli, const char *const *sources, size_t count)
{
    struct recovery recovery = {
        .job = job_for(cli, NULL, 0),
        .options = { .struct_size = sizeof recovery.options,
                     .flags = (uint16_t)((bs_call_flag(cli->call, "snapshots") ? BS_RECOVER_SNAPSHOTS : 0) |
                                         (bs_call_flag(cli->call, "salvage") ? BS_RECOVER_SALVAGE : 0)),
                     .threads = cli->store_options.threads,
                     .paths = cli->arguments,
                     .path_count = cli->argument_count,
                     .sources = sources,
                     .source_count = count,
                     .destination = bs_call_option(cli->call, "to"),
                     .conf = cli->store_options.conf,
                     .log = cli->store_options.log,
                     .on_file = on_file },
    };
    TRY(open_image(cli, &recovery.image));
    progress_set_verb("recovering");
    bs_status status = job_run(&recovery.job, recover);
    bs_image_close(recovery.image);
    if (status == BS_CANCELLED)
        return bs_error_set(&cli->err, status, 0, "interrupted; run it again to go on");
    TRY(status);
    start_rows(&cli->out);
    output_flush(&cli->out, NULL);
    summarize(&recovery);
    return recovery.is_incomplete ? BS_INCOMPLETE : BS_OK;
}

/* The tracked volumes, and the configured ones. */
static bs_status run_with_own_volumes(struct cli *cli, const bs_list *configured)
{
    bs_status status = open_index(cli, 0);
    if (status == BS_OK)
        status = bs_store_stats(cli->store, NULL, 0, &cli->stats, &cli->err);
    TRY(status == BS_NO_INDEX ? BS_OK : status);
    const char **sources = calloc(cli->stats.volume_count + configured->count + 1, sizeof *sources);
    if (sources == NULL)
        return out_of_memory(cli);
    size_t count = 0;
    for (size_t i = 0; i < cli->stats.volume_count; i++)
        if (cli->stats.volumes[i].status != BS_VOLUME_RETIRED)
            sources[count++] = cli->stats.volumes[i].path;
    for (size_t i = 0; i < configured->count; i++)
        sources[count++] = configured->items[i];
    status = count > 0 ? run_with_sources(cli, sources, count)
                       : usage_error(cli, "no volume is tracked, so say where the blocks are with --from");
    free(sources);
    return status;
}

static bs_status run_with_default_sources(struct cli *cli)
{
    bs_list configured;
    TRY(bs_conf_get_data_dirs(cli->store_options.conf, &configured, &cli->err));
    bs_status status = run_with_own_volumes(cli, &configured);
    bs_list_free(&configured);
    return status;
}

static bs_status run(struct cli *cli)
{
    if (bs_call_option(cli->call, "to") == NULL)
        return usage_error(cli, "recover needs --to, with the directory to write in");
    struct texts sources;
    bs_status status = option_values(cli, "from", &sources);
    if (status == BS_OK)
        status = sources.count > 0 ? run_with_sources(cli, sources.items, sources.count)
                                   : run_with_default_sources(cli);
    free(sources.items);
    return status;
}

static const bs_option options[] = {
    { "image", "IMAGE", "an fsimage that has the files, or a NameNode's directory" },
    { "to", "DIR", "write each file as DIR/PATH" },
    { "from", "VOLUME", "take blocks from anywhere beneath this directory; may be repeated" },
    { "snapshots", NULL, "also recover the files under each .snapshot/" },
    { "salvage", NULL, "also write what is not proven, as NAME.changed, NAME.partial or NAME.lost" },
    { NULL },
};

const struct command recover_command = {
    .tool = {
        .name = "recover",
        .summary = "Rebuild HDFS files from an fsimage and block files",
        .synopsis = "--image IMAGE --to DIR PATH...",
        .description = "Rebuilds the HDFS files at and under each PATH, with no NameNode. It takes each "
                       "chunk from any replica where its CRC passes, also in trash/, previous/ and "
                       "quarantines, and decodes striped groups. With no --from, it reads the tracked "
                       "volumes. A file gets its own name only if all of its bytes are proven. Nothing is "
                       "overwritten, and a second run skips the files that are already right."
                       "\fExit status:"
                       "\n  0  every file is whole"
                       "\n  1  a file is not whole"
                       "\n  2  bad usage"
                       "\n  3  could not finish",
        .examples = "blockstore recover --image /backup/name --to /restore /user/alice\n"
                    "blockstore recover --image name --from gathered --to /restore --salvage /",
        .options = options,
        .min_arguments = 1,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
