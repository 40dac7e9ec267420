/* $(KEY) in a probe or a label, which stands for a property of the device. Pure. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strmap.h"

struct key_reference {
    const char *key;
    const char *value;
    const char *rest; /* what follows it */
};

/* Adds the value to what has been expanded so far, or says why it does not belong there. */
typedef int inserter(struct buffer *text, const struct key_reference *reference, struct error *err);

inserter insert_as_it_is;

/* The caller owns the result; NULL on failure. Values are not expanded again, and $$(KEY) stands
 * for the text $(KEY). */
char *key_references_expand(const char *written, const struct strmap *properties, inserter *insert,
                            struct error *err);
