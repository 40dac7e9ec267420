#include "agent/report/reporter.h"

#include <stdlib.h>
#include <string.h>

#include "agent/heartbeat/lease.h"
#include "agent/probe/prober.h"
#include "agent/report/report_plan.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

/* Fewer failures in a row than this are races, not worth telling the user. */
#define LASTING_FAILURES 6

/* One request for a queued key. The device may be gone by the time the reply comes. */
struct errand {
    struct agent *agent;
    const char *key; /* the work queue's */
    char *version;   /* of the Instance that a patch was decided from */
    bool carries_news;
    bool is_creation;
};

static struct seen_device *seen_under(const struct agent *agent, const char *key)
{
    return table_get(&agent->seen_devices.by_key, key);
}

static void clear_problem(struct agent *agent, const char *key)
{
    struct report_problem *problem = table_remove(&agent->report_problems, key);

    if (problem) {
        report_problem_free(problem);
        lease_record_changed(agent->lease);
    }
}

void report_problem_free(void *value)
{
    struct report_problem *problem = value;

    free(problem->configuration_key);
    free(problem->message);
    free(problem);
}

static void note_problem(struct agent *agent, const char *key, const char *reason,
                         const char *cause)
{
    const struct seen_device *seen = seen_under(agent, key);
    const struct instance *instance = cache_get(informer_cache(agent->instances), key);
    struct report_problem *problem = table_get(&agent->report_problems, key);

    if (workqueue_failures(agent->queue, key) < LASTING_FAILURES || (!seen && !instance))
        return;

    if (!problem) {
        problem = NEW(struct report_problem);
        problem->configuration_key =
            xstrdup(seen ? seen->source->configuration_key : instance->configuration_key);
        table_put(&agent->report_problems, key, problem);
    }

    cleanup_free char *message =
        xasprintf(seen ? "cannot report Instance %s: %s"
                       : "cannot report that the device of Instance %s is gone: %s",
                  basename(key), cause);
    problem->reason = reason;
    if (!log_is_news(&problem->message, message))
        return;

    /* A rule that refuses all devices would be a flood. */
    if (problem == table_value(agent->report_problems.head))
        log_warn("cannot report a device; retrying", "instance", key, "error", cause);
    lease_record_changed(agent->lease);
}

static void errand_free(struct errand *errand)
{
    free(errand->version);
    free(errand);
}

static void go_on(struct errand *errand)
{
    workqueue_continue(errand->agent->queue, errand->key);
    errand_free(errand);
}

static void retry(struct errand *errand, const struct kube_reply *reply)
{
    struct seen_device *seen = seen_under(errand->agent, errand->key);

    if (seen && errand->carries_news)
        seen->has_news = true;
    if (kube_failure_is_notable(reply))
        note_problem(errand->agent, errand->key,
                     errand->is_creation ? REASON_CREATE_FAILED : REASON_REPORT_FAILED,
                     reply->message);

    log_debug("report failed", "instance", errand->key, "error", reply->message);
    workqueue_retry(errand->agent->queue, errand->key);
    errand_free(errand);
}

static void send_errand(struct errand *errand, enum kube_verb verb, const char *path,
                        const struct json *body, void (*done)(void *, const struct kube_reply *))
{
    struct kube_request request = {
        .verb = verb,
        .path = path,
        .body = body,
        .timeout_ms = errand->agent->request_timeout_ms,
        .done = done,
        .context = errand,
    };

    kube_send(errand->agent->client, &request);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct errand *errand = context;

    if (!kube_succeeded(reply)) {
        retry(errand, reply);
    } else if (text_equal(json_text_at(reply->body, "metadata", "resourceVersion"),
                          errand->version)) {
        retry(errand, &kube_write_was_dropped);
    } else {
        repairs_note_write(&errand->agent->repairs, errand->key, clock_steady_ms());
        agent_offer_instance(errand->agent, reply->body);
        go_on(errand);
    }
}

static void act(struct agent *agent, const char *key, const struct instance *instance);

/* An Instance that others have made is not in our cache until we have joined it. */
static void on_existing_read(void *context, const struct kube_reply *reply)
{
    struct errand *errand = context;

    if (!kube_succeeded(reply)) {
        retry(errand, reply);
        return;
    }

    struct object *existing = instance_resource.parse(reply->body);
    agent_offer_instance(errand->agent, reply->body);
    act(errand->agent, errand->key, (const struct instance *)existing);
    instance_resource.free(existing);
    errand_free(errand);
}

static void on_created(void *context, const struct kube_reply *reply)
{
    struct errand *errand = context;
    const struct seen_device *seen = seen_under(errand->agent, errand->key);

    if (reply->status != KUBE_CONFLICT || !seen) {
        on_written(errand, reply);
        return;
    }

    cleanup_free char *path =
        resource_path(&instance_resource, seen->source->namespace, seen->name);
    send_errand(errand, KUBE_GET, path, NULL, on_existing_read);
}

static void on_long_name_read(void *context, const struct kube_reply *reply)
{
    struct errand *errand = context;
    struct seen_device *seen = seen_under(errand->agent, errand->key);

    if (!kube_succeeded(reply) && !kube_object_is_gone(reply)) {
        retry(errand, reply);
        return;
    }

    if (seen && kube_succeeded(reply))
        seen_devices_use_long_name(&errand->agent->seen_devices, seen);
    else if (seen)
        seen->long_name_is_free = true;
    go_on(errand);
}

