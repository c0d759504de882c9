/* A block server over HTTP: server VOLUME[,VOLUME...] INDEX [PORT [ADDRESS]]
 *
 *     PUT    /blk_ID_STAMP         stores the body; 201 means that it is on the disk
 *     PUT    /blk_ID_STAMP?meta=N  the same for a body that begins with N bytes of meta, whose CRCs must pass
 *     GET    /blk_ID[_STAMP]       gives the data, or one Range of it, with its CRCs checked
 *     GET    /blk_ID[_STAMP]?data  the same by sendfile(), for a client that checks the CRCs itself
 *     GET    /blk_ID[_STAMP]?meta  gives those CRCs, as the meta file
 *     DELETE /blk_ID_STAMP         removes the replica
 *     POST   /drain?volume=PATH    closes a volume to new replicas, and moves its own to the others;
 *                                  repeat it once the uploads that were under way have ended
 *
 * It prints its URL, and serves until SIGINT or SIGTERM. It has no access control, so it listens on the
 * loopback address unless it is given another. */
#include <blockstore/blockstore.h>

#include <arpa/inet.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 512,
    CRC_SIZE = 4,
    PACKET_SIZE = 64 << 10,
    MAX_META_SIZE = 16 << 20
};

struct upload {
    bs_writer *writer;
    bs_status status; /* A failure is answered once the whole body has come. */
    bs_error err;
    /* With a meta, the data is gathered into packets of whole chunks. */
    size_t meta_size, meta_filled, packet_filled;
    char packet[PACKET_SIZE], meta[];
};

/* MHD_YES or MHD_NO: an int before libmicrohttpd 0.9.71, and an enum since. */
typedef __typeof__(MHD_queue_response(NULL, 0, NULL)) mhd_result;

static mhd_result send_response(struct MHD_Connection *connection, unsigned code,
                                struct MHD_Response *response)
{
    if (response == NULL)
        return MHD_NO;
    mhd_result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static mhd_result send_text(struct MHD_Connection *connection, unsigned code, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (response != NULL)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain");
    return send_response(connection, code, response);
}

static mhd_result send_error(struct MHD_Connection *connection, const bs_error *err)
{
    switch (err->status) {
    case BS_INVALID:
        return send_text(connection, MHD_HTTP_BAD_REQUEST, err->message);
    case BS_NOT_FOUND:
        return send_text(connection, MHD_HTTP_NOT_FOUND, err->message);
    case BS_EXISTS:
    case BS_PREEMPTED:
    case BS_WRONG_STAMP:
    case BS_WRONG_STATE:
    case BS_READ_ONLY:
        return send_text(connection, MHD_HTTP_CONFLICT, err->message);
    case BS_NO_SPACE:
        return send_text(connection, MHD_HTTP_INSUFFICIENT_STORAGE, err->message);
    default:
        return send_text(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, err->message);
    }
}

/* Takes digits, and leaves *out alone if there are none. */
static const char *take_number(const char *text, int64_t *out)
{
    char *rest = (char *)text;
    if (*text >= '0' && *text <= '9')
        *out = strtoll(text, &rest, 10);
    return rest;
}

struct argument {
    const char *name, *value;
    bool is_given;
};

static mhd_result match_argument(void *payload, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct argument *wanted = payload;
    if (strcmp(name, wanted->name) != 0)
        return MHD_YES;
    *wanted = (struct argument){ wanted->name, value, true };
    return MHD_NO;
}

/* MHD_lookup_connection_value() cannot tell an argument with no value, such as ?meta, from none. */
static bool has_argument(struct MHD_Connection *connection, const char *name, const char **value)
{
    struct argument wanted = { name };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, match_argument, &wanted);
    if (value != NULL)
        *value = wanted.value;
    return wanted.is_given;
}

static size_t meta_size_for(size_t length)
{
    return BS_META_HEADER_SIZE + (length + CHUNK_SIZE - 1) / CHUNK_SIZE * CRC_SIZE;
}

