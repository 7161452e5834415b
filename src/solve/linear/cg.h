/* Preconditioned block conjugate gradients on any symmetric positive definite operator. */
#ifndef MERCER_SOLVE_LINEAR_CG_H
#define MERCER_SOLVE_LINEAR_CG_H

#include "operator/operator.h"

/* The most vectors to solve for at once. */
enum { CG_BLOCK = 32 };

struct cg_stopping {
    double tolerance;
    double check_factor; /* the true residual is found each time it should have fallen by this */
    int64_t max_iterations;
    int64_t extra_iterations; /* beyond those, while the rate shows that they will do */
    bool give_up_early;       /* as soon as the rate shows that `max_iterations` will not do */
};

/* The operator's AS_STORED product may be an approximation. Its last CHECKING product is with the
 * final x. Right-hand sides should have norm 1, as residuals are absolute. */
struct cg_problem {
    struct linear_operator *a;
    struct linear_operator *preconditioner; /* NULL for none */
    const double *b;
    const double *guess; /* optional: a start, which is taken if it is better than zeros */
    struct cg_stopping stopping;
    bool checkpointed;
};

enum cg_end { CG_CONVERGED, CG_TOO_SLOW, CG_STALLED, CG_INDEFINITE };

struct cg_outcome {
    enum cg_end end;
    int64_t iterations;
    double residual; /* the largest true one */
};

/* Collective. Finds `x`, and leaves its true residual in `r`. Not converging is an outcome, and
 * no error. */
bool cg_solve(const struct cg_problem *problem, int64_t columns, double *x, double *r,
              struct cg_outcome *outcome);

double cg_workspace_bytes(int64_t rows, int64_t columns);

#endif
