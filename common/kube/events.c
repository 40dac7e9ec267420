#include "common/kube/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/log.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define MAX_NOTE_BYTES 1024
#define MAX_INSTANCE_BYTES 128
#define MAX_SUBJECT_NAME_BYTES 200

#define MAX_BACKLOG 500
#define MAX_REMEMBERED 2048
#define MAX_HELD 2048
#define SERIES_IDLE_MS (6 * MINUTE_MS)

/* An object gets 25 Events of a type, then one every five minutes. */
#define BURST 25
#define SPACING_MS (5 * MINUTE_MS)

/* Past that, the latest is written once the object has had no other for this long. */
#define QUIET_MS (30 * SECOND_MS)

/* Between two writes, so that a storm of Events leaves the API server to the real work. */
#define PAUSE_MS 20

static const struct resource events = {
    .api_version = "events.k8s.io/v1",
    .kind = "Event",
    .plural = "events",
};

/* An object's latest Event. Only that is repeated, since kubectl lists a series by its start. */
struct series {
    char *content;
    char *name;
    int64_t count;
    int64_t last_ms;
};

struct held_event {
    struct json *manifest;
    int64_t due_ms;
};

struct event_recorder {
    struct kube_client *client;
    char *controller;
    char *instance;
    struct table series;  /* by subject */
    struct table held;    /* by subject, oldest first */
    struct table budgets; /* by subject and type: the steady time up to which Events are booked */
    struct table backlog; /* by name: manifests to write, oldest first */
    struct json *sending;
    struct kube_call *call;
    struct timer *pause;
    struct timer *release;
    char *logged_problem;
};

static void series_free(void *value)
{
    struct series *series = value;

    if (!series)
        return;

    free(series->content);
    free(series->name);
    free(series);
}

static void held_event_free(void *value)
{
    struct held_event *held = value;

    if (held)
        json_free(held->manifest);
    free(held);
}

static void manifest_free(void *manifest)
{
    json_free(manifest);
}

static void make_room(struct table *table, void (*free_value)(void *))
{
    if (table_count(table) >= MAX_REMEMBERED)
        free_value(table_remove(table, table_key(table->head)));
}

static void send_event(struct event_recorder *recorder, enum kube_verb verb);

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct event_recorder *recorder = context;
    bool was_repeat = json_get(recorder->sending, "series") != NULL;

    recorder->call = NULL;
    if (was_repeat && kube_object_is_gone(reply) &&
        text_equal(json_text_at(reply->body, "details", "kind"), events.plural)) {
        send_event(recorder, KUBE_CREATE);
        return;
    }

    /* A namespace that is being deleted takes no Events, and needs none. */
    bool namespace_is_going =
        kube_object_is_gone(reply) ||
        json_find(json_at(reply->body, "details", "causes"), "reason", "NamespaceTerminating");
    if (kube_failure_is_notable(reply) && !namespace_is_going &&
        log_is_news(&recorder->logged_problem, json_text_at(reply->body, "reason")))
        log_warn("cannot record Events", "error", reply->message);

    json_free(STEAL(recorder->sending));
    timer_start(recorder->pause, PAUSE_MS);
}

static void send_event(struct event_recorder *recorder, enum kube_verb verb)
{
    const struct json *metadata = json_get(recorder->sending, "metadata");
    cleanup_free char *path =
        resource_path(&events, json_text_at(metadata, "namespace"),
                      verb == KUBE_CREATE ? NULL : json_text_at(metadata, "name"));
    cleanup_json struct json *patch = json_new(JSON_OBJECT);
    struct kube_request request = {
        .verb = verb,
        .path = path,
        .body = verb == KUBE_CREATE ? recorder->sending : patch,
        .done = on_reply,
        .context = recorder,
    };

    if (verb != KUBE_CREATE)
        json_set(patch, "series", json_copy(json_get(recorder->sending, "series")));
    recorder->call = kube_send(recorder->client, &request);
}

static void send_next(void *context)
{
    struct event_recorder *recorder = context;

    if (recorder->sending || !recorder->backlog.head)
        return;

    recorder->sending = table_remove(&recorder->backlog, table_key(recorder->backlog.head));
    send_event(recorder, json_get(recorder->sending, "series") ? KUBE_MERGE_PATCH : KUBE_CREATE);
}

/* Takes ownership of manifest. */
static void enqueue(struct event_recorder *recorder, struct json *manifest)
{
    json_free(table_put(&recorder->backlog, json_text_at(manifest, "metadata", "name"), manifest));
    if (!timer_is_running(recorder->pause))
        timer_start(recorder->pause, PAUSE_MS);
}

static void release_held(void *context)
{
    struct event_recorder *recorder = context;

    TABLE_FOREACH(entry, &recorder->held) {
        struct held_event *held = table_value(entry);
        int64_t wait_ms = held->due_ms - clock_steady_ms();

        if (wait_ms > 0 || table_count(&recorder->backlog) >= MAX_BACKLOG) {
            timer_start(recorder->release, MAX(wait_ms, SECOND_MS));
            return;
        }
        enqueue(recorder, STEAL(held->manifest));
        held_event_free(table_remove(&recorder->held, table_key(entry)));
    }
}

