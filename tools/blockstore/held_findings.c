#include "held_findings.h"

#include "output/progress.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_HELD = 100000,
    MIN_WAIT_MS = 2000,
    WAIT_FACTOR = 10, /* So that look-ups take about a tenth of a job's time at most. */
};

struct held_finding {
    struct held_finding *next;
    bs_finding finding;
    char text[]; /* Its strings. */
};

bs_status held_findings_open(struct cli *cli, struct held_findings *out)
{
    *out = (struct held_findings){ 0 };
    return image_fields_open(cli, &out->fields);
}

void held_findings_close(struct held_findings *held)
{
    image_fields_close(&held->fields);
}

static void write_with_files(struct cli *cli, const bs_finding *finding, const bs_image_match *match)
{
    struct output *out = &cli->out;
    progress_clear();
    if (!write_grouped_finding(&cli->groups, out, finding))
        return;
    for (enum image_field field = 0; field < IMAGE_FIELDS && out->format != FORMAT_TABLE; field++)
        write_image_field(out, field, match);
    if (out->format != FORMAT_TABLE || match == NULL)
        return;
    for (size_t i = 0; i < match->path_count; i++)
        output_line(out, "    file: %s (%s)", match->paths[i], match->owner);
    if (match->path_count == 0)
        output_line(out, "    file: %s",
                    match->in_image == BS_IMAGE_NEWER ? "newer than the image" : "none in the image");
}

/* NULL when memory is out. */
static struct held_finding *copy_of(bs_finding finding)
{
    const char **strings[] = { &finding.path, &finding.detail, &finding.advice,
                               &finding.name, &finding.pool,   &finding.volume };
    size_t size = 0;
    for (size_t i = 0; i < COUNT(strings); i++)
        size += *strings[i] != NULL ? strlen(*strings[i]) + 1 : 0;
    struct held_finding *copy = malloc(sizeof *copy + size);
    if (copy == NULL)
        return NULL;
    char *next = copy->text;
    for (const char ***string = strings; string < strings + COUNT(strings); string++) {
        const char *original = **string;
        **string = original != NULL ? next : NULL;
        next = original != NULL ? stpcpy(next, original) + 1 : next;
    }
    copy->next = NULL;
    copy->finding = finding;
    return copy;
}

void held_findings_add(struct held_findings *held, const bs_finding *finding)
{
    struct held_finding *copy = finding->has_id ? copy_of(*finding) : NULL;
    if (copy == NULL) {
        write_with_files(held->fields.cli, finding, NULL);
        output_flush(&held->fields.cli->out, NULL);
        return;
    }
    if (held->count++ == 0)
        held->since_ms = now_ms();
    *(held->first == NULL ? &held->first : &held->last->next) = copy;
    held->last = copy;
    if (held->count == MAX_HELD)
        held_findings_write(held);
}

void held_findings_write_if_due(struct held_findings *held)
{
    int64_t waited_ms = now_ms() - held->since_ms;
    if (waited_ms >= MIN_WAIT_MS && waited_ms >= WAIT_FACTOR * held->look_up_ms)
        held_findings_write(held);
}

/* The pool is chosen by the findings' own volumes, which may be untracked. */
static bs_status look_up(struct held_findings *held)
{
    const char *volumes[BS_MAX_VOLUMES];
    size_t count = 0;
    for (const struct held_finding *next = held->first; next != NULL; next = next->next) {
        size_t known = 0;
        while (known < count && strcmp(volumes[known], next->finding.volume) != 0)
            known++;
        if (known == count && count < COUNT(volumes))
            volumes[count++] = next->finding.volume;
        TRY(image_fields_add(&held->fields, next->finding.id));
    }
    bs_status status = image_fields_choose_pool(&held->fields, volumes, count);
    if (status == BS_INVALID) /* These volumes hold only other pools, though the rest of the job's do not. */
        held->fields.pool[0] = '\0';
    return status == BS_OK || status == BS_INVALID ? image_fields_find(&held->fields) : status;
}

void held_findings_write(struct held_findings *held)
{
    struct cli *cli = held->fields.cli;
    if (held->first == NULL)
        return;
    bs_error job_error = cli->err;
    int64_t began_ms = now_ms();
    bs_status status = look_up(held);
    held->look_up_ms = now_ms() - began_ms;
    for (struct held_finding *next; (next = held->first) != NULL; free(next)) {
        const bs_finding *finding = &next->finding;
        const bs_image_match *match = NULL;
        if (status == BS_OK)
            status = image_fields_get(&held->fields, finding->pool, finding->id, finding->genstamp, &match);
        write_with_files(cli, finding, match);
        held->first = next->next;
    }
    held->count = 0;
    output_flush(&cli->out, NULL);
    if (status != BS_OK)
        report_error(cli, status, &cli->err);
    cli->err = job_error;
}
