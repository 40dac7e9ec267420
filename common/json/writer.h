#pragma once

#include "common/json/json.h"

/* Compact JSON text. The caller owns it. */
char *json_write(const struct json *value);
/* The same for people, with a final line break. */
char *json_write_indented(const struct json *value);

/* 16 hex digits that stand for the value, whatever the order of its keys.
 * They are stored in annotations, so the method must never change. The caller owns them. */
char *json_fingerprint(const struct json *value);
