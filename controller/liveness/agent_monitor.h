/* Follows every node that has an agent's Lease or is a member of an Instance. A cache can be late,
 * so an agent is lost, or a Node deleted, only once an uncached read agrees. */
#pragma once

#include "controller/configuration/started.h"
#include "controller/controller.h"
#include "controller/membership/snapshot.h"

struct agents *agents_new(struct controller *controller, const char *lease_namespace);
void agents_free(struct agents *agents);

/* Either Lease may be NULL. */
void agents_saw_lease(struct agents *agents, const char *node, const struct agent_lease *old,
                      const struct agent_lease *new);

/* The node has joined an Instance or reported to one, so it may be neither lost nor deleted. */
void agents_saw_activity(struct agents *agents, const char *node);

/* Takes another look soon. */
void agents_review(struct agents *agents, const char *node);
void agents_review_all(struct agents *agents);

/* Borrows `node`, and is valid until a cache changes. */
struct node_view agents_view(const struct agents *agents, const char *node);

/* Likewise valid. The caller frees the array. */
struct agent_view *agents_fleet(const struct agents *agents, size_t *ret_count);

bool agents_most_are_lost(const struct agents *agents);
