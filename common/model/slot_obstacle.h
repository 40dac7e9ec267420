/* Why a Pod cannot get a slot, as far as the Instance tells. Pure. */
#pragma once

#include "common/model/instance.h"

struct slot_obstacle {
    char *cause; /* follows "the Pod"; NULL if the Instance tells of none. The caller frees it. */
    bool will_pass; /* the slots are held for Pods that have ended, or are just starting */
};

struct slot_obstacle slot_obstacle_find(const struct instance *instance, const char *node);
