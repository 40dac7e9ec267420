#include "controller/brokers/scheduling.h"

#include "common/base/text.h"
#include "common/model/broker.h"

static const char *text_at(const struct json *object, const char *key)
{
    return text_or(json_text_at(object, key), "");
}

bool scheduling_selects(const struct json *pod_spec, const struct node *node)
{
    cleanup_strmap struct strmap selector = { 0 };
    const char *named = json_text_at(pod_spec, "nodeName");

    json_to_strmap(json_get(pod_spec, "nodeSelector"), &selector);
    return strmap_includes(&node->labels, &selector) &&
           (text_is_empty(named) || text_equal(named, node->object.name));
}

static bool is_comparison(const char *relation)
{
    return text_equal(relation, "Gt") || text_equal(relation, "Lt");
}

/* False unless both are whole numbers. */
static bool compares(const char *value, const char *relation, const char *bound)
{
    int64_t left = 0;
    int64_t right = 0;

    if (!text_to_int(value, &left) || !text_to_int(bound, &right))
        return false;
    return text_equal(relation, "Gt") ? left > right : left < right;
}

/* value is NULL if the node has no such label. */
static bool meets(const struct json *requirement, const char *value)
{
    const char *relation = json_text_at(requirement, "operator");
    const struct json *values = json_get(requirement, "values");
    bool is_listed = false;

    JSON_FOREACH(listed, values)
        is_listed |= value && text_equal(json_text(listed), value);

    if (text_equal(relation, "In"))
        return is_listed;
    if (text_equal(relation, "NotIn"))
        return !is_listed;
    if (text_equal(relation, "Exists"))
        return value != NULL;
    if (text_equal(relation, "DoesNotExist"))
        return value == NULL;
    return !is_comparison(relation) || compares(value, relation, json_text(json_first(values)));
}

/* An empty term matches too: a broker's node is added to each. */
static bool matches_term(const struct json *term, const struct node *node)
{
    JSON_FOREACH(requirement, json_get(term, "matchExpressions")) {
        if (!meets(requirement, strmap_get(&node->labels, text_at(requirement, "key"))))
            return false;
    }
    JSON_FOREACH(requirement, json_get(term, "matchFields")) {
        if (text_equal(text_at(requirement, "key"), "metadata.name") &&
            !meets(requirement, node->object.name))
            return false;
    }
    return true;
}

bool scheduling_has_affinity(const struct json *pod_spec, const struct node *node)
{
    const struct json *terms = pod_spec_node_terms(pod_spec);

    JSON_FOREACH(term, terms) {
        if (matches_term(term, node))
            return true;
    }
    return !json_first(terms);
}

static bool is_empty_or_same(const struct json *toleration, const struct json *taint,
                             const char *key)
{
    const char *wanted = text_at(toleration, key);

    return text_is_empty(wanted) || text_equal(wanted, text_at(taint, key));
}

static bool tolerates(const struct json *toleration, const struct json *taint)
{
    const char *relation = text_or(json_text_at(toleration, "operator"), "Equal");

    if (!is_empty_or_same(toleration, taint, "effect") ||
        !is_empty_or_same(toleration, taint, "key"))
        return false;
    if (text_equal(relation, "Equal"))
        return text_equal(text_at(toleration, "value"), text_at(taint, "value"));
    return !is_comparison(relation) ||
           compares(text_at(taint, "value"), relation, text_at(toleration, "value"));
}

const struct json *scheduling_find_taint(const struct json *pod_spec, const struct node *node)
{
    /* Such a Pod bypasses the scheduler, and the kubelet heeds only NoExecute. */
    bool is_bound = !text_is_empty(json_text_at(pod_spec, "nodeName"));

    JSON_FOREACH(taint, node->taints) {
        const char *effect = text_at(taint, "effect");
        bool repels =
            text_equal(effect, "NoExecute") || (text_equal(effect, "NoSchedule") && !is_bound);

        JSON_FOREACH(toleration, json_get(pod_spec, "tolerations"))
            repels &= !tolerates(toleration, taint);
        if (repels)
            return taint;
    }
    return NULL;
}

char *scheduling_describe_taint(const struct json *taint)
{
    const char *value = text_at(taint, "value");

    return xasprintf("%s%s%s:%s", text_at(taint, "key"), value[0] ? "=" : "", value,
                     text_at(taint, "effect"));
}
