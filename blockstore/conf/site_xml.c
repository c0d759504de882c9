/* Site files. Expat fetches nothing by itself. */
#include "base/file.h"
#include "conf/conf.h"
#include "conf/entities.h"

#include <errno.h>
#include <expat.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 16 << 20,
    MAX_TOTAL_SIZE = 64 << 20,
    MAX_FILES = 1024,
    MAX_INCLUDE_DEPTH = 32,
    MAX_ELEMENT_DEPTH = 64,
};

/* One call of bs_conf_load(). */
struct loading {
    bs_conf *conf;
    const bs_log *log;
    bs_error *err;
    size_t files, bytes, field_bytes, expansion;
    bool is_located; /* The error already names a file and line, so including files add none. */
};

enum field {
    NAME,
    VALUE,
    FINAL,
    NO_FIELD,
};

static const char *const field_names[NO_FIELD] = { "name", "value", "final" };

/* One file. A depth of 0 means "not inside such an element". */
struct site {
    struct loading *loading;
    const struct site *includer;
    const char *path;
    char real_path[PATH_MAX];
    XML_Parser parser;
    bs_entities entities;
    bs_status status;
    char encoding[64]; /* The one that the file declares, if Expat does not know it. */
    int depth;
    int ignored_depth;           /* Of an include that was found: its fallback does not apply. */
    int missing_depth;           /* Of an include that was not found, until its fallback begins. */
    char missing_path[PATH_MAX]; /* What that include named. */
    int property_depth;
    unsigned long property_line;
    char *fields[NO_FIELD];
    enum field open_field;
    BS_ARRAY(char) text;
};

static bs_status load(struct loading *run, const struct site *includer, const char *path);

static const char *local_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon != NULL ? colon + 1 : name;
}

