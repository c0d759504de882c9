#include "base/links.h"
#include "core/store.h"
#include "export/codec.h"
#include "volume/layout.h"

#include <blockstore/object.h>

#include <string.h>

#define ELSEWHERE "give another path"

struct saving {
    bs_export_codec codec;
    bs_sequence_writer *writer;
};

/* An empty file, as from mktemp, may be replaced. The SequenceFile writer refuses any non-regular file. */
static bs_status check_existing_file(const char *path, bs_error *err)
{
    struct stat info;
    if (bs_fs_stat(AT_FDCWD, path, &info, 0) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return BS_OK;
    bs_sequence_reader *reader;
    bs_status status = bs_sequence_open(path, &reader, err);
    if (status == BS_IO || status == BS_NO_MEMORY)
        return status;
    bool is_export = status == BS_OK && bs_export_codec_format(bs_sequence_get_header(reader)) != NULL;
    bs_sequence_reader_free(reader);
    return is_export ? BS_OK
                     : bs_fail_hint(err, BS_EXISTS, ELSEWHERE ", or remove it first",
                                    "%s exists and is no export, so it is not replaced", path);
}

static bs_status check_target(const char *given, bs_error *err)
{
    char path[PATH_MAX], root[PATH_MAX];
    BS_TRY(bs_links_resolve_file(given, path, err));
    const char *name = bs_path_name(path);
    if (strncmp(name, BS_BLOCK_PREFIX, strlen(BS_BLOCK_PREFIX)) == 0 || bs_is_index_file_name(name))
        return bs_fail_hint(err, BS_INVALID, ELSEWHERE, "%s has the name of a block's or an index's file",
                            path);
    bs_status status = bs_volume_containing(path, root, err);
    if (status == BS_OK)
        return bs_fail_hint(err, BS_INVALID, ELSEWHERE ", so that the export outlives a disk",
                            "%s would lie inside the volume %s", path, root);
    return status == BS_NOT_FOUND ? check_existing_file(path, err) : status;
}

static bs_status write_item(void *payload, bs_item *item, bs_error *err)
{
    struct saving *saving = payload;
    bs_export_codec_encode(&saving->codec, item);
    return bs_sequence_append(saving->writer, &saving->codec.key, &saving->codec.value, err);
}

static bs_status write_file(struct saving *saving, bs_index *index, const char *path, bs_error *err)
{
    static const bs_sequence_note format = { BS_EXPORT_FORMAT_KEY, BS_EXPORT_FORMAT };
    bs_sequence_header header = { bs_block_type.class_name, BS_OBJECT_CLASS, &format, 1 };
    BS_TRY(bs_export_codec_open(&saving->codec, err));
    BS_TRY(bs_sequence_create(path, 0600, &header, &saving->writer, err));
    BS_TRY(bs_snapshot_walk(index, write_item, saving, err));
    bs_export_codec_encode_trailer(&saving->codec);
    BS_TRY(bs_sequence_append(saving->writer, &saving->codec.key, &saving->codec.value, err));
    return bs_sequence_commit(saving->writer, err);
}

bs_status bs_store_export(bs_store *store, const char *path, bs_export_summary *summary, bs_error *err)
{
    BS_REQUIRE(store, err);
    BS_REQUIRE(path, err);
    BS_TRY(check_target(path, err));
    BS_TRY(bs_store_commit_deferred(store, err));
    struct saving saving = { 0 };
    bs_status status = write_file(&saving, store->index, path, err);
    if (status == BS_OK && summary != NULL)
        *summary = saving.codec.summary;
    bs_sequence_writer_free(saving.writer);
    bs_export_codec_close(&saving.codec);
    return status;
}
