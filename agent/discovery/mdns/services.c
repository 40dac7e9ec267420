#include "agent/discovery/mdns/services.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"

/* Twice the limit on devices, so that the limit can be named and a flood still ends. */
#define MAX_SERVICES (2 * (size_t)MAX_DEVICES)
#define MAX_STRAYS 100

/* Every machine on the network hears each question, so they are rarer than other polls. */
#define INTERVALS_PER_PERIOD 3

/* Multicast gets lost, most of all on Wi-Fi. */
#define QUESTIONS_BEFORE_SILENCE 4

/* A responder repeats no record within a second, and may wait a little before it answers. */
#define ANSWER_WAIT_MS 1250

static void free_service(void *value)
{
    struct mdns_service *service = value;

    free(service->name);
    free(service->label);
    free(service->type);
    free(service->id);
    free(service->host);
    host_addresses_done(&service->addresses);
    strmap_done(&service->txt);
    free(service);
}

static void free_stray(void *value)
{
    struct mdns_stray *stray = value;

    free(stray->cause);
    free(stray);
}

void services_done(struct mdns_services *services)
{
    table_done(&services->by_name, free_service);
    table_done(&services->strays, free_stray);
}

int64_t services_period_ms(const struct mdns_services *services)
{
    return INTERVALS_PER_PERIOD * services->host->tools->settings->interval_ms;
}

static void set_state(struct mdns_services *services, struct mdns_service *service,
                      enum service_state state, int64_t now_ms)
{
    if (service->state == state)
        return;

    service->state = state;
    service->since_ms = now_ms;
    services->has_changed = true;
}

static void set_due(struct mdns_services *services, struct mdns_service *service, int64_t due_ms)
{
    service->due_ms = due_ms;
    services->due_ms = MIN(services->due_ms, due_ms);
}

static bool is_gone(const struct mdns_service *service)
{
    return service->state == SERVICE_SILENT || service->state == SERVICE_DEPARTED;
}

/* NULL if the name is not that of a service of this type, or there is no room for it. */
static struct mdns_service *add_service(struct mdns_services *services, const char *name,
                                        const char *listed_under)
{
    const char *subtype_end = strstr(listed_under, "._sub.");
    const char *whole_type = subtype_end ? subtype_end + strlen("._sub.") : listed_under;
    cleanup_free char *label = NULL;
    cleanup_free char *rest = NULL;

    if (!mdns_name_split(name, &label, &rest) || strcasecmp(rest, whole_type) != 0)
        return NULL;

    cleanup_free char *type = xstrndup(whole_type, strlen(whole_type) - strlen(".local"));
    cleanup_free char *as_given = xasprintf("%s.%s", label, type);
    cleanup_free char *id = text_lower_cased(as_given);
    if (table_count(&services->by_name) >= MAX_SERVICES &&
        !services->host->is_known(services->host, id, true)) {
        services->has_changed |= !services->has_overflowed;
        services->has_overflowed = true;
        return NULL;
    }

    struct mdns_service *service = NEW(struct mdns_service);
    cleanup_free char *key = text_lower_cased(name);
    service->name = xstrdup(name);
    service->label = STEAL(label);
    service->type = STEAL(type);
    service->id = STEAL(id);
    table_put(&services->by_name, key, service);
    return service;
}

/* It may have left only one of several networks, so it is asked once more. */
static void hear_goodbye(struct mdns_services *services, struct mdns_service *service,
                         int64_t now_ms)
{
    set_state(services, service, SERVICE_DEPARTED, now_ms);
    service->listing_ttl_ms = 0;
    set_due(services, service, now_ms + ANSWER_WAIT_MS);
}

static void hear_listing(struct mdns_services *services, const struct mdns_record *record,
                         int64_t now_ms)
{
    const struct strlist *types = &services->settings->types;
    ssize_t type = strlist_find(types, record->name);

    if (type < 0)
        return;

    cleanup_free char *key = text_lower_cased(record->target);
    struct mdns_service *service = table_get(&services->by_name, key);
    if (record->ttl_ms == 0) {
        if (service)
            hear_goodbye(services, service, now_ms);
        return;
    }

    bool is_news = !service || (is_gone(service) && service->listing_ttl_ms == 0);
    if (!service)
        service = add_service(services, record->target, types->items[type]);
    if (!service)
        return;

    service->listed_under = types->items[type];
    service->listed_ms = now_ms;
    service->listing_ttl_ms = record->ttl_ms;
    if (is_news)
        set_due(services, service, now_ms);
}

