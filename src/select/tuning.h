/* Tunes a model's parameters, the kernel's and the method's own, by any objective. */
#ifndef MERCER_SELECT_TUNING_H
#define MERCER_SELECT_TUNING_H

#include "core/memory/estimate.h"
#include "model/model.h"
#include "select/search.h"
#include "select/selection.h"

struct tuning {
    struct pool pool;
    model *m;
    int64_t count;
    struct tunable *parameters;
    int64_t steps;       /* the most evaluations of all its searches */
    int64_t evaluations; /* so far */
};

/* Collective. Has room for the kernel's parameters and a few more. Release its pool even after a
 * failure. */
bool tuning_create(model *m, const struct selection *selection, struct tuning *tuning);

/* Each appends parameters: one, and all that the kernel leaves free. */
struct tunable *tuning_add(struct tuning *tuning, const char *name, double *value);
void tuning_add_kernel(struct tuning *tuning);

/* Collective. Completes `search` and runs it, on at most `steps` evaluations in all unless the user
 * has set that. The kernel is refreshed for each evaluation, and at the end. */
bool tuning_search(struct tuning *tuning, struct search search, int64_t steps,
                   struct search_result *result);

/* Of the first `count` parameters. */
void tuning_remark_on_bounds(const struct tuning *tuning, int64_t count, struct remarks *remarks);

/* The same in plain warnings. */
void tuning_warn_of_bounds(const struct tuning *tuning, int64_t count);

/* Of all evaluations, given that of one. */
struct estimate tuning_estimate(const struct selection *selection, struct estimate evaluation);

#endif
