#include "agent/discovery/onvif/camera.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/onvif/messages.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define HTTP_TIMEOUT 408
#define HTTP_TOO_MANY_REQUESTS 429

/* The reply to a call. */
struct reply {
    int status;      /* 0 if none came */
    struct xml *xml; /* NULL if it holds none */
    char *fault;     /* its code, if it is a SOAP Fault */
    char *problem;   /* NULL if it is XML with the status 200, and no Fault */
    bool is_our_trouble;
    bool is_refusal; /* asking again in the same way will not help */
};

char *camera_id(const char *url, const char *uuid)
{
    return xasprintf("%s-%s", url, uuid);
}

struct camera *camera_new(const char *url, const char *uuid, struct login login,
                          const struct onvif_settings *settings)
{
    struct camera *camera = NEW(struct camera);

    camera->id = camera_id(url, uuid);
    camera->url = xstrdup(url);
    camera->uuid = xstrdup(uuid);
    camera->login = login;
    camera->settings = settings;
    return camera;
}

void camera_free(struct camera *camera)
{
    fetch_cancel(camera->fetch);
    fetch_server_done(&camera->server);
    addresses_done(&camera->in_use);
    addresses_done(&camera->listed_first);
    strlist_done(&camera->heard.urls);
    free(camera->heard.sender);
    free(camera->heard.url_at_sender);
    free(camera->id);
    free(camera->url);
    free(camera->uuid);
    free(camera->reached_at);
    free(camera->description_problem);
    free(camera->problem);
    free(camera->check_key);
    free(camera);
}

struct verdict camera_verdict(const struct camera *camera)
{
    if (camera->heard.verdict.filter)
        return camera->heard.verdict;
    return verdict_on_addresses(camera->settings, camera->reached_at, &camera->in_use,
                                &camera->listed_first);
}

/* digest_login may be zeroed. */
static void call(struct camera *camera, const char *operation, const char *security_header,
                 struct login digest_login,
                 void (*done)(void *, int, const struct buffer *, const struct net_failure *))
{
    cleanup_free char *body = soap_call(operation, security_header);
    cleanup_free char *content_type = soap_content_type(operation);
    struct fetch_request request = {
        .url = camera->url,
        .content_type = content_type,
        .body = body,
        .timeout_ms = camera->settings->call_timeout_ms,
        .done = done,
        .context = camera,
        .skips_tls_verification = camera->settings->skips_tls_verification,
        .username = digest_login.username,
        .password = digest_login.password,
        .ret_server = &camera->server,
    };

    camera->fetch = fetch_start(camera->transport, &request);
}

static void reply_done(struct reply *reply)
{
    xml_free_indirect(&reply->xml);
    free(reply->fault);
    free(reply->problem);
}

static bool is_refusal(int status, const struct buffer *body)
{
    if (strstr(buffer_text(body), "NotAuthorized") ||
        strstr(buffer_text(body), "FailedAuthentication"))
        return true;
    return status >= 400 && status < 500 && status != HTTP_TIMEOUT &&
           status != HTTP_TOO_MANY_REQUESTS;
}

static struct reply read_reply(const struct fetch_server *server, int status,
                               const struct buffer *body, const struct net_failure *failure)
{
    cleanup_error struct error not_xml = { 0 };

    /* The camera is there. What is missing is a setting, and perhaps only by a typo. */
    if (server->is_untrusted)
        return (struct reply){
            .problem = xstrdup("its TLS certificate is not trusted, and insecureSkipTLSVerify is "
                               "not set"),
            .is_our_trouble = true,
        };
    if (failure)
        return (struct reply){ .problem = xstrdup(failure->cause),
                               .is_our_trouble = failure->is_ours };

    struct reply reply = { status, xml_parse(buffer_text(body), body->length, &not_xml) };
    reply.fault = soap_read_fault(reply.xml);
    if (reply.fault)
        reply.problem = xasprintf("it answers HTTP %d with the Fault %s", status, reply.fault);
    else if (status != HTTP_OK)
        reply.problem = xasprintf("it answers HTTP %d", status);
    else
        reply.problem = STEAL(not_xml.message);
    reply.is_refusal = reply.problem && is_refusal(status, body);
    return reply;
}

static void update(struct camera *camera, char **field, const char *text)
{
    camera->has_changed |= !text_equal(*field, text);
    text_replace(field, text);
}

static void finish(struct camera *camera, enum camera_state state, const char *problem)
{
    cleanup_free char *key = STEAL(camera->check_key);

    if (!failure_causes_are_alike(camera->problem, problem))
        update(camera, &camera->problem, problem);
    camera->has_changed |= state != camera->state;
    camera->state = state;
    camera->was_ever_alive |= state == CAMERA_ALIVE;
    camera->fetch = NULL;
    camera->checked(camera->context, camera, key);
}

