#include "agent/discovery/onvif/roster.h"

#include <stdlib.h>

#include "agent/discovery/onvif/urls.h"
#include "common/base/text.h"

/* Twice the limit on devices, so that the limit can be named and a flood still ends. */
#define MAX_CANDIDATES (2 * (size_t)MAX_DEVICES)
#define MAX_STRAYS 1000

/* So that a lost datagram does not take a note away and bring it back. */
#define ROUNDS_REMEMBERED 3

static void free_camera(void *camera)
{
    camera_free(camera);
}

static void free_stray(void *value)
{
    struct stray *stray = value;

    free(stray->sender);
    free(stray->cause);
    free(stray);
}

void roster_done(struct roster *roster)
{
    table_done(&roster->cameras, free_camera);
    table_done(&roster->strays, free_stray);
    table_done(&roster->heard_urls, NULL);
}

static struct camera *find(const struct roster *roster, const char *url, const char *uuid)
{
    cleanup_free char *id = camera_id(url, uuid);

    return table_get(&roster->cameras, id);
}

bool roster_knows(const struct roster *roster, const struct camera *camera)
{
    return camera->state == CAMERA_ALIVE || roster->host->is_known(roster->host, camera->id, true);
}

static bool knows_url(const struct roster *roster, const char *url, const char *uuid)
{
    cleanup_free char *id = camera_id(url, uuid);
    const struct camera *camera = table_get(&roster->cameras, id);

    return camera ? roster_knows(roster, camera) : roster->host->is_known(roster->host, id, true);
}

/* NULL if there is no room for it. */
static struct camera *find_or_add(struct roster *roster, const char *url, const char *uuid)
{
    struct camera *camera = find(roster, url, uuid);

    if (camera)
        return camera;

    if (table_count(&roster->cameras) >= MAX_CANDIDATES && !knows_url(roster, url, uuid)) {
        if (!roster->has_overflowed)
            roster->changed(roster->context);
        roster->has_overflowed = true;
        roster->overflow_round = roster->round;
        return NULL;
    }

    camera = camera_new(url, uuid, logins_find(roster->logins, uuid), roster->settings);
    camera->heard.first_round = roster->round;
    table_put(&roster->cameras, camera->id, camera);
    return camera;
}

/* No call can change what a filter has decided. */
static bool is_worth_checking(const struct camera *camera)
{
    struct verdict verdict = camera_verdict(camera);
    bool is_final = camera->heard.verdict.filter || camera->is_described;

    return !camera->fetch && !(is_final && verdict.filter && !verdict.is_undecided);
}

static void remember_url(struct roster *roster, const char *url)
{
    if (table_count(&roster->heard_urls) < MAX_CANDIDATES)
        table_put(&roster->heard_urls, url, roster);
}

static struct camera *hear_url(struct roster *roster, const char *url, const struct sender *sender,
                               const struct probe_match *match)
{
    struct camera *camera = find_or_add(roster, url, match->uuid);

    remember_url(roster, url);
    if (!camera)
        return NULL;

    struct hearsay *heard = &camera->heard;
    struct hearsay before = *heard;

    /* Its answers to the two kinds of Probe may differ, and one without scopes denies none. */
    if (!heard->sender || match->scopes.count > 0)
        heard->verdict = verdict_on_match(roster->settings, match);
    if (!heard->sender)
        heard->sender = xstrdup(sender->address);
    heard->claims_onvif |= match->claims_onvif;
    heard->last_round = roster->round;
    heard->is_displaced = false;
    heard->is_second_try = false;

    if (before.is_displaced || !text_equal(before.verdict.filter, heard->verdict.filter))
        roster->changed(roster->context);

    /* However often it answers, it is checked once a round. */
    bool is_news = before.last_round != roster->round ||
                   before.claims_onvif != heard->claims_onvif || before.verdict.filter;
    if (is_news && is_worth_checking(camera))
        roster->wants_check(roster->context, camera);
    return camera;
}

/* Each URL is a device, so a camera that works at one kind of URL is not tried at the other: it
 * would get a second Instance. */
void roster_hear_match(struct roster *roster, const struct sender *sender,
                       const struct probe_match *match)
{
    cleanup_strlist struct strlist urls = { 0 };
    bool knows_advertised = false;

    for (size_t i = 0; i < match->urls.count; i++) {
        const char *url = match->urls.items[i];
        bool is_known = knows_url(roster, url, match->uuid);

        /* Another machine's loopback address would lead to some service of this one. */
        if (is_known || sender->is_this_machine || !url_is_loopback(url))
            strlist_add(&urls, url);
        knows_advertised |= is_known;
        remember_url(roster, url);
    }

    if (match->urls.count == 0 && !match->claims_onvif) {
        roster_hear_stray(roster, sender,
                          "it does not claim to be an ONVIF device, and gives no URL");
        return;
    }

    cleanup_free char *at_sender = url_at_sender(&match->urls, sender->address);
    if (at_sender && (urls.count == 0 || knows_url(roster, at_sender, match->uuid))) {
        hear_url(roster, at_sender, sender, match);
        if (!knows_advertised)
            return;
    }

    for (size_t i = 0; i < urls.count; i++) {
        struct camera *camera = hear_url(roster, urls.items[i], sender, match);
        if (!camera)
            continue;

        strlist_done(&camera->heard.urls);
        if (at_sender && !knows_advertised)
            strlist_add_all(&camera->heard.urls, &urls);
        text_replace(&camera->heard.url_at_sender, knows_advertised ? NULL : at_sender);
    }
}

