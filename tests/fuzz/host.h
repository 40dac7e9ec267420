#pragma once

#include "agent/discovery/handler.h"
#include "common/base/clock.h"

static inline bool knows_all(const struct handler_host *host, const char *id, bool shared)
{
    return true;
}

static inline void lists_one(const struct handler_host *host, struct strlist *ret)
{
    strlist_add(ret, "known");
}

static inline const struct handler_host *fuzz_host(void)
{
    static const struct discovery_settings settings = { .interval_ms = SECOND_MS };
    static const struct discovery_tools tools = { .settings = &settings };
    static const struct properties none;
    static const struct handler_host host = { &tools, &none, .is_known = knows_all,
                                              .list_known = lists_one };

    return &host;
}
