/* What the messages have told of each publisher, and the finding that follows. No I/O. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/discovery/mqtt/settings.h"
#include "common/base/table.h"

/* Borrowed. */
struct mqtt_message {
    const char *topic;
    const char *payload;
    size_t length;
    bool is_retained; /* from before the subscription, and of any age */
};

/* Its owner sets the first two, and zeroes the rest. */
struct publishers {
    const struct handler_host *host;
    const struct mqtt_settings *settings;

    struct table by_id;
    int64_t listening_since_ms;
    int64_t judged_ms;
    bool is_bridge_offline;
    bool has_overflowed;
    bool has_changed; /* for the owner to reset */
};

void publishers_done(struct publishers *publishers);

/* A connection begins. Any last will may have been missed, so nothing counts as seen any more. */
void publishers_begin(struct publishers *publishers, int64_t now_ms);

void publishers_hear(struct publishers *publishers, const struct mqtt_message *message,
                     int64_t now_ms);

/* All that was published up to `heard_until_ms` has been heard. Returns when somebody's silence may
 * next count, or NEVER_MS. */
int64_t publishers_judge_silence(struct publishers *publishers, int64_t heard_until_ms);

void publishers_summarize(const struct publishers *publishers, struct finding *finding);
