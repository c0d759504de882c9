#include "finding_groups.h"

#include "messages.h"
#include "write_finding.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_FINDINGS_SHOWN = 3,
    LINE_SIZE = 160,
};

static bool is_same_text(const char *left, const char *right)
{
    return left == right || (left != NULL && right != NULL && strcmp(left, right) == 0);
}

/* NULL if there is no room for another. */
static struct finding_group *find_or_add_group(struct finding_groups *groups, struct finding_kind kind)
{
    for (struct finding_group *group = groups->items; group < groups->items + groups->count; group++)
        if (is_same_text(group->problem, kind.problem) && is_same_text(group->label, kind.label))
            return group;
    if (groups->count == MAX_GROUPS)
        return NULL;
    groups->items[groups->count] = (struct finding_group){ kind.label, kind.problem };
    return &groups->items[groups->count++];
}

static bool has_path_or_number(const char *word, size_t size)
{
    return strcspn(word, "/0123456789") < size;
}

static bool has_block_name_only(const char *word, size_t size)
{
    return memchr(word, '/', size) == NULL &&
           memmem(word, size, BS_BLOCK_PREFIX, strlen(BS_BLOCK_PREFIX)) != NULL;
}

/* Never 0. */
static uint64_t hash_words(const char *text, bool (*is_skipped)(const char *word, size_t size))
{
    uint64_t hash = 0;
    for (size_t size; *(text += strspn(text, " ")) != '\0'; text += size) {
        size = strcspn(text, " ");
        for (size_t i = is_skipped(text, size) ? size : 0; i < size; i++)
            hash = hash * 31 + (unsigned char)text[i];
    }
    return hash << 1 | 1;
}

/* False if the group has had this wording already, or has no room for it. */
static bool add_wording(struct finding_group *group, const char *advice)
{
    uint64_t hash = hash_words(advice, has_path_or_number);
    for (size_t i = 0; i < MAX_WORDINGS && group->wordings[i] != hash; i++)
        if (group->wordings[i] == 0) {
            group->wordings[i] = hash;
            return true;
        }
    return false;
}

enum showing group_finding(struct finding_groups *groups, const struct output *out, struct finding_kind kind,
                           const char *advice)
{
    bool is_on_terminal = groups->is_on_stderr ? isatty(STDERR_FILENO) : is_on_screen(out);
    struct finding_group *group = is_on_terminal ? find_or_add_group(groups, kind) : NULL;
    if (group == NULL)
        return SHOW_ALL;
    if (!add_wording(group, advice) && group->shown >= kind.most_shown)
        return group->left_out++ == 0 ? LEAVE_OUT_FIRST : LEAVE_OUT;
    uint64_t last_advice = group->last_advice;
    group->last_advice = hash_words(advice, has_block_name_only);
    group->shown++;
    return group->last_advice == last_advice ? SHOW_WITHOUT_ADVICE : SHOW_ALL;
}

static void write_about_kind(const struct finding_groups *groups, struct output *out, const char *label,
                             const char *problem, const char *text)
{
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%s%s%s: %s", label != NULL ? label : "", label != NULL ? ": " : "", problem,
             text);
    if (groups->is_on_stderr)
        warn("%s", line);
    else
        output_line(out, "%s", line);
}

bool write_grouped_finding(struct finding_groups *groups, struct output *out, const bs_finding *finding)
{
    /* There are few volumes, and each needs its own remedy. */
    bool is_of_volume =
        !finding->has_id && (finding->volume == NULL || strcmp(finding->path, finding->volume) == 0);
    struct finding_kind kind = { groups->is_on_stderr ? NULL : severity_name(finding->is_warning),
                                 bs_problem_name(finding->problem),
                                 is_of_volume ? INT64_MAX : MOST_FINDINGS_SHOWN };
    enum showing showing = group_finding(groups, out, kind, finding->advice);
    if (showing == LEAVE_OUT_FIRST)
        write_about_kind(groups, out, kind.label, kind.problem, "there are more; their number will follow");
    if (showing >= LEAVE_OUT_FIRST)
        return false;

    bs_finding shown = *finding;
    shown.advice = showing == SHOW_ALL ? finding->advice : NULL;
    if (groups->is_on_stderr)
        warn("%s: %s: %s%s%s", kind.problem, shown.path, shown.detail, shown.advice != NULL ? ". " : "",
             shown.advice != NULL ? shown.advice : "");
    else
        write_finding(out, &shown);
    return true;
}

void write_left_out_counts(struct finding_groups *groups, struct output *out, const char *hint)
{
    bool has_any = false;
    for (struct finding_group *group = groups->items; group < groups->items + groups->count; group++) {
        char counts[LINE_SIZE / 2];
        snprintf(counts, sizeof counts, "%" PRId64 " more, %" PRId64 " in all", group->left_out,
                 group->shown + group->left_out);
        if (group->left_out > 0)
            write_about_kind(groups, out, group->label, group->problem, counts);
        has_any |= group->left_out > 0;
        group->shown = group->left_out = 0;
    }
    if (has_any && groups->is_on_stderr)
        print_hint("to see them all, add '2>&1 | less'");
    else if (has_any && hint != NULL)
        output_line(out, "hint: %s", hint);
}
