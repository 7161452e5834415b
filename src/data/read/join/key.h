/* The key: the columns of a target file that hold the ids of DATA's rows. */
#ifndef MERCER_DATA_READ_JOIN_KEY_H
#define MERCER_DATA_READ_JOIN_KEY_H

#include "data/read/join/id_match.h"

/* The columns of one of the two files. */
struct key_columns {
    struct picks ids;      /* those that may be the key */
    struct picks suspects; /* those that could show that position is wrong */
};

struct key_plan {
    struct input *data, *targets;
    struct key_columns of_data, of_targets;
    bool stated;          /* by --join */
    bool compound;        /* the `ids` are namesakes, and together they are one key */
    bool doubtful_target; /* the first of several default targets may be ids */
};

/* Not collective. Finds the columns to compare, has both inputs read them as text, and takes ids
 * out of the default targets. Call it once the fields have their columns, and before their rows
 * are read. `schema` is NULL for test rows. */
bool key_plan_create(const options *opts, struct schema *schema, struct input *data,
                     struct input *targets, struct key_plan *plan);

static inline bool key_plan_has_ids(const struct key_plan *plan) {
    return plan->of_data.ids.count > 0 && plan->of_targets.ids.count > 0;
}

/* If not, the files simply pair by position. */
static inline bool key_plan_compares(const struct key_plan *plan) {
    return key_plan_has_ids(plan) ||
           (plan->of_data.suspects.count > 0 && plan->of_targets.suspects.count > 0);
}

/* Collective. Finds the loaded records among the rows. `match->known` is NULL where they pair by
 * position. */
bool key_match(struct pool *pool, const struct key_plan *plan, const struct layout *rows,
               const struct layout *records, struct id_match *match);

#endif
