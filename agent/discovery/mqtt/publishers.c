#include "agent/discovery/mqtt/publishers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/discovery/remarks.h"
#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/message.h"

/* Twice the limit on devices, so that the limit can be named and a flood still ends. */
#define MAX_PUBLISHERS (2 * (size_t)MAX_DEVICES)
#define MAX_TOPIC_BYTES 512
#define MAX_SHOWN_BYTES 100
#define MAX_TOPICS_SHOWN 3

enum publisher_state {
    PUBLISHER_UNHEARD, /* on this connection, or only in a message of unknown age */
    PUBLISHER_SEEN,
    PUBLISHER_OFFLINE,
    PUBLISHER_SILENT,
    PUBLISHER_FILTERED,
    PUBLISHER_OVERSIZED,
};

struct publisher {
    enum publisher_state state;
    size_t pattern; /* the first that speaks of it */
    int64_t heard_ms;
    char *state_topic; /* where it last said online or offline on this connection, or NULL */
    char *cause;       /* why it is offline */
};

static void free_publisher(void *value)
{
    struct publisher *publisher = value;

    free(publisher->state_topic);
    free(publisher->cause);
    free(publisher);
}

void publishers_done(struct publishers *publishers)
{
    table_done(&publishers->by_id, free_publisher);
}

static bool is_known(const struct publishers *publishers, const char *id)
{
    return publishers->host->is_known(publishers->host, id, true);
}

static void set_state(struct publishers *publishers, struct publisher *publisher,
                      enum publisher_state state)
{
    publishers->has_changed |= publisher->state != state;
    publisher->state = state;
}

void publishers_begin(struct publishers *publishers, int64_t now_ms)
{
    publishers->listening_since_ms = now_ms;
    publishers->is_bridge_offline = false;
    publishers->has_changed = true;

    TABLE_FOREACH(entry, &publishers->by_id) {
        struct publisher *publisher = table_value(entry);

        text_replace(&publisher->state_topic, NULL);
        if (publisher->state == PUBLISHER_SEEN)
            publisher->state = PUBLISHER_UNHEARD;
    }
}

static void make_room(struct publishers *publishers)
{
    TABLE_FOREACH(entry, &publishers->by_id) {
        const struct publisher *publisher = table_value(entry);

        if (publisher->state != PUBLISHER_SEEN && !is_known(publishers, table_key(entry)))
            free_publisher(table_remove(&publishers->by_id, table_key(entry)));
    }
    publishers->has_overflowed = table_count(&publishers->by_id) > MAX_DEVICES;
    publishers->has_changed = true;
}

/* NULL if there is no room for it. */
static struct publisher *find_or_add(struct publishers *publishers, const char *id)
{
    struct publisher *publisher = table_get(&publishers->by_id, id);

    if (publisher)
        return publisher;

    if (table_count(&publishers->by_id) >= MAX_PUBLISHERS && !publishers->has_overflowed)
        make_room(publishers);
    if (table_count(&publishers->by_id) >= MAX_PUBLISHERS && !is_known(publishers, id))
        return NULL;

    publisher = NEW(struct publisher);
    publisher->pattern = SIZE_MAX;
    table_put(&publishers->by_id, id, publisher);
    publishers->has_changed = true;
    return publisher;
}

static void go_offline(struct publishers *publishers, struct publisher *publisher,
                       const char *topic, const char *how)
{
    cleanup_free char *shown = text_printable(topic, MAX_SHOWN_BYTES);

    free(publisher->cause);
    publisher->cause = xasprintf("MQTT topic %s %s", shown, how);
    text_replace(&publisher->state_topic, topic);
    set_state(publishers, publisher, PUBLISHER_OFFLINE);
}

static bool shows_life(const struct publishers *publishers, const struct publisher *publisher,
                       const struct mqtt_message *message, enum payload_kind kind)
{
    /* A bridge goes on repeating the last values of a device that it calls offline. */
    if (publisher->state == PUBLISHER_OFFLINE && publisher->state_topic)
        return text_equal(publisher->state_topic, message->topic);

    if (!message->is_retained)
        return true;
    if (kind == PAYLOAD_ONLINE)
        return publisher->state != PUBLISHER_SILENT;
    return publishers->settings->timeout_ms == 0 && publisher->state != PUBLISHER_OFFLINE;
}

