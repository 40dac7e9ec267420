#include "controller/dra/published.h"

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/message.h"

/* What stands in the way on some nodes. */
struct obstacles {
    struct strlist clauses;
    enum dra_obstacle worst;
};

static void obstacles_done(struct obstacles *obstacles)
{
    strlist_done(&obstacles->clauses);
}

static void note_node(struct obstacles *obstacles, const struct node *node,
                      const struct agent_lease *lease)
{
    enum dra_obstacle obstacle = dra_node_obstacle(node, lease);

    if (!node || obstacle == DRA_OBSTACLE_NONE)
        return;

    cleanup_free char *clause = dra_describe_obstacle(node, obstacle);

    strlist_add(&obstacles->clauses, clause);
    obstacles->worst = MAX(obstacles->worst, obstacle);
}

static void add_obstacles(const struct condition_builder *builder,
                          const struct obstacles *obstacles, bool is_recent)
{
    bool lacks_cdi = obstacles->worst == DRA_OBSTACLE_NO_CDI;
    cleanup_free char *clauses = message_clauses(&obstacles->clauses, MAX_LISTED);

    condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_FALSE,
                          lacks_cdi ? REASON_NO_CDI : REASON_DRA_PENDING,
                          "No claim is allocated where it could not be prepared: %s.", clauses);
    if (!lacks_cdi && is_recent)
        condition_builder_weigh(builder, WEIGHT_PASSING);
}

/* Returns whether it has added the condition. */
static bool add_if_unpublished(const struct condition_builder *builder,
                               struct dra_standing standing)
{
    const struct condition *stored = conditions_find(builder->stored, CONDITION_PUBLISHED);

    if (standing.problem) {
        condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_FALSE, REASON_DRA_UNAVAILABLE,
                              "%s, so no claim can be allocated.", standing.problem);
    } else if (standing.refusal) {
        condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_FALSE, REASON_WRITE_REFUSED,
                              "Cannot publish through DRA: %s.", standing.refusal);
    } else if (standing.is_known ||
               (stored && !text_equal(stored->reason, REASON_DRA_UNAVAILABLE))) {
        return false;
    } else if (stored) {
        condition_builder_add(builder, stored->type, stored->status, stored->reason, "%s",
                              stored->message);
    } else {
        condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_UNKNOWN, REASON_DRA_PENDING,
                              "The controller is finding out whether this cluster has DRA.");
        condition_builder_weigh(builder, WEIGHT_PASSING);
    }
    return true;
}

void published_add_to_instance(const struct condition_builder *builder,
                               const struct instance_snapshot *snapshot, struct moment now,
                               int64_t *recheck_ms)
{
    const struct configuration *configuration = snapshot->configuration;
    const struct instance *instance = snapshot->instance;
    const struct strlist *healthy = &instance->status.healthy_nodes;
    CLEANUP(obstacles_done) struct obstacles obstacles = { 0 };
    cleanup_strlist struct strlist offering = { 0 };

    if (!configuration || !configuration->uses_dra || add_if_unpublished(builder, snapshot->dra))
        return;

    for (size_t i = 0; i < healthy->count; i++) {
        const struct node_view *view = snapshot_node(snapshot, healthy->items[i]);

        note_node(&obstacles, view->node, view->lease);
        if (dra_offers_on(configuration, instance, view))
            strlist_add(&offering, view->name);
    }
    strlist_sort(&offering);

    cleanup_free char *nodes = message_names(&offering, MAX_LISTED);
    int64_t changed_ms = MAX(snapshot->memory->first_seen_ms, snapshot->memory->edited_ms);

    if (offering.count > 0) {
        condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_TRUE, REASON_DRA_READY,
                              "Claims can have it on %s.", nodes);
    } else if (obstacles.clauses.count > 0) {
        add_obstacles(builder, &obstacles,
                      !moment_reached(now, changed_ms + REGISTRATION_PATIENCE_MS, recheck_ms));
    } else {
        condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_FALSE, REASON_WITHDRAWN,
                              "No new claim gets it while it is unseen, fails its probes or is "
                              "closed on every node.");
        condition_builder_weigh(builder, WEIGHT_NONE);
    }
}

static void add_remark(struct buffer *message, const struct strlist *nodes, const char *remark)
{
    cleanup_free char *names = message_names(nodes, MAX_LISTED);

    if (nodes->count > 0)
        buffer_printf(message, " On %s, %s; if not, Pods start without their device.", names,
                      remark);
}

void published_add_to_configuration(const struct condition_builder *builder,
                                    const struct configuration *configuration,
                                    struct dra_standing standing, struct fleet fleet,
                                    bool is_recent)
{
    CLEANUP(obstacles_done) struct obstacles obstacles = { 0 };
    cleanup_strlist struct strlist if_enabled = { 0 };
    cleanup_strlist struct strlist unknown = { 0 };
    cleanup_buffer struct buffer message = { 0 };
    cleanup_free char *class = dra_class_name(&configuration->object);

    if (!configuration->uses_dra || add_if_unpublished(builder, standing))
        return;

    for (size_t i = 0; i < fleet.count; i++) {
        const struct agent_view *agent = &fleet.agents[i];
        const struct discovery_report *report =
            agent_record_find(&agent->lease->record, &configuration->object);
        enum cdi_support support = runtime_cdi_support(agent->node->runtime);

        if (agent->is_lost || !report || report->devices == 0)
            continue;
        note_node(&obstacles, agent->node, agent->lease);
        if (support == CDI_IF_ENABLED || support == CDI_UNKNOWN)
            strlist_add(support == CDI_UNKNOWN ? &unknown : &if_enabled, agent->node->object.name);
    }
    if (obstacles.clauses.count > 0) {
        add_obstacles(builder, &obstacles, is_recent);
        return;
    }

    buffer_printf(&message, "Claims can ask for the DeviceClass %s.", class);
    add_remark(&message, &if_enabled,
               "containerd 1.7 must have enable_cdi = true, which Vigla cannot see");
    add_remark(&message, &unknown,
               "the runtime must have CDI, which Vigla cannot tell from its version");
    condition_builder_add(builder, CONDITION_PUBLISHED, CONDITION_TRUE, REASON_DRA_READY, "%s",
                          buffer_text(&message));
}
