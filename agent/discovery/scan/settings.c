#include "agent/discovery/scan/settings.h"

#include <stdlib.h>

#include "agent/discovery/details.h"
#include "agent/discovery/spelling.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/net/address.h"
#include "common/net/dialer.h"

#define MAX_ADDRESSES 65536
#define MAX_PORTS 16
#define DEFAULT_SWEEP_SECONDS 300
#define MAX_SWEEP_SECONDS 86400
#define MAX_SHOWN_BYTES 100

static const struct {
    const char *name;
    uint16_t port;
} protocols[] = {
    [SCAN_TCP] = { "tcp" },           [SCAN_MODBUS] = { "modbus", 502 },
    [SCAN_RTSP] = { "rtsp", 554 },    [SCAN_ONVIF] = { "onvif", 80 },
    [SCAN_OPCUA] = { "opcua", 4840 },
};

const char *scan_protocol_name(enum scan_protocol protocol)
{
    return protocols[protocol].name;
}

static bool has_port(const struct scan_settings *settings, uint16_t port)
{
    for (size_t i = 0; i < settings->port_count; i++) {
        if (settings->ports[i] == port)
            return true;
    }
    return false;
}

static int read_ports(const struct json *details, struct scan_settings *settings, struct error *err)
{
    uint16_t usual = protocols[settings->protocol].port;
    const struct json *list = NULL;

    if (usual != 0 && !json_get(details, "ports")) {
        *ARRAY_APPEND(settings->ports, settings->port_count) = usual;
        return 0;
    }
    if (details_list(details, "ports", "numbers", &list, err) < 0)
        return -1;

    JSON_FOREACH(item, list) {
        int64_t port = json_int(item, 0);

        if (port < 1 || port > UINT16_MAX)
            return yaml_error(err, item, "an item of ports is not a whole number from 1 to 65535");
        if (!has_port(settings, (uint16_t)port))
            *ARRAY_APPEND(settings->ports, settings->port_count) = (uint16_t)port;
        if (settings->port_count > MAX_PORTS)
            return yaml_error(err, item, "ports passes the limit of %d", MAX_PORTS);
    }
    if (settings->port_count == 0)
        return yaml_error(err, list, "ports is empty; expected a port such as 502");
    return 0;
}

static int read_protocol(const struct json *details, struct scan_settings *settings,
                         struct error *err)
{
    const char *name = "tcp";
    const struct json *unit = json_get(details, "unit");
    int64_t number = json_is_absent(unit) ? 1 : json_int(unit, -1);

    if (number < 0 || number > UINT8_MAX)
        return yaml_error(err, unit, "unit is not a whole number from 0 to 255");
    settings->unit = (uint8_t)number;

    if (details_text(details, "protocol", &name, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(protocols); i++) {
        if (text_equal(name, protocols[i].name)) {
            settings->protocol = (enum scan_protocol)i;
            return 0;
        }
    }

    cleanup_free char *shown = text_printable(name, MAX_SHOWN_BYTES);
    return yaml_error(err, json_get(details, "protocol"),
                      "protocol is \"%s\"; expected modbus, rtsp, onvif or opcua", shown);
}

int scan_settings_read(const struct json *details, struct scan_settings *ret, struct strlist *notes,
                       struct error *err)
{
    static const char *const keys[] = {
        "ranges", "ports", "protocol", "unit", "connectionsPerSecond", "sweepSeconds", NULL,
    };
    int64_t sweep_seconds = DEFAULT_SWEEP_SECONDS;

    ret->connections_per_second = SCAN_MAX_CONNECTIONS_PER_SECOND;
    if (host_ranges_read(details, "ranges", MAX_ADDRESSES, &ret->hosts, err) < 0 ||
        read_protocol(details, ret, err) < 0 || read_ports(details, ret, err) < 0 ||
        details_number(details, "connectionsPerSecond", SCAN_MAX_CONNECTIONS_PER_SECOND,
                       &ret->connections_per_second, err) < 0 ||
        details_number(details, "sweepSeconds", MAX_SWEEP_SECONDS, &sweep_seconds, err) < 0)
        return -1;

    if (ret->hosts.count == 0)
        return yaml_error(err, json_get(details, "ranges"),
                          "ranges is empty; expected a range such as 192.0.2.0/24");

    ret->sweep_pause_ms = sweep_seconds * SECOND_MS;
    details_note_unknown_keys(details, keys, notes);
    return 0;
}

void scan_settings_done(struct scan_settings *settings)
{
    host_ranges_done(&settings->hosts);
    free(settings->ports);
}

size_t scan_target_count(const struct scan_settings *settings)
{
    return settings->hosts.count * settings->port_count;
}

char *scan_target(const struct scan_settings *settings, size_t index)
{
    struct in6_addr address = host_ranges_at(&settings->hosts, index / settings->port_count);
    cleanup_free char *text = address_format(&address);

    return address_join(text, settings->ports[index % settings->port_count]);
}

bool scan_has_target(const struct scan_settings *settings, const char *target)
{
    cleanup_error struct error err = { 0 };
    cleanup_free char *host = NULL;
    uint16_t port = 0;
    struct in6_addr address;

    return address_split(target, &host, &port, &err) == 0 && ip_parse(host, &address) &&
           has_port(settings, port) && host_ranges_contain(&settings->hosts, &address);
}