static void hear_publisher(struct publishers *publishers, struct publisher *publisher,
                           const struct mqtt_message *message, enum payload_kind kind,
                           int64_t now_ms)
{
    if (kind == PAYLOAD_OFFLINE) {
        go_offline(publishers, publisher, message->topic, "says that it is offline");
    } else if (kind == PAYLOAD_EMPTY) {
        if (text_equal(publisher->state_topic, message->topic))
            go_offline(publishers, publisher, message->topic, "was cleared");
    } else if (shows_life(publishers, publisher, message, kind)) {
        if (kind == PAYLOAD_ONLINE)
            text_replace(&publisher->state_topic, message->topic);
        publisher->heard_ms = now_ms;
        set_state(publishers, publisher, PUBLISHER_SEEN);
    }
}

static void note_pattern(struct publishers *publishers, struct publisher *publisher, size_t matched)
{
    const struct topic_pattern *topics = publishers->settings->topics;
    size_t first = 0;

    /* Which topic comes first is chance, and a change of properties would replace brokers. */
    while (!topic_patterns_are_kin(&topics[first], &topics[matched]))
        first++;

    publishers->has_changed |= first < publisher->pattern;
    publisher->pattern = MIN(publisher->pattern, first);
}

static void hear_bridge(struct publishers *publishers, enum payload_kind kind, int64_t now_ms)
{
    bool is_offline = kind == PAYLOAD_OFFLINE;

    if (is_offline == publishers->is_bridge_offline)
        return;

    publishers->is_bridge_offline = is_offline;
    publishers->listening_since_ms = now_ms;
    publishers->has_changed = true;
}

void publishers_hear(struct publishers *publishers, const struct mqtt_message *message,
                     int64_t now_ms)
{
    const struct mqtt_settings *settings = publishers->settings;
    enum payload_kind kind =
        payload_classify(message->payload, message->length, settings->offline_payload);
    cleanup_free char *id = NULL;
    size_t matched = 0;

    if (text_equal(message->topic, settings->bridge_topic)) {
        hear_bridge(publishers, kind, now_ms);
        return;
    }

    for (size_t i = 0; i < settings->topic_count && !id; i++) {
        id = topic_pattern_id(&settings->topics[i], message->topic);
        matched = i;
    }
    if (!id || (kind == PAYLOAD_EMPTY && !table_get(&publishers->by_id, id)))
        return;

    cleanup_free char *short_id = xstrndup(id, MAX_TOPIC_BYTES);
    struct publisher *publisher = find_or_add(publishers, short_id);
    if (!publisher)
        return;

    note_pattern(publishers, publisher, matched);
    if (strlen(message->topic) > MAX_TOPIC_BYTES) {
        if (publisher->state == PUBLISHER_UNHEARD)
            set_state(publishers, publisher, PUBLISHER_OVERSIZED);
    } else if (!filter_admits(&settings->ids, id)) {
        set_state(publishers, publisher, PUBLISHER_FILTERED);
    } else {
        hear_publisher(publishers, publisher, message, kind, now_ms);
    }
}

/* Whether a whole timeout has been listened through, so that not being heard is evidence. */
static bool has_listened_long(const struct publishers *publishers)
{
    int64_t timeout_ms = publishers->settings->timeout_ms;

    return timeout_ms > 0 && publishers->judged_ms >= publishers->listening_since_ms + timeout_ms;
}

int64_t publishers_judge_silence(struct publishers *publishers, int64_t heard_until_ms)
{
    int64_t timeout_ms = publishers->settings->timeout_ms;
    bool had_listened_long = has_listened_long(publishers);

    if (timeout_ms == 0)
        return NEVER_MS;
    if (publishers->is_bridge_offline)
        return heard_until_ms + timeout_ms;

    publishers->judged_ms = heard_until_ms;
    if (!has_listened_long(publishers))
        return publishers->listening_since_ms + timeout_ms;

    int64_t next_ms = heard_until_ms + timeout_ms;
    publishers->has_changed |= !had_listened_long;
    TABLE_FOREACH(entry, &publishers->by_id) {
        struct publisher *publisher = table_value(entry);

        if (publisher->state != PUBLISHER_SEEN && publisher->state != PUBLISHER_UNHEARD)
            continue;
        if (publisher->heard_ms + timeout_ms <= heard_until_ms)
            set_state(publishers, publisher, PUBLISHER_SILENT);
        else
            next_ms = MIN(next_ms, publisher->heard_ms + timeout_ms);
    }
    return next_ms;
}

