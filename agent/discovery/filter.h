/* Akri's filter lists: {items: [...], action: Include or Exclude}. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"

/* Zeroed, it admits everything. */
struct filter {
    struct strlist items;
    bool includes;
    bool ignores_case;
};

int filter_read(const struct json *details, const char *key, bool ignores_case, struct filter *ret,
                struct strlist *notes, struct error *err);
void filter_done(struct filter *filter);

/* Values are matched whole. One that is unknown, NULL, passes only a filter that admits all. */
bool filter_admits(const struct filter *filter, const char *value);

/* For a device with several values: one listed value decides. */
bool filter_admits_any(const struct filter *filter, const struct strlist *values);
