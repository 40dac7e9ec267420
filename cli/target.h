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

/* What KIND/NAME is about, by any of kubectl's words for it; NULL if it is nothing of ours. */
const struct resource *resource_of_word(const char *word);
/* The NAME of such a word, or else the whole word, since a device's id may have a slash. */
const char *name_in_word(const char *word);
/* Reads node/NAME, instance/NAME or device/ID. As with kubectl cordon, a bare name is a Node's. */
int target_parse(struct session *session, const char *word, struct target *ret, struct error *err);
/* Returns the changed object, which the caller owns; NULL on failure. */
struct json *target_set_state(struct session *session, const struct target *target,
                              enum maintenance_state state, struct error *err);