static void add_seen(const struct publishers *publishers, const char *id,
                     const struct publisher *publisher, struct finding *finding)
{
    const struct mqtt_settings *settings = publishers->settings;
    cleanup_free char *topic = topic_pattern_filled(&settings->topics[publisher->pattern], id);
    struct device *device = device_list_add(&finding->devices, id);

    device->shared = true;
    strmap_set(&device->properties, "MQTT_URL", settings->url);
    strmap_set(&device->properties, "MQTT_TOPIC", topic);
    strmap_set(&device->properties, "MQTT_ID", id);
}

static char *describe_silence(const struct mqtt_settings *settings)
{
    cleanup_free char *timeout = duration_format(settings->timeout_ms);

    return xasprintf("it has published nothing to MQTT for %s", timeout);
}

/* The caller owns the result. */
static char *describe_absence(const struct publishers *publishers,
                              const struct publisher *publisher)
{
    switch (publisher->state) {
    case PUBLISHER_OFFLINE:
        return xstrdup(publisher->cause);
    case PUBLISHER_SILENT:
        return describe_silence(publishers->settings);
    case PUBLISHER_FILTERED:
        return xstrdup("ids does not admit it");
    case PUBLISHER_OVERSIZED:
        return xasprintf("its topic passes the limit of %d bytes", MAX_TOPIC_BYTES);
    default:
        return xstrdup("no new message from it has come yet");
    }
}

/* Those with an Instance that this connection has not heard of. */
static void add_unheard(const struct publishers *publishers, struct finding *finding)
{
    cleanup_strlist struct strlist known = { 0 };
    cleanup_free char *silence = describe_silence(publishers->settings);

    publishers->host->list_known(publishers->host, &known);
    for (size_t i = 0; i < known.count; i++) {
        const char *id = known.items[i];
        const struct publisher *publisher = table_get(&publishers->by_id, id);

        if (publisher && publisher->state != PUBLISHER_UNHEARD)
            continue;

        if (!filter_admits(&publishers->settings->ids, id))
            finding_not_seen(finding, id, true, "ids does not admit it");
        else if (has_listened_long(publishers))
            finding_not_seen(finding, id, true, silence);
        else
            finding_cannot_tell(
                finding, id, true,
                "it has published nothing since the agent connected to the MQTT server");
    }
}

static void describe_search(const struct publishers *publishers, struct remarks *unseen,
                            struct finding *finding)
{
    const struct mqtt_settings *settings = publishers->settings;
    size_t heard = table_count(&publishers->by_id);
    cleanup_free char *count = message_count(heard, "publisher");
    cleanup_strlist struct strlist texts = { 0 };
    cleanup_strlist struct strlist parts = { 0 };

    for (size_t i = 0; i < settings->topic_count; i++)
        strlist_add(&texts, settings->topics[i].text);

    cleanup_free char *topics = message_names(&texts, MAX_TOPICS_SHOWN);
    strlist_addf(&parts, "the agent is subscribed to %s at %s, and has heard of %s", topics,
                 settings->url, heard > 0 ? count : "no publisher");
    remarks_to_note(unseen, "not seen", &parts);

    cleanup_free char *text = strlist_join(&parts, "; ");
    search_add_hint(&finding->search, &(struct hint){ "MQTT", text, (int64_t)heard });
    finding->rest_cause = xasprintf("it publishes nothing to the MQTT topics %s", topics);
}

void publishers_summarize(const struct publishers *publishers, struct finding *finding)
{
    cleanup_remarks struct remarks unseen = { 0 };
    cleanup_remarks struct remarks left_out = { 0 };

    TABLE_FOREACH(entry, &publishers->by_id) {
        const struct publisher *publisher = table_value(entry);
        const char *id = table_key(entry);

        if (publisher->state == PUBLISHER_SEEN) {
            add_seen(publishers, id, publisher, finding);
            continue;
        }

        cleanup_free char *cause = describe_absence(publishers, publisher);
        remarks_add(publisher->state == PUBLISHER_OVERSIZED ? &left_out : &unseen, id, cause);
        if (publisher->state != PUBLISHER_UNHEARD && is_known(publishers, id))
            finding_not_seen(finding, id, true, cause);
    }

    add_unheard(publishers, finding);
    describe_search(publishers, &unseen, finding);
    remarks_to_note(&left_out, "left out", &finding->notes);
}
