#include "agent/probe/expand.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/protocols/opcua/url.h"
#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/key_reference.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HOST_CHARACTERS LETTERS "0123456789.-_:[]"
#define URL_CHARACTERS HOST_CHARACTERS "~/?#@!$&'()*+,;=%"
#define MAX_VALUE_BYTES_SHOWN 60

static bool has_only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static bool is_ipv6_address(const char *text)
{
    return strchr(text, ':') != strrchr(text, ':') && has_only(text, "0123456789abcdefABCDEF:.");
}

static int refuse(const struct key_reference *reference, const char *why, struct error *err)
{
    cleanup_free char *shown = text_printable(reference->value, MAX_VALUE_BYTES_SHOWN);

    return error_set(err, "$(%s) is \"%s\", which %s", reference->key, shown, why);
}

static int insert_into_argument(struct buffer *text, const struct key_reference *reference,
                                struct error *err)
{
    if (text->length == 0 && reference->value[0] == '-')
        return refuse(reference, "the program would take for an option", err);

    return insert_as_it_is(text, reference, err);
}

/* A property that a URL begins with is its scheme, or else a whole URL. */
static int insert_url_start(struct buffer *url, const struct key_reference *reference,
                            struct error *err)
{
    const char *value = reference->value;

    if (text_starts_with(reference->rest, "://") && !has_only(value, LETTERS))
        return refuse(reference, "is not a URL's scheme", err);
    if (!has_only(value, URL_CHARACTERS))
        return refuse(reference, "is not a URL", err);
    if (reference->rest[0] != '\0' && strpbrk(value, "?#"))
        return refuse(reference, "would cut off the rest of the URL", err);

    return insert_as_it_is(url, reference, err);
}

static int insert_into_authority(struct buffer *url, const struct key_reference *reference,
                                 struct error *err)
{
    /* A user or a password, which no message may quote. */
    if (reference->rest[strcspn(reference->rest, "@/?#")] == '@') {
        cleanup_free char *encoded = text_url_encoded(reference->value);

        buffer_add(url, encoded);
        return 0;
    }

    /* Without a host, libcurl would take the start of the path for one. */
    if (reference->value[0] == '\0' || !has_only(reference->value, HOST_CHARACTERS))
        return refuse(reference, "is not a host or a port", err);

    if (is_ipv6_address(reference->value) && url->data[url->length - 1] != '[')
        buffer_printf(url, "[%s]", reference->value);
    else
        buffer_add(url, reference->value);
    return 0;
}

static int insert_into_url(struct buffer *url, const struct key_reference *reference,
                           struct error *err)
{
    const char *authority = strstr(buffer_text(url), "://");

    if (url->length == 0)
        return insert_url_start(url, reference, err);
    if (!authority)
        return refuse(reference, "must come after the URL's scheme", err);
    if (!strpbrk(authority + strlen("://"), "/?#"))
        return insert_into_authority(url, reference, err);

    /* Servers read these as steps up the path, however they are encoded. */
    if (reference->value[0] != '\0' && has_only(reference->value, "."))
        return refuse(reference, "would change the URL's path", err);

    cleanup_free char *encoded = text_url_encoded(reference->value);
    buffer_add(url, encoded);
    return 0;
}

static int refuse_result(const char *text, const char *wanted, struct error *err)
{
    cleanup_free char *shown = text_printable(text, MAX_VALUE_BYTES_SHOWN);

    return error_set(err, "\"%s\" is not %s", shown, wanted);
}

static int expand_tcp(const struct probe_target *written, const struct strmap *properties,
                      struct probe_target *target, struct error *err)
{
    cleanup_free char *host =
        key_references_expand(written->host, properties, insert_as_it_is, err);
    int64_t port = 0;

    if (!host)
        return -1;

    size_t length = strlen(host);
    bool is_bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    target->host = is_bracketed ? xstrndup(host + 1, length - 2) : xstrdup(host);

    bool is_name = length > 0 && has_only(target->host, LETTERS "0123456789.-_");
    if (!is_name && !is_ipv6_address(target->host))
        return refuse_result(host, "a host name or an address without a port", err);

    target->port = key_references_expand(written->port, properties, insert_as_it_is, err);
    if (!target->port)
        return -1;
    if (!text_to_int(target->port, &port) || port < 1 || port > UINT16_MAX)
        return refuse_result(target->port, "a port from 1 to 65535", err);
    return 0;
}

static int expand_modbus(const struct probe_target *written, const struct strmap *properties,
                         struct probe_target *target, struct error *err)
{
    int64_t unit = 0;

    if (expand_tcp(written, properties, target, err) < 0)
        return -1;

    target->unit = key_references_expand(written->unit, properties, insert_as_it_is, err);
    if (!target->unit)
        return -1;
    if (!text_to_int(target->unit, &unit) || unit < 0 || unit > UINT8_MAX)
        return refuse_result(target->unit, "a unit from 0 to 255", err);
    return 0;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static int check_scheme(const struct probe_target *target, struct error *err)
{
    const char *url = target->url;

    if (target->kind == PROBE_HTTP && !has_scheme(url, "http://") && !has_scheme(url, "https://"))
        return error_set(err, "the URL begins with neither http:// nor https://");
    if (target->kind == PROBE_RTSP && !has_scheme(url, "rtsp://"))
        return error_set(err, "the URL does not begin with rtsp://");
    if (target->kind == PROBE_OPCUA && !has_scheme(url, "opc.tcp://"))
        return error_set(err, "the URL does not begin with opc.tcp://");
    return 0;
}

static bool is_well_formed(const struct probe_target *target)
{
    cleanup_opcua_url struct opcua_url opcua = { 0 };

    if (target->kind == PROBE_OPCUA)
        return opcua_url_parse(target->url, &opcua);

    CURLU *parsed = must_exist(curl_url());
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, target->url, 0);

    curl_url_cleanup(parsed);
    return code == CURLUE_OK;
}

static int expand_url(const struct probe_target *written, const struct strmap *properties,
                      struct probe_target *target, struct error *err)
{
    target->url = key_references_expand(written->url, properties, insert_into_url, err);
    if (!target->url || check_scheme(target, err) < 0)
        return -1;
    if (!is_well_formed(target))
        return error_set(err, "with its properties, the URL is malformed");
    return 0;
}

static int expand_exec(const struct probe_target *written, const struct strmap *properties,
                       struct probe_target *target, struct error *err)
{
    if (written->command.count == 0)
        return error_set(err, "the probe names no program");

    /* A device never chooses the program. */
    strlist_add(&target->command, written->command.items[0]);

    for (size_t i = 1; i < written->command.count; i++) {
        cleanup_free char *argument =
            key_references_expand(written->command.items[i], properties, insert_into_argument, err);

        if (!argument)
            return -1;
        strlist_add(&target->command, argument);
    }
    return 0;
}

int probe_target_expand(const struct probe_target *written, const struct strmap *properties,
                        struct probe_target *ret, struct error *err)
{
    ret->kind = written->kind;

    if (written->kind == PROBE_TCP)
        return expand_tcp(written, properties, ret, err);
    if (written->kind == PROBE_MODBUS)
        return expand_modbus(written, properties, ret, err);
    if (written->kind == PROBE_EXEC)
        return expand_exec(written, properties, ret, err);
    return expand_url(written, properties, ret, err);
}