static void take_description(struct camera *camera, const struct reply *reply)
{
    cleanup_free char *problem = NULL;

    /* A refusal is not tried again: cameras lock an account after a few wrong passwords. */
    camera->is_described = reply->is_refusal || (reply->status == HTTP_OK && reply->xml);
    if (reply->problem) {
        problem =
            xasprintf("asked %s, %s", camera->login.username ? "with the login" : "without a login",
                      reply->problem);
    } else {
        camera->in_use = addresses_in_use(reply->xml, camera->reached_at);
        camera->listed_first = addresses_listed_first(reply->xml);
        camera->has_changed = true;
    }

    update(camera, &camera->description_problem, problem);
    finish(camera, CAMERA_ALIVE, NULL);
}

static void on_description_by_digest(void *context, int status, const struct buffer *body,
                                     const struct net_failure *failure)
{
    struct camera *camera = context;
    CLEANUP(reply_done) struct reply reply = read_reply(&camera->server, status, body, failure);

    camera->needs_leniency = true;
    take_description(camera, &reply);
}

static void ask_with_digest(struct camera *camera)
{
    call(camera, "GetNetworkInterfaces", NULL, camera->login, on_description_by_digest);
}

static void on_description(void *context, int status, const struct buffer *body,
                           const struct net_failure *failure)
{
    struct camera *camera = context;
    CLEANUP(reply_done) struct reply reply = read_reply(&camera->server, status, body, failure);

    camera->needs_leniency |= !reply.problem && !xml_is_flawless(body->data, body->length);

    /* Not every camera that wants Digest says so while a call has a token. One that does not want
     * it never sends the challenge, and so gets no second login to count. */
    camera->has_refused_token = camera->login.username && reply.is_refusal;
    if (camera->has_refused_token)
        ask_with_digest(camera);
    else
        take_description(camera, &reply);
}

static void ask_for_description(struct camera *camera, int64_t its_time_ms)
{
    cleanup_free char *header = NULL;
    unsigned char nonce[NONCE_BYTES];

    if (camera->has_refused_token) {
        ask_with_digest(camera);
        return;
    }

    /* A camera judges the token's age by its own clock, which is often wrong. */
    camera->needs_leniency = its_time_ms <= 0 && camera->login.username;
    if (its_time_ms <= 0)
        its_time_ms = camera->server.date_ms > 0 ? camera->server.date_ms : clock_wall_ms();

    randombytes_buf(nonce, sizeof nonce);
    if (camera->login.username)
        header = soap_security_header(camera->login, nonce, its_time_ms);
    call(camera, "GetNetworkInterfaces", header, (struct login){ 0 }, on_description);
}

/* From a camera, a Fault or a demand for a login is a sign of life. A printer gives those too. */
static bool shows_a_camera(const struct reply *reply, bool claims_onvif)
{
    if (!claims_onvif)
        return !reply->problem && soap_is_time(reply->xml);
    return !reply->problem || reply->fault || reply->status == HTTP_UNAUTHORIZED;
}

static void on_time(void *context, int status, const struct buffer *body,
                    const struct net_failure *failure)
{
    struct camera *camera = context;
    CLEANUP(reply_done) struct reply reply = read_reply(&camera->server, status, body, failure);

    if (shows_a_camera(&reply, camera->heard.claims_onvif)) {
        update(camera, &camera->reached_at, camera->server.address);
        if (camera->is_described)
            finish(camera, CAMERA_ALIVE, NULL);
        else
            ask_for_description(camera, soap_read_time(reply.xml));
    } else if (!camera->heard.claims_onvif && !reply.is_our_trouble) {
        cleanup_free char *problem = xasprintf(
            "it does not claim to be an ONVIF device, and does not tell the time as one: %s",
            text_or(reply.problem, "it answers something else"));

        finish(camera, CAMERA_ABSENT, problem);
    } else {
        finish(camera, reply.is_our_trouble ? CAMERA_IN_DOUBT : CAMERA_ABSENT, reply.problem);
    }
}

void camera_check(struct camera *camera, struct http_transport *transport, const char *key,
                  void (*checked)(void *context, struct camera *camera, const char *key),
                  void *context)
{
    camera->transport = transport;
    camera->check_key = xstrdup(key);
    camera->checked = checked;
    camera->context = context;
    camera->has_changed = false;
    call(camera, "GetSystemDateAndTime", NULL, (struct login){ 0 }, on_time);
}
