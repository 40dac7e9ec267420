#pragma once

/* An Instance's part of the tree: its nodes, their probes, and its brokers. Pure. */

#include "cli/branch.h"
#include "common/base/table.h"
#include "common/model/instance.h"

/* nodes holds struct node by name, and may lack any. */
void instance_branch_add(struct branch *parent, const struct instance *instance,
                         const struct table *nodes, int64_t now_wall_ms);

/* Fills in what Configurations and Instances both have, from the Ready condition. */
void branch_take_conditions(struct branch *branch, const struct object *object,
                            const struct conditions *conditions);
bool conditions_are_ready(const struct conditions *conditions);
