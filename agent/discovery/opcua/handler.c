#include "agent/discovery/opcua/handler.h"

#include <stdlib.h>

#include "agent/discovery/opcua/own_hosts.h"
#include "agent/discovery/opcua/shortfall.h"
#include "agent/discovery/opcua/summary.h"
#include "agent/discovery/poller.h"
#include "agent/protocols/opcua/url.h"

/* A call that waits or runs: to a configured URL, or to one of the servers that it has listed. */
struct check {
    struct run *run;
    struct target *target;
    char *server_id; /* NULL for the configured URL */
    char *url;
    char *key;
    struct find_servers *call;
};

struct run {
    const struct handler_host *host;
    struct opcua_settings settings;
    struct table targets; /* by URL */
    struct table checks;  /* by their key in the poller */
    struct poller *poller;
};

static void check_free(void *value)
{
    struct check *check = value;

    find_servers_cancel(check->call);
    free(check->server_id);
    free(check->url);
    free(check->key);
    free(check);
}

static void add_check(struct run *run, struct target *target, const char *server_id,
                      const char *url, bool is_known)
{
    cleanup_free char *key =
        server_id ? xasprintf("server %s of %s", server_id, target->url) : xstrdup(target->url);

    if (table_get(&run->checks, key))
        return;

    struct check *check = NEW(struct check);
    check->run = run;
    check->target = target;
    check->server_id = xstrdup_or_null(server_id);
    check->url = xstrdup(url);
    check->key = STEAL(key);
    table_put(&run->checks, check->key, check);
    poller_add(run->poller, check->key, is_known);
}

static void end_check(struct check *check, bool has_changed)
{
    check->call = NULL;
    table_remove(&check->run->checks, check->key);
    poller_checked(check->run->poller, check->key, has_changed);
    check_free(check);
}

static void ask_servers(struct run *run, struct target *target)
{
    TABLE_FOREACH(each, &target->servers) {
        const struct server *server = table_value(each);
        const char *url = server_url_to_ask(server, run->host);

        if (url)
            add_check(run, target, server->id, url, server_is_known(server, run->host));
    }
}

static bool take_result(const struct run *run, struct target *target,
                        const struct find_servers_result *result)
{
    cleanup_strlist struct strlist own_hosts = { 0 };
    cleanup_opcua_url struct opcua_url url = { 0 };
    cleanup_error struct error err = { 0 };

    if (!result->answer)
        return target_failed(target, &result->failure);

    opcua_url_parse(target->url, &url);
    if (opcua_host_is_local(url.host) && own_hosts_read(&own_hosts, &err) < 0)
        return target_failed(target, &(struct net_failure){ err.message, .is_ours = true });
    return target_answered(target, result, &run->settings, &own_hosts);
}

static void on_target_result(void *context, const struct find_servers_result *result)
{
    struct check *check = context;
    bool has_changed = take_result(check->run, check->target, result);

    has_changed |= target_prune(check->target, check->run->host);
    ask_servers(check->run, check->target);
    end_check(check, has_changed);
}

static void on_server_result(void *context, const struct find_servers_result *result)
{
    struct check *check = context;
    struct server *server = table_get(&check->target->servers, check->server_id);

    end_check(check, server && server_asked(server, check->url, result));
}

static void start_check(void *context, const char *key)
{
    const struct run *run = context;
    struct check *check = table_get(&run->checks, key);
    struct find_servers_request request = {
        .url = check->url,
        .is_from_device = check->server_id != NULL,
        .done = check->server_id ? on_server_result : on_target_result,
        .context = check,
    };

    check->call = find_servers_start(run->host->tools->dialer, &request);
}

static void begin_round(void *context)
{
    struct run *run = context;

    TABLE_FOREACH(each, &run->targets) {
        struct target *target = table_value(each);

        add_check(run, target, NULL, target->url, target_is_known(target, run->host));
    }
}

static void collect(void *context, struct finding *finding)
{
    const struct run *run = context;

    opcua_summarize(&run->targets, run->host, finding);
    opcua_describe_shortfall(&run->targets, &run->settings, finding);
}

static void stop(void *context)
{
    struct run *run = context;

    table_done(&run->checks, check_free);
    table_done(&run->targets, target_free);
    poller_free(run->poller);
    opcua_settings_done(&run->settings);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct run *run = NEW(struct run);

    if (opcua_settings_read(details, &run->settings, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    for (size_t i = 0; i < run->settings.urls.count; i++) {
        const char *url = run->settings.urls.items[i];

        if (!table_get(&run->targets, url))
            table_put(&run->targets, url, target_new(url));
    }
    run->host = host;
    run->poller =
        poller_new(&(struct poller_options){ host, begin_round, start_check, collect, run });
    return run;
}

const struct handler opcua_handler = {
    .name = "opcua",
    .start = start,
    .stop = stop,
};
