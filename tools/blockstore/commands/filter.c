#include "commands/filter.h"

#include "output/fields.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef bs_status bound_parser(const char *text, int64_t *out, bs_error *err);

static bs_status option_bits(struct cli *cli, const char *option, const char *const *names, size_t count,
                             unsigned *out)
{
    size_t places[32], place_count;
    TRY(option_words(cli, option, names, count, places, &place_count));
    *out = place_count > 0 ? 0 : ~0U;
    for (size_t i = 0; i < place_count; i++)
        *out |= 1U << places[i];
    return BS_OK;
}

static bs_status parse_id(const char *text, int64_t *out, bs_error *err)
{
    bs_block_ref block;
    TRY(bs_block_ref_parse(text, &block, err));
    *out = block.id;
    return BS_OK;
}

static bs_status parse_genstamp(const char *text, int64_t *out, bs_error *err)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0' && end != text
               ? BS_OK
               : bs_error_set(err, BS_INVALID, 0, "'%s' is not a number", text);
}

/* N, N..M, N.. or ..M */
static bs_status option_range(struct cli *cli, const char *option, bound_parser *parse, struct range *out)
{
    *out = (struct range){ INT64_MIN, INT64_MAX };
    const char *text = bs_call_option(cli->call, option);
    if (text == NULL)
        return BS_OK;
    const char *dots = strstr(text, ".."), *last = dots != NULL ? dots + 2 : text;
    char first[512];
    snprintf(first, sizeof first, "%.*s", (int)(dots != NULL ? (size_t)(dots - text) : strlen(text)), text);
    if ((dots != text && parse(first, &out->min, &cli->err) != BS_OK) ||
        (*last != '\0' && parse(last, &out->max, &cli->err) != BS_OK)) {
        bs_error_prefix(&cli->err, "--%s takes N, N..M, N.. or ..M", option);
        return BS_INVALID;
    }
    return out->min <= out->max ? BS_OK : usage_error(cli, "--%s %s ends before it begins", option, text);
}

/* One block may name its pool, and may be a group. */
static void widen_block(const char *text, struct filter *filter)
{
    int64_t group;
    int index;
    if (text == NULL || bs_block_ref_parse(text, &filter->block, NULL) != BS_OK)
        return;
    if (filter->pool == NULL && filter->block.pool[0] != '\0')
        filter->pool = filter->block.pool;
    if (bs_block_group(filter->block.id, &group, &index) && index == 0)
        filter->id.max += BS_GROUP_SIZE - 1;
}

bs_status filter_read(struct cli *cli, struct filter *out)
{
    const char *states[BS_STATE_TEMPORARY + 1], *verdicts[BS_VERDICT_UNREADABLE + 1] = { "none" };
    for (size_t i = 0; i < COUNT(states); i++)
        states[i] = bs_state_name((bs_state)i);
    for (size_t i = 1; i < COUNT(verdicts); i++)
        verdicts[i] = bs_verdict_name((bs_verdict)i);

    *out = (struct filter){ .pool = bs_call_option(cli->call, "pool"),
                            .needs_genstamp = bs_call_flag(cli->call, "genstamp") };
    TRY(option_bits(cli, "state", states, COUNT(states), &out->states));
    TRY(option_bits(cli, "verdict", verdicts, COUNT(verdicts), &out->verdicts));
    TRY(option_range(cli, "id", parse_id, &out->id));
    TRY(option_range(cli, "genstamp", parse_genstamp, &out->genstamp));
    TRY(option_range(cli, "length", bs_parse_bytes, &out->length));
    widen_block(bs_call_option(cli->call, "id"), out);

    int64_t older_ms = -1, newer_ms = -1, modified_ms = -1, now = now_ms();
    TRY(option_duration_ms(cli, "older-than", &older_ms));
    TRY(option_duration_ms(cli, "newer-than", &newer_ms));
    TRY(option_duration_ms(cli, "modified-before", &modified_ms));
    out->modified_ms =
        modified_ms < 0 ? (struct range){ INT64_MIN, INT64_MAX } : (struct range){ 1, now - modified_ms };
    out->now_ms = now;
    out->verified_ms.min = newer_ms < 0 ? 0 : newer_ms < now ? now - newer_ms : 1;
    out->verified_ms.max = older_ms < 0 ? INT64_MAX : older_ms < now ? now - older_ms : 0;
    return BS_OK;
}

static bool holds(struct range range, int64_t value)
{
    return value >= range.min && value <= range.max;
}

bool filter_passes(const struct filter *filter, const bs_replica *replica)
{
    const char *pool = replica->place->pool;
    /* A time in the future is from a clock that was wrong, and counts as never. */
    int64_t verified_ms =
        replica->verified_ms <= filter->now_ms || replica->verified_ms <= now_ms() ? replica->verified_ms : 0;
    return (filter->states & 1U << replica->state) && (filter->verdicts & 1U << replica->verdict) &&
           holds(filter->length, replica->block->length) && holds(filter->verified_ms, verified_ms) &&
           holds(filter->modified_ms, replica->modified_ms) &&
           holds(filter->genstamp, replica->block->genstamp) &&
           (!filter->needs_genstamp || has_genstamp(replica)) &&
           (filter->pool == NULL || (pool != NULL && strcmp(pool, filter->pool) == 0));
}
