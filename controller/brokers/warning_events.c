#include "controller/brokers/warning_events.h"

#include <stdlib.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define MAX_REASON_BYTES 64
#define MAX_MESSAGE_BYTES 1024

/* Two Warnings may take turns at being the latest. The kubelet repeats each well within this. */
#define STILL_CURRENT_MS (10 * MINUTE_MS)

/* Each read makes the API server go through all Events of the namespace. One that finds no turn is
 * put off, for longer the more brokers are stuck. */
#define CONCURRENT_READS 2
#define POSTPONEMENT_PER_BROKER_MS 200

static const struct resource event_resource = { "v1", "Event", "events" };

struct warning_events {
    struct informers *informers;
    struct writer *writer;
    struct table by_uid;
    size_t reads;
};

struct reading {
    struct warning_events *warnings;
    enum broker_kind kind;
    char *broker_key;
    char *broker_uid;
};

static void warning_free(void *value)
{
    struct broker_warning *warning = value;

    if (!warning)
        return;

    free(warning->event_uid);
    free(warning->reason);
    free(warning->message);
    free(warning);
}

/* A Pod that its probe keeps killing runs and waits by turns, for one cause. */
static bool is_at_same_stage(const struct broker *old, const struct broker *new)
{
    if (old->may_be_killed_by_probe || new->may_be_killed_by_probe)
        return old->may_be_killed_by_probe == new->may_be_killed_by_probe;
    return old->wait == new->wait;
}

static void on_broker(void *context, const struct object *before, const struct object *after)
{
    struct warning_events *warnings = context;

    if (before &&
        (!after || !is_at_same_stage((const struct broker *)before, (const struct broker *)after)))
        warning_free(table_remove(&warnings->by_uid, before->uid));
}

struct warning_events *warning_events_new(struct informers *informers, struct writer *writer)
{
    struct warning_events *warnings = NEW(struct warning_events);

    warnings->informers = informers;
    warnings->writer = writer;
    informers_observe(informers, WATCHED_PODS, on_broker, warnings);
    informers_observe(informers, WATCHED_JOBS, on_broker, warnings);
    return warnings;
}

void warning_events_free(struct warning_events *warnings)
{
    table_done(&warnings->by_uid, warning_free);
    free(warnings);
}

const struct table *warning_events_known(const struct warning_events *warnings)
{
    return &warnings->by_uid;
}

/* Others are left over from a stage that the Pod has passed. */
static bool bears_on(const struct json *event, enum broker_wait wait)
{
    const char *reason = json_text_at(event, "reason");

    if (wait == WAIT_FOR_READINESS)
        return text_equal(reason, "Unhealthy");
    if (wait == WAIT_NONE)
        return text_equal(reason, "Unhealthy") &&
               !text_starts_with(json_text_at(event, "message"), "Readiness");
    return reason && !text_equal(reason, "FailedScheduling");
}

static int64_t time_of(const struct json *event)
{
    return timestamp_parse(
        text_or(json_text_at(event, "series", "lastObservedTime"),
                text_or(json_text_at(event, "lastTimestamp"), json_text_at(event, "eventTime"))));
}

static const struct json *most_telling(const struct json *events, enum broker_wait wait,
                                       const char *quoted_uid)
{
    const struct json *latest = NULL;
    const struct json *quoted = NULL;

    JSON_FOREACH(event, events) {
        if (!bears_on(event, wait))
            continue;
        if (!latest || time_of(event) >= time_of(latest))
            latest = event;
        if (quoted_uid && text_equal(json_text_at(event, "metadata", "uid"), quoted_uid))
            quoted = event;
    }
    return quoted && time_of(quoted) + STILL_CURRENT_MS > time_of(latest) ? quoted : latest;
}

static struct broker_warning *warning_for(struct warning_events *warnings,
                                          const struct broker *broker)
{
    struct broker_warning *warning = table_get(&warnings->by_uid, broker->object.uid);

    if (!warning) {
        warning = NEW(struct broker_warning);
        warning->first_read_ms = clock_steady_ms();
        table_put(&warnings->by_uid, broker->object.uid, warning);
    }
    return warning;
}

static void remember(struct warning_events *warnings, const struct broker *broker,
                     const struct json *events)
{
    struct broker_warning *warning = warning_for(warnings, broker);

    warning->read_ms = clock_steady_ms();

    /* Events expire, and a read may fail. The Pod is as stuck as it was. */
    const struct json *event = most_telling(events, broker->wait, warning->event_uid);
    if (!event)
        return;

    text_replace(&warning->event_uid, json_text_at(event, "metadata", "uid"));
    free(warning->reason);
    free(warning->message);
    warning->reason = text_printable(json_text_at(event, "reason"), MAX_REASON_BYTES);
    warning->message =
        text_printable(text_or(json_text_at(event, "message"), ""), MAX_MESSAGE_BYTES);
}

static void on_answer(void *context, const struct write_result *result)
{
    struct reading *reading = context;
    const struct broker *broker = informers_get(reading->warnings->informers,
                                                (enum watched)reading->kind, reading->broker_key);
    struct write_result judged = *result;

    if (broker && text_equal(broker->object.uid, reading->broker_uid))
        remember(reading->warnings, broker, json_get(result->reply->body, "items"));

    reading->warnings->reads--;
    free(reading->broker_key);
    free(reading->broker_uid);
    free(reading);

    /* The status does without the quote rather than wait for it. */
    judged.outcome = WRITE_SUCCEEDED;
    writer_end_run(&judged);
}

void warning_events_read(struct warning_events *warnings, const char *key,
                         const struct broker *broker)
{
    if (warnings->reads == CONCURRENT_READS) {
        int64_t stuck = (int64_t)table_count(&warnings->by_uid) + 1;

        warning_for(warnings, broker)->read_ms =
            clock_steady_ms() + jittered_ms(stuck * POSTPONEMENT_PER_BROKER_MS);
        writer_end_run(&(struct write_result){ warnings->writer, key, NULL, WRITE_SUCCEEDED,
                                               &(struct kube_reply){ 0 } });
        return;
    }

    struct reading *reading = NEW(struct reading);
    cleanup_free char *selector =
        xasprintf("type=Warning,involvedObject.uid=%s", broker->object.uid);
    cleanup_free char *encoded = text_url_encoded(selector);
    cleanup_free char *query = xasprintf("?fieldSelector=%s", encoded);
    struct write read = {
        .key = key,
        .verb = KUBE_GET,
        .resource = &event_resource,
        .namespace = broker->object.namespace,
        .suffix = query,
        .done = on_answer,
        .context = reading,
    };

    *reading = (struct reading){ warnings, broker->kind, xstrdup(broker->object.key),
                                 xstrdup(broker->object.uid) };
    warnings->reads++;
    writer_send(warnings->writer, &read);
}
