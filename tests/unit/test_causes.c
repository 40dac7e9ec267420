#include "common/model/advice.h"
#include "common/model/history.h"
#include "controller/history/outage_log.h"
#include "tests/unit/support/testing.h"
#include "tests/unit/support/world.h"

#define STARTING "{status: {phase: Pending}, spec: {nodeName: a}}"
#define CRASHED(words)                                                              \
    ("{phase: Running, containerStatuses: [{name: main, state: {waiting: {reason: " \
     "CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, message: '" words "'}}}]}")
#define LISTED                                                                                  \
    "discoveryHandler: {name: static, discoveryDetails: '{devices: [{id: dock, labels: {zone: " \
    "back}}, {id: gate}, {id: spare, optional: true}]}'}"
#define SEARCHED(rest) "generation: 1, reason: DiscoveryHandlerStarted, " rest
#define LACKS_GATE \
    SEARCHED("devices: 1, search: {done: true, missing: [{id: gate, cause: refused}]}")
#define LACKS_NONE SEARCHED("devices: 2, search: {done: true}")

static const char *ready_message(struct world *world)
{
    world_settle(world);
    return world_condition(world, CONDITION_READY)->message;
}

static void start_as_dock(struct world *world, const char *spec)
{
    world_init(world, spec, "a");
    world_edit_instance(world, "{spec: {deviceId: dock}}");
    world_settle(world);
}

static void test_events_are_read_only_for_a_stuck_pod_and_ever_less_often(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, POD_BROKER);
    world_edit(&world, "events", "all",
               "{items: [{reason: FailedMount, message: no secret, lastTimestamp: '" WORLD_START
               "'}, {reason: FailedScheduling, lastTimestamp: '2030-01-01T00:00:01Z'}]}");
    world_edit_pod(&world, 'a', STARTING);

    world_pass_time(&world, 4 * SECOND_MS);
    expect_text("at first", ready_message(&world), "Pod a-cam-pod on a is starting.");
    expect_number("reads", fake_api_event_reads(world.api), 0);

    world_pass_time(&world, SECOND_MS);
    expect_part("then", ready_message(&world),
                "Its Warning Event FailedMount: \"no secret\". To fix:");

    world_pass_time(&world, HOUR_MS);
    world_expect_writes(&world, "");
    assert_in_range(fake_api_event_reads(world.api), 10, 30);

    world_set_pod_status(&world, 'a', POD_READY);
    int reads = fake_api_event_reads(world.api);
    world_pass_time(&world, HOUR_MS);
    expect_number("reads", fake_api_event_reads(world.api), reads);
}

static void test_a_start_becomes_a_fault_after_a_minute(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, POD_BROKER);
    world_edit_pod(&world, 'a', STARTING);

    world_pass_time(&world, MINUTE_MS - 1);
    assert_null(advice_in(ready_message(&world)));
    world_pass_time(&world, 1);
    assert_non_null(advice_in(ready_message(&world)));
}

static void test_a_crash_loop_costs_no_writes(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, POD_BROKER);
    world_set_pod_status(&world, 'a', CRASHED("10:01 no camera"));
    expect_part("Ready", ready_message(&world), "Its last words: \"10:01 no camera\"");

    world_set_pod_status(&world, 'a', CRASHED("10:02 no camera"));
    world_expect_writes(&world, "");

    /* Between two crashes the kubelet calls it Ready. */
    world_set_pod_status(&world, 'a',
                         "{conditions: [{type: Ready, status: 'True'}], containerStatuses: [{name: "
                         "main, restartCount: 2, state: {running: {startedAt: '" WORLD_START
                         "'}}, lastState: {terminated: {exitCode: 1, "
                         "message: '10:03 no camera'}}}]}");
    world_expect_writes(&world, "");

    world_pass_time(&world, 10 * SECOND_MS);
    expect_text("later", ready_message(&world),
                "Device dock is discovered and its brokers are ready.");
}

static const struct json *pod_labels(const struct world *world)
{
    return json_at(world_pod_on(world, 'a'), "metadata", "labels");
}

