/* Preconditioned block conjugate gradients on any symmetric positive definite operator. */
#ifndef MERCER_SOLVE_LINEAR_CG_H
#define MERCER_SOLVE_LINEAR_CG_H

#include "operator/operator.h"

/* The most vectors to solve for at once. */
enum { CG_BLOCK = 32 };

/* The operator's AS_STORED product may be an approximation. The last that is RECOMPUTED is of the
 * final x. Right-hand sides should have norm 1: residuals are absolute. */
struct cg_problem {
    struct linear_operator *a;
    struct linear_operator *preconditioner; /* NULL for none */
    const double *b;
    double tolerance;
    double trust;       /* check the true residual each time it should have fallen by this factor */
    int64_t most;       /* iterations */
    int64_t overtime;   /* more of them, for as long as the rate shows that they will do */
    bool give_up_early; /* as soon as the rate shows that `most` will not do */
    bool checkpointed;
};

enum cg_end { CG_CONVERGED, CG_TOO_SLOW, CG_STALLED, CG_INDEFINITE };

struct cg_outcome {
    enum cg_end end;
    int64_t iterations;
    double residual; /* the largest true one */
};

/* Collective. Finds `x`, and leaves its true residual in `r`. Not converging is an outcome, not an
 * error.
 */
bool cg_solve(const struct cg_problem *problem, int64_t columns, double *x, double *r,
              struct cg_outcome *outcome);

double cg_workspace_bytes(int64_t rows, int64_t columns);

#endif
