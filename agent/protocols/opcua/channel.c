#include "agent/protocols/opcua/channel.h"

#include <stdlib.h>
#include <string.h>

#include "agent/protocols/opcua/status.h"

#define HEADER_BYTES 8
#define CHUNK_START_BYTES 16 /* channel, token, sequence number, request id */
#define CHUNK_BYTES 65535
#define MAX_REPLY_BYTES ((size_t)1 << 20)
#define CHANNEL_LIFETIME_MS 60000

/* A response's id is its request's and this. */
#define RESPONSE_OFFSET 3

static void send_message(struct channel *channel, const char *kind, const struct buffer *body)
{
    struct buffer *to_send = &channel->dialogue.to_send;

    buffer_printf(to_send, "%sF", kind);
    put_uint32(to_send, (uint32_t)(HEADER_BYTES + body->length));
    buffer_add_bytes(to_send, body->data, body->length);
}

static void put_request_start(struct channel *channel, struct buffer *body,
                              enum opcua_service service)
{
    uint32_t number = ++channel->sequence;

    channel->asked = service;
    put_uint32(body, number); /* sequence number */
    put_uint32(body, number); /* request id */
    put_node_id(body, (uint16_t)service);

    if (channel->session_token.length > 0)
        buffer_add_bytes(body, channel->session_token.data, channel->session_token.length);
    else
        put_zeros(body, 2);
    put_date_time(body, channel->wall_ms);
    put_uint32(body, number); /* request handle */
    put_uint32(body, 0);      /* no diagnostics */
    put_string(body, NULL);   /* no audit entry */
    put_uint32(body, 0);      /* no timeout hint */
    put_zeros(body, 3);       /* no additional header */
}

static void send_hello(struct channel *channel)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, 0); /* protocol version */
    put_uint32(&body, CHUNK_BYTES);
    put_uint32(&body, CHUNK_BYTES);
    put_uint32(&body, MAX_REPLY_BYTES);
    put_uint32(&body, 0); /* any number of chunks */
    put_string(&body, channel->url);
    send_message(channel, "HEL", &body);
}

static void send_open(struct channel *channel)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, 0); /* no channel yet */
    put_string(&body, SECURITY_POLICIES "None");
    put_string(&body, NULL); /* no certificate */
    put_string(&body, NULL); /* no thumbprint */
    put_request_start(channel, &body, SERVICE_OPEN_CHANNEL);
    put_uint32(&body, 0); /* protocol version */
    put_uint32(&body, 0); /* issue, not renew */
    put_uint32(&body, SECURITY_MODE_NONE);
    put_string(&body, ""); /* nonce */
    put_uint32(&body, CHANNEL_LIFETIME_MS);
    send_message(channel, "OPN", &body);
}

void channel_ask(struct channel *channel, enum opcua_service service,
                 const struct buffer *parameters)
{
    cleanup_buffer struct buffer body = { 0 };

    put_uint32(&body, channel->id);
    put_uint32(&body, channel->token);
    put_request_start(channel, &body, service);
    buffer_add_bytes(&body, buffer_text(parameters), parameters->length);
    send_message(channel, service == SERVICE_CLOSE_CHANNEL ? "CLO" : "MSG", &body);
}

void channel_close(struct channel *channel)
{
    buffer_done(&channel->session_token);
    channel_ask(channel, SERVICE_CLOSE_CHANNEL, &(struct buffer){ 0 });
    channel->dialogue.is_finished = true;
}

int channel_refused(struct channel *channel, uint32_t status, struct error *err)
{
    cleanup_free char *description = opcua_status_describe(status);

    channel->refusal = status;
    channel->dialogue.is_inconclusive = opcua_status_is_inconclusive(status);
    return error_set(err, "it refuses, with %s", description);
}

int channel_invalid(struct error *err)
{
    return error_set(err, "its reply is not valid OPC UA");
}

/* Returns its status. A ServiceFault is a response of another type, with a bad one. */
static uint32_t take_response_start(const struct channel *channel, struct cursor *cursor)
{
    uint32_t type = take_node_id(cursor);

    skip_bytes(cursor, 12); /* timestamp, request handle */
    uint32_t status = take_uint32(cursor);
    skip_diagnostic_info(cursor);
    for (uint32_t strings = take_count(cursor); strings > 0; strings--)
        skip_string(cursor);
    skip_extension_object(cursor);

    if (!(status & OPCUA_STATUS_IS_BAD))
        cursor->is_broken |= type != channel->asked + RESPONSE_OFFSET;
    return status;
}

