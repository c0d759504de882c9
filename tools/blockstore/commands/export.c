/* export, and import. */
#include "open_index.h"

#include <inttypes.h>
#include <string.h>

static void write_summary(struct cli *cli, const char *verb, const bs_export_summary *summary)
{
    static const char *const columns[] = { "volumes", "replicas", "tombstones", "attachments" };
    if (cli->out.format != FORMAT_TABLE) {
        output_start(&cli->out, columns, COUNT(columns));
        output_integer(&cli->out, summary->volumes);
        output_integer(&cli->out, summary->replicas);
        output_integer(&cli->out, summary->tombstones);
        output_integer(&cli->out, summary->attachments);
    } else if (!cli->quiet) {
        output_line(&cli->out,
                    "%s %" PRId64 " volume%s, %" PRId64 " replica%s, %" PRId64 " tombstone%s and %" PRId64
                    " attachment%s",
                    verb, summary->volumes, plural(summary->volumes), summary->replicas,
                    plural(summary->replicas), summary->tombstones, plural(summary->tombstones),
                    summary->attachments, plural(summary->attachments));
    }
}

static bs_status require_file(struct cli *cli)
{
    return strcmp(cli->arguments[0], "-") != 0
               ? BS_OK
               : usage_error(cli, "FILE must be a regular file, and not a pipe");
}

static bs_status run_export(struct cli *cli)
{
    bs_export_summary summary;
    TRY(require_file(cli));
    TRY(open_index(cli, 0));
    TRY(bs_store_export(cli->store, cli->arguments[0], &summary, &cli->err));
    write_summary(cli, "exported", &summary);
    return BS_OK;
}

static bs_status run_import(struct cli *cli)
{
    bs_export_summary summary;
    TRY(require_file(cli));
    bs_status status = bs_store_import(&cli->store_options, cli->arguments[0], &summary, &cli->err);
    TRY(status == BS_NOT_FOUND ? BS_INVALID : status);
    write_summary(cli, "imported", &summary);
    note(cli, "run 'blockstore scan' to catch up with the disks");
    return BS_OK;
}

const struct command export_command = {
    .tool = {
        .name = "export",
        .summary = "Back up the index as a SequenceFile",
        .synopsis = "FILE",
        .description = "Writes a snapshot of the index to FILE, with attachments and verification history. "
                       "Others can use the index meanwhile. FILE must lie outside the volumes, and only you "
                       "can read it. It replaces an earlier export, and no other file."
                       "\fExit status:"
                       "\n  0  written"
                       "\n  2  bad usage, or FILE was refused"
                       "\n  3  could not finish",
        .examples = "blockstore export /backup/index.seq",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run_export,
};

const struct command import_command = {
    .tool = {
        .name = "import",
        .summary = "Restore the index from an export",
        .synopsis = "FILE",
        .description = "Builds a new index from an export, and moves it into place. The old index must be "
                       "absent or empty. A FILE that is cut or altered is refused."
                       "\fExit status:"
                       "\n  0  restored"
                       "\n  1  FILE is damaged"
                       "\n  2  bad usage, or an index is in the way"
                       "\n  3  could not finish",
        .examples = "blockstore import /backup/index.seq",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run_import,
};
