#include "open_index.h"

#include "new_pid.h"
#include "run_job.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_NEW_PIDS = 64
};

bs_status open_index(struct cli *cli, unsigned flags)
{
    bs_stats_free(&cli->stats);
    bs_store_close(cli->store);
    cli->store_options.flags = (uint16_t)flags;
    for (int new_pids = 0;; new_pids++) {
        bs_status status = bs_store_open(&cli->store_options, &cli->store, &cli->err);
        bool is_pid_taken = status == BS_BUSY && cli->err.errnum == EAGAIN;
        if (!is_pid_taken || new_pids == MAX_NEW_PIDS || !continue_with_new_pid())
            return status;
    }
}

struct identity {
    bs_status status;
    uint64_t device, inode;
};

static struct identity identify(const struct cli *cli, const char *path)
{
    struct identity identity = { 0 };
    identity.status =
        bs_path_identify(cli->store_options.conf, path, &identity.device, &identity.inode, NULL);
    return identity;
}

/* `name` is not tracked, so only the configured disks that are not tracked either need a look. */
static bool is_configured(const struct cli *cli, const char *name, const bs_list *paths,
                          const bs_stats *tracked)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(name, paths->items[i]) == 0)
            return true;
    struct identity named = paths->count > 0 ? identify(cli, name) : (struct identity){ BS_NOT_FOUND };
    for (size_t i = 0; i < paths->count && named.status == BS_OK; i++) {
        bool is_tracked = false;
        for (size_t at = 0; at < tracked->volume_count; at++)
            is_tracked |= strcmp(tracked->volumes[at].path, paths->items[i]) == 0;
        struct identity listed =
            is_tracked ? (struct identity){ BS_NOT_FOUND } : identify(cli, paths->items[i]);
        if (listed.status == BS_OK && listed.device == named.device && listed.inode == named.inode)
            return true;
    }
    return false;
}

static bs_status is_tracked(struct cli *cli, const char *name, bool *out)
{
    bs_stats stats;
    *out = false;
    if (cli->store == NULL)
        return BS_OK;
    TRY(bs_store_stats(cli->store, &name, 1, &stats, &cli->err));
    *out = stats.volume_count > 0;
    bs_stats_free(&stats);
    return BS_OK;
}

/* Goes on in a throwaway copy of the index. The untracked paths then stay untracked, and the tracked volumes
 * still show their verdicts. */
static bs_status open_throwaway_copy(struct cli *cli, const char *const *names, size_t count)
{
    bs_store *throwaway;
    TRY(bs_store_branch(cli->store, names, count, &throwaway, &cli->err));
    bs_store_close(cli->store);
    cli->store = throwaway;
    cli->store_options.flags |= BS_OPEN_THROWAWAY;
    note(
        cli,
        "not all of these volumes are tracked, so the index is left as it is; 'blockstore scan' tracks them");
    return BS_OK;
}

static bs_status choose_index(struct cli *cli, const char *const *names, size_t count, unsigned flags,
                              const bs_list *configured)
{
    bs_status status = open_index(cli, flags);
    if (status != BS_OK && (status != BS_NO_INDEX || count + configured->count == 0))
        return status;
    if (cli->store != NULL && count > 0)
        TRY(bs_store_stats(cli->store, NULL, 0, &cli->stats, &cli->err));
    bool any_tracked = false, any_known = count == 0, any_unknown = false;
    for (size_t i = 0; i < count; i++) {
        bool tracked;
        TRY(is_tracked(cli, names[i], &tracked));
        bool is_known = tracked || is_configured(cli, names[i], configured, &cli->stats);
        any_tracked |= tracked;
        any_known |= is_known;
        /* A path that does not exist cannot become tracked, so the node's index is safe to use. */
        any_unknown |= !is_known && identify(cli, names[i]).status != BS_NOT_FOUND;
    }
    bs_stats_free(&cli->stats);
    if (any_unknown || !any_known)
        return any_tracked ? open_throwaway_copy(cli, names, count)
                           : open_index(cli, flags | BS_OPEN_THROWAWAY);
    return cli->store != NULL ? BS_OK : open_index(cli, flags | BS_OPEN_CREATE);
}

