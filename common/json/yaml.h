/* YAML, and so JSON, as people write it: anchors, merge keys, CRLF, a byte-order mark, UTF-16.
 * Input that takes more than JSON_MAX_MEMORY is refused as soon as it gets there. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

/* The one document in the input, with positions; null for an empty input. The caller owns it.
 * NULL on failure, with an error that starts with the line and column. A repeated key fails. */
struct json *yaml_parse(const char *bytes, size_t length, struct error *err);

/* Any number of documents, as a list, the way kubectl reads them: of a repeated key the last value
 * counts. The first few such keys get a note. */
struct json *yaml_parse_manifests(const char *bytes, size_t length, struct strlist *notes,
                                  struct error *err);

/* Likewise, but only the first document, and without notes. */
struct json *yaml_parse_kubeconfig(const char *bytes, size_t length, struct error *err);

/* Sets an error that starts with the value's line and column, and yields -1. */
#define yaml_error(err, value, ...) error_failure(yaml_error_at((err), (value), __VA_ARGS__))

struct error *yaml_error_at(struct error *err, const struct json *value, const char *format, ...)
    PRINTF_LIKE(3, 4);
