#include "common/model/maintenance.h"

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/names.h"

#define MAX_SCORE 100
#define MAX_VALUE_BYTES_SHOWN 64

const char *maintenance_state_name(enum maintenance_state state)
{
    static const char *const names[] = {
        [MAINTENANCE_AVAILABLE] = "Available",
        [MAINTENANCE_CORDONED] = "Cordoned",
        [MAINTENANCE_DRAINING] = "Draining",
    };

    return names[state];
}

static bool read_state(const char *text, enum maintenance_state *ret)
{
    for (enum maintenance_state state = 0; state < MAINTENANCE_STATE_COUNT; state++) {
        if (text_equal(text, maintenance_state_name(state))) {
            *ret = state;
            return true;
        }
    }
    return false;
}

static bool read_score(const char *text, int *ret)
{
    int64_t score = 0;

    if (!text_to_int(text, &score) || score < 0 || score > MAX_SCORE)
        return false;

    *ret = (int)score;
    return true;
}

static void add_problem(struct buffer *problem, const char *key, const char *value,
                        const char *wanted)
{
    cleanup_free char *shown = text_printable(value, MAX_VALUE_BYTES_SHOWN);

    buffer_separate(problem, " ");
    buffer_printf(problem, "The annotation %s is ignored: \"%s\" is not %s.", key, shown, wanted);
}

struct maintenance maintenance_read(const struct json *annotations)
{
    const char *state = json_text_at(annotations, ANNOTATION_STATE);
    const char *score = json_text_at(annotations, ANNOTATION_SCORE);
    struct maintenance maintenance = { .score = DEFAULT_SCORE };
    struct buffer problem = { 0 };

    if (!text_is_empty(state) && !read_state(state, &maintenance.state))
        add_problem(&problem, ANNOTATION_STATE, state, "Cordoned or Draining");
    if (!text_is_empty(score) && !read_score(score, &maintenance.score))
        add_problem(&problem, ANNOTATION_SCORE, score, "a whole number from 0 to 100");

    maintenance.problem = problem.data;
    return maintenance;
}
