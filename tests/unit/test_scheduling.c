#include "controller/brokers/scheduling.h"
#include "tests/unit/support/testing.h"

static struct object *parse_node(const char *taints)
{
    cleanup_json struct json *value = yaml(
        "{metadata: {name: a, labels: {zone: back, cores: '8'}}, spec: {taints: [%s]}}", taints);

    return node_resource.parse(value);
}

static void test_taints(void **state)
{
    static const char gpu[] = "{key: gpu, value: '4', effect: NoSchedule}";
    static const struct {
        const char *taints, *pod_spec, *repelling;
    } rows[] = {
        { "", "", NULL },
        { gpu, "", "gpu=4:NoSchedule" },
        { "{key: x, effect: NoExecute}", "", "x:NoExecute" },
        { "{key: x, effect: PreferNoSchedule}", "", NULL },
        { gpu, "tolerations: [{key: gpu, value: '4'}]", NULL },
        { gpu, "tolerations: [{key: gpu, operator: Equal, value: '5'}]", "gpu=4:NoSchedule" },
        { gpu, "tolerations: [{key: gpu}]", "gpu=4:NoSchedule" },
        { "{key: x, effect: NoSchedule}", "tolerations: [{key: x}]", NULL },
        { gpu, "tolerations: [{key: other, operator: Exists}]", "gpu=4:NoSchedule" },
        { gpu, "tolerations: [{key: other}, {key: gpu, operator: Exists}]", NULL },
        { gpu, "tolerations: [{operator: Exists}]", NULL },
        { gpu, "tolerations: [{operator: Exists, effect: NoExecute}]", "gpu=4:NoSchedule" },
        { gpu, "tolerations: [{key: gpu, operator: Gt, value: '3'}]", NULL },
        { gpu, "tolerations: [{key: gpu, operator: Lt, value: '4'}]", "gpu=4:NoSchedule" },
        { gpu, "tolerations: [{key: gpu, operator: Exist}]", NULL },
        { "{key: x, effect: NoSchedule}, {key: y, effect: NoSchedule}", "tolerations: [{key: x}]",
          "y:NoSchedule" },
        { gpu, "nodeName: a", NULL },
        { "{key: x, effect: NoExecute}", "nodeName: a", "x:NoExecute" },
    };

    FOR_EACH_ROW(row, rows) {
        struct object *node = parse_node(row->taints);
        cleanup_json struct json *pod_spec = yaml("{%s}", row->pod_spec);
        const struct json *taint = scheduling_find_taint(pod_spec, (const struct node *)node);
        cleanup_free char *described = taint ? scheduling_describe_taint(taint) : NULL;

        expect_text(row->pod_spec, described, row->repelling);
        node_resource.free(node);
    }
}

#define LABEL(requirement) "{matchExpressions: [{" requirement "}]}"
#define FIELD(requirement) "{matchFields: [{key: metadata.name, " requirement "}]}"

static void test_required_affinity(void **state)
{
    static const struct {
        const char *terms;
        bool matches;
    } rows[] = {
        { "", true },
        { "{}", true },
        { LABEL("key: zone, operator: In, values: [front, back]"), true },
        { LABEL("key: zone, operator: In, values: [front]"), false },
        { LABEL("key: rack, operator: In, values: ['']"), false },
        { LABEL("key: zone, operator: NotIn, values: [back]"), false },
        { LABEL("key: rack, operator: NotIn, values: [back]"), true },
        { LABEL("key: zone, operator: Exists"), true },
        { LABEL("key: rack, operator: Exists"), false },
        { LABEL("key: zone, operator: DoesNotExist"), false },
        { LABEL("key: rack, operator: DoesNotExist"), true },
        { LABEL("key: cores, operator: Gt, values: ['7']"), true },
        { LABEL("key: cores, operator: Gt, values: ['8']"), false },
        { LABEL("key: cores, operator: Lt, values: ['10']"), true },
        { LABEL("key: zone, operator: Lt, values: ['10']"), false },
        { LABEL("key: rack, operator: Lt, values: ['10']"), false },
        { LABEL("key: zone, operator: in, values: [front]"), true },
        { FIELD("operator: In, values: [a]"), true },
        { FIELD("operator: In, values: [b]"), false },
        { FIELD("operator: NotIn, values: [a]"), false },
        { FIELD("operator: In, values: [b]") "," LABEL("key: zone, operator: Exists"), true },
        { "{matchExpressions: [{key: zone, operator: Exists}], "
          "matchFields: [{key: metadata.name, operator: In, values: [b]}]}",
          false },
    };
    struct object *node = parse_node("");

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *pod_spec =
            yaml("{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                 "{nodeSelectorTerms: [%s]}}}}",
                 row->terms);

        expect_number(row->terms, scheduling_has_affinity(pod_spec, (const struct node *)node),
                      row->matches);
    }
    node_resource.free(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_taints),
        cmocka_unit_test(test_required_affinity),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
