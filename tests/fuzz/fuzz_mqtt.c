/* Messages, as lines of a topic, a space and a payload. libmosquitto parses the packets. */

#include <string.h>

#include "agent/discovery/mqtt/publishers.h"
#include "common/base/text.h"
#include "common/json/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"

#define DETAILS                                                                        \
    "{\"url\": \"mqtt://h\", \"topics\": [\"z/+\", \"z/+/state\", \"h/#\", \"one\"], " \
    "\"timeoutSeconds\": 3, \"bridgeTopic\": \"bridge\"}"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_error struct error err = { 0 };
    cleanup_json struct json *details = json_parse(DETAILS, &err);
    cleanup_finding struct finding finding = { 0 };
    CLEANUP(mqtt_settings_done) struct mqtt_settings settings = { 0 };
    CLEANUP(publishers_done) struct publishers publishers = { fuzz_host(), &settings };
    cleanup_free char *text = xstrndup((const char *)data, size);
    cleanup_strlist struct strlist lines = { 0 };
    int64_t now_ms = HOUR_MS;

    if (mqtt_settings_read(details, fuzz_host()->properties, &settings, &finding.notes, &err) < 0)
        abort();

    publishers_begin(&publishers, now_ms);
    strlist_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++, now_ms += SECOND_MS) {
        char *payload = lines.items[i];
        const char *topic = strsep(&payload, " ");
        size_t length = payload ? strlen(payload) : 0;

        publishers_hear(&publishers, &(struct mqtt_message){ topic, payload, length, i % 2 },
                        now_ms);
        publishers_judge_silence(&publishers, now_ms);
    }
    publishers_summarize(&publishers, &finding);
    return 0;
}