static enum field field_named(const char *name)
{
    enum field found = NAME;
    while (found != NO_FIELD && strcmp(field_names[found], name) != 0)
        found++;
    return found;
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; attributes[0] != NULL; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

static bs_status set_field(struct site *file, enum field which, const char *text, size_t length)
{
    /* The fields can outgrow the files: an <!ATTLIST> gives its default to every element. */
    if ((file->loading->field_bytes += length) > MAX_TOTAL_SIZE)
        return bs_fail(file->loading->err, BS_LIMIT, "the properties pass the limit of %d MiB",
                       MAX_TOTAL_SIZE >> 20);
    free(file->fields[which]);
    file->fields[which] = strndup(text, length);
    return file->fields[which] != NULL ? BS_OK : bs_fail_memory(file->loading->err);
}

static void clear_fields(struct site *file)
{
    for (enum field which = NAME; which != NO_FIELD; which++) {
        free(file->fields[which]);
        file->fields[which] = NULL;
    }
}

static bs_status begin_property(struct site *file, const char **attributes)
{
    if (file->property_depth != 0)
        return bs_fail(file->loading->err, BS_INVALID, "a <property> begins inside that of line %lu",
                       file->property_line);
    file->property_depth = file->depth;
    file->property_line = XML_GetCurrentLineNumber(file->parser);
    for (enum field which = NAME; which != NO_FIELD; which++) {
        const char *text = attribute(attributes, field_names[which]);
        if (text != NULL)
            BS_TRY(set_field(file, which, text, strlen(text)));
    }
    return BS_OK;
}

static bs_status end_property(struct site *file)
{
    bs_setting property = {
        .key = file->fields[NAME] != NULL ? bs_trim(file->fields[NAME]) : "",
        .value = file->fields[VALUE],
        .is_final = file->fields[FINAL] != NULL && strcmp(file->fields[FINAL], "true") == 0,
        .origin = { file->path, file->property_line },
    };
    const struct loading *run = file->loading;
    bs_status status =
        property.key[0] != '\0' ? bs_conf_apply(run->conf, &property, run->log, run->err) : BS_OK;
    clear_fields(file);
    file->property_depth = 0;
    return status;
}

/* A path, or a file: URL. Hadoop starts a relative path from the outermost file, however deep the include,
 * and a relative URL from the working directory. */
static bs_status locate(const struct site *file, const char *href, char out[PATH_MAX])
{
    bs_error *err = file->loading->err;
    const char *path = href;
    if (strncasecmp(href, "file:", strlen("file:")) == 0)
        path += strlen(strncasecmp(href, "file://localhost/", strlen("file://localhost/")) == 0
                           ? "file://localhost"
                           : "file:");
    if (path[strcspn(path, ":/")] == ':' || (strncmp(path, "//", 2) == 0 && path[2] != '/'))
        return bs_fail_hint(err, BS_INVALID, "nothing is fetched from a network: include a local copy",
                            "cannot include %.300s, which is not a local file", href);

    char directory[PATH_MAX] = "";
    while (file->includer != NULL)
        file = file->includer;
    if (path == href && path[0] != '/')
        memcpy(directory, file->path, (size_t)(bs_path_name(file->path) - file->path));
    return bs_path_join(out, directory, path)
               ? BS_OK
               : bs_fail_errno(err, ENAMETOOLONG, "cannot include %.200s", href);
}

static bs_status begin_include(struct site *file, const char *href)
{
    char path[PATH_MAX];
    BS_TRY(locate(file, href, path));
    bs_status status = load(file->loading, file, path);
    if (status != BS_NOT_FOUND) {
        file->ignored_depth = file->depth;
        return status;
    }
    file->missing_depth = file->depth;
    stpcpy(file->missing_path, path);
    return BS_OK;
}

static bs_status begin_element(struct site *file, const char *name, const char **attributes)
{
    bs_error *err = file->loading->err;
    if (++file->depth > MAX_ELEMENT_DEPTH)
        return bs_fail(err, BS_LIMIT, "elements are nested more than %d deep", MAX_ELEMENT_DEPTH);
    if (file->depth == 1 && file->includer == NULL && strcmp(name, "configuration") != 0)
        return bs_fail_hint(err, BS_INVALID, "name a Hadoop site file, such as hdfs-site.xml",
                            "expected <configuration>, found <%.100s>", name);
    if (file->ignored_depth != 0)
        return BS_OK;

    if (file->missing_depth != 0) {
        if (strcmp(name, "fallback") == 0)
            file->missing_depth = 0;
    } else if (strcmp(name, "property") == 0) {
        return begin_property(file, attributes);
    } else if (strcmp(name, "include") == 0 && attribute(attributes, "href") != NULL) {
        return begin_include(file, attribute(attributes, "href"));
    } else if (file->property_depth != 0 && field_named(name) != NO_FIELD) {
        file->open_field = field_named(name);
        file->text.count = 0;
    }
    return BS_OK;
}

static bs_status end_element(struct site *file, const char *name)
{
    int depth = file->depth--;
    if (depth == file->missing_depth)
        return bs_fail_hint(file->loading->err, BS_INVALID,
                            "correct the href, or give the include a <fallback/>",
                            "cannot include %.700s: there is no such file", file->missing_path);
    if (depth == file->ignored_depth)
        file->ignored_depth = 0;
    if (depth == file->property_depth)
        return end_property(file);

    enum field closed = file->open_field;
    if (closed == NO_FIELD || closed != field_named(name))
        return BS_OK;
    file->open_field = NO_FIELD;
    /* An empty element sets nothing. */
    return file->text.count > 0 ? set_field(file, closed, file->text.items, file->text.count) : BS_OK;
}

static void stop_on_failure(struct site *file, bs_status status)
{
    if (status == BS_OK)
        return;
    file->status = status;
    if (!file->loading->is_located)
        bs_error_prefix(file->loading->err, "%s:%lu", file->path,
                        (unsigned long)XML_GetCurrentLineNumber(file->parser));
    XML_StopParser(file->parser, XML_FALSE);
}

/* Expat may still call a handler after it was told to stop. */
static void on_begin(void *payload, const char *name, const char **attributes)
{
    struct site *file = payload;
    if (file->status == BS_OK)
        stop_on_failure(file, begin_element(file, local_name(name), attributes));
}

static void on_end(void *payload, const char *name)
{
    struct site *file = payload;
    if (file->status == BS_OK)
        stop_on_failure(file, end_element(file, local_name(name)));
}

static void on_text(void *payload, const char *text, int length)
{
    struct site *file = payload;
    for (int i = 0; i < length && file->open_field != NO_FIELD && file->status == BS_OK; i++) {
        char *slot = BS_PUSH(&file->text);
        if (slot != NULL)
            *slot = text[i];
        else
            stop_on_failure(file, bs_fail_memory(file->loading->err));
    }
}

/* Expat expands no parameter entity. `text` is NULL for an entity outside the file. */
static void on_entity(void *payload, const char *name, int is_parameter, const char *text, int length,
                      const char *base, const char *system_id, const char *public_id, const char *notation)
{
    (void)base, (void)system_id, (void)public_id, (void)notation;
    struct site *file = payload;
    if (file->status == BS_OK && !is_parameter)
        stop_on_failure(file, bs_entities_declare(&file->entities, name, text != NULL ? text : "",
                                                  (size_t)length, file->loading->err));
}

/* By default Expat would silently skip such an entity, and the properties in it. */
static void on_unread_entity(void *payload, const char *name, int is_parameter)
{
    struct site *file = payload;
    if (file->status == BS_OK && !is_parameter)
        stop_on_failure(
            file, bs_fail_hint(file->loading->err, BS_INVALID, "use <xi:include href=\"FILE\"/> instead",
                               "the entity '%.300s' lies outside the file, and is not read", name));
}

static int on_external_entity(XML_Parser parser, const char *context, const char *base, const char *system_id,
                              const char *public_id)
{
    (void)context, (void)base, (void)public_id;
    on_unread_entity(XML_GetUserData(parser), system_id, false);
    return XML_STATUS_ERROR;
}

static int on_unknown_encoding(void *payload, const char *name, XML_Encoding *info)
{
    (void)info;
    struct site *file = payload;
    snprintf(file->encoding, sizeof file->encoding, "%s", name);
    return XML_STATUS_ERROR;
}

static bs_status describe_malformed(const struct site *file)
{
    bs_error *err = file->loading->err;
    enum XML_Error code = XML_GetErrorCode(file->parser);
    if (code == XML_ERROR_NO_MEMORY)
        return bs_fail_memory(err);
    const char *hint = "correct the XML there";
    if (code == XML_ERROR_INVALID_TOKEN)
        hint = "save the file as UTF-8; write & as &amp; and < as &lt;, and keep -- out of comments";
    else if (code == XML_ERROR_UNKNOWN_ENCODING || code == XML_ERROR_INCORRECT_ENCODING)
        hint = "save the file as UTF-8, and let its first line say encoding=\"UTF-8\"";
    else if (code == XML_ERROR_MISPLACED_XML_PI)
        hint = "nothing may stand before <?xml, not even an empty line";
    else if (code == XML_ERROR_NO_ELEMENTS)
        hint = "the file is empty or cut short: it must end with </configuration>";
    return bs_fail_hint(err, BS_INVALID, hint, "%s:%lu: malformed XML at column %lu: %s", file->path,
                        (unsigned long)XML_GetCurrentLineNumber(file->parser),
                        (unsigned long)XML_GetCurrentColumnNumber(file->parser) + 1, XML_ErrorString(code));
}

static bs_status parse(struct site *file, const char *xml, size_t size, const char *encoding)
{
    if ((file->parser = XML_ParserCreate(encoding)) == NULL)
        return bs_fail_memory(file->loading->err);
    file->entities = (bs_entities){ xml, size, &file->loading->expansion };
    XML_SetUserData(file->parser, file);
    XML_SetElementHandler(file->parser, on_begin, on_end);
    XML_SetCharacterDataHandler(file->parser, on_text);
    XML_SetEntityDeclHandler(file->parser, on_entity);
    XML_SetExternalEntityRefHandler(file->parser, on_external_entity);
    XML_SetSkippedEntityHandler(file->parser, on_unread_entity);
    XML_SetUnknownEncodingHandler(file->parser, on_unknown_encoding, file);
    if (XML_Parse(file->parser, xml, (int)size, XML_TRUE) != XML_STATUS_OK && file->status == BS_OK)
        file->status = describe_malformed(file);
    file->loading->is_located = file->status != BS_OK;
    XML_ParserFree(file->parser);
    bs_entities_release(&file->entities);
    clear_fields(file);
    free(file->text.items);
    return file->status;
}

static bs_status fail_encoding(const struct site *file, const char *xml, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += xml[i] == '\n';
    file->loading->is_located = true;
    return bs_fail_hint(file->loading->err, BS_INVALID,
                        "save the file as UTF-8, and let its first line say encoding=\"UTF-8\"",
                        "%s:%zu: the file declares the encoding %s, but byte %zu is not in it", file->path,
                        line, file->encoding, offset + 1);
}

/* Hadoop reads any encoding that Java has, and Expat only four. The first parse has stopped at the
 * declaration, and its error stands if the C library lacks the encoding too. */
static bs_status parse_as_utf8(struct site *file, char *xml, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", file->encoding);
    if ((intptr_t)converter == -1)
        return file->status;
    size_t left = size, room = 4 * size;
    char *next = xml, *utf8 = malloc(room), *end = utf8;
    file->status = BS_OK;
    file->loading->is_located = false;
    if (utf8 == NULL)
        file->status = bs_fail_memory(file->loading->err);
    else if (iconv(converter, &next, &left, &end, &room) == (size_t)-1)
        file->status = fail_encoding(file, xml, size - left);
    else
        file->status = parse(file, utf8, (size_t)(end - utf8), "UTF-8");
    free(utf8);
    iconv_close(converter);
    return file->status;
}

/* Checks the limits, and copies the path into the bs_conf, because its settings refer to the path. */
static bs_status register_file(struct site *file, const char *path, size_t size)
{
    struct loading *run = file->loading;
    BS_TRY(bs_path_absolute(path, file->real_path, run->err));
    int depth = 0;
    for (const struct site *outer = file->includer; outer != NULL; outer = outer->includer, depth++)
        if (strcmp(outer->real_path, file->real_path) == 0)
            return bs_fail(run->err, BS_INVALID, "%s includes itself", path);
    if (depth > MAX_INCLUDE_DEPTH)
        return bs_fail(run->err, BS_LIMIT, "includes are nested more than %d deep", MAX_INCLUDE_DEPTH);
    if (++run->files > MAX_FILES || (run->bytes += size) > MAX_TOTAL_SIZE)
        return bs_fail(run->err, BS_LIMIT, "the includes pass the limit of %d files or %d MiB", MAX_FILES,
                       MAX_TOTAL_SIZE >> 20);
    if (!bs_strings_add(&run->conf->files, path) || (depth == 0 && !bs_strings_add(&run->conf->loads, path)))
        return bs_fail_memory(run->err);
    file->path = run->conf->files.items[run->conf->files.count - 1];
    return BS_OK;
}

/* BS_NOT_FOUND only when `path` itself is absent. */
static bs_status load(struct loading *run, const struct site *includer, const char *path)
{
    char *xml;
    size_t size;
    BS_TRY(bs_file_load(path, MAX_FILE_SIZE, &xml, &size, run->err));
    struct site file = { .loading = run, .includer = includer, .open_field = NO_FIELD };
    bs_status status = register_file(&file, path, size);
    if (status == BS_OK)
        status = parse(&file, xml, size, NULL);
    if (file.encoding[0] != '\0')
        status = parse_as_utf8(&file, xml, size);
    free(xml);
    return status;
}

bs_status bs_conf_load(bs_conf *conf, const char *path, const bs_log *log, bs_error *err)
{
    return load(&(struct loading){ .conf = conf, .log = log, .err = err }, NULL, path);
}

bs_status bs_conf_reload(const bs_conf *conf, bs_conf **out, bs_error *err)
{
    BS_TRY(bs_conf_new(out, err));
    BS_EACH (char *, key, &conf->overrides) {
        const char *value = bs_conf_get_raw(conf, *key); /* NULL if memory ran out while it was set. */
        BS_TRY(value != NULL ? bs_conf_set(*out, *key, value, err) : BS_OK);
    }
    BS_EACH (char *, path, &conf->loads)
        BS_TRY(bs_conf_load(*out, *path, NULL, err));
    return BS_OK;
}

bs_status bs_conf_load_directory(bs_conf *conf, const char *directory, const bs_log *log, bs_error *err)
{
    static const char *const names[] = { "core-site.xml", "hdfs-site.xml" };
    struct stat info;
    int result = bs_fs_stat(AT_FDCWD, directory, &info, 0);
    if (result == -ENOENT || (result == 0 && !S_ISDIR(info.st_mode)))
        return bs_fail(err, BS_NOT_FOUND, "there is no directory %s", directory);

    for (size_t i = 0; i < BS_COUNT(names); i++) {
        char path[PATH_MAX];
        if (!bs_path_join(path, directory, names[i]))
            return bs_fail_errno(err, ENAMETOOLONG, "cannot read %.200s", directory);
        bs_status status = bs_conf_load(conf, path, log, err);
        if (status != BS_OK && status != BS_NOT_FOUND)
            return status;
    }
    return BS_OK;
}
