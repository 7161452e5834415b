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
    struct kernel *kernel; /* the model's, or a copy of it */
    int64_t count;
    struct tunable *parameters;
    int64_t steps;       /* the most evaluations of all its searches */
    int64_t evaluations; /* so far */
};

/* Collective. Has room for the kernel's parameters and a few more. Release its pool even after a
 * failure. */
bool tuning_create(model *m, const struct selection *selection, struct tuning *tuning);

/* The same for a copy of the model's kernel. */
bool tuning_create_for(model *m, struct kernel *kernel, const struct selection *selection,
                       struct tuning *tuning);

/* Each appends parameters: one, and all that the kernel leaves free. A value that lies in the
 * kernel takes its bounds from there. */
struct tunable *tuning_add(struct tuning *tuning, const char *name, double *value);
void tuning_add_kernel(struct tuning *tuning);

/* Collective. Completes `search` and runs it, on at most `steps` evaluations in all unless the user
 * has set that. The kernel is refreshed for each evaluation, and at the end. */
bool tuning_search(struct tuning *tuning, struct search search, int64_t steps,
                   struct search_result *result);

/* Says which of the first `count` parameters ended on a bound: in a warning if it is the method's,
 * and in a note and the report's "on_bounds" if the user wrote it. */
void tuning_remark_on_bounds(const struct tuning *tuning, int64_t count, struct remarks *remarks);

/* Of all evaluations, given that of one. */
struct estimate tuning_estimate(const struct selection *selection, struct estimate evaluation);

#endif
