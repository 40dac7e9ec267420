#include "cli/branch.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void branch_done(struct branch *branch)
{
    for (size_t i = 0; i < branch->child_count; i++) {
        branch_done(branch->children[i]);
        free(branch->children[i]);
    }
    free(branch->children);
    free(branch->id);
    free(branch->name);
    free(branch->label);
    free(branch->description);
    json_free(branch->metadata);
}

struct branch *branch_add(struct branch *parent, const char *type, const char *id, const char *name)
{
    struct branch *branch = NEW(struct branch);

    branch->type = type;
    branch->id = xstrdup(id);
    branch->name = xstrdup(name);
    branch->metadata = json_new(JSON_OBJECT);
    *ARRAY_APPEND(parent->children, parent->child_count) = branch;
    return branch;
}

void branch_describe(struct branch *branch, const char *format, ...)
{
    cleanup_free char *before = STEAL(branch->description);
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *sentence = xvasprintf(format, arguments);
    va_end(arguments);

    if (text_is_empty(before))
        branch->description = STEAL(sentence);
    else
        branch->description = xasprintf("%s %s", before, sentence);
}

/* `lead` begins the branch's own line, and `indent` those of its children. */
static void add_lines(struct grid *grid, const struct branch *branch, const char *lead,
                      const char *indent)
{
    grid_add(grid, COLOUR_NONE, "%s%s %s", lead, branch->type,
             text_or(branch->label, branch->name));
    grid_add(grid, colour_of_health(branch->health), "%s", health_name(branch->health));
    grid_add(grid, COLOUR_NONE, "%s", text_or(branch->description, ""));

    for (size_t i = 0; i < branch->child_count; i++) {
        bool is_last = i + 1 == branch->child_count;
        cleanup_free char *child_lead = xasprintf("%s%s", indent, is_last ? "└─ " : "├─ ");
        cleanup_free char *child_indent = xasprintf("%s%s", indent, is_last ? "   " : "│  ");

        add_lines(grid, branch->children[i], child_lead, child_indent);
    }
}

char *branches_to_text(const struct branch *root, bool in_colour)
{
    cleanup_grid struct grid grid = { .column_count = 3 };
    struct buffer text = { 0 };

    if (root->child_count > 0) {
        grid_add(&grid, COLOUR_NONE, "NAME");
        grid_add(&grid, COLOUR_NONE, "HEALTH");
        grid_add(&grid, COLOUR_NONE, "DETAILS");
    }
    for (size_t i = 0; i < root->child_count; i++)
        add_lines(&grid, root->children[i], "", "");

    grid_write(&grid, in_colour, &text);
    return buffer_take(&text);
}

static void set_time_or_null(struct json *record, const char *key, int64_t wall_ms)
{
    if (wall_ms > 0)
        json_set_time(record, key, wall_ms);
    else
        json_set(record, key, json_new(JSON_NULL));
}

/* Returns whether any of them is outdated. */
static bool add_records(struct json *records, const struct branch *parent)
{
    bool any_outdated = false;

    for (size_t i = 0; i < parent->child_count; i++) {
        const struct branch *branch = parent->children[i];
        struct json *record = json_append(records, json_new(JSON_OBJECT));

        json_set_string(record, "id", branch->id);
        struct json *parent_ids = json_ensure(record, "parentIds", JSON_ARRAY);
        if (parent->id)
            json_append(parent_ids, json_new_string(parent->id));

        json_set_string(record, "name", branch->name);
        json_set_string(record, "type", branch->type);
        json_set(record, "metadata", json_copy(branch->metadata));
        json_set_string(record, "health", health_name(branch->health));
        json_set_string(record, "description", text_or(branch->description, ""));
        set_time_or_null(record, "createdAt", branch->created_ms);
        set_time_or_null(record, "updatedAt", branch->updated_ms);

        any_outdated |= add_records(records, branch) || branch->is_outdated;
    }
    return any_outdated;
}

char *branches_to_json(const struct branch *root)
{
    cleanup_json struct json *document = json_new(JSON_OBJECT);
    struct json *records = json_new(JSON_ARRAY);

    json_set_string(document, "syncState", add_records(records, root) ? "OutOfSync" : "Synced");
    json_set(document, "resources", records);
    return terminal_json(document);
}
