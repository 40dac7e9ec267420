/* The TLS settings for an MQTT server. libmosquitto's own take only files, and would check the
 * certificate against the address that we give it in place of the name. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/error.h"

struct mqtt_trust {
    SSL_CTX *context;
    const char *host;
    const char *objection; /* to the last certificate, or NULL */
};

/* authorities is PEM, or NULL for the machine's. It borrows host. *ret must not move, and needs
 * mqtt_trust_done even on failure. */
int mqtt_trust_init(struct mqtt_trust *ret, const char *host, const char *authorities,
                    struct error *err);
void mqtt_trust_done(struct mqtt_trust *trust);
