/* A Cholesky factor for each group of targets. The model keeps them for as long as there is room,
 * and makes them again when they are wanted. What takes a fit or a model is collective. */
#ifndef MERCER_METHODS_GP_ALGEBRA_FACTORS_H
#define MERCER_METHODS_GP_ALGEBRA_FACTORS_H

#include "methods/gp/fit.h"

/* The rows whose deviations a batch should have room for. */
enum { DEVIATION_ROWS = 1024 };

/* As many of those as a batch can hold, where each has so many features and targets. Every batch
 * reads the whole factor, so they are made large. */
static inline int64_t gp_deviation_rows(int64_t features, int64_t targets) {
    enum { BATCH_VALUES = 1 << 23 };
    return min64(DEVIATION_ROWS, BATCH_VALUES / (1 + features + targets));
}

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

/* What the groups' factors hold on a rank in a plan, beside a step of so many bytes. They stay for
 * as long as they fit, and one does in any case. */
double gp_kept_factor_bytes(const struct forecast *f, const struct gp_problem *problem,
                            double beside);

/* What each of them holds. */
double gp_factor_bytes(const struct gp_problem *problem);

/* A group's factored process; NULL on failure. */
const struct process *gp_process(model *m, int64_t group);

/* Not collective. A cure for a factor that does not fit, with --neighbors if they would do. */
const char *gp_memory_cure(const struct gp_fit *f, const char *cure);

#endif
