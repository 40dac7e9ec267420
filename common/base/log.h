/* One line per entry on standard error: fixed text, then fields.
 *
 *     log_warn("status write failed", "instance", key, "error", reply->message);
 *
 * Fields are pairs of strings; one whose value is NULL is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__, NULL)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__, NULL)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__, NULL)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__, NULL)

int log_set_level(const char *name, struct error *err);
int log_set_format(const char *name, struct error *err);

void log_write(enum log_level level, const char *message, ...) __attribute__((sentinel));

/* For a fault that is retried: true only when problem differs from *last, which it then replaces.
 * NULL means that the fault is gone. The caller frees *last in the end. */
bool log_is_news(char **last, const char *problem);
