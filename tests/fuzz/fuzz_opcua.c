/* All that an OPC UA server sends in one conversation. */

#include <sys/param.h>

#include "agent/discovery/opcua/conversation.h"
#include "agent/discovery/opcua/url.h"
#include "tests/fuzz/fuzz.h"

#define REACHED "opc.tcp://plc:4840"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(conversation_done) struct conversation conversation;
    cleanup_error struct error err = { 0 };
    size_t chunk = MIN(size / 3 + 1, 4096);

    conversation_init(&conversation, REACHED);
    for (size_t at = 0; at < size && !err.message && !conversation.is_finished; at += chunk)
        conversation_feed(&conversation, data + at, MIN(chunk, size - at), &err);
    fuzz_note_refusal(err.message);

    for (size_t i = 0; conversation.is_finished && i < conversation.application_count; i++) {
        const struct strlist *urls = &conversation.applications[i].discovery_urls;

        for (size_t k = 0; k < urls->count; k++) {
            cleanup_opcua_url struct opcua_url url = { 0 };

            if (opcua_url_parse(urls->items[k], &url))
                free(opcua_url_fallback(REACHED, urls->items[k]));
        }
    }
    return 0;
}
