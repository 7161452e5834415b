/* What is asked of a likelihood, and the average information of its parameters,
 *
 *     I_ij = (dA_i alpha)^T P (dA_j alpha) / 2,
 *
 * which is the mean of the observed and the expected information, and needs no trace. */
#ifndef MERCER_SOLVE_GP_INFORMATION_H
#define MERCER_SOLVE_GP_INFORMATION_H

#include "kernel/kernel.h"
#include "solve/gp/observations.h"
#include "solve/gp/process.h"

struct likelihood_problem {
    const struct grid *grid;
    struct kernel *kernel; /* refreshed; it is left as it was */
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

/* Collective. Adds the information of so many targets, given their solutions. For each parameter
 * that scales a part of A, also adds alpha^T dA alpha / 2 to `fits`. One whose part lies within the
 * estimated mean has no information. */
bool information_add(const struct likelihood_problem *problem, const struct process *process,
                     const double *weights, int64_t columns, const double *alpha,
                     double *information, double *fits);

/* Not collective. Far from the optimum, the average information misjudges a variance by the ratio
 * of its fit to its trace, which is 1 there. Taking that out gives Fisher's steps where there is
 * one variance, and steps like them elsewhere. The matrix is of this order. */
void information_temper(int64_t order, const double *fits, const double *gradient,
                        double *information);

#endif
