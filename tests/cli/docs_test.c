/* Runs the commands that the manual shows, and compares their output with the manual's. Also checks the
 * manual's code, options and links.
 *
 * Each page starts with a copy of tests/data/sample at /data/1, and with tests/data/cluster as `cluster`. A
 * line "<!-- first: COMMAND -->" runs a command that the page does not show. A `console` block shows stdout
 * as a pipe gets it. After a line "<!-- terminal -->", it shows what a terminal of 80 columns gets. */
#include "kit/kit.h"

#include <ctype.h>
#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#define IN_PIPE "bash -o pipefail typed"
/* The last step removes the progress line, which a terminal would have erased. */
#define ON_TERMINAL                                                                                          \
    "env -u COLUMNS NO_COLOR=1 TERM=xterm script -qec 'stty cols 80 -onlcr; " IN_PIPE "' /dev/null "         \
    "< /dev/null | sed 's/.*\\r\\x1b\\[K//'"

/* The manual's /data is in the test's directory. */
static run_result run_shown(const char *command, size_t length, const char *shell)
{
    write_file("command", command, length);
    return run("sed \"s|/data/|$PWD/data/|g\" command > typed && %s | sed \"s|$PWD/data/|/data/|g\"", shell);
}

static glob_t find_pages(void)
{
    glob_t pages;
    ck_assert_int_eq(glob(source_path("README.md"), 0, NULL, &pages), 0);
    ck_assert_int_eq(glob(source_path("docs/*.md"), GLOB_APPEND, NULL, &pages), 0);
    return pages;
}

static const char *next_line(const char *line)
{
    return line + strcspn(line, "\n") + 1;
}

