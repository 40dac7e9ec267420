/* Datagrams on port 5353, each after its length in two bytes. */

#include <sys/param.h>

#include "agent/discovery/mdns/summary.h"
#include "common/json/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"

#define DETAILS "{\"serviceTypes\": [\"_ipp._tcp\", \"_a._sub._http._tcp\"]}"

static void discard(void *context, const uint8_t *datagram, size_t length)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_error struct error err = { 0 };
    cleanup_json struct json *details = json_parse(DETAILS, &err);
    cleanup_finding struct finding finding = { 0 };
    CLEANUP(mdns_settings_done) struct mdns_settings settings = { 0 };
    CLEANUP(services_done) struct mdns_services services = { fuzz_host(), &settings };
    int64_t now_ms = HOUR_MS;

    if (mdns_settings_read(details, &settings, &finding.notes, &err) < 0)
        abort();

    for (size_t at = 0; at + 2 <= size; now_ms += SECOND_MS) {
        size_t length = MIN((size_t)(data[at] << 8 | data[at + 1]), size - at - 2);
        struct mdns_query query = { discard };

        services_hear(&services, data + at + 2, length, "192.0.2.1", 1, now_ms);
        services_ask(&services, &query, now_ms);
        services_browse(&services, &query, now_ms);
        at += 2 + length;
    }
    mdns_summarize(&services, "eth0", NULL, &finding);
    return 0;
}
