/* Drives the policy through random histories. SEED=n repeats one, and prints its moves. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/support/testing.h"
#include "tests/unit/support/world.h"

#define HISTORIES 400
#define MOVES 80

#define require(history, truth)                                                                  \
    do {                                                                                         \
        if (!(truth))                                                                            \
            fail_msg("SEED=%" PRId64 ", move %d: %s", (history)->seed, (history)->move, #truth); \
    } while (0)

/* Beside the world, the test's own books, which owe nothing to the policy. */
struct history {
    struct world world;
    int64_t seed;
    int move;
    unsigned short random[3];
    int64_t grace_ms;
    int64_t last_healthy_ms[WORLD_NODES]; /* or when it joined */
    bool verbose;
};

static struct {
    int drops, deletes, holds, unknowns, broker_deletes;
} seen;

static int pick(struct history *history, int choices)
{
    return (int)(nrand48(history->random) % choices);
}

static bool is_member(const struct world *world, const struct world_node *node)
{
    return world_instance(world) && strlist_contains(&world_instance(world)->nodes, node->name);
}

static bool is_healthy(const struct world *world, const struct world_node *node)
{
    return world_instance(world) &&
           strlist_contains(&world_instance(world)->status.healthy_nodes, node->name);
}

static void keep_books(struct history *history)
{
    for (size_t i = 0; i < WORLD_NODES; i++) {
        const struct world_node *node = &history->world.nodes[i];

        if (is_healthy(&history->world, node) || !is_member(&history->world, node))
            history->last_healthy_ms[i] = history->world.now.steady_ms;
    }
}

static void check_drop(struct history *history, size_t index, bool was_healthy)
{
    const struct world *world = &history->world;
    const struct world_node *node = &world->nodes[index];

    if (node->deleted)
        return;

    seen.drops++;
    require(history, !was_healthy);
    require(history, world->now.steady_ms >= history->last_healthy_ms[index] + history->grace_ms);
    require(history, world->now.steady_ms >= world->settled_at_ms);
    if (node->agent == AGENT_LOST) {
        require(history, !(node->node.ready && node->has_lease));
        require(history, !world->most_agents_lost);
    }
}

static void check_conditions(struct history *history)
{
    const struct instance_status *status = &world_instance(&history->world)->status;
    const struct condition *healthy = conditions_find(&status->conditions, CONDITION_HEALTHY);
    const struct condition *ready = conditions_find(&status->conditions, CONDITION_READY);
    const struct condition *first_false = NULL;
    const struct condition *first_unknown = NULL;

    require(history, healthy->status != CONDITION_FALSE);
    require(history, (healthy->status == CONDITION_TRUE) == (status->healthy_nodes.count > 0));
    seen.unknowns += healthy->status == CONDITION_UNKNOWN;

    for (const struct condition *other = status->conditions.items; other != ready; other++) {
        if (other->status == CONDITION_FALSE && !first_false)
            first_false = other;
        if (other->status == CONDITION_UNKNOWN && !first_unknown)
            first_unknown = other;
    }

    const struct condition *cause = first_false ? first_false : first_unknown;
    require(history, ready->status == (cause ? cause->status : CONDITION_TRUE));
    require(history, text_equal(ready->reason, cause ? cause->reason : "AllConditionsTrue"));
}

/* Returns whether there was one. */
static bool take_step(struct history *history)
{
    struct world *world = &history->world;
    cleanup_instance_plan struct instance_plan plan = world_plan(world);
    bool was_member[WORLD_NODES];
    bool was_healthy[WORLD_NODES];

    for (size_t i = 0; i < WORLD_NODES; i++) {
        was_member[i] = is_member(world, &world->nodes[i]);
        was_healthy[i] = is_healthy(world, &world->nodes[i]);
    }
    world_apply(world, &plan);
    if (history->verbose && plan.step != INSTANCE_REST)
        printf("    %s\n", world->writes.items[world->writes.count - 1]);

    for (size_t i = 0; i < WORLD_NODES; i++) {
        const struct world_node *node = &world->nodes[i];

        if (was_member[i] && !is_member(world, node))
            check_drop(history, i, was_healthy[i]);
        if (was_healthy[i] && !is_healthy(world, node))
            require(history, node->agent == AGENT_LOST || node->deleted);
        require(history, was_healthy[i] || !is_healthy(world, node));
    }

    seen.deletes += plan.step == INSTANCE_DELETE;
    seen.broker_deletes += plan.action.verb == BROKER_DELETE;
    if (plan.step == INSTANCE_WRITE_STATUS)
        check_conditions(history);
    keep_books(history);
    return plan.step != INSTANCE_REST && world_instance(world);
}

static void check_rest(struct history *history)
{
    struct world *world = &history->world;
    const struct configuration *configuration =
        (const struct configuration *)world->configuration.parsed;
    cleanup_instance_plan struct instance_plan second = world_plan(world);
    int64_t running = 0;

    require(history, second.step == INSTANCE_REST);
    for (size_t i = 0; i < world->broker_count; i++)
        running += world_broker(world, i)->kind == BROKER_POD &&
                   !world_broker(world, i)->object.terminating;
    require(history, running <= configuration->capacity);

    /* No wake-up is missed: until the time that the plan names, time alone changes nothing. */
    struct moment now = world->now;
    require(history, second.recheck_ms > now.steady_ms);
    world_pass_time(world, second.recheck_ms == NEVER_MS ? HOUR_MS
                                                         : second.recheck_ms - now.steady_ms - 1);
    cleanup_instance_plan struct instance_plan later = world_plan(world);
    require(history, later.step == INSTANCE_REST);
    world->now = now;

    for (size_t i = 0; i < WORLD_NODES; i++)
        seen.holds += is_member(world, &world->nodes[i]) && world->nodes[i].agent == AGENT_LOST &&
                      now.steady_ms > history->last_healthy_ms[i] + history->grace_ms + SECOND_MS;
}

