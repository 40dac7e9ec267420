#include "agent/discovery/scan/visit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/discovery/onvif/messages.h"
#include "agent/protocols/exchange.h"
#include "agent/protocols/modbus.h"
#include "agent/protocols/opcua/server_status.h"
#include "agent/protocols/rtsp.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/http/fetch.h"

#define ANSWER_TIMEOUT_MS (3 * SECOND_MS)
#define MAX_NAME_BYTES 200
#define HTTP_FIRST_SERVER_ERROR 500

struct visit {
    const struct discovery_tools *tools;
    struct visit_request request; /* without its target */
    char *address;
    uint16_t port;
    char *url;
    bool has_connected;

    /* One of these runs. */
    struct dial *dial;
    struct exchange *exchange;
    struct rtsp *rtsp;
    struct fetch *fetch;

    /* The exchange has one of these. */
    struct modbus modbus;
    struct server_status opcua;
};

void nameplate_done(struct nameplate *nameplate)
{
    free(nameplate->make);
    free(nameplate->model);
}

void visit_cancel(struct visit *visit)
{
    if (!visit)
        return;

    dial_cancel(visit->dial);
    exchange_cancel(visit->exchange);
    rtsp_cancel(visit->rtsp);
    fetch_cancel(visit->fetch);
    modbus_done(&visit->modbus);
    server_status_done(&visit->opcua);
    free(visit->address);
    free(visit->url);
    free(visit);
}

char *scan_url(enum scan_protocol protocol, const char *target)
{
    bool is_https = text_equal(strrchr(target, ':'), ":443");

    switch (protocol) {
    case SCAN_RTSP:
        return xasprintf("rtsp://%s/", target);
    case SCAN_ONVIF:
        return xasprintf("%s://%s/onvif/device_service", is_https ? "https" : "http", target);
    case SCAN_OPCUA:
        return xasprintf("opc.tcp://%s/", target);
    default:
        return NULL;
    }
}

static void finish(struct visit *visit, const struct net_failure *failure)
{
    struct visit_request request = visit->request;
    bool has_connected = visit->has_connected;

    visit_cancel(visit);
    request.done(request.context, failure, has_connected);
}

static void set_name(char **slot, const char *text)
{
    free(*slot);
    *slot = text_is_empty(text) ? NULL : text_printable(text, MAX_NAME_BYTES);
}

static void take_nameplate(struct visit *visit, const char *make, const char *model)
{
    struct nameplate *nameplate = visit->request.nameplate;

    if (nameplate->is_read)
        return;

    set_name(&nameplate->make, make);
    set_name(&nameplate->model, model);
    nameplate->is_read = true;
}

static void start_exchange(struct visit *visit, struct dialogue *dialogue,
                           void (*done)(void *context, const struct exchange_result *result))
{
    struct exchange_request request = {
        .host = visit->address,
        .port = visit->port,
        .is_from_device = true,
        .connect_timeout_ms = visit->request.connect_timeout_ms,
        .answer_timeout_ms = ANSWER_TIMEOUT_MS,
        .dialogue = dialogue,
        .done = done,
        .context = visit,
    };

    visit->exchange = exchange_start(visit->tools->dialer, &request);
}

static void on_register(void *context, const struct exchange_result *result)
{
    struct visit *visit = context;

    visit->exchange = NULL;
    visit->has_connected |= result->has_connected;
    visit->request.nameplate->is_never_given = !result->failure;
    finish(visit, result->failure);
}

/* Any answer will do, an exception too. */
static void read_register(struct visit *visit)
{
    modbus_done(&visit->modbus);
    modbus_init_read(&visit->modbus, visit->request.settings->unit, MODBUS_READ_HOLDING, 0);
    start_exchange(visit, &visit->modbus.dialogue, on_register);
}

static void on_identified(void *context, const struct exchange_result *result)
{
    struct visit *visit = context;

    visit->exchange = NULL;
    visit->has_connected = result->has_connected;

    /* Many small devices drop a function that they do not know. */
    if (result->failure && result->has_connected) {
        read_register(visit);
        return;
    }
    if (!result->failure && !modbus_exception_passes(visit->modbus.exception))
        take_nameplate(visit, visit->modbus.make, visit->modbus.model);
    finish(visit, result->failure);
}

static void on_server_status(void *context, const struct exchange_result *result)
{
    struct visit *visit = context;
    const struct server_status *status = &visit->opcua;

    visit->exchange = NULL;
    visit->has_connected = result->has_connected;
    if (!result->failure && (!status->obstacle || status->obstacle_lasts))
        take_nameplate(visit, status->make, text_or(status->model, status->name));
    finish(visit, result->failure);
}

static void on_rtsp(void *context, const struct rtsp_result *result)
{
    struct visit *visit = context;

    visit->rtsp = NULL;
    if (!result->failure)
        take_nameplate(visit, NULL, result->server);
    finish(visit, result->failure);
}

