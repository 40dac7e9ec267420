/* A Configuration's discoveryProperties, resolved to their values. No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/json/json.h"

struct property {
    char *name;
    struct buffer value; /* any bytes */
    bool has_value;
    bool is_secret;
};

/* Zeroed is empty. */
struct properties {
    struct property *items;
    size_t count;
};

#define cleanup_properties CLEANUP(properties_done)

void properties_done(struct properties *properties);

/* Of two with one name, the later wins. value may be NULL. */
void properties_set(struct properties *properties, const char *name, const struct buffer *value,
                    bool is_secret);
void properties_copy(const struct properties *properties, struct properties *ret);
bool properties_equal(const struct properties *a, const struct properties *b);

/* NULL if it is missing or has no value. */
const char *properties_text(const struct properties *properties, const char *name);

/* The same without the line break that a file ends in. The caller owns the result. */
char *properties_line(const struct properties *properties, const char *name);

/* For our own words, in which a part of a Secret would be chance: hides only whole values.
 * *text, which may be NULL, is replaced. */
void properties_hide(const struct properties *properties, char **text);

/* The text without any value that came from a Secret. The caller owns the result. */
char *properties_redact(const struct properties *properties, const char *text);
