#include "controller/membership/healthy.h"

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "controller/status/message.h"

#define MAX_CAUSE_BYTES 300

static const char *const hold_conditions[] = {
    [HOLD_NODE_IS_READY] = "its Node is Ready and its Lease exists",
    [HOLD_MOST_AGENTS_LOST] = "most agents are lost",
    [HOLD_CONFIGURATION_UNUSABLE] = "the Configuration is unusable",
};

static void add_doubt(struct buffer *text, const struct member *member)
{
    cleanup_free char *cause = text_printable(member->doubt, MAX_CAUSE_BYTES);

    buffer_printf(text, "%s cannot tell whether it is there (%s)", member->name, cause);
}

static void add_loss(struct buffer *text, const struct member *member)
{
    if (member->standing == STANDING_JOINING) {
        buffer_printf(text, "%s has not reported it yet", member->name);
        return;
    }
    if (member->view->deleted) {
        buffer_printf(text, "Node %s was deleted", member->name);
        return;
    }
    if (member->reason == GRACE_AGENT_LOST) {
        buffer_printf(text, "the agent on %s was lost (%s) and has not reported it since",
                      member->name,
                      member->view->lease ? "it stopped renewing its Lease" : "it has no Lease");
        return;
    }

    cleanup_free char *since = timestamp_format(member->since_ms);
    buffer_printf(text, "%s has not discovered it since %s", member->name, since);
}

static void add_fate(struct buffer *text, const struct member *member, bool with_deadline)
{
    cleanup_free char *expires = timestamp_format(member->expires_ms);

    if (member->hold == HOLD_CANNOT_TELL) {
        buffer_printf(text, ", and its deadline of %s is held while ", expires);
        add_doubt(text, member);
    } else if (member->hold != HOLD_NONE) {
        buffer_printf(text, ", and its deadline of %s is held while %s", expires,
                      hold_conditions[member->hold]);
    } else if (with_deadline && member->standing == STANDING_IN_GRACE) {
        buffer_printf(text, ", and will be dropped at %s", expires);
    }
}

static char *describe(const struct member *member, bool with_deadline)
{
    struct buffer text = { 0 };

    if (member->standing == STANDING_HEALTHY) {
        add_doubt(&text, member);
    } else {
        add_loss(&text, member);
        add_fate(&text, member, with_deadline);
    }
    return buffer_take(&text);
}

/* Some member is in healthyNodes, but perhaps only because it cannot look. */
static void add_discovered(const struct condition_builder *builder,
                           const struct membership *membership)
{
    cleanup_strlist struct strlist seeing = { 0 };
    cleanup_strlist struct strlist doubting = { 0 };
    cleanup_strlist struct strlist in_grace = { 0 };
    cleanup_buffer struct buffer message = { 0 };

    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];

        if (member->standing == STANDING_HEALTHY && !member->doubt) {
            strlist_add(&seeing, member->name);
        } else if (member->standing != STANDING_JOINING) {
            cleanup_free char *clause = describe(member, true);
            strlist_add(member->standing == STANDING_HEALTHY ? &doubting : &in_grace, clause);
        }
    }

    /* The lists share the message's ten names. */
    size_t room = MAX_LISTED - MIN(seeing.count, MAX_LISTED / 2);
    size_t doubts_shown = MIN(doubting.count, room / 2);
    size_t grace_shown = MIN(in_grace.count, room - doubts_shown);
    cleanup_free char *names = message_names(&seeing, MAX_LISTED - doubts_shown - grace_shown);
    cleanup_free char *doubts = message_clauses(&doubting, doubts_shown);
    cleanup_free char *losses = message_clauses(&in_grace, grace_shown);

    if (seeing.count == 0)
        buffer_printf(&message, "The device was seen before, but %s. Nothing is deleted meanwhile.",
                      doubts);
    else if (doubting.count > 0)
        buffer_printf(&message, "The device is seen by %s, but %s.", names, doubts);
    else
        buffer_printf(&message, "The device is seen by %s.", names);
    if (in_grace.count > 0)
        buffer_printf(&message, " In grace: %s.", losses);

    condition_builder_add(
        builder, CONDITION_HEALTHY, seeing.count > 0 ? CONDITION_TRUE : CONDITION_UNKNOWN,
        seeing.count > 0 ? REASON_DISCOVERED : REASON_CANNOT_TELL, "%s", buffer_text(&message));
}

static char *describe_instance_fate(const struct membership *membership)
{
    int64_t last_ms = 0;

    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];

        if (member->hold != HOLD_NONE)
            return xstrdup("The Instance is kept while a deadline is held.");
        if (member->standing == STANDING_JOINING)
            return xstrdup("The Instance is kept while a report is awaited.");
        last_ms = MAX(last_ms, member->expires_ms);
    }

    cleanup_free char *last = timestamp_format(last_ms);
    return xasprintf("The Instance will be deleted at %s unless the device returns.", last);
}

void healthy_add_condition(const struct condition_builder *builder,
                           const struct membership *membership)
{
    cleanup_strlist struct strlist losses = { 0 };

    if (membership_count(membership, STANDING_HEALTHY) > 0) {
        add_discovered(builder, membership);
        return;
    }
    if (membership->count == 0) {
        condition_builder_add(
            builder, CONDITION_HEALTHY, CONDITION_UNKNOWN, REASON_GRACE_PERIOD,
            "No node is a member. The Instance will be deleted unless one joins.");
        return;
    }

    for (size_t i = 0; i < membership->count; i++) {
        cleanup_free char *clause = describe(&membership->members[i], false);
        strlist_add(&losses, clause);
    }

    cleanup_free char *clauses = message_clauses(&losses, MAX_LISTED);
    cleanup_free char *fate = describe_instance_fate(membership);
    condition_builder_add(builder, CONDITION_HEALTHY, CONDITION_UNKNOWN, REASON_GRACE_PERIOD,
                          "No node reports the device: %s. %s", clauses, fate);
}

void healthy_add_events(struct pending_events *events, const struct instance_snapshot *snapshot,
                        const struct membership *membership)
{
    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];
        const struct grace_period *stored =
            instance_status_grace(&snapshot->instance->status, member->name);
        bool is_news = member->standing == STANDING_IN_GRACE && !member->view->deleted &&
                       (!stored || stored->reason != member->reason);

        if (member->has_returned)
            events_add(events, false, "DeviceReturned", "%s sees the device again.", member->name);
        else if (is_news && member->reason == GRACE_AGENT_LOST)
            events_add(events, true, "AgentLost", "The agent on %s stopped renewing its Lease.",
                       member->name);
        else if (is_news)
            events_add(events, true, "DeviceLost", "%s does not see the device.", member->name);
    }
}
