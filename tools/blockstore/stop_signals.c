#include "stop_signals.h"

#include "cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5
};

static atomic_bool has_signal;
static struct sigaction former_sigint, former_sigterm;

static void exit_unfinished(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_UNFINISHED);
}

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    has_signal = true;
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = exit_unfinished }, NULL);
    alarm(GRACE_SECONDS);
}

void catch_stop_signals(void)
{
    struct sigaction once = { .sa_handler = ask_to_stop, .sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
    sigaction(SIGINT, &once, &former_sigint);
    sigaction(SIGTERM, &once, &former_sigterm);
}

void release_stop_signals(void)
{
    sigaction(SIGINT, &former_sigint, NULL);
    sigaction(SIGTERM, &former_sigterm, NULL);
}

bool is_asked_to_stop(void)
{
    return has_signal;
}
