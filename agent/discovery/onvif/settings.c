#include "agent/discovery/onvif/settings.h"

#include "agent/discovery/details.h"
#include "common/base/clock.h"

#define MAX_LISTEN_SECONDS 3600
#define MAX_CALL_SECONDS 60
#define MAX_UNICAST_ADDRESSES 256

int onvif_settings_read(const struct json *details, struct onvif_settings *ret,
                        struct strlist *notes, struct error *err)
{
    static const char *const keys[] = {
        "ipAddresses",
        "macAddresses",
        "scopes",
        "uuids",
        "discoveryTimeoutSeconds",
        "callTimeoutSeconds",
        "replyPort",
        "unicastAddresses",
        "insecureSkipTLSVerify",
        NULL,
    };
    int64_t listen_seconds = 1;
    int64_t call_seconds = 3;
    int64_t port = 0;

    if (filter_read(details, "ipAddresses", FILTER_IP_ADDRESS, &ret->ip_addresses, notes, err) <
            0 ||
        filter_read(details, "macAddresses", FILTER_MAC_ADDRESS, &ret->mac_addresses, notes, err) <
            0 ||
        filter_read(details, "scopes", FILTER_SCOPE, &ret->scopes, notes, err) < 0 ||
        filter_read(details, "uuids", FILTER_UUID, &ret->uuids, notes, err) < 0)
        return -1;

    if (details_number(details, "discoveryTimeoutSeconds", MAX_LISTEN_SECONDS, &listen_seconds,
                       err) < 0 ||
        details_number(details, "callTimeoutSeconds", MAX_CALL_SECONDS, &call_seconds, err) < 0 ||
        details_number(details, "replyPort", UINT16_MAX, &port, err) < 0 ||
        details_boolean(details, "insecureSkipTLSVerify", &ret->skips_tls_verification, err) < 0)
        return -1;

    if (json_get(details, "unicastAddresses") &&
        host_ranges_read(details, "unicastAddresses", MAX_UNICAST_ADDRESSES, &ret->unicast, err) <
            0)
        return -1;

    details_note_unknown_keys(details, keys, notes);
    ret->listen_ms = listen_seconds * SECOND_MS;
    ret->call_timeout_ms = call_seconds * SECOND_MS;
    ret->reply_port = (uint16_t)port;
    return 0;
}

void onvif_settings_done(struct onvif_settings *settings)
{
    filter_done(&settings->ip_addresses);
    filter_done(&settings->mac_addresses);
    filter_done(&settings->scopes);
    filter_done(&settings->uuids);
    host_ranges_done(&settings->unicast);
}

struct verdict verdict_on_match(const struct onvif_settings *settings,
                                const struct probe_match *match)
{
    if (!filter_admits_any(&settings->scopes, &match->scopes))
        return (struct verdict){ "scopes" };
    if (!filter_admits(&settings->uuids, match->uuid))
        return (struct verdict){ "uuids" };
    return (struct verdict){ 0 };
}

static struct verdict judge(const struct filter *filter, const char *key, bool is_listed,
                            const char *own_address)
{
    if (!is_listed && !own_address && filter_has_items(filter))
        return (struct verdict){ key, .is_undecided = true };
    return (struct verdict){ is_listed == filter->includes ? NULL : key };
}

struct verdict verdict_on_addresses(const struct onvif_settings *settings, const char *reached_at,
                                    const struct addresses *in_use,
                                    const struct addresses *listed_first)
{
    const struct filter *ips = &settings->ip_addresses;
    const struct filter *macs = &settings->mac_addresses;

    /* A Configuration for Akri names a camera by the addresses that it lists first. */
    bool is_ip_listed = filter_lists(ips, reached_at) || filter_lists(ips, in_use->ip) ||
                        filter_names(ips, listed_first->ip);
    bool is_mac_listed = filter_lists(macs, in_use->mac) || filter_lists(macs, listed_first->mac);

    struct verdict by_ip = judge(ips, "ipAddresses", is_ip_listed, in_use->ip);
    struct verdict by_mac = judge(macs, "macAddresses", is_mac_listed, in_use->mac);

    /* A certain no outweighs a doubt. */
    return by_mac.filter && (!by_ip.filter || by_ip.is_undecided) ? by_mac : by_ip;
}
