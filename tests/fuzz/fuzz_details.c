/* discoveryDetails for every built-in handler, and udev rules. The loop never runs, so no handler
 * gets as far as looking for anything. */

#include <event2/event.h>

#include "agent/discovery/debug_echo.h"
#include "agent/discovery/details.h"
#include "agent/discovery/mdns/handler.h"
#include "agent/discovery/mqtt/handler.h"
#include "agent/discovery/onvif/handler.h"
#include "agent/discovery/opcua/handler.h"
#include "agent/discovery/properties.h"
#include "agent/discovery/scan/handler.h"
#include "agent/discovery/static.h"
#include "agent/discovery/udev/handler.h"
#include "agent/discovery/udev/rule.h"
#include "tests/fuzz/fuzz.h"

static void start_handlers(const struct json *details)
{
    static const struct handler *const handlers[] = {
        &debug_echo_handler, &mdns_handler, &mqtt_handler,   &onvif_handler,
        &opcua_handler,      &scan_handler, &static_handler, &udev_handler,
    };
    static const struct discovery_settings settings = { .interval_ms = 1 };
    static struct discovery_tools tools = { .settings = &settings };
    struct handler_host host = { &tools, &(struct properties){ 0 } };

    if (!tools.loop)
        tools.loop = event_base_new();

    for (size_t i = 0; i < ARRAY_LEN(handlers); i++) {
        cleanup_strlist struct strlist notes = { 0 };
        cleanup_error struct error err = { 0 };
        void *run = handlers[i]->start(&host, details, &notes, &err);

        if (run)
            handlers[i]->stop(run);
    }
}

static void try_rule(const char *text)
{
    CLEANUP(udev_rule_done) struct udev_rule rule = { 0 };
    cleanup_strlist struct strlist notes = { 0 };
    cleanup_error struct error err = { 0 };

    if (udev_rule_parse(text, &rule, &notes, &err) < 0)
        return;

    for (size_t i = 0; i < rule.term_count; i++)
        pattern_matches(rule.terms[i].pattern, "/devices/usb1/1-10/ttyUSB0", false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_free char *text = xstrndup((const char *)data, size);
    cleanup_error struct error err = { 0 };
    cleanup_json struct json *details = details_parse(text, &err);

    fuzz_note_refusal(err.message);
    if (details)
        start_handlers(details);
    try_rule(text);
    return 0;
}
