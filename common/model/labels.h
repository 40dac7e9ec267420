/* The labels that a Configuration chooses for its Instances and their brokers. Pure.
 *
 * An object lists their keys in an annotation, so that one which is no longer chosen can be taken
 * off without touching the labels that others have set. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

#define MAX_CHOSEN_LABELS 32

/* Fails unless it is a well-formed label, and none of Vigla's own. */
int label_check(const char *key, const char *value, struct error *err);

bool label_depends_on_device(const char *written);

/* Adds spec.instanceLabels with each $(KEY) filled in, and made fit for a label. One whose property
 * the device lacks is left out; then the result is -1, and the others are added all the same. */
int labels_expand(const struct strmap *written, const struct strmap *properties, struct strmap *ret,
                  struct error *err);

/* Adds those that the object's annotation lists. One that it lacks reads as a value no label has.
 */
void labels_read_chosen(const struct json *object, struct strmap *ret);
bool label_is_missing(const char *value);

/* The value of the annotation; NULL if there are none. The caller owns the result. */
char *labels_list_keys(const struct strmap *labels);

/* For a manifest or a merge patch. `stored` is what the object has now, or NULL. */
void manifest_set_chosen_labels(struct json *manifest, const struct strmap *stored,
                                const struct strmap *wanted);
