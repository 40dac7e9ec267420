#include "agent/protocols/opcua/status.h"

#include "common/base/memory.h"

/* The lower half holds flags. */
#define CODE_MASK 0xFFFF0000U

#define BAD_USER_ACCESS_DENIED 0x801F0000U
#define BAD_IDENTITY_TOKEN_INVALID 0x80200000U
#define BAD_IDENTITY_TOKEN_REJECTED 0x80210000U

static const struct status {
    uint32_t code;
    bool is_inconclusive;
    const char *meaning;
} statuses[] = {
    { 0x80080000, true, "BadEncodingLimitsExceeded" },
    { 0x800B0000, true, "BadServiceUnsupported" },
    { 0x800C0000, false, "BadShutdown" },
    { 0x800E0000, false, "BadServerHalted" },
    { 0x80130000, true, "BadSecurityChecksFailed" },
    { BAD_USER_ACCESS_DENIED, true, "BadUserAccessDenied" },
    { BAD_IDENTITY_TOKEN_INVALID, true, "BadIdentityTokenInvalid" },
    { BAD_IDENTITY_TOKEN_REJECTED, true, "BadIdentityTokenRejected" },
    { 0x80230000, true, "BadInvalidTimestamp; compare its clock with the node's" },
    { 0x80540000, true, "BadSecurityModeRejected; it must allow discovery without security" },
    { 0x80550000, true, "BadSecurityPolicyRejected; it must allow discovery without security" },
    { 0x80560000, true, "BadTooManySessions" },
    { 0x807D0000, true, "BadTcpServerTooBusy" },
    { 0x80800000, true, "BadTcpMessageTooLarge" },
    { 0x80810000, true, "BadTcpNotEnoughResources" },
    { 0x80830000, true, "BadTcpEndpointUrlInvalid; check the URL's host and path" },
    { 0x80B70000, true, "BadMaxConnectionsReached" },
    { 0x80B90000, true, "BadResponseTooLarge; the agent's limit is 1 MiB" },
    { 0x80EE0000, true, "BadServerTooBusy" },
};

static const struct status *find(uint32_t status)
{
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++) {
        if (statuses[i].code == (status & CODE_MASK))
            return &statuses[i];
    }
    return NULL;
}

char *opcua_status_describe(uint32_t status)
{
    const struct status *known = find(status);

    if (!known)
        return xasprintf("status 0x%08X", status);
    return xasprintf("status 0x%08X (%s)", status, known->meaning);
}

bool opcua_status_is_inconclusive(uint32_t status)
{
    const struct status *known = find(status);

    return known && known->is_inconclusive;
}

bool opcua_status_refuses_login(uint32_t status)
{
    uint32_t code = status & CODE_MASK;

    return code == BAD_USER_ACCESS_DENIED || code == BAD_IDENTITY_TOKEN_INVALID ||
           code == BAD_IDENTITY_TOKEN_REJECTED;
}
