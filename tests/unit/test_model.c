/* Objects as they are read, and the bodies of writes to them. */

#include "common/kube/dns_name.h"
#include "common/kube/patch.h"
#include "common/model/instance.h"
#include "common/model/node.h"
#include "common/model/slots.h"
#include "tests/unit/support/testing.h"

static void *parse(const struct resource *resource, const char *text)
{
    cleanup_json struct json *value = yaml("%s", text);

    return resource->parse(value);
}

static void test_keys_and_paths(void **state)
{
    static const struct {
        const struct resource *resource;
        const char *text, *key, *path;
    } rows[] = {
        { &node_resource, "{metadata: {name: a}}", "a", "/api/v1/nodes/a" },
        { &instance_resource, "{metadata: {namespace: lab, name: 'x/y'}}", "lab/x/y",
          "/apis/akri.sh/v0/namespaces/lab/instances/x%2Fy" },
    };

    FOR_EACH_ROW(row, rows) {
        struct object *object = parse(row->resource, row->text);
        cleanup_free char *path = resource_path(row->resource, object->namespace, object->name);

        expect_text(row->text, object->key, row->key);
        expect_text(row->text, path, row->path);
        row->resource->free(object);
    }
}

static void test_patches_are_conditional_and_escaped(void **state)
{
    struct object object = { .uid = "u", .resource_version = "7" };
    cleanup_json struct json *patch = patch_new(&object);
    cleanup_json struct json *options = delete_options_new(&object, true);

    assert_false(patch_has_changes(patch));
    patch_remove(patch, "/labels", "a/b~c");
    patch_remove_element(patch, "/nodes", 2, "a");
    expect_json("patch", patch,
                "[{op: test, path: /metadata/uid, value: u}, {op: remove, path: /labels/a~1b~0c}, "
                "{op: test, path: /nodes/2, value: a}, {op: remove, path: /nodes/2}]");
    expect_json("delete", options,
                "{preconditions: {uid: u, resourceVersion: '7'}, propagationPolicy: Background}");
}

static void test_dns_names(void **state)
{
    static const struct {
        const char *name;
        bool is_label, is_subdomain;
    } rows[] = {
        { "a-1", true, true },  { "a.b", false, true }, { "", false, false },
        { "-a", false, false }, { "A", false, false },  { "a..b", false, false },
    };

    FOR_EACH_ROW(row, rows) {
        expect_number(row->name, is_dns_label(row->name), row->is_label);
        expect_number(row->name, is_dns_subdomain(row->name), row->is_subdomain);
    }
}

static void test_which_changes_of_a_node_count(void **state)
{
    static const struct {
        const char *text;
        bool counts;
        enum maintenance_state state;
        const char *problem;
    } rows[] = {
        { "{status: {conditions: [{type: Ready, lastHeartbeatTime: x}]}}", false },
        { "{status: {conditions: [{type: Ready, status: 'True'}]}}", true },
        { "{spec: {taints: [{key: x}]}}", true },
        { "{spec: {unschedulable: true}}", true, MAINTENANCE_CORDONED },
        { "{metadata: {annotations: {vigla/state: Draining}}}", true, MAINTENANCE_DRAINING },
        { "{metadata: {annotations: {vigla/state: draining}}}", true, .problem = "\"draining\"" },
        { "{metadata: {annotations: {vigla/score: '101'}}}", true, .problem = "from 0 to 100" },
    };
    struct node *plain = parse(&node_resource, "{}");

    FOR_EACH_ROW(row, rows) {
        struct node *node = parse(&node_resource, row->text);

        expect_number(row->text, node_has_changed(plain, node), row->counts);
        expect_number(row->text, node_broker_state(node), row->state);
        (row->problem ? expect_part : expect_text)(row->text, node->maintenance.problem,
                                                   row->problem);
        node_resource.free(&node->object);
    }
    node_resource.free(&plain->object);
}

static void test_what_a_configuration_wants(void **state)
{
    static const struct {
        const char *text;
        bool wants_brokers;
        const char *problem;
    } rows[] = {
        { "{spec: {}}", false },
        { "{spec: {brokerSpec: {brokerJobSpec: {}}}}", true },
        { "{spec: {brokerSpec: {brokerPodSpec: {}}, capacity: 0}}", false },
        { "{spec: {capacity: 1001}}", false,
          "spec.capacity is 1001, outside the limit of 0 to 1000" },
    };

    FOR_EACH_ROW(row, rows) {
        struct configuration *configuration = parse(&configuration_resource, row->text);
        cleanup_free char *problem = configuration_problem(configuration);

        expect_number(row->text, configuration_wants_brokers(configuration), row->wants_brokers);
        expect_text(row->text, problem, row->problem);
        configuration_resource.free(&configuration->object);
    }
}

#define TIME "'2030-01-01T00:00:00Z'"

static void test_an_instances_status_is_written_as_it_was_read(void **state)
{
    static const char status[] =
        "{observedGeneration: 2, healthyNodes: [b], "
        "gracePeriods: [{node: a, reason: AgentLost, since: " TIME ", expiresAt: " TIME "}], "
        "resources: [{kind: Pod, name: p, uid: u, parents: [i], node: a, health: Unhealthy, "
        "message: m, synced: true, createdAt: " TIME ", updatedAt: " TIME "}], "
        "handover: {pod: p, from: a, to: b, slots: [s], ended: false}, "
        "conditions: [{type: T, status: 'False', reason: R, message: m, observedGeneration: 2, "
        "lastTransitionTime: " TIME "}]}";
    cleanup_free char *text = xasprintf("{status: %s}", status);
    struct instance *instance = parse(&instance_resource, text);
    cleanup_json struct json *written = instance_status_to_json(&instance->status);

    expect_json("status", written, status);
    instance_resource.free(&instance->object);
}

static void test_which_finalizers_are_certainly_akris(void **state)
{
    static const struct {
        const char *metadata, *certain;
    } rows[] = {
        { "finalizers: [orphan, example.com/keep]", NULL },
        { "finalizers: [node-a, b.example.com]", "node-a" },
        { "finalizers: [b.example.com], managedFields: [{manager: b.example.com-fin}]",
          "b.example.com" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *object = yaml("{metadata: {%s}}", row->metadata);
        struct akri_finalizers *finalizers = akri_finalizers_read(object);
        cleanup_free char *certain = finalizers ? strlist_join(&finalizers->certain, " ") : NULL;

        expect_text(row->metadata, certain, row->certain);
        akri_finalizers_free(finalizers);
    }
}

static void test_slots(void **state)
{
    static const struct {
        const char *id;
        int64_t number;
        const char *holder, *node, *pool_id;
    } rows[] = {
        { "cam-3", 3, "a", "a", NULL },
        { "cam-03", -1, "C:cams-0:a", "a", "cams-0" },
        { "other-3", -1, "", "", NULL },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *pool_id = slot_holder_pool_id(row->holder);

        expect_number(row->id, slot_number("cam", row->id), row->number);
        expect_text(row->holder, slot_holder_node(row->holder), row->node);
        expect_text(row->holder, pool_id, row->pool_id);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_and_paths),
        cmocka_unit_test(test_patches_are_conditional_and_escaped),
        cmocka_unit_test(test_dns_names),
        cmocka_unit_test(test_which_changes_of_a_node_count),
        cmocka_unit_test(test_what_a_configuration_wants),
        cmocka_unit_test(test_an_instances_status_is_written_as_it_was_read),
        cmocka_unit_test(test_which_finalizers_are_certainly_akris),
        cmocka_unit_test(test_slots),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
