/* YAML, and so JSON, as people write it: anchors, merge keys, CRLF, a byte-order mark, UTF-16. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

/* The one document in the input, with positions; null for an empty input. The caller owns it.
 * NULL on failure, with an error that starts with the line and column. */
struct json *yaml_parse(const char *bytes, size_t length, struct error *err);

/* The same for any number of documents, as a list. */
struct json *yaml_parse_all(const char *bytes, size_t length, struct error *err);

/* Sets an error that starts with the value's line and column, and yields -1. */
#define yaml_error(err, value, ...) error_failure(yaml_error_at((err), (value), __VA_ARGS__))

struct error *yaml_error_at(struct error *err, const struct json *value, const char *format, ...)
    PRINTF_LIKE(3, 4);
