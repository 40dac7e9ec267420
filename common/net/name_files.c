#include "common/net/name_files.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

#define SPACES " \t\r"

/* Takes the words of the next line off the text, without its comment. */
static void take_line(const char **text, struct strlist *ret_words)
{
    cleanup_free char *line = xstrndup(*text, strcspn(*text, "#;\n"));
    char *rest = NULL;

    for (char *word = strtok_r(line, SPACES, &rest); word; word = strtok_r(NULL, SPACES, &rest))
        strlist_add(ret_words, word);

    *text += strcspn(*text, "\n");
    if (**text == '\n')
        ++*text;
}

static void read_setting(struct resolv_conf *conf, const struct strlist *words)
{
    const char *key = words->items[0];
    bool is_search = text_equal(key, "search") || text_equal(key, "domain");

    if (text_equal(key, "nameserver"))
        strlist_add_once(&conf->servers, words->items[1]);
    if (is_search)
        strlist_done(&conf->search);

    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        int64_t ndots = 0;

        if (is_search)
            strlist_add(&conf->search, word);
        else if (text_equal(key, "options") && text_starts_with(word, "ndots:") &&
                 text_to_int(word + strlen("ndots:"), &ndots) && ndots >= 0)
            conf->ndots = (size_t)ndots;
    }
}

void resolv_conf_parse(const char *text, const char *machine_name, struct resolv_conf *ret)
{
    const char *dot = strchr(machine_name, '.');

    *ret = (struct resolv_conf){ .ndots = 1 };
    while (*text) {
        cleanup_strlist struct strlist words = { 0 };

        take_line(&text, &words);
        if (words.count > 1)
            read_setting(ret, &words);
    }

    if (ret->servers.count == 0)
        strlist_add(&ret->servers, "127.0.0.1");
    if (ret->search.count == 0 && dot)
        strlist_add(&ret->search, dot + 1);
}

void resolv_conf_done(struct resolv_conf *conf)
{
    strlist_done(&conf->servers);
    strlist_done(&conf->search);
}

void resolv_conf_candidates(const struct resolv_conf *conf, const char *name, struct strlist *ret)
{
    size_t dots = 0;
    bool is_absolute = false;

    for (const char *at = name; *at; at++) {
        is_absolute = *at == '.';
        dots += is_absolute ? 1 : 0;
    }

    if (dots >= conf->ndots)
        strlist_add(ret, name);
    for (size_t i = 0; i < conf->search.count && !is_absolute; i++) {
        if (!text_equal(conf->search.items[i], "."))
            strlist_addf(ret, "%s.%s", name, conf->search.items[i]);
    }
    strlist_add_once(ret, name);
}

void hosts_find(const char *text, const char *name, struct strlist *ret)
{
    /* Files that block advertisers are long, and seldom hold the name. */
    if (!strcasestr(text, name))
        return;

    while (*text) {
        cleanup_strlist struct strlist words = { 0 };

        take_line(&text, &words);
        for (size_t i = 1; i < words.count; i++) {
            if (strcasecmp(words.items[i], name) == 0)
                strlist_add_once(ret, words.items[0]);
        }
    }
}
