#include "agent/protocols/opcua/server_status.h"

#include <stdlib.h>

#include "agent/protocols/opcua/application.h"
#include "agent/protocols/opcua/status.h"
#include "common/base/digest.h"
#include "common/base/text.h"

/* Short, so that a session that we could not close soon frees its place. */
#define SESSION_TIMEOUT_MS 10000
#define NONCE_BYTES 32
#define ATTRIBUTE_VALUE 13
#define TIMESTAMPS_NEITHER 3

enum {
    NODE_STATE = 2259,
    NODE_PRODUCT_NAME = 2261,
    NODE_MANUFACTURER_NAME = 2263,
};

struct value {
    uint32_t status;
    bool has_number;
    uint32_t number;
    char *text;
};

const char *server_state_name(uint32_t state)
{
    static const char *const names[] = {
        "Running",  "Failed", "NoConfiguration",    "Suspended",
        "Shutdown", "Test",   "CommunicationFault",
    };

    return state < ARRAY_LEN(names) ? names[state] : "Unknown";
}

static int conclude(struct server_status *status)
{
    struct channel *channel = &status->channel;
    cleanup_buffer struct buffer parameters = { 0 };

    channel->dialogue.has_result = true;
    if (channel->session_token.length == 0) {
        channel_close(channel);
        return 0;
    }

    put_zeros(&parameters, 1); /* it has no subscriptions to delete */
    channel_ask(channel, SERVICE_CLOSE_SESSION, &parameters);
    return 0;
}

static int give_up(struct server_status *status, const char *obstacle)
{
    status->obstacle = xstrdup(obstacle);
    status->obstacle_is_ours = true;
    status->obstacle_lasts = true;
    return conclude(status);
}

static int take_refusal(struct server_status *status, uint32_t code)
{
    cleanup_free char *description = opcua_status_describe(code);
    bool is_of_login = opcua_status_refuses_login(code);

    status->is_login_refused = is_of_login && status->username;
    if (status->is_login_refused)
        status->obstacle = xasprintf("it refuses the login, with %s", description);
    else if (is_of_login)
        status->obstacle = xasprintf("it asks for a login, with %s", description);
    else
        status->obstacle = xasprintf("it refuses, with %s", description);

    status->obstacle_is_ours = opcua_status_is_inconclusive(code);
    status->obstacle_lasts = is_of_login;
    return conclude(status);
}

static void ask_for_endpoints(struct channel *channel)
{
    cleanup_buffer struct buffer parameters = { 0 };

    put_string(&parameters, channel->url);
    put_uint32(&parameters, 0); /* any locale */
    put_uint32(&parameters, 0); /* any transport */
    channel_ask(channel, SERVICE_GET_ENDPOINTS, &parameters);
}

static void ask_for_session(struct channel *channel)
{
    cleanup_buffer struct buffer parameters = { 0 };
    cleanup_free char *nonce = random_hex(NONCE_BYTES / 2);

    put_string(&parameters, "urn:vigla:agent"); /* application */
    put_string(&parameters, "urn:vigla");       /* product */
    buffer_add(&parameters, "\x02");            /* a name without a locale follows */
    put_string(&parameters, "Vigla");
    put_uint32(&parameters, APPLICATION_CLIENT);
    put_string(&parameters, NULL); /* no gateway */
    put_string(&parameters, NULL); /* no discovery profile */
    put_uint32(&parameters, 0);    /* no URLs */

    put_string(&parameters, NULL); /* whichever server this is */
    put_string(&parameters, channel->url);
    put_string(&parameters, "Vigla"); /* the session's name */
    put_string(&parameters, nonce);
    put_string(&parameters, NULL); /* no certificate */
    put_double(&parameters, SESSION_TIMEOUT_MS);
    put_uint32(&parameters, 0); /* the channel limits the size of a reply */
    channel_ask(channel, SERVICE_CREATE_SESSION, &parameters);
}

/* Returns whether it is one without security. */
static bool take_endpoint(struct server_status *status, struct cursor *body)
{
    CLEANUP(application_done) struct application server = { 0 };
    CLEANUP(token_policy_done) struct token_policy unused = { 0 };
    cleanup_buffer struct buffer certificate = { 0 };

    skip_string(body); /* URL */
    take_application(body, &server);
    take_bytes(body, &certificate);
    bool is_open = take_uint32(body) == SECURITY_MODE_NONE;
    skip_string(body); /* security policy */
    take_token_policies(body, status->username != NULL, is_open ? &status->policy : &unused);
    skip_string(body);   /* transport */
    skip_bytes(body, 1); /* security level */

    if (!status->name)
        status->name = STEAL(server.name);
    if (status->certificate.length == 0)
        buffer_add_bytes(&status->certificate, buffer_text(&certificate), certificate.length);
    return is_open;
}

static int read_endpoints(struct server_status *status, struct cursor *body, struct error *err)
{
    bool has_open_endpoint = false;

    for (uint32_t count = take_count(body); count > 0 && !body->is_broken; count--)
        has_open_endpoint |= take_endpoint(status, body);
    if (body->is_broken)
        return channel_invalid(err);

    if (status->skips_session)
        return give_up(status, "no session was asked for");
    if (!has_open_endpoint)
        return give_up(status, "it offers only signed or encrypted sessions, which the agent does "
                               "not speak");
    if (!status->policy.id)
        return give_up(status, status->username ? "it offers no login by a user name and password"
                                                : "it asks for a login");

    ask_for_session(&status->channel);
    return 0;
}

