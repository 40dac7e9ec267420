#include "agent/discovery/onvif/messages.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/text.h"

#define DEVICE_NAMESPACE "http://www.onvif.org/ver10/device/wsdl"
#define DISCOVERY_NAMESPACE "http://schemas.xmlsoap.org/ws/2005/04/discovery"
#define WSS "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"

#define ENVELOPE                                 \
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>" \
    "<s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\""

#define MAX_URLS 16
#define MAX_WORDS 256

void probe_match_done(struct probe_match *match)
{
    free(match->uuid);
    strlist_done(&match->urls);
    strlist_done(&match->scopes);
}

char *soap_probe(const char *message_uuid)
{
    return xasprintf(ENVELOPE " xmlns:a=\"http://schemas.xmlsoap.org/ws/2004/08/addressing\""
                              " xmlns:d=\"" DISCOVERY_NAMESPACE "\""
                              " xmlns:dn=\"http://www.onvif.org/ver10/network/wsdl\"><s:Header>"
                              "<a:MessageID>uuid:%s</a:MessageID>"
                              "<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>"
                              "<a:Action>" DISCOVERY_NAMESPACE
                              "/Probe</a:Action></s:Header><s:Body>"
                              "<d:Probe><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe>"
                              "</s:Body></s:Envelope>",
                     message_uuid);
}

static void read_words(const struct xml *element, const char *name, size_t limit,
                       struct strlist *ret)
{
    cleanup_free char *text = xml_text_of(element, name);
    char *rest = text;

    while (rest && ret->count < limit) {
        const char *word = strsep(&rest, " \t\r\n");

        if (word[0] != '\0')
            strlist_add_once(ret, word);
    }
}

static char *uuid_of(const char *address)
{
    if (text_starts_with(address, "urn:"))
        address += strlen("urn:");
    if (text_starts_with(address, "uuid:"))
        address += strlen("uuid:");
    return text_lower_cased(address);
}

void soap_read_probe_matches(const struct xml *reply,
                             void (*found)(void *context, const struct probe_match *match),
                             void *context)
{
    for (const struct xml *element = xml_find(reply, "ProbeMatch"); element;
         element = element->next) {
        cleanup_free char *address = xml_text_of(xml_find(element, "EndpointReference"), "Address");
        if (!address)
            continue;

        CLEANUP(probe_match_done) struct probe_match match = { .uuid = uuid_of(address) };
        read_words(element, "XAddrs", MAX_URLS, &match.urls);
        read_words(element, "Scopes", MAX_WORDS, &match.scopes);
        found(context, &match);
    }
}

char *soap_call(const char *operation, const char *security_header)
{
    return xasprintf(ENVELOPE " xmlns:tds=\"" DEVICE_NAMESPACE "\"><s:Header>%s</s:Header>"
                              "<s:Body><tds:%s/></s:Body></s:Envelope>",
                     text_or(security_header, ""), operation);
}

char *soap_content_type(const char *operation)
{
    return xasprintf("application/soap+xml; charset=utf-8; action=\"" DEVICE_NAMESPACE "/%s\"",
                     operation);
}

char *soap_security_header(struct login login, const unsigned char nonce[NONCE_BYTES],
                           int64_t created_ms)
{
    cleanup_free char *created = timestamp_format(created_ms);
    cleanup_buffer struct buffer secret = { 0 };
    unsigned char hash[SHA_DIGEST_LENGTH] = { 0 };

    buffer_add_bytes(&secret, nonce, NONCE_BYTES);
    buffer_add(&secret, created);
    buffer_add(&secret, login.password);
    EVP_Digest(secret.data, secret.length, hash, NULL, EVP_sha1(), NULL);

    cleanup_free char *username = xml_escaped(login.username);
    cleanup_free char *digest = base64_encode(hash, sizeof hash);
    cleanup_free char *encoded_nonce = base64_encode(nonce, NONCE_BYTES);
    return xasprintf("<wsse:Security xmlns:wsse=\"" WSS "wssecurity-secext-1.0.xsd\""
                     " xmlns:wsu=\"" WSS "wssecurity-utility-1.0.xsd\"><wsse:UsernameToken>"
                     "<wsse:Username>%s</wsse:Username>"
                     "<wsse:Password Type=\"" WSS
                     "username-token-profile-1.0#PasswordDigest\">%s</wsse:Password>"
                     "<wsse:Nonce EncodingType=\"" WSS
                     "soap-message-security-1.0#Base64Binary\">%s</wsse:Nonce>"
                     "<wsu:Created>%s</wsu:Created></wsse:UsernameToken></wsse:Security>",
                     username, digest, encoded_nonce, created);
}

int64_t soap_read_time(const struct xml *reply)
{
    static const struct {
        const char *name;
        const char *followed_by;
    } parts[] = {
        { "Year", "-" }, { "Month", "-" },  { "Day", "T" },
        { "Hour", ":" }, { "Minute", ":" }, { "Second", "Z" },
    };
    cleanup_buffer struct buffer timestamp = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        cleanup_free char *part = xml_text_of(xml_find(reply, "UTCDateTime"), parts[i].name);

        buffer_printf(&timestamp, "%s%s", text_or(part, "?"), parts[i].followed_by);
    }
    return timestamp_parse(timestamp.data);
}

char *soap_read_ip_address(const struct xml *reply)
{
    for (const struct xml *interface = xml_find(reply, "NetworkInterfaces"); interface;
         interface = interface->next) {
        char *address = xml_text_of(xml_find(interface, "IPv4"), "Address");
        if (address)
            return address;
    }
    return NULL;
}

char *soap_read_mac_address(const struct xml *reply)
{
    return xml_text_of(reply, "HwAddress");
}
