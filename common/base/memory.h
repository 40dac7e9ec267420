/* Allocation never fails: a daemon that is out of memory aborts, and its supervisor restarts it. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define CLEANUP(function) __attribute__((cleanup(function)))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* One zeroed value of a type. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Yields a pointer and nulls its variable: ownership moves. */
#define STEAL(pointer)                          \
    ({                                          \
        __typeof__(pointer) stolen = (pointer); \
        (pointer) = NULL;                       \
        stolen;                                 \
    })

/* Grows a heap array by one zeroed element and yields its address. Older addresses die. */
#define ARRAY_APPEND(items, count)                                            \
    ({                                                                        \
        (items) = array_grow((items), (count), sizeof(__typeof__(*(items)))); \
        &(items)[(count)++];                                                  \
    })

/* Closes the gap at an index, keeping the order. The caller frees what the element owned. */
#define ARRAY_REMOVE(items, count, index) \
    array_close_gap((items), (count)--, (index), sizeof(__typeof__(*(items))))

#define ARRAY_SORT(items, count, compare) \
    array_sort((items), (count), sizeof(__typeof__(*(items))), (compare))

#define cleanup_free CLEANUP(free_indirect)

NEVER_NULL void *must_exist(void *allocated);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
char *xstrdup_or_null(const char *text);

/* For the macros above. */
NEVER_NULL void *array_grow(void *items, size_t count, size_t size);
void array_close_gap(void *items, size_t count, size_t index, size_t size);
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void free_indirect(void *address_of_pointer);
