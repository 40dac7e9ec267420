#include "common/kube/cache.h"
#include "common/model/node.h"
#include "tests/unit/support/testing.h"

struct fixture {
    struct cache *cache;
    struct strlist heard;
};

static void hear(void *heard, const struct object *old, const struct object *new)
{
    if (new)
        strlist_addf(heard, "%s%s@%s", old ? "~" : "+", new->name, new->resource_version);
    else if (old)
        strlist_addf(heard, "-%s", old->name);
}

static struct json *object(const char *name, const char *uid, int version)
{
    return yaml("{metadata: {name: %s, uid: %s, resourceVersion: '%d'}}", name, uid, version);
}

static void list_add(struct fixture *fixture, const char *name, const char *uid, int version)
{
    cleanup_json struct json *value = object(name, uid, version);
    cache_list_add(fixture->cache, value, NULL);
}

static void event(struct fixture *fixture, const char *type, const char *name, const char *uid,
                  int version)
{
    cleanup_json struct json *value = object(name, uid, version);
    cache_apply_event(fixture->cache, type, value, NULL);
}

static void offer(struct fixture *fixture, const char *name, const char *uid, int version)
{
    cleanup_json struct json *value = object(name, uid, version);
    cache_offer(fixture->cache, value);
}

static void expect_heard(struct fixture *fixture, const char *want)
{
    cleanup_free char *heard = strlist_join(&fixture->heard, " ");

    expect_text("changes", heard, want);
    strlist_done(&fixture->heard);
}

/* Holds a@5 and b@6, listed at version 10. */
static void fixture_init(struct fixture *fixture)
{
    *fixture = (struct fixture){ .cache = cache_new(&node_resource, hear, &fixture->heard) };
    cache_list_begin(fixture->cache);
    list_add(fixture, "a", "a1", 5);
    list_add(fixture, "b", "b1", 6);
    expect_heard(fixture, "");
    cache_list_commit(fixture->cache, "10");
    expect_heard(fixture, "+a@5 +b@6");
}

static void fixture_done(struct fixture *fixture)
{
    cache_free(fixture->cache);
    strlist_done(&fixture->heard);
}

static void test_relist_reports_only_differences(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    cache_list_begin(fixture.cache);
    list_add(&fixture, "abandoned", "x", 11);
    cache_list_begin(fixture.cache);
    list_add(&fixture, "a", "a1", 5);
    list_add(&fixture, "c", "c1", 12);
    cache_list_commit(fixture.cache, "20");
    expect_heard(&fixture, "-b +c@12");
}

static void test_new_uid_is_a_delete_and_an_add(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    event(&fixture, "MODIFIED", "a", "a2", 11);
    expect_heard(&fixture, "-a +a@11");
}

static void test_bookmark_only_moves_the_version(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    event(&fixture, "BOOKMARK", "''", "''", 99);
    expect_heard(&fixture, "");
    expect_text("version", cache_version(fixture.cache), "99");
}

static void test_own_write_outruns_the_watch(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    offer(&fixture, "a", "a1", 13);
    event(&fixture, "MODIFIED", "a", "a1", 11);
    event(&fixture, "MODIFIED", "a", "a1", 13);
    event(&fixture, "MODIFIED", "a", "a1", 14);
    expect_heard(&fixture, "~a@13 ~a@14");
}

static void test_late_reply_revives_nothing(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    event(&fixture, "DELETED", "a", "a1", 12);
    offer(&fixture, "a", "a1", 11);
    cache_forget(fixture.cache, "b", "b1");
    event(&fixture, "MODIFIED", "b", "b1", 13);
    expect_heard(&fixture, "-a -b");
}

static void test_delete_of_a_predecessor_spares_the_successor(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    offer(&fixture, "a", "a2", 15);
    event(&fixture, "DELETED", "a", "a1", 12);
    expect_heard(&fixture, "-a +a@15");
}

static void test_relist_overrides_all_but_writes_made_during_it(void **state)
{
    CLEANUP(fixture_done) struct fixture fixture;
    fixture_init(&fixture);

    offer(&fixture, "a", "a1", 50);
    cache_list_begin(fixture.cache);
    list_add(&fixture, "a", "a1", 3);
    offer(&fixture, "c", "c1", 51);
    cache_list_commit(fixture.cache, "4");
    expect_heard(&fixture, "~a@50 +c@51 -b ~a@3");
}

static void by_uid_letter(const struct object *object, struct strlist *ret_keys)
{
    strlist_addf(ret_keys, "%c", object->uid[0]);
}

static void test_an_index_follows_the_cache(void **state)
{
    CLEANUP(index_done) struct index index = { 0 };
    CLEANUP(fixture_done) struct fixture fixture = { cache_new(&node_resource, NULL, NULL) };

    cache_add_index(fixture.cache, &index, by_uid_letter);
    event(&fixture, "ADDED", "a", "x1", 1);
    event(&fixture, "ADDED", "b", "x2", 2);
    event(&fixture, "MODIFIED", "a", "x1", 3);
    event(&fixture, "MODIFIED", "b", "y1", 4);
    assert_int_equal(index_get(&index, "x").count, 1);
    assert_ptr_equal(index_get(&index, "x").items[0], cache_get(fixture.cache, "a"));

    event(&fixture, "DELETED", "b", "y1", 5);
    assert_int_equal(index_get(&index, "y").count, 0);
}

static void test_a_large_bucket_loses_only_what_is_removed(void **state)
{
    static char items[200000];
    CLEANUP(index_done) struct index index = { 0 };

    FOR_EACH_ROW(item, items)
        index_add(&index, "key", item);
    index_add(&index, "key", &items[0]);
    index_remove(&index, "key", &index);

    for (size_t i = 0; i < ARRAY_LEN(items); i += 2)
        index_remove(&index, "key", &items[i]);

    struct index_bucket left = index_get(&index, "key");
    for (size_t i = 0; i < left.count; i++)
        items[(const char *)left.items[i] - items]++;
    for (size_t i = 0; i < ARRAY_LEN(items); i++) {
        assert_int_equal(items[i], i == 0 || i % 2 == 1);
        index_remove(&index, "key", &items[i]);
    }
    assert_int_equal(index_get(&index, "key").count, 0);
}

static void test_reply_without_the_selected_labels_is_ignored(void **state)
{
    static const struct {
        const char *labels, *heard;
    } rows[] = {
        { "{team: x, zone: ''}", "+c@11" },
        { "{team: y, zone: ''}", "" },
        { "{team: x}", "" },
        { "null", "" },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(fixture_done) struct fixture fixture;
        fixture_init(&fixture);
        cleanup_json struct json *value =
            yaml("{metadata: {name: c, uid: c1, resourceVersion: '11', labels: %s}}", row->labels);

        cache_select_labels(fixture.cache, "team=x,zone");
        cache_offer(fixture.cache, value);
        expect_heard(&fixture, row->heard);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_index_follows_the_cache),
        cmocka_unit_test(test_a_large_bucket_loses_only_what_is_removed),
        cmocka_unit_test(test_reply_without_the_selected_labels_is_ignored),
        cmocka_unit_test(test_relist_reports_only_differences),
        cmocka_unit_test(test_new_uid_is_a_delete_and_an_add),
        cmocka_unit_test(test_bookmark_only_moves_the_version),
        cmocka_unit_test(test_own_write_outruns_the_watch),
        cmocka_unit_test(test_late_reply_revives_nothing),
        cmocka_unit_test(test_delete_of_a_predecessor_spares_the_successor),
        cmocka_unit_test(test_relist_overrides_all_but_writes_made_during_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
