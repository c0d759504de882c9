/* Two containers that start alike give the command the same process id, and LMDB lets only one process with
 * that id use an index. The other goes on in a child. */
#ifndef NEW_PID_H
#define NEW_PID_H

#include <stdbool.h>

/* Returns true in a child, or false if none could be made. The parent passes signals on, and exits as the
 * child does. The process must have no other thread. */
bool continue_with_new_pid(void);

#endif
