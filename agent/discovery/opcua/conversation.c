#include "agent/discovery/opcua/conversation.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/opcua/binary.h"
#include "agent/discovery/opcua/status.h"
#include "common/base/text.h"

#define HEADER_BYTES 8
#define CHUNK_START_BYTES 16 /* channel, token, sequence number, request id */
#define CHUNK_BYTES 65535
#define MAX_REPLY_BYTES ((size_t)1 << 20)
#define CHANNEL_LIFETIME_MS 60000
#define SECURITY_MODE_NONE 1
#define STATUS_IS_BAD 0x80000000U

/* The ids of the binary encodings. */
enum {
    SERVICE_FAULT = 397,
    FIND_SERVERS_REQUEST = 422,
    FIND_SERVERS_RESPONSE = 425,
    OPEN_CHANNEL_REQUEST = 446,
    OPEN_CHANNEL_RESPONSE = 449,
    CLOSE_CHANNEL_REQUEST = 452,
};

static void send_message(struct conversation *conversation, const char *kind,
                         const struct buffer *body)
{
    buffer_printf(&conversation->to_send, "%sF", kind);
    put_uint32(&conversation->to_send, (uint32_t)(HEADER_BYTES + body->length));
    buffer_add_bytes(&conversation->to_send, body->data, body->length);
}

static void put_request_start(struct conversation *conversation, struct buffer *body, uint16_t type)
{
    uint32_t number = ++conversation->sequence;

    put_uint32(body, number); /* sequence number */
    put_uint32(body, number); /* request id */
    put_node_id(body, type);

    put_zeros(body, 2); /* no session */
    put_date_time(body, conversation->wall_ms);
    put_uint32(body, number); /* request handle */
    put_uint32(body, 0);      /* no diagnostics */
    put_string(body, NULL);   /* no audit entry */
    put_uint32(body, 0);      /* no timeout hint */
    put_zeros(body, 3);       /* no additional header */
}

static void send_hello(struct conversation *conversation)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, 0); /* protocol version */
    put_uint32(&body, CHUNK_BYTES);
    put_uint32(&body, CHUNK_BYTES);
    put_uint32(&body, MAX_REPLY_BYTES);
    put_uint32(&body, 0); /* any number of chunks */
    put_string(&body, conversation->url);
    send_message(conversation, "HEL", &body);
}

static void send_open_channel(struct conversation *conversation)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, 0); /* no channel yet */
    put_string(&body, "http://opcfoundation.org/UA/SecurityPolicy#None");
    put_string(&body, NULL); /* no certificate */
    put_string(&body, NULL); /* no thumbprint */
    put_request_start(conversation, &body, OPEN_CHANNEL_REQUEST);
    put_uint32(&body, 0); /* protocol version */
    put_uint32(&body, 0); /* issue, not renew */
    put_uint32(&body, SECURITY_MODE_NONE);
    put_string(&body, ""); /* nonce */
    put_uint32(&body, CHANNEL_LIFETIME_MS);
    send_message(conversation, "OPN", &body);
}

static void send_on_channel(struct conversation *conversation, uint16_t type)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, conversation->channel);
    put_uint32(&body, conversation->token);
    put_request_start(conversation, &body, type);
    if (type == FIND_SERVERS_REQUEST) {
        put_string(&body, conversation->withholds_url ? NULL : conversation->url);
        put_uint32(&body, 0); /* any locale */
        put_uint32(&body, 0); /* any server */
    }
    send_message(conversation, type == FIND_SERVERS_REQUEST ? "MSG" : "CLO", &body);
}

static int refused(struct conversation *conversation, uint32_t status, struct error *err)
{
    cleanup_free char *description = opcua_status_describe(status);

    conversation->is_inconclusive = opcua_status_is_inconclusive(status);
    return error_set(err, "it refuses, with %s", description);
}

static int take_response_start(struct conversation *conversation, struct cursor *cursor,
                               uint32_t expected_type, struct error *err)
{
    uint32_t type = take_node_id(cursor);

    skip_bytes(cursor, 12); /* timestamp, request handle */
    uint32_t status = take_uint32(cursor);
    skip_diagnostic_info(cursor);
    for (uint32_t strings = take_count(cursor); strings > 0; strings--)
        skip_string(cursor);
    skip_extension_object(cursor);

    if (!cursor->is_broken && (type == SERVICE_FAULT || (status & STATUS_IS_BAD)))
        return refused(conversation, status, err);
    cursor->is_broken |= type != expected_type;
    return 0;
}

static int read_channel(struct conversation *conversation, struct cursor *cursor, struct error *err)
{
    skip_bytes(cursor, 4); /* channel */
    for (int i = 0; i < 3; i++)
        skip_string(cursor); /* policy, certificate, thumbprint */
    skip_bytes(cursor, 8);   /* sequence number, request id */
    if (take_response_start(conversation, cursor, OPEN_CHANNEL_RESPONSE, err) < 0)
        return -1;

    skip_bytes(cursor, 4); /* protocol version */
    conversation->channel = take_uint32(cursor);
    conversation->token = take_uint32(cursor);
    conversation->stage = AWAITS_SERVERS;
    send_on_channel(conversation, FIND_SERVERS_REQUEST);
    return 0;
}

