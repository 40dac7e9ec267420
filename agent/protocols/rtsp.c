#include "agent/protocols/rtsp.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "agent/protocols/sdp.h"
#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/http/guard.h"

#define MAX_REPLY_BYTES ((size_t)64 << 10)
#define MAX_STATUS_BYTES 80
#define STATUS_UNAUTHORIZED 401
#define STATUS_FORBIDDEN 403
#define STATUS_UNSUPPORTED_TRANSPORT 461

/* Media comes on the same connection, so that no firewall is in its way. */
#define TRANSPORT "RTP/AVP/TCP;unicast;interleaved=0-1"

struct rtsp {
    struct http_transport *transport;
    struct rtsp_request request; /* without its strings */
    int64_t deadline_ms;
    bool has_login;

    CURL *easy;
    CURLSH *connections; /* of its own, since another call must not take over a playing one */
    struct guard guard;
    struct http_transfer *transfer;
    long method;

    /* Of the last reply. */
    char *status; /* such as "404 Not Found" */
    struct buffer body;

    char *base_url;
    char *server;
    bool was_challenged;
    bool has_media;
};

void rtsp_cancel(struct rtsp *rtsp)
{
    if (!rtsp)
        return;

    http_transfer_cancel(rtsp->transfer);
    curl_easy_cleanup(rtsp->easy);
    curl_share_cleanup(rtsp->connections);
    buffer_done(&rtsp->body);
    free(rtsp->status);
    free(rtsp->base_url);
    free(rtsp->server);
    free(rtsp);
}

static void finish(struct rtsp *rtsp, const struct net_failure *failure, bool is_login_refused)
{
    struct rtsp_result result = { failure, is_login_refused, rtsp->server };

    http_transfer_cancel(STEAL(rtsp->transfer));
    rtsp->request.done(rtsp->request.context, &result);
    rtsp_cancel(rtsp);
}

static void fail(struct rtsp *rtsp, const char *cause)
{
    finish(rtsp, &(struct net_failure){ cause }, false);
}

static void take_header(const char *line, const char *name, char **value)
{
    if (strncasecmp(line, name, strlen(name)) != 0)
        return;

    free(*value);
    *value = text_trimmed(line + strlen(name));
}

static void on_header(void *context, const char *bytes, size_t length)
{
    struct rtsp *rtsp = context;
    cleanup_free char *line = text_from_bytes(bytes, length);

    take_header(line, "RTSP/1.0 ", &rtsp->status);
    take_header(line, "Server:", &rtsp->server);
    if (rtsp->method == CURL_RTSPREQ_DESCRIBE)
        take_header(line, "Content-Base:", &rtsp->base_url);
    rtsp->was_challenged |= text_starts_with(line, "RTSP/1.0 401");
}

static void on_received(void *context, int status, const char *bytes, size_t length)
{
    struct rtsp *rtsp = context;

    /* Media that is still on its way may be taken for a reply's body. */
    if (rtsp->method != CURL_RTSPREQ_DESCRIBE)
        return;

    buffer_add_bytes(&rtsp->body, bytes, length);
    if (rtsp->body.length > MAX_REPLY_BYTES)
        fail(rtsp, "its description passes the limit of 64 KiB");
}

/* A packet begins with a dollar sign and its channel. The odd ones carry only reports. */
static size_t on_packet(const uint8_t *packet, size_t size, size_t length, void *context)
{
    struct rtsp *rtsp = context;

    rtsp->has_media |= length > 1 && packet[1] % 2 == 0;
    return length;
}

static void on_finished(void *context, const struct http_outcome *outcome);

static void send_request(struct rtsp *rtsp, long method, const char *url)
{
    static const struct http_callbacks callbacks = {
        on_received, on_finished, .omits_date = true, .borrows_handle = true, .header = on_header,
    };

    /* A device has named it, and a space or a line break would end the request's line. */
    cleanup_free char *target = xstrndup(url, strcspn(url, " \t\r\n"));

    rtsp->method = method;
    text_replace(&rtsp->status, NULL);
    curl_easy_setopt(rtsp->easy, CURLOPT_RTSP_REQUEST, method);
    curl_easy_setopt(rtsp->easy, CURLOPT_RTSP_STREAM_URI, target);
    curl_easy_setopt(rtsp->easy, CURLOPT_RTSP_TRANSPORT,
                     method == CURL_RTSPREQ_SETUP ? TRANSPORT : NULL);
    curl_easy_setopt(rtsp->easy, CURLOPT_TIMEOUT_MS,
                     (long)MAX(rtsp->deadline_ms - clock_steady_ms(), 1));
    rtsp->transfer = http_transfer_start(rtsp->transport, rtsp->easy, NULL, &callbacks, rtsp);
}

static const char *method_name(long method)
{
    if (method == CURL_RTSPREQ_DESCRIBE)
        return "DESCRIBE";
    return method == CURL_RTSPREQ_SETUP ? "SETUP" : "PLAY";
}

