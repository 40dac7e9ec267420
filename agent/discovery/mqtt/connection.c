#include "agent/discovery/mqtt/connection.h"

#include <errno.h>
#include <event2/event.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/net/address.h"

#define DIAL_TIMEOUT_MS (3 * SECOND_MS)
#define GREETING_TIMEOUT_SECONDS 10
#define KEEPALIVE_SECONDS 15
#define UPKEEP_MS (5 * SECOND_MS)
#define MAX_MESSAGE_BYTES (1 << 20)

/* We write little, so a timer will do. During a TLS handshake the library always wants to write,
 * and an event for that would spin. */
#define WRITE_RETRY_MS 10

/* Unsubscribing from it does nothing, but is answered. */
#define UNUSED_TOPIC "vigla/unused"

struct mqtt_connection {
    struct event_base *loop;
    const struct mqtt_settings *settings;
    struct mqtt_trust *trust;
    struct mqtt_listener listener;
    struct strlist topics;

    struct dial *dial;
    char *address;
    int version;
    struct mosquitto *client;
    struct event *readable;
    struct timer *upkeep;
    struct timer *deadline;

    /* The library's callbacks only leave these behind, since they must not free the client. */
    bool is_connected;
    int refusal;
    char *failure;
};

static void close_client(struct mqtt_connection *connection)
{
    if (connection->readable)
        event_free(STEAL(connection->readable));
    mosquitto_destroy(STEAL(connection->client));
}

void mqtt_connection_free(struct mqtt_connection *connection)
{
    if (!connection)
        return;

    if (connection->is_connected && !connection->failure)
        mosquitto_disconnect(connection->client);
    close_client(connection);
    dial_cancel(connection->dial);
    timer_free(connection->upkeep);
    timer_free(connection->deadline);
    strlist_done(&connection->topics);
    free(connection->address);
    free(connection->failure);
    free(connection);
}

static bool is_refusal_of_login(int code)
{
    return code == CONNACK_REFUSED_BAD_USERNAME_PASSWORD ||
           code == CONNACK_REFUSED_NOT_AUTHORIZED || code == MQTT_RC_BAD_USERNAME_OR_PASSWORD ||
           code == MQTT_RC_NOT_AUTHORIZED;
}

static void end(struct mqtt_connection *connection, const char *cause)
{
    cleanup_free char *own = xstrdup(cause);

    text_replace(&connection->failure, own);
    connection->listener.ended(connection->listener.context, own,
                               is_refusal_of_login(connection->refusal));
}

static const char *describe_code(int code)
{
    return code < MQTT_RC_UNSPECIFIED ? mosquitto_connack_string(code)
                                      : mosquitto_reason_string(code);
}

static void on_connect(struct mosquitto *client, void *context, int code)
{
    struct mqtt_connection *connection = context;
    const struct strlist *topics = &connection->topics;

    connection->refusal = code;
    if (code != 0 || connection->is_connected)
        return;

    connection->is_connected = true;
    connection->listener.connected(connection->listener.context);
    mosquitto_subscribe_multiple(client, NULL, (int)topics->count, topics->items, 0, 0, NULL);
}

static void on_subscribe(struct mosquitto *client, void *context, int id, int count,
                         const int *granted)
{
    struct mqtt_connection *connection = context;

    for (size_t i = 0; i < (size_t)count && i < connection->topics.count; i++) {
        if (granted[i] >= MQTT_RC_UNSPECIFIED && !connection->failure)
            connection->failure = xasprintf("it refuses the subscription to %s: %s",
                                            connection->topics.items[i], describe_code(granted[i]));
    }
    if (connection->failure)
        return;

    timer_stop(connection->deadline);
    connection->listener.subscribed(connection->listener.context);
}

static void on_message(struct mosquitto *client, void *context,
                       const struct mosquitto_message *message)
{
    const struct mqtt_listener *listener = &((struct mqtt_connection *)context)->listener;
    struct mqtt_message heard = {
        message->topic,
        message->payload,
        (size_t)message->payloadlen,
        message->retain,
    };

    listener->heard(listener->context, &heard);
}