static bs_status write_packet(struct upload *upload, bool is_last)
{
    size_t offset = (size_t)bs_writer_length(upload->writer), size = upload->packet_filled;
    size_t needed = meta_size_for(offset + size);
    upload->packet_filled = 0;
    if (is_last ? needed != upload->meta_filled : needed > upload->meta_filled)
        return bs_error_set(&upload->err, BS_INVALID, 0, "the meta does not have a CRC for each 512 bytes");
    bs_status status = bs_writer_write_packet(upload->writer, (int64_t)offset, upload->packet, size,
                                              upload->meta + meta_size_for(offset), &upload->err);
    return status == BS_CORRUPT ? upload->err.status = BS_INVALID : status; /* The fault is the sender's. */
}

static size_t fill(char *buffer, size_t *filled, size_t capacity, const char *data, size_t size)
{
    size = size < capacity - *filled ? size : capacity - *filled;
    memcpy(buffer + *filled, data, size);
    *filled += size;
    return size;
}

static bs_status receive(struct upload *upload, const char *data, size_t size)
{
    if (upload->meta_size == 0)
        return bs_writer_write(upload->writer, data, size, &upload->err);
    bs_status status = BS_OK;
    size_t done = fill(upload->meta, &upload->meta_filled, upload->meta_size, data, size);
    while (done < size && status == BS_OK) {
        done += fill(upload->packet, &upload->packet_filled, PACKET_SIZE, data + done, size - done);
        if (upload->packet_filled == PACKET_SIZE)
            status = write_packet(upload, false);
    }
    return status;
}

/* A temporary replica, so that an upload which breaks off, or a crash, leaves nothing behind. */
static mhd_result begin_put(bs_store *store, struct MHD_Connection *connection, const bs_address *block,
                            void **request)
{
    int64_t meta_size = 0;
    const char *text;
    if (has_argument(connection, "meta", &text) && (text == NULL || *take_number(text, &meta_size) != '\0' ||
                                                    meta_size == 0 || meta_size > MAX_META_SIZE))
        return send_text(connection, MHD_HTTP_BAD_REQUEST, "give the meta's size, of up to 16 MiB");
    struct upload *upload = *request = calloc(1, sizeof *upload + (size_t)meta_size);
    if (upload == NULL)
        return MHD_NO;
    upload->meta_size = (size_t)meta_size;
    bs_create_options options = { sizeof options, BS_CREATE_TEMPORARY,
                                  .checksum = { BS_CHECKSUM_CRC32C, CHUNK_SIZE } };
    upload->status = bs_store_create(store, block, &options, &upload->writer, &upload->err);
    return upload->status == BS_OK ? MHD_YES : send_error(connection, &upload->err);
}

