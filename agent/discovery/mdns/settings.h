/* The handler's discoveryDetails, and what its filters make of a service. No I/O. */
#pragma once

#include "agent/discovery/filter.h"

struct txt_filter {
    char *key; /* as mdns_txt_key gives it */
    struct filter filter;
};

struct mdns_settings {
    struct strlist types; /* whole names in lower case, such as _ipp._tcp.local */
    struct filter names;
    struct txt_filter *txt;
    size_t txt_count;
    struct strlist omitted_keys;
};

/* *ret starts zeroed, and needs mdns_settings_done even on failure. */
int mdns_settings_read(const struct json *details, struct mdns_settings *ret, struct strlist *notes,
                       struct error *err);
void mdns_settings_done(struct mdns_settings *settings);

/* The first key whose filter does not admit the service, or NULL. */
const char *mdns_refusing_txt_key(const struct mdns_settings *settings, const struct strmap *txt);