static void on_unsubscribe(struct mosquitto *client, void *context, int id)
{
    const struct mqtt_listener *listener = &((struct mqtt_connection *)context)->listener;

    listener->caught_up(listener->context);
}

/* The caller owns the result. */
static char *describe_failure(const struct mqtt_connection *connection, int result)
{
    if (is_refusal_of_login(connection->refusal))
        return xstrdup(connection->settings->username ? "it refuses the login"
                                                      : "it asks for a login");
    if (connection->refusal != 0)
        return xasprintf("it refuses the connection: %s", describe_code(connection->refusal));
    if (connection->trust && connection->trust->objection)
        return xasprintf("its TLS certificate is not trusted: %s", connection->trust->objection);
    if (connection->trust && !connection->is_connected)
        return xstrdup("the TLS handshake fails, or it closes the connection after that");
    if (result == MOSQ_ERR_KEEPALIVE)
        return xstrdup("it no longer answers");
    if (result == MOSQ_ERR_PROTOCOL || result == MOSQ_ERR_MALFORMED_PACKET ||
        result == MOSQ_ERR_MALFORMED_UTF8)
        return xstrdup("its reply is not valid MQTT");
    return xstrdup("it closed the connection");
}

/* A server that lacks MQTT 5 says so, or just hangs up. */
static bool may_lack_version(const struct mqtt_connection *connection)
{
    return connection->version == MQTT_PROTOCOL_V5 && !connection->is_connected &&
           (connection->refusal == 0 || connection->refusal == CONNACK_REFUSED_PROTOCOL_VERSION ||
            connection->refusal == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION);
}

static void open_client(struct mqtt_connection *connection, int version);

/* After each call into the library. It may free the connection. */
static void go_on(struct mqtt_connection *connection, int result)
{
    if (result == MOSQ_ERR_SUCCESS && mosquitto_socket(connection->client) < 0)
        result = MOSQ_ERR_CONN_LOST;

    if (connection->failure) {
        end(connection, connection->failure);
    } else if (result == MOSQ_ERR_SUCCESS) {
        timer_start_by(connection->upkeep,
                       mosquitto_want_write(connection->client) ? WRITE_RETRY_MS : UPKEEP_MS);
    } else if (may_lack_version(connection)) {
        close_client(connection);
        open_client(connection, MQTT_PROTOCOL_V311);
    } else {
        cleanup_free char *cause = describe_failure(connection, result);

        end(connection, cause);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct mqtt_connection *connection = context;
    char byte = 0;
    ssize_t waiting = recv(fd, &byte, 1, MSG_PEEK);

    /* During a TLS handshake the library takes a closed connection for a slow one. */
    if (waiting == 0 || (waiting < 0 && errno != EAGAIN)) {
        go_on(connection, MOSQ_ERR_CONN_LOST);
        return;
    }

    /* It reads one message at a time, and the socket does not tell of those that TLS holds. */
    int result = mosquitto_loop_read(connection->client, 1);
    while (result == MOSQ_ERR_SUCCESS && mosquitto_ssl_get(connection->client) &&
           SSL_pending(mosquitto_ssl_get(connection->client)) > 0)
        result = mosquitto_loop_read(connection->client, 1);
    go_on(connection, result);
}

static void keep_up(void *context)
{
    struct mqtt_connection *connection = context;
    int result = MOSQ_ERR_SUCCESS;

    if (mosquitto_want_write(connection->client))
        result = mosquitto_loop_write(connection->client, 1);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_loop_misc(connection->client);

    bool has_given_up = result == MOSQ_ERR_SUCCESS && mosquitto_socket(connection->client) < 0;
    go_on(connection, has_given_up ? MOSQ_ERR_KEEPALIVE : result);
}

/* Only the call that blocks takes properties. Without a host it stores them and goes no further. */
static void limit_messages(struct mosquitto *client)
{
    mosquitto_property *properties = NULL;

    mosquitto_property_add_int32(&properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, MAX_MESSAGE_BYTES);
    mosquitto_connect_bind_v5(client, NULL, 0, KEEPALIVE_SECONDS, NULL, properties);
    mosquitto_property_free_all(&properties);
}

static void set_up(struct mqtt_connection *connection, struct mosquitto *client)
{
    const struct mqtt_settings *settings = connection->settings;

    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, connection->version);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_connect_callback_set(client, on_connect);
    mosquitto_subscribe_callback_set(client, on_subscribe);
    mosquitto_message_callback_set(client, on_message);
    mosquitto_unsubscribe_callback_set(client, on_unsubscribe);

    if (connection->version == MQTT_PROTOCOL_V5)
        limit_messages(client);
    if (settings->username)
        mosquitto_username_pw_set(client, settings->username, settings->password);
    if (connection->trust) {
        connection->trust->objection = NULL;
        mosquitto_void_option(client, MOSQ_OPT_SSL_CTX, connection->trust->context);
        mosquitto_int_option(client, MOSQ_OPT_SSL_CTX_WITH_DEFAULTS, 0);
    }
}

