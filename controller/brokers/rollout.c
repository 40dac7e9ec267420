#include "controller/brokers/rollout.h"

#include <string.h>

void rollout_count(struct rollout *rollout, const char *key, struct rollout_vote vote)
{
    rollout->is_blocked |= !vote.is_current || vote.blocks;

    if (rollout->is_blocked)
        rollout->next = NULL;
    else if (vote.wants_turn && (!rollout->next || strcmp(key, rollout->next) < 0))
        rollout->next = key;
}
