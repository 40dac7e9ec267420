/* The handler's discoveryDetails, and the addresses and ports that they name. No I/O. */
#pragma once

#include "agent/discovery/host_ranges.h"

/* For all scans of an agent together. The kernel remembers each silent neighbour for some seconds,
 * in a table that has room for 1024 and that the node's own traffic needs too. */
#define SCAN_MAX_CONNECTIONS_PER_SECOND 100

enum scan_protocol {
    SCAN_TCP,
    SCAN_MODBUS,
    SCAN_RTSP,
    SCAN_ONVIF,
    SCAN_OPCUA,
};

struct scan_settings {
    struct host_ranges hosts;
    uint16_t *ports;
    size_t port_count;

    enum scan_protocol protocol;
    uint8_t unit;
    int64_t connections_per_second;
    int64_t sweep_pause_ms;
};

/* *ret starts zeroed, and needs scan_settings_done even on failure. */
int scan_settings_read(const struct json *details, struct scan_settings *ret, struct strlist *notes,
                       struct error *err);
void scan_settings_done(struct scan_settings *settings);

const char *scan_protocol_name(enum scan_protocol protocol);

/* A target is ADDRESS:PORT, which is also its device's id. The caller owns it. */
size_t scan_target_count(const struct scan_settings *settings);
char *scan_target(const struct scan_settings *settings, size_t index);
bool scan_has_target(const struct scan_settings *settings, const char *target);
