#include "common/model/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/digest.h"
#include "common/base/masking.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"

#define MAX_DEVICE_ID_BYTES 512
#define SHORT_HASH_BYTES 3
#define IDENTITY_BYTES 32
#define LONG_HASH_DIGITS 16
#define SHORTENING_HASH_BYTES 5

/* "<start of stem>-<hash of original><suffix>", within the limit. */
static char *hashed_name(const char *stem, const char *original, const char *suffix, size_t limit)
{
    cleanup_free char *hash = digest_hex(original, strlen(original), SHORTENING_HASH_BYTES);
    size_t length = strnlen(stem, limit - strlen(suffix) - strlen(hash) - 1);

    while (length > 1 && !isalnum((unsigned char)stem[length - 1]))
        length--;
    return xasprintf("%.*s-%s%s", (int)length, stem, hash, suffix);
}

static char *fitted_name(const char *stem, const char *suffix, size_t limit)
{
    if (strlen(stem) + strlen(suffix) <= limit)
        return xasprintf("%s%s", stem, suffix);
    return hashed_name(stem, stem, suffix, limit);
}

static char *without_dots(const char *name)
{
    char *copy = xstrdup(name);

    for (char *dot = strchr(copy, '.'); dot; dot = strchr(dot, '.'))
        *dot = '-';
    return copy;
}

char *device_identity(const char *id, const char *node)
{
    cleanup_buffer struct buffer input = { 0 };

    /* With its NUL, so that no other id and node give the same bytes. */
    buffer_add_bytes(&input, id, strlen(id) + 1);
    buffer_add(&input, text_or(node, ""));
    return digest_hex(input.data, input.length, IDENTITY_BYTES);
}

char *device_short_hash(const char *id, const char *node)
{
    cleanup_free char *input = xasprintf("%s%s", id, text_or(node, ""));

    return digest_hex(input, strlen(input), SHORT_HASH_BYTES);
}

char *device_long_hash(const char *identity)
{
    return xstrndup(identity, LONG_HASH_DIGITS);
}

char *device_id_as_stored(const char *id)
{
    cleanup_free char *masked = strchr(id, '@') ? mask_credentials(id) : NULL;

    return text_printable(text_or(masked, id), MAX_DEVICE_ID_BYTES);
}

static bool adds_path(const char *longer, const char *url)
{
    return text_starts_with(url, "opc.tcp://") && text_starts_with(longer, url) &&
           (longer[strlen(url)] == '/' || url[strlen(url) - 1] == '/');
}

bool device_ids_agree(const char *a, const char *b)
{
    return a && b && (text_equal(a, b) || adds_path(a, b) || adds_path(b, a));
}

char *name_of_instance(const char *configuration, const char *hash)
{
    cleanup_free char *suffix = xasprintf("-%s", hash);

    return fitted_name(configuration, suffix, MAX_DNS_SUBDOMAIN);
}

char *name_of_cdi_device(const char *configuration, const char *hash)
{
    return xasprintf("akri.sh/%s=%s", configuration, hash);
}

char *name_of_broker_pod(const char *instance, const char *node)
{
    cleanup_free char *plain = without_dots(instance);
    cleanup_free char *stem = node ? xasprintf("%s-%s", node, plain) : xstrdup(plain);

    return fitted_name(stem, "-pod", MAX_DNS_SUBDOMAIN);
}

char *name_of_broker_job(const char *instance, int64_t configuration_generation)
{
    cleanup_free char *stem = without_dots(instance);
    cleanup_free char *suffix = xasprintf("-%" PRId64 "-job", configuration_generation);

    /* A Job's name becomes a label on its Pods. */
    return fitted_name(stem, suffix, MAX_DNS_LABEL);
}

/* A Service's name starts with a letter and has no dots. */
static char *service_name(const char *stem)
{
    bool starts_well = isalpha((unsigned char)stem[0]);

    if (starts_well && !strchr(stem, '.'))
        return fitted_name(stem, "-svc", MAX_DNS_LABEL);

    cleanup_free char *plain = without_dots(stem);
    cleanup_free char *mended = xasprintf("%s%s", starts_well ? "" : "akri-", plain);
    return hashed_name(mended, stem, "-svc", MAX_DNS_LABEL);
}

char *name_of_instance_service(const char *instance)
{
    cleanup_free char *stem = without_dots(instance);

    return service_name(stem);
}

char *name_of_configuration_service(const char *configuration)
{
    return service_name(configuration);
}

char *name_of_claim_template(const char *instance, const char *hash)
{
    cleanup_free char *suffix = xasprintf("-claim-%.6s", hash);

    return fitted_name(instance, suffix, MAX_DNS_SUBDOMAIN);
}

char *name_of_slice(const char *namespace, const char *instance, size_t number)
{
    cleanup_free char *stem = xasprintf("%s.%s", instance, namespace);
    cleanup_free char *suffix = xasprintf(".vigla-%zu", number);

    return fitted_name(stem, suffix, MAX_DNS_SUBDOMAIN);
}

char *name_as_label_value(const char *name)
{
    return fitted_name(name, "", MAX_DNS_LABEL);
}

char *name_of_resource(const char *name)
{
    cleanup_free char *fitted = name_as_label_value(name);

    return xasprintf(RESOURCE_PREFIX "%s", fitted);
}

char *name_of_agent_lease(const char *node)
{
    cleanup_free char *name = xasprintf(AGENT_LEASE_PREFIX "%s", node);

    return fitted_name(name, "", MAX_DNS_SUBDOMAIN);
}

char *name_of_member_label(const char *node)
{
    cleanup_free char *fitted = name_as_label_value(node);

    return xasprintf(LABEL_MEMBER_PREFIX "%s", fitted);
}
