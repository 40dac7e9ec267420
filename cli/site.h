/* The Configurations and Instances that a command looks at. */
#pragma once

#include "cli/session.h"

/* The tables are those of the session's caches. */
struct site {
    const struct table *configurations;
    const struct table *instances;
};

/* In one namespace, or with NULL in all. */
int site_read(struct session *session, const char *namespace, struct site *ret, struct error *err);
