/* A Cholesky factor for each group of targets. The model keeps them for as long as there is room,
 * and makes them again when they are wanted. What takes a fit or a model is collective. */
#ifndef MERCER_METHODS_GP_ALGEBRA_FACTORS_H
#define MERCER_METHODS_GP_ALGEBRA_FACTORS_H

#include "methods/gp/fit.h"

/* The rows whose deviations a batch should have room for. */
enum { DEVIATION_ROWS = 1024 };

enum gp_factoring {
    GP_ANY_SOLVER,      /* which gives no likelihood */
    GP_DISCARD_FACTORS, /* once each has given its group's solution and likelihood */
    GP_KEEP_FACTORS
};

/* Solves for every group's coefficients and mean, and reports the solver. */
bool gp_solve(struct gp_fit *f, enum gp_factoring factoring);

/* The step of that in a plan, to amend. It counts one factor. */
struct estimate *gp_forecast_solve(struct forecast *f, const struct gp_problem *problem,
                                   enum gp_factoring factoring);

/* A group's factored process; NULL on failure. */
const struct process *gp_process(model *m, int64_t group);

/* Not collective. A cure for a factor that does not fit, with --neighbors if they would do. */
const char *gp_memory_cure(const struct gp_fit *f, const char *cure);

#endif
