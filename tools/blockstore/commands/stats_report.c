#include "commands/stats_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Sparse files can claim exabytes each, so the sums of bytes wrap rather than overflow. */
static int64_t plus(int64_t left, int64_t right)
{
    return (int64_t)((uint64_t)left + (uint64_t)right);
}

static void add_row(struct sum *sum, const struct node *node, size_t row)
{
    const bs_totals *totals = &node->stats->totals[row];
    const bs_replica_usage *usage = &node->usage.totals[row];
    bool is_finalized = totals->state == BS_STATE_FINALIZED && totals->volume != 0;
    bool lacks_time =
        (is_finalized && usage->written_ms == 0) || (sum->finalized > 0 && sum->written_ms == 0);
    sum->written_ms = lacks_time                            ? 0
                      : usage->written_ms > sum->written_ms ? usage->written_ms
                                                            : sum->written_ms;
    sum->finalized += is_finalized ? totals->replicas : 0;
    sum->meta_bytes = plus(sum->meta_bytes, usage->meta_bytes);
    sum->totals.replicas += totals->replicas;
    sum->totals.bytes = plus(sum->totals.bytes, totals->bytes);
    sum->totals.verified += totals->verified;
    sum->totals.bad += totals->bad;
    for (size_t i = 0; i < BS_SIZE_CLASSES; i++)
        sum->totals.size_classes[i] += totals->size_classes[i];
}

struct sum sum_of_volume(const struct node *node, const bs_volume_info *volume)
{
    struct sum sum = { 0 };
    for (size_t row = 0; row < node->stats->totals_count; row++)
        if (node->stats->totals[row].volume == volume->number)
            add_row(&sum, node, row);
    return sum;
}

static bool is_online(const struct node *node, uint32_t number)
{
    for (size_t i = 0; i < node->stats->volume_count; i++)
        if (node->stats->volumes[i].number == number)
            return node->stats->volumes[i].status == BS_VOLUME_ONLINE;
    return number == 0;
}

/* Of one pool, or with NULL of all. */
static struct sum sum_online(const struct node *node, const char *pool)
{
    struct sum sum = { 0 };
    for (size_t row = 0; row < node->stats->totals_count; row++) {
        const bs_totals *totals = &node->stats->totals[row];
        if ((pool == NULL || strcmp(totals->pool, pool) == 0) && is_online(node, totals->volume))
            add_row(&sum, node, row);
    }
    return sum;
}

int64_t dfs_used_bytes(const bs_volume_info *volume, const struct sum *sum)
{
    int64_t kept = plus(plus(volume->trash_bytes, volume->previous_bytes), volume->lazypersist_bytes);
    return plus(plus(sum->totals.bytes, sum->meta_bytes), kept);
}

int64_t percent_full(const bs_volume_usage *usage)
{
    double room = (double)usage->used_bytes + (double)usage->free_bytes;
    double percent = room > 0 ? 100 * (double)usage->used_bytes / room : 0;
    return (int64_t)percent + (percent > (double)(int64_t)percent);
}

const char *storage_type_name(const bs_volume_info *volume)
{
    static const char *const names[] = { NULL, "DISK", "SSD", "ARCHIVE", "RAM_DISK", "NVDIMM" };
    return volume->storage_type < COUNT(names) ? names[volume->storage_type] : NULL;
}

void write_if_measured(struct output *out, const bs_volume_usage *usage, int64_t bytes)
{
    if (usage->measured_ms != 0)
        output_size(out, bytes);
    else
        output_null(out);
}

static void end_table(struct output *out)
{
    output_line(out, "%s", "");
}

static void write_volumes(struct output *out, const struct node *node)
{
    static const char *const columns[] = { "volume", "status",  "type",        "replicas", "bytes",
                                           "read",   "bad",     "unfinalized", "capacity", "free",
                                           "full%",  "scanned", "storage_id" };
    output_start(out, columns, COUNT(columns));
    output_prefer(out, "bytes free read capacity type unfinalized scanned storage_id");
    for (size_t i = 0; i < node->stats->volume_count; i++) {
        const bs_volume_info *volume = &node->stats->volumes[i];
        const bs_volume_usage *usage = &node->usage.volumes[i];
        struct sum sum = sum_of_volume(node, volume);
        output_text(out, volume->path);
        output_word(out, bs_volume_status_name(volume->status));
        output_word(out, storage_type_name(volume));
        output_integer(out, sum.totals.replicas);
        output_size(out, sum.totals.bytes);
        output_integer(out, sum.totals.verified);
        output_integer(out, sum.totals.bad);
        output_integer(out, sum.totals.replicas - sum.finalized);
        write_if_measured(out, usage, usage->capacity_bytes);
        write_if_measured(out, usage, usage->free_bytes);
        output_integer_if(out, usage->measured_ms != 0, percent_full(usage));
        output_time(out, volume->scanned_ms);
        output_text(out, null_if_empty(volume->storage_id));
    }
}

