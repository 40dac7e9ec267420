#include "agent/discovery/onvif/xml.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/base/text.h"

#define MAX_DEPTH 100
#define MAX_ELEMENTS 10000
#define NAMESPACE_END ' '

struct builder {
    XML_Parser parser;
    struct xml *root;
    struct xml *current;
    size_t depth;
    size_t elements;
    const char *refusal;
};

void xml_free_indirect(struct xml **root)
{
    struct xml *element = *root;

    if (!element)
        return;

    while (element->children) {
        struct xml *child = element->children;

        element->children = child->next;
        xml_free_indirect(&child);
    }
    buffer_done(&element->text);
    free(element->name);
    free(element);
}

static void refuse(struct builder *builder, const char *refusal)
{
    builder->refusal = refusal;
    XML_StopParser(builder->parser, XML_FALSE);
}

static void on_doctype(void *builder, const char *name, const char *system, const char *public,
                       int has_subset)
{
    refuse(builder, "it has a DOCTYPE, which SOAP forbids");
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct builder *builder = context;
    const char *namespace_end = strrchr(name, NAMESPACE_END);
    struct xml *element = NEW(struct xml);

    element->name = xstrdup(namespace_end ? namespace_end + 1 : name);
    element->parent = builder->current;
    if (builder->current)
        DL_APPEND(builder->current->children, element);
    else
        builder->root = element;
    builder->current = element;

    if (++builder->depth > MAX_DEPTH)
        refuse(builder, "it is nested deeper than the limit of 100 levels");
    else if (++builder->elements > MAX_ELEMENTS)
        refuse(builder, "it has more than the limit of 10,000 elements");
}

static void on_end(void *context, const char *name)
{
    struct builder *builder = context;

    builder->current = builder->current->parent;
    builder->depth--;
}

static void on_text(void *context, const char *bytes, int length)
{
    const struct builder *builder = context;

    buffer_add_bytes(&builder->current->text, bytes, (size_t)length);
}

struct xml *xml_parse(const char *bytes, size_t length, struct error *err)
{
    struct builder builder = { .parser = must_exist(XML_ParserCreateNS(NULL, NAMESPACE_END)) };

    /* Some cameras send their string's NUL along. */
    while (length > 0 && bytes[length - 1] == '\0')
        length--;

    XML_SetUserData(builder.parser, &builder);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);

    if (length > INT_MAX ||
        XML_Parse(builder.parser, bytes, (int)length, XML_TRUE) != XML_STATUS_OK) {
        error_set(err, "its reply is not usable XML: %s",
                  text_or(builder.refusal, XML_ErrorString(XML_GetErrorCode(builder.parser))));
        xml_free_indirect(&builder.root);
        builder.root = NULL;
    }
    XML_ParserFree(builder.parser);
    return builder.root;
}

const struct xml *xml_find(const struct xml *element, const char *name)
{
    if (!element || text_equal(element->name, name))
        return element;

    for (const struct xml *child = element->children; child; child = child->next) {
        const struct xml *found = xml_find(child, name);
        if (found)
            return found;
    }
    return NULL;
}

char *xml_text_of(const struct xml *element, const char *name)
{
    const struct xml *found = xml_find(element, name);
    cleanup_free char *text = found ? text_trimmed(buffer_text(&found->text)) : NULL;

    return text_is_empty(text) ? NULL : STEAL(text);
}

char *xml_escaped(const char *text)
{
    cleanup_free char *valid = text_from_bytes(text, strlen(text));
    struct buffer escaped = { 0 };

    for (const char *at = valid; *at; at++) {
        if (strchr("<>&\"'\r", *at))
            buffer_printf(&escaped, "&#%d;", *at);
        else
            buffer_add_bytes(&escaped, at, 1);
    }
    return buffer_take(&escaped);
}