static void call_onvif(struct visit *visit, const char *operation,
                       void (*done)(void *, int, const struct buffer *, const struct net_failure *))
{
    cleanup_free char *body = soap_call(operation, NULL);
    cleanup_free char *content_type = soap_content_type(operation);
    struct fetch_request request = {
        .url = visit->url,
        .content_type = content_type,
        .body = body,
        .timeout_ms = ANSWER_TIMEOUT_MS,
        .done = done,
        .context = visit,
        .skips_tls_verification = true,
    };

    visit->fetch = fetch_start(visit->tools->http, &request);
}

static struct xml *xml_of(const struct buffer *body, const struct net_failure *failure)
{
    cleanup_error struct error err = { 0 };

    return failure ? NULL : xml_parse(buffer_text(body), body->length, &err);
}

static void on_information(void *context, int status, const struct buffer *body,
                           const struct net_failure *failure)
{
    struct visit *visit = context;
    cleanup_xml struct xml *reply = xml_of(body, failure);
    cleanup_free char *make = xml_text_of(reply, "Manufacturer");
    cleanup_free char *model = xml_text_of(reply, "Model");
    cleanup_free char *fault = soap_read_fault(reply);

    visit->fetch = NULL;
    if (!failure && (status < HTTP_FIRST_SERVER_ERROR || fault))
        take_nameplate(visit, make, model);
    finish(visit, NULL);
}

static void on_time(void *context, int status, const struct buffer *body,
                    const struct net_failure *failure)
{
    struct visit *visit = context;
    cleanup_xml struct xml *reply = xml_of(body, failure);
    cleanup_free char *fault = soap_read_fault(reply);
    bool is_onvif =
        (reply && soap_is_time(reply)) || (fault && strstr(buffer_text(body), "onvif.org"));

    visit->fetch = NULL;
    if (failure) {
        finish(visit, failure);
    } else if (!is_onvif) {
        cleanup_free char *cause =
            xasprintf("it answers HTTP %d, and does not tell the time as an ONVIF device", status);

        finish(visit, &(struct net_failure){ cause });
    } else if (visit->request.nameplate->is_read) {
        finish(visit, NULL);
    } else {
        call_onvif(visit, "GetDeviceInformation", on_information);
    }
}

static void on_dialed(void *context, int fd, const struct net_failure *failure)
{
    struct visit *visit = context;
    enum scan_protocol protocol = visit->request.settings->protocol;

    visit->dial = NULL;
    if (failure) {
        finish(visit, failure);
        return;
    }

    close(fd);
    visit->has_connected = true;
    if (protocol == SCAN_RTSP) {
        struct rtsp_request request = {
            .url = visit->url,
            .goal = RTSP_ANSWERS,
            .timeout_ms = ANSWER_TIMEOUT_MS,
            .done = on_rtsp,
            .context = visit,
        };

        visit->rtsp = rtsp_start(visit->tools->http, &request);
    } else if (protocol == SCAN_ONVIF) {
        call_onvif(visit, "GetSystemDateAndTime", on_time);
    } else {
        take_nameplate(visit, NULL, NULL);
        finish(visit, NULL);
    }
}

/* Most addresses are silent, and a bare socket costs far less than a handle of libcurl's. */
static void knock(struct visit *visit)
{
    struct dial_request request = {
        .host = visit->address,
        .port = visit->port,
        .timeout_ms = visit->request.connect_timeout_ms,
        .is_from_device = true,
        .done = on_dialed,
        .context = visit,
    };

    visit->dial = dial_start(visit->tools->dialer, &request);
}

struct visit *visit_start(const struct discovery_tools *tools, const struct visit_request *request)
{
    struct visit *visit = NEW(struct visit);
    enum scan_protocol protocol = request->settings->protocol;
    cleanup_error struct error err = { 0 };

    visit->tools = tools;
    visit->request = *request;
    visit->request.target = NULL;
    visit->url = scan_url(protocol, request->target);
    address_split(request->target, &visit->address, &visit->port, &err);

    if (protocol == SCAN_MODBUS && request->nameplate->is_never_given) {
        read_register(visit);
    } else if (protocol == SCAN_MODBUS) {
        modbus_init_identify(&visit->modbus, request->settings->unit);
        start_exchange(visit, &visit->modbus.dialogue, on_identified);
    } else if (protocol == SCAN_OPCUA) {
        struct server_status_request status = {
            .url = visit->url,
            .skips_session = request->nameplate->is_read,
            .wall_ms = clock_wall_ms(),
        };

        server_status_init(&visit->opcua, &status);
        start_exchange(visit, &visit->opcua.channel.dialogue, on_server_status);
    } else {
        knock(visit);
    }
    return visit;
}