static mhd_result continue_put(struct MHD_Connection *connection, struct upload *upload, const char *data,
                               size_t *size)
{
    if (*size > 0) {
        if (upload->status == BS_OK)
            upload->status = receive(upload, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (upload->status == BS_OK && upload->meta_size > 0)
        upload->status = write_packet(upload, true);
    if (upload->status != BS_OK || bs_writer_finalize(upload->writer, &upload->err) != BS_OK)
        return send_error(connection, &upload->err);
    return send_text(connection, MHD_HTTP_CREATED, "");
}

static void end_request(void *store, struct MHD_Connection *connection, void **request,
                        enum MHD_RequestTerminationCode why)
{
    (void)store, (void)connection, (void)why;
    struct upload *upload = *request;
    if (upload != NULL)
        bs_writer_close(upload->writer);
    free(upload);
}

struct download {
    bs_reader *reader;
    int fd; /* Of the file to send as it is, or -1 to read through `reader`. */
    int64_t first, end;
};

/* The status line has gone out by now, so a bad CRC can only break the connection. */
static ssize_t read_body(void *payload, uint64_t position, char *buffer, size_t size)
{
    const struct download *download = payload;
    int64_t offset = download->first + (int64_t)position;
    size_t left = (size_t)(download->end - offset), got;
    if (bs_reader_read(download->reader, offset, buffer, left < size ? left : size, &got, NULL) != BS_OK)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return (ssize_t)got;
}

static void end_download(void *payload)
{
    struct download *download = payload;
    bs_reader_close(download->reader);
    free(download);
}

/* Narrows the download to "bytes=N-M", "bytes=N-" or "bytes=-N". HTTP lets a server ignore any other. */
static bool apply_range(const char *header, struct download *download)
{
    int64_t first = -1, last = -1, length = download->end;
    if (header == NULL || strncmp(header, "bytes=", 6) != 0)
        return false;
    const char *dash = take_number(header + 6, &first);
    if (*dash != '-' || *take_number(dash + 1, &last) != '\0' || (last < 0 ? first < 0 : last < first))
        return false;
    if (first < 0)
        download->first = last < length ? length - last : 0;
    else
        *download = (struct download){ download->reader, download->fd, first,
                                       last >= 0 && last < length ? last + 1 : length };
    return true;
}

/* The response takes the download over. The HTTP library sends a descriptor with sendfile(), and closes it.
 */
static struct MHD_Response *respond_with(struct download *download)
{
    uint64_t size = (uint64_t)(download->end - download->first);
    int fd = download->fd >= 0 ? dup(download->fd) : -1;
    struct MHD_Response *response =
        download->fd < 0 ? MHD_create_response_from_callback(size, 1 << 17, read_body, download, end_download)
        : fd >= 0        ? MHD_create_response_from_fd_at_offset64(size, fd, (uint64_t)download->first)
                         : NULL;
    if (response == NULL && fd >= 0)
        close(fd);
    if (response == NULL || fd >= 0)
        end_download(download);
    return response;
}

static mhd_result send_data(struct MHD_Connection *connection, struct download *download)
{
    char range[96];
    int64_t length = download->end;
    bool is_part = apply_range(
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_RANGE), download);
    unsigned code = is_part ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK;
    snprintf(range, sizeof range, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, download->first,
             download->end - 1, length);
    if (is_part && download->first >= download->end) {
        code = MHD_HTTP_RANGE_NOT_SATISFIABLE;
        download->first = download->end;
        snprintf(range, sizeof range, "bytes */%" PRId64, length);
    }

    struct MHD_Response *response = respond_with(download);
    if (response != NULL && is_part)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    return send_response(connection, code, response);
}

static bs_status choose_file(struct MHD_Connection *connection, struct download *download, bs_error *err)
{
    int64_t length = bs_reader_length(download->reader);
    bs_meta_header checksum = bs_reader_checksum(download->reader);
    *download = (struct download){ download->reader, -1, 0, length };
    if (has_argument(connection, "data", NULL))
        return bs_reader_descriptors(download->reader, &download->fd, NULL, err);
    if (!has_argument(connection, "meta", NULL))
        return BS_OK;
    int64_t chunks =
        checksum.type != BS_CHECKSUM_NULL ? (length + checksum.chunk_size - 1) / checksum.chunk_size : 0;
    download->end = BS_META_HEADER_SIZE + chunks * CRC_SIZE;
    return bs_reader_descriptors(download->reader, &(int){ 0 }, &download->fd, err);
}

static mhd_result get(bs_store *store, struct MHD_Connection *connection, const bs_address *block)
{
    bs_error err;
    struct download *download = calloc(1, sizeof *download);
    if (download == NULL)
        return MHD_NO;
    if (bs_store_read_address(store, block, &download->reader, &err) == BS_OK &&
        choose_file(connection, download, &err) == BS_OK)
        return send_data(connection, download);
    end_download(download);
    return send_error(connection, &err);
}

/* A replica that cannot be moved stays, and the answer gives the last such failure. */
static bs_status move_all(bs_store *store, bs_cursor *cursor, bs_error *err)
{
    bs_error cause;
    bs_status status, outcome = BS_OK;
    for (const bs_replica *replica; (status = bs_cursor_next(cursor, &replica, err)) == BS_OK;) {
        bs_address address = { replica->block->id, replica->block->genstamp, replica->place->pool,
                               replica->place->path };
        status = bs_store_move(store, &address, NULL, BS_STORAGE_UNKNOWN, &cause);
        if (status != BS_OK && status != BS_NOT_FOUND) {
            outcome = status;
            *err = cause;
        }
    }
    return status == BS_END ? outcome : status;
}

static mhd_result drain(bs_store *store, struct MHD_Connection *connection)
{
    const char *volume = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "volume");
    bs_query query = BS_QUERY_INIT;
    bs_cursor *cursor = NULL;
    bs_error err;
    query.volumes = &volume;
    query.volume_count = 1;
    bool failed = bs_store_drain_volume(store, volume, true, &err) ||
                  bs_store_list(store, &query, &cursor, &err) || move_all(store, cursor, &err);
    bs_cursor_close(cursor);
    return failed ? send_error(connection, &err) : send_text(connection, MHD_HTTP_NO_CONTENT, "");
}