static void on_former_read(void *context, const struct kube_reply *reply)
{
    struct errand *errand = context;
    struct seen_device *seen = seen_under(errand->agent, errand->key);

    if (!kube_object_is_gone(reply)) {
        on_existing_read(errand, reply);
        return;
    }

    if (seen && seen->successor)
        seen_devices_use_successor(&errand->agent->seen_devices, seen);
    go_on(errand);
}

static void send_plan(struct errand *errand, const struct report_snapshot *snapshot,
                      const struct report_plan *plan)
{
    if (plan->step == REPORT_LOOK_FOR_LONG_NAME) {
        cleanup_free char *name = seen_device_long_name(snapshot->seen);
        cleanup_free char *path =
            resource_path(&instance_resource, snapshot->seen->source->namespace, name);

        send_errand(errand, KUBE_GET, path, NULL, on_long_name_read);
    } else if (plan->step == REPORT_LOOK_FOR_FORMER) {
        cleanup_free char *path = resource_path(
            &instance_resource, snapshot->seen->source->namespace, snapshot->seen->name);

        send_errand(errand, KUBE_GET, path, NULL, on_former_read);
    } else if (plan->step == REPORT_CREATE) {
        cleanup_free char *path =
            resource_path(&instance_resource, snapshot->seen->source->namespace, NULL);

        errand->is_creation = true;
        send_errand(errand, KUBE_CREATE, path, plan->body, on_created);
    } else {
        const struct object *object = &snapshot->instance->object;
        cleanup_free char *object_path =
            resource_path(&instance_resource, object->namespace, object->name);
        cleanup_free char *path =
            xasprintf("%s%s", object_path, plan->step == REPORT_PATCH_STATUS ? "/status" : "");

        errand->version = xstrdup(object->resource_version);
        send_errand(errand, KUBE_JSON_PATCH, path, plan->body, on_written);
    }
}

static struct report_snapshot take_snapshot(const struct agent *agent, const char *key,
                                            const struct instance *instance)
{
    struct report_snapshot snapshot = {
        .node = agent->settings->node_name,
        .instance = instance,
        .seen = seen_under(agent, key),
        .lease_is_fresh = lease_is_fresh(agent->lease),
    };

    if (snapshot.seen) {
        snapshot.configuration = agent_configuration_of(agent, snapshot.seen->source);
        snapshot.cannot_tell = snapshot.seen->doubt != NULL;
    } else if (instance) {
        const struct device_source *source =
            table_get(&agent->seen_devices.sources, instance->configuration_key);
        snapshot.cannot_tell = source && seen_devices_doubt(&agent->seen_devices, source, key);
    }
    return snapshot;
}

static void act(struct agent *agent, const char *key, const struct instance *instance)
{
    struct report_snapshot snapshot = take_snapshot(agent, key, instance);
    struct seen_device *seen = seen_under(agent, key);

    /* The Configuration is gone or unusable. If that lasts, the device goes too. */
    if (seen && !snapshot.configuration) {
        clear_problem(agent, key);
        workqueue_done(agent->queue, key);
        return;
    }

    cleanup_probe_rows struct probe_rows probe_rows = { 0 };
    prober_rows(agent->prober, key, &probe_rows);
    snapshot.probe_rows = &probe_rows;

    struct report_plan plan = report_plan_compute(&snapshot);
    cleanup_json struct json *body = plan.body;

    int64_t wait_ms = body ? repairs_wait_ms(&agent->repairs, key, clock_steady_ms()) : 0;
    if (wait_ms > 0) {
        lease_look_for_rival(agent->lease);
        workqueue_add_after(agent->queue, key, wait_ms);
        workqueue_done(agent->queue, key);
        return;
    }

    if (body || plan.step == REPORT_LOOK_FOR_LONG_NAME || plan.step == REPORT_LOOK_FOR_FORMER) {
        struct errand *errand = NEW(struct errand);

        *errand = (struct errand){ .agent = agent, .key = key };
        if (seen && plan.step == REPORT_PATCH) {
            errand->carries_news = seen->has_news;
            seen->has_news = false;
        }
        send_plan(errand, &snapshot, &plan);
        return;
    }

    if (plan.step == REPORT_WAIT_FOR_INSTANCE) {
        note_problem(agent, key, REASON_REPORT_FAILED, plan.obstacle);
        workqueue_retry(agent->queue, key);
        return;
    }

    if (plan.step == REPORT_WAIT_FOR_LEASE)
        agent->awaits_lease = true;
    else if (plan.step == REPORT_USE_LONG_NAME)
        seen_devices_use_long_name(&agent->seen_devices, seen);
    else if (plan.step == REPORT_USE_SUCCESSOR)
        seen_devices_use_successor(&agent->seen_devices, seen);
    else if (seen && !snapshot.cannot_tell)
        seen->has_news = false;
    clear_problem(agent, key);
    workqueue_done(agent->queue, key);
}

void reporter_work(void *context, const char *key)
{
    struct agent *agent = context;

    act(agent, key, cache_get(informer_cache(agent->instances), key));
}

void reporter_queue_all(struct agent *agent, const char *configuration_key)
{
    TABLE_FOREACH(entry, &agent->seen_devices.by_key) {
        const struct seen_device *seen = table_value(entry);

        if (!configuration_key || text_equal(seen->source->configuration_key, configuration_key))
            agent_review(agent, seen->key);
    }
    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->instances))) {
        const struct instance *instance = table_value(entry);

        if (!configuration_key || text_equal(instance->configuration_key, configuration_key))
            agent_review(agent, instance->object.key);
    }
}
