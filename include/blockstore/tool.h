/* Command lines: a table of tools and one runner (Hadoop's Tool, ToolRunner and generic options).
 * Threads: the descriptors are constant, and any number of threads may ask about a call while it runs. */
#ifndef BLOCKSTORE_TOOL_H
#define BLOCKSTORE_TOOL_H

#include <blockstore/conf.h>
#include <blockstore/data.h>

BS_BEGIN_DECLS

/* A table of options ends with { NULL }. */
typedef struct bs_option {
    const char *name;       /* "threads" for --threads. */
    const char *value_name; /* "N"; NULL for a flag. */
    const char *help;
} bs_option;

/* One run of a tool. The call, and everything that it gives, is valid until the tool returns. */
typedef struct bs_call bs_call;

#define BS_ANY_NUMBER SIZE_MAX

/* A tool with no `run` is a heading: the help shows its name above the tools that follow it. */
typedef struct bs_tool {
    const char *name;        /* The subcommand; NULL for the only tool of a program that has none. */
    const char *summary;     /* One line. */
    const char *synopsis;    /* Of the arguments, as "[VOLUME...]". This and the next three may be NULL. */
    const char *description; /* Wrapped to fit; a newline starts a new line. Text after a form feed ends the
                                tool's help, in place of the program's footer. */
    const char *examples;    /* Whole command lines, one a line, never wrapped. */
    const bs_option *options;
    size_t min_arguments, max_arguments;
    int (*run)(const bs_call *call); /* Returns the exit status. */
} bs_tool;

typedef struct bs_program {
    const char *name;
    const char *summary;
    const char *version;         /* NULL leaves --version out. */
    const bs_tool *const *tools; /* Ends with NULL. */
    const bs_option *options;    /* Common to all tools. This and the rest may be NULL. */
    const char *footer;          /* Ends every help text. */
    bs_log log;                  /* Receives warnings about site files. */
} bs_program;

/** Parses a command line as main() got it, builds the configuration and runs the tool. The configuration is
 * $HADOOP_CONF_DIR, then every -conf, then every -D.
 * On BS_OK, *exit_status is what the tool returned, or 0 with the help or version that was asked for
 * appended to `text`, for the caller to print and free.
 * Errors: no tool has run. *exit_status is 3 for BS_IO and BS_NO_MEMORY; it is 2 for BS_INVALID (bad usage)
 * and for the rest of what bs_conf_load() returns. */
BS_API BS_MUST_CHECK bs_status bs_program_run(const bs_program *program, int argc, char *const *argv,
                                              void *payload, bs_output *text, int *exit_status,
                                              bs_error *err);

BS_API const bs_tool *bs_call_tool(const bs_call *call);
BS_API const bs_conf *bs_call_conf(const bs_call *call);
BS_API void *bs_call_payload(const bs_call *call);

/** The words of the command line, without the options and the subcommand. A NULL follows the last. */
BS_API const char *const *bs_call_arguments(const bs_call *call, size_t *count);

/** Whether the option was given. */
BS_API bool bs_call_flag(const bs_call *call, const char *name);

/** The option's last value, or NULL. */
BS_API const char *bs_call_option(const bs_call *call, const char *name);

/** The option's values in the order given, from index 0; NULL after the last. */
BS_API const char *bs_call_option_at(const bs_call *call, const char *name, size_t index);

BS_END_DECLS
#endif
