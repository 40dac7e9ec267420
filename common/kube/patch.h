/* Bodies of conditional writes. Pure. */
#pragma once

#include "common/kube/object.h"

/* A JSON Patch that fails unless the object still has this uid. */
struct json *patch_new(const struct object *object);

/* Makes the patch fail unless the object is unchanged. */
void patch_require_version(struct json *patch, const struct object *object);

/* Whether the patch changes anything. */
bool patch_has_changes(const struct json *patch);

/* The target is `path`, or its member `key` if that is not NULL; key is escaped here.
 * These take ownership of value. */
void patch_add(struct json *patch, const char *path, const char *key, struct json *value);
void patch_replace(struct json *patch, const char *path, struct json *value);
void patch_test(struct json *patch, const char *path, const char *key, struct json *value);
void patch_remove(struct json *patch, const char *path, const char *key);

/* Removes the element at index, and fails unless it is still `expected`. */
void patch_remove_element(struct json *patch, const char *path, size_t index, const char *expected);

/* Appends to a list that others append to as well. *has_list says whether the object has it, and is
 * true afterwards. Takes ownership of row. */
void patch_append_row(struct json *patch, const struct object *object, const char *path,
                      bool *has_list, struct json *row);

/* Others add and remove rows meanwhile, so an index is trusted only if its row still is this
 * node's. Returns the row's path, which the caller owns. */
char *patch_require_row(struct json *patch, const char *path, size_t index, const char *node);

/* A merge patch that fails with a conflict unless the object is unchanged. */
struct json *merge_patch_new(const struct object *object);

/* DeleteOptions that fail with a conflict for another uid, or, if asked, another version. */
struct json *delete_options_new(const struct object *object, bool require_version);

/* To create at a Pod's "/eviction". It fails with a conflict for another uid. */
struct json *eviction_new(const struct object *pod, bool is_dry_run);
