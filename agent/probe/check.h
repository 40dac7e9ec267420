#pragma once

/* One run of a probe. */

#include "common/http/transport.h"
#include "common/model/probe.h"
#include "common/net/dialer.h"

struct check;

/* Borrowed for as long as a check runs. */
struct check_tools {
    struct dialer *dialer;
    struct http_transport *http;
    const char *probe_directory; /* NULL: no program may run */
};

/* Borrowed for the length of a callback. */
struct check_result {
    enum probe_state state;
    const char *message;
    bool is_login_refused;
};

/* The check copies what it needs. */
struct check_request {
    const struct probe *probe;
    const struct strmap *properties;
    const char *username; /* NULL without a login */
    const char *password;

    /* Called once, never from inside check_start; the check is freed by then. */
    void (*done)(void *context, const struct check_result *result);
    void *context;
};

/* NULL, with the reason, if the probe cannot be run. */
struct check *check_start(const struct check_tools *tools, const struct check_request *request,
                          struct error *err);
/* No callback follows. NULL is fine. */
void check_cancel(struct check *check);
