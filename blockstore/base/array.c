#include "base/array.h"

#include <string.h>

void *bs_array_push(void *items_address, size_t *count, size_t *capacity, size_t item_size)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    if (*count == *capacity) {
        size_t larger = BS_MAX(*capacity * 2, 8);
        items = reallocarray(items, larger, item_size);
        if (items == NULL)
            return NULL;
        memcpy(items_address, &items, sizeof items);
        *capacity = larger;
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

size_t bs_first_with_id(const void *items, size_t count, size_t item_size, int64_t id)
{
    size_t first = 0;
    while (first < count) {
        size_t middle = first + (count - first) / 2;
        if (*(const int64_t *)(const void *)((const char *)items + middle * item_size) < id)
            first = middle + 1;
        else
            count = middle;
    }
    return first;
}

bool bs_strings_add(bs_strings *strings, const char *text)
{
    char *copy = strdup(text);
    char **slot = copy != NULL ? BS_PUSH(strings) : NULL;
    if (slot == NULL) {
        free(copy);
        return false;
    }
    *slot = copy;
    return true;
}

bool bs_strings_add_all(bs_strings *strings, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!bs_strings_add(strings, texts[i]))
            return false;
    return true;
}

bool bs_strings_contain(const bs_strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], text) == 0)
            return true;
    return false;
}

static int compare_numerically(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

void bs_strings_sort_numerically(bs_strings *strings)
{
    BS_SORT(strings, compare_numerically);
}

void bs_strings_clear(bs_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (bs_strings){ 0 };
}
