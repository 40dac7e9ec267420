#include "common/base/masking.h"

#include <regex.h>

#include "common/base/buffer.h"

#define MASK "***"

/* In each, the last group is what is hidden. */
#define URL_LOGIN "(://)([^[:space:]\"]+)@"
#define NAMED_SECRET \
    "(password|passwd|pwd|secret|token|api[-_]?key)[\"']? *[=:] *[\"']?([^[:space:]\"'&]+)"
#define AUTHORIZATION "(authorization: *[a-z]+ +)([^[:space:]\"']+)"

static char *mask_matches(const char *text, const char *expression)
{
    struct buffer masked = { 0 };
    regmatch_t groups[3];
    regex_t pattern;

    must_exist(regcomp(&pattern, expression, REG_EXTENDED | REG_ICASE) == 0 ? &pattern : NULL);
    while (regexec(&pattern, text, ARRAY_LEN(groups), groups, 0) == 0) {
        buffer_add_bytes(&masked, text, (size_t)groups[2].rm_so);
        buffer_add(&masked, MASK);
        text += groups[2].rm_eo;
    }
    regfree(&pattern);
    buffer_add(&masked, text);
    return buffer_take(&masked);
}

char *mask_credentials(const char *text)
{
    cleanup_free char *without_logins = mask_matches(text, URL_LOGIN);
    cleanup_free char *without_headers = mask_matches(without_logins, AUTHORIZATION);

    return mask_matches(without_headers, NAMED_SECRET);
}
