/* Preconditioned block conjugate gradients on any symmetric positive definite operator. */
#ifndef MERCER_SOLVE_LINEAR_CG_H
#define MERCER_SOLVE_LINEAR_CG_H

#include "core/layout.h"

/* The most vectors to solve for at once. */
enum { CG_BLOCK = 32 };

/* Collective, on column-major arrays of the problem's local rows. */
typedef bool cg_map(void *state, int64_t columns, const double *in, double *out);

/* Right-hand sides should have norm 1: residuals are absolute. */
struct cg_problem {
    context *ctx;
    int64_t rows;
    const struct layout *layout; /* of those rows; without it, x is not checkpointed */
    void *state;
    cg_map *apply;        /* the operator, or an approximation to it */
    cg_map *precondition; /* NULL for none */
    cg_map *residual;     /* b - A x with the true operator; its last call is on the final x */
    double tolerance;
    double trust;       /* check the true residual each time it should have fallen by this factor */
    int64_t most;       /* iterations */
    bool give_up_early; /* as soon as the rate shows that `most` will not do */
};

enum cg_end { CG_CONVERGED, CG_TOO_SLOW, CG_STALLED, CG_INDEFINITE };

struct cg_outcome {
    enum cg_end end;
    int64_t iterations;
    double residual; /* the largest true one */
};

/* Collective. Improves `x`, given its residual in `r`. Not converging is an outcome, not an error.
 */
bool cg_solve(const struct cg_problem *problem, int64_t columns, double *x, double *r,
              struct cg_outcome *outcome);

double cg_workspace_bytes(int64_t rows, int64_t columns);

#endif
