/* What should happen next to the Pods, Jobs and Services of one owner, and what is missing.
 * The planners for each kind add to it; of all that they propose, the first that is not backing
 * off is done, and then the owner is looked at again. */
#pragma once

#include "common/base/moment.h"
#include "common/model/configuration.h"
#include "controller/brokers/broker_context.h"

enum broker_verb {
    BROKER_DO_NOTHING,
    BROKER_CREATE,
    BROKER_DELETE,
    BROKER_UPDATE, /* a Service, in place: it keeps its address */
    BROKER_ADOPT,  /* give it the labels and notes that it lacks, so that later edits reach it */
};

struct broker_action {
    enum broker_verb verb;
    enum broker_kind kind;
    char *name;
    char *node;        /* of a Pod */
    struct json *body; /* the manifest, DeleteOptions, JSON Patch or merge patch, by verb */
    const struct object *object; /* the existing one; borrowed from the snapshot */
    char *why;                   /* of a delete: follows "because" */
    bool gives_up_on_node;
};

struct broker_plan {
    const struct broker_context *context; /* borrowed */
    struct moment now;
    int64_t recheck_ms;
    struct broker_action action;

    struct strlist missing;  /* "Pod x": wanted, and not there */
    struct strlist refusals; /* "Pod x was refused: ..." */
    struct strlist waiting;  /* "Pod x is waiting to be ...": missing, and not refused */

    struct strlist blocked;   /* "cannot delete Pod x: ...": other writes that are wanted in vain */
    struct strlist unwatched; /* "the controller cannot watch jobs: ..." */
    bool workloads_are_unknown;
    bool is_backing_off; /* a broker keeps failing, and its successor waits */

    /* Set when no Pod or Job exists and none can be placed. */
    const char *unplaceable_reason;
    char *unplaceable_cause;

    char *rollout_remark; /* why a Pod still runs an older spec */
    bool wants_rollout_turn;
    bool rollout_is_refused;
};

#define cleanup_broker_plan CLEANUP(broker_plan_done)

void broker_action_done(struct broker_action *action);
void broker_plan_done(struct broker_plan *plan);

/* Names a write in the owner's history. The caller owns the result. */
char *broker_write_target(enum broker_verb verb, enum broker_kind kind, const char *name);

/* False, and noted, if the kind's cache cannot be believed. Nothing may be planned for it then. */
bool broker_plan_sees(struct broker_plan *plan, enum broker_kind kind);

/* Whether the last try at the plan's action failed. */
bool broker_plan_retries(const struct broker_plan *plan);

void broker_plan_remove_leftovers(struct broker_plan *plan);
bool broker_plan_has_leftover(const struct broker_plan *plan, const char *name);

/* Notes the resource as missing. True if the caller should now call broker_plan_create. */
bool broker_plan_needs(struct broker_plan *plan, enum broker_kind kind, const char *name);
/* Notes the resource as missing, and what its creation waits for. */
void broker_plan_postpone(struct broker_plan *plan, enum broker_kind kind, const char *name,
                          const char *awaited);

/* Takes ownership of manifest. node may be NULL. */
void broker_plan_create(struct broker_plan *plan, enum broker_kind kind, struct json *manifest,
                        const char *node);

/* True if this became the plan's action. One that is already terminating is left alone. */
bool broker_plan_delete(struct broker_plan *plan, const struct broker *broker, const char *why);

/* For a delete that is wanted, and must wait: notes its last refusal. True while that backs off. */
bool broker_plan_delete_is_held(struct broker_plan *plan, const struct broker *broker);

/* Does nothing to a broker that has both notes, unless labels are given. device_revision and labels
 * may be NULL. */
void broker_plan_adopt(struct broker_plan *plan, const struct broker *broker, const char *spec_hash,
                       const char *device_revision, const struct json *labels);

/* Gives the brokers, and the one that the plan creates, the labels that the Configuration has
 * chosen. Unless these are all, a broker keeps those that it has. Call it last. */
void broker_plan_label(struct broker_plan *plan, const struct broker *const *brokers, size_t count,
                       const struct strmap *labels, bool are_all);

/* Makes `services` be exactly the one in manifest, or none if that is NULL. Takes ownership. */
void broker_plan_service(struct broker_plan *plan, const struct broker *const *brokers,
                         size_t count, struct json *manifest);
