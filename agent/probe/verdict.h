/* What a device's answer means for a probe. Pure. */
#pragma once

#include "agent/protocols/modbus.h"
#include "agent/protocols/opcua/server_status.h"
#include "common/model/probe.h"
#include "common/net/failure.h"

struct verdict {
    enum probe_state state;
    char *cause; /* NULL after a success; the caller owns it */
    bool is_login_refused;
};

/* failure may be NULL. Our own trouble does not count against the device. */
struct verdict verdict_on_failure(const struct net_failure *failure);

struct verdict verdict_on_http(int status, bool has_login);
struct verdict verdict_on_register(const struct modbus *reply, const struct register_test *test,
                                   const char *unit);
struct verdict verdict_on_opcua(const struct server_status *status,
                                const struct net_failure *failure);
