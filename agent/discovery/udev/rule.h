/* A udev rule as Akri has them: terms such as KERNEL=="video*", separated by commas. */
#pragma once

#include "agent/discovery/udev/pattern.h"

enum udev_field {
    FIELD_SUBSYSTEM,
    FIELD_KERNEL,
    FIELD_DRIVER,
    FIELD_DEVPATH,
    FIELD_ATTR,
    FIELD_ENV,
    FIELD_TAG,
    FIELD_SYMLINK,
};

struct udev_term {
    enum udev_field field;
    bool searches_ancestors; /* KERNELS rather than KERNEL */
    bool negated;
    char *key; /* of ATTR and ENV */
    struct pattern *pattern;
    const char *name; /* static: the field as it is written */
    char *value;      /* as it is written */
};

/* Zeroed, it has no terms and matches every device. */
struct udev_rule {
    struct udev_term *terms;
    size_t term_count;
};

/* What Akri accepts although it hardly does what its author meant goes into *notes.
 * Call udev_rule_done even after a failure. */
int udev_rule_parse(const char *text, struct udev_rule *ret, struct strlist *notes,
                    struct error *err);
void udev_rule_done(struct udev_rule *rule);

/* Terms are ANDed, except that of two such terms either will do. */
bool udev_terms_are_alternatives(const struct udev_term *a, const struct udev_term *b);

/* Whether the rule can match nothing without udevd's database. */
bool udev_rule_is_blind_without_database(const struct udev_rule *rule);

/* Whether the term looks at what udevd, and not the kernel, knows of a device. */
bool udev_term_needs_database(const struct udev_term *term);
