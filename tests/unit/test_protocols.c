/* Modbus replies, stream descriptions, a scan's targets, and a service's address. */
#include <string.h>

#include "agent/discovery/mdns/host_addresses.h"
#include "agent/discovery/scan/settings.h"
#include "agent/discovery/spelling.h"
#include "agent/probe/verdict.h"
#include "agent/protocols/sdp.h"
#include "common/base/clock.h"
#include "common/net/address.h"
#include "tests/unit/support/testing.h"

#define BYTES(text) text, sizeof(text) - 1

static void test_modbus_replies(void **state)
{
    static const struct register_test test = { .is_signed = true, .min = -1, .max = 300 };
    static const struct {
        const char *bytes;
        size_t length;
        const char *outcome;
    } rows[] = {
        { BYTES("VI\0\0\0\5\1\3\2\1\54"), "passes" },
        { BYTES("VI\0\0\0\5\377\3\2\377\377"), "passes" },
        { BYTES("VI\0\0\0\5\1\3\2\1\55"), "is 301, above the maximum of 300" },
        { BYTES("VI\0\0\0\5\1\3\2\377\376"), "is -2, below the minimum of -1" },
        { BYTES("VI\0\0\0\3\1\203\13"), "exception 11 (gateway target device failed" },
        { BYTES("VI\0\0\0\5\1\3\2\1"), "waits" },
        { BYTES("VI\0\0\0\6\1\3\0\0\0\1"), "not valid Modbus" }, /* an echo */
        { BYTES("VI\0\0\377\377"), "not valid Modbus" },
        { BYTES("HTTP/1.1 400"), "not valid Modbus" },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(modbus_done) struct modbus modbus;
        cleanup_error struct error err = { 0 };

        modbus_init_read(&modbus, 1, MODBUS_READ_HOLDING, 0);
        for (size_t i = 0; i < row->length && !err.message; i++)
            modbus.dialogue.feed(&modbus.dialogue, row->bytes + i, 1, &err);

        cleanup_free char *cause = verdict_on_register(&modbus, &test, "1").cause;
        const char *outcome = modbus.dialogue.is_finished ? text_or(cause, "passes") : "waits";
        expect_part(row->outcome, text_or(err.message, outcome), row->outcome);
    }
}

static void test_the_track_to_play(void **state)
{
    static const char *const rows[][3] = {
        { "m=audio\r\na=control:a\r\nm=video\r\na=control:v\r\n", "rtsp://h/s", "rtsp://h/s/v" },
        { "a=control:*\nm=audio\na=control:a\n", "rtsp://h/s/", "rtsp://h/s/a" },
        { "m=video\na=control:v", "rtsp://h/s?c=1", "rtsp://h/s?c=1/v" },
        { "m=video\na=control:rtsp://h/t", "rtsp://h/s", "rtsp://h/t" },
        { "m=video\nm=audio\na=control:a", "rtsp://h/s", "rtsp://h/s" },
        { "v=0\na=control:v", "rtsp://h/s", NULL },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *url = sdp_track_url((*row)[0], (*row)[1]);

        expect_text((*row)[0], url, (*row)[2]);
    }
}

static void test_what_a_scan_visits(void **state)
{
    static const char *const rows[][2] = {
        { "ranges: [192.0.2.0/24], protocol: modbus", "254 from 192.0.2.1:502 to 192.0.2.254:502" },
        { "ranges: [192.0.2.7-8], ports: [1, 2, 1]", "4 from 192.0.2.7:1 to 192.0.2.8:2" },
        { "ranges: ['2001:db8::1'], protocol: rtsp", "1 from [2001:db8::1]:554" },
        { "ranges: [10.1.0.0/16], ports: [1]", "65534 from 10.1.0.1:1 to 10.1.255.254:1" },
        { "ranges: [10.1.0.0/16, 10.2.0.0/24], ports: [1]", "65536" },
        { "ranges: ['2001:db8::/64'], ports: [1]", "65536" },
        { "ranges: [], ports: [1]", "ranges is empty" },
        { "ranges: [192.0.2.1]", "ports is missing" },
        { "ranges: [192.0.2.1], ports: [0]", "from 1 to 65535" },
        { "ranges: [192.0.2.1], protocol: bacnet", "expected modbus, rtsp, onvif or opcua" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *details = yaml("{%s}", (*row)[0]);
        CLEANUP(scan_settings_done) struct scan_settings settings = { 0 };
        cleanup_strlist struct strlist notes = { 0 };
        cleanup_error struct error err = { 0 };

        if (scan_settings_read(details, &settings, &notes, &err) < 0) {
            expect_part((*row)[0], err.message, (*row)[1]);
            continue;
        }

        size_t count = scan_target_count(&settings);
        cleanup_free char *first = scan_target(&settings, 0);
        cleanup_free char *last = scan_target(&settings, count - 1);
        cleanup_free char *summary = xasprintf("%zu from %s to %s", count, first, last);
        expect_part((*row)[0], summary, (*row)[1]);
        assert_true(scan_has_target(&settings, last));
    }
}

static void test_a_service_keeps_the_best_address_that_it_has(void **state)
{
    static const struct {
        const char *heard;
        bool flushes;
        const char *chosen;
    } steps[] = {
        { "fe80::1", false, "fe80::1" },       { "2001:db8::1", false, "2001:db8::1" },
        { "127.0.0.1", false, "2001:db8::1" }, { "192.0.2.9", false, "192.0.2.9" },
        { "192.0.2.1", false, "192.0.2.9" },   { "192.0.2.20", true, "192.0.2.20" },
    };
    CLEANUP(host_addresses_done) struct host_addresses addresses = { 0 };
    int64_t now_ms = 0;

    FOR_EACH_ROW(step, steps) {
        struct mdns_record record = {
            .type = strchr(step->heard, ':') ? ns_t_aaaa : ns_t_a,
            .ttl_ms = HOUR_MS,
            .flushes = step->flushes,
        };

        now_ms += MINUTE_MS;
        assert_true(ip_parse(step->heard, &record.address));
        host_addresses_hear(&addresses, &record, 1, now_ms);
        host_addresses_choose(&addresses, now_ms);

        cleanup_free char *chosen = address_format(&addresses.chosen);
        expect_text(step->heard, chosen, step->chosen);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_modbus_replies),
        cmocka_unit_test(test_the_track_to_play),
        cmocka_unit_test(test_what_a_scan_visits),
        cmocka_unit_test(test_a_service_keeps_the_best_address_that_it_has),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
