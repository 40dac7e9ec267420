/* All that an OPC UA server sends in one conversation. */

#include <sys/param.h>

#include "agent/discovery/opcua/conversation.h"
#include "agent/discovery/opcua/listing.h"
#include "tests/fuzz/fuzz.h"

#define REACHED "opc.tcp://plc:4840"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(conversation_done) struct conversation conversation;
    cleanup_error struct error err = { 0 };
    size_t chunk = MIN(size / 3 + 1, 4096);

    conversation_init(&conversation, REACHED, 0);
    for (size_t at = 0; at < size && !err.message && !conversation.is_finished; at += chunk)
        conversation_feed(&conversation, data + at, MIN(chunk, size - at), &err);
    fuzz_note_refusal(err.message);

    if (conversation.is_finished) {
        cleanup_listing struct listing listing = { 0 };

        listing_read(&conversation, &(struct strlist){ 0 }, &listing);
    }
    return 0;
}
