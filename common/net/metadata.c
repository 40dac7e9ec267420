#include "common/net/metadata.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/base/memory.h"

static const char *const ipv4_services[] = {
    "169.254.169.254", /* most providers */
    "169.254.170.2",   /* AWS: ECS */
    "169.254.170.23",  /* AWS: EKS */
    "168.63.129.16",   /* Azure */
    "100.100.100.200", /* Alibaba */
    "192.0.0.192",     /* Oracle */
    "169.254.0.23",    /* Tencent */
    "169.254.42.42",   /* Scaleway */
};

static const char *const ipv6_services[] = {
    "fd00:ec2::254",      /* AWS */
    "fd00:ec2::23",       /* AWS: EKS */
    "fd20:ce::254",       /* Google */
    "fd00:c1::a9fe:a9fe", /* Oracle */
    "fe80::a9fe:a9fe",    /* OpenStack */
    "fd00:42::42",        /* Scaleway */
};

/* Each is followed by the four bytes of an IPv4 address, and leads there. */
static const char *const ipv4_in_ipv6[] = { "::ffff:0:0", "64:ff9b::", "::" };

static bool starts_like_any(const void *bytes, size_t length, int family, const char *const *texts,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct in6_addr parsed = { 0 };

        if (inet_pton(family, texts[i], &parsed) == 1 && memcmp(&parsed, bytes, length) == 0)
            return true;
    }
    return false;
}

static bool is_ipv4_service(const void *bytes)
{
    return starts_like_any(bytes, 4, AF_INET, ipv4_services, ARRAY_LEN(ipv4_services));
}

bool address_is_cloud_metadata(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return is_ipv4_service(&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family != AF_INET6)
        return false;

    const uint8_t *bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
    if (starts_like_any(bytes, 12, AF_INET6, ipv4_in_ipv6, ARRAY_LEN(ipv4_in_ipv6)))
        return is_ipv4_service(bytes + 12);
    return starts_like_any(bytes, 16, AF_INET6, ipv6_services, ARRAY_LEN(ipv6_services));
}
