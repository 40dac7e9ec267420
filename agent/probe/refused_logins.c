#include "agent/probe/refused_logins.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct refusal {
    char *inputs;
    char *message;
};

static void refusal_free(void *value)
{
    struct refusal *refusal = value;

    if (!refusal)
        return;

    free(refusal->inputs);
    free(refusal->message);
    free(refusal);
}

static void free_by_probe(void *by_probe)
{
    if (by_probe)
        table_done(by_probe, refusal_free);
    free(by_probe);
}

void refused_logins_done(struct refused_logins *refusals)
{
    table_done(&refusals->by_instance, free_by_probe);
}

void refused_logins_add(struct refused_logins *refusals, const struct attempt *attempt,
                        const char *message)
{
    struct table *by_probe = table_get(&refusals->by_instance, attempt->instance_key);
    struct refusal *refusal = NEW(struct refusal);

    if (!by_probe) {
        by_probe = NEW(struct table);
        table_put(&refusals->by_instance, attempt->instance_key, by_probe);
    }
    refusal->inputs = xstrdup(attempt->inputs);
    refusal->message = xstrdup(message);
    refusal_free(table_put(by_probe, attempt->probe, refusal));
}

const char *refused_logins_recall(struct refused_logins *refusals, const struct attempt *attempt)
{
    struct table *by_probe = table_get(&refusals->by_instance, attempt->instance_key);
    const struct refusal *refusal = by_probe ? table_get(by_probe, attempt->probe) : NULL;

    if (!refusal)
        return NULL;
    if (text_equal(refusal->inputs, attempt->inputs))
        return refusal->message;

    refusal_free(table_remove(by_probe, attempt->probe));
    return NULL;
}

void refused_logins_forget(struct refused_logins *refusals, const char *instance_key)
{
    free_by_probe(table_remove(&refusals->by_instance, instance_key));
}