static void open_client(struct mqtt_connection *connection, int version)
{
    cleanup_free char *uuid = random_uuid();
    cleanup_free char *id = xasprintf("vigla-%.13s", uuid);

    connection->version = version;
    connection->refusal = 0;
    connection->client = must_exist(mosquitto_new(id, true, connection));
    set_up(connection, connection->client);

    int result = mosquitto_connect_async(connection->client, connection->address,
                                         connection->settings->port, KEEPALIVE_SECONDS);
    if (result == MOSQ_ERR_ERRNO) {
        cleanup_free char *cause = errno_describe(errno);

        end(connection, cause);
        return;
    }

    int fd = mosquitto_socket(connection->client);
    if (result == MOSQ_ERR_SUCCESS && fd >= 0) {
        connection->readable = must_exist(
            event_new(connection->loop, fd, EV_READ | EV_PERSIST, on_readable, connection));
        event_add(connection->readable, NULL);
    }
    go_on(connection, result);
}

static void on_deadline(void *context)
{
    cleanup_free char *cause = xasprintf("it accepts a connection, but gives no answer within %ds",
                                         GREETING_TIMEOUT_SECONDS);

    end(context, cause);
}

/* The library would block to look a name up, and takes no socket. So it gets an address that has
 * just taken a connection. */
static void on_dialed(void *context, int fd, const struct net_failure *failure)
{
    struct mqtt_connection *connection = context;

    connection->dial = NULL;
    if (failure) {
        end(connection, failure->cause);
        return;
    }

    connection->address = address_of_peer(fd);
    close(fd);
    timer_start(connection->deadline, GREETING_TIMEOUT_SECONDS * SECOND_MS);
    open_client(connection, MQTT_PROTOCOL_V5);
}

struct mqtt_connection *mqtt_connection_new(struct dialer *dialer,
                                            const struct mqtt_settings *settings,
                                            struct mqtt_trust *trust,
                                            const struct mqtt_listener *listener)
{
    struct mqtt_connection *connection = NEW(struct mqtt_connection);
    struct dial_request request = {
        .host = settings->host,
        .port = settings->port,
        .timeout_ms = DIAL_TIMEOUT_MS,
        .done = on_dialed,
        .context = connection,
    };

    mosquitto_lib_init();
    *connection = (struct mqtt_connection){ dialer_loop(dialer), settings, trust, *listener };
    for (size_t i = 0; i < settings->topic_count; i++)
        strlist_add_once(&connection->topics, settings->topics[i].text);
    if (settings->bridge_topic)
        strlist_add_once(&connection->topics, settings->bridge_topic);

    connection->upkeep = timer_new(connection->loop, keep_up, connection);
    connection->deadline = timer_new(connection->loop, on_deadline, connection);
    connection->dial = dial_start(dialer, &request);
    return connection;
}

void mqtt_connection_catch_up(struct mqtt_connection *connection)
{
    mosquitto_unsubscribe(connection->client, NULL, UNUSED_TOPIC);
    timer_start(connection->upkeep, 0);
}
