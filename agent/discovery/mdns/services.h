/* What mDNS has told of the wanted services, and what to ask next. No I/O. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/discovery/mdns/host_addresses.h"
#include "agent/discovery/mdns/query.h"
#include "agent/discovery/mdns/settings.h"
#include "common/base/table.h"

enum service_state {
    SERVICE_NAMED,     /* only its name is known */
    SERVICE_RESOLVING, /* it answers, and more of its records may be on their way */
    SERVICE_ALIVE,
    SERVICE_SILENT,
    SERVICE_DEPARTED, /* it said goodbye */
};

struct mdns_service {
    char *name;  /* as in a record */
    char *label; /* such as Front Door */
    char *type;  /* such as _http._tcp */
    char *id;
    enum service_state state;
    int64_t since_ms;

    const char *listed_under; /* one of the settings' types */
    int64_t listed_ms;
    int64_t listing_ttl_ms;

    char *host; /* as in a record, in lower case */
    uint16_t port;
    struct host_addresses addresses;
    bool has_txt;
    struct strmap txt;

    int64_t due_ms;
    unsigned unanswered;
};

/* Its owner sets the first two, and zeroes the rest. */
struct mdns_services {
    const struct handler_host *host;
    const struct mdns_settings *settings;

    struct table by_name; /* in lower case */
    struct table strays;  /* of struct mdns_stray, by sender */
    bool has_overflowed;
    bool has_changed; /* for the owner to reset */
    int64_t due_ms;   /* of the next services_ask */
};

/* A machine whose answers cannot be read. */
struct mdns_stray {
    char *cause;
    int64_t heard_ms;
};

void services_done(struct mdns_services *services);

void services_hear(struct mdns_services *services, const uint8_t *datagram, size_t length,
                   const char *sender, unsigned link, int64_t now_ms);

/* Asks for all services of the wanted types, and forgets what is long gone. */
void services_browse(struct mdns_services *services, struct mdns_query *query, int64_t now_ms);

/* Asks each service whose turn it is, and gives up on those that have not answered. */
void services_ask(struct mdns_services *services, struct mdns_query *query, int64_t now_ms);

/* How often a steady service is asked, and how often new ones are looked for. */
int64_t services_period_ms(const struct mdns_services *services);
