/* A camera's answer to a Probe or to a call. */

#include "agent/discovery/onvif/messages.h"
#include "tests/fuzz/fuzz.h"

static void on_match(void *context, const struct probe_match *match)
{
    free(xml_escaped(match->uuid));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = xml_parse((const char *)data, size, &err);
    const unsigned char nonce[NONCE_BYTES] = { 0 };

    fuzz_note_refusal(err.message);
    if (!reply)
        return 0;

    soap_read_probe_matches(reply, on_match, NULL);
    free(soap_security_header((struct login){ "user", "password" }, nonce, soap_read_time(reply)));
    free(soap_read_ip_address(reply));
    free(soap_read_mac_address(reply));
    return 0;
}
