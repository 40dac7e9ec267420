#include "agent/report/repairs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/backoff.h"
#include "common/base/memory.h"

/* Joining takes up to three, and an Instance may well be deleted or wiped once after that. */
#define FREE_WRITES 8
#define FIRST_WAIT_MS 250

struct streak {
    unsigned writes;
    int64_t last_ms;
};

void repairs_done(struct repairs *repairs)
{
    table_done(&repairs->by_key, free);
}

void repairs_note_write(struct repairs *repairs, const char *key, int64_t now_ms)
{
    struct streak *streak = table_get(&repairs->by_key, key);

    if (!streak) {
        streak = NEW(struct streak);
        table_put(&repairs->by_key, key, streak);
    }
    streak->writes++;
    streak->last_ms = now_ms;
}

void repairs_forget(struct repairs *repairs, const char *key)
{
    free(table_remove(&repairs->by_key, key));
}

void repairs_age(struct repairs *repairs, int64_t now_ms)
{
    TABLE_FOREACH(entry, &repairs->by_key) {
        const struct streak *streak = table_value(entry);

        if (now_ms - streak->last_ms >= repairs->lease_ms)
            repairs_forget(repairs, table_key(entry));
    }
}

int64_t repairs_wait_ms(const struct repairs *repairs, const char *key, int64_t now_ms)
{
    const struct streak *streak = table_get(&repairs->by_key, key);

    if (!streak || streak->writes < FREE_WRITES)
        return 0;

    int64_t wait_ms =
        backoff_ms(FIRST_WAIT_MS, repairs->lease_ms / 4, streak->writes - FREE_WRITES + 1);
    return MAX(streak->last_ms + wait_ms - now_ms, 0);
}
