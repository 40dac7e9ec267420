/* libevent sends the queries, but the search is ours. Its own runs apart for IPv4 and IPv6, stops
 * at a domain whose server is away, and reports "no such name" after a server has refused. */

#include "common/net/resolver.h"

#include <arpa/inet.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/net/name_files.h"

#define FILES_LIFE_MS MINUTE_MS

/* How long a domain of the search list may keep the next one waiting. */
#define CANDIDATE_PATIENCE_MS 600

/* Some name servers never answer a query for IPv6. */
#define IPV6_PATIENCE_MS 50

#define NEVER_READ_MS (-FILES_LIFE_MS)
#define RESULT_PENDING (-1)
#define CAUSE_START "the name "

struct resolver {
    struct event_base *loop;
    struct evdns_base *dns; /* NULL until the files have been read */
    struct resolv_conf conf;
    struct buffer hosts;
    int64_t read_ms;
    size_t queries;
};

struct answer {
    struct query *query;
    int result; /* one of DNS_ERR_*, or RESULT_PENDING */
    struct strlist addresses;
};

/* It outlives a lookup that is cancelled, because libevent still calls back. */
struct query {
    struct resolver *resolver;
    struct lookup *lookup;
    struct answer *answer;
    struct evdns_request *request;
};

/* One of the full names that the name may stand for. */
struct candidate {
    struct answer ipv4;
    struct answer ipv6;
};

struct lookup {
    struct resolver *resolver;
    char *name;
    struct strlist full_names;
    struct candidate *candidates; /* one for each of those */
    size_t asked;

    int64_t timeout_ms;
    struct timer *start;
    struct timer *patience;
    struct timer *deadline;
    lookup_done *done;
    void *context;
};

struct resolver *resolver_new(struct event_base *loop)
{
    struct resolver *resolver = NEW(struct resolver);

    resolver->loop = loop;
    return resolver;
}

/* While queries run, as they always do with a dead server, new servers join the old ones. */
static void forget_files(struct resolver *resolver)
{
    resolver->read_ms = NEVER_READ_MS;
    if (resolver->dns && resolver->queries == 0)
        evdns_base_free(STEAL(resolver->dns), 0);
    resolv_conf_done(&resolver->conf);
    buffer_done(&resolver->hosts);
}

void resolver_free(struct resolver *resolver)
{
    /* Cancelled queries are freed by their callbacks, which are already due. */
    if (resolver->queries > 0)
        event_base_loop(resolver->loop, EVLOOP_NONBLOCK);
    resolver->queries = 0;
    forget_files(resolver);
    free(resolver);
}

static int read_if_present(const char *path, struct buffer *ret, struct error *err)
{
    return file_exists(path) ? file_read(path, ret, err) : 0;
}

static struct evdns_base *open_dns(struct event_base *loop)
{
    struct evdns_base *dns = must_exist(evdns_base_new(loop, 0));

    /* Some routers answer in their own case, and would never be believed. */
    evdns_base_set_option(dns, "randomize-case", "0");

    /* Queries go to the name servers in turn, and a dead one must not use up our time. */
    evdns_base_set_option(dns, "timeout", "0.5");
    evdns_base_set_option(dns, "attempts", "6");
    evdns_base_set_option(dns, "max-timeouts", "1");

    /* Nor must queries for a dead domain keep all others waiting. */
    evdns_base_set_option(dns, "max-inflight", "1024");
    return dns;
}

/* What could not be read or opened, as for want of descriptors, is tried again the next time. */
static int refresh_files(struct resolver *resolver, struct error *err)
{
    cleanup_buffer struct buffer conf = { 0 };
    struct utsname machine = { 0 };

    if (resolver->dns && evdns_base_count_nameservers(resolver->dns) > 0 &&
        clock_steady_ms() - resolver->read_ms < FILES_LIFE_MS)
        return 0;

    forget_files(resolver);
    if (read_if_present("/etc/resolv.conf", &conf, err) < 0 ||
        read_if_present("/etc/hosts", &resolver->hosts, err) < 0)
        return -1;

    uname(&machine);
    resolv_conf_parse(buffer_text(&conf), machine.nodename, &resolver->conf);
    if (!resolver->dns)
        resolver->dns = open_dns(resolver->loop);
    for (size_t i = 0; i < resolver->conf.servers.count; i++)
        evdns_base_nameserver_ip_add(resolver->dns, resolver->conf.servers.items[i]);
    resolver->read_ms = clock_steady_ms();
    return 0;
}

