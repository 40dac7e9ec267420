#include "agent/discovery/onvif/addresses.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/discovery/spelling.h"
#include "common/base/text.h"

#define LOOPBACK "127.0.0.0/8"

/* Higher is better. */
enum rank {
    RANK_UNUSABLE,
    RANK_LEFT_OVER, /* a manual address while DHCP is on, or the reverse */
    RANK_IN_USE,
    RANK_REACHED,
};

struct choice {
    char *ip;
    enum rank rank;
};

void addresses_done(struct addresses *addresses)
{
    free(addresses->ip);
    free(addresses->mac);
    *addresses = (struct addresses){ 0 };
}

/* Only a child counts: an interface and each of its protocols have an Enabled. */
static bool is_off(const struct xml *element, const char *flag)
{
    for (const struct xml *child = element ? element->children : NULL; child; child = child->next) {
        if (!text_equal(child->name, flag))
            continue;

        cleanup_free char *value = xml_text_of(child, flag);
        return value && (strcasecmp(value, "false") == 0 || text_equal(value, "0"));
    }
    return false;
}

static bool lists_address(const struct xml *element, const char *address)
{
    if (text_equal(element->name, "Address"))
        return ip_equal(buffer_text(&element->text), address);

    for (const struct xml *child = element->children; child; child = child->next) {
        if (lists_address(child, address))
            return true;
    }
    return false;
}

static enum rank rank_of(const struct xml *entry, const char *ip, const char *reached_at)
{
    const struct xml *configuration = entry->parent;

    if (ip_equal(ip, reached_at))
        return RANK_REACHED;
    if (!ip_is_in(ip, "1.0.0.0-223.255.255.255") || ip_is_in(ip, "169.254.0.0/16") ||
        (ip_is_in(ip, LOOPBACK) && !ip_is_in(reached_at, LOOPBACK)))
        return RANK_UNUSABLE;

    bool uses_dhcp = xml_find(configuration, "DHCP") && !is_off(configuration, "DHCP");
    return text_equal(entry->name, "FromDHCP") == uses_dhcp ? RANK_IN_USE : RANK_LEFT_OVER;
}

static void choose_below(const struct xml *element, const char *reached_at, struct choice *best)
{
    for (const struct xml *child = element ? element->children : NULL; child; child = child->next) {
        if (!text_equal(child->name, "Address")) {
            choose_below(child, reached_at, best);
            continue;
        }

        cleanup_free char *ip = xml_text_of(child, "Address");
        enum rank rank = rank_of(element, ip, reached_at);
        if (rank > best->rank) {
            free(best->ip);
            *best = (struct choice){ STEAL(ip), rank };
        }
    }
}

/* Each fact outweighs all that follow it. */
static unsigned merit_of(const struct xml *interface, const char *reached_at)
{
    const struct xml *ipv4 = xml_find(interface, "IPv4");
    struct choice choice = { 0 };

    choose_below(ipv4, reached_at, &choice);
    free(choice.ip);

    unsigned merit = lists_address(interface, reached_at) ? 1 : 0;
    merit = 2 * merit + (is_off(interface, "Enabled") ? 0 : 1);
    merit = 2 * merit + (is_off(ipv4, "Enabled") ? 0 : 1);
    return (RANK_REACHED + 1) * merit + choice.rank;
}

struct addresses addresses_in_use(const struct xml *reply, const char *reached_at)
{
    const struct xml *best = NULL;
    unsigned best_merit = 0;
    struct choice choice = { 0 };

    for (const struct xml *interface = xml_find(reply, "NetworkInterfaces"); interface;
         interface = interface->next) {
        unsigned merit = merit_of(interface, reached_at);

        if (text_equal(interface->name, "NetworkInterfaces") && (!best || merit > best_merit)) {
            best = interface;
            best_merit = merit;
        }
    }

    choose_below(xml_find(best, "IPv4"), reached_at, &choice);
    if (best && !choice.ip && ip_is_in(reached_at, "0.0.0.0/0"))
        choice.ip = xstrdup(reached_at);
    return (struct addresses){ choice.ip, xml_text_of(best ? best : reply, "HwAddress") };
}

struct addresses addresses_listed_first(const struct xml *reply)
{
    struct addresses first = { .mac = xml_text_of(reply, "HwAddress") };

    for (const struct xml *interface = xml_find(reply, "NetworkInterfaces"); interface && !first.ip;
         interface = interface->next)
        first.ip = xml_text_of(xml_find(interface, "IPv4"), "Address");
    return first;
}
