#include "agent/discovery/onvif/xml_repair.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

static bool is_allowed_in_xml(unsigned long code)
{
    return code == '\t' || code == '\n' || code == '\r' || (code >= ' ' && code < 0xd800) ||
           (code >= 0xe000 && code < 0xfffe) || (code >= 0x10000 && code <= 0x10ffff);
}

static bool begins_reference(const char *text)
{
    static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&apos;" };

    for (size_t i = 0; i < ARRAY_LEN(entities); i++) {
        if (text_starts_with(text, entities[i]))
            return true;
    }
    if (!text_starts_with(text, "&#"))
        return false;

    bool is_hex = text_starts_with(text, "&#x");
    const char *digits = text + strlen(is_hex ? "&#x" : "&#");
    size_t count = strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    return digits[count] == ';' && is_allowed_in_xml(strtoul(digits, NULL, is_hex ? 16 : 10));
}

char *xml_repaired(const char *bytes, size_t length)
{
    cleanup_free char *text = text_from_bytes(bytes, length);
    struct buffer repaired = { 0 };
    bool is_in_cdata = false;

    for (const char *at = strchrnul(text, '<'); *at; at++) {
        if (*at == '<' && text_starts_with(at, "<![CDATA["))
            is_in_cdata = true;
        else if (*at == ']' && text_starts_with(at, "]]>"))
            is_in_cdata = false;

        if (*at == '&' && !is_in_cdata && !begins_reference(at))
            buffer_add(&repaired, "&amp;");
        else if (is_allowed_in_xml((unsigned char)*at))
            buffer_add_bytes(&repaired, at, 1);
    }
    return buffer_take(&repaired);
}
