/* Akri's filter lists: {items: [...], action: Include or Exclude}. */
#pragma once

#include "agent/discovery/spelling.h"
#include "common/base/error.h"
#include "common/json/json.h"

/* What the items are, and so which spellings are the same. */
enum filter_kind {
    FILTER_TEXT,    /* as it is written */
    FILTER_PATTERN, /* in any case, and with * and ? as in a shell */
    FILTER_IP_ADDRESS,
    FILTER_MAC_ADDRESS,
    FILTER_UUID,
    FILTER_SCOPE,
};

/* Zeroed, it admits everything. */
struct filter {
    enum filter_kind kind;
    bool includes;
    struct strlist items; /* each in its one spelling; addresses are in `ranges` instead */
    struct ip_range *ranges;
    size_t range_count;
};

/* Refuses an item that can match nothing. *ret needs filter_done even then. */
int filter_read(const struct json *details, const char *key, enum filter_kind kind,
                struct filter *ret, struct strlist *notes, struct error *err);
void filter_done(struct filter *filter);

/* One that admits only what the pattern matches. */
struct filter filter_of_pattern(const char *pattern);

/* Without items, it decides the same for every device. */
bool filter_has_items(const struct filter *filter);

/* Whether an item matches the whole value. None matches NULL. */
bool filter_lists(const struct filter *filter, const char *value);

/* The same, by an item that is no range. */
bool filter_names(const struct filter *filter, const char *value);

/* A value that is unknown, NULL, passes only a filter that admits all. */
bool filter_admits(const struct filter *filter, const char *value);

/* For a device with several values: one listed value decides. */
bool filter_admits_any(const struct filter *filter, const struct strlist *values);