void roster_hear_stray(struct roster *roster, const struct sender *sender, const char *cause)
{
    cleanup_free char *key = xasprintf("%s %s", sender->address, cause);
    struct stray *stray = table_get(&roster->strays, key);

    if (!stray && table_count(&roster->strays) < MAX_STRAYS) {
        stray = NEW(struct stray);
        stray->sender = xstrdup(sender->address);
        stray->cause = xstrdup(cause);
        table_put(&roster->strays, key, stray);
        roster->changed(roster->context);
    }
    if (stray)
        stray->last_round = roster->round;
}

static bool has_failed_at_every_url(const struct roster *roster, const struct camera *camera)
{
    for (size_t i = 0; i < camera->heard.urls.count; i++) {
        const struct camera *other = find(roster, camera->heard.urls.items[i], camera->uuid);

        if (other && (other->state == CAMERA_UNCHECKED || roster_knows(roster, other)))
            return false;
    }
    return true;
}

static void forget(struct roster *roster, struct camera *camera)
{
    camera_free(table_remove(&roster->cameras, camera->id));
    roster->changed(roster->context);
}

/* They have nothing more to say once the camera is found at its sender's address. */
static void forget_advertised_urls(struct roster *roster, const struct camera *at_sender)
{
    for (size_t i = 0; i < at_sender->heard.urls.count; i++) {
        struct camera *other = find(roster, at_sender->heard.urls.items[i], at_sender->uuid);

        if (other && other != at_sender && !other->fetch && !roster_knows(roster, other))
            forget(roster, other);
    }
}

struct camera *roster_after_check(struct roster *roster, const struct camera *camera)
{
    const struct hearsay *heard = &camera->heard;

    if (heard->is_second_try && camera->state == CAMERA_ALIVE)
        forget_advertised_urls(roster, camera);
    if (!heard->url_at_sender || !has_failed_at_every_url(roster, camera))
        return NULL;

    struct camera *second = find_or_add(roster, heard->url_at_sender, camera->uuid);
    if (!second)
        return NULL;

    if (!second->heard.sender) {
        second->heard.sender = xstrdup(heard->sender);
        second->heard.is_second_try = true;
        strlist_add_all(&second->heard.urls, &heard->urls);
    }
    second->heard.claims_onvif |= heard->claims_onvif;
    second->heard.last_round = heard->last_round;
    return is_worth_checking(second) ? second : NULL;
}

void roster_begin_round(struct roster *roster)
{
    roster->round++;
}

static void forget_old_strays(struct roster *roster)
{
    TABLE_FOREACH(entry, &roster->strays) {
        const struct stray *stray = table_value(entry);

        if (roster->round - stray->last_round >= ROUNDS_REMEMBERED) {
            free_stray(table_remove(&roster->strays, table_key(entry)));
            roster->changed(roster->context);
        }
    }
}

/* Multicast gets lost, so a known camera that was not heard is asked directly. */
static void miss(struct roster *roster, struct camera *camera)
{
    struct hearsay *heard = &camera->heard;
    bool is_recent = roster->round - heard->last_round < ROUNDS_REMEMBERED;

    if (!heard->is_displaced && table_get(&roster->heard_urls, camera->url)) {
        heard->is_displaced = true;
        roster->changed(roster->context);
    }

    bool has_instance = roster->host->is_known(roster->host, camera->id, true);
    bool may_be_there = !heard->is_displaced && is_worth_checking(camera);
    if (may_be_there && (has_instance || camera->state == CAMERA_ALIVE))
        roster->wants_check(roster->context, camera);
    else if (!has_instance && !camera->fetch && (!is_recent || heard->is_displaced))
        forget(roster, camera);
}

void roster_end_round(struct roster *roster)
{
    TABLE_FOREACH(entry, &roster->cameras) {
        struct camera *camera = table_value(entry);

        /* It has waited for a twin at an IPv4 address. */
        if (camera->heard.first_round == roster->round && url_is_ipv6(camera->url))
            roster->changed(roster->context);
        if (camera->heard.last_round != roster->round)
            miss(roster, camera);
    }
    roster->ended_round = roster->round;
    table_done(&roster->heard_urls, NULL);
    forget_old_strays(roster);

    if (roster->has_overflowed && roster->overflow_round != roster->round) {
        roster->has_overflowed = false;
        roster->changed(roster->context);
    }
}
