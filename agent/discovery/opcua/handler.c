#include "agent/discovery/opcua/handler.h"

#include <stdlib.h>

#include "agent/discovery/details.h"
#include "agent/discovery/filter.h"
#include "agent/discovery/opcua/find_servers.h"
#include "agent/discovery/opcua/url.h"
#include "agent/discovery/poller.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"

#define DEFAULT_URL "opc.tcp://localhost:4840/"
#define RESOLVE_TIMEOUT_MS (3 * SECOND_MS)
#define MAX_SERVERS_PER_URL 1000
#define MAX_NAME_BYTES 100

/* A server as some URL has listed it. */
struct server {
    struct target *target;
    char *advertised;
    char *id; /* NULL until its host has been looked up; then kept, so flaky DNS cannot rename it */
    struct dial *lookup;
};

struct target {
    struct run *run;
    char *url;
    struct find_servers *call;
    struct table servers; /* by advertised URL */
    bool is_answering;    /* its servers are remembered, and not reported, while it is not */
    size_t lookups;
    char *remark;
};

struct run {
    const struct handler_host *host;
    struct filter names;
    struct table targets; /* by URL */
    struct poller *poller;
};

static void server_free(void *value)
{
    struct server *server = value;

    dial_cancel(server->lookup);
    free(server->advertised);
    free(server->id);
    free(server);
}

static void target_free(void *value)
{
    struct target *target = value;

    find_servers_cancel(target->call);
    table_done(&target->servers, server_free);
    free(target->remark);
    free(target->url);
    free(target);
}

static void on_looked_up(void *context, int fd, const struct net_failure *failure)
{
    struct server *server = context;
    struct target *target = server->target;

    server->lookup = NULL;
    server->id =
        failure ? opcua_url_fallback(target->url, server->advertised) : xstrdup(server->advertised);
    poller_changed(target->run->poller);
    if (--target->lookups == 0)
        poller_checked(target->run->poller, target->url, true);
}

static struct server *server_new(struct target *target, const char *advertised, const char *host)
{
    struct server *server = NEW(struct server);
    struct dial_request request = {
        .host = host,
        .timeout_ms = RESOLVE_TIMEOUT_MS,
        .resolve_only = true,
        .done = on_looked_up,
        .context = server,
    };

    server->target = target;
    server->advertised = xstrdup(advertised);
    server->lookup = dial_start(target->run->host->tools->dialer, &request);
    target->lookups++;
    return server;
}

/* Takes its first opc.tcp URL, with what is known of it from `before`. */
static void keep_server(struct target *target, const struct application *application,
                        struct table *before)
{
    for (size_t i = 0; i < application->discovery_urls.count; i++) {
        const char *advertised = application->discovery_urls.items[i];
        cleanup_opcua_url struct opcua_url url = { 0 };

        if (!opcua_url_parse(advertised, &url))
            continue;

        if (!table_get(&target->servers, advertised)) {
            struct server *known = table_remove(before, advertised);
            table_put(&target->servers, advertised,
                      known ? known : server_new(target, advertised, url.host));
        }
        return;
    }
}

/* Returns a remark for the user, or NULL. */
static char *keep_servers(struct target *target, const struct conversation *answer,
                          struct table *before)
{
    char *remark = NULL;

    if (answer->application_count > MAX_SERVERS_PER_URL)
        return xasprintf("%s lists more than the limit of %d applications", target->url,
                         MAX_SERVERS_PER_URL);

    for (size_t i = 0; i < answer->application_count; i++) {
        const struct application *application = &answer->applications[i];

        if (!filter_admits(&target->run->names, application->name))
            continue;

        if (application->type == APPLICATION_SERVER) {
            keep_server(target, application, before);
        } else if (application->type == APPLICATION_CLIENT_AND_SERVER && !remark) {
            cleanup_free char *name = text_printable(application->name, MAX_NAME_BYTES);
            remark = xasprintf(
                "\"%s\" at %s is left out, as in Akri, because its type is ClientAndServer", name,
                target->url);
        }
    }
    return remark;
}

