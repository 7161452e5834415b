/* Kernel ridge regression: min sum w (y - f(x) - b)^2 + lambda |f|^2 for each target. */
#ifndef MERCER_SOLVE_RIDGE_RIDGE_H
#define MERCER_SOLVE_RIDGE_RIDGE_H

#include "solve/linear/system.h"

/* Arrays are over the rows' layout. */
struct ridge_problem {
    int64_t target_count;
    const double *targets; /* NaN leaves the row out of that target's fit */
    const double *weights; /* optional */
    const double *lambdas; /* one per target */
    bool intercept;
    const int64_t *lines; /* for messages; optional */
};

struct ridge_solution {
    double *coefficients;                /* over the centres' layout */
    double *offsets, *residuals, *norms; /* per target */
    struct linear_effort effort;
};

bool ridge_solution_create(struct pool *pool, int64_t rows, int64_t targets,
                           struct ridge_solution *solution);

/* Targets with the same lambda and the same missing rows share one system. */
struct ridge_group {
    int64_t count;
    const int64_t *targets; /* which ones */
    double lambda;
    const double *weights; /* 0 where they are missing */
    const double *values;  /* their columns, 0 where they are missing */
};

/* Collective. Calls `visit` on each group in turn, until one fails. */
bool ridge_for_groups(context *ctx, int64_t rows, const struct ridge_problem *problem,
                      bool (*visit)(const struct ridge_group *group, void *state), void *state);

/* Collective. The weighted rows as a symmetric system: with S = W^1/2 and alpha = S x,
 * (W K + lambda I) alpha = W (y - c b) becomes (S K S + lambda I) x + S c b = S y, with the c of
 * intercept.h. The caller sets `basis_count` to fit b. `weights` may be NULL. */
bool ridge_system(struct pool *pool, struct linear_operator *kernel, const double *weights,
                  double lambda, struct linear_system *system);

/* Collective. A very heavy row drowns the others in the residual. These settings make an iteration
 * go on until the others are right too. */
struct linear_settings ridge_settings(context *ctx, int64_t rows,
                                      const struct linear_settings *settings,
                                      const struct ridge_problem *problem);

/* Collective. Every row is a centre. */
bool ridge_solve(struct linear_operator *kernel, const struct linear_settings *settings,
                 const struct ridge_problem *problem, struct ridge_solution *solution);

#endif
