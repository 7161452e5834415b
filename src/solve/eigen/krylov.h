/* A few eigenpairs from one end of the spectrum, by block Lanczos with full reorthogonalisation
 * and thick restarts. */
#ifndef MERCER_SOLVE_EIGEN_KRYLOV_H
#define MERCER_SOLVE_EIGEN_KRYLOV_H

#include "core/memory/estimate.h"
#include "operator/operator.h"

/* A pair has converged when |A v - value v| <= tolerance max(|value|, least_scale), or when
 * rounding is all that is left of it. */
struct krylov_request {
    int64_t count;
    bool smallest;
    double tolerance, least_scale;
    int64_t max_iterations; /* products of A with a block */
};

/* The caller provides `values` and `vectors`, which get the best pairs found, the outermost first.
 * Not converging is a result, and no error. */
struct krylov_result {
    double *values, *vectors;
    double norm;      /* the largest magnitude among all Ritz values */
    double innermost; /* the Ritz value nearest the other end */
    int64_t iterations;
    bool converged;
};

/* Collective. Keeps as much of K as pays and fits, until operator_forget(). */
bool krylov_solve(struct linear_operator *op, const struct krylov_request *request,
                  struct krylov_result *result);

/* What a rank takes of `available` beyond the result; with 0, the least that it needs. */
struct estimate krylov_estimate(struct operator_traits traits, struct placement place,
                                int64_t count, double available);

/* The cost of one iteration, in flops of a GEMM; and how many a spectrum usually takes. */
double krylov_step_cost(const struct operator_traits *traits, int64_t count);
double krylov_usual_steps(int64_t n, int64_t count);

#endif