static void take_refusal(struct rtsp *rtsp, long code)
{
    cleanup_free char *status = text_printable(text_or(rtsp->status, "?"), MAX_STATUS_BYTES);
    bool is_of_login =
        code == STATUS_UNAUTHORIZED || (code == STATUS_FORBIDDEN && rtsp->was_challenged);
    const char *meaning = "";

    if (is_of_login)
        meaning = rtsp->has_login ? "it refuses the login: " : "it asks for a login: ";
    else if (code == STATUS_UNSUPPORTED_TRANSPORT)
        meaning = "it sends no media over TCP: ";

    cleanup_free char *cause =
        xasprintf("%s%s gets RTSP status %s", meaning, method_name(rtsp->method), status);
    finish(rtsp, &(struct net_failure){ cause, .is_ours = meaning[0] != '\0' },
           is_of_login && rtsp->has_login);
}

static void take_failure(struct rtsp *rtsp, const struct http_outcome *outcome)
{
    cleanup_free char *cause = NULL;
    struct net_failure failure = guard_failure(&rtsp->guard, outcome, &cause);
    cleanup_free char *timeout = duration_format(rtsp->request.timeout_ms);
    bool is_late = outcome->code == CURLE_OPERATION_TIMEDOUT && !failure.is_ours;
    cleanup_free char *plainer = NULL;

    if (rtsp->method == CURL_RTSPREQ_RECEIVE && is_late)
        plainer = xasprintf("it accepts PLAY, but sends no media within %s", timeout);
    else if (rtsp->method == CURL_RTSPREQ_RECEIVE && !failure.is_ours)
        plainer = xstrdup("it accepts PLAY, but ends the stream before any media");
    else if (is_late)
        plainer = xasprintf("no answer within %s", timeout);
    else if (outcome->code == CURLE_GOT_NOTHING || outcome->code == CURLE_RECV_ERROR)
        plainer = xstrdup("it closed the connection");
    else if (outcome->code != CURLE_COULDNT_CONNECT && rtsp->guard.has_address)
        plainer = xstrdup("its reply is not valid RTSP");

    /* libcurl takes a head that passes its limits for a want of memory. */
    if (plainer)
        failure = (struct net_failure){ plainer };
    finish(rtsp, &failure, false);
}

static void take_description(struct rtsp *rtsp)
{
    cleanup_free char *track = sdp_track_url(buffer_text(&rtsp->body), rtsp->base_url);

    if (!track)
        fail(rtsp, "DESCRIBE succeeds, but names no track");
    else if (rtsp->request.goal == RTSP_PLAYS)
        send_request(rtsp, CURL_RTSPREQ_SETUP, track);
    else
        finish(rtsp, NULL, false);
}

static void on_finished(void *context, const struct http_outcome *outcome)
{
    struct rtsp *rtsp = context;
    long code = 0;

    rtsp->transfer = NULL;
    curl_easy_getinfo(rtsp->easy, CURLINFO_RESPONSE_CODE, &code);

    bool has_answered = rtsp->request.goal == RTSP_ANSWERS && rtsp->status;
    if (has_answered || rtsp->method == CURL_RTSPREQ_TEARDOWN)
        finish(rtsp, NULL, false);
    else if (rtsp->has_media)
        send_request(rtsp, CURL_RTSPREQ_TEARDOWN, rtsp->base_url);
    else if (outcome->code != CURLE_OK)
        take_failure(rtsp, outcome);
    else if (rtsp->method == CURL_RTSPREQ_RECEIVE)
        send_request(rtsp, CURL_RTSPREQ_RECEIVE, rtsp->base_url);
    else if (!rtsp->status)
        fail(rtsp, "its reply is not valid RTSP");
    else if (code < 200 || code >= 300)
        take_refusal(rtsp, code);
    else if (rtsp->method == CURL_RTSPREQ_DESCRIBE)
        take_description(rtsp);
    else
        send_request(rtsp,
                     rtsp->method == CURL_RTSPREQ_SETUP ? CURL_RTSPREQ_PLAY : CURL_RTSPREQ_RECEIVE,
                     rtsp->base_url);
}

/* The login must not appear in a request's line. The caller owns the result. */
static char *without_login(const char *url, bool *ret_has_login)
{
    const char *authority = url + strlen("rtsp://");
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));

    *ret_has_login = at != NULL;
    return xasprintf("rtsp://%s", at ? at + 1 : authority);
}

struct rtsp *rtsp_start(struct http_transport *transport, const struct rtsp_request *request)
{
    struct rtsp *rtsp = NEW(struct rtsp);
    CURL *easy = must_exist(curl_easy_init());

    rtsp->transport = transport;
    rtsp->request = *request;
    rtsp->request.url = rtsp->request.username = rtsp->request.password = NULL;
    rtsp->deadline_ms = clock_steady_ms() + request->timeout_ms;
    rtsp->base_url = without_login(request->url, &rtsp->has_login);
    rtsp->easy = easy;
    rtsp->connections = must_exist(curl_share_init());
    curl_share_setopt(rtsp->connections, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);

    guard_handle(&rtsp->guard, easy, GUARDED_RTSP);
    curl_easy_setopt(easy, CURLOPT_SHARE, rtsp->connections);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "Vigla");
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_DIGEST | CURLAUTH_BASIC);
    curl_easy_setopt(easy, CURLOPT_INTERLEAVEFUNCTION, on_packet);
    curl_easy_setopt(easy, CURLOPT_INTERLEAVEDATA, rtsp);
    if (request->username) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, request->username);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, request->password);
        rtsp->has_login = true;
    }

    send_request(rtsp, request->goal == RTSP_ANSWERS ? CURL_RTSPREQ_OPTIONS : CURL_RTSPREQ_DESCRIBE,
                 rtsp->base_url);
    return rtsp;
}
