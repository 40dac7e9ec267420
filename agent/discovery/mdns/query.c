#include "agent/discovery/mdns/query.h"

#include <resolv.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

#define FLAGS_OFFSET 2
#define QUESTIONS_OFFSET 4
#define ANSWERS_OFFSET 6
#define FLAG_MORE_ANSWERS_FOLLOW 0x0200

static void send_datagram(struct mdns_query *query, unsigned flags)
{
    if (query->questions + query->answers > 0) {
        ns_put16(flags, query->bytes + FLAGS_OFFSET);
        ns_put16(query->questions, query->bytes + QUESTIONS_OFFSET);
        ns_put16(query->answers, query->bytes + ANSWERS_OFFSET);
        query->send(query->context, query->bytes, query->length);
    }
    *query = (struct mdns_query){ query->send, query->context };
}

/* A name takes at most two bytes more than its text. */
static void make_room(struct mdns_query *query, size_t text_bytes, unsigned flags)
{
    size_t most = text_bytes + 4 + NS_RRFIXEDSZ;

    if (query->length + most > sizeof query->bytes)
        send_datagram(query, flags);
    if (query->length == 0) {
        query->length = NS_HFIXEDSZ;
        query->names[0] = query->bytes;
    }
}

static bool add_name(struct mdns_query *query, const char *name)
{
    int length =
        ns_name_compress(name, query->bytes + query->length, sizeof query->bytes - query->length,
                         query->names, query->names + ARRAY_LEN(query->names));

    query->length += length > 0 ? (size_t)length : 0;
    return length > 0;
}

static void add_number(struct mdns_query *query, unsigned number)
{
    ns_put16(number, query->bytes + query->length);
    query->length += NS_INT16SZ;
}

void mdns_query_ask(struct mdns_query *query, const char *name, ns_type type)
{
    make_room(query, strlen(name), 0);
    if (!add_name(query, name))
        return;

    add_number(query, type);
    add_number(query, ns_c_in);
    query->questions++;
}

void mdns_query_know(struct mdns_query *query, const char *name, const char *target, int64_t ttl_ms)
{
    uint32_t seconds = (uint32_t)(ttl_ms / SECOND_MS);

    make_room(query, strlen(name) + strlen(target), FLAG_MORE_ANSWERS_FOLLOW);
    if (!add_name(query, name))
        return;

    add_number(query, ns_t_ptr);
    add_number(query, ns_c_in);
    add_number(query, seconds >> 16);
    add_number(query, seconds & UINT16_MAX);
    add_number(query, 0);

    size_t start = query->length;
    add_name(query, target);
    ns_put16((unsigned)(query->length - start), query->bytes + start - NS_INT16SZ);
    query->answers++;
}

void mdns_query_flush(struct mdns_query *query)
{
    send_datagram(query, 0);
}