static void answer_done(struct answer *answer)
{
    if (answer->query) {
        answer->query->lookup = NULL;
        evdns_cancel_request(answer->query->resolver->dns, answer->query->request);
    }
    strlist_done(&answer->addresses);
}

void lookup_cancel(struct lookup *lookup)
{
    if (!lookup)
        return;

    for (size_t i = 0; i < lookup->asked; i++) {
        answer_done(&lookup->candidates[i].ipv4);
        answer_done(&lookup->candidates[i].ipv6);
    }
    timer_free(lookup->start);
    timer_free(lookup->patience);
    timer_free(lookup->deadline);
    strlist_done(&lookup->full_names);
    free(lookup->candidates);
    free(lookup->name);
    free(lookup);
}

static void finish(struct lookup *lookup, const struct strlist *addresses,
                   const struct net_failure *failure)
{
    lookup_done *done = lookup->done;
    void *context = lookup->context;

    lookup_cancel(lookup);
    done(context, addresses, failure);
}

bool failure_is_of_lookup(const struct net_failure *failure)
{
    return text_starts_with(failure->cause, CAUSE_START);
}

static void fail_to_look(struct lookup *lookup, const char *why)
{
    cleanup_free char *cause = xasprintf(CAUSE_START "%s does not resolve: %s", lookup->name, why);

    finish(lookup, NULL, &(struct net_failure){ cause, .is_ours = true });
}

static bool has_address(const struct candidate *candidate)
{
    return candidate->ipv4.addresses.count + candidate->ipv6.addresses.count > 0;
}

static bool is_pending(const struct candidate *candidate)
{
    return candidate->ipv4.query || candidate->ipv6.query;
}

/* What has kept us from knowing that the name has no address; DNS_ERR_NONE if nothing has. */
static int obstacle(const struct candidate *candidate)
{
    int ipv4 = candidate->ipv4.result;
    int ipv6 = candidate->ipv6.result;

    if (ipv4 == DNS_ERR_NOTEXIST)
        return DNS_ERR_NONE;
    if (ipv4 != DNS_ERR_NODATA)
        return ipv4;
    return ipv6 == DNS_ERR_NOTEXIST || ipv6 == DNS_ERR_NODATA ? DNS_ERR_NONE : ipv6;
}

/* Ends the lookup with what is known by now. */
static void conclude(void *context)
{
    struct lookup *lookup = context;
    int problem = lookup->asked < lookup->full_names.count ? RESULT_PENDING : DNS_ERR_NONE;

    for (size_t i = 0; i < lookup->asked; i++) {
        const struct candidate *candidate = &lookup->candidates[i];
        cleanup_strlist struct strlist addresses = { 0 };

        strlist_add_all(&addresses, &candidate->ipv4.addresses);
        strlist_add_all(&addresses, &candidate->ipv6.addresses);

        /* Trying IPv6 alone, for want of an answer, would blame the host on a node without it. */
        bool lacks_ipv4_answer = candidate->ipv4.result == DNS_ERR_TIMEOUT || candidate->ipv4.query;
        if (addresses.count > 0 && !lacks_ipv4_answer) {
            finish(lookup, &addresses, NULL);
            return;
        }
        if (problem == DNS_ERR_NONE)
            problem = obstacle(candidate);
    }

    if (problem == DNS_ERR_NONE) {
        cleanup_free char *cause = xasprintf(CAUSE_START "%s does not resolve", lookup->name);
        finish(lookup, NULL, &(struct net_failure){ cause, .is_ours = false });
    } else if (problem == RESULT_PENDING || problem == DNS_ERR_TIMEOUT) {
        /* libevent reports a server's failure as a timeout. */
        fail_to_look(lookup, "no name server answers, or they fail");
    } else {
        cleanup_free char *why =
            xasprintf("the name server gives the error \"%s\"", evdns_err_to_string(problem));
        fail_to_look(lookup, why);
    }
}

/* An address counts once no preferred name can still yield one. */
static void go_on(struct lookup *lookup)
{
    bool awaits_preferred = false;

    for (size_t i = 0; i < lookup->asked; i++) {
        const struct candidate *candidate = &lookup->candidates[i];

        if (has_address(candidate)) {
            timer_stop(lookup->patience);
            if (!awaits_preferred && !candidate->ipv4.query)
                timer_start_by(lookup->deadline, is_pending(candidate) ? IPV6_PATIENCE_MS : 0);
            return;
        }
        awaits_preferred |= is_pending(candidate) && obstacle(candidate) != DNS_ERR_NONE;
    }

    const struct candidate *last = &lookup->candidates[lookup->asked - 1];
    if (lookup->asked == lookup->full_names.count && !awaits_preferred)
        timer_start(lookup->deadline, 0);
    else if (!is_pending(last) || obstacle(last) == DNS_ERR_NONE)
        timer_start(lookup->patience, 0);
}

