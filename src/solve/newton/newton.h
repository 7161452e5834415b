/* Newton's method for min sum w loss(y, f(x) + b) + lambda |f|^2 with a smooth convex loss. */
#ifndef MERCER_SOLVE_NEWTON_NEWTON_H
#define MERCER_SOLVE_NEWTON_NEWTON_H

#include "solve/linear/linear.h"

/* Arrays are over the rows' layout. */
struct newton_problem {
    struct gram *gram;
    double lambda;
    const double *targets; /* NaN leaves the row out */
    const double *weights; /* optional */
    const int64_t *lines;  /* for messages; optional */

    mercer_loss_fn loss;
    void *loss_user;
    bool of_difference; /* the loss depends on value - target alone */

    /* In place of `loss`: the softmax's log loss, with a function for each class. Targets are
     * classes from 0, and each class has a row. */
    int64_t class_count;
};

struct newton_solution {
    double *coefficients, *offsets; /* the caller's: a column, and a number, for each function */
    double objective, norm;
    double residual;    /* the gradient's norm, over its norm at the best constant */
    int64_t iterations; /* Newton steps */
    enum solver solver; /* of the last one */
};

/* Collective. `max_iterations` counts Newton steps. */
bool newton_solve(const struct newton_problem *problem, const struct linear_settings *settings,
                  struct newton_solution *solution);

/* Not collective. What a rank with `rows` rows needs for `width` functions, apart from tiles, the
 * linear solver and the softmax's preconditioner, which adapt to what is left. */
double newton_bytes(int64_t rows, int64_t width);

/* Not collective. The rank of that preconditioner, where so much is `available` beside the above.
 */
int64_t softmax_rank(int64_t total, int64_t rows, int64_t width, double available);

/* Overwrites `count` values, `stride` apart, with their softmax. Returns minus the logarithm of
 * the one numbered `chosen`, exactly even where that one rounds to 0 or 1. */
double softmax(int64_t count, int64_t stride, double *values, int64_t chosen);

#endif
