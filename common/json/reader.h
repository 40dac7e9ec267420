/* Parses JSON as its bytes arrive. Unless it is asked for, `metadata.managedFields` is dropped;
 * beside finalizers, the `manager` of each entry stays. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

/* Takes ownership of value. excess is NULL, or a static text that names the limit which the value
 * broke: what lay beyond the limit is missing from it, and the values after it are unharmed. */
typedef void json_receiver(void *context, struct json *value, const char *excess);

struct json_reader;

/* on_value gets each top-level value. If on_item is set, it gets the elements of that value's
 * `items` one by one, and they are left out of it, so a list is never in memory whole. */
struct json_reader *json_reader_new(json_receiver *on_value, json_receiver *on_item, void *context);
void json_reader_free(struct json_reader *reader);
void json_reader_keep_managed_fields(struct json_reader *reader);

int json_reader_feed(struct json_reader *reader, const char *bytes, size_t length,
                     struct error *err);

/* Fails if the input stopped inside a value, or held none. */
int json_reader_finish(struct json_reader *reader, struct error *err);

/* One value or more, as a list that is within the limits as a whole. The caller owns it; NULL on
 * failure. *ret_is_past_limit is always set, and tells too much JSON from text that is none. */
struct json *json_parse_all(const char *text, bool *ret_is_past_limit, struct error *err);

/* Exactly one value, within the limits. The caller owns it; NULL on failure. */
struct json *json_parse(const char *text, struct error *err);
