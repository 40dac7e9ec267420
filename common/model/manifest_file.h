/* A file of manifests that holds Configurations, as `kubectl apply -f` would take it. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

/* All its objects, as a list that the caller owns; NULL on failure, as when none is a
 * Configuration. The path "-" is standard input. One without a namespace gets the given one. */
struct json *manifest_file_read(const char *path, const char *namespace, struct strlist *notes,
                                struct error *err);

bool manifest_is_configuration(const struct json *object);
