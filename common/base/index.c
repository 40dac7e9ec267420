#include "common/base/index.h"

#include <stdlib.h>

#include "common/base/memory.h"

static void bucket_free(void *value)
{
    struct index_bucket *bucket = value;

    free(bucket->items);
    free(bucket);
}

void index_done(struct index *index)
{
    table_done(&index->buckets, bucket_free);
}

void index_add(struct index *index, const char *key, const void *item)
{
    if (!key)
        return;

    struct index_bucket *bucket = table_get(&index->buckets, key);
    if (!bucket) {
        bucket = NEW(struct index_bucket);
        table_put(&index->buckets, key, bucket);
    }
    *ARRAY_APPEND(bucket->items, bucket->count) = item;
}

void index_remove(struct index *index, const char *key, const void *item)
{
    struct index_bucket *bucket = key ? table_get(&index->buckets, key) : NULL;

    if (!bucket)
        return;

    /* From the end: what changed last is likely to change next. */
    for (size_t i = bucket->count; i > 0; i--) {
        if (bucket->items[i - 1] == item) {
            bucket->count--;
            bucket->items[i - 1] = bucket->items[bucket->count];
            break;
        }
    }
    if (bucket->count == 0)
        bucket_free(table_remove(&index->buckets, key));
}

struct index_bucket index_get(const struct index *index, const char *key)
{
    const struct index_bucket *bucket = table_get(&index->buckets, key);

    return bucket ? *bucket : (struct index_bucket){ 0 };
}
