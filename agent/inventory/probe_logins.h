/* The logins of one Configuration's probes, as far as their Secrets have been read. No I/O. */
#pragma once

#include "agent/discovery/properties.h"

/* With neither values nor a problem, its Secret is still being read. */
struct probe_login {
    char *probe;
    struct properties values; /* username and password */
    char *problem;
};

/* Zeroed is empty. */
struct probe_logins {
    struct probe_login *items;
    size_t count;
};

void probe_logins_done(struct probe_logins *logins);

/* NULL for a probe without one. */
const struct probe_login *probe_logins_find(const struct probe_logins *logins, const char *probe);

/* Changes with the login, which may be NULL. It stays in memory. The caller owns it. */
char *probe_login_fingerprint(const struct probe_login *login);

bool probe_logins_equal(const struct probe_logins *a, const struct probe_logins *b);
