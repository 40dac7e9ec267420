#include "common/kube/dns_name.h"

#include <string.h>

static bool is_word(const char *start, size_t length)
{
    return length > 0 && strspn(start, "abcdefghijklmnopqrstuvwxyz0123456789-") == length &&
           start[0] != '-' && start[length - 1] != '-';
}

bool is_dns_label(const char *name)
{
    return strlen(name) <= MAX_DNS_LABEL && is_word(name, strlen(name));
}

bool is_dns_subdomain(const char *name)
{
    if (strlen(name) > MAX_DNS_SUBDOMAIN)
        return false;

    for (;;) {
        size_t length = strcspn(name, ".");

        if (!is_word(name, length))
            return false;
        if (name[length] == '\0')
            return true;
        name += length + 1;
    }
}