static int read_opening(struct channel *channel, struct cursor *cursor, struct error *err)
{
    skip_bytes(cursor, 4); /* channel */
    for (int i = 0; i < 3; i++)
        skip_string(cursor); /* policy, certificate, thumbprint */
    skip_bytes(cursor, 8);   /* sequence number, request id */

    uint32_t status = take_response_start(channel, cursor);
    if (!cursor->is_broken && (status & OPCUA_STATUS_IS_BAD))
        return channel_refused(channel, status, err);

    skip_bytes(cursor, 4); /* protocol version */
    channel->id = take_uint32(cursor);
    channel->token = take_uint32(cursor);
    if (cursor->is_broken)
        return channel_invalid(err);

    channel->user->opened(channel);
    return 0;
}

static int read_chunk(struct channel *channel, struct cursor *chunk, bool is_final,
                      struct error *err)
{
    skip_bytes(chunk, CHUNK_START_BYTES);
    if (chunk->is_broken)
        return channel_invalid(err);

    buffer_add_bytes(&channel->reply, chunk->at, chunk->left);
    if (!is_final)
        return 0;

    cleanup_buffer struct buffer reply = channel->reply;
    struct cursor body = { (const uint8_t *)buffer_text(&reply), reply.length };
    uint32_t status = take_response_start(channel, &body);

    channel->reply = (struct buffer){ 0 };
    if (body.is_broken)
        return channel_invalid(err);
    return channel->user->answered(channel, status, &body, err);
}

static bool is_open(const struct channel *channel)
{
    return channel->asked != 0 && channel->asked != SERVICE_OPEN_CHANNEL;
}

static int read_message(struct channel *channel, const char *header, struct cursor *body,
                        struct error *err)
{
    bool is_abort = memcmp(header, "MSGA", 4) == 0;

    if (is_abort)
        skip_bytes(body, CHUNK_START_BYTES);
    if (is_abort || memcmp(header, "ERR", 3) == 0)
        return channel_refused(channel, take_uint32(body), err);

    if (channel->asked == 0 && memcmp(header, "ACKF", 4) == 0) {
        send_open(channel);
        return 0;
    }
    if (channel->asked == SERVICE_OPEN_CHANNEL && memcmp(header, "OPNF", 4) == 0)
        return read_opening(channel, body, err);
    if (is_open(channel) && (memcmp(header, "MSGF", 4) == 0 || memcmp(header, "MSGC", 4) == 0))
        return read_chunk(channel, body, header[3] == 'F', err);
    return channel_invalid(err);
}

static int too_long(struct channel *channel, struct error *err)
{
    channel->dialogue.is_inconclusive = true;
    return error_set(err, "its reply passes the agent's limit of 1 MiB");
}

static int feed(struct dialogue *dialogue, const void *bytes, size_t length, struct error *err)
{
    struct channel *channel = (struct channel *)dialogue;
    struct buffer *received = &channel->received;

    channel->total_bytes += length;
    if (channel->total_bytes > MAX_REPLY_BYTES)
        return too_long(channel, err);
    buffer_add_bytes(received, bytes, length);

    while (!dialogue->is_finished && received->length >= HEADER_BYTES) {
        size_t size = take_uint32(&(struct cursor){ (const uint8_t *)received->data + 4, 4 });

        if (size > MAX_REPLY_BYTES && is_open(channel) && memcmp(received->data, "MSG", 3) == 0)
            return too_long(channel, err);
        if (size < HEADER_BYTES || size > MAX_REPLY_BYTES)
            return channel_invalid(err);
        if (received->length < size)
            break;

        struct cursor body = { (const uint8_t *)received->data + HEADER_BYTES,
                               size - HEADER_BYTES };
        if (read_message(channel, received->data, &body, err) < 0)
            return -1;
        buffer_drop_front(received, size);
    }
    return 0;
}

void channel_init(struct channel *channel, const struct channel_user *user, const char *url,
                  int64_t wall_ms)
{
    *channel = (struct channel){
        .dialogue.feed = feed,
        .url = xstrdup(url),
        .user = user,
        .wall_ms = wall_ms,
    };
    send_hello(channel);
}

void channel_done(struct channel *channel)
{
    free(channel->url);
    buffer_done(&channel->dialogue.to_send);
    buffer_done(&channel->session_token);
    buffer_done(&channel->received);
    buffer_done(&channel->reply);
}
