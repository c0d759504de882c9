#include "write/reserve.h"

#include "base/file.h"
#include "conf/conf.h"
#include "conf/data_dirs.h"

#include <stdio.h>
#include <string.h>

#define BYTES_KEY "dfs.datanode.du.reserved"
#define PERCENT_KEY BYTES_KEY ".pct"
#define CALCULATOR_KEY BYTES_KEY ".calculator"
#define CALCULATOR_PREFIX                                                                                    \
    "org.apache.hadoop.hdfs.server.datanode.fsdataset.impl.ReservedSpaceCalculator$ReservedSpaceCalculator"

enum {
    KEY_SIZE = sizeof PERCENT_KEY + PATH_MAX + 16
};

static const struct calculator {
    const char *name;
    bool uses_bytes, uses_percent, takes_lesser;
} calculators[] = {
    { CALCULATOR_PREFIX "Absolute", true, false, false },
    { CALCULATOR_PREFIX "Percentage", false, true, false },
    { CALCULATOR_PREFIX "Conservative", true, true, false },
    { CALCULATOR_PREFIX "Aggressive", true, true, true },
};

/* In the order of bs_storage_type. */
static const char *const type_suffixes[] = { ".disk", ".disk", ".ssd", ".archive", ".ram_disk", ".nvdimm" };

static bs_status find_calculator(const bs_conf *conf, const struct calculator **out, bs_error *err)
{
    char *name;
    BS_TRY(bs_conf_get_trimmed(conf, CALCULATOR_KEY, calculators[0].name, &name, err));
    *out = NULL;
    for (size_t i = 0; i < BS_COUNT(calculators); i++)
        if (strcmp(name, calculators[i].name) == 0)
            *out = &calculators[i];
    bs_status status = *out != NULL
                           ? BS_OK
                           : bs_fail_hint(err, BS_INVALID,
                                          "give " CALCULATOR_PREFIX " followed by Absolute, Percentage, "
                                          "Conservative or Aggressive",
                                          "'%.300s' is not one of Hadoop's calculators", name);
    free(name);
    bs_conf_blame(conf, CALCULATOR_KEY, status, err);
    return status;
}

static bool is_set(const bs_conf *conf, const char *base, const char *directory, const char *suffix,
                   char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%s%s%s%s", base, directory[0] != '\0' ? "." : "", directory, suffix);
    return bs_conf_get_raw(conf, key) != NULL;
}

static bool is_set_for(const bs_conf *conf, const char *base, const char *directory, bs_storage_type type,
                       char key[KEY_SIZE])
{
    return is_set(conf, base, directory, type_suffixes[type], key) || is_set(conf, base, directory, "", key);
}

/* A key names a directory as dfs.datanode.data.dir does, which may be by way of a link. */
static bool is_set_for_link(const bs_conf *conf, const bs_strings *directories, const char *base,
                            const char *path, bs_storage_type type, char key[KEY_SIZE])
{
    char resolved[PATH_MAX];
    if (bs_strings_contain(directories, path)) /* Then no other disk need be touched. */
        return false;
    BS_EACH (char *const, directory, directories)
        if (is_set_for(conf, base, *directory, type, key) &&
            bs_path_absolute(*directory, resolved, NULL) == BS_OK && strcmp(resolved, path) == 0)
            return true;
    return false;
}

/* Uses the first key that is set: for the directory and type, the directory, the type, or all volumes. */
static bs_status read_amount(const bs_conf *conf, const bs_strings *directories, const char *base,
                             const char *path, bs_storage_type type, int64_t *out, bs_error *err)
{
    char key[KEY_SIZE];
    if (!is_set_for(conf, base, path, type, key) &&
        !is_set_for_link(conf, directories, base, path, type, key))
        is_set_for(conf, base, "", type, key);
    BS_TRY(bs_conf_get_bytes(conf, key, 0, out, err));
    bool is_percent = strcmp(base, PERCENT_KEY) == 0;
    if (*out >= 0 && (!is_percent || *out <= 100))
        return BS_OK;
    return bs_conf_blame(
        conf, key, bs_fail(err, BS_INVALID, is_percent ? "it takes 0 to 100" : "it cannot be negative"), err);
}

bs_status bs_reserve_read(const bs_conf *conf, const char *path, bs_storage_type type, bs_reserve *out,
                          bs_error *err)
{
    const struct calculator *calculator;
    bs_data_dirs configured;
    BS_TRY(find_calculator(conf, &calculator, err));
    *out = (bs_reserve){ .takes_lesser = calculator->takes_lesser };
    /* A volume can be owned by name, whatever else is wrong with that list. */
    bs_status status =
        bs_data_dirs_read(conf, &configured, NULL) == BS_NO_MEMORY ? bs_fail_memory(err) : BS_OK;
    if (status == BS_OK && calculator->uses_bytes)
        status = read_amount(conf, &configured.paths, BYTES_KEY, path, type, &out->bytes, err);
    if (status == BS_OK && calculator->uses_percent)
        status = read_amount(conf, &configured.paths, PERCENT_KEY, path, type, &out->percent, err);
    bs_strings_clear(&configured.paths);
    return status;
}

int64_t bs_reserve_bytes(const bs_reserve *reserve, int64_t capacity_bytes)
{
    int64_t share = capacity_bytes / 100 * reserve->percent + capacity_bytes % 100 * reserve->percent / 100;
    return reserve->takes_lesser ? BS_MIN(share, reserve->bytes) : BS_MAX(share, reserve->bytes);
}
