/* A map from a string to any number of borrowed pointers. Zeroed is empty. */
#pragma once

#include "common/base/table.h"

struct index {
    struct table buckets;
};

struct index_bucket {
    const void **items; /* in no particular order */
    size_t count;
};

void index_done(struct index *index);

/* Both take constant time. A NULL key is ignored. */
void index_add(struct index *index, const char *key, const void *item);
void index_remove(struct index *index, const char *key, const void *item);

/* Valid until the index changes. */
struct index_bucket index_get(const struct index *index, const char *key);
