/* Reads discoveryDetails. Every error gives the line and column, and what was expected. */
#pragma once

#include "common/json/yaml.h"

/* A map; an empty one for empty text. The caller owns it; NULL on failure. */
struct json *details_parse(const char *text, struct error *err);

/* A required list; `of` names its items for the error. *ret borrows from map. */
int details_list(const struct json *map, const char *key, const char *of, const struct json **ret,
                 struct error *err);

/* The same, with items that are all text. */
int details_text_list(const struct json *map, const char *key, const struct json **ret,
                      struct error *err);

/* These leave *value alone if the key is absent. map may be NULL. */
int details_map(const struct json *map, const char *key, const struct json **value,
                struct error *err);
int details_text_map(const struct json *map, const char *key, struct strmap *value,
                     struct error *err);
int details_number(const struct json *map, const char *key, int64_t maximum, int64_t *value,
                   struct error *err);
int details_boolean(const struct json *map, const char *key, bool *value, struct error *err);
int details_text(const struct json *map, const char *key, const char **value, struct error *err);

/* Unknown keys are ignored, as in Akri, but a typo deserves a word. known ends with NULL. */
void details_note_unknown_keys(const struct json *map, const char *const *known,
                               struct strlist *notes);
