#pragma once

/* The Node or Instance that cordon, uncordon and drain act on. */

#include "cli/session.h"
#include "common/model/maintenance.h"

/* The strings are borrowed. */
struct target {
    const struct resource *resource;
    const char *kind; /* as it is printed */
    const char *name;
    const char *namespace; /* NULL for a Node */
};

/* Reads node/NAME or instance/NAME, with any of kubectl's words for those. */
int target_parse(const struct session *session, const char *word, struct target *ret,
                 struct error *err);
/* Returns the changed object, which the caller owns; NULL on failure. */
struct json *target_set_state(struct session *session, const struct target *target,
                              enum maintenance_state state, struct error *err);
