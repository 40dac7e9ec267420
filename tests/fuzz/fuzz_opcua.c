/* All that an OPC UA server sends in one conversation. */

#include "agent/discovery/opcua/conversation.h"
#include "agent/discovery/opcua/listing.h"
#include "tests/fuzz/dialogue.h"

#define REACHED "opc.tcp://plc:4840"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(conversation_done) struct conversation conversation;

    conversation_init(&conversation, REACHED, 0);
    if (fuzz_dialogue(&conversation.channel.dialogue, data, size)) {
        cleanup_listing struct listing listing = { 0 };

        listing_read(&conversation, &(struct strlist){ 0 }, &listing);
    }
    return 0;
}
