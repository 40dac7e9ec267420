#include "agent/discovery/mqtt/settings.h"

#include <curl/curl.h>
#include <mosquitto.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define PLAIN_PORT 1883
#define TLS_PORT 8883
#define MAX_TOPICS 32
#define MAX_ID_LEVEL 32
#define MAX_TIMEOUT_SECONDS (INT64_C(30) * 24 * 3600)
#define MAX_SHOWN_BYTES 100

static char *part_of(CURLU *url, CURLUPart wanted)
{
    char *part = NULL;

    curl_url_get(url, wanted, &part, 0);

    char *copy = xstrdup_or_null(part);
    curl_free(part);
    return copy;
}

static bool parse_url(const char *text, struct mqtt_settings *settings)
{
    CURLU *url = must_exist(curl_url());
    bool is_url = curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    cleanup_free char *scheme = part_of(url, CURLUPART_SCHEME);
    cleanup_free char *host = part_of(url, CURLUPART_HOST);
    cleanup_free char *port = part_of(url, CURLUPART_PORT);
    cleanup_free char *path = part_of(url, CURLUPART_PATH);

    curl_url_cleanup(url);
    if (!is_url || !host || !text_equal(path, "/") || strpbrk(text, "?#"))
        return false;

    settings->uses_tls = text_equal(scheme, "mqtts") || text_equal(scheme, "ssl");
    settings->host = host[0] == '[' ? xstrndup(host + 1, strlen(host) - 2) : xstrdup(host);

    int64_t number = settings->uses_tls ? TLS_PORT : PLAIN_PORT;
    if (port)
        text_to_int(port, &number);
    settings->port = (uint16_t)number;
    return number > 0 &&
           (settings->uses_tls || text_equal(scheme, "mqtt") || text_equal(scheme, "tcp"));
}

static int read_url(const struct json *details, struct mqtt_settings *settings, struct error *err)
{
    const char *url = NULL;

    if (details_text(details, "url", &url, err) < 0)
        return -1;
    if (!url)
        return yaml_error(err, details, "the key url is missing; expected it with mqtt://HOST");
    if (strchr(url, '@'))
        return yaml_error(err, json_get(details, "url"),
                          "url holds a login, which every Instance would show; expected that in "
                          "the discoveryProperties username and password");

    cleanup_free char *shown = text_printable(url, MAX_SHOWN_BYTES);
    if (!parse_url(url, settings))
        return yaml_error(
            err, json_get(details, "url"),
            "url is \"%s\"; expected mqtt://HOST or mqtts://HOST, perhaps with a port", shown);

    settings->url = xstrdup(url);
    return 0;
}

static int read_topics(const struct json *details, struct mqtt_settings *settings,
                       struct error *err)
{
    const struct json *list = NULL;
    int64_t id_level = 0;

    if (details_text_list(details, "topics", &list, err) < 0 ||
        details_number(details, "idLevel", MAX_ID_LEVEL, &id_level, err) < 0)
        return -1;

    JSON_FOREACH(item, list) {
        struct topic_pattern *pattern = ARRAY_APPEND(settings->topics, settings->topic_count);
        cleanup_free char *shown = text_printable(json_text(item), MAX_SHOWN_BYTES);
        cleanup_error struct error why = { 0 };

        if (topic_pattern_parse(json_text(item), (size_t)id_level, pattern, &why) < 0)
            return yaml_error(err, item, "an item of topics is \"%s\"; %s", shown, why.message);
        if (settings->topic_count > MAX_TOPICS)
            return yaml_error(err, item, "topics passes the limit of %d", MAX_TOPICS);
    }
    if (settings->topic_count == 0)
        return yaml_error(err, list, "topics is empty; expected a topic such as tele/+/LWT");
    return 0;
}

static int read_signs_of_loss(const struct json *details, struct mqtt_settings *settings,
                              struct error *err)
{
    const char *payload = NULL;
    const char *bridge = NULL;
    int64_t seconds = 0;

    if (details_text(details, "offlinePayload", &payload, err) < 0 ||
        details_text(details, "bridgeTopic", &bridge, err) < 0 ||
        details_number(details, "timeoutSeconds", MAX_TIMEOUT_SECONDS, &seconds, err) < 0)
        return -1;
    if (bridge && (bridge[0] == '\0' || mosquitto_pub_topic_check(bridge) != MOSQ_ERR_SUCCESS))
        return yaml_error(err, json_get(details, "bridgeTopic"),
                          "bridgeTopic is empty or has a wildcard; expected one topic");

    settings->offline_payload = payload ? text_trimmed(payload) : NULL;
    settings->bridge_topic = xstrdup_or_null(bridge);
    settings->timeout_ms = seconds * SECOND_MS;
    return 0;
}

static void read_properties(const struct properties *properties, struct mqtt_settings *settings,
                            struct strlist *notes)
{
    settings->username = properties_line(properties, "username");
    settings->password = properties_line(properties, "password");
    settings->authorities = xstrdup_or_null(properties_text(properties, "ca"));

    if (settings->password && !settings->username)
        strlist_add(notes, "the discovery property password is ignored without username");
    if (settings->authorities && !settings->uses_tls)
        strlist_add(notes, "the discovery property ca is ignored, since url is not mqtts://");
}

int mqtt_settings_read(const struct json *details, const struct properties *properties,
                       struct mqtt_settings *ret, struct strlist *notes, struct error *err)
{
    static const char *const keys[] = {
        "url", "topics", "idLevel", "ids", "offlinePayload", "timeoutSeconds", "bridgeTopic", NULL,
    };

    if (read_url(details, ret, err) < 0 || read_topics(details, ret, err) < 0 ||
        filter_read(details, "ids", FILTER_PATTERN, &ret->ids, notes, err) < 0 ||
        read_signs_of_loss(details, ret, err) < 0)
        return -1;

    read_properties(properties, ret, notes);
    details_note_unknown_keys(details, keys, notes);
    return 0;
}

void mqtt_settings_done(struct mqtt_settings *settings)
{
    for (size_t i = 0; i < settings->topic_count; i++)
        topic_pattern_done(&settings->topics[i]);
    free(settings->topics);
    filter_done(&settings->ids);
    free(settings->url);
    free(settings->host);
    free(settings->username);
    free(settings->password);
    free(settings->authorities);
    free(settings->offline_payload);
    free(settings->bridge_topic);
}
