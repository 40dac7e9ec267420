/* The records of an mDNS response that DNS-SD uses, read by libresolv. No I/O.
 * Names are as in a zone file, with escapes: Front\032Door._http._tcp.local */
#pragma once

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/strmap.h"

#define MDNS_MAX_PACKET_BYTES 9000

struct mdns_record {
    ns_type type;   /* PTR, SRV, TXT, A or AAAA */
    char *name;     /* in lower case */
    int64_t ttl_ms; /* 0 is a goodbye */
    bool flushes;   /* it replaces earlier ones of its name and type */

    char *target; /* of PTR and SRV */
    uint16_t port;
    struct in6_addr address; /* IPv4 is mapped */
    struct strmap txt;       /* by mdns_txt_key */
};

/* Zeroed is empty. */
struct mdns_records {
    struct mdns_record *items;
    size_t count;
};

/* A query has none. *ret needs mdns_records_done even on failure. */
int mdns_records_parse(const uint8_t *packet, size_t length, struct mdns_records *ret,
                       struct error *err);
void mdns_records_done(struct mdns_records *records);

/* The caller owns each result. */

/* As in a variable's name: in upper case, with _ for all but letters and digits. */
char *mdns_txt_key(const char *key);

/* Splits a name into its first label and the others, each as plain text. False for the root. */
bool mdns_name_split(const char *name, char **ret_first, char **ret_rest);
