#include "namespace/container.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/fs.h"
#include "namespace/damage.h"

#include <blockstore/data.h>

#include <string.h>

#define MAGIC "HDFSIMG1"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    TRAILER_SIZE = sizeof(int32_t),
    CONTAINER_VERSION = 1,
    MAX_SUMMARY_SIZE = 1 << 20,
    LAST_OLD_LAYOUT = -51,
};

static const char *const section_names[BS_SECTIONS] = {
    "NS_INFO",        "STRING_TABLE",    "INODE",    "INODE_DIR",
    "ERASURE_CODING", "INODE_REFERENCE", "SNAPSHOT", "SNAPSHOT_DIFF",
};

/* Leaves zeros in `out` where the file is too short. */
static bs_status read_at(const bs_container *container, int64_t offset, uint8_t *out, size_t size,
                         bs_error *err)
{
    memset(out, 0, size);
    ssize_t got = bs_fs_read(container->fd, out, size, offset);
    return got >= 0 ? BS_OK : bs_fail_errno(err, (int)-got, "cannot read %s", container->path);
}

static bs_status check_magic(const bs_container *container, bs_error *err)
{
    static const char hint[] = "name a file fsimage_<transaction id>, or the NameNode's directory";
    const char *path = container->path;
    uint8_t start[MAGIC_SIZE];
    BS_TRY(read_at(container, 0, start, sizeof start, err));
    if (memcmp(start, MAGIC, MAGIC_SIZE) == 0)
        return BS_OK;
    if (container->size < MAGIC_SIZE && memcmp(start, MAGIC, (size_t)container->size) == 0)
        return bs_fail_damaged(err, path, "it is %s", container->size == 0 ? "empty" : "cut short");
    if (start[0] == 0x1f && start[1] == 0x8b)
        return bs_fail_hint(err, BS_INVALID, "unpack it first", "%s is a gzip file, not an fsimage", path);

    /* Edit logs and the older images begin with their layout version. */
    int32_t layout = bs_read_i32(&(bs_input){ .data = start, .size = sizeof start });
    if (layout < 0 && layout >= LAST_OLD_LAYOUT)
        return bs_fail_hint(err, BS_UNSUPPORTED,
                            "have a NameNode of Hadoop 2.4 or later upgrade a copy of it",
                            "%s has layout %d, from before Hadoop 2.4", path, layout);
    if (layout < 0 && layout > INT8_MIN)
        return bs_fail_hint(err, BS_INVALID, hint, "%s seems to be an edit log, not an fsimage", path);
    return bs_fail_hint(err, BS_INVALID, hint, "%s is not an fsimage: it does not begin with " MAGIC, path);
}

static bs_status place_section(bs_container *container, const BsFsimage__Summary__Section *listed,
                               int64_t summary_offset, bs_error *err)
{
    for (size_t i = 0; i < BS_SECTIONS && listed->name != NULL; i++) {
        if (strcmp(listed->name, section_names[i]) != 0)
            continue;
        if (container->sections[i].offset != 0)
            return bs_fail_damaged(err, container->path, "it has two sections %s", listed->name);
        if (listed->offset < MAGIC_SIZE || listed->length < 0 ||
            listed->length > summary_offset - listed->offset)
            return bs_fail_damaged(err, container->path, "section %s lies outside the file", listed->name);
        container->sections[i] = (struct bs_extent){ listed->offset, listed->length };
    }
    return BS_OK;
}

static bs_status apply_summary(bs_container *container, const BsFsimage__Summary *summary, int64_t offset,
                               bs_error *err)
{
    if (summary->container_version > CONTAINER_VERSION)
        return bs_fail_hint(err, BS_UNSUPPORTED, "use a newer blockstore", "%s is an fsimage of version %u",
                            container->path, summary->container_version);
    container->layout_version = summary->layout_version;
    if (summary->codec != NULL && summary->codec[0] != '\0' &&
        (container->codec = bs_codec_of_class(summary->codec)) == NULL)
        return bs_fail_hint(
            err, BS_UNSUPPORTED, "have a NameNode save it with another dfs.image.compression.codec",
            "%s is compressed with %.200s, which blockstore cannot read", container->path, summary->codec);
    for (size_t i = 0; i < summary->n_sections; i++)
        BS_TRY(place_section(container, summary->sections[i], offset, err));
    for (size_t i = 0; i < BS_SECTION_ERASURE_CODING; i++)
        if (container->sections[i].offset == 0)
            return bs_fail_damaged(err, container->path, "it has no section %s", section_names[i]);
    return BS_OK;
}

static bs_records records_at(const bs_container *container, const char *section, const bs_codec *codec,
                             struct bs_extent extent)
{
    return (bs_records){ .stream = { container->fd, container->path, section, codec, extent } };
}

static bs_status fail_cut_short(const bs_container *container, bs_error *err)
{
    return bs_fail_damaged(err, container->path, "it does not end with a summary, and may be cut short");
}

static bs_status read_summary(bs_container *container, bs_error *err)
{
    uint8_t trailer[TRAILER_SIZE];
    BS_TRY(read_at(container, container->size - TRAILER_SIZE, trailer, sizeof trailer, err));
    int64_t size = bs_read_i32(&(bs_input){ .data = trailer, .size = sizeof trailer });
    int64_t offset = container->size - TRAILER_SIZE - size;
    if (size <= 0 || size > MAX_SUMMARY_SIZE || offset < MAGIC_SIZE)
        return fail_cut_short(container, err);

    bs_records records = records_at(container, "summary", NULL, (struct bs_extent){ offset, size });
    BsFsimage__Summary *summary;
    bs_status status = BS_REQUIRE_RECORD(&records, summary, &summary, err);
    if (status == BS_CORRUPT || status == BS_LIMIT || (status == BS_OK && summary->n_sections == 0))
        status = fail_cut_short(container, err);
    else if (status == BS_OK)
        status = apply_summary(container, summary, offset, err);
    bs_records_close(&records);
    return status;
}

bs_status bs_container_open(bs_container *container, bs_error *err)
{
    struct stat info;
    container->fd = bs_fs_open(AT_FDCWD, container->path, O_RDONLY, 0);
    int result = container->fd < 0 ? container->fd : bs_fs_stat(container->fd, "", &info, 0);
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", container->path);
    if (!S_ISREG(info.st_mode))
        return bs_fail_hint(err, BS_INVALID, "an image is read from its end, so save it to a file first",
                            "%s is not a regular file", container->path);
    container->size = info.st_size;
    container->modified_ms = bs_clock_ms(info.st_mtim);
    BS_TRY(check_magic(container, err));
    return read_summary(container, err);
}

void bs_container_close(bs_container *container)
{
    bs_fs_close(container->fd);
}

bs_status bs_container_read(const bs_container *container, bs_section section, bs_section_fn *read,
                            void *payload, bs_error *err)
{
    bs_records records =
        records_at(container, section_names[section], container->codec, container->sections[section]);
    bs_status status;
    do
        status = read(payload, &records, err);
    while (status == BS_OK);
    bs_records_close(&records);
    return status == BS_END ? BS_OK : status;
}
