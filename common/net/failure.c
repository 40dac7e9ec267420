#include "common/net/failure.h"

#include <errno.h>
#include <string.h>

#include "common/base/descriptors.h"
#include "common/base/memory.h"
#include "common/base/text.h"

bool errno_is_ours(int number)
{
    switch (number) {
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case EADDRNOTAVAIL: /* no local port is left */
    case EAFNOSUPPORT:
    case EACCES:
    case EPERM: /* this machine's firewall or security policy */
        return true;
    default:
        return false;
    }
}

static bool is_silence(const char *cause)
{
    return cause && (strstr(cause, strerror(EHOSTUNREACH)) || strstr(cause, "no answer within") ||
                     strstr(cause, "Timeout was reached"));
}

bool failure_causes_are_alike(const char *a, const char *b)
{
    if (!is_silence(a) || !is_silence(b))
        return text_equal(a, b);

    /* What comes before the error says where the silence is. */
    const char *error = strrchr(a, ':');
    size_t lead = error ? (size_t)(error - a) + 1 : 0;
    return strncmp(a, b, lead) == 0;
}

char *errno_describe(int number)
{
    if (number == EMFILE)
        return xasprintf("the agent has reached its limit of %zu open files", descriptor_limit());
    return xstrdup(strerror(number));
}
