#include "cli/asking.h"

#include <event2/event.h>
#include <signal.h>

#include "cli/roster.h"
#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/inquiry.h"
#include "common/model/names.h"

#define DEFAULT_TIMEOUT_MS MINUTE_MS
#define POLL_INTERVAL_MS 200

/* Marks the Inquiries of one run of the plugin. */
#define LABEL_ASKER "vigla/asker"

/* One that is older was left by a plugin that was killed. */
#define ABANDONED_AFTER_MS HOUR_MS

struct asking {
    struct session *session;
    const char *namespace;
    char *asker;
    char *collection;
    bool is_interrupted;
};

int find_live_agents(struct session *session, const char *only, struct strlist *ret,
                     struct error *err)
{
    cleanup_roster struct roster roster = { 0 };

    if (roster_read_all(session, &roster, err) < 0)
        return -1;

    for (size_t i = 0; i < roster.count; i++) {
        const char *node = roster.items[i].lease->node;

        if (!registration_is_lost(&roster.items[i]) && (!only || text_equal(node, only)))
            strlist_add_once(ret, node);
    }

    if (ret->count > 0)
        return 0;
    return error_set(err, "no agent is alive%s%s; see kubectl vigla nodes", only ? " on " : "",
                     text_or(only, ""));
}

static int create_inquiry(const struct asking *asking, const char *node, const struct json *spec,
                          struct error *err)
{
    cleanup_json struct json *inquiry = manifest_new(&inquiry_resource, asking->namespace, NULL);
    cleanup_free char *label = name_of_member_label(node);

    json_set_string(json_get(inquiry, "metadata"), "generateName", "vigla-");
    manifest_set_label(inquiry, label, "");
    manifest_set_label(inquiry, LABEL_ASKER, asking->asker);
    json_set_string(json_set(inquiry, "spec", json_copy(spec)), "node", node);

    cleanup_json struct json *created = session_call(
        asking->session, (struct kube_request){ KUBE_CREATE, asking->collection, inquiry }, err);
    return created ? 0 : -1;
}

static struct json *list_inquiries(const struct asking *asking, struct error *err)
{
    cleanup_free char *path = xasprintf("%s?labelSelector=vigla%%2Fasker", asking->collection);

    return session_list(asking->session, (struct kube_request){ .path = path }, err);
}

static bool is_ours(const struct asking *asking, const struct json *inquiry)
{
    return text_equal(json_text_at(inquiry, "metadata", "labels", LABEL_ASKER), asking->asker);
}

static int64_t timeout_of(const struct session *session)
{
    return session->options->timeout_ms > 0 ? session->options->timeout_ms : DEFAULT_TIMEOUT_MS;
}

static int await_answers(const struct asking *asking, size_t count, struct json *answers,
                         struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_of(asking->session);

    while (json_count(answers) < count && clock_steady_ms() < deadline_ms) {
        session_pause(asking->session, POLL_INTERVAL_MS);
        if (asking->is_interrupted)
            return error_set(err, "interrupted");

        cleanup_json struct json *inquiries = list_inquiries(asking, err);
        if (!inquiries)
            return -1;

        JSON_FOREACH(inquiry, inquiries) {
            if (is_ours(asking, inquiry) && json_is_true(json_at(inquiry, "status", "answered")))
                json_set(answers, text_or(json_text_at(inquiry, "spec", "node"), ""),
                         json_copy(json_get(inquiry, "status")));
        }
    }
    return 0;
}

static void delete_inquiries(const struct asking *asking)
{
    cleanup_error struct error next_run_tidies = { 0 };
    cleanup_json struct json *inquiries = list_inquiries(asking, &next_run_tidies);

    JSON_FOREACH(inquiry, inquiries) {
        int64_t created_ms =
            timestamp_parse(json_text_at(inquiry, "metadata", "creationTimestamp"));
        cleanup_free char *path = resource_path(&inquiry_resource, asking->namespace,
                                                json_text_at(inquiry, "metadata", "name"));

        if (is_ours(asking, inquiry) ||
            created_ms + ABANDONED_AFTER_MS < session_now_ms(asking->session))
            json_free(session_call(asking->session, (struct kube_request){ KUBE_DELETE, path },
                                   &next_run_tidies));
    }
}

static void add_silence(const struct session *session, const char *node, struct json *answers)
{
    cleanup_free char *timeout = duration_format(timeout_of(session));
    cleanup_free char *line =
        xasprintf("its agent has not answered within %s; it may be of an earlier release, or "
                  "need a longer --timeout",
                  timeout);

    json_append(json_ensure(json_ensure(answers, node, JSON_OBJECT), "lines", JSON_ARRAY),
                json_new_string(line));
}

static void on_signal(evutil_socket_t number, short events, void *asking)
{
    ((struct asking *)asking)->is_interrupted = true;
}

static int ask(struct asking *asking, const struct strlist *nodes, const struct json *spec,
               struct json *answers, struct error *err)
{
    /* Unlike a create, this fails only for the CRD, and not for a namespace that is missing. */
    cleanup_json struct json *earlier = list_inquiries(asking, err);
    int result = 0;

    if (!earlier)
        return session_blame_missing_crd(asking->session, &inquiry_resource, err);

    for (size_t i = 0; result == 0 && !asking->is_interrupted && i < nodes->count; i++)
        result = create_inquiry(asking, nodes->items[i], spec, err);
    if (result == 0)
        result = await_answers(asking, nodes->count, answers, err);
    delete_inquiries(asking);
    return result;
}

struct json *ask_nodes(struct session *session, const char *namespace, const struct strlist *nodes,
                       const struct json *spec, struct error *err)
{
    cleanup_free char *asker = random_hex(8);
    cleanup_free char *collection = resource_path(&inquiry_resource, namespace, NULL);
    cleanup_json struct json *answers = json_new(JSON_OBJECT);
    struct asking asking = { session, namespace, asker, collection };
    struct event *interrupt = must_exist(evsignal_new(session->loop, SIGINT, on_signal, &asking));
    struct event *terminate = must_exist(evsignal_new(session->loop, SIGTERM, on_signal, &asking));

    evsignal_add(interrupt, NULL);
    evsignal_add(terminate, NULL);
    int result = ask(&asking, nodes, spec, answers, err);
    event_free(interrupt);
    event_free(terminate);

    for (size_t i = 0; i < nodes->count; i++) {
        if (!json_get(answers, nodes->items[i]))
            add_silence(session, nodes->items[i], answers);
    }
    return result < 0 ? NULL : STEAL(answers);
}
