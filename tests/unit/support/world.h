/* One Instance and all around it, with just enough of an API server to carry out plans.
 * It has the nodes a, b, c and d, each Ready and with a live agent, and a grace period of 60 s. */
#pragma once

#include "controller/instance/instance_plan.h"

#define WORLD_NODES 4
#define WORLD_START "2030-01-01T00:00:00Z"

#define POD_READY "{phase: Running, conditions: [{type: Ready, status: 'True'}]}"
#define POD_NOT_READY "{phase: Running, conditions: [{type: Ready, status: 'False'}]}"
#define POD_FAILED "{phase: Failed, reason: Evicted}"
#define POD_SUCCEEDED "{phase: Succeeded}"
#define POD_CRASHING                                                        \
    ("{phase: Running, conditions: null, containerStatuses: [{name: main, " \
     "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]}")
#define POD_BROKER "brokerSpec: {brokerPodSpec: {containers: [{name: main, image: one}]}}"
#define ONE_SHOT_BROKER "brokerSpec: {brokerPodSpec: {restartPolicy: Never}}"
#define JOB_BROKER "brokerSpec: {brokerJobSpec: {template: {spec: {containers: [{name: main}]}}}}"

/* An object as the API server has it, and as the cache has it. */
struct stored {
    struct json *value;
    struct object *parsed;
};

struct world_node {
    const char *name;
    struct node node;
    struct agent_lease lease;
    bool has_lease;
    bool deleted;
    enum agent_state agent;
    size_t other_brokers;
};

struct world {
    struct moment now;
    struct stored configuration;
    struct stored instance; /* zeroed once it is deleted */
    struct stored *brokers;
    size_t broker_count;
    struct world_node nodes[WORLD_NODES];
    struct instance_memory memory;
    struct write_history history;

    int64_t settled_at_ms;
    bool most_agents_lost;
    bool has_rollout_turn;
    const char *refusal; /* of every create, if set */
    bool deletes_linger; /* a deleted broker stays, terminating */
    int64_t next_version;
    struct strlist writes; /* "status", "create a-cam-pod", "delete instance", ... */
};

#define cleanup_world CLEANUP(world_done)

/* spec is the inside of the Configuration's spec. Each letter of `seen_by` joins and reports. */
void world_init(struct world *world, const char *spec, const char *seen_by);
void world_done(struct world *world);

const struct instance *world_instance(const struct world *world);
const struct condition *world_condition(const struct world *world, const char *type);
struct world_node *world_node(struct world *world, char letter);
const struct broker *world_broker(const struct world *world, size_t index);

/* The Pod that is meant for a node, or NULL. */
const struct broker *world_pod_on(const struct world *world, char letter);

void world_pass_time(struct world *world, int64_t ms);
void world_restart_controller(struct world *world);

/* Each takes a merge patch in YAML. NULL deletes the Configuration or the broker. */
void world_edit_configuration(struct world *world, const char *changes);
void world_edit_instance(struct world *world, const char *changes);
void world_edit_broker(struct world *world, const struct broker *broker, const char *changes);
void world_set_pod_status(struct world *world, char letter, const char *status);

/* What an agent does. */
void world_join(struct world *world, char letter);
void world_report(struct world *world, char letter);
void world_withdraw(struct world *world, char letter);

struct instance_plan world_plan(const struct world *world);
void world_apply(struct world *world, const struct instance_plan *plan);

/* Carries out plans until there is none, and checks which writes that took: "create x, status". */
void world_expect_writes(struct world *world, const char *writes);
void world_settle(struct world *world);