static void hear_location(struct mdns_services *services, struct mdns_service *service,
                          const struct mdns_record *record, int64_t now_ms)
{
    cleanup_free char *host = text_lower_cased(record->target);
    bool is_same = text_equal(host, service->host) && record->port == service->port;

    /* One that moves may take back its old record after it has announced the new one. */
    if (record->ttl_ms == 0) {
        if (is_same)
            hear_goodbye(services, service, now_ms);
        return;
    }

    /* Whether it is still listed under a subtype, only a listing can tell. */
    if (service->state == SERVICE_DEPARTED && service->listing_ttl_ms == 0 &&
        strstr(service->listed_under, "._sub."))
        return;

    bool has_moved = !text_equal(host, service->host);
    if (has_moved)
        host_addresses_done(&service->addresses);
    text_replace(&service->host, host);
    service->port = record->port;
    service->unanswered = 0;
    services->has_changed |= !is_same;

    if (service->state == SERVICE_RESOLVING)
        return;
    if (service->state == SERVICE_ALIVE && !has_moved) {
        int64_t wait_ms = MIN(services_period_ms(services), record->ttl_ms * 8 / 10);

        set_due(services, service, now_ms + MAX(wait_ms, ANSWER_WAIT_MS));
        return;
    }
    set_state(services, service, SERVICE_RESOLVING, now_ms);
    set_due(services, service, now_ms);
}

static void hear_txt(struct mdns_services *services, struct mdns_service *service,
                     const struct mdns_record *record)
{
    if (record->ttl_ms == 0 || (service->has_txt && strmap_equal(&service->txt, &record->txt)))
        return;

    strmap_done(&service->txt);
    strmap_set_all(&service->txt, &record->txt);
    service->has_txt = true;
    services->has_changed = true;
}

static void hear_details(struct mdns_services *services, const struct mdns_record *record,
                         int64_t now_ms)
{
    struct mdns_service *service = table_get(&services->by_name, record->name);

    if (service && record->type == ns_t_srv)
        hear_location(services, service, record, now_ms);
    else if (service && record->type == ns_t_txt)
        hear_txt(services, service, record);
}

static void hear_addresses(struct mdns_services *services, struct mdns_service *service,
                           const struct mdns_records *records, unsigned link, int64_t now_ms)
{
    bool has_heard = false;

    for (size_t i = 0; i < records->count; i++) {
        const struct mdns_record *record = &records->items[i];

        if ((record->type == ns_t_a || record->type == ns_t_aaaa) &&
            text_equal(record->name, service->host)) {
            host_addresses_hear(&service->addresses, record, link, now_ms);
            has_heard = true;
        }
    }
    if (has_heard && host_addresses_choose(&service->addresses, now_ms))
        services->has_changed = true;

    if (service->state == SERVICE_RESOLVING && service->has_txt &&
        host_addresses_have_best_kind(&service->addresses)) {
        set_state(services, service, SERVICE_ALIVE, now_ms);
        set_due(services, service, now_ms + 2 * (int64_t)ANSWER_WAIT_MS);
    }
}

/* A datagram may take back old records and give new ones, in any order. */
static void hear_records(struct mdns_services *services, const struct mdns_records *records,
                         bool takes_goodbyes, int64_t now_ms)
{
    for (size_t i = 0; i < records->count; i++) {
        const struct mdns_record *record = &records->items[i];

        if (record->type == ns_t_ptr && (record->ttl_ms == 0) == takes_goodbyes)
            hear_listing(services, record, now_ms);
    }
    for (size_t i = 0; i < records->count; i++) {
        if ((records->items[i].ttl_ms == 0) == takes_goodbyes)
            hear_details(services, &records->items[i], now_ms);
    }
}

/* Faults of devices that nobody looks for are not worth a note. */
static bool mentions_wanted_type(const struct mdns_services *services, const uint8_t *datagram,
                                 size_t length)
{
    const struct strlist *types = &services->settings->types;

    for (size_t i = 0; i < types->count; i++) {
        if (memmem(datagram, length, types->items[i], strcspn(types->items[i], ".")))
            return true;
    }
    return false;
}

