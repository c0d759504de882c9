/* Runs a program, and gives a running tool its options and arguments. */
#include "base/error.h"
#include "tool/call.h"

#include <string.h>

enum {
    EXIT_BAD_USAGE = 2,
    EXIT_COULD_NOT_FINISH = 3,
};

static bs_status load_conf_directory(bs_call *call, bs_error *err)
{
    const char *directory = getenv("HADOOP_CONF_DIR");
    if (directory == NULL || directory[0] == '\0')
        return BS_OK;
    bs_status status = bs_conf_load_directory(call->conf, directory, &call->program->log, err);
    if (status != BS_OK)
        bs_error_prefix(err, "HADOOP_CONF_DIR");
    if (status == BS_NOT_FOUND)
        bs_error_hint(err, "set it to the directory that holds hdfs-site.xml, or unset it");
    return status;
}

static bs_status define(bs_conf *conf, const char *definition, bs_error *err)
{
    size_t key_length = strcspn(definition, "=");
    char *key = strndup(definition, key_length);
    if (key == NULL)
        return bs_fail_memory(err);
    bs_status status = bs_conf_set(conf, key, definition + key_length + 1, err);
    free(key);
    return status;
}

/* One pass is enough, because a key set by -D overrides even the site files that are loaded later. */
static bs_status configure(bs_call *call, bs_error *err)
{
    BS_TRY(bs_conf_new(&call->conf, err));
    BS_TRY(load_conf_directory(call, err));
    BS_EACH (bs_given_option, given, &call->options) {
        if (given->option == &bs_generic_options[BS_OPTION_CONF])
            BS_TRY(bs_conf_load(call->conf, given->value, &call->program->log, err));
        else if (given->option == &bs_generic_options[BS_OPTION_DEFINE])
            BS_TRY(define(call->conf, given->value, err));
    }
    return BS_OK;
}

static bs_status run_or_give_help(bs_call *call, bs_output *text, int *exit_status, bs_error *err)
{
    *exit_status = EXIT_SUCCESS;
    if (call->wants_help) {
        bs_help_write(call->program, call->tool, text);
    } else if (call->wants_version) {
        bs_write_format(text, "%s %s\n", call->program->name, call->program->version);
    } else {
        BS_TRY(configure(call, err));
        *exit_status = call->tool->run(call);
        return BS_OK;
    }
    return bs_output_check(text, "the help", err);
}

bs_status bs_program_run(const bs_program *program, int argc, char *const *argv, void *payload,
                         bs_output *text, int *exit_status, bs_error *err)
{
    bs_call call = { .program = program, .payload = payload };
    bs_status status = bs_call_parse(&call, argv + 1, argc > 1 ? (size_t)argc - 1 : 0, err);
    if (status == BS_OK)
        status = run_or_give_help(&call, text, exit_status, err);
    if (status != BS_OK)
        *exit_status = status == BS_IO || status == BS_NO_MEMORY ? EXIT_COULD_NOT_FINISH : EXIT_BAD_USAGE;
    bs_conf_free(call.conf);
    free(call.options.items);
    free(call.arguments);
    return status;
}

const bs_tool *bs_call_tool(const bs_call *call)
{
    return call->tool;
}

const bs_conf *bs_call_conf(const bs_call *call)
{
    return call->conf;
}

void *bs_call_payload(const bs_call *call)
{
    return call->payload;
}

const char *const *bs_call_arguments(const bs_call *call, size_t *count)
{
    *count = call->argument_count;
    return call->arguments;
}

const char *bs_call_option_at(const bs_call *call, const char *name, size_t index)
{
    BS_EACH (bs_given_option, given, &call->options)
        if (strcmp(given->option->name, name) == 0 && index-- == 0)
            return given->value;
    return NULL;
}

const char *bs_call_option(const bs_call *call, const char *name)
{
    const char *last = NULL;
    BS_EACH (bs_given_option, given, &call->options)
        if (strcmp(given->option->name, name) == 0)
            last = given->value;
    return last;
}

bool bs_call_flag(const bs_call *call, const char *name)
{
    return bs_call_option(call, name) != NULL;
}
