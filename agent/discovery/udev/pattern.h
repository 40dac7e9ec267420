/* The value of a term in a udev rule. */
#pragma once

#include "common/base/error.h"
#include "common/base/strlist.h"

struct pattern;

/* Always a glob as udev has them, with alternatives split at `|`. With also_regex, a value also
 * matches if the text, taken as a regular expression, spans all of it. NULL on failure. */
struct pattern *pattern_new(const char *text, bool also_regex, struct error *err);
void pattern_free(struct pattern *pattern);

/* As in udev, a NULL value matches "", but here nothing else. if_undecided is the answer when the
 * regex takes too long. */
bool pattern_matches(const struct pattern *pattern, const char *value, bool if_undecided);

/* The same as udev itself would read it, unless the text can only be meant as a regex. */
bool pattern_matches_as_glob(const struct pattern *pattern, const char *value, bool if_undecided);

/* Whether those two can differ. */
bool pattern_is_ambiguous(const struct pattern *pattern);

/* For fnmatch. */
const struct strlist *pattern_globs(const struct pattern *pattern);
