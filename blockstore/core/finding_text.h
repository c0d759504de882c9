/* What finding.c and advice.c share. */
#ifndef BS_CORE_FINDING_TEXT_H
#define BS_CORE_FINDING_TEXT_H

#include "core/finding.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A string that is being written into a fixed buffer. What does not fit is cut off. */
struct text {
    char *start;
    size_t size;
};

BS_PRINTF(2, 3) static inline void append(struct text out, const char *format, ...)
{
    va_list arguments;
    size_t used = strlen(out.start);
    va_start(arguments, format);
    vsnprintf(out.start + used, out.size - used, format, arguments);
    va_end(arguments);
}

/* `path` is the finding's, and `out` is empty. */
void bs_write_advice(const bs_finding_data *finding, const char *path, struct text out);

#endif
