#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_SHOWN = 10 /* Of each problem, on a terminal. */
};

static struct member text_member(const char *name, const char *text)
{
    return (struct member){ name, text, .is_null = text == NULL };
}

static void write_replicas(struct output *out, const bs_audit_finding *finding)
{
    output_list_start(out);
    for (size_t i = 0; i < finding->replica_count; i++) {
        const bs_audit_replica *replica = &finding->replicas[i];
        const struct member members[] = {
            { "id", .number = replica->id },
            text_member("node", replica->node),
            text_member("host", replica->host),
            text_member("volume", replica->volume),
            text_member("path", replica->path),
            text_member("state", bs_state_name(replica->state)),
            { "genstamp", .number = replica->genstamp, .is_null = replica->genstamp < 0 },
            { "length", .number = replica->length },
            text_member("verdict", bs_verdict_name(replica->verdict)),
            text_member("digest", replica->digest),
            text_member("fault", bs_audit_problem_name(replica->fault)),
        };
        output_list_object(out, members, COUNT(members));
    }
    output_list_end(out);
}

/* The hosts of the replicas with a fault or, if none has one, of all. An unknown host is given by its node.
 */
static void write_hosts(struct output *out, const bs_audit_finding *finding)
{
    bool any_fault = false;
    for (size_t i = 0; i < finding->replica_count; i++)
        any_fault |= finding->replicas[i].fault != BS_AUDIT_NONE;
    output_list_start(out);
    const char *previous = "";
    for (size_t i = 0; i < finding->replica_count; i++) {
        const bs_audit_replica *replica = &finding->replicas[i];
        const char *host = replica->host != NULL ? replica->host : replica->node;
        if ((!any_fault || replica->fault != BS_AUDIT_NONE) && strcmp(host, previous) != 0)
            output_list_text(out, previous = host);
    }
    output_list_end(out);
}

static void start_findings(struct output *out)
{
    static const char *const for_people[] = {
        "problem", "name", "sound", "wanted", "bytes", "hosts", "files"
    };
    static const char *const all[] = { "problem", "pool",   "id",    "name",  "genstamp", "policy",  "copies",
                                       "sound",   "wanted", "bytes", "hosts", "files",    "replicas" };
    bool is_table = out->format == FORMAT_TABLE;
    output_start(out, is_table ? for_people : all, is_table ? COUNT(for_people) : COUNT(all));
    output_prefer(out, "sound wanted bytes");
}

static bs_status write_finding(void *payload, const bs_audit_finding *finding, bs_error *err)
{
    struct cli *cli = payload;
    struct output *out = &cli->out;
    bool is_of_block = finding->problem != BS_AUDIT_FOREIGN_POOL;
    char buffer[BS_BLOCK_NAME_SIZE];
    const char *name = is_of_block ? bs_block_data_name(finding->id, buffer) : NULL;
    if (cli->exit_status == EXIT_FINE)
        start_findings(out);
    raise_exit(cli, EXIT_FINDING);
    struct finding_kind kind = { NULL, bs_audit_problem_name(finding->problem), MOST_SHOWN };
    if (group_finding(&cli->groups, out, kind, "") >= LEAVE_OUT_FIRST)
        return BS_OK;

    output_word(out, kind.problem);
    if (out->format == FORMAT_TABLE) {
        output_text(out, is_of_block ? name : finding->pool);
    } else {
        output_text(out, finding->pool);
        output_integer_if(out, is_of_block, finding->id);
        output_word(out, name);
        output_integer_if(out, is_of_block && finding->genstamp >= 0, finding->genstamp);
        output_text(out, finding->policy);
        output_integer(out, finding->copies);
    }
    output_integer_if(out, is_of_block, finding->sound);
    output_integer_if(out, is_of_block && finding->wanted >= 0, finding->wanted);
    output_size(out, finding->bytes);
    write_hosts(out, finding);
    if (finding->files != NULL)
        output_texts(out, finding->files, finding->file_count);
    else
        output_null(out);
    if (out->format != FORMAT_TABLE)
        write_replicas(out, finding);
    return output_has_failed(out) ? output_flush(out, err) : BS_OK;
}

