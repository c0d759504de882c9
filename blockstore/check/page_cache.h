/* Lets a part of a file be read without changing which of its pages are cached. These calls only advise the
 * kernel, so their failures are ignored. Linux shows a file's cached pages only to root and to users who own
 * or may write the file. For other users every page looks cached, so none is dropped. */
#ifndef BS_CHECK_PAGE_CACHE_H
#define BS_CHECK_PAGE_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BS_SMALLEST_PAGE = 4096,
    BS_MAX_CACHE_WINDOW = 8 << 20
};

typedef struct bs_cache_window {
    int fd;
    int64_t offset;
    size_t pages; /* 0 when there is nothing to undo. */
    unsigned char was_cached[BS_MAX_CACHE_WINDOW / BS_SMALLEST_PAGE + 2];
} bs_cache_window;

/* Records which pages are cached, and starts to read the others. `size` is at most BS_MAX_CACHE_WINDOW. */
void bs_cache_window_open(bs_cache_window *window, int fd, int64_t offset, int64_t size);
/* Drops the pages that were not cached when the window was opened. */
void bs_cache_window_close(bs_cache_window *window);

/* Starts to read a whole file of up to BS_MAX_CACHE_WINDOW bytes, unless part of it is cached. Returns true
 * if none of it was: the file then needs no window, and must be dropped after use. */
bool bs_cache_prefetch_file(const char *path);
void bs_cache_drop_file(const char *path);

#endif
