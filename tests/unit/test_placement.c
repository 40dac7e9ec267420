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
          "All probes pass on b. But on a, probe p fails (why)." },
        { ROWS(ROW("a", "Failed") "," ROW("b", "Failed")), "ProbeFailed",
          "No node passes all probes: on a, probe p fails (why); on b, probe p fails (why)." },
        { ROWS(ROW("a", "Failed") "," ROW("c", "Succeeded")), "ProbePending",
          "No node has passed all probes yet: on a, probe p fails (why); on b, probe p has no "
          "result yet." },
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
    world_edit_node(&world, 'a', ANNOTATED("vigla/score: '100'"));
    world_edit_node(&world, 'd', ANNOTATED("vigla/score: '51'"));
    world_burden(&world, 'd');
    world_burden(&world, 'd');
    world_burden(&world, 'b');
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
    world_edit_node(&world, 'b', ANNOTATED("vigla/score: '100'"));
    world_pass_time(&world, MINUTE_MS);
    world_settle(&world);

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

    world_edit_node(&world, 'a', ANNOTATED("vigla/state: Cordoned"));
    world_expect_writes(&world, "");
    world_edit_node(&world, 'a', ANNOTATED("vigla/state: Draining"));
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

    world_edit(&world, "jobs", "cam-1-job",
               "{status: {conditions: [{type: Complete, status: 'True'}]}}");
    world_edit_instance(&world, "{metadata: {annotations: {vigla/state: Draining}}}");
    world_expect_writes(&world, "status");
}

#define TAINTED "{spec: {taints: [{key: x, effect: NoSchedule}]}}"

static void test_admission_is_asked_again_only_while_there_is_no_broker(void **state)
{
    cleanup_world struct world world;
    world_init(&world, POD_BROKER, "ab");

    world_edit_node(&world, 'a', TAINTED);
    world_edit_node(&world, 'b', "{spec: {taints: [{key: y, effect: NoSchedule}]}}");
    world_expect_writes(&world, "dry run, status");

    world.admitted = "{spec: {tolerations: [{key: y}]}}";
    world_pass_time(&world, MINUTE_MS);
    world_expect_writes(&world, "dry run, create b-cam-pod, status");
    world_set_pod_status(&world, 'b', POD_READY);
    world_settle(&world);
    world_pass_time(&world, HOUR_MS);
    world_expect_writes(&world, "");
}

static void test_a_running_broker_stays_on_a_tainted_node_across_a_restart(void **state)
{
    cleanup_world struct world world;
    world_init(&world, POD_BROKER, "ab");
    world_settle(&world);
    world_set_pod_status(&world, 'a', POD_READY);
    world_settle(&world);

    world_restart_controller(&world, 0);
    world_edit_node(&world, 'a', TAINTED);
    world_pass_time(&world, HOUR_MS);
    world_expect_writes(&world, "dry run");
}

static void test_a_node_that_cannot_tell_comes_last_and_loses_no_broker(void **state)
{
    const char *doubt = "reason: DiscoveryHandlerStarted, doubts: [{cause: why}]";
    cleanup_world struct world world;
    world_init(&world, POD_BROKER, "ab");

    world_record(&world, 'a', doubt);
    world_expect_writes(&world, "create b-cam-pod, status");
    world_record(&world, 'a', NULL);
    world_record(&world, 'b', doubt);
    world_expect_writes(&world, "status");
}

static void test_live_state_follows_a_pod(void **state)
{
    static const struct {
        const char *status, *node, *message;
        enum health health;
    } rows[] = {
        { POD_READY, NODE_READY, "", HEALTH_HEALTHY },
        { POD_NOT_READY, NODE_READY, "The Pod is not Ready.", HEALTH_UNHEALTHY },
        { POD_NOT_READY, NODE_NOT_READY, "The Pod is not Ready, and its Node is not Ready.",
          HEALTH_UNKNOWN },
        { POD_SUCCEEDED, NODE_READY, "The Pod has completed.", HEALTH_HEALTHY },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_world struct world world;
        world_init(&world, ONE_SHOT_BROKER, "a");
        world_settle(&world);

        world_set_pod_status(&world, 'a', row->status);
        world_edit_node(&world, 'a', row->node);
        world_expect_writes(&world, "status");

        const struct resource_row *pod = &world_instance(&world)->status.resources.items[0];
        expect_text(row->status, pod->message, row->message);
        expect_number(row->status, pod->health, row->health);
    }
}

static void test_a_failed_dry_run_takes_no_toleration_back(void **state)
{
    cleanup_world struct world world;
    world_init(&world, POD_BROKER, "a");

    world.admitted = "{spec: {tolerations: [{key: y}]}}";
    world_edit_node(&world, 'a', TAINTED);
    world_settle(&world);
    world.refused = "dry run";
    world_pass_time(&world, MINUTE_MS);
    world_expect_writes(&world, "dry run");

    world_edit_node(&world, 'a', "{spec: {taints: [{key: y, effect: NoSchedule}]}}");
    world_expect_writes(&world, "create a-cam-pod, status");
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
        cmocka_unit_test(test_admission_is_asked_again_only_while_there_is_no_broker),
        cmocka_unit_test(test_a_running_broker_stays_on_a_tainted_node_across_a_restart),
        cmocka_unit_test(test_a_node_that_cannot_tell_comes_last_and_loses_no_broker),
        cmocka_unit_test(test_live_state_follows_a_pod),
        cmocka_unit_test(test_a_failed_dry_run_takes_no_toleration_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
