#include "commands/stats_report.h"
#include "open_index.h"

/* clang-format off */
static const char *const columns[] = {
    "volume", "status", "pool", "state", "replicas", "bytes", "verified", "bad",
    "verified_bytes", "storage_id", "scanned", "trash_bytes", "previous_bytes", "lazypersist_bytes",
    "size_0", "size_4k", "size_16k", "size_64k", "size_256k", "size_1m",
    "size_4m", "size_16m", "size_64m", "size_256m", "size_1g", "size_larger",
    "written", "cluster_id", "storage_type", "percent_full", "capacity_bytes", "used_bytes", "free_bytes",
    "free_inodes", "quarantine_bytes", "meta_bytes", "dfs_used_bytes", "measured",
};
/* clang-format on */

enum {
    TABLE_COLUMNS = 8
};

/* Of one volume, pool and state. */
struct row {
    const bs_volume_info *volume;
    const bs_totals *totals;
    int64_t written_ms;
    /* What belongs to the whole volume is on its first row alone, so that columns can be summed. On the other
     * rows this is NULL. */
    const bs_volume_usage *usage;
};

static void write_usage(struct output *out, const struct node *node, const struct row *row)
{
    static const bs_volume_usage zeros = { .measured_ms = 1 };
    bool is_first = row->usage != NULL;
    const bs_volume_usage *usage = is_first ? row->usage : &zeros;
    struct sum sum = is_first ? sum_of_volume(node, row->volume) : (struct sum){ 0 };
    output_text(out, null_if_empty(usage->cluster_id));
    output_word(out, is_first ? storage_type_name(row->volume) : NULL);
    if (is_first)
        write_if_measured(out, usage, percent_full(usage));
    else
        output_null(out);
    const int64_t measured[] = { usage->capacity_bytes, usage->used_bytes, usage->free_bytes,
                                 usage->free_inodes, usage->quarantine_bytes };
    for (size_t i = 0; i < COUNT(measured); i++)
        write_if_measured(out, usage, measured[i]);
    output_integer(out, sum.meta_bytes);
    output_integer(out, is_first ? dfs_used_bytes(row->volume, &sum) : 0);
    output_time(out, is_first ? usage->measured_ms : 0);
}

static void write_row(struct output *out, const struct node *node, struct row row)
{
    const bs_volume_info *volume = row.volume;
    const bs_totals *totals = row.totals;
    output_text(out, null_if_empty(volume->path));
    output_word(out, volume->number != 0 ? bs_volume_status_name(volume->status) : NULL);
    output_text(out, null_if_empty(totals->pool));
    output_word(out, totals->replicas > 0 ? bs_state_name(totals->state) : NULL);
    output_integer(out, totals->replicas);
    output_size(out, totals->bytes);
    output_integer(out, totals->verified);
    output_integer(out, totals->bad);
    if (out->format == FORMAT_TABLE)
        return;
    output_integer(out, totals->verified_bytes);
    output_text(out, null_if_empty(volume->storage_id));
    output_time(out, volume->scanned_ms);
    output_integer(out, row.usage != NULL ? volume->trash_bytes : 0);
    output_integer(out, row.usage != NULL ? volume->previous_bytes : 0);
    output_integer(out, row.usage != NULL ? volume->lazypersist_bytes : 0);
    for (size_t i = 0; i < BS_SIZE_CLASSES; i++)
        output_integer(out, totals->size_classes[i]);
    output_time(out, row.written_ms);
    write_usage(out, node, &row);
}

/* Records with no files come first. A volume with no replicas gets one row of zeroes. */
static void write_rows(struct output *out, const struct node *node)
{
    const bs_stats *stats = node->stats;
    output_start(out, columns, out->format == FORMAT_TABLE ? TABLE_COLUMNS : COUNT(columns));
    for (size_t i = 0; i < stats->totals_count && stats->totals[i].volume == 0; i++)
        write_row(out, node, (struct row){ &(bs_volume_info){ 0 }, &stats->totals[i] });
    for (size_t at = 0; at < stats->volume_count; at++) {
        const bs_volume_info *volume = &stats->volumes[at];
        const bs_volume_usage *usage = &node->usage.volumes[at];
        for (size_t i = 0; i < stats->totals_count; i++)
            if (stats->totals[i].volume == volume->number) {
                write_row(out, node,
                          (struct row){ volume, &stats->totals[i], node->usage.totals[i].written_ms, usage });
                usage = NULL;
            }
        if (usage != NULL)
            write_row(out, node, (struct row){ volume, &(bs_totals){ 0 }, 0, usage });
    }
}

static bs_status run(struct cli *cli)
{
    struct node node = { &cli->stats };
    TRY(open_for_query(cli, false));
    TRY(bs_store_usage(cli->store, &cli->stats, &node.usage, &cli->err));
    struct output *out = &cli->out;
    if (!is_on_screen(out))
        write_rows(out, &node);
    if (out->format == FORMAT_TABLE && !is_on_screen(out))
        output_line(out, "%s", "");
    if (out->format == FORMAT_TABLE)
        write_stats_report(out, &node);
    bs_usage_free(&node.usage);
    return BS_OK;
}

const struct command stats_command = {
    .tool = {
        .name = "stats",
        .summary = "Show how full each volume is, and what takes the space",
        .synopsis = "[VOLUME...]",
        .description = "Shows how full each volume is, and counts replicas and bytes by volume, pool and "
                       "state. It also gives the imbalance between disks, what takes the space that DFS Used "
                       "leaves out, and when each pool was last written. With VOLUMEs, it scans them first "
                       "and covers only those. With none, it answers from the index, and touches no disk."
                       "\fExit status:"
                       "\n  0  counted"
                       "\n  2  bad usage"
                       "\n  3  there is no index, the count is incomplete, or a disk does not answer",
        .examples = "blockstore stats\n"
                    "blockstore stats --json /data/1",
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
