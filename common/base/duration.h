/* Durations as Kubernetes writes them: 500ms, 40s, 1.5h, 1h30m. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

int duration_parse(const char *text, int64_t *ret_ms, struct error *err);

/* The caller owns the result. */
char *duration_format(int64_t ms);
