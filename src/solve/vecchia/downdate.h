/* A row that is held out is kriged from the rows outside its fold. Where the mean is estimated, the
 * fold's own part of that estimate is taken out again. Kriged from those outside and from the
 * fold's earlier rows, the columns H R^-1 and the residuals err by u and e, with a variance v. The
 * rows outside then have the information M = I - sum u u^T / v, and move the mean's whitened
 * coefficients by -M^-1 sum u e / v. */
#ifndef MERCER_SOLVE_VECCHIA_DOWNDATE_H
#define MERCER_SOLVE_VECCHIA_DOWNDATE_H

#include "solve/gp/held_out.h"
#include "solve/vecchia/kriging.h"

/* Collective. Writes the job's errors and variances for the rows that are wanted. `basis` is
 * H R^-1. */
bool hold_out_by_downdating(const struct kriging_rows *rows, const double *basis,
                            const bool *wanted, const struct held_out *job);

#endif
