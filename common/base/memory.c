#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_exist(void *allocated)
{
    if (!allocated) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size)
{
    return must_exist(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t size)
{
    return must_exist(realloc(old, size));
}

char *xstrdup(const char *text)
{
    return must_exist(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return must_exist(strndup(text, length));
}

char *xstrdup_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;

    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    return must_exist(text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* Room doubles at each power of two, so arrays need not store their capacity. */
    if ((count & (count - 1)) == 0)
        items = must_exist(reallocarray(items, count ? count * 2 : 1, size));

    memset((char *)items + count * size, 0, size);
    return items;
}

void array_close_gap(void *items, size_t count, size_t index, size_t size)
{
    char *gap = (char *)items + index * size;

    memmove(gap, gap + size, (count - index - 1) * size);
}

void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    /* An empty array is NULL, which qsort forbids. */
    if (count > 1)
        qsort(items, count, size, compare);
}

void free_indirect(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}
