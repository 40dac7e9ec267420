#include "common/base/strmap.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void strmap_done(struct strmap *map)
{
    for (size_t i = 0; i < map->count; i++) {
        free(map->entries[i].key);
        free(map->entries[i].value);
    }
    free(map->entries);
    *map = (struct strmap){ 0 };
}

/* Where key is, or would go. */
static size_t position_of(const struct strmap *map, const char *key)
{
    size_t low = 0;
    size_t high = map->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(map->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void strmap_set(struct strmap *map, const char *key, const char *value)
{
    size_t at = position_of(map, key);

    if (at < map->count && strcmp(map->entries[at].key, key) == 0) {
        text_replace(&map->entries[at].value, value);
        return;
    }

    size_t following = map->count - at;
    ARRAY_APPEND(map->entries, map->count);
    memmove(&map->entries[at + 1], &map->entries[at], following * sizeof *map->entries);
    map->entries[at] = (struct strmap_entry){ xstrdup(key), xstrdup(value) };
}

void strmap_set_all(struct strmap *map, const struct strmap *overrides)
{
    for (size_t i = 0; i < overrides->count; i++)
        strmap_set(map, overrides->entries[i].key, overrides->entries[i].value);
}

const char *strmap_get(const struct strmap *map, const char *key)
{
    size_t at = position_of(map, key);

    if (at < map->count && strcmp(map->entries[at].key, key) == 0)
        return map->entries[at].value;
    return NULL;
}

bool strmap_includes(const struct strmap *map, const struct strmap *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        if (!text_equal(strmap_get(map, wanted->entries[i].key), wanted->entries[i].value))
            return false;
    }
    return true;
}

bool strmap_equal(const struct strmap *a, const struct strmap *b)
{
    return a->count == b->count && strmap_includes(a, b);
}
