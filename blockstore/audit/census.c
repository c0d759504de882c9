#include "audit/census.h"

#include "base/file.h"
#include "erasure/policy.h"

#include <search.h>
#include <string.h>

enum {
    MAX_CENSUS_FILE = 1 << 30
};

bs_span bs_span_of(const char *text)
{
    return (bs_span){ text, text != NULL ? strlen(text) : 0 };
}

void bs_census_totals_add(bs_census_totals *sum, const bs_census_totals *more)
{
    if (__builtin_add_overflow(sum->replicas, more->replicas, &sum->replicas))
        sum->replicas = INT64_MAX;
    if (__builtin_add_overflow(sum->bytes, more->bytes, &sum->bytes))
        sum->bytes = INT64_MAX;
    sum->newest_genstamp = BS_MAX(sum->newest_genstamp, more->newest_genstamp);
    sum->hash += more->hash;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Finds or makes a zeroed struct of `size` bytes whose first member points to its name. */
static void *intern(bs_census_table *table, bs_span name, size_t size)
{
    char *item = calloc(1, size + name.size + 1);
    void **listed = item != NULL ? BS_PUSH(&table->list) : NULL, **found = NULL;
    if (listed != NULL) {
        *(char **)(void *)item = name.size > 0 ? memcpy(item + size, name.start, name.size) : item + size;
        found = tsearch(*listed = item, &table->tree, compare_names);
    }
    if (found != NULL && *found == item)
        return item;
    table->list.count -= listed != NULL;
    free(item);
    return found != NULL ? *found : NULL;
}

static const char *intern_text(bs_census *census, bs_span text)
{
    const char **item = intern(&census->texts, text, sizeof *item);
    return item != NULL ? *item : NULL;
}

void bs_census_free(bs_census *census)
{
    bs_census_table *tables[] = { &census->pools, &census->nodes, &census->places, &census->policies,
                                  &census->texts };
    for (size_t i = 0; i < BS_COUNT(tables); i++) {
        tdestroy(tables[i]->tree, free);
        free(tables[i]->list.items);
    }
    pthread_mutex_destroy(&census->lock);
}

bs_census_pool *bs_census_get_pool(bs_census *census, bs_span name)
{
    pthread_mutex_lock(&census->lock);
    bs_census_pool *pool = intern(&census->pools, name, sizeof *pool);
    pthread_mutex_unlock(&census->lock);
    return pool;
}

static bs_census_place *get_place(bs_census *census, const bs_dump_row *row, bs_output *key)
{
    bs_census_node *node = intern(&census->nodes, row->node, sizeof *node);
    bs_census_pool *pool = intern(&census->pools, row->pool, sizeof *pool);
    const char *volume = intern_text(census, row->volume);
    if (node == NULL || pool == NULL || volume == NULL)
        return NULL;
    bs_write_format(key, "%zu %zu %s%s%s", row->node.size, row->pool.size, node->name, pool->name, volume);
    bs_census_place *place =
        key->status == BS_OK ? intern(&census->places, bs_span_of((char *)key->data), sizeof *place) : NULL;
    if (place != NULL && place->node == NULL)
        *place = (bs_census_place){ place->key, node, pool, volume, .host = "" };
    if (place != NULL && place->sample_path == NULL && row->name.start != NULL &&
        (place->sample_path = intern_text(census, row->path)) == NULL)
        return NULL;
    return place;
}

bs_census_place *bs_census_get_place(bs_census *census, const bs_dump_row *row)
{
    bs_output key = { 0 };
    pthread_mutex_lock(&census->lock);
    bs_census_place *place = get_place(census, row, &key);
    pthread_mutex_unlock(&census->lock);
    bs_output_free(&key);
    return place;
}

/* Hadoop names a policy CODEC-DATA-PARITY-CELLk, with the codec in capitals. That may hold dashes too. */
static bs_status parse_policy(bs_census *census, bs_ec_policy *policy, bs_error *err)
{
    const char *name = policy->name, *end = name + strlen(name);
    int64_t numbers[3] = { 0 };
    bool is_valid = end > name && *--end == 'k';
    for (size_t i = BS_COUNT(numbers); is_valid && i-- > 0;) {
        const char *dash = memrchr(name, '-', (size_t)(end - name)), *next = dash != NULL ? dash + 1 : "";
        is_valid = bs_take_number(&next, false, &numbers[i]) && next == end && dash > name &&
                   numbers[i] <= INT32_MAX / 1024;
        end = dash;
    }
    bs_ec_policy parsed = { name, NULL, (int32_t)numbers[0], (int32_t)numbers[1],
                            (int32_t)numbers[2] * 1024 };
    char codec[BS_NAME_SIZE];
    if (!is_valid || !bs_erasure_policy_is_valid(&parsed) || end - name >= BS_NAME_SIZE)
        return bs_fail_hint(err, BS_INVALID,
                            "give a name such as RS-6-3-1024k; 'hdfs ec -listPolicies' shows them",
                            "'%s' is not the name of an erasure-coding policy", name);
    for (const char *letter = name; letter < end; letter++)
        codec[letter - name] = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
    parsed.codec = intern_text(census, (bs_span){ codec, (size_t)(end - name) });
    *policy = parsed;
    return parsed.codec != NULL ? BS_OK : bs_fail_memory(err);
}

bs_status bs_census_get_policy(bs_census *census, bs_span name, const bs_ec_policy **out, bs_error *err)
{
    pthread_mutex_lock(&census->lock);
    bs_ec_policy *policy = intern(&census->policies, name, sizeof *policy);
    bs_status status = policy == NULL          ? bs_fail_memory(err)
                       : policy->codec == NULL ? parse_policy(census, policy, err)
                                               : BS_OK;
    pthread_mutex_unlock(&census->lock);
    *out = policy;
    return status;
}

static bs_status add_entry(bs_census *census, const bs_census_entry *entry, bs_error *err)
{
    bs_census_place *place = entry->place;
    const char *host = intern_text(census, entry->host), *dump = intern_text(census, entry->dump);
    if (host == NULL || dump == NULL)
        return bs_fail_memory(err);
    if (place == NULL) {
        census->empty_dump = dump;
        return BS_OK;
    }
    census->first_dump_ms = BS_MIN(census->first_dump_ms, entry->dump_ms);
    census->last_dump_ms = BS_MAX(census->last_dump_ms, entry->dump_ms);
    if (strcmp(host, place->host) > 0) /* The threads may bring the entries in any order. */
        place->host = host;
    if (entry->is_whole && place->whole_dump != NULL)
        return memcmp(&place->totals, &entry->totals, sizeof place->totals) == 0
                   ? BS_OK
                   : bs_fail_hint(err, BS_CORRUPT, "leave out the older one",
                                  "%s and %s are different dumps of %s on the node %s", place->whole_dump,
                                  dump, place->volume, place->node->name);
    if (entry->is_whole)
        place->whole_dump = dump;
    bs_census_totals_add(&place->totals, &entry->totals);
    bs_census_totals_add(&place->pool->totals, &entry->totals);
    return BS_OK;
}

bs_status bs_census_add(bs_census *census, const bs_census_entry *entry, bs_error *err)
{
    pthread_mutex_lock(&census->lock);
    bs_status status = add_entry(census, entry, err);
    pthread_mutex_unlock(&census->lock);
    return status;
}

/* A record is a kind, the name of a dump, and for a place also what write_place() adds. */
enum {
    EMPTY_DUMP = 'e',
    PLACE_IN_WHOLE_DUMP = 'w',
    PLACE = 'p'
};

static void write_text(bs_output *out, const char *text)
{
    bs_write_text(out, text, strlen(text));
}

static bs_span read_text(bs_input *in)
{
    bs_span text = { 0 };
    text.start = bs_read_text(in, &text.size);
    return text;
}

static void write_place(const bs_census *census, const bs_census_place *place, bs_output *out)
{
    bs_write_u8(out, place->whole_dump != NULL ? PLACE_IN_WHOLE_DUMP : PLACE);
    write_text(out, place->whole_dump != NULL ? place->whole_dump : "");
    write_text(out, place->node->name);
    write_text(out, place->pool->name);
    write_text(out, place->volume);
    write_text(out, place->host);
    bs_write_vlong(out, census->last_dump_ms);
    bs_write_vlong(out, place->totals.replicas);
    bs_write_vlong(out, place->totals.bytes);
    bs_write_vlong(out, place->totals.newest_genstamp);
    bs_write_i64(out, (int64_t)place->totals.hash);
}

void bs_census_write(const bs_census *census, bs_output *out)
{
    if (census->empty_dump != NULL) {
        bs_write_u8(out, EMPTY_DUMP);
        write_text(out, census->empty_dump);
    }
    BS_EACH (void *, place, &census->places.list)
        write_place(census, *place, out);
}

static bs_status read_record(bs_census *census, bs_input *in, const char *path, bs_error *err)
{
    uint8_t kind = bs_read_u8(in);
    bs_census_entry entry = { .dump = read_text(in), .is_whole = kind == PLACE_IN_WHOLE_DUMP };
    bs_dump_row row = { 0 };
    if (kind == PLACE || kind == PLACE_IN_WHOLE_DUMP) {
        row.node = read_text(in);
        row.pool = read_text(in);
        row.volume = read_text(in);
        entry.host = read_text(in);
        entry.dump_ms = bs_read_vlong(in);
        entry.totals.replicas = bs_read_vlong(in);
        entry.totals.bytes = bs_read_vlong(in);
        entry.totals.newest_genstamp = bs_read_vlong(in);
        entry.totals.hash = (uint64_t)bs_read_i64(in);
    } else if (kind != EMPTY_DUMP) {
        bs_input_fail(in, BS_CORRUPT, "it is not a census from this release");
    }
    BS_TRY(bs_input_check(in, path, err));
    if (kind != EMPTY_DUMP && (entry.place = bs_census_get_place(census, &row)) == NULL)
        return bs_fail_memory(err);
    return bs_census_add(census, &entry, err);
}

bs_status bs_census_read(bs_census *census, const char *path, bs_error *err)
{
    char *data;
    size_t size;
    BS_TRY(bs_file_load(path, MAX_CENSUS_FILE, &data, &size, err));
    bs_input in = { .data = (uint8_t *)data, .size = size };
    bs_status status = BS_OK;
    while (status == BS_OK && in.position < in.size)
        status = read_record(census, &in, path, err);
    free(data);
    return status;
}

/* Whether `name` is `owner`, or `owner`, a colon and the volume. Slashes at the end do not count. */
static bool names_place(const char *name, const char *owner, const char *volume)
{
    size_t owner_size = strlen(owner), volume_size = strlen(volume);
    if (owner_size == 0 || strncmp(name, owner, owner_size) != 0)
        return false;
    const char *rest = name + owner_size;
    if (rest[0] == ':' && volume_size > 0 && strncmp(rest + 1, volume, volume_size) == 0)
        rest += 1 + volume_size;
    return rest[strspn(rest, "/")] == '\0';
}

bs_status bs_census_mark_removed(bs_census *census, const char *name, bs_error *err)
{
    bool is_found = false;
    BS_EACH (void *, item, &census->places.list) {
        bs_census_place *place = *item;
        if (names_place(name, place->node->name, place->volume) ||
            names_place(name, place->host, place->volume))
            is_found = place->is_removed = true;
    }
    return is_found
               ? BS_OK
               : bs_fail_hint(err, BS_NOT_FOUND,
                              "name a `node` or a `host` of the dumps, alone or with a colon and a `volume`",
                              "the dumps have no replica on %s", name);
}
