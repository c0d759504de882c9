#include "write/timer.h"

#include "unit/write/owned.h"

#include <stdatomic.h>

static atomic_bool is_running;

void run_commit_timer(void)
{
    is_running = true;
}

bool __real_bs_timer_set(bs_timer *timer, int64_t delay_ms),
    __wrap_bs_timer_set(bs_timer *timer, int64_t delay_ms);

bool __wrap_bs_timer_set(bs_timer *timer, int64_t delay_ms)
{
    return !is_running || __real_bs_timer_set(timer, delay_ms);
}
