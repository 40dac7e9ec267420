/* Which publisher a topic belongs to, and what a payload says of it. No I/O. */
#pragma once

#include "common/base/error.h"
#include "common/base/strlist.h"

/* A topic to subscribe to, perhaps with wildcards. */
struct topic_pattern {
    char *text;
    struct strlist levels;
    size_t id_level; /* from 1; 0 if the whole topic is the id */
};

/* id_level is 0 for the first wildcard. *ret needs topic_pattern_done even on failure. */
int topic_pattern_parse(const char *text, size_t id_level, struct topic_pattern *ret,
                        struct error *err);
void topic_pattern_done(struct topic_pattern *pattern);

/* NULL if the topic does not match, or has no id. The caller owns the result. */
char *topic_pattern_id(const struct topic_pattern *pattern, const char *topic);

/* The pattern for that publisher alone. The caller owns the result. */
char *topic_pattern_filled(const struct topic_pattern *pattern, const char *id);

/* Whether they are the same up to the id, and so speak of the same publishers. */
bool topic_patterns_are_kin(const struct topic_pattern *a, const struct topic_pattern *b);

enum payload_kind {
    PAYLOAD_DATA,
    PAYLOAD_EMPTY, /* clears a retained message */
    PAYLOAD_ONLINE,
    PAYLOAD_OFFLINE,
};

/* offline_payload is NULL for the usual ones. */
enum payload_kind payload_classify(const char *bytes, size_t length, const char *offline_payload);
