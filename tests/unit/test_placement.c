/* How probes, scores, cordons and drains steer brokers. */

#include "tests/unit/support/testing.h"
#include "tests/unit/support/world.h"

#define PROBE "probes: [{name: p}], "
#define ROW(node, state) "{node: " node ", name: p, state: " state ", message: why}"
#define ROWS(rows) "{status: {probes: [" rows "]}}"

static void test_probes_passing(void **state)
{
    static const struct {
        const char *rows, *reason, *message;
    } rows[] = {
        { ROWS(ROW("a", "Failed") "," ROW("b", "Succeeded")), "ProbesSucceeded",
          "All probes pass on b. But on a, p fails (why)." },
        { ROWS(ROW("a", "Failed") "," ROW("b", "Failed")), "ProbeFailed",
          "No node passes all probes: on a, p fails (why); on b, p fails (why)." },
        { ROWS(ROW("a", "Failed") "," ROW("c", "Succeeded")), "ProbePending",
          "No node has passed all probes yet: on a, p fails (why); on b, p has no result yet." },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_world struct world world;

        world_init(&world, PROBE "capacity: 1", "ab");
        world_edit_instance(&world, row->rows);
        world_expect_writes(&world, "status");
        expect_text(row->rows, world_condition(&world, CONDITION_PROBES_PASSING)->reason,
                    row->reason);
        expect_text(row->rows, world_condition(&world, CONDITION_PROBES_PASSING)->message,
                    row->message);
    }
}

static void test_probes_then_score_then_load_decide(void **state)
{
    cleanup_world struct world world;
    world_init(&world, PROBE "capacity: 4, " POD_BROKER, "abcd");

    world_edit_instance(&world, ROWS(ROW("a", "Failed") "," ROW("b", "Succeeded") "," ROW(
                                    "c", "Succeeded") "," ROW("d", "Succeeded")));
    world_node(&world, 'a')->node.maintenance.score = 100;
    world_node(&world, 'd')->node.maintenance.score = 51;
    world_node(&world, 'd')->other_brokers = 9;
    world_node(&world, 'b')->other_brokers = 1;
    world_expect_writes(
        &world, "create d-cam-pod, create c-cam-pod, create b-cam-pod, create a-cam-pod, status");
}

static void test_a_broker_waits_for_first_results_but_not_for_ever(void **state)
{
    cleanup_world struct world world;
    world_init(&world, PROBE POD_BROKER, "ab");

    world_expect_writes(&world, "status");
    world_pass_time(&world, 6 * SECOND_MS - 1);
    world_expect_writes(&world, "");
    world_pass_time(&world, 1);
    world_expect_writes(&world, "create a-cam-pod, status");
}

static void test_the_quickest_probe_does_not_win(void **state)
{
    cleanup_world struct world world;
    world_init(&world, "capacity: 1", "ab");
    world_node(&world, 'b')->node.maintenance.score = 100;
    world_pass_time(&world, HOUR_MS);

    world_edit_configuration(&world, "{spec: {" PROBE POD_BROKER "}}");
    world_edit_instance(&world, ROWS(ROW("a", "Succeeded")));
    world_expect_writes(&world, "status");
    world_edit_instance(&world, ROWS(ROW("a", "Succeeded") "," ROW("b", "Succeeded")));
    world_expect_writes(&world, "create b-cam-pod, status");
}

static void test_a_cordon_keeps_a_broker_and_a_drain_moves_it(void **state)
{
    cleanup_world struct world world;
    world_init(&world, ONE_SHOT_BROKER, "ab");
    world_settle(&world);

    world_node(&world, 'a')->node.maintenance.state = MAINTENANCE_CORDONED;
    world_expect_writes(&world, "");
    world_node(&world, 'a')->node.maintenance.state = MAINTENANCE_DRAINING;
    world_expect_writes(&world, "delete a-cam-pod, create b-cam-pod, status");

    /* It would only run again. */
    world_set_pod_status(&world, 'b', POD_SUCCEEDED);
    world_settle(&world);
    world_edit_instance(&world, "{metadata: {annotations: {vigla/state: Draining}}}");
    world_expect_writes(&world, "");
}

static void test_a_finished_job_outlasts_a_drain(void **state)
{
    cleanup_world struct world world;
    world_init(&world, JOB_BROKER, "a");
    world_settle(&world);

    world_edit_instance(&world, "{metadata: {annotations: {vigla/state: Draining}}}");
    world_expect_writes(&world, "delete cam-1-job, status");
    world_edit_instance(&world, "{metadata: {annotations: {vigla/state: null}}}");
    world_expect_writes(&world, "create cam-1-job, status");

    world_edit_broker(&world, world_broker(&world, 0),
                      "{status: {conditions: [{type: Complete, status: 'True'}]}}");
    world_edit_instance(&world, "{metadata: {annotations: {vigla/state: Draining}}}");
    world_expect_writes(&world, "status");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_probes_passing),
        cmocka_unit_test(test_the_quickest_probe_does_not_win),
        cmocka_unit_test(test_probes_then_score_then_load_decide),
        cmocka_unit_test(test_a_broker_waits_for_first_results_but_not_for_ever),
        cmocka_unit_test(test_a_cordon_keeps_a_broker_and_a_drain_moves_it),
        cmocka_unit_test(test_a_finished_job_outlasts_a_drain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