bs_status open_for_volumes(struct cli *cli, const char *const *names, size_t count, unsigned flags)
{
    bs_list configured;
    TRY(bs_conf_get_data_dirs(cli->store_options.conf, &configured, &cli->err));
    bs_status status = choose_index(cli, names, count, flags, &configured);
    bs_list_free(&configured);
    return status;
}

bs_status open_any_index(struct cli *cli, const char *const *names, size_t count)
{
    bs_status status = open_for_volumes(cli, names, count, 0);
    if (status != BS_IO && status != BS_NO_SPACE && status != BS_INDEX_DAMAGED)
        return status;
    warn("going on without the index: %s", cli->err.message);
    return open_index(cli, BS_OPEN_THROWAWAY);
}

static bs_status require_volumes(struct cli *cli)
{
    TRY(open_index(cli, 0));
    TRY(bs_store_stats(cli->store, NULL, 0, &cli->stats, &cli->err));
    if (cli->stats.volume_count + cli->stats.totals_count > 0)
        return BS_OK;
    bs_error_set(&cli->err, BS_NO_INDEX, 0, "the index has no volumes");
    bs_error_hint(&cli->err, "run 'blockstore scan VOLUME...' first");
    return BS_NO_INDEX;
}

bs_status open_for_blocks(struct cli *cli, const char *const *names, size_t count)
{
    bool all_are_files = true;
    for (size_t i = 0; i < count; i++)
        all_are_files &= strchr(names[i], '/') != NULL || access(names[i], F_OK) == 0;
    bs_status status = require_volumes(cli);
    return status == BS_NO_INDEX && all_are_files ? open_index(cli, BS_OPEN_THROWAWAY) : status;
}

static void describe_age(struct cli *cli, const bs_stats *stats, bool wants_offline)
{
    int64_t oldest_ms = INT64_MAX;
    for (size_t i = 0; i < stats->volume_count; i++) {
        const bs_volume_info *volume = &stats->volumes[i];
        if (volume->status != BS_VOLUME_ONLINE) {
            if (!wants_offline)
                warn("%s is %s; 'blockstore dump --offline' lists what it held", volume->path,
                     bs_volume_status_name(volume->status));
        } else if (volume->scanned_ms == 0) {
            warn("%s has never been scanned to the end, so this is incomplete; run 'blockstore scan'",
                 volume->path);
            raise_exit(cli, EXIT_UNFINISHED);
        } else if (volume->scanned_ms < oldest_ms) {
            oldest_ms = volume->scanned_ms;
        }
    }
    if (oldest_ms != INT64_MAX)
        note(cli, "from the index, last scanned %s", age_text(oldest_ms, SHORT_TEXT));
}

bs_status open_for_query(struct cli *cli, bool wants_offline)
{
    if (cli->argument_count == 0) {
        TRY(require_volumes(cli));
        describe_age(cli, &cli->stats, wants_offline);
        return BS_OK;
    }
    TRY(open_for_volumes(cli, cli->arguments, cli->argument_count, 0));
    struct job job = job_for(cli, cli->arguments, cli->argument_count);
    job.expects_offline = wants_offline && !(cli->store_options.flags & BS_OPEN_THROWAWAY);
    TRY(job_run(&job, bs_store_scan));
    TRY(bs_store_stats(cli->store, cli->arguments, cli->argument_count, &cli->stats, &cli->err));
    return cli->stats.volume_count > 0 ? BS_OK : BS_END;
}

bs_status open_for_kept(struct cli *cli)
{
    bs_list folders;
    bs_status status =
        bs_store_list_kept_folders(cli->store, cli->arguments, cli->argument_count, &folders, &cli->err);
    if (status == BS_INCOMPLETE)
        report_error(cli, status, &cli->err);
    if (status == BS_OK || status == BS_INCOMPLETE)
        status = open_index(cli, BS_OPEN_THROWAWAY);
    struct job job = job_for(cli, (const char *const *)folders.items, folders.count);
    if (status == BS_OK && folders.count > 0)
        status = job_run(&job, bs_store_scan);
    bs_list_free(&folders);
    return status;
}
