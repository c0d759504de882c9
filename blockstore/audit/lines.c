#include "audit/lines.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fs.h"

#include <errno.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    GZIP_HEADER_ROOM = 4096,
    SHOWN_SIZE = 72, /* Of a line that is refused. More would not fit a terminal. */
};

struct reader {
    bs_line line;
    int fd;
    bool is_pipe, is_gzip, is_drained;
    int64_t offset;
    struct inflate_state inflater;
    uint8_t packed[BS_LINE_PIECE];
    char text[BS_LINE_ROOM];
};

/* Short only at the end, as bs_fs_read() is. The descriptor does not block. */
static ssize_t read_pipe(int fd, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    for (ssize_t got = -1; done < size && got != 0;) {
        got = poll(&(struct pollfd){ fd, POLLIN }, 1, -1) < 0 ? -1 : read(fd, buffer + done, size - done);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return -errno;
        done += (size_t)BS_MAX(got, 0);
    }
    return (ssize_t)done;
}

static bs_status read_bytes(struct reader *reader, void *buffer, size_t size, size_t *out, bs_error *err)
{
    ssize_t got = reader->is_drained ? 0
                  : reader->is_pipe  ? read_pipe(reader->fd, buffer, size)
                                     : bs_fs_read(reader->fd, buffer, size, reader->offset);
    if (got < 0)
        return bs_fail_errno(err, (int)-got, "cannot read %s", reader->line.path);
    reader->offset += got;
    reader->is_drained = (size_t)got < size;
    *out = (size_t)got;
    return BS_OK;
}

/* ISA-L needs a member's header in one piece. */
static bs_status top_up(struct reader *reader, bs_error *err)
{
    struct inflate_state *inflater = &reader->inflater;
    size_t kept = inflater->avail_in, got = 0;
    if (kept >= GZIP_HEADER_ROOM)
        return BS_OK;
    inflater->next_in = memmove(reader->packed, inflater->next_in, kept);
    BS_TRY(read_bytes(reader, reader->packed + kept, sizeof reader->packed - kept, &got, err));
    inflater->avail_in += (uint32_t)got;
    return BS_OK;
}

static bs_status inflate_piece(struct reader *reader, char *buffer, size_t *out, bs_error *err)
{
    struct inflate_state *inflater = &reader->inflater;
    for (*out = 0; *out == 0;) {
        BS_TRY(top_up(reader, err));
        bool has_input = inflater->avail_in > 0;
        if (inflater->block_state == ISAL_BLOCK_FINISH) {
            if (!has_input)
                break;
            isal_inflate_reset(inflater); /* Another member follows. */
        }
        inflater->crc_flag = ISAL_GZIP;
        inflater->next_out = (uint8_t *)buffer;
        inflater->avail_out = BS_LINE_PIECE;
        int result = isal_inflate(inflater);
        *out = BS_LINE_PIECE - inflater->avail_out;
        if (result < 0 || (*out == 0 && !has_input && inflater->block_state != ISAL_BLOCK_FINISH))
            return bs_fail_hint(err, BS_CORRUPT, "copy it or write it again", "%s is a gzip file that is %s",
                                reader->line.path, result < 0 ? "damaged" : "cut");
    }
    return BS_OK;
}

static bs_status read_piece(struct reader *reader, char *buffer, size_t *out, bs_error *err)
{
    return reader->is_gzip ? inflate_piece(reader, buffer, out, err)
                           : read_bytes(reader, buffer, BS_LINE_PIECE, out, err);
}

