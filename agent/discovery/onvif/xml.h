/* Just enough XML for SOAP from devices: a tree of elements. It forgives the usual faults. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strmap.h"

struct xml {
    char *name; /* local: cameras differ in the versions of their namespaces */
    struct buffer text;
    struct strmap namespaces; /* that it declares, by prefix; "" is the default one */
    struct xml *parent;
    struct xml *children;
    struct xml *prev, *next;
};

#define cleanup_xml CLEANUP(xml_free_indirect)

/* Refuses a DOCTYPE, and with it every entity but the predefined. NULL on failure. */
struct xml *xml_parse(const char *bytes, size_t length, struct error *err);
void xml_free_indirect(struct xml **root);

/* Whether text that xml_parse has accepted had no fault to forgive. */
bool xml_is_flawless(const char *bytes, size_t length);

/* The first element of that name at or below `element`, which may be NULL. */
const struct xml *xml_find(const struct xml *element, const char *name);

/* Its text without surrounding space; NULL if there is none. The caller owns it. */
char *xml_text_of(const struct xml *element, const char *name);

/* The namespace of a name such as "tds:Device" in the element's text; NULL if none is declared. */
const char *xml_namespace_of(const struct xml *element, const char *qualified_name);
const char *xml_local_name(const char *qualified_name);

/* The caller owns the result. */
char *xml_escaped(const char *text);
