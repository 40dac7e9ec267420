#include <string.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/flags.h"
#include "common/model/names.h"
#include "tests/unit/support/testing.h"

static void test_durations(void **state)
{
    static const struct {
        const char *text;
        int64_t ms; /* -1: refused */
    } rows[] = {
        { "0", 0 },
        { "500ms", 500 },
        { "1h30m", 5400000 },
        { "1.5s", 1500 },
        { "0.29s", 290 },
        { "5", -1 },
        { "5x", -1 },
        { "", -1 },
        { "-1s", -1 },
        { "1e3s", -1 },
        { "s", -1 },
        { "1s ", -1 },
        { "9999999999h", -1 },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_error struct error err = { 0 };
        int64_t ms = -1;

        duration_parse(row->text, &ms, &err);
        expect_number(row->text, ms, row->ms);
    }

    cleanup_free char *text = duration_format(3690500);
    expect_text("format", text, "1h1m30s500ms");
}

static void test_timestamps(void **state)
{
    cleanup_free char *micro = timestamp_format_micro(1767323045006);

    expect_text("micro", micro, "2026-01-02T03:04:05.006000Z");
    expect_number("micro", timestamp_parse(micro), 1767323045006);
    expect_number("zone", timestamp_parse("2026-01-02T04:34:05+01:30"), 1767323045000);
    expect_number("no zone", timestamp_parse("2026-01-02T03:04:05"), 0);
}

static void test_printable_text(void **state)
{
    static const struct {
        const char *text;
        size_t limit;
        const char *want;
    } rows[] = {
        { "a\nb\x1b[31m", 99, "a b\\u001b[31m" },
        { "\xC2\x9B", 99, "\\u009b" },
        { "\xC0\x80|\xED\xA0\x80", 99, "\uFFFD\uFFFD|\uFFFD\uFFFD\uFFFD" },
        { "123456", 6, "123456" },
        { "1234567", 6, "123..." },
        { "12\u00E94567", 6, "12..." },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *got = text_printable(row->text, row->limit);
        expect_text(row->want, got, row->want);
    }
}

static void test_backoff(void **state)
{
    expect_number("first", backoff_ms(10, 1000, 1), 10);
    expect_number("third", backoff_ms(10, 1000, 3), 40);
    expect_number("no overflow", backoff_ms(10, 1000, 4000000000U), 1000);
    for (int i = 0; i < 100; i++)
        assert_in_range(jittered_ms(10), 5, 10);
}

static void test_flags(void **state)
{
    const char *name = NULL;
    int64_t wait_ms = 0;
    bool on = false;
    bool off = true;
    const struct flag flags[] = {
        { "name", .text = &name },
        { "wait", .duration_ms = &wait_ms },
        { "on", .boolean = &on },
        { "off", .boolean = &off },
    };
    char *argv[] = { "x", "--name=a", "--on", "--name", "b=c", "--wait=1s", "--off", "false" };
    cleanup_flag_set struct flag_set set = { 0 };
    cleanup_error struct error err = { 0 };

    flag_set_add(&set, flags, ARRAY_LEN(flags));
    assert_int_equal(flag_set_parse(&set, ARRAY_LEN(argv), argv, &err), 0);
    expect_text("the last wins", name, "b=c");
    assert_true(wait_ms == 1000 && on && !off);
}

static void test_instance_names_are_akris(void **state)
{
    static const struct {
        const char *id, *node, *hash;
    } rows[] = {
        { "my_local_device", "my_node", "e77db4" },
        { "my_local_device", "my_other_node", "099763" },
        { "my_shared_device", NULL, "4294ea" },
        { "foo0", NULL, "8120fe" },
        { "/devices/virtual/mem/null", "node-a", "2a91a0" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *hash = device_short_hash(row->id, row->node);
        expect_text(row->id, hash, row->hash);
    }
}

static void test_derived_names_fit_and_stay_apart(void **state)
{
    const char *one = "a-very-long-configuration-name-that-goes-on-and-on.and-on-and-on-111111";
    const char *two = "a-very-long-configuration-name-that-goes-on-and-on.and-on-and-on-222222";
    cleanup_free char *label_one = name_as_label_value(one);
    cleanup_free char *label_two = name_as_label_value(two);
    cleanup_free char *job = name_of_broker_job(one, 12);
    cleanup_free char *pod = name_of_broker_pod("cam.1-abcdef", "edge.example");
    cleanup_free char *dotted = name_of_configuration_service("cam.1");
    cleanup_free char *numeric = name_of_instance_service("3d-abcdef");

    assert_true(strlen(label_one) <= 63 && strlen(job) <= 63);
    assert_string_not_equal(label_one, label_two);
    expect_part("job", job, "-12-job");
    expect_text("pod", pod, "edge.example-cam-1-abcdef-pod");

    /* Objects in clusters carry these, so they are pinned. */
    expect_text("label", label_one,
                "a-very-long-configuration-name-that-goes-on-and-on.a-bf96daf832");
    expect_text("dotted", dotted, "cam-1-baf7992783-svc");
    expect_text("numeric", numeric, "akri-3d-abcdef-ecfdd5f558-svc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations),
        cmocka_unit_test(test_timestamps),
        cmocka_unit_test(test_printable_text),
        cmocka_unit_test(test_backoff),
        cmocka_unit_test(test_flags),
        cmocka_unit_test(test_instance_names_are_akris),
        cmocka_unit_test(test_derived_names_fit_and_stay_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
