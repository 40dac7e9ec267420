/* The SOAP that is sent to cameras and read from them. No I/O. The caller owns every result. */
#pragma once

#include "agent/discovery/onvif/credentials.h"
#include "agent/discovery/onvif/xml.h"

#define NONCE_BYTES 16

struct probe_match {
    char *uuid;
    struct strlist urls;
    struct strlist scopes;
};

void probe_match_done(struct probe_match *match);

/* WS-Discovery's Probe for cameras. */
char *soap_probe(const char *message_uuid);

/* Calls `found` for each match in a reply that has an address. */
void soap_read_probe_matches(const struct xml *reply,
                             void (*found)(void *context, const struct probe_match *match),
                             void *context);

/* A call without arguments to the device service. security_header may be NULL. */
char *soap_call(const char *operation, const char *security_header);
char *soap_content_type(const char *operation);

/* A WS-Security UsernameToken with a password digest. */
char *soap_security_header(struct login login, const unsigned char nonce[NONCE_BYTES],
                           int64_t created_ms);

/* From GetSystemDateAndTime; 0 if it gives no time in UTC. */
int64_t soap_read_time(const struct xml *reply);

/* From GetNetworkInterfaces. Each is NULL if the reply has none. */
char *soap_read_ip_address(const struct xml *reply);
char *soap_read_mac_address(const struct xml *reply);