static void hear_stray(struct mdns_services *services, const char *sender, const char *cause,
                       int64_t now_ms)
{
    struct mdns_stray *stray = table_get(&services->strays, sender);

    if (!stray && table_count(&services->strays) < MAX_STRAYS) {
        stray = NEW(struct mdns_stray);
        stray->cause = xstrdup(cause);
        table_put(&services->strays, sender, stray);
        services->has_changed = true;
    }
    if (stray)
        stray->heard_ms = now_ms;
}

void services_hear(struct mdns_services *services, const uint8_t *datagram, size_t length,
                   const char *sender, unsigned link, int64_t now_ms)
{
    CLEANUP(mdns_records_done) struct mdns_records records = { 0 };
    cleanup_error struct error err = { 0 };

    if (mdns_records_parse(datagram, length, &records, &err) < 0) {
        if (mentions_wanted_type(services, datagram, length))
            hear_stray(services, sender, err.message, now_ms);
        return;
    }
    if (records.count == 0)
        return;

    hear_records(services, &records, true, now_ms);
    hear_records(services, &records, false, now_ms);
    TABLE_FOREACH(entry, &services->by_name)
        hear_addresses(services, table_value(entry), &records, link, now_ms);
}

static void forget_old(struct mdns_services *services, int64_t now_ms)
{
    int64_t long_ago_ms = now_ms - 3 * services_period_ms(services);

    TABLE_FOREACH(entry, &services->by_name) {
        const struct mdns_service *service = table_value(entry);

        if (is_gone(service) && MAX(service->since_ms, service->listed_ms) < long_ago_ms &&
            !services->host->is_known(services->host, service->id, true)) {
            free_service(table_remove(&services->by_name, table_key(entry)));
            services->has_overflowed = false;
            services->has_changed = true;
        }
    }
    TABLE_FOREACH(entry, &services->strays) {
        const struct mdns_stray *stray = table_value(entry);

        if (stray->heard_ms < long_ago_ms) {
            free_stray(table_remove(&services->strays, table_key(entry)));
            services->has_changed = true;
        }
    }
}

void services_browse(struct mdns_services *services, struct mdns_query *query, int64_t now_ms)
{
    forget_old(services, now_ms);

    for (size_t i = 0; i < services->settings->types.count; i++) {
        const char *type = services->settings->types.items[i];

        mdns_query_ask(query, type, ns_t_ptr);
        TABLE_FOREACH(entry, &services->by_name) {
            const struct mdns_service *service = table_value(entry);
            int64_t left_ms = service->listed_ms + service->listing_ttl_ms - now_ms;

            if (service->listed_under == type && service->state == SERVICE_ALIVE &&
                left_ms > service->listing_ttl_ms / 2)
                mdns_query_know(query, type, service->name, left_ms);
        }
        mdns_query_flush(query);
    }
}

static void ask(struct mdns_services *services, struct mdns_service *service,
                struct mdns_query *query, int64_t now_ms)
{
    if (service->state == SERVICE_RESOLVING && now_ms >= service->since_ms + ANSWER_WAIT_MS)
        set_state(services, service, SERVICE_ALIVE, now_ms);

    if (!is_gone(service) && service->unanswered >= QUESTIONS_BEFORE_SILENCE) {
        set_state(services, service, SERVICE_SILENT, now_ms);
        service->listing_ttl_ms = 0;
        service->due_ms = NEVER_MS;
        return;
    }

    mdns_query_ask(query, service->name, ns_t_srv);
    mdns_query_ask(query, service->name, ns_t_txt);
    if (service->host) {
        mdns_query_ask(query, service->host, ns_t_a);
        mdns_query_ask(query, service->host, ns_t_aaaa);
    }

    /* Browsing brings back one that is gone. */
    service->unanswered++;
    service->due_ms = is_gone(service) ? NEVER_MS : now_ms + ANSWER_WAIT_MS;
    if (is_gone(service))
        service->listing_ttl_ms = 0;
}

void services_ask(struct mdns_services *services, struct mdns_query *query, int64_t now_ms)
{
    services->due_ms = NEVER_MS;
    TABLE_FOREACH(entry, &services->by_name) {
        struct mdns_service *service = table_value(entry);

        if (service->due_ms <= now_ms)
            ask(services, service, query, now_ms);
        services->due_ms = MIN(services->due_ms, service->due_ms);
    }
    mdns_query_flush(query);
}
