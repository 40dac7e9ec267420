/* A camera's answer to a Probe or to a call. */

#include "agent/discovery/onvif/addresses.h"
#include "agent/discovery/onvif/messages.h"
#include "agent/discovery/onvif/urls.h"
#include "agent/discovery/remarks.h"
#include "agent/discovery/spelling.h"
#include "tests/fuzz/fuzz.h"

#define SENDER "192.0.2.1"

/* The same code reads a filter's items and what a camera says. */
static void try_spellings(const char *text)
{
    struct ip_range range;
    bool is_uuid = false;

    ip_range_parse(text, &range);
    free(spelling_of_mac(text));
    free(spelling_of_uuid(text, &is_uuid));
    free(spelling_of_scope(text));
}

static void on_match(void *remarks, const struct probe_match *match)
{
    free(url_at_sender(&match->urls, SENDER));
    for (size_t i = 0; i < match->urls.count; i++)
        remarks_add(remarks, match->urls.items[i],
                    url_is_loopback(match->urls.items[i]) || !match->uuid ? "odd" : match->uuid);
    for (size_t i = 0; i < match->scopes.count; i++)
        try_spellings(match->scopes.items[i]);
    if (match->uuid)
        free(xml_escaped(match->uuid));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = xml_parse((const char *)data, size, &err);
    cleanup_remarks struct remarks remarks = { 0 };
    cleanup_strlist struct strlist notes = { 0 };
    const unsigned char nonce[NONCE_BYTES] = { 0 };

    fuzz_note_refusal(err.message);
    if (!reply)
        return 0;

    soap_read_probe_matches(reply, on_match, &remarks);
    remarks_to_note(&remarks, "left out", &notes);
    free(soap_security_header((struct login){ "user", "password" }, nonce, soap_read_time(reply)));
    free(soap_read_fault(reply));

    struct addresses in_use = addresses_in_use(reply, SENDER);
    struct addresses listed_first = addresses_listed_first(reply);
    addresses_done(&in_use);
    addresses_done(&listed_first);
    return 0;
}