static int read_session(struct server_status *status, struct cursor *body, struct error *err)
{
    cleanup_buffer struct buffer nonce = { 0 };
    cleanup_buffer struct buffer certificate = { 0 };
    cleanup_buffer struct buffer parameters = { 0 };
    cleanup_error struct error problem = { 0 };

    take_node_id(body); /* the session's id */
    struct cursor token = *body;
    take_node_id(body);
    size_t token_bytes = token.left - body->left;
    skip_bytes(body, 8); /* timeout */
    take_bytes(body, &nonce);
    take_bytes(body, &certificate);
    if (body->is_broken)
        return channel_invalid(err);

    buffer_add_bytes(&status->channel.session_token, token.at, token_bytes);
    struct identity identity = {
        .policy = &status->policy,
        .username = status->username,
        .password = status->password,
        .server_certificate = certificate.length > 0 ? &certificate : &status->certificate,
        .server_nonce = &nonce,
    };

    put_string(&parameters, NULL); /* no signature: its algorithm */
    put_string(&parameters, NULL); /* and its bytes */
    put_uint32(&parameters, 0);    /* no software certificates */
    put_uint32(&parameters, 0);    /* any locale */
    if (put_identity_token(&parameters, &identity, &problem) < 0)
        return give_up(status, problem.message);
    put_string(&parameters, NULL); /* no signature of the token either */
    put_string(&parameters, NULL);
    channel_ask(&status->channel, SERVICE_ACTIVATE_SESSION, &parameters);
    return 0;
}

static int ask_for_values(struct channel *channel)
{
    static const uint16_t nodes[] = { NODE_STATE, NODE_MANUFACTURER_NAME, NODE_PRODUCT_NAME };
    cleanup_buffer struct buffer parameters = { 0 };

    put_double(&parameters, 0); /* no cached value */
    put_uint32(&parameters, TIMESTAMPS_NEITHER);
    put_uint32(&parameters, ARRAY_LEN(nodes));
    for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
        put_node_id(&parameters, nodes[i]);
        put_uint32(&parameters, ATTRIBUTE_VALUE);
        put_string(&parameters, NULL); /* all of it */
        put_zeros(&parameters, 2);     /* in the usual encoding */
        put_string(&parameters, NULL);
    }
    channel_ask(channel, SERVICE_READ, &parameters);
    return 0;
}

static void take_variant(struct cursor *body, struct value *value)
{
    enum {
        TYPE_NULL = 0,
        TYPE_INT32 = 6,
        TYPE_UINT32 = 7,
        TYPE_STRING = 12,
        TYPE_LOCALIZED_TEXT = 21
    };
    uint32_t type = take_byte(body);

    value->has_number = type == TYPE_INT32 || type == TYPE_UINT32;
    if (value->has_number)
        value->number = take_uint32(body);
    else if (type == TYPE_STRING)
        value->text = take_string(body);
    else if (type == TYPE_LOCALIZED_TEXT)
        value->text = take_localized_text(body);
    else
        body->is_broken |= type != TYPE_NULL;
}

/* The caller owns its text. */
static struct value take_value(struct cursor *body)
{
    enum {
        HAS_VALUE = 0x01,
        HAS_STATUS = 0x02,
        HAS_TIMES = 0x0C,
        HAS_PICOSECONDS = 0x30
    };
    struct value value = { 0 };
    uint32_t parts = take_byte(body);

    if (parts & HAS_VALUE)
        take_variant(body, &value);
    if (parts & HAS_STATUS)
        value.status = take_uint32(body);
    skip_bytes(body, 8 * (size_t)__builtin_popcount(parts & HAS_TIMES));
    skip_bytes(body, 2 * (size_t)__builtin_popcount(parts & HAS_PICOSECONDS));
    return value;
}

static int read_values(struct server_status *status, struct cursor *body, struct error *err)
{
    uint32_t count = take_count(body);
    struct value state = take_value(body);

    free(state.text);
    if (body->is_broken || count == 0)
        return channel_invalid(err);
    if (state.status & OPCUA_STATUS_IS_BAD)
        return take_refusal(status, state.status);
    if (!state.has_number)
        return channel_invalid(err);

    /* An odd make or model does not spoil the state. */
    status->state = state.number;
    status->make = take_value(body).text;
    status->model = take_value(body).text;
    return conclude(status);
}

static int answered(struct channel *channel, uint32_t code, struct cursor *body, struct error *err)
{
    struct server_status *status = (struct server_status *)channel;

    if (channel->asked == SERVICE_CLOSE_SESSION) {
        channel_close(channel);
        return 0;
    }
    if (code & OPCUA_STATUS_IS_BAD)
        return take_refusal(status, code);

    switch (channel->asked) {
    case SERVICE_GET_ENDPOINTS:
        return read_endpoints(status, body, err);
    case SERVICE_CREATE_SESSION:
        return read_session(status, body, err);
    case SERVICE_ACTIVATE_SESSION:
        return ask_for_values(channel);
    default:
        return read_values(status, body, err);
    }
}

void server_status_init(struct server_status *status, const struct server_status_request *request)
{
    static const struct channel_user user = { ask_for_endpoints, answered };

    *status = (struct server_status){
        .username = xstrdup_or_null(request->username),
        .password = xstrdup_or_null(request->password),
        .skips_session = request->skips_session,
    };
    channel_init(&status->channel, &user, request->url, request->wall_ms);
}

void server_status_done(struct server_status *status)
{
    channel_done(&status->channel);
    token_policy_done(&status->policy);
    buffer_done(&status->certificate);
    free(status->name);
    free(status->obstacle);
    free(status->make);
    free(status->model);
    free(status->username);
    free(status->password);
}