static void on_reply(int result, char type, int count, int ttl, void *addresses, void *context)
{
    cleanup_free struct query *query = context;
    int family = type == DNS_IPv4_A ? AF_INET : AF_INET6;
    size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    query->resolver->queries--;
    if (!query->lookup)
        return;

    query->answer->query = NULL;
    query->answer->result = result == DNS_ERR_NONE && count == 0 ? DNS_ERR_NODATA : result;
    for (size_t i = 0; i < (size_t)count; i++) {
        char text[INET6_ADDRSTRLEN] = "";

        inet_ntop(family, (const char *)addresses + i * size, text, sizeof text);
        strlist_add(&query->answer->addresses, text);
    }
    go_on(query->lookup);
}

static void ask(struct lookup *lookup, const char *name, int family, struct answer *answer)
{
    struct resolver *resolver = lookup->resolver;
    struct query *query = NEW(struct query);

    *query = (struct query){ .resolver = resolver, .lookup = lookup, .answer = answer };
    if (family == AF_INET)
        query->request =
            evdns_base_resolve_ipv4(resolver->dns, name, DNS_QUERY_NO_SEARCH, on_reply, query);
    else
        query->request =
            evdns_base_resolve_ipv6(resolver->dns, name, DNS_QUERY_NO_SEARCH, on_reply, query);

    /* It is too long to be a name. */
    if (!query->request) {
        answer->result = DNS_ERR_NOTEXIST;
        free(query);
        return;
    }
    answer->result = RESULT_PENDING;
    answer->query = query;
    resolver->queries++;
}

static void ask_next_candidate(void *context)
{
    struct lookup *lookup = context;

    if (lookup->asked == lookup->full_names.count)
        return;

    /* Between two candidates, another lookup may have failed to read the files again. */
    if (!lookup->resolver->dns || evdns_base_count_nameservers(lookup->resolver->dns) == 0) {
        fail_to_look(lookup, "the agent cannot open a socket to any name server");
        return;
    }

    const char *name = lookup->full_names.items[lookup->asked];
    struct candidate *candidate = &lookup->candidates[lookup->asked++];
    ask(lookup, name, AF_INET, &candidate->ipv4);
    ask(lookup, name, AF_INET6, &candidate->ipv6);
    timer_start(lookup->patience, CANDIDATE_PATIENCE_MS);
    go_on(lookup);
}

static void begin(void *context)
{
    struct lookup *lookup = context;
    struct resolver *resolver = lookup->resolver;
    cleanup_strlist struct strlist addresses = { 0 };
    cleanup_error struct error err = { 0 };

    if (refresh_files(resolver, &err) < 0) {
        fail_to_look(lookup, err.message);
        return;
    }

    hosts_find(buffer_text(&resolver->hosts), lookup->name, &addresses);
    if (addresses.count == 0 && strcasecmp(lookup->name, "localhost") == 0)
        strlist_split(&addresses, "127.0.0.1 ::1", ' ');
    if (addresses.count > 0) {
        finish(lookup, &addresses, NULL);
        return;
    }

    resolv_conf_candidates(&resolver->conf, lookup->name, &lookup->full_names);
    lookup->candidates = xcalloc(lookup->full_names.count, sizeof *lookup->candidates);
    timer_start(lookup->deadline, lookup->timeout_ms);
    ask_next_candidate(lookup);
}

struct lookup *lookup_start(struct resolver *resolver, const char *name, int64_t timeout_ms,
                            lookup_done *done, void *context)
{
    struct lookup *lookup = NEW(struct lookup);

    lookup->resolver = resolver;
    lookup->name = xstrdup(name);
    lookup->timeout_ms = timeout_ms;
    lookup->done = done;
    lookup->context = context;
    lookup->start = timer_new(resolver->loop, begin, lookup);
    lookup->patience = timer_new(resolver->loop, ask_next_candidate, lookup);
    lookup->deadline = timer_new(resolver->loop, conclude, lookup);
    timer_start(lookup->start, 0);
    return lookup;
}
