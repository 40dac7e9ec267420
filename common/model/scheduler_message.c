#include "common/model/scheduler_message.h"

#include <string.h>

#include "common/base/strlist.h"
#include "common/base/text.h"

#define LEAD " nodes are available: "

static char *without_later_stages(const char *message)
{
    static const char *const stages[] = { "no new claims to deallocate",
                                          "preemption:", ". not found" };
    size_t length = strlen(message);

    for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
        const char *stage = strstr(message, stages[i]);

        if (stage && (size_t)(stage - message) < length)
            length = (size_t)(stage - message);
    }
    while (length > 0 && strchr(" ,.", message[length - 1]))
        length--;
    return xstrndup(message, length);
}

/* The words differ between versions of Kubernetes. */
static bool is_about_other_nodes(const char *reason)
{
    return strstr(reason, "satisfy plugin(s) [NodeAffinity]") ||
           strstr(reason, "filtered out by the prefilter") ||
           strstr(reason, "match Pod's node affinity/selector");
}

char *scheduler_message_cut(const char *message, bool is_pinned)
{
    cleanup_free char *whole = without_later_stages(message);
    const char *lead = strstr(whole, LEAD);
    cleanup_strlist struct strlist parts = { 0 };
    cleanup_strlist struct strlist kept = { 0 };

    if (!lead || !is_pinned)
        return STEAL(whole);

    strlist_split(&parts, lead + strlen(LEAD), ',');
    for (size_t i = 0; i < parts.count; i++) {
        const char *reason = parts.items[i] + strspn(parts.items[i], " 0123456789");

        if (text_starts_with(reason, "node(s) ") && !is_about_other_nodes(reason))
            strlist_addf(&kept, "the node %s", reason + strlen("node(s) "));
        else if (!is_about_other_nodes(reason))
            strlist_add(&kept, reason);
    }
    return kept.count > 0 ? strlist_join(&kept, ", ") : STEAL(whole);
}
