#include "agent/dra/claim_files.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/json/reader.h"
#include "common/json/writer.h"
#include "common/model/slots.h"

#define CDI_KIND DRA_DRIVER "/claim"
#define CDI_EXTENSION "json"
/* The runtime reads no file that ends so. */
#define SLOTS_EXTENSION "slots"
#define SLOTS_FORMAT 1

static char *path_of(const char *directory, const char *uid, const char *extension)
{
    return xasprintf("%s/" DRA_DRIVER "-claim_%s.%s", directory, uid, extension);
}

/* A device without edits would spoil the whole file. */
static char *cdi_name(const char *uid, const struct request_edits *request, size_t index)
{
    const struct device *edits = &request->edits;

    if (edits->properties.count + edits->node_count + edits->mount_count == 0)
        return NULL;
    return xasprintf("%s-%zu", uid, index);
}

char *claim_files_cdi_id(const char *uid, const struct request_edits *edits, size_t index)
{
    cleanup_free char *name = cdi_name(uid, edits, index);

    return name ? xasprintf(CDI_KIND "=%s", name) : NULL;
}

/* Unlike for a device plugin, the runtime follows no link here, and opens the node to everyone. */
static void follow_link(struct json *node, const char *link)
{
    cleanup_free char *real_path = realpath(link, NULL);
    struct stat status = { 0 };

    /* With a link that leads nowhere, the container does not start. */
    json_set_string(node, "hostPath", text_or(real_path, link));
    if (stat(link, &status) == 0) {
        json_set_int(node, "fileMode", status.st_mode & ACCESSPERMS);
        json_set_int(node, "uid", status.st_uid);
        json_set_int(node, "gid", status.st_gid);
    }
}

static void add_node(struct json *nodes, const struct device_node *node)
{
    struct json *value = json_append(nodes, json_new(JSON_OBJECT));

    json_set_string(value, "path", node->container_path);
    json_set_string(value, "permissions", text_or(node->permissions, NULL));
    follow_link(value, node->host_path);
}

static struct json *edits_to_json(const struct device *edits)
{
    struct json *value = json_new(JSON_OBJECT);

    for (size_t i = 0; i < edits->properties.count; i++) {
        const struct strmap_entry *variable = &edits->properties.entries[i];
        cleanup_free char *assignment = xasprintf("%s=%s", variable->key, variable->value);

        json_append(json_ensure(value, "env", JSON_ARRAY), json_new_string(assignment));
    }
    for (size_t i = 0; i < edits->node_count; i++)
        add_node(json_ensure(value, "deviceNodes", JSON_ARRAY), &edits->nodes[i]);
    for (size_t i = 0; i < edits->mount_count; i++) {
        struct json *mount =
            json_append(json_ensure(value, "mounts", JSON_ARRAY), json_new(JSON_OBJECT));
        struct json *options = json_ensure(mount, "options", JSON_ARRAY);

        json_set_string(mount, "hostPath", edits->mounts[i].host_path);
        json_set_string(mount, "containerPath", edits->mounts[i].container_path);
        json_append(options, json_new_string("rbind"));
        json_append(options, json_new_string("rprivate"));
        json_append(options, json_new_string(edits->mounts[i].read_only ? "ro" : "rw"));
    }
    return value;
}

static struct json *cdi_spec_of(const struct claim_contents *claim)
{
    struct json *spec = json_new(JSON_OBJECT);

    json_set_string(spec, "cdiVersion", "0.5.0");
    json_set_string(spec, "kind", CDI_KIND);
    for (size_t i = 0; i < claim->request_count; i++) {
        cleanup_free char *name = cdi_name(claim->uid, &claim->requests[i], i);

        if (!name)
            continue;

        struct json *device =
            json_append(json_ensure(spec, "devices", JSON_ARRAY), json_new(JSON_OBJECT));

        json_set_string(device, "name", name);
        json_set(device, "containerEdits", edits_to_json(&claim->requests[i].edits));
    }
    return spec;
}

static struct json *slot_list_of(const struct claim_contents *claim)
{
    struct json *list = json_new(JSON_OBJECT);

