/* The dialogue that reads an OPC UA server's state, make and model in a short session. It writes
 * nothing to the server. */
#pragma once

#include "agent/protocols/opcua/channel.h"
#include "agent/protocols/opcua/identity.h"

#define SERVER_STATE_RUNNING 0

struct server_status_request {
    const char *url;
    const char *username; /* NULL for an anonymous session */
    const char *password;
    bool skips_session; /* it only learns the name */
    int64_t wall_ms;
};

/* The dialogue has a result once the server has listed its endpoints and all else was tried. */
struct server_status {
    struct channel channel;
    char *name;

    /* Why there is no state, or NULL. */
    char *obstacle;
    bool obstacle_is_ours; /* the server may well serve others */
    bool obstacle_lasts;   /* asking again in the same way will not help */
    bool is_login_refused;

    uint32_t state;
    char *make; /* each NULL if it is not told */
    char *model;

    char *username;
    char *password;
    bool skips_session;
    struct token_policy policy;
    struct buffer certificate;
};

void server_status_init(struct server_status *status, const struct server_status_request *request);
void server_status_done(struct server_status *status);

const char *server_state_name(uint32_t state);
