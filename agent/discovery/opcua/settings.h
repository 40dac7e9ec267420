/* The handler's discoveryDetails. */
#pragma once

#include "agent/discovery/filter.h"

struct opcua_settings {
    struct strlist urls;
    bool has_default_url; /* it lists none, and most nodes may well have no server of their own */
    struct filter names;
    bool includes_client_and_server;
    bool has_unknown_keys;
};

/* Call opcua_settings_done either way. */
int opcua_settings_read(const struct json *details, struct opcua_settings *ret,
                        struct strlist *notes, struct error *err);
void opcua_settings_done(struct opcua_settings *settings);
