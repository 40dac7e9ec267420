/* Puts a question to agents, as an Inquiry for each, and deletes those again. */
#pragma once

#include "cli/session.h"

/* Returns each node's status by its name, which the caller owns; NULL on failure. For a node that
 * has not answered in time there is one that says so, and has not `succeeded`. */
struct json *ask_nodes(struct session *session, const char *namespace, const struct strlist *nodes,
                       const struct json *spec, struct error *err);

/* Adds the nodes whose agents are alive. Fails if there is none, or if `only` is given and is not
 * among them. */
int find_live_agents(struct session *session, const char *only, struct strlist *ret,
                     struct error *err);
