/* Builds a new index, from the readable records of a damaged one or from another source, and moves it into
 * place. At every step the directory holds either the whole old index or the whole new one. */
#include "index/rebuild.h"

#include "base/file.h"
#include "index/catalog.h"
#include "index/lmdb_pages.h"
#include "index/snapshot.h"
#include "index/table.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define DRAFT "draft"

static int open_draft(const bs_env *env)
{
    return bs_fs_open(env->directory_fd, DRAFT, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
}

static bs_status discard_draft(const bs_env *env, bs_error *err)
{
    int at = open_draft(env);
    if (at == -ENOTDIR)
        return bs_fail_hint(err, BS_INVALID, "remove it, and try again",
                            "%s/" DRAFT " is a link or a file, and a rebuild needs that name",
                            env->directory);
    if (at < 0)
        return bs_env_check(env, at == -ENOENT ? 0 : -at, err);
    bs_fs_unlink(at, BS_DATA_FILE, 0);
    bs_fs_unlink(at, BS_LOCK_FILE, 0);
    bs_fs_close(at);
    bs_fs_unlink(env->directory_fd, DRAFT, AT_REMOVEDIR);
    return BS_OK;
}

static bs_status build_draft(const bs_env *env, const bs_index_options *options, bs_index_filler *fill,
                             void *payload, int old_fd, bs_error *err)
{
    char path[PATH_MAX];
    if (!bs_path_join(path, env->directory, DRAFT))
        return bs_env_check(env, ENAMETOOLONG, err);
    bs_index *fresh;
    BS_TRY(
        bs_index_open(&(bs_index_options){ .directory = path, .create = true, .map_size = options->map_size },
                      &fresh, err));
    bs_status status = fill(payload, fresh, old_fd, err);
    if (status == BS_OK)
        status = bs_env_chown_like_directory(env, fresh->env->data_fd, err);
    bs_index_close(fresh);
    return status;
}

/* Keeps the old data file by a hard link, not a rename, so that the index always has a data file. */
static bs_status keep_old_file(const bs_env *env, char kept[PATH_MAX], bs_error *err)
{
    for (int number = 1;; number++) {
        char name[64];
        snprintf(name, sizeof name, BS_DATA_FILE ".old.%d", number);
        if (linkat(env->directory_fd, BS_DATA_FILE, env->directory_fd, name, 0) == 0)
            return bs_env_check(env, bs_path_join(kept, env->directory, name) ? 0 : ENAMETOOLONG, err);
        if (errno != EEXIST)
            return bs_env_check(env, errno, err);
    }
}

static bs_status replace_locked(const bs_env *env, const bs_index_options *options, bs_index_filler *fill,
                                void *payload, char kept[PATH_MAX], bs_error *err)
{
    int old_fd;
    bs_status status = bs_env_open_file(env, BS_DATA_FILE, O_RDONLY, &old_fd, err);
    if (status == BS_OK || status == BS_NO_INDEX)
        status = build_draft(env, options, fill, payload, old_fd, err);
    bs_fs_close(old_fd);
    BS_TRY(status);

    if (old_fd >= 0)
        BS_TRY(keep_old_file(env, kept, err));
    int draft_fd = open_draft(env);
    int result = draft_fd < 0 ? draft_fd : bs_fs_rename(draft_fd, BS_DATA_FILE, "../" BS_DATA_FILE);
    bs_fs_close(draft_fd);
    BS_TRY(bs_env_check(env, -result, err));
    bs_fs_unlink(env->directory_fd, BS_LOCK_FILE, 0); /* Nobody has it open, and it may be damaged too. */
    return bs_env_check(env, -bs_fs_sync(env->directory_fd), err);
}

bs_status bs_index_replace(const bs_index_options *options, bs_index_filler *fill, void *payload,
                           char kept[PATH_MAX], bs_error *err)
{
    bs_env env = { 0 };
    kept[0] = '\0';
    BS_TRY(bs_env_open_directory(&env, options->directory, true, err));
    int at = env.directory_fd;

    bs_status status;
    if (flock(at, LOCK_EX | LOCK_NB) == 0) {
        if ((status = discard_draft(&env, err)) == BS_OK)
            status = replace_locked(&env, options, fill, payload, kept, err);
        discard_draft(&env, NULL);
    } else if (errno == EWOULDBLOCK) {
        status = bs_fail_hint(err, BS_BUSY,
                              "stop the programs that use it, such as 'blockstore watch', and try again",
                              "the index in %s is open, so it cannot be replaced", env.directory);
    } else {
        status = bs_env_check(&env, errno, err);
    }
    bs_fs_close(at);
    return status;
}

struct salvage {
    bs_loader loader;
    bs_catalog catalog;
    bool catalog_is_current;
    int64_t commit;       /* Of the header among the pages in use. */
    bool has_next_commit; /* Its meta page is lost, so what it wrote lies in pages that seem free. */
    bs_item_kind first_kind, last_kind; /* The kinds that this pass over the file loads. */
};

/* Skips an item that is a stale copy, or whose volume or directory is lost. */
static bs_status load_or_skip(struct salvage *salvage, const bs_item *item)
{
    bs_status status = bs_loader_add(&salvage->loader, item);
    return status == BS_NOT_FOUND || status == BS_EXISTS ? BS_OK : status;
}

static bool is_later(const bs_catalog *left, const bs_catalog *right)
{
    int64_t left_ms = 0, right_ms = 0;
    BS_EACH (const bs_volume_info, volume, &left->volumes)
        left_ms = BS_MAX(left_ms, volume->scanned_ms);
    BS_EACH (const bs_volume_info, volume, &right->volumes)
        right_ms = BS_MAX(right_ms, volume->scanned_ms);
    return left->last_volume != right->last_volume ? left->last_volume > right->last_volume
                                                   : left_ms > right_ms;
}

static bs_status find_catalog(void *payload, bs_page_use page_use, MDB_val key, MDB_val value)
{
    struct salvage *salvage = payload;
    bs_row row;
    if (!bs_row_verify(BS_TABLE_META, key, value, &row))
        return BS_OK;
    if (key.mv_size == strlen(BS_HEADER_KEY)) {
        int32_t format = bs_read_i32(&row.value);
        int64_t commit = bs_read_i64(&row.value);
        salvage->commit = page_use == BS_PAGE_IN_USE ? commit : salvage->commit;
        salvage->has_next_commit |= commit > 1 && commit - 1 == salvage->commit;
        return format <= BS_INDEX_FORMAT
                   ? BS_OK
                   : bs_fail_hint(salvage->loader.err, BS_UNSUPPORTED, "use a newer blockstore",
                                  "the index has format %d, and this release knows format %d", format,
                                  BS_INDEX_FORMAT);
    }

    bs_catalog found = { 0 };
    bs_catalog_decode(&row.value, &found);
    if (row.value.status == BS_OK && !salvage->catalog_is_current && is_later(&found, &salvage->catalog)) {
        bs_catalog_free(&salvage->catalog);
        salvage->catalog = found;
    } else {
        bs_catalog_free(&found);
    }
    salvage->catalog_is_current |= page_use == BS_PAGE_IN_USE;
    return row.value.status == BS_NO_MEMORY ? bs_fail_memory(salvage->loader.err) : BS_OK;
}

static bs_status salvage_item(void *payload, bs_page_use page_use, MDB_val key, MDB_val value)
{
    (void)page_use; /* Pages in use are visited first, so the current copy of a record wins. */
    struct salvage *salvage = payload;
    for (bs_item_kind kind = salvage->first_kind; kind <= salvage->last_kind; kind++) {
        bs_row row;
        if (!bs_row_verify(bs_item_tables[kind], key, value, &row))
            continue;
        bs_item item = { kind };
        bs_item_decode(&row.key, &row.value, &item);
        return row.value.status == BS_OK ? load_or_skip(salvage, &item) : BS_OK;
    }
    return BS_OK;
}

/* A stale volume or directory is better than none, because records refer to it. A stale replica, tombstone or
 * attachment would undo a removal, so free pages are searched for those only if they hold the last commit. */
static bs_status salvage_all(struct salvage *salvage, int fd, bs_error *err)
{
    BS_TRY(bs_pages_scan_all(fd, BS_PAGE_FREE, find_catalog, salvage, err));
    BS_EACH (const bs_volume_info, volume, &salvage->catalog.volumes)
        BS_TRY(load_or_skip(salvage, &(bs_item){ BS_ITEM_VOLUME, .volume = *volume }));
    salvage->first_kind = salvage->last_kind = BS_ITEM_DIRECTORY;
    BS_TRY(bs_pages_scan_all(fd, BS_PAGE_FREE, salvage_item, salvage, err));
    salvage->first_kind = BS_ITEM_REPLICA;
    salvage->last_kind = BS_ITEM_ATTACHMENT;
    bs_page_use last = salvage->has_next_commit ? BS_PAGE_FREE : BS_PAGE_UNREACHABLE;
    return bs_pages_scan_all(fd, last, salvage_item, salvage, err);
}

bs_status bs_index_salvage(void *payload, bs_index *fresh, int old_fd, bs_error *err)
{
    (void)payload;
    if (old_fd < 0)
        return BS_OK;
    struct salvage salvage = { .loader = { .index = fresh, .err = err } };
    bs_status status = bs_loader_finish(&salvage.loader, salvage_all(&salvage, old_fd, err));
    bs_catalog_free(&salvage.catalog);
    return status;
}
