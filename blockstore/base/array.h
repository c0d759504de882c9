/* Growable arrays. A zeroed array is empty, and free(array.items) releases one. */
#ifndef BS_BASE_ARRAY_H
#define BS_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define BS_ARRAY(type)                                                                                       \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Appends a zeroed item and returns its address, or NULL if out of memory. Earlier items may move. */
#define BS_PUSH(array)                                                                                       \
    ((__typeof__((array)->items))bs_array_push(&(array)->items, &(array)->count, &(array)->capacity,         \
                                               sizeof(__typeof__(*(array)->items))))

#define BS_SORT(array, compare)                                                                              \
    ((array)->count > 1                                                                                      \
         ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)               \
         : (void)0)

#define BS_EACH(type, item, array)                                                                           \
    for (__typeof__(type) *(item) = (array)->items;                                                          \
         (item) != NULL && (item) < (array)->items + (array)->count; (item)++)

#define BS_COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))
#define BS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void *bs_array_push(void *items_address, size_t *count, size_t *capacity, size_t item_size);

/* Binary search among sorted items that begin with an int64_t id. Gives the first whose id is not lower. */
size_t bs_first_with_id(const void *items, size_t count, size_t item_size, int64_t id);

/* An array that owns its strings. */
typedef BS_ARRAY(char *) bs_strings;

/* Each adds copies, and returns false when memory is out. */
bool bs_strings_add(bs_strings *strings, const char *text);
bool bs_strings_add_all(bs_strings *strings, const char *const *texts, size_t count);
bool bs_strings_contain(const bs_strings *strings, const char *text);
/* Sorts subdir9 before subdir10. */
void bs_strings_sort_numerically(bs_strings *strings);
void bs_strings_clear(bs_strings *strings);

#endif
