/* A Gaussian process conditioned on noisy rows. With A = K + noise and the q columns H of an
 * estimated mean, which has a flat prior,
 *
 *     log p = -(y^T P y + log det A + log det H^T A^-1 H + (n - q) log 2 pi) / 2,
 *     P = A^-1 - U U^T,    U = A^-1 H R^-1,    R^T R = H^T A^-1 H.
 *
 * Arrays are over the rows' layout, and everything is collective. */
#ifndef MERCER_SOLVE_GP_PROCESS_H
#define MERCER_SOLVE_GP_PROCESS_H

#include "solve/gp/mean.h"
#include "solve/gp/observations.h"
#include "solve/linear/factor.h"

struct process {
    struct pool pool;
    struct linear_system system; /* its H has the trend less `centres` times the constant */
    double *centres;
    double rows; /* that are not left out */

    /* Set by process_factor(). */
    struct factor factor;
    double *inverse_r;      /* R^-1 */
    double *solved_basis;   /* U */
    double log_determinant; /* of A and H^T A^-1 H together */
};

/* The operator is borrowed until the last solve. Release the process even after a failure. */
bool process_create(struct linear_operator *kernel, const double *noise, struct mean_columns mean,
                    const int64_t *lines, struct process *process);

/* The same without a kernel: only the rows and H are of use. */
bool process_describe(context *ctx, const double *noise, struct mean_columns mean,
                      struct process *process);

bool process_factor(struct process *process);

void process_release(struct process *process);

/* Of one column of values, given its solution alpha = P y and the factor. */
double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha);

/* Overwrites q whitened columns of H with their Q, writes R^-1 over zeros, and adds log det R^T R.
 */
bool process_orthonormalise(const struct process *process, int64_t rows, double *columns,
                            double *inverse_r, double *log_determinant);

/* Not collective. The standard errors of the intercept and the slopes, given R^-1. */
void process_mean_errors(const struct process *process, const double *inverse_r, double *errors);

/* Not collective. Its estimated mean, given R^-1. */
static inline struct estimated_mean process_mean(const struct process *process,
                                                 const double *inverse_r) {
    return (struct estimated_mean){
        .q = process->system.basis_count, .centres = process->centres, .inverse_r = inverse_r};
}

/* Not collective. A row's entry on the diagonal of P, given that of A^-1. */
double process_precision(const struct process *process, int64_t row, double of_inverse);

/* Not collective. What a rank holds of the mean's q columns on n rows: in a factored process, and
 * beyond that while it is solved or rows are held out. */
double process_bytes(struct placement place, int64_t n, int64_t q);
double process_solve_bytes(struct placement place, int64_t n, int64_t q);

/* Once the factor's inverse_diagonal() has run, leaves the lower triangle of P in its matrix. */
bool process_finish_precision(const struct process *process, const struct grid *grid);

/* That triangle -= weight V V^T, so many columns at a time. */
enum { UPDATE_COLUMNS = 1024 };
bool process_subtract_square(const struct process *process, const struct grid *grid, double weight,
                             int64_t columns, const double *vectors);

#endif
