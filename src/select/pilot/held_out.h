/* The exact held-out errors of one ridge fit to the first rows of the pilot's sample, on one
 * thread. Nothing here is collective.
 *
 * With S the roots of the weights, let G be the inverse of S K S + lambda I, confined to the
 * vectors orthogonal to S 1 if there is an intercept. A fit without the rows F leaves the residuals
 * e on them, where G_FF S e = (G S y)_F. */
#ifndef MERCER_SELECT_PILOT_HELD_OUT_H
#define MERCER_SELECT_PILOT_HELD_OUT_H

#include "select/pilot/sample.h"

/* Those rows, and the groups in which they are held out. */
struct pilot_level {
    const struct pilot_sample *sample;
    const struct pilot_problem *problem;
    int64_t count;
    int64_t centers; /* the first rows, where they are fewer than all; or 0 */
    int64_t group_count, largest_group;
    int64_t *members, *starts; /* group g has the members from starts[g] up to starts[g + 1] */
};

bool pilot_level_create(struct pool *pool, const struct pilot_sample *sample,
                        const struct pilot_problem *problem, int64_t count,
                        struct pilot_level *level);

struct held_out_errors {
    double loss;  /* the logarithm of a typical error; infinite if the matrix is not definite */
    double error; /* the geometric mean of the columns' root mean squares, in their units */
    double column_errors[MOST_NUMERIC_COLUMNS];
    double slack; /* the mean of lambda G_ii */
};

/* The doubles of workspace that a fit takes. */
int64_t held_out_space(const struct pilot_level *level);

/* The workspace starts with the lower triangle of K, and is overwritten. `residuals` is NULL, or
 * receives a column for each of the sample's. */
struct held_out_errors held_out_measure(const struct pilot_level *level, double lambda,
                                        double *space, double *residuals);

#endif
