/* The SOAP that is sent to cameras and read from them. No I/O. The caller owns every result. */
#pragma once

#include "agent/discovery/onvif/credentials.h"
#include "agent/discovery/onvif/xml.h"

#define NONCE_BYTES 16

/* A device must have every type of a Probe, so each needs a Probe of its own. */
enum probe_type {
    PROBE_FOR_TRANSMITTER, /* of ONVIF 1 and Profile S */
    PROBE_FOR_DEVICE,      /* the only one that the core specification requires */
};

struct probe_match {
    char *uuid; /* NULL if it gives no endpoint address */
    struct strlist urls;
    struct strlist scopes;
    bool claims_onvif; /* by a type or a scope; printers and PCs answer Probes too */
};

void probe_match_done(struct probe_match *match);

char *soap_probe(enum probe_type type, const char *message_uuid);

/* Calls `found` for each match in a reply, and returns how many there were. */
size_t soap_read_probe_matches(const struct xml *reply,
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

/* Whether it is an answer to GetSystemDateAndTime, even one without a time. */
bool soap_is_time(const struct xml *reply);

/* A Fault's most exact code, such as NotAuthorized. NULL if the reply is NULL or no Fault. */
char *soap_read_fault(const struct xml *reply);