static bool starts_with(const char *text, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

/* Reads the first piece, which tells how the file was saved. */
static bs_status read_start(struct reader *reader, size_t *size, bs_error *err)
{
    static const struct {
        const char *start, *kind;
    } unreadable[] = { { "\xff\xfe", "UTF-16" },
                       { "\xfe\xff", "UTF-16" },
                       { "BZh", "bzip2" },
                       { "\x28\xb5\x2f\xfd", "zstd" },
                       { "\xfd"
                         "7zXZ",
                         "xz" },
                       { "PK\3\4", "zip" } };
    BS_TRY(read_piece(reader, reader->text, size, err));
    reader->is_gzip = starts_with(reader->text, *size, "\x1f\x8b");
    if (reader->is_gzip) {
        isal_inflate_init(&reader->inflater);
        reader->inflater.next_in = memcpy(reader->packed, reader->text, *size);
        reader->inflater.avail_in = (uint32_t)*size;
        BS_TRY(read_piece(reader, reader->text, size, err));
    }
    for (size_t i = 0; i < BS_COUNT(unreadable); i++)
        if (starts_with(reader->text, *size, unreadable[i].start))
            return bs_fail_hint(err, BS_CORRUPT, "give it as UTF-8 text, plain or gzipped", "%s is a %s file",
                                reader->line.path, unreadable[i].kind);
    if (*size > 1 && memchr(reader->text, '\n', *size) == NULL &&
        memchr(reader->text, '\r', *size - 1) != NULL)
        return bs_fail_hint(err, BS_CORRUPT, "convert it with: tr '\\r' '\\n'",
                            "%s ends its lines with a carriage return alone", reader->line.path);
    return BS_OK;
}

static bs_status give_line(bs_line *line, char *start, char *end, bs_line_fn *on_line, void *payload,
                           bs_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    line->number++;
    if (starts_with(start, (size_t)(end - start), byte_order_mark))
        start += sizeof byte_order_mark - 1;
    while (end > start && end[-1] == '\r')
        end--;
    *end = '\0';
    line->text = start;
    line->size = (size_t)(end - start);
    return line->size > 0 ? on_line(payload, line, err) : BS_OK;
}

static bs_status split_lines(struct reader *reader, bs_line_fn *on_line, void *payload, bs_error *err)
{
    size_t got = 0, kept = 0;
    BS_TRY(read_start(reader, &got, err));
    while (got > 0) {
        char *start = reader->text, *end = start + kept + got;
        for (char *newline; (newline = memchr(start, '\n', (size_t)(end - start))) != NULL;
             start = newline + 1)
            BS_TRY(give_line(&reader->line, start, newline, on_line, payload, err));
        kept = (size_t)(end - start);
        memmove(reader->text, start, kept);
        if (kept > BS_AUDIT_MAX_LINE)
            return bs_fail_hint(
                err, BS_LIMIT,
                "give the output of 'blockstore dump --json' or of fsck with its line breaks as they were",
                "%s, line %" PRId64 ", is longer than the limit of %d bytes", reader->line.path,
                reader->line.number + 1, BS_AUDIT_MAX_LINE);
        BS_TRY(read_piece(reader, reader->text + kept, &got, err));
    }
    return give_line(&reader->line, reader->text, reader->text + kept, on_line, payload, err);
}

bs_status bs_lines_read(const char *path, bs_line_fn *on_line, void *payload, int64_t *modified_ms,
                        bs_error *err)
{
    struct reader *reader = malloc(sizeof *reader);
    if (reader == NULL)
        return bs_fail_memory(err);
    memset(reader, 0, offsetof(struct reader, inflater));
    reader->line.path = path;
    reader->fd = bs_fs_open(AT_FDCWD, path, O_RDONLY, 0);

    struct stat info;
    int result = reader->fd < 0 ? reader->fd : bs_fs_stat(reader->fd, "", &info, 0);
    bs_status status;
    if (result == 0) {
        reader->is_pipe = !S_ISREG(info.st_mode);
        status = split_lines(reader, on_line, payload, err);
        *modified_ms = reader->is_pipe ? bs_clock_wall_ms() : bs_clock_ms(info.st_mtim);
    } else {
        status = bs_fail_errno(err, -result, "cannot open %s", path);
    }
    bs_fs_close(reader->fd);
    free(reader);
    return status;
}

bs_status bs_line_refuse(const bs_line *line, const char *reason, const char *hint, bs_error *err)
{
    return bs_fail_hint(err, BS_CORRUPT, hint, "%s, line %" PRId64 ": %s: %.*s%s", line->path, line->number,
                        reason, SHOWN_SIZE, line->text, line->size > SHOWN_SIZE ? "..." : "");
}

bool bs_take_number(const char **text, bool is_signed, int64_t *out)
{
    enum {
        MAX_DIGITS = 19 /* So many fit an unsigned number. */
    };
    bool is_negative = is_signed && **text == '-';
    const char *first = *text + is_negative, *next = first;
    uint64_t magnitude = 0;
    for (; *next >= '0' && *next <= '9'; next++)
        magnitude = magnitude * 10 + (uint64_t)(*next - '0');
    if (next == first || next - first > MAX_DIGITS || magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *out = (int64_t)(is_negative ? -magnitude : magnitude);
    *text = next;
    return true;
}
