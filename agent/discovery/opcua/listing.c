#include "agent/discovery/opcua/listing.h"

#include <stdlib.h>
#include <string.h>

#include "agent/protocols/opcua/url.h"
#include "common/base/text.h"

/* The protocol's own limit. */
#define MAX_URL_BYTES 4096

/* What has answered, as we have called it and as it calls itself. */
struct answerer {
    const char *url;
    struct opcua_url reached;
    struct opcua_url advertised;           /* zeroed if it advertises none */
    const struct application *application; /* NULL if we cannot tell which it is */
    const struct strlist *own_hosts;
};

static const char *first_tcp_url(const struct application *application)
{
    for (size_t i = 0; i < application->discovery_urls.count; i++) {
        const char *text = application->discovery_urls.items[i];
        cleanup_opcua_url struct opcua_url url = { 0 };

        if (strlen(text) <= MAX_URL_BYTES && opcua_url_parse(text, &url))
            return text;
    }
    return NULL;
}

static bool is_same_host(const struct opcua_url *a, const struct opcua_url *b)
{
    return a->host && b->host && strcasecmp(a->host, b->host) == 0;
}

/* How much a record looks like that of the application at the URL, from least to most. */
enum likeness {
    OTHER_PORT_OF_ITS_HOST,
    UNLIKE,
    SAME_PORT,
    DISCOVERY_SERVER,
    SAME_HOST_AND_PORT,
};

static enum likeness likeness(const struct application *application,
                              const struct opcua_url *reached)
{
    enum likeness found = UNLIKE;

    for (size_t i = 0; i < application->discovery_urls.count; i++) {
        cleanup_opcua_url struct opcua_url url = { 0 };

        if (!opcua_url_parse(application->discovery_urls.items[i], &url))
            continue;

        bool has_port = opcua_url_port(&url) == reached->port;
        if (has_port && is_same_host(&url, reached))
            return SAME_HOST_AND_PORT;
        if (has_port)
            found = SAME_PORT;
        else if (found == UNLIKE && is_same_host(&url, reached))
            found = OTHER_PORT_OF_ITS_HOST;
    }
    return application->type == APPLICATION_DISCOVERY_SERVER ? DISCOVERY_SERVER : found;
}

static bool share_a_port(const struct application *a, const struct application *b)
{
    cleanup_opcua_url struct opcua_url first = { 0 };
    cleanup_opcua_url struct opcua_url second = { 0 };

    return opcua_url_parse(text_or(first_tcp_url(a), ""), &first) &&
           opcua_url_parse(text_or(first_tcp_url(b), ""), &second) &&
           is_same_host(&first, &second) && opcua_url_port(&first) == opcua_url_port(&second);
}

/* Every server must describe itself in its answer, but nothing marks that record. Of several on the
 * port that has answered, as in a redundant set, we take the first. NULL if we have not even that
 * to go by: a wrong guess would send brokers to another server. */
static const struct application *find_own_record(const struct conversation *answer,
                                                 const struct opcua_url *reached)
{
    const struct application *own = NULL;
    enum likeness best = UNLIKE;
    bool has_rival = false;

    for (size_t i = 0; i < answer->application_count; i++) {
        const struct application *application = &answer->applications[i];
        enum likeness found = likeness(application, reached);

        if (!own || found > best) {
            own = application;
            best = found;
            has_rival = false;
        } else if (found == best && best < SAME_PORT && !has_rival) {
            has_rival = !share_a_port(own, application);
        }
    }
    return has_rival ? NULL : own;
}

/* A name counts with or without its domain. */
static bool is_own_host(const struct strlist *own_hosts, const char *host)
{
    cleanup_free char *lower = text_lower_cased(host);
    cleanup_free char *first_label = xstrndup(lower, strcspn(lower, "."));

    return strlist_contains(own_hosts, lower) || strlist_contains(own_hosts, first_label);
}

/* Loopback leads to another server on each node, and from a broker's Pod to none. */
static bool is_better_than_loopback(const struct answerer *answerer, const struct opcua_url *url)
{
    return opcua_host_is_local(answerer->reached.host) && url->host &&
           !opcua_host_is_local(url->host) && is_own_host(answerer->own_hosts, url->host);
}

static char *own_id(const struct answerer *answerer, const char *advertised)
{
    if (is_better_than_loopback(answerer, &answerer->advertised))
        return xstrdup(advertised);
    return opcua_url_as_reached(answerer->url, advertised);
}

static void place_other(const struct answerer *answerer, struct entry *entry)
{
    const struct opcua_url *reached = &answerer->reached;
    cleanup_opcua_url struct opcua_url url = { 0 };

    if (!entry->advertised || !opcua_url_parse(entry->advertised, &url))
        return;

    bool shares_host = is_same_host(&url, &answerer->advertised);
    bool is_beside = shares_host || opcua_host_is_local(url.host);

    /* As a gateway does, for the servers behind it. */
    entry->is_direct = answerer->application && shares_host &&
                       opcua_url_port(&url) == opcua_url_port(&answerer->advertised) &&
                       answerer->application->type != APPLICATION_DISCOVERY_SERVER;

    if (entry->is_direct && !is_better_than_loopback(answerer, &url))
        entry->id = opcua_url_format(reached->host, reached->port, url.path);
    else if (is_beside && !opcua_host_is_local(reached->host))
        entry->id = opcua_url_format(reached->host, url.port, url.path);
    else
        entry->id = xstrdup(entry->advertised);
}

void listing_read(const struct conversation *answer, const struct strlist *own_hosts,
                  struct listing *ret)
{
    struct answerer answerer = { .url = answer->channel.url, .own_hosts = own_hosts };

    opcua_url_parse(answer->channel.url, &answerer.reached);
    answerer.application = find_own_record(answer, &answerer.reached);

    const char *own_url = answerer.application ? first_tcp_url(answerer.application) : NULL;
    if (own_url)
        opcua_url_parse(own_url, &answerer.advertised);

    for (size_t i = 0; i < answer->application_count; i++) {
        struct entry *entry = ARRAY_APPEND(ret->entries, ret->count);

        entry->application = &answer->applications[i];
        entry->advertised = first_tcp_url(entry->application);
        if (entry->application == answerer.application) {
            entry->id = own_id(&answerer, own_url);
            entry->is_direct = true;
        } else {
            place_other(&answerer, entry);
        }
    }
    opcua_url_done(&answerer.reached);
    opcua_url_done(&answerer.advertised);
}

void listing_done(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].id);
    free(listing->entries);
    *listing = (struct listing){ 0 };
}
