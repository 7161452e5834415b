/* Newton's method for min sum w loss(y, f(x) + b) + lambda |f|^2 with a smooth convex loss. */
#ifndef MERCER_SOLVE_NEWTON_NEWTON_H
#define MERCER_SOLVE_NEWTON_NEWTON_H

#include "solve/linear/solver.h"

/* Arrays are over the rows' layout. */
struct newton_problem {
    struct linear_operator *kernel;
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

    /* Optional: the solution on the same rows for other parameters, to start from. */
    const double *start_coefficients, *start_offsets;
};

struct newton_solution {
    double *coefficients, *offsets; /* the caller's: a column, and a number, for each function */
    double *values;                 /* optional: the functions at every row, left out or not */
    double objective, norm;
    double residual;    /* the gradient's norm, over its norm at the best constant */
    int64_t iterations; /* Newton steps */
    const struct linear_solver *solver; /* of the last one */
};

/* Collective. `max_iterations` counts Newton steps. */
bool newton_solve(const struct newton_problem *problem, const struct linear_settings *settings,
                  struct newton_solution *solution);

/* What a rank with `rows` rows needs for `width` functions, apart from tiles, the linear solver
 * and the softmax's preconditioner, which adapt to what is left. */
static inline double newton_bytes(int64_t rows, int64_t width) {
    enum { ARRAYS = 24 };
    return (double)width * (ARRAYS * (double)rows + 4 * (double)width) * sizeof(double);
}

#endif
