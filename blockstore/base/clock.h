#ifndef BS_BASE_CLOCK_H
#define BS_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

int64_t bs_clock_wall_ms(void);   /* Since the epoch: for what is stored, or compared with file times. */
int64_t bs_clock_steady_ms(void); /* Never jumps: for waiting and pacing. */
void bs_clock_sleep_ms(int64_t duration_ms);
/* The time on `clock` at which a timed wait of `duration_ms`, which is not negative, ends. */
struct timespec bs_clock_deadline(clockid_t clock, int64_t duration_ms);

static inline int64_t bs_clock_ms(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

#endif
