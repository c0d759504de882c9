#include "new_pid.h"

#include "cli.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void stand_in_for(pid_t child, const sigset_t *awaited)
{
    int status;
    while (waitpid(child, &status, WNOHANG) != child) {
        siginfo_t sent;
        /* The terminal's signals come from the kernel, and reach the child by themselves. */
        if (sigwaitinfo(awaited, &sent) > 0 && sent.si_signo != SIGCHLD && sent.si_code != SI_KERNEL)
            kill(child, sent.si_signo);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

bool continue_with_new_pid(void)
{
    static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaddset(&awaited, signals[i]);
    signal(SIGCHLD, SIG_DFL); /* If it were ignored, the child's status would be lost. */
    sigprocmask(SIG_BLOCK, &awaited, &before);

    pid_t parent = getpid(), child = fork();
    if (child > 0)
        stand_in_for(child, &awaited);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_UNFINISHED);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child == 0;
}
