#include "agent/discovery/opcua/own_hosts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/base/text.h"
#include "common/net/failure.h"

static void add_address(const struct sockaddr *address, struct strlist *hosts)
{
    char text[INET6_ADDRSTRLEN] = "";

    if (address->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text, sizeof text);
    else if (address->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text, sizeof text);
    if (text[0])
        strlist_add(hosts, text);
}

int own_hosts_read(struct strlist *ret, struct error *err)
{
    struct ifaddrs *interfaces = NULL;
    struct utsname machine = { 0 };

    if (getifaddrs(&interfaces) < 0) {
        cleanup_free char *why = errno_describe(errno);
        return error_set(err, "list the node's addresses: %s", why);
    }
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        if (each->ifa_addr)
            add_address(each->ifa_addr, ret);
    }
    freeifaddrs(interfaces);

    uname(&machine);
    cleanup_free char *name = text_lower_cased(machine.nodename);
    name[strcspn(name, ".")] = '\0';
    strlist_add(ret, name);
    return 0;
}
