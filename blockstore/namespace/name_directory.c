#include "namespace/name_directory.h"

#include "base/file.h"
#include "base/thread.h"
#include "namespace/damage.h"

#include <ctype.h>
#include <errno.h>
#include <md5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IMAGE_PREFIX "fsimage_"
#define ROLLBACK_INFIX "rollback_" /* In the name of the checkpoint that begins a rolling upgrade. */

enum {
    MAX_SMALL_FILE = 64 << 10,
    MD5_DIGITS = 2 * MD5_DIGEST_LENGTH,
};

/* -1 for any other name, such as fsimage.ckpt_N of a checkpoint that is still being saved. Hadoop 1 put no id
 * in the name. */
static int64_t transaction_id_in(const char *name)
{
    if (strncmp(name, IMAGE_PREFIX, strlen(IMAGE_PREFIX)) != 0)
        return strcmp(name, "fsimage") == 0 ? 0 : -1;
    const char *digits = name + strlen(IMAGE_PREFIX);
    if (strncmp(digits, ROLLBACK_INFIX, strlen(ROLLBACK_INFIX)) == 0)
        digits += strlen(ROLLBACK_INFIX);
    size_t count = strspn(digits, "0123456789");
    return count > 0 && digits[count] == '\0' ? strtoll(digits, NULL, 10) : -1;
}

/* Puts an image that is newer than *newest in `out`. The directory may be absent. */
static bs_status find_newer(const char *directory, int64_t *newest, char out[PATH_MAX], bs_error *err)
{
    int fd = bs_fs_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
    if (fd == -ENOENT || fd == -ENOTDIR)
        return BS_OK;
    if (fd < 0)
        return bs_fail_errno(err, -fd, "cannot read %s", directory);
    bs_dir_reader reader;
    bs_dir_reader_init(&reader, fd);
    bool fits = true;
    for (const struct dirent64 *entry; (entry = bs_dir_next(&reader)) != NULL;) {
        if (transaction_id_in(entry->d_name) > *newest) {
            *newest = transaction_id_in(entry->d_name);
            fits = bs_path_join(out, directory, entry->d_name);
        }
    }
    bs_fs_close(fd);
    if (reader.errnum != 0 || !fits)
        return bs_fail_errno(err, fits ? reader.errnum : ENAMETOOLONG, "cannot list %s", directory);
    return BS_OK;
}

bs_status bs_choose_image(const char *given, char out[PATH_MAX], bs_error *err)
{
    char current[PATH_MAX];
    if (given[0] == '\0')
        return bs_fail(err, BS_INVALID, "an empty string is not the path of an image");
    if (!bs_path_join(out, given, "") || !bs_path_join(current, given, "current"))
        return bs_fail_errno(err, ENAMETOOLONG, "cannot read %.200s", given);
    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, given, &info, 0);
    if (result == -ENOENT || result == -ENOTDIR) {
        bs_error_set(err, BS_NOT_FOUND, -result, "cannot read %s", given);
        return BS_NOT_FOUND;
    }
    if (result < 0)
        return bs_fail_errno(err, -result, "cannot read %s", given);
    if (!S_ISDIR(info.st_mode))
        return BS_OK;

    int64_t newest = -1;
    BS_TRY(find_newer(given, &newest, out, err));
    BS_TRY(find_newer(current, &newest, out, err));
    if (newest < 0)
        return bs_fail_hint(err, BS_NOT_FOUND,
                            "name a directory of dfs.namenode.name.dir, or fetch an image with "
                            "'hdfs dfsadmin -fetchImage DIR'",
                            "%s holds no " IMAGE_PREFIX "<transaction id>", given);
    return BS_OK;
}

/* *out is NULL if the file is absent. These files are ASCII, so dropping all other bytes undoes a byte order
 * mark and UTF-16. */
static bs_status load_ascii(const char *path, char **out, bs_error *err)
{
    size_t size = 0, kept = 0;
    *out = NULL;
    bs_error cause;
    bs_status status = bs_file_load(path, MAX_SMALL_FILE, out, &size, &cause);
    if (status != BS_OK)
        return status == BS_NOT_FOUND ? BS_OK : bs_fail_with(err, &cause);
    for (size_t i = 0; i < size; i++)
        if ((*out)[i] != '\0' && isascii((*out)[i]))
            (*out)[kept++] = (*out)[i];
    (*out)[kept] = '\0';
    return BS_OK;
}

