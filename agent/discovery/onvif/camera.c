#include "agent/discovery/onvif/camera.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/onvif/messages.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LIVENESS_TIMEOUT_MS SECOND_MS
#define DESCRIPTION_TIMEOUT_MS (3 * SECOND_MS)
#define HTTP_OK 200

char *camera_id(const char *url, const char *uuid)
{
    return xasprintf("%s-%s", url, uuid);
}

struct camera *camera_new(const char *url, const char *uuid, struct login login)
{
    struct camera *camera = NEW(struct camera);

    camera->id = camera_id(url, uuid);
    camera->url = xstrdup(url);
    camera->uuid = xstrdup(uuid);
    camera->login = login;
    return camera;
}

void camera_free(struct camera *camera)
{
    fetch_cancel(camera->fetch);
    free(camera->id);
    free(camera->url);
    free(camera->uuid);
    free(camera->ip_address);
    free(camera->mac_address);
    free(camera->description_problem);
    free(camera->problem);
    free(camera);
}

static void call(struct camera *camera, const char *operation, const char *security_header,
                 int64_t timeout_ms,
                 void (*done)(void *, int, const struct buffer *, const struct net_failure *))
{
    cleanup_free char *body = soap_call(operation, security_header);
    cleanup_free char *content_type = soap_content_type(operation);
    struct fetch_request request = { camera->url, content_type, body, timeout_ms, done, camera };

    camera->fetch = fetch_start(camera->transport, &request);
}

static struct xml *read_reply(int status, const struct buffer *body,
                              const struct net_failure *failure, struct error *err)
{
    if (failure)
        error_set(err, "%s", failure->cause);
    else if (status != HTTP_OK)
        error_set(err, "it answers HTTP %d", status);
    else
        return xml_parse(buffer_text(body), body->length, err);
    return NULL;
}

static void finish(struct camera *camera, bool is_alive, const char *problem)
{
    camera->has_changed |= is_alive != camera->is_alive || !text_equal(problem, camera->problem);
    camera->is_alive = is_alive;
    text_replace(&camera->problem, problem);
    camera->checked(camera->context, camera);
}

static bool is_refusal(int status, const struct buffer *body)
{
    return (status >= 400 && status < 500) || strstr(buffer_text(body), "NotAuthorized");
}

static void on_description(void *context, int status, const struct buffer *body,
                           const struct net_failure *failure)
{
    struct camera *camera = context;
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = read_reply(status, body, failure, &err);

    /* A refusal is not tried again: cameras lock an account after a few wrong passwords. */
    camera->fetch = NULL;
    camera->is_described = reply || (!failure && is_refusal(status, body));
    camera->ip_address = soap_read_ip_address(reply);
    camera->mac_address = soap_read_mac_address(reply);
    camera->has_changed |= reply != NULL;
    if (!reply)
        error_wrap(&err, "its IP and MAC addresses cannot be read %s",
                   camera->login.username ? "with the login" : "without a login");

    free(camera->description_problem);
    camera->description_problem = STEAL(err.message);
    finish(camera, true, camera->description_problem);
}

static void ask_for_description(struct camera *camera, int64_t its_time_ms)
{
    cleanup_free char *header = NULL;
    unsigned char nonce[NONCE_BYTES];

    /* A camera judges the token's age by its own clock, which is often wrong. */
    randombytes_buf(nonce, sizeof nonce);
    if (camera->login.username)
        header = soap_security_header(camera->login, nonce,
                                      its_time_ms > 0 ? its_time_ms : clock_wall_ms());
    call(camera, "GetNetworkInterfaces", header, DESCRIPTION_TIMEOUT_MS, on_description);
}

static void on_time(void *context, int status, const struct buffer *body,
                    const struct net_failure *failure)
{
    struct camera *camera = context;
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = read_reply(status, body, failure, &err);

    camera->fetch = NULL;
    if (!reply)
        finish(camera, false, err.message);
    else if (camera->is_described)
        finish(camera, true, camera->description_problem);
    else
        ask_for_description(camera, soap_read_time(reply));
}

void camera_check(struct camera *camera, struct http_transport *transport,
                  void (*checked)(void *context, struct camera *camera), void *context)
{
    camera->transport = transport;
    camera->checked = checked;
    camera->context = context;
    camera->has_changed = false;
    call(camera, "GetSystemDateAndTime", NULL, LIVENESS_TIMEOUT_MS, on_time);
}
