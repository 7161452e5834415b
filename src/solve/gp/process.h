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

/* The same for so many rows of this rank, without a kernel: only the rows and H are of use. */
bool process_describe(context *ctx, int64_t rows, const double *noise, int64_t basis_count,
                      const double *trend, struct process *process);

bool process_factor(struct process *process);

void process_release(struct process *process);

/* Of one column of values, given its solution alpha = P y and the factor. */
double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha);

/* Overwrites q whitened columns of H with their Q, writes R^-1 over zeros, and adds log det R^T R.
 */
bool process_orthonormalise(const struct process *process, int64_t rows, double *columns,
                            double *whitener, double *log_determinant);

/* Not collective. The standard errors of the intercept and the slopes, given R^-1. */
void process_mean_errors(const struct process *process, const double *whitener, double *errors);

/* Once the factor's inverse_diagonal() has run, leaves the lower triangle of P in its matrix. */
bool process_finish_precision(const struct process *process, const struct grid *grid);

/* That triangle -= weight V V^T, so many columns at a time. */
enum { UPDATE_COLUMNS = 1024 };
bool process_subtract_square(const struct process *process, const struct grid *grid, double weight,
                             int64_t columns, const double *vectors);

#endif
