#include "block_list.h"
#include "copies.h"
#include "job_summary.h"
#include "open_index.h"
#include "run_job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool names_a_block(const char *argument)
{
    struct stat info;
    bs_block file;
    bs_block_ref block;
    const char *slash = strrchr(argument, '/'), *name = slash != NULL ? slash + 1 : argument;
    if (slash != NULL && bs_block_parse_file_name(name, &file) != BS_FILE_OTHER)
        return true;
    bool has_prefix = strstr(name, BS_BLOCK_PREFIX) != NULL,
         parses = bs_block_ref_parse(name, &block, NULL) == BS_OK;
    bool looks_like_one = slash != NULL ? has_prefix && parses : has_prefix || parses;
    return strcmp(argument, "-") == 0 ||
           (looks_like_one && !(stat(argument, &info) == 0 && S_ISDIR(info.st_mode)));
}

/* The named blocks that are present. One that is not does not stop the rest. */
struct selection {
    struct cli *cli;
    bs_finder *finder;
    const char *const *names; /* Those that are being looked for. */
    char **present;
    size_t count;
    bool any_untracked, any_unknown;
};

static bs_status keep_if_present(void *payload, size_t index, const bs_copies *copies, bs_error *err)
{
    struct selection *selection = payload;
    for (size_t i = 0; i < copies->count; i++)
        selection->any_untracked |=
            copies->items[i].presence == BS_PRESENT && copies->items[i].replica->place->volume->number == 0;
    selection->any_unknown |= copies->count == 0 && copies->blind_spot == NULL;
    if (report_if_absent(selection->cli, selection->names[index], copies) == 0)
        return BS_OK;
    char *name = selection->present[selection->count++] = strdup(selection->names[index]);
    return name != NULL ? BS_OK : bs_error_set(err, BS_NO_MEMORY, 0, "out of memory");
}

static bs_status select_batch(void *payload, const char *const *names, size_t count)
{
    struct selection *selection = payload;
    char **larger = reallocarray(selection->present, selection->count + count, sizeof *larger);
    if (larger == NULL)
        return out_of_memory(selection->cli);
    selection->present = larger;
    selection->names = names;
    return bs_finder_find_all(selection->finder, names, count, keep_if_present, selection,
                              &selection->cli->err);
}

static bs_status select_present(struct selection *selection, const struct texts *blocks)
{
    struct cli *cli = selection->cli;
    TRY(bs_finder_open(cli->store, &selection->finder, &cli->err));
    bs_status status = visit_named_blocks(cli, blocks->items, blocks->count, select_batch, selection);
    bs_finder_close(selection->finder);
    if (selection->any_unknown && !cli->quiet)
        print_hint("'blockstore check' also looks for block files in lost+found and other wrong places");
    if (selection->any_untracked)
        note(cli,
             "no verdict is kept of a file outside the tracked volumes; 'blockstore scan' tracks a volume");
    return status;
}

static bs_status finish(struct job job)
{
    TRY(job_run(&job, bs_store_verify));
    job_summarize(&job, true);
    return BS_OK;
}

static bs_status verify_blocks(struct job job, const struct texts *blocks, uint32_t flags)
{
    if (blocks->count == 0)
        return BS_OK;
    TRY(open_for_blocks(job.cli, blocks->items, blocks->count));
    struct selection selection = { job.cli };
    bs_status status = select_present(&selection, blocks);
    job.options.blocks = (const char *const *)selection.present;
    job.options.block_count = selection.count;
    job.options.flags = flags;
    if (flags & BS_JOB_ACCEPT)
        job.options.older_than_ms = 0;
    if (status == BS_OK && selection.count > 0)
        status = finish(job);
    while (selection.count > 0)
        free(selection.present[--selection.count]);
    free(selection.present);
    return status;
}

/* `room` holds twice the arguments, which are sorted into volumes and blocks there. */
static bs_status verify(struct cli *cli, struct held_findings *held, const char **room,
                        const struct texts *accepted)
{
    struct job job = job_for(cli, NULL, 0);
    job.findings_are_results = true;
    job_use_image(&job, held);
    TRY(option_bytes(cli, "rate", &job.options.bytes_per_second));
    TRY(option_duration_ms(cli, "older-than", &job.options.older_than_ms));

    struct texts volumes = { room }, blocks = { room + cli->argument_count };
    for (size_t i = 0; i < cli->argument_count; i++) {
        struct texts *names = names_a_block(cli->arguments[i]) ? &blocks : &volumes;
        names->items[names->count++] = cli->arguments[i];
    }

    TRY(verify_blocks(job, accepted, BS_JOB_ACCEPT));
    TRY(verify_blocks(job, &blocks, 0));
    if (volumes.count == 0 && cli->argument_count + accepted->count > 0)
        return BS_OK;
    TRY(open_for_volumes(cli, volumes.items, volumes.count, 0));
    if (cli->store_options.flags & BS_OPEN_THROWAWAY)
        note(cli, "no verdict of this run will be kept; to keep them, first track the volumes with "
                  "'blockstore scan'");
    else
        job.left_out_hint = "'blockstore check | less' lists them all, without reading the data again";
    job.options.volumes = volumes.items;
    job.options.volume_count = volumes.count;
    return finish(job);
}

static bs_status run(struct cli *cli)
{
    struct texts accepted = { 0 };
    struct held_findings held;
    const char **room = calloc(2 * cli->argument_count + 1, sizeof *room);
    bs_status status = held_findings_open(cli, &held);
    if (status == BS_OK)
        status = option_values(cli, "accept", &accepted);
    if (status == BS_OK)
        status = room != NULL ? verify(cli, &held, room, &accepted) : out_of_memory(cli);
    held_findings_close(&held);
    free(accepted.items);
    free(room);
    return status;
}

static const bs_option options[] = {
    { "rate", "BYTES", "read at most BYTES a second from each volume, such as 50m" },
    { "older-than", "AGE", "skip replicas that were verified within AGE, such as 21d" },
    { "accept", "BLOCK", "clear `changed` from this block, if its CRCs pass; may be repeated" },
    IMAGE_OPTION,
    SUMMARY_OPTION,
    { NULL },
};

const struct command verify_command = {
    .tool = {
        .name = "verify",
        .summary = "Check, and also read each replica to test its CRCs",
        .synopsis = "[VOLUME... | BLOCK...]",
        .description = "Does all that 'blockstore check' does, and also reads each replica to test its CRCs "
                       "and its digest. It starts with the directories that were verified longest ago, and "
                       "keeps its verdicts if it is interrupted. It repairs nothing, leaves the page cache "
                       "as it was, and is safe beside a running DataNode. A BLOCK may be the path of a file "
                       "outside any volume. With -, it takes every block named in stdin."
                       "\fExit status:"
                       "\n  0  no errors, though there may be warnings"
                       "\n  1  errors, or a BLOCK is absent"
                       "\n  2  bad usage"
                       "\n  3  not everything could be read"
                       "\nWith --format nagios: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN",
        .examples = "blockstore verify\n"
                    "blockstore verify --rate 50m --older-than 21d\n"
                    "blockstore verify blk_1073741825 ./rescued/blk_1073741900",
        .options = options,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
    .own_format = NAGIOS_FORMAT,
};
