/* The token by which an OPC UA session says who it is. No I/O. */
#pragma once

#include "agent/protocols/opcua/binary.h"
#include "common/base/error.h"

/* One way to log in that a server offers. Zeroed is none. */
struct token_policy {
    char *id;
    char *security; /* the URI of the policy that encrypts a password; empty for none */
};

void token_policy_done(struct token_policy *policy);

/* Reads an endpoint's list of them, and keeps in *best the safest that fits. */
void take_token_policies(struct cursor *cursor, bool has_login, struct token_policy *best);

struct identity {
    const struct token_policy *policy;
    const char *username; /* NULL for an anonymous session */
    const char *password;
    const struct buffer *server_certificate;
    const struct buffer *server_nonce;
};

int put_identity_token(struct buffer *out, const struct identity *identity, struct error *err);
