/* A Gaussian process conditioned on noisy rows. With A = K + noise and the q columns H of an
 * estimated mean, which has a flat prior,
 *
 *     log p = -(y^T P y + log det A + log det H^T A^-1 H + (n - q) log 2 pi) / 2,
 *     P = A^-1 - U U^T,    U = A^-1 H R^-1,    R^T R = H^T A^-1 H.
 *
 * Arrays are over the rows' layout, and everything is collective. */
#ifndef MERCER_SOLVE_GP_PROCESS_H
#define MERCER_SOLVE_GP_PROCESS_H

#include "solve/linear/factor.h"

struct process {
    struct pool pool;
    struct linear_system system; /* H is 1, and then the trend less its `centres` */
    double *centres;
    double rows; /* that are not left out */

    /* Set by process_factor(). */
    struct factor factor;
    double *whitener;       /* R^-1 */
    double *lifted;         /* U */
    double log_determinant; /* of A and H^T A^-1 H together */
};

/* `basis_count` is q: 0, or one more than the columns of `trend`. The operator is borrowed
 * until the last solve. Release the process even after a failure. */
bool process_create(struct linear_operator *kernel, const double *noise, int64_t basis_count,
                    const double *trend, const int64_t *lines, struct process *process);

bool process_factor(struct process *process);

void process_release(struct process *process);

/* Of one column of values, given its solution alpha = P y and the factor. */
double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha);

#endif