/* Hadoop balances disks only with those of their own storage type. */
static void write_imbalance(struct output *out, const struct node *node, bs_storage_type type)
{
    const bs_volume_usage *usages = node->usage.volumes, *fullest = NULL, *emptiest = NULL;
    for (size_t i = 0; i < node->stats->volume_count; i++) {
        bs_storage_type own = node->stats->volumes[i].storage_type;
        if (usages[i].measured_ms == 0 || (own != BS_STORAGE_UNKNOWN ? own : BS_STORAGE_DISK) != type)
            continue;
        if (fullest == NULL || percent_full(&usages[i]) > percent_full(fullest))
            fullest = &usages[i];
        if (emptiest == NULL || percent_full(&usages[i]) < percent_full(emptiest))
            emptiest = &usages[i];
    }
    if (fullest != NULL && fullest->device != emptiest->device)
        output_line(
            out, "imbalance: %" PRId64 " points, between %s (%" PRId64 "%% full) and %s (%" PRId64 "%%)",
            percent_full(fullest) - percent_full(emptiest), node->stats->volumes[fullest - usages].path,
            percent_full(fullest), node->stats->volumes[emptiest - usages].path, percent_full(emptiest));
}

/* A volume that hangs or cannot be listed stays `online`, and shows only by missing a scan of the others. */
static void write_missed_scans(struct output *out, const bs_stats *stats)
{
    const int64_t worth_noting_ms = 60 * (int64_t)1000;
    const bs_volume_info *end = stats->volumes + stats->volume_count;
    int64_t latest_ms = 0;
    for (const bs_volume_info *volume = stats->volumes; volume < end; volume++)
        latest_ms = volume->scanned_ms > latest_ms ? volume->scanned_ms : latest_ms;
    for (const bs_volume_info *volume = stats->volumes; volume < end; volume++)
        if (volume->status == BS_VOLUME_ONLINE && volume->scanned_ms != 0 &&
            volume->scanned_ms < latest_ms - worth_noting_ms)
            output_line(out,
                        "warning: the latest scan left out %s, or could not read all of it; 'blockstore "
                        "check' tries it again",
                        volume->path);
}

/* Says so when the figures for some disk are missing, or old enough to mislead. */
static void write_age(struct output *out, const struct node *node)
{
    const int64_t worth_noting_ms = 10 * 60 * (int64_t)1000;
    int64_t oldest_ms = INT64_MAX;
    for (size_t i = 0; i < node->stats->volume_count; i++)
        if (node->stats->volumes[i].status == BS_VOLUME_ONLINE &&
            node->usage.volumes[i].measured_ms < oldest_ms)
            oldest_ms = node->usage.volumes[i].measured_ms;
    if (oldest_ms == 0)
        output_line(out, "%s", "Not every disk has been measured; 'blockstore scan' does that.");
    else if (oldest_ms < now_ms() - worth_noting_ms)
        output_line(out, "These figures are up to %s old; 'blockstore scan' renews them.",
                    duration_text(now_ms() - oldest_ms, SHORT_TEXT));
}

/* What the file system of a volume holds besides the pools and quarantines of all the volumes on it. */
static int64_t other_bytes(const struct node *node, const bs_volume_usage *usage, bool *is_shared)
{
    int64_t left = usage->used_bytes;
    for (size_t i = 0; i < node->stats->volume_count; i++) {
        const bs_volume_usage *other = &node->usage.volumes[i];
        if (usage->measured_ms == 0 || other->measured_ms == 0 || other->device != usage->device)
            continue;
        struct sum sum = sum_of_volume(node, &node->stats->volumes[i]);
        int64_t own = plus(dfs_used_bytes(&node->stats->volumes[i], &sum), other->quarantine_bytes);
        left = own >= 0 && own < left ? left - own : 0;
        *is_shared |= other != usage;
    }
    return left;
}

