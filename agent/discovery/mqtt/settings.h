/* The handler's discoveryDetails and discoveryProperties. No I/O. */
#pragma once

#include "agent/discovery/filter.h"
#include "agent/discovery/mqtt/topics.h"
#include "agent/discovery/properties.h"

struct mqtt_settings {
    char *url;
    char *host;
    uint16_t port;
    bool uses_tls;
    char *username; /* these three may be NULL */
    char *password;
    char *authorities;

    struct topic_pattern *topics;
    size_t topic_count;
    struct filter ids;
    char *offline_payload; /* NULL for the usual ones */
    char *bridge_topic;    /* or NULL */
    int64_t timeout_ms;    /* 0 if silence does not count */
};

/* *ret starts zeroed, and needs mqtt_settings_done even on failure. */
int mqtt_settings_read(const struct json *details, const struct properties *properties,
                       struct mqtt_settings *ret, struct strlist *notes, struct error *err);
void mqtt_settings_done(struct mqtt_settings *settings);