/* Takes ownership of manifest. */
static void hold(struct event_recorder *recorder, const char *uid, struct json *manifest)
{
    struct held_event *held = NEW(struct held_event);

    *held = (struct held_event){ manifest, clock_steady_ms() + QUIET_MS };
    if (table_count(&recorder->held) >= MAX_HELD)
        held_event_free(table_remove(&recorder->held, table_key(recorder->held.head)));
    table_put(&recorder->held, uid, held);
    timer_start_by(recorder->release, QUIET_MS);
}

struct event_recorder *event_recorder_new(struct kube_client *client, const char *controller,
                                          const char *instance)
{
    struct event_recorder *recorder = NEW(struct event_recorder);

    recorder->client = client;
    recorder->controller = xstrdup(controller);
    recorder->instance = text_printable(instance, MAX_INSTANCE_BYTES);
    recorder->pause = timer_new(kube_client_loop(client), send_next, recorder);
    recorder->release = timer_new(kube_client_loop(client), release_held, recorder);
    return recorder;
}

void event_recorder_free(struct event_recorder *recorder)
{
    if (!recorder)
        return;

    kube_cancel(recorder->call);
    timer_free(recorder->pause);
    timer_free(recorder->release);
    table_done(&recorder->held, held_event_free);
    json_free(recorder->sending);
    table_done(&recorder->series, series_free);
    table_done(&recorder->budgets, free);
    table_done(&recorder->backlog, manifest_free);
    free(recorder->controller);
    free(recorder->instance);
    free(recorder->logged_problem);
    free(recorder);
}

static bool spend_budget(struct event_recorder *recorder, const char *uid, const char *type)
{
    cleanup_free char *key = xasprintf("%s/%s", uid, type);
    int64_t *booked_until_ms = table_get(&recorder->budgets, key);
    int64_t now_ms = clock_steady_ms();

    if (!booked_until_ms) {
        make_room(&recorder->budgets, free);
        booked_until_ms = NEW(int64_t);
        table_put(&recorder->budgets, key, booked_until_ms);
    }

    int64_t next_ms = MAX(*booked_until_ms, now_ms) + SPACING_MS;
    if (next_ms > now_ms + BURST * SPACING_MS)
        return false;

    *booked_until_ms = next_ms;
    return true;
}

static char *new_event_name(const char *subject_name)
{
    static uint32_t sequence;
    size_t length = strnlen(subject_name, MAX_SUBJECT_NAME_BYTES);

    while (length > 1 && strchr(".-", subject_name[length - 1]))
        length--;

    /* Hex nanoseconds, as usual: kubectl lists Events in the order of their names. */
    return xasprintf("%.*s.%" PRIx64, (int)length, subject_name,
                     (uint64_t)clock_wall_ms() * 1000000 + sequence++ % 1000000);
}

static const struct series *count_in_series(struct event_recorder *recorder,
                                            const struct object *subject, const char *reason,
                                            const char *note)
{
    cleanup_free char *words = xasprintf("%s %s", reason, note);
    cleanup_free char *content = digest_hex(words, strlen(words), 12);
    struct series *series = table_remove(&recorder->series, subject->uid);

    if (!series || !text_equal(series->content, content) ||
        clock_steady_ms() - series->last_ms > SERIES_IDLE_MS) {
        series_free(series);
        series = NEW(struct series);
        series->content = STEAL(content);
        series->name = new_event_name(subject->name);
    }
    series->count++;
    series->last_ms = clock_steady_ms();

    make_room(&recorder->series, series_free);
    table_put(&recorder->series, subject->uid, series);
    return series;
}

void event_record(struct event_recorder *recorder, struct event_subject subject, bool is_warning,
                  const char *reason, const char *note)
{
    const struct object *object = subject.object;
    const char *type = is_warning ? "Warning" : "Normal";
    const struct series *series = count_in_series(recorder, object, reason, note);
    cleanup_free char *now = timestamp_format_micro(clock_wall_ms());
    cleanup_free char *short_note = text_printable(note, MAX_NOTE_BYTES);
    struct json *event = manifest_new(&events, text_or(object->namespace, "default"), series->name);

    json_set_string(event, "eventTime", now);
    json_set_string(event, "type", type);
    json_set_string(event, "reason", reason);
    json_set_string(event, "action", "Reconcile");
    json_set_string(event, "note", short_note);
    json_set_string(event, "reportingController", recorder->controller);
    json_set_string(event, "reportingInstance", recorder->instance);

    struct json *regarding = json_ensure(event, "regarding", JSON_OBJECT);
    json_set_string(regarding, "apiVersion", subject.resource->api_version);
    json_set_string(regarding, "kind", subject.resource->kind);
    json_set_string(regarding, "namespace", text_or(object->namespace, NULL));
    json_set_string(regarding, "name", object->name);
    json_set_string(regarding, "uid", object->uid);

    if (series->count > 1) {
        struct json *repeats = json_ensure(event, "series", JSON_OBJECT);
        json_set_int(repeats, "count", series->count);
        json_set_string(repeats, "lastObservedTime", now);
    }

    held_event_free(table_remove(&recorder->held, object->uid));
    if (table_count(&recorder->backlog) < MAX_BACKLOG && spend_budget(recorder, object->uid, type))
        enqueue(recorder, event);
    else
        hold(recorder, object->uid, event);
}