static void test_brokers_get_only_the_keys_that_the_configuration_has_chosen(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, LISTED ", " POD_BROKER);
    expect_text("zone", json_text_at(pod_labels(&world), "zone"), "back");

    world_edit_configuration(&world, "{spec: {instanceLabels: {site: north, mac: $(MAC)}}}");
    world_edit_instance(&world,
                        "{metadata: {labels: {mac: m1, site: south, zone: x, trusted: 'yes'},"
                        "annotations: {vigla/label-keys: 'mac,site,trusted,zone'}}}");
    world_expect_writes(&world, "adopt a-cam-pod");
    expect_text("mac", json_text_at(pod_labels(&world), "mac"), "m1");
    expect_text("site", json_text_at(pod_labels(&world), "site"), "north");
    expect_text("zone", json_text_at(pod_labels(&world), "zone"), "back");
    assert_null(json_get(pod_labels(&world), "trusted"));

    /* A typo in the list takes no label away. */
    world_edit_configuration(&world,
                             "{spec: {discoveryHandler: {discoveryDetails: 'devices: ['}}}");
    world_expect_writes(&world, "");

    world_edit_configuration(&world, "{spec: {discoveryHandler: {discoveryDetails: "
                                     "'devices: [{id: dock, labels: {zone: back yard}}]'}}}");
    world_expect_writes(&world, "");

    world_edit_configuration(&world, "{spec: {instanceLabels: null, " LISTED "}}");
    world_expect_writes(&world, "adopt a-cam-pod");
    assert_null(json_get(pod_labels(&world), "site"));
}

static const struct condition *of_configuration(struct world *world, const char *type)
{
    world_pass_time(world, 10 * SECOND_MS);
    world_pass_time(world, 10 * SECOND_MS);
    return conditions_find(&world_configuration(world)->status.conditions, type);
}

static void test_which_devices_are_missing(void **state)
{
    static const struct {
        const char *spec, *a, *b, *reason, *ready_devices, *part;
    } rows[] = {
        { LISTED, LACKS_GATE, LACKS_GATE, "DeviceMissing", "1/2", "refused (from a and b)" },
        { LISTED, LACKS_GATE, LACKS_NONE, "AllDevicesFound", "1/1", "2 devices" },
        { LISTED, LACKS_GATE, SEARCHED("devices: 2"), "AllDevicesFound", "1/1", "2 devices" },
        { LISTED, LACKS_GATE, SEARCHED("search: {done: false}"), "CannotTell", "1/2", "looking" },
        { LISTED, SEARCHED("search: {done: true, moreMissing: true}"), NULL, "DeviceMissing", "1/2",
          "gate is missing" },
        { LISTED,
          SEARCHED("search: {done: true, missing: [{id: gate, cause: x, cannotTell: true}]}"), NULL,
          "CannotTell", "1/2", "whether device gate is there: x (from a)" },
        { LISTED, "generation: 1, reason: InvalidDiscoveryDetails", NULL, "CannotTell", "0/2",
          "Started says why" },
        { "expectedDevices: 3",
          SEARCHED("search: {done: true, hints: [{subject: r, text: far, closeness: 1}]}"),
          SEARCHED("search: {done: true, hints: [{subject: r, text: near, closeness: 2}]}"),
          "DeviceMissing", "1/3", "1 device is found, and spec.expectedDevices is 3. On b, near." },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_world struct world world;
        start_as_dock(&world, row->spec);
        world_record(&world, 'a', row->a);
        world_record(&world, 'b', row->b);

        const struct condition *found = of_configuration(&world, CONDITION_DEVICES_FOUND);
        expect_part(row->part, found->message, row->part);
        expect_text(row->part, found->reason, row->reason);
        expect_text(row->part, world_configuration(&world)->status.ready_devices,
                    row->ready_devices);
    }
}

static struct outages stored_outages(struct world *world)
{
    struct outages outages = { 0 };

    world_pass_time(world, 10 * SECOND_MS);
    world_pass_time(world, 10 * SECOND_MS);
    outages_from_json(json_get(fake_api_get(world->api, "histories", "cams"), "outages"), &outages);
    return outages;
}

static void test_an_outage_outlives_its_instance_and_the_controller(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, LISTED);
    world_record(
        &world, 'a',
        SEARCHED("devices: 1, search: {done: true, missing: [{id: dock, cause: refused}]}"));
    world_edit_instance(&world,
                        "{status: {healthyNodes: [], absences: [{node: a, message: refused}]}}");

    world_pass_time(&world, 2 * MINUTE_MS);
    assert_null(world_instance(&world));
    world_restart_controller(&world, 0);
    expect_part("Ready", of_configuration(&world, CONDITION_READY)->message,
                "Device dock is missing since " WORLD_START ": refused (from a).");

    world_record(&world, 'a', LACKS_NONE);
    world_pass_time(&world, 10 * SECOND_MS);
    CLEANUP(outages_done) struct outages later = stored_outages(&world);
    expect_number("count", (int64_t)later.count, 1);
    expect_text("device", later.items[0].device, "dock");
    expect_part("cause", later.items[0].message, "refused (from a");
    expect_number("start", later.items[0].start_ms, timestamp_parse(WORLD_START));
    assert_in_range(later.items[0].end_ms - later.items[0].start_ms, 2 * MINUTE_MS, 3 * MINUTE_MS);
}