static void on_answer(void *context, const struct conversation *answer, const char *failure)
{
    struct target *target = context;
    struct table before = { 0 };

    if (answer) {
        before = target->servers;
        target->servers = (struct table){ 0 };
    }

    cleanup_free char *remark = answer ? keep_servers(target, answer, &before)
                                       : xasprintf("cannot ask %s: %s", target->url, failure);
    bool has_changed = table_count(&before) > 0 || !text_equal(remark, target->remark);

    target->call = NULL;
    target->is_answering = answer != NULL;
    text_replace(&target->remark, remark);
    table_done(&before, server_free);
    if (target->lookups == 0)
        poller_checked(target->run->poller, target->url, has_changed);
}

static void check(void *context, const char *url)
{
    const struct run *run = context;
    struct target *target = table_get(&run->targets, url);

    target->call = find_servers_start(run->host->tools->dialer, url, on_answer, target);
}

static void begin_round(void *context)
{
    const struct run *run = context;

    TABLE_FOREACH(entry, &run->targets) {
        const struct target *target = table_value(entry);

        if (!target->call && target->lookups == 0)
            poller_add(run->poller, target->url, target->is_answering);
    }
}

static void collect(void *context, struct finding *finding)
{
    const struct run *run = context;

    TABLE_FOREACH(entry, &run->targets) {
        const struct target *target = table_value(entry);

        if (target->remark)
            strlist_add(&finding->notes, target->remark);

        TABLE_FOREACH(listed, &target->servers) {
            const struct server *server = table_value(listed);
            if (!server->id || !target->is_answering)
                continue;

            struct device *device = device_list_add(&finding->devices, server->id);
            device->shared = true;
            strmap_set(&device->properties, "OPCUA_DISCOVERY_URL", server->id);
        }
    }
}

static void add_target(struct run *run, const char *url)
{
    if (table_get(&run->targets, url))
        return;

    struct target *target = NEW(struct target);
    target->run = run;
    target->url = xstrdup(url);
    table_put(&run->targets, url, target);
}

static int read_urls(const struct json *details, struct run *run, struct strlist *notes,
                     struct error *err)
{
    const struct json *method = NULL;
    const struct json *standard = NULL;
    const struct json *urls = NULL;

    if (details_map(details, "opcuaDiscoveryMethod", &method, err) < 0 ||
        details_map(method, "standard", &standard, err) < 0)
        return -1;
    if (!json_get(method, "standard"))
        return yaml_error(
            err, method ? method : details,
            "opcuaDiscoveryMethod.standard is missing; expected it, with a list discoveryUrls");

    details_note_unknown_keys(method, (const char *const[]){ "standard", NULL }, notes);
    details_note_unknown_keys(standard, (const char *const[]){ "discoveryUrls", NULL }, notes);
    if (json_is_absent(json_get(standard, "discoveryUrls")))
        add_target(run, DEFAULT_URL);
    else if (details_text_list(standard, "discoveryUrls", &urls, err) < 0)
        return -1;

    JSON_FOREACH(item, urls) {
        cleanup_opcua_url struct opcua_url url = { 0 };

        if (!opcua_url_parse(item->text, &url) || url.port == 0)
            return yaml_error(
                err, item, "the discovery URL is \"%s\"; expected opc.tcp://HOST:PORT", item->text);
        add_target(run, item->text);
    }
    return 0;
}

static void stop(void *context)
{
    struct run *run = context;

    table_done(&run->targets, target_free);
    poller_free(run->poller);
    filter_done(&run->names);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct run *run = NEW(struct run);

    if (read_urls(details, run, notes, err) < 0 ||
        filter_read(details, "applicationNames", false, &run->names, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    details_note_unknown_keys(
        details, (const char *const[]){ "opcuaDiscoveryMethod", "applicationNames", NULL }, notes);
    run->host = host;
    run->poller = poller_new(&(struct poller_options){ host, begin_round, check, collect, run });
    return run;
}

const struct handler opcua_handler = {
    .name = "opcua",
    .start = start,
    .stop = stop,
};
