/* A list that owns its strings. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/memory.h"

struct strlist {
    char **items;
    size_t count;
};

#define cleanup_strlist CLEANUP(strlist_done)

void strlist_done(struct strlist *list);
void strlist_add(struct strlist *list, const char *text);
void strlist_add_once(struct strlist *list, const char *text);
void strlist_addf(struct strlist *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strlist_add_all(struct strlist *list, const struct strlist *more);

/* Adds the parts of text between separators, empty ones included. */
void strlist_split(struct strlist *list, const char *text, char separator);

void strlist_remove(struct strlist *list, const char *text);
void strlist_sort(struct strlist *list);

/* The first index of text, or -1. */
ssize_t strlist_find(const struct strlist *list, const char *text);
bool strlist_contains(const struct strlist *list, const char *text);

/* The caller owns the result. */
char *strlist_join(const struct strlist *list, const char *separator);
