#include <string.h>

#include "agent/discovery/properties.h"
#include "agent/discovery/udev/departures.h"
#include "common/base/masking.h"
#include "common/model/advice.h"
#include "common/model/labels.h"
#include "common/model/last_words.h"
#include "common/model/scheduler_message.h"
#include "common/net/failure.h"
#include "tests/unit/support/testing.h"

static void test_last_words(void **state)
{
    static const struct {
        const char *log, *words;
    } rows[] = {
        { "", NULL },
        { "\n \n", NULL },
        { "a\nb\nc\nd\n", "b | c | d" },
        { "\033[31mERROR\033[0m no camera\r\n", "ERROR no camera" },
        { "Traceback:\n  File \"x.py\"\n    run()\nValueError: port\n",
          "Traceback: | ValueError: port" },
        { "panic: nil map\n\ngoroutine 1:\nmain.main()\n\tmain.go:3\n", "panic: nil map" },
        { "  only indented\n", "only indented" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *words = last_words_of(row->log);
        expect_text(row->log, words, row->words);
    }
}

static void test_credentials_are_masked(void **state)
{
    static const char *const texts[] = {
        "open rtsp://admin:hunter2@192.0.2.7/live: refused",
        "login with password=hunter2 failed",
        "{\"token\": \"hunter2\"}",
    };

    FOR_EACH_ROW(text, texts) {
        cleanup_free char *masked = mask_credentials(*text);

        assert_null(strstr(masked, "hunter2"));
        assert_memory_equal(masked, *text, 4);
    }
}

static void test_only_whole_secrets_are_hidden_in_our_own_words(void **state)
{
    cleanup_properties struct properties properties = { 0 };
    cleanup_free char *text = xstrdup("the camera refuses camera-pass, camera-pass and plain");

    properties_set(&properties, "a", &(struct buffer){ "camera-pass\n", 12 }, true);
    properties_set(&properties, "b", &(struct buffer){ "plain", 5 }, false);
    properties_hide(&properties, &text);
    expect_text("text", text, "the camera refuses [secret], [secret] and plain");
}

static void test_quotations_may_differ_in_numbers(void **state)
{
    assert_true(quotations_are_alike("code 1: \"12:01 no\"", "code 1: \"12:47 no\""));
    assert_false(quotations_are_alike("code 1: \"12:01 no\"", "code 2: \"12:01 no\""));
    assert_false(quotations_are_alike("code 1: \"12:01 no\"", "code 1: \"12:01 yes\""));
}

static void test_scheduler_messages_are_cut(void **state)
{
    static const char message[] =
        "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) didn't satisfy plugin(s) "
        "[NodeAffinity]. no new claims to deallocate, preemption: 0/3 nodes are available: 3 "
        "Preemption is not helpful for scheduling.";
    cleanup_free char *pinned = scheduler_message_cut(message, true);
    cleanup_free char *roaming = scheduler_message_cut(message, false);

    expect_text("pinned", pinned, "Insufficient cpu");
    expect_part("roaming", roaming, "1 Insufficient cpu, 2 node(s)");
    assert_null(strstr(roaming, "preemption"));
}

static void test_advice_is_what_follows_the_last_lead(void **state)
{
    static const char message[] = "It says: \"x To fix: pay\". To fix: mend it.";
    cleanup_free char *cause = advice_removed(message);

    expect_text("advice", advice_in(message), "mend it.");
    expect_text("cause", cause, "It says: \"x To fix: pay\".");
    assert_null(advice_for(REASON_DEVICE_REMOVED, ""));
}

static void test_a_property_is_made_fit_for_a_label(void **state)
{
    static const struct {
        const char *property, *label;
    } rows[] = {
        { "00:1a:2b", "00-1a-2b" },
        { "/dev/video0", "dev-video0" },
        { "a,app=b", "a-app-b" },
        { "??", "" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_strmap struct strmap written = { 0 };
        cleanup_strmap struct strmap properties = { 0 };
        cleanup_strmap struct strmap labels = { 0 };
        cleanup_error struct error err = { 0 };

        strmap_set(&written, "id", "$(ID)");
        strmap_set(&written, "other", "$(NONE)");
        strmap_set(&properties, "ID", row->property);

        assert_int_equal(labels_expand(&written, &properties, &labels, &err), -1);
        expect_part("error", err.message, "label other is left out");
        expect_number("count", (int64_t)labels.count, 1);
        expect_text(row->property, strmap_get(&labels, "id"), row->label);
    }
}

static void test_silences_are_alike_only_at_one_address(void **state)
{
    assert_true(failure_causes_are_alike("a:1: No route to host", "a:1: no answer within 3s"));
    assert_false(failure_causes_are_alike("a:1: No route to host", "b:1: No route to host"));
    assert_false(failure_causes_are_alike("a:1: No route to host", "a:1: Connection refused"));
}

static void test_usb_ports(void **state)
{
    static const struct {
        const char *devpath, *port;
    } rows[] = {
        { "/devices/pci0000:00/0000:00:14.0/usb1/1-2/1-2:1.0/ttyUSB0/tty/ttyUSB0", "1-2" },
        { "/devices/platform/soc/3f980000.usb/usb1/1-1/1-1.3", "1-1.3" },
        { "/devices/pci0000:00/usb3/3-4/3-4:1.0/i2c-7/7-0048", "3-4" },
        { "/devices/platform/i2c-1/1-0048", NULL },
        { "/devices/pci0000:00/usb1", NULL },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *port = usb_port_of(row->devpath);
        expect_text(row->devpath, port, row->port);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_last_words),
        cmocka_unit_test(test_credentials_are_masked),
        cmocka_unit_test(test_only_whole_secrets_are_hidden_in_our_own_words),
        cmocka_unit_test(test_quotations_may_differ_in_numbers),
        cmocka_unit_test(test_scheduler_messages_are_cut),
        cmocka_unit_test(test_advice_is_what_follows_the_last_lead),
        cmocka_unit_test(test_a_property_is_made_fit_for_a_label),
        cmocka_unit_test(test_silences_are_alike_only_at_one_address),
        cmocka_unit_test(test_usb_ports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
