/* One subscription at an MQTT server: libmosquitto on the event loop. It never publishes. */
#pragma once

#include "agent/discovery/mqtt/publishers.h"
#include "agent/discovery/mqtt/trust.h"

struct mqtt_connection;

/* None is called from inside a function below. Only `ended` may free the connection, and must. */
struct mqtt_listener {
    void (*connected)(void *context);
    void (*subscribed)(void *context);
    void (*heard)(void *context, const struct mqtt_message *message);
    void (*caught_up)(void *context);
    void (*ended)(void *context, const char *cause, bool is_login_refused);
    void *context;
};

/* It borrows the settings, and the trust, which is NULL without TLS. */
struct mqtt_connection *mqtt_connection_new(struct dialer *dialer,
                                            const struct mqtt_settings *settings,
                                            struct mqtt_trust *trust,
                                            const struct mqtt_listener *listener);
void mqtt_connection_free(struct mqtt_connection *connection);

/* Leads to `caught_up` once all that the server has sent so far has been heard. A server that is
 * away never gets that far, so its silence is not taken for that of the publishers. */
void mqtt_connection_catch_up(struct mqtt_connection *connection);
