#include "agent/discovery/onvif/messages.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
#define MAX_FAULT_BYTES 60

void probe_match_done(struct probe_match *match)
{
    free(match->uuid);
    strlist_done(&match->urls);
    strlist_done(&match->scopes);
}

char *soap_probe(enum probe_type type, const char *message_uuid)
{
    bool is_device = type == PROBE_FOR_DEVICE;

    /* The prefixes are the specification's, since some cameras compare the type as text. */
    return xasprintf(ENVELOPE " xmlns:a=\"http://schemas.xmlsoap.org/ws/2004/08/addressing\""
                              " xmlns:d=\"" DISCOVERY_NAMESPACE "\" %s><s:Header>"
                              "<a:MessageID>uuid:%s</a:MessageID>"
                              "<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>"
                              "<a:Action>" DISCOVERY_NAMESPACE
                              "/Probe</a:Action></s:Header><s:Body>"
                              "<d:Probe><d:Types>%s</d:Types></d:Probe>"
                              "</s:Body></s:Envelope>",
                     is_device ? "xmlns:tds=\"" DEVICE_NAMESPACE "\""
                               : "xmlns:dn=\"http://www.onvif.org/ver10/network/wsdl\"",
                     message_uuid, is_device ? "tds:Device" : "dn:NetworkVideoTransmitter");
}

static void read_words(const struct xml *element, const char *name, struct strlist *ret)
{
    cleanup_free char *text = xml_text_of(element, name);

    for (char *rest = text; rest;) {
        const char *word = strsep(&rest, " \t\r\n");

        if (word[0] != '\0')
            strlist_add(ret, word);
    }
}

static void read_urls(const struct xml *match, struct strlist *ret)
{
    cleanup_strlist struct strlist words = { 0 };

    read_words(match, "XAddrs", &words);
    for (size_t i = 0; i < words.count && ret->count < MAX_URLS; i++)
        strlist_add_once(ret, words.items[i]);
}

/* Some cameras leave the spaces in a name unescaped. It counts both in pieces and as a whole. */
static void read_scopes(const struct xml *match, struct strlist *ret)
{
    read_words(match, "Scopes", ret);

    size_t count = ret->count;
    for (size_t first = 0, next = 1; first < count; first = next++) {
        cleanup_buffer struct buffer whole = { 0 };

        buffer_add(&whole, ret->items[first]);
        for (; next < count && !strchr(ret->items[next], ':'); next++)
            buffer_printf(&whole, " %s", ret->items[next]);
        if (next > first + 1)
            strlist_add(ret, whole.data);
    }
}

/* Printers and Windows have a type Device too, in a namespace of their own. */
static bool is_onvif_type(const struct xml *types, const char *type)
{
    const char *namespace = xml_namespace_of(types, type);

    return text_equal(xml_local_name(type), "NetworkVideoTransmitter") ||
           (namespace ? strstr(namespace, "onvif.org/") != NULL : text_equal(type, "tds:Device"));
}

static bool claims_onvif(const struct xml *match, const struct strlist *scopes)
{
    const struct xml *element = xml_find(match, "Types");
    cleanup_strlist struct strlist types = { 0 };

    read_words(element, "Types", &types);
    for (size_t i = 0; i < types.count; i++) {
        if (is_onvif_type(element, types.items[i]))
            return true;
    }
    for (size_t i = 0; i < scopes->count; i++) {
        if (strncasecmp(scopes->items[i], "onvif:", strlen("onvif:")) == 0)
            return true;
    }
    return false;
}

static char *uuid_of(const char *address)
{
    if (text_starts_with(address, "urn:"))
        address += strlen("urn:");
    if (text_starts_with(address, "uuid:"))
        address += strlen("uuid:");
    return text_lower_cased(address);
}

size_t soap_read_probe_matches(const struct xml *reply,
                               void (*found)(void *context, const struct probe_match *match),
                               void *context)
{
    size_t count = 0;

    for (const struct xml *element = xml_find(reply, "ProbeMatch"); element;
         element = element->next) {
        if (!text_equal(element->name, "ProbeMatch"))
            continue;

        cleanup_free char *address = xml_text_of(xml_find(element, "EndpointReference"), "Address");
        CLEANUP(probe_match_done) struct probe_match match = { 0 };

        match.uuid = address ? uuid_of(address) : NULL;
        read_urls(element, &match.urls);
        read_scopes(element, &match.scopes);
        match.claims_onvif = claims_onvif(element, &match.scopes);
        found(context, &match);
        count++;
    }
    return count;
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

bool soap_is_time(const struct xml *reply)
{
    return xml_find(reply, "GetSystemDateAndTimeResponse") ||
           xml_find(reply, "SystemDateAndTime") || xml_find(reply, "UTCDateTime");
}

/* Not its reason, which is free text and may quote the time. */
char *soap_read_fault(const struct xml *reply)
{
    const struct xml *fault = xml_find(reply, "Fault");
    const struct xml *code = xml_find(fault, "Code");

    if (!fault)
        return NULL;

    for (const struct xml *child = code ? code->children : NULL; child;) {
        if (text_equal(child->name, "Subcode")) {
            code = child;
            child = child->children;
        } else {
            child = child->next;
        }
    }

    /* SOAP 1.1 has no Code. */
    cleanup_free char *value = code ? xml_text_of(code, "Value") : xml_text_of(fault, "faultcode");
    return text_printable(xml_local_name(text_or(value, "unnamed")), MAX_FAULT_BYTES);
}
