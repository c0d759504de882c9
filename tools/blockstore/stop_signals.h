/* SIGINT and SIGTERM during long work. The first asks the work to stop, and a second ends the process. The
 * stop may block for ever on output that nobody reads, so the process also ends, with no message, five
 * seconds after the first. The index is safe against both. */
#ifndef STOP_SIGNALS_H
#define STOP_SIGNALS_H

#include <stdbool.h>

void catch_stop_signals(void);
/* Restores what catch_stop_signals() replaced. */
void release_stop_signals(void);
bool is_asked_to_stop(void);

#endif
