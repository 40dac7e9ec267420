/* What should happen next to the Pods, Jobs and Services of one owner, and what is missing.
 * The planners for each kind add to it; of all that they propose, the first that is not backing
 * off is done, and then the owner is looked at again. */
#pragma once

#include "common/base/moment.h"
#include "common/model/configuration.h"
#include "common/model/handover.h"
#include "controller/brokers/broker_context.h"
#include "controller/brokers/rollout.h"

enum broker_verb {
    BROKER_DO_NOTHING,
    BROKER_CREATE,
    BROKER_DELETE,
    BROKER_EVICT,  /* a delete that PodDisruptionBudgets have a say in */
    BROKER_UPDATE, /* a Service, in place: it keeps its address */
    BROKER_ADOPT,  /* give it the labels and notes that it lacks, so that later edits reach it */
};

struct broker_action {
    enum broker_verb verb;
    enum broker_kind kind;
    char *name;
    char *node;        /* of a Pod */
    struct json *body; /* the manifest, DeleteOptions, JSON Patch or merge patch, by verb */
    const struct object *object;  /* the existing one; borrowed from the snapshot */
    char *why;                    /* of a delete or an eviction: follows "because" */
    const struct object *evicted; /* the Pod, borrowed. If it is a Job's, the Job is deleted next */
    bool is_trial;                /* the eviction is a dry run */
    bool gives_up_on_node;
    bool flees_node; /* the device is out of reach from there */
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
    struct rollout_vote vote;
    bool has_used_turn;
    struct handover *handover; /* for the status; NULL if there is none */
    bool predecessor_has_left;
    struct strmap
        cut_off; /* nodes that cannot reach the device while another can, with the cause */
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

/* `pod` is the broker itself, or one of its Pods. */
void broker_plan_evict(struct broker_plan *plan, const struct broker *broker,
                       const struct broker *pod, bool is_trial, const char *why);

/* Never NULL. */
const struct write_record *broker_plan_last_try(const struct broker_plan *plan,
                                                enum broker_verb verb, enum broker_kind kind,
                                                const char *name);

/* It is terminating, or we have evicted it and the cache has yet to show that. */
bool broker_plan_is_leaving(const struct broker_plan *plan, const struct broker *broker);

/* What a broker was made from. Any may be NULL. */
struct broker_notes {
    const char *spec_hash;
    const char *device_revision;
    const char *properties_hash;
};

/* Does nothing to a broker that has the notes, unless labels are given. */
void broker_plan_adopt(struct broker_plan *plan, const struct broker *broker,
                       struct broker_notes notes, const struct json *labels);

struct broker_labels {
    struct strmap of_services;
    struct strmap of_workloads; /* Pods and Jobs */
    bool are_all;               /* otherwise a broker keeps those that it has */
};

void broker_labels_done(struct broker_labels *labels);

/* Gives the brokers, and the one that the plan creates, the labels that the Configuration has
 * chosen. Call it last. */
void broker_plan_label(struct broker_plan *plan, const struct broker *const *brokers, size_t count,
                       const struct broker_labels *labels);

/* Makes `services` be exactly the one in manifest, or none if that is NULL. Takes ownership. */
void broker_plan_service(struct broker_plan *plan, const struct broker *const *brokers,
                         size_t count, struct json *manifest);

/* For a terminating Pod: deletes it without waiting for its kubelet. */
void broker_plan_force_out(struct broker_plan *plan, const struct broker *pod, const char *why);
