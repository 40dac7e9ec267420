#include "common/model/slots.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/names.h"

#define POOL_PREFIX "C:"
#define CLAIM_PREFIX "dra/"

char *slot_id(const char *name, int64_t number)
{
    cleanup_free char *stem = name_as_label_value(name);

    return xasprintf("%s-%" PRId64, stem, number);
}

int64_t slot_number(const char *name, const char *id)
{
    const char *dash = strrchr(id, '-');
    int64_t number = 0;

    if (!dash || !text_to_int(dash + 1, &number))
        return -1;

    cleanup_free char *expected = slot_id(name, number);
    return text_equal(expected, id) ? number : -1;
}

char *slot_holder(const char *node, const char *pool_id)
{
    return pool_id ? xasprintf(POOL_PREFIX "%s:%s", pool_id, node) : xstrdup(node);
}

const char *slot_holder_node(const char *holder)
{
    const char *colon = strrchr(holder, ':');

    return colon ? colon + 1 : holder;
}

char *slot_holder_pool_id(const char *holder)
{
    if (!text_starts_with(holder, POOL_PREFIX))
        return NULL;

    const char *id = holder + strlen(POOL_PREFIX);
    return xstrndup(id, strcspn(id, ":"));
}

void slot_holder_nodes(const struct strmap *usage, struct strlist *nodes)
{
    for (size_t i = 0; i < usage->count; i++) {
        const char *node = slot_holder_node(usage->entries[i].value);

        /* Anyone may write anything there, and only a node can be found dead. */
        if (is_dns_subdomain(node))
            strlist_add_once(nodes, node);
    }
}

size_t slots_held(const struct strmap *usage)
{
    size_t held = 0;

    for (size_t i = 0; i < usage->count; i++)
        held += usage->entries[i].value[0] != '\0' ? 1 : 0;
    return held;
}

char *slot_id_of_claim(const char *uid)
{
    return xasprintf(CLAIM_PREFIX "%s", uid);
}

bool slot_id_is_of_claim(const char *pool_id)
{
    return text_starts_with(pool_id, CLAIM_PREFIX);
}

bool slot_holder_is_claim(const char *holder)
{
    return text_starts_with(holder, POOL_PREFIX CLAIM_PREFIX);
}
