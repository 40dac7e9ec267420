/* Just enough XML for SOAP from devices: a tree of elements, with namespaces resolved. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

struct xml {
    char *name; /* local: cameras differ in the versions of their namespaces */
    struct buffer text;
    struct xml *parent;
    struct xml *children;
    struct xml *prev, *next;
};

#define cleanup_xml CLEANUP(xml_free_indirect)

/* Refuses a DOCTYPE, and with it every entity but the predefined. NULL on failure. */
struct xml *xml_parse(const char *bytes, size_t length, struct error *err);
void xml_free_indirect(struct xml **root);

/* The first element of that name at or below `element`, which may be NULL. */
const struct xml *xml_find(const struct xml *element, const char *name);

/* Its text without surrounding space; NULL if there is none. The caller owns it. */
char *xml_text_of(const struct xml *element, const char *name);

/* The caller owns the result. */
char *xml_escaped(const char *text);
