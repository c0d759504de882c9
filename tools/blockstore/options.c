#include "options.h"

#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bs_status accept_value(struct cli *cli, const char *name, bs_status parsed, int64_t value,
                              int64_t *out)
{
    if (parsed != BS_OK) {
        bs_error_prefix(&cli->err, "--%s", name);
        return parsed;
    }
    *out = value;
    return value >= 0 ? BS_OK : usage_error(cli, "--%s cannot be negative", name);
}

bs_status option_integer(struct cli *cli, const char *name, int64_t *out)
{
    const char *text = bs_call_option(cli->call, name);
    if (text == NULL)
        return BS_OK;
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0')
        return usage_error(cli, "--%s takes a whole number, not '%s'", name, text);
    return accept_value(cli, name, BS_OK, value, out);
}

bs_status option_bytes(struct cli *cli, const char *name, int64_t *out)
{
    const char *text = bs_call_option(cli->call, name);
    int64_t value = 0;
    bs_status parsed = text != NULL ? bs_parse_bytes(text, &value, &cli->err) : BS_OK;
    return text != NULL ? accept_value(cli, name, parsed, value, out) : BS_OK;
}

bs_status option_duration_ms(struct cli *cli, const char *name, int64_t *out)
{
    const char *text = bs_call_option(cli->call, name);
    int64_t value = 0;
    bs_status parsed = text != NULL ? bs_parse_duration_ms(text, 1000, &value, &cli->err) : BS_OK;
    return text != NULL ? accept_value(cli, name, parsed, value, out) : BS_OK;
}

static bs_status unknown_word(struct cli *cli, const char *option, const char *word, size_t length,
                              const char *const *names, size_t count)
{
    bs_output known = { 0 };
    for (size_t i = 0; i < count; i++)
        bs_write_format(&known, "%s%s", i > 0 ? ", " : "", names[i]);
    bs_error_set(&cli->err, BS_INVALID, 0, "--%s does not take '%.*s'", option, (int)length, word);
    bs_error_hint(&cli->err, "choose from %s",
                  known.status == BS_OK ? (char *)known.data : "those in the help");
    bs_output_free(&known);
    return BS_INVALID;
}

bs_status option_words(struct cli *cli, const char *option, const char *const *names, size_t count,
                       size_t *places, size_t *place_count)
{
    const char *text;
    unsigned seen = 0;
    *place_count = 0;
    for (size_t n = 0; (text = bs_call_option_at(cli->call, option, n)) != NULL; n++) {
        text += strspn(text, ", ");
        do {
            size_t length = strcspn(text, ", "), place = 0;
            while (place < count &&
                   (strlen(names[place]) != length || strncasecmp(names[place], text, length) != 0))
                place++;
            if (place == count)
                return unknown_word(cli, option, text, length, names, count);
            if (!(seen & 1U << place))
                places[(*place_count)++] = place;
            seen |= 1U << place;
            text += length + strspn(text + length, ", ");
        } while (*text != '\0');
    }
    return BS_OK;
}

bs_status option_values(struct cli *cli, const char *name, struct texts *out)
{
    size_t count = 0;
    while (bs_call_option_at(cli->call, name, count) != NULL)
        count++;
    *out = (struct texts){ calloc(count + 1, sizeof *out->items) };
    if (out->items == NULL)
        return out_of_memory(cli);
    for (; out->count < count; out->count++)
        out->items[out->count] = bs_call_option_at(cli->call, name, out->count);
    return BS_OK;
}
