/* A small map that owns its strings, sorted by key: labels and properties. Zeroed is empty. */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"

struct strmap_entry {
    char *key;
    char *value;
};

struct strmap {
    struct strmap_entry *entries;
    size_t count;
};

#define cleanup_strmap CLEANUP(strmap_done)

void strmap_done(struct strmap *map);
void strmap_set(struct strmap *map, const char *key, const char *value);
void strmap_set_all(struct strmap *map, const struct strmap *overrides);
const char *strmap_get(const struct strmap *map, const char *key);

bool strmap_equal(const struct strmap *a, const struct strmap *b);

/* True if map has every key of wanted, with the same value. */
bool strmap_includes(const struct strmap *map, const struct strmap *wanted);
