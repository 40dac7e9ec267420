#include "agent/deviceplugin/advertised_devices.h"
#include "common/model/slots.h"
#include "tests/unit/support/testing.h"

struct fixture {
    struct ledger *ledger;
    struct instance *instance;
};

static void fixture_init(struct fixture *fixture, const char *node, const char *usage)
{
    cleanup_json struct json *value = yaml("{metadata: {name: cam, uid: u, resourceVersion: '7'}, "
                                           "spec: {nodes: [c, a, b], deviceUsage: %s}}",
                                           usage);

    fixture->instance = (struct instance *)instance_resource.parse(value);
    fixture->ledger = ledger_new(node, "lab/cam", "lab/cams");
    ledger_adopt(fixture->ledger, fixture->instance);
}

static void fixture_done(struct fixture *fixture)
{
    ledger_free(fixture->ledger);
    instance_resource.free(&fixture->instance->object);
}

static void test_each_write_tests_what_it_saw(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture, "a", "{cam-0: a, cam-1: '', cam-3: b, cam-4: a}");

    ledger_find(fixture.ledger, "cam-0")->is_spent = true;
    ledger_claim(fixture.ledger, "cam-1", NULL);
    ledger_claim(fixture.ledger, "cam-2", "cams-0");
    ledger_claim(fixture.ledger, "cam-3", NULL);

    cleanup_json struct json *patch = ledger_prepare_write(fixture.ledger, fixture.instance, false);
    expect_json("patch", patch,
                "[{op: test, path: /metadata/uid, value: u},"
                " {op: test, path: /spec/deviceUsage/cam-0, value: a}, {op: remove, path: "
                "/spec/deviceUsage/cam-0},"
                " {op: test, path: /spec/deviceUsage/cam-1, value: ''}, {op: add, path: "
                "/spec/deviceUsage/cam-1, value: a},"
                " {op: test, path: /spec/deviceUsage/cam-2, value: null},"
                " {op: add, path: /spec/deviceUsage/cam-2, value: 'C:cams-0:a'}]");
}

static void test_slot_that_is_being_freed_cannot_be_relied_on(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture, "a", "{cam-0: a}");

    ledger_find(fixture.ledger, "cam-0")->is_spent = true;
    cleanup_json struct json *patch = ledger_prepare_write(fixture.ledger, fixture.instance, false);
    const struct claim *revived = ledger_claim(fixture.ledger, "cam-0", NULL);
    assert_false(ledger_is_recorded(fixture.ledger, fixture.instance, revived));

    /* No answer came, so the slot may be free although the cache says otherwise. */
    ledger_finish_write(fixture.ledger, false);
    cleanup_json struct json *again = ledger_prepare_write(fixture.ledger, fixture.instance, false);
    assert_non_null(again);
    assert_false(ledger_is_recorded(fixture.ledger, fixture.instance, revived));
}

static void test_twenty_unbroken_seconds_spend_a_claim(void **state)
{
    struct claim claim = { 0 };

    expect_number("first", claim_note_listing(&claim, false, 1000), 21000);
    claim_note_listing(&claim, true, 2000);
    expect_number("anew", claim_note_listing(&claim, false, 3000), 23000);
    claim_note_listing(&claim, false, 22999);
    assert_false(claim.is_spent);
    claim_note_listing(&claim, false, 23000);
    assert_true(claim.is_spent);
}

static void test_preference(void **state)
{
    static const struct {
        const char *node, *usage, *order;
    } rows[] = {
        { "a", "{}", "cam-0 cam-1 cam-2" },
        { "c", "{}", "cam-2 cam-0 cam-1" },
        { "c", "{cam-0: a}", "cam-2 cam-1 cam-0" },
        { "c", "{cam-1: c}", "cam-1 cam-2 cam-0" },
        { "a", "{cam-0: 'C:cams-0:a'}", "cam-1 cam-2 cam-0" },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(fixture_done) struct fixture fixture;
        fixture_init(&fixture, row->node, row->usage);
        struct device_slots device = { fixture.ledger, fixture.instance, &(struct seen_device){ 0 },
                                       3 };
        cleanup_strlist struct strlist available = { 0 };
        cleanup_strlist struct strlist chosen = { 0 };

        strlist_split(&available, "cam-1 cam-0 cam-2", ' ');
        advertised_prefer(&(struct device_set){ .devices = &device, .count = 1 }, &available, 9,
                          &chosen);
        cleanup_free char *order = strlist_join(&chosen, " ");
        expect_text(row->usage, order, row->order);
    }
}

static void test_slot_numbers(void **state)
{
    expect_number("plain", slot_number("cam-1", "cam-1-12"), 12);
    expect_number("other name", slot_number("cam", "cam-1-12"), -1);
    expect_number("padded", slot_number("cam", "cam-01"), -1);
    expect_number("none", slot_number("cam", "cam"), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_write_tests_what_it_saw),
        cmocka_unit_test(test_slot_that_is_being_freed_cannot_be_relied_on),
        cmocka_unit_test(test_twenty_unbroken_seconds_spend_a_claim),
        cmocka_unit_test(test_preference),
        cmocka_unit_test(test_slot_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
