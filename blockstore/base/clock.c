#include "base/clock.h"

#include <errno.h>

static int64_t now_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return bs_clock_ms(now);
}

int64_t bs_clock_wall_ms(void)
{
    return now_ms(CLOCK_REALTIME);
}

int64_t bs_clock_steady_ms(void)
{
    return now_ms(CLOCK_MONOTONIC);
}

void bs_clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = { duration_ms / 1000, duration_ms % 1000 * 1000000 };
    while (duration_ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

struct timespec bs_clock_deadline(clockid_t clock, int64_t duration_ms)
{
    struct timespec now;
    clock_gettime(clock, &now);
    long ns = now.tv_nsec + duration_ms % 1000 * 1000000;
    return (struct timespec){ now.tv_sec + duration_ms / 1000 + ns / 1000000000, ns % 1000000000 };
}
