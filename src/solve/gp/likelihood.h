/* What is asked of a marginal likelihood, however it is computed. */
#ifndef MERCER_SOLVE_GP_LIKELIHOOD_H
#define MERCER_SOLVE_GP_LIKELIHOOD_H

#include "kernel/kernel.h"
#include "linalg/grid.h"
#include "solve/gp/observations.h"

struct likelihood_problem {
    const struct grid *grid;
    const struct kernel *kernel; /* refreshed */
    const struct observations *observations;
    double noise;
    int64_t count;
    double *const *parameters; /* some of kernel_tunables(), in its order */
};

/* The arrays are the caller's, and NULL where they are not wanted. They are about the logarithms of
 * the problem's parameters and then of the shared noise. */
struct likelihood {
    double *gradient, *information;
    double value;       /* log p, summed over the targets */
    double unexplained; /* the leave-one-out squared error over the prior mean's; 0 if unknown */
    double residual;    /* of the solve behind it, as a measure of rounding */
};

/* Zeroes its figures and its arrays, for a problem with so many parameters. */
void likelihood_clear(struct likelihood *likelihood, int64_t count);

#endif
