/* Asks one camera whether it is alive and, the first time, for its addresses. */
#pragma once

#include "agent/discovery/onvif/credentials.h"
#include "common/http/fetch.h"

struct camera {
    char *id;
    char *url;
    char *uuid;

    bool is_alive;
    bool is_described; /* it has given its addresses, or refused to */
    char *ip_address;
    char *mac_address;
    char *description_problem;
    char *problem;

    struct http_transport *transport;
    struct login login;
    struct fetch *fetch; /* NULL between checks */
    bool has_changed;
    void (*checked)(void *context, struct camera *camera);
    void *context;

    bool was_heard; /* in this round */
};

/* Borrows the login. */
struct camera *camera_new(const char *url, const char *uuid, struct login login);
void camera_free(struct camera *camera);

/* Akri's device id. The caller owns it. */
char *camera_id(const char *url, const char *uuid);

/* `checked` may free the camera. */
void camera_check(struct camera *camera, struct http_transport *transport,
                  void (*checked)(void *context, struct camera *camera), void *context);
