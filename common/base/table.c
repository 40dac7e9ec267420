#include "common/base/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct table_entry *find(const struct table *table, const char *key)
{
    struct table_entry *entry = NULL;

    HASH_FIND_STR(table->head, key, entry);
    return entry;
}

void table_done(struct table *table, void (*free_value)(void *))
{
    struct table_entry *entry = table->head;

    HASH_CLEAR(hh, table->head);
    while (entry) {
        struct table_entry *next = table_next(entry);

        if (free_value)
            free_value(entry->value);
        free(entry);
        entry = next;
    }
}

void *table_get(const struct table *table, const char *key)
{
    const struct table_entry *entry = find(table, key);

    return entry ? entry->value : NULL;
}

void *table_put(struct table *table, const char *key, void *value)
{
    struct table_entry *entry = find(table, key);

    if (!entry) {
        size_t length = strlen(key);

        entry = xcalloc(1, sizeof *entry + length + 1);
        memcpy(entry->key, key, length + 1);
        HASH_ADD_KEYPTR(hh, table->head, entry->key, length, entry);
    }

    void *previous = entry->value;
    entry->value = value;
    return previous;
}

void *table_remove(struct table *table, const char *key)
{
    struct table_entry *entry = find(table, key);

    if (!entry)
        return NULL;

    void *value = entry->value;
    HASH_DEL(table->head, entry);
    free(entry);
    return value;
}

size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->head);
}

struct table_entry *table_next(const struct table_entry *entry)
{
    return entry ? entry->hh.next : NULL;
}

const char *table_key(const struct table_entry *entry)
{
    return entry->key;
}

void *table_value(const struct table_entry *entry)
{
    return entry->value;
}