static void move_agent(struct history *history, char letter)
{
    struct world *world = &history->world;
    struct world_node *node = world_node(world, letter);

    if (node->agent == AGENT_LOST || node->deleted)
        return;
    if (!is_member(world, node))
        world_join(world, letter);
    else if (is_healthy(world, node))
        world_withdraw(world, letter);
    else
        world_report(world, letter);
}

static void move_pod(struct history *history, char letter)
{
    static const char *const statuses[] = { POD_READY,    POD_READY,  POD_NOT_READY,
                                            POD_CRASHING, POD_FAILED, POD_SUCCEEDED };
    const struct broker *pod = world_pod_on(&history->world, letter);

    if (pod && (pod->object.terminating || pick(history, 6) == 0))
        world_edit_broker(&history->world, pod, NULL);
    else if (pod)
        world_set_pod_status(&history->world, letter, statuses[pick(history, ARRAY_LEN(statuses))]);
}

static void move_node(struct history *history, struct world_node *node)
{
    switch (pick(history, 8)) {
    case 0:
    case 1:
    case 2:
        node->agent = (enum agent_state)pick(history, 3);
        break;
    case 3:
    case 4:
        node->node.ready = !node->node.ready;
        break;
    case 5:
        node->node.cordoned = !node->node.cordoned;
        break;
    case 6:
        node->has_lease = !node->has_lease;
        break;
    default:
        /* A Node that comes back is a new member, so its old membership must have ended. */
        node->deleted = !node->deleted || is_member(&history->world, node);
    }
}

static void move_surroundings(struct history *history)
{
    struct world *world = &history->world;
    cleanup_free char *changes = NULL;

    switch (pick(history, 7)) {
    case 0:
        history->grace_ms = 20 * SECOND_MS * pick(history, 4);
        changes =
            xasprintf("{spec: {gracePeriodSeconds: %" PRId64 "}}", history->grace_ms / SECOND_MS);
        break;
    case 1:
        changes = xasprintf("{spec: {capacity: %d}}", pick(history, 4));
        break;
    case 2:
        changes =
            xasprintf("{spec: {brokerSpec: {brokerPodSpec: {priority: %d}}}}", pick(history, 3));
        break;
    case 3:
        /* What the old controller saw and had yet to write down dies with it. */
        while (take_step(history))
            continue;
        if (world_instance(world))
            world_restart_controller(world);
        world->settled_at_ms = world->now.steady_ms + 10 * SECOND_MS;
        break;
    case 4:
        world->most_agents_lost = !world->most_agents_lost;
        break;
    case 5:
        world->refusal = world->refusal ? NULL : "no";
        break;
    default:
        world->deletes_linger = pick(history, 2);
        world->has_rollout_turn = pick(history, 2);
    }
    if (changes)
        world_edit_configuration(world, changes);
}

static void make_move(struct history *history)
{
    char letter = (char)('a' + pick(history, WORLD_NODES));
    int kind = pick(history, 10);

    if (history->verbose)
        printf("move %d: kind %d, node %c\n", history->move, kind, letter);

    if (kind < 3)
        move_agent(history, letter);
    else if (kind < 5)
        world_pass_time(&history->world, pick(history, pick(history, 2) ? 3000 : 45000));
    else if (kind < 7)
        move_pod(history, letter);
    else if (kind < 9)
        move_node(history, world_node(&history->world, letter));
    else
        move_surroundings(history);
    keep_books(history);
}

static void run_history(int64_t seed, bool verbose)
{
    struct history history = { .seed = seed, .grace_ms = MINUTE_MS, .verbose = verbose };

    history.random[1] = (unsigned short)seed;
    world_init(&history.world, "capacity: 2, instanceServiceSpec: {}, " POD_BROKER, "ab");
    keep_books(&history);

    for (; history.move < MOVES && world_instance(&history.world); history.move++) {
        make_move(&history);

        /* Now and then the controller is too slow to look between two moves. */
        if (pick(&history, 4) == 0 || !world_instance(&history.world))
            continue;

        for (int steps = 0; take_step(&history); steps++)
            require(&history, steps < 30);
        if (world_instance(&history.world))
            check_rest(&history);
    }
    world_done(&history.world);
}

static void test_random_histories(void **state)
{
    int64_t seed = 0;

    if (text_to_int(getenv("SEED"), &seed)) {
        run_history(seed, true);
        return;
    }

    for (seed = 1; seed <= HISTORIES; seed++)
        run_history(seed, false);

    /* The checks mean nothing unless the histories got to where they apply. */
    assert_true(seen.drops > HISTORIES / 2);
    assert_true(seen.deletes > HISTORIES / 10);
    assert_true(seen.holds > HISTORIES / 2);
    assert_true(seen.unknowns > HISTORIES);
    assert_true(seen.broker_deletes > HISTORIES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_histories),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
