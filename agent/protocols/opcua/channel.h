/* The client's side of an OPC UA channel over opc.tcp, without security. It says Hello, opens the
 * channel, and then carries one request at a time. */
#pragma once

#include "agent/protocols/dialogue.h"
#include "agent/protocols/opcua/binary.h"

#define SECURITY_MODE_NONE 1
#define SECURITY_POLICIES "http://opcfoundation.org/UA/SecurityPolicy#"

/* The ids of the requests' binary encodings. */
enum opcua_service {
    SERVICE_FIND_SERVERS = 422,
    SERVICE_GET_ENDPOINTS = 428,
    SERVICE_OPEN_CHANNEL = 446,
    SERVICE_CLOSE_CHANNEL = 452,
    SERVICE_CREATE_SESSION = 461,
    SERVICE_ACTIVATE_SESSION = 467,
    SERVICE_CLOSE_SESSION = 473,
    SERVICE_READ = 631,
};

struct channel;

struct channel_user {
    /* Each asks something, or closes the channel. */
    void (*opened)(struct channel *channel);

    /* To channel->asked. With a bad status there is no body. */
    int (*answered)(struct channel *channel, uint32_t status, struct cursor *body,
                    struct error *err);
};

/* The first member of its user's struct. */
struct channel {
    struct dialogue dialogue;
    char *url;
    enum opcua_service asked;    /* 0 while it awaits the answer to Hello */
    struct buffer session_token; /* encoded; its user sets it */
    uint32_t refusal;            /* the status with which the dialogue has failed, or 0 */

    const struct channel_user *user;
    int64_t wall_ms;
    struct buffer received;
    struct buffer reply; /* the bodies of its chunks */
    size_t total_bytes;
    uint32_t id;
    uint32_t token;
    uint32_t sequence;
};

void channel_init(struct channel *channel, const struct channel_user *user, const char *url,
                  int64_t wall_ms);
void channel_done(struct channel *channel);

void channel_ask(struct channel *channel, enum opcua_service service,
                 const struct buffer *parameters);

/* Finishes the dialogue. */
void channel_close(struct channel *channel);

/* Both set the error, and return -1. */
int channel_refused(struct channel *channel, uint32_t status, struct error *err);
int channel_invalid(struct error *err);