    json_set_int(list, "format", SLOTS_FORMAT);
    json_set_string(list, "claim", claim->uid);
    for (size_t i = 0; i < claim->device_count; i++) {
        struct json *row =
            json_append(json_ensure(list, "slots", JSON_ARRAY), json_new(JSON_OBJECT));
        cleanup_free char *slot = slot_id(basename(claim->devices[i].pool), claim->devices[i].slot);

        json_set_string(row, "instance", claim->devices[i].pool);
        json_set_string(row, "slot", slot);
    }
    for (size_t i = 0; i < claim->request_count; i++) {
        const struct device *edits = &claim->requests[i].edits;

        for (size_t k = 0; k < edits->node_count; k++)
            json_set_string(json_ensure(list, "links", JSON_OBJECT), edits->nodes[k].container_path,
                            edits->nodes[k].host_path);
    }
    return list;
}

static void pin_all(const struct json *list, struct slots *slots)
{
    cleanup_free char *claim_id = slot_id_of_claim(text_or(json_text_at(list, "claim"), ""));

    JSON_FOREACH(row, json_get(list, "slots")) {
        if (json_text_at(row, "instance") && json_text_at(row, "slot"))
            slots_pin(slots, json_text_at(row, "instance"), json_text_at(row, "slot"), claim_id);
    }
}

static int write_file(const char *directory, const char *uid, const char *extension,
                      const struct json *content, struct error *err)
{
    cleanup_free char *path = path_of(directory, uid, extension);
    cleanup_free char *text = json_write(content);

    return file_replace(path, text, err);
}

int claim_files_write(const char *directory, const struct claim_contents *claim,
                      struct slots *slots, struct error *err)
{
    cleanup_json struct json *list = slot_list_of(claim);
    cleanup_json struct json *spec = cdi_spec_of(claim);

    /* If this fails, the write says why. */
    mkdir(directory, ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
    if (write_file(directory, claim->uid, SLOTS_EXTENSION, list, err) < 0)
        return -1;
    pin_all(list, slots);
    return json_get(spec, "devices") ? write_file(directory, claim->uid, CDI_EXTENSION, spec, err)
                                     : 0;
}

static struct json *read_file(const char *path, struct error *err)
{
    cleanup_free char *text = file_read_trimmed(path, err);

    return text ? json_parse(text, err) : NULL;
}

int claim_files_follow_links(const char *directory, const char *uid, struct error *err)
{
    cleanup_free char *list_path = path_of(directory, uid, SLOTS_EXTENSION);
    cleanup_free char *spec_path = path_of(directory, uid, CDI_EXTENSION);

    if (!file_exists(spec_path))
        return 0;

    cleanup_json struct json *list = read_file(list_path, err);
    cleanup_json struct json *spec = list ? read_file(spec_path, err) : NULL;

    if (!spec)
        return -1;

    cleanup_free char *before = json_fingerprint(spec);

    JSON_FOREACH(device, json_get(spec, "devices")) {
        JSON_FOREACH(node, json_at(device, "containerEdits", "deviceNodes")) {
            const char *link = json_text_at(list, "links", text_or(json_text_at(node, "path"), ""));

            if (link)
                follow_link(node, link);
        }
    }

    cleanup_free char *after = json_fingerprint(spec);

    return text_equal(before, after) ? 0 : write_file(directory, uid, CDI_EXTENSION, spec, err);
}

int claim_files_remove(const char *directory, const char *uid, struct slots *slots,
                       struct error *err)
{
    static const char *const extensions[] = { CDI_EXTENSION, SLOTS_EXTENSION };
    cleanup_free char *claim_id = slot_id_of_claim(uid);

    for (size_t i = 0; i < ARRAY_LEN(extensions); i++) {
        cleanup_free char *path = path_of(directory, uid, extensions[i]);

        if (file_exists(path) && unlink(path) < 0)
            return error_set(err, "remove %s: %s", path, strerror(errno));
    }
    slots_unpin(slots, claim_id);
    return 0;
}

void claim_files_recall(const char *directory, struct slots *slots)
{
    cleanup_free char *pattern = path_of(directory, "*", SLOTS_EXTENSION);
    glob_t found = { 0 };

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        cleanup_error struct error err = { 0 };
        cleanup_json struct json *list = read_file(found.gl_pathv[i], &err);

        if (list)
            pin_all(list, slots);
        else
            log_warn("cannot read a claim's slots", "file", found.gl_pathv[i], "error",
                     err.message);
    }
    globfree(&found);
}
