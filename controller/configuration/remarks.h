/* What nodes say, with those that say the same folded together. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/table.h"

#define MAX_DISTINCT_REMARKS 5

/* Zeroed is empty. */
struct remarks {
    struct table nodes_by_text; /* a struct strlist each */
};

#define cleanup_remarks CLEANUP(remarks_done)

void remarks_done(struct remarks *remarks);
void remarks_add(struct remarks *remarks, const char *text, const char *node);
size_t remarks_count(const struct remarks *remarks);

/* Adds "<lead> a and b: <text>." for each. */
void remarks_add_sentences(const struct remarks *remarks, const char *lead, size_t names_each,
                           struct buffer *message);

/* "<text> (from a and b); ...". The caller owns the result. */
char *remarks_as_evidence(const struct remarks *remarks);