static mhd_result serve(void *store, struct MHD_Connection *connection, const char *url, const char *method,
                        const char *version, const char *data, size_t *size, void **request)
{
    (void)version;
    bs_error err;
    bs_block_ref name;
    if (*request != NULL)
        return continue_put(connection, *request, data, size);
    if (strcmp(method, MHD_HTTP_METHOD_POST) == 0 && strcmp(url, "/drain") == 0)
        return drain(store, connection);
    if (bs_block_ref_parse(url + (url[0] == '/'), &name, &err) != BS_OK)
        return send_error(connection, &err);
    bs_address block = { name.id, name.genstamp, name.pool[0] != '\0' ? name.pool : NULL };

    if (strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
        return get(store, connection, &block);
    if (!name.has_genstamp)
        return send_text(connection, MHD_HTTP_BAD_REQUEST, "name the block as blk_ID_STAMP");
    if (strcmp(method, MHD_HTTP_METHOD_PUT) == 0)
        return begin_put(store, connection, &block, request);
    if (strcmp(method, MHD_HTTP_METHOD_DELETE) != 0)
        return send_text(connection, MHD_HTTP_NOT_IMPLEMENTED, "use GET, PUT or DELETE");
    return bs_store_remove(store, &block, &err) == BS_OK ? send_text(connection, MHD_HTTP_NO_CONTENT, "")
                                                         : send_error(connection, &err);
}

static bool listen_until_signalled(bs_store *store, const char *host, struct sockaddr_in *address)
{
    int signal_number;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);

    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ERROR_LOG, 0,
                         NULL, NULL, serve, store, MHD_OPTION_SOCK_ADDR, address, MHD_OPTION_NOTIFY_COMPLETED,
                         end_request, store, MHD_OPTION_CONNECTION_TIMEOUT, 60U, MHD_OPTION_END);
    if (daemon == NULL)
        return false;
    printf("http://%s:%u\n", host, MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    sigwait(&stops, &signal_number);
    MHD_stop_daemon(daemon);
    return true;
}

static void print_log(void *payload, bs_log_level level, const char *message)
{
    (void)payload, (void)level;
    fprintf(stderr, "%s\n", message);
}

static bs_status open_store(char *volume_list, const char *index, bs_store **out, bs_error *err)
{
    const char *volumes[BS_MAX_VOLUMES], *volume;
    bs_store_options options = { sizeof options, BS_OPEN_CREATE | BS_OPEN_WRITE, .index = index,
                                 .log = { print_log }, .volumes = volumes };
    while (options.volume_count < BS_MAX_VOLUMES && (volume = strsep(&volume_list, ",")) != NULL) {
        bs_status status = bs_volume_create(volumes[options.volume_count++] = volume, NULL, err);
        if (status != BS_OK && status != BS_EXISTS)
            return status;
    }
    return bs_store_open(&options, out, err);
}

int main(int argc, char **argv)
{
    int64_t port = 8080;
    const char *host = argc > 4 ? argv[4] : "127.0.0.1";
    struct sockaddr_in address = { .sin_family = AF_INET };
    if (argc < 3 || argc > 5 || (argc > 3 && *take_number(argv[3], &port) != '\0') || port > UINT16_MAX ||
        inet_pton(AF_INET, host, &address.sin_addr) != 1) {
        fprintf(stderr, "usage: server VOLUME[,VOLUME...] INDEX [PORT [ADDRESS]]\n");
        return 2;
    }
    address.sin_port = htons((uint16_t)port);

    bs_store *store;
    bs_error err;
    if (open_store(argv[1], argv[2], &store, &err) != BS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    bool served = listen_until_signalled(store, host, &address);
    bs_store_close(store);
    return !served;
}
