/* A function that can fail takes `struct error *err` last and returns -1 or NULL with it set.
 * Callers add context as the error rises; whoever handles it logs it, once. */
#pragma once

#include "common/base/memory.h"

struct error {
    char *message; /* owned; NULL until something fails */
};

#define cleanup_error CLEANUP(error_done)

/* Both yield -1. Wrapping gives "<context>: <earlier message>". */
#define error_set(err, ...) error_failure(error_replace((err), __VA_ARGS__))
#define error_wrap(err, ...) error_failure(error_prefix((err), __VA_ARGS__))

void error_done(struct error *err);

struct error *error_replace(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Inline, so that compilers and analysers see the result. */
static inline int error_failure(const struct error *err)
{
    (void)err;
    return -1;
}
