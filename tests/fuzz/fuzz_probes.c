/* What a device answers a probe or a scan: Modbus, an OPC UA session, or a stream's description. */

#include "agent/probe/verdict.h"
#include "agent/protocols/sdp.h"
#include "tests/fuzz/dialogue.h"

static void try_modbus(const uint8_t *data, size_t size)
{
    CLEANUP(modbus_done) struct modbus reading;
    CLEANUP(modbus_done) struct modbus identity;

    modbus_init_read(&reading, 1, MODBUS_READ_HOLDING, 0);
    if (fuzz_dialogue(&reading.dialogue, data, size))
        free(verdict_on_register(&reading, &(struct register_test){ .max = 9 }, "1").cause);

    modbus_init_identify(&identity, 1);
    fuzz_dialogue(&identity.dialogue, data, size);
}

static void try_session(const uint8_t *data, size_t size, const char *login)
{
    CLEANUP(server_status_done) struct server_status status;

    server_status_init(&status, &(struct server_status_request){ "opc.tcp://plc", login, login });
    if (fuzz_dialogue(&status.channel.dialogue, data, size))
        free(verdict_on_opcua(&status, NULL).cause);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_free char *text = xstrndup((const char *)data, size);

    free(sdp_track_url(text, "rtsp://camera/stream"));
    try_modbus(data, size);
    try_session(data, size, NULL);
    try_session(data, size, "viewer");
    return 0;
}
