#include "cli/session.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/serve/loop.h"

#define MAX_WATCH_BACKOFF_MS (5 * SECOND_MS)

struct answer {
    struct session *session;
    bool has_come;
    struct json *body;
    char *failure;
};

int session_init(struct session *session, const struct options *options, struct error *err)
{
    session->options = options;
    session->loop = loop_new(err);

    /* What goes wrong is the command's to say, once. */
    if (!session->loop || log_set_level("error", err) < 0 ||
        kube_config_load(options->kubeconfig, options->context, &session->config, err) < 0)
        return -1;

    const char *usual = text_or(session->config.context_namespace, session->config.namespace);
    session->namespace = text_or(options->namespace, text_or(usual, "default"));
    session->config.exec.shows_errors = true;
    session->client = kube_client_new(session->loop, &session->config, PROGRAM_NAME, err);
    return session->client ? 0 : -1;
}

void session_done(struct session *session)
{
    for (size_t i = 0; i < session->informer_count; i++)
        informer_free(session->informers[i]);
    free(session->informers);
    strlist_done(&session->kept_names);

    kube_client_free(session->client);
    kube_config_done(&session->config);
    if (session->loop)
        event_base_free(session->loop);
}

const char *session_scope(const struct session *session)
{
    return session->options->all_namespaces ? NULL : session->namespace;
}

char *session_describe_scope(const struct session *session)
{
    return session_scope(session) ? xasprintf("namespace %s", session->namespace)
                                  : xstrdup("any namespace");
}

int64_t session_now_ms(const struct session *session)
{
    return session->server_time_ms ? session->server_time_ms : clock_wall_ms();
}

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct answer *answer = context;

    answer->has_come = true;
    answer->session->status = reply->status;
    answer->session->server_time_ms = reply->server_time_ms;
    if (kube_succeeded(reply))
        answer->body = reply->body ? json_copy(reply->body) : json_new(JSON_NULL);
    else
        answer->failure = xstrdup(reply->message);
}

struct json *session_call(struct session *session, struct kube_request request, struct error *err)
{
    struct answer answer = { .session = session };

    request.timeout_ms = session->request_timeout_ms;
    request.wants_server_time = true;
    request.done = on_reply;
    request.context = &answer;
    kube_send(session->client, &request);
    while (!answer.has_come)
        event_base_loop(session->loop, EVLOOP_ONCE);

    if (session->status == KUBE_NO_ANSWER)
        error_set(err, "cannot reach %s: %s", session->config.server, answer.failure);
    else if (answer.failure)
        error_set(err, "%s", answer.failure);

    free(answer.failure);
    return answer.body;
}

struct json *session_list(struct session *session, struct kube_request request, struct error *err)
{
    cleanup_json struct json *items = json_new(JSON_ARRAY);
    cleanup_free char *token = xstrdup("");
    const char *collection = request.path;

    do {
        cleanup_free char *path = xasprintf("%s%slimit=100&continue=%s", collection,
                                            strchr(collection, '?') ? "&" : "?", token);

        request.verb = KUBE_LIST;
        request.path = path;
        cleanup_json struct json *page = session_call(session, request, err);
        if (!page)
            return NULL;

        JSON_FOREACH(item, json_get(page, "items"))
            json_append(items, json_copy(item));
        free(token);
        token = text_url_encoded(text_or(json_text_at(page, "metadata", "continue"), ""));
    } while (token[0] != '\0');

    return STEAL(items);
}

int session_blame_missing_crd(const struct session *session, const struct resource *resource,
                              struct error *err)
{
    if (session->status != KUBE_NOT_FOUND)
        return -1;
    return error_set(err, "the cluster has no resource %s; apply this release's crds/",
                     resource->plural);
}

static void on_news(void *context)
{
    struct session *session = context;

    session->has_news = true;
}

static void on_object(void *context, const struct object *old, const struct object *new)
{
    on_news(context);
}

struct informer *session_watch(struct session *session, struct informer_options options)
{
    options.max_backoff_ms = MAX_WATCH_BACKOFF_MS;
    options.changed = on_object;
    options.state_changed = on_news;
    options.context = session;

    struct informer *informer = informer_new(session->client, &options);
    *ARRAY_APPEND(session->informers, session->informer_count) = informer;
    return informer;
}

int session_await_list(struct session *session, const struct informer *informer, struct error *err)
{
    while (!informer_has_synced(informer) && !informer_has_failed(informer))
        event_base_loop(session->loop, EVLOOP_ONCE);

    if (informer_has_synced(informer))
        return 0;

    const char *outage = kube_client_outage(session->client);
    return error_set(err, "%s", text_or(outage, informer_problem(informer)));
}

static void wake(void *unused)
{
}

static void run_loop(struct session *session, int64_t delay_ms, bool until_news)
{
    struct timer *timer = timer_new(session->loop, wake, NULL);

    timer_start(timer, delay_ms);
    while (!(until_news && session->has_news) && (delay_ms == NEVER_MS || timer_is_running(timer)))
        event_base_loop(session->loop, EVLOOP_ONCE);
    timer_free(timer);
}

bool session_await_news(struct session *session, int64_t timeout_ms)
{
    run_loop(session, timeout_ms, true);

    bool has_news = session->has_news;
    session->has_news = false;
    return has_news;
}

void session_pause(struct session *session, int64_t delay_ms)
{
    run_loop(session, delay_ms, false);
}
