#include "controller/brokers/rollout.h"

#include <string.h>

#include "controller/runtime/informers.h"

void roll_advance(struct controller *controller, const char *configuration_key)
{
    struct index_bucket instances =
        index_get(&controller->instances_by_configuration, configuration_key);
    const char *next = NULL;

    for (size_t i = 0; i < instances.count; i++) {
        const struct object *instance = instances.items[i];
        const struct instance_state *state = table_get(&controller->instance_states, instance->key);

        if (!state->is_planned || state->blocks_rollout)
            return;
        if (state->wants_rollout_turn && (!next || strcmp(instance->key, next) < 0))
            next = instance->key;
    }

    if (next) {
        struct instance_state *state = table_get(&controller->instance_states, next);

        state->has_rollout_turn = true;
        queue_instance(controller, next);
    }
}
