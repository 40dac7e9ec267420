#include "controller/brokers/live_state.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "controller/brokers/broker_context.h"
#include "controller/brokers/verdict.h"

/* A Job can leave thousands of Pods behind. */
#define MAX_JOB_PODS 20
/* And it may run through them quickly, while no condition changes. */
#define JOB_PODS_INTERVAL_MS MINUTE_MS

static const struct broker *job_of(const struct instance_snapshot *snapshot,
                                   const struct broker *pod)
{
    for (size_t i = 0; i < snapshot->broker_count; i++) {
        if (text_equal(snapshot->brokers[i]->object.uid, pod->owner_uid))
            return snapshot->brokers[i];
    }
    return NULL;
}

static bool is_synced(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    const struct configuration *configuration = snapshot->configuration;

    if (broker->owner == OWNED_BY_JOB)
        broker = job_of(snapshot, broker);
    if (!configuration || !broker)
        return true;

    const struct template_spec *templates[] = {
        [BROKER_POD] = &configuration->pod,
        [BROKER_JOB] = &configuration->job,
        [BROKER_SERVICE] = &configuration->instance_service,
    };
    const char *spec_hash = templates[broker->kind]->hash;

    if (!spec_hash || broker_note_differs(broker->spec_hash, spec_hash))
        return false;

    /* What has run to its end does not run again for a changed device. */
    return broker_is_finished(broker) ||
           !(broker_note_differs(broker->device_revision, snapshot->instance->device_revision) ||
             broker_note_differs(broker->properties_hash,
                                 configuration->broker_properties_fingerprint));
}

/* It keeps its time unless it has changed. */
static void add_stamped(const struct instance *instance, struct resource_row row,
                        int64_t now_wall_ms, struct resource_rows *rows)
{
    const struct resource_row *stored = resource_rows_find(&instance->status.resources, row.uid);

    if (stored && resource_row_says_the_same(stored, &row))
        row.updated_ms = stored->updated_ms;
    else
        row.updated_ms = now_wall_ms / SECOND_MS * SECOND_MS;
    resource_rows_add(rows, &row);
}

static void add_row(const struct instance_snapshot *snapshot, const struct broker *broker,
                    struct broker_plan *plan, struct resource_rows *rows)
{
    cleanup_verdict struct verdict verdict = verdict_on_broker(snapshot, broker, plan);
    cleanup_free char *message = broker_describe(broker, verdict.cause);
    struct resource_row row = {
        .kind = broker_resources[broker->kind].kind,
        .name = broker->object.name,
        .uid = broker->object.uid,
        .parent_uid = broker->owner_uid,
        .node = text_or(broker->node, ""),
        .message = message,
        .health = verdict.cause ? HEALTH_UNHEALTHY : HEALTH_HEALTHY,
        .synced = is_synced(snapshot, broker),
        .created_ms = broker->object.created_ms,
    };

    /* Its kubelet is not there to say. */
    const struct node *node = snapshot_node(snapshot, row.node)->node;
    if (broker->state == BROKER_NOT_READY && node && !node->ready)
        row.health = HEALTH_UNKNOWN;

    add_stamped(snapshot->instance, row, plan->now.wall_ms, rows);
}

/* They are the only record of what exists meanwhile, and so of what must not be made twice. */
static void keep_unwatched_rows(const struct instance_snapshot *snapshot, enum broker_kind kind,
                                int64_t now_wall_ms, struct resource_rows *rows)
{
    const struct resource_rows *stored = &snapshot->instance->status.resources;

    for (size_t i = 0; i < stored->count; i++) {
        struct resource_row row = stored->items[i];

        row.health = HEALTH_UNKNOWN;
        row.message = "The controller cannot see it.";
        if (text_equal(row.kind, broker_resources[kind].kind))
            add_stamped(snapshot->instance, row, now_wall_ms, rows);
    }
}

bool live_state_lists(const struct instance *instance, enum broker_kind kind)
{
    for (size_t i = 0; i < instance->status.resources.count; i++) {
        if (text_equal(instance->status.resources.items[i].kind, broker_resources[kind].kind))
            return true;
    }
    return false;
}

void live_state_compute(const struct instance_snapshot *snapshot, struct broker_plan *plan,
                        struct resource_rows *ret)
{
    static const enum broker_state most_telling_first[] = {
        BROKER_NOT_READY,
        BROKER_READY,
        BROKER_FAILED,
        BROKER_SUCCEEDED,
    };

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        if (snapshot->brokers[i]->owner == OWNED_BY_INSTANCE)
            add_row(snapshot, snapshot->brokers[i], plan, ret);
    }

    for (enum broker_kind kind = 0; kind < BROKER_KIND_COUNT; kind++) {
        if (snapshot->context->unwatched[kind])
            keep_unwatched_rows(snapshot, kind, plan->now.wall_ms, ret);
    }

    size_t limit = ret->count + MAX_JOB_PODS;
    for (size_t k = 0; k < ARRAY_LEN(most_telling_first); k++) {
        for (size_t i = 0; i < snapshot->broker_count && ret->count < limit; i++) {
            const struct broker *pod = snapshot->brokers[i];

            if (pod->owner == OWNED_BY_JOB && pod->state == most_telling_first[k])
                add_row(snapshot, pod, plan, ret);
        }
    }
}

struct difference {
    bool in_brokers;
    bool in_job_pods;
};

static void note_rows_missing_from(const struct resource_rows *other,
                                   const struct resource_rows *rows, const char *instance_uid,
                                   struct difference *difference)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct resource_row *row = &rows->items[i];
        const struct resource_row *counterpart = resource_rows_find(other, row->uid);

        if (counterpart && resource_row_says_the_same(row, counterpart))
            continue;
        if (text_equal(row->parent_uid, instance_uid))
            difference->in_brokers = true;
        else
            difference->in_job_pods = true;
    }
}

bool live_state_is_due(const struct instance *instance, const struct resource_rows *rows,
                       struct moment now, int64_t *recheck_ms)
{
    const struct resource_rows *stored = &instance->status.resources;
    struct difference difference = { 0 };
    int64_t written_ms = 0;

    note_rows_missing_from(stored, rows, instance->object.uid, &difference);
    note_rows_missing_from(rows, stored, instance->object.uid, &difference);
    for (size_t i = 0; i < stored->count; i++)
        written_ms = MAX(written_ms, stored->items[i].updated_ms);

    return difference.in_brokers ||
           (difference.in_job_pods &&
            moment_reached_wall(now, written_ms + JOB_PODS_INTERVAL_MS, recheck_ms));
}
