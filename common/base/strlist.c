#include "common/base/strlist.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"

void strlist_done(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){ 0 };
}

static void add_owned(struct strlist *list, char *text)
{
    *ARRAY_APPEND(list->items, list->count) = text;
}

void strlist_add(struct strlist *list, const char *text)
{
    add_owned(list, xstrdup(text));
}

void strlist_add_once(struct strlist *list, const char *text)
{
    if (!strlist_contains(list, text))
        strlist_add(list, text);
}

void strlist_addf(struct strlist *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_owned(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void strlist_add_all(struct strlist *list, const struct strlist *more)
{
    for (size_t i = 0; i < more->count; i++)
        strlist_add(list, more->items[i]);
}

void strlist_split(struct strlist *list, const char *text, char separator)
{
    for (;;) {
        const char *end = strchrnul(text, separator);

        add_owned(list, xstrndup(text, (size_t)(end - text)));
        if (*end == '\0')
            return;
        text = end + 1;
    }
}

void strlist_remove(struct strlist *list, const char *text)
{
    ssize_t index = strlist_find(list, text);

    if (index >= 0) {
        free(list->items[index]);
        ARRAY_REMOVE(list->items, list->count, (size_t)index);
    }
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
    ARRAY_SORT(list->items, list->count, compare_strings);
}

ssize_t strlist_find(const struct strlist *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], text) == 0)
            return (ssize_t)i;
    }
    return -1;
}

bool strlist_contains(const struct strlist *list, const char *text)
{
    return strlist_find(list, text) >= 0;
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct buffer joined = { 0 };

    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buffer_add(&joined, separator);
        buffer_add(&joined, list->items[i]);
    }
    return buffer_take(&joined);
}