static bool starts(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

/* Gives the line after the block. */
static const char *run_block(const char *page, const char *line, const char *shell, int *commands)
{
    while (starts(line, "$ ")) {
        const char *shown = next_line(line), *end = shown;
        while (!starts(end, "$ ") && !starts(end, "```"))
            end = next_line(end);
        run_result result = run_shown(line + 2, (size_t)(shown - line - 2), shell);
        ck_assert_msg(result.status < 2 && strcmp(result.out, format("%.*s", (int)(end - shown), shown)) == 0,
                      "%s: %.*s exited with %d: %s%s", page, (int)(shown - line), line, result.status,
                      result.out, result.err);
        ++*commands;
        line = end;
    }
    return line;
}

static int run_page(const char *page)
{
    int commands = 0;
    run_ok("rm -rf data index && mkdir data && cp -R %s data/1", source_path("tests/data/sample"));
    run_ok("find data -type f -exec touch -d 2026-12-31T17:38:43Z {} +");
    const char *shell = IN_PIPE;
    for (const char *line = read_file(page, NULL); *line != '\0'; line = next_line(line)) {
        const char *scene = "<!-- first: ";
        if (starts(line, scene)) {
            size_t length = strcspn(line, "\n") - strlen(scene) - strlen("-->");
            ck_assert_int_eq(run_shown(line + strlen(scene), length, IN_PIPE).status, 0);
        } else if (starts(line, "<!-- terminal -->\n")) {
            shell = ON_TERMINAL;
        } else if (starts(line, "```console\n")) {
            line = run_block(page, next_line(line), shell, &commands);
            shell = IN_PIPE;
        }
    }
    return commands;
}

TEST(each_command_in_the_manual_prints_what_it_shows)
{
    require(NEED_NATIVE); /* One page compiles a plugin with `cc`. */
    run_ok("ln -s %s %s %s .", source_path("include"), source_path("docs"),
           source_path("tests/data/cluster"));
    glob_t pages = find_pages();
    int commands = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        commands += run_page(pages.gl_pathv[i]);
    globfree(&pages);
    ck_assert_int_gt(commands, 10);
}

/* What the manual's fragments of C use without declaring it. */
static const char surroundings[] =
    "#include <blockstore/blockstore.h>\n"
    "bs_error err; bs_status status; bs_conf *conf; bs_factories *factories; bs_factory pooled; bs_store "
    "*store;\n"
    "bs_input in; bs_output out, text, key; bs_block block; bs_sequence_reader *reader; bs_sequence_record "
    "record;\n"
    "int64_t id, other, deleted; const char *directory, *const *paths; size_t count;\n"
    "void write_log(void *payload, bs_log_level level, const char *message);\n";

static const struct {
    const char *page, *declarations;
} pages_with_code[] = {
    { "writables.md", "bs_sequence_writer *writer; bs_output value;" },
    { "embedding.md", "#include <stdio.h>\nbs_writer *writer; bs_writable value;" },
    { "daemon.md", "" },
    { "watching.md", "#include <poll.h>\nbool stopping; void log_error(bs_error *), log_finding(void *, "
                     "const bs_finding *);" },
};

/* A fragment that begins with a definition stands by itself, and any other is the body of a function. */
TEST_EACH(the_code_in_the_manual_compiles, COUNT(pages_with_code))
{
    ck_assert_str_eq(run_ok("grep -l '^```c$' %s/*.md | wc -l", source_path("docs")),
                     format("%d\n", COUNT(pages_with_code)));
    write_text("page.c", format("%s%s\n", surroundings, pages_with_code[row].declarations));
    run_ok("awk '/^```c$/ { getline; inside = 1; body = !/^(typedef|static|#)/; "
           "print body ? \"void f\" NR \"(void) {\" : \"#undef main\\n#define main main\" NR } "
           "inside && /^```$/ { inside = 0; if (body) print \"}\" } inside' %s/%s >> page.c && "
           "cc -std=c11 -Werror -fsyntax-only -I%s page.c",
           source_path("docs"), pages_with_code[row].page, source_path("include"));
}

TEST(each_command_is_in_the_manual_and_has_help_with_examples)
{
    const char *manual = read_file(source_path("docs/commands.md"), NULL);
    char *names = run_ok("blockstore --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]\\+\\) .*/\\1/p'");
    ASSERT_CONTAINS(names, "verify");
    for (char *rest, *name = strtok_r(names, "\n", &rest); name != NULL; name = strtok_r(NULL, "\n", &rest)) {
        ASSERT_CONTAINS(manual, format("`%s ", name));
        ASSERT_CONTAINS(run_ok("blockstore %s --help", name), "Example");
    }
}

/* No test runs the steps of the runbooks, which need a cluster. This at least finds an option that is gone.
 */
TEST(each_option_in_the_manual_is_in_the_help_of_its_command)
{
    char *uses = run_ok("cd %s && grep -ohE '(^|[ `])blockstore [a-z]+ [^`|;>]*' README.md docs/*.md | "
                        "awk '{ for (i = 3; i <= NF; i++) if ($i ~ /^--[a-z-]+$/) print $2, $i }' | sort -u",
                        source_path(""));
    ASSERT_CONTAINS(uses, "repair --apply\n");
    const char *common = run_ok("blockstore --help");
    for (char *rest, *command = strtok_r(uses, " ", &rest); command; command = strtok_r(NULL, " ", &rest)) {
        const char *option = strtok_r(NULL, "\n", &rest), *entry = format("\n  %s ", option);
        ck_assert_msg(strstr(common, entry) || strstr(run_ok("blockstore %s --help", command), entry),
                      "blockstore %s has no option %s", command, option);
    }
}

/* A heading's anchor is its text in lower case, with hyphens for spaces, and without punctuation. */
static bool has_anchor(const char *page, const char *wanted)
{
    bool in_code = false;
    for (const char *line = read_file(page, NULL); *line != '\0'; line = next_line(line)) {
        in_code ^= starts(line, "```");
        if (in_code || *line != '#')
            continue;
        char *anchor = format("%.*s", (int)strcspn(line, "\n"), line), *end = anchor;
        for (const char *at = line + strspn(line, "# "); *at != '\n'; at++)
            if (isalnum((unsigned char)*at) || strchr(" -_", *at) != NULL)
                *end++ = (char)(*at == ' ' ? '-' : tolower((unsigned char)*at));
        *end = '\0';
        if (strcmp(anchor, wanted) == 0)
            return true;
    }
    return false;
}

static bool link_resolves(const char *page, const char *link)
{
    int length = (int)strcspn(link, "#");
    const char *file = length == 0 ? page : format("%s/%.*s", dirname(format("%s", page)), length, link);
    return access(file, F_OK) == 0 && (link[length] == '\0' || has_anchor(file, link + length + 1));
}

TEST(each_link_in_the_manual_leads_to_a_file_and_a_heading)
{
    glob_t pages = find_pages();
    const char *broken = "";
    int count = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *page = pages.gl_pathv[i];
        /* Both [text](LINK) and [label]: LINK, outside code, and unless LINK is a URL. */
        char *links =
            run("sed '/^ *```./,/^ *```$/d' %s | grep -oP '\\]\\(\\K[^):]+(?=\\))|^\\[\\w+\\]: \\K[^:]+$'",
                page)
                .out;
        for (char *rest, *link = strtok_r(links, "\n", &rest); link; link = strtok_r(NULL, "\n", &rest)) {
            count++;
            if (!link_resolves(page, link))
                broken = format("%s%s: %s\n", broken, strrchr(page, '/') + 1, link);
        }
    }
    globfree(&pages);
    ck_assert_msg(*broken == '\0', "broken links:\n%s", broken);
    ck_assert_int_gt(count, 100);
}
