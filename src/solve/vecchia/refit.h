/* Holding out a fold by estimating the mean again without it, and kriging it from the rest. */
#ifndef MERCER_SOLVE_VECCHIA_REFIT_H
#define MERCER_SOLVE_VECCHIA_REFIT_H

#include "solve/gp/held_out.h"
#include "solve/vecchia/held_out.h"

/* Collective. Writes the job's errors and variances for those of the fold's rows that are possible.
 * The rows' residuals and their mean's factor are not used. */
bool hold_out_by_refitting(const struct kriging_rows *rows, const struct vecchia_held_out *request,
                           int64_t fold, const bool *possible, const struct held_out *job);

#endif
