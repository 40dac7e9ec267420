/* The handler's discoveryDetails, and what its filters make of a camera. No I/O. */
#pragma once

#include "agent/discovery/filter.h"
#include "agent/discovery/host_ranges.h"
#include "agent/discovery/onvif/addresses.h"
#include "agent/discovery/onvif/messages.h"

struct onvif_settings {
    struct filter ip_addresses;
    struct filter mac_addresses;
    struct filter scopes;
    struct filter uuids;
    struct host_ranges unicast;
    int64_t listen_ms;
    int64_t call_timeout_ms;
    uint16_t reply_port; /* 0 for any */
    bool skips_tls_verification;
};

/* *ret starts zeroed, and needs onvif_settings_done even on failure. */
int onvif_settings_read(const struct json *details, struct onvif_settings *ret,
                        struct strlist *notes, struct error *err);
void onvif_settings_done(struct onvif_settings *settings);

struct verdict {
    const char *filter; /* the key of the one that does not admit it; NULL if all do */
    bool is_undecided;  /* that filter needs an address that is unknown */
};

struct verdict verdict_on_match(const struct onvif_settings *settings,
                                const struct probe_match *match);

struct verdict verdict_on_addresses(const struct onvif_settings *settings, const char *reached_at,
                                    const struct addresses *in_use,
                                    const struct addresses *listed_first);
