#include "agent/discovery/mdns/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define CLASS_FLUSHES 0x8000
#define SRV_PORT_OFFSET 4
#define SRV_TARGET_OFFSET 6

void mdns_records_done(struct mdns_records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        free(records->items[i].name);
        free(records->items[i].target);
        strmap_done(&records->items[i].txt);
    }
    free(records->items);
    *records = (struct mdns_records){ 0 };
}

char *mdns_txt_key(const char *key)
{
    char *name = xstrdup(key);

    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return name;
}

bool mdns_name_split(const char *name, char **ret_first, char **ret_rest)
{
    uint8_t labels[NS_MAXCDNAME];
    struct buffer rest = { 0 };

    if (ns_name_pton(name, labels, sizeof labels) < 0 || labels[0] == 0)
        return false;

    for (const uint8_t *at = labels + labels[0] + 1; at[0] != 0; at += at[0] + 1) {
        cleanup_free char *label = text_from_bytes((const char *)at + 1, at[0]);

        buffer_separate(&rest, ".");
        buffer_add(&rest, label);
    }
    *ret_first = text_from_bytes((const char *)labels + 1, labels[0]);
    *ret_rest = buffer_take(&rest);
    return true;
}

static bool read_target(const ns_msg *message, const ns_rr *raw, size_t offset,
                        struct mdns_record *record)
{
    char name[NS_MAXDNAME];

    if (raw->rdlength <= offset)
        return false;

    int length = ns_name_uncompress(ns_msg_base(*message), ns_msg_end(*message),
                                    raw->rdata + offset, name, sizeof name);
    if (length < 0 || offset + (size_t)length > raw->rdlength)
        return false;

    record->target = xstrdup(name);
    return true;
}

/* Of two with one key the first counts, and a key may come without a value (RFC 6763, 6.4). */
static void add_txt(const char *bytes, size_t length, struct strmap *txt)
{
    const char *equals = memchr(bytes, '=', length);
    size_t key_length = equals ? (size_t)(equals - bytes) : length;
    cleanup_free char *given = xstrndup(bytes, key_length);
    cleanup_free char *key = mdns_txt_key(given);
    cleanup_free char *value =
        equals ? text_from_bytes(equals + 1, length - key_length - 1) : xstrdup("");

    if (key[0] != '\0' && !strmap_get(txt, key))
        strmap_set(txt, key, value);
}

static bool read_txt(const ns_rr *raw, struct strmap *txt)
{
    for (size_t at = 0; at < raw->rdlength; at += raw->rdata[at] + (size_t)1) {
        if (at + raw->rdata[at] >= raw->rdlength)
            return false;
        add_txt((const char *)raw->rdata + at + 1, raw->rdata[at], txt);
    }
    return true;
}

static bool read_address(const ns_rr *raw, size_t length, struct in6_addr *address)
{
    if (raw->rdlength != length)
        return false;

    address->s6_addr16[5] = UINT16_MAX;
    memcpy(address->s6_addr + sizeof *address - length, raw->rdata, length);
    return true;
}

static bool read_data(const ns_msg *message, const ns_rr *raw, struct mdns_record *record)
{
    switch (record->type) {
    case ns_t_ptr:
        return read_target(message, raw, 0, record);
    case ns_t_srv:
        if (!read_target(message, raw, SRV_TARGET_OFFSET, record))
            return false;
        record->port = (uint16_t)ns_get16(raw->rdata + SRV_PORT_OFFSET);
        return true;
    case ns_t_txt:
        return read_txt(raw, &record->txt);
    default:
        return read_address(raw, record->type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ,
                            &record->address);
    }
}

/* NULL for a type that is of no use here. */
static const char *type_name(const ns_rr *raw)
{
    static const char *const names[] = {
        [ns_t_a] = "A",       [ns_t_ptr] = "PTR", [ns_t_txt] = "TXT",
        [ns_t_aaaa] = "AAAA", [ns_t_srv] = "SRV",
    };
    bool is_of_internet = (raw->rr_class & ~CLASS_FLUSHES) == ns_c_in;

    return is_of_internet && raw->type < ARRAY_LEN(names) ? names[raw->type] : NULL;
}

static int read_section(ns_msg *message, ns_sect section, struct mdns_records *records,
                        struct error *err)
{
    for (int i = 0; i < ns_msg_count(*message, section); i++) {
        ns_rr raw;

        if (ns_parserr(message, section, i, &raw) < 0)
            return error_set(err, "its answer has a malformed name");
        if (!type_name(&raw))
            continue;

        struct mdns_record *record = ARRAY_APPEND(records->items, records->count);
        record->type = raw.type;
        record->name = text_lower_cased(raw.name);
        record->ttl_ms = raw.ttl * SECOND_MS;
        record->flushes = raw.rr_class & CLASS_FLUSHES;
        if (!read_data(message, &raw, record))
            return error_set(err, "its answer has a malformed %s record", type_name(&raw));
    }
    return 0;
}

int mdns_records_parse(const uint8_t *packet, size_t length, struct mdns_records *ret,
                       struct error *err)
{
    ns_msg message;

    if (length > MDNS_MAX_PACKET_BYTES)
        return error_set(err, "its answer passes the limit of %d bytes", MDNS_MAX_PACKET_BYTES);
    if (ns_initparse(packet, (int)length, &message) < 0)
        return error_set(err, "its answer is not a valid DNS message");

    if (!ns_msg_getflag(message, ns_f_qr) || ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
        ns_msg_getflag(message, ns_f_rcode) != ns_r_noerror)
        return 0;
    if (read_section(&message, ns_s_an, ret, err) < 0)
        return -1;
    return read_section(&message, ns_s_ar, ret, err);
}
