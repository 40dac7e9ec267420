#include "agent/discovery/onvif/xml.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "agent/discovery/onvif/xml_repair.h"
#include "common/base/text.h"

#define MAX_DEPTH 100
#define MAX_ELEMENTS 10000
#define MAX_NAMESPACES 200 /* of one element; those of real cameras have about 50 */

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
    strmap_done(&element->namespaces);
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

const char *xml_local_name(const char *qualified_name)
{
    const char *colon = strrchr(qualified_name, ':');

    return colon ? colon + 1 : qualified_name;
}

static void read_namespaces(struct xml *element, const char **attributes)
{
    for (; *attributes && element->namespaces.count < MAX_NAMESPACES; attributes += 2) {
        if (text_equal(attributes[0], "xmlns"))
            strmap_set(&element->namespaces, "", attributes[1]);
        else if (text_starts_with(attributes[0], "xmlns:"))
            strmap_set(&element->namespaces, xml_local_name(attributes[0]), attributes[1]);
    }
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct builder *builder = context;
    struct xml *element = NEW(struct xml);

    element->name = xstrdup(xml_local_name(name));
    read_namespaces(element, attributes);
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

/* Returns what is wrong, or NULL with the tree in the builder. Expat is not asked to resolve
 * prefixes, since it would refuse an undeclared one. */
static const char *build(struct builder *builder, const char *bytes, size_t length,
                         const char *encoding)
{
    const char *fault = NULL;

    if (length > INT_MAX)
        return "it is too long";

    *builder = (struct builder){ .parser = must_exist(XML_ParserCreate(encoding)) };
    XML_SetUserData(builder->parser, builder);
    XML_SetStartDoctypeDeclHandler(builder->parser, on_doctype);
    XML_SetElementHandler(builder->parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder->parser, on_text);
    XML_Parse(builder->parser, bytes, (int)length, XML_TRUE);

    /* What follows the root does not matter: some cameras send the rest of their buffer along. */
    if (builder->refusal || !builder->root || builder->current) {
        fault = text_or(builder->refusal, XML_ErrorString(XML_GetErrorCode(builder->parser)));
        xml_free_indirect(&builder->root);
        builder->root = NULL;
    }
    XML_ParserFree(builder->parser);
    return fault;
}

struct xml *xml_parse(const char *bytes, size_t length, struct error *err)
{
    struct builder builder = { 0 };
    const char *fault = build(&builder, bytes, length, NULL);

    if (fault && !builder.refusal) {
        cleanup_free char *repaired = xml_repaired(bytes, length);

        fault = build(&builder, repaired, strlen(repaired), "UTF-8");
    }
    if (fault)
        error_set(err, "its reply is not usable XML: %s", fault);
    return builder.root;
}

bool xml_is_flawless(const char *bytes, size_t length)
{
    XML_Parser parser = must_exist(XML_ParserCreateNS(NULL, ' '));
    bool is_flawless = XML_Parse(parser, bytes, (int)length, XML_TRUE) == XML_STATUS_OK;

    XML_ParserFree(parser);
    return is_flawless;
}

const char *xml_namespace_of(const struct xml *element, const char *qualified_name)
{
    const char *colon = strchr(qualified_name, ':');
    cleanup_free char *prefix =
        xstrndup(qualified_name, colon ? (size_t)(colon - qualified_name) : 0);

    for (; element; element = element->parent) {
        const char *namespace = strmap_get(&element->namespaces, prefix);
        if (namespace)
            return namespace;
    }
    return NULL;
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