static void write_space(struct output *out, const struct node *node)
{
    static const char *const columns[] = { "volume", "df_used",  "quarantine",  "other", "dfs_used",
                                           "trash",  "previous", "lazypersist", "meta" };
    bool is_shared = false;
    output_start(out, columns, COUNT(columns));
    output_prefer(out, "trash previous meta lazypersist");
    for (size_t i = 0; i < node->stats->volume_count; i++) {
        const bs_volume_info *volume = &node->stats->volumes[i];
        const bs_volume_usage *usage = &node->usage.volumes[i];
        struct sum sum = sum_of_volume(node, volume);
        output_text(out, volume->path);
        write_if_measured(out, usage, usage->used_bytes);
        write_if_measured(out, usage, usage->quarantine_bytes);
        write_if_measured(out, usage, other_bytes(node, usage, &is_shared));
        output_size(out, dfs_used_bytes(volume, &sum));
        output_size(out, volume->trash_bytes);
        output_size(out, volume->previous_bytes);
        output_size(out, volume->lazypersist_bytes);
        output_size(out, sum.meta_bytes);
    }
    output_line(
        out,
        "df_used = quarantine + other + dfs_used. dfs_used and meta are estimates: dfs_used adds up the "
        "replicas, their metas, trash, previous and lazypersist.%s",
        is_shared ? " Volumes that share a file system show the same df_used and other." : "");
}

static bool is_first_of_pool(const bs_stats *stats, size_t row)
{
    for (size_t i = 0; i < row; i++)
        if (strcmp(stats->totals[i].pool, stats->totals[row].pool) == 0)
            return false;
    return true;
}

static void write_pools(struct output *out, const struct node *node)
{
    static const char *const columns[] = { "pool", "replicas", "bytes", "last_written" };
    output_start(out, columns, COUNT(columns));
    output_prefer(out, "bytes replicas");
    for (size_t row = 0; row < node->stats->totals_count; row++) {
        const char *pool = node->stats->totals[row].pool;
        struct sum sum = is_first_of_pool(node->stats, row) ? sum_online(node, pool) : (struct sum){ 0 };
        if (sum.totals.replicas == 0)
            continue;
        output_text(out, null_if_empty(pool));
        output_integer(out, sum.totals.replicas);
        output_size(out, sum.totals.bytes);
        output_word(out, sum.written_ms != 0 ? age_text(sum.written_ms, SHORT_TEXT) : NULL);
    }
}

static void write_histogram(struct output *out, const bs_totals *sum)
{
    static const char *const columns[] = { "size", "replicas", "share" };
    static const char bar[] = "########################################";
    output_start(out, columns, COUNT(columns));
    for (int i = 0; i < BS_SIZE_CLASSES; i++) {
        if (sum->size_classes[i] == 0)
            continue;
        bool is_last = i == BS_SIZE_CLASSES - 1;
        char label[2 * SHORT_TEXT_SIZE] = "empty";
        if (i > 0)
            snprintf(label, sizeof label, "%s %s", is_last ? "over" : "up to",
                     size_text((int64_t)1024 << 2 * (i - is_last), SHORT_TEXT));
        output_word(out, label);
        output_integer(out, sum->size_classes[i]);
        output_word(out,
                    bar + (int64_t)(sizeof bar - 1) * (sum->replicas - sum->size_classes[i]) / sum->replicas);
    }
}

/* A replica that has been read may have failed, so neither count is given without the other. */
static void write_closing_lines(struct output *out, const struct sum *sum)
{
    const bs_totals *totals = &sum->totals;
    output_line(out, "%" PRId64 " replica%s (%s) online, %" PRId64 " known to be bad", totals->replicas,
                plural(totals->replicas), size_text(totals->bytes, SHORT_TEXT), totals->bad);
    output_line(out, "%" PRId64 " of %" PRId64 " finalized replicas have been read%s", totals->verified,
                sum->finalized, totals->bad > 0 ? "; 'blockstore check' lists the bad ones" : "");
}

void write_stats_report(struct output *out, const struct node *node)
{
    struct sum sum = sum_online(node, NULL);
    if (node->stats->volume_count > 0) {
        write_volumes(out, node);
        for (bs_storage_type type = BS_STORAGE_DISK; type <= BS_STORAGE_NVDIMM; type++)
            write_imbalance(out, node, type);
        write_missed_scans(out, node->stats);
        write_age(out, node);
        end_table(out);
        write_space(out, node);
        end_table(out);
    }
    if (sum.totals.replicas > 0) {
        write_pools(out, node);
        end_table(out);
        write_histogram(out, &sum.totals);
        end_table(out);
    }
    write_closing_lines(out, &sum);
}
