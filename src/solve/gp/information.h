/* The average information of a likelihood's parameters,
 *
 *     I_ij = (dA_i alpha)^T P (dA_j alpha) / 2,
 *
 * which is the mean of the observed and the expected information, and needs no trace. */
#ifndef MERCER_SOLVE_GP_INFORMATION_H
#define MERCER_SOLVE_GP_INFORMATION_H

#include "solve/gp/likelihood.h"
#include "solve/gp/process.h"

/* Not collective. For differences: a refreshed copy of the kernel, in which the logarithm of one of
 * its kernel_tunables() has moved by the step. NULL on failure. */
const struct kernel *kernel_with_step(struct pool *pool, const struct kernel *kernel,
                                      const double *parameter, double step);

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
