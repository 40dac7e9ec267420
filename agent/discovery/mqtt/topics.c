#include "agent/discovery/mqtt/topics.h"

#include <mosquitto.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/json/reader.h"

/* A longer payload is data, and is not looked at. */
#define MAX_STATE_BYTES 1024

static bool is_wildcard(const char *level)
{
    return text_equal(level, "+") || text_equal(level, "#");
}

int topic_pattern_parse(const char *text, size_t id_level, struct topic_pattern *ret,
                        struct error *err)
{
    if (text[0] == '\0' || mosquitto_sub_topic_check(text) != MOSQ_ERR_SUCCESS ||
        mosquitto_validate_utf8(text, (int)strlen(text)) != MOSQ_ERR_SUCCESS)
        return error_set(err, "expected a topic in which + is a whole level, and # the whole last");

    /* The server would deal the messages out among the nodes, and each would miss some. */
    if (text_starts_with(text, "$share/"))
        return error_set(err, "expected a topic that is not a shared subscription");

    ret->text = xstrdup(text);
    ret->id_level = id_level;
    strlist_split(&ret->levels, text, '/');

    const struct strlist *levels = &ret->levels;
    for (size_t i = 0; i < levels->count && ret->id_level == 0; i++) {
        if (is_wildcard(levels->items[i]))
            ret->id_level = i + 1;
    }
    if (id_level > levels->count && !text_equal(levels->items[levels->count - 1], "#"))
        return error_set(err, "expected a topic with a level %zu, which idLevel names", id_level);
    return 0;
}

void topic_pattern_done(struct topic_pattern *pattern)
{
    free(pattern->text);
    strlist_done(&pattern->levels);
}

char *topic_pattern_id(const struct topic_pattern *pattern, const char *topic)
{
    cleanup_strlist struct strlist levels = { 0 };
    bool matches = false;

    if (mosquitto_topic_matches_sub(pattern->text, topic, &matches) != MOSQ_ERR_SUCCESS || !matches)
        return NULL;
    if (pattern->id_level == 0)
        return xstrdup(topic);

    strlist_split(&levels, topic, '/');
    if (pattern->id_level > levels.count || levels.items[pattern->id_level - 1][0] == '\0')
        return NULL;
    return xstrdup(levels.items[pattern->id_level - 1]);
}

char *topic_pattern_filled(const struct topic_pattern *pattern, const char *id)
{
    const struct strlist *levels = &pattern->levels;
    bool is_open_ended = text_equal(levels->items[levels->count - 1], "#");
    size_t fixed = is_open_ended ? levels->count - 1 : levels->count;
    cleanup_strlist struct strlist filled = { 0 };

    for (size_t i = 0; i < fixed || i < pattern->id_level; i++) {
        if (i + 1 == pattern->id_level)
            strlist_add(&filled, id);
        else
            strlist_add(&filled, i < fixed ? levels->items[i] : "+");
    }
    if (is_open_ended)
        strlist_add(&filled, "#");
    return strlist_join(&filled, "/");
}

bool topic_patterns_are_kin(const struct topic_pattern *a, const struct topic_pattern *b)
{
    if (a->id_level == 0 || a->id_level != b->id_level)
        return a == b;

    for (size_t i = 0; i < a->id_level && i < a->levels.count && i < b->levels.count; i++) {
        const char *left = a->levels.items[i];
        const char *right = b->levels.items[i];

        if (!text_equal(left, right) && !(is_wildcard(left) && is_wildcard(right)))
            return false;
    }
    return true;
}

enum payload_kind payload_classify(const char *bytes, size_t length, const char *offline_payload)
{
    if (length > MAX_STATE_BYTES)
        return PAYLOAD_DATA;

    cleanup_free char *whole = length > 0 ? text_from_bytes(bytes, length) : xstrdup("");
    cleanup_free char *text = text_trimmed(whole);
    if (text_equal(text, offline_payload))
        return PAYLOAD_OFFLINE;
    if (length == 0)
        return PAYLOAD_EMPTY;

    /* Zigbee2MQTT says {"state":"offline"}, and Tasmota says Offline. */
    cleanup_error struct error err = { 0 };
    cleanup_json struct json *object = text[0] == '{' ? json_parse(text, &err) : NULL;
    const char *state = text_or(json_text_at(object, "state"), text);

    if (offline_payload ? text_equal(state, offline_payload) : strcasecmp(state, "offline") == 0)
        return PAYLOAD_OFFLINE;
    return strcasecmp(state, "online") == 0 ? PAYLOAD_ONLINE : PAYLOAD_DATA;
}