#define URL "opc.tcp://plc:4840"

static void test_a_dead_url_is_one_device_and_stays_missing_while_nodes_look_anew(void **state)
{
    cleanup_world struct world world;
    world_init(&world, "discoveryHandler: {name: opcua}", "a");
    world_edit_instance(&world, "{spec: {deviceId: '" URL "/press'}}");
    world_settle(&world);
    world_withdraw(&world, 'a');
    world_record(&world, 'a',
                 SEARCHED("search: {done: true, missing: [{id: '" URL "', cause: x}]}"));

    CLEANUP(outages_done) struct outages outages = stored_outages(&world);
    expect_number("outages", (int64_t)outages.count, 1);
    expect_text("count", world_configuration(&world)->status.ready_devices, "0/1");

    world_pass_time(&world, MINUTE_MS);
    world_record(&world, 'a', SEARCHED("devices: 1, search: {done: false}"));
    expect_text("reason", of_configuration(&world, CONDITION_READY)->reason, "DeviceMissing");
}

static void test_evidence_outlasts_the_loss_of_its_agent(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, "expectedDevices: 1");
    world_record(&world, 'a', SEARCHED("search: {done: true}"));
    world_edit_instance(&world,
                        "{status: {healthyNodes: [], absences: [{node: a, message: unplugged}]}}");
    world_pass_time(&world, 2 * MINUTE_MS);

    world_lose_agents(&world, "a");
    world_pass_time(&world, MINUTE_MS);
    world_set_silent(&world, 'a', false);
    world_pass_time(&world, MINUTE_MS);
    expect_part("cause", of_configuration(&world, CONDITION_READY)->message, "unplugged (from a)");
}

static void test_a_device_can_be_removed_while_its_agent_is_lost(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, LISTED);
    world_lose_agents(&world, "a");
    world_edit_configuration(
        &world, "{spec: {discoveryHandler: {discoveryDetails: 'devices: [{id: gate}]'}}}");
    expect_part("Ready", ready_message(&world), "Device dock was removed");
}

static void test_a_device_that_flaps_keeps_only_its_latest_outages(void **state)
{
    cleanup_world struct world world;
    start_as_dock(&world, "");
    world_record(&world, 'a', LACKS_NONE);

    for (int i = 0; i < MAX_OUTAGES_OF_DEVICE + 3; i++) {
        world_withdraw(&world, 'a');
        world_pass_time(&world, 10 * SECOND_MS);
        world_report(&world, 'a');
        world_pass_time(&world, 10 * SECOND_MS);
    }

    CLEANUP(outages_done) struct outages outages = stored_outages(&world);
    expect_number("count", (int64_t)outages.count, MAX_OUTAGES_OF_DEVICE);
    expect_number("start", outages.items[0].start_ms, timestamp_parse(WORLD_START) + MINUTE_MS);
    expect_number("length", outages.items[0].end_ms - outages.items[0].start_ms, 10 * SECOND_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_events_are_read_only_for_a_stuck_pod_and_ever_less_often),
        cmocka_unit_test(test_a_start_becomes_a_fault_after_a_minute),
        cmocka_unit_test(test_a_crash_loop_costs_no_writes),
        cmocka_unit_test(test_brokers_get_only_the_keys_that_the_configuration_has_chosen),
        cmocka_unit_test(test_which_devices_are_missing),
        cmocka_unit_test(test_an_outage_outlives_its_instance_and_the_controller),
        cmocka_unit_test(test_a_dead_url_is_one_device_and_stays_missing_while_nodes_look_anew),
        cmocka_unit_test(test_evidence_outlasts_the_loss_of_its_agent),
        cmocka_unit_test(test_a_device_can_be_removed_while_its_agent_is_lost),
        cmocka_unit_test(test_a_device_that_flaps_keeps_only_its_latest_outages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