static void take_application(struct cursor *cursor, struct application *application)
{
    application->uri = take_string(cursor);
    skip_string(cursor); /* product URI */
    application->name = take_localized_text(cursor);
    application->type = take_uint32(cursor);
    skip_string(cursor); /* gateway */
    skip_string(cursor); /* discovery profile */

    for (uint32_t urls = take_count(cursor); urls > 0 && !cursor->is_broken; urls--) {
        cleanup_free char *url = take_string(cursor);
        strlist_add(&application->discovery_urls, url);
    }
}

static void forget_reply(struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->application_count; i++) {
        free(conversation->applications[i].uri);
        free(conversation->applications[i].name);
        strlist_done(&conversation->applications[i].discovery_urls);
    }
    free(STEAL(conversation->applications));
    conversation->application_count = 0;
    buffer_done(&conversation->reply);
}

/* open62541 gives the URL that it was asked at to every server that it lists. */
static bool gives_all_our_url(const struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->application_count; i++) {
        const struct strlist *urls = &conversation->applications[i].discovery_urls;

        if (urls->count != 1 || !text_equal(urls->items[0], conversation->url))
            return false;
    }
    return conversation->application_count > 1;
}

static int read_servers_chunk(struct conversation *conversation, struct cursor *chunk,
                              bool is_final, struct error *err)
{
    skip_bytes(chunk, CHUNK_START_BYTES);
    buffer_add_bytes(&conversation->reply, chunk->at, chunk->left);
    if (!is_final)
        return 0;

    struct cursor cursor = { (const uint8_t *)conversation->reply.data,
                             conversation->reply.length };
    if (take_response_start(conversation, &cursor, FIND_SERVERS_RESPONSE, err) < 0)
        return -1;
    for (uint32_t servers = take_count(&cursor); servers > 0 && !cursor.is_broken; servers--)
        take_application(&cursor,
                         ARRAY_APPEND(conversation->applications, conversation->application_count));

    chunk->is_broken |= cursor.is_broken;
    if (!conversation->withholds_url && gives_all_our_url(conversation)) {
        conversation->withholds_url = true;
        forget_reply(conversation);
        send_on_channel(conversation, FIND_SERVERS_REQUEST);
        return 0;
    }

    conversation->is_finished = !chunk->is_broken;
    send_on_channel(conversation, CLOSE_CHANNEL_REQUEST);
    return 0;
}

static int read_message(struct conversation *conversation, const char *header, struct cursor *body,
                        struct error *err)
{
    int result = 0;
    bool is_abort = memcmp(header, "MSGA", 4) == 0;

    if (is_abort)
        skip_bytes(body, CHUNK_START_BYTES);
    if (is_abort || memcmp(header, "ERR", 3) == 0)
        return refused(conversation, take_uint32(body), err);

    if (conversation->stage == AWAITS_ACKNOWLEDGE && memcmp(header, "ACKF", 4) == 0) {
        conversation->stage = AWAITS_CHANNEL;
        send_open_channel(conversation);
    } else if (conversation->stage == AWAITS_CHANNEL && memcmp(header, "OPNF", 4) == 0) {
        result = read_channel(conversation, body, err);
    } else if (conversation->stage == AWAITS_SERVERS &&
               (memcmp(header, "MSGF", 4) == 0 || memcmp(header, "MSGC", 4) == 0)) {
        result = read_servers_chunk(conversation, body, header[3] == 'F', err);
    } else {
        body->is_broken = true;
    }
    return result == 0 && body->is_broken ? error_set(err, "its reply is not valid OPC UA")
                                          : result;
}

static int too_long(struct conversation *conversation, struct error *err)
{
    conversation->is_inconclusive = true;
    return error_set(err, "its reply passes the agent's limit of 1 MiB");
}

int conversation_feed(struct conversation *conversation, const void *bytes, size_t length,
                      struct error *err)
{
    struct buffer *received = &conversation->received;

    conversation->total_bytes += length;
    if (conversation->total_bytes > MAX_REPLY_BYTES)
        return too_long(conversation, err);
    buffer_add_bytes(received, bytes, length);

    while (!conversation->is_finished && received->length >= HEADER_BYTES) {
        size_t size = take_uint32(&(struct cursor){ (const uint8_t *)received->data + 4, 4 });

        if (size > MAX_REPLY_BYTES && conversation->stage == AWAITS_SERVERS &&
            memcmp(received->data, "MSG", 3) == 0)
            return too_long(conversation, err);
        if (size < HEADER_BYTES || size > MAX_REPLY_BYTES)
            return error_set(err, "its reply is not valid OPC UA");
        if (received->length < size)
            break;

        struct cursor body = { (const uint8_t *)received->data + HEADER_BYTES,
                               size - HEADER_BYTES };
        if (read_message(conversation, received->data, &body, err) < 0)
            return -1;
        buffer_drop_front(received, size);
    }
    return 0;
}

void conversation_init(struct conversation *conversation, const char *url, int64_t wall_ms)
{
    *conversation = (struct conversation){ .url = xstrdup(url), .wall_ms = wall_ms };
    send_hello(conversation);
}

void conversation_done(struct conversation *conversation)
{
    forget_reply(conversation);
    free(conversation->url);
    buffer_done(&conversation->to_send);
    buffer_done(&conversation->received);
    *conversation = (struct conversation){ 0 };
}