/* tools/cluster/audit.py adds up these lines of all parts. */
static void print_count(const char *indent, const char *label, int64_t count)
{
    char digits[SHORT_TEXT_SIZE], grouped[SHORT_TEXT_SIZE] = "", *end = grouped;
    for (int i = 0, size = snprintf(digits, sizeof digits, "%" PRId64, count); i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    fprintf(stderr, "%s%-*s%14s\n", indent, 26 - (int)strlen(indent), label, grouped);
}

static void print_summary(const bs_audit_summary *summary)
{
    print_count("", "nodes", summary->nodes);
    print_count("", "replicas", summary->replicas);
    print_count("", "replicated blocks", summary->replicated_blocks);
    print_count("  ", "of unknown replication", summary->of_unknown_replication);
    print_count("", "striped groups", summary->groups);
    print_count("  ", "of unknown policy", summary->of_unknown_policy);
    print_count("  ", "with parity checked", summary->parity_checked);
    print_count("", "being written", summary->being_written);
    if (summary->newer_than_dumps > 0)
        print_count("", "newer than the dumps", summary->newer_than_dumps);
    int64_t findings = 0;
    for (size_t i = 0; i < COUNT(summary->findings); i++)
        findings += summary->findings[i];
    print_count("", "findings", findings);
    for (size_t i = 0; i < COUNT(summary->findings); i++)
        if (summary->findings[i] > 0)
            print_count("  ", bs_audit_problem_name((bs_audit_problem)i), summary->findings[i]);
}

/* Sends the findings where the Spark job would put them. */
static bs_status redirect_output(struct cli *cli, const char *directory)
{
    char path[BS_PATH_SIZE + SHORT_TEXT_SIZE];
    snprintf(path, sizeof path, "%s/part-00000", directory);
    if (mkdir(directory, 0777) != 0)
        return errno == EEXIST ? bs_error_set(&cli->err, BS_IO, 0, "%s already exists", directory)
                               : bs_error_set(&cli->err, BS_IO, errno, "cannot make %s", directory);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bs_status status = fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0
                           ? BS_OK
                           : bs_error_set(&cli->err, BS_IO, errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    cli->out.format = cli->out.format == FORMAT_TABLE ? FORMAT_JSON : cli->out.format;
    return status;
}

static bs_status report(struct cli *cli, const bs_audit_options *options)
{
    bs_audit *audit;
    const bs_audit_summary *summary;
    const char *directory = bs_call_option(cli->call, "output");
    TRY(bs_audit_open(options, &audit, &cli->err));
    bs_status status = directory != NULL ? redirect_output(cli, directory) : BS_OK;
    if (status == BS_OK)
        status = bs_audit_run(audit, write_finding, cli, &summary, &cli->err);
    if (status == BS_OK && cli->exit_status == EXIT_FINE && cli->out.format == FORMAT_CSV)
        start_findings(&cli->out);
    write_left_out_counts(&cli->groups, &cli->out, "to see them all, add '| less' or --json");
    if (cli->exit_status == EXIT_FINDING && is_on_screen(&cli->out))
        output_line(&cli->out, "hint: on those hosts, 'blockstore show NAME' describes the copy; --json "
                               "lists every copy of each block");
    if (status == BS_OK)
        status = output_flush(&cli->out, &cli->err);
    if (status == BS_OK && !cli->quiet)
        print_summary(summary);
    if (status == BS_OK && options->image == NULL && options->fsck_count == 0)
        note(cli, "with no --image or --fsck, the audit cannot find the blocks that no node holds");
    bs_audit_close(audit);
    return status;
}

static bs_status read_part(struct cli *cli, bs_audit_options *options)
{
    int64_t part = 0, parts = 0;
    TRY(option_integer(cli, "part", &part));
    TRY(option_integer(cli, "parts", &parts));
    if (part > UINT32_MAX || parts > UINT32_MAX)
        return usage_error(cli, "--part and --parts take at most %" PRIu32, UINT32_MAX);
    options->part = (uint32_t)part;
    options->part_count = (uint32_t)parts;
    options->census_file = bs_call_option(cli->call, "census");
    return BS_OK;
}

static void name_stdin(const struct texts *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (strcmp(inputs->items[i], "-") == 0)
            inputs->items[i] = "/dev/stdin";
}

/* What the options point to. */
struct inputs {
    struct texts dumps, fsck_files, without;
    bs_image *image;
};

static bs_status read_inputs(struct cli *cli, struct inputs *out)
{
    out->dumps = (struct texts){ calloc(cli->argument_count, sizeof *out->dumps.items), cli->argument_count };
    if (out->dumps.items == NULL)
        return out_of_memory(cli);
    memcpy(out->dumps.items, cli->arguments, cli->argument_count * sizeof *cli->arguments);
    TRY(option_values(cli, "fsck", &out->fsck_files));
    TRY(option_values(cli, "without", &out->without));
    name_stdin(&out->dumps);
    name_stdin(&out->fsck_files);
    return bs_call_flag(cli->call, "image") ? open_image(cli, &out->image) : BS_OK;
}

static bs_status run_with_inputs(struct cli *cli, const struct inputs *inputs)
{
    bs_audit_options options = {
        .struct_size = sizeof options,
        .threads = cli->store_options.threads,
        .dumps = inputs->dumps.items,
        .dump_count = inputs->dumps.count,
        .fsck_files = inputs->fsck_files.items,
        .fsck_count = inputs->fsck_files.count,
        .image = inputs->image,
        .pool = bs_call_option(cli->call, "pool"),
        .policy = bs_call_option(cli->call, "policy"),
        .without = inputs->without.items,
        .without_count = inputs->without.count,
        .log = cli->store_options.log,
    };
    TRY(option_integer(cli, "replication", &options.replication));
    if (bs_call_flag(cli->call, "replication") && options.replication < 1)
        return usage_error(cli, "--replication must be at least 1");
    TRY(read_part(cli, &options));
    return bs_call_flag(cli->call, "take-census")
               ? bs_audit_take_census(&options, &cli->out.pending, &cli->err)
               : report(cli, &options);
}

static bs_status run(struct cli *cli)
{
    struct inputs inputs = { 0 };
    bs_status status = read_inputs(cli, &inputs);
    if (status == BS_OK)
        status = run_with_inputs(cli, &inputs);
    bs_image_close(inputs.image);
    free(inputs.dumps.items);
    free(inputs.fsck_files.items);
    free(inputs.without.items);
    if (status != BS_OK && status != BS_INVALID) /* A bad input is no finding. */
        raise_exit(cli, EXIT_UNFINISHED);
    return status;
}

static const bs_option options[] = {
    { "image", "IMAGE", "the NameNode's fsimage or directory, for files, lengths, replication and policies" },
    { "pool", "ID", "the image's block pool, if the audit cannot tell" },
    { "fsck", "FILE",
      "in place of --image: the output of 'hdfs fsck / -files -blocks -openforwrite -includeSnapshots'; may "
      "be repeated" },
    { "replication", "N", "the replication factor where the image or fsck gives none" },
    { "policy", "NAME", "the erasure-coding policy where they give none, such as RS-6-3-1024k" },
    { "without", "NODE[:VOLUME]", "list what would be lost with this node, host or disk; may be repeated" },
    { "output", "DIR", "write the findings as JSON Lines into this new directory" },
    { "take-census", NULL, "for the Spark job: check the dumps, and write their totals" },
    { "census", "FILE", "for the Spark job: the totals of all dumps" },
    { "parts", "N", "for the Spark job: the number of parts" },
    { "part", "I", "for the Spark job: the part whose lines DUMPS has" },
    { NULL },
};

const struct command audit_command = {
    .tool = {
        .name = "audit",
        .summary = "Compare the nodes of a cluster, from their dumps",
        .synopsis = "DUMPS...",
        .description = "Finds blocks with too few sound replicas, replicas that disagree, and striped groups "
                       "whose parity is wrong. DUMPS are the files that 'blockstore dump --json' wrote on "
                       "every DataNode, plain or gzipped, or directories of them. It needs no index."
                       "\fExit status:"
                       "\n  0  no findings"
                       "\n  1  findings"
                       "\n  2  bad usage"
                       "\n  3  an input was refused, or it could not finish",
        .examples = "blockstore audit --image /data/name dumps/\n"
                    "blockstore audit --fsck fsck.txt --json dumps/ > findings.jsonl\n"
                    "blockstore audit --replication 3 --without dn7:/data/3 dumps/",
        .options = options,
        .min_arguments = 1,
        .max_arguments = BS_ANY_NUMBER,
        .run = run_command,
    },
    .run = run,
};
