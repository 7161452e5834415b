/* What a process predicts for rows that are left out, at no refit. With P of process.h, leaving out
 * the rows F errs on them by (P_FF)^-1 alpha_F, and that error has the covariance (P_FF)^-1. An
 * estimated mean is thereby estimated afresh. Everything here is collective. */
#ifndef MERCER_SOLVE_GP_HELD_OUT_H
#define MERCER_SOLVE_GP_HELD_OUT_H

#include "solve/gp/observations.h"
#include "solve/gp/process.h"

/* Arrays are over the rows' layout. */
struct held_out {
    int64_t fold_count;     /* 0 leaves out each row alone */
    const int64_t *fold_of; /* from 0 */
    int64_t columns;
    const double *alpha;

    /* Observed less predicted, for each column; and the variance of that. Both are NaN for a row
     * that is absent, or whose fold leaves too little to estimate the mean. */
    double *errors, *variances;
};

/* Of a row that is left out alone, given its entry on the diagonal of P. */
static inline double held_out_error(double alpha, double precision) {
    return alpha * (1 / precision);
}

/* Not collective. Leaves out each possible row alone, given that diagonal in the job's variances.
 */
void held_out_from_precisions(int64_t rows, const bool *possible, const struct held_out *job);

/* Marks the rows that can be held out. The process need not be factored. */
bool held_out_possible(const struct process *process, const struct layout *layout,
                       const struct held_out *job, bool *possible);

/* Inverts the factor in place, after which the process is good only for releasing. */
bool held_out_exactly(struct process *process, const struct grid *grid, const struct held_out *job);

/* Leaves out a few seeded rows, each alone, at n^2 flops a row. The factor stays as it is. */
bool held_out_sample(const struct process *process, const struct held_out *job);

/* Makes the prior mean of each fold the average of the other folds' rows, in place of that of all.
 * The job has the errors of the group's targets, and after them those of the points' constant. */
bool held_out_average_others(context *ctx, int64_t rows, const struct target_group *group,
                             const struct held_out *job);

/* Not collective. What held_out_exactly() needs beside the factor. */
double held_out_bytes(struct placement place, int64_t n, int64_t largest_fold);

#endif