/* What follows `key` at the start of a line, or NULL. */
static const char *value_after(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)) != NULL; at++)
        if (at == text || at[-1] == '\n')
            return at + strlen(key);
    return NULL;
}

bs_status bs_read_pool_beside(const char *image, int64_t namespace_id, char **out, bs_error *err)
{
    char path[PATH_MAX + sizeof "VERSION"], *text;
    snprintf(path, sizeof path, "%.*sVERSION", (int)(bs_path_name(image) - image), image);
    *out = NULL;
    /* Some other program's VERSION, or one that is not ours to read, says nothing against the image. */
    if (load_ascii(path, &text, NULL) == BS_NO_MEMORY)
        return bs_fail_memory(err);
    const char *id = text != NULL ? value_after(text, "namespaceID=") : NULL;
    const char *pool = text != NULL ? value_after(text, "blockpoolID=") : NULL;
    bool is_ours = id != NULL && pool != NULL && strtoll(id, NULL, 10) == namespace_id;
    if (is_ours)
        *out = strndup(pool, strcspn(pool, " \r\n"));
    free(text);
    return is_ours && *out == NULL ? bs_fail_memory(err) : BS_OK;
}

static bs_status hash_image(bs_md5_check *check, char out[MD5_DIGEST_STRING_LENGTH], bs_error *err)
{
    const bs_container *container = check->container;
    bs_stream stream = { container->fd, container->path, .unread.length = container->size };
    bs_window *bytes = &stream.plain;
    bs_status status;
    MD5_CTX md5;
    MD5Init(&md5);
    while ((status = bs_stream_fill(&stream, 1, err)) == BS_OK && bs_window_size(bytes) > 0 &&
           !check->is_cancelled) {
        MD5Update(&md5, bytes->data + bytes->start, bs_window_size(bytes));
        bytes->start = bytes->end;
    }
    MD5End(&md5, out);
    bs_stream_close(&stream);
    return status;
}

static void *run_md5_check(void *argument)
{
    bs_md5_check *check = argument;
    char found[MD5_DIGEST_STRING_LENGTH];
    check->status = hash_image(check, found, &check->err);
    if (check->status == BS_OK && strcasecmp(found, check->expected) != 0)
        check->status = bs_fail_damaged(&check->err, check->container->path,
                                        "its MD5 is %s, but its .md5 file says %s", found, check->expected);
    return NULL;
}

/* A .md5 is as md5sum writes it: the digits, and then the image's name, which may have changed. */
bs_status bs_md5_check_start(const bs_container *container, bs_md5_check **out, bs_error *err)
{
    char path[PATH_MAX + sizeof ".md5"], *text;
    snprintf(path, sizeof path, "%s.md5", container->path);
    bs_md5_check *check = *out = calloc(1, sizeof *check);
    if (check == NULL)
        return bs_fail_memory(err);
    check->container = container;
    pthread_mutex_init(&check->mutex, NULL);
    BS_TRY(load_ascii(path, &text, err));
    if (text == NULL)
        return BS_OK;
    const char *digits = text + strspn(text, " \t\r\n");
    if (strspn(digits, "0123456789abcdefABCDEF") == MD5_DIGITS)
        memcpy(check->expected, digits, MD5_DIGITS);
    free(text);
    if (check->expected[0] == '\0')
        return bs_fail_hint(err, BS_CORRUPT, "copy it again, or move it away to read the image unchecked",
                            "%s does not begin with the %d hex digits of an MD5", path, MD5_DIGITS);
    int errnum = bs_thread_start(&check->thread, run_md5_check, check);
    check->has_thread = errnum == 0;
    return errnum == 0 ? BS_OK : bs_fail_errno(err, errnum, "cannot start a thread");
}

static void join(bs_md5_check *check)
{
    pthread_mutex_lock(&check->mutex);
    if (check->has_thread)
        pthread_join(check->thread, NULL);
    check->has_thread = false;
    pthread_mutex_unlock(&check->mutex);
}

bs_status bs_md5_check_wait(bs_md5_check *check, bs_status status, bs_error *err)
{
    join(check);
    return check->status == BS_OK ? status : bs_fail_with(err, &check->err);
}

void bs_md5_check_free(bs_md5_check *check)
{
    if (check == NULL)
        return;
    check->is_cancelled = true;
    join(check);
    pthread_mutex_destroy(&check->mutex);
    free(check);
}
