/* What an eigensolver provides. Each is a row of EIGEN_SOLVERS in spectrum.h. */
#ifndef MERCER_SOLVE_EIGEN_SOLVER_H
#define MERCER_SOLVE_EIGEN_SOLVER_H

#include "core/memory/estimate.h"
#include "operator/operator.h"

#include <float.h>
#include <math.h>

#define WORST_ORTHOGONALITY 1e-9

struct eigen_solver;
struct spectrum_settings {
    const struct eigen_solver *solver; /* NULL leaves the choice to spectrum_choose() */
    double tolerance;                  /* for an iteration to reach */
    double rounding_limit;  /* a complete solver may leave this residual, if it is larger */
    int64_t max_iterations; /* 0 for the default */
    double entry_error; /* how far the rounding of stored entries may have moved an eigenvalue */
};

struct spectrum {
    const struct eigen_solver *solver;
    int64_t count;   /* of vectors */
    int64_t known;   /* of values: all n from a complete solver */
    double *values;  /* descending */
    double *vectors; /* over the layout: orthonormal, and signed by orient_columns() */
    double lowest;   /* the smallest eigenvalue, or an upper bound on it */
    double norm;     /* the largest magnitude of an eigenvalue */
    double rounding; /* an eigenvalue within this of 0 cannot be told from it */

    double residual;      /* the largest |A v - value v| / norm */
    double orthogonality; /* the largest column norm of V^T V - I */
    int64_t iterations;
    bool converged; /* false where `lowest` is only a bound that shows it to be negative */
};

/* All that a choice of solver depends on. */
struct eigenproblem {
    struct operator_traits traits;
    struct placement place;
    int64_t count; /* of leading pairs; 0 for the largest and the smallest value alone */
    double memory; /* bytes that each rank may use */
};

/* Costs are in flops of a double-precision GEMM. */
struct eigen_bid {
    bool competes; /* it should be tried ahead of the earlier rows */
    double cost;   /* for later rows to beat; infinite if it does not fit, or may not finish */
    int64_t affordable_iterations; /* after which the fallback is cheaper; 0 for no limit */
};

struct eigen_solver {
    const char *name;
    const char *title; /* in a sentence */
    bool complete;     /* finds every eigenvalue, without iterating */

    /* Not collective. `fallback_cost` is the least of the earlier rows' costs. */
    struct eigen_bid (*bid)(const struct eigenproblem *problem, double fallback_cost);

    /* Not collective. The bytes include the result. */
    struct estimate (*estimate)(const struct eigenproblem *problem);

    /* Collective. With a `fallback`, not converging is a result, and otherwise a failure. */
    bool (*solve)(struct pool *pool, struct linear_operator *op,
                  const struct spectrum_settings *settings, int64_t count, bool fallback,
                  struct spectrum *spectrum);
};

static inline void spectrum_set_norm(const struct linear_operator *op, double norm,
                                     struct spectrum *s) {
    s->norm = norm;
    s->rounding = DBL_EPSILON * (fmax((double)operator_traits(op).order, 16) * norm +
                                 16 * operator_cancelled(op));
}

static inline double eigenvector_bytes(const struct eigenproblem *problem) {
    return 8 * (double)grid_share(problem->place, problem->traits.order) *
           (double)max64(problem->count, 1);
}

static inline struct eigenproblem eigenproblem_of(const struct linear_operator *op, int64_t count,
                                                  double memory) {
    return (struct eigenproblem){.traits = operator_traits(op),
                                 .place = operator_placement(op),
                                 .count = count,
                                 .memory = memory};
}

#endif
