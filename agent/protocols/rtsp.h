/* Asks an RTSP server about a stream, through libcurl, on a connection of its own. */
#pragma once

#include "common/http/transport.h"
#include "common/net/failure.h"

struct rtsp;

enum rtsp_goal {
    RTSP_ANSWERS,   /* OPTIONS gets any reply */
    RTSP_DESCRIBES, /* DESCRIBE succeeds, and names a track */
    RTSP_PLAYS,     /* and a first packet of that track arrives */
};

/* Borrowed for the length of a callback. */
struct rtsp_result {
    const struct net_failure *failure; /* NULL if the goal was reached */
    bool is_login_refused;
    const char *server; /* what it calls itself, or NULL */
};

/* The strings are copied. */
struct rtsp_request {
    const char *url;      /* begins with rtsp:// */
    const char *username; /* may be NULL. It is sent only after a challenge: Digest or Basic */
    const char *password;
    enum rtsp_goal goal;
    int64_t timeout_ms;

    /* Called once, never from inside rtsp_start. The call then frees itself, so do not cancel it
     * from here on. */
    void (*done)(void *context, const struct rtsp_result *result);
    void *context;
};

struct rtsp *rtsp_start(struct http_transport *transport, const struct rtsp_request *request);

/* No callback follows. NULL is fine. */
void rtsp_cancel(struct rtsp *rtsp);
