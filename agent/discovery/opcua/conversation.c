#include "agent/discovery/opcua/conversation.h"

#include <stdlib.h>

#include "agent/protocols/opcua/status.h"
#include "common/base/text.h"

static void ask(struct channel *channel)
{
    const struct conversation *conversation = (struct conversation *)channel;
    cleanup_buffer struct buffer parameters = { 0 };

    put_string(&parameters, conversation->withholds_url ? NULL : channel->url);
    put_uint32(&parameters, 0); /* any locale */
    put_uint32(&parameters, 0); /* any server */
    channel_ask(channel, SERVICE_FIND_SERVERS, &parameters);
}

static void forget_applications(struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->application_count; i++)
        application_done(&conversation->applications[i]);
    free(STEAL(conversation->applications));
    conversation->application_count = 0;
}

/* open62541 gives the URL that it was asked at to every server that it lists. */
static bool gives_all_our_url(const struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->application_count; i++) {
        const struct strlist *urls = &conversation->applications[i].discovery_urls;

        if (urls->count != 1 || !text_equal(urls->items[0], conversation->channel.url))
            return false;
    }
    return conversation->application_count > 1;
}

static int read_servers(struct channel *channel, uint32_t status, struct cursor *body,
                        struct error *err)
{
    struct conversation *conversation = (struct conversation *)channel;

    if (status & OPCUA_STATUS_IS_BAD)
        return channel_refused(channel, status, err);

    for (uint32_t servers = take_count(body); servers > 0 && !body->is_broken; servers--)
        take_application(body,
                         ARRAY_APPEND(conversation->applications, conversation->application_count));
    if (body->is_broken)
        return channel_invalid(err);

    if (!conversation->withholds_url && gives_all_our_url(conversation)) {
        conversation->withholds_url = true;
        forget_applications(conversation);
        ask(channel);
    } else {
        channel_close(channel);
    }
    return 0;
}

void conversation_init(struct conversation *conversation, const char *url, int64_t wall_ms)
{
    static const struct channel_user user = { ask, read_servers };

    *conversation = (struct conversation){ 0 };
    channel_init(&conversation->channel, &user, url, wall_ms);
}

void conversation_done(struct conversation *conversation)
{
    forget_applications(conversation);
    channel_done(&conversation->channel);
}
